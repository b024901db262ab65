//! Compares two texts by the embeddings of their parts.

use holdback_discovery::Embedding;

use super::{Embed, prose};

/// Of each text.
const PARTS_MAX: usize = 32;
/// A model reads no further.
const PART_BYTES_MAX: usize = 1_000;

pub(super) struct Nearness {
    /// The mean, by length, of each result part's cosine with the input part that is nearest to it.
    pub topic: f32,
    /// The cosine of the input's last part with the result's end, if that end is nearer to an earlier part.
    pub ending: Option<f32>,
}

/// Texts that are `parallel` say the same in the same order, so they are cut alike.
pub(super) fn compare(input: &str, result: &str, parallel: bool, embed: &Embed) -> Result<Nearness, String> {
    let is_long = |text| prose::sentences(text).nth(PARTS_MAX).is_some();
    let either_is_long = parallel && (is_long(input) || is_long(result));
    let embedded = |text| {
        let parts =
            if either_is_long || is_long(text) { windows(text) } else { prose::sentences(text).collect() };
        let parts = parts.into_iter().map(|part: &str| &part[..part.floor_char_boundary(PART_BYTES_MAX)]);
        parts.map(|part| Ok((part.len() as f32, embed(part)?))).collect::<Result<Vec<_>, String>>()
    };
    let (sources, parts) = (embedded(input)?, embedded(result)?);
    let (Some(((_, input_end), earlier)), Some((_, result_end))) = (sources.split_last(), parts.last())
    else {
        return Ok(Nearness { topic: if sources.is_empty() { 1.0 } else { 0.0 }, ending: None });
    };
    let weighted: f32 = parts.iter().map(|(length, part)| length * nearest(part, &sources)).sum();
    let topic = weighted / parts.iter().map(|(length, _)| length).sum::<f32>();
    let stops_early = nearest(result_end, earlier) > result_end.cosine(input_end);
    Ok(Nearness { topic, ending: stops_early.then(|| result_end.cosine(input_end)) })
}

fn nearest(part: &Embedding, others: &[(f32, Embedding)]) -> f32 {
    others.iter().map(|(_, other)| part.cosine(other)).fold(-1.0, f32::max)
}

/// Evenly spread, from the text's start to its end.
fn windows(text: &str) -> Vec<&str> {
    let width = PART_BYTES_MAX.min(text.len() / 8);
    let start = |index: usize| (text.len() - width) * index / (PARTS_MAX - 1);
    let window = |start| &text[text.floor_char_boundary(start)..text.ceil_char_boundary(start + width)];
    (0..PARTS_MAX).map(start).map(window).collect()
}
