//! A verifier with no store and no sealing, for parties in its own process: it funds, takes a submission, signs its
//! verdict, settles, and issues the receipt. Strangers need the [`crate::Desk`].

use alloy::primitives::Address;
use alloy::providers::Provider;
use holdback_chain::{Call, Escrow, Mined, inspect};
use holdback_protocol::digest::Digest;
use holdback_protocol::escrow::{self, Deployment, State, Submission, Terms};
use holdback_protocol::evidence::Evidence;
use holdback_protocol::receipt::{
    self, Accepted, Algorithm, Attempt, Cause, Issuer, IssuerKey, Receipt, Settlement, Signature, Signed,
    SigningKey,
};
use holdback_protocol::spec::Spec;
use holdback_protocol::task::Pay;
use holdback_protocol::verdict::{Decision, Verdict, decide};

use crate::confirm::inclusion;
use crate::policy::grading_time;
use crate::{Delivery, Error, FitTask, Job, Order, Party, Policy, random_bytes, system_time};

/// Acts as the verifier of jobs on one escrow. The provider's wallet pays the gas.
pub struct Verifier<P> {
    provider: P,
    escrow: Escrow<P>,
    signer: Party,
    issuer: Issuer,
    issuer_key: SigningKey,
}

/// One attempt, decided and recorded on the chain.
#[derive(Clone, Debug)]
pub struct Settled {
    pub verdict: Verdict,
    /// The signed envelope, as it is saved.
    pub receipt: String,
}

impl<P: Provider + Clone> Verifier<P> {
    /// `signer` signs verdicts and earns the fees; `issuer_key` signs receipts.
    pub async fn connect(
        provider: P,
        escrow: Address,
        signer: Party,
        issuer_key: SigningKey,
    ) -> Result<Self, Error> {
        let escrow = Escrow::connect(provider.clone(), escrow).await?;
        let key = IssuerKey::of(&issuer_key);
        let endorsement = Some(signer.sign(escrow.deployment(), key.endorsement()).signature);
        let issuer = Issuer { algorithm: Algorithm::Ed25519, key, endorsement };
        Ok(Self { provider, escrow, signer, issuer, issuer_key })
    }

    pub fn address(&self) -> Address {
        self.signer.address()
    }

    pub fn deployment(&self) -> &Deployment {
        self.escrow.deployment()
    }

    /// Terms for the parties to sign, with the deadline counted from now.
    pub async fn propose(
        &self,
        task: &FitTask,
        pay: &Pay,
        buyer: Address,
        provider: Address,
    ) -> Result<Terms, Error> {
        let spec = task.grader().spec();
        let terms = Terms {
            work: spec.digest().0.into(),
            salt: random_bytes().into(),
            buyer,
            provider,
            verifier: self.address(),
            price: pay.price.units(),
            verifierFee: pay.fee.unwrap_or(Policy::default().fee).units(),
            attempts: pay.attempts,
            deadline: self.now().await?.saturating_add(pay.deadline_seconds.into()),
            gradingTime: grading_time(spec),
            ..Terms::default()
        };
        terms.validate().map_err(holdback_chain::Error::from)?;
        Ok(terms)
    }

    /// Locks the buyer's deposit and gives the job to its provider, in one transaction.
    pub async fn fund(&self, spec: &Spec, order: Order) -> Result<Job, Error> {
        let Order { terms, consent, acceptance } = order;
        if terms.verifier != self.address() {
            return Err(Error::WrongTerms("another verifier"));
        } else if terms.work != spec.digest().0 {
            return Err(Error::WrongTerms("another task"));
        }
        let call = Call::Fund { consent: consent.clone(), acceptance: Some(acceptance.clone()) };
        let mined = self.escrow.relay(&terms, &call).await?;
        let (message, signature) = (acceptance.message, acceptance.signature.bytes());

        // The escrow took these bytes whatever kind the parties called them; the receipt must have the true one.
        let deployment = self.deployment();
        let signature = Signature::by(message.provider, deployment.signing_hash(&message), signature.clone());
        Ok(Job {
            id: deployment.job_id(&terms),
            spec: spec.clone(),
            consent: consent.classified(deployment, &terms),
            accepted: Accepted { message, signature: Some(signature), included: inclusion(&mined) },
            state: State::Accepted,
            attempt: None,
            gas_used: mined.gas_used,
            terms,
        })
    }

