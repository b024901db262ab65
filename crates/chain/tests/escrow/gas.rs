//! What one job costs, by transaction receipts. `--nocapture` prints the figures.

use alloy::primitives::{Address, Bytes};
use holdback_protocol::escrow::{Terms, Verdict};

use crate::world::World;

const FUND_AND_SETTLE_GAS_MAX: u64 = 175_000;
/// HPKE with X25519: an encapsulated key, then a 32-byte key and its tag.
const WRAPPED_KEY_BYTES: usize = 32 + 32 + 16;

on_both_chains!(funding_and_settling_a_named_job_stays_within_its_gas_budget);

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

async fn cost(world: &World, label: &str, terms: Terms, key_bytes: usize) -> u64 {
    let verdict =
        Verdict { wrappedKey: Bytes::from(vec![0xa5; key_bytes]), ..world.verdict(&terms, 1, true) };
    let fund = world.start(&terms).await.gas_used;
    let settled = world.settle(&terms, &verdict).await.unwrap();
    assert!(settled.ended().is_some());
    println!("{label}: fund {fund} + settle {} = {}", settled.gas_used, fund + settled.gas_used);
    fund + settled.gas_used
}
