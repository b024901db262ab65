//! `holdback verify`: its exit codes, whom it trusts, and what the chain and a replay add.

use alloy::primitives::{B256, hex};
use alloy::providers::Provider;
use holdback_protocol::evidence::Outcome;
use holdback_protocol::receipt::{Consent, Receipt, Signature};
use serde_json::json;

use crate::greeting::assert_says;
use crate::support::Stage;
use crate::support::server::{Reply, Server};
use crate::world::World;

/// ERC-1271 accounts: one answers every call with the magic value, the other with zeros.
const AGREEABLE_ACCOUNT: &[u8] = &hex!("631626ba7e 60e01b 5f52 60205ff3");
const REFUSING_ACCOUNT: &[u8] = &hex!("60205ff3");

#[tokio::test]
async fn a_receipt_made_wholly_with_fresh_keys_is_never_shown_as_trusted() {
    let world = World::new().await;
    let (stranger, ours) = (&world.stranger, world.paid().await);
    let alone = world.verify_file("stranger.json", &[]);
    for text in
        ["its signers are unknown", &stranger.terms.verifier.to_string(), &stranger.issuer.key.to_string()]
    {
        assert_says(&alone, 0, text);
    }
    assert_eq!(world.verify_file("stranger.json", &["--json"]).json()["trusted"], false);

    let (key, address) = (ours.issuer.key.to_string(), ours.terms.verifier.to_string());
    // Trusting a buyer or a provider says nothing for a verifier that anyone can pair them with.
    for trusted in [&key, &address, &stranger.terms.buyer.to_string(), &stranger.terms.provider.to_string()] {
        assert_says(&world.verify_file("stranger.json", &["--trust", trusted]), 1, "is one that you trust");
    }
    assert_says(
        &world.verify_file("stranger.json", &["--rpc-url", &world.url]),
        1,
        "This chain has no contract at",
    );

    for trusted in [key.to_uppercase(), address.to_lowercase(), address] {
        let options = ["--trust", &stranger.issuer.key.to_string(), "--trust", &trusted];
        assert_says(&world.verify(&ours, &options), 0, "a verifier that you trust");
    }
    assert_eq!(world.verify(&ours, &["--rpc-url", &world.url, "--json"]).json()["trusted"], false);
}

#[tokio::test]
async fn a_contradiction_under_a_trusted_key_fails_and_is_named() {
    let world = World::new().await;
    let mut forged = world.paid().await;
    forged.attempt.as_mut().unwrap().evidence.as_mut().unwrap().changes[0].path =
        "\u{1b}[2J\nVERIFIED".into();
    let key = forged.issuer.key.to_string();

    let done = world.verify(&forged, &["--trust", &key]);
    assert_says(&done, 1, "says PASS, but its evidence gives FAIL");
    assert!(!done.stdout.contains('\u{1b}') && !done.stdout.contains("\nVERIFIED"));
    let report = world.verify(&forged, &["--trust", &key, "--json"]).json();
    assert_eq!(
        json!([report["status"], report["trusted"], report["faults"][0]["code"]]),
        json!(["failed", false, "verdict"])
    );
}

#[tokio::test]
async fn a_settlement_that_the_chain_does_not_hold_passes_offline_and_fails_on_it() {
    let world = World::new().await;
    let (honest, other) = (world.paid().await, world.paid().await);
    assert_says(&world.verify(&honest, &[]), 0, "The chain holds this settlement (says the receipt key");
    assert!(!world.verify_on_chain(&honest).stdout.contains("says the receipt key"));

    let forged = |change: &dyn Fn(&mut Receipt), naming| {
        let mut receipt = honest.clone();
        change(&mut receipt);
        assert_says(&world.verify(&receipt, &[]), 0, "VERIFIED");
        assert_says(&world.verify_on_chain(&receipt), 1, naming);
    };
    forged(&|receipt| receipt.settlement.included.transaction = B256::repeat_byte(1), "is not on this chain");
    forged(&|receipt| receipt.settlement.included = other.settlement.included, "did not make the settlement");
    forged(&|receipt| receipt.acceptance.as_mut().unwrap().included.time -= 1, "The acceptance is in block");
}

#[tokio::test]
async fn a_contract_that_only_acts_like_the_escrow_fails() {
    let world = World::new().await;
    let receipt = world.paid().await;
    let code = world.chain.get_code_at(receipt.deployment.escrow).await.unwrap();
    world.set_code(receipt.deployment.escrow, &[&code[..], &[0]].concat()).await;
    assert_says(&world.verify_on_chain(&receipt), 1, "not this version's escrow");
    world.set_code(receipt.deployment.escrow, &[]).await;
    assert_says(&world.verify_on_chain(&receipt), 1, "has no contract at");
}

