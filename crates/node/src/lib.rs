//! Serves a desk of jobs over HTTP: wiring, routes, limits, metrics and webhooks. What a job may do is decided in
//! `holdback-jobs`.
//!
//! A program that runs a [`Node`] must call [`serve_if_helper`] first thing in `main`.

mod audit;
mod backup;
mod chain;
mod dashboard;
mod error;
mod faucet;
mod gate;
mod judge;
mod marks;
mod metrics;
mod problem;
mod routes;
mod server;
mod settings;
mod setup;
mod storage;
mod till;
mod webhooks;

use std::sync::Arc;

use holdback_devchain::DevChain;
use holdback_jobs::Desk;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

pub use backup::Copied;
pub use chain::Chain;
pub use error::StartError;
pub use gate::Rates;
pub use holdback_jobs::examiner::serve_if_helper;
pub use settings::{Queue, Settings};
pub use setup::Node;
pub use storage::{Bucket, Storage, fresh_scratch, take_folder};
#[cfg(feature = "fuzzing")]
pub use till::fuzzing;

/// What every route shares.
struct App {
    desk: Arc<Desk>,
    embedded: Option<DevChain>,
    pool: Option<Arc<holdback_jobs::examiner::Pool>>,
    blobs_answer: std::sync::atomic::AtomicBool,
    /// A block explorer's address, with no final slash.
    explorer: Option<String>,
    limits: gate::Limits,
    metrics: metrics::Metrics,
    /// Bounds the uploads that anyone can start.
    transfers: Semaphore,
    /// Bounds trajectories and disclosures. They are due by a time, so a stranger's slow upload must not hold them up.
    evidence: Semaphore,
    /// Bounds the work that is being opened for a reader. Slow uploads must not keep a buyer from what it paid for.
    deliveries: Semaphore,
    /// Bounds the kibibytes of large bodies that are in memory.
    memory: Semaphore,
    stopping: CancellationToken,
}

type Shared = axum::extract::State<Arc<App>>;
