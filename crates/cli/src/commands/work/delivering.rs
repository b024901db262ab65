//! Submits work that has passed here, and takes in its verdict.

use std::time::Duration;

use anyhow::Context;
use holdback_api::{Job, Submitted};
use holdback_client::{Attested, Error, ProblemKind};
use holdback_harness::{files, read_extract, read_key};
use holdback_jobs::examiner::told;
use holdback_protocol::escrow::State;
use holdback_protocol::verdict::Decision;

use super::choosing::is_held;
use super::memory::Stage;
use super::report::{Outcome, Report};
use super::taking::calls_unmet;
use super::worker::{Turn, Worker};
use crate::commands::job::{share_of, submit};
use crate::layout::{tally, words};
use crate::remote::evidence::Evidence;
use crate::remote::ids::short;
use crate::remote::saved;
use crate::terminal;
use crate::typed::utc;

/// After this the other jobs have their turn.
pub(super) const VERDICT_WAIT_MAX: Duration = Duration::from_secs(600);

impl Worker<'_> {
    pub(super) async fn deliver(&mut self, job: Job, is_claimed: bool) -> anyhow::Result<Turn> {
        let (id, patch) = (job.id, self.memory.patch(job.id)?);
        let is_late = job.until.is_some_and(|due| self.client.now() > due);
        let submitted = match self.client.submitted(&job, &patch) {
            Some(earlier) => earlier.clone(),
            None if is_late || !is_held(&self.client, &job) || job.round != self.memory.of(id).round => {
                return Ok(self.end(
                    &job,
                    Outcome::Lost,
                    "The job moved on before the work had a verdict".into(),
                ));
            }
            None if !is_claimed => submit::send(&self.client, &job, &patch).await?,
            None if self.arguments.no_attest => {
                if Evidence::of(id)?.claimed()?.is_none() {
                    return self.do_without_claim(&job, "--no-attest is given".into());
                }
                // The node may have the claim, and would take the same work for it.
                let why = "its claim may be lodged already. Send that without --no-attest, or use `holdback job abandon`";
                anyhow::bail!(Error::WrongState { state: job.state, consequence: why });
            }
            None => match self.claim(&job, &patch).await {
                Err(error) if error.downcast_ref().is_some_and(is_claim_refused) => {
                    return self.do_without_claim(&job, format!("the node refused the claim: {error}"));
                }
                sent => sent?,
            },
        };
        saved::keep_acknowledgement(id, &submitted)?;
        terminal::progress(&format!("Waiting for the verdict on job {}", short(id)));
        match tokio::time::timeout(VERDICT_WAIT_MAX, self.client.verdict(id, submitted.number)).await {
            Ok(decided) => {
                let (job, submitted) = decided?;
                self.hear(&job, submitted).await
            }
            Err(_) => Ok(Turn::Waiting),
        }
    }

    /// All is saved first, and sent again as it was: the claim's keys open only with its own envelope.
    async fn claim(&self, job: &Job, patch: &[u8]) -> anyhow::Result<Submitted> {
        let folder = self.memory.of(job.id).runs.last().context("The job's run is not recorded")?;
        let unreadable = || format!("Could not read the run in {}", folder.display());
        let (extract, key) =
            (read_extract(folder).with_context(unreadable)?, read_key(folder).with_context(unreadable)?);
        let body = folder.join(files::BODY);
        let evidence = self.memory.evidence(job.id)?.with_context(unreadable)?;
        let kept = Evidence::of(job.id)?;
        let (sealed, claim) = match kept.claimed()?.filter(|(_, claim)| claim.extract == extract) {
            Some(earlier) => earlier,
            None => {
                let run = Attested { evidence: &evidence, extract: &extract, key: &key, body: &body };
                let (sealed, claim) = self.client.seal_attested(job, patch, &run).await?;
                kept.keep_claim(&sealed, patch, &claim, &body)?;
                (sealed, claim)
            }
        };
        Ok(self.client.deliver_attested(&sealed, &claim, &body).await?)
    }

    fn do_without_claim(&mut self, job: &Job, why: String) -> anyhow::Result<Turn> {
        Evidence::of(job.id)?.forget_claim();
        let has_calls = job.task.as_ref().is_some_and(|task| !task.run.calls.is_empty());
        let stage = match has_calls {
            true => Stage::Leaving(calls_unmet(&why)),
            false => Stage::Ready { is_claimed: false },
        };
        self.memory.note(job.id, |job| (job.stage, job.doubt) = (stage, Some(why))).map(|()| Turn::Onward)
    }

    async fn hear(&mut self, job: &Job, submitted: Submitted) -> anyhow::Result<Turn> {
        let Some(verdict) = submitted.outcome else {
            let why = submitted.note.unwrap_or_else(|| format!("the job is {}", job.state));
            return Ok(self.end(job, Outcome::Lost, format!("The work got no verdict: {why}")));
        };
        submit::keep_receipt(&self.client, job).await?;
        if verdict.verdict == Decision::Pass {
            let wait = job.until.filter(|_| job.state == State::Passed);
            let wait = wait.map(|end| format!(". The price waits until {}", utc(end))).unwrap_or_default();
            return Ok(self.end(job, Outcome::Passed, tally(verdict.tests) + &wait));
        }
        let mut feedback = self.client.feedback(job.id, submitted.number).await?;
        feedback.message =
            format!("{} ({}: {})", feedback.message, words(verdict.reason), tally(verdict.tests));
        if !is_held(&self.client, job) {
            let was_claimed = self.memory.of(job.id).stage == Stage::Ready { is_claimed: true };
            let risk = ". Its claim may be challenged, and the stake slashed: `holdback job disclose` then gives the panel your side";
            return Ok(self.end(
                job,
                Outcome::Failed,
                feedback.message + if was_claimed { risk } else { "" },
            ));
        }
        terminal::progress(&format!("The verifier failed it: {}", feedback.message));
        self.memory.note(job.id, |job| job.stage = Stage::Failed(told(&feedback))).map(|()| Turn::Onward)
    }

    fn end(&self, job: &Job, outcome: Outcome, why: String) -> Turn {
        let own = job.submissions.iter().rev().filter(|it| it.provider == self.client.address());
        let verdict = own.filter_map(|submitted| submitted.outcome.clone()).next();
        // A buyer may approve work that has no verdict.
        let is_paid =
            matches!(job.state, State::Passed | State::Paid) && job.provider == Some(self.client.address());
        let earned =
            Some(share_of(&job.terms)).filter(|_| is_paid && !job.is_clawed_back()).unwrap_or_default();
        Turn::Ended(
            Report { verdict, earned, ..Report::of(job.id, self.memory.of(job.id), outcome, why) }.into(),
        )
    }
}

fn is_claim_refused(error: &Error) -> bool {
    matches!(error.kind(), Some(ProblemKind::Invalid | ProblemKind::TooLarge))
        || error.code() == "not_attested"
}
