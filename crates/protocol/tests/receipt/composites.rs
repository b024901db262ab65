//! Trees of receipts that must verify, and trees that must not, whoever signed them.

use alloy_primitives::B256;
use holdback_protocol::digest::{Digest, canonical_json};
use holdback_protocol::escrow::Terms;
use holdback_protocol::evidence::Evidence;
use holdback_protocol::log::leaf_hash;
use holdback_protocol::receipt::composite::{self, Composition, LEVELS_MAX, Link, PARTS_MAX};
use holdback_protocol::receipt::{self, Consent, Receipt, Refusal, Signature};
use serde_json::{Value, json};

use crate::parties::{self, BUYER, PROVIDER, Party, VERIFIER, deployment, issuer_key};

fn job_with(buyer: Party, salt: u8, change: fn(&mut Evidence)) -> Receipt {
    let spec = parties::spec(1);
    let terms = Terms { buyer: buyer.address(), salt: B256::with_last_byte(salt), ..parties::terms(&spec) };
    let (consent, mut evidence) =
        (Consent::Payment(buyer.sign_hash(deployment().funding_hash(&terms))), parties::evidence(&spec));
    change(&mut evidence);
    Receipt { consent, ..parties::receipt(spec, terms, evidence, 1) }
}

fn job(buyer: Party, salt: u8) -> Receipt {
    job_with(buyer, salt, |_| ())
}

fn sealed(receipt: Receipt) -> Vec<u8> {
    receipt::seal(receipt, &issuer_key()).into()
}

fn part(salt: u8) -> Vec<u8> {
    sealed(job(PROVIDER, salt))
}

fn verdict(graded_at: u64) -> Vec<u8> {
    parties::certificate(job(BUYER, 0), graded_at).into()
}

fn composed_by(signer: Party, top: Receipt, parts: &[Vec<u8>], change: fn(&mut Composition)) -> Vec<u8> {
    let mut composition = Composition::new(top.job_id, Digest::of(b"patch"), parts).unwrap();
    change(&mut composition);
    composition.signature = signer.sign_hash(composition.signing_hash(&deployment()));
    composition.joined_to(&sealed(top)).unwrap()
}

fn composed(top: Receipt, parts: &[Vec<u8>]) -> Vec<u8> {
    composed_by(PROVIDER, top, parts, |_| ())
}

fn tree() -> Vec<u8> {
    composed(job(BUYER, 0), &[part(1), composed(job(PROVIDER, 2), &[part(3)]), verdict(1)])
}

fn parts_of(link: &Link) -> &[Link] {
    &link.composed.as_ref().unwrap().parts
}

#[track_caller]
fn assert_fails(file: &[u8], naming: &str) {
    let refusal = composite::verify(file).unwrap().unwrap_err();
    assert!(matches!(refusal, Refusal::Failed(_)) && refusal.to_string().contains(naming), "{refusal:?}");
}

#[test]
fn a_tree_verifies_however_it_is_spaced_or_encoded() {
    let (pretty, value) =
        (String::from_utf8(tree()).unwrap(), serde_json::from_slice::<Value>(&tree()).unwrap());
    let windows = format!("\u{feff}{}", pretty.replace('\n', "\r\n"));
    for file in [tree(), canonical_json(&value), windows.encode_utf16().flat_map(u16::to_le_bytes).collect()]
    {
        let top = composite::verify(&file).unwrap().unwrap();
        assert_eq!(parts_of(&top).len(), 3);
        assert_eq!(parts_of(&parts_of(&top)[1])[0].proven.id(), job(PROVIDER, 3).job_id);
    }
    let inner = &value["composition"]["parts"][1]["composition"];
    assert_eq!(inner["root"], json!(leaf_hash(&canonical_json(&inner["parts"][0]))));
    assert!(composite::verify(&part(1)).is_none());
}

