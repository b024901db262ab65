//! Opens the database, brings its tables up to date, and runs its writes.

use std::path::Path;
use std::pin::Pin;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use sqlx::any::{AnyArguments, AnyPoolOptions};
use sqlx::query::Query;
use sqlx::{Any, AnyConnection, AnyPool, Connection, Executor};

use crate::{Error, Moment, Tap};

pub(crate) const MIGRATIONS: [&str; 1] = [include_str!("../migrations/1.sql")];
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.');
const SQLITE_READERS: u32 = 2;
const POSTGRES_CONNECTIONS: u32 = 10;
const ABANDONED_TRANSACTIONS_END: &str = "SET idle_in_transaction_session_timeout = '20s'";

type Work<'a, T> = Pin<Box<dyn Future<Output = Result<T, Error>> + Send + 'a>>;

/// Clones share their connections.
#[derive(Clone)]
pub struct Store {
    pub(crate) reader: AnyPool,
    /// For SQLite it is one connection, so writers queue here instead of polling for the file's lock.
    pub(crate) writer: AnyPool,
    pub(crate) is_sqlite: bool,
    tap: Option<Tap>,
}

impl Store {
    /// Makes the file if it is missing.
    pub async fn sqlite(file: &Path) -> Result<Self, Error> {
        let url =
            format!("sqlite://{}?mode=rwc", percent_encode(file.as_os_str().as_encoded_bytes(), ESCAPED));
        let pool = |connections| {
            options(connections).after_connect(|connection, _| {
                let settings = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL";
                Box::pin(async move { connection.execute(settings).await.map(drop) })
            })
        };
        let writer = pool(1).connect(&url).await?;
        migrate(&writer, "BEGIN IMMEDIATE").await?;
        Ok(Self { writer, reader: pool(SQLITE_READERS).connect(&url).await?, is_sqlite: true, tap: None })
    }

    pub async fn postgres(url: &str) -> Result<Self, Error> {
        if !["postgres://", "postgresql://"].iter().any(|scheme| url.starts_with(scheme)) {
            let problem = "its URL is written postgres://USER:PASSWORD@HOST/NAME";
            return Err(sqlx::Error::Configuration(problem.into()).into());
        }
        let pool = options(POSTGRES_CONNECTIONS).test_before_acquire(true).after_connect(|connection, _| {
            // A node that vanishes within a transaction would keep its locks until the network gave up on it.
            Box::pin(async move { connection.execute(ABANDONED_TRANSACTIONS_END).await.map(drop) })
        });
        // The pool would try again in silence, and then report only that it had waited.
        AnyConnection::connect(url).await?.close().await?;
        let pool = pool.connect(url).await?;
        migrate(&pool, "BEGIN; SELECT pg_advisory_xact_lock(8402)").await?;
        Ok(Self { reader: pool.clone(), writer: pool, is_sqlite: false, tap: None })
    }

    pub fn with_tap(self, tap: Tap) -> Self {
        Self { tap: Some(tap), ..self }
    }

    /// Waits for running statements. SQLite then folds its log into the database file.
    pub async fn close(&self) {
        self.reader.close().await;
        self.writer.close().await;
    }

    /// Runs `work` in a transaction that is on the disk when this returns.
    pub(crate) async fn durably<T>(
        &self,
        work: impl for<'a> FnOnce(&'a mut AnyConnection) -> Work<'a, T> + Send,
    ) -> Result<T, Error> {
        let mut connection = self.writer.acquire().await?;
        let begin = if self.is_sqlite { "PRAGMA synchronous = FULL; BEGIN IMMEDIATE" } else { "BEGIN" };
        let mut transaction = connection.begin_with(begin).await?;
        let result = work(&mut transaction).await?;
        transaction.commit().await?;
        if self.is_sqlite {
            connection.execute("PRAGMA synchronous = NORMAL").await?;
        }
        Ok(result)
    }

    /// For bookkeeping: SQLite syncs it with the next durable write. Returns the number of rows that changed.
    pub(crate) async fn write(&self, what: &str, query: Query<'_, Any, AnyArguments>) -> Result<u64, Error> {
        self.tapped(what, async { Ok(query.execute(&self.writer).await?.rows_affected()) }).await
    }

    pub(crate) async fn tapped<T>(
        &self,
        what: &str,
        write: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let Some(tap) = &self.tap else { return write.await };
        tap(Moment::Before, what).map_err(sqlx::Error::Io)?;
        let written = write.await?;
        tap(Moment::After, what).map_err(sqlx::Error::Io)?;
        Ok(written)
    }
}

fn options(connections: u32) -> AnyPoolOptions {
    sqlx::any::install_default_drivers();
    let options = AnyPoolOptions::new().max_connections(connections).test_before_acquire(false);
    options.acquire_timeout(Duration::from_secs(20))
}

/// `begin` must keep other processes out until the transaction ends.
async fn migrate(pool: &AnyPool, begin: &'static str) -> Result<(), Error> {
    let mut transaction = pool.begin_with(begin).await?;
    transaction.execute("CREATE TABLE IF NOT EXISTS migrations (version BIGINT NOT NULL)").await?;
    let applied: Vec<i64> =
        sqlx::query_scalar("SELECT version FROM migrations").fetch_all(&mut *transaction).await?;
    let (found, known) = (applied.into_iter().max().unwrap_or(0), MIGRATIONS.len() as i64);
    if found > known {
        return Err(Error::Newer { found, known });
    }
    for (version, script) in (1_i64..).zip(MIGRATIONS).filter(|(version, _)| *version > found) {
        transaction.execute(script).await?;
        transaction.execute(sqlx::query("INSERT INTO migrations VALUES ($1)").bind(version)).await?;
    }
    Ok(transaction.commit().await?)
}