    /// Takes `work` for the job's next attempt, if its provider signed it and it is in time.
    pub async fn receive(
        &self,
        job: &Job,
        submission: Signed<Submission>,
        work: &[u8],
    ) -> Result<Delivery, Error> {
        let Signed { message, signature } = submission;
        if job.state != State::Accepted {
            return Err(Error::Closed(job.state));
        } else if message != job.next_submission(Digest::of(work)) {
            return Err(Error::WrongSubmission);
        }
        let submitted_at = self.now().await?;
        let hash = self.deployment().signing_hash(&message);
        let signature = Signature::by(message.provider, hash, signature.bytes().clone());
        if !matches!(signature, Signature::Key(_))
            && !inspect::account_accepts(&self.provider, message.provider, hash, signature.bytes(), None)
                .await?
        {
            return Err(Error::WrongSubmission);
        }
        match submitted_at.saturating_sub(job.terms.due(job.accepted.included.time)) {
            0 => Ok(Delivery { submission: Signed { message, signature }, submitted_at }),
            seconds => Err(Error::Late(seconds)),
        }
    }

    /// Signs the verdict that `evidence` gives and has the escrow apply it. An undecided one moves no money.
    pub async fn settle(
        &self,
        job: &mut Job,
        delivery: &Delivery,
        evidence: Evidence,
    ) -> Result<Settled, Error> {
        let submission = &delivery.submission.message;
        if evidence.spec.0 != job.terms.work || evidence.submission.0 != submission.content {
            return Err(Error::WrongEvidence);
        }
        let evidence = Evidence { issuer: Some(self.issuer.key), ..evidence };
        let verdict = decide(&job.spec, &evidence);
        let passed = match verdict.verdict {
            Decision::Pass => true,
            Decision::Fail => false,
            Decision::Undecided => return Err(Error::Undecided(verdict.reason.message)),
        };
        let message = escrow::Verdict {
            jobId: submission.jobId,
            provider: submission.provider,
            round: submission.round,
            attempt: submission.attempt,
            passed,
            submission: submission.content,
            submittedAt: delivery.submitted_at,
            evidence: evidence.digest().0.into(),
            wrappedKey: Default::default(),
        };
        let signed = self.signer.sign(self.deployment(), message);
        let mined = self.escrow.settle(&job.terms, &signed.message, signed.signature.bytes()).await?;

        job.state = job.terms.state_after(&signed.message);
        let (submission, included) = (delivery.submission.clone(), Some(inclusion(&mined)));
        job.attempt = Some(Attempt::new(&job.spec, submission, evidence, signed, included));
        Ok(Settled { verdict, receipt: self.record(job, Cause::Verdict, &mined) })
    }

    /// Returns the rest of an undecided job's deposit once its grading time is over. The result is the receipt.
    pub async fn expire(&self, job: &mut Job) -> Result<String, Error> {
        let mined = self.escrow.refund(&job.terms).await?;
        Ok(self.record(job, Cause::Expiry, &mined))
    }

    /// The payouts come from the chain's event, so that `verify` holds the contract against the terms.
    fn record(&self, job: &mut Job, cause: Cause, mined: &Mined) -> String {
        let (state, payouts) = mined.ended().unzip();
        job.state = state.unwrap_or(job.state);
        job.gas_used += mined.gas_used;
        let (state, attempts_used) = (job.state, job.attempts_used());
        let receipt = Receipt {
            issuer: self.issuer.clone(),
            deployment: self.deployment().clone(),
            job_id: job.id,
            terms: job.terms.clone(),
            spec: job.spec.clone(),
            consent: job.consent.clone(),
            acceptance: Some(job.accepted.clone()),
            attempt: job.attempt.clone(),
            settlement: Settlement { cause, state, attempts_used, payouts, included: inclusion(mined) },
        };
        receipt::seal(receipt.without_repeats(), &self.issuer_key)
    }

    /// An idle chain's newest block is behind our clock, and a test chain's may be ahead of it.
    async fn now(&self) -> Result<u64, Error> {
        Ok(self.escrow.block_time().await?.max(system_time()))
    }
}
