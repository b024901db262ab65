//! Sends back a Tempo payment that was mined after its request had ended, and so bought nothing.

use alloy::primitives::{B256, keccak256};
use holdback_api::Charge;
use holdback_chain::payment;
use holdback_chain::tempo::{Due, Standing};
use holdback_protocol::money::Amount;
use holdback_store::Row;
use serde::{Deserialize, Serialize};

use super::CUSTOMER;
use super::payments::Payment;
use super::sales::PAYMENT;
use crate::clock::DAY_SECONDS;
use crate::denial::Result;
use crate::desk::{Desk, Writing, outbox_id};
use crate::stored::{self, row};

pub(super) const EXPECTED: &str = "expected";
/// Its payer has this long to send the request again.
const GRACE_SECONDS: u64 = 600;
const WATCHED_SECONDS: u64 = DAY_SECONDS;

#[derive(Serialize, Deserialize)]
struct Expected {
    transaction: B256,
    memo_end: [u8; 7],
    amount: Amount,
    since: u64,
}

impl Desk {
    /// Before the transaction is sent, since the request may not live to see it mined.
    pub(super) async fn expect_payment(
        &self,
        payment: &Payment,
        Charge { amount, .. }: Charge,
    ) -> Result<()> {
        let Payment::Transaction { signed, memo_end } = payment else { return Ok(()) };
        let expected =
            Expected { transaction: keccak256(signed), memo_end: *memo_end, amount, since: self.now() };
        loop {
            let version = self.document::<Expected>(EXPECTED, payment.name()).await?.map_or(0, |it| it.0);
            let due_at = Some(self.now() + GRACE_SECONDS);
            if self
                .save("expected", Row { due_at, ..row(EXPECTED, payment.name(), version, &expected) })
                .await?
            {
                return Ok(());
            }
        }
    }

    pub(super) async fn repay_if_unused(&self, name: &str) -> Result<()> {
        let Some((version, expected)) = self.document::<Expected>(EXPECTED, name).await? else {
            return Ok(());
        };
        let Expected { transaction, memo_end, amount, since } = expected;
        let (token, mut writing, mut due_at) = (self.deployment().token, Writing::default(), None);
        if self.document::<B256>(PAYMENT, name).await?.is_none() {
            match (Due { token, to: self.verifier(), amount, memo_end })
                .standing(&self.parts.chain, transaction)
                .await?
            {
                Standing::Paid { from } => {
                    // A sale would write the same row, so only one of the two happens.
                    writing.batch.put(row(PAYMENT, name, 0, &B256::ZERO));
                    let repayment = payment::repayment(token, from, amount);
                    writing.batch.enqueue(outbox_id(CUSTOMER, keccak256(name)), stored::encode(&repayment));
                }
                Standing::Unmined if self.now() < since + WATCHED_SECONDS => {
                    due_at = Some(self.next_look(since))
                }
                Standing::Unmined | Standing::Failed => {}
            }
        }
        writing.batch.put(Row { due_at, ..row(EXPECTED, name, version, &expected) });
        self.commit("expected", writing).await.map(drop)
    }
}
