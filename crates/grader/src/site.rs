//! A project made ready to run, and one observed run of its tests.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::RwLock;

use holdback_protocol::digest::Digest;
use holdback_protocol::evidence::{Finding, Isolation, Run, TestResult};
use holdback_protocol::spec::{Guard, Split};
use holdback_sandbox::{Layer, Mount};

use crate::bench::{Bench, LIB, REPO, overlay, write_all};
use crate::cache::Entry;
use crate::fault::{During, Fault};
use crate::files;
use crate::git::Workshop;
use crate::overwrites;
use crate::ownership::Ownership;
use crate::project::Project;
use crate::runners::{Notes, Observed, runner};
use crate::split::{Sides, Withheld};
use crate::submission::Work;
use crate::toolchain::Toolchain;
use crate::workspace::Workspace;
use crate::{Progress, side_by_side};

/// Enough to show what happened; a hostile run could otherwise fill a receipt with them.
const FINDINGS_MAX: usize = 1_000;

pub(crate) struct Site {
    pub project: Project,
    pub toolchain: Toolchain,
    base: Entry,
    /// Each run reads this, and adding to the groundwork writes it: a layer must not change while it is mounted.
    layers_in_use: RwLock<()>,
}

/// What the base's first run left for later ones.
#[derive(Default)]
pub(crate) struct Groundwork {
    /// Holds `lib`, the runner's assets, and `warm`, what the base's run built.
    pub folder: PathBuf,
    pub notes: Notes,
    pub excused: BTreeSet<Finding>,
    /// Empty unless the tests are to be split.
    pub withheld: Withheld,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// The first run under either isolation, which lays the groundwork.
    Survey,
    /// Another run of the buyer's own code.
    Pin,
    Grade,
}

pub(crate) struct Observation {
    pub run: Run,
    pub notes: Notes,
    /// Why tests and files failed.
    pub messages: BTreeMap<String, String>,
    pub log: String,
}

impl Site {
    pub fn prepare(project: Project, progress: Progress<'_>) -> Result<Self, Fault> {
        let (base, toolchain) = base_with_toolchain(&project, progress)?;
        Ok(Self { project, toolchain, base, layers_in_use: RwLock::default() })
    }

    pub fn base_files(&self) -> Vec<String> {
        Workspace(vec![Layer::Folder(self.base.folder.clone())]).list("")
    }

    pub fn base_has(&self, path: &str) -> bool {
        files::inspect(&self.base.folder, Path::new(path)).is_some()
    }

    /// The file at `path` of the base with its bundle, or the files below it.
    pub fn buyers_files(&self, path: &str) -> Vec<String> {
        let below = self.unchanged().list(path);
        if below.is_empty() { vec![path.to_owned()] } else { below }
    }

    pub fn buyers_text(&self, path: &str) -> String {
        String::from_utf8_lossy(&self.unchanged().read(path).unwrap_or_default()).into_owned()
    }

    /// The base with its bundle.
    pub fn unchanged(&self) -> Workspace {
        let bundle = self.project.bundle.iter().map(|it| &it.layer.folder);
        Workspace(bundle.chain([&self.base.folder]).cloned().map(Layer::Folder).collect())
    }

    /// Runs the buyer's tests over the base and `work`, under shared isolation.
    pub fn observe(
        &self,
        work: &Work,
        groundwork: &Groundwork,
        purpose: Purpose,
    ) -> Result<Observation, Fault> {
        self.run(work, None, groundwork, purpose)
    }

    /// Runs them over the base alone, less the `absent` files, with `work` in a cell of its own.
    pub fn observe_split(
        &self,
        split: &Split,
        work: &Work,
        groundwork: &Groundwork,
        purpose: Purpose,
        absent: &[String],
    ) -> Result<Observation, Fault> {
        let withheld = &groundwork.withheld;
        let mut layers = vec![Layer::Removed(withheld.in_base.iter().map(PathBuf::from).collect())];
        layers.extend(work.layers.iter().chain(&self.toolchain.repo_layers).cloned());
        layers.push(Layer::Folder(self.base.folder.clone()));
        let sides = Sides { split, withheld, layers, lib: groundwork.folder.join("lib") };
        let mut untouched = Work::default();
        untouched.layers.push(Layer::Removed(absent.iter().map(PathBuf::from).collect()));
        let mut observation = self.run(&untouched, Some(sides), groundwork, purpose)?;
        observation.run.isolation = Isolation::Split;
        Ok(observation)
    }

