//! The built-in price table, and which of a table's names a model goes by.

mod file;

use std::sync::LazyLock;

use holdback_protocol::trajectory::{ModelLimits, PriceTable};

use crate::Problem;

const VENDOR_PREFIXES: [&str; 5] = ["openai/", "anthropic/", "google/", "gemini/", "models/"];
/// `#` stands for a digit.
const DATE_SUFFIXES: [&str; 3] = ["-20##-##-##", "-20######", "@20######"];

static BUILT_IN: LazyLock<PriceTable> =
    LazyLock::new(|| file::built_in(include_str!("built-in.toml")).expect("a test reads the built-in table"));

/// The built-in table, with a user's TOML file laid over it.
pub fn price_table(overrides: Option<&[u8]>) -> Result<PriceTable, Problem> {
    let mut table = BUILT_IN.clone();
    overrides.map_or(Ok(()), |bytes| file::lay_over(&mut table, bytes))?;
    Ok(table)
}

/// The model's name in the table, followed by `@TIER` for each of `tiers`.
pub(crate) fn listed<'a>(table: &'a PriceTable, model: &str, tiers: &[String]) -> Option<&'a str> {
    let name = spellings(model).into_iter().find(|name| table.models.contains_key(name));
    let name =
        tiers.iter().fold(name.unwrap_or_else(|| model.to_owned()), |name, tier| format!("{name}@{tier}"));
    table.models.get_key_value(&name).map(|(name, _)| name.as_str())
}

pub(crate) fn limits(table: &PriceTable, model: &str) -> Option<ModelLimits> {
    spellings(model).iter().find_map(|name| table.limits.get(name)).copied()
}

pub(crate) fn is_openais(model: &str) -> bool {
    let name = bare(model);
    name.starts_with("gpt-") || name.strip_prefix('o').is_some_and(|rest| rest.starts_with(char::is_numeric))
}

/// The most exact comes first. Nothing but a vendor and a date is ever taken off: any other ending, such as `-pro`, may
/// be a dearer model.
fn spellings(model: &str) -> [String; 4] {
    let bare = bare(model);
    [model.to_owned(), bare.clone(), undated(model).to_owned(), undated(&bare).to_owned()]
}

fn bare(model: &str) -> String {
    let lower = model.to_ascii_lowercase();
    let name = VENDOR_PREFIXES.iter().fold(lower.as_str(), |name, it| name.strip_prefix(it).unwrap_or(name));
    // Routers write `claude-sonnet-4.5`.
    if name.starts_with("claude-") { name.replace('.', "-") } else { name.to_owned() }
}

fn undated(model: &str) -> &str {
    let without = |pattern: &&str| {
        let (name, date) = model.split_at_checked(model.len().checked_sub(pattern.len())?)?;
        let fits = |(it, wanted): (u8, u8)| if wanted == b'#' { it.is_ascii_digit() } else { it == wanted };
        date.bytes().zip(pattern.bytes()).all(fits).then_some(name)
    };
    DATE_SUFFIXES.iter().find_map(without).unwrap_or(model)
}
