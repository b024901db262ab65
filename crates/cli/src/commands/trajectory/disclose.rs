//! `holdback trajectory disclose`: write as much of a run as its reader should see.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use holdback_harness::{files, read_body};
use holdback_protocol::digest::canonical_json;
use holdback_protocol::trajectory::{EXTRACT_BYTES_MAX, Extract};

use super::source::{Source, start_of};
use crate::terminal::{self, hinted};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Disclosure {
    /// Totals and verdict, signed
    Totals,
    /// Also the steps that the outcome rests on, with their Merkle paths
    Outcome,
    /// A folder with the body and its key: every prompt, reply and command
    Everything,
}

/// Write as much of a run as its reader should see
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    /// How much to show
    #[arg(long, default_value = "outcome")]
    level: Disclosure,
    /// At the level `outcome`, also show this step with all its parts. Repeat it for several
    #[arg(long, value_name = "NUMBER")]
    step: Vec<u64>,
    /// The file to write, or the folder at the level `everything`
    #[arg(long, short, value_name = "PATH")]
    out: PathBuf,
}

pub fn run(Arguments { source, level, step, out }: &Arguments) -> anyhow::Result<ExitCode> {
    if !step.is_empty() && *level != Disclosure::Outcome {
        return Err(hinted("level_invalid", "Only an extract shows chosen steps", "Use --level outcome"));
    } else if out == Path::new("-") {
        return Err(hinted("out_invalid", "A disclosure is not written to standard output", "Name a file"));
    } else if out.exists() {
        return Err(hinted(
            "out_exists",
            format!("{} is there already", out.display()),
            "Choose another --out",
        ));
    }
    let (wanted, key): (BTreeSet<u64>, _) = (step.iter().copied().collect(), source.key()?);
    let body = read_body(&source.body(), &key, &[], |step, _| wanted.contains(&step.number));
    let body = body.map_err(|error| source.refuse(&error))?;
    if let Some(number) = wanted.last().filter(|number| **number >= body.steps) {
        let hint = format!("Its steps are 0 to {}", body.steps - 1);
        return Err(hinted("step_unknown", format!("The run has no step {number}"), hint));
    }
    match (level, body.extract) {
        (Disclosure::Everything, _) => {
            let copy = || {
                fs::DirBuilder::new().recursive(true).mode(0o700).create(out)?;
                fs::copy(source.body(), out.join(files::BODY))?;
                let mut file = fs::File::options()
                    .write(true)
                    .create_new(true)
                    .mode(0o600)
                    .open(out.join(files::KEY))?;
                file.write_all(key.to_file().as_bytes())
            };
            copy().with_context(|| format!("Could not write {}", out.display()))?;
        }
        (_, None) => {
            let hint = "Use --level everything for the steps that are there";
            return Err(hinted("run_unfinished", "This run never ended, so it has no signed summary", hint));
        }
        (Disclosure::Totals, Some(extract)) => terminal::write_file(out, &canonical_json(&extract.seal))?,
        (Disclosure::Outcome, Some(extract)) => {
            let json =
                canonical_json(&with_witnesses(extract, &source.body().with_file_name(files::EXTRACT)));
            if json.len() > EXTRACT_BYTES_MAX {
                let hint = "Choose fewer steps, or --level everything";
                return Err(hinted("extract_too_large", "These steps make an extract of over 32 MiB", hint));
            }
            terminal::write_file(out, &json)?;
        }
    }
    terminal::print(&format!("Wrote {}", out.display()));
    Ok(ExitCode::SUCCESS)
}

/// The body does not say which calls the terms asked for, but the extract that the run left shows them.
fn with_witnesses(mut extract: Extract, saved: &Path) -> Extract {
    let saved = start_of(saved, EXTRACT_BYTES_MAX)
        .ok()
        .and_then(|json| serde_json::from_slice::<Extract>(&json).ok());
    let witnesses = saved.filter(|saved| saved.seal == extract.seal && saved.check().is_ok());
    extract.shown.extend(witnesses.into_iter().flat_map(|saved| saved.shown));
    // The sort is stable, so of two copies the one with all its parts stays.
    extract.shown.sort_by_key(|shown| shown.step.number);
    extract.shown.dedup_by_key(|shown| shown.step.number);
    extract
}
