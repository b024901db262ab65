//! Takes a job that suits, and moves it on from stage to stage.

use std::time::Duration;

use alloy::primitives::{Address, B256};
use holdback_api::{Job, SubmittedState, Summary};
use holdback_protocol::escrow::State;

use super::choosing::is_held;
use super::memory::Stage;
use super::report::{Outcome, Report};
use super::running::Task;
use super::trying::Goal;
use super::worker::{REST, Turn, Worker, is_about_the_job};
use crate::commands::job::share_of;
use crate::remote::evidence::Evidence;
use crate::remote::ids::short;
use crate::remote::if_found;
use crate::remote::saved::{self, SavedJob};
use crate::terminal;

impl Worker<'_> {
    /// Takes a job if it suits. All that can be known before accepting is found out first.
    pub(super) async fn consider(
        &mut self,
        listed: &Job,
        tell: &mut impl FnMut(Report),
    ) -> anyhow::Result<Turn> {
        if let Some(why) = self.against(listed).await? {
            self.say(Report::untouched(listed, Outcome::LeftAlone, why), Duration::ZERO, tell);
            return Ok(Turn::Waiting);
        }
        // Other jobs may have taken hours since it was listed.
        let job = if_found(self.client.job(listed.id).await)?;
        let Some(job) = job.filter(|job| (job.state, job.provider) == (listed.state, listed.provider)) else {
            return Ok(Turn::Waiting);
        };
        let (mut task, mut doubt) = (None, None);
        if job.public || job.terms.provider == self.client.address() || is_held(&self.client, &job) {
            let fetched = Task::fetch(&self.client, &job, &self.memory.folder).await?;
            match self.survey(&fetched).await? {
                Ok(found) => (task, doubt) = (Some(fetched), found),
                Err(why) => {
                    self.say(Report::untouched(&job, Outcome::LeftAlone, why), REST, tell);
                    return Ok(Turn::Waiting);
                }
            }
        }
        if self.arguments.dry_run {
            let share = share_of(&job.terms);
            let budget = self.budget_for(share);
            self.say(
                Report::untouched(
                    &job,
                    Outcome::WouldTake,
                    format!("It would pay {share}, and may cost {budget}"),
                ),
                REST,
                tell,
            );
            return Ok(Turn::Waiting);
        }
        SavedJob::save(&self.client, &job.terms, None)?;
        self.memory.engage(&job, doubt)?;
        self.carry_on(job.id, task).await
    }

    fn payee(&self) -> Address {
        self.arguments.payee.unwrap_or(self.client.address())
    }

    async fn against(&self, job: &Job) -> anyhow::Result<Option<String>> {
        let Some(task) = &job.task else { return Ok(Some("Its buyer has not posted its task here".into())) };
        let why = self.arguments.choosing.against_terms(&self.client, job, self.payee());
        if let Some(why) = why.or_else(|| self.against_task(task)) {
            return Ok(Some(why));
        } else if job.terms.buyer == self.client.node().verifier && self.workshop.outfit.budget.is_none() {
            return Ok(Some("A trial pays next to nothing, so it needs a --budget".into()));
        } else if job.pending.is_some() || job.is_running() {
            return Ok(Some("The node is busy with it".into()));
        } else if job.state == State::Funded {
            self.client.check_room(&job.terms, self.payee()).await?;
        }
        Ok(None)
    }

    fn against_task(&self, task: &Summary) -> Option<String> {
        let no_claim = match task.run.attested {
            Some(_) => self.workshop.against_claim(&self.client, task),
            None => Some("only the node's own run can show them: see `holdback job run`".into()),
        };
        let no_calls = no_claim.filter(|_| !task.run.calls.is_empty()).map(|why| calls_unmet(&why));
        self.arguments.choosing.against_task(task, &self.workshop.outfit.more_hosts).or(no_calls)
    }

    /// Any reason to make no claim, or else why the task cannot be done here. The summary was only the node's word.
    pub(super) async fn survey(&self, task: &Task) -> anyhow::Result<Result<Option<String>, String>> {
        let summary = Summary::from(&task.spec);
        if let Some(why) = self.against_task(&summary) {
            return Ok(Err(why));
        }
        let against = self.workshop.against_claim(&self.client, &summary);
        let claims = summary.run.attested.is_some() && against.is_none();
        Ok(match self.workshop.survey(task, claims).await? {
            Err(fault) => Err(format!("This machine cannot run it: {}", fault.problem)),
            Ok(Some(doubt)) if !summary.run.calls.is_empty() => Err(calls_unmet(&doubt)),
            Ok(doubt) => Ok(doubt.or(against)),
        })
    }

    /// `task` is given if it has been surveyed.
    pub(super) async fn carry_on(&mut self, id: B256, mut task: Option<Task>) -> anyhow::Result<Turn> {
        loop {
            let job = if_found(self.client.job(id).await)?;
            let engagement = self.memory.of(id).clone();
            let ended =
                |outcome, why: &str| Ok(Turn::Ended(Report::of(id, &engagement, outcome, why.into()).into()));
            let is_ours = |job: &Job| is_held(&self.client, job) && job.round == engagement.round;
            let turn = match (&engagement.stage, job) {
                (Stage::Leaving(why), job) => {
                    if let Some(job) = job.filter(is_ours) {
                        self.client.abandon(&job).await?;
                    }
                    return ended(Outcome::GaveUp, why);
                }
                (Stage::Ready { is_claimed }, Some(job)) => self.deliver(job, *is_claimed).await?,
                (_, Some(job)) if is_ours(&job) => self.work_on(&job, &mut task).await?,
                (Stage::Fresh, Some(job)) if (job.state, job.round) == (State::Funded, engagement.round) => {
                    self.accept(&job).await?
                }
                _ => return ended(Outcome::Lost, "The job has ended, or gone to another provider"),
            };
            if !matches!(turn, Turn::Onward) || self.workshop.is_stopping() {
                return Ok(turn);
            }
        }
    }

    async fn accept(&mut self, job: &Job) -> anyhow::Result<Turn> {
        terminal::progress(&format!("Accepting job {}", short(job.id)));
        let accepted = self.client.accept(job, self.arguments.payee).await.map_err(anyhow::Error::from);
        if accepted.as_ref().is_err_and(is_about_the_job) {
            // It was never ours, and may be on offer again.
            self.memory.forget(job.id);
            self.memory.save()?;
        }
        accepted.map(|_| Turn::Onward)
    }

    async fn work_on(&mut self, job: &Job, task: &mut Option<Task>) -> anyhow::Result<Turn> {
        let id = job.id;
        if job.is_running()
            || job
                .submissions
                .iter()
                .any(|it| matches!(it.state, SubmittedState::Grading | SubmittedState::Settling))
        {
            return Ok(Turn::Waiting);
        }
        saved::keep(&self.client, job).await?;
        let task = match task {
            Some(task) => task,
            None => {
                let fetched = Task::fetch(&self.client, job, &self.memory.folder).await?;
                match self.survey(&fetched).await? {
                    Ok(doubt) => self.memory.note(id, |job| job.doubt = doubt)?,
                    Err(why) => return self.leave(id, why),
                }
                task.insert(fetched)
            }
        };
        if job.terms.is_disputable() {
            Evidence::of(id)?.keep_base(&task.package())?;
        }
        let (share, due) = (share_of(&job.terms), job.until.unwrap_or(job.terms.deadline));
        self.try_task(task, Goal { id, share, due, binding: Some(self.client.binding(job)) }).await
    }
}

pub fn calls_unmet(why: &str) -> String {
    format!("Its terms ask for calls, and {why}")
}
