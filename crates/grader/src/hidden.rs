//! Hidden tests: their names become salted commitments before they enter terms or evidence.

use std::collections::BTreeSet;

use holdback_protocol::digest::Digest;
use holdback_protocol::evidence::{Ending, Finding, Run, TestResult};
use holdback_protocol::spec::Pins;

/// The buyer's prefixes match no commitment, so this one stands for them all.
const OPTIONAL: &str = "optional:";

/// Made from the bundle's secret, so that whoever holds the tests can recompute every commitment.
#[derive(Clone, Copy)]
pub(crate) struct Veil(pub Digest);

impl Veil {
    fn name(&self, name: &str) -> String {
        Digest::of_json(&(self.0, name)).hex()[..32].to_owned()
    }

    fn finding(&self, finding: &Finding) -> Finding {
        Finding { guard: finding.guard, detail: self.name(&finding.detail) }
    }

    pub fn pins(&self, pins: &Pins) -> Pins {
        let names = |names: &BTreeSet<String>| names.iter().map(|name| self.name(name)).collect();
        Pins {
            from_reference: pins.from_reference,
            required: names(&pins.required),
            optional: names(&pins.optional),
            optional_prefixes: pins.optional_prefixes.iter().map(|_| OPTIONAL.into()).collect(),
            uncollected: names(&pins.uncollected),
            unsplit: names(&pins.unsplit),
            excused: pins.excused.iter().map(|finding| self.finding(finding)).collect(),
        }
    }

    /// Also drops what only the submission chose and no verdict needs, since it could spell out a test there:
    /// the exit code, and its own inline tests.
    pub fn run(&self, run: &Run, pins: &Pins) -> Run {
        let id = |id: &str| {
            let prefix = if pins.is_optional_by_prefix(id) { OPTIONAL } else { "" };
            format!("{prefix}{}", self.name(id))
        };
        let veiled =
            |test: &TestResult| TestResult { id: id(&test.id), file: self.name(&test.file), ..*test };
        let counted = run.tests.iter().filter(|test| !test.inline || pins.required.contains(&test.id));
        let mut run = Run {
            ending: match run.ending {
                Ending::Exited(1..) | Ending::Signalled(_) => Ending::Exited(1),
                other => other,
            },
            tests: counted.map(veiled).collect(),
            broken_files: run.broken_files.iter().map(|file| id(file)).collect(),
            findings: run.findings.iter().map(|finding| self.finding(finding)).collect(),
            confinement: run.confinement.clone(),
            ..*run
        };
        run.tests.sort_by(|a, b| a.id.cmp(&b.id));
        run.broken_files.sort();
        run.findings.sort();
        run
    }
}
