//! One grading for one payment. The payment is checked first, and used only once there is a verdict.

use std::io::Cursor;
use std::time::Duration;

use alloy::primitives::B256;
use holdback_api::{Charge, ErrandState, Evaluation, Feedback, Finding, Outcome, Sale, SaleState};
use holdback_chain::{balance_of, payment};
use holdback_protocol::digest::Digest;
use holdback_protocol::money::Amount;
use holdback_protocol::receipt::Conclusion;
use holdback_protocol::receipt::certificate::Certificate;
use holdback_protocol::verdict::{Decision, decide};
use holdback_store::Row;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::CUSTOMER;
use super::payments::{Payment, Taken, unpaid};
use crate::clock::system_time;
use crate::denial::{DeskError, Result, missing};
use crate::desk::{Desk, Queue, Writing, outbox_id};
use crate::examiner::{Answer, Question, files, machine_failed};
use crate::stored::{self, SALE, blob, row};

/// Which sale a payment has gone to. Zero if it was repaid for want of one.
pub(super) const PAYMENT: &str = "payment";
const QUEUE: Queue = Queue { kind: SALE, what: "verdicts", each_max: 25, shared_max: 100 };
const VERDICT: &str = "verdict";

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct SaleFile {
    pub id: B256,
    pub state: SaleState,
    pub payment: Taken,
    /// The payment was not made before this block.
    pub first_block: u64,
    pub package: Digest,
    pub evaluate: Option<Evaluation>,
    /// When it took its state.
    pub since: u64,
    pub is_facilitated: bool,
    pub transaction: Option<B256>,
    pub problems: Vec<Finding>,
}

/// What is sold.
#[derive(Serialize, Deserialize)]
pub(super) struct Goods {
    pub outcome: Outcome,
    feedback: Feedback,
    signed: String,
    pub digest: B256,
}

impl SaleFile {
    pub fn row(&self, version: u64, due_at: Option<u64>) -> Row {
        let work_at = (self.state == SaleState::Grading).then(system_time);
        Row {
            work_at,
            due_at,
            lane: self.payment.payer_and_value().0.to_string(),
            ..row(SALE, self.id, version, self)
        }
    }
}

impl Desk {
    /// A token moves no payment of nothing.
    pub fn verdict_charge(&self) -> Charge {
        Charge { to: self.verifier(), amount: self.parts.policy.fee.max(Amount::from_units(1)) }
    }

    /// Returns the sale's id. The same payment for the same request is the same sale.
    pub async fn sell(
        &self,
        payment: Payment,
        package: Vec<u8>,
        patch: Vec<u8>,
        evaluate: Option<Evaluation>,
    ) -> Result<B256> {
        let (charge, claim) = (self.verdict_charge(), payment.name());
        let id = self.private_id(&[claim.as_bytes(), &package, &patch, stored::encode(&evaluate).as_bytes()]);
        let is_open = |(_, file): &(u64, SaleFile)| {
            file.state != SaleState::Undecided || matches!(file.payment, Taken::Received { .. })
        };
        loop {
            let (claim_version, holder) = self.document::<B256>(PAYMENT, &claim).await?.unwrap_or_default();
            let own = self.document::<SaleFile>(SALE, id).await?;
            if own.as_ref().is_some_and(is_open) {
                return Ok(id);
            } else if self.document(SALE, holder).await?.as_ref().is_some_and(is_open) {
                return Err(unpaid("It has paid for another request"));
            } else if let Payment::Authorization(payment) = &payment
                && payment.value > charge.amount
            {
                return Err(unpaid(format!("It is of {}, and only {} is due", payment.value, charge.amount)));
            } else if claim_version > 0 && holder.is_zero() {
                return Err(unpaid("It was mined too late for its request, and is repaid"));
            }
            self.require_room_to_sell(&payment, charge).await?;
            if let Some(evaluation) = evaluate {
                self.admit_evaluation(evaluation, Digest::of(&package), &patch).await?;
            }
            self.expect_payment(&payment, charge).await?;
            let file = SaleFile {
                id,
                state: SaleState::Grading,
                first_block: self.lookback(),
                payment: self.take_payment(payment.clone(), charge).await?,
                package: Digest::of(&package),
                evaluate,
                since: self.now(),
                is_facilitated: false,
                transaction: None,
                problems: Vec::new(),
            };
            self.parts.blobs.put(blob::package(id), Cursor::new(package.clone())).await?;
            self.parts.blobs.put(blob::sale(id, files::WORK), Cursor::new(patch.clone())).await?;
            let mut writing = Writing::default();
            writing.batch.put(row(PAYMENT, &claim, claim_version, &id));
            writing.batch.put(file.row(own.map_or(0, |(version, _)| version), None));
            if self.commit("sale", writing).await? {
                self.signals.selling.notify_one();
                return Ok(id);
            }
        }
    }

    /// One fee in a wallet must not stand behind many gradings.
    async fn require_room_to_sell(&self, payment: &Payment, charge: Charge) -> Result<()> {
        // A transaction is paid before its grading, whoever sends it.
        let Payment::Authorization(transfer) = payment else {
            return self.require_room(QUEUE, CUSTOMER).await.map(drop);
        };
        let waiting = self.require_room(QUEUE, transfer.from).await?.unsigned_abs();
        let needed = Amount::from_units(charge.amount.units() * u128::from(waiting + 1));
        if waiting > 0
            && balance_of(&self.parts.chain, self.deployment().token, transfer.from).await? < needed
        {
            return Err(unpaid(format!(
                "With the verdicts that wait for it, {} must hold {needed}",
                transfer.from
            )));
        }
        Ok(())
    }

