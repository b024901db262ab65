//! Posts each account's events to its webhooks, in order and at least once, signed as Standard Webhooks describes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::future::join_all;
use holdback_api::Event;
use holdback_jobs::{Desk, DeskError, Outbound, causes, system_time};
use holdback_store::StoredWebhook;

use crate::App;

const AT_ONCE: u32 = 32;
/// A slow receiver then gives way to the others.
const TURN: Duration = Duration::from_secs(5);
const LEASE_SECONDS: u64 = 30;
const BACKOFF_SECONDS_MAX: u64 = 3600;
/// About four days of tries. The webhook is then removed.
const FAILURES_MAX: u32 = 100;

pub fn shown_secret(desk: &Desk, webhook: &StoredWebhook) -> String {
    format!("whsec_{}", BASE64_STANDARD.encode(secret(desk, webhook)))
}

fn secret(desk: &Desk, webhook: &StoredWebhook) -> [u8; 32] {
    desk.parts().keys.secret(&format!("webhook/{}", webhook.id))
}

/// Runs until it is dropped.
pub async fn deliver_all(app: Arc<App>) {
    let policy = &app.desk.parts().policy;
    if policy.outbound == Outbound::Closed {
        return;
    }
    let client = match policy.outbound.client() {
        Ok(client) => client,
        Err(error) => return tracing::error!(error = causes(&error), "webhooks cannot be sent"),
    };
    loop {
        match round(&app, &client).await {
            Ok(true) => continue,
            Ok(false) => {}
            Err(error) => tracing::warn!(duty = "webhooks", error = causes(&error), "will try again"),
        }
        tokio::time::sleep(policy.poll).await;
    }
}

/// Returns whether there was anything to deliver.
async fn round(app: &App, client: &reqwest::Client) -> Result<bool, DeskError> {
    let (parts, now) = (app.desk.parts(), system_time());
    let behind = parts.store.webhooks_behind(now, AT_ONCE).await?;
    if behind.is_empty() || !parts.store.lease("webhooks", &parts.name, now, now + LEASE_SECONDS).await? {
        return Ok(false);
    }
    let turns = join_all(behind.into_iter().map(|webhook| catch_up(app, client, webhook))).await;
    turns.into_iter().try_for_each(|turn| turn).map(|()| true)
}

async fn catch_up(app: &App, client: &reqwest::Client, mut webhook: StoredWebhook) -> Result<(), DeskError> {
    let (store, start, mut wait) = (&app.desk.parts().store, Instant::now(), 0);
    let account =
        webhook.account.parse().map_err(|_| DeskError::Damaged(format!("webhook {}", webhook.id)))?;
    for event in app.desk.events(account, None, webhook.delivered, 100).await? {
        let is_delivered = post(&app.desk, client, &webhook, &event).await.is_some();
        let result = if is_delivered { "delivered" } else { "failed" };
        app.metrics.webhooks.get_or_create(&vec![("result", result.into())]).inc();
        if !is_delivered {
            webhook.failures += 1;
            wait = 2_u64.saturating_pow(webhook.failures).min(BACKOFF_SECONDS_MAX);
            break;
        }
        (webhook.delivered, webhook.failures) = (event.id, 0);
        if start.elapsed() > TURN {
            break;
        }
    }
    if webhook.failures >= FAILURES_MAX {
        return Ok(store.remove_webhook(&webhook.id, &webhook.account).await.map(drop)?);
    }
    Ok(store.update_webhook(&webhook, system_time() + wait).await?)
}

async fn post(desk: &Desk, client: &reqwest::Client, webhook: &StoredWebhook, event: &Event) -> Option<()> {
    // The operator may have narrowed what is allowed since the webhook was added.
    let url = desk.parts().policy.outbound.admit(&webhook.url).ok()?;
    let (id, time, body) = (format!("evt_{}", event.id), system_time(), serde_json::to_string(event).ok()?);
    let key = hmac::Key::new(hmac::HMAC_SHA256, &secret(desk, webhook));
    let tag = BASE64_STANDARD.encode(hmac::sign(&key, format!("{id}.{time}.{body}").as_bytes()));
    let request = client.post(url).header("content-type", "application/json").header("webhook-id", id);
    let request = request.header("webhook-timestamp", time).header("webhook-signature", format!("v1,{tag}"));
    request.body(body).send().await.ok()?.status().is_success().then_some(())
}
