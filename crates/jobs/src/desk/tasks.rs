//! Takes a buyer's package, and says what became of it.

use std::fs::File;

use alloy::primitives::{Address, B256};
use holdback_api::{Finding, Summary, Task, TaskState};
use holdback_protocol::digest::Digest;
use holdback_protocol::escrow::Terms;
use holdback_protocol::money::Amount;
use holdback_store::Row;
use serde::{Deserialize, Serialize};

use super::{Desk, Queue};
use crate::clock::{DAY_SECONDS, system_time};
use crate::denial::{DenialKind, Result, missing};
use crate::stored::{TASK, blob, row};

/// Uploading a task again within this time does not pin it again.
const FRESH_SECONDS: u64 = 600;
/// After this, the node's tools may have changed, and no job is posted for the task until it is uploaded again.
const USABLE_SECONDS: u64 = 7 * DAY_SECONDS;
const QUEUE: Queue = Queue { kind: TASK, what: "tasks", each_max: 25, shared_max: 100 };
const DEADLINE_SECONDS_MAX: u64 = 366 * DAY_SECONDS;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TaskFile {
    pub id: B256,
    pub owner: Address,
    /// By the system's clock.
    pub uploaded_at: u64,
    pub is_pinning: bool,
    /// It stays while the task is pinned again, for postings that are under way.
    pub fit: Option<Fit>,
    pub problems: Vec<Finding>,
    pub warnings: Vec<Finding>,
    /// A job was posted for it, so its blobs are kept.
    pub is_used: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Fit {
    pub work: B256,
    pub summary: Summary,
    pub grading_time_min: u32,
}

impl TaskFile {
    pub fn row(&self, version: u64) -> Row {
        Row {
            work_at: self.is_pinning.then_some(self.uploaded_at),
            lane: self.owner.to_string(),
            due_at: (!self.is_used && self.fit.is_some()).then_some(self.uploaded_at + USABLE_SECONDS),
            ..row(TASK, self.id, version, self)
        }
    }
}

impl Desk {
    /// Stores a package, whose SHA-256 is `digest`, to be pinned.
    pub async fn upload(&self, caller: Address, digest: B256, package: File) -> Result<Task> {
        let id = B256::from(Digest::of(&[&caller[..], &digest[..]].concat()).0);
        let mut package = Some(package);
        loop {
            let (version, known) = self.document::<TaskFile>(TASK, id).await?.unzip();
            let is_fresh =
                |task: &TaskFile| task.fit.is_some() && system_time() < task.uploaded_at + FRESH_SECONDS;
            if let Some(task) = known.as_ref().filter(|task| task.is_pinning || is_fresh(task)) {
                return self.show_task(task.clone()).await;
            }
            self.require_room(QUEUE, caller).await?;
            if let Some(package) = package.take() {
                self.parts.blobs.put(blob::package(id), package).await?;
            }
            let task = TaskFile {
                id,
                owner: caller,
                uploaded_at: system_time(),
                is_pinning: true,
                is_used: known.as_ref().is_some_and(|task| task.is_used),
                fit: known
                    .filter(|task| system_time() < task.uploaded_at + USABLE_SECONDS)
                    .and_then(|task| task.fit),
                problems: Vec::new(),
                warnings: Vec::new(),
            };
            if self.save("upload", task.row(version.unwrap_or(0))).await? {
                self.signals.pinning.notify_one();
                return self.show_task(task).await;
            }
        }
    }

    pub async fn task(&self, caller: Address, id: B256) -> Result<Task> {
        self.show_task(self.own_task(caller, id).await?.1).await
    }

    async fn own_task(&self, caller: Address, id: B256) -> Result<(u64, TaskFile)> {
        let found = self.document::<TaskFile>(TASK, id).await?;
        found.filter(|(_, task)| task.owner == caller).ok_or_else(|| missing("task", id))
    }

    async fn show_task(&self, task: TaskFile) -> Result<Task> {
        let fit = task.fit.filter(|_| !task.is_pinning);
        let (state, spec) = match &fit {
            Some(fit) => (TaskState::Fit, Some(self.require(blob::spec(fit.work)).await?)),
            None if task.is_pinning => (TaskState::Pinning, None),
            None => (TaskState::Unfit, None),
        };
        let (work, grading_time_min) = fit.map(|fit| (fit.work, fit.grading_time_min)).unzip();
        Ok(Task {
            id: task.id,
            state,
            work,
            spec,
            grading_time_min,
            problems: task.problems,
            warnings: task.warnings,
        })
    }

    pub(crate) async fn fit_task(&self, caller: Address, id: B256) -> Result<(u64, TaskFile, Fit)> {
        let (version, task) = self.own_task(caller, id).await?;
        let Some(fit) = task.fit.clone().filter(|_| system_time() < task.uploaded_at + USABLE_SECONDS) else {
            let detail = "The task is being pinned, is not fit to fund, or was uploaded over a week ago";
            return Err(DenialKind::Conflict.because(
                "task_unfit",
                detail,
                "Read the task, or upload it again",
            ));
        };
        Ok((version, task, fit))
    }

    /// The caller's task, if this node would verify a job for it on these terms.
    pub(super) async fn admit(
        &self,
        caller: Address,
        id: B256,
        terms: &Terms,
    ) -> Result<(u64, TaskFile, Summary)> {
        let invalid =
            |detail: String, hint: &str| Err(DenialKind::Invalid.because("terms_invalid", detail, hint));
        self.check_faucet_price(terms)?;
        let (version, task, fit) = self.fit_task(caller, id).await?;
        let (now, fee) = (self.now(), self.parts.policy.fee);
        if let Err(error) = terms.validate_at(now) {
            invalid(format!("No escrow would hold these terms: {error}"), "Mend the terms and sign again")
        } else if terms.verifier != self.verifier() {
            invalid(format!("The terms name another verifier than {}", self.verifier()), "Name this node's")
        } else if terms.work != fit.work {
            invalid(format!("The terms' work is not the task's, {}", fit.work), "Read the task again")
        } else if terms.verifierFee < fee.units() && !self.is_fee_waived(caller, terms).await? {
            let offered = Amount::from_units(terms.verifierFee);
            invalid(format!("This node's fee is {fee} for each attempt, not {offered}"), "Raise `pay.fee`")
        } else if terms.gradingTime < fit.grading_time_min {
            invalid(format!("This task needs a grading time of {} s", fit.grading_time_min), "Raise it")
        } else if terms.deadline <= now || terms.deadline > now + DEADLINE_SECONDS_MAX {
            invalid("The deadline has passed, or is more than a year away".into(), "Choose another")
        } else {
            self.admit_run(terms, &fit.summary).await?;
            self.admit_arbiter(terms, &fit.summary).await?;
            Ok((version, task, fit.summary))
        }
    }
}
