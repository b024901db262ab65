//! Waiting for the node and the chain, and checking what they say has happened.

use std::time::Duration;

use alloy::primitives::B256;
use holdback_api::{Errand, ErrandState, Job, Pending, Submitted, SubmittedState};
use holdback_protocol::receipt::{self, Verified};
use tokio::time::sleep;

use crate::error::trust;
use crate::request::Request;
use crate::{Client, Error};

pub(crate) const LONG_POLL_SECONDS: u8 = 20;
/// Between two questions, so that a node which answers at once is not flooded.
pub(crate) const PAUSE: Duration = Duration::from_millis(100);

/// A receipt that verifies, and is about the job that was asked for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CheckedReceipt {
    /// For `holdback verify`.
    pub file: Vec<u8>,
    pub verified: Verified,
}

impl Client {
    /// The job, once the node has nothing more to do about it.
    pub async fn wait(&self, id: B256) -> Result<Job, Error> {
        loop {
            let job = self.job_within(id, LONG_POLL_SECONDS).await?;
            if job.pending.is_none() {
                return Ok(job);
            }
            sleep(PAUSE).await;
        }
    }

    /// The job and one of its submissions, once that is settled, superseded or dropped.
    pub async fn verdict(&self, id: B256, number: u32) -> Result<(Job, Submitted), Error> {
        loop {
            let job = self.job_within(id, LONG_POLL_SECONDS).await?;
            let submitted = job.submissions.iter().find(|submitted| submitted.number == number).cloned();
            let submitted =
                submitted.ok_or_else(|| Error::Untrusted(format!("it has no submission {number}")))?;
            if !matches!(submitted.state, SubmittedState::Grading | SubmittedState::Settling) {
                return Ok((job, submitted));
            }
            sleep(PAUSE).await;
        }
    }

    /// `step` counts the job's steps from 1; none means the newest that has a receipt.
    pub async fn receipt(&self, id: B256, step: Option<u32>) -> Result<CheckedReceipt, Error> {
        let file = self.receipt_file(id, step).await?;
        let verified = receipt::verify(&file)
            .map_err(|refusal| Error::Untrusted(format!("its receipt does not verify: {refusal}")))?;
        // The id covers the deployment and the verifier.
        trust(verified.receipt.job_id == id, "its receipt is for another job")?;
        Ok(CheckedReceipt { file, verified })
    }

    /// Follows a job until what was asked for has happened, or the node has given it up.
    pub(crate) async fn until(
        &self,
        mut job: Job,
        has_happened: impl Fn(&Job) -> bool,
    ) -> Result<Job, Error> {
        let mut pause = None;
        while !has_happened(&job) {
            // Another party's step may follow ours at once and take long, so look up often.
            let seconds = match job.pending {
                None => {
                    return Err(Error::Refused(job.refusal.unwrap_or(format!("the job is {}", job.state))));
                }
                Some(Pending::Funding | Pending::Accepting) => 2,
                Some(_) => LONG_POLL_SECONDS,
            };
            if let Some(pause) = pause.replace(PAUSE) {
                sleep(pause).await;
            }
            job = self.job_within(job.id, seconds).await?;
        }
        Ok(job)
    }

    pub(crate) async fn finish(&self, mut errand: Errand) -> Result<Errand, Error> {
        let mut pause = None;
        while errand.state == ErrandState::Pending {
            if let Some(pause) = pause.replace(PAUSE) {
                sleep(pause).await;
            }
            errand = self
                .call(Request::get(format!("/v1/errands/{}?wait={LONG_POLL_SECONDS}", errand.id)))
                .await?;
        }
        match errand.state {
            ErrandState::Done => Ok(errand),
            _ => Err(Error::Refused(errand.refusal.unwrap_or("the node gave no reason".into()))),
        }
    }
}
