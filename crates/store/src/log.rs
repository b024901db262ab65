//! The tables of the receipt log: its entries, the steps that wait to enter it, and its anchored checkpoints.

use std::time::Duration;

use sqlx::any::AnyArguments;
use sqlx::query::Query;
use sqlx::{Any, query, query_as, query_scalar};

use crate::batch::micros_now;
use crate::{Batch, Error, Store, signed};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogRow {
    /// Counted from 0.
    pub index: u64,
    /// Finds the row. No two may have the same.
    pub leaf: String,
    pub entry: String,
    pub subtrees: String,
    pub logged_at: u64,
}

/// One call for a step to be logged. Another call for the same step is not answered with it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unlogged {
    pub job: String,
    pub step: u32,
    due_micros: i64,
}

#[derive(Debug)]
pub(crate) enum LogChange {
    Queue(Unlogged),
    Dequeue(Unlogged),
    Append(LogRow),
    Anchor { size: u64, checkpoint: String },
    UnanchorAbove(u64),
}

impl LogChange {
    pub(crate) fn statement(self) -> Query<'static, Any, AnyArguments> {
        let about = |sql, Unlogged { job, step, due_micros }| {
            query::<Any>(sql).bind(due_micros).bind(job).bind(i64::from(step))
        };
        match self {
            Self::Queue(step) => {
                about("INSERT INTO log_queue VALUES ($1, $2, $3) ON CONFLICT DO NOTHING", step)
            }
            Self::Dequeue(step) => {
                about("DELETE FROM log_queue WHERE due_micros = $1 AND job = $2 AND step = $3", step)
            }
            Self::Append(LogRow { index, leaf, entry, subtrees, logged_at }) => {
                let add = query("INSERT INTO log_entries VALUES ($1, $2, $3, $4, $5)");
                add.bind(signed(index)).bind(leaf).bind(entry).bind(subtrees).bind(signed(logged_at))
            }
            Self::Anchor { size, checkpoint } => {
                let add = query("INSERT INTO log_anchors VALUES ($1, $2) ON CONFLICT DO NOTHING");
                add.bind(signed(size)).bind(checkpoint)
            }
            Self::UnanchorAbove(size) => query("DELETE FROM log_anchors WHERE size > $1").bind(signed(size)),
        }
    }
}

impl Batch {
    pub fn queue_for_log(&mut self, job: String, step: u32, after: Duration) {
        let due_micros = micros_now().saturating_add(after.as_micros().try_into().unwrap_or(i64::MAX));
        self.change_log(LogChange::Queue(Unlogged { job, step, due_micros }));
    }

    pub fn dequeue_for_log(&mut self, step: Unlogged) {
        self.change_log(LogChange::Dequeue(step));
    }

    /// A taken index or leaf is an error, and no conflict: put a versioned record in the batch before it.
    pub fn append_to_log(&mut self, row: LogRow) {
        self.change_log(LogChange::Append(row));
    }

    /// Makes this the newest anchored checkpoint. Larger ones were undone.
    pub fn anchor_log(&mut self, size: u64, checkpoint: String) {
        self.change_log(LogChange::UnanchorAbove(size));
        self.change_log(LogChange::Anchor { size, checkpoint });
    }
}

type Columns = (i64, String, String, String, i64);

impl From<Columns> for LogRow {
    fn from((index, leaf, entry, subtrees, logged_at): Columns) -> Self {
        Self { index: index as u64, leaf, entry, subtrees, logged_at: logged_at as u64 }
    }
}

impl Store {
    /// Those that are due, oldest first.
    pub async fn unlogged(&self, limit: u32) -> Result<Vec<Unlogged>, Error> {
        let list = query_as(
            "SELECT job, step, due_micros FROM log_queue WHERE due_micros <= $1 ORDER BY due_micros, job, step LIMIT $2",
        );
        let rows: Vec<(String, i64, i64)> =
            list.bind(micros_now()).bind(i64::from(limit)).fetch_all(&self.reader).await?;
        Ok(rows
            .into_iter()
            .map(|(job, step, due_micros)| Unlogged { job, step: step as u32, due_micros })
            .collect())
    }

    pub async fn log_backlog(&self) -> Result<i64, Error> {
        Ok(query_scalar("SELECT COUNT(*) FROM log_queue").fetch_one(&self.reader).await?)
    }

    pub async fn log_rows(&self, from: u64, limit: u32) -> Result<Vec<LogRow>, Error> {
        let list = query_as(
            "SELECT place, leaf, entry, subtrees, logged_at FROM log_entries WHERE place >= $1 AND place < $2
             ORDER BY place",
        );
        let list = list.bind(signed(from)).bind(signed(from.saturating_add(limit.into())));
        let rows: Vec<Columns> = list.fetch_all(&self.reader).await?;
        Ok(rows.into_iter().map(LogRow::from).collect())
    }

    pub async fn log_index(&self, leaf: &str) -> Result<Option<u64>, Error> {
        let find = query_scalar("SELECT place FROM log_entries WHERE leaf = $1");
        let index: Option<i64> = find.bind(leaf).fetch_optional(&self.reader).await?;
        Ok(index.map(|index| index as u64))
    }

    /// The first anchored checkpoint that holds the entry at `index`.
    pub async fn anchor_over(&self, index: u64) -> Result<Option<String>, Error> {
        let find = query_scalar("SELECT checkpoint FROM log_anchors WHERE size > $1 ORDER BY size LIMIT 1");
        Ok(find.bind(signed(index)).fetch_optional(&self.reader).await?)
    }

    pub async fn anchored_size(&self) -> Result<u64, Error> {
        let find = query_scalar("SELECT COALESCE(MAX(size), 0) FROM log_anchors");
        let size: i64 = find.fetch_one(&self.reader).await?;
        Ok(size as u64)
    }
}
