//! Counts and logs requests, and writes the metrics. No label holds a party, a job or a caller's text.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::middleware::Next;
use axum::response::Response;
use holdback_jobs::examiner::Pool;
use holdback_jobs::{Desk, DeskError};
use holdback_store::Stage;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::App;

type Labels = Vec<(&'static str, String)>;

pub struct Metrics {
    requests: Family<Labels, Counter>,
    seconds: Family<Labels, Histogram>,
    pub webhooks: Family<Labels, Counter>,
}

impl Metrics {
    pub fn new() -> Self {
        let seconds = Family::new_with_constructor(
            (|| Histogram::new(exponential_buckets(0.001, 4.0, 9))) as fn() -> _,
        );
        Self { requests: Family::default(), seconds, webhooks: Family::default() }
    }

    pub async fn render(&self, App { desk, pool, blobs_answer, .. }: &App) -> Result<String, DeskError> {
        let mut registry = Registry::with_prefix("holdback");
        registry.register("http_requests", "Requests by route and status", self.requests.clone());
        registry.register(
            "http_request_duration_seconds",
            "Time until the answer began",
            self.seconds.clone(),
        );
        registry.register(
            "webhook_deliveries",
            "Tries to deliver an event, by result",
            self.webhooks.clone(),
        );
        let jobs = Family::<Labels, Gauge>::default();
        for (state, count) in desk.census().await? {
            jobs.get_or_create(&vec![("state", state)]).set(count);
        }
        registry.register("jobs", "Jobs by state", jobs);

        register_counters(&mut registry, desk);
        register_gauges(&mut registry, desk, blobs_answer.load(Relaxed)).await?;
        pool.iter().for_each(|pool| register_pool(&mut registry, pool));
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry).map_err(std::io::Error::other)?;
        Ok(text)
    }
}

fn register_counters(registry: &mut Registry, desk: &Desk) {
    let counters = &desk.counters;
    for (name, help, counter) in [
        ("passes", "Verdicts of pass that this process signed", &counters.passes),
        ("fails", "Verdicts of fail that this process signed", &counters.fails),
        ("undecided_gradings", "Gradings that the machine could not finish", &counters.undecided),
        ("claims", "Claims that this process cast a lot for", &counters.claims),
        ("audits", "Claims whose work this process graded", &counters.audits),
        ("false_claims", "Claims that its replays proved false", &counters.false_claims),
        (
            "unchallenged_claims",
            "Claims that failed, and that it could not challenge",
            &counters.unchallenged,
        ),
        ("beacon_errors", "Times that drand did not give a round that was due", &counters.beacon_errors),
        ("reorganisations", "Times that the chain undid confirmed blocks", &counters.rewinds),
        ("relay_errors", "Rounds in which something could not be sent", &counters.relay_errors),
        ("damaged_records", "Times that a damaged record was met", &counters.damaged),
    ] {
        registry.register(name, help, ConstCounter::new(counter.load(Relaxed)));
    }
}

async fn register_gauges(registry: &mut Registry, desk: &Desk, blobs_answer: bool) -> Result<(), DeskError> {
    let (counters, store) = (&desk.counters, &desk.parts().store);
    for (name, help, value) in [
        (
            "grading_backlog",
            "Submissions that wait for a verdict, or claims for a challenge",
            desk.backlog().await?,
        ),
        ("outbox_waiting", "Calls that have no transaction yet", store.outbox_length(Stage::Waiting).await?),
        (
            "outbox_flying",
            "Transactions that are not confirmed yet",
            store.outbox_length(Stage::Flying).await?,
        ),
        (
            "grading_wait_seconds",
            "How long the oldest submission has waited for its verdict",
            desk.longest_wait().await? as i64,
        ),
        ("blobs_readable", "1 while the blobs can be read", blobs_answer.into()),
        (
            "parked_jobs",
            "Jobs that keep killing workers, and wait for an operator",
            desk.parked_count().await?,
        ),
        ("log_backlog", "Steps that wait to enter the receipt log", store.log_backlog().await?),
        ("log_stopped", "1 while the receipt log cannot go on without a fork", desk.has_log_stopped().into()),
        ("head_block", "The chain's newest block", counters.head_block.load(Relaxed) as i64),
        (
            "indexed_block",
            "The last block read, if this process leads",
            counters.indexed_block.load(Relaxed) as i64,
        ),
        (
            "chain_seen_timestamp_seconds",
            "When the chain last answered",
            counters.chain_seen_at.load(Relaxed) as i64,
        ),
    ] {
        registry.register(name, help, ConstGauge::new(value));
    }
    Ok(())
}

fn register_pool(registry: &mut Registry, Pool { dispatcher, state, .. }: &Pool) {
    for (name, help, counter) in [
        ("worker_deaths", "Workers that died while they graded for this process", &state.deaths),
        ("regradings", "Answers that another worker gave again", &state.regradings),
        (
            "regradings_skipped",
            "Answers that were drawn, with no other worker admitted",
            &state.regradings_skipped,
        ),
        ("worker_disagreements", "Questions on which workers contradicted each other", &state.disagreements),
    ] {
        registry.register(name, help, ConstCounter::new(counter.load(Relaxed)));
    }
    registry.register(
        "workers",
        "Admitted workers that are there",
        ConstGauge::new(dispatcher.present().len() as i64),
    );
    registry.register(
        "queue_connected",
        "1 while NATS answers",
        ConstGauge::new(i64::from(dispatcher.is_connected())),
    );
}

pub async fn observe(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let route = request.extensions().get::<MatchedPath>().map_or("none", MatchedPath::as_str).to_owned();
    let method = ["GET", "POST", "PUT", "DELETE"]
        .into_iter()
        .find(|known| *known == request.method())
        .unwrap_or("other");
    let start = Instant::now();
    let response = next.run(request).await;
    let (status, elapsed) = (response.status().as_u16(), start.elapsed());
    tracing::debug!(method, route, status, milliseconds = elapsed.as_millis() as u64, "request");

    let mut labels = vec![("method", method.to_owned()), ("route", route)];
    app.metrics.seconds.get_or_create(&labels).observe(elapsed.as_secs_f64());
    labels.push(("status", status.to_string()));
    app.metrics.requests.get_or_create(&labels).inc();
    response
}
