//! A deployment: its file, its code and its administrator.

use alloy::primitives::{Address, Bytes};
use alloy::providers::Provider;
use holdback_chain::{
    AdminCall, Deployed, Error, Escrow, Event, Refusal, administration, deploy_all, inspect, send,
};
use holdback_protocol::escrow::{Deployment, State};
use holdback_protocol::money::Amount;
use serde_json::json;

use crate::world::{FEE, PRICE, World, refusal, rpc};

on_both_chains!(
    the_administrator_refuses_new_jobs_and_no_others,
    a_change_to_any_of_the_three_contracts_shows
);

async fn the_administrator_refuses_new_jobs_and_no_others(mut world: World) {
    let admin = world.relayer.address();
    let unowned = AdminCall::Pause.message(world.escrow.deployment());
    assert_eq!(refusal(send(&world.chain, &unowned).await), Refusal::NotAdmin(admin));

    let deployed = deploy_all(&world.chain, world.token.address(), world.fees, admin).await.unwrap();
    assert_eq!(
        world.chain.get_code_at(deployed.deployment.escrow).number(deployed.block - 1).await.unwrap().len(),
        0
    );
    world.escrow = Escrow::connect(world.chain.clone(), deployed.deployment.escrow).await.unwrap();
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

async fn a_change_to_any_of_the_three_contracts_shows(world: World) {
    let deployment = world.escrow.deployment();
    let is_ours =
        async |deployment: &Deployment| inspect::runs_our_escrow(&world.chain, deployment).await.unwrap();
    let other = Escrow::deploy(&world.chain, world.token.address(), world.fees).await.unwrap();
    let contracts =
        |deployment: &Deployment| [deployment.escrow, deployment.prepaid(), deployment.purse_code()];
    for (address, twin) in contracts(deployment).into_iter().zip(contracts(other.deployment())) {
        let code = world.chain.get_code_at(address).await.unwrap();
        for wrong in [world.chain.get_code_at(twin).await.unwrap(), Bytes::new()] {
            rpc(&world.chain, "anvil_setCode", json!([address, wrong])).await;
            assert!(!is_ours(deployment).await, "{address}");
        }
        rpc(&world.chain, "anvil_setCode", json!([address, code])).await;
        assert!(is_ours(deployment).await, "{address}");
    }
    assert!(!is_ours(&Deployment { judges: Address::repeat_byte(1), ..deployment.clone() }).await);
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
