//! Has workers answer the questions that need a task's tools, and holds a sample of their answers against each other.

use std::fs;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use alloy::primitives::Address;
use futures_util::future::BoxFuture;
use holdback_api::Finding;
use holdback_protocol::digest::Digest;
use holdback_protocol::evidence::Evidence;
use holdback_protocol::spec::Spec;
use holdback_protocol::verdict::decide;
use holdback_queue::{Dispatcher, LinkError, Outcome, Shunned, WorkerKey};
use holdback_store::{Blobs, Store};
use holdback_trust::Chance;
use tempfile::TempDir;

use super::subprocess::{ANSWER, KILLED};
use super::worker::{QUESTION, RETURNED, SENT, WorkersAnswer};
use super::{Answer, Examiner, Question, Subprocess, files, machine_failed};
use crate::stored::{self, blob};
use crate::{Roster, causes, random_bytes, system_time};

/// The code of a question that is not to be asked again unless an operator says so.
pub(crate) const KILLS_WORKERS: &str = "kills_workers";
/// A job that is merely unlucky, as in a rolling restart, must not be parked.
const DEATHS_MAX: usize = 4;
const SENDINGS_MAX: usize = 20;
/// Room for a receipt's worth of tests, with their messages.
const ANSWER_BYTES_MAX: u64 = 256 << 20;
const ROSTER_POLL: Duration = Duration::from_secs(1);
const WORKERS_MAX: usize = 255;

pub struct Pool {
    pub dispatcher: Dispatcher,
    /// For the questions that run nothing of the task's, and for agents, whose keys stay here.
    pub local: Subprocess,
    pub store: Store,
    pub blobs: Blobs,
    pub verifier: Address,
    pub regrade_rate: Chance,
    pub state: PoolState,
}

/// The counts are since this process started.
#[derive(Default)]
pub struct PoolState {
    roster: Mutex<Roster>,
    pub deaths: AtomicU64,
    pub regradings: AtomicU64,
    pub regradings_skipped: AtomicU64,
    pub disagreements: AtomicU64,
}

struct Opinion {
    worker: WorkerKey,
    answer: Answer,
    /// What a second worker must find too. None if nothing rests on the answer.
    gist: Option<Digest>,
    folder: TempDir,
}

enum Silence {
    Nobody,
    KillsWorkers,
    Failed(String),
}

impl<E: std::error::Error + 'static> From<E> for Silence {
    fn from(error: E) -> Self {
        Self::Failed(causes(&error))
    }
}

impl Examiner for Pool {
    fn ask<'a>(&'a self, folder: &'a Path, question: Question) -> BoxFuture<'a, Answer> {
        if !question.is_for_workers() {
            return self.local.ask(folder, question);
        }
        Box::pin(async move {
            let problem = |code: &str, message| Finding { code: code.into(), ..machine_failed(message) };
            self.answer(folder, &question).await.unwrap_or_else(|silence| {
                Answer::Problems(vec![match silence {
                    Silence::Nobody => problem("no_grader", "The node has no grader that can take this"),
                    Silence::KillsWorkers => {
                        problem(KILLS_WORKERS, "Each grader that took this has died of it")
                    }
                    Silence::Failed(error) => {
                        tracing::error!(error, "no answer of a worker's can be used");
                        problem("machine_failed", "The node's graders gave no answer that it can use")
                    }
                }])
            })
        })
    }

    /// One more than the workers, so that none waits. The rest stay in the store, where buyers take turns.
    fn places(&self) -> Option<usize> {
        Some(self.dispatcher.present().len().min(WORKERS_MAX) + 1)
    }
}

impl Pool {
    pub const PLACES_MAX: usize = WORKERS_MAX + 1;

    /// Answers workers and follows the roster. It returns only if the queue has failed for good.
    pub async fn serve(&self) -> Result<(), LinkError> {
        let following = async {
            loop {
                tokio::time::sleep(ROSTER_POLL).await;
                if let Err(error) = self.follow_roster().await {
                    tracing::warn!(duty = "reading the roster", error = causes(&error), "will try again");
                }
            }
        };
        tokio::select! {
            ended = self.dispatcher.serve() => ended,
            ended = following => ended,
        }
    }

    pub async fn follow_roster(&self) -> Result<(), crate::DeskError> {
        let roster = Roster::read(&self.store).await?;
        self.dispatcher.admit(roster.workers.iter().map(|worker| worker.key).collect());
        *self.state.roster.lock().unwrap_or_else(PoisonError::into_inner) = roster;
        Ok(())
    }

    async fn answer(&self, folder: &Path, question: &Question) -> Result<Answer, Silence> {
        fs::write(folder.join(QUESTION), stored::encode(question))?;
        let mut first = self.opinion(folder, question, Vec::new()).await?;
        // One broken machine fails quickly, and so would draw most of the tickets.
        if first.blames_its_machine(question) && self.has_other_than(&[first.worker]) {
            tracing::warn!(worker = %first.worker, "a worker could not grade, so another tries");
            first = self.opinion(folder, question, vec![first.worker]).await?;
        }
        let Opinion { answer, folder: own, .. } = self.checked(first, folder, question).await?;
        if let Answer::Pinned { .. } = answer {
            fs::rename(own.path().join(files::BASE), folder.join(files::BASE))?;
        }
        Ok(answer)
    }

