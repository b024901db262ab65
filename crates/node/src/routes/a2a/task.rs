//! Finds what a task's id names, and writes it as a task.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use alloy::primitives::{Address, B256, keccak256};
use holdback_api::{Job, JobOrder};
use holdback_jobs::{DenialKind, DeskError};
use serde_json::{Value, json};

use super::artifacts;
use super::rpc::{Failure, Kind, Outcome};
use super::status::{Status, TaskState};
use crate::App;

/// Who asks.
pub struct Reader {
    pub app: Arc<App>,
    pub account: Address,
    pub is_signed: bool,
}

impl Reader {
    pub async fn find(&self, id: &str) -> Outcome<Task> {
        let id = id.parse().map_err(|_| not_found())?;
        match unless_missing(self.app.desk.job(self.account, id, Duration::ZERO).await)? {
            Some(job) => Ok(self.task_of(job)),
            None => self.order(id).await,
        }
    }

    /// This also funds the job with what lies at its deposit address.
    pub async fn order(&self, id: B256) -> Outcome<Task> {
        let order =
            unless_missing(self.app.desk.job_order(id, Duration::ZERO).await)?.ok_or_else(not_found)?;
        let of_job = || Some(Status::of_job(order.job.as_ref()?, self.now()));
        let status = Status::of_order(&order).or_else(of_job).ok_or_else(not_found)?;
        Ok(Task { id, job_id: order.job_id, status, subject: Subject::Order(order.into()) })
    }

    pub async fn again(&self, task: &Task) -> Outcome<Task> {
        match task.subject {
            Subject::Order(_) => self.order(task.id).await,
            Subject::Job(_) => self.find(&task.id.to_string()).await,
        }
    }

    pub fn task_of(&self, job: Job) -> Task {
        let status = Status::of_job(&job, self.now());
        Task { id: job.id, job_id: job.id, status, subject: Subject::Job(job.into()) }
    }

    fn now(&self) -> u64 {
        self.app.desk.parts().clock.now()
    }
}

fn unless_missing<T>(read: Result<T, DeskError>) -> Outcome<Option<T>> {
    match read {
        Err(DeskError::Denied(denial)) if matches!(denial.kind, DenialKind::Missing) => Ok(None),
        read => Ok(Some(read?)),
    }
}

fn not_found() -> Failure {
    Kind::TaskNotFound.because(
        "This node has no such task that you may see",
        "Give the whole id of a job or an order. Sign the request for a job that is not public, or is no longer open",
    )
}

pub enum Subject {
    Job(Box<Job>),
    Order(Box<JobOrder>),
}

pub struct Task {
    pub id: B256,
    /// It serves as the context's id.
    pub job_id: B256,
    pub status: Status,
    pub subject: Subject,
}

impl Task {
    pub fn job(&self) -> Option<&Job> {
        match &self.subject {
            Subject::Job(job) => Some(job),
            Subject::Order(order) => order.job.as_ref(),
        }
    }

    pub fn steps(&self) -> usize {
        self.job().map_or(0, |job| job.steps.len())
    }

    /// Of its newest step or submission.
    pub fn time(&self) -> Option<u64> {
        let job = self.job()?;
        let submitted = job.submissions.iter().map(|it| it.submitted_at);
        let closed = job.challengeable_until.filter(|_| self.status.has_ended());
        job.steps.iter().map(|step| step.time).chain(submitted).chain(closed).max()
    }

    pub fn unless_ended(self) -> Outcome<Self> {
        if self.status.has_ended() {
            return Err(Kind::UnsupportedOperation.because("This task has ended", "Read it with GetTask"));
        }
        Ok(self)
    }

    /// With no artifacts.
    pub fn brief(&self, reader: &Reader) -> Value {
        json!({ "id": self.id, "contextId": self.job_id, "status": self.status(reader), "metadata": self.metadata() })
    }

    pub async fn whole(&self, reader: &Reader) -> Outcome<Value> {
        let mut task = self.brief(reader);
        task["artifacts"] = artifacts::of(reader, self).await?.into();
        Ok(task)
    }

    pub fn status_update(&self, reader: &Reader) -> Value {
        let (status, metadata) = (self.status(reader), self.metadata());
        json!({ "statusUpdate": { "taskId": self.id, "contextId": self.job_id, "status": status, "metadata": metadata } })
    }

    pub fn artifact_update(&self, artifact: Value) -> Value {
        let mut update = json!({ "taskId": self.id, "contextId": self.job_id, "lastChunk": true });
        update["artifact"] = artifact;
        json!({ "artifactUpdate": update })
    }

    fn metadata(&self) -> Value {
        json!({ "job": self.job() })
    }

    fn status(&self, reader: &Reader) -> Value {
        let mut parts = vec![json!({ "text": self.status.words })];
        if let (Subject::Order(order), TaskState::InputRequired) = (&self.subject, self.status.state) {
            let deployment = reader.app.desk.deployment();
            let payment = json!({
                "deposit_address": order.deposit_address,
                "amount": order.deposit,
                "token": deployment.token,
                "chain_id": deployment.chain_id,
                "escrow": deployment.escrow,
                "terms": order.terms,
            });
            parts.push(json!({ "data": payment, "mediaType": "application/json" }));
        }
        let id = keccak256(format!("{} {} {}", self.id, self.steps(), self.status.words));
        let message = json!({ "messageId": id, "taskId": self.id, "contextId": self.job_id, "role": "ROLE_AGENT", "parts": parts });
        let mut status = json!({ "state": self.status.state, "message": message });
        if let Some(time) = self.time() {
            let time = UNIX_EPOCH + Duration::from_secs(time);
            status["timestamp"] = humantime::format_rfc3339_seconds(time).to_string().into();
        }
        status
    }
}
