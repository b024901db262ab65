//! Reads `config.toml`. No error repeats a value, which may be a secret in the wrong place.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use holdback_client::Client;
use holdback_protocol::text::nearest;
use toml::de::{DeTable, DeValue};

use super::{Kind, SETTINGS};
use crate::terminal::hinted;
use crate::{typed, written};

pub const INVALID: &str = "config_invalid";
const VERSION: &str = "1";
const MEBIBYTES_MAX: u64 = 1;
const SECRET_WORDS: [&str; 5] = ["pass", "key", "secret", "token", "mnemonic"];

pub struct Entry {
    pub key: &'static str,
    pub value: OsString,
    pub line: usize,
}

pub fn read(path: &Path) -> anyhow::Result<Vec<Entry>> {
    let text = written::text(path, MEBIBYTES_MAX)?;
    let line_at = |offset| holdback_protocol::text::line_at(&text, offset);
    let refuse = |line: usize, problem: &str, hint: &str| {
        hinted(INVALID, format!("{}:{line}: {}", path.display(), problem.trim()), hint)
    };
    let table = DeTable::parse(&text).map_err(|error| {
        let hint = "Write each setting once, on a line of its own and in straight quotes: wallet = \"buyer\"";
        refuse(line_at(error.span().map_or(0, |span| span.start)), error.message(), hint)
    })?;
    let mut lines: Vec<_> = table
        .get_ref()
        .iter()
        .map(|(key, value)| (line_at(key.span().start), key.get_ref().as_ref(), value.get_ref()))
        .collect();
    // The version goes first, since a newer file may have keys that are unknown here.
    lines.sort_by_key(|(line, key, _)| (*key != "version", *line));
    let mut entries = Vec::new();
    for (line, key, value) in lines {
        if key == "version" {
            if value.as_integer().map(|number| number.as_str()).or(value.as_str()) != Some(VERSION) {
                let problem = format!("this Holdback reads only version {VERSION} of the config file");
                return Err(refuse(line, &problem, &format!("Upgrade it, or write version = {VERSION}")));
            }
            continue;
        }
        let setting = SETTINGS.iter().find(|setting| setting.key == key);
        let setting = setting
            .ok_or_else(|| refuse(line, &format!("`{key}` is no setting"), &instead_of(key, value)))?;
        let value = checked(setting.kind, value, path)
            .map_err(|hint| refuse(line, &format!("`{key}` cannot be used"), &capitalised(&hint)))?;
        entries.push(Entry { key: setting.key, value, line });
    }
    Ok(entries)
}

fn instead_of(key: &str, value: &DeValue<'_>) -> String {
    let keys = SETTINGS.iter().map(|setting| setting.key);
    let key = key.to_lowercase().replace('-', "_");
    let key = key.trim_start_matches("holdback_");
    let is_secret = SECRET_WORDS.iter().any(|word| key.contains(word)) && !key.contains("file");
    match nearest(key, keys.clone().chain(["version"])) {
        _ if value.is_table() => "Remove the heading: this file has no sections".into(),
        _ if is_secret => "Remove it: this file holds no secret. `password_file` names a password's file, \
                           and `holdback wallet import` keeps a key"
            .into(),
        _ if key == "owner" => "Did you mean `for`?".into(),
        Some(near) => format!("Did you mean `{near}`?"),
        None => format!("Remove it. The settings are {}", keys.collect::<Vec<_>>().join(", ")),
    }
}

/// The value as its variable would give it, or what to write in its place.
fn checked(kind: Kind, value: &DeValue<'_>, file: &Path) -> Result<OsString, String> {
    let text = value.as_str().ok_or("give one value, in quotes")?.trim();
    if text.is_empty() || text.contains(char::is_control) {
        return Err("give one line of text, or remove the setting".into());
    }
    let digits = text.trim_start_matches("0x");
    if digits.len() == 64 && digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        return Err(
            "it looks like a private key, and this file holds no secret. `holdback wallet import` keeps one"
                .into(),
        );
    }
    let path = || file.parent().unwrap_or(file).join(with_home(text.as_ref())).into_os_string();
    let wallet = || if text.contains(['/', '.']) { path() } else { text.into() };
    Ok(match kind {
        Kind::Node => {
            Client::normal_url(text).map_err(|_| "give https://HOST, with no query or password")?.into()
        }
        Kind::Wallet => wallet(),
        Kind::PasswordFile | Kind::Models => path(),
        Kind::Address => typed::address(&wallet().to_string_lossy())?.to_string().into(),
        Kind::Endpoint => match typed::http_url(text)? {
            url if url.password().is_some() => {
                return Err(format!("this file holds no password. Put this URL in {}", super::RPC_URL));
            }
            url => url.as_str().into(),
        },
    })
}

/// A leading `~` as a shell would expand it.
pub fn with_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

fn capitalised(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(characters).collect()
}
