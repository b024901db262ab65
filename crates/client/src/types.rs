//! The types of other crates that the SDK's functions name, so that a program depends on this crate alone.

/// What a node takes and answers.
pub mod api {
    pub use holdback_api::browser::{Choice, KeptOutline, NewChoice, Outline, OutlineStep, Pick};
    pub use holdback_api::tickets::{Channel, ChannelState, NewTicket, SharedResult, Ticket, TicketState};
    pub use holdback_api::{
        Account, AgentRun, AgentRunState, Allowance, Capability, Case, Claim, Directory, Disclosed,
        Disclosure, Endpoint, Errand, ErrandState, Event, EventKind, Failure, FaucetLimits, Feedback,
        Finding, Forecast, HeldWork, Job, Link, Log, LogEntries, Manifest, Match, NewTender, Node, Order,
        Outcome, Pending, Posting, Problem, Proof, Provider, Quote, Ranked, Ranking, Reputation, Role, Route,
        RouteRequest, RunView, Scored, Search, SignedManifest, SignedRuling, Stake, Standing, Stars, Step,
        Submitted, SubmittedState, Summary, Task, TaskState, Tender, Testimony, Tier, ValidationRequest,
        Webhook, Windows, Work,
    };
}

/// What the parties sign, seal and verify.
pub mod protocol {
    pub use holdback_protocol::digest::Digest;
    pub use holdback_protocol::escrow::{
        Acceptance, Acknowledgement, Awards, Deployment, Member, Panel, Party, Payouts, Rating, Ruling,
        Stage, State, Subject, Submission, Terms, TermsError, Verdict,
    };
    pub use holdback_protocol::evidence::{Evidence, Isolation};
    pub use holdback_protocol::log::{Checkpoint, LogKey, Proof};
    pub use holdback_protocol::money::Amount;
    pub use holdback_protocol::pricing::{Mode, Tariff};
    pub use holdback_protocol::receipt::composite::Link;
    pub use holdback_protocol::receipt::ticket::VerifiedTicket;
    pub use holdback_protocol::receipt::{Consent, Receipt, Refusal, Signature, Signed, Verified};
    pub use holdback_protocol::sealed::{Envelope, SealError, SealingKey, WorkKey};
    pub use holdback_protocol::spec::Spec;
    pub use holdback_protocol::ticket::{Channel, Payment, SignedBill, SignedVoucher, Source, Ticket};
    pub use holdback_protocol::trajectory::{Extract, JobBinding, KeyBox, Summary, TrajectoryKey, Usd};
    pub use holdback_protocol::verdict::{Counts, Decision, ReasonCode};
}

/// What the contracts hold and take, as [`Chain`](crate::Chain) reads and sends it.
pub mod contracts {
    pub use holdback_chain::tickets::Account as ChannelAccount;
    pub use holdback_chain::tribunal::{Act, Charter, Trial};
    pub use holdback_chain::{
        Allowance, Balances, Case, Deployed, Errand, Error, Job, Lock, Mined, Motion, Pot, Refusal, Rules,
        Source,
    };
}
