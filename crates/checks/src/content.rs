//! A document as the criteria see it, whatever its format.

use std::borrow::Cow;

use holdback_protocol::document::Format;
use serde_json::Value;

use crate::json;

pub struct Content<'a> {
    /// JSON is parsed from this, since composing could join an accent to the `n` of `\n`.
    pub given: &'a str,
    pub raw: Cow<'a, str>,
    pub json: Option<Value>,
}

/// A whole text, or one JSON value that holds no others.
pub struct Piece<'a> {
    pub key: &'a str,
    pub text: Cow<'a, str>,
    pub is_number: bool,
}

impl<'a> Content<'a> {
    /// `Err` completes a sentence about the document.
    pub fn read(format: Format, text: &'a str) -> Result<Self, String> {
        crate::within_size(text)?;
        let raw = text.trim_start_matches('\u{feff}');
        let is_invisible = |it: char| matches!(it, '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}');
        if raw.chars().all(|it| it.is_whitespace() || it.is_control() || is_invisible(it)) {
            return Err("is blank".into());
        }
        let json = match format {
            Format::Text => None,
            Format::Json => {
                Some(json::parse(raw).map_err(|problem| format!("is not valid JSON: {problem}"))?)
            }
        };
        Ok(Self { given: raw, raw: crate::composed(raw), json })
    }

    pub fn pieces(&self) -> Vec<Piece<'_>> {
        let Some(root) = &self.json else {
            return vec![Piece { key: "", text: Cow::from(&*self.raw), is_number: false }];
        };
        let mut pieces = Vec::new();
        json::walk("", root, &mut |key, value| {
            let text = match value {
                Value::String(text) => Cow::from(text.as_str()),
                Value::Number(_) | Value::Bool(_) => value.to_string().into(),
                _ => return,
            };
            pieces.push(Piece { key, text, is_number: value.is_number() });
        });
        pieces
    }

    pub fn keys(&self) -> Vec<&str> {
        let mut keys = Vec::new();
        if let Some(root) = &self.json {
            json::walk("", root, &mut |_, value| {
                keys.extend(value.as_object().into_iter().flat_map(|it| it.keys()).map(String::as_str));
            });
        }
        keys
    }

    pub fn text(&self) -> String {
        self.pieces().into_iter().map(|piece| piece.text).collect::<Vec<_>>().join("\n")
    }
}
