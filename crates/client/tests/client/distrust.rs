//! A node that lies gets no signature, and is not believed.

use alloy::primitives::{Address, B256};
use holdback_api::{Job, Quote, Task};
use holdback_client::{Error, Offer, Signer, Wallet};
use holdback_protocol::digest::Digest;
use holdback_protocol::escrow::{Acknowledgement, Terms};
use holdback_protocol::money::Amount;
use holdback_protocol::spec::{Limits, Pins, Spec};
use serde_json::{from_value, json};

use crate::scripted::{NOW, Scripted, answer};

#[track_caller]
fn assert_untrusted<T>(result: Result<T, Error>, words: &str) {
    let error = result.err();
    assert!(matches!(&error, Some(Error::Untrusted(cause)) if cause.contains(words)), "{error:?}");
}

fn fit_task() -> Task {
    let spec: Spec = from_value(json!({
        "version": 1, "title": "", "base": { "commit": "", "tree": "" }, "paths": { "writable": [], "protected": [] },
        "tests": {
            "command": [], "env": {}, "timeout_seconds": 60, "runner": "pytest", "report": [], "files": [],
            "allow": [], "hidden": false,
        },
        "limits": Limits::default(), "pins": Pins::default(),
        "environment": { "digest": Digest::of(b""), "is_image": false, "tools": {} },
    }))
    .unwrap();
    let work = B256::new(spec.digest().0);
    let task = json!({
        "id": work, "state": "fit", "work": work, "spec": spec, "grading_time_min": 3600, "problems": [], "warnings": [],
    });
    from_value(task).unwrap()
}

#[tokio::test]
async fn terms_that_are_not_the_jobs_are_never_signed() {
    let node = Scripted::start().await;
    let (honest, mut forged) = (node.job(1), node.job(1));
    forged["terms"]["price"] = "5000000".into();
    let id = from_value(honest["id"].clone()).unwrap();
    node.will_answer([&forged, &node.job(2), &honest].map(|job| answer("200 OK", job)));
    assert_untrusted(node.client.job(id).await, "do not hash");
    assert_untrusted(node.client.job(id).await, "another job");
    node.client.job(id).await.unwrap();

    let forged: Job = from_value(forged).unwrap();
    assert_untrusted(node.client.accept(&forged, None).await, "do not hash");
    assert_untrusted(node.client.approve(&forged).await, "do not hash");
    assert_untrusted(node.client.submit(&forged, b"work").await, "do not hash");
    assert_eq!(node.heard().len(), 3);
}

#[tokio::test]
async fn a_node_cannot_lock_money_for_longer_or_for_other_work() {
    let (node, offer) = (Scripted::start().await, Offer::new(Amount::from_units(5)));
    assert_eq!(node.client.terms(&fit_task(), &offer).unwrap().verifierFee, 10_000);
    assert_untrusted(node.client.terms(&Task { work: Some(B256::ZERO), ..fit_task() }, &offer), "digest");
    assert_untrusted(
        node.client.terms(&Task { grading_time_min: Some(1 << 20), ..fit_task() }, &offer),
        "grading",
    );
    assert_untrusted(Scripted::telling_time(NOW * 3).await.client.terms(&fit_task(), &offer), "clock");
}

#[tokio::test]
async fn an_award_is_for_the_posted_terms_and_within_the_budget() {
    let node = Scripted::start().await;
    let posted = node.client.terms(&fit_task(), &Offer::new(Amount::from_units(5))).unwrap();
    let provider = node.client.with_signer(Wallet::random());
    let award = async |tender: &Terms, units| {
        let price = Amount::from_units(units);
        let terms = Quote::terms(tender, provider.address(), price);
        let acceptance = provider.acceptance(&terms, 0, None, u64::MAX).await.unwrap();
        node.client.award(B256::ZERO, B256::ZERO, &posted, &Quote { price, acceptance }).await
    };
    assert_eq!(award(&posted, 4).await.unwrap().terms.price, 4);
    assert_untrusted(award(&posted, 6).await, "budget");
    assert_untrusted(
        award(&Terms { payee: Address::repeat_byte(9), ..posted.clone() }, 4).await,
        "other terms",
    );
}

#[tokio::test]
async fn a_panel_or_a_spec_that_the_terms_do_not_name_is_refused() {
    let node = Scripted::start().await;
    let member = json!({ "address": Address::repeat_byte(9), "sealing_key": node.client.node().sealing_key });
    let panel = json!({ "members": [member], "threshold": 1, "ruling_time": 3600, "bond_min": "1" });
    let job = node.job(1);
    node.will_answer([panel, job.clone(), json!(fit_task().spec)].map(|body| answer("200 OK", body)));
    assert_untrusted(node.client.panel(Address::repeat_byte(8)).await, "does not hash");
    assert_untrusted(node.client.spec(from_value(job["id"].clone()).unwrap()).await, "not that of");
}

#[tokio::test]
async fn only_the_verifiers_acknowledgement_of_this_work_counts() {
    let node = Scripted::start().await;
    let job: Job = from_value(node.job(1)).unwrap();
    let submit = async |signer: &Wallet, acknowledged: &[u8]| {
        let (provider, content) = (node.client.address(), Digest::of(acknowledged).0.into());
        let message =
            Acknowledgement { jobId: job.id, provider, round: 0, attempt: 1, content, submittedAt: NOW };
        let signature = signer.sign(node.client.deployment().signing_hash(&message)).await.unwrap();
        let submitted = json!({
            "number": 1, "state": "grading", "provider": provider, "submitted_at": NOW,
            "acknowledgement": { "message": message, "signature": { "key": signature } },
        });
        node.will_answer([answer("202 Accepted", submitted)]);
        node.client.submit(&job, b"the secret work").await
    };
    submit(&node.verifier, b"the secret work").await.unwrap();
    assert!(!String::from_utf8_lossy(&node.heard()[0].body).contains("secret"));
    assert_untrusted(submit(&Wallet::random(), b"the secret work").await, "acknowledgement");
    assert_untrusted(submit(&node.verifier, b"other work").await, "acknowledgement");

    node.will_answer([answer("200 OK", "{}")]);
    assert_untrusted(node.client.receipt(job.id, None).await, "does not verify");
}

/// A change to the derivation would lock buyers out of work that they have paid for.
#[test]
fn the_delivery_seed_is_fixed_by_the_key_and_the_job() {
    let wallet =
        Wallet::from(alloy::signers::local::PrivateKeySigner::from_bytes(&B256::repeat_byte(1)).unwrap());
    assert_eq!(
        B256::new(wallet.delivery_seed(B256::repeat_byte(2))).to_string(),
        "0xe2cee504647d3215f8a34d899582f0ba7473dea3828ce7f231542d1ce0796c4c"
    );
}