    /// The lot is cast only now, and no worker can tell a second grading from a first.
    async fn checked(&self, first: Opinion, folder: &Path, question: &Question) -> Result<Opinion, Silence> {
        let is_doubted =
            self.state.roster.lock().unwrap_or_else(PoisonError::into_inner).doubts(first.worker);
        let lot = random_bytes()[..6].iter().fold(0.0, |lot, byte| (lot + f64::from(*byte)) / 256.0);
        if first.gist.is_none() || !(is_doubted || lot < self.regrade_rate.get()) {
            return Ok(first);
        }
        let mut opinions = vec![first];
        let mut asked = vec![opinions[0].worker];
        while opinions.len() < 3 && self.has_other_than(&asked) {
            let next = match self.opinion(folder, question, asked.clone()).await {
                Err(Silence::Nobody) => break,
                next => next?,
            };
            asked.push(next.worker);
            if next.gist.is_none() {
                continue;
            }
            self.state.regradings.fetch_add(1, Relaxed);
            if let Some(seconded) = opinions.iter().position(|earlier| earlier.gist == next.gist) {
                let upheld = opinions.remove(seconded);
                return self.doubt(&opinions).await.map(|()| upheld);
            }
            opinions.push(next);
        }
        if opinions.len() > 1 {
            self.doubt(&opinions).await?;
            Err(Silence::Failed("the workers disagree, and none is left to decide".into()))
        } else if is_doubted {
            Err(Silence::Failed(format!("worker {} is doubted, and no other can check it", asked[0])))
        } else {
            self.state.regradings_skipped.fetch_add(1, Relaxed);
            Ok(opinions.remove(0))
        }
    }

    /// Work that passes by chance can make honest workers disagree, so none is dismissed for it.
    async fn doubt(&self, outvoted: &[Opinion]) -> Result<(), Silence> {
        if outvoted.is_empty() {
            return Ok(());
        }
        self.state.disagreements.fetch_add(1, Relaxed);
        for Opinion { worker, .. } in outvoted {
            tracing::error!(%worker, "another worker contradicts this one, whose answers are now all checked");
            Roster::change(&self.store, |roster| roster.doubt(*worker, system_time())).await?;
        }
        Ok(self.follow_roster().await?)
    }

    fn has_other_than(&self, workers: &[WorkerKey]) -> bool {
        self.dispatcher.present().iter().any(|worker| !workers.contains(worker))
    }

    async fn opinion(
        &self,
        shared: &Path,
        question: &Question,
        never: Vec<WorkerKey>,
    ) -> Result<Opinion, Silence> {
        let (folder, mut shunned) = (TempDir::new_in(shared)?, Shunned { never, unless_alone: Vec::new() });
        for name in SENT.iter().filter(|name| shared.join(name).exists()) {
            fs::hard_link(shared.join(name), folder.path().join(name))?;
        }
        for _ in 0..SENDINGS_MAX {
            let dead = match self.dispatcher.send(folder.path(), SENT, RETURNED, shunned.clone()).await? {
                Outcome::Nobody => return Err(Silence::Nobody),
                Outcome::Dropped => continue,
                Outcome::Died(worker) => worker,
                Outcome::Answered(worker) => match self.read(worker, folder.path(), question) {
                    Answer::Problems(problems) if problems.iter().any(|it| it.code == KILLED) => worker,
                    answer => return Ok(Opinion { worker, gist: self.gist(&answer).await?, answer, folder }),
                },
            };
            self.state.deaths.fetch_add(1, Relaxed);
            tracing::warn!(worker = %dead, "a worker died while it graded");
            shunned.unless_alone.push(dead);
            if shunned.unless_alone.len() >= DEATHS_MAX {
                return Err(Silence::KillsWorkers);
            }
        }
        Err(Silence::Failed("workers keep giving the order back".into()))
    }

    fn read(&self, worker: WorkerKey, folder: &Path, question: &Question) -> Answer {
        let read = || {
            let file = folder.join(ANSWER);
            if file.metadata()?.len() > ANSWER_BYTES_MAX {
                return Err(io::Error::other("it is too large"));
            }
            let answer: WorkersAnswer = stored::decode(fs::read(file)?).map_err(io::Error::other)?;
            answer.vouched_by(worker, self.verifier, question).map_err(io::Error::other)
        };
        read().unwrap_or_else(|error| {
            tracing::error!(%worker, %error, "a worker's answer was refused");
            Answer::Problems(vec![machine_failed("A grader's answer was refused")])
        })
    }

    /// Walls and timing may differ between honest machines. What decides a payment or a delivery may not.
    async fn gist(&self, answer: &Answer) -> Result<Option<Digest>, Silence> {
        let of_grading = |spec: &Spec, it: &Evidence| {
            let verdict = decide(spec, it);
            let awaits_judges = verdict.reason.code == holdback_protocol::verdict::ReasonCode::NotJudged;
            Digest::of_json(&(spec.digest(), it.submission, &it.changes, verdict.verdict, awaits_judges))
        };
        Ok(match answer {
            Answer::Pinned { spec, .. } => Some(spec.digest()),
            Answer::Checked { spec, evidence, .. } => Some(of_grading(spec, evidence)),
            Answer::Inspected(changes) => Some(Digest::of_json(changes)),
            // A worker with other tools names a spec that was never pinned, which the desk refuses.
            Answer::Graded { evidence, .. } => {
                let spec = self.blobs.get(blob::spec(evidence.spec.0.into())).await?;
                spec.map(stored::decode).transpose()?.map(|spec| of_grading(&spec, evidence))
            }
            _ => None,
        })
    }
}

impl Opinion {
    fn blames_its_machine(&self, question: &Question) -> bool {
        match (question, &self.answer) {
            // The task has been pinned, so it is not at fault.
            (Question::Grade(_) | Question::Inspect(_), _) => self.gist.is_none(),
            (_, Answer::Problems(problems)) => {
                problems.iter().any(|it| ["machine_failed", "sandbox_failed"].contains(&it.code.as_str()))
            }
            _ => false,
        }
    }
}
