//! A receipt's entry in the log, and the file that proves it.

use alloy_primitives::Address;
use holdback_protocol::escrow::Outcome;
use holdback_protocol::log::{Checkpoint, Entry, LogError, LogKey, Proof};
use holdback_protocol::receipt::{Cause, Consent, Receipt, Signature, SigningKey};
use serde_json::json;

use crate::endings::graded;
use crate::parties::*;
use crate::trees::Tree;
use crate::{changes, check};

const ANCHORS: Address = Address::repeat_byte(0xa7);

fn failed() -> Receipt {
    graded(false, 1, |_| ())
}

fn proof_of(receipt: &Receipt) -> Proof {
    let tree = Tree::of(["a", "b", &Entry::of(receipt).to_string(), "d", "e"]);
    let checkpoint = Checkpoint::sign(LogKey::of(receipt).origin(ANCHORS), tree.head(5), &issuer_key());
    Proof { index: 2, hashes: tree.inclusion(2, 5), checkpoint }
}

#[test]
fn every_copy_of_a_receipt_gives_one_entry() {
    for whole in [paid(3), failed()] {
        let short = whole.clone().without_repeats();
        for copy in [whole.clone().withholding_evidence(), short.clone().withholding_evidence(), short] {
            assert_eq!(Entry::of(&check(copy).unwrap().receipt), Entry::of(&whole));
        }
    }
    // A node that has lost its database finds a smart account's messages on the chain, without their signatures.
    let approved = |signature: Signature| Receipt {
        consent: Consent::Payment(signature.clone()),
        ..ended(paid(3), Cause::Approval(signature), Outcome::Paid { attempts_used: 0 }, DEADLINE)
    };
    assert_eq!(
        Entry::of(&approved(Signature::Sent)),
        Entry::of(&approved(Signature::SmartAccount([1].into())))
    );
}

#[test]
fn any_other_claim_gives_another_entry() {
    let receipt = failed().withholding_evidence();
    let (whole, mut unbound, mut bound) = (json!(receipt), Vec::new(), 0);
    for (pointer, value) in changes(&whole, String::new()) {
        let mut changed = whole.clone();
        *changed.pointer_mut(&pointer).unwrap() = value;
        match serde_json::from_value::<Receipt>(changed)
            .map(|changed| Entry::of(&changed) == Entry::of(&receipt))
        {
            Ok(true) => unbound.push(pointer),
            Ok(false) => bound += 1,
            Err(_) => {}
        }
    }
    unbound.sort();
    let signatures = [
        "/acceptance/signature/key",
        "/attempt/verdict/signature/key",
        "/consent/payment/key",
        "/issuer/endorsement/key",
    ];
    assert_eq!(unbound, signatures);
    assert!(bound > 70, "{bound}");
}

#[test]
fn a_proof_holds_for_its_own_receipt_and_key_alone() {
    let (receipt, proof) = (paid(3), proof_of(&paid(3)));
    assert_eq!(Proof::read(proof.to_string().as_bytes()).unwrap().check(&receipt), Ok(ANCHORS));
    assert_eq!(proof.check(&failed()), Err(LogError::NotIncluded));

    let (origin, head) = (proof.checkpoint.origin(), proof.checkpoint.head());
    let signed = |origin, key| Proof { checkpoint: Checkpoint::sign(origin, head, key), ..proof.clone() };
    let (stranger, own) = (SigningKey::from_bytes(&[99; 32]), issuer_key());
    assert_eq!(signed(origin.into(), &stranger).check(&receipt), Err(LogError::Unsigned));
    let elsewhere = LogKey::new(&receipt.deployment, BUYER.address(), receipt.issuer.key).origin(ANCHORS);
    assert_eq!(signed(elsewhere, &own).check(&receipt), Err(LogError::OtherLog));
}

#[test]
fn a_proof_with_any_byte_changed_or_missing_fails() {
    let (receipt, file) = (paid(1), proof_of(&paid(1)).to_string().into_bytes());
    // The last is the final newline, which editors add and drop.
    for at in 0..file.len() - 1 {
        let flipped = [&file[..at], &[file[at] ^ 1], &file[at + 1..]].concat();
        for altered in [flipped, [&file[..at], &file[at + 1..]].concat(), file[..at].to_vec()] {
            assert!(Proof::read(&altered).and_then(|proof| proof.check(&receipt)).is_err(), "byte {at}");
        }
    }
}

#[test]
fn a_proof_survives_editors_witnesses_and_extra_data() {
    let (receipt, text) = (paid(3), proof_of(&paid(3)).to_string());
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms = [
        text.replace('\n', "\r\n"),
        text.replace('\n', "\r"),
        text.replace('\n', " \t\n"),
        format!("\n{text}  \n"),
        text.trim_end().into(),
        format!("{text}\n"),
        format!("{text}— witness.example {}\n", "AAAA".repeat(25)),
        text.replace("\nindex", "\nextra aGVsbG8=\nindex"),
    ];
    for file in forms.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(Proof::read(&file).and_then(|proof| proof.check(&receipt)), Ok(ANCHORS));
    }
}
