//! `holdback node admit`, `dismiss`, `graders` and `retry`: the workers, and the jobs that kill them.

use alloy::primitives::B256;
use holdback_jobs::{Admitted, Roster, parked_jobs, retry_parked, system_time};
use holdback_protocol::text::counted;
use holdback_queue::WorkerKey;
use holdback_store::Store;
use serde_json::json;

use super::{Report, explained};
use crate::terminal::hinted;
use crate::typed::utc;

#[derive(clap::Subcommand)]
pub enum Action {
    /// Take answers from these graders, and end any doubt of them. They will see every task and submission
    Admit {
        /// What `holdback grader --show-key` prints
        #[arg(required = true, value_name = "KEY")]
        keys: Vec<WorkerKey>,
    },
    /// Take no more answers from a grader
    Dismiss { key: WorkerKey },
    /// List the graders that are admitted, and the jobs that are parked because they keep killing them
    Graders,
    /// Have parked jobs graded again
    Retry {
        /// Their whole ids [default: all]
        #[arg(value_name = "JOB")]
        jobs: Vec<B256>,
    },
}

impl Action {
    pub(super) async fn run(&self, store: &Store) -> anyhow::Result<Report> {
        let hint = "`holdback node graders` lists them";
        match self {
            Self::Admit { keys } => {
                Roster::change(store, |roster| keys.iter().for_each(|key| roster.admit(*key)))
                    .await
                    .map_err(explained)?;
            }
            Self::Dismiss { key } => {
                let was_admitted =
                    Roster::change(store, |roster| roster.dismiss(*key)).await.map_err(explained)?;
                was_admitted
                    .then_some(())
                    .ok_or_else(|| hinted("not_found", format!("No grader {key} is admitted"), hint))?;
            }
            Self::Graders => {}
            Self::Retry { jobs: named } => {
                let jobs = if named.is_empty() {
                    parked_jobs(store).await.map_err(explained)?
                } else {
                    named.clone()
                };
                for job in &jobs {
                    if !retry_parked(store, *job).await.map_err(explained)? && !named.is_empty() {
                        return Err(hinted("not_found", format!("No job {job} is parked"), hint));
                    }
                }
                return Ok(Report::new(
                    json!({ "retried": jobs }),
                    format!("{} will be graded again.", counted(jobs.len(), "job")),
                ));
            }
        }
        let (graders, parked) = (
            Roster::read(store).await.map_err(explained)?.workers,
            parked_jobs(store).await.map_err(explained)?,
        );
        let mut text = format!("{} admitted\n", counted(graders.len(), "grader"));
        text.extend(
            graders.iter().map(line).chain(parked.iter().map(|job| format!("Job {job} is parked\n"))),
        );
        Ok(Report::new(json!({ "graders": graders, "parked": parked }), text))
    }
}

fn line(Admitted { key, contradicted, doubted_until }: &Admitted) -> String {
    let mut line = format!("  {key}");
    line.extend(
        (*contradicted > 0).then(|| format!("  contradicted {}", counted(*contradicted as usize, "time"))),
    );
    line.extend((*doubted_until > system_time()).then(|| format!(", doubted until {}", utc(*doubted_until))));
    line + "\n"
}
