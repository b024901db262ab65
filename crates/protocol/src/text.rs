//! Text as people's editors save it, and strangers' text made safe to show.

use std::borrow::Cow;

/// Turns UTF-16 into UTF-8 and drops a byte-order mark. Other bytes pass unchanged.
pub fn to_utf8_bytes(bytes: &[u8]) -> Cow<'_, [u8]> {
    let (body, unit): (_, fn([u8; 2]) -> u16) = match bytes {
        [0xEF, 0xBB, 0xBF, rest @ ..] => return Cow::Borrowed(rest),
        [0xFF, 0xFE, rest @ ..] => (rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => (rest, u16::from_be_bytes),
        [1..=127, 0, 1..=127, 0, ..] => (bytes, u16::from_le_bytes),
        [0, 1..=127, 0, 1..=127, ..] => (bytes, u16::from_be_bytes),
        _ => return Cow::Borrowed(bytes),
    };
    let (pairs, rest) = body.as_chunks::<2>();
    let text: Result<String, _> = char::decode_utf16(pairs.iter().copied().map(unit)).collect();
    match text {
        Ok(text) if rest.is_empty() => Cow::Owned(text.into_bytes()),
        _ => Cow::Borrowed(bytes),
    }
}

/// Reads a text file saved as UTF-8 or UTF-16. The error is the first line that is neither.
pub fn decode(bytes: &[u8]) -> Result<String, usize> {
    String::from_utf8(to_utf8_bytes(bytes).into_owned())
        .map_err(|error| line_at(error.as_bytes(), error.utf8_error().valid_up_to()))
}

/// [`decode`], with a line feed for every kind of line end.
pub fn decode_lines(bytes: &[u8]) -> Result<String, usize> {
    Ok(decode(bytes)?.replace("\r\n", "\n").replace('\r', "\n"))
}

/// The line, counted from 1, that holds the byte at `offset`.
pub fn line_at(text: impl AsRef<[u8]>, offset: usize) -> usize {
    1 + text.as_ref().iter().take(offset).filter(|byte| **byte == b'\n').count()
}

/// Escapes whatever could steer a terminal, start a new line, reorder the text around it, or hide words from a person.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(character, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
        // A model reads tag characters, which the person beside it does not see. Joiners stay: scripts need them.
        let hides = matches!(character, '\u{200B}' | '\u{2060}'..='\u{2064}' | '\u{E0000}'..='\u{E01EF}');
        if character.is_control() || reorders || hides {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// `1 test`, `2 tests`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The candidate that `typed` most likely misspells, if any is close.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&typed, &candidate.to_lowercase()), candidate))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// Makes a type a JSON string, by its `Display` and its `FromStr`.
macro_rules! serde_as_text {
    ($name:ty) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                <String as serde::Deserialize>::deserialize(deserializer)?
                    .parse()
                    .map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use serde_as_text;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decodes_what_windows_saves() {
        let little: Vec<u8> = "ab é".encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = "\u{feff}ab é".encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [&little[..], &big, "\u{feff}ab é".as_bytes()] {
            assert_eq!(decode(bytes).unwrap(), "ab é");
        }
        assert_eq!(decode(b"one\ncaf\xe9"), Err(2));
    }

    #[test]
    fn escapes_terminal_controls() {
        assert_eq!(printable("a\u{200b}\u{e0041}"), "a\\u{200b}\\u{e0041}");
        assert_eq!(printable("é\x1b[2J\n\u{202e}"), "é\\u{1b}[2J\\n\\u{202e}");
    }
}
