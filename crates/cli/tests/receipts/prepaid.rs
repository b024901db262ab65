//! `holdback verify` on a job that a delegate paid for.

use alloy::primitives::Bytes;
use holdback_chain::{Errand, send};
use holdback_jobs::{Order, Party};
use holdback_protocol::escrow::{Grant, Spending, Terms};
use holdback_protocol::evidence::Outcome;
use holdback_protocol::money::Amount;
use holdback_protocol::receipt::{Consent, Receipt};

use crate::greeting::assert_says;
use crate::world::{PURSE, World};

#[tokio::test]
async fn a_delegates_receipt_verifies_offline_and_the_chain_says_which_delegate_paid() {
    let world = World::new().await;
    let (deployment, owner, agent) = (world.verifier.deployment(), world.buyer.address(), Party::random());
    let (delegate, cap, nonce, expiry) = (agent.address(), Amount::from_units(PURSE), 1, u64::MAX);
    let grant = Grant { owner, delegate, dailyCap: PURSE, monthlyCap: PURSE, nonce, expiry };
    let signature: Bytes = world.buyer.sign(deployment, grant).signature.bytes().clone();
    let errand =
        Errand::Delegate { owner, delegate, daily_cap: cap, monthly_cap: cap, nonce, expiry, signature };
    send(&world.chain, &errand.message(&world.deployed)).await.unwrap();
    let terms = Terms { buyer: deployment.prepaid_buyer(owner), ..world.terms(1) };
    world.token.mint(terms.buyer, cap).await.unwrap();

    let job_id = deployment.job_id(&terms);
    let by = |party: &Party| {
        let signature = party.sign(deployment, Spending { jobId: job_id }).signature;
        Consent::Delegate { owner, delegate: party.address(), signature }
    };
    let mut job = world.fund(Order { consent: by(&agent), ..world.order(terms) }).await.unwrap();
    let receipt = world.attempt(&mut job, &world.patch, Outcome::Passed).await;
    let offline = world.verify(&receipt, &[]);
    for words in ["The owner let this delegate spend", &owner.to_string(), &delegate.to_string()] {
        assert_says(&offline, 0, words);
    }
    assert_says(&world.verify_on_chain(&receipt), 0, "VERIFIED");

    let claimed = Receipt { consent: by(&Party::random()), ..receipt };
    assert_says(&world.verify_on_chain(&claimed), 1, "did not fund this job");
}
