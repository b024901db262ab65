//! Hands out a job's base, work and feedback, each to those who may see it.
//!
//! Tests can print the code, so a buyer learns only counts until it has paid. Code can print the tests, so under hidden
//! tests a provider learns only counts and the terms that it broke.

use std::fs::{self, File};

use alloy::primitives::{Address, B256};
use holdback_api::{Feedback, SubmittedState, Work};
use holdback_protocol::escrow::{State, Subject};
use holdback_protocol::evidence::TestResult;
use holdback_protocol::spec::Spec;

use super::Desk;
use crate::denial::{DenialKind, DeskError, Result, missing, only, wrong_state};
use crate::examiner::{Answer, Question, files};
use crate::file::{Entry, Grading, JobFile, Posted};
use crate::stored::blob;

impl JobFile {
    /// Whether `caller` may read what a submission's provider wrote.
    pub(crate) fn shows_work(&self, index: usize, caller: Address) -> bool {
        let standing = self.standing();
        let is_held = self.case().is_some_and(|case| case.is_open() && case.subject == Subject::Hold);
        self.entries[index].provider == caller
            || (self.is_public() && !standing.is_undecided() && !is_held)
            || (self.buyers().contains(&caller) && self.bought(&standing) == Some(index))
    }

    fn task_for(&self, caller: Address) -> Result<&Posted> {
        let state = self.standing().state;
        let is_hired = state != State::Unfunded && (self.is_public() || self.providers().contains(&caller));
        if !is_hired && !self.buyers().contains(&caller) {
            return Err(only("the buyer, and a provider who is named or has accepted,", "get the base"));
        }
        self.posted.as_ref().ok_or_else(|| wrong_state(state, "its buyer has not posted its task here"))
    }

    fn entry_for(&self, caller: Address, number: u32) -> Result<(usize, &Entry)> {
        let index = (number as usize).wrapping_sub(1);
        let is_visible =
            |entry: &&Entry| entry.provider == caller || self.is_public() || self.buyers().contains(&caller);
        Ok((index, self.entries.get(index).filter(is_visible).ok_or_else(|| missing("submission", number))?))
    }
}

impl Desk {
    /// The package that a provider works on: no history, no reference and no hidden tests.
    pub async fn base(&self, caller: Address, id: B256) -> Result<File> {
        let file = self.file_for(caller, id).await?;
        self.decrypted(blob::base(file.task_for(caller)?.task)).await
    }

    /// What the terms' `work` is the digest of. Hidden tests are in it only as commitments.
    pub async fn spec(&self, caller: Address, id: B256) -> Result<Spec> {
        let file = self.file_for(caller, id).await?;
        file.task_for(caller)?;
        self.require(blob::spec(file.terms.work)).await
    }

    /// The ciphertext. A buyer who keeps it can open paid work without the node.
    pub async fn envelope(&self, caller: Address, id: B256, number: u32) -> Result<File> {
        let file = self.file_for(caller, id).await?;
        let submission = file.entry_for(caller, number)?.1.submission(id).ok_or_else(not_fetched)?;
        self.decrypted(blob::envelope(&submission)).await
    }

    /// The bytes that were submitted, as a replay needs them.
    pub async fn submitted_bytes(&self, caller: Address, id: B256, number: u32) -> Result<Vec<u8>> {
        let file = self.file_for(caller, id).await?;
        let (index, entry) = file.entry_for(caller, number)?;
        if !file.shows_work(index, caller) {
            return Err(only("its provider, and a buyer who has paid for it,", "read a submission"));
        }
        entry.content.ok_or_else(not_fetched)?;
        Ok(self.open_entry(id, entry).await?.1)
    }

