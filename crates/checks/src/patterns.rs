//! The criteria that the buyer writes out: phrases and regular expressions.

use regex::{Regex, RegexBuilder};

use crate::content::Content;
use crate::{composed, shortened};

const TEXT_BYTES_MAX: usize = 4 << 10;
const COMPILED_BYTES_MAX: usize = 4 << 20;

pub fn phrase(text: &str) -> Result<String, String> {
    readable("required text", text, TEXT_BYTES_MAX).map(|()| single_spaced(&composed(text)))
}

pub fn expression(text: &str) -> Result<Regex, String> {
    readable("pattern", text, TEXT_BYTES_MAX)?;
    RegexBuilder::new(&composed(text)).size_limit(COMPILED_BYTES_MAX).build().map_err(|problem| {
        let problem = problem.to_string();
        let cause = problem.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("the pattern `{}` cannot be used: {cause}", shortened(text, 60))
    })
}

pub fn check_phrase(text: &str, result: &Content<'_>) -> Result<(), String> {
    let phrase = phrase(text)?;
    if result.pieces().iter().any(|piece| single_spaced(&piece.text).contains(&phrase)) {
        return Ok(());
    }
    Err(format!("the result does not contain `{}`", shortened(text, 60)))
}

pub fn check_expression(text: &str, result: &Content<'_>) -> Result<(), String> {
    let expression = expression(text)?;
    // How a file ends its lines is not the author's choice.
    let matches =
        |it: &str| expression.is_match(it) || expression.is_match(it.replace("\r\n", "\n").trim_end());
    if result.pieces().iter().any(|piece| matches(&piece.text)) {
        return Ok(());
    }
    Err(format!("nothing in the result matches `{}`", shortened(text, 60)))
}

pub fn readable(name: &str, text: &str, bytes_max: usize) -> Result<(), String> {
    if text.trim().is_empty() {
        return Err(format!("the {name} is empty"));
    }
    if text.len() > bytes_max {
        return Err(format!("the {name} is larger than {} KiB", bytes_max >> 10));
    }
    Ok(())
}

fn single_spaced(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
