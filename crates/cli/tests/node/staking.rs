//! Stake from its deposit to its return, the jobs that lock it, and a provider's recourse with the node gone.

use alloy::primitives::Address;
use holdback_chain::Errand;
use holdback_client::{Client, Wallet};
use holdback_jobs::dossier::Dossier;
use holdback_protocol::escrow::{Member, Panel};
use holdback_protocol::money::Amount;
use holdback_protocol::sealed::SealingSecret;
use serde_json::json;

use crate::support::wait_until;
use crate::world::{FAILING, FEE, HOUR, PASSING, PURSE, World, text};

fn members_secret() -> SealingSecret {
    SealingSecret::from_seed([5; 32])
}

/// Registers a panel of one, and returns its address.
fn register(world: &World, address: Address) -> Address {
    let members = vec![Member { address, sealing_key: members_secret().public() }];
    let panel = Panel { members, threshold: 1, ruling_time: 7200, bond_min: Amount::from_units(500_000) };
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let client = Client::connect(&world.node_url, Wallet::random()).await.unwrap();
        client
            .run_errand(&Errand::RegisterPanel { by: client.address(), panel: panel.clone() })
            .await
            .unwrap();
    });
    panel.address()
}

/// On anvil, whose clock can be moved, with a node that suggests an arbiter.
fn with_arbiter() -> (World, Address) {
    let mut world = World::on_anvil();
    let arbiter = register(&world, Address::repeat_byte(7));
    world.start_node(&format!("--arbiter {arbiter} --window 3h --window Bug-Fix=1h"));
    (world, arbiter)
}

#[test]
fn stake_is_locked_by_a_job_freed_by_its_window_and_taken_back() {
    let (world, arbiter) = with_arbiter();
    let (buyer, provider) = (world.join_with_money("buyer"), world.join_with_money("provider"));
    let task = format!("category = 'bug-fix'\n{}", world.stage.read("holdback.toml"));
    std::fs::write(world.stage.path("holdback.toml"), task).unwrap();
    let posted = world.run("buyer", "job post --open --price 2 --bond 1 --json");
    assert!(posted.stderr.contains("verifier has no stake"), "{posted:?}");
    let (job, first) = (posted.json(), text(&posted.json()["id"]));
    assert_eq!(
        (&job["terms"]["stake"], &job["terms"]["window"], &job["bond"]),
        (&json!("2000000"), &json!(HOUR), &json!("1000000"))
    );
    assert_eq!(world.post("buyer", "--open --price 2 --bond 1"), first);

    world.refused(
        "provider",
        &format!("job accept {first}"),
        &format!("stake add '2.00 USDC' --arbiter {arbiter}"),
    );
    world.refused("provider", "stake add 101", "insufficient_funds");
    world.refused("provider", &format!("stake add 1 --arbiter {buyer}"), "No panel");
    let added = world.ok("provider", "stake add 32 --floor 30 --allowance 1");
    assert_eq!(added["free"], "2000000");
    assert!(world.run("provider", &format!("job accept {first}")).stderr.contains("locks 2.00 USDC"));
    // Test money is always audited.
    let audit = json!({ "rate": 1.0, "price": "2000000", "slashable": "30000000" });
    assert_eq!(world.ok("provider", "stake show")["audit"], audit);
    let paid = world.ok("provider", &format!("job submit {first} {PASSING}"));
    assert_eq!(paid["job"]["state"], "paid");
    assert!(world.run("buyer", &format!("job watch {first}")).stdout.contains("can take the price back"));

    let second = world.post("buyer", "--open --price 2 --again");
    world.refused("provider", &format!("job accept {second}"), "stake_short");
    world.pass_time(HOUR + 60);
    wait_until(|| world.units_of(&buyer) == PURSE - 2 * (2_000_000 + FEE));
    world.refused("buyer", &format!("job challenge {first}"), "too_late");
    world.ok("provider", &format!("job accept {second}"));

    let leaving = world.ok("provider", "stake remove");
    assert_eq!((&leaving["pot"]["leaving"], &leaving["free"]), (&json!("32000000"), &json!("0")));
    assert_eq!(world.ok("provider", "stake remove")["transaction"], json!(null));
    world.ok("provider", &format!("job abandon {second}"));
    // The token refuses the stake, so the vault keeps it to be withdrawn.
    world.block(&provider, true);
    assert_eq!(world.ok("provider", "stake remove")["pot"]["balance"], "0");
    assert_eq!(world.ok("provider", "wallet balance")["owed_in_all"], "32000000");
    world.block(&provider, false);
    world.ok("provider", "wallet withdraw");
    assert_eq!(world.units_of(&provider), PURSE + 1_940_000);
    world.refused("provider", "stake remove", "no_stake");
}

