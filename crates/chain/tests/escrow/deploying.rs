//! A deployment: its file, its code and its administrator.

use alloy::primitives::{Address, Bytes};
use alloy::providers::Provider;
use holdback_chain::inspect::Mismatch;
use holdback_chain::{
    AdminCall, Blueprint, Deployed, Errand, Error, Event, Refusal, Rules, Source, administration, deploy_all,
    inspect, reserve, rules, send,
};
use holdback_protocol::escrow::{Deployment, State};
use holdback_protocol::money::Amount;
use serde_json::json;

use crate::stakes::{USDC, units};
use crate::world::{FEE, HOUR, PRICE, World, refusal, rpc};

on_both_chains!(
    the_administrator_refuses_new_jobs_and_no_others,
    a_change_to_any_contract_shows,
    new_rules_wait_and_grants_stop_at_the_cap
);

async fn the_administrator_refuses_new_jobs_and_no_others(mut world: World) {
    let admin = world.relayer.address();
    let unowned = AdminCall::Pause.message(world.escrow.deployment());
    assert_eq!(refusal(send(&world.chain, &unowned).await), Refusal::NotAdmin(admin));

    world.deploy_with_administrator().await;
    let deployed = &world.deployed;
    // Six transactions follow the escrow's.
    assert_eq!(deployed.block + 6, world.chain.get_block_number().await.unwrap());
    let run = async |call: AdminCall| {
        let mined = send(&world.chain, &call.message(&deployed.deployment)).await.unwrap();
        assert_eq!(mined.events, [Event::Administered]);
        administration(&world.chain, &deployed.deployment).await.unwrap()
    };
    let (begun, refused) = (world.terms().await, world.terms().await);
    world.start(&begun).await;

    assert!(run(AdminCall::Pause).await.paused);
    assert_eq!(refusal(world.fund(&refused).await), Refusal::FundingPaused);
    assert_eq!(world.grade(&begun, 1, true).await.state(), Some(State::Paid));
    run(AdminCall::Resume).await;
    let (most, deposit) = (Amount::from_units(PRICE), Amount::from_units(PRICE + FEE));
    assert_eq!(run(AdminCall::Cap(Some(most))).await.deposit_max, Some(most));
    assert_eq!(refusal(world.fund(&refused).await), Refusal::DepositTooLarge { deposit, most });
    assert_eq!(run(AdminCall::Cap(None)).await.deposit_max, None);
    assert_eq!(run(AdminCall::Renounce).await.admin, None);
    world.fund(&refused).await.unwrap();
}

async fn a_change_to_any_contract_shows(world: World) {
    let (deployed, deployment) = (&world.deployed, world.escrow.deployment());
    let check = async |deployed: &Deployed| inspect::check_deployed(&world.chain, deployed).await.unwrap();
    let other = deploy_all(&world.chain, world.token.address(), world.fees, Address::ZERO).await.unwrap();
    let code_at = async |address| world.chain.get_code_at(address).await.unwrap();
    let bound = |Deployed { deployment, court, .. }: &Deployed| {
        [deployment.escrow, deployment.prepaid(), deployment.purse_code(), deployment.vault(), *court]
    };
    let unbound = [deployment.reserve, deployed.arbiters, deployed.anchors].map(|it| (it, deployment.token));
    for (address, stand_in) in bound(deployed).into_iter().zip(bound(&other)).chain(unbound) {
        let code = code_at(address).await;
        for wrong in [code_at(stand_in).await, Bytes::new()] {
            rpc(&world.chain, "anvil_setCode", json!([address, wrong])).await;
            assert!(matches!(check(deployed).await, Some(Mismatch::Code { .. })), "{address}");
            if [deployed.court, deployed.arbiters].contains(&address) {
                assert!(!inspect::runs_our_court(&world.chain, deployment, deployed.court).await.unwrap());
            }
        }
        rpc(&world.chain, "anvil_setCode", json!([address, code])).await;
    }
    assert_eq!(check(deployed).await, None);
    assert!(inspect::runs_our_court(&world.chain, deployment, deployed.court).await.unwrap());

    let copy = Address::repeat_byte(0xc0);
    rpc(&world.chain, "anvil_setCode", json!([copy, code_at(deployed.court).await])).await;
    let not_obeyed = Mismatch::Rules { court: copy, in_force: deployed.court };
    assert_eq!(check(&Deployed { court: copy, ..deployed.clone() }).await, Some(not_obeyed));
    let deployment = Deployment { judges: Address::repeat_byte(1), ..deployment.clone() };
    assert!(check(&Deployed { deployment, ..deployed.clone() }).await.is_some());
    assert!(check(&Deployed { arbiters: other.arbiters, ..deployed.clone() }).await.is_some());
}

