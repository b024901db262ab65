//! Runs an agent for a provider, and submits what it makes. Unlike the other duties it is never taken up again: a run
//! spends the provider's money, and may have effects outside.

use std::fs::{self, File};
use std::path::Path;
use std::pin::pin;
use std::time::Duration;

use holdback_api::TRAJECTORY_BYTES_MAX;
use holdback_harness::{files as run_files, read_extract, read_key};
use holdback_protocol::sealed::SealingKey;
use holdback_protocol::trajectory::{JobBinding, KeyBox, Stop};
use tempfile::TempDir;
use tokio::time::{sleep, timeout};

use crate::denial::{DenialKind, DeskError, Result, missing};
use crate::desk::{Desk, next_entry};
use crate::examiner::{Answer, Assignment, Question, Worked, files};
use crate::file::{Commission, Entry, JobFile, Origin, Posted, RunBlob, RunEnd};
use crate::stored::blob;
use crate::{causes, random_bytes, system_time};

/// For the calls in flight of a run that is told to stop.
const SETTLING_WAIT_MAX: Duration = Duration::from_secs(60);
/// What was paid for is not thrown away over a moment's trouble with the store.
const STORING_TRIES: u32 = 10;

/// A run that is stored as begun.
pub(crate) struct Hosting {
    pub binding: JobBinding,
    pub commission: Commission,
    /// The provider's key for the trajectory.
    pub reader: SealingKey,
    pub posted: Posted,
    pub scratch: TempDir,
    pub ends_by: u64,
}

impl Desk {
    pub(crate) async fn host(&self, hosting: Hosting, assignment: Assignment) {
        let (id, folder) = (hosting.binding.job_id, assignment.outfit.folder.clone());
        tracing::info!(subject = %id, "an agent's run has begun");
        let time = Duration::from_secs(hosting.ends_by.saturating_sub(system_time()));
        let worked = timeout(time, self.run_agent(&hosting, assignment)).await;
        let worked = worked.unwrap_or_else(|_| Err(no_work("The run took too long")));
        let totals = worked.as_ref().ok().map(|worked| worked.totals);
        let submitted = match worked {
            Ok(worked) => self.persistently(|| self.submit_run(&hosting, &worked, &folder)).await,
            Err(error) => Err(error),
        };
        let Err(error) = submitted else { return };
        let note = match error {
            DeskError::Denied(denial) => denial.detail,
            error => {
                tracing::error!(subject = %id, error = causes(&error), "an agent's run failed");
                "The node failed. Its operator's log says how".into()
            }
        };
        let end = RunEnd { totals, submission: Err(note) };
        let fail = async || {
            let file = self.file(id).await?.ok_or_else(|| missing("job", id))?;
            let note = |file: &mut JobFile| {
                let run = file.runs.iter_mut().find(|run| run.source == hosting.commission.source);
                Ok(run.map(|run| _ = run.end.get_or_insert(end.clone())))
            };
            self.change("run", file, note).await.map(drop)
        };
        if let Err(error) = self.persistently(fail).await {
            tracing::error!(subject = %id, error = causes(&error), "the end of an agent's run was not stored");
        }
    }

    async fn persistently<F: Future<Output = Result<()>>>(&self, step: impl Fn() -> F) -> Result<()> {
        for _ in 1..STORING_TRIES {
            match step().await {
                Err(DeskError::Store(_) | DeskError::Chain(_)) => sleep(self.parts.policy.poll).await,
                done => return done,
            }
        }
        step().await
    }

    async fn run_agent(&self, hosting: &Hosting, assignment: Assignment) -> Result<Worked> {
        let folder = hosting.scratch.path();
        self.extract(blob::base(hosting.posted.task), &folder.join(files::PACKAGE)).await?;
        fs::write(folder.join(files::WORK), "")?;
        let mut asking = pin!(self.parts.examiner.ask(folder, Question::Work(assignment.into())));
        let is_pointless = |file: &JobFile| self.hosted_entry(file, hosting.binding).is_err();
        let answer = tokio::select! {
            answer = &mut asking => answer,
            () = self.until_job(hosting.binding.job_id, is_pointless) => {
                fs::write(folder.join(files::STOP), "")?;
                timeout(SETTLING_WAIT_MAX, asking).await.map_err(|_| moved_on())?
            }
        };
        match answer {
            Answer::Worked(worked) => Ok(worked),
            other => Err(no_work(other.into_problem().message)),
        }
    }

    fn hosted_entry(&self, file: &JobFile, binding: JobBinding) -> Result<Entry> {
        let entry = next_entry(file, binding.provider, binding.attempt, self.now())?;
        Some(entry).filter(|entry| entry.round == binding.round).ok_or_else(moved_on)
    }

    /// Seals the run's patch as its provider would have, and stores it with the trajectory.
    async fn submit_run(&self, hosting: &Hosting, worked: &Worked, folder: &Path) -> Result<()> {
        let Hosting { binding, commission, reader, posted, scratch, ends_by } = hosting;
        let (id, patch) = (binding.job_id, fs::read(scratch.path().join(files::PATCH))?);
        let body = File::open(folder.join(run_files::BODY))?;
        if worked.stop == Some(Stop::Interrupted) {
            return Err(moved_on());
        } else if worked.flaw.is_some() || (patch.is_empty() && worked.totals.tool_calls == 0) {
            let why = if worked.stop == Some(Stop::OverBudget) { "reached its budget" } else { "ended" };
            let output = [worked.log.trim_end(), &worked.warnings.join("\n")].join("\n");
            return Err(no_work(format!("The agent {why} with no work to submit\n{output}")));
        } else if body.metadata()?.len() > TRAJECTORY_BYTES_MAX {
            return Err(no_work(format!("Its trajectory is over {} MiB", TRAJECTORY_BYTES_MAX >> 20)));
        }
        let file = self.file(id).await?.ok_or_else(|| missing("job", id))?;
        let mut entry = self.hosted_entry(&file, *binding)?;
        let panel = self.panel_keys(&file.terms).await?;
        let unsealed = |error| no_work(format!("Its work cannot be sealed: {error}"));
        (entry.origin, entry.retry_at) = (Origin::Ran(commission.clone()), system_time());
        self.seal_for_provider(id, &mut entry, &patch, &panel).await?.map_err(unsealed)?;
        // An earlier envelope of the same work stays, and has another key.
        let (work_key, buyer) = (self.open_entry(id, &entry).await?.0, posted.delivery_key);
        let readers = [&panel[..], &[*reader]].concat();
        let keys = KeyBox::new(&read_key(folder)?, id, &work_key, buyer, &readers, random_bytes());
        let run = RunBlob { extract: read_extract(folder)?, keys: keys.map_err(unsealed)?, vouched: None };
        entry.run = Some(self.keep_run(id, self.keep_body(id, body).await?, &run).await?);
        let add = |file: &mut JobFile| {
            self.hosted_entry(file, *binding)?;
            let run = file.runs.iter_mut().find(|run| run.source == commission.source);
            let run =
                run.filter(|_| system_time() <= *ends_by).ok_or_else(|| no_work("The run took too long"))?;
            file.entries.push(entry.clone());
            run.end = Some(RunEnd { totals: Some(worked.totals), submission: Ok(file.entries.len() as u32) });
            Ok(())
        };
        self.change("submit", file, add).await.map(drop)
    }
}

fn no_work(detail: impl Into<String>) -> DeskError {
    DenialKind::Conflict.because("run_failed", detail, "")
}

fn moved_on() -> DeskError {
    no_work("It was stopped, since the job no longer took work for its attempt")
}
