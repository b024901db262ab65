//! Carries files to one worker and its answer back, over NATS. It knows nothing of what they mean.
//!
//! A [`Dispatcher`] puts a ticket on a JetStream work queue. The [`Worker`] that draws it asks that dispatcher for the
//! files, which travel under a key for that one order. So NATS holds nothing secret and nothing that must survive:
//! a ticket that is lost is sent again. Workers sign all that they say, and take orders only from one wallet.

#[cfg(feature = "nats")]
mod board;
#[cfg(feature = "nats")]
mod dispatcher;
#[cfg(feature = "nats")]
mod link;
#[cfg(not(feature = "nats"))]
mod no_nats;
mod order;
#[cfg(feature = "nats")]
mod parcel;
#[cfg(feature = "nats")]
mod wire;
#[cfg(feature = "nats")]
mod worker;

pub use holdback_protocol::receipt::IssuerKey as WorkerKey;
pub use order::{Handling, Outcome};

#[cfg(not(feature = "nats"))]
pub use no_nats::{Dispatcher, Link, Worker};
#[cfg(feature = "nats")]
pub use {dispatcher::Dispatcher, link::Link, worker::Worker};

/// The text never holds a password.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct LinkError(String);

impl LinkError {
    fn of(cause: impl ToString) -> Self {
        Self(cause.to_string())
    }
}

/// How often each side shows that it is alive.
#[cfg(feature = "nats")]
const PULSE: std::time::Duration = std::time::Duration::from_secs(1);

#[cfg(feature = "nats")]
fn random() -> [u8; 32] {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).expect("the kernel gives random bytes");
    bytes
}
