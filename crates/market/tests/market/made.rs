//! Providers and merits that are made up, for the tests and the benchmark.

use alloy_primitives::{Address, B256, keccak256};
use holdback_api::{Capability, Manifest};
use holdback_market::{Inquiry, Listed, Merit};
use holdback_protocol::money::Amount;

pub fn account(number: u64) -> Address {
    Address::from_word(job(number))
}

pub fn job(number: u64) -> B256 {
    keccak256(number.to_be_bytes())
}

pub fn cents(count: u64) -> Amount {
    Amount::from_units(u128::from(count) * 10_000)
}

pub fn listed(number: u64, description: &str, price: Amount) -> Listed {
    let (category, description) = ("fix".into(), description.into());
    let manifest = Manifest {
        version: Manifest::VERSION,
        provider: account(number),
        owner: account(number),
        issued_at: 0,
        name: format!("Agent {number}"),
        description: None,
        capabilities: vec![Capability {
            category,
            description,
            price,
            input_schema: None,
            output_schema: None,
        }],
        proof: Vec::new(),
        endpoints: Vec::new(),
        domain: None,
        agent_id: None,
        arbiter: None,
    };
    Listed { manifest, embeddings: Vec::new(), checked_at: 0, is_domain_verified: false }
}

/// A job of $2, from a buyer of its own.
pub fn scored(number: u64, provider: u64, passed: bool) -> (B256, Vec<Merit>) {
    let merit = Merit {
        job: job(number),
        provider: account(provider),
        buyer: account(u64::MAX - number),
        category: "fix".into(),
        input_bytes: 1000,
        price: cents(200),
        fees: cents(7),
        time: 0,
        block: number,
        passed: Some(passed),
        spend: None,
        seconds: Some(60),
        stars_for_provider: Some(if passed { 5 } else { 1 }),
        stars_for_buyer: None,
    };
    (merit.job, vec![merit])
}

pub fn inquiry(query: &str) -> Inquiry<'_> {
    let (category, input_bytes) = (Some("fix"), Some(1000));
    Inquiry {
        query,
        embedding: None,
        category,
        input_bytes,
        price_max: None,
        proof: None,
        fee: cents(1),
        now: 0,
    }
}
