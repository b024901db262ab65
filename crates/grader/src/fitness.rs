//! Is a task fit to fund? Each problem found comes with its mend.

use std::collections::{BTreeMap, BTreeSet};

use holdback_protocol::evidence::{Outcome, Run};
use holdback_protocol::spec::RunnerKind;
use holdback_protocol::text::counted;
use serde::Serialize;

use crate::Progress;
use crate::fault::Fault;
use crate::grade::Grader;
use crate::pins::reference_work;
use crate::site::{Groundwork, Purpose};
use crate::split::{self, Obstacle, Splitting, Withheld};
use crate::submission::Work;

#[derive(Debug, Default, Serialize)]
pub struct Fitness {
    /// Any of these makes the task unfit.
    pub problems: Vec<Problem>,
    pub warnings: Vec<Problem>,
    /// The pinned tests that the base does not pass: the work that is being bought.
    pub failing_on_base: BTreeSet<String>,
    /// Which tests are split, or could be if the task asked for it.
    pub splitting: Option<Splitting>,
}

#[derive(Debug, Serialize)]
pub struct Problem {
    pub code: &'static str,
    pub message: String,
    pub mend: String,
}

impl From<Fault> for Problem {
    fn from(fault: Fault) -> Self {
        Self { code: fault.code, message: fault.problem, mend: fault.hint }
    }
}

fn problem(code: &'static str, message: impl Into<String>, mend: &str) -> Problem {
    Problem { code, message: message.into(), mend: mend.into() }
}

impl Grader {
    fn failing_on_base(&self) -> impl Iterator<Item = &String> {
        let tests = &self.pinned.base.tests;
        let passes = |id: &&String| {
            tests
                .binary_search_by(|test| test.id.cmp(id))
                .is_ok_and(|at| tests[at].outcome == Outcome::Passed)
        };
        self.pinned.pins.required.iter().filter(move |id| !passes(id))
    }

    /// Whether the tests ask for nothing that the base does not do already.
    pub fn passes_on_base(&self) -> bool {
        self.pinned.base.complete
            && self.failing_on_base().next().is_none()
            && self.pinned.pins.uncollected.is_empty()
    }

    /// Judges the task, running the base `repeats` more times, and the reference solution as often.
    pub fn fitness(&self, repeats: usize, progress: Progress<'_>) -> Result<Fitness, Fault> {
        self.judge(repeats, progress).map_err(|fault| self.project().discretion().apply(fault))
    }

    fn judge(&self, repeats: usize, progress: Progress<'_>) -> Result<Fitness, Fault> {
        let (pins, base) = (&self.pinned.pins, &self.pinned.base);
        let mut fitness =
            Fitness { failing_on_base: self.failing_on_base().cloned().collect(), ..Fitness::default() };
        if self.passes_on_base() && self.spec().run.calls.is_empty() {
            fitness.problems.push(problem(
                "passes_on_base",
                "Every pinned test passes on the base already, so any change would be paid",
                "Add a test that fails until the work is done, in `tests.bundle` or committed to the base",
            ));
        }
        fitness.warnings = self.warnings_about_terms();
        let mut unsteady = BTreeSet::new();
        for round in 1..=repeats {
            progress(&format!("Running the base again, to see that runs agree ({round} of {repeats})"));
            let again = self.site.observe(&Work::default(), &self.pinned.groundwork, Purpose::Pin)?;
            unsteady.extend(disagreements(base, &again.run));
        }
        unsteady.retain(|id| !pins.is_optional(id, id));
        if !unsteady.is_empty() {
            fitness.problems.push(problem(
                "flaky",
                format!("Runs of the base disagree on {}", listed(&unsteady, "test")),
                "Fix their seeds, clocks and ids, or list them under `optional`",
            ));
        }
        fitness.problems.extend(self.try_reference(repeats, progress)?);
        self.judge_splitting(&mut fitness, progress)?;
        Ok(fitness)
    }

    fn warnings_about_terms(&self) -> Vec<Problem> {
        let (pins, base, mut warnings) = (&self.pinned.pins, &self.pinned.base, Vec::new());
        if !pins.uncollected.is_empty() && self.project().task().require.is_empty() {
            warnings.push(problem(
                "uncollected",
                format!("The base cannot load {}, so their tests are not pinned by name", listed(&pins.uncollected, "test file")),
                "Name a `reference` solution, which also shows that they can pass, or list their ids under `require`",
            ));
        }
        if !pins.from_reference && (!base.complete || base.ending.was_cut_short()) {
            warnings.push(problem(
                "unfinished",
                "The base's run did not get through its tests, so the pins may lack some or demand one that skips",
                "Name a `reference` solution to pin them",
            ));
        }
        if self
            .project()
            .task()
            .pay
            .is_some_and(|pay| pay.deadline_seconds < self.spec().tests.timeout_seconds)
        {
            warnings.push(problem(
                "short_deadline",
                "The deadline is shorter than one run of the tests may take",
                "Lengthen `pay.deadline`, so that a provider can check its work",
            ));
        }
        warnings
    }

