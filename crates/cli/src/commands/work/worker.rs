//! One look at a node's jobs: each that suits is taken as far as it can go.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use alloy::primitives::{Address, B256};
use holdback_api::{Job, SubmittedState, Summary};
use holdback_client::{Client, Error, ProblemKind, Wallet};
use holdback_grader::Fault;
use holdback_jobs::examiner::{Start, Worked};
use holdback_protocol::escrow::{State, Terms};
use holdback_protocol::trajectory::{Stop, Usd};

use super::Arguments;
use super::choosing::{self, is_held};
use super::memory::{Memory, Stage};
use super::report::{Outcome, Report};
use super::running::{self, Order, Remains, Task, Workshop};
use crate::commands::job::share_of;
use crate::remote::evidence::Evidence;
use crate::remote::ids::short;
use crate::remote::{problem_of, if_found, NODE_PATIENCE};
use crate::remote::saved::{self, SavedJob};
use crate::terminal;

/// Before a task that this machine could not run, or a step that was refused, is tried again.
pub(super) const REST: Duration = Duration::from_secs(600);
const STALLS_MAX: u8 = 3;

pub struct Worker<'a> {
    pub(super) arguments: &'a Arguments,
    pub(super) workshop: &'a Workshop<'a>,
    wallet: &'a Wallet,
    pub(super) client: Client,
    pub(super) memory: Memory,
    /// What was last said of each job that was not taken, and when to look at it again.
    pub(super) said: HashMap<B256, (String, Instant)>,
}

pub enum Look {
    Done,
    /// The total budget is.
    Spent,
    /// The agent or the machine did not work, so no other job was tried.
    Stalled(Fault),
}

/// How far a job got in one look.
pub(super) enum Turn {
    /// It has entered another stage.
    Onward,
    Ended(Box<Report>),
    /// For its verdict.
    Waiting,
    Stalled(Fault),
}

impl<'a> Worker<'a> {
    pub async fn start(
        arguments: &'a Arguments,
        workshop: &'a Workshop<'a>,
        wallet: &'a Wallet,
    ) -> anyhow::Result<Self> {
        let client = arguments.access.connect_as(wallet.clone()).await?.with_patience(NODE_PATIENCE);
        Ok(Self { arguments, workshop, wallet, memory: Memory::open("work", client.deployment(), client.address())?, client, said: HashMap::new() })
    }

    pub fn spent(&self) -> Usd {
        self.memory.spent()
    }

    pub async fn look(&mut self, tell: &mut impl FnMut(Report)) -> anyhow::Result<Look> {
        // The node's clock, and whose node it is, may have changed since the last look.
        let client =
            self.arguments.access.connect_as(self.wallet.clone()).await?.with_patience(NODE_PATIENCE);
        if client.deployment() != self.client.deployment() {
            self.memory = Memory::open("work", client.deployment(), client.address())?;
        }
        self.client = client;
        self.count_runs()?;
        self.memory.forget_those_over(self.client.now());
        let is_begun_job = |id: &B256| !self.arguments.dry_run && !self.memory.of(*id).is_ticket;
        let begun = self.unfinished().filter(is_begun_job).collect::<Vec<_>>();
        let tickets = self.tickets_on_offer().await?;
        let listed = choosing::on_offer(&self.client).await?;
        let listed = listed.into_iter().filter(|job| self.arguments.choosing.names(job.id));
        let fresh: Vec<Job> = listed.filter(|job| !begun.contains(&job.id) && self.is_new(job)).collect();
        let known: BTreeSet<B256> = begun.iter().copied().chain(fresh.iter().map(|job| job.id)).collect();
        self.said.retain(|id, _| known.contains(id) || tickets.iter().any(|ticket| ticket.id == *id));

        for (id, job) in
            begun.into_iter().map(|id| (id, None)).chain(fresh.iter().map(|job| (job.id, Some(job))))
        {
            if self.said.get(&id).is_some_and(|(_, until)| Instant::now() < *until) {
                continue;
            } else if job.is_some() && self.total_left() == Some(Usd::ZERO) {
                return Ok(Look::Spent);
            }
            let turn = match job {
                Some(job) => self.consider(job, tell).await,
                None => self.carry_on(id, None).await,
            };
            match turn {
                Ok(Turn::Ended(report)) => {
                    self.memory.note(id, |job| job.stage = Stage::Over)?;
                    tell(*report);
                    // It may have been the trial.
                    let _ = self.client.check_in().await;
                }
                _ if self.workshop.is_stopping() => return Ok(Look::Done),
                Ok(Turn::Stalled(fault)) => return Ok(Look::Stalled(fault)),
                Ok(Turn::Onward | Turn::Waiting) => {}
                Err(error) if !is_about_the_job(&error) => return Err(error),
                // One job's trouble must not keep the others waiting.
                Err(error) => match job.filter(|_| !self.unfinished().any(|begun| begun == id)) {
                    Some(job) => self.say(job, Outcome::LeftAlone, problem_of(error), Duration::ZERO, tell),
                    None => crate::terminal::note(&format!("Job {}: {}", short(id), problem_of(error))),
                },
            }
        }
        if let Some(fault) = self.do_tickets(&tickets, tell).await? {
            return Ok(Look::Stalled(fault));
        }
        Ok(if self.total_left() == Some(Usd::ZERO) { Look::Spent } else { Look::Done })
    }

