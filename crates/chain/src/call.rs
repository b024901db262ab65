//! A step in a job's life as data: written into a transaction, and read back out of one.

use alloy::primitives::{Address, B256, Bytes, U256};
use alloy::sol_types::{SolCall, SolInterface, SolStruct, SolValue};
use holdback_protocol::escrow::{Acceptance, Commitment, Deployment, Terms, Transfer, Verdict};
use holdback_protocol::money::Amount;
use holdback_protocol::receipt::{Consent, Signature, Signed};
use serde::{Deserialize, Serialize};

use crate::Message;
use crate::bindings::escrow::{self, EscrowCalls};
use crate::bindings::prepaid::{self, PrepaidCalls};

/// Every call about a job starts with a selector and the terms.
pub(crate) const TERMS_IN_CALL: std::ops::Range<usize> = 4..4 + 16 * 32;
/// Eight times what nodes relay in one transaction.
pub(crate) const INPUT_BYTES_MAX: usize = 1 << 20;
pub(crate) const CALL_BYTES_MAX: usize = 128 << 10;
/// Twice what a job with the most attempts takes.
pub(crate) const CALLS_MAX: usize = 512;

/// What anyone may send about a job, beside its terms.
///
/// Bare bytes are the signature on the `Cancellation`, `Abandonment` or `Approval`. They may be empty when that
/// party sends the transaction. For a prepaid job, the owner or the delegate that funded it signs as the buyer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Call {
    Fund { consent: Consent, acceptance: Option<Signed<Acceptance>> },
    Accept(Signed<Acceptance>),
    Cancel(Bytes),
    Abandon(Bytes),
    Lapse,
    Approve(Bytes),
    Commit(Signed<Commitment>),
    Settle(Signed<Verdict>),
    Finalize,
    Refund,
}

impl Call {
    pub fn message(&self, deployment: &Deployment, terms: &Terms) -> Message {
        let to = deployment.escrow;
        let (job, terms) = (terms, terms.into());
        match self.clone() {
            Self::Fund { consent, acceptance } => funding(deployment, job, &consent, acceptance.as_ref()),
            Self::Accept(signed) => {
                let (acceptance, signature) = parts(&signed);
                Message::new(to, escrow::acceptCall { terms, acceptance, signature })
            }
            Self::Cancel(signature) => Message::new(to, escrow::cancelCall { terms, signature }),
            Self::Abandon(signature) => Message::new(to, escrow::abandonCall { terms, signature }),
            Self::Lapse => Message::new(to, escrow::lapseCall { terms }),
            Self::Approve(signature) => Message::new(to, escrow::approveCall { terms, signature }),
            Self::Commit(Signed { message, signature }) => {
                let signature = signature.bytes().clone();
                Message::new(to, escrow::commitCall { terms, lot: message.lot, signature })
            }
            Self::Settle(signed) => {
                let (verdict, signature) = parts(&signed);
                let key = signed.message.wrappedKey;
                Message::new(to, escrow::settleCall { terms, verdict, wrappedKey: key, signature })
            }
            Self::Finalize => Message::new(to, escrow::finalizeCall { terms }),
            Self::Refund => Message::new(to, escrow::refundCall { terms }),
        }
    }

    /// Every call about `job_id` in a transaction's input, also inside a multicall's or a smart account's.
    /// `provider` fills the one field of a verdict that its call lacks. A commitment is left out: its call lacks the
    /// round and the attempt, and its event tells all else.
    ///
    /// The terms are certain, since they hash to the id. A call may be a decoy that never ran: hold it against the
    /// event's message. Only the first MiB is searched, for at most 512 calls of at most 128 KiB each.
    pub fn find(
        deployment: &Deployment,
        job_id: B256,
        provider: Address,
        input: &[u8],
    ) -> Vec<(Terms, Self)> {
        let input = &input[..input.len().min(INPUT_BYTES_MAX)];
        let domain = deployment.domain();
        let about_the_job = (0..input.len()).filter_map(|start| {
            let data = &input[start..input.len().min(start + CALL_BYTES_MAX)];
            let selector = *data.first_chunk()?;
            if !EscrowCalls::valid_selector(selector) && !PrepaidCalls::valid_selector(selector) {
                return None;
            }
            let terms = Terms::abi_decode(data.get(TERMS_IN_CALL)?).ok()?;
            (terms.eip712_signing_hash(&domain) == job_id).then_some((terms, data))
        });
        let read = |(terms, data)| {
            let call = Reader { deployment, terms: &terms, job_id, provider }.call(data)?;
            Some((terms, call))
        };
        about_the_job.take(CALLS_MAX).filter_map(read).collect()
    }
}

fn funding(
    deployment: &Deployment,
    terms: &Terms,
    consent: &Consent,
    acceptance: Option<&Signed<Acceptance>>,
) -> Message {
    match consent {
        Consent::Payment(payment) => {
            let (to, terms, authorization) = (deployment.escrow, terms.into(), payment.bytes().clone());
            match acceptance.map(parts) {
                None => Message::new(to, escrow::fundCall { terms, authorization }),
                Some((acceptance, signature)) => Message::new(
                    to,
                    escrow::fundAndAcceptCall { terms, authorization, acceptance, signature },
                ),
            }
        }
        Consent::Deposit { payment } => {
            let nobody =
                escrow::Acceptance { provider: Address::ZERO, payee: Address::ZERO, round: 0, expiry: 0 };
            let (acceptance, signature) = acceptance.map_or((nobody, Bytes::new()), parts);
            let payment = transfer_argument(payment.as_deref());
            Message::new(
                deployment.escrow,
                escrow::fundFromAddressCall { terms: terms.into(), payment, acceptance, signature },
            )
        }
        &Consent::Delegate { owner, delegate, ref signature } => {
            let (to, terms) = (deployment.prepaid(), terms.into());
            let spender = prepaid::Spender { owner, delegate, signature: signature.bytes().clone() };
            match acceptance.map(parts) {
                None => Message::new(to, prepaid::spendCall { terms, spender }),
                Some((acceptance, signature)) => {
                    Message::new(to, prepaid::spendAndAcceptCall { terms, spender, acceptance, signature })
                }
            }
        }
    }
}

