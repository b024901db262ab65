//! Runs the buyer's own code once, caches what that showed, and turns it into the pins of the terms.

mod early_trial;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use holdback_protocol::digest::Digest;
use holdback_protocol::evidence::{Ending, Outcome, Run, TestResult};
use holdback_protocol::spec::Pins;
use holdback_protocol::task::Task;
use serde::{Deserialize, Serialize};

use self::early_trial::EarlyTrial;
use crate::cache::Entry;
use crate::fault::{During, Fault};
use crate::ownership::Ownership;
use crate::patch::Refusal;
use crate::runners::Notes;
use crate::site::{Groundwork, Observation, Purpose, Site};
use crate::split::{self, Splitting, Withheld};
use crate::submission::{Submission, Work};
use crate::{Progress, files, side_by_side};

const RECORD: &str = "record.json";

#[derive(Serialize, Deserialize)]
struct Record {
    notes: Notes,
    base: Run,
    reference: Option<Run>,
    withheld: Withheld,
    splitting: Option<Splitting>,
}

pub(crate) struct Pinned {
    pub pins: Pins,
    pub groundwork: Groundwork,
    pub base: Run,
    pub reference: Option<Run>,
    /// Set if the task is split.
    pub splitting: Option<Splitting>,
    _entry: Entry,
}

pub(crate) fn pin(site: &Site, progress: Progress<'_>) -> Result<Pinned, Fault> {
    let (project, task) = (&site.project, site.project.task());
    let reference = project.reference()?;
    // Another build of Holdback may see the same run differently.
    let build =
        fs::metadata("/proc/self/exe").map(|it| format!("{} {} {}", it.len(), it.mtime(), it.mtime_nsec()));
    let inputs = (
        &project.tree.base.tree,
        project.bundle.as_ref().map(|it| it.digest),
        reference.as_deref().map(Digest::of),
    );
    let terms = (&task.tests, project.documents(), &task.paths, task.limits, &task.optional, &task.require);
    let key = (inputs, terms, site.toolchain.identity, build.unwrap_or_default());
    let entry = project.cache.entry("pins", &key, |folder| {
        let record = survey(site, folder, reference.as_deref(), progress)?;
        files::write_json(&folder.join(RECORD), &record).during("save the pins")
    })?;
    let record: Record = files::read_json(&entry.folder.join(RECORD)).during("read the pins")?;
    let pins = record.pins(task);
    let groundwork = Groundwork {
        folder: entry.folder.clone(),
        notes: record.notes,
        excused: pins.excused.clone(),
        withheld: record.withheld,
    };
    if task.tests.split.as_ref().is_some_and(|split| split.strict) {
        check_strictness(site, record.splitting.as_ref())?;
    }
    Ok(Pinned {
        pins,
        groundwork,
        base: record.base,
        reference: record.reference,
        splitting: record.splitting,
        _entry: entry,
    })
}

/// A fault leaves nothing in the cache, so the next call tries again.
fn survey(
    site: &Site,
    folder: &Path,
    reference: Option<&[u8]>,
    progress: Progress<'_>,
) -> Result<Record, Fault> {
    progress("Running the tests on the base, to pin them");
    let mut groundwork = Groundwork::begin(site, folder)?;
    let observe_base = || site.observe(&Work::default(), &groundwork, Purpose::Survey);
    let (early, base) = match EarlyTrial::terms(site) {
        Some(split) => side_by_side(|| EarlyTrial::run(site, split, folder), observe_base),
        None => (None, observe_base()),
    };
    let Observation { run: base, notes, mut log, .. } = base?;
    groundwork.notes = notes;
    let (mut solved, mut work) = (None, Work::default());
    if let Some(patch) = reference {
        progress("Running the tests on the reference solution");
        work = reference_work(site, patch, &groundwork.notes)?;
        let observation = site.observe(&work, &groundwork, Purpose::Pin)?;
        check_reference(site, &observation)?;
        groundwork.notes.test_files.extend(observation.notes.test_files);
        (solved, log) = (Some(observation.run), observation.log);
    }
    let notes = groundwork.notes.clone();
    let mut record =
        Record { notes, base, reference: solved, withheld: Withheld::default(), splitting: None };
    let pins = record.pins(site.project.task());
    if pins.required.is_empty() && pins.uncollected.is_empty() {
        return Err(nothing_to_pin(site.project.task(), record.pinning_run()).with_log(&log));
    }
    if let Some(split) = &site.project.task().tests.split {
        groundwork.withheld = Withheld::of(site, &groundwork.notes);
        let shared = (record.pinning_run(), &pins);
        let confirmed = early.and_then(|trial| trial.confirm(&groundwork, shared));
        let try_out = || {
            progress("Running them split, to see which can be");
            split::try_out(site, split, &work, &groundwork, Purpose::Survey, shared)
        };
        record.splitting = Some(confirmed.map_or_else(try_out, Ok)?);
        record.withheld = groundwork.withheld;
    }
    Ok(record)
}

