//! The first look at judged work, by arithmetic and local embeddings. A flag only sends work on to a judge.

mod meaning;
mod prose;

use std::collections::BTreeSet;
use std::sync::Arc;

use holdback_checks::{check, text_of};
use holdback_discovery::{Embedder, Embedding};
use holdback_protocol::document::{Criterion, Format, Pair};
use holdback_protocol::judging::{Flag, Kind, Matter};

pub const EMBEDDING_MODEL: &str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2";

/// Raised whenever a flag could change, which includes a new version of the checks.
const VERSION: u32 = 1;
/// Longer than this, for its language, a translation says something that its input does not.
const LENGTH_MAX: f32 = 1.8;
/// With this share of its words from the input, a result is about the input.
const SHARED_WORDS_ENOUGH: f32 = 0.5;
/// With less, and in the input's language, it is not. Used only without embeddings.
const SHARED_WORDS_MIN: f32 = 0.1;
/// The least nearness to the input, by embeddings, of a summary in prose and of any other work but a translation.
const PROSE_TOPIC_MIN: f32 = 0.3;
const TOPIC_MIN: f32 = 0.15;

/// UTF-8 takes up to three bytes for what was one, and a review of a short input may be long.
const PADDED_FACTOR: usize = 4;
const PADDED_BYTES: usize = 16 << 10;

type Embed = dyn Fn(&str) -> Result<Embedding, String> + Send + Sync;

#[derive(Clone)]
pub struct Screen {
    embeddings: Option<(String, Arc<Embed>)>,
}

/// A translation is flagged below any of these.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Thresholds {
    pub topic: f32,
    pub ending: f32,
    pub length: f32,
    /// For one that has fewer sentences than its input.
    pub length_if_fewer: f32,
}

impl Thresholds {
    /// What the example `screen_translations` fits on all talks.
    pub const FITTED: Self = Self { topic: 0.68, ending: 0.56, length: 0.65, length_if_fewer: 0.83 };
}

/// What the screen sees in one result, before any threshold that is fitted.
#[derive(Clone, Debug, Default)]
pub struct Measures {
    pub flags: BTreeSet<Flag>,
    /// How near the result's sentences are to the input's.
    pub topic: Option<f32>,
    /// How near the result's end is to the input's end, if it is nearer to something earlier.
    pub ending: Option<f32>,
    /// As a share of what its languages lead one to expect.
    pub length: Option<f32>,
    pub has_fewer_sentences: bool,
}

impl Measures {
    pub fn flags(&self, least: Thresholds) -> Vec<Flag> {
        let is_below = |measure: Option<f32>, least| measure.is_some_and(|it| it < least);
        let is_cut = is_below(self.ending, least.ending)
            || is_below(self.length, least.length)
            || self.has_fewer_sentences && is_below(self.length, least.length_if_fewer);
        let mut flags = self.flags.clone();
        flags.extend(is_cut.then_some(Flag::CutOff));
        flags.extend(is_below(self.topic, least.topic).then_some(Flag::OffTopic));
        flags.into_iter().collect()
    }
}

impl Screen {
    pub fn new(embedder: Option<Arc<Embedder>>) -> Self {
        embedder.map_or(Self { embeddings: None }, |embedder| {
            let name = format!("{:016x}", embedder.fingerprint());
            Self::embedding_by(name, move |text| embedder.embed(text).map_err(|problem| problem.to_string()))
        })
    }

    /// With embeddings from elsewhere, such as a cache.
    pub fn embedding_by(
        name: String,
        embed: impl Fn(&str) -> Result<Embedding, String> + Send + Sync + 'static,
    ) -> Self {
        Self { embeddings: Some((name, Arc::new(embed))) }
    }

    /// For receipts. An embedding model is named by the start of its weights' SHA-256.
    pub fn methods(&self) -> Vec<String> {
        let embeddings = self.embeddings.iter().map(|(name, _)| format!("embeddings {name}"));
        [format!("arithmetic {VERSION}")].into_iter().chain(embeddings).collect()
    }

