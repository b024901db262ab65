//! Buying with a key that is not the money's own: a delegate's, and a smart account's owner's.

use alloy::providers::ProviderBuilder;
use alloy::transports::http::reqwest;
use holdback_client::Wallet;

use crate::world::{FEE, PASSING, PURSE, World};

#[test]
fn a_delegate_spends_under_its_caps_until_it_is_revoked() {
    let world = World::embedded();
    let (owner, agent, provider) =
        (world.join_with_money("owner"), world.join("agent"), world.join("provider"));
    let post = |price| format!("job post holdback.toml --provider {provider} --for {owner} --price {price}");
    world.ok("owner", "wallet deposit 20");
    world.refused("agent", &post(1), "may not spend");
    world.ok("owner", &format!("wallet delegate {agent} --daily 5 --monthly 50"));

    let id = world.post("agent", &format!("--provider {provider} --for {owner} --price 3"));
    world.refused("agent", &post(2), "cap");
    world.refused(
        "agent",
        &format!("wallet delegate {agent} --daily 99 --monthly 99 --for {owner}"),
        "not_owner",
    );
    let left = &world.ok("agent", &format!("wallet balance --for {owner}"))["delegate"]["left"];
    assert_eq!(*left, (2_000_000 - FEE).to_string());

    world.ok("provider", &format!("job accept {id}"));
    world.ok("provider", &format!("job submit {id} {PASSING}"));
    world.stage.git(&["checkout", "-q", "base"]);
    for user in ["agent", "owner"] {
        world.ok(user, &format!("job collect {id} --out {user}-work"));
        world.stage.git(&["apply", "--check", &format!("../{user}-work/graded.patch")]);
    }
    assert_eq!(world.stage.read("agent-work/submitted.patch"), world.stage.read(PASSING));

    let unwanted = world.post("agent", &format!("--open --for {owner} --price 1"));
    world.ok("owner", &format!("wallet revoke {agent}"));
    world.refused("agent", &format!("{} --fee 1", post(1)), "may not spend");
    assert_eq!(world.run("agent", &format!("job cancel {unwanted}")).code, Some(2));
    world.ok("owner", &format!("job cancel {unwanted}"));
    assert_eq!(world.ok("owner", "wallet reclaim")["prepaid"], "0");
    assert_eq!(
        [&owner, &agent, &provider].map(|it| world.units_of(it)),
        [PURSE - 3_000_000 - FEE, 0, 2_910_000]
    );
}

#[tokio::test]
async fn smart_accounts_buy_and_provide_with_their_owners_keys() {
    let world = World::embedded();
    let owners = [world.join_with_money("buyer"), world.join("provider")];
    let payer = Wallet::open(world.stage.path("homes/buyer/wallets/buyer.json"), "").unwrap();
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    let chain =
        ProviderBuilder::new().wallet(payer.signer()).connect_reqwest(http, world.rpc_url.parse().unwrap());
    let deploy = async |owner: &str| {
        holdback_chain::deploy_test_account(&chain, owner.parse().unwrap()).await.unwrap().to_string()
    };
    let (buyer, provider) = (deploy(&owners[0]).await, deploy(&owners[1]).await);

    world.ok("buyer", &format!("wallet faucet --account {buyer}"));
    assert_eq!(world.run("provider", &format!("job list --account {buyer}")).code, Some(2));
    let id = world.post("buyer", &format!("--provider {provider} --price 1 --account {buyer}"));
    world.ok("provider", &format!("job accept {id} --account {provider}"));
    world.ok("provider", &format!("job submit {id} {PASSING} --account {provider}"));
    world.ok("buyer", &format!("job collect {id} --out work --account {buyer}"));
    world.ok("buyer", "verify work/receipt.json --rpc-url RPC");
    assert_eq!([&buyer, &provider].map(|it| world.units_of(it)), [PURSE - 1_000_000 - FEE, 970_000]);
}
