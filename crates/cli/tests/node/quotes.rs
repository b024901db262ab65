//! A tender, from its quotes to the job's end.

use crate::world::{FEE, PURSE, World, text};

#[test]
fn the_cheapest_quote_is_funded_once_and_others_see_nothing_of_it() {
    let world = World::embedded();
    let (buyer, cheap, dear) = (world.join_with_money("buyer"), world.join("cheap"), world.join("dear"));
    let tender = world.post("buyer", "--quotes --budget $10");
    assert_eq!(world.units_of(&buyer), PURSE);
    world.refused("buyer", &format!("job award {tender}"), "no_quote");

    assert_eq!(world.ok("dear", "job list --open --ids")[0], tender);
    world.refused("dear", &format!("job accept {tender}"), "not_a_job");
    world.refused("dear", &format!("job quote {tender} 10.000001"), "budget");
    world.ok("dear", &format!("job quote {} 9", &tender[..8]));
    let seen = world.ok("cheap", &format!("job quote {tender} 7.50usdc"));
    assert_eq!(seen["quotes"].as_array().unwrap().len(), 1);
    world.refused("dear", &format!("job award {tender}"), "tender_unknown");

    let job = world.ok("buyer", &format!("job award {tender}"));
    assert_eq!((text(&job["state"]), text(&job["provider"])), ("accepted".into(), cheap.clone()));
    assert_eq!(world.ok("buyer", &format!("job award {tender}"))["id"], job["id"]);
    world.refused("buyer", &format!("job award {tender} --provider {dear}"), "awarded");
    assert_eq!(world.units_of(&buyer), PURSE - 7_500_000 - FEE);

    let id = text(&job["id"]);
    assert_eq!(world.ok("buyer", "job list --ids --limit 1"), serde_json::json!([id]));
    world.refused("dear", &format!("job base {id}"), "not_found");
    assert_eq!(world.ok("buyer", &format!("job approve {id}"))["state"], "paid");
    assert_eq!([&buyer, &cheap].map(|party| world.units_of(party)), [PURSE - 7_500_000, 7_275_000]);

    let unwanted = world.post("buyer", "--quotes");
    world.ok("buyer", &format!("job cancel {unwanted}"));
    assert_eq!(world.ok("dear", "job list --open --ids"), serde_json::json!([]));
}
