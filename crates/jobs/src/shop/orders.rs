//! A job that is paid for at its deposit address. The node makes its terms once, and then watches that address.

use std::time::Duration;

use alloy::primitives::{Address, B256, keccak256};
use holdback_api::{JobOrder, NewJobOrder, OrderState, Posting, Task, TaskState, Work};
use holdback_chain::{balance_of, payment};
use holdback_protocol::digest::Digest;
use holdback_protocol::escrow::{State, Terms};
use holdback_protocol::evidence::Isolation;
use holdback_protocol::money::Amount;
use holdback_protocol::receipt::Consent;
use holdback_protocol::sealed::SealingSecret;
use holdback_store::Row;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::CUSTOMER;
use super::payments::{Payment, Taken};
use crate::clock::DAY_SECONDS;
use crate::denial::{DenialKind, DeskError, Result, missing};
use crate::desk::Desk;
use crate::stored::{self, ORDER, blob, row};

const SECRET_CHARACTERS: std::ops::RangeInclusive<usize> = 16..=200;
const PINNING_PAUSE: Duration = Duration::from_millis(100);

/// A blob, whose first write stays: twins and restarts must name one deposit address.
#[derive(Serialize, Deserialize)]
struct OrderFile {
    posting: Posting,
    made_at: u64,
}

/// An order whose package is stored.
pub struct OrderDraft {
    id: B256,
    order: NewJobOrder,
    /// None if the order has its terms already.
    task: Option<B256>,
}

impl Desk {
    /// `package` is `order.package`, decoded.
    pub async fn draft_order(&self, order: NewJobOrder, package: &[u8]) -> Result<OrderDraft> {
        let (order, deployment) = (NewJobOrder { package: String::new(), ..order }, self.deployment());
        if !SECRET_CHARACTERS.contains(&order.secret.chars().count()) {
            return Err(DenialKind::Invalid.because(
                "secret_invalid",
                "`secret` has 16 to 200 characters",
                "Give a random UUID",
            ));
        } else if [Address::ZERO, deployment.escrow, deployment.token, CUSTOMER].contains(&order.buyer) {
            let detail = format!("{} could never spend a refund", order.buyer);
            return Err(DenialKind::Invalid.because(
                "terms_invalid",
                detail,
                "Give your own address as `buyer`",
            ));
        }
        let id = self.private_id(&[stored::encode(&order).as_bytes(), package]);
        let task = match self.recall::<OrderFile>(blob::order(id)).await? {
            Some(_) => None,
            None => {
                Some(self.upload(CUSTOMER, Digest::of(package).0.into(), self.spooled(package)?).await?.id)
            }
        };
        Ok(OrderDraft { id, order, task })
    }

    /// Makes the order's terms once its task is pinned, and returns its id.
    pub async fn place_order(&self, draft: &OrderDraft, patience: Duration) -> Result<B256> {
        let OrderDraft { id, ref order, task } = *draft;
        if let Some(task) = task {
            let posting = self.posting_for(id, order, &self.pinned(task, patience).await?)?;
            self.admit_posting(CUSTOMER, &posting).await?;
            self.require_sensible(&posting.terms)?;
            self.keep(blob::order(id), &OrderFile { posting, made_at: self.now() }).await?;
        }
        Ok(id)
    }

    /// A stock client has no router to tell it so.
    fn require_sensible(&self, terms: &Terms) -> Result<()> {
        let cost = self.parts.policy.tariff().escrow_cost(terms.attempts);
        if cost.units() <= terms.price {
            return Ok(());
        }
        let detail = format!("Verification and gas would cost about {cost}, which is more than the price");
        Err(DenialKind::Invalid.because(
            "price_too_low",
            detail,
            "Raise the price, or buy a ticket with `holdback buy`",
        ))
    }

    /// Funds the job with `payment`, unless it is funded or being funded. Returns the payer if the payment was taken.
    pub async fn pay_order(&self, id: B256, payment: Payment) -> Result<Option<Address>> {
        let OrderFile { posting, .. } = self.order_file(id).await?;
        let order = self.show_order(id, &posting.terms, Duration::ZERO).await?;
        if order.state != OrderState::Unpaid {
            return Ok(None);
        }
        self.admit_posting(CUSTOMER, &posting).await?;
        let taken = self.take_payment(payment, order.charge()).await?;
        let (payer, mut payment) = (taken.payer_and_value().0, None);
        if let Taken::Authorization(transfer) = taken {
            self.facilitate(&transfer, order.deposit_address).await;
            payment = Some(transfer.into());
        }
        self.post(CUSTOMER, Posting { consent: Consent::Deposit { payment }, ..posting })
            .await
            .map(|_| Some(payer))
    }

    /// Looks at the deposit address, and waits up to `patience` for the job to have nothing pending.
    pub async fn job_order(&self, id: B256, patience: Duration) -> Result<JobOrder> {
        let terms = self.watch_order(id).await?;
        self.show_order(id, &terms, patience).await
    }

    pub async fn ordered_work(&self, id: B256) -> Result<Work> {
        self.work(CUSTOMER, self.deployment().job_id(&self.order_file(id).await?.posting.terms)).await
    }

    pub async fn ordered_receipt(&self, id: B256) -> Result<String> {
        self.receipt(CUSTOMER, self.deployment().job_id(&self.order_file(id).await?.posting.terms), None)
            .await
    }

