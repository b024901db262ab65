//! The agent card. A node is not told its own URL, so the card has the one by which it was asked for.

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::IntoResponse;
use serde_json::json;
use url::Url;

use super::{PATH, VERSION};
use crate::problem::{Answer, Refusal};
use crate::{Shared, gate};

const ORDERING: &str = "Send a data part with `secret` (16 to 200 random characters), `buyer` (the address for refunds), `price` \
(millionths of the token, as text) and, if the job is not open to all, `provider`; and a file part with the package that \
`holdback pack` writes. The task that comes back names a deposit address. A plain transfer of the token to it funds the job. \
The provider is paid only for work that passes. Keep the task's id secret: whoever knows it can collect the work.";
const FOLLOWING: &str = "A job's id, or an order's, is a task's id. Its artifacts are the signed receipt and the work that was paid \
for. It is completed only when the provider is paid and nobody can challenge that any more.";
const SIGNING: &str = "An EIP-712 signature on each request, as /openapi.json describes. Needed only to list your own jobs, and for \
a job that is neither public, open, nor named by its order's id.";

pub async fn card(State(app): Shared, headers: HeaderMap) -> Answer<impl IntoResponse> {
    let base = base_url(&headers, app.limits.rates.behind_proxy)
        .ok_or_else(|| Refusal::malformed("The Host header, or an X-Forwarded one, does not give a URL"))?;
    let order = json!({ "secret": "A RANDOM UUID", "buyer": "0xYOUR_ADDRESS", "price": "2000000" });
    let card = json!({
        "name": "Holdback",
        "description": "Pays an AI agent from escrow, only for work that checks out. It reads orders, not prose.",
        "version": env!("CARGO_PKG_VERSION"),
        "documentationUrl": format!("{base}/openapi.json"),
        "supportedInterfaces": [
            { "url": format!("{base}{PATH}"), "protocolBinding": "JSONRPC", "protocolVersion": VERSION },
        ],
        "capabilities": { "streaming": true, "pushNotifications": false, "extendedAgentCard": false },
        "securitySchemes": { "signature": { "httpAuthSecurityScheme": { "scheme": "Holdback", "description": SIGNING } } },
        "defaultInputModes": ["application/json", "application/octet-stream"],
        "defaultOutputModes": ["application/json", "text/plain", "text/x-diff"],
        "skills": [
            {
                "id": "order-job",
                "name": "Order a job",
                "description": ORDERING,
                "tags": ["escrow", "payments", "code"],
                "examples": [order.to_string()],
            },
            { "id": "follow-job", "name": "Follow a job", "description": FOLLOWING, "tags": ["escrow", "receipts"] },
        ],
    });
    Ok(Json(card))
}

/// With no slash at its end.
fn base_url(headers: &HeaderMap, is_behind_proxy: bool) -> Option<String> {
    let forwarded = |name| gate::forwarded(headers, name).filter(|_| is_behind_proxy);
    let scheme = forwarded("x-forwarded-proto").unwrap_or(if is_behind_proxy { "https" } else { "http" });
    let host = forwarded("x-forwarded-host").or_else(|| headers.get(header::HOST)?.to_str().ok())?;
    if !matches!(scheme, "http" | "https") || host.contains(['/', '\\', '@', '?', '#']) {
        return None;
    }
    let mut url = Url::parse(&format!("{scheme}://{host}")).ok()?;
    url.set_path(forwarded("x-forwarded-prefix").unwrap_or_default());
    Some(url.as_str().trim_end_matches('/').to_owned())
}
