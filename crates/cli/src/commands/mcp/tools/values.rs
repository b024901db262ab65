//! Arguments that a command could take for the name of a file, made so that it cannot.

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;

use alloy::primitives::Address;
use tempfile::NamedTempFile;

use crate::commands::mcp::refusal::{Outcome, Refusal};
use crate::remote::ids::Prefix;

pub fn job(typed: &str) -> Outcome<String> {
    let prefix: Prefix =
        typed.parse().map_err(|problem| Refusal::argument(format!("For `job`, {problem}")))?;
    no_file("job", format!("0x{}", prefix.digits()))
}

pub fn revision(typed: &str) -> Outcome<String> {
    if typed.contains("..") || typed.starts_with('/') {
        return Err(Refusal::argument("`revision` is one branch, tag or commit"));
    }
    // To git this is the same commit, and a folder that is named like the branch is not in its way.
    no_file("revision", format!("{typed}^0"))
}

fn no_file(what: &str, name: String) -> Outcome<String> {
    match Path::new(&name).symlink_metadata() {
        Ok(_) => {
            Err(Refusal::argument(format!("`{what}` is also the name of a file; remove or rename that")))
        }
        Err(_) => Ok(name),
    }
}

/// It stays as it was typed, so that the command checks its checksum.
pub fn address(what: &str, typed: Option<String>) -> Outcome<Option<String>> {
    match typed {
        Some(typed) if typed.parse::<Address>().is_err() => {
            Err(Refusal::argument(format!("`{what}` is 0x and 40 hex digits")))
        }
        typed => Ok(typed),
    }
}

/// An operand, and the file behind it for as long as the command needs that.
pub struct Operand {
    pub name: OsString,
    _file: Option<NamedTempFile>,
}

impl Operand {
    pub fn named(name: impl Into<OsString>) -> Self {
        Self { name: name.into(), _file: None }
    }

    pub fn holding(text: &str) -> Outcome<Self> {
        let mut file = NamedTempFile::new()?;
        file.write_all(text.as_bytes())?;
        Ok(Self { name: std::path::absolute(file.path())?.into(), _file: Some(file) })
    }
}
