//! Work that models decide, where its terms ask for that.

mod judgement;

use serde::{Deserialize, Serialize};

pub use self::judgement::{Findings, Judgement, Review, Standing};

use crate::document::Pair;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JudgeTerms {
    pub kind: Kind,
    /// That of the result, as a tag like `de` or `pt-BR`. A translation has one.
    pub language: Option<String>,
    /// How long held work waits for a person.
    pub review_seconds: u32,
}

/// Each has a fixed description, which judges get in place of the buyer's words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Summary,
    Translation,
    Review,
    Extraction,
}

/// All that a judge is shown.
#[derive(Clone, Copy, Debug)]
pub struct Matter<'a> {
    pub terms: &'a JudgeTerms,
    pub pair: Pair<'a>,
}

/// A reason to look closer. It decides nothing, and quotes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Flag {
    Echo,
    CutOff,
    /// The result is about something else than the input.
    OffTopic,
    FigureMissing,
    FigureInvented,
    CitationMissing,
    /// The screen's model found fault, or could not be brought to answer on this work.
    Model,
}

/// What came of asking one model about one result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Valid,
    Invalid,
    /// These three happened with this work, and not with a control request. A provider can cause them.
    Refused,
    Overflowed,
    Garbled,
    /// A control request failed too.
    Down,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Opinion {
    /// As its vendor names it.
    pub model: String,
    pub answer: Answer,
    /// From 0 to 100, by the model's own word. Zero unless the answer is valid or invalid.
    pub confidence: u8,
    /// The model's words, at most 1,000 characters. They may quote the work.
    pub reason: String,
}

/// How a panel's seat goes about it. No two seats of a panel share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// Goes through the description's requirements one by one.
    Checklist,
    /// Looks for the strongest reason to refuse, and then weighs it.
    Refutation,
    /// Works out what a good result must say before it compares.
    Reconstruction,
}

impl Method {
    /// In the order of the seats.
    pub const ALL: [Self; 3] = [Self::Checklist, Self::Refutation, Self::Reconstruction];
}
