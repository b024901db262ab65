//! `holdback advise draft`.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use holdback_grader::{Draft, Project};
use holdback_judge::Model;
use holdback_judge::advice::{self, Drafted, Wish};
use holdback_protocol::money::Amount;
use holdback_protocol::text::printable;
use serde_json::json;

use super::{bullets, failed, said};
use crate::remote::Access;
use crate::terminal::{self, hinted};
use crate::typed;

/// For a repository with no tests that `holdback init` knows.
const UNKNOWN_RUNNER: &str = "[source]\nrepo = '.'\nbase = 'HEAD'\n\
    [paths]\nwritable = ['**']\nprotected = ['.github', 'holdback.toml']\n\
    [tests]\ncommand = ['make', 'test']\nrunner = 'exit-code'\n";

/// Have a model draft a holdback.toml from plain words
///
/// It runs nothing, funds nothing and replaces no file.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  holdback advise draft 'Make split() lose no cent. 5 USDC, within two days'"
)]
pub struct Arguments {
    /// What you want, and what you pay
    words: String,
    /// A folder of the repository
    #[arg(long, default_value = ".", value_name = "FOLDER")]
    repo: PathBuf,
    /// The price, whatever the words say
    #[arg(long, value_name = "AMOUNT", value_parser = typed::positive_amount)]
    price: Option<Amount>,
    /// A new file [default: holdback.toml in the repository's root]
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub async fn run(arguments: &Arguments, model: &Model, access: &Access) -> anyhow::Result<ExitCode> {
    let (root, start, mut notes) = start(&arguments.repo)?;
    let file = arguments.out.clone().unwrap_or_else(|| root.join("holdback.toml"));
    let start = placed(start.parse()?, &root, &file)?;
    let files = Project::from_text(&file, start.to_string().as_bytes())?.overview()?.files;
    let validate = |text: &str| match Project::from_text(&file, text.as_bytes()) {
        Ok(_) => Ok(()),
        // The model has no need of this machine's paths.
        Err(fault) => Err(format!(
            "{}. {}",
            fault.problem.replace(&format!("{}:", file.display()), "line "),
            fault.hint
        )),
    };
    terminal::progress(&format!("Asking {}", model.id()));
    let wish = Wish { words: &arguments.words, price: arguments.price, start: &start, files: &files };
    let Drafted { text, repairs, notes: departures, questions } =
        advice::draft(model, wish, validate).await.map_err(failed)?;
    notes.extend(departures);
    let written = File::create_new(&file).and_then(|mut new| new.write_all(text.as_bytes()));
    written.with_context(|| format!("Could not write {}", file.display()))?;

    let name = file.to_string_lossy();
    let shown = format!(
        "Wrote {}:\n{}{}{}\nRead it, then see whether it is fit to fund: holdback check {}",
        printable(&name),
        said(&text),
        bullets("Notes", &notes),
        bullets("The model asks", &questions),
        printable(&shlex::try_quote(&name).unwrap_or_default()),
    );
    let report = json!({
        "file": name, "task": text, "model": model.id(), "repairs": repairs, "notes": notes, "questions": questions,
    });
    access.report(&report, &shown)
}

/// The repository's root, the task to start from, and what the buyer should know about that.
fn start(folder: &Path) -> anyhow::Result<(PathBuf, String, Vec<String>)> {
    match Draft::candidates(folder) {
        Ok(drafts) => Ok((drafts[0].root.clone(), drafts[0].text(), Vec::new())),
        Err(fault) if fault.code == "no_tests" => {
            let folder = folder.canonicalize()?;
            let root = folder.ancestors().find(|it| it.join(".git").exists()).unwrap_or(&folder);
            let note = format!("{}, so `tests.command` is a guess", fault.problem);
            Ok((root.to_owned(), UNKNOWN_RUNNER.into(), vec![note]))
        }
        Err(fault) => Err(fault.into()),
    }
}

/// Makes sure that `file` is new, and that the task finds the repository from there.
fn placed(mut task: toml::Table, root: &Path, file: &Path) -> anyhow::Result<toml::Table> {
    if file.symlink_metadata().is_ok() {
        let problem = format!("{} exists already", file.display());
        return Err(hinted("file_exists", problem, "Name a new file with --out"));
    }
    let folder = file.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let folder = folder.canonicalize().map_err(|error| {
        hinted(
            "folder_missing",
            format!("Could not use {}: {error}", folder.display()),
            "Make that folder first",
        )
    })?;
    if folder != root {
        task["source"]["repo"] = root.strip_prefix(&folder).unwrap_or(root).display().to_string().into();
    }
    Ok(task)
}
