//! What an agent may take of the host. `docs/gateway.md` lists these.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use holdback_protocol::trajectory::PART_BYTES_MAX;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub(crate) const CONNECTIONS_MAX: usize = 256;
/// A call outlives its connection if the agent hangs up.
pub(crate) const CALLS_MAX: usize = 256;
pub(crate) const HEAD_BYTES_MAX: usize = 64 << 10;
pub(crate) const REQUEST_BYTES_MAX: usize = 32 << 20;
/// A reply that is metered must fit in its step.
pub(crate) const REPLY_BYTES_MAX: usize = PART_BYTES_MAX;
/// Of an allowed host's reply, which may be of any size.
pub(crate) const KEPT_BYTES_MAX: usize = 1 << 20;
/// Of all requests and replies together.
pub(crate) const HELD_BYTES_MAX: usize = 512 << 20;
pub(crate) const JSON_VALUES_MAX: usize = 500_000;
pub(crate) const BATCH_MAX: usize = 1000;

/// For a request's head to come, for its body to come, and for the agent to take a piece of a reply.
pub(crate) const AGENT_WAIT_MAX: Duration = Duration::from_secs(120);
pub(crate) const CONNECT_WAIT_MAX: Duration = Duration::from_secs(30);
/// A model that reasons and does not stream is silent for long.
pub(crate) const UPSTREAM_SILENCE_MAX: Duration = Duration::from_secs(20 * 60);
pub(crate) const RECEIPT_WAIT_MAX: Duration = Duration::from_secs(120);
/// For the calls in flight, once the agent has gone.
pub(crate) const SETTLE_WAIT_MAX: Duration = Duration::from_secs(5);

/// The memory that all bodies share.
pub(crate) struct Memory(Arc<Semaphore>);

/// A body, which takes its bytes from [`Memory`] and gives them back when it is dropped.
pub(crate) struct Held {
    bytes: Vec<u8>,
    most: usize,
    memory: Arc<Semaphore>,
    taken: Option<OwnedSemaphorePermit>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum NoRoom {
    TooLong,
    MemoryFull,
}

impl Memory {
    pub fn new(bytes: usize) -> Self {
        Self(Arc::new(Semaphore::new(bytes)))
    }

    pub fn hold(&self, most: usize) -> Held {
        Held { bytes: Vec::new(), most, memory: self.0.clone(), taken: None }
    }
}

impl Held {
    pub fn push(&mut self, more: &[u8]) -> Result<(), NoRoom> {
        if self.bytes.len() + more.len() > self.most {
            return Err(NoRoom::TooLong);
        }
        let permit = self.memory.clone().try_acquire_many_owned(more.len() as u32);
        let permit = permit.map_err(|_| NoRoom::MemoryFull)?;
        match &mut self.taken {
            Some(taken) => taken.merge(permit),
            None => self.taken = Some(permit),
        }
        self.bytes.extend_from_slice(more);
        Ok(())
    }

    pub fn into_bytes(self) -> Bytes {
        Bytes::from_owner(self)
    }
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bodies_share_the_memory_until_their_last_copy_is_dropped() {
        let memory = Memory::new(10);
        let (mut first, mut second) = (memory.hold(6), memory.hold(6));
        first.push(b"123456").unwrap();
        assert_eq!(first.push(b"7"), Err(NoRoom::TooLong));
        let copy = first.into_bytes().slice(1..);
        assert_eq!(second.push(b"12345"), Err(NoRoom::MemoryFull));
        drop(copy);
        assert_eq!(second.push(b"12345"), Ok(()));
    }
}
