//! Each run's local receipt, and what those say of a team's agents.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use holdback_harness::Agent;
use holdback_market::dollars;
use holdback_protocol::digest::Digest;
use holdback_protocol::receipt::IssuerKey;
use holdback_protocol::trajectory::{Seal, Stop};
use holdback_protocol::verdict::Decision;
use holdback_trust::reputation::{Niche, Outcome, Reputation};
use serde::{Deserialize, Serialize};

use super::routing::Pick;
use crate::options::{home, recorder_key};
use crate::remote::disk;
use crate::terminal;

/// Of each agent's newest. Decay has left nothing of those before.
const READ_MAX: usize = 2000;

#[derive(Serialize, Deserialize)]
pub struct LocalReceipt {
    pub agent: String,
    pub category: String,
    pub time: u64,
    pub seconds: f64,
    /// None if there was no other agent.
    pub pick: Option<Pick>,
    pub seal: Seal,
}

impl LocalReceipt {
    pub fn keep(&self, agent: &Agent) -> anyhow::Result<()> {
        let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
        disk::save(
            &folder_of(agent)?.join(format!("{now:020}-{}.json", &self.seal.summary.binding().hex()[..8])),
            self,
        )
    }

    fn outcome(&self) -> Option<Outcome> {
        let summary = &self.seal.summary;
        let (verdict, _) = summary.verdict.filter(|(verdict, _)| *verdict != Decision::Undecided)?;
        (summary.stop != Stop::Interrupted).then(|| Outcome {
            time: self.time,
            niche: niche(&self.category),
            passed: Some(verdict == Decision::Pass),
            cost_usd: Some(dollars(summary.totals.usd)),
            seconds: Some(self.seconds),
            hire: None,
        })
    }
}

pub fn niche(category: &str) -> Niche {
    Niche::new(category, None, None)
}

/// One for each agent, in their order.
pub fn reputations(team: &BTreeMap<String, Agent>) -> anyhow::Result<Vec<Reputation>> {
    let own = IssuerKey::of(&recorder_key()?);
    let read = |path: &PathBuf| {
        let receipt = disk::load::<LocalReceipt>(path).ok().flatten();
        let receipt = receipt.filter(|it| it.seal.summary.recorder == own && it.seal.check().is_ok());
        if receipt.is_none() {
            terminal::warning(&format!(
                "{} is no receipt that you signed, so it does not count",
                path.display()
            ));
        }
        receipt?.outcome()
    };
    let learn = |agent: &Agent| {
        let entries = fs::read_dir(folder_of(agent)?).into_iter().flatten().flatten();
        let mut paths: Vec<_> =
            entries.map(|it| it.path()).filter(|it| it.extension() == Some("json".as_ref())).collect();
        paths.sort();
        let outcomes: Vec<_> =
            paths[paths.len().saturating_sub(READ_MAX)..].iter().filter_map(read).collect();
        Ok(outcomes.iter().collect())
    };
    team.values().map(learn).collect()
}

/// An agent is its command and its variables: renamed it keeps its record, and with another model it begins anew.
fn folder_of(agent: &Agent) -> anyhow::Result<PathBuf> {
    Ok(home()?.join("receipts").join(&Digest::of_json(&(&agent.command, &agent.env)).hex()[..32]))
}
