//! What a watcher keeps between runs: the jobs that it has checked, and the bonds that it has put up.

use std::collections::BTreeMap;
use std::path::PathBuf;

use alloy::primitives::{Address, B256};
use holdback_client::{Chain, Error};
use holdback_jobs::examination::Stance;
use holdback_protocol::escrow::Terms;
use holdback_protocol::money::Amount;
use serde::{Deserialize, Serialize};

pub type Memory = crate::remote::memory::Memory<Kept>;

#[derive(Default, Serialize, Deserialize)]
pub struct Kept {
    pub checked: BTreeMap<B256, Checked>,
    pub bonds: BTreeMap<B256, Bond>,
    /// The bonds that rulings have forfeited.
    pub lost: Amount,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Checked {
    pub stance: Stance,
    pub why: String,
    /// The end of the job's window.
    pub until: u64,
}

/// Written before its challenge is signed, so that no crash loses count of it.
#[derive(Serialize, Deserialize)]
pub struct Bond {
    pub terms: Terms,
    pub amount: Amount,
    /// The last second at which the challenge can land.
    pub until: u64,
}

impl Memory {
    /// What refuted a job, sealed to its panel.
    pub fn dossier(&self, id: B256) -> PathBuf {
        self.path(id, "dossier")
    }

    /// What is at risk or lost, beside the bond for `job`.
    pub fn committed(&self, job: Option<B256>) -> Amount {
        let others = self.kept.bonds.iter().filter(|(id, _)| Some(**id) != job);
        Amount::from_units(
            others.fold(self.kept.lost.units(), |sum, (_, bond)| sum.saturating_add(bond.amount.units())),
        )
    }

    /// Frees the bonds that came back or never left, and forgets jobs whose windows are over.
    pub async fn reconcile(&mut self, chain: &Chain, wallet: Address, now: u64) -> Result<(), Error> {
        let mut ended = Vec::new();
        for (id, bond) in &self.kept.bonds {
            match chain.case(&bond.terms).await? {
                None if now > bond.until => ended.push((*id, 0)),
                Some(case) if case.challenger != wallet => ended.push((*id, 0)),
                Some(case) if !case.is_open() => ended.push((*id, case.awards.forfeited.units())),
                _ => {}
            }
        }
        for (id, forfeited) in ended {
            self.kept.bonds.remove(&id);
            self.kept.lost = Amount::from_units(self.kept.lost.units().saturating_add(forfeited));
        }
        let is_over =
            |id: &B256, checked: &mut Checked| now > checked.until && !self.kept.bonds.contains_key(id);
        let over: Vec<_> = self.kept.checked.extract_if(.., is_over).collect();
        for (id, _) in over {
            let _ = std::fs::remove_file(self.dossier(id));
        }
        Ok(())
    }
}
