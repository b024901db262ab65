//! Every party gets its money and its work with the node dead.

use std::fs;

use crate::world::{FAILING, FEE, PASSING, PURSE, World};

const DAY: u64 = 24 * 3600;

#[test]
fn money_and_paid_work_outlive_the_node() {
    let mut world = World::on_anvil();
    let (buyer, provider) = (world.join_with_money("buyer"), world.join("provider"));
    world.join_with_gas("friend");
    world.ok("buyer", "wallet deposit 10");
    let [unheld, stalled, squatted, passed] =
        ["1", "2", "3 --work-time 1h --deadline 30d", "4 --window 1h --attempts 2"]
            .map(|options| world.post("buyer", &format!("--open --price {options}")));
    for id in [&stalled, &squatted, &passed] {
        world.ok("provider", &format!("job accept {id}"));
    }
    assert_eq!(world.run("provider", &format!("job submit {passed} {FAILING}")).code, Some(1));
    world.ok("provider", &format!("job submit {passed} {PASSING}"));
    world.refused("buyer", &format!("job collect {passed} --rpc-url RPC"), "ciphertext_missing");
    world.ok("buyer", &format!("job show {passed}"));
    world.stop_node();

    world.ok("buyer", &format!("job collect {} --rpc-url RPC --out work", &passed[..8]));
    assert_eq!(world.stage.read("work/submitted.patch"), world.stage.read(PASSING));
    let thief = "--wallet homes/friend/wallets/friend.json";
    world.refused("buyer", &format!("job collect {passed} --rpc-url RPC {thief}"), "seal_failed");

    world.refused("buyer", &format!("job cancel {unheld} --rpc-url RPC"), "gas");
    let friends_gas = "--rpc-url RPC --gas-wallet homes/friend/wallets/friend.json";
    world.refused(
        "provider",
        &format!("job cancel {unheld} {friends_gas} --deployment deployment.json"),
        "did not sign",
    );
    assert_eq!(world.ok("buyer", &format!("job cancel {unheld} {friends_gas}"))["state"], "refunded");
    world.ok("buyer", &format!("wallet reclaim {friends_gas}"));
    world.refused("buyer", &format!("job refund {stalled} {friends_gas}"), "only after");
    world.refused("provider", &format!("job finalize {passed} {friends_gas}"), "only after");

    world.pass_time(3 * DAY);
    // Somebody who has never seen the job or the node needs only its id and the deployment.
    world.ok("friend", &format!("job refund {stalled} --rpc-url RPC --deployment deployment.json"));
    fs::remove_dir_all(world.stage.path("homes/buyer/jobs")).unwrap();
    assert_eq!(world.ok("buyer", &format!("job refund {squatted} {friends_gas}"))["state"], "funded");
    world.ok("buyer", &format!("job cancel {squatted} {friends_gas}"));
    assert_eq!(world.units_of(&buyer), PURSE - 4_000_000 - 2 * FEE);

    // The token refuses the provider's payout, so it waits to be withdrawn.
    world.block(&provider, true);
    assert_eq!(world.ok("provider", &format!("job finalize {passed} {friends_gas}"))["state"], "paid");
    assert_eq!(world.ok("provider", "wallet balance --rpc-url RPC")["owed"], "3880000");
    world.block(&provider, false);
    world.ok("provider", &format!("wallet withdraw {friends_gas}"));
    assert_eq!(world.units_of(&provider), 3_880_000);
}
