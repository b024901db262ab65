//! Runs an uploaded task's tests, and stores whether it is fit to fund.

use std::fs::File;

use alloy::primitives::{Address, B256};
use holdback_api::Finding;

use crate::denial::{DeskError, Result};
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
            Err(DeskError::Damaged(_)) => (None, vec![machine_failed("The package is gone")], Vec::new()),
            Err(error) => return Err(error),
        };
        while let Some((version, task)) = self.document::<TaskFile>(TASK, id).await? {
            let task =
                TaskFile { fit: fit.clone(), problems: problems.clone(), warnings: warnings.clone(), ..task };
            if self.conclude(version, task).await? {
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
