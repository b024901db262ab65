//! Decides whether a payment is good for a charge.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use alloy::primitives::{Address, B256, Bytes, U256, hex, keccak256};
use alloy::providers::Provider;
use holdback_api::{Charge, x402};
use holdback_chain::payment::{self, Made};
use holdback_chain::tempo::{self, Due, Standing};
use holdback_protocol::escrow::Transfer;
use holdback_protocol::money::Amount;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::facilitator::Reply;
use crate::denial::{DenialKind, DeskError, Result};
use crate::desk::Desk;

/// A transfer that another has sent already is looked for this far back: over an hour on Base.
const LOOKBACK_BLOCKS: u64 = 4000;
/// Less would not see it mined.
const VALID_SECONDS_MIN: u64 = 10;
const SIGNATURE_BYTES_MAX: usize = 8 << 10;
const MINING_WAIT_MAX: Duration = Duration::from_secs(10);
const MINING_PAUSE: Duration = Duration::from_millis(200);

/// As a client offers it.
#[derive(Clone, Debug)]
pub enum Payment {
    Authorization(Transfer),
    /// Tempo's. It is good for seconds only, so it is sent at once.
    Transaction {
        signed: Bytes,
        memo_end: [u8; 7],
    },
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Taken {
    /// Still to be sent.
    Authorization(Transfer),
    Received {
        from: Address,
        value: Amount,
        transaction: B256,
    },
}

impl Payment {
    /// The same for all that can move the same money once.
    pub(super) fn name(&self) -> String {
        match self {
            Self::Authorization(transfer) => format!("{:x}/{:x}", transfer.from, transfer.nonce),
            Self::Transaction { signed, memo_end } => {
                format!("{:x}/{}", keccak256(signed), hex::encode(memo_end))
            }
        }
    }
}

impl Taken {
    pub fn payer_and_value(&self) -> (Address, Amount) {
        match *self {
            Self::Authorization(Transfer { from, value, .. }) | Self::Received { from, value, .. } => {
                (from, value)
            }
        }
    }
}

impl Desk {
    pub(super) async fn take_payment(&self, payment: Payment, charge: Charge) -> Result<Taken> {
        match payment {
            Payment::Authorization(transfer) => self.vet(transfer, charge).await.map(Taken::Authorization),
            Payment::Transaction { signed, memo_end } => {
                let due =
                    Due { token: self.deployment().token, to: charge.to, amount: charge.amount, memo_end };
                let from = self.receive(&signed, due).await?;
                Ok(Taken::Received { from, value: charge.amount, transaction: keccak256(signed) })
            }
        }
    }

    /// Returns the payer once the money has come. Tempo's blocks are final.
    async fn receive(&self, signed: &Bytes, due: Due) -> Result<Address> {
        if !due.is_in(signed) {
            return Err(unpaid("Its transaction does not transfer this amount with this challenge's memo"));
        }
        let (chain, end) = (&self.parts.chain, Instant::now() + MINING_WAIT_MAX);
        let refusal = tempo::broadcast(chain, signed).await?;
        loop {
            match (due.standing(chain, keccak256(signed)).await?, &refusal) {
                (Standing::Paid { from }, _) => return Ok(from),
                (Standing::Failed, _) => return Err(unpaid("Its transaction did not deliver the money")),
                // The endpoint also refuses one that it has already.
                _ if Instant::now() < end => tokio::time::sleep(MINING_PAUSE).await,
                (_, Some(reason)) => {
                    return Err(unpaid(format!("The chain refuses its transaction: {reason}")));
                }
                (_, None) => {
                    let hint = "Send the same request with the same credential again";
                    return Err(DenialKind::Busy.because(
                        "unconfirmed",
                        "The payment is not mined yet",
                        hint,
                    ));
                }
            }
        }
    }

    /// The transfer as the token takes it, if it would go through now or has just done so.
    async fn vet(&self, mut transfer: Transfer, charge: Charge) -> Result<Transfer> {
        if transfer.value < charge.amount {
            return Err(unpaid(format!("It is of {}, and {} is due", transfer.value, charge.amount)));
        } else if transfer.valid_before < U256::from(self.now() + VALID_SECONDS_MIN) {
            return Err(unpaid(format!(
                "It has expired, or is about to: it is Unix time {} here",
                self.now()
            )));
        } else if transfer.signature.len() > SIGNATURE_BYTES_MAX {
            return Err(unpaid(format!("Its signature is over {SIGNATURE_BYTES_MAX} bytes")));
        }
        let mut awaits_account = false;
        if let Some(inner) = payment::unwrapped(&transfer.signature) {
            let code =
                self.parts.chain.get_code_at(transfer.from).await.map_err(holdback_chain::Error::from)?;
            awaits_account = code.is_empty();
            if !awaits_account {
                transfer.signature = inner;
            }
        }
        let reply = match &self.parts.policy.facilitator {
            Some(facilitator) => {
                facilitator.verify(&x402::for_facilitator(self.deployment(), &transfer, charge.to)).await
            }
            None => Reply::Unclear,
        };
        let refusal = match reply {
            Reply::Yes => return Ok(transfer),
            Reply::No(reason) => format!("The facilitator refuses it: {reason}"),
            Reply::Unclear if awaits_account => {
                format!("The smart account {} is not deployed yet", transfer.from)
            }
            Reply::Unclear => {
                match self.rehearse(&payment::message(self.deployment().token, &transfer, charge.to)).await {
                    Err(DeskError::Denied(denial)) => denial.detail,
                    rehearsed => return rehearsed.map(|()| transfer),
                }
            }
        };
        self.find_transfer(&transfer, charge.to, self.lookback())
            .await?
            .map(|_| transfer)
            .ok_or_else(|| unpaid(refusal))
    }

    /// Returns whether a facilitator says that it has sent the transfer. If the node sends it too, only one goes through.
    pub(super) async fn facilitate(&self, transfer: &Transfer, to: Address) -> bool {
        let Some(facilitator) = &self.parts.policy.facilitator else { return false };
        matches!(
            facilitator.settle(&x402::for_facilitator(self.deployment(), transfer, to)).await,
            Reply::Yes
        )
    }

    pub(super) async fn find_transfer(
        &self,
        transfer: &Transfer,
        to: Address,
        first_block: u64,
    ) -> Result<Option<Made>> {
        Ok(payment::find(&self.parts.chain, self.deployment().token, (transfer, to), first_block).await?)
    }

    pub(super) fn lookback(&self) -> u64 {
        self.counters.head_block.load(Relaxed).saturating_sub(LOOKBACK_BLOCKS)
    }
}

pub(super) fn unpaid(detail: impl std::fmt::Display) -> DeskError {
    DenialKind::Unpaid.because(
        "payment_refused",
        format!("The payment is refused. {detail}"),
        "Mend that, and sign another",
    )
}
