//! Keeps a node's rows, in SQLite or PostgreSQL, and its blobs, encrypted in a folder or an S3 bucket.
//! It knows nothing of jobs.
//!
//! Every write is atomic, and survives the process once it returns `Ok`. After `Err` it may still be stored: read
//! again, or repeat it. Batches, blobs and webhooks survive power loss too. On SQLite, power loss can undo the leases,
//! claims, nonces, kept answers and marks of delivery that came after the last batch.

mod batch;
mod blobs;
mod claims;
mod copying;
mod database;
mod events;
mod log;
mod outbox;
mod records;
mod requests;
pub mod stream;
mod webhooks;

use std::sync::Arc;

pub use batch::{Batch, Row};
pub use blobs::{Blobs, Container, Inventory};
pub use claims::States;
pub use database::Store;
pub use events::StoredEvent;
pub use log::{LogRow, Unlogged};
pub use outbox::{Queued, Stage};
pub use records::{Fed, Record};
pub use requests::Reply;
pub use webhooks::StoredWebhook;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Nothing was stored.
    #[error("somebody else changed the record first")]
    Conflict,
    /// Nothing was stored.
    #[error("another process has taken over the lease")]
    LeaseLost,
    #[error("the database has version {found}, and this program knows up to {known}; run a newer Holdback")]
    Newer { found: i64, known: i64 },
    #[error("the database already holds a node's rows; give an empty one")]
    NotEmpty,
    #[error("the database failed: {0}")]
    Database(sqlx::Error),
    #[error("the blob store failed: {0}")]
    Blob(#[from] std::io::Error),
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        const POSTGRES_DEADLOCK: &str = "40P01";
        match error.as_database_error().and_then(|error| error.code()) {
            Some(code) if code == POSTGRES_DEADLOCK => Self::Conflict,
            _ => Self::Database(error),
        }
    }
}

/// Told just before and just after each write, with what it writes. A test fails or kills the process there.
pub type Tap = Arc<dyn Fn(Moment, &str) -> std::io::Result<()> + Send + Sync>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    Before,
    After,
}

/// SQL has no unsigned integers. Later than this is never.
fn signed(number: u64) -> i64 {
    i64::try_from(number).unwrap_or(i64::MAX)
}