#[test]
fn with_no_stake_the_price_is_held_back_and_a_provider_needs_no_node_to_hold() {
    let (mut world, arbiter) = with_arbiter();
    let (buyer, provider) = (world.join_with_money("buyer"), world.join_with_money("provider"));
    world.join_with_gas("friend");
    let options = format!("--provider {provider} --price 2 --attempts 2");
    let (passed, held) =
        (world.post("buyer", &options), world.post("buyer", &format!("{options} --again --bond 3")));
    for id in [&passed, &held] {
        world.ok("provider", &format!("job accept {id}"));
    }
    let waiting = world.ok("provider", &format!("job submit {passed} {PASSING}"))["job"].clone();
    assert_eq!((&waiting["state"], &waiting["terms"]["window"]), (&json!("passed"), &json!(3 * HOUR)));
    world.ok("buyer", &format!("job challenge {passed} --grounds Suspicious"));
    let disclosed = world.ok("buyer", &format!("job disclose {passed}"));
    assert_eq!(
        (&disclosed["parts"], &disclosed["disclosure"]["number"]),
        (&json!(["spec", "task", "statement"]), &json!(1))
    );
    world.refused("provider", &format!("job challenge {passed}"), "only one");
    world.ok("provider", &format!("job base {held} --out copy"));
    assert_eq!(world.run("provider", &format!("job submit {held} {FAILING}")).code, Some(1));
    world.stop_node();

    let direct = "--rpc-url RPC --gas-wallet homes/friend/wallets/friend.json";
    world.refused("buyer", &format!("job hold {held} {direct}"), "only its provider");
    assert_eq!(world.ok("provider", &format!("job hold {held} {direct}"))["state"], "challenged");
    world.ok("provider", &format!("job disclose {} --out case.dossier", &held[..8]));
    let read = |key| Dossier::read(&world.stage.path("case.dossier"), key, &world.stage.path(""));
    assert!(read(None).is_err());
    let secret = members_secret();
    let dossier = read(Some(&secret)).unwrap();
    assert_eq!(dossier.work.unwrap(), world.stage.read(FAILING).as_bytes());
    assert_eq!((dossier.spec.unwrap().digest().0, dossier.terms.arbiter), (dossier.terms.work.0, arbiter));
    assert!(dossier.package.is_some() && dossier.acknowledgement.is_some() && dossier.verdict.is_some());

    world.refused(
        "friend",
        &format!("job finalize {held} --rpc-url RPC --deployment deployment.json"),
        "only after",
    );
    world.pass_time(2 * HOUR + 60);
    for (id, state) in [(&held, "refunded"), (&passed, "paid")] {
        let ended = world.ok("provider", &format!("job finalize {id} {direct}"));
        assert_eq!((text(&ended["state"]), text(&ended["case"]["stage"])), (state.into(), "expired".into()));
    }
    assert_eq!(
        [&buyer, &provider].map(|party| world.units_of(party)),
        [PURSE - 2_000_000 - 2 * FEE, PURSE + 1_940_000]
    );
}

#[test]
fn an_operator_stakes_as_verifier_and_an_owner_for_its_agent() {
    let world = World::embedded();
    let (owner, agent) = (world.join_with_money("owner"), world.join("agent"));
    world.join_with_money("buyer");
    world.refused("owner", "stake add 5", "arbiter_missing");
    world.refused("buyer", "job post --open --stake 1", "arbiter_missing");
    let (arbiter, operator) = (register(&world, Address::repeat_byte(7)), "--wallet data/wallet.json");
    world.ok("operator", &format!("wallet faucet {operator}"));
    let staked = world.ok("operator", &format!("stake add 50 --verifier --arbiter {arbiter} {operator}"));
    assert_eq!((&staked["free"], &staked["pot"]["notice"]), (&json!("0"), &json!(90 * 24 * HOUR)));

    let posted = world
        .run("buyer", &format!("job post --quotes --budget 3 --stake 3 --bond 1 --arbiter {arbiter} --json"));
    assert!(!posted.stderr.contains("verifier"), "{posted:?}");
    let (tender, quote) = (text(&posted.json()["id"]), format!("2 --payee {owner}"));
    world.refused("agent", &format!("job quote {tender} {quote}"), "stake_short");
    world.ok("owner", &format!("stake add 3 --arbiter {arbiter}"));
    world.refused("agent", &format!("job quote {tender} {quote}"), "stake enrol");
    world.ok("owner", &format!("stake enrol {agent}"));
    world.ok("agent", &format!("job quote {tender} {quote}"));
    world.ok("operator", &format!("stake remove 10 --arbiter {arbiter} {operator}"));
    let awarded = world.run("buyer", &format!("job award {tender} --json"));
    assert!(awarded.stderr.contains("is taking 10.00 USDC"), "{awarded:?}");
    assert_eq!(awarded.json()["bond"], "1000000");
    let pot = &world.ok("owner", &format!("stake show --arbiter {arbiter} --rpc-url RPC"))["pot"];
    assert_eq!(pot["locked"], "3000000");

    let partial = register(&world, text(&staked["owner"]).parse().unwrap());
    world.refused("buyer", &format!("job post --open --arbiter {partial}"), "verifier sits on it");
}
