//! What is remembered of requests for a while: their nonces, and their answers by idempotency key.

use sqlx::{query, query_as};

use crate::{Error, Stage, Store, signed};

const FINISHED_MESSAGES_KEPT_SECONDS: u64 = 7 * 24 * 3600;

/// What an idempotency key was first used for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reply {
    pub request: String,
    /// The status and body, once that request has succeeded.
    pub answer: Option<(u16, String)>,
}

impl Store {
    /// Returns whether this is the nonce's first use.
    pub async fn spend_nonce(&self, nonce: &str, expires: u64) -> Result<bool, Error> {
        let spend = query("INSERT INTO nonces VALUES ($1, $2) ON CONFLICT DO NOTHING");
        Ok(self.write("nonce", spend.bind(nonce).bind(signed(expires))).await? == 1)
    }

    /// Ties `key` to `request` if it is new, and returns what it is tied to.
    pub async fn reserve_reply(&self, key: &str, request: &str, expires: u64) -> Result<Reply, Error> {
        let reserve = query_as(
            "INSERT INTO replies VALUES ($1, $2, 0, '', $3) ON CONFLICT (id) DO UPDATE SET id = $1
             RETURNING request, status, body",
        );
        let reserve = reserve.bind(key).bind(request).bind(signed(expires));
        // Fetching all rows runs the statement to its end, which is where SQLite commits it.
        let mut rows: Vec<(String, i64, String)> =
            self.tapped("reserve", async { Ok(reserve.fetch_all(&self.writer).await?) }).await?;
        let (request, status, body) = rows.pop().ok_or(sqlx::Error::RowNotFound)?;
        Ok(Reply { request, answer: (status != 0).then_some((status as u16, body)) })
    }

    /// The first answer stays.
    pub async fn keep_reply(&self, key: &str, status: u16, body: &str) -> Result<(), Error> {
        let keep = query("UPDATE replies SET status = $2, body = $3 WHERE id = $1 AND status = 0");
        self.write("reply", keep.bind(key).bind(i64::from(status)).bind(body)).await.map(drop)
    }

    /// Drops nonces and answers that have expired, and messages that were finished long ago.
    pub async fn prune(&self, now: u64) -> Result<(), Error> {
        for statement in ["DELETE FROM nonces WHERE expires < $1", "DELETE FROM replies WHERE expires < $1"] {
            self.write("prune", query(statement).bind(signed(now))).await?;
        }
        let old = now.saturating_sub(FINISHED_MESSAGES_KEPT_SECONDS).saturating_mul(1_000_000);
        let messages = query("DELETE FROM outbox WHERE stage = $1 AND queued_micros < $2");
        self.write("prune", messages.bind(Stage::Finished.name()).bind(signed(old))).await.map(drop)
    }
}
