//! What a worker says of each job, and of all together.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use alloy::primitives::B256;
use holdback_api::Job;
use holdback_protocol::money::Amount;
use holdback_protocol::text::{counted, printable};
use holdback_protocol::trajectory::Usd;
use serde::Serialize;

use super::memory::{Engagement, Stage};
use crate::layout::words;
use crate::remote::ids::short;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    LeftAlone,
    WouldTake,
    Passed,
    /// The verifier failed the last attempt.
    Failed,
    GaveUp,
    /// The job ended or went to another before any verdict.
    Lost,
    /// The command ended first. The next one carries on.
    Unfinished,
}

#[derive(Clone, Serialize)]
pub struct Report {
    pub job: B256,
    pub title: String,
    pub outcome: Outcome,
    pub why: String,
    /// The verifier's last.
    pub verdict: Option<holdback_api::Outcome>,
    /// It was submitted with a claim.
    pub attested: bool,
    /// Why not, if the terms allow one.
    pub not_attested: Option<String>,
    pub tries: u8,
    pub dropped: BTreeSet<String>,
    pub spent: Usd,
    /// The provider's share, also while it waits out a window.
    pub earned: Amount,
    pub runs: Vec<PathBuf>,
}

impl Report {
    /// Of a job that was not worked on.
    pub fn untouched(job: &Job, outcome: Outcome, why: String) -> Self {
        Self::of(job.id, &Engagement::new(job, None), outcome, why)
    }

    pub fn of(job: B256, engagement: &Engagement, outcome: Outcome, why: String) -> Self {
        let Engagement { title, stage, tries, spent, runs, dropped, doubt, .. } = engagement.clone();
        Self {
            job,
            title,
            outcome,
            why,
            verdict: None,
            attested: stage == Stage::Ready { is_claimed: true },
            not_attested: doubt,
            tries,
            dropped,
            spent,
            earned: Amount::ZERO,
            runs,
        }
    }

    fn was_worked_on(&self) -> bool {
        !matches!(self.outcome, Outcome::LeftAlone | Outcome::WouldTake)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = vec![self.why.clone()];
        lines.extend(self.not_attested.iter().map(|doubt| format!("Not attested, since {doubt}")));
        if self.was_worked_on() {
            let tries = if self.tries == 1 { "1 try".into() } else { format!("{} tries", self.tries) };
            let claim = if self.attested { ", attested" } else { "" };
            lines.push(format!("Spent {} on {tries}{claim}, and earned {}", self.spent, self.earned));
        }
        write!(formatter, "{}  {}: {}", short(self.job), words(self.outcome), printable(&self.title))?;
        lines.iter().try_for_each(|line| write!(formatter, "\n            {}", printable(line)))
    }
}

/// Of the jobs that this command has reported.
#[derive(Default, Serialize)]
pub struct Totals {
    jobs: usize,
    solved: usize,
    spent: Usd,
    earned: Amount,
    /// What failures cost is in it.
    cost_per_solved: Option<Usd>,
    /// By this wallet on this deployment, which is what `--total-budget` bounds.
    pub spent_ever: Usd,
}

impl Totals {
    pub fn add(&mut self, report: &Report) {
        self.jobs += usize::from(report.was_worked_on());
        self.solved += usize::from(report.outcome == Outcome::Passed);
        self.spent = self.spent + report.spent;
        self.earned = Amount::from_units(self.earned.units().saturating_add(report.earned.units()));
        self.cost_per_solved = (self.solved > 0).then(|| self.spent.times_rounded_up(1, self.solved as u128));
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { solved, spent, earned, .. } = self;
        if self.jobs == 0 {
            return formatter.write_str("No job was worked on");
        }
        write!(
            formatter,
            "Solved {solved} of {}. Spent {spent}, and earned {earned}",
            counted(self.jobs, "job")
        )?;
        self.cost_per_solved.iter().try_for_each(|cost| write!(formatter, ". A solved job cost {cost}"))
    }
}
