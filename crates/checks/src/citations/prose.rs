//! Reads citations out of sentences, where much else looks like one.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::{Citation, numbers};
use crate::diff::Diff;
use crate::is_among;

const EXTENSIONS: &str = "rs py pyi js jsx mjs cjs ts tsx go java kt scala rb php cs cpp cc cxx hpp swift sh sol lua \
    dart ex exs hs zig vue svelte md rst txt toml yaml yml ini proto tf";
/// Members have these names too, as in `response.json`.
const DOUBTFUL_EXTENSIONS: &str = "c h json html css xml sql csv log conf cfg";
const LIBRARIES: &str = "node.js vue.js next.js nuxt.js react.js express.js three.js d3.js chart.js";
/// After these, a colon brings a port.
const DOMAINS: &str = "com org net io dev edu gov local internal app ai co de fr uk eu test example svc";
const ARTICLES: &str = "the a an this our your der die das ein eine le la un une el una";
/// Caches, chains and the layers of a network are called `L1` to this.
const LEVEL_MAX: u64 = 7;
const PATH_CHARACTERS_MAX: usize = 256;

const SPAN: &str = r"[0-9]+(?:(?:[-–—]|\.\.| [–] | (?:to|through|bis|à) )L?[0-9]+)?";

static SPANS: LazyLock<Regex> = LazyLock::new(|| Regex::new(SPAN).expect("the pattern is fixed"));
/// It has no paths, since a search for one could run to the end of the text from every match.
static MENTION: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = [
        format!(r"://\S+|(?::L?|#L)(?<colon>{SPAN})(?::[0-9]+)?|(?-u:\b)(?:L(?<short>{SPAN})"),
        format!(
            r"(?i:lines|zeilen|lignes|líneas)[ \u{{a0}}](?<many>{SPAN}(?:(?:, |,? (?:and|und|et|y) ){SPAN})*)"
        ),
        format!(r"(?i:line|zeile|ligne|línea)[ \u{{a0}}]#?(?<one>{SPAN}))(?-u:\b)"),
    ];
    Regex::new(&pattern.join("|")).expect("the pattern is fixed")
});

#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// `a.rs:12`
    Colon,
    /// `L12`
    Short,
    /// `lines 3, 4`
    Many,
    /// `line 12`
    One,
}

/// What may be a citation.
struct Mention<'a> {
    form: Form,
    place: Range<usize>,
    spans: &'a str,
    /// The dotted names before it and after it, or nothing.
    names: [&'a str; 2],
    /// The text on either side.
    before: &'a str,
    rest: &'a str,
}

/// Where `text` may cite lines, in order.
pub fn places(text: &str) -> impl Iterator<Item = Range<usize>> {
    mentions(text).map(|mention| mention.place)
}

pub(super) fn citations<'a>(text: &'a str, diff: Option<&Diff>) -> impl Iterator<Item = Citation<'a>> {
    mentions(text).filter_map(move |mention| {
        let is_known = |name: &str| diff.is_some_and(|diff| diff.named(name).is_some());
        let path = mention
            .names
            .into_iter()
            .find(|it| !it.is_empty() && (is_known(it) || is_file(it, mention.form)));
        let lines = mention.lines();
        let is_cited = match mention.form {
            Form::Colon => path.is_some() && !mention.is_slice(),
            Form::Short => path.is_some() || lines.iter().any(|it| *it > LEVEL_MAX) && !mention.has_article(),
            Form::Many | Form::One => true,
        };
        is_cited.then(|| Citation { path: path.unwrap_or_default(), lines })
    })
}

