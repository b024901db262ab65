//! Receipts of jobs that a delegate paid for from its owner's prepaid balance.

use holdback_protocol::escrow::{Approval, Outcome};
use holdback_protocol::receipt::{Cause, Consent, Receipt, Signature};

use crate::endings::graded;
use crate::parties::{BUYER as OWNER, DEADLINE, PROVIDER, Party, deployment, ended};
use crate::{assert_fails, check};

const DELEGATE: Party = Party(5);
const STRANGER: Party = Party(6);

fn consenting(owner: Party, delegate: Party, signer: Party) -> Receipt {
    let receipt = graded(true, 1, |terms| terms.buyer = deployment().prepaid_buyer(OWNER.address()));
    let signature = signer.sign_hash(deployment().delegate_hash(&receipt.terms));
    Receipt {
        consent: Consent::Delegate { owner: owner.address(), delegate: delegate.address(), signature },
        ..receipt
    }
}

fn rests_on_the_grant(receipt: Receipt) -> bool {
    let verified = check(receipt).unwrap();
    assert_eq!(verified.account_signatures, []);
    verified
        .assumptions()
        .iter()
        .any(|it| it.claim.contains("delegate") && it.checked_by == Some("--rpc-url"))
}

#[test]
fn only_a_delegates_grant_is_left_to_the_chain() {
    assert!(rests_on_the_grant(consenting(OWNER, DELEGATE, DELEGATE)));
    assert!(!rests_on_the_grant(consenting(OWNER, OWNER, OWNER)));
}

#[test]
fn the_delegate_must_have_signed_and_the_buyer_must_be_the_owners_purse() {
    assert_fails(check(consenting(OWNER, DELEGATE, OWNER)), "did not sign the spending");
    assert_fails(check(consenting(OWNER, OWNER, DELEGATE)), "did not sign the spending");
    assert_fails(check(consenting(STRANGER, DELEGATE, DELEGATE)), "The owner's purse is");
    for claimed in [Signature::SmartAccount([1].into()), Signature::Sent] {
        let consent =
            Consent::Delegate { owner: OWNER.address(), delegate: DELEGATE.address(), signature: claimed };
        assert_fails(
            check(Receipt { consent, ..consenting(OWNER, DELEGATE, DELEGATE) }),
            "did not sign the spending",
        );
    }
}

#[test]
fn an_owner_that_sent_the_spending_itself_is_left_to_the_chain() {
    let consent =
        Consent::Delegate { owner: OWNER.address(), delegate: OWNER.address(), signature: Signature::Sent };
    let verified = check(Receipt { consent, ..consenting(OWNER, OWNER, OWNER) }).unwrap();
    assert_eq!((verified.sent_messages[0].account, verified.account_signatures.len()), (OWNER.address(), 0));
}

#[test]
fn the_owner_or_the_delegate_approves_and_any_other_signature_is_put_to_the_owners_account() {
    let approved = |signer: Party, kind: fn(_) -> Signature| {
        let receipt = Receipt { attempt: None, ..consenting(OWNER, DELEGATE, DELEGATE) };
        let signed = signer.sign(Approval { jobId: receipt.job_id, provider: PROVIDER.address(), round: 0 });
        let cause = Cause::Approval(kind(signed.signature.bytes().clone()));
        check(ended(receipt, cause, Outcome::Paid { attempts_used: 0 }, DEADLINE))
    };
    for signer in [OWNER, DELEGATE] {
        for kind in [Signature::Key, Signature::SmartAccount] {
            assert_eq!(approved(signer, kind).unwrap().account_signatures, []);
        }
    }
    assert_fails(approved(STRANGER, Signature::Key), "did not sign the approval");
    assert_eq!(
        approved(STRANGER, Signature::SmartAccount).unwrap().account_signatures[0].account,
        OWNER.address()
    );
}
