//! What an audit sees: the seal, and the steps that the outcome rests on, each with its Merkle path.

use std::collections::BTreeMap;

use alloy_primitives::{B256, Bytes};
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::{Deed, Flaw, Part, Seal, Step, Summary};
use crate::digest::Digest;
use crate::log::Head;

/// Room for every condition's parts, and for Intel's collateral.
pub const EXTRACT_BYTES_MAX: usize = 32 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Extract {
    pub seal: Seal,
    /// In order: the first step, any others, and the last.
    pub shown: Vec<Shown>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shown {
    pub step: Step,
    pub path: Vec<B256>,
    pub opened: BTreeMap<Part, Opened>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Opened {
    pub salt: B256,
    pub bytes: Bytes,
}

pub(super) fn salted(salt: B256, bytes: &[u8]) -> Digest {
    Digest(Sha256::new_with_prefix(salt).chain_update(bytes).finalize().into())
}

impl Extract {
    /// Checks the seal's signature, and that these are its steps. The time is that of the steps shown, not of the run.
    pub fn check(&self) -> Result<(), Flaw> {
        self.seal.check()?;
        let summary = &self.seal.summary;
        let [first, .., last] = &self.shown[..] else {
            return Err(Flaw::Summary("comes without its first and last steps"));
        };
        let (head, mut before) = (Head { size: summary.steps, root: summary.root }, None::<&Step>);
        for Shown { step, path, opened } in &self.shown {
            let is_opened =
                |(part, it): (&Part, &Opened)| step.parts.get(part) == Some(&salted(it.salt, &it.bytes));
            let problem = if before.is_some_and(|before| before.number >= step.number) {
                "is out of order"
            } else if head.holds(&step.entry(), step.number, path).is_err() {
                "is not under the root"
            } else if !opened.iter().all(is_opened) {
                "comes with a part that is not its own"
            } else if before.map_or(step.cost, |before| before.totals.usd + step.cost) > step.totals.usd {
                "has totals below what was spent by then"
            } else {
                before = Some(step);
                continue;
            };
            return Err(Flaw::Step { number: step.number, problem });
        }
        summary.matches(&first.step, &last.step)
    }
}

impl Summary {
    pub(super) fn matches(&self, first: &Step, last: &Step) -> Result<(), Flaw> {
        let began_so = matches!(first.deed, Deed::Started { version, task, job, prices, .. }
            if (first.number, version, task, job, prices) == (0, self.version, self.task, self.job, self.prices));
        let Self { stop, submission, evidence, verdict, .. } = *self;
        let problem = if !began_so {
            "names another task, job or price table than its first step"
        } else if last.number.checked_add(1) != Some(self.steps) {
            "counts other steps than there are"
        } else if last.deed != (Deed::Ended { stop, submission, evidence, verdict }) {
            "gives another outcome than its last step"
        } else if last.totals != self.totals {
            "gives other totals than its steps"
        } else {
            return Ok(());
        };
        Err(Flaw::Summary(problem))
    }
}
