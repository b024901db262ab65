//! What the chain says of a decided or disputed job. It is all that an examination takes on trust.

use alloy::primitives::{Address, B256};
use alloy::providers::Provider;
use alloy::sol_types::SolStruct;
use holdback_chain::index::Indexer;
use holdback_chain::{Call, Case, Deployed, Error, Escrow, Event};
use holdback_protocol::escrow::{Deployment, Panel, State, Subject, Terms, Verdict};
use holdback_protocol::receipt::Inclusion;
use holdback_protocol::trajectory::JobBinding;

pub struct Record {
    pub deployment: Deployment,
    pub terms: Terms,
    pub panel: Panel,
    pub provider: Address,
    /// What is disputed, or could be.
    pub subject: Subject,
    pub case: Option<Case>,
    /// When the case was opened, or else when the verdict counted. Times are Unix seconds.
    pub since: u64,
    /// The attempt at issue. In a hold, it is the next.
    pub(super) attempt: JobBinding,
    /// In a hold, the digest of the lot that the verifier committed that attempt to.
    pub(super) committed: Option<(B256, Inclusion)>,
    deployed: Deployed,
    /// The newest block's time. No clock of this machine's may make evidence late.
    now: u64,
    /// Hashes of the messages that may be the verdict on the disputed work, each with its block's time.
    counted: Vec<(B256, u64)>,
    /// Verdicts in those transactions' inputs. One may be a decoy.
    sent: Vec<Verdict>,
}

impl Record {
    /// None if the job has no case, and no verdict that could lead to one.
    pub async fn read(
        chain: &impl Provider,
        deployed: &Deployed,
        terms: &Terms,
    ) -> Result<Option<Self>, Error> {
        let (deployment, id) = (&deployed.deployment, deployed.deployment.job_id(terms));
        let Some(panel) = holdback_chain::panel(chain, deployed, terms.arbiter).await? else {
            return Ok(None);
        };
        let escrow = Escrow::connect(chain, deployment.escrow).await?;
        let (job, case) = (escrow.job(id).await?, holdback_chain::case(chain, deployment, terms).await?);
        let before_window = |end: u64| end.saturating_sub(terms.window.into());
        let (subject, since) = match (case, job.state) {
            (Some(case), _) => (case.subject, case.until.saturating_sub(panel.ruling_time.into())),
            (None, State::Passed) => (Subject::Pass, before_window(job.until)),
            (None, State::Failed) => (Subject::Fail, before_window(job.until)),
            (None, _) => match holdback_chain::revocable_until(chain, deployment, id).await? {
                Some(end) => (Subject::Pass, before_window(end)),
                None => return Ok(None),
            },
        };
        let (states, earliest): (&[State], _) = match subject {
            Subject::Pass => (&[State::Passed, State::Paid], before_window(since)),
            Subject::Fail => (&[State::Failed], before_window(since)),
            Subject::Hold => (&[State::Accepted], since.saturating_sub(Terms::DISPUTABLE_TIME_MAX)),
        };
        let (provider, mut counted, mut sent) = (job.provider.unwrap_or_default(), Vec::new(), Vec::new());
        for mined in holdback_chain::history(chain, deployed, id, earliest).await? {
            counted.extend(mined.events.iter().filter_map(|event| match *event {
                Event::Moved { job_id, state, message } if job_id == id && states.contains(&state) => {
                    Some((message?, mined.block_time))
                }
                _ => None,
            }));
            let input = Indexer::new(chain, Vec::new(), 1).input(mined.tx_hash).await?;
            sent.extend(Call::find(deployment, id, provider, &input).into_iter().filter_map(|found| {
                match found {
                    (_, Call::Settle(verdict)) => Some(verdict.message),
                    _ => None,
                }
            }));
        }
        // Taken for the verifier's silence, an endpoint's gap would cost it its stake.
        if counted.is_empty() && subject != Subject::Hold {
            return Err(Error::Nonsense("it has no log of the job's verdict".into()));
        }
        let (deployment, terms, now) = (deployment.clone(), terms.clone(), escrow.block_time().await?);
        let attempt = job.attempts_used.saturating_add((subject == Subject::Hold).into());
        let attempt = JobBinding { job_id: id, provider, round: job.round, attempt };
        let (deployed, committed) = (deployed.clone(), None);
        let mut record = Self {
            deployment,
            terms,
            panel,
            provider,
            subject,
            case,
            since,
            attempt,
            committed,
            deployed,
            now,
            counted,
            sent,
        };
        if subject == Subject::Hold {
            record.committed = record.commitment(chain).await?;
        }
        Ok(Some(record))
    }

    /// It searches the job's whole life, which is slow on a public endpoint.
    pub(super) async fn commitment(&self, chain: &impl Provider) -> Result<Option<(B256, Inclusion)>, Error> {
        let since = self.since.saturating_sub(Terms::DISPUTABLE_TIME_MAX);
        holdback_chain::commitment(chain, &self.deployed, self.job_id(), since).await
    }

    pub fn job_id(&self) -> B256 {
        self.deployment.job_id(&self.terms)
    }

    /// Halfway through the time for a ruling, if there is a case.
    pub fn evidence_due(&self) -> Option<u64> {
        self.case.map(|case| case.until.saturating_sub((self.panel.ruling_time / 2).into()))
    }

    pub(super) fn is_evidence_due(&self) -> bool {
        self.evidence_due().is_some_and(|due| self.now > due)
    }

    /// The digest of the work that a hold commits to.
    pub(super) fn held(&self) -> Option<B256> {
        self.case.filter(|case| case.subject == Subject::Hold).map(|case| case.grounds)
    }

    pub(super) fn has_grounds(&self) -> bool {
        self.case.is_some_and(|case| case.subject != Subject::Hold && !case.grounds.is_zero())
    }

    /// The verdict that the escrow counted on the disputed work, and when. `offered` helps where a contract sent it
    /// from an input that does not show it.
    pub(super) fn disputed_verdict<'a>(
        &'a self,
        offered: impl Iterator<Item = &'a Verdict>,
    ) -> Option<(Verdict, u64)> {
        let is_on_the_work = |verdict: &&Verdict| {
            verdict.provider == self.provider && self.held().is_none_or(|held| held == verdict.submission)
        };
        let counted = self.sent.iter().chain(offered).filter(is_on_the_work).filter_map(|verdict| {
            let hash = verdict.eip712_hash_struct();
            Some((verdict.clone(), self.counted.iter().find(|(message, _)| *message == hash)?.1))
        });
        counted.max_by_key(|(verdict, _)| verdict.attempt)
    }

    /// When the work was graded, or would have been. The time of submission is the verifier's word, so it is bounded.
    pub(super) fn graded_between(&self, verdict: Option<&(Verdict, u64)>) -> (u64, u64) {
        let held = self.committed.map_or(self.since, |(_, included)| included.time);
        verdict.map_or((held, held), |&(ref verdict, counted)| {
            (
                verdict.submittedAt.clamp(counted.saturating_sub(self.terms.gradingTime.into()), counted),
                counted,
            )
        })
    }
}
