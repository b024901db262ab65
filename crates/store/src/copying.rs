//! Copies every row to another database, of either kind: for a backup, a restore or a move.

use futures_util::TryStreamExt;
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, AssertSqlSafe, Executor, Row, query};

use crate::{Error, Store};

/// All but `migrations`, which the target has, and `leases`, whose holders do not run on it.
const TABLES: [&str; 12] = [
    "records",
    "tallies",
    "shelves",
    "outbox",
    "events",
    "event_counter",
    "webhooks",
    "nonces",
    "replies",
    "log_entries",
    "log_queue",
    "log_anchors",
];
const ROWS_AT_ONCE: usize = 100;

impl Store {
    /// Whether no node has ever started on it.
    pub async fn is_empty(&self) -> Result<bool, Error> {
        Ok(query("SELECT 1 FROM records LIMIT 1").fetch_optional(&self.reader).await?.is_none())
    }

    /// Copies the rows as they are at one moment, while others may go on writing. Returns how many.
    ///
    /// `target` must be empty, and gets all of them or none.
    pub async fn copy_into(&self, target: &Self) -> Result<u64, Error> {
        let begin = if self.is_sqlite { "BEGIN" } else { "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY" };
        let mut source = self.reader.begin_with(begin).await?;
        if !self.is_sqlite {
            // It waits for the target, and holds up no writer.
            source.execute("SET LOCAL idle_in_transaction_session_timeout = 0").await?;
        }
        let count = target.durably(|target| {
            Box::pin(async move {
                // A second copy waits here, and then sees the first.
                target.execute("DELETE FROM event_counter").await?;
                if target.fetch_optional("SELECT 1 FROM records LIMIT 1").await?.is_some() {
                    return Err(Error::NotEmpty);
                }
                let mut count = 0;
                for table in TABLES {
                    count += copy_table(table, &mut source, target).await?;
                }
                target.execute("UPDATE records SET held_until = 0 WHERE held_until > 0").await?;
                Ok(count)
            })
        });
        count.await
    }
}

async fn copy_table(
    table: &str,
    source: &mut AnyConnection,
    target: &mut AnyConnection,
) -> Result<u64, Error> {
    let all = query(AssertSqlSafe(format!("SELECT * FROM {table}"))).fetch(source);
    let (mut chunks, mut count) = (all.try_chunks(ROWS_AT_ONCE), 0);
    while let Some(rows) = chunks.try_next().await.map_err(|failed| failed.1)? {
        count += insert(table, &rows, target).await?;
    }
    Ok(count)
}

/// Every column is text or a 64-bit integer, and none is null.
async fn insert(table: &str, rows: &[AnyRow], target: &mut AnyConnection) -> Result<u64, Error> {
    let width = rows.first().map_or(0, Row::len);
    let tuple = |row: usize| {
        let places: Vec<String> = (1..=width).map(|column| format!("${}", row * width + column)).collect();
        format!("({})", places.join(", "))
    };
    let tuples: Vec<String> = (0..rows.len()).map(tuple).collect();
    let mut insert = query(AssertSqlSafe(format!("INSERT INTO {table} VALUES {}", tuples.join(", "))));
    for (row, column) in rows.iter().flat_map(|row| (0..width).map(move |column| (row, column))) {
        insert = match row.try_get::<String, _>(column) {
            Ok(text) => insert.bind(text),
            Err(_) => insert.bind(row.try_get::<i64, _>(column)?),
        };
    }
    Ok(insert.execute(target).await?.rows_affected())
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_table_is_forgotten() {
        let scripts = crate::database::MIGRATIONS.concat();
        let made = scripts.lines().filter_map(|line| line.strip_prefix("CREATE TABLE ")?.split(' ').next());
        assert_eq!(made.filter(|table| *table != "leases").collect::<Vec<_>>(), super::TABLES);
    }
}