#[test]
fn a_part_that_is_dropped_added_moved_swapped_or_altered_fails_the_tree() {
    let changes: [fn(&mut Vec<Value>); 6] = [
        |parts| drop(parts.pop()),
        |parts| parts.push(serde_json::from_slice(&part(9)).unwrap()),
        |parts| parts.swap(0, 2),
        |parts| parts[0] = serde_json::from_slice(&part(9)).unwrap(),
        |parts| parts[1] = parts[1]["receipt"].take(),
        |parts| parts[1]["composition"]["parts"][0]["payload"] = "e30=".into(),
    ];
    for change in changes {
        let mut value: Value = serde_json::from_slice(&tree()).unwrap();
        change(value["composition"]["parts"].as_array_mut().unwrap());
        assert_fails(&canonical_json(&value), "do not hash to their root");

        let files: Vec<_> =
            value["composition"]["parts"].as_array().unwrap().iter().map(canonical_json).collect();
        value["composition"]["root"] =
            json!(Composition::new(B256::ZERO, Digest::of(b""), &files).unwrap().root);
        assert_fails(&canonical_json(&value), "did not sign");
        let bytes = serde_json::from_value::<Signature>(value["composition"]["signature"].take()).unwrap();
        value["composition"]["signature"] = json!(Signature::SmartAccount(bytes.bytes().clone()));
        assert_fails(&canonical_json(&value), "did not sign");
    }
}

#[test]
fn only_the_provider_composes_and_only_for_the_work_in_its_receipt() {
    let (top, parts) = (|| job(BUYER, 0), [part(1)]);
    assert_fails(&composed_by(VERIFIER, top(), &parts, |_| ()), "did not sign");
    assert_fails(&composed_by(PROVIDER, top(), &parts, |it| it.job_id = B256::ZERO), "another job");
    assert_fails(&composed_by(PROVIDER, top(), &parts, |it| it.submission = Digest::of(b"")), "other work");
    let mut value: Value = serde_json::from_slice(&tree()).unwrap();
    value["note"] = "unsigned".into();
    assert_fails(&canonical_json(&value), "exactly the fields");
}

#[test]
fn a_composer_cannot_sign_for_parts_that_are_unsound_failed_borrowed_or_repeated() {
    let failed = sealed(job_with(PROVIDER, 1, |evidence| evidence.runs[0].tests.clear()));
    let inner = composed(job(PROVIDER, 2), &[part(1)]);
    for (parts, naming) in [
        (vec![], "at least one"),
        (vec![b"[]".to_vec()], "Part 1: The envelope is not"),
        (vec![failed], "Part 1: Its receipt shows no graded pass"),
        (vec![part(1), sealed(job(Party(9), 1))], "Part 2: Neither the provider"),
        (vec![part(1), inner], "Part 2.1: It is in the tree twice"),
        (vec![verdict(1), verdict(2)], "Part 2: It is in the tree twice"),
        (vec![sealed(job(BUYER, 0))], "twice"),
    ] {
        assert_fails(&composed(job(BUYER, 0), &parts), naming);
    }
}

#[test]
fn depth_count_size_and_version_are_bounded() {
    let unsupported = |file: &[u8], naming: &str| {
        let refusal = composite::verify(file).unwrap().unwrap_err();
        assert!(matches!(&refusal, Refusal::Unsupported(why) if why.contains(naming)), "{refusal:?}");
    };
    let deepest =
        (1..=LEVELS_MAX as u8).fold(part(99), |below, salt| composed(job(PROVIDER, salt), &[below]));
    composite::verify(&deepest).unwrap().unwrap();
    let one_more =
        (1..=LEVELS_MAX as u8 + 1).fold(b"1".to_vec(), |below, salt| composed(job(PROVIDER, salt), &[below]));
    unsupported(&one_more, "nested more than");
    let full = composed(job(PROVIDER, 1), &vec![b"1".to_vec(); PARTS_MAX]);
    unsupported(&composed(job(BUYER, 0), &[full]), "more than 256");
    unsupported(&composed(job(BUYER, 0), &[json!("x".repeat(16 << 20)).to_string().into()]), "16 MiB");
    unsupported(&composed_by(PROVIDER, job(BUYER, 0), &[part(1)], |it| it.version = 2), "format");
}
