//! A job's state as a task's. A task cannot leave a terminal state, so a job has one only when its money cannot move again.

use holdback_api::{EventKind, Job, JobOrder, OrderState, Pending};
use holdback_protocol::escrow::State;
use serde::{Deserialize, Serialize};

/// A challenge that is mined in its last second reaches the node only once it is confirmed.
const LAG_SECONDS: u64 = 300;
const NEVER_FUNDED: &str = "The deadline passed before the job was funded";
const BEFORE_THE_ARBITER: &str = "The job is before its arbiter";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum TaskState {
    #[default]
    #[serde(rename = "TASK_STATE_UNSPECIFIED")]
    Unspecified,
    #[serde(rename = "TASK_STATE_SUBMITTED")]
    Submitted,
    #[serde(rename = "TASK_STATE_WORKING")]
    Working,
    #[serde(rename = "TASK_STATE_COMPLETED")]
    Completed,
    #[serde(rename = "TASK_STATE_FAILED")]
    Failed,
    #[serde(rename = "TASK_STATE_CANCELED")]
    Canceled,
    #[serde(rename = "TASK_STATE_INPUT_REQUIRED")]
    InputRequired,
    /// No job has this or the next, but a list may be filtered by them.
    #[serde(rename = "TASK_STATE_REJECTED")]
    Rejected,
    #[serde(rename = "TASK_STATE_AUTH_REQUIRED")]
    AuthRequired,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    pub state: TaskState,
    /// Never another party's.
    pub words: &'static str,
}

impl Status {
    pub fn has_ended(self) -> bool {
        matches!(self.state, TaskState::Completed | TaskState::Failed | TaskState::Canceled)
    }

    /// For an order whose job is not on its way yet.
    pub fn of_order(order: &JobOrder) -> Option<Self> {
        let (state, words) = match order.state {
            OrderState::Unpaid => (
                TaskState::InputRequired,
                "Transfer `amount` of `token` to `deposit_address` on the chain `chain_id`, then follow this task",
            ),
            OrderState::Expired => (TaskState::Failed, NEVER_FUNDED),
            OrderState::Funding | OrderState::Funded => return None,
        };
        Some(Self { state, words })
    }

    pub fn of_job(job: &Job, now: u64) -> Self {
        use TaskState::{Canceled, Completed, Failed, InputRequired, Submitted, Working};
        let is_challengeable = job.challengeable_until.is_some_and(|last| now <= last + LAG_SECONDS);
        let (state, words) = match job.state {
            State::Unfunded if job.pending.is_some() => (Submitted, "The escrow is being funded"),
            State::Unfunded if now >= job.terms.deadline => (Failed, NEVER_FUNDED),
            State::Unfunded => {
                (InputRequired, "The chain refused the funding. Mend that, and post the job again")
            }
            State::Funded => (Submitted, "The job is funded, and waits for a provider"),
            State::Accepted if job.pending == Some(Pending::Reviewing) => {
                (Working, "The work is held for a person to review")
            }
            State::Accepted if matches!(job.pending, Some(Pending::Grading | Pending::Settling)) => {
                (Working, "A submission is being graded and settled")
            }
            State::Accepted if job.attempts_used > 0 => (Working, "An attempt has failed, and more are left"),
            State::Accepted => (Working, "A provider holds the job"),
            State::Challenged => (Working, BEFORE_THE_ARBITER),
            _ if job.has_open_case() => (Working, BEFORE_THE_ARBITER),
            State::Passed => (Working, "The work passed. The price waits out the time for a challenge"),
            State::Failed => (Working, "The work failed. The refund waits out the time for a challenge"),
            State::Paid if job.is_clawed_back() => (Failed, "The arbiter has overturned the pass"),
            State::Paid if is_challengeable => {
                (Working, "The work passed and is paid for, but can still be challenged")
            }
            State::Paid => (Completed, "The provider is paid, and that is final"),
            State::Refunded if was_cancelled(job) => {
                (Canceled, "The buyer cancelled the job, and is refunded")
            }
            State::Refunded if job.attempts_used > 0 => {
                (Failed, "No work was found good, and the price is refunded")
            }
            State::Refunded => (Failed, "The job ended with no verdict, and the price is refunded"),
        };
        Self { state, words }
    }
}

/// Before its time is over, only the buyer can end a job that nobody holds.
fn was_cancelled(job: &Job) -> bool {
    let [.., before, last] = &job.steps[..] else { return false };
    matches!(before.kind, EventKind::Funded | EventKind::Reopened) && last.time <= job.terms.grading_end()
}
