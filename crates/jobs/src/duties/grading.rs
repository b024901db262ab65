//! Grades a job's next submission and signs the verdict that the evidence gives.

use std::fs;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use alloy::primitives::B256;
use holdback_api::{Feedback, Finding, Outcome};
use holdback_protocol::digest::Digest;
use holdback_protocol::escrow::Verdict;
use holdback_protocol::evidence::Evidence;
use holdback_protocol::receipt::IssuerKey;
use holdback_protocol::sealed::{SealError, WorkKey};
use holdback_protocol::spec::Spec;
use holdback_protocol::trajectory::JobBinding;
use holdback_protocol::verdict::{Decision, decide, pinned_counts};

use crate::clock::{backoff_seconds, system_time};
use crate::denial::{DeskError, Result};
use crate::desk::Desk;
use crate::examiner::{Answer, KILLS_WORKERS, Question, files, machine_failed};
use crate::file::{Ended, Entry, Grading, JobFile, Posted};
use crate::stored::blob;
use crate::{causes, random_bytes};

/// About half a minute of tries. The provider can then push or submit again.
const FETCH_TRIES_MAX: u32 = 5;

/// Why a submission has no verdict yet. It has spent no attempt.
pub(super) enum Delay {
    Unfetched(String),
    Undecided(Finding),
    Desk(DeskError),
}

impl<E: Into<DeskError>> From<E> for Delay {
    fn from(error: E) -> Self {
        Self::Desk(error.into())
    }
}

/// For an answer that is not the one hoped for.
impl From<Answer> for Delay {
    fn from(answer: Answer) -> Self {
        Self::Undecided(answer.into_problem())
    }
}

impl Desk {
    pub(super) async fn grade(&self, id: B256) -> Result<()> {
        let Some(file) = self.file(id).await? else { return Ok(()) };
        let standing = file.standing();
        let (Some(index), Some(posted)) = (file.to_grade(&standing), &file.posted) else {
            return match (file.to_pursue(&standing), file.to_sweep()) {
                (_, Some(owner)) => self.sweep(file, owner).await,
                (Some(index), None) => self.pursue(file, index).await,
                (None, None) => Ok(()),
            };
        };
        let (mut entry, run) = (file.entries[index].clone(), file.entries[index].run.clone());
        let held = entry.held.clone();
        // By a newer push, or by the job's end.
        let is_overtaken = |file: &JobFile| file.to_grade(&file.standing()) != Some(index);
        let result = tokio::select! {
            result = self.decide_entry(&file, posted, &mut entry) => result,
            () = self.until_job(id, is_overtaken) => return Ok(()),
        };
        if let Err(delay) = result {
            entry = self.delayed(id, file.entries[index].clone(), delay);
        }
        // Whoever stores a verdict first has decided. Another is never sent. Nor is one whose draw the chain or a
        // slash has changed meanwhile, or that a review has overtaken.
        let store = |file: &mut JobFile| {
            let is_as_read = |stored: &Entry| stored.run == run && stored.held == held;
            if file.to_grade(&file.standing()) == Some(index) && is_as_read(&file.entries[index]) {
                file.entries[index] = entry.clone();
                if entry.verdict.is_some() {
                    file.start_afresh();
                }
            }
            Ok(())
        };
        self.change("verdict", file, store).await.map(drop)
    }

    pub(super) fn delayed(&self, id: B256, mut entry: Entry, delay: Delay) -> Entry {
        entry.tries += 1;
        entry.retry_at = system_time() + backoff_seconds(entry.tries);
        let (code, detail) = match delay {
            Delay::Unfetched(problem) => {
                entry.ended = (entry.tries >= FETCH_TRIES_MAX).then_some(Ended::Dropped);
                return Entry { note: Some(format!("The commit could not be fetched: {problem}")), ..entry };
            }
            Delay::Undecided(Finding { code, message, .. }) => (code, message),
            Delay::Desk(error) => ("machine_failed".into(), causes(&error)),
        };
        self.counters.undecided.fetch_add(1, Relaxed);
        if code == KILLS_WORKERS {
            tracing::error!(subject = %id, "this work keeps killing workers, and is parked as undecided");
            let note = "Grading this keeps killing the node's graders. It is undecided unless the operator tries again";
            return Entry { is_parked: true, note: Some(note.into()), ..entry };
        }
        tracing::error!(subject = %id, code, detail, "grading is undecided, and will be tried again");
        // The detail may quote the tests or the work, so only the operator reads it.
        Entry {
            note: Some(format!("The node could not grade this yet ({code}), and will try again")),
            ..entry
        }
    }

