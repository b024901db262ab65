//! Holds a sample of workers' answers against other workers'.

use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use holdback_protocol::digest::Digest;
use holdback_protocol::evidence::Evidence;
use holdback_protocol::spec::Spec;
use holdback_protocol::verdict::decide;
use holdback_queue::WorkerKey;

use super::{Opinion, Pool, Silence, Workers};
use crate::examiner::{Answer, Question};
use crate::stored::{self, blob};
use crate::{Roster, random_bytes, system_time};

/// How many workers may be asked one question.
const ASKED_MAX: usize = 5;

/// What two workers must agree on. Walls and timing may differ between honest machines.
#[derive(Clone, Copy, PartialEq)]
enum Gist {
    /// The worker's machine failed, and another's may not.
    Failure,
    /// No money moves by it. A pin is made again in every grading.
    Harmless,
    /// The task pins otherwise with this worker's tools.
    OtherSpec(Digest),
    Finding(Digest),
}

impl<W: Workers> Pool<W> {
    /// The first answer that says anything, unless it is drawn or doubted: then the first that a second worker gives too.
    pub(super) async fn believed(&self, folder: &Path, question: &Question) -> Result<Opinion, Silence> {
        let mut heard = Vec::new();
        let believed = self.hear(folder, question, &mut heard).await;
        let is_dispute = heard.len() > 1 || (believed.is_ok() && !heard.is_empty());
        if is_dispute {
            self.state.disagreements.fetch_add(1, Relaxed);
            // Work that passes by chance can make honest workers disagree, so none is dismissed for it.
            for (Opinion { worker, .. }, _) in &heard {
                tracing::error!(%worker, "another worker contradicts this one, whose answers are now all checked");
                Roster::change(&self.store, |roster| roster.doubt(*worker, system_time())).await?;
            }
            self.follow_roster().await?;
        }
        believed
    }

    /// Leaves in `heard` the opinions that nobody seconded.
    async fn hear(
        &self,
        folder: &Path,
        question: &Question,
        heard: &mut Vec<(Opinion, Gist)>,
    ) -> Result<Opinion, Silence> {
        let (mut asked, mut failure) = (Vec::new(), None);
        while asked.len() < ASKED_MAX && (asked.is_empty() || self.has_other_than(&asked, !heard.is_empty()))
        {
            let next = match self.opinion(folder, question, asked.clone()).await {
                Ok(next) => next,
                Err(silence) if asked.is_empty() => return Err(silence),
                // Work that one worker has lived through is not parked.
                Err(_) => break,
            };
            asked.push(next.worker);
            let gist = self.gist(question, &next.answer).await?;
            if gist == Gist::Failure || (gist == Gist::Harmless && !heard.is_empty()) {
                // A broken machine fails quickly, and so would draw most of the tickets.
                tracing::warn!(worker = %next.worker, "a worker could not grade");
                failure = Some(next);
                continue;
            } else if heard.is_empty() && !self.needs_a_second(question, next.worker, gist) {
                return Ok(next);
            }
            self.state.regradings.fetch_add(u64::from(!heard.is_empty()), Relaxed);
            if let Some(seconded) = heard.iter().position(|(_, earlier)| *earlier == gist) {
                return Ok(heard.remove(seconded).0);
            }
            heard.push((next, gist));
        }
        let unseconded =
            Silence::Failed("an answer needs a second worker's, and none has given the same".into());
        failure.filter(|_| heard.is_empty()).ok_or(unseconded)
    }

    /// The lot is cast only once the first has answered, and no worker can tell a second grading from a first.
    fn needs_a_second(&self, question: &Question, worker: WorkerKey, gist: Gist) -> bool {
        let lot = random_bytes()[..6].iter().fold(0.0, |lot, byte| (lot + f64::from(*byte)) / 256.0);
        // A replay's finding slashes or clears a provider.
        let is_drawn = lot < self.regrade_rate.get() || matches!(question, Question::Replay(_));
        let roster = self.roster();
        match gist {
            Gist::Harmless => false,
            _ if roster.doubts(worker) => true,
            _ if roster.workers.len() == 1 => {
                self.state.regradings_skipped.fetch_add(is_drawn.into(), Relaxed);
                false
            }
            other => is_drawn || matches!(other, Gist::OtherSpec(_)),
        }
    }

    /// For a check, one that is admitted is waited for. It may be starting.
    fn has_other_than(&self, asked: &[WorkerKey], is_a_check: bool) -> bool {
        let admitted = || self.roster().workers.iter().map(|worker| worker.key).collect();
        let workers: Vec<WorkerKey> = if is_a_check { admitted() } else { self.dispatcher.present() };
        workers.iter().any(|worker| !asked.contains(worker))
    }

    async fn gist(&self, question: &Question, answer: &Answer) -> Result<Gist, Silence> {
        // The run's calls and the judges' findings are added later, so the verdict alone would be the same for all work.
        let of_grading = |spec: &Spec, it: &Evidence| {
            let verdict = decide(spec, it);
            let found = (spec.digest(), it.submission, &it.changes, verdict.verdict, verdict.patch_passes());
            Gist::Finding(Digest::of_json(&found))
        };
        Ok(match (question, answer) {
            (_, Answer::Graded { evidence, .. }) => {
                let pinned = self.blobs.get(blob::spec(evidence.spec.0.into())).await?;
                let pinned = pinned.map(stored::decode).transpose()?;
                pinned.map_or(Gist::OtherSpec(evidence.spec), |spec| of_grading(&spec, evidence))
            }
            (_, Answer::Checked { spec, evidence, .. }) => of_grading(spec, evidence),
            (_, Answer::Inspected(changes)) => Gist::Finding(Digest::of_json(changes)),
            (_, Answer::Replayed(trial)) => Gist::Finding(Digest::of_json(&trial.refutes_claim())),
            (Question::Pin(_), Answer::Pinned { .. }) => Gist::Harmless,
            // Only these two may meet a task that is at fault.
            (Question::Pin(_) | Question::Check(_), Answer::Problems(problems))
                if !problems.iter().any(|problem| problem.is_of_the_machine()) =>
            {
                Gist::Harmless
            }
            _ => Gist::Failure,
        })
    }
}
