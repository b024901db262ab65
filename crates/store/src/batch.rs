//! Changes that are stored together or not at all.

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use sqlx::{AnyConnection, query};

use crate::log::LogChange;
use crate::{Error, Stage, Store, signed};

/// A record to write, with what it is looked up by.
#[derive(Clone, Debug, Default)]
pub struct Row {
    pub kind: &'static str,
    pub id: String,
    /// The version that was read, or 0 for a new record. Any other makes the batch a [`Error::Conflict`].
    pub version: u64,
    pub state: String,
    pub block: u64,
    pub due_at: Option<u64>,
    pub work_at: Option<u64>,
    /// Whose slow work it is. It is fixed by the first write.
    pub lane: String,
    pub body: String,
}

#[derive(Debug)]
enum Change {
    Lease { name: &'static str, holder: String },
    Put(Row),
    Wake { kind: &'static str, id: String },
    Shelve { shelf: String, place: String, kind: &'static str, id: String },
    Unshelve { shelf: String, id: String },
    Unfeed { feed: &'static str, kind: &'static str, id: String },
    Enqueue { id: String, message: String },
    Advance { id: String, stage: Stage, progress: String },
    Log(LogChange),
}

#[derive(Debug)]
struct Announcement {
    accounts: Vec<String>,
    subject: String,
    kind: String,
    time: u64,
}

#[derive(Debug, Default)]
pub struct Batch {
    changes: Vec<Change>,
    announcements: Vec<Announcement>,
    /// In order, so that two batches never lock them crosswise.
    tallies: BTreeMap<(&'static str, String), i64>,
}

impl Batch {
    /// Makes the batch fail if `holder` has lost the lease, so that a process that slept cannot act on it.
    pub fn require_lease(&mut self, name: &'static str, holder: &str) {
        self.changes.push(Change::Lease { name, holder: holder.to_owned() });
    }

    pub fn put(&mut self, row: Row) {
        self.changes.push(Change::Put(row));
    }

    /// Keeps [`Store::count_by_state`] true for a record that this batch writes. A new one was in no state.
    pub fn tally(&mut self, kind: &'static str, was: Option<String>, is: String) {
        for (state, change) in was.map(|state| (state, -1)).into_iter().chain([(is, 1)]) {
            *self.tallies.entry((kind, state)).or_default() += change;
        }
    }

    /// Makes a record due at once. A write of it that is under way may undo this.
    pub fn wake(&mut self, kind: &'static str, id: String) {
        self.changes.push(Change::Wake { kind, id });
    }

    /// A shelf is listed by `place`, highest first. A record that is on it stays where it is.
    pub fn shelve(&mut self, shelf: String, place: String, kind: &'static str, id: String) {
        self.changes.push(Change::Shelve { shelf, place, kind, id });
    }

    pub fn unshelve(&mut self, shelf: String, id: String) {
        self.changes.push(Change::Unshelve { shelf, id });
    }

    /// Adds a message to the outbox, unless one with this id is there.
    pub fn enqueue(&mut self, id: String, message: String) {
        self.changes.push(Change::Enqueue { id, message });
    }

    pub fn advance(&mut self, id: String, stage: Stage, progress: String) {
        self.changes.push(Change::Advance { id, stage, progress });
    }

    /// Adds one event, which each of `accounts` can read.
    pub fn announce(&mut self, accounts: Vec<String>, subject: String, kind: String, time: u64) {
        self.announcements.push(Announcement { accounts, subject, kind, time });
    }

    /// Moves a record to the end of a feed, which holds each record once.
    pub fn feed(&mut self, feed: &'static str, kind: &'static str, id: String) {
        self.changes.push(Change::Unfeed { feed, kind, id: id.clone() });
        self.announce(vec![feed.into()], id, kind.into(), 0);
    }

    pub(crate) fn change_log(&mut self, change: LogChange) {
        self.changes.push(Change::Log(change));
    }

    async fn apply(self, connection: &mut AnyConnection) -> Result<(), Error> {
        for change in self.changes {
            change.apply(connection).await?;
        }
        announce(self.announcements, connection).await?;
        for ((kind, state), change) in self.tallies.into_iter().filter(|(_, change)| *change != 0) {
            let add = query(
                "INSERT INTO tallies VALUES ($1, $2, $3) ON CONFLICT (kind, state) DO UPDATE SET total = tallies.total + $3",
            );
            add.bind(kind).bind(state).bind(change).execute(&mut *connection).await?;
        }
        Ok(())
    }

    pub fn has_messages(&self) -> bool {
        self.changes.iter().any(|change| matches!(change, Change::Enqueue { .. }))
    }
}

impl Store {
    /// `what` names the step, for the tap.
    pub async fn commit(&self, what: &str, batch: Batch) -> Result<(), Error> {
        let store = self.clone();
        // On a task of its own, so that a caller who goes away leaves no transaction half open.
        let write = async move { store.durably(|connection| Box::pin(batch.apply(connection))).await };
        self.tapped(what, async { tokio::spawn(write).await.map_err(|_| sqlx::Error::WorkerCrashed)? }).await
    }
}

impl Change {
    async fn apply(self, connection: &mut AnyConnection) -> Result<(), Error> {
        let (statement, if_no_row) = match self {
            Self::Lease { name, holder } => {
                let touch = query("UPDATE leases SET holder = $2 WHERE name = $1 AND holder = $2");
                (touch.bind(name).bind(holder), Some(Error::LeaseLost))
            }
            Self::Put(row) => {
                let put = query(match row.version {
                    0 => {
                        "INSERT INTO records (kind, id, version, state, block, due_at, work_at, body, lane)
                         VALUES ($1, $2, $3 + 1, $4, $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING"
                    }
                    _ => {
                        "UPDATE records SET version = $3 + 1, state = $4, block = $5, due_at = $6, work_at = $7,
                         body = $8 WHERE kind = $1 AND id = $2 AND version = $3"
                    }
                });
                let [due_at, work_at] = [row.due_at, row.work_at].map(|time| time.map_or(i64::MAX, signed));
                let put = put.bind(row.kind).bind(row.id).bind(signed(row.version)).bind(row.state);
                let put = put.bind(signed(row.block)).bind(due_at).bind(work_at).bind(row.body);
                (if row.version == 0 { put.bind(row.lane) } else { put }, Some(Error::Conflict))
            }
            Self::Wake { kind, id } => {
                (query("UPDATE records SET due_at = 0 WHERE kind = $1 AND id = $2").bind(kind).bind(id), None)
            }
            Self::Shelve { shelf, place, kind, id } => {
                let add = query("INSERT INTO shelves VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING");
                (add.bind(shelf).bind(place).bind(kind).bind(id), None)
            }
            Self::Unshelve { shelf, id } => {
                (query("DELETE FROM shelves WHERE shelf = $1 AND id = $2").bind(shelf).bind(id), None)
            }
            Self::Unfeed { feed, kind, id } => {
                // As in `Store::events`, the account's index must not be the one that is used.
                let remove =
                    query("DELETE FROM events WHERE subject = $1 AND account || '' = $2 AND kind = $3");
                (remove.bind(id).bind(feed).bind(kind), None)
            }
            Self::Enqueue { id, message } => {
                let add = query("INSERT INTO outbox VALUES ($1, $2, $3, $4, '') ON CONFLICT DO NOTHING");
                (add.bind(id).bind(Stage::Waiting.name()).bind(micros_now()).bind(message), None)
            }
            Self::Advance { id, stage, progress } => {
                let update = query("UPDATE outbox SET stage = $2, progress = $3 WHERE id = $1");
                (update.bind(id).bind(stage.name()).bind(progress), None)
            }
            Self::Log(change) => (change.statement(), None),
        };
        match (statement.execute(connection).await?.rows_affected(), if_no_row) {
            (0, Some(error)) => Err(error),
            _ => Ok(()),
        }
    }
}

async fn announce(announcements: Vec<Announcement>, connection: &mut AnyConnection) -> Result<(), Error> {
    if announcements.is_empty() {
        return Ok(());
    }
    let count = announcements.len() as i64;
    let draw = sqlx::query_scalar("UPDATE event_counter SET value = value + $1 RETURNING value");
    let last: i64 = draw.bind(count).fetch_one(&mut *connection).await?;
    for (sequence, event) in (last - count + 1..).zip(announcements) {
        for account in event.accounts {
            let add = query("INSERT INTO events VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING");
            let add = add.bind(account).bind(sequence).bind(&event.subject).bind(&event.kind);
            add.bind(signed(event.time)).execute(&mut *connection).await?;
        }
    }
    Ok(())
}

pub(crate) fn micros_now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_micros() as i64)
}
