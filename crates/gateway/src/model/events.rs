//! Server-sent events: where each ends, and which go on to the agent.

use std::borrow::Cow;

use bytes::Bytes;
use memchr::{memchr_iter, memmem};

use super::report;

/// Where the first event ends, looking from `from`.
fn event_end(stream: &[u8], from: usize) -> Option<usize> {
    memchr_iter(b'\n', &stream[from..]).map(|at| from + at + 1).find(|end| {
        let before = &stream[..*end];
        before.ends_with(b"\n\n") || before.ends_with(b"\n\r\n")
    })
}

/// The data of each event, the last one too if it is not closed.
pub(super) fn all_data(mut stream: &[u8]) -> impl Iterator<Item = Cow<'_, [u8]>> {
    std::iter::from_fn(move || {
        let event = stream.split_off(..event_end(stream, 0).unwrap_or(stream.len()))?;
        (!event.is_empty()).then(|| data(event))
    })
}

fn data(event: &[u8]) -> Cow<'_, [u8]> {
    let mut start = 0;
    let lines = memchr_iter(b'\n', event).chain([event.len()]).map(|end| {
        let line = &event[start..end];
        start = end + 1;
        line
    });
    let data = lines.filter_map(|line| line.strip_prefix(b"data:")).map(|line| Cow::from(line.trim_ascii()));
    data.reduce(|mut all, line| {
        all.to_mut().extend_from_slice(&line);
        all
    })
    .unwrap_or_default()
}

/// Follows a reply as it grows.
pub(super) struct Relay {
    /// If not, every byte is passed as it comes.
    pub is_events: bool,
    hides_usage: bool,
    pub passed: usize,
    searched: usize,
    /// The last event has come. Clients stop reading at it, so it waits for the record.
    pub has_ended: bool,
}

impl Relay {
    pub fn new(hides_usage: bool) -> Self {
        Self { is_events: true, hides_usage, passed: 0, searched: 0, has_ended: false }
    }

    /// What of the reply so far can go to the agent now.
    pub fn ready(&mut self, reply: &[u8]) -> Bytes {
        if !self.is_events {
            return Bytes::copy_from_slice(&reply[std::mem::replace(&mut self.passed, reply.len())..]);
        }
        let mut ready = Vec::new();
        while let Some(end) = event_end(reply, self.searched) {
            let event = &reply[self.passed..end];
            let data = data(event);
            if report::is_last(&data) {
                self.has_ended = true;
                break;
            }
            let may_be_usage = self.hides_usage && memmem::find(&data, b"_tokens\"").is_some();
            if !(may_be_usage && report::is_usage_alone(&data)) {
                ready.extend_from_slice(event);
            }
            (self.passed, self.searched) = (end, end);
        }
        self.searched = reply.len();
        ready.into()
    }
}
