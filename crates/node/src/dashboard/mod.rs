//! The dashboard's routes. Each asks the desk as the signed-in account, so a page shows no more than the API would.

mod accounts;
mod jobs;
mod providers;
mod receipts;
mod reviews;
mod visit;

use std::sync::Arc;

use axum::Router;
use axum::http::{HeaderValue, header};
use axum::middleware::map_response;
use axum::response::Response;
use axum::routing::{get, post};
use url::Url;

use crate::App;

/// Even if a stranger's text were taken for markup, it could run and fetch nothing.
const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
    form-action 'self'; frame-ancestors 'none'; base-uri 'none'";

pub fn router() -> Router<Arc<App>> {
    let pages = Router::new()
        .route("/", get(jobs::list))
        .route("/jobs/{id}", get(jobs::story))
        .route("/jobs/{id}/receipt.json", get(receipts::download))
        .route("/jobs/{id}/check", get(receipts::of_job))
        .route("/transactions/{id}", get(jobs::transaction))
        .route("/verify", get(receipts::form).post(receipts::dropped))
        .route("/providers", get(providers::ranking).post(providers::pick))
        .route("/providers/{address}", get(providers::record))
        .route("/runs", get(accounts::runs))
        .route("/runs/{id}", get(accounts::run))
        .route("/wallet", get(accounts::wallet))
        .route("/stake", get(accounts::stake))
        .route("/reviews", get(reviews::queue))
        .route("/reviews/{id}", get(reviews::work).post(reviews::decide))
        .route("/sign-in", get(visit::sign_in))
        .route("/sign-out", post(visit::sign_out));
    let with_asset = |router: Router<_>, (path, kind, content): (&str, &'static str, &'static str)| {
        router.route(path, get(move || async move { ([(header::CONTENT_TYPE, kind)], content) }))
    };
    holdback_pages::ASSETS.into_iter().fold(pages, with_asset).route_layer(map_response(guard))
}

async fn guard(mut response: Response) -> Response {
    response.headers_mut().insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    response.headers_mut().insert(header::REFERRER_POLICY, HeaderValue::from_static("no-referrer"));
    response
}

pub fn explorer(given: Option<Url>, chain_id: u64) -> Option<String> {
    let usual = match chain_id {
        8453 => Some("https://basescan.org"),
        84532 => Some("https://sepolia.basescan.org"),
        _ => None,
    };
    given.as_ref().map(Url::as_str).or(usual).map(|url| url.trim_end_matches('/').to_owned())
}
