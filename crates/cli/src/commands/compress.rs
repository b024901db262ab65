//! `holdback compress`: strip a JSON input to what a schema declares.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use holdback_client::stencil::{self, INPUT_BYTES_MAX, SCHEMA_BYTES_MAX, Stripped};
use holdback_protocol::text::counted;

use crate::terminal::{self, hinted};
use crate::written;

/// Strip a JSON input to what a JSON Schema declares
///
/// Prints the masked JSON, and on standard error what that saved. Declared values stay byte for byte. It does not
/// validate the input.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback compress triage.schema.json event.json > input.json
  gh api repos/OWNER/NAME/issues/1 | holdback compress issue.schema.json -")]
pub struct Arguments {
    /// The JSON Schema's file
    schema: PathBuf,
    /// The JSON file, or `-` for standard input
    input: PathBuf,
}

pub fn run(Arguments { schema, input }: &Arguments) -> anyhow::Result<ExitCode> {
    if schema == Path::new("-") && input == schema {
        return Err(hinted(
            "input_invalid",
            "Only one file can come from standard input",
            "Name the schema's",
        ));
    }
    let stripped = stencil::strip(&read(schema, SCHEMA_BYTES_MAX)?, &read(input, INPUT_BYTES_MAX)?);
    let Stripped { text, bytes_before, bytes_minified, bytes_after, removed } =
        stripped.map_err(|error| hinted("compress_failed", error.problem, error.hint))?;
    terminal::print_bytes(format!("{text}\n").as_bytes());
    let saving = |before: usize| 100.0 * (1.0 - bytes_after as f64 / before as f64);
    terminal::note(&format!(
        "Removed {}: {bytes_before} bytes became {bytes_after}, a saving of {:.1}% ({:.1}% on the minified input)",
        counted(removed, "value"),
        saving(bytes_before),
        saving(bytes_minified)
    ));
    Ok(ExitCode::SUCCESS)
}

fn read(file: &Path, bytes_max: usize) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    if file != Path::new("-") {
        bytes = written::bytes(file, bytes_max as u64 >> 20)?;
    } else if std::io::stdin().take(bytes_max as u64 + 1).read_to_end(&mut bytes)? > bytes_max {
        let problem = format!("Standard input is larger than {} MiB", bytes_max >> 20);
        return Err(hinted("file_too_large", problem, "Divide it"));
    }
    written::decoded(file, &bytes)
}
