//! Proofs from the receipt log, as a user saves and checks them.

use std::fs;

use serde_json::Value;

use crate::support::wait_until;
use crate::world::World;

fn cancelled_job(world: &World) -> String {
    let id = world.post("buyer", "--open");
    world.ok("buyer", &format!("job cancel {id}"));
    id
}

/// The exit code of `verify`, and what it found.
fn verify(world: &World, line: &str) -> (i32, Value) {
    let done = world.run("stranger", &format!("verify {} --json", line.replace("NODE", &world.node_url)));
    (done.code.unwrap(), done.json())
}

#[track_caller]
fn assert_ends(world: &World, line: &str, code: i32, words: &str) {
    let (found, report) = verify(world, line);
    assert!(found == code && report.to_string().contains(words), "{line}: {report:#}");
}

#[test]
fn a_receipt_is_proved_dated_and_held_to_one_history() {
    let mut world = World::embedded();
    world.join_with_money("buyer");
    let first = cancelled_job(&world);
    let proof = &world.ok("buyer", &format!("job receipt {first} --out first.json"))["proof"];
    assert!(
        proof["file"] == "first.json.tlog-proof"
            && proof["anchored"] == false
            && proof["anchor_due"].is_u64()
    );
    let (code, report) = verify(&world, "first.json --rpc-url RPC");
    assert_eq!((code, &report["log"]["index"], &report["job"]["tier"]), (0, &0.into(), &"faucet".into()));
    assert_ends(&world, "first.json --rpc-url RPC --anchored", 2, "has not anchored");

    world.stop_node();
    world.stage.copy("data", "backup");
    world.start_node("--anchor-receipts 2");
    let second = cancelled_job(&world);
    wait_until(|| world.ok("monitor", "log --out two.checkpoint")["anchored"] == 2);
    assert_eq!(
        world.ok("buyer", &format!("job receipt {second} --out second.json"))["proof"]["anchored"],
        true
    );
    let (code, report) = verify(&world, "second.json --rpc-url RPC --anchored");
    assert!(code == 0 && report["log"]["anchored"]["time"].is_u64(), "{report:#}");
    assert_ends(&world, "first.json --rpc-url RPC --anchored", 2, "a later checkpoint");
    assert_ends(&world, "first.json --rpc-url RPC --anchored --node NODE", 0, "anchored that log");

    assert_ends(&world, "first.json --proof second.json.tlog-proof", 1, "does not lead from this receipt");
    assert_ends(&world, "first.json --proof first.json", 1, "C2SP");
    assert_ends(&world, "first.json --proof nowhere", 2, "Could not read");
    assert_ends(&world, "second.json --since first.json.tlog-proof", 2, "consistency?from=1&to=2");
    assert_ends(&world, "second.json --since first.json.tlog-proof --node NODE", 0, "one history");
    assert_ends(&world, "second.json --since two.checkpoint", 0, "one history");
    assert_eq!(verify(&world, "first.json --node NODE").1["log"]["node_size"], 2);

    let saved = "second.json --since first.json.tlog-proof --consistency saved.json";
    for (answer, code, words) in [
        (r#"{"from": 1, "to": 3, "hashes": []}"#, 2, "it is for the sizes 1 and 3"),
        (r#"{"from": 1, "to": 2,"#, 2, "at line 1 column 20"),
        (r#"{"from": 1, "to": 2, "hashes": []}"#, 1, "not of one history"),
    ] {
        fs::write(world.stage.path("saved.json"), answer).unwrap();
        assert_ends(&world, saved, code, words);
    }

    // The whole folder goes back, the embedded chain with it, and the node signs another second entry.
    world.stop_node();
    fs::remove_dir_all(world.stage.path("data")).unwrap();
    fs::rename(world.stage.path("backup"), world.stage.path("data")).unwrap();
    world.start_node("--anchor-receipts 2");
    world.refused("monitor", "log", "log_forked");
    assert_ends(&world, "second.json --node NODE", 1, "of size 1, does not go on");
    let other = cancelled_job(&world);
    wait_until(|| world.ok("newcomer", "log")["anchored"] == 2);
    assert_ends(&world, "second.json --node NODE", 1, "of size 2, does not go on");
    world.refused("buyer", &format!("job receipt {other} --out second.json"), "log_forked");
    assert_eq!(verify(&world, "second.json").1["log"], Value::Null, "the proof of another receipt is gone");
    assert_ends(&world, "second.json --node NODE --since two.checkpoint", 1, "not of one history");
    world.ok("buyer", &format!("job receipt {other} --out second.json --repin"));
    world.ok("buyer", "log");
}