    async fn decide_entry(&self, file: &JobFile, posted: &Posted, entry: &mut Entry) -> Result<(), Delay> {
        if entry.is_unaudited() {
            let Some(evidence) = self.draw(file, posted, entry).await? else { return Ok(()) };
            let feedback = Feedback { left_out: evidence.left_out(), ..Feedback::default() };
            let key = self.open_entry(file.id, entry).await?.0;
            return self.sign(file, posted, entry, key, evidence, feedback).await;
        }
        if entry.held.is_some() {
            let Some((evidence, feedback)) = self.after_review(entry).await? else { return Ok(()) };
            let key = self.open_entry(file.id, entry).await?.0;
            return self.sign(file, posted, entry, key, evidence, feedback).await;
        }
        let folder = self.lay_out(posted.task).await?;
        if let Some(push) = entry.push().cloned() {
            self.fetch(file, entry, push, folder.path()).await?;
        }
        let key = self.lay_work(file.id, entry, folder.path()).await?;
        // The task's own timeout tells a pool when a worker hangs.
        let mut permissions = self.permissions(posted.author);
        permissions.test_seconds_max = permissions.test_seconds_max.min(posted.summary.test_seconds);
        match self.parts.examiner.ask(folder.path(), Question::Grade(permissions)).await {
            Answer::Graded { evidence, feedback, signoff } => {
                entry.signoff = signoff;
                self.counters.audits.fetch_add(entry.draw().is_some().into(), Relaxed);
                match self.judged(file, posted, entry, *evidence, feedback).await? {
                    Some((evidence, feedback)) => {
                        self.sign(file, posted, entry, key, evidence, feedback).await
                    }
                    None => Ok(()),
                }
            }
            other => Err(other.into()),
        }
    }

    async fn lay_work(&self, id: B256, entry: &Entry, folder: &Path) -> Result<WorkKey> {
        let (key, work) = self.open_entry(id, entry).await?;
        fs::write(folder.join(files::WORK), work)?;
        Ok(key)
    }

    /// Puts a question about a stored submission.
    pub(crate) async fn ask_about(
        &self,
        id: B256,
        posted: &Posted,
        entry: &Entry,
        question: Question,
    ) -> Result<Answer> {
        let folder = self.lay_out(posted.task).await?;
        self.lay_work(id, entry, folder.path()).await?;
        Ok(self.parts.examiner.ask(folder.path(), question).await)
    }

    async fn sign(
        &self,
        file: &JobFile,
        posted: &Posted,
        entry: &mut Entry,
        key: WorkKey,
        evidence: Evidence,
        mut feedback: Feedback,
    ) -> Result<(), Delay> {
        require_same_task(file, entry, &evidence)?;
        let (content, issuer) =
            (evidence.submission.0.into(), Some(IssuerKey::of(&self.parts.keys.receipts(posted.keys))));
        let mut evidence = Evidence { issuer, salt: Some(Digest(random_bytes())), ..evidence };
        let spec: Spec = self.require(blob::spec(file.terms.work)).await?;
        if let Some(run) = &entry.run {
            let Entry { provider, round, attempt, .. } = *entry;
            let job = JobBinding { job_id: file.id, provider, round, attempt };
            let recorded = self.open_run(file.id, run).await?.recorded(entry.draw());
            // An arbiter holds the verdict to this too, and would slash the node for it.
            recorded
                .check(&spec, &file.terms, job, &evidence)
                .map_err(|flaw| undecided("run_unsound", flaw))?;
            evidence.trajectory = Some(recorded.into());
        }
        let verdict = decide(&spec, &evidence);
        if entry.run.is_some() || evidence.judgement.is_some() {
            // The grader has seen neither the run's calls nor the judges' findings.
            feedback.message.clone_from(&verdict.reason.message);
        }
        let (passed, counter) = match verdict.verdict {
            Decision::Pass => (true, &self.counters.passes),
            Decision::Fail => (false, &self.counters.fails),
            Decision::Undecided => return Err(undecided("undecided", verdict.reason.message)),
        };
        let wrapped =
            if passed { key.wrap(file.id, &posted.delivery_key, random_bytes()) } else { Ok(Vec::new()) };
        let message = Verdict {
            jobId: file.id,
            provider: entry.provider,
            round: entry.round,
            attempt: entry.attempt,
            passed,
            submission: content,
            submittedAt: entry.submitted_at,
            evidence: evidence.digest().0.into(),
            wrappedKey: wrapped
                .map_err(|error: SealError| undecided("key_invalid", error.to_string()))?
                .into(),
        };
        let tests = pinned_counts(&spec, &evidence);
        (entry.outcome, entry.note) =
            (Some(Outcome { verdict: verdict.verdict, reason: verdict.reason.code, tests }), None);
        self.keep(blob::grading(message.evidence), &Grading { entry: entry.clone(), evidence, feedback })
            .await?;
        entry.verdict = Some(self.parts.keys.sign(self.deployment(), message));
        counter.fetch_add(1, Relaxed);
        Ok(())
    }
}

pub(super) fn undecided(code: &str, message: String) -> Delay {
    Delay::Undecided(Finding { code: code.into(), ..machine_failed(message) })
}

pub(super) fn require_same_task(file: &JobFile, entry: &Entry, evidence: &Evidence) -> Result<(), Delay> {
    if evidence.spec.0 == file.terms.work && entry.content == Some(evidence.submission.0.into()) {
        return Ok(());
    }
    let message = "The task no longer pins as it did: this machine's tools have changed";
    Err(undecided("environment_changed", message.into()))
}