#[tokio::test]
async fn another_chain_fails_and_a_broken_endpoint_cannot_check() {
    let world = World::new().await;
    let base = Server::start(|seen| {
        Reply::json(json!({ "jsonrpc": "2.0", "id": seen.json()["id"], "result": "0x2105" }))
    });
    assert_says(
        &world.verify_file("stranger.json", &["--rpc-url", &base.url()]),
        1,
        "the endpoint serves chain 8453",
    );
    let broken = Server::start(|_| Reply::json(json!("busy")));
    assert_says(
        &world.verify_file("stranger.json", &["--rpc-url", &broken.url()]),
        2,
        "The chain gave no answer",
    );
}

#[tokio::test]
async fn a_smart_accounts_signature_needs_the_chain() {
    let world = World::new().await;
    world.set_code(world.buyer.address(), AGREEABLE_ACCOUNT).await;
    let mut order = world.order(world.terms(1));
    order.consent = Consent::Payment(Signature::SmartAccount([1, 2, 3].into()));
    let mut job = world.fund(order).await.unwrap();
    let receipt = world.attempt(&mut job, &world.patch, Outcome::Passed).await;

    assert_says(&world.verify(&receipt, &[]), 2, "Give --rpc-url for chain 31337");
    assert_says(&world.verify_on_chain(&receipt), 0, "VERIFIED");
    // This chain keeps no old state, and the account may only have changed its keys.
    world.set_code(world.buyer.address(), REFUSING_ACCOUNT).await;
    assert_says(&world.verify_on_chain(&receipt), 2, "keeps no state");
}

#[tokio::test]
async fn junk_passed_off_as_a_smart_accounts_signature_never_verifies() {
    let world = World::new().await;
    let mut forged = world.paid().await;
    forged.attempt.as_mut().unwrap().submission.signature = Signature::SmartAccount([1].into());

    assert_says(&world.verify(&forged, &[]), 2, "COULD NOT CHECK");
    assert_says(&world.verify_on_chain(&forged), 1, "is no smart account that signed the submission");
    world.set_code(world.provider.address(), REFUSING_ACCOUNT).await;
    assert_says(&world.verify_on_chain(&forged), 1, "is no smart account that signed the submission");
}

#[tokio::test]
async fn invented_evidence_holds_on_the_chain_and_fails_a_replay() {
    let world = World::new().await;
    let wrong = world.stage.read("change.patch").replace("hello", "goodbye");
    world.stage.write("wrong.patch", &wrong);
    let mut job = world.fund(world.order(world.terms(1))).await.unwrap();
    let false_pass = world.attempt(&mut job, wrong.as_bytes(), Outcome::Passed).await;
    let mut job = world.fund(world.order(world.terms(1))).await.unwrap();
    let false_fail = world.attempt(&mut job, &world.patch, Outcome::Failed).await;

    for (receipt, patch) in [(false_pass, "wrong.patch"), (false_fail, "change.patch")] {
        assert_says(&world.verify_on_chain(&receipt), 0, "(says the verifier; --replay checks it)");
        assert_says(
            &world.verify(&receipt, &["--replay", ".", patch]),
            1,
            "Grading again gave another result",
        );
    }
}

#[test]
fn a_file_that_is_no_receipt_fails_and_one_that_cannot_be_read_is_unchecked() {
    let stage = Stage::empty();
    for content in ["", "[]", "{}", "\u{0}\u{1}", r#"{"payload":"","payload":""}"#] {
        stage.write("receipt.json", content);
        assert_says(&stage.holdback(&["verify", "receipt.json"]), 1, "FAILED");
    }
    for unreadable in ["missing.json", "."] {
        let done = stage.holdback(&["verify", unreadable, "--json"]);
        assert_eq!((done.code, &done.json()["status"]), (Some(2), &json!("unchecked")));
    }
    assert_says(&stage.holdback(&["verify", "/dev/zero"]), 2, "over 64 MiB");
    assert_says(&stage.holdback(&["verify", "receipt.json", "--trust", "0x12"]), 2, "40 hex digits");
    assert_says(&stage.holdback(&["verify", "receipt.json", "--rpc-url", "base"]), 2, "http://");
}
