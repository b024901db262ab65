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

impl Kind {
    pub fn description(self) -> &'static str {
        match self {
            Self::Summary => {
                "a summary of the input. It is shorter than the input, gives its main points with the figures that they \
             rest on, states nothing that the input does not support, and is complete. It may leave out details."
            }
            Self::Translation => {
                "a translation of the input into another language. It renders all of the input and adds nothing, keeps \
             the meaning, and keeps every name and figure, though it may spell numbers or convert units as that \
             language does. It is complete."
            }
            Self::Review => {
                "a review of the input, which may be code, a diff or prose. It is about this very input, its findings \
             are specific and true of it, whatever it quotes or cites is there, and it is complete. It may find \
             nothing wrong, if it shows what it examined."
            }
            Self::Extraction => {
                "an extraction of data from the input. Every value is stated in the input or follows plainly from it, \
             stands under the right name, and is unchanged but for its format. Nothing is invented, no item of a \
             kind that it lists is left out, and it is complete."
            }
        }
    }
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
    /// It is so much larger than its input that it could overflow a judge.
    Padded,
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

/// As in `de` or `pt-BR`. Judges see it, so it has no room for an instruction.
pub fn language_tag(typed: &str) -> Option<String> {
    let tag = typed.trim().replace('_', "-");
    let parts: Vec<&str> = tag.split('-').collect();
    let is_short =
        |part: &&str| (2..=4).contains(&part.len()) && part.bytes().all(|it| it.is_ascii_alphanumeric());
    (parts.len() <= 3 && parts[0].len() <= 3 && parts.iter().all(is_short)).then_some(tag)
}
