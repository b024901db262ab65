//! The caller's webhooks.

use alloy::primitives::keccak256;
use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use holdback_api::{NewWebhook, Page, Webhook};
use holdback_store::StoredWebhook;
use utoipa_axum::routes;

use super::parameters::Id;
use super::{Routes, Signer};
use crate::gate::{Body, Path};
use crate::problem::{Answer, Refusal};
use crate::{App, Shared, webhooks};

const WEBHOOKS_MAX: u32 = 10;

pub fn all() -> Routes {
    Routes::new().routes(routes!(add_webhook, list_webhooks)).routes(routes!(remove_webhook))
}

fn show(app: &App, webhook: StoredWebhook) -> Webhook {
    let secret = webhooks::shown_secret(&app.desk, &webhook);
    Webhook {
        id: webhook.id.parse().unwrap_or_default(),
        url: webhook.url,
        secret,
        failures: webhook.failures,
    }
}

/// Add a webhook
///
/// It gets the caller's events from now on, at least once each.
#[utoipa::path(post, path = "/v1/webhooks", tag = "events", request_body = NewWebhook,
    responses((status = 201, description = "With its secret", body = Webhook))
)]
async fn add_webhook(
    State(app): Shared,
    caller: Signer,
    Body(NewWebhook { url }): Body<NewWebhook>,
) -> Answer<(StatusCode, Json<Webhook>)> {
    let (parts, account) = (app.desk.parts(), format!("{:x}", caller.account));
    // An idempotency key is forgotten after a day, and may then come with another URL.
    let id = keccak256([&caller.request[..], url.as_bytes()].concat()).to_string();
    let url = parts.policy.outbound.admit(&url)?;
    parts.policy.outbound.resolve(url.host_str().unwrap_or_default(), 0).await?;
    parts.store.add_webhook(&id, &account, url.as_str(), WEBHOOKS_MAX).await?;
    let added = parts.store.webhooks(&account).await?.into_iter().find(|webhook| webhook.id == id);
    let detail = format!("An account can have {WEBHOOKS_MAX} webhooks");
    let added = added.ok_or_else(|| Refusal::new(StatusCode::CONFLICT, "too_many", detail, "Remove one"))?;
    Ok((StatusCode::CREATED, Json(show(&app, added))))
}

/// List webhooks
#[utoipa::path(get, path = "/v1/webhooks", tag = "events",
    responses((status = 200, description = "All of the caller's", body = Page<Webhook>))
)]
async fn list_webhooks(State(app): Shared, caller: Signer) -> Answer<Json<Page<Webhook>>> {
    let stored = app.desk.parts().store.webhooks(&format!("{:x}", caller.account)).await?;
    Ok(Json(Page { items: stored.into_iter().map(|webhook| show(&app, webhook)).collect(), next: None }))
}

/// Remove a webhook
#[utoipa::path(delete, path = "/v1/webhooks/{id}", tag = "events", params(Id),
    responses((status = 204, description = "It is gone"))
)]
async fn remove_webhook(State(app): Shared, caller: Signer, Path(Id { id }): Path<Id>) -> Answer<StatusCode> {
    let was_there =
        app.desk.parts().store.remove_webhook(&id.to_string(), &format!("{:x}", caller.account)).await?;
    was_there
        .then_some(StatusCode::NO_CONTENT)
        .ok_or_else(|| Refusal::not_found(format!("You have no webhook {id}")))
}
