//! Neither a dead node nor a silent arbiter keeps anybody's money.

use std::fs::File;

use super::{BOND, Court, RULING_TIME, assert_ruling};
use crate::support::wait_until;
use crate::world::{FEE, PAYOUT, PURSE, Process, USDC, text};

#[test]
fn a_hold_reaches_the_arbiter_with_no_node_and_a_silent_arbiter_times_out() {
    let mut court = Court::on_anvil();
    court.world.join_with_gas("friend");
    let direct = "--rpc-url RPC --deployment deployment.json";
    let sending = format!("{direct} --gas-wallet homes/friend/wallets/friend.json");
    let right = court.answer("right.patch", "ANSWER=42\n");
    let [held, ignored, passed] =
        ["1", "2", "3"].map(|attempts| court.hire("shell.toml", &format!("--stake 0 --attempts {attempts}")));
    court.world.ok("provider", &format!("job base {held} --out copy"));
    court.world.ok("provider", &format!("job submit {passed} {right}"));
    court.world.stop_node();

    let world = &court.world;
    let mut watch = world.command("buyer", "watch --dry-run --json --every 1s --replays 3 --rpc-url RPC");
    let [stdout, stderr] =
        ["watch.out", "watch.err"].map(|name| File::create(world.stage.path(name)).unwrap());
    let watcher = Process(watch.stdout(stdout).stderr(stderr).spawn().unwrap());
    wait_until(|| world.stage.read("watch.err").contains("Trying again"));

    world.ok("provider", &format!("job hold {held} {right} {sending}"));
    world.ok("provider", &format!("job disclose {held} --out provider.dossier"));
    assert_eq!(
        world.ok("ann", &format!("arbiter cases {} {direct}", court.arbiter))["cases"][0]["job"],
        held
    );
    assert_eq!(court.examine("ann", &held, "--deployment deployment.json")["conclusion"]["kind"], "wait");
    let examined = court.examine("ann", &held, "--deployment deployment.json --dossier provider.dossier");
    assert_ruling(&examined, "ruling", (true, "nobody"));
    world.refused("ann", &format!("arbiter rule {held} {sending}"), "no dossier has the buyer's key");
    world.ok("buyer", &format!("job disclose {held} --out buyer.dossier"));
    let dossiers = "--deployment deployment.json --dossier provider.dossier buyer.dossier";
    let ruled = court.replay_and_rule(&held, dossiers, (true, "nobody"), &sending);
    assert_eq!(world.units_of(&court.provider), PURSE + PAYOUT);
    world.ok(
        "buyer",
        &format!("job collect {held} --rpc-url RPC --sealed {} --out work", text(&ruled["sealed"])),
    );
    assert_eq!(world.stage.read("work/submitted.patch"), world.stage.read(right));

    // The watcher takes up its work when the node is back.
    court.world.start_node("");
    wait_until(|| {
        court.world.stage.read("watch.out").lines().any(|it| it.contains(&passed) && it.contains("confirmed"))
    });
    drop(watcher);
    court.world.stop_node();

    let world = &court.world;
    world.ok("provider", &format!("job hold {ignored} {right} {sending}"));
    world.ok("buyer", &format!("job challenge {passed} {sending}"));
    assert_eq!(world.units_of(&court.provider), PURSE + PAYOUT - BOND);
    world.refused("buyer", &format!("job finalize {passed} {sending}"), "only after");
    world.pass_time(RULING_TIME + 1);
    world.refused("ann", &format!("arbiter rule {passed} --refund {sending}"), "time for its ruling ended");
    for id in [&ignored, &passed] {
        world.ok("friend", &format!("job finalize {id} {direct}"));
    }
    // The pass stands, the hold refunds, and both bonds return.
    assert_eq!(world.units_of(&court.provider), PURSE + 2 * PAYOUT);
    assert_eq!(world.units_of(&court.buyer), PURSE - 4 * USDC - FEE);
}