    /// Reports the jobs that the next command will carry on with.
    pub fn take_stock(&mut self, tell: &mut impl FnMut(Report)) -> anyhow::Result<()> {
        self.count_runs()?;
        for id in self.unfinished() {
            let why = format!("Run this again to carry on, or see `holdback job show {}`", short(id));
            tell(Report::of(id, self.memory.of(id), Outcome::Unfinished, why));
        }
        Ok(())
    }

    pub(super) fn unfinished(&self) -> impl Iterator<Item = B256> {
        self.memory.kept.jobs.iter().filter(|(_, job)| job.stage != Stage::Over).map(|(id, _)| *id)
    }

    /// A job that was given up is new again once its provider has accepted it by hand.
    fn is_new(&self, job: &Job) -> bool {
        let earlier = self.memory.kept.jobs.get(&job.id);
        earlier.is_none_or(|earlier| is_held(&self.client, job) && job.round > earlier.round)
    }

    fn say(
        &mut self,
        job: &Job,
        outcome: Outcome,
        why: String,
        rest: Duration,
        tell: &mut impl FnMut(Report),
    ) {
        if self.said.insert(job.id, (why.clone(), Instant::now() + rest)).is_none_or(|(last, _)| last != why)
        {
            tell(Report::untouched(job, outcome, why));
        }
    }

    fn payee(&self) -> Address {
        self.arguments.payee.unwrap_or(self.client.address())
    }

    pub(super) fn total_left(&self) -> Option<Usd> {
        self.arguments.total_budget.map(|total| Usd::from(total).saturating_sub(self.memory.spent()))
    }

    fn budget_for(&self, terms: &Terms) -> Usd {
        self.workshop.outfit.budget.unwrap_or(share_of(terms).into())
    }

