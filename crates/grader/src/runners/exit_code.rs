//! The whole command as one test, for a buyer who chose to trust its exit code.

use holdback_protocol::evidence::{Ending, Outcome, TestResult};

use super::{Edit, Notes, Observed, Runner, conventions};
use crate::bench::{Bench, Launch};
use crate::fault::Fault;

pub(super) struct ExitCode;

impl Runner for ExitCode {
    fn steers(&self, edit: &Edit<'_>, _: &Notes) -> bool {
        conventions::steers(edit)
    }

    fn run(&self, bench: &Bench<'_>) -> Result<Observed, Fault> {
        let ran = bench.launch(Launch { command: bench.tests.command.clone(), ..Launch::default() })?;
        let outcome = if ran.ending == Ending::Exited(0) { Outcome::Passed } else { Outcome::Failed };
        let test = TestResult {
            id: "exit code".into(),
            file: String::new(),
            outcome,
            inline: false,
            provider_decided: false,
        };
        // A command that the base cannot even start is the machine's fault, and must pin nothing.
        let tests = if bench.pinning && ran.ending == Ending::Exited(127) { Vec::new() } else { vec![test] };
        Ok(Observed { complete: true, tests, ..Observed::of(ran) })
    }
}