fn check_strictness(site: &Site, splitting: Option<&Splitting>) -> Result<(), Fault> {
    let Some(splitting) = splitting else { return Ok(()) };
    let named = |id: &str| {
        if site.project.task().tests.hidden { "a hidden test".to_owned() } else { format!("`{id}`") }
    };
    let (problem, hint) = if let Some((id, obstacle)) = splitting.unsplit.first_key_value() {
        let (deed, mend) = obstacle.explained();
        (format!("{} cannot be split, like all tests that {deed}", named(id)), mend)
    } else if let Some(id) = splitting.provider_decided.first() {
        (format!("{} leaves its decision to the code", named(id)), "Compare results with plain data")
    } else {
        return Ok(());
    };
    let hint = format!("{hint}. Without `strict`, `holdback check` lists all such tests");
    Err(Fault { code: "not_strict", ..site.project.complain("tests.split.strict", problem, hint) })
}

pub(crate) fn reference_work(site: &Site, patch: &[u8], notes: &Notes) -> Result<Work, Fault> {
    let project = &site.project;
    let mut submission = Submission::apply(patch, project).map_err(|refusal| match refusal {
        Refusal::Invalid(problem) => {
            project.complain("tests.reference", problem, "Make it against the task's base")
        }
        Refusal::Fault(fault) => fault,
    })?;
    let ownership = Ownership::new(project, notes);
    submission.leave_out_buyers(project, &ownership, notes);
    submission.lay_out(project, &ownership)
}

fn check_reference(site: &Site, observation: &Observation) -> Result<(), Fault> {
    let (task, run) = (site.project.task(), &observation.run);
    let waivers = waivers(task);
    let is_binding = |test: &&TestResult| !test.inline && !waivers.is_optional(&test.id, &test.file);
    let failing = run
        .tests
        .iter()
        .filter(is_binding)
        .find(|it| matches!(it.outcome, Outcome::Failed | Outcome::NotRun));
    let broken = run.broken_files.iter().find(|file| !waivers.is_optional(file, file));
    let problem = match failing.map(|test| &test.id).or(broken) {
        _ if run.ending.was_cut_short() => format!("the reference solution {}", cut_short(run.ending)),
        Some(_) if task.tests.hidden => "the reference solution fails a hidden test".to_owned(),
        Some(name) => format!("the reference solution fails `{name}`"),
        None if !run.complete => "the test runner stopped early on the reference solution".to_owned(),
        None => return Ok(()),
    };
    let hint = "Mend the solution or the test, raise the limit, or list the test under `optional`";
    let fault = site.project.complain("tests.reference", problem, hint).with_log(&observation.log);
    Err(Fault { code: "reference_fails", ..fault })
}

fn cut_short(ending: Ending) -> &'static str {
    match ending {
        Ending::OutputLimit => "printed more than `limits.output`",
        Ending::MemoryLimit => "needed more than `limits.memory`",
        _ => "did not finish within `tests.timeout`",
    }
}

fn nothing_to_pin(task: &Task, run: &Run) -> Fault {
    let (code, problem, hint) = if run.ending == Ending::Exited(127) {
        let problem = format!("The sandbox cannot start `{}`", task.tests.command.join(" "));
        (
            "runner_missing",
            problem,
            "Install the program and put it on PATH, or get it with `[environment] setup`",
        )
    } else if run.ending.was_cut_short() {
        ("no_tests", format!("The base {} before it named a test", cut_short(run.ending)), "Raise that limit")
    } else if run.tests.is_empty() {
        let hint = "Check `tests.command`. Tests must be committed in the base or lie in `tests.bundle`";
        ("no_tests", "The command found no tests".to_owned(), hint)
    } else {
        let hint =
            "Put tests in files of their own, where the provider cannot change them, and do not skip them";
        (
            "no_tests",
            "Every test is skipped, optional, or inside source that the provider may change".to_owned(),
            hint,
        )
    };
    Fault::new(code, problem, hint)
}

/// The pins that the task itself makes optional, before any run.
pub(crate) fn waivers(task: &Task) -> Pins {
    let mut pins = Pins::default();
    for name in &task.optional {
        match name.strip_suffix('*') {
            Some(prefix) => pins.optional_prefixes.insert(prefix.into()),
            None => pins.optional.insert(name.clone()),
        };
    }
    pins
}

impl Record {
    fn pinning_run(&self) -> &Run {
        self.reference.as_ref().unwrap_or(&self.base)
    }

    fn pins(&self, task: &Task) -> Pins {
        let waivers = waivers(task);
        let mut pins = Pins { from_reference: self.reference.is_some(), ..waivers.clone() };
        for test in self.pinning_run().tests.iter().filter(|test| !test.inline) {
            let is_skipped = matches!(test.outcome, Outcome::Skipped | Outcome::Waived);
            let set = if is_skipped || waivers.is_optional(&test.id, &test.file) {
                &mut pins.optional
            } else {
                &mut pins.required
            };
            set.insert(test.id.clone());
        }
        for file in &self.pinning_run().broken_files {
            let set =
                if waivers.is_optional(file, file) { &mut pins.optional } else { &mut pins.uncollected };
            set.insert(file.clone());
        }
        if let Some(splitting) = &self.splitting {
            pins.unsplit.extend(splitting.unsplit.keys().cloned());
            pins.optional.extend(splitting.optional.iter().cloned());
        }
        pins.required.extend(task.require.iter().cloned());
        // Ids that a prefix covers may differ from run to run, and every machine must come to the same pins.
        pins.optional.retain(|id| !task.require.contains(id) && !waivers.is_optional_by_prefix(id));
        pins.excused =
            self.reference.iter().chain([&self.base]).flat_map(|run| run.findings.iter().cloned()).collect();
        pins
    }
}