    pub async fn feedback(&self, caller: Address, id: B256, number: u32) -> Result<Feedback> {
        let file = self.file_for(caller, id).await?;
        let (standing, (index, entry)) = (file.standing(), file.entry_for(caller, number)?);
        let is_settled = file.state_of(entry, &standing) == SubmittedState::Settled;
        let Some(grading) = self.grading(entry).await?.filter(|_| is_settled) else {
            return Err(wrong_state(standing.state, "this submission has no settled verdict"));
        };
        if !file.shows_work(index, caller) {
            return Err(only(
                "its provider, and a buyer who has paid for it,",
                "read a submission's feedback",
            ));
        } else if !file.has_hidden_tests() || file.buyers().contains(&caller) {
            return Ok(grading.feedback);
        }
        // With no run, the message can only be about the patch itself.
        let message = Some(grading.feedback.message).filter(|_| grading.evidence.runs.is_empty());
        Ok(Feedback {
            message: message.unwrap_or_else(|| "The tests are hidden".into()),
            ..Feedback::default()
        })
    }

    /// Test by test, for whoever may read the whole of the submission's feedback. Hidden tests have no names in it.
    pub async fn test_results(&self, caller: Address, id: B256, number: u32) -> Result<Vec<TestResult>> {
        self.feedback(caller, id, number).await?;
        let file = self.file_for(caller, id).await?;
        let grading =
            self.grading(file.entry_for(caller, number)?.1).await?.filter(|_| !file.has_hidden_tests());
        Ok(grading.into_iter().flat_map(|it| it.evidence.runs).flat_map(|run| run.tests).collect())
    }

    pub async fn work(&self, caller: Address, id: B256) -> Result<Work> {
        let file = self.file_for(caller, id).await?;
        let standing = file.standing();
        let (Some(index), Some(posted)) = (file.bought(&standing), &file.posted) else {
            return Err(match file.case().filter(|case| !case.is_open()) {
                Some(case) if case.pays && case.subject == Subject::Hold => DenialKind::Conflict.because(
                    "work_missing",
                    "A ruling paid for held work that this node was never given",
                    "The arbiter has it. A member can hand it to the node, or to you as a sealed file",
                ),
                Some(case) if !case.pays => {
                    wrong_state(standing.state, "its case left the price with the buyer")
                }
                _ => wrong_state(standing.state, "no submitted work has been paid for"),
            });
        };
        if !file.buyers().contains(&caller) && !file.is_public() {
            return Err(only("the buyer", "collect the work"));
        }
        let (entry, submission) = (&file.entries[index], index as u32 + 1);
        let (work, grading) = (self.open_entry(id, entry).await?.1, self.grading(entry).await?);
        let is_graded = grading.as_ref().is_some_and(|grading| grading.evidence.patch_problem.is_none());
        let question =
            Question::Deliver { left_out: grading.map(|it| it.evidence.left_out()).unwrap_or_default() };
        let folder = self.lay_out(posted.task).await?;
        fs::write(folder.path().join(files::WORK), &work)?;
        let read = |name| fs::read(folder.path().join(name));
        let (patch, left_out) = match self.parts.examiner.ask(folder.path(), question).await {
            Answer::Written => (read(files::PATCH)?, read(files::LEFT_OUT)?),
            Answer::Problems(problems) if problems.iter().any(|it| it.is_of_the_machine()) => {
                let detail = "The node could not prepare the work just now";
                return Err(DenialKind::Busy.because("unavailable", detail, "Ask again"));
            }
            // Approved work need not even apply. The buyer gets it as it came.
            _ if !is_graded => (work, Vec::new()),
            other => {
                return Err(DeskError::Damaged(format!("the work of job {id}: {:?}", other.into_problems())));
            }
        };
        Ok(Work { submission, patch: patch.into(), left_out: left_out.into() })
    }

    pub(super) async fn grading(&self, entry: &Entry) -> Result<Option<Grading>> {
        let Some(verdict) = &entry.verdict else { return Ok(None) };
        self.require(blob::grading(verdict.message.evidence)).await.map(Some)
    }

    /// A file with no name, which is gone when it is closed.
    pub(crate) async fn decrypted(&self, name: String) -> Result<File> {
        let copy = tempfile::NamedTempFile::new_in(&self.parts.scratch)?;
        self.extract(name, copy.path()).await?;
        Ok(File::open(copy.path())?)
    }
}

fn not_fetched() -> DeskError {
    DenialKind::Conflict.because(
        "not_fetched",
        "This pushed commit has not been graded",
        "Wait for its verdict",
    )
}