    /// Sorted. It blocks, for at most 64 embeddings. `Err` is never the result's fault.
    pub fn flags(&self, matter: Matter<'_>) -> Result<Vec<Flag>, String> {
        Ok(self.measure(matter)?.flags(Thresholds::FITTED))
    }

    pub fn measure(&self, Matter { terms, pair }: Matter<'_>) -> Result<Measures, String> {
        let input = text_of(pair.input_format, pair.input)
            .map_err(|problem| format!("the input cannot be screened: {problem}"))?;
        let Ok(result) = text_of(pair.result_format, pair.result) else {
            return Ok(Measures { flags: [Flag::CutOff].into(), ..Measures::default() });
        };
        let failed =
            criteria(terms.kind).into_iter().filter(|(criterion, _)| check(criterion, pair).is_err());
        let mut measures = Measures { flags: failed.map(|(_, flag)| flag).collect(), ..Measures::default() };
        measures.flags.extend(is_padded(pair).then_some(Flag::Padded));
        let embed = self.embeddings.as_ref().map(|(_, embed)| &**embed);
        if terms.kind != Kind::Translation {
            let is_prose = terms.kind == Kind::Summary && pair.result_format == Format::Text;
            let is_off_topic = is_off_topic(terms.kind, is_prose, &input, &result, embed)?;
            measures.flags.extend(is_off_topic.then_some(Flag::OffTopic));
            return Ok(measures);
        }
        measures.length = prose::relative_length(&input, &result, terms.language.as_deref());
        measures.has_fewer_sentences = prose::sentences(&result).count() < prose::sentences(&input).count();
        measures.flags.extend((measures.length > Some(LENGTH_MAX)).then_some(Flag::OffTopic));
        measures.flags.extend(prose::repeats_a_numeral_less(&input, &result).then_some(Flag::FigureMissing));
        // JSON objects have no order, and so no end.
        let has_end = pair.input_format == Format::Text && pair.result_format == Format::Text;
        if let Some(embed) = embed {
            let nearness = meaning::compare(&input, &result, true, embed)?;
            (measures.topic, measures.ending) = (Some(nearness.topic), nearness.ending.filter(|_| has_end));
        }
        Ok(measures)
    }
}

impl std::fmt::Debug for Screen {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Screen({:?})", self.methods())
    }
}

/// By its bytes, spaces and all.
fn is_padded(pair: Pair<'_>) -> bool {
    pair.result.len() > PADDED_FACTOR * pair.input.len() + PADDED_BYTES
}

fn criteria(kind: Kind) -> Vec<(Criterion, Flag)> {
    let echo = (Criterion::NoEcho, Flag::Echo);
    let cut = (Criterion::NotCutOff, Flag::CutOff);
    let invented = (Criterion::NoInventedFigures, Flag::FigureInvented);
    let cited = (Criterion::CitedLinesExist, Flag::CitationMissing);
    match kind {
        Kind::Translation => vec![echo, cut, invented, (Criterion::FiguresKept, Flag::FigureMissing)],
        Kind::Summary => vec![echo, cut, invented, cited],
        // A review proposes figures of its own.
        Kind::Review => vec![echo, cut, cited],
        // What is extracted is often a fragment.
        Kind::Extraction => vec![echo, invented, cited],
    }
}

/// For work that says less than its input. No data set stands behind these thresholds, so they are low.
fn is_off_topic(
    kind: Kind,
    is_prose: bool,
    input: &str,
    result: &str,
    embed: Option<&Embed>,
) -> Result<bool, String> {
    // `Looks good` and `[]` are about any input.
    let Some(shared) = prose::shared_words(input, result) else { return Ok(false) };
    match embed {
        _ if shared >= SHARED_WORDS_ENOUGH => Ok(false),
        Some(embed) => Ok(meaning::compare(input, result, false, embed)?.topic
            < if is_prose { PROSE_TOPIC_MIN } else { TOPIC_MIN }),
        None => {
            Ok(kind != Kind::Review && shared < SHARED_WORDS_MIN && !prose::differ_in_language(input, result))
        }
    }
}
