//! Work that comes with the record of its run: a provider's own claim, or a run that the node makes.

use std::path::Path;
use std::time::Duration;

use alloy::primitives::B256;
use holdback_api::{AgentRun, AgentRunState, Claim, Disclosed, Job, RunRequest, Submitted};
use holdback_protocol::escrow::{Mandate, Vouching};
use holdback_protocol::evidence::Evidence;
use holdback_protocol::money::Amount;
use holdback_protocol::sealed::{self, WorkKey};
use holdback_protocol::trajectory::{Extract, JobBinding, KeyBox, Summary, TrajectoryKey};
use serde::Serialize;

use crate::buying::delivery_secret;
use crate::request::Request;
use crate::{Client, Error, SealedWork, random_bytes};

const POLL_FIRST: Duration = Duration::from_millis(100);
const POLL_MAX: Duration = Duration::from_secs(2);

/// A run that the provider made and graded itself. A claim that proves false is slashed.
#[derive(Clone, Copy, Debug)]
pub struct Attested<'a> {
    /// As it left the grader.
    pub evidence: &'a Evidence,
    pub extract: &'a Extract,
    pub key: &'a TrajectoryKey,
    /// The file of the encrypted body.
    pub body: &'a Path,
}

impl Client {
    /// The attempt that a run must be bound to, if this account makes it for the job now.
    pub fn binding(&self, job: &Job) -> JobBinding {
        let attempt = job.attempts_used.saturating_add(1);
        JobBinding { job_id: job.id, provider: self.address(), round: job.round, attempt }
    }

    /// [`Client::seal`], with the signed claim. Keep the two together: its keys open only with that envelope.
    pub async fn seal_attested(
        &self,
        job: &Job,
        work: &[u8],
        run: &Attested<'_>,
    ) -> Result<(SealedWork, Claim), Error> {
        let (sealed, work_key, members) = self.seal_with_key(job, work).await?;
        let buyer =
            job.delivery_key.ok_or_else(|| Error::Untrusted("it gives no key of the buyer's".into()))?;
        let vouching = Vouching { jobId: job.id, summary: run.extract.seal.summary.binding().0.into() };
        let claim = Claim {
            attempt: sealed.submission.message.attempt,
            evidence: run.evidence.clone(),
            extract: run.extract.clone(),
            keys: KeyBox::new(run.key, job.id, &work_key, buyer, &members, random_bytes())?,
            signature: self.sign(&vouching).await?.bytes().clone(),
        };
        Ok((sealed, claim))
    }

    /// Sends the body, the claim and the work. If one of the first two is refused, no attempt is spent.
    pub async fn deliver_attested(
        &self,
        sealed: &SealedWork,
        claim: &Claim,
        body: &Path,
    ) -> Result<Submitted, Error> {
        let id = sealed.submission.message.jobId;
        self.put_trajectory(id, body).await?;
        self.put_claim(id, claim).await?;
        self.deliver(sealed).await
    }

    /// [`Client::submit`], with a claim that the work passes.
    pub async fn submit_attested(
        &self,
        job: &Job,
        work: &[u8],
        run: &Attested<'_>,
    ) -> Result<Submitted, Error> {
        if let Some(earlier) = self.submitted(job, work) {
            return Ok(earlier.clone());
        }
        let (sealed, claim) = self.seal_attested(job, work, run).await?;
        self.deliver_attested(&sealed, &claim, run.body).await
    }

    /// The first part of [`Client::deliver_attested`]. Another body replaces it, and voids its claim.
    pub async fn put_trajectory(&self, id: B256, body: &Path) -> Result<(), Error> {
        let request = Request::file(format!("/v1/jobs/{id}/trajectory"), body).await?;
        self.send(request.put()).await
    }

    /// The second part of [`Client::deliver_attested`]. It spends no attempt.
    pub async fn put_claim(&self, id: B256, claim: &Claim) -> Result<(), Error> {
        self.send(Request::json(format!("/v1/jobs/{id}/claim"), claim).put()).await
    }

    /// Streams the encrypted body into `file`. Nothing is checked.
    pub async fn trajectory(&self, id: B256, file: &Path) -> Result<(), Error> {
        self.download(format!("/v1/jobs/{id}/trajectory"), file).await
    }

    /// The node's word. The receipt has the seal that counts.
    pub async fn disclosed(&self, id: B256) -> Result<Disclosed, Error> {
        self.call(Request::get(format!("/v1/jobs/{id}/claim"))).await
    }

    /// As the buyer: the key to the work, from the `wrappedKey` of the pass or the ruling that paid for it.
    pub fn work_key(&self, id: B256, wrapped_key: &[u8]) -> Result<WorkKey, Error> {
        Ok(WorkKey::unwrap(wrapped_key, id, &delivery_secret(&*self.signer, id))?)
    }

    /// The key that `summary` commits to: for the buyer with the work's key, or with none for the provider of a
    /// run that the node made.
    pub fn trajectory_key(
        &self,
        id: B256,
        keys: &KeyBox,
        summary: &Summary,
        work: Option<&WorkKey>,
    ) -> Result<TrajectoryKey, Error> {
        let secret = delivery_secret(&*self.signer, id);
        Ok(match work {
            Some(work) => keys.open_as_buyer(summary, id, work, &secret)?,
            None => keys.open_as_member(summary, id, &secret)?,
        })
    }

    /// Has the node run one of its agents and submit what that makes. The node gets the keys in `access`, which is
    /// a `holdback_gateway::Access`. Each call spends up to `budget` of them.
    pub async fn start_run(
        &self,
        job: &Job,
        agent: &str,
        budget: Amount,
        access: &(impl Serialize + Sync),
    ) -> Result<AgentRun, Error> {
        let (binding, payee) = (self.binding(job), self.payee_of(job)?);
        let secrets = serde_json::to_vec(access).map_err(std::io::Error::other)?;
        let sealed = sealed::seal(
            &secrets,
            RunRequest::purpose(&binding),
            &[self.node().sealing_key],
            random_bytes(),
        )?;
        let request = RunRequest {
            agent: agent.into(),
            attempt: binding.attempt,
            budget,
            access: sealed.to_bytes().into(),
            reader: delivery_secret(&*self.signer, job.id).public(),
            signature: Default::default(),
        };
        let (provider, round, source) = (self.address(), job.round, request.source());
        let mandate = Mandate { jobId: job.id, provider, payee, round, source };
        let request = RunRequest { signature: self.authority(job, &mandate).await?.signature, ..request };
        self.call(Request::json(format!("/v1/jobs/{}/runs", job.id), &request)).await
    }

    /// The job and one of its runs, once that is over.
    pub async fn run_end(&self, id: B256, number: u32) -> Result<(Job, AgentRun), Error> {
        let mut pause = POLL_FIRST;
        loop {
            let job = self.job(id).await?;
            let run = job.agent_runs.iter().find(|run| run.number == number).cloned();
            let run = run.ok_or_else(|| Error::Untrusted("it has no such run".into()))?;
            if run.state != AgentRunState::Running {
                return Ok((job, run));
            }
            tokio::time::sleep(pause).await;
            pause = POLL_MAX.min(pause * 3 / 2);
        }
    }
}
