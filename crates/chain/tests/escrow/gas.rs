//! What one job costs, by transaction receipts. `--nocapture` prints the figures.

use alloy::primitives::{Address, Bytes};
use holdback_chain::Errand;
use holdback_protocol::escrow::{Party, Terms, Verdict};

use crate::stakes::{USDC, WINDOW, arbiter};
use crate::world::{PRICE, World, key};

const FUND_AND_SETTLE_GAS_MAX: u64 = 175_000;
const STAKED_GAS_MAX: u64 = 195_000;
const STAKED_OPEN_GAS_MAX: u64 = 250_000;
/// A new pot's.
const ALLOWANCE: usize = 10;
/// HPKE with X25519: an encapsulated key, then a 32-byte key and its tag.
const WRAPPED_KEY_BYTES: usize = 32 + 32 + 16;

on_both_chains!(
    funding_and_settling_a_named_job_stays_within_its_gas_budget,
    a_staked_job_stays_within_its_gas_budget
);

async fn funding_and_settling_a_named_job_stays_within_its_gas_budget(world: World) {
    // The first job gives the escrow and the provider a balance, and the verifier a fee counter.
    let first = cost(&world, "first job", world.terms().await, 0).await;
    let steady = cost(&world, "steady state", world.terms().await, 0).await;
    assert!(steady <= FUND_AND_SETTLE_GAS_MAX, "{steady} gas");
    assert!(first > steady);

    cost(&world, "with a wrapped key", world.terms().await, WRAPPED_KEY_BYTES).await;
    let spare_attempts = Terms { attempts: 3, ..world.terms().await };
    cost(&world, "with unused fees going back", spare_attempts, 0).await;
    let open = Terms { provider: Address::ZERO, ..world.terms().await };
    cost(&world, "open job", open, 0).await;

    // A job under way keeps the escrow's balance above zero.
    world.start(&world.terms().await).await;
    world.escrow.collect(world.verifier.address()).await.unwrap();
    let after_collecting = cost(&world, "after the fees were collected", world.terms().await, 0).await;
    let collect = world.escrow.collect(world.verifier.address()).await.unwrap().gas_used;
    println!("collecting again: {collect}");
    assert!(after_collecting <= FUND_AND_SETTLE_GAS_MAX, "{after_collecting} gas");
}

async fn a_staked_job_stays_within_its_gas_budget(world: World) {
    world.open_court().await;
    let owner = key("owner");
    world.stake(&owner, 2 * USDC).await;
    world.enrol_provider(&owner).await;
    let enrolled = async || Terms { payee: owner.address(), ..world.staked_terms().await };
    // A pot has a place for each job that it allows, and the first job to fill one pays for its storage.
    for _ in 1..ALLOWANCE {
        let terms = world.staked_terms().await;
        world.start(&terms).await;
        world.grade(&terms, 1, true).await;
    }
    let last = world.staked_terms().await;
    cost(&world, "staked, a place's first use", last.clone(), 0).await;
    let wait_out =
        async |terms: &Terms| world.move_time_to(terms.grading_end() + u64::from(WINDOW) + 1).await;
    wait_out(&last).await;

    let named = cost(&world, "staked, steady state", world.staked_terms().await, 0).await;
    let terms = Terms { provider: Address::ZERO, ..world.staked_terms().await };
    let fund = world.fund(&terms).await.unwrap().gas_used;
    let accept = world.accept(&terms, &world.provider, &world.acceptance(&terms)).await.unwrap().gas_used;
    let settled = world.grade(&terms, 1, true).await;
    let open = fund + accept + settled.gas_used;
    println!("staked, open: fund {fund} + accept {accept} + settle {} = {open}", settled.gas_used);
    let forged = world.staked_terms().await;
    let keyed = cost(&world, "staked, with a wrapped key", forged.clone(), WRAPPED_KEY_BYTES).await;
    let sweeping = Terms { stake: 20 * USDC, ..world.staked_terms().await };
    cost(&world, "staked, in a pot that is short until ended locks are dropped", sweeping, 0).await;
    println!("challenge: {}", world.challenge(&forged, &key("challenger")).await.unwrap().gas_used);
    println!(
        "ruling that claws back and slashes: {}",
        world.rule(&forged, false, Party::Provider).await.gas_used
    );
    world.move_time_to(settled.block_time + u64::from(WINDOW) + 1).await;
    let release =
        Errand::Release { owner: world.provider.address(), arbiter: arbiter(), jobs: vec![world.id(&terms)] };
    println!("release: {}", world.errand(release).await.unwrap().gas_used);

    println!("stake: {}", world.stake(&owner, ALLOWANCE as u128 * PRICE).await.gas_used);
    for _ in 0..ALLOWANCE {
        let terms = enrolled().await;
        world.start(&terms).await;
        world.grade(&terms, 1, true).await;
    }
    wait_out(&enrolled().await).await;
    cost(&world, "staked, by an enrolled provider", enrolled().await, 0).await;
    assert!(keyed <= STAKED_GAS_MAX, "{keyed} gas with a key");
    assert!(named <= STAKED_GAS_MAX && open <= STAKED_OPEN_GAS_MAX, "{named} and {open} gas");
}

async fn cost(world: &World, label: &str, terms: Terms, key_bytes: usize) -> u64 {
    let verdict =
        Verdict { wrappedKey: Bytes::from(vec![0xa5; key_bytes]), ..world.verdict(&terms, 1, true) };
    let fund = world.start(&terms).await.gas_used;
    let settled = world.settle(&terms, &verdict).await.unwrap();
    assert!(settled.ended().is_some());
    println!("{label}: fund {fund} + settle {} = {}", settled.gas_used, fund + settled.gas_used);
    fund + settled.gas_used
}
