//! The URLs that an account's events are posted to, and how far each has got.

use sqlx::any::AnyArguments;
use sqlx::query::Query;
use sqlx::{Any, query, query_as};

use crate::{Error, Store, signed};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredWebhook {
    pub id: String,
    pub account: String,
    pub url: String,
    /// The last event that it has received.
    pub delivered: u64,
    pub failures: u32,
}

type WebhookRow = (String, String, String, i64, i64);

impl From<WebhookRow> for StoredWebhook {
    fn from((id, account, url, delivered, failures): WebhookRow) -> Self {
        Self { id, account, url, delivered: delivered as u64, failures: failures as u32 }
    }
}

impl Store {
    /// Adds a webhook that gets the events from now on, unless it exists or the account has `count_max`.
    pub async fn add_webhook(&self, id: &str, account: &str, url: &str, count_max: u32) -> Result<(), Error> {
        let add = query(
            "INSERT INTO webhooks SELECT $1, $2, $3, value, 0, 0 FROM event_counter
             WHERE (SELECT COUNT(*) FROM webhooks WHERE account = $2) < $4 ON CONFLICT DO NOTHING",
        );
        self.change_webhooks(add.bind(id).bind(account).bind(url).bind(i64::from(count_max))).await.map(drop)
    }

    /// Returns whether the account had it.
    pub async fn remove_webhook(&self, id: &str, account: &str) -> Result<bool, Error> {
        let remove = query("DELETE FROM webhooks WHERE id = $1 AND account = $2");
        Ok(self.change_webhooks(remove.bind(id).bind(account)).await? == 1)
    }

    async fn change_webhooks(&self, change: Query<'static, Any, AnyArguments>) -> Result<u64, Error> {
        let write = self
            .durably(|connection| Box::pin(async { Ok(change.execute(connection).await?.rows_affected()) }));
        self.tapped("webhook", write).await
    }

    pub async fn webhooks(&self, account: &str) -> Result<Vec<StoredWebhook>, Error> {
        let list = query_as(
            "SELECT id, account, url, delivered, failures FROM webhooks WHERE account = $1 ORDER BY id",
        );
        let rows: Vec<WebhookRow> = list.bind(account).fetch_all(&self.reader).await?;
        Ok(rows.into_iter().map(StoredWebhook::from).collect())
    }

    /// Webhooks that have an event to receive and are not waiting to be tried again, longest waiting first.
    pub async fn webhooks_behind(&self, now: u64, limit: u32) -> Result<Vec<StoredWebhook>, Error> {
        let list = query_as(
            "SELECT id, account, url, delivered, failures FROM webhooks WHERE retry_at <= $1
             AND EXISTS (SELECT 1 FROM events WHERE events.account = webhooks.account AND sequence > delivered)
             ORDER BY retry_at LIMIT $2",
        );
        let rows: Vec<WebhookRow> =
            list.bind(signed(now)).bind(i64::from(limit)).fetch_all(&self.reader).await?;
        Ok(rows.into_iter().map(StoredWebhook::from).collect())
    }

    pub async fn update_webhook(&self, webhook: &StoredWebhook, retry_at: u64) -> Result<(), Error> {
        let update = query("UPDATE webhooks SET delivered = $2, failures = $3, retry_at = $4 WHERE id = $1");
        let update =
            update.bind(&webhook.id).bind(signed(webhook.delivered)).bind(i64::from(webhook.failures));
        self.write("webhook", update.bind(signed(retry_at))).await.map(drop)
    }
}