    /// Takes a job if it suits. All that can be known before accepting is found out first.
    async fn consider(&mut self, listed: &Job, tell: &mut impl FnMut(Report)) -> anyhow::Result<Turn> {
        if let Some(why) = self.against(listed).await? {
            self.say(listed, Outcome::LeftAlone, why, Duration::ZERO, tell);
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
                    self.say(&job, Outcome::LeftAlone, why, REST, tell);
                    return Ok(Turn::Waiting);
                }
            }
        }
        if self.arguments.dry_run {
            let (share, budget) = (share_of(&job.terms), self.budget_for(&job.terms));
            self.say(
                &job,
                Outcome::WouldTake,
                format!("It would pay {share}, and may cost {budget}"),
                REST,
                tell,
            );
            return Ok(Turn::Waiting);
        }
        SavedJob::save(&self.client, &job.terms, None)?;
        self.memory.engage(&job, doubt)?;
        self.carry_on(job.id, task).await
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
    async fn carry_on(&mut self, id: B256, mut task: Option<Task>) -> anyhow::Result<Turn> {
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
        let order = match self.order(job, task)? {
            Ok(order) => order,
            Err(why) => return self.leave(id, why),
        };
        self.memory.note(id, |job| {
            job.runs.push(order.folder.clone());
            job.is_running = true;
        })?;
        terminal::progress(&format!(
            "Working on job {}, for at most {}",
            short(id),
            order.budget
        ));
        match self.workshop.run(task, order).await? {
            Ok((patch, worked)) => self.take_in(id, task, &patch, worked).map(|()| Turn::Onward),
            Err(fault) => self.stall(id, fault),
        }
    }

    /// What the next run may use, or why there is to be none.
    fn order(&self, job: &Job, task: &Task) -> anyhow::Result<Result<Order, String>> {
        let engagement = self.memory.of(job.id);
        let left = self.budget_for(&job.terms).saturating_sub(engagement.spent);
        let budget = self.total_left().map_or(left, |total| total.min(left));
        let has_calls = !task.spec.run.calls.is_empty();
        let exhausted =
            if has_calls && engagement.runs.iter().any(|run| Remains::of(run).totals.tool_calls > 0) {
                return Ok(Err("Its run was cut short after calls that must not be made twice".into()));
            } else if budget == Usd::ZERO
                && (engagement.spent > Usd::ZERO || self.total_left() == Some(Usd::ZERO))
            {
                Some("The budget is spent")
            } else if engagement.tries >= self.arguments.tries {
                Some("No try is left")
            } else {
                (running::seconds_left(&self.client, job) == 0).then_some("No time is left")
            };
        let (start, patch) = match (&engagement.stage, exhausted) {
            (Stage::Unchecked, _) if !has_calls => (Start::Unchecked, self.memory.patch(job.id)?),
            (Stage::Failed(_), Some(why)) => {
                return Ok(Err(format!("{why}, and the verifier failed the work")));
            }
            (_, Some(why)) => return Ok(Err(why.into())),
            (Stage::Failed(feedback), _) => (Start::Failed(feedback.clone()), self.memory.patch(job.id)?),
            (Stage::Partial, _) => (Start::Partial, self.memory.patch(job.id)?),
            _ => (Start::Afresh, Vec::new()),
        };
        let tries = if exhausted.is_some() { 0 } else { self.arguments.tries - engagement.tries };
        let claims = task.spec.run.attested.is_some() && engagement.doubt.is_none();
        let (binding, seconds) = (Some(self.client.binding(job)), running::seconds_left(&self.client, job));
        Ok(Ok(Order {
            folder: running::new_folder(job.id)?,
            budget,
            tries,
            start,
            patch,
            claims,
            binding,
            seconds,
        }))
    }

    pub(super) fn take_in(
        &mut self,
        id: B256,
        task: &Task,
        patch: &[u8],
        worked: Worked,
    ) -> anyhow::Result<()> {
        let Worked { tries, totals, stop, flaw, dropped, evidence, doubt, .. } = worked;
        self.memory.keep_patch(id, patch)?;
        evidence.iter().try_for_each(|evidence| self.memory.keep_evidence(id, evidence))?;
        let is_unrecorded = stop.is_none() && task.spec.run.attested.is_some();
        let doubt = doubt.or(is_unrecorded.then(|| "its run was cut short".into()));
        let stage = match (flaw, &doubt) {
            _ if stop == Some(Stop::Interrupted) => {
                if patch.is_empty() {
                    Stage::Fresh
                } else {
                    Stage::Partial
                }
            }
            (Some(flaw), _) if stop == Some(Stop::OverBudget) => {
                Stage::Leaving(format!("The budget is spent, and the work does not pass: {flaw}"))
            }
            (Some(flaw), _) => Stage::Leaving(format!("The work does not pass: {flaw}")),
            (None, Some(doubt)) if !task.spec.run.calls.is_empty() => Stage::Leaving(calls_unmet(doubt)),
            (None, _) => Stage::Ready { is_claimed: evidence.is_some() },
        };
        self.memory.note(id, |job| {
            (job.stage, job.is_running, job.spent) = (stage, false, job.spent + totals.usd);
            (job.tries, job.doubt) = (job.tries.saturating_add(tries), job.doubt.take().or(doubt));
            job.dropped.extend(dropped);
            if stop.is_none() {
                job.runs.pop();
            }
        })
    }

    /// The job is kept for a while, since the fault is more likely ours than its own.
    pub(super) fn stall(&mut self, id: B256, fault: Fault) -> anyhow::Result<Turn> {
        self.count_runs()?;
        self.memory.note(id, |job| job.stalls += 1)?;
        if self.memory.of(id).stalls >= STALLS_MAX {
            return self.leave(id, fault.problem);
        }
        Ok(Turn::Stalled(Fault {
            hint: format!("{}. Job {} is still yours", fault.hint, short(id)),
            ..fault
        }))
    }

    pub(super) fn leave(&mut self, id: B256, why: String) -> anyhow::Result<Turn> {
        self.memory.note(id, |job| job.stage = Stage::Leaving(why)).map(|()| Turn::Onward)
    }

    /// Counts what runs that never reported have spent, and keeps the work that they finished.
    fn count_runs(&mut self) -> anyhow::Result<()> {
        let running = self.memory.kept.jobs.iter().filter(|(_, job)| job.is_running);
        let running: Vec<_> = running.filter_map(|(id, job)| Some((*id, job.runs.last()?.clone()))).collect();
        for (id, folder) in running {
            let Remains { totals, tries, patch } = Remains::of(&folder);
            if !patch.is_empty() {
                self.memory.keep_patch(id, &patch)?;
            }
            self.memory.note(id, |job| {
                (job.is_running, job.spent) = (false, job.spent + totals.usd);
                if !patch.is_empty() {
                    (job.stage, job.tries) = (Stage::Unchecked, job.tries.saturating_add(tries));
                }
                job.runs.retain(|run| run.exists());
            })?;
        }
        Ok(())
    }
}

pub fn calls_unmet(why: &str) -> String {
    format!("Its terms ask for calls, and {why}")
}

/// Whether the node or the chain said no to one job, so that others are still worth trying.
pub(super) fn is_about_the_job(error: &anyhow::Error) -> bool {
    error.downcast_ref::<Error>().is_some_and(|error| {
        !matches!(error, Error::Unreachable { .. } | Error::File(_) | Error::Signer(_))
            && !matches!(error.kind(), Some(ProblemKind::Unavailable | ProblemKind::Unauthenticated))
    })
}