impl Mention<'_> {
    /// Less the numbers that may begin the next clause, as in `lines 11-12, 200 is returned`.
    fn lines(&self) -> Vec<u64> {
        let mut lines = numbers(self.spans);
        let first = SPANS.find(self.spans).map_or("", |it| it.as_str());
        let goes_on =
            self.rest.strip_prefix([' ', '-']).is_some_and(|it| it.starts_with(char::is_alphanumeric));
        if self.form != Form::Many && first.contains(' ') {
            // `Set line 11 to 200.`
            lines.truncate(1);
        } else if goes_on && self.names[1].is_empty() {
            // The plural promises two.
            lines.truncate(2);
        }
        lines
    }

    /// `rows[start.ts:20]`
    fn is_slice(&self) -> bool {
        let outside = self.before[..self.before.len() - self.names[0].len()].strip_suffix('[');
        outside.is_some_and(|it| it.ends_with(|it: char| it.is_alphanumeric() || "_)]".contains(it)))
    }

    fn has_article(&self) -> bool {
        let word =
            self.before.strip_suffix(' ').and_then(|it| it.rsplit(|it: char| !it.is_alphabetic()).next());
        word.is_some_and(|word| is_among(&word.to_lowercase(), ARTICLES))
    }
}

fn mentions(text: &str) -> impl Iterator<Item = Mention<'_>> {
    MENTION.captures_iter(text).filter_map(move |found| {
        let forms =
            [("colon", Form::Colon), ("short", Form::Short), ("many", Form::Many), ("one", Form::One)];
        let (spans, form) = forms.into_iter().find_map(|(name, form)| Some((found.name(name)?, form)))?;
        let whole = found.get(0)?;
        let (before, rest) = (&text[..whole.start()], &text[whole.end()..]);
        let names = match form {
            Form::Colon => [name_ending(before), ""],
            _ => [name_before(before), name_after(rest)],
        };
        let is_stray = form == Form::Colon && (names[0].is_empty() || is_among(extension(names[0]), DOMAINS));
        let mut next = text[spans.end()..].chars();
        let is_amount = match (next.next(), next.next()) {
            (Some('.' | ','), Some(next)) => next.is_ascii_digit(),
            (next, _) => next == Some('%'),
        };
        let place = spans.start()..whole.end();
        (!is_stray && !is_amount).then_some(Mention {
            form,
            place,
            spans: spans.as_str(),
            names,
            before,
            rest,
        })
    })
}

/// Whether a name that no diff has is surely a file's, and not a member's or a host's.
fn is_file(name: &str, form: Form) -> bool {
    let has_folder = name.contains(['/', '\\']);
    let is_member = name.starts_with("self.") || name.starts_with("this.");
    let is_doubtful = is_among(extension(name), DOUBTFUL_EXTENSIONS);
    (is_among(extension(name), EXTENSIONS) || is_doubtful && (has_folder || form == Form::Colon))
        && !is_member
        && !is_among(&name.to_lowercase(), LIBRARIES)
}

fn extension(name: &str) -> &str {
    name.rsplit_once('.').map_or("", |(_, extension)| extension)
}

/// As in `` `a.rs`, line 12 `` and `a.rs (line 12)`.
fn name_before(text: &str) -> &str {
    let Some(text) = text.strip_suffix(" (").or_else(|| text.strip_suffix(' ')) else { return "" };
    let text = text.strip_suffix(',').unwrap_or(text);
    name_ending(text.strip_suffix(['`', '"']).unwrap_or(text))
}

/// As in `line 12 of a.rs`.
fn name_after(text: &str) -> &str {
    let Some(text) = text.strip_prefix(" of ").or_else(|| text.strip_prefix(" in ")) else { return "" };
    let text = text.strip_prefix('`').unwrap_or(text);
    dotted(text[..name_bytes(text.chars())].trim_end_matches('.'))
}

fn name_ending(text: &str) -> &str {
    dotted(&text[text.len() - name_bytes(text.chars().rev())..])
}

fn name_bytes(characters: impl Iterator<Item = char>) -> usize {
    let name = characters.take_while(|it| it.is_alphanumeric() || "_./\\@+-".contains(*it));
    name.take(PATH_CHARACTERS_MAX).map(char::len_utf8).sum()
}

fn dotted(name: &str) -> &str {
    if extension(name).starts_with(|it: char| it.is_ascii_alphabetic()) { name } else { "" }
}
