//! Runs an uploaded task's tests, stores whether it is fit to fund, and drops it if no job follows.

use std::fs::File;

use alloy::primitives::{Address, B256};
use holdback_api::Finding;

use crate::clock::system_time;
use crate::denial::Result;
use crate::desk::{Desk, Fit, TaskFile};
use crate::examiner::{Answer, Permissions, Question, files, machine_failed};
use crate::policy::grading_time;
use crate::stored::{TASK, blob};

impl Desk {
    pub(super) async fn pin(&self, id: B256) -> Result<()> {
        let Some((_, task)) = self.document::<TaskFile>(TASK, id).await? else { return Ok(()) };
        let (fit, problems, warnings) = match self.examine(&task).await {
            Ok(Ok((fit, warnings))) => (Some(fit), Vec::new(), warnings),
            Ok(Err(problems)) => (None, problems, Vec::new()),
            Err(error) if error.is_damage() => {
                tracing::error!(subject = %id, %error, "a task's package is lost");
                (None, vec![machine_failed("The package is gone")], Vec::new())
            }
            Err(error) => return Err(error),
        };
        while let Some((version, task)) = self.document::<TaskFile>(TASK, id).await? {
            let task =
                TaskFile { fit: fit.clone(), problems: problems.clone(), warnings: warnings.clone(), ..task };
            if self.end_pinning(version, task).await? {
                break;
            }
        }
        Ok(())
    }

    async fn examine(&self, task: &TaskFile) -> Result<Result<(Fit, Vec<Finding>), Vec<Finding>>> {
        let folder = self.lay_out(task.id).await?;
        let question = Question::Pin(self.permissions(task.owner));
        let (spec, warnings) = match self.parts.examiner.ask(folder.path(), question).await {
            Answer::Pinned { spec, warnings } => (spec, warnings),
            other => return Ok(Err(other.into_problems())),
        };
        let fit = Fit {
            work: spec.digest().0.into(),
            summary: (&*spec).into(),
            grading_time_min: grading_time(&spec),
        };
        self.parts.blobs.put(blob::base(task.id), File::open(folder.path().join(files::BASE))?).await?;
        self.keep(blob::spec(fit.work), &spec).await?;
        Ok(Ok((fit, warnings)))
    }

    /// Drops a task for which no job was posted in time.
    pub(super) async fn clear_away(&self, id: &str) -> Result<()> {
        let Some((version, task)) = self.document::<TaskFile>(TASK, id).await? else { return Ok(()) };
        if task.row(version).due_at.is_none_or(|due| due > system_time()) {
            return Ok(());
        }
        let problem = Finding {
            code: "expired".into(),
            message: "No job was posted for the task within a week".into(),
            mend: "Upload it again".into(),
        };
        self.end_pinning(version, TaskFile { fit: None, problems: vec![problem], ..task }).await.map(drop)
    }

    /// Stores how a task's pinning ended. Returns false if the task has changed meanwhile.
    async fn end_pinning(&self, version: u64, task: TaskFile) -> Result<bool> {
        let task = TaskFile { is_pinning: false, ..task };
        let is_stored = self.save("task", task.row(version)).await?;
        if is_stored && task.fit.is_none() && !task.is_used {
            self.parts.blobs.remove(blob::package(task.id)).await?;
            self.parts.blobs.remove(blob::base(task.id)).await?;
        }
        Ok(is_stored)
    }

    pub(crate) fn permissions(&self, buyer: Address) -> Permissions {
        let policy = &self.parts.policy;
        let is_trusted = policy.trusted_buyers.contains(&buyer);
        Permissions {
            setup: is_trusted || policy.setup_for_everyone,
            image: is_trusted,
            test_seconds_max: policy.test_seconds_max,
            test_bytes_max: policy.test_bytes_max,
        }
    }
}

#[cfg(test)]
mod tests {
    use holdback_api::TaskState;

    use super::*;
    use crate::testing::Fixture;

    #[tokio::test]
    async fn a_task_whose_package_is_damaged_ends_as_unfit() {
        let (fixture, buyer) = (Fixture::new().await, Address::repeat_byte(1));
        let desk = &fixture.desk;
        let id = desk.upload(buyer, B256::ZERO, tempfile::tempfile().unwrap()).await.unwrap().id;
        desk.parts.blobs.remove(blob::package(id)).await.unwrap();
        fixture.put_damaged(blob::package(id)).await;
        desk.pin(id).await.unwrap();
        assert_eq!(desk.task(buyer, id).await.unwrap().state, TaskState::Unfit);
    }
}
