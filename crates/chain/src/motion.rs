//! A step in a job's dispute as data, which anyone may send to the court that the terms name.

use alloy::primitives::{Address, B256, Bytes};
use alloy::sol_types::abi::AbiDecoderConfig;
use alloy::sol_types::{SolInterface, SolStruct, SolValue};
use holdback_protocol::escrow::{
    Bond, Challenge, Deployment, Hold, Party, ReceiveWithAuthorization, Ruling, Terms,
};
use holdback_protocol::money::Amount;
use serde::{Deserialize, Serialize};

use crate::Message;
use crate::bindings::court::{self as abi, CourtCalls};
use crate::call::{CALL_BYTES_MAX, CALLS_MAX, INPUT_BYTES_MAX, TERMS_IN_CALL};

/// `signature` is the payer's, on [`Motion::signing_hash`], and is never empty. `expiry` is the last Unix second at
/// which the motion works.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Motion {
    /// The buyer, or the owner of its prepaid balance, vouches for the tests.
    Bond { from: Address, amount: Amount, expiry: u64, signature: Bytes },
    /// Returns the buyer's bond, once the job has ended and cannot be challenged.
    Unbond,
    /// Anyone disputes the deciding verdict. `grounds` is a digest of why, or zero.
    Challenge { challenger: Address, grounds: B256, expiry: u64, signature: Bytes },
    /// The provider takes work that the verifier ignores to the arbiter. `submission` is its SHA-256.
    Hold { round: u32, submission: B256, expiry: u64, signature: Bytes },
    /// `signatures` has an entry for each member of the panel, empty if it did not sign.
    Rule { pays: bool, fault: Party, findings: B256, wrapped_key: Bytes, signatures: Vec<Bytes> },
    /// Ends a case whose time for a ruling is over.
    Expire,
}

impl Motion {
    pub fn message(&self, terms: &Terms) -> Message {
        let (to, terms) = (terms.disputes, terms.into());
        match self.clone() {
            Self::Bond { from, amount, expiry, signature } => {
                let message = abi::Bond { from, amount: amount.units(), expiry };
                Message::new(to, abi::bondCall { terms, message, authorization: signature })
            }
            Self::Unbond => Message::new(to, abi::unbondCall { terms }),
            Self::Challenge { challenger, grounds, expiry, signature } => {
                let message = abi::Challenge { challenger, grounds, expiry };
                Message::new(to, abi::challengeCall { terms, message, authorization: signature })
            }
            Self::Hold { round, submission, expiry, signature } => {
                let message = abi::Hold { round, submission, expiry };
                Message::new(to, abi::holdCall { terms, message, authorization: signature })
            }
            Self::Rule { pays, fault, findings, wrapped_key, signatures } => {
                let ruling = abi::Ruling { pays, fault: fault.code(), findings };
                Message::new(to, abi::ruleCall { terms, ruling, wrappedKey: wrapped_key, signatures })
            }
            Self::Expire => Message::new(to, abi::expireCall { terms }),
        }
    }

    /// Every signed motion about this job in a transaction's input, within the limits of
    /// [`Call::find`](crate::Call::find). One may be a decoy that never ran.
    pub fn find(terms: &Terms, input: &[u8]) -> Vec<Self> {
        let (input, terms) = (&input[..input.len().min(INPUT_BYTES_MAX)], terms.abi_encode());
        let calls = (0..input.len()).map(|start| &input[start..input.len().min(start + CALL_BYTES_MAX)]);
        let about_the_job = calls.filter(|data| data.get(TERMS_IN_CALL) == Some(&terms));
        about_the_job.take(CALLS_MAX).filter_map(Self::read).collect()
    }

    fn read(data: &[u8]) -> Option<Self> {
        // A decoy's thousands of signatures can all point at the same bytes, which would be copied for each.
        let bounded = AbiDecoderConfig::new().memory_limit(CALL_BYTES_MAX);
        Some(match CourtCalls::abi_decode_with_config(data, bounded).ok()? {
            CourtCalls::bond(abi::bondCall { message, authorization: signature, .. }) => {
                let abi::Bond { from, amount, expiry } = message;
                Self::Bond { from, amount: Amount::from_units(amount), expiry, signature }
            }
            CourtCalls::challenge(abi::challengeCall { message, authorization: signature, .. }) => {
                let abi::Challenge { challenger, grounds, expiry } = message;
                Self::Challenge { challenger, grounds, expiry, signature }
            }
            CourtCalls::hold(abi::holdCall { message, authorization: signature, .. }) => {
                let abi::Hold { round, submission, expiry } = message;
                Self::Hold { round, submission, expiry, signature }
            }
            CourtCalls::rule(abi::ruleCall { ruling, wrappedKey: wrapped_key, signatures, .. }) => {
                let abi::Ruling { pays, fault, findings } = ruling;
                Self::Rule { pays, fault: Party::from_code(fault)?, findings, wrapped_key, signatures }
            }
            _ => return None,
        })
    }

    /// What `payer` signs to pay for a `Bond`, `Challenge` or `Hold`, or what each member signs to `Rule`.
    ///
    /// `bond` is the panel's `bond_for(terms)`. Only a challenge and a hold read it, and a ruling has no payer.
    pub fn signing_hash(
        &self,
        deployment: &Deployment,
        terms: &Terms,
        payer: Address,
        bond: Amount,
    ) -> Option<B256> {
        let job_id = deployment.job_id(terms);
        let (message, amount, expiry) = match *self {
            Self::Unbond | Self::Expire => return None,
            Self::Rule { .. } => return self.ruling(job_id).map(|ruling| deployment.signing_hash(&ruling)),
            Self::Bond { from, amount, expiry, .. } => {
                let message = Bond { jobId: job_id, from, amount: amount.units(), expiry };
                (deployment.signing_hash(&message), amount, expiry)
            }
            Self::Challenge { challenger, grounds, expiry, .. } => {
                let message = Challenge { jobId: job_id, challenger, grounds, expiry };
                (deployment.signing_hash(&message), bond, expiry)
            }
            Self::Hold { round, submission, expiry, .. } => {
                (deployment.signing_hash(&Hold { jobId: job_id, round, submission, expiry }), bond, expiry)
            }
        };
        let payment = ReceiveWithAuthorization::agreeing_to(message, payer, terms.disputes, amount, expiry);
        Some(payment.eip712_signing_hash(&deployment.token_domain()))
    }

    /// The motion with this signature, if it takes one. A `Rule` gains it as its next entry.
    pub fn signed(mut self, given: Bytes) -> Self {
        match &mut self {
            Self::Unbond | Self::Expire => {}
            Self::Rule { signatures, .. } => signatures.push(given),
            Self::Bond { signature, .. }
            | Self::Challenge { signature, .. }
            | Self::Hold { signature, .. } => {
                *signature = given;
            }
        }
        self
    }

    /// What a `Rule` says.
    pub fn ruling(&self, job_id: B256) -> Option<Ruling> {
        let Self::Rule { pays, fault, findings, ref wrapped_key, .. } = *self else { return None };
        Some(Ruling { jobId: job_id, pays, fault: fault.code(), findings, wrappedKey: wrapped_key.clone() })
    }
}
