//! What counts in a reputation, and what is published of it.

use std::sync::atomic::Ordering::SeqCst;

use alloy::primitives::{B256, U256};
use alloy::providers::{Provider, ProviderBuilder};
use futures_util::TryStreamExt;
use holdback_api::{Manifest, Testimony};
use holdback_chain::registry::Registries;
use holdback_client::Client;
use holdback_market::{Ledger, hear, merits};
use holdback_protocol::escrow::{Party, Stage, State};

use crate::bazaar::{Bazaar, problems};
use crate::support::proxy::{Fault, SEND};
use crate::support::{self, PRICE, attempt, until};

alloy::sol! {
    #[sol(rpc)]
    interface Erc8004 {
        function setApprovalForAll(address operator, bool approved) external;
        function getLastIndex(uint256 agent, address client) external view returns (uint64);
        function readFeedback(uint256 agent, address client, uint64 index) external view returns (int128);
    }
}

/// Asserts that what `reader` can fetch and verify gives the provider's reputation at the node.
async fn assert_rebuilds(bazaar: &Bazaar, reader: &Client) {
    let mut ledger = Ledger::default();
    for scored in reader.scored().try_collect::<Vec<_>>().await.unwrap() {
        let heard = hear(&reader.testimony(scored.job).await.unwrap()).unwrap();
        ledger.score([(scored.job, merits(&heard.receipts, heard.ruling.as_ref(), &heard.ratings))]);
    }
    let shown = reader.reputation(bazaar.provider.address()).await.unwrap();
    let [shown, rebuilt] =
        [ledger.reputation(shown.account, shown.time), shown].map(|it| format!("{it:.9?}"));
    assert_eq!(shown, rebuilt);
}

#[tokio::test]
async fn a_ruling_corrects_a_record_and_only_what_was_validated_counts() {
    let mut bazaar = Bazaar::new().await;
    let decided = async |work| attempt(&bazaar.provider, &bazaar.hire(bazaar.offer()).await, work).await.0;
    let (forged, wronged, rigged) = (decided("pass").await, decided("wronged").await, decided("fail").await);
    bazaar.record_is(1, 2).await;
    let rulings = [
        (&wronged, true, Party::Nobody, (2, 1)),
        (&rigged, false, Party::Buyer, (2, 0)),
        (&forged, false, Party::Provider, (1, 1)),
    ];
    for (job, pays, fault, (passed, failed)) in rulings {
        bazaar
            .past_the_node()
            .await
            .challenge(&job.terms, B256::ZERO, &bazaar.stranger_wallet)
            .await
            .unwrap();
        bazaar.case_is(job.id, Stage::Open).await;
        bazaar.rule(job, pays, fault).await;
        bazaar.record_is(passed, failed).await;
    }
    let mut testimony = bazaar.buyer.testimony(forged.id).await.unwrap();
    testimony.ruling.as_mut().unwrap().ruling.pays = true;
    assert_eq!(hear(&testimony).unwrap_err(), "its panel did not sign that ruling");
    assert_eq!(bazaar.stranger.testimony(forged.id).await.unwrap_err().code(), "not_found");

    bazaar.buyer.approve(&bazaar.hire(support::offer()).await).await.unwrap();
    bazaar.provider.abandon(&bazaar.hire(support::offer()).await).await.unwrap();
    let (idle, ungraded) = (bazaar.hire(support::offer()).await, bazaar.hire(support::offer()).await);
    bazaar.stage.grader.is_down.store(true, SeqCst);
    bazaar.provider.submit(&ungraded, b"pass").await.unwrap();
    bazaar.travel_to(ungraded.terms.grading_end() + 1);
    for job in [idle, ungraded] {
        bazaar.reaches(job.id, State::Refunded).await;
    }
    bazaar.let_the_node_look().await;
    bazaar.record_is(1, 3).await;
    assert_rebuilds(&bazaar, &bazaar.provider).await;
    bazaar.lose_the_database();
    bazaar.record_is(1, 3).await;
    assert_rebuilds(&bazaar, &bazaar.buyer).await;
}

