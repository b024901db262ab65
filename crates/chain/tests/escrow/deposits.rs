//! Funding through a job's deposit address. `--nocapture` prints its gas.

use alloy::primitives::{B256, Bytes, U256};
use alloy::signers::SignerSync;
use holdback_chain::{Call, Refusal, payment, send};
use holdback_protocol::escrow::{State, Terms, Transfer, Verdict};
use holdback_protocol::money::Amount;
use holdback_protocol::receipt::Consent;

use crate::world::{BUYER_FUNDS, World, refusal};

const GAS_MAX: u64 = 225_000;

on_both_chains!(a_job_stays_within_its_gas_budget, an_address_is_emptied_as_often_as_it_is_filled);

fn transfer(world: &World, terms: &Terms) -> Transfer {
    let (deployment, from, value) = (&world.deployed.deployment, world.buyer.address(), terms.deposit());
    let (nonce, valid_before) = (alloy::primitives::keccak256(world.id(terms)), U256::from(terms.deadline));
    let unsigned = Transfer { from, value, valid_before, nonce, ..Transfer::default() };
    let hash = deployment.transfer_hash(&unsigned, deployment.deposit_address(world.id(terms)));
    Transfer { signature: world.buyer.sign_hash_sync(&hash).unwrap().as_bytes().into(), ..unsigned }
}

async fn a_job_stays_within_its_gas_budget(world: World) {
    let deployment = &world.deployed.deployment;
    for (label, key_bytes) in [("first job", 0), ("steady state", 0), ("with a wrapped key", 80)] {
        let terms = world.terms().await;
        let consent = Consent::Deposit { payment: Some(transfer(&world, &terms).into()) };
        let call =
            Call::Fund { consent, acceptance: Some(world.signed(&world.provider, world.acceptance(&terms))) };
        let message = call.message(deployment, &terms);
        assert_eq!(
            Call::find(deployment, world.id(&terms), terms.provider, &message.data),
            [(terms.clone(), call)]
        );
        let fund = send(&world.chain, &message).await.unwrap().gas_used;
        let verdict =
            Verdict { wrappedKey: Bytes::from(vec![0xa5; key_bytes]), ..world.verdict(&terms, 1, true) };
        let settle = world.settle(&terms, &verdict).await.unwrap().gas_used;
        println!("deposit address, {label}: fund {fund} + settle {settle} = {}", fund + settle);
        assert!(label == "first job" || fund + settle <= GAS_MAX);
    }
}

async fn an_address_is_emptied_as_often_as_it_is_filled(world: World) {
    let (deployment, terms) = (&world.deployed.deployment, world.terms().await);
    let (address, paid) = (deployment.deposit_address(world.id(&terms)), transfer(&world, &terms));
    let funding = Call::Fund { consent: Consent::Deposit { payment: None }, acceptance: None }
        .message(deployment, &terms);
    let short = Refusal::DepositShort { needed: terms.deposit(), received: Amount::ZERO };
    assert_eq!(refusal(send(&world.chain, &funding).await), short);

    let find = async |transfer: &Transfer, to| {
        payment::find(&world.chain, deployment.token, (transfer, to), 0).await.unwrap()
    };
    assert_eq!(find(&paid, address).await, None);
    let sent = send(&world.chain, &payment::message(deployment.token, &paid, address)).await.unwrap();
    assert_eq!(
        find(&paid, address).await.map(|made| (made.transaction, made.depth)),
        Some((sent.tx_hash, 1))
    );
    assert_eq!(find(&paid, terms.verifier).await, None, "the nonce was spent on another payee");
    assert_eq!(find(&Transfer { nonce: B256::ZERO, ..paid }, address).await, None);

    send(&world.chain, &funding).await.unwrap();
    assert_eq!(world.state(&terms).await, State::Funded);
    for late in [5, 6] {
        world.token.mint(address, Amount::from_units(late)).await.unwrap();
        send(&world.chain, &payment::recovery(deployment, &terms)).await.unwrap();
    }
    assert_eq!(world.balance(terms.buyer).await, BUYER_FUNDS - terms.deposit().units() + 11);
}
