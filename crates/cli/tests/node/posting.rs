//! What keeps a buyer from paying twice, too much, or the wrong node, and a provider from wasting attempts.

use std::fs;
use std::process::Stdio;

use crate::support::{Done, wait_until};
use crate::world::{FAILING, FEE, PURSE, Process, World, text};

#[test]
fn a_post_that_is_repeated_or_interrupted_funds_one_job() {
    let world = World::embedded();
    let buyer = world.join_with_money("buyer");
    let start = |price: u8| {
        let mut post = world.command("buyer", &format!("job post --open --price {price} --json"));
        post.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let [one, other] = [start(1), start(1)].map(|post| Done::from(post.wait_with_output().unwrap()).json());
    assert_eq!(text(&one["id"]), text(&other["id"]));

    // It is killed once it has saved the terms, which is just before it sends them.
    let interrupted = Process(start(2));
    wait_until(|| fs::read_dir(world.stage.path("homes/buyer/jobs")).unwrap().count() == 2);
    drop(interrupted);
    let second = world.post("buyer", "--open --price 2");
    assert_eq!(world.units_of(&buyer), PURSE - 3_000_000 - 2 * FEE);

    assert_ne!(world.post("buyer", "--open --price 1 --again"), text(&one["id"]));
    world.ok("buyer", &format!("job cancel {second}"));
    assert_ne!(world.post("buyer", "--open --price 2"), second);
    assert_eq!(world.units_of(&buyer), PURSE - 4_000_000 - 3 * FEE);
}

#[test]
fn nothing_is_locked_for_a_dear_node_an_unfit_task_or_a_changed_one() {
    let mut world = World::embedded();
    let buyer = world.join_with_money("buyer");
    world.refused("buyer", "job post --open --fee 0.009", "fee_too_high");
    world.refused("buyer", "job post --open --price 100", "insufficient_funds");
    assert_eq!(world.ok("buyer", "job post --open --dry-run")["deposit"], (250_000 + FEE).to_string());
    world.stage.edit("holdback.toml", "\"tests\"]", "\"no-such-tests\"]");
    let unfit = world.run("buyer", "job post --open");
    assert!(unfit.code == Some(1) && unfit.stdout.contains("problem: "), "{unfit:?}");
    assert_eq!(world.units_of(&buyer), PURSE);

    world.stop_node();
    world.refused("buyer", "wallet balance", "node_unreachable");
    fs::remove_dir_all(world.stage.path("data")).unwrap();
    world.start_node("");
    let afresh = world.run("buyer", "wallet balance");
    assert!(afresh.code == Some(0) && afresh.stderr.contains("started afresh"), "{afresh:?}");

    // As if the buyer had known this URL as a node with real money.
    let pin = fs::read_dir(world.stage.path("homes/buyer/nodes")).unwrap().next().unwrap().unwrap().path();
    world.stage.edit(pin.to_str().unwrap(), "31337", "8453");
    world.refused("buyer", "wallet faucet", "node_changed");
    world.ok("buyer", "wallet balance --repin");
    assert_eq!(world.ok("buyer", "wallet balance")["wallet"], "0");
}

#[test]
fn only_new_work_spends_an_attempt_and_a_strangers_title_stays_text() {
    let world = World::embedded();
    let (buyer, _) = (world.join_with_money("buyer"), world.join("provider"));
    world.stage.edit("holdback.toml", "Lose no", "Lose\\u202e no");
    let id = world.post("buyer", "--open --attempts 2");
    let listed = world.run("provider", "job list --open").stdout;
    assert!(listed.contains("Lose\\u{202e} no") && !listed.contains('\u{202e}'), "{listed}");

    world.refused("provider", &format!("job submit {id} {FAILING}"), "accepted first");
    world.ok("provider", &format!("job accept {id}"));
    world.ok("provider", &format!("job base {id} --out copy"));
    world.refused("provider", &format!("job submit {id} copy"), "no_change");
    for _ in 0..2 {
        let result = world.run("provider", &format!("job submit {id} {FAILING} --json")).verdict();
        assert_eq!(
            (&result["reason"]["code"], &result["job"]["attempts_used"]),
            (&"tests_failed".into(), &1.into())
        );
    }
    world.refused("buyer", &format!("job collect {id}"), "bought no work");
    world.refused("buyer", &format!("job refund {id}"), "too_early");
    world.refused("buyer", &format!("job refund {id}"), "can be closed in 25h");
    world.refused("buyer", "wallet withdraw", "Nothing needs doing");

    world.ok("provider", &format!("job abandon {id}"));
    world.ok("buyer", &format!("job cancel {id}"));
    assert_eq!(world.run("buyer", &format!("job watch {id}")).code, Some(1));
    assert_eq!(world.units_of(&buyer), PURSE - FEE);
}
