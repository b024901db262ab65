//! Finds the JSON in what a model said.

use serde::de::DeserializeOwned;
use serde_json::{Deserializer, Value};

const STARTS_MAX: usize = 256;

pub(crate) struct Found<T> {
    pub objects: Vec<T>,
    /// Nothing but a code fence stands around the only one.
    pub is_bare: bool,
}

/// The outermost objects that have the form of a `T`. Nothing is found in a text with too many to look through.
pub(crate) fn objects_in<T: DeserializeOwned>(text: &str) -> Found<T> {
    // Open models put their reasoning, drafts included, before the answer.
    let thought = text.trim_start().strip_prefix("<think>");
    let text = thought.map_or(text, |thought| thought.split_once("</think>").map_or("", |(_, said)| said));
    let unfenced = text.trim().trim_matches('`').trim_start_matches("json").trim();
    let (mut found, mut rest) = (Found { objects: Vec::new(), is_bare: false }, unfenced);
    for _ in 0..STARTS_MAX {
        let Some(start) = rest.find('{') else { return found };
        rest = &rest[start..];
        let mut values = Deserializer::from_str(rest).into_iter::<Value>();
        let length = if values.next().is_some_and(|value| value.is_ok()) { values.byte_offset() } else { 1 };
        // From the text and not the value, so that a key that is given twice is an error.
        found.objects.extend(serde_json::from_str(&rest[..length]).ok());
        found.is_bare = length == unfenced.len();
        rest = &rest[length..];
    }
    Found { objects: Vec::new(), is_bare: false }
}

pub(crate) fn shortened(text: &str, characters_max: usize) -> String {
    text.trim().chars().take(characters_max).collect()
}
