//! How the desk's documents are written to the store, and the names of its blobs.

use alloy::primitives::B256;
use holdback_protocol::escrow::Submission;
use holdback_store::Row;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::denial::{DeskError, Result};

const VERSION: u32 = 1;

pub(crate) const BATCH: &str = "batch";
pub(crate) const CHANNEL: &str = "channel";
/// Tickets whose work came together.
pub(crate) const DELIVERY: &str = "delivery";
pub(crate) const JOB: &str = "job";
pub(crate) const ORDER: &str = "order";
pub(crate) const SALE: &str = "sale";
pub(crate) const TASK: &str = "task";
pub(crate) const TENDER: &str = "tender";
pub(crate) const TICKET: &str = "ticket";
/// Records of which there is one: the cursor, and whose store this is.
pub(crate) const NODE: &str = "node";

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    data: T,
}

pub(crate) fn encode(data: &impl Serialize) -> String {
    serde_json::to_string(&Versioned { version: VERSION, data }).expect("our documents have string keys")
}

pub(crate) fn decode<T: DeserializeOwned>(text: impl AsRef<[u8]>) -> Result<T> {
    let damaged = |problem: &dyn std::fmt::Display| {
        DeskError::Damaged(format!("{}: {problem}", std::any::type_name::<T>()))
    };
    match serde_json::from_slice::<Versioned<T>>(text.as_ref()) {
        Ok(Versioned { version: VERSION, data }) => Ok(data),
        Ok(Versioned { version, .. }) => Err(damaged(&format!("version {version} needs a newer Holdback"))),
        Err(error) => Err(damaged(&error)),
    }
}

/// A document to write. `version` is the one that was read, or 0 for a new record.
pub(crate) fn row(kind: &'static str, id: impl ToString, version: u64, document: &impl Serialize) -> Row {
    Row { kind, id: id.to_string(), version, body: encode(document), ..Row::default() }
}

/// A unit variant's name in JSON.
pub(crate) fn name_of(variant: impl Serialize) -> String {
    serde_json::to_value(variant).ok().and_then(|value| value.as_str().map(str::to_owned)).unwrap_or_default()
}

/// Sorts by age, and is unique.
pub(crate) fn place(id: B256) -> String {
    format!("{:014x}{}", age_micros(), alloy::hex::encode(&id[..8]))
}

/// For a shelf that lists its oldest first.
pub(crate) fn place_in_queue(id: B256) -> String {
    format!("{:014x}{}", (1 << 56) - 1 - age_micros(), alloy::hex::encode(&id[..8]))
}

fn age_micros() -> u128 {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros()
}

/// Whatever a job needs is found by what the chain records of it, so lost rows can be rebuilt.
pub(crate) mod blob {
    use alloy::primitives::Address;

    use super::{B256, Submission};

    pub fn package(task: B256) -> String {
        format!("package/{task}")
    }

    /// The provider's copy of the package.
    pub fn base(task: B256) -> String {
        format!("base/{task}")
    }

    pub fn spec(work: B256) -> String {
        format!("spec/{work}")
    }

    /// There once a node has used this generation of its keys.
    pub fn generation(number: u32) -> String {
        format!("keys/{number}")
    }

    pub fn order(order: B256) -> String {
        format!("order/{order}")
    }

    pub fn sale(sale: B256, part: &str) -> String {
        format!("sale/{sale}/{part}")
    }

    /// The work of one delivery, end to end.
    pub fn works(delivery: B256) -> String {
        format!("works/{delivery}")
    }

    /// The evidence of tickets that were decided together.
    pub fn marks(name: B256) -> String {
        format!("marks/{name}")
    }

    /// The grading of work that the judges hold, by their findings' salt.
    pub fn held(salt: impl std::fmt::Display) -> String {
        format!("held/{salt}")
    }

    /// Numbered from 0, since a job may be posted again after a refusal. The last one counts.
    pub fn posting(job: B256, number: u32) -> String {
        format!("posting/{job}/{number}")
    }

    pub fn envelope(submission: &Submission) -> String {
        let Submission { jobId: job, round, attempt, content, .. } = submission;
        format!("envelope/{job}/{round}/{attempt}/{content}")
    }

    /// Who disclosed what. The first write stays, so a number is given once and needs no row.
    pub fn disclosure(job: B256, number: u32) -> String {
        format!("disclosure/{job}/{number}")
    }

    pub fn disclosed(job: B256, digest: B256) -> String {
        format!("disclosed/{job}/{digest}")
    }

    pub fn trajectory(job: B256, name: B256) -> String {
        format!("trajectory/{job}/{name}")
    }

    pub fn run(job: B256, name: B256) -> String {
        format!("run/{job}/{name}")
    }

    /// What the node made of that run's claim after its verdict.
    pub fn finding(job: B256, run: B256) -> String {
        format!("finding/{job}/{run}")
    }

    pub fn rating(job: B256, rater: Address, subject: Address) -> String {
        format!("rating/{job}/{rater:x}/{subject:x}")
    }

    pub fn excuse(job: B256, round: u32) -> String {
        format!("excuse/{job}/{round}")
    }

    pub fn feedback(job: B256, provider: Address) -> String {
        format!("feedback/{job}/{provider:x}")
    }

    pub fn grading(evidence: B256) -> String {
        format!("grading/{evidence}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::file::Found;

    /// Only a forged claim or a node's long outage makes these, so the frozen samples have none. Never edit them.
    #[test]
    fn the_first_releases_findings_and_excuses_are_found_and_read() {
        let (job, run) = (B256::repeat_byte(0xab), B256::repeat_byte(0xcd));
        assert_eq!(blob::finding(job, run), format!("finding/0x{}/0x{}", "ab".repeat(32), "cd".repeat(32)));
        assert_eq!(blob::excuse(job, 2), format!("excuse/0x{}/2", "ab".repeat(32)));
        for (name, found) in [("sound", Found::Sound), ("doubtful", Found::Doubtful), ("false", Found::False)]
        {
            assert_eq!(decode::<Found>(format!(r#"{{"version":1,"data":"{name}"}}"#)).unwrap(), found);
        }
        assert!(decode::<bool>(r#"{"version":1,"data":true}"#).unwrap());
    }
}