#[tokio::test]
async fn only_a_jobs_parties_rate_each_other_once_and_a_hundred_strangers_change_nothing() {
    let mut bazaar = Bazaar::new().await;
    let (buyer, provider) = (bazaar.buyer.clone(), bazaar.provider.clone());
    let posting = holdback_api::Posting { public: true, ..bazaar.hiring().await };
    let job = buyer.post(&posting).await.unwrap();
    assert_eq!(buyer.rate(job.id, provider.address(), 1).await.unwrap_err().code(), "wrong_state");
    attempt(&provider, &job, "pass").await;
    for _ in 0..100 {
        assert_eq!(
            bazaar.newcomer().rate(job.id, provider.address(), 5).await.unwrap_err().code(),
            "wrong_party"
        );
    }
    assert_eq!(provider.rate(job.id, provider.address(), 5).await.unwrap_err().code(), "wrong_party");
    assert_eq!(buyer.rate(job.id, provider.address(), 6).await.unwrap_err().code(), "rating_invalid");
    bazaar.record_is(1, 0).await;
    assert_eq!(buyer.reputation(provider.address()).await.unwrap().stars, None);

    for _ in 0..2 {
        buyer.rate(job.id, provider.address(), 1).await.unwrap();
    }
    assert_eq!(buyer.rate(job.id, provider.address(), 2).await.unwrap_err().code(), "already_rated");
    provider.rate(job.id, buyer.address(), 5).await.unwrap();
    bazaar.lose_the_database();
    let as_buyer =
        until("the stars", async || buyer.reputation(buyer.address()).await.unwrap().stars_as_buyer).await;
    assert!(
        as_buyer.mean > 3.5 && buyer.reputation(provider.address()).await.unwrap().stars.unwrap().mean < 2.5
    );
    assert_rebuilds(&bazaar, &provider).await;
    let mut testimony: Testimony = provider.testimony(job.id).await.unwrap();
    testimony.ratings[0].message.stars = 5;
    assert!(hear(&testimony).unwrap_err().contains("rating"));
}

#[tokio::test]
async fn a_pass_that_the_chain_undoes_leaves_the_record_until_it_is_made_again() {
    let bazaar = Bazaar::new().await;
    bazaar.done("fail").await;
    let job = bazaar.hire(support::offer()).await;
    let before = bazaar.snapshot();
    attempt(&bazaar.provider, &job, "pass").await;
    bazaar.record_is(1, 1).await;
    bazaar.proxy.always(SEND, Fault::Down);
    bazaar.revert(before);
    bazaar.mine(10);
    bazaar.record_is(0, 1).await;
    bazaar.proxy.heal();
    bazaar.record_is(1, 1).await;
}

#[tokio::test]
async fn feedback_is_given_once_when_it_is_final_and_an_agent_that_blocks_it_is_paid_all_the_same() {
    let mut bazaar = Bazaar::new().await;
    let registries = Registries::deploy(&bazaar.direct).await.unwrap();
    bazaar.stage.ground.deployed.registries = Some(registries);
    bazaar.stage.restart();
    let (provider, node) = (bazaar.provider.clone(), bazaar.verifier.address());
    bazaar.chain.fund_gas(provider.address());
    let own = ProviderBuilder::new()
        .wallet(bazaar.provider_wallet.signer())
        .connect_client(bazaar.chain.client())
        .erased();
    let (foreign, agent) =
        (registries.register(&bazaar.direct).await.unwrap(), registries.register(&own).await.unwrap());
    let manifest = Manifest { agent_id: Some(foreign), ..bazaar.manifest(&provider, PRICE) };
    assert_eq!(problems(&provider.list(manifest.clone()).await.unwrap())[0], "agent_foreign");
    let manifest = Manifest { agent_id: Some(agent), issued_at: manifest.issued_at + 1, ..manifest };
    bazaar.activate(&provider, manifest.clone()).await;
    let (feedback, agent) = (Erc8004::new(registries.reputation, own.clone()), U256::from(agent));
    let count = async || feedback.getLastIndex(agent, node).call().await.unwrap();
    let value = async |index| {
        until("feedback", async || feedback.readFeedback(agent, node, index).call().await.ok()).await
    };

    let challengeable = attempt(&provider, &bazaar.hire(bazaar.offer()).await, "pass").await.0;
    bazaar.done("fail").await;
    assert_eq!((value(1).await, count().await), (0, 1));
    assert_eq!(provider.validate(challengeable.id).await.unwrap_err().code(), "not_validated");
    bazaar.travel_to(challengeable.challengeable_until.unwrap() + 601);
    assert_eq!(value(2).await, 100);

    // Listed again before its jobs are scored again, so that they are up for publishing.
    bazaar.lose_the_database();
    let provider = Client::connect(&bazaar.stage.url(), bazaar.provider_wallet.clone()).await.unwrap();
    bazaar.activate(&provider, manifest).await;
    bazaar.stage.stop();
    bazaar.stage.start(true);
    bazaar.record_is(3, 1).await;

    let identity = Erc8004::new(registries.identity, own);
    identity.setApprovalForAll(node, true).send().await.unwrap().get_receipt().await.unwrap();
    bazaar.buyer = provider.with_signer(bazaar.stranger_wallet.clone());
    (bazaar.task, bazaar.provider) = (support::pin(&bazaar.buyer).await, provider);
    for _ in 0..2 {
        assert_eq!(bazaar.done("pass").await.state, State::Paid);
        bazaar.let_the_node_look().await;
    }
    assert_eq!(count().await, 2);
}