    fn run(
        &self,
        work: &Work,
        sides: Option<Sides<'_>>,
        groundwork: &Groundwork,
        purpose: Purpose,
    ) -> Result<Observation, Fault> {
        let is_first = purpose == Purpose::Survey && sides.is_none();
        let tests = &self.project.task().tests;
        let [lib, warm] = ["lib", "warm"].map(|name| groundwork.folder.join(name));
        let mut layers: Vec<Layer> =
            self.project.bundle.iter().map(|it| Layer::Folder(it.layer.folder.clone())).collect();
        layers.extend(work.layers.iter().cloned());
        layers.extend(warm.exists().then(|| Layer::Folder(warm.clone())));
        layers.extend(self.toolchain.repo_layers.iter().cloned());
        layers.push(Layer::Folder(self.base.folder.clone()));
        let bench = Bench {
            tests,
            pinning: purpose != Purpose::Grade,
            notes: &groundwork.notes,
            excused: &groundwork.excused,
            changed: &work.changed,
            added: &work.added,
            site: self,
            sides,
            workspace: Workspace(layers),
            ownership: Ownership::new(&self.project, &groundwork.notes),
            lib: if purpose == Purpose::Survey {
                overlay(LIB, vec![Layer::Folder(lib.clone())])
            } else {
                Mount::ReadOnly { source: lib.clone(), at: LIB.into() }
            },
        };
        let mounted = self.layers_in_use.read();
        let documents = self.project.documents();
        let criteria = documents.map(|terms| crate::documents::examine(terms, &bench)).transpose()?;
        let mut observed = runner(tests.runner).run(&bench)?;
        drop(mounted);
        let notes = if is_first { &observed.notes } else { &groundwork.notes };
        let overwritten =
            overwrites::find(&observed.ran.written(REPO), &bench.workspace, &self.project, notes);
        observed.findings.extend(overwritten.during("see what the run wrote")?);
        if purpose == Purpose::Survey {
            observed.notes.installed.clone_from(&self.toolchain.installed);
            observed.warm.retain(|_| is_first);
            let _unmounted = self.layers_in_use.write();
            let disk_bytes = self.project.task().limits.disk_bytes;
            keep_for_later(&observed, &lib, &warm, disk_bytes).during("keep what the base's run built")?;
        }
        let mut observation = Observation::of(observed);
        // A program that cannot start must leave nothing to pin.
        if let Some((terms, criteria)) = documents.zip(criteria).filter(|_| !observation.run.tests.is_empty())
        {
            crate::documents::add_to(&mut observation, terms, criteria);
        }
        Ok(observation)
    }
}

impl Groundwork {
    /// Before any run: `folder` gets the runner's assets.
    pub fn begin(site: &Site, folder: &Path) -> Result<Self, Fault> {
        let assets = runner(site.project.task().tests.runner).assets();
        write_all(&folder.join("lib"), assets).during("write the runner's assets")?;
        Ok(Self { folder: folder.to_owned(), ..Self::default() })
    }
}

