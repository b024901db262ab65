//! `holdback trajectory view`: a run's cost by step, in the node's dashboard.

use std::cmp::Reverse;
use std::process::ExitCode;

use holdback_api::browser::{OUTLINE_STEPS_MAX, Outline, OutlineStep};
use holdback_protocol::trajectory::{Deed, Usd};

use super::show::in_brief;
use super::source::Source;
use crate::commands::dashboard;
use crate::remote::Access;

const TITLE_CHARACTERS_MAX: usize = 100;

/// Show a run's cost by step in the node's dashboard
///
/// The node is sent the lines that `show` prints, and no prompt, answer or file. It shows them only to this wallet.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    access: Access,
}

pub fn run(Arguments { source, access }: &Arguments) -> anyhow::Result<ExitCode> {
    access.run(async {
        let (mut outline, client) = (outline(source)?, access.connect().await?);
        if let Some(id) = outline.job
            && let Some(task) = client.job(id).await.ok().and_then(|job| job.task)
        {
            outline.title = task.title;
        }
        outline.title = outline.title.chars().take(TITLE_CHARACTERS_MAX).collect();
        let kept = client.show_outline(&outline).await?;
        dashboard::show(access, &client.sign_in(&format!("/runs/{}", kept.id)).await?)
    })
}

fn outline(source: &Source) -> anyhow::Result<Outline> {
    let folder =
        source.body().canonicalize().ok().and_then(|body| Some(body.parent()?.file_name()?.to_owned()));
    let title = folder.map_or("A run".into(), |name| name.to_string_lossy().into_owned());
    let mut outline = Outline { title, job: None, step_count: 0, usd: Usd::ZERO, steps: Vec::new() };
    source.read(|step, parts| {
        if let Deed::Started { job, .. } = &step.deed {
            outline.job = job.as_ref().map(|binding| binding.job_id);
        }
        let (kind, detail) = in_brief(step, parts);
        (outline.step_count, outline.usd) = (step.number + 1, step.totals.usd);
        outline.steps.push(OutlineStep {
            number: step.number,
            at_ms: step.at_ms,
            kind: kind.into(),
            detail,
            usd: step.cost,
        });
        if outline.steps.len() >= 2 * OUTLINE_STEPS_MAX {
            keep_dearest(&mut outline.steps);
        }
        false
    })?;
    keep_dearest(&mut outline.steps);
    Ok(outline)
}

fn keep_dearest(steps: &mut Vec<OutlineStep>) {
    steps.sort_by_key(|step| (Reverse(step.usd), step.number));
    steps.truncate(OUTLINE_STEPS_MAX);
    steps.sort_by_key(|step| step.number);
}
