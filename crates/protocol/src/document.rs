//! Terms for work whose input and result are text or JSON, and not a repository and a patch.
//!
//! The input is the one file of a made-up base, and the result the one file that may be added to it. So packages,
//! sandboxes, evidence and receipts are those of any other job.

use serde::{Deserialize, Serialize};

use crate::judging::JudgeTerms;

/// Of an input, and of a result.
pub const DOCUMENT_BYTES_MAX: usize = 4 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DocumentTerms {
    pub input: Format,
    pub result: Format,
    /// Each is a pinned test.
    pub criteria: Vec<Criterion>,
    /// The tests' command is the buyer's own check. Otherwise nothing is run.
    pub has_program: bool,
    pub judge: Option<JudgeTerms>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Text,
    Json,
}

/// Something that a result must do, decided by arithmetic alone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Criterion {
    /// The text of a JSON Schema.
    Schema(String),
    Contains(String),
    /// A regular expression that must match somewhere.
    Matches(String),
    /// Every figure of the input is in the result.
    FiguresKept,
    /// Every figure of the result is in the input.
    NoInventedFigures,
    /// The lines that the result cites are in the input.
    CitedLinesExist,
    /// The result is not the input again.
    NoEcho,
    NotCutOff,
}

/// An input and the result that was made of it.
#[derive(Clone, Copy, Debug)]
pub struct Pair<'a> {
    pub input: &'a str,
    pub input_format: Format,
    pub result: &'a str,
    pub result_format: Format,
}

impl Criterion {
    /// Its key in a task.
    pub fn key(&self) -> &'static str {
        match self {
            Self::Schema(_) => "schema",
            Self::Contains(_) => "contains",
            Self::Matches(_) => "matches",
            Self::FiguresKept => "figures_kept",
            Self::NoInventedFigures => "no_invented_figures",
            Self::CitedLinesExist => "cited_lines_exist",
            Self::NoEcho => "no_echo",
            Self::NotCutOff => "not_cut_off",
        }
    }
}

impl Format {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Text => "txt",
            Self::Json => "json",
        }
    }
}

impl DocumentTerms {
    pub fn input_path(&self) -> String {
        format!("input.{}", self.input.extension())
    }

    pub fn result_path(&self) -> String {
        format!("result.{}", self.result.extension())
    }

    pub fn pair<'a>(&self, input: &'a str, result: &'a str) -> Pair<'a> {
        Pair { input, input_format: self.input, result, result_format: self.result }
    }
}