    /// Which tests are split. For a pytest task that is not, which could be: nothing if none.
    pub fn splitting(&self, progress: Progress<'_>) -> Result<Option<Splitting>, Fault> {
        let (site, pinned) = (&self.site, &self.pinned);
        if pinned.splitting.is_some() || self.spec().tests.runner != RunnerKind::Pytest {
            return Ok(pinned.splitting.clone());
        }
        let Groundwork { folder, notes, excused, .. } = &pinned.groundwork;
        let withheld = Withheld::of(site, notes);
        let split = split::guess(site, notes, &withheld);
        if split.python.is_empty() {
            return Ok(None);
        }
        progress("Running the tests split, to see which can be");
        let reference = self.project().reference()?;
        let work =
            reference.map(|patch| reference_work(site, &patch, notes)).transpose()?.unwrap_or_default();
        let groundwork =
            Groundwork { folder: folder.clone(), notes: notes.clone(), excused: excused.clone(), withheld };
        let shared = (pinned.reference.as_ref().unwrap_or(&pinned.base), &pinned.pins);
        match split::try_out(site, &split, &work, &groundwork, Purpose::Pin, shared) {
            Err(fault) if fault.code == "split_fails" => Ok(None),
            tried => Ok(Some(tried?).filter(|it| it.split > 0)),
        }
    }

    fn judge_splitting(&self, fitness: &mut Fitness, progress: Progress<'_>) -> Result<(), Fault> {
        let Some(splitting) = self.splitting(progress)? else { return Ok(()) };
        let pins = &self.pinned.pins;
        if self.spec().tests.split.is_none() {
            let modules = toml::Value::from(splitting.python.clone());
            fitness.warnings.push(problem(
                "could_split",
                format!(
                    "The code shares a process with its tests, where a cheat can forge them. {} of {} can be split",
                    splitting.split,
                    counted(pins.required.len(), "test")
                ),
                &format!("Add a table [tests.split] with python = {modules}"),
            ));
        } else {
            fitness.problems.extend(grouped("stranded", &splitting.stranded, "unloadable test file"));
            if splitting.split == 0 && !splitting.unsplit.is_empty() {
                let mend = "Mend what the warnings name, or remove [tests.split]";
                fitness.problems.push(problem("nothing_split", "No test can be split", mend));
            }
            if !pins.from_reference {
                fitness.warnings.push(problem(
                    "split_unproven",
                    "Tests that fail on the base were tried split only as far as they get there",
                    "Name a `reference` solution, which shows that they can pass split",
                ));
            }
        }
        fitness.warnings.extend(grouped("unsplit", &splitting.unsplit, "test"));
        if !splitting.provider_decided.is_empty() {
            fitness.warnings.push(problem(
                "provider_decided",
                format!(
                    "Under split isolation the code's own yes or no decides {}",
                    listed(&splitting.provider_decided, "test")
                ),
                "Compare results with plain data, not with other objects of the provider's",
            ));
        }
        fitness.splitting = Some(splitting);
        Ok(())
    }

    /// Grades the reference as any submission, so that a term or guard that would refuse honest work shows.
    fn try_reference(&self, repeats: usize, progress: Progress<'_>) -> Result<Option<Problem>, Fault> {
        let Some(reference) = self.project().reference()? else { return Ok(None) };
        for round in 1..=repeats.max(1) {
            progress(&format!("Grading the reference solution ({round} of {})", repeats.max(1)));
            let verdict = self.grade(&reference, &|_| ())?.verdict;
            if !verdict.patch_passes() {
                let message = format!("The reference solution is refused: {}", verdict.reason.message);
                let mend = "Widen the path terms if it breaks one. A test that it passes only sometimes belongs under `optional`";
                return Ok(Some(problem("reference_fails", message, mend)));
            }
        }
        Ok(None)
    }
}

/// One problem for each kind of obstacle.
fn grouped(code: &'static str, obstacles: &BTreeMap<String, Obstacle>, noun: &str) -> Vec<Problem> {
    let mut groups: BTreeMap<&str, (&Obstacle, BTreeSet<String>)> = BTreeMap::new();
    for (name, obstacle) in obstacles {
        groups.entry(&obstacle.code).or_insert((obstacle, BTreeSet::new())).1.insert(name.clone());
    }
    let explain = |(first, names): (&Obstacle, BTreeSet<String>)| {
        let (deed, mend) = first.explained();
        let example =
            if first.detail.is_empty() { String::new() } else { format!(" The first: {}", first.detail) };
        problem(code, format!("Tests cannot be split that {deed}: {}.{example}", listed(&names, noun)), mend)
    };
    groups.into_values().map(explain).collect()
}

/// Tests that ended differently, or that only one of the runs has.
pub(crate) fn disagreements(first: &Run, second: &Run) -> Vec<String> {
    let outcomes = |run: &Run| -> BTreeMap<String, Option<Outcome>> {
        let tests =
            run.tests.iter().filter(|test| !test.inline).map(|test| (test.id.clone(), Some(test.outcome)));
        tests.chain(run.broken_files.iter().map(|file| (file.clone(), None))).collect()
    };
    let (first, second) = (outcomes(first), outcomes(second));
    first.keys().chain(second.keys()).filter(|id| first.get(*id) != second.get(*id)).cloned().collect()
}

fn listed(names: &BTreeSet<String>, noun: &str) -> String {
    let shown: Vec<&str> = names.iter().take(5).map(String::as_str).collect();
    let more = if names.len() > shown.len() { ", ..." } else { "" };
    format!("{} ({}{more})", counted(names.len(), noun), shown.join(", "))
}
