//! The routes. Each is described where it is written, and `/openapi.json` is generated from that.

mod a2a;
mod accounts;
mod browser;
mod channels;
mod claims;
mod describing;
mod directory;
mod disputes;
mod events;
mod hiring;
mod jobs;
mod log;
mod parameters;
mod parts;
mod reviews;
mod runs;
mod service;
mod shop;
mod tasks;
mod tenders;
mod tickets;
mod webhooks;
mod work;

use std::sync::Arc;

use axum::body::Bytes;
use axum::http::{StatusCode, header};
use axum::middleware::{from_fn_with_state, map_response};
use axum::routing::get;
use axum::{Extension, Router};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::gate::{self, Caller};
use crate::problem::Refusal;
use crate::{App, metrics};

type Routes = OpenApiRouter<Arc<App>>;
type Signer = Extension<Caller>;

pub fn router(app: Arc<App>) -> Router {
    let parts = [
        accounts::all(),
        browser::all(),
        channels::all(),
        claims::all(),
        directory::all(),
        disputes::all(),
        events::all(),
        hiring::all(),
        jobs::all(),
        reviews::all(),
        parts::all(),
        runs::all(),
        tasks::all(),
        tenders::all(),
        tickets::all(),
        webhooks::all(),
        work::all(),
    ];
    let (signed, signed_paths) = parts.into_iter().fold(Routes::new(), Routes::merge).split_for_parts();
    let signed = signed
        .route_layer(from_fn_with_state(app.clone(), gate::once))
        .route_layer(from_fn_with_state(app.clone(), gate::authenticate));
    let (open, open_paths) = service::all()
        .merge(log::all())
        .merge(shop::all())
        .merge(claims::beacon())
        .routes(routes!(work::push))
        .split_for_parts();

    let document = Bytes::from(describing::document(signed_paths, open_paths));
    let wrong_method = async || {
        let detail = "This route does not take that method";
        Refusal::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "wrong_method",
            detail,
            "The Allow header lists those that it takes",
        )
    };
    signed
        .merge(open)
        .merge(a2a::all(&app))
        .merge(crate::dashboard::router())
        .route("/openapi.json", get(async || ([(header::CONTENT_TYPE, "application/json")], document)))
        .method_not_allowed_fallback(wrong_method)
        .fallback(async || Refusal::not_found("There is no such route"))
        .layer(from_fn_with_state(app.clone(), gate::throttle))
        .layer(from_fn_with_state(app.clone(), metrics::observe))
        .layer(map_response(gate::keep_private))
        .with_state(app)
}
