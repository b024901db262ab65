//! `holdback advise screen`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use holdback_grader::Project;
use holdback_judge::Model;
use holdback_judge::advice::{self, Review, Risk};
use holdback_protocol::text::printable;
use holdback_protocol::verdict::ReasonCode;

use super::{diff_text, failed, said};
use crate::remote::Access;
use crate::terminal::{self, hinted};

/// Have a model read a diff for harm that tests would miss
///
/// It runs nothing, and exits 0 whatever the model finds.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  holdback advise screen holdback.toml delivered.patch")]
pub struct Arguments {
    /// The task file, or a folder with a holdback.toml
    task: PathBuf,
    /// A patch file, `-` for standard input, a commit or branch, or a job's working copy
    submission: OsString,
}

pub async fn run(arguments: &Arguments, model: &Model, access: &Access) -> anyhow::Result<ExitCode> {
    let project = Project::open_without_bundle(&arguments.task)?;
    let patch = project.read_submission(&arguments.submission)?;
    if let Some(reason) = project.broken_term(&patch)?
        && matches!(reason.code, ReasonCode::PatchInvalid | ReasonCode::NoChange)
    {
        return Err(hinted("patch_invalid", reason.message, "Give a patch that changes the task's base"));
    }
    terminal::progress(&format!("Asking {}", model.id()));
    let review = advice::review(model, project.task(), &diff_text(&patch)).await.map_err(failed)?;
    access.report(&review, &for_people(&review))
}

fn for_people(review: &Review) -> String {
    let word = |risk| match risk {
        Risk::None => "no",
        Risk::Low => "low",
        Risk::Medium => "medium",
        Risk::High => "high",
    };
    let mut text =
        format!("{} sees {} risk:\n{}", printable(&review.model), word(review.risk), said(&review.summary));
    for concern in &review.concerns {
        let doubt = if concern.is_in_diff { "" } else { ", which is not in the diff" };
        text += &format!(
            "\n{}: `{}`{doubt}\n{}",
            word(concern.risk),
            printable(&concern.path),
            said(&concern.detail)
        );
    }
    if review.has_unread_files {
        text += "\nnote: The diff changes binary files, which the model could not read.\n";
    }
    text + "\nThis is one model's opinion, and changes no verdict."
}
