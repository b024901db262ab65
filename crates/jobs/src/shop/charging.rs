//! Collects the payment for a verdict. Only the token's confirmed logs say that it was made, whoever sent it.

use alloy::primitives::B256;
use holdback_api::{Finding, SaleState};
use holdback_chain::payment;
use holdback_protocol::escrow::Transfer;

use super::CUSTOMER;
use super::payments::Taken;
use super::sales::SaleFile;
use crate::clock::DAY_SECONDS;
use crate::denial::Result;
use crate::desk::{Desk, Writing, outbox_id};
use crate::duties::Fate;
use crate::stored;

/// A facilitator's transaction has this long to show up, before the node sends its own.
const FACILITATOR_SECONDS: u64 = 60;
/// After this, a payment that failed is looked for only when somebody reads the sale.
const WATCHED_SECONDS: u64 = DAY_SECONDS;

impl Desk {
    /// Takes the sale one step on, if it waits for its payment.
    pub(super) async fn charge(&self, id: B256) -> Result<SaleFile> {
        let (version, before) = self.sale_file(id).await?;
        if !matches!(before.state, SaleState::Charging | SaleState::Unpaid) {
            return Ok(before);
        }
        let (mut file, mut writing) = (before.clone(), Writing::default());
        match &before.payment {
            Taken::Authorization(transfer) => self.collect(&mut writing, &mut file, transfer).await?,
            Taken::Received { transaction, .. } => {
                (file.state, file.transaction) = (SaleState::Sold, Some(*transaction))
            }
        }
        let is_sold = file.state == SaleState::Sold;
        if let Some(evaluation) = file.evaluate.filter(|_| is_sold) {
            self.send_evaluation(&mut writing, id, evaluation).await?;
        }
        if (file.state, file.is_facilitated) != (before.state, before.is_facilitated) {
            writing.touch(id);
        }
        let is_watched = !is_sold && self.now() < file.since + WATCHED_SECONDS;
        writing.batch.put(file.row(version, is_watched.then(|| self.next_look(file.since))));
        Ok(if self.commit("charge", writing).await? { file } else { self.sale_file(id).await?.1 })
    }

    async fn collect(&self, writing: &mut Writing, file: &mut SaleFile, transfer: &Transfer) -> Result<()> {
        let message_id = outbox_id(CUSTOMER, file.id);
        // Read before the logs: a refusal may mean only that somebody else has sent it first.
        let fate = self.fate(&message_id).await?;
        match (self.find_transfer(transfer, self.verifier(), file.first_block).await?, fate) {
            (Some(made), _) => {
                (file.transaction, file.problems) = (Some(made.transaction), Vec::new());
                file.state = if made.depth >= self.parts.deployed.confirmations {
                    SaleState::Sold
                } else {
                    SaleState::Charging
                };
            }
            // It is not tried again, since its payer may have signed another by then.
            (None, Some(Fate::Failed { setback, .. })) => {
                let message = format!("The chain refused the payment: {}", setback.reason);
                file.problems = vec![Finding {
                    code: "payment_refused".into(),
                    message,
                    mend: "Mend that, and buy again".into(),
                }];
                file.state = SaleState::Unpaid;
            }
            (None, Some(fate)) => file.transaction = fate.transaction(),
            (None, None) if file.state == SaleState::Unpaid => {}
            (None, None) if file.is_facilitated && self.now() < file.since + FACILITATOR_SECONDS => {}
            (None, None) if !file.is_facilitated && self.facilitate(transfer, self.verifier()).await => {
                file.is_facilitated = true;
            }
            (None, None) => {
                let message = payment::message(self.deployment().token, transfer, self.verifier());
                writing.batch.enqueue(message_id, stored::encode(&message));
            }
        }
        Ok(())
    }
}
