//! Finds and counts records.

use sqlx::{query, query_as, query_scalar};

use crate::{Error, Store, signed};

/// Places are hex digits.
const ABOVE_ALL_PLACES: &str = "z";
/// The most records of a state that are read in place of a shelf.
const RARE_MAX: i64 = 2000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub version: u64,
    pub body: String,
}

/// A record as it is now, at its place in a feed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fed {
    /// No record ever appears below one that has been read.
    pub sequence: u64,
    pub kind: String,
    pub body: String,
}

impl Store {
    pub async fn feed(&self, feed: &str, after: u64, limit: u32) -> Result<Vec<Fed>, Error> {
        let list = query_as(
            "SELECT sequence, records.kind, body FROM events
             JOIN records ON records.kind = events.kind AND records.id = events.subject
             WHERE account = $1 AND sequence > $2 ORDER BY sequence LIMIT $3",
        );
        let rows: Vec<(i64, String, String)> =
            list.bind(feed).bind(signed(after)).bind(i64::from(limit)).fetch_all(&self.reader).await?;
        Ok(rows
            .into_iter()
            .map(|(sequence, kind, body)| Fed { sequence: sequence as u64, kind, body })
            .collect())
    }

    pub async fn record(&self, kind: &str, id: &str) -> Result<Option<Record>, Error> {
        let find = query_as("SELECT version, body FROM records WHERE kind = $1 AND id = $2");
        let row: Option<(i64, String)> = find.bind(kind).bind(id).fetch_optional(&self.reader).await?;
        Ok(row.map(|(version, body)| Record { version: version as u64, body }))
    }

    /// One answer for each of `ids`, of which there may be a few hundred.
    pub async fn records(&self, kind: &str, ids: &[String]) -> Result<Vec<Option<Record>>, Error> {
        let places: String = (0..ids.len()).map(|index| format!(", ${}", index + 2)).collect();
        let statement =
            format!("SELECT id, version, body FROM records WHERE kind = $1 AND id IN (''{places})");
        let find =
            ids.iter().fold(query_as(sqlx::AssertSqlSafe(statement)).bind(kind), |find, id| find.bind(id));
        let rows: Vec<(String, i64, String)> = find.fetch_all(&self.reader).await?;
        let found: std::collections::HashMap<_, _> = rows
            .into_iter()
            .map(|(id, version, body)| (id, Record { version: version as u64, body }))
            .collect();
        Ok(ids.iter().map(|id| found.get(id).cloned()).collect())
    }

    /// The places and bodies on a shelf that lie below `before`, highest first. Only a tallied kind is found by `state`.
    pub async fn shelf(
        &self,
        shelf: &str,
        state: Option<&str>,
        before: Option<&str>,
        limit: u32,
    ) -> Result<Vec<(String, String)>, Error> {
        // A long shelf would be read to its end for a state that few records are in, so those few are read instead.
        let list = query_as(match state {
            Some(state) if self.is_rare(state).await? => {
                "SELECT place, body FROM tallies CROSS JOIN records CROSS JOIN shelves
                 WHERE tallies.state = $2 AND records.kind = tallies.kind AND records.state = $2
                 AND shelf = $1 AND shelves.id = records.id AND place || '' < $3 ORDER BY place || '' DESC LIMIT $4"
            }
            _ => {
                "SELECT place, body FROM shelves JOIN records USING (kind, id)
                 WHERE shelf = $1 AND $2 IN ('', state) AND place < $3 ORDER BY place DESC LIMIT $4"
            }
        });
        // PostgreSQL takes no NUL.
        let before = before.filter(|it| !it.is_empty()).unwrap_or(ABOVE_ALL_PLACES).replace('\0', "");
        let list = list.bind(shelf).bind(state.unwrap_or_default()).bind(before);
        Ok(list.bind(i64::from(limit)).fetch_all(&self.reader).await?)
    }

    /// For a shelf that is short.
    pub async fn shelf_length(&self, shelf: &str) -> Result<i64, Error> {
        Ok(query_scalar("SELECT COUNT(*) FROM shelves WHERE shelf = $1")
            .bind(shelf)
            .fetch_one(&self.reader)
            .await?)
    }

    async fn is_rare(&self, state: &str) -> Result<bool, Error> {
        let count = query_scalar("SELECT COUNT(*) FROM tallies WHERE state = $1 AND total > $2");
        Ok(count.bind(state).bind(RARE_MAX).fetch_one(&self.reader).await.map(|common: i64| common == 0)?)
    }

    /// The ids and bodies of the records that follow `after`, in the database's order of ids.
    pub async fn records_after(
        &self,
        kind: &str,
        after: &str,
        limit: u32,
    ) -> Result<Vec<(String, String)>, Error> {
        let list = query_as("SELECT id, body FROM records WHERE kind = $1 AND id > $2 ORDER BY id LIMIT $3");
        Ok(list.bind(kind).bind(after).bind(i64::from(limit)).fetch_all(&self.reader).await?)
    }

    /// The ids of records whose quick step is due, longest due first.
    pub async fn due(&self, kind: &str, now: u64, limit: u32) -> Result<Vec<String>, Error> {
        let list =
            query_scalar("SELECT id FROM records WHERE kind = $1 AND due_at <= $2 ORDER BY due_at LIMIT $3");
        Ok(list.bind(kind).bind(signed(now)).bind(i64::from(limit)).fetch_all(&self.reader).await?)
    }

    /// The ids of records that rest on a block above `block`.
    pub async fn resting_above(&self, kind: &str, block: u64) -> Result<Vec<String>, Error> {
        let list = query_scalar("SELECT id FROM records WHERE kind = $1 AND block > $2");
        Ok(list.bind(kind).bind(signed(block)).fetch_all(&self.reader).await?)
    }

    /// By what batches have tallied.
    pub async fn count_by_state(&self, kind: &str) -> Result<Vec<(String, i64)>, Error> {
        let count = query_as("SELECT state, total FROM tallies WHERE kind = $1");
        Ok(count.bind(kind).fetch_all(&self.reader).await?)
    }

    /// Mends the tallies after rows were deleted by hand.
    pub async fn recount(&self, kind: &'static str) -> Result<(), Error> {
        self.durably(|connection| {
            Box::pin(async move {
                // The first waits for writers that have tallied, and holds back the others.
                for statement in [
                    "UPDATE tallies SET total = 0 WHERE kind = $1",
                    "INSERT INTO tallies SELECT kind, state, COUNT(*) FROM records WHERE kind = $1 GROUP BY kind, state
                     ON CONFLICT (kind, state) DO UPDATE SET total = excluded.total",
                ] {
                    query(statement).bind(kind).execute(&mut *connection).await?;
                }
                Ok(())
            })
        })
        .await
    }
}
