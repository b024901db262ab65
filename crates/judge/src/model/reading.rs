//! Finds the JSON in what a model said.

use serde::de::DeserializeOwned;
use serde_json::{Deserializer, Value};

const STARTS_MAX: usize = 256;

pub(crate) struct Objects<T> {
    pub objects: Vec<T>,
    /// Nothing but a code fence stands around the only one.
    pub is_bare: bool,
}

/// Open models put their reasoning, drafts included, before the answer. `material` is what the model was shown.
pub(super) fn answer_in<'a>(text: &'a str, material: &str) -> &'a str {
    let is_opened = text.trim_start().starts_with("<think>");
    match text.split_once("</think>") {
        // A chat template may have written the opening tag. But a quoted tag must not cut off the model's own answer.
        Some((_, answer)) if is_opened || !has_closing_tag(material) => answer,
        None if is_opened => "",
        _ => text,
    }
}

/// Also in JSON's escapes, which a model may undo when it quotes.
fn has_closing_tag(material: &str) -> bool {
    let mut plain = String::new();
    for piece in material.split('\\') {
        let code = piece.strip_prefix("u00").and_then(|it| u8::from_str_radix(it.get(..2)?, 16).ok());
        plain.extend(code.map(char::from));
        plain += if code.is_some() { &piece[5..] } else { piece };
    }
    plain.to_ascii_lowercase().contains("</think>")
}

/// The outermost objects that have the form of a `T`. Nothing is found in a text with too many to look through.
pub(crate) fn objects_in<T: DeserializeOwned>(text: &str) -> Objects<T> {
    let unfenced = text.trim().trim_matches('`').trim_start_matches("json").trim();
    let (mut found, mut rest) = (Objects { objects: Vec::new(), is_bare: false }, unfenced);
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
    Objects { objects: Vec::new(), is_bare: false }
}

pub(crate) fn shortened(text: &str, characters_max: usize) -> String {
    text.trim().chars().take(characters_max).collect()
}
