//! How often one network address may ask. Accounts cost nothing to make, so they would bound nothing.

use std::net::{IpAddr, Ipv6Addr};
use std::num::NonZeroU32;
use std::sync::Arc;

use axum::extract::{MatchedPath, Request, State};
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use governor::clock::Clock;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};

use super::forwarded;
use crate::App;
use crate::problem::{Answer, Refusal};

/// For each address. Twice as many may come at once.
#[derive(Clone, Copy, Debug)]
pub struct Rates {
    pub requests_per_second: NonZeroU32,
    /// Of requests that cost the node gas, disk or a run of tests.
    pub costly_per_minute: NonZeroU32,
    /// Take the caller's address from the last entry of `X-Forwarded-For`.
    pub behind_proxy: bool,
}

impl Default for Rates {
    fn default() -> Self {
        let (requests_per_second, costly_per_minute) =
            const { (NonZeroU32::new(200).unwrap(), NonZeroU32::new(120).unwrap()) };
        Self { requests_per_second, costly_per_minute, behind_proxy: false }
    }
}

/// Whom a connection counts against. One party can hold a whole IPv6 /64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Peer(pub IpAddr);

impl From<IpAddr> for Peer {
    fn from(address: IpAddr) -> Self {
        Self(match address.to_canonical() {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        })
    }
}

pub struct Limits {
    requests: DefaultKeyedRateLimiter<Peer>,
    costly: DefaultKeyedRateLimiter<Peer>,
    pub rates: Rates,
}

impl Limits {
    pub fn new(rates: Rates) -> Self {
        let limiter = |quota: Quota| {
            RateLimiter::keyed(quota.allow_burst(quota.burst_size().saturating_add(quota.burst_size().get())))
        };
        let (requests, costly) =
            (Quota::per_second(rates.requests_per_second), Quota::per_minute(rates.costly_per_minute));
        Self { requests: limiter(requests), costly: limiter(costly), rates }
    }

    pub fn forget_idle(&self) {
        self.requests.retain_recent();
        self.costly.retain_recent();
    }
}

pub async fn throttle(State(app): State<Arc<App>>, mut request: Request, next: Next) -> Answer<Response> {
    let Limits { requests, costly, rates } = &app.limits;
    let named = forwarded(request.headers(), "x-forwarded-for").filter(|_| rates.behind_proxy);
    let named = named.and_then(|address| address.parse::<IpAddr>().ok());
    if let Some(peer) = named.map(Peer::from).or(request.extensions().get().copied()) {
        take(requests, peer, || format!("{} requests a second", rates.requests_per_second))?;
        if is_costly(&request) {
            take(costly, peer, || format!("{} such requests a minute", rates.costly_per_minute))?;
        }
        request.extensions_mut().insert(peer);
    }
    Ok(next.run(request).await)
}

fn take(limiter: &DefaultKeyedRateLimiter<Peer>, peer: Peer, limit: impl Fn() -> String) -> Answer<()> {
    limiter.check_key(&peer).map_err(|until| {
        let (detail, wait) =
            (format!("One address may send {}", limit()), until.wait_time_from(limiter.clock().now()));
        Refusal::new(StatusCode::TOO_MANY_REQUESTS, "too_fast", detail, "Wait for the time in Retry-After")
            .retry_after(wait.as_secs() + 1)
    })
}

/// Work is never held back as costly: a deadline may be near, and the job's attempts bound it.
fn is_costly(request: &Request) -> bool {
    let route = request.extensions().get::<MatchedPath>().map_or("", MatchedPath::as_str);
    match route.rsplit('/').next().unwrap_or_default() {
        "" | "submissions" | "answers" | "results" | "pushes" | "rpc" => false,
        "check" | "base" | "work" | "dossier" | "brief" | "review" | "trajectory" | "claim" | "testimony" => {
            true
        }
        _ => [Method::POST, Method::PUT].contains(request.method()) || route.contains("/disclosures/"),
    }
}
