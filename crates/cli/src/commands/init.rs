//! `holdback init`: write a task for a repository, after trying that it works.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use holdback_grader::{Draft, Fault, Grader, Project};
use holdback_protocol::text::{counted, printable};

use super::REFUSED;
use crate::terminal::{self, hinted};

/// Look at a repository, and write a holdback.toml that works for it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback init
  holdback init ../project --no-run")]
pub struct Arguments {
    /// A folder of the repository
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// Replace a holdback.toml that is already there
    #[arg(long)]
    force: bool,
    /// Write the likeliest task without running the tests or installing anything
    #[arg(long)]
    no_run: bool,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let drafts = Draft::candidates(&arguments.folder)?;
    let file = drafts[0].root.join("holdback.toml");
    // A link that leads nowhere would have the task written wherever it points.
    if file.symlink_metadata().is_ok() && !arguments.force {
        let hint = "Judge it with `holdback check`, or replace it with --force";
        return Err(hinted("file_exists", format!("{} exists already", file.display()), hint));
    }
    let write = |draft: &Draft| terminal::write_file(&file, draft.text().as_bytes());
    if arguments.no_run {
        write(&drafts[0])?;
        terminal::print(&format!("Wrote {}\n\nNext, see whether it works: holdback check", file.display()));
        return Ok(ExitCode::SUCCESS);
    }
    let (mut draft, tried) = best(&drafts, |draft| {
        Grader::prepare(Project::from_text(&file, draft.text().as_bytes())?, &terminal::progress)
    });
    let splitting = tried.as_ref().ok().map(|it| it.splitting(&terminal::progress)).transpose()?.flatten();
    let mut text = format!("Wrote {}, with the base `{}`\n", file.display(), printable(&draft.base));
    // With most tests falling back, a second run would cost more than it protects.
    if let Some(splitting) = splitting.filter(|it| it.stranded.is_empty() && it.split >= it.unsplit.len()) {
        let all = counted(splitting.split + splitting.unsplit.len(), "test");
        text += &format!("\nIt uses split isolation, under which {} of {all} run.\n", splitting.split);
        draft = draft.with_split(splitting.python);
    }
    write(&draft)?;
    if let Some(first) = draft.uncommitted.first() {
        text +=
            &format!("\nnote: Only committed tests count, and `{}` is not committed.\n", printable(first));
    }
    match tried {
        Ok(grader) => terminal::print(&(text + &next_steps(&grader, &file))),
        Err(fault) => {
            terminal::print(
                &(text + "\nIt does not work yet. Mend what follows, then run `holdback check`."),
            );
            terminal::report_error(&fault.into());
            return Ok(ExitCode::from(REFUSED));
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// The first draft whose test files all load, or else the one that leaves the fewest unloaded.
fn best(
    drafts: &[Draft],
    try_out: impl Fn(&Draft) -> Result<Grader, Fault>,
) -> (Draft, Result<Grader, Fault>) {
    let shortfall = |tried: &Result<Grader, Fault>| {
        tried.as_ref().map_or(usize::MAX, |it| it.spec().pins.uncollected.len())
    };
    let mut best = (&drafts[0], try_out(&drafts[0]));
    for draft in &drafts[1..] {
        let has_nothing_to_install_for = best.1.as_ref().is_err_and(|fault| fault.code == "no_tests");
        if shortfall(&best.1) > 0 && !(draft.has_setup() && has_nothing_to_install_for) {
            let tried = try_out(draft);
            if shortfall(&tried) < shortfall(&best.1) {
                best = (draft, tried);
            }
        }
    }
    (best.0.clone(), best.1)
}

fn next_steps(grader: &Grader, file: &Path) -> String {
    let spec = grader.spec();
    let state = match spec.pins.uncollected.first() {
        Some(first) => format!(
            "It cannot load {}, such as `{}`. That is right if they test code that is yet to be written.\n\
             If not, mend `env` or add `[environment] setup`: no submission could pass.",
            counted(spec.pins.uncollected.len(), "test file"),
            printable(first),
        ),
        None if grader.passes_on_base() => {
            "All pass on the base. That suits a gate on pull requests; to fund a job, add a test that fails."
                .into()
        }
        None => "Some fail on the base, so there is work to buy.".into(),
    };
    let here = std::env::current_dir().unwrap_or_default();
    let file = file.strip_prefix(here).unwrap_or(file).display();
    format!(
        "\nIn the sandbox, `{}` pins {}.\n{state}\n\n\
         Grade a change:          holdback check {file} BRANCH_OR_PATCH\n\
         Is it fit to fund?       holdback check {file}",
        printable(&spec.tests.command.join(" ")),
        counted(spec.pins.required.len(), "test"),
    )
}