    /// Waits up to `patience` for it to end.
    pub async fn sale(&self, id: B256, patience: Duration) -> Result<Sale> {
        let (mut changes, end) = (self.changes(), Instant::now() + patience);
        loop {
            let sale = self.show_sale(self.charge(id).await?).await?;
            let is_under_way = matches!(sale.state, SaleState::Grading | SaleState::Charging)
                || sale.evaluation.as_ref().is_some_and(|errand| errand.state == ErrandState::Pending);
            if !is_under_way || Instant::now() >= end {
                return Ok(sale);
            }
            self.wait_for(&mut changes, end, |changed| changed.subject == id).await;
        }
    }

    async fn show_sale(&self, file: SaleFile) -> Result<Sale> {
        let SaleFile { id, state, payment, transaction, problems, evaluate, .. } = file;
        let goods = if state == SaleState::Sold { Some(self.goods(id).await?) } else { None };
        let evaluation = match goods.is_some() && evaluate.is_some() {
            true => Some(self.errand(self.verifier(), id, Duration::ZERO).await),
            false => None,
        };
        let (payer, price) = payment.payer_and_value();
        Ok(Sale {
            id,
            state,
            payer,
            price,
            transaction,
            outcome: goods.as_ref().map(|goods| goods.outcome.clone()),
            feedback: goods.as_ref().map(|goods| goods.feedback.clone()),
            digest: goods.as_ref().map(|goods| goods.digest),
            signed_verdict: goods.map(|goods| goods.signed),
            // An errand is forgotten after a week.
            evaluation: evaluation.filter(|read| !matches!(read, Err(DeskError::Denied(_)))).transpose()?,
            problems,
        })
    }

    pub(super) async fn sale_file(&self, id: B256) -> Result<(u64, SaleFile)> {
        self.document(SALE, id).await?.ok_or_else(|| missing("sale", id))
    }

    pub(super) async fn goods(&self, id: B256) -> Result<Goods> {
        self.require(blob::sale(id, VERDICT)).await
    }

    pub(crate) async fn grade_sale(&self, id: B256) -> Result<()> {
        let (version, mut file) = self.sale_file(id).await?;
        if file.state != SaleState::Grading {
            return Ok(());
        }
        let graded = match self.certify(&file).await {
            Err(error) if error.is_damage() => {
                tracing::error!(subject = %id, %error, "a sale's package is lost");
                Err(vec![machine_failed("The package is gone")])
            }
            graded => graded?,
        };
        match graded {
            Ok(goods) => {
                self.keep(blob::sale(id, VERDICT), &goods).await?;
                file.state = SaleState::Charging;
            }
            Err(problems) => (file.state, file.problems) = (SaleState::Undecided, problems),
        }
        let (mut writing, is_decided) = (Writing::default(), file.state == SaleState::Charging);
        if let Taken::Received { from, value, .. } = file.payment
            && !is_decided
        {
            let repayment = payment::repayment(self.deployment().token, from, value);
            writing.batch.enqueue(outbox_id(CUSTOMER, id), stored::encode(&repayment));
        }
        writing
            .batch
            .put(SaleFile { since: self.now(), ..file }.row(version, is_decided.then(|| self.now())));
        writing.touch(id);
        if self.commit("sale", writing).await? {
            self.parts.blobs.remove(blob::package(id)).await?;
            self.parts.blobs.remove(blob::sale(id, files::WORK)).await?;
        }
        Ok(())
    }

    async fn certify(&self, file: &SaleFile) -> Result<Result<Goods, Vec<Finding>>> {
        let folder = self.lay_out(file.id).await?;
        self.extract(blob::sale(file.id, files::WORK), &folder.path().join(files::WORK)).await?;
        let (spec, evidence, feedback) =
            match self.parts.examiner.ask(folder.path(), Question::Check(self.permissions(CUSTOMER))).await {
                Answer::Checked { spec, evidence, feedback } => (*spec, *evidence, feedback),
                other => return Ok(Err(other.into_problems())),
            };
        let verdict = decide(&spec, &evidence);
        if verdict.verdict == Decision::Undecided {
            return Ok(Err(vec![Finding {
                code: "undecided".into(),
                ..machine_failed(verdict.reason.message)
            }]));
        }
        let key = self.parts.keys.newest_receipts();
        let certificate = Certificate {
            issuer: self.issuer(&key),
            deployment: self.deployment().clone(),
            verifier: self.verifier(),
            package: file.package,
            spec,
            evidence,
            conclusion: Conclusion::from(&verdict),
            graded_at: self.now(),
            decides: file
                .evaluate
                .map(|it| format!("eip155:{}:{}/{}", self.deployment().chain_id, it.contract, it.job)),
        };
        Ok(Ok(Goods {
            outcome: Outcome { verdict: verdict.verdict, reason: verdict.reason.code, tests: verdict.tests },
            feedback,
            signed: certificate.seal(&key),
            digest: certificate.digest().0.into(),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Fixture;

    #[tokio::test]
    async fn a_payment_whose_package_is_damaged_is_sent_back() {
        let (fixture, id) = (Fixture::new().await, B256::repeat_byte(1));
        let desk = &fixture.desk;
        let file = SaleFile {
            id,
            state: SaleState::Grading,
            payment: Taken::Received { from: CUSTOMER, value: Amount::from_units(1), transaction: id },
            first_block: 0,
            package: Digest::of(b""),
            evaluate: None,
            since: 0,
            is_facilitated: false,
            transaction: None,
            problems: Vec::new(),
        };
        desk.save("sale", file.row(0, None)).await.unwrap();
        fixture.put_damaged(blob::package(id)).await;
        desk.grade_sale(id).await.unwrap();
        assert_eq!(desk.sale_file(id).await.unwrap().1.state, SaleState::Undecided);
        assert!(desk.fate(&outbox_id(CUSTOMER, id)).await.unwrap().is_some());
    }
}
