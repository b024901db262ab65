//! Every way through a job's life, as its parties would drive it. None knows that the node may die.

use alloy::primitives::B256;
use futures_util::TryStreamExt;
use holdback_api::{EventKind, Job, NewTender, Task};
use holdback_client::{Client, Instruction, Offer};
use holdback_protocol::escrow::State;
use holdback_protocol::money::Amount;

use crate::support::ground::Ground;
use crate::support::{PRICE, attempt, hiring, offer, pin, until};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Life {
    FailThenPass,
    LastFail,
    Cancelled,
    GivenUpThenApproved,
    Quoted,
    Prepaid,
    PassWithWindow,
    LapsedThenExpired,
}

use Life::*;

/// The last two need a chain whose clock can be moved.
pub const ALL: [Life; 8] = [
    FailThenPass,
    LastFail,
    Cancelled,
    GivenUpThenApproved,
    Quoted,
    Prepaid,
    PassWithWindow,
    LapsedThenExpired,
];

pub struct Cast {
    pub buyer: Client,
    pub provider: Client,
    pub task: Task,
}

impl Life {
    /// What the chain must record, and nothing else.
    pub fn steps(self) -> &'static [EventKind] {
        use EventKind as E;
        match self {
            FailThenPass => &[E::Funded, E::Accepted, E::AttemptFailed, E::Paid],
            LastFail => &[E::Accepted, E::Refunded],
            Cancelled | Prepaid => &[E::Funded, E::Refunded],
            GivenUpThenApproved => &[E::Funded, E::Accepted, E::Reopened, E::Accepted, E::Paid],
            Quoted => &[E::Accepted, E::Paid],
            PassWithWindow => &[E::Accepted, E::Passed, E::Paid],
            LapsedThenExpired => &[E::Funded, E::Accepted, E::Reopened, E::Refunded],
        }
    }

    pub fn end(self) -> State {
        if self.steps().contains(&EventKind::Paid) { State::Paid } else { State::Refunded }
    }

    pub async fn run(self, cast: &Cast, ground: Option<&Ground>) -> B256 {
        let Cast { buyer, provider, task } = cast;
        let open = async |buyer: &Client, task: &Task, offer: Offer| {
            let posting = buyer.posting(task.id, buyer.terms(task, &offer).unwrap()).await.unwrap();
            buyer.post(&posting).await.unwrap()
        };
        let hire = async |offer| buyer.post(&hiring(buyer, provider, task, offer).await).await.unwrap();
        let pass_time = async |job: &Job, time: u64, state: State| {
            ground.unwrap().travel_to(time + 1);
            until("time's exit", async || buyer.job(job.id).await.ok().filter(|job| job.state == state)).await
        };
        let job = match self {
            FailThenPass => {
                let job = provider.accept(&open(buyer, task, offer()).await, None).await.unwrap();
                let job = attempt(provider, &job, "fail").await.0;
                attempt(provider, &job, "pass").await.0
            }
            LastFail => attempt(provider, &hire(Offer { attempts: 1, ..offer() }).await, "fail").await.0,
            Cancelled => buyer.cancel(&open(buyer, task, offer()).await).await.unwrap(),
            GivenUpThenApproved => {
                let job = provider.accept(&open(buyer, task, offer()).await, None).await.unwrap();
                provider.abandon(&job).await.unwrap();
                let job = provider.accept(&provider.job(job.id).await.unwrap(), None).await.unwrap();
                buyer.approve(&job).await.unwrap()
            }
            Quoted => {
                let terms =
                    buyer.terms(task, &Offer { price: Amount::from_units(2_000_000), ..offer() }).unwrap();
                let tender = buyer.post_tender(&NewTender { task: task.id, terms }).await.unwrap();
                let quoted = provider.quote(&tender, PRICE, None, 600).await.unwrap();
                let posting =
                    buyer.award(task.id, tender.id, &tender.terms, &quoted.quotes[0]).await.unwrap();
                let job = buyer.post(&posting).await.unwrap();
                let open: Vec<_> =
                    buyer.tenders(holdback_client::TenderView::Open).try_collect().await.unwrap();
                assert!(open.iter().all(|other| other.id != tender.id));
                attempt(provider, &job, "pass").await.0
            }
            Prepaid => {
                let (agent, cap) =
                    (buyer.with_signer(holdback_client::Wallet::random()), Amount::from_units(5_000_000));
                buyer.instruct(Instruction::Deposit(cap)).await.unwrap();
                let grant =
                    Instruction::Delegate { delegate: agent.address(), daily_cap: cap, monthly_cap: cap };
                buyer.instruct(grant).await.unwrap();
                let agent = agent.spending_for(buyer.address());
                let job = agent.cancel(&open(&agent, &pin(&agent).await, offer()).await).await.unwrap();
                assert_eq!(buyer.account(buyer.address()).await.unwrap().prepaid, cap);
                buyer.instruct(Instruction::Reclaim(None)).await.unwrap();
                job
            }
            PassWithWindow => {
                let job = attempt(provider, &hire(Offer { window: 600, ..offer() }).await, "pass").await.0;
                pass_time(&job, job.until.unwrap(), State::Paid).await
            }
            LapsedThenExpired => {
                let job = open(buyer, task, Offer { work_time: 600, deadline: 20_000, ..offer() }).await;
                let job = provider.accept(&job, None).await.unwrap();
                pass_time(&job, job.until.unwrap() + u64::from(job.terms.gradingTime), State::Funded).await;
                pass_time(&job, job.terms.grading_end(), State::Refunded).await
            }
        };
        job.id
    }
}