async fn new_rules_wait_and_grants_stop_at_the_cap(world: World) {
    let (admin, to, reserve_daily_cap) = (world.relayer.address(), world.provider.address(), units(5 * USDC));
    let blueprint = Blueprint { token: world.token.address(), fees: world.fees, admin, reserve_daily_cap };
    let deployed = blueprint.deploy(&world.chain, |_| {}).await.unwrap();
    let (deployment, next) = (&deployed.deployment, world.deployed.court);
    let run = async |call: AdminCall| send(&world.chain, &call.message(deployment)).await;
    let unowned = AdminCall::ProposeRules(next).message(world.escrow.deployment());
    assert_eq!(refusal(send(&world.chain, &unowned).await), Refusal::NotAllowed(admin));

    assert_eq!(refusal(run(AdminCall::AdoptRules).await), Refusal::NoRules);
    let from = run(AdminCall::ProposeRules(next)).await.unwrap().block_time + u64::from(100 * 24 * HOUR);
    let waiting = Rules { in_force: deployed.court, proposed: Some((next, from)) };
    assert_eq!(rules(&world.chain, deployment).await.unwrap(), waiting);
    assert_eq!(refusal(run(AdminCall::AdoptRules).await), Refusal::TooEarly(from - 1));
    // The start of a UTC day, so that the grants below fall on one.
    world.move_time_to(from.next_multiple_of(86_400)).await;
    run(AdminCall::AdoptRules).await.unwrap();
    assert_eq!(rules(&world.chain, deployment).await.unwrap(), Rules { in_force: next, proposed: None });
    assert_eq!(inspect::check_deployed(&world.chain, &deployed).await.unwrap(), None);

    world.token.mint(deployment.reserve, units(9 * USDC)).await.unwrap();
    let grant = AdminCall::Grant { to, amount: units(3 * USDC) };
    run(grant).await.unwrap();
    assert_eq!(refusal(run(grant).await), Refusal::GrantTooLarge(units(2 * USDC)));
    let claim = Errand::WithdrawAward { account: to, from: Source::Reserve };
    send(&world.chain, &claim.message(&deployed)).await.unwrap();
    let left = reserve(&world.chain, deployment).await.unwrap();
    assert_eq!([left.balance, left.daily_cap, left.left_today], [6, 5, 2].map(|whole| units(whole * USDC)));
    assert_eq!(world.balance(to).await, 3 * USDC);
}

#[tokio::test]
async fn a_token_must_have_six_decimals() {
    let world = World::embedded().await;
    // Answers every call with 18.
    rpc(&world.chain, "anvil_setCode", json!([world.token.address(), "0x60125f5260205ff3"])).await;
    let error = deploy_all(&world.chain, world.token.address(), world.fees, Address::ZERO).await.unwrap_err();
    assert!(
        matches!(error, Error::WrongContract { expected, .. } if expected.contains("6 decimals")),
        "{error}"
    );
}

#[tokio::test]
async fn a_deployments_file_is_read_whole_or_refused_by_name() {
    let world = World::embedded().await;
    let deployed = deploy_all(&world.chain, world.token.address(), world.fees, Address::ZERO).await.unwrap();
    assert_eq!(Deployed::parse(json!(deployed).to_string().as_bytes()).unwrap(), deployed);
    for (key, value, words) in [
        ("version", json!(2), "version 2"),
        ("confirmations", json!(0), "at least 1"),
        ("confirmatoins", json!(5), "confirmatoins"),
        ("deployment", json!({}), "chain_id"),
    ] {
        let mut file = json!(deployed);
        file[key] = value;
        let error = Deployed::parse(file.to_string().as_bytes()).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}
