//! `holdback node` on one machine: backups, the audit of the books, and new keys.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::support::{run, wait_until};
use crate::world::{FAILING, PASSING, World, text};

fn graded_job(world: &World, patch: &str) -> String {
    let id = world.post("buyer", "--open --price 1.234567 --attempts 1 --again");
    world.ok("provider", &format!("job accept {id}"));
    world.run("provider", &format!("job submit {id} {patch}"));
    world.ok("buyer", &format!("job receipt {id} --out {id}.json"));
    id
}

fn books(world: &World) -> Value {
    world.ok("operator", "node audit --data data")
}

fn remove_database(world: &World) {
    for name in ["holdback.db", "holdback.db-wal", "holdback.db-shm"] {
        let _ = fs::remove_file(world.stage.path("data").join(name));
    }
}

#[test]
fn a_restored_and_a_rebuilt_store_have_the_same_books_and_receipts_under_both_generations_of_keys() {
    let mut world = World::embedded();
    world.join_with_money("buyer");
    world.join("provider");
    let old = graded_job(&world, PASSING);
    let running = world.post("buyer", "--open --price 2 --attempts 2");
    world.ok("monitor", "log");
    assert_eq!(world.ok("operator", "node rotate --data data")["generation"], 1);
    world.ok("monitor", "log");
    let new = graded_job(&world, FAILING);
    world.ok("provider", &format!("job accept {running}"));
    world.run("provider", &format!("job submit {running} {FAILING}"));

    let key_of = |world: &World, id: &str| {
        world.ok("buyer", &format!("job receipt {id} --out again.json"));
        assert_eq!(world.stage.read("again.json"), world.stage.read(&format!("{id}.json")));
        world.ok("stranger", "verify again.json");
        let report =
            world.ok("stranger", &format!("verify {id}.json --rpc-url RPC --node {}", world.node_url));
        assert!(report["log"]["index"].is_u64(), "{report:#}");
        text(&report["job"]["signers"]["receipt_key"])
    };
    let keys = |world: &World| [key_of(world, &old), key_of(world, &new)];
    let (first_keys, first_books) = (keys(&world), books(&world));
    assert_ne!(first_keys[0], first_keys[1]);
    for (name, units) in [
        ("deposited", "4509134"),
        ("held", "2010000"),
        ("to_providers", "1197531"),
        ("to_buyers", "1234567"),
        ("to_verifier", "30000"),
        ("to_shares", "37036"),
    ] {
        assert_eq!(first_books[name], units, "{first_books:#}");
    }
    assert_eq!(first_books["notes"], serde_json::json!([]));

    world.ok("operator", "node backup backup --data data");
    world.refused("operator", "node backup backup --data data", "not an empty folder");
    world.refused("operator", "node restore backup --data data", "is running");
    world.stop_node();
    world.refused("operator", "node restore backup --data data", "already holds");
    fs::rename(world.stage.path("data"), world.stage.path("lost")).unwrap();
    world.ok("operator", "node restore backup --data data");
    world.refused("operator", "node audit --data data", "wallet");
    world.stage.copy("lost/wallet.json", "data");
    assert_eq!(books(&world), first_books);
    world.start_node("");
    assert_eq!(keys(&world), first_keys);

    world.stop_node();
    remove_database(&world);
    world.refused("operator", "node audit --data data", "No node has kept");
    world.start_node("");
    wait_until(|| books(&world) == first_books);
    assert_eq!(keys(&world), first_keys);
    assert_eq!(key_of(&world, &graded_job(&world, PASSING)), first_keys[1]);
    assert_eq!(world.ok("provider", &format!("job submit {running} {PASSING}"))["job"]["state"], "paid");

    world.stop_node();
    remove_database(&world);
    world.ok("operator", "node restore backup --data data");
    let behind = world.run("operator", "node audit --data data");
    assert_eq!(behind.code, Some(1), "{behind:?}");
    for words in ["the store does not", "are not the chain's", "the jobs' fees come to", "only to block"] {
        assert!(behind.stdout.contains(words), "{behind:?}");
    }
    world.start_node("");
    assert_eq!(books(&world)["ended"], 4);
}

#[test]
fn a_damaged_backup_restores_nothing_and_a_lost_log_or_lost_blobs_fail_the_audit() {
    let mut world = World::embedded();
    world.join_with_money("buyer");
    world.ok("buyer", &format!("job cancel {}", world.post("buyer", "--open")));
    world.post("buyer", "--open --price 3");
    assert_eq!(books(&world)["receipts"], 1);
    world.refused("operator", "node backup backup --data nowhere", "No node has kept");
    world.ok("operator", "node backup backup --data data");
    let blob =
        run(Command::new("find").current_dir(world.stage.path("backup")).args(["blobs", "-type", "f"]));
    for (number, file) in
        ["rows.db", "chain/journal", "backup.json", blob.lines().next().unwrap()].iter().enumerate()
    {
        world.stage.copy("backup", &format!("cut{number}"));
        let path = format!("cut{number}/{file}");
        let whole = fs::read(world.stage.path(&path)).unwrap();
        world.stage.write(&path, &whole[..whole.len() - 1]);
        world.refused("operator", &format!("node restore cut{number} --data new"), "is damaged");
    }
    world.stage.edit("backup/backup.json", "\"version\": 1", "\"version\": 2");
    world.refused("operator", "node restore backup --data new", "newer Holdback");
    world.refused("operator", "node restore repo --data new", "no whole backup");
    assert!(!world.stage.path("new").exists() && !world.stage.path("nowhere").exists());

    world.stop_node();
    let forget = "import sqlite3; c = sqlite3.connect('data/holdback.db'); c.execute('DELETE FROM log_entries'); c.execute(\"INSERT INTO log_queue VALUES (0, 'x', 0)\"); c.commit()";
    run(Command::new("python3").current_dir(world.stage.path("")).args(["-c", forget]));
    let audit = world.run("operator", "node audit --data data");
    assert!(audit.code == Some(1) && audit.stdout.contains("not in the log"), "{audit:?}");
    fs::remove_dir_all(world.stage.path("data/blobs")).unwrap();
    fs::create_dir(world.stage.path("data/blobs")).unwrap();
    let audit = world.run("operator", "node audit --data data");
    assert!(audit.code == Some(1) && audit.stdout.contains("missing or cannot be read"), "{audit:?}");
    let start = world.run("operator", "serve --data data --listen 127.0.0.1:0");
    assert!(
        start.code == Some(2) && start.stderr.contains("does not hold this database's blobs"),
        "{start:?}"
    );
}
