//! The private parsers without a sandbox, for fuzz/.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::Path;

use holdback_protocol::evidence::{Confinement, Ending, Outcome, Run};
use holdback_protocol::spec::{RunnerKind, TestTerms};
use holdback_sandbox::{Mount, Scratch};

use crate::bench::{Bench, LIB, Ran};
use crate::channel::Session;
use crate::fault::{During, Fault};
use crate::ownership::Ownership;
use crate::patch::{self, Blob, Refusal};
use crate::project::Project;
use crate::runners::{self, Notes};
use crate::site::{Observation, Site};
pub use crate::split::frames::{Link, Order};

/// Each changed path's git mode and content, before and after.
pub type Changes = BTreeMap<String, [Option<(&'static str, Vec<u8>)>; 2]>;

/// A task's base, checked out.
pub struct Ground(Site);

/// What the base's run learned.
pub struct Pinned(Notes);

/// What a run is to have said.
pub struct Said<'a> {
    pub runner: RunnerKind,
    pub sessions: Vec<Vec<u8>>,
    pub log: String,
    /// Its `repo/report.xml` is the JUnit report.
    pub scratch: &'a Path,
    pub confinement: Confinement,
}

impl Ground {
    pub fn open(task: &Path) -> Result<Self, Fault> {
        Site::prepare(Project::open(task)?, &|_| ()).map(Self)
    }

    /// The inner error is the submission's, and the outer one the machine's.
    pub fn apply(&self, patch: &[u8]) -> Result<Result<Changes, String>, Fault> {
        let file = |blob: Option<Blob>| blob.map(|blob| (blob.kind.mode(), blob.content));
        match patch::apply(patch, &self.0.project.tree) {
            Ok(all) => {
                Ok(Ok(all.into_iter().map(|(path, it)| (path, [it.before, it.after].map(file))).collect()))
            }
            Err(Refusal::Invalid(problem)) => Ok(Err(problem)),
            Err(Refusal::Fault(fault)) => Err(fault),
        }
    }

    /// The base's run if nothing is `pinned` yet, and otherwise a submission's.
    pub fn observe(&self, said: Said<'_>, pinned: Option<&Pinned>) -> Result<(Run, Pinned), Fault> {
        let Said { runner, sessions, log, scratch, confinement } = said;
        let (unpinned, nothing) = (Notes::default(), BTreeSet::new());
        let notes = pinned.map_or(&unpinned, |pinned| &pinned.0);
        let bench = Bench {
            tests: &TestTerms {
                runner,
                report: vec!["report.xml".into()],
                ..self.0.project.task().tests.clone()
            },
            pinning: pinned.is_none(),
            notes,
            excused: &BTreeSet::new(),
            changed: &nothing,
            added: &nothing,
            site: &self.0,
            workspace: self.0.unchanged(),
            ownership: Ownership::new(&self.0.project, notes),
            lib: Mount::ReadOnly { source: scratch.into(), at: LIB.into() },
            sides: None,
        };
        let scratch = Scratch::of(File::open(scratch).during("open the scratch folder")?.into());
        let sessions = sessions.into_iter().map(Session).collect();
        let ran = Ran { ending: Ending::Exited(0), log, sessions, confinement, scratch };
        let Observation { run, notes, .. } = Observation::of(runners::observe(&bench, ran)?);
        Ok((run, Pinned(notes)))
    }
}

pub fn libtest_outcomes(listed: Vec<String>, log: &str) -> BTreeMap<String, Outcome> {
    runners::cargo::outcomes(listed, log)
}
