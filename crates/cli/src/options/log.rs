//! The option that sets the log of a command which runs until it is stopped.

use std::io::{self, IsTerminal};

use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, fmt};

#[derive(clap::Args)]
pub struct LogOptions {
    /// The least level to log. Logs are JSON lines on standard error, unless that is a terminal
    #[arg(long, env = "HOLDBACK_LOG", default_value = "info", value_name = "LEVEL")]
    log: LevelFilter,
}

impl LogOptions {
    /// Libraries log only warnings: below that they print URLs and statements.
    pub fn start(&self) {
        let filter =
            Targets::new().with_default(self.log.min(LevelFilter::WARN)).with_target("holdback", self.log);
        let lines = fmt::layer().with_writer(io::stderr).with_target(false);
        let lines =
            if io::stderr().is_terminal() { lines.boxed() } else { lines.json().flatten_event(true).boxed() };
        tracing_subscriber::registry().with(lines).with(filter).init();
    }
}
