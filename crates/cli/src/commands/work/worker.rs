//! One look at a node's jobs: each that suits is taken as far as it can go.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use alloy::primitives::B256;
use holdback_api::Job;
use holdback_client::{Client, Error, ProblemKind, Wallet};
use holdback_grader::Fault;
use holdback_protocol::trajectory::Usd;

use super::Arguments;
use super::choosing::{self, is_held};
use super::memory::{Memory, Stage};
use super::report::{Outcome, Report};
use super::running::Workshop;
use crate::remote::ids::short;
use crate::remote::{NODE_PATIENCE, problem_of};
use crate::terminal;

/// Before a task that this machine could not run, or a step that was refused, is tried again.
pub(super) const REST: Duration = Duration::from_secs(600);

pub struct Worker<'a> {
    pub(super) arguments: &'a Arguments,
    pub(super) workshop: &'a Workshop<'a>,
    wallet: &'a Wallet,
    pub(super) client: Client,
    pub(super) memory: Memory,
    /// What was last said of each job that was not taken, and when to look at it again.
    said: HashMap<B256, (String, Instant)>,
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
        Ok(Self {
            arguments,
            workshop,
            wallet,
            memory: Memory::open("work", client.deployment(), client.address())?,
            client,
            said: HashMap::new(),
        })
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
            if self.is_resting(id) {
                continue;
            } else if job.is_some() && self.total_left() == Some(Usd::ZERO) {
                // Tickets whose work is paid for may still wait to be sent.
                break;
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
                    Some(job) => self.say(
                        Report::untouched(job, Outcome::LeftAlone, problem_of(error)),
                        Duration::ZERO,
                        tell,
                    ),
                    None => terminal::note(&format!("Job {}: {}", short(id), problem_of(error))),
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

    /// Whether a job that was left alone is not to be looked at yet.
    pub(super) fn is_resting(&self, id: B256) -> bool {
        self.said.get(&id).is_some_and(|(_, until)| Instant::now() < *until)
    }

    /// Reports a job that is not taken, unless that would only repeat the last report.
    pub(super) fn say(&mut self, report: Report, rest: Duration, tell: &mut impl FnMut(Report)) {
        let last = self.said.insert(report.job, (report.why.clone(), Instant::now() + rest));
        if last.is_none_or(|(why, _)| why != report.why) {
            tell(report);
        }
    }

    pub(super) fn total_left(&self) -> Option<Usd> {
        self.arguments.total_budget.map(|total| Usd::from(total).saturating_sub(self.memory.spent()))
    }
}

/// Whether the node or the chain said no to one job, so that others are still worth trying.
pub(super) fn is_about_the_job(error: &anyhow::Error) -> bool {
    error.downcast_ref::<Error>().is_some_and(|error| {
        !matches!(error, Error::Unreachable { .. } | Error::File(_) | Error::Signer(_))
            && !matches!(error.kind(), Some(ProblemKind::Unavailable | ProblemKind::Unauthenticated))
    })
}
