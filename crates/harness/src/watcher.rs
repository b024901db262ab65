//! Follows one try from outside: records its programs and file changes, and says when it must halt.

use std::fs::File;
use std::io::Write;
use std::net::TcpListener;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use holdback_gateway::{Gateway, Halt, Recorder};
use holdback_grader::workplace::{FileChange, Shift};
use holdback_protocol::digest::canonical_json;
use holdback_protocol::trajectory::{Deed, Part, Parts};
use holdback_sandbox::{Observer, Program};
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;

use crate::journal::Journal;

/// An agent may write files and start no program.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// After a look at the files, the next waits this many times as long as that one took.
const REST_FACTOR: u32 = 10;

/// What stays the same over a run's tries.
pub(crate) struct Surroundings {
    pub journal: Arc<Journal>,
    pub gateway: Gateway,
    pub runtime: Runtime,
    pub interrupt: Arc<AtomicBool>,
    pub log: File,
    pub show: fn(&[u8]),
}

impl Surroundings {
    pub fn is_interrupted(&self) -> bool {
        self.interrupt.load(Ordering::Relaxed)
    }
}

pub(crate) struct Watcher<'a> {
    surroundings: &'a Surroundings,
    pub shift: Shift<'a>,
    serving: Option<JoinHandle<()>>,
    /// Set once a step could not be recorded, or was the last that fits.
    pub halt: Option<Halt>,
    has_program_ended: bool,
    /// No look at the files begins before this.
    rested: Instant,
}

impl<'a> Watcher<'a> {
    pub fn new(surroundings: &'a Surroundings, shift: Shift<'a>) -> Self {
        Self {
            surroundings,
            shift,
            serving: None,
            halt: None,
            has_program_ended: false,
            rested: Instant::now(),
        }
    }

    /// Once the agent is gone: waits until every call that it began is recorded.
    pub fn settle(&mut self) {
        self.surroundings.runtime.block_on(async {
            if let Some(serving) = self.serving.take() {
                serving.abort();
                let _ = serving.await;
            }
            self.surroundings.gateway.settle().await;
        });
    }

    fn record(&mut self, (deed, parts): (Deed, Parts)) {
        if let Err(halt) = self.surroundings.journal.record(deed, parts) {
            self.halt.get_or_insert(halt);
        }
    }
}

pub(crate) fn file_step(FileChange { path, now }: FileChange) -> (Deed, Parts) {
    let content = now.as_ref().map(|entry| (Part::Content, entry.content.hex().into_bytes()));
    (
        Deed::File { now: now.map(|entry| entry.kind) },
        content.into_iter().chain([(Part::Path, path.into_bytes())]).collect(),
    )
}

impl Observer for Watcher<'_> {
    fn listen(&mut self, listener: TcpListener) {
        let gateway = self.surroundings.gateway.clone();
        self.serving = Some(self.surroundings.runtime.spawn(async move { gateway.serve(listener).await }));
    }

    fn output(&mut self, bytes: &[u8]) {
        // The log is for people. A full disk halts the run at its next step.
        let _ = (&self.surroundings.log).write_all(bytes);
        (self.surroundings.show)(bytes);
    }

    fn ran(&mut self, Program { id, parent, words, file, started, ending }: Program) {
        let started_ms =
            self.surroundings.journal.trail.elapsed_ms().saturating_sub(started.elapsed().as_millis() as u64);
        let file = file.map(|path| (Part::Path, path.into_bytes()));
        let parts = file.into_iter().chain([(Part::Command, canonical_json(&words))]).collect();
        self.record((Deed::Command { id, parent, started_ms, ending }, parts));
        self.has_program_ended |= ending.is_some();
    }

    fn may_go_on(&mut self, scratch: &Path) -> bool {
        let now = Instant::now();
        if now >= self.rested + if self.has_program_ended { Duration::ZERO } else { LOOK_EVERY } {
            match self.shift.look(scratch) {
                Ok(changes) => changes.into_iter().for_each(|change| self.record(file_step(change))),
                Err(fault) => self.halt = Some(Halt::Failed(fault.problem)),
            }
            (self.has_program_ended, self.rested) = (false, Instant::now() + now.elapsed() * REST_FACTOR);
        }
        self.halt.is_none()
            && self.surroundings.gateway.halt().is_none()
            && !self.surroundings.is_interrupted()
    }
}
