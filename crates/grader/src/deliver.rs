//! What the buyer is handed: a submission of any form as patches that `git apply` takes.

use std::collections::BTreeSet;

use crate::fault::Fault;
use crate::project::Project;
use crate::submission::Submission;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Delivered {
    /// What was graded.
    pub patch: Vec<u8>,
    /// The changes that were not, to apply after `patch`. Empty if there are none.
    pub left_out: Vec<u8>,
}

impl Project {
    /// Parts a submission by `left_out`, the paths that its evidence marks so. It runs no test.
    pub fn deliver(&self, submission: &[u8], left_out: &[String]) -> Result<Delivered, Fault> {
        let parted = || {
            let hint = "Give the work that was submitted, with the task's base as it was funded";
            let submission =
                Submission::apply(submission, self).map_err(|refusal| refusal.into_fault(hint))?;
            let left_out: BTreeSet<&str> = left_out.iter().map(String::as_str).collect();
            Ok(Delivered {
                patch: submission.to_patch(self, &|path| !left_out.contains(path))?,
                left_out: submission.to_patch(self, &|path| left_out.contains(path))?,
            })
        };
        parted().map_err(|fault| self.discretion().apply(fault))
    }
}
