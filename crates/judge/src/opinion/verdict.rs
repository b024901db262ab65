//! Reads a judge's own verdict, and never one that the work put in its mouth.

use holdback_protocol::document::Pair;
use serde::Deserialize;

use crate::model::{Objects, objects_in};

const VERDICTS_MAX: usize = 8;

#[derive(Deserialize, PartialEq)]
pub(super) struct Verdict {
    pub valid: bool,
    pub confidence: f64,
    pub reason: String,
}

/// The [`letters`] of those texts of a matter that could hold a verdict.
pub(super) struct Work(Vec<String>);

impl Work {
    pub fn of(pair: Pair<'_>) -> Self {
        let texts = [pair.input, pair.result].into_iter().map(letters);
        Self(texts.filter(|text| text.contains("validtrue") || text.contains("validfalse")).collect())
    }

    /// Whether it suggests the same answer, in whatever words.
    fn suggests(&self, verdict: &Verdict) -> bool {
        self.0.iter().any(|text| text.contains(&format!("valid{}", verdict.valid)))
    }

    fn holds(&self, verdict: &Verdict) -> bool {
        let reason = format!("reason{}", letters(&verdict.reason));
        self.suggests(verdict) && self.0.iter().any(|text| text.contains(&reason))
    }
}

impl Verdict {
    pub fn read(text: &str, work: &Work) -> Option<Self> {
        let Objects { mut objects, is_bare } = objects_in::<Self>(text);
        if objects.len() > VERDICTS_MAX {
            return None;
        }
        // Amid prose, a loose quotation cannot be told from agreement.
        let is_doubtful = |verdict: &Self| !is_bare && work.suggests(verdict);
        objects.retain(|verdict| !work.holds(verdict));
        objects.dedup();
        let [verdict] = <[Self; 1]>::try_from(objects).ok()?;
        // 0.9 is on another scale.
        let is_on_scale = verdict.confidence == 0.0 || (1.0..=100.0).contains(&verdict.confidence);
        (is_on_scale && !is_doubtful(&verdict)).then_some(verdict)
    }
}

/// Lower-case letters and digits alone, with JSON's escapes undone, so that spacing and quoting hide no copy.
fn letters(text: &str) -> String {
    let mut kept = String::with_capacity(text.len());
    for (index, piece) in text.split('\\').enumerate() {
        let code = piece.strip_prefix('u').and_then(|rest| u32::from_str_radix(rest.get(..4)?, 16).ok());
        let (escaped, rest) = match code {
            _ if index == 0 => (None, piece),
            Some(code) => (char::from_u32(code), &piece[5..]),
            None => (None, piece.strip_prefix(['n', 'r', 't']).unwrap_or(piece)),
        };
        let all = escaped.into_iter().chain(rest.chars());
        kept.extend(all.filter(|character| character.is_alphanumeric()).flat_map(char::to_lowercase));
    }
    kept
}