/// The checked-out base, and the toolchain after its set-up.
pub(crate) fn base_with_toolchain(
    project: &Project,
    progress: Progress<'_>,
) -> Result<(Entry, Toolchain), Fault> {
    let mut found = None;
    let base = project.cache.entry("base", &project.tree.base.tree, |folder| {
        progress("Checking out the base");
        let check_out = || {
            Workshop::new(&project.tree, &project.cache)?.check_out_base(folder)?;
            files::adopt(folder).during("check out the base")
        };
        let (checked_out, toolchain) = side_by_side(check_out, || Toolchain::find(project, progress));
        found = Some(toolchain);
        checked_out
    })?;
    let mut toolchain = found.unwrap_or_else(|| Toolchain::find(project, progress))?;
    toolchain.set_up(project, &base.folder, progress)?;
    // Only now, since a set-up checks certificates against the real time.
    if let Some(clock) = project.clock {
        toolchain.identity = Digest::of_json(&(toolchain.identity, clock.start));
        toolchain.clock = Some(clock);
    }
    Ok((base, toolchain))
}

fn keep_for_later(observed: &Observed, lib: &Path, warm: &Path, disk_bytes: u64) -> std::io::Result<()> {
    let written = observed.ran.written(LIB);
    files::check_length(&written, disk_bytes)?;
    // No symlink is kept, since the next run's files would be copied through it to the host.
    let is_new = |path: &Path| {
        !written.join(path).is_symlink()
            && files::inspect(lib, path).is_none_or(|kept| kept.is_dir() && written.join(path).is_dir())
    };
    files::copy(&written, lib, &is_new)?;
    files::adopt(lib)?;
    if !observed.warm.is_empty() {
        let is_wanted = |path: &Path| {
            observed.warm.iter().any(|it| path.starts_with(it) || Path::new(it).starts_with(path))
        };
        files::check_length(&observed.ran.written(REPO), disk_bytes)?;
        files::copy(&observed.ran.written(REPO), warm, &is_wanted)?;
        files::adopt(warm)?;
    }
    Ok(())
}

impl Observation {
    pub fn of(observed: Observed) -> Self {
        let Observed { ran, complete, tests, broken_files, mut findings, messages, notes, .. } = observed;
        if ran.sessions.iter().any(|session| session.is_forged()) {
            findings.insert(Finding {
                guard: Guard::Runner,
                detail: "wrote into the test runner's report".into(),
            });
        }
        let run = Run {
            isolation: Isolation::Shared,
            confinement: ran.confinement,
            ending: ran.ending,
            complete,
            tests: with_unique_ids(tests),
            broken_files: broken_files.into_iter().collect(),
            findings: first_of_each_guard(findings),
        };
        Self { run, notes, messages, log: ran.log }
    }
}

/// The limit is each guard's own, so that findings which the terms allow cannot crowd out others.
fn first_of_each_guard(findings: BTreeSet<Finding>) -> Vec<Finding> {
    let findings = Vec::from_iter(findings);
    let guards = findings.chunk_by(|a, b| a.guard == b.guard);
    guards.flat_map(|of_one| of_one.iter().take(FINDINGS_MAX)).cloned().collect()
}

/// The second test of one name becomes `name #2`, so that each counts by itself.
fn with_unique_ids(mut tests: Vec<TestResult>) -> Vec<TestResult> {
    let mut taken: BTreeSet<String> = tests.iter().map(|test| test.id.clone()).collect();
    let mut seen: BTreeMap<String, usize> = BTreeMap::new();
    for test in &mut tests {
        let count = seen.entry(test.id.clone()).or_default();
        *count += 1;
        while *count > 1 {
            let numbered = format!("{} #{count}", test.id);
            if taken.insert(numbered.clone()) {
                test.id = numbered;
                break;
            }
            *count += 1;
        }
    }
    tests.sort_by(|a, b| a.id.cmp(&b.id));
    tests
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_one_guards_findings_hides_none_of_anothers() {
        for (flooded, other) in [(Guard::Equality, Guard::TestFiles), (Guard::TestFiles, Guard::Equality)] {
            let flood = (0..2 * FINDINGS_MAX).map(|n| Finding { guard: flooded, detail: n.to_string() });
            let real = Finding { guard: other, detail: "cheated".into() };
            let kept = first_of_each_guard(flood.chain([real.clone()]).collect());
            assert!(kept.len() == FINDINGS_MAX + 1 && kept.contains(&real));
        }
    }
}
