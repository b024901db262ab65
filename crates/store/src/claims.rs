//! Lets one process at a time do a thing: leases by name, and claims on records whose slow work is due.

use sqlx::{query, query_as, query_scalar};

use crate::{Error, Store, signed};

#[derive(Clone, Copy, Debug)]
pub enum States<'a> {
    Any,
    Only(&'a str),
    AllBut(&'a str),
}

impl Store {
    /// Takes or extends a lease that is free, expired or `holder`'s own. Returns whether `holder` has it.
    pub async fn lease(&self, name: &str, holder: &str, now: u64, until: u64) -> Result<bool, Error> {
        let take = query(
            "INSERT INTO leases VALUES ($1, $2, $3) ON CONFLICT (name) DO UPDATE SET holder = $2, held_until = $3
             WHERE leases.holder = $2 OR leases.held_until <= $4",
        );
        Ok(self.write("lease", take.bind(name).bind(holder).bind(signed(until)).bind(signed(now))).await?
            == 1)
    }

    /// Frees all that `holder` has leased or claimed, when it stops or starts again.
    pub async fn release_all(&self, holder: &str) -> Result<(), Error> {
        for statement in [
            "UPDATE leases SET held_until = 0 WHERE holder = $1",
            "UPDATE records SET held_until = 0 WHERE holder = $1 AND held_until > 0",
        ] {
            self.write("release", query(statement).bind(holder)).await?;
        }
        Ok(())
    }

    /// Holds a record whose slow work is due until `until`, and returns its id.
    ///
    /// Lanes with nothing under way come first, then short lanes, then what has waited longest.
    pub async fn claim(
        &self,
        kind: &str,
        states: States<'_>,
        holder: &str,
        now: u64,
        until: u64,
    ) -> Result<Option<String>, Error> {
        let (only, but) = match states {
            States::Any => ("", ""),
            States::Only(state) => (state, ""),
            States::AllBut(state) => ("", state),
        };
        loop {
            let next = query_scalar(
                "SELECT id FROM (
                     SELECT id, work_at, held_until, ROW_NUMBER() OVER (PARTITION BY lane ORDER BY work_at) AS turn,
                         COUNT(*) OVER (PARTITION BY lane) AS queued
                     FROM records WHERE kind = $1 AND work_at <= $2 AND $3 IN ('', state) AND ($4 = '' OR state <> $4)
                 ) AS due WHERE held_until <= $2 ORDER BY turn, queued, work_at LIMIT 1",
            );
            let next: Option<String> =
                next.bind(kind).bind(signed(now)).bind(only).bind(but).fetch_optional(&self.reader).await?;
            let Some(id) = next else { return Ok(None) };
            let take = query(
                "UPDATE records SET holder = $3, held_until = $4
                 WHERE kind = $1 AND id = $2 AND work_at <= $5 AND held_until <= $5",
            );
            let take = take.bind(kind).bind(&id).bind(holder).bind(signed(until)).bind(signed(now));
            if self.write("claim", take).await? == 1 {
                return Ok(Some(id));
            }
        }
    }

    /// Moves the end of a claim; 0 gives it up. Returns whether `holder` still had it.
    pub async fn hold(&self, kind: &str, id: &str, holder: &str, until: u64) -> Result<bool, Error> {
        let hold = query("UPDATE records SET held_until = $4 WHERE kind = $1 AND id = $2 AND holder = $3");
        Ok(self.write("hold", hold.bind(kind).bind(id).bind(holder).bind(signed(until))).await? == 1)
    }

    /// How many records have slow work ahead.
    pub async fn backlog(&self, kind: &str) -> Result<i64, Error> {
        let count = query_scalar("SELECT COUNT(*) FROM records WHERE kind = $1 AND work_at < $2");
        Ok(count.bind(kind).bind(i64::MAX).fetch_one(&self.reader).await?)
    }

    /// [`Store::backlog`], and how many of those are in this lane.
    pub async fn backlog_with_lane(&self, kind: &str, lane: &str) -> Result<(i64, i64), Error> {
        let count = query_as(
            "SELECT COUNT(*), COUNT(CASE WHEN lane = $3 THEN 1 END) FROM records WHERE kind = $1 AND work_at < $2",
        );
        Ok(count.bind(kind).bind(i64::MAX).bind(lane).fetch_one(&self.reader).await?)
    }

    /// The earliest time for which slow work is set, but for "at once". It lies ahead if none is due.
    pub async fn oldest_work(&self, kind: &str) -> Result<u64, Error> {
        let find = query_scalar(
            "SELECT work_at FROM records WHERE kind = $1 AND work_at > 0 ORDER BY work_at LIMIT 1",
        );
        let time: Option<i64> = find.bind(kind).fetch_optional(&self.reader).await?;
        Ok(time.unwrap_or(i64::MAX) as u64)
    }
}
