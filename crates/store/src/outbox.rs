//! Reads the transactions that wait to be sent. A batch adds and advances them.

use sqlx::query_as;

use crate::{Error, Store};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Waiting,
    /// It has a nonce, and may be mined.
    Flying,
    Finished,
}

impl Stage {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Flying => "flying",
            Self::Finished => "finished",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Queued {
    pub id: String,
    pub message: String,
    /// Empty until a batch advances it.
    pub progress: String,
}

impl From<(String, String, String)> for Queued {
    fn from((id, message, progress): (String, String, String)) -> Self {
        Self { id, message, progress }
    }
}

impl Store {
    /// Oldest first.
    pub async fn outbox(&self, stage: Stage, limit: usize) -> Result<Vec<Queued>, Error> {
        let list = query_as(
            "SELECT id, message, progress FROM outbox WHERE stage = $1 ORDER BY queued_micros LIMIT $2",
        );
        let list = list.bind(stage.name()).bind(i64::try_from(limit).unwrap_or(i64::MAX));
        let rows: Vec<(String, String, String)> = list.fetch_all(&self.reader).await?;
        Ok(rows.into_iter().map(Queued::from).collect())
    }

    pub async fn queued(&self, id: &str) -> Result<Option<Queued>, Error> {
        let find = query_as("SELECT id, message, progress FROM outbox WHERE id = $1");
        let row: Option<(String, String, String)> = find.bind(id).fetch_optional(&self.reader).await?;
        Ok(row.map(Queued::from))
    }

    pub async fn outbox_length(&self, stage: Stage) -> Result<i64, Error> {
        let count = sqlx::query_scalar("SELECT COUNT(*) FROM outbox WHERE stage = $1");
        Ok(count.bind(stage.name()).fetch_one(&self.reader).await?)
    }
}
