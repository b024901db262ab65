//! One call of a tool, and what the person who started the server allows it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use holdback_protocol::money::Amount;
use serde_json::Value;

use super::folder::Folder;
use super::program::{Line, Program};
use super::refusal::{Outcome, Refusal};

pub struct Settings {
    pub program: Program,
    pub folder: Folder,
    pub may_spend: bool,
    pub stake_max: Amount,
    pub timeout: Duration,
}

pub struct Call {
    pub settings: Arc<Settings>,
    end: Instant,
    is_cancelled: Box<dyn Fn() -> bool + Send>,
}

impl Call {
    pub fn new(settings: Arc<Settings>, is_cancelled: impl Fn() -> bool + Send + 'static) -> Self {
        Self { end: Instant::now() + settings.timeout, settings, is_cancelled: Box::new(is_cancelled) }
    }

    pub fn folder(&self) -> &Folder {
        &self.settings.folder
    }

    pub fn run(&self, line: Line) -> Outcome<Value> {
        self.run_until(line, self.end)?.ok_or_else(|| {
            let next = "What had been sent to the node carries on, and the same call again repeats none of it. The user \
                        can raise the server's --timeout";
            Refusal::new("timeout", "The call was stopped before it had an answer", next)
        })
    }

    /// None if the command had to be stopped.
    pub fn run_until(&self, line: Line, end: Instant) -> Outcome<Option<Value>> {
        let end = end.min(self.end);
        self.settings.program.run(line, &|| Instant::now() >= end || (self.is_cancelled)())
    }
}