    /// Funds the job with money that came by another way, or sends the buyer what came too late.
    pub(super) async fn watch_order(&self, id: B256) -> Result<Terms> {
        let OrderFile { posting, made_at } = self.order_file(id).await?;
        let (terms, deployment, now) = (posting.terms.clone(), self.deployment(), self.now());
        let job_id = deployment.job_id(&terms);
        let file = self.file(job_id).await?;
        let held =
            balance_of(&self.parts.chain, deployment.token, deployment.deposit_address(job_id)).await?;
        let is_funded = file.as_ref().is_some_and(|file| file.standing().state != State::Unfunded);
        let is_idle = file.as_ref().is_none_or(|file| file.requests.is_empty());
        let step = if is_funded && file.is_some_and(|file| file.posted.is_none()) {
            self.post(CUSTOMER, posting).await.map(drop)
        } else if is_funded || now >= terms.deadline {
            self.send_back(id, &terms, held).await
        } else if is_idle && held >= terms.deposit() {
            self.post(CUSTOMER, posting).await.map(drop)
        } else {
            Ok(())
        };
        match step {
            Err(DeskError::Denied(denial)) => {
                tracing::warn!(subject = %job_id, reason = denial.detail, "a deposit waits")
            }
            step => step?,
        }
        let (version, due_at) = self.document::<Option<u64>>(ORDER, id).await?.unwrap_or((0, Some(0)));
        if due_at.is_some_and(|due_at| due_at <= now) {
            let due_at = (now < terms.deadline + DAY_SECONDS).then(|| self.next_look(made_at));
            self.save("order", Row { due_at, ..row(ORDER, id, version, &due_at) }).await?;
        }
        Ok(terms)
    }

    /// Dust is left for its buyer to fetch, or anybody could have the node spend gas for nothing.
    async fn send_back(&self, id: B256, terms: &Terms, held: Amount) -> Result<()> {
        if held < self.verdict_charge().amount {
            return Ok(());
        }
        let request = keccak256(format!("{id} {} {}", held.units(), self.now() / 60));
        self.send_for(CUSTOMER, request, payment::recovery(self.deployment(), terms)).await.map(drop)
    }

    async fn order_file(&self, id: B256) -> Result<OrderFile> {
        self.recall(blob::order(id)).await?.ok_or_else(|| missing("order", id))
    }

    async fn show_order(&self, id: B256, terms: &Terms, patience: Duration) -> Result<JobOrder> {
        let job_id = self.deployment().job_id(terms);
        // Its buyer may have posted the same terms by a signed request.
        let file = self.file(job_id).await?;
        let job = match file.map(|file| if file.is_visible_to(CUSTOMER) { CUSTOMER } else { terms.buyer }) {
            Some(reader) => Some(self.job(reader, job_id, patience).await?),
            None => None,
        };
        let state = match &job {
            Some(job) if job.state != State::Unfunded => OrderState::Funded,
            Some(job) if job.pending.is_some() => OrderState::Funding,
            _ if self.now() >= terms.deadline => OrderState::Expired,
            _ => OrderState::Unpaid,
        };
        let (deposit_address, deposit) = (self.deployment().deposit_address(job_id), terms.deposit());
        Ok(JobOrder { id, state, job_id, terms: terms.clone(), deposit_address, deposit, job })
    }

    async fn pinned(&self, task: B256, patience: Duration) -> Result<Task> {
        let (mut task, end) = (self.task(CUSTOMER, task).await?, Instant::now() + patience);
        while task.state == TaskState::Pinning && Instant::now() < end {
            tokio::time::sleep(PINNING_PAUSE).await;
            task = self.task(CUSTOMER, task.id).await?;
        }
        match (task.state, task.problems.first()) {
            (TaskState::Pinning, _) => Err(DenialKind::Busy.because(
                "pinning",
                "The node is still running the task's tests",
                "Send the same request again",
            )),
            (_, Some(outage)) if outage.is_of_the_machine() => {
                Err(DenialKind::Busy.because("unavailable", &*outage.message, &*outage.mend))
            }
            (_, Some(problem)) => Err(DenialKind::Invalid.because(
                "task_unfit",
                format!("The task is not fit to fund: {}", problem.message),
                &*problem.mend,
            )),
            (_, None) => Ok(task),
        }
    }

    fn posting_for(&self, id: B256, order: &NewJobOrder, task: &Task) -> Result<Posting> {
        let spec = task.spec.as_ref().ok_or_else(|| DeskError::Damaged(format!("task {}", task.id)))?;
        let policy = &self.parts.policy;
        let arbiter = order.arbiter.or(policy.arbiter).filter(|arbiter| !arbiter.is_zero());
        let provider = order.provider.unwrap_or_default();
        let is_exposed =
            spec.run.attested.is_some() || (provider.is_zero() && spec.isolation() == Isolation::Shared);
        let terms = Terms {
            work: spec.digest().0.into(),
            salt: keccak256(id),
            buyer: order.buyer,
            provider,
            payee: Address::ZERO,
            verifier: self.verifier(),
            price: order.price.units(),
            verifierFee: policy.fee.units(),
            attempts: order.attempts.unwrap_or(1),
            deadline: self.now() + order.time.map_or(DAY_SECONDS, u64::from),
            workTime: order.work_time.unwrap_or(0),
            gradingTime: task.grading_time_min.unwrap_or_default(),
            window: arbiter.map_or(0, |_| policy.windows.of(spec.category.as_deref())),
            arbiter: arbiter.unwrap_or_default(),
            disputes: arbiter.map_or(Address::ZERO, |_| self.parts.deployed.court),
            stake: order
                .stake
                .or(arbiter.filter(|_| is_exposed).map(|_| order.price))
                .unwrap_or_default()
                .units(),
        };
        let seed = Digest::of(format!("holdback order {}", order.secret).as_bytes());
        Ok(Posting {
            task: task.id,
            terms,
            consent: Consent::Deposit { payment: None },
            delivery_key: order.delivery_key.unwrap_or_else(|| SealingSecret::from_seed(seed.0).public()),
            acceptance: None,
            tender: None,
            public: order.public,
            shareable: order.shareable,
        })
    }
}
