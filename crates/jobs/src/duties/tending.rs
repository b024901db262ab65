//! Looks at whatever time has made due: a deadline, a window's end, a call to try again, something to clear away.

use super::relaying::{Fate, subject};
use crate::clock::system_time;
use crate::denial::{Result, missing};
use crate::desk::{Desk, Writing};
use crate::file::{JobFile, Setback};
use crate::stored::{JOB, TASK, TENDER};

const AT_ONCE: u32 = 64;

impl Desk {
    /// Returns whether more may be due.
    pub(super) async fn tend_all(&self) -> Result<bool> {
        let (store, mut failure) = (&self.parts.store, None);
        self.follow_keys().await?;
        let jobs = store.due(JOB, self.now(), AT_ONCE).await?;
        for id in &jobs {
            let tended =
                async { self.tend(self.file(subject(id)).await?.ok_or_else(|| missing("job", id))?).await };
            failure = tended.await.err().or(failure);
        }
        for id in store.due(TENDER, self.now(), AT_ONCE).await? {
            failure = self.close_tender(subject(&id)).await.err().or(failure);
        }
        for id in store.due(TASK, system_time(), AT_ONCE).await? {
            failure = self.clear_away(&id).await.err().or(failure);
        }
        failure.map_or(Ok(jobs.len() == AT_ONCE as usize), Err)
    }

    /// Takes in what became of the job's call, and plans its next.
    pub(crate) async fn tend(&self, before: JobFile) -> Result<JobFile> {
        let mut file = before.clone();
        if let Some(sending) = &before.sending {
            let lost = |reason: &str| Some(Setback { reason: reason.into(), is_final: false });
            let setback = match self.fate(&sending.id).await? {
                None => lost("the call is gone from the outbox"),
                Some(Fate::Failed { setback, .. }) => Some(setback),
                // Had its event been read, this file would be out of date and would not be stored.
                Some(Fate::Mined { block, .. }) if self.cursor().await?.1.block() >= block => {
                    lost("the chain has undone the transaction")
                }
                Some(_) => None,
            };
            if let Some(setback) = setback {
                file.suffer(setback, self.now());
            }
        }
        let mut writing = Writing::default();
        self.stage(&mut writing, Some(&before), &mut file);
        Ok(if self.commit("tend", writing).await? { file } else { before })
    }
}
