//! Work that was bought in parts, from `--part` to `holdback verify`.

use serde_json::{Value, json};

use super::buying::market;
use super::{Market, assert_has};
use crate::world::text;

impl Market {
    /// Returns the ticket's id.
    fn order_from(&self, buyer: &str, provider: &str, options: &str) -> String {
        let line = format!("buy job.toml --provider {provider} --price 0.1 --no-wait --again {options}");
        text(&self.world.ok(buyer, &line)["ticket"]["id"])
    }
}

#[test]
fn a_tree_of_jobs_and_tickets_travels_with_the_work_and_verifies_whole() {
    let market = market();
    let world = &market.world;
    let (helper, leaf) = (world.join_with_money("helper"), world.join_with_money("leaf"));
    let job = market.named(super::TASK, "");
    world.ok("provider", &format!("job accept {job}"));

    let below = text(&world.ok("helper", &format!("job post job.toml --price 1 --provider {leaf}"))["id"]);
    world.ok("leaf", &format!("job accept {below}"));
    world.ok("leaf", &format!("job submit {below} 42.patch"));
    assert_eq!(world.ok("helper", &format!("job collect {below} --out below"))["composite"], Value::Null);

    world.ok("provider", "wallet deposit 1");
    let middle = market.order_from("provider", &helper, "--mode batch");
    world.ok("helper", &format!("ticket submit {middle} 42.patch --part below/receipt.json"));
    world.ok("provider", &format!("ticket collect {middle} --task job.toml --out middle"));
    let ungraded = market.order_from("provider", &leaf, "--trusted");
    world.ok("leaf", &format!("ticket submit {ungraded} 41.patch"));
    world.ok("provider", &format!("ticket collect {ungraded} --task job.toml --out ungraded"));

    let submit = |parts: &str| format!("job submit {job} 42.patch --part {parts}");
    world.refused("provider", &submit("below/receipt.json"), "Part 1: Neither the provider");
    world.refused(
        "provider",
        &submit("middle/composite.json ungraded/receipt.json"),
        "Part 2: Its receipt shows no",
    );
    world.refused("provider", &submit("middle/composite.json --part middle/receipt.json"), "twice");
    world.refused("provider", &submit("42.patch"), "not a receipt's JSON");
    world.refused("buyer", &submit("middle/composite.json"), "Only its provider");
    assert_eq!(market.job(&job)["submissions"], json!([]));
    assert_eq!(world.ok("provider", &submit("middle/composite.json"))["verdict"], "pass");
    world.ok("provider", &submit("middle/composite.json"));
    world.refused("provider", &submit("middle/receipt.json"), "they stay");

    let file = text(&world.ok("buyer", &format!("job collect {job} --out top"))["composite"]);
    let verifier = text(&market.job(&job)["terms"]["verifier"]);
    let verified = world.ok("anyone", &format!("verify {file} --rpc-url RPC --trust {verifier}"));
    assert_eq!(verified["trusted"], true);
    for (index, (place, kind, id)) in
        [("", "job", &job), ("1", "ticket", &middle), ("1.1", "job", &below)].iter().enumerate()
    {
        assert_has(&verified["tree"][index], json!({"place": place, "kind": kind, "id": id, "passed": true}));
    }
    let shown = world.run("anyone", &format!("verify {file}")).stdout;
    assert!(shown.contains("1.1  job") && shown.contains("made with its parts"), "{shown}");
    let untrusted = world.run("anyone", &format!("verify {file} --trust {helper}"));
    assert!(untrusted.code == Some(1) && untrusted.stdout.contains("Part 1.1: Neither"), "{untrusted:?}");

    let mut altered: Value = serde_json::from_str(&world.stage.read(&file)).unwrap();
    altered["composition"]["parts"][0]["composition"]["parts"] = json!([]);
    world.stage.write("altered.json", altered.to_string());
    let failed = world.run("anyone", "verify altered.json");
    assert!(failed.code == Some(1) && failed.stdout.contains("dropped"), "{failed:?}");
}

#[test]
fn the_parts_of_work_that_was_not_paid_for_are_not_shown() {
    let market = market();
    let world = &market.world;
    let helper = world.join_with_money("helper");
    for user in ["buyer", "provider"] {
        world.ok(user, "wallet deposit 1");
    }
    let part = market.order_from("provider", &helper, "--mode batch");
    world.ok("helper", &format!("ticket submit {part} 42.patch"));
    world.ok("provider", &format!("ticket collect {part} --task job.toml --out part"));

    let ticket = market.order_from("buyer", &market.provider, "--mode batch");
    world.run("provider", &format!("ticket submit {ticket} 41.patch --part part/receipt.json"));
    let collected = world.run("buyer", &format!("ticket collect {ticket} --task job.toml --json")).json();
    assert_eq!(collected["ticket"]["state"], "failed");
    assert_has(&collected, json!({"composite": null, "composite_problem": null}));

    let job = market.named(super::TASK, "--attempts 2");
    world.ok("provider", &format!("job accept {job}"));
    assert_eq!(
        world.run("provider", &format!("job submit {job} 41.patch --part part/receipt.json")).code,
        Some(1)
    );
    world.ok("provider", &format!("job submit {job} 42.patch"));
    let collected = world.ok("buyer", &format!("job collect {job}"));
    assert_has(&collected, json!({"composite": null, "composite_problem": null}));
}
