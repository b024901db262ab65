//! What a node and its clients say to each other: the JSON of each route, and how a request is signed.
//!
//! Readers ignore fields that they do not know in answers, so a node may add some. A node refuses unknown fields in
//! requests, since a misspelt one could change who is paid.

mod accounts;
pub mod browser;
mod claims;
mod disputes;
mod events;
mod faucet;
mod hiring;
mod jobs;
mod log;
mod manifest;
mod parts;
mod problem;
mod providers;
mod reviews;
mod runs;
pub mod schema;
mod shop;
mod signing;
mod tasks;
mod tenders;
pub mod tickets;
pub mod x402;

pub use accounts::{Account, Allowance, Errand, ErrandState, Node};
pub use claims::{BeaconInfo, BeaconRound, CLAIM_BYTES_MAX, Claim, Disclosed, RunView, TRAJECTORY_BYTES_MAX};
pub use disputes::{Case, Disclosure, Stake, Windows};
pub use events::{Event, EventKind, NewWebhook, Webhook};
pub use faucet::FaucetLimits;
pub use hiring::{Match, Order, Ranked, Ranking, Route, RouteRequest, Search};
pub use holdback_protocol::tier::Tier;
pub use jobs::{
    Authority, Failure, Feedback, Job, JobView, Link, LinkRequest, Outcome, Pending, Posting, Role, Step,
    Submitted, SubmittedState, Work,
};
pub use log::{Consistency, Log, LogEntries};
pub use manifest::{Capability, Endpoint, GENERAL, Manifest, Proof, SignedManifest};
pub use parts::Parts;
pub use problem::Problem;
pub use providers::{
    Directory, Forecast, PastJob, Provider, Reputation, Scored, SignedRuling, Standing, Stars, Testimony,
    ValidationRequest,
};
pub use reviews::{HeldWork, NewReview};
pub use runs::{AgentRun, AgentRunState, RunRequest};
pub use shop::{Charge, Evaluation, JobOrder, NewJobOrder, NewSale, OrderState, Sale, SaleState};
pub use signing::{Credentials, Request, SIGNATURE_SECONDS_MAX};
pub use tasks::{Finding, Summary, Task, TaskState};
pub use tenders::{NewTender, Quote, Tender};

/// Part of a list, newest first.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Pass it as `after` for the next part. Null at the end.
    pub next: Option<String>,
}
