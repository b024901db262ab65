//! What a worker keeps between runs, so that it pays for nothing twice and returns to no job that it could not do.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use alloy::primitives::B256;
use holdback_api::Job;
use holdback_api::tickets::Ticket;
use holdback_protocol::evidence::Evidence;
use holdback_protocol::trajectory::Usd;
use serde::{Deserialize, Serialize};

use crate::remote::disk;

const PATCH: &str = "patch";
const EVIDENCE: &str = "evidence.json";

pub type Memory = crate::remote::memory::Memory<Kept>;

#[derive(Default, Serialize, Deserialize)]
pub struct Kept {
    pub jobs: BTreeMap<B256, Engagement>,
    /// On jobs that are no longer listed here.
    spent_before: Usd,
}

/// Each change is saved before the step that it leads to.
#[derive(Clone, Serialize, Deserialize)]
pub struct Engagement {
    pub title: String,
    pub is_ticket: bool,
    pub round: u32,
    /// After this the job is on offer no more.
    pub until: u64,
    pub stage: Stage,
    pub tries: u8,
    /// Runs in which the agent or the machine did not work at all.
    pub stalls: u8,
    pub spent: Usd,
    /// Their folders, oldest first.
    pub runs: Vec<PathBuf>,
    /// The newest run's cost is not in `spent` yet.
    pub is_running: bool,
    pub dropped: BTreeSet<String>,
    /// Why no claim is made, although the terms allow one.
    pub doubt: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Fresh,
    /// A run that was cut short left the saved patch.
    Unchecked,
    /// A try was interrupted, and left the saved patch.
    Partial,
    /// The verifier failed the saved patch, and said this.
    Failed(String),
    /// The saved patch is to be submitted, or was.
    Ready {
        is_claimed: bool,
    },
    /// The job is to be given up, for this reason.
    Leaving(String),
    Over,
}

impl Engagement {
    pub fn new(job: &Job, doubt: Option<String>) -> Self {
        let title = job.task.as_ref().map(|task| task.title.clone()).unwrap_or_default();
        Self { round: job.round, doubt, ..Self::fresh(title, job.terms.grading_end()) }
    }

    pub fn of_ticket(ticket: &Ticket) -> Self {
        Self { is_ticket: true, ..Self::fresh(ticket.title.clone(), ticket.terms.deadline) }
    }

    fn fresh(title: String, until: u64) -> Self {
        Self {
            title,
            is_ticket: false,
            round: 0,
            until,
            stage: Stage::Fresh,
            tries: 0,
            stalls: 0,
            spent: Usd::ZERO,
            runs: Vec::new(),
            is_running: false,
            dropped: BTreeSet::new(),
            doubt: None,
        }
    }
}

impl Memory {
    pub fn spent(&self) -> Usd {
        self.kept.jobs.values().fold(self.kept.spent_before, |sum, job| sum + job.spent)
    }

    /// Begins anew, if the job was worked on before.
    pub fn engage(&mut self, job: &Job, doubt: Option<String>) -> anyhow::Result<()> {
        self.forget(job.id);
        self.kept.jobs.insert(job.id, Engagement::new(job, doubt));
        self.save()
    }

    /// The job must have been engaged.
    pub fn of(&self, id: B256) -> &Engagement {
        &self.kept.jobs[&id]
    }

    pub fn note(&mut self, id: B256, change: impl FnOnce(&mut Engagement)) -> anyhow::Result<()> {
        self.kept.jobs.entry(id).and_modify(change);
        self.save()
    }

    pub fn forget(&mut self, id: B256) {
        let spent = self.kept.jobs.remove(&id).map(|job| job.spent).unwrap_or_default();
        self.kept.spent_before = self.kept.spent_before + spent;
        for extension in [PATCH, EVIDENCE] {
            let _ = fs::remove_file(self.path(id, extension));
        }
    }

    pub fn forget_those_over(&mut self, now: u64) {
        let over = self.kept.jobs.iter().filter(|(_, job)| job.stage == Stage::Over && job.until < now);
        for id in over.map(|(id, _)| *id).collect::<Vec<_>>() {
            self.forget(id);
        }
    }

    pub fn keep_patch(&self, id: B256, patch: &[u8]) -> anyhow::Result<()> {
        disk::write(&self.path(id, PATCH), patch)
    }

    pub fn patch(&self, id: B256) -> anyhow::Result<Vec<u8>> {
        let path = self.path(id, PATCH);
        fs::read(&path).map_err(|error| disk::unusable(&path, error))
    }

    pub fn keep_evidence(&self, id: B256, evidence: &Evidence) -> anyhow::Result<()> {
        disk::save(&self.path(id, EVIDENCE), evidence)
    }

    pub fn evidence(&self, id: B256) -> anyhow::Result<Option<Evidence>> {
        disk::load(&self.path(id, EVIDENCE))
    }
}
