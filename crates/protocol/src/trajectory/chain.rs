//! Makes each step from what happened and all that went before. Reading a body makes them again, and compares.

use std::collections::BTreeMap;

use alloy_primitives::B256;

use super::extract::salted;
use super::tree::Tree;
use super::{
    Condition, Deed, Extract, Flaw, JobBinding, Opened, Part, Parts, PriceTable, Record, Seal, Shown, Step,
    Stop, Summary, TRAJECTORY_VERSION, Totals, TrajectoryKey, Usd,
};
use crate::digest::{Digest, canonical_json};
use crate::receipt::IssuerKey;
use crate::verdict::{Decision, ReasonCode};

/// What is fixed before the agent starts.
pub struct Opening {
    pub task: Digest,
    pub job: Option<JobBinding>,
    pub prices: PriceTable,
    pub budget: Option<Usd>,
    /// In Unix seconds.
    pub time: u64,
}

/// What the run came to.
pub struct Closing {
    pub stop: Stop,
    pub submission: Digest,
    pub evidence: Option<Digest>,
    pub verdict: Option<(Decision, ReasonCode)>,
    pub runtime: Digest,
    pub recorder: IssuerKey,
}

/// A trajectory in the making. Its memory does not grow with its length.
pub struct Chain {
    key: TrajectoryKey,
    prices: PriceTable,
    tree: Tree,
    previous: B256,
    last: Option<Step>,
    unmet: Vec<Condition>,
    /// Their paths are filled in at the end.
    shown: Vec<Shown>,
}

impl Chain {
    /// The first call to meet each of `conditions` will be shown. `key` must be new for each run.
    pub fn start(key: TrajectoryKey, opening: Opening, conditions: &[Condition]) -> (Self, Record) {
        let Opening { task, job, prices, budget, time } = opening;
        let table = canonical_json(&prices);
        let deed = Deed::Started {
            version: TRAJECTORY_VERSION,
            task,
            job,
            prices: Digest::of(&table),
            budget,
            time,
        };
        let mut chain = Self::empty(key, prices, conditions);
        let record = chain.link(0, deed, Usd::ZERO, [(Part::Prices, table)].into());
        (chain, record)
    }

    pub(super) fn empty(key: TrajectoryKey, prices: PriceTable, conditions: &[Condition]) -> Self {
        let (tree, unmet) = (Tree::default(), conditions.to_vec());
        Self { key, prices, tree, previous: B256::ZERO, last: None, unmet, shown: Vec::new() }
    }

    pub fn totals(&self) -> Totals {
        self.last.as_ref().map(|last| last.totals).unwrap_or_default()
    }

    /// The steps that will be shown, as yet without their paths.
    pub fn shown(&self) -> &[Shown] {
        &self.shown
    }

    pub(super) fn prices(&self) -> &PriceTable {
        &self.prices
    }

    pub(super) fn len(&self) -> u64 {
        self.tree.size()
    }

    /// Adds a step between the first and the last.
    pub fn add(&mut self, at_ms: u64, deed: Deed, parts: Parts) -> Result<Record, Flaw> {
        if matches!(deed, Deed::Started { .. } | Deed::Ended { .. }) {
            return Err(Flaw::Step { number: self.len(), problem: "can only begin or end a run" });
        }
        self.follow(at_ms, deed, parts)
    }

    pub(super) fn follow(&mut self, at_ms: u64, deed: Deed, parts: Parts) -> Result<Record, Flaw> {
        let flaw = |problem| Flaw::Step { number: self.len(), problem };
        if self.last.as_ref().is_some_and(|last| matches!(last.deed, Deed::Ended { .. })) {
            return Err(flaw("comes after the end"));
        } else if matches!(deed, Deed::Started { .. }) != self.last.is_none() {
            return Err(flaw("is not where a run begins"));
        }
        let cost = deed.cost(&self.prices).ok_or_else(|| flaw("names a price that the table lacks"))?;
        Ok(self.link(at_ms, deed, cost, parts))
    }

    fn link(&mut self, at_ms: u64, deed: Deed, cost: Usd, parts: Parts) -> Record {
        let number = self.len();
        let digest =
            |(part, bytes): (&Part, &Vec<u8>)| (*part, salted(self.key.salt(number, Some(*part)), bytes));
        let step = Step {
            number,
            previous: self.previous,
            salt: self.key.salt(number, None),
            at_ms: at_ms.max(self.last.as_ref().map_or(0, |last| last.at_ms)),
            parts: parts.iter().map(digest).collect(),
            cost,
            totals: self.totals().with(&deed, cost),
            deed,
        };
        self.previous = self.tree.push(&step.entry());
        self.last = Some(step.clone());
        let is_met = |condition: &mut Condition| {
            condition.is_met(&step.deed, |part| parts.get(&part).map(Vec::as_slice))
        };
        let met: Vec<Condition> = self.unmet.extract_if(.., is_met).collect();
        if !met.is_empty() || matches!(step.deed, Deed::Started { .. } | Deed::Ended { .. }) {
            self.show_last(&parts, met.iter().flat_map(Condition::reads));
        }
        Record::Step { step: Box::new(step), parts }
    }

    /// Shows the newest step, whose parts these are, with `open` of them in the clear.
    pub(super) fn show_last(&mut self, parts: &Parts, open: impl Iterator<Item = Part>) {
        let Some(step) = &self.last else { return };
        if self.shown.last().is_none_or(|shown| shown.step.number != step.number) {
            self.tree.choose_last();
            self.shown.push(Shown { step: step.clone(), path: Vec::new(), opened: BTreeMap::new() });
        }
        let opened = open.filter_map(|part| {
            let bytes = parts.get(&part)?.clone().into();
            Some((part, Opened { salt: self.key.salt(step.number, Some(part)), bytes }))
        });
        if let Some(shown) = self.shown.last_mut() {
            shown.opened.extend(opened);
        }
    }

    /// Adds the last step, and gives the summary to seal.
    pub fn end(&mut self, at_ms: u64, closing: Closing) -> Result<(Record, Summary), Flaw> {
        let Closing { stop, submission, evidence, verdict, runtime, recorder } = closing;
        let record = self.follow(at_ms, Deed::Ended { stop, submission, evidence, verdict }, Parts::new())?;
        let Some(&Deed::Started { version, task, job, prices, .. }) =
            self.shown.first().map(|it| &it.step.deed)
        else {
            return Err(Flaw::Summary("has no first step"));
        };
        let summary = Summary {
            version,
            task,
            job,
            steps: self.len(),
            root: self.tree.root(),
            totals: self.totals(),
            prices,
            stop,
            submission,
            evidence,
            verdict,
            runtime,
            recorder,
            key: self.key.commitment(),
        };
        Ok((record, summary))
    }

    /// Fails unless `seal` is of exactly these steps.
    pub fn extract(&self, seal: Seal) -> Result<Extract, Flaw> {
        seal.check()?;
        if (seal.summary.steps, seal.summary.root) != (self.len(), self.tree.root()) {
            return Err(Flaw::Summary("is of other steps than these"));
        } else if seal.summary.key != self.key.commitment() {
            return Err(Flaw::Summary("names another key"));
        }
        let shown =
            self.shown.iter().map(|shown| Shown { path: self.tree.path(shown.step.number), ..shown.clone() });
        let extract = Extract { seal, shown: shown.collect() };
        extract.check().map(|()| extract)
    }
}
