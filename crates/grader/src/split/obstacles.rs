//! Why a test cannot be split, and what the buyer can do about it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// What trying the tests under split isolation showed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Splitting {
    /// The modules that were proxied.
    pub python: Vec<String>,
    /// How many pinned tests can be split.
    pub split: usize,
    /// Those of them in which the provider's side decided.
    pub provider_decided: BTreeSet<String>,
    /// The pinned tests that cannot be split.
    pub unsplit: BTreeMap<String, Obstacle>,
    /// Test files that neither the base can load, nor a solution under split isolation.
    pub stranded: BTreeMap<String, Obstacle>,
    /// Files that load only under shared isolation, and tests that exist only under split isolation.
    pub optional: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Obstacle {
    pub code: String,
    pub detail: String,
}

impl Obstacle {
    pub(super) fn new(code: &str, detail: &str) -> Self {
        Self {
            code: code.into(),
            detail: detail.lines().next().unwrap_or_default().chars().take(160).collect(),
        }
    }

    /// Whether even a pass under split isolation would say nothing about a submission.
    pub(super) fn voids_a_pass(&self) -> bool {
        matches!(&*self.code, "files" | "shadows")
    }

    /// What the tests do, and the mend.
    pub(crate) fn explained(&self) -> (&'static str, &'static str) {
        match &*self.code {
            "files" => (
                "use a file that the provider may change",
                "Name its module under `python` or its program under `commands`, or protect the file",
            ),
            "pickling" => ("unpickle what the provider could have written", "Have the code load it instead"),
            "containers" => ("share a container with the code", "Check what the code returns"),
            "objects" => (
                "pass an object whose attributes stay on the tests' side",
                "Pass data that the code only reads, and name a `reference` to show that",
            ),
            "operators" => (
                "leave an operator to the provider's object",
                "Convert it to plain data first, as in `str(value)`",
            ),
            "patches" => (
                "patch a library, which the provider's side has its own copy of",
                "Patch it through the provider's module, or pass it in",
            ),
            "introspection" => ("look into the provider's functions", "Check what they do instead"),
            "subclasses" => (
                "derive a test, or attribute hooks, from the provider's class",
                "Hold an instance of it instead",
            ),
            "shadows" => ("let `import *` replace a name", "Import that name explicitly"),
            "code" => (
                "run code that the provider could choose",
                "Have the provider's side run it, through `commands`",
            ),
            "codecs" => ("use a codec that the code named", "Spell out its name in the test"),
            "errors" => ("let the code swallow an error", "Catch the error in the test"),
            "paths" => ("open a file of the tests that the code named", "Spell out the path in the test"),
            "processes" => {
                ("use the code from another process or event loop", "Call it from the test itself")
            }
            "size" => ("pass more than split isolation carries", "Use smaller data, or fewer calls"),
            "ids" => ("get another id under split isolation", "Give their parameters explicit `ids`"),
            _ => (
                "pass only under shared isolation",
                "Check results as plain data, without relying on identity, exact types or shared state",
            ),
        }
    }
}
