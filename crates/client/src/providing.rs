//! A provider's steps: accept, submit, and give up.

use alloy::primitives::{Address, B256};
use holdback_api::{Job, Link, LinkRequest, Submitted, SubmittedState};
use holdback_protocol::escrow::{Abandonment, Acceptance, Mandate, State, Submission, Terms};
use holdback_protocol::receipt::{Signature, Signed};
use holdback_protocol::sealed::{self, Envelope, SealingKey, WorkKey};

use crate::error::trust;
use crate::request::{Request, sha256};
use crate::{Client, Error, random_bytes};

/// Work that is signed and encrypted, ready to send.
#[derive(Clone, Debug)]
pub struct SealedWork {
    pub submission: Signed<Submission>,
    pub envelope: Envelope,
}

impl Client {
    /// Takes the job with these terms, in this round, if it is used by the Unix time `expiry`. It is not sent.
    ///
    /// With no `payee`, the price goes where the terms say, or else to this account.
    pub async fn acceptance(
        &self,
        terms: &Terms,
        round: u32,
        payee: Option<Address>,
        expiry: u64,
    ) -> Result<Signed<Acceptance>, Error> {
        trust(terms.verifier == self.node().verifier, "the job has another verifier than this node")?;
        self.panel_of(terms).await?;
        let provider = self.address();
        let payee = payee.unwrap_or(if terms.payee.is_zero() { provider } else { terms.payee });
        let message = Acceptance { jobId: self.deployment().job_id(terms), provider, payee, round, expiry };
        Ok(Signed { signature: self.sign(&message).await?, message })
    }

    /// Takes a funded job, and waits until the chain has given it to this account.
    ///
    /// Unless you name a `payee`, it is this account: terms that would pay somebody else are refused. The terms' stake
    /// is locked in the payee's pot.
    pub async fn accept(&self, job: &Job, payee: Option<Address>) -> Result<Job, Error> {
        self.check_terms(job)?;
        let is_ours = |job: &Job| job.provider == Some(self.address());
        if is_ours(job) && job.state == State::Accepted {
            return Ok(job.clone());
        }
        let payee = payee.unwrap_or(self.address());
        let acceptance = self.acceptance(&job.terms, job.round, Some(payee), job.terms.deadline).await?;
        if job.state == State::Funded && job.pending.is_none() {
            self.make_room(&job.terms, payee).await?;
        }
        let request = Request::json(format!("/v1/jobs/{}/acceptance", job.id), &acceptance);
        self.until(self.call_for_job(job.id, request).await?, is_ours).await
    }

    /// Signs `work` for the job's next attempt, and encrypts it to the verifier and any arbiter. It sends no work.
    pub async fn seal(&self, job: &Job, work: &[u8]) -> Result<SealedWork, Error> {
        self.seal_with_key(job, work).await.map(|(sealed, ..)| sealed)
    }

    /// With the work's key, and those of the panel's members.
    pub(crate) async fn seal_with_key(
        &self,
        job: &Job,
        work: &[u8],
    ) -> Result<(SealedWork, WorkKey, Vec<SealingKey>), Error> {
        let message = Submission {
            jobId: job.id,
            provider: self.address(),
            payee: self.payee_of(job)?,
            round: job.round,
            attempt: job.attempts_used.saturating_add(1),
            content: sha256(work),
        };
        let members = self.panel_of(&job.terms).await?.into_iter().flat_map(|panel| panel.members);
        let members: Vec<_> = members.map(|member| member.sealing_key).collect();
        let readers = [&[self.node().sealing_key], &members[..]].concat();
        let (envelope, key) = sealed::seal_with_key(work, job.id, &readers, random_bytes())?;
        let submission = Signed { signature: self.sign(&message).await?, message };
        Ok((SealedWork { submission, envelope }, key, members))
    }

    /// Sends sealed work, and checks the verifier's acknowledgement. Keep that: it proves when the work came.
    pub async fn deliver(
        &self,
        SealedWork { submission, envelope }: &SealedWork,
    ) -> Result<Submitted, Error> {
        let sent = &submission.message;
        let (id, attempt, signature) = (sent.jobId, sent.attempt, submission.signature.bytes());
        let target = format!("/v1/jobs/{id}/submissions?attempt={attempt}&signature={signature}");
        let submitted: Submitted = self.call(Request::octets(target, envelope.to_bytes())).await?;
        trust(
            self.acknowledges(&submitted, id, sent.round, sent.content),
            "it took the work, and the verifier did not sign an acknowledgement of it",
        )?;
        Ok(submitted)
    }

    /// [`Client::seal`] and [`Client::deliver`]. Work that `job` shows as submitted already spends no second attempt.
    pub async fn submit(&self, job: &Job, work: &[u8]) -> Result<Submitted, Error> {
        match self.submitted(job, work) {
            Some(earlier) => Ok(earlier.clone()),
            None => self.deliver(&self.seal(job, work).await?).await,
        }
    }

    /// The job's submission of this very work, if the verifier has acknowledged one that still counts.
    pub fn submitted<'a>(&self, job: &'a Job, work: &[u8]) -> Option<&'a Submitted> {
        let content = sha256(work);
        job.submissions.iter().rfind(|submitted| {
            !matches!(submitted.state, SubmittedState::Superseded | SubmittedState::Dropped)
                && self.acknowledges(submitted, job.id, job.round, content)
        })
    }

    /// Lets each push to a branch submit work.
    pub async fn link(&self, job: &Job, repository: &str, branch: &str) -> Result<Link, Error> {
        let (provider, payee, source) =
            (self.address(), self.payee_of(job)?, format!("{repository}#{branch}"));
        let mandate = Mandate { jobId: job.id, provider, payee, round: job.round, source };
        let signature = self.authority(job, &mandate).await?.signature;
        let request = LinkRequest { repository: repository.into(), branch: branch.into(), signature };
        self.call(Request::json(format!("/v1/jobs/{}/link", job.id), &request)).await
    }

    /// Gives a job up. An open job reopens; any other is refunded.
    pub async fn abandon(&self, job: &Job) -> Result<(), Error> {
        let sent = self.decide(job, "abandonment", &Abandonment { jobId: job.id, round: job.round }).await?;
        let is_left = |now: &Job| now.round > job.round || now.state == State::Refunded;
        match self.until(sent, is_left).await {
            // Another provider may have taken it at once.
            Err(error) if error.kind() == Some(crate::ProblemKind::NotFound) => Ok(()),
            result => result.map(drop),
        }
    }

    pub(crate) fn payee_of(&self, job: &Job) -> Result<Address, Error> {
        self.check_terms(job)?;
        let is_held = job.state == State::Accepted && job.provider == Some(self.address());
        let consequence = match job.state {
            State::Funded => "it must be accepted first",
            State::Accepted => "only the provider who holds it can submit",
            _ => "it takes no work",
        };
        job.payee.filter(|_| is_held).ok_or(Error::WrongState { state: job.state, consequence })
    }

    fn acknowledges(&self, submitted: &Submitted, job_id: B256, round: u32, content: B256) -> bool {
        submitted.acknowledgement.as_ref().is_some_and(|Signed { message, signature }| {
            let hash = self.deployment().signing_hash(message);
            (message.jobId, message.provider, message.round, message.content, message.submittedAt)
                == (job_id, self.address(), round, content, submitted.submitted_at)
                && matches!(
                    Signature::by(self.node().verifier, hash, signature.bytes().clone()),
                    Signature::Key(_)
                )
        })
    }
}
