//! Cuts a line into numerals, words and signs.

use std::ops::Range;

use crate::is_unspaced;

/// The zero of each script whose digits are read.
const ZEROS: [u32; 20] = [
    0x30, 0x660, 0x6f0, 0x7c0, 0x966, 0x9e6, 0xa66, 0xae6, 0xb66, 0xbe6, 0xc66, 0xce6, 0xd66, 0xe50, 0xed0,
    0xf20, 0x1040, 0x17e0, 0x1810, 0xff10,
];

pub struct Token {
    /// In lower case. A numeral has ASCII digits, and `.`, `,`, `'` or a space between them.
    pub text: String,
    pub place: Range<usize>,
    pub is_numeral: bool,
    /// No space comes before it.
    pub is_attached: bool,
}

/// A line's tokens, of which those beyond either end are empty.
pub struct Line<'a> {
    pub text: &'a str,
    pub tokens: Vec<Token>,
}

impl<'a> Line<'a> {
    pub fn of(text: &'a str) -> Self {
        let (mut tokens, mut at) = (Vec::<Token>::new(), 0);
        while let Some(first) = text[at..].chars().next() {
            let rest = &text[at..];
            if first.is_whitespace() {
                at += first.len_utf8();
                continue;
            }
            // NFC keeps Devanagari's nukta apart from its letter.
            let is_letter =
                |it: char| (it.is_alphabetic() || it == '\u{93c}') && !is_unspaced(it) && !"ºª".contains(it);
            let is_numeral = digit(first).is_some();
            let (word, length) = if is_numeral {
                numeral(rest)
            } else {
                let letters = rest.find(|it| !is_letter(it)).unwrap_or(rest.len());
                let length = letters.max(first.len_utf8());
                (rest[..length].to_lowercase(), length)
            };
            let is_attached = tokens.last().is_some_and(|last| last.place.end == at);
            tokens.push(Token { text: word, place: at..at + length, is_numeral, is_attached });
            at += length;
        }
        Self { text, tokens }
    }

    pub fn word(&self, at: usize) -> &str {
        self.tokens.get(at).map_or("", |token| &token.text)
    }

    /// The token `back` places before `at`.
    pub fn before(&self, at: usize, back: usize) -> &str {
        self.word(at.wrapping_sub(back))
    }

    pub fn is_attached(&self, at: usize) -> bool {
        self.tokens.get(at).is_some_and(|token| token.is_attached)
    }

    pub fn is_numeral(&self, at: usize) -> bool {
        self.tokens.get(at).is_some_and(|token| token.is_numeral)
    }

    pub fn written(&self, tokens: Range<usize>) -> &'a str {
        &self.text[self.tokens[tokens.start].place.start..self.tokens[tokens.end - 1].place.end]
    }

    /// The token at `at`, if it is a few digits and nothing else.
    pub fn integer(&self, at: usize) -> Option<i128> {
        self.word(at).parse::<u32>().ok().map(i128::from)
    }

    /// The end of the longest of `phrases` that starts at `at`. They have spaces between them, and `_` between
    /// their tokens.
    pub fn phrase(&self, at: usize, phrases: &str) -> Option<usize> {
        let first = Some(self.word(at)).filter(|word| !word.is_empty() && phrases.contains(word))?;
        let end = |phrase: &str| {
            phrase.split('_').try_fold(at, |next, word| (self.word(next) == word).then_some(next + 1))
        };
        phrases.split(' ').filter(|phrase| phrase.starts_with(first)).filter_map(end).max()
    }
}

fn digit(sign: char) -> Option<char> {
    let value = ZEROS.iter().find_map(|zero| u32::from(sign).checked_sub(*zero).filter(|it| *it < 10))?;
    char::from_digit(value, 10)
}

fn numeral(text: &str) -> (String, usize) {
    let (mut plain, mut length) = (String::new(), 0);
    for (at, sign) in text.char_indices() {
        let end = at + sign.len_utf8();
        let following = || text[end..].chars().take(4).map_while(digit).count();
        plain.push(match (digit(sign), sign) {
            (Some(digit), _) => digit,
            (_, '.' | '٫' | '．') if following() > 0 => '.',
            (_, ',' | '٬') if following() > 0 => ',',
            (_, '\'' | '’' | '_') if following() == 3 => '\'',
            (_, ' ' | '\u{a0}' | '\u{202f}' | '\u{2009}') if following() == 3 => ' ',
            _ => break,
        });
        length = end;
    }
    (plain, length)
}
