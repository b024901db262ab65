//! Passes a call to a model's API within the budget, and records what it cost.

mod bound;
mod counts;
mod endpoint;
mod events;
mod meter;
mod report;
mod request;
mod screen;
mod trip;

use bytes::Bytes;
use hyper::header::CONTENT_ENCODING;
use hyper::{Method, StatusCode};

use self::bound::Bound;
use self::endpoint::Endpoint;
use self::events::Relay;
pub(crate) use self::meter::metered_again;
use self::request::Request;
use self::trip::Trip;
use crate::gateway::{Call, exchange};
use crate::refusal::Refusal;
use crate::vendor::Vendor;
use crate::{json, prices, route};

pub(crate) fn serves(vendor: Vendor, method: &Method, path: &str) -> bool {
    Endpoint::of(vendor, method, path).is_ok()
}

pub(crate) async fn serve(call: &mut Call, vendor: Vendor, path: &str, query: &str) -> Result<(), Refusal> {
    let shared = call.shared.clone();
    let upstream = shared.routes.model(vendor).ok_or_else(|| {
        let (name, variable) = (vendor.name(), vendor.key_variables()[0]);
        Refusal::forbidden(
            "no_upstream",
            format!("This run has no {name} upstream. Set {variable} outside the sandbox"),
        )
    })?;
    let endpoint = Endpoint::of(vendor, &call.method, path)?;
    if call.headers.get(CONTENT_ENCODING).is_some_and(|coding| coding != "identity") {
        let why = "A compressed request cannot be metered. Send it as plain JSON";
        return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "compressed", why));
    }
    let mut url = upstream.url.clone();
    url.set_path(&format!("{}{path}", upstream.base_path()));
    let shown = route::shown(&url);
    endpoint::pass_query(query, &mut url);
    let trip = Trip { vendor, upstream, url };

    let Endpoint::Metered(api) = endpoint else {
        let body = if call.method == Method::GET { Bytes::new() } else { call.body.clone() };
        if call.method != Method::GET {
            screen::screen(vendor, &json::strict(&body).map_err(Refusal::unreadable)?)?;
        }
        let record = |call: &Call, status, complete, response: &[u8]| {
            call.record(&upstream.place, status, complete, exchange(&shown, &body, response));
        };
        return trip.make(call, body.clone(), None, record).await;
    };

    let mut request = Request::screened(api, &shown, &call.body)?;
    let listed = request.listing(&shared.prices)?;
    let mut body = call.body.clone();
    if request.hides_usage {
        body = request.ask_for_usage(&body).into();
    }
    let limits = prices::limits(&shared.prices, &request.model);
    let bound = Bound::new(&request, shared.prices.rates(listed).unwrap_or(&shared.prices.unknown), limits);
    let reservation = call.reserve(bound.cost()).await?;
    if let Some(left) = reservation.alone_with
        && let Some(cap) = bound.cap_within(left).map_err(|least| shared.over_budget(&shown, least, left))?
    {
        body = request.lower_cap(&body, cap).into();
    }
    let relay = request.streams.then(|| Relay::new(request.hides_usage));
    let record = |_: &Call, status: Option<StatusCode>, _, response: &[u8]| {
        let (status, parts) = (status.map_or(0, |it| it.as_u16()), exchange(&shown, &body, response));
        let deed = meter::meter(&request, status, &parts, &shared.prices);
        shared.charge(reservation, deed, parts);
    };
    trip.make(call, body.clone(), relay, record).await
}
