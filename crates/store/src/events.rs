//! Reads each account's events. A batch adds them.

use sqlx::query_as;

use crate::{Error, Store, signed};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredEvent {
    /// No event ever appears below one that has been read.
    pub sequence: u64,
    pub subject: String,
    pub kind: String,
    pub time: u64,
}

impl Store {
    pub async fn events(
        &self,
        account: &str,
        subject: Option<&str>,
        after: u64,
        limit: u32,
    ) -> Result<Vec<StoredEvent>, Error> {
        let list = query_as(match subject {
            None => {
                "SELECT sequence, subject, kind, time FROM events
                 WHERE account = $1 AND sequence > $2 ORDER BY sequence LIMIT $3"
            }
            // `|| ''` keeps the database from the account's index, which is far longer than the subject's.
            Some(_) => {
                "SELECT sequence, subject, kind, time FROM events
                 WHERE subject = $4 AND account || '' = $1 AND sequence > $2 ORDER BY sequence LIMIT $3"
            }
        });
        let list = list.bind(account).bind(signed(after)).bind(i64::from(limit));
        let list = if let Some(subject) = subject { list.bind(subject) } else { list };
        let rows: Vec<(i64, String, String, i64)> = list.fetch_all(&self.reader).await?;
        let event = |(sequence, subject, kind, time): (i64, _, _, i64)| StoredEvent {
            sequence: sequence as u64,
            subject,
            kind,
            time: time as u64,
        };
        Ok(rows.into_iter().map(event).collect())
    }
}
