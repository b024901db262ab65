//! What a request passes before a route sees it: rates, its signature, its idempotency key, and the limits of its body.

mod bodies;
mod idempotency;
mod parameters;
mod rates;
mod signature;

pub use bodies::{Body, collect, json_object, json_of, spool};
pub use idempotency::once;
pub use parameters::{Path, Query};
pub use rates::{Limits, Peer, Rates, throttle};
pub use signature::{Caller, authenticate};