fn transfer_argument(payment: Option<&Transfer>) -> escrow::Transfer {
    let Transfer { from, value, valid_after, valid_before, nonce, signature } =
        payment.cloned().unwrap_or_default();
    let value = U256::from(value.units());
    escrow::Transfer { from, value, validAfter: valid_after, validBefore: valid_before, nonce, signature }
}

fn parts<'a, M, Argument: From<&'a M>>(signed: &'a Signed<M>) -> (Argument, Bytes) {
    ((&signed.message).into(), signed.signature.bytes().clone())
}

/// Supplies what the contracts supply: the parts of a message that its call leaves out.
struct Reader<'a> {
    deployment: &'a Deployment,
    terms: &'a Terms,
    job_id: B256,
    provider: Address,
}

impl Reader<'_> {
    fn call(&self, data: &[u8]) -> Option<Call> {
        use EscrowCalls as C;
        if let Ok(call) = prepaid::spendCall::abi_decode(data) {
            return self.spending(call.spender, None);
        } else if let Ok(call) = prepaid::spendAndAcceptCall::abi_decode(data) {
            let prepaid::Acceptance { provider, payee, round, expiry } = call.acceptance;
            let acceptance = escrow::Acceptance { provider, payee, round, expiry };
            return self.spending(call.spender, Some(self.acceptance(acceptance, call.signature)));
        }
        Some(match C::abi_decode(data).ok()? {
            C::fund(call) => self.payment(call.authorization, None),
            C::fundAndAccept(call) => {
                self.payment(call.authorization, Some(self.acceptance(call.acceptance, call.signature)))
            }
            C::fundFromAddress(call) => self.deposit(call),
            C::accept(call) => Call::Accept(self.acceptance(call.acceptance, call.signature)),
            C::cancel(call) => Call::Cancel(call.signature),
            C::abandon(call) => Call::Abandon(call.signature),
            C::lapse(_) => Call::Lapse,
            C::approve(call) => Call::Approve(call.signature),
            C::settle(call) => Call::Settle(self.verdict(call)),
            C::finalize(_) => Call::Finalize,
            C::refund(_) => Call::Refund,
            _ => return None,
        })
    }

    fn payment(&self, authorization: Bytes, acceptance: Option<Signed<Acceptance>>) -> Call {
        let signature =
            Signature::by(self.terms.buyer, self.deployment.funding_hash(self.terms), authorization);
        Call::Fund { consent: Consent::Payment(signature), acceptance }
    }

    fn deposit(&self, call: escrow::fundFromAddressCall) -> Call {
        let escrow::Transfer {
            from,
            value,
            validAfter: valid_after,
            validBefore: valid_before,
            nonce,
            signature,
        } = call.payment;
        let value = Amount::from_units(value.saturating_to());
        let payment = (!from.is_zero())
            .then(|| Transfer { from, value, valid_after, valid_before, nonce, signature }.into());
        let acceptance =
            (!call.acceptance.provider.is_zero()).then(|| self.acceptance(call.acceptance, call.signature));
        Call::Fund { consent: Consent::Deposit { payment }, acceptance }
    }

    fn spending(&self, spender: prepaid::Spender, acceptance: Option<Signed<Acceptance>>) -> Option<Call> {
        let prepaid::Spender { owner, delegate, signature } = spender;
        let signature = Signature::by(delegate, self.deployment.delegate_hash(self.terms), signature);
        let call = Call::Fund { consent: Consent::Delegate { owner, delegate, signature }, acceptance };
        (self.deployment.prepaid_buyer(owner) == self.terms.buyer).then_some(call)
    }

    fn acceptance(&self, acceptance: escrow::Acceptance, signature: Bytes) -> Signed<Acceptance> {
        let escrow::Acceptance { provider, payee, round, expiry } = acceptance;
        self.signed(provider, Acceptance { jobId: self.job_id, provider, payee, round, expiry }, signature)
    }

    fn verdict(&self, call: escrow::settleCall) -> Signed<Verdict> {
        let verdict = Verdict {
            jobId: self.job_id,
            provider: self.provider,
            round: call.verdict.round,
            attempt: call.verdict.attempt,
            passed: call.verdict.passed,
            submission: call.verdict.submission,
            submittedAt: call.verdict.submittedAt,
            evidence: call.verdict.evidence,
            wrappedKey: call.wrappedKey,
        };
        self.signed(self.terms.verifier, verdict, call.signature)
    }

    fn signed<M: SolStruct>(&self, signer: Address, message: M, signature: Bytes) -> Signed<M> {
        Signed {
            signature: Signature::by(signer, self.deployment.signing_hash(&message), signature),
            message,
        }
    }
}
