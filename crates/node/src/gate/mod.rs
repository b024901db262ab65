//! What a request passes before a route sees it: rates, its signature, its idempotency key, and the limits of its body.

mod bodies;
mod headers;
mod idempotency;
mod parameters;
mod rates;
mod signature;

pub use bodies::{Body, MEMORY_KIBIBYTES, collect, json_object, json_of, receive, upload};
pub use headers::{forwarded, keep_private};
pub use idempotency::once;
pub use parameters::{Path, Query};
pub use rates::{Limits, Peer, Rates, throttle};
pub use signature::{Caller, authenticate};
