//! `holdback advise retry`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use holdback_grader::Project;
use holdback_judge::Model;
use holdback_judge::advice::{Attempt, Author, RetryPlan};
use holdback_protocol::text::printable;
use holdback_protocol::verdict::Decision;
use serde_json::json;

use super::{absence, bullets, diff_text, said};
use crate::commands::check::{self, Report};
use crate::layout::headline;
use crate::remote::Access;
use crate::terminal;

/// Grade a submission as `holdback check` does, and turn a fail into a plan for the next attempt
///
/// Exits as `check` does: 0 on a pass, 1 on a fail, and 2 if undecided or the input is unusable.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  holdback advise retry holdback.toml my-branch")]
pub struct Arguments {
    /// The task file, or a folder with a holdback.toml
    task: PathBuf,
    /// A patch file, `-` for standard input, a commit or branch, or a job's working copy
    submission: OsString,
}

pub async fn run(arguments: &Arguments, model: Option<&Model>, access: &Access) -> anyhow::Result<ExitCode> {
    let project = Project::open(&arguments.task)?;
    let patch = project.read_submission(&arguments.submission)?;
    let (task, mut buyers_files) = (project.task().clone(), project.overview()?.test_files);
    // A patch that does not apply has nothing to drop, and the verdict says what is wrong with it.
    let dropped = project.fix(&patch).map(|fixed| fixed.dropped).unwrap_or_default();
    let report = check::grade(project, &patch, None, false)?;
    if report.verdict != Decision::Fail {
        access
            .report(&json!({ "check": report, "plan": null, "model_absent": null }), &report.for_people())?;
        return Ok(report.exit_code());
    }

    buyers_files.extend(report.left_out.iter().cloned());
    let forbidden: Vec<_> = dropped.into_iter().map(|it| (it.path, it.reason)).collect();
    let failures: Vec<_> = report.failures.iter().map(|it| (it.id.clone(), it.message.clone())).collect();
    let attempt = Attempt {
        task: &task,
        diff: &diff_text(&patch),
        reason: &report.reason.message,
        hint: &report.reason.hint,
        failures: &failures,
        log: &report.log,
        forbidden: &forbidden,
        buyers_files: &buyers_files,
    };
    let (mut plan, mut consulted) = (RetryPlan::derive(&attempt), None);
    if let Some(model) = model {
        terminal::progress(&format!("Asking {}", model.id()));
        consulted = Some(plan.consult(model, &attempt).await);
    }
    let result = json!({ "check": report, "plan": plan, "model_absent": absence(consulted) });
    access.report(&result, &for_people(&report, &plan))?;
    Ok(report.exit_code())
}

fn for_people(report: &Report, plan: &RetryPlan) -> String {
    let steps = |author| {
        plan.steps.iter().filter(move |step| step.by == author).map(|step| match &step.paths[..] {
            [] => step.action.clone(),
            paths => format!("{} (`{}`)", step.action, paths.join("`, `")),
        })
    };
    let mut text = format!("{}  {}\n", headline(report.verdict), printable(&report.reason.message));
    text += &bullets("From the grading", steps(Author::Grader));
    if let Some((model, explanation)) = plan.model.as_ref().zip(plan.explanation.as_ref()) {
        text += &format!("\n{} explains:\n{}", printable(model), said(explanation));
    }
    let removed = plan.removed.iter().map(|removed| format!("`{}`: {}", removed.path, removed.reason));
    text + &bullets("Its steps", steps(Author::Model)) + &bullets("Removed from its steps", removed)
}
