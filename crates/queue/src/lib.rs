//! Carries files to one worker and its answer back, over NATS. It knows nothing of what they mean.
//!
//! A [`Dispatcher`] puts a ticket on a JetStream work queue. The [`Worker`] that draws it asks that dispatcher for the
//! files, which travel under a key for that one order. So NATS holds nothing secret and nothing that must survive:
//! a ticket that is lost is sent again. Workers sign all that they say, and take orders only from one wallet.

mod board;
mod dispatcher;
mod link;
mod parcel;
mod wire;
mod worker;

pub use dispatcher::{Dispatcher, Handling, Outcome};
pub use holdback_protocol::receipt::IssuerKey as WorkerKey;
pub use link::{Link, LinkError};
pub use worker::Worker;

use std::time::Duration;

/// How often each side shows that it is alive.
const PULSE: Duration = Duration::from_secs(1);

fn random() -> [u8; 32] {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).expect("the kernel gives random bytes");
    bytes
}
