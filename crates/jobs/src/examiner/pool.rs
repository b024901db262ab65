//! Has workers answer the questions that need a task's tools.

mod checking;
#[cfg(test)]
mod tests;

use std::fs;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use alloy::primitives::Address;
use futures_util::future::BoxFuture;
use holdback_api::Finding;
use holdback_queue::{Dispatcher, Handling, LinkError, Outcome, WorkerKey};
use holdback_store::{Blobs, Store};
use holdback_trust::Chance;
use tempfile::TempDir;

use super::subprocess::{ANSWER, KILLED};
use super::worker::{QUESTION, RETURNED, SENT, WorkersAnswer};
use super::{Answer, Examiner, Question, Subprocess, files, machine_failed};
use crate::stored;
use crate::{Roster, causes};

/// The code of a question that is not to be asked again unless an operator says so.
pub(crate) const KILLS_WORKERS: &str = "kills_workers";
/// A job that is merely unlucky, as in a rolling restart, must not be parked.
const DEATHS_MAX: usize = 4;
const SENDINGS_MAX: usize = 20;
/// What a worker may take beside two runs of the tests, before it is taken to hang.
const PREPARING_SECONDS: u64 = 900;
/// Room for a receipt's worth of tests, with their messages.
const ANSWER_BYTES_MAX: u64 = 256 << 20;
const ROSTER_POLL: Duration = Duration::from_secs(1);
const WORKERS_MAX: usize = 255;

/// What a pool needs of its queue.
pub trait Workers: Send + Sync {
    fn admit(&self, workers: Vec<WorkerKey>);

    fn present(&self) -> Vec<WorkerKey>;

    /// Has one worker answer the question in `folder`.
    fn order<'a>(&'a self, folder: &'a Path, handling: Handling) -> BoxFuture<'a, io::Result<Outcome>>;
}

impl Workers for Dispatcher {
    fn admit(&self, workers: Vec<WorkerKey>) {
        Dispatcher::admit(self, workers);
    }

    fn present(&self) -> Vec<WorkerKey> {
        Dispatcher::present(self)
    }

    fn order<'a>(&'a self, folder: &'a Path, handling: Handling) -> BoxFuture<'a, io::Result<Outcome>> {
        Box::pin(self.send(folder, SENT, RETURNED, handling))
    }
}

pub struct Pool<W = Dispatcher> {
    pub dispatcher: W,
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
    /// Drawn while no other worker was admitted.
    pub regradings_skipped: AtomicU64,
    pub disagreements: AtomicU64,
}

struct Opinion {
    worker: WorkerKey,
    answer: Answer,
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

impl<W: Workers> Examiner for Pool<W> {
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
}

impl<W: Workers> Pool<W> {
    pub async fn follow_roster(&self) -> Result<(), crate::DeskError> {
        let roster = Roster::read(&self.store).await?;
        self.dispatcher.admit(roster.workers.iter().map(|worker| worker.key).collect());
        *self.roster() = roster;
        Ok(())
    }

    async fn answer(&self, folder: &Path, question: &Question) -> Result<Answer, Silence> {
        fs::write(folder.join(QUESTION), stored::encode(question))?;
        let Opinion { answer, folder: own, .. } = self.believed(folder, question).await?;
        if let Answer::Pinned { .. } = answer {
            fs::rename(own.path().join(files::BASE), folder.join(files::BASE))?;
        }
        Ok(answer)
    }

    fn roster(&self) -> MutexGuard<'_, Roster> {
        self.state.roster.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn opinion(
        &self,
        shared: &Path,
        question: &Question,
        never: Vec<WorkerKey>,
    ) -> Result<Opinion, Silence> {
        let (folder, mut deaths) = (TempDir::new_in(shared)?, Vec::new());
        let mut handling = Handling { never, ..handling_of(question) };
        for name in SENT.iter().filter(|name| shared.join(name).exists()) {
            fs::hard_link(shared.join(name), folder.path().join(name))?;
        }
        for _ in 0..SENDINGS_MAX {
            let dead = match self.dispatcher.order(folder.path(), handling.clone()).await? {
                Outcome::Nobody => return Err(Silence::Nobody),
                Outcome::Dropped(worker) => {
                    tracing::warn!(%worker, "a worker let go of an order, or hung");
                    // Work that is merely slow must get to its end somewhere.
                    handling.patience_seconds = handling.patience_seconds.map(|seconds| 2 * seconds);
                    handling.unless_alone.push(worker);
                    continue;
                }
                Outcome::Died(worker) => worker,
                Outcome::Answered(worker) => match self.read(worker, folder.path(), question) {
                    Answer::Problems(problems) if problems.iter().any(is_a_death) => worker,
                    answer => return Ok(Opinion { worker, answer, folder }),
                },
            };
            self.state.deaths.fetch_add(1, Relaxed);
            tracing::warn!(worker = %dead, "a worker died while it graded");
            handling.unless_alone.push(dead);
            deaths.push(dead);
            if deaths.len() >= DEATHS_MAX {
                // One bad machine says nothing of the work.
                let is_the_work =
                    deaths.iter().any(|other| *other != dead) || self.roster().workers.len() == 1;
                return Err(if is_the_work {
                    Silence::KillsWorkers
                } else {
                    Silence::Failed(format!("worker {dead} keeps dying"))
                });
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
}

fn handling_of(question: &Question) -> Handling {
    match question {
        Question::Grade(permissions) | Question::Check(permissions) | Question::Inspect(permissions) => {
            let patience = PREPARING_SECONDS + 2 * u64::from(permissions.test_seconds_max);
            Handling { patience_seconds: Some(patience), ..Handling::default() }
        }
        // Pinning is free and a replay takes hours, and no verdict may wait for either.
        _ => Handling { is_aside: true, ..Handling::default() },
    }
}

/// No worker can park a job by its word alone.
fn is_a_death(problem: &Finding) -> bool {
    [KILLED, KILLS_WORKERS].contains(&problem.code.as_str())
}
