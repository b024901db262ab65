//! The same laws on SQLite and on PostgreSQL, and on a folder and a bucket.

mod blobs;
mod laws;
#[path = "../services/mod.rs"]
mod services;

use holdback_store::{Error, Store};
use sqlx::Connection;

async fn holds_every_law(open: impl AsyncFn() -> Result<Store, Error>, url: &str, spare: Store) {
    let (one, other) = tokio::join!(open(), open());
    let (one, other) = (one.unwrap(), other.unwrap());
    laws::a_stale_write_stores_nothing_of_its_batch(&one, &other).await;
    laws::racing_writers_lose_no_update_and_no_event(&one, &other).await;
    laws::a_feed_holds_each_record_once_as_it_is_now(&one, &other).await;
    laws::a_shelf_pages_without_gaps(&one).await;
    laws::slow_work_has_one_holder(&one, &other).await;
    laws::a_long_lane_does_not_hold_up_the_others(&one).await;
    laws::a_lost_lease_fences_its_old_holder(&one, &other).await;
    laws::a_message_is_queued_once(&one).await;
    laws::nonces_and_replies_last_until_they_expire(&one, &other).await;
    laws::a_webhook_is_behind_until_it_has_every_new_event(&one).await;
    laws::a_copy_has_every_row(&one, spare).await;

    let mut connection = sqlx::AnyConnection::connect(url).await.unwrap();
    sqlx::query("INSERT INTO migrations VALUES (99)").execute(&mut connection).await.unwrap();
    assert!(matches!(open().await, Err(Error::Newer { found: 99, .. })));
}

#[tokio::test(flavor = "multi_thread")]
async fn sqlite_holds_every_law() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("a b?#é.db");
    Store::sqlite(&file).await.unwrap().close().await;
    let url = format!("sqlite://{}/a%20b%3F%23é.db", folder.path().display());
    holds_every_law(
        async || Store::sqlite(&file).await,
        &url,
        Store::sqlite(&folder.path().join("spare")).await.unwrap(),
    )
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn every_law_holds_with_postgres() {
    let server = services::Postgres::start();
    let spare = Store::postgres(&server.add_database("spare")).await.unwrap();
    holds_every_law(async || Store::postgres(&server.url()).await, &server.url(), spare).await;
}
