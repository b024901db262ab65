//! The calls that keeper, judges and parties make to a tribunal.

use alloy::primitives::{Address, B256, Bytes, FixedBytes, U256};
use alloy::sol_types::SolStruct;
use holdback_protocol::escrow::{Deployment, ReceiveWithAuthorization, Terms};
use holdback_protocol::money::Amount;

use super::Vote;
use crate::Message;
use crate::bindings::tribunal as abi;

/// A call to the tribunal. Those that name nobody are the sender's own.
#[derive(Clone, Debug)]
pub enum Act {
    /// A vendor's name has up to 16 bytes. A weight of zero dismisses the judge.
    Admit {
        judge: Address,
        vendor: String,
        weight: u8,
    },
    Stake(Payment),
    Resign,
    Withdraw(Address),
    Convene(Terms),
    Draw(Terms),
    Vote(Terms, Vote, u8),
    Appeal(Terms, Payment),
    Conclude(Terms),
}

/// A judge's stake or an appellant's bond, as the token's `ReceiveWithAuthorization`.
#[derive(Clone, Debug)]
pub struct Payment {
    pub amount: Amount,
    pub valid_before: u64,
    pub nonce: B256,
    pub signature: Bytes,
}

impl Payment {
    pub fn appeal_nonce(job: B256) -> B256 {
        alloy::primitives::keccak256([b"appeal", &job[..]].concat())
    }

    pub fn signing_hash(&self, deployment: &Deployment, from: Address) -> B256 {
        let (value, end) = (U256::from(self.amount.units()), U256::from(self.valid_before));
        ReceiveWithAuthorization {
            from,
            to: deployment.judges,
            value,
            validAfter: U256::ZERO,
            validBefore: end,
            nonce: self.nonce,
        }
        .eip712_signing_hash(&deployment.token_domain())
    }
}

impl Act {
    pub fn message(self, deployment: &Deployment) -> Message {
        let to = deployment.judges;
        match self {
            Self::Admit { judge, vendor, weight } => {
                let vendor = FixedBytes::right_padding_from(&vendor.as_bytes()[..vendor.len().min(16)]);
                Message::new(to, abi::admitCall { account: judge, vendor, weight })
            }
            Self::Stake(Payment { amount, valid_before, nonce, signature }) => {
                let amount = amount.units().try_into().unwrap_or(u64::MAX);
                Message::new(
                    to,
                    abi::stakeCall { amount, validBefore: valid_before, nonce, authorization: signature },
                )
            }
            Self::Resign => Message::new(to, abi::resignCall),
            Self::Withdraw(account) => Message::new(to, abi::withdrawCall { account }),
            Self::Convene(terms) => Message::new(to, abi::conveneCall { terms: (&terms).into() }),
            Self::Draw(terms) => Message::new(to, abi::drawCall { terms: (&terms).into() }),
            Self::Vote(terms, vote, confidence) => {
                Message::new(to, abi::voteCall { terms: (&terms).into(), choice: vote as u8, confidence })
            }
            Self::Appeal(terms, Payment { valid_before, signature, .. }) => Message::new(
                to,
                abi::appealCall {
                    terms: (&terms).into(),
                    validBefore: valid_before,
                    authorization: signature,
                },
            ),
            Self::Conclude(terms) => Message::new(to, abi::concludeCall { terms: (&terms).into() }),
        }
    }
}
