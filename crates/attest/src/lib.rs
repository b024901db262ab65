//! Binds a run to the machine that made it, and checks such evidence.

use std::str::FromStr;

use holdback_protocol::trajectory::{Attestation, Level, Seal, Summary};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}")]
pub struct Problem {
    pub problem: String,
    pub hint: String,
}

fn only_software() -> Problem {
    Problem { problem: "Only the level `software` is supported".into(), hint: "Use that level".into() }
}

/// What makes the evidence for a run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Attester {
    #[default]
    Software,
}

impl FromStr for Attester {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        if text == "software" { Ok(Self::Software) } else { Err(only_software()) }
    }
}

impl Attester {
    pub fn level(&self) -> Result<Level, Problem> {
        Ok(Level::Software)
    }

    pub fn attest(&self, _summary: &Summary) -> Result<Attestation, Problem> {
        Ok(Attestation::Software)
    }
}

/// An operator's list of measurements.
#[derive(Clone, Debug, Default)]
pub struct Allowed {}

impl Allowed {
    pub fn parse(_toml: &[u8]) -> Result<Self, Problem> {
        Err(only_software())
    }

    pub fn levels(&self) -> Vec<Level> {
        vec![Level::Software]
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attested {
    pub level: Level,
    pub measurement: Option<String>,
}

pub fn examine(seal: &Seal, _now: u64) -> Result<Attested, Problem> {
    let hint = "Ask for the run's own summary".into();
    seal.check().map_err(|flaw| Problem { problem: flaw.to_string(), hint })?;
    match seal.attestation {
        Attestation::Software => Ok(Attested { level: Level::Software, measurement: None }),
        _ => Err(only_software()),
    }
}

pub fn verify(seal: &Seal, _allowed: &Allowed, now: u64) -> Result<Attested, Problem> {
    examine(seal, now)
}
