//! A real agent that we did not write is paid for an attested run.

use holdback_harness::{files, read_body, read_key};
use holdback_protocol::trajectory::Deed;
use serde_json::json;

use super::{Market, TASK, assert_has};
use crate::mini::{self, ScriptedModel};
use crate::support::server::{Reply, Server};
use crate::world::{FEE, PASSING, PAYOUT, PURSE, World, finish, text};

#[test]
fn mini_swe_agent_solves_a_case_and_is_paid_and_the_buyer_gets_its_trajectory() {
    let world = World::embedded();
    let model = ScriptedModel::start(&[&mini::applying(&world.stage.read(PASSING))]);
    let market = Market::new(world, model);
    let (world, stage) = (&market.world, &market.world.stage);
    let arbiter = world.seat_ann();
    let task = stage.read("holdback.toml");
    let task = format!("description = 'Spread the odd cents'\n{task}[run]\nattested = 'software'\n");
    stage.write("holdback.toml", &task);
    world.refused("buyer", "job post --open", "needs an arbiter");
    world.refused("buyer", &format!("job post --open --arbiter {arbiter} --stake 0"), "needs stake");
    world.refused("buyer", &format!("job post --open --arbiter {arbiter} --attempts 2"), "one attempt");
    let id = market.named(&task, &format!("--arbiter {arbiter}"));

    let unstaked = &market.work("", "false")["jobs"][0];
    assert!(unstaked["outcome"] == "left_alone" && text(&unstaked["why"]).contains("short"), "{unstaked}");
    world.ok("provider", &format!("stake add 5 --arbiter {arbiter}"));
    let done = finish(market.command("work --once --json").args(mini::arguments()));
    assert_eq!(done.code, Some(0), "{done:?}");
    let earned = PAYOUT.to_string();
    assert_has(
        &done.json()["jobs"][0],
        json!({"outcome": "passed", "attested": true, "tries": 1, "spent": "0.0045"}),
    );
    assert_has(&done.json()["totals"], json!({"solved": 1, "earned": earned, "cost_per_solved": "0.0045"}));
    assert_eq!(world.units_of(&market.provider), PURSE - 5_000_000 + PAYOUT);
    assert_eq!(world.units_of(&market.buyer), PURSE - 2_000_000 - FEE);
    let requests = market.model.requests();
    assert_eq!(requests.len(), 2);
    assert!(requests[0].json().to_string().contains("Spread the odd cents"));

    let shown = world.run("buyer", &format!("job show {id}")).stdout;
    for words in ["| Spread the odd cents", "software", "$0.0045, for 2 model calls", "graded by the node"] {
        assert!(shown.contains(words), "{words}: {shown}");
    }
    world.ok("buyer", &format!("job collect {id} --out bought"));
    assert_eq!(world.run("buyer", "verify bought/receipt.json").code, Some(0));
    let (bought, mut model_calls) = (stage.path("bought"), 0);
    let body = read_body(&bought.join(files::BODY), &read_key(&bought).unwrap(), &[], |step, _| {
        model_calls += usize::from(matches!(step.deed, Deed::Model { .. }));
        false
    });
    let seal = serde_json::from_str(&stage.read("bought/summary.json")).unwrap();
    assert_eq!((body.unwrap().extract.unwrap().seal, model_calls), (seal, 2));
    assert!(stage.read("bought/graded.patch").contains("divmod"));

    let parts = world.ok("provider", &format!("job disclose {id} --out dossier"))["parts"].clone();
    assert_eq!(parts, json!(["spec", "task", "work", "acknowledgement", "verdict", "claim", "trajectory"]));
}

#[test]
fn an_agent_that_has_made_the_terms_call_gets_no_other_try() {
    let (market, registry) = (Market::embedded(), Server::start(|_| Reply::json(json!({}))));
    let arbiter = market.world.seat_ann();
    market.world.ok("provider", &format!("stake add 5 --arbiter {arbiter}"));
    let url = format!("{}/releases", registry.url());
    let task = format!("{TASK}[run]\nattested = 'software'\n[[run.calls]]\nmethod = 'post'\nurl = '{url}'\n");
    market.named(&task, &format!("--arbiter {arbiter}"));
    let options = format!("--allow-host {} --allow-private-hosts", registry.address);
    let report = &market.work(&options, &format!("curl -fsS -d v1 {url}; echo ANSWER=41 >answer"))["jobs"][0];
    assert_has(report, json!({"outcome": "gave_up", "tries": 1}));
    assert_eq!(registry.seen().len(), 1);
}
