//! `holdback check`: grade a submission, or judge whether a task is fit to fund.

mod fitness;
mod judging;
mod report;
mod summaries;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use holdback_grader::{Fault, Grader, Project};

pub use self::report::Report;
use crate::options::BenchOptions;
use crate::terminal;

/// Grade a submission against a task, or see whether a task is fit to fund
///
/// With a submission, exits 0 on a pass, 1 on a fail, and 2 if undecided or the input is unusable.
/// Without one, exits 0 if the task is fit and 1 if not.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback check holdback.toml fix.patch
  holdback check holdback.toml my-branch --json
  git diff main | holdback check holdback.toml -
  holdback check holdback.toml")]
pub struct Arguments {
    /// The task file, or a folder with a holdback.toml
    #[arg(default_value = "holdback.toml")]
    task: PathBuf,
    /// A patch file, `-` for standard input, a commit or branch, a job's working copy, or a document's result
    submission: Option<OsString>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// Use this commit or branch as the base, whatever the task names
    #[arg(long, value_name = "COMMIT")]
    base: Option<String>,
    /// Write the verdict to this file as JUnit XML
    #[arg(long, value_name = "FILE", requires = "submission")]
    junit: Option<PathBuf>,
    /// Write the verdict to this file as Markdown
    #[arg(long, value_name = "FILE", requires = "submission")]
    markdown: Option<PathBuf>,
    /// Write what the tests printed to this file
    #[arg(long, value_name = "FILE", requires = "submission")]
    log: Option<PathBuf>,
    /// Show the names and output of hidden tests; for the buyer's eyes only
    #[arg(long, requires = "submission")]
    reveal: bool,
    /// How often to run the tests again when judging a task, to find those that pass by chance
    #[arg(long, value_name = "N", default_value_t = 9, conflicts_with = "submission")]
    repeats: u8,
    #[command(flatten)]
    bench: BenchOptions,
}

impl Arguments {
    fn project(&self) -> Result<Project, Fault> {
        self.base
            .as_ref()
            .map_or_else(|| Project::open(&self.task), |base| Project::open_at(&self.task, base))
    }
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let Some(submission) = &arguments.submission else { return fitness::run(arguments) };
    let graded = arguments.project().and_then(|project| {
        let submission = project.read_submission(submission)?;
        grade(project, &submission, Some(&arguments.bench), arguments.reveal)
    });
    let report = graded.unwrap_or_else(|fault| {
        terminal::report_error(&fault.clone().into());
        Report::undecided(fault)
    });
    if arguments.json {
        terminal::print_json(&report)?;
    } else if !report.is_of_a_fault() {
        terminal::print(&report.for_people());
    }
    let write = |file: &Option<PathBuf>, content: &dyn Fn() -> String| {
        file.iter().try_for_each(|file| terminal::write_file(file, content().as_bytes()))
    };
    write(&arguments.junit, &|| summaries::junit(&report))?;
    write(&arguments.markdown, &|| summaries::markdown(&report))?;
    write(&arguments.log, &|| report.log.clone())?;
    Ok(report.exit_code())
}

/// With no `judges`, work that only models can decide stays undecided. `reveal` shows hidden tests.
pub fn grade(
    project: Project,
    submission: &[u8],
    judges: Option<&BenchOptions>,
    reveal: bool,
) -> Result<Report, Fault> {
    if project.lacks_hidden_tests()
        && let Some(reason) = project.broken_term(submission)?
    {
        return Ok(Report::refused(reason, &project.task().base));
    }
    let grader = Grader::prepare(project, &terminal::progress)?;
    let mut graded = grader.grade(submission, &terminal::progress)?;
    if let Some(judges) = judges {
        judging::judge(judges, &grader, submission, &mut graded)?;
    }
    Ok(Report::of(&grader, graded, reveal))
}
