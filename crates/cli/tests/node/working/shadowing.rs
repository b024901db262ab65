//! `holdback buy --shadow` and `holdback ticket shadows`.

use alloy::primitives::{B256, U256};
use holdback_client::Sampler;
use serde_json::{Value, json};

use super::buying::market;
use super::{TASK, assert_has};
use crate::world::text;

#[test]
fn a_trusted_provider_whose_work_goes_bad_is_flagged_by_grading_here() {
    let market = market();
    let (world, first) = (&market.world, &market.provider);
    let second = world.join_with_money("second");
    let buy = format!("buy job.toml --provider {first} --price 0.1 --trusted --no-wait --shadow {second}");
    let standing = || {
        let done = world.run("buyer", "ticket shadows --json");
        (done.code, done.json()["providers"][0].clone())
    };
    let answer = |user: &str, ticket: &Value, patch: &str| {
        world.ok(user, &format!("ticket submit {} {patch}.patch", text(ticket)))
    };

    let bought = world.ok("buyer", &format!("{buy} --shadow-rate 100%"));
    assert_eq!(world.ok("buyer", &format!("{buy} --shadow-rate 1"))["shadow"], bought["shadow"]);
    let waiting = world.ok("second", "ticket list --waiting")["tickets"].take();
    assert_eq!((waiting.as_array().unwrap().len(), &waiting[0]["terms"]["trusted"]), (1, &json!(false)));
    assert_has(&standing().1, json!({"provider": first, "pairs": 0, "open": 1}));
    answer("provider", &bought["ticket"]["id"], "42");
    answer("second", &bought["shadow"], "42");
    // The work is graded against the task as it was ordered.
    world.stage.write("job.toml", TASK.replace("= 42']", "= 43']"));
    assert_has(&standing().1, json!({"pairs": 1, "worse": 0, "open": 0, "declined": false}));
    world.stage.write("job.toml", TASK);
    assert_eq!(world.ok("buyer", &format!("{buy} --shadow-rate 1"))["shadow"], bought["shadow"]);

    let declined = world.ok("buyer", &format!("{buy} --shadow-rate 1 --again"));
    world.ok("second", &format!("ticket decline {}", text(&declined["shadow"])));
    for _ in 0..8 {
        let bought = world.ok("buyer", &format!("{buy} --shadow-rate 1 --again"));
        assert_eq!(answer("provider", &bought["ticket"]["id"], "41")["ticket"]["state"], "paid");
        answer("second", &bought["shadow"], "42");
    }
    let next = world.run("buyer", &format!("{buy} --shadow-rate 0 --again --json"));
    assert!(next.stderr.contains("has declined") && next.json()["shadow"].is_null(), "{next:?}");
    let (code, listed) = standing();
    assert_eq!(code, Some(1));
    assert_has(&listed, json!({"pairs": 9, "worse": 8, "better": 0, "void": 1, "declined": true}));
}

#[test]
fn graded_tickets_are_paired_by_their_verdicts_and_a_refused_shadow_costs_no_purchase() {
    let market = market();
    let (world, first) = (&market.world, &market.provider);
    let second = world.join_with_money("second");
    let buy = format!("buy job.toml --provider {first} --price 0.05 --expect 10 --no-wait --shadow-rate 1");
    world.refused("buyer", &format!("{buy} --shadow {first}"), "cannot shadow itself");

    let unpayable = world.ok("buyer", &format!("{buy} --shadow {}", world.deployed("token")));
    assert!(text(&unpayable["shadow_problem"]).contains("never spend"), "{unpayable}");
    world.ok("buyer", "wallet deposit 1");
    let bought = world.ok("buyer", &format!("{buy} --shadow {second}"));
    assert_eq!(bought["ticket"]["id"], unpayable["ticket"]["id"]);
    world.ok("provider", &format!("ticket submit {} 42.patch", text(&bought["ticket"]["id"])));
    let failed = world.run("second", &format!("ticket submit {} 41.patch --json", text(&bought["shadow"])));
    assert_has(&failed.json()["ticket"], json!({"state": "failed", "mode": "batch"}));
    assert_has(&world.ok("buyer", "ticket shadows")["providers"][0], json!({"pairs": 1, "better": 1}));
}

#[test]
fn the_sample_has_its_rate_and_depends_on_the_secret() {
    let sample = |secret: u8| -> Vec<u32> {
        let sampler = Sampler { secret: B256::repeat_byte(secret) };
        (0..50_000).filter(|ticket| sampler.draws(U256::from(*ticket).into(), 0.02)).collect()
    };
    let (one, other) = (sample(1), sample(2));
    assert!((900..1100).contains(&one.len()), "{}", one.len());
    assert!(one.iter().filter(|ticket| other.contains(ticket)).count() < 50);
}
