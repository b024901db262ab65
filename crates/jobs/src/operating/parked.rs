//! Jobs whose work keeps killing workers, and which wait for an operator.

use alloy::primitives::B256;
use holdback_store::{Batch, Error, Row, Store};

use crate::denial::Result;
use crate::file::{JobFile, shelf};
use crate::stored::{self, JOB, row};

const LISTED_MAX: u32 = 1000;

/// The newest thousand.
pub async fn parked_jobs(store: &Store) -> Result<Vec<B256>> {
    let rows = store.shelf(shelf::PARKED, None, None, LISTED_MAX).await?;
    rows.into_iter().map(|(_, body)| stored::decode(body).map(|file: JobFile| file.id)).collect()
}

/// Has the job's work graded again. Returns whether it was parked.
pub async fn retry_parked(store: &Store, id: B256) -> Result<bool> {
    loop {
        let Some(record) = store.record(JOB, &id.to_string()).await? else { return Ok(false) };
        let (mut file, mut batch): (JobFile, _) = (stored::decode(record.body)?, Batch::default());
        let standing = file.standing();
        let Some(index) = file.parked(&standing) else { return Ok(false) };
        let entry = &mut file.entries[index];
        (entry.is_parked, entry.note, entry.tries) = (false, None, 0);
        // A node's next look at the job plans the rest.
        let (state, work_at) = (standing.state.to_string(), file.work_at(&standing));
        batch.put(Row {
            state,
            block: file.block(),
            due_at: Some(0),
            work_at,
            ..row(JOB, id, record.version, &file)
        });
        batch.unshelve(shelf::PARKED.into(), id.to_string());
        match store.commit("retry", batch).await {
            Err(Error::Conflict) => {}
            stored => return Ok(stored.map(|()| true)?),
        }
    }
}
