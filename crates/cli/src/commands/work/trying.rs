//! One run of the agent on a job or a ticket: what it may use, and what is kept of it.

use std::path::PathBuf;

use alloy::primitives::{B256, hex};
use holdback_grader::Fault;
use holdback_jobs::examiner::{Start, Worked};
use holdback_protocol::money::Amount;
use holdback_protocol::trajectory::{JobBinding, Stop, Usd};

use super::memory::Stage;
use super::running::{Order, Remains, Task};
use super::taking::calls_unmet;
use super::worker::{Turn, Worker};
use crate::options::home;
use crate::remote::ids::short;
use crate::terminal;

/// Of a job's time, for sending the work.
const SENDING_SECONDS: u64 = 30;
const STALLS_MAX: u8 = 3;

/// The job or ticket that a run is for.
pub(super) struct Goal {
    pub id: B256,
    /// What a pass pays the provider.
    pub share: Amount,
    pub due: u64,
    /// None for a ticket, whose work is never claimed.
    pub binding: Option<JobBinding>,
}

impl Worker<'_> {
    pub(super) fn budget_for(&self, share: Amount) -> Usd {
        self.workshop.outfit.budget.unwrap_or(share.into())
    }

    pub(super) async fn try_task(&mut self, task: &Task, goal: Goal) -> anyhow::Result<Turn> {
        let (id, kind) = (goal.id, if self.memory.of(goal.id).is_ticket { "ticket" } else { "job" });
        let order = match self.order(task, goal)? {
            Ok(order) => order,
            Err(why) => return self.leave(id, why),
        };
        self.memory.note(id, |job| {
            job.runs.push(order.folder.clone());
            job.is_running = true;
        })?;
        terminal::progress(&format!("Working on {kind} {}, for at most {}", short(id), order.budget));
        match self.workshop.run(task, order).await? {
            Ok((patch, worked)) => self.take_in(id, task, &patch, worked).map(|()| Turn::Onward),
            Err(fault) => self.stall(id, fault),
        }
    }

    /// What the next run may use, or why there is to be none.
    fn order(&self, task: &Task, goal: Goal) -> anyhow::Result<Result<Order, String>> {
        let Goal { id, share, due, binding } = goal;
        let (engagement, has_calls) = (self.memory.of(id), !task.spec.run.calls.is_empty());
        if has_calls && engagement.runs.iter().any(|run| Remains::of(run).totals.tool_calls > 0) {
            return Ok(Err("Its run was cut short after calls that must not be made twice".into()));
        }
        let left = self.budget_for(share).saturating_sub(engagement.spent);
        let budget = self.total_left().map_or(left, |total| total.min(left));
        let seconds =
            u32::try_from(due.saturating_sub(self.client.now() + SENDING_SECONDS)).unwrap_or(u32::MAX);
        // A budget that was zero from the start is for an agent that costs nothing.
        let is_spent =
            budget == Usd::ZERO && (engagement.spent > Usd::ZERO || self.total_left() == Some(Usd::ZERO));
        let exhausted = if is_spent {
            Some("The budget is spent")
        } else if engagement.tries >= self.arguments.tries {
            Some("No try is left")
        } else {
            (seconds == 0).then_some("No time is left")
        };
        let (start, patch) = match (&engagement.stage, exhausted) {
            (Stage::Unchecked, _) if !has_calls => (Start::Unchecked, self.memory.patch(id)?),
            (Stage::Failed(_), Some(why)) => {
                return Ok(Err(format!("{why}, and the verifier failed the work")));
            }
            (_, Some(why)) => return Ok(Err(why.into())),
            (Stage::Failed(feedback), _) => (Start::Failed(feedback.clone()), self.memory.patch(id)?),
            (Stage::Partial, _) => (Start::Partial, self.memory.patch(id)?),
            _ => (Start::Afresh, Vec::new()),
        };
        let tries = if exhausted.is_some() { 0 } else { self.arguments.tries - engagement.tries };
        let claims = binding.is_some() && task.spec.run.attested.is_some() && engagement.doubt.is_none();
        Ok(Ok(Order { folder: new_folder(id)?, budget, tries, start, patch, claims, binding, seconds }))
    }

    fn take_in(&mut self, id: B256, task: &Task, patch: &[u8], worked: Worked) -> anyhow::Result<()> {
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
    fn stall(&mut self, id: B256, fault: Fault) -> anyhow::Result<Turn> {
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
    pub(super) fn count_runs(&mut self) -> anyhow::Result<()> {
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

fn new_folder(id: B256) -> anyhow::Result<PathBuf> {
    let salt = hex::encode(&holdback_jobs::random_bytes()[..4]);
    Ok(home()?.join("runs").join(format!("job-{}-{salt}", short(id))))
}
