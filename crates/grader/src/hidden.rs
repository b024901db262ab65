//! Hidden tests: their names become salted commitments before they enter terms or evidence.

use std::collections::BTreeSet;

use holdback_protocol::digest::Digest;
use holdback_protocol::evidence::{Ending, Finding, Outcome, Run, TestResult};
use holdback_protocol::spec::Pins;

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
            optional_prefixes: BTreeSet::new(),
            uncollected: names(&pins.uncollected),
            unsplit: names(&pins.unsplit),
            excused: pins.excused.iter().map(|finding| self.finding(finding)).collect(),
        }
    }

    /// Also drops what only the submission chose and no verdict needs, since it could spell out a test there:
    /// the exit code, and its own inline tests. No prefix matches a commitment, so a test that is optional by a prefix
    /// alone is dropped too, if it could count against the work.
    pub fn run(&self, run: &Run, pins: &Pins) -> Run {
        let veiled =
            |test: &TestResult| TestResult { id: self.name(&test.id), file: self.name(&test.file), ..*test };
        let is_by_prefix = |id: &str, file: &str| {
            pins.is_optional(id, file) && !pins.optional.contains(id) && !pins.optional.contains(file)
        };
        let counted = run.tests.iter().filter(|test| {
            let is_harmless = test.outcome == Outcome::Passed && !test.provider_decided;
            (!test.inline || pins.required.contains(&test.id))
                && (is_harmless || !is_by_prefix(&test.id, &test.file))
        });
        let broken = run.broken_files.iter().filter(|file| !is_by_prefix(file, file));
        let mut run = Run {
            ending: match run.ending {
                Ending::Exited(1..) | Ending::Signalled(_) => Ending::Exited(1),
                other => other,
            },
            tests: counted.map(veiled).collect(),
            broken_files: broken.map(|file| self.name(file)).collect(),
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
