//! A task with its tests pinned, and the grading of one submission against it.

use std::collections::{BTreeMap, BTreeSet};

use holdback_protocol::digest::Digest;
use holdback_protocol::evidence::{Change, EVIDENCE_VERSION, Evidence, Outcome};
use holdback_protocol::spec::{SPEC_VERSION, Spec};
use holdback_protocol::verdict::{self, Tally, Verdict};

use crate::Progress;
use crate::fault::Fault;
use crate::hidden::Veil;
use crate::ownership::Ownership;
use crate::patch::Refusal;
use crate::pins::{self, Pinned};
use crate::project::Project;
use crate::site::{Purpose, Site};
use crate::submission::Submission;

pub struct Grader {
    pub(crate) site: Site,
    pub(crate) pinned: Pinned,
    spec: Spec,
    veil: Option<Veil>,
}

pub struct Graded {
    pub evidence: Evidence,
    pub verdict: Verdict,
    /// With hidden tests, this is for the buyer's eyes only.
    pub feedback: Feedback,
}

/// What helps a person to mend a submission. It decides nothing, and the submitted code wrote much of it.
#[derive(Default)]
pub struct Feedback {
    pub failures: Vec<Failure>,
    pub passed: Vec<String>,
    /// Tests that did not pass, and need not.
    pub skipped: Vec<String>,
    pub log: String,
}

/// A test or a test file that stands in the way of a pass.
#[derive(serde::Serialize)]
pub struct Failure {
    pub id: String,
    pub message: String,
}

impl Grader {
    /// Pins the task. The first call for a base checks it out and runs its tests; later ones find that cached.
    pub fn prepare(project: Project, progress: Progress<'_>) -> Result<Self, Fault> {
        if project.lacks_hidden_tests() {
            let (problem, hint) = (
                "The tests are hidden, so only the path terms can be checked here",
                "Submit the work to have it graded",
            );
            return Err(Fault::new("tests_hidden", problem, hint));
        }
        let discretion = project.discretion();
        Self::pin(project, progress).map_err(|fault| discretion.apply(fault))
    }

    fn pin(project: Project, progress: Progress<'_>) -> Result<Self, Fault> {
        let is_hidden = project.task().tests.hidden;
        // What a failing run printed may quote the tests.
        let discreet = |fault: Fault| if is_hidden { fault.with_log("") } else { fault };
        let site = Site::prepare(project, progress)?;
        let pinned = pins::pin(&site, progress).map_err(discreet)?;
        let (project, task) = (&site.project, site.project.task());
        let veil = project.veil();
        let mut environment = site.toolchain.environment.clone();
        environment
            .tools
            .extend(project.documents().map(|_| ("checks".into(), holdback_checks::VERSION.to_string())));
        let spec = Spec {
            version: SPEC_VERSION,
            title: task.title.clone(),
            description: task.description.clone(),
            category: task.category.clone(),
            base: project.tree.base.clone(),
            paths: task.paths.clone(),
            bundle: project.bundle.as_ref().map(|bundle| bundle.digest),
            reference: project.reference_digest()?,
            tests: task.tests.clone(),
            run: task.run.clone(),
            documents: project.documents().cloned(),
            limits: task.limits,
            environment,
            pins: veil.map_or_else(|| pinned.pins.clone(), |veil| veil.pins(&pinned.pins)),
        };
        Ok(Self { site, pinned, spec, veil })
    }

    pub fn project(&self) -> &Project {
        &self.site.project
    }

    /// The work, as the terms name it.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// Grades a submission's bytes. A fault means undecided.
    pub fn grade(&self, submission: &[u8], progress: Progress<'_>) -> Result<Graded, Fault> {
        self.gather(submission, progress).map_err(|fault| self.project().discretion().apply(fault))
    }

    /// The changes that grading would find, with no test run on them. None if the submission does not apply.
    pub fn changes(&self, submission: &[u8]) -> Result<Option<Vec<Change>>, Fault> {
        let (project, notes) = (self.project(), &self.pinned.groundwork.notes);
        let changes = match Submission::apply(submission, project) {
            Ok(mut applied) => {
                applied.leave_out_buyers(project, &Ownership::new(project, notes), notes);
                applied.changes(&project.tree).map(Some)
            }
            Err(Refusal::Invalid(_)) => Ok(None),
            Err(Refusal::Fault(fault)) => Err(fault),
        };
        changes.map_err(|fault| project.discretion().apply(fault))
    }

    fn gather(&self, submission: &[u8], progress: Progress<'_>) -> Result<Graded, Fault> {
        let mut evidence = Evidence {
            version: EVIDENCE_VERSION,
            spec: self.spec.digest(),
            submission: Digest::of(submission),
            issuer: None,
            salt: None,
            patch_problem: None,
            changes: Vec::new(),
            runs: Vec::new(),
            trajectory: None,
            judgement: None,
        };
        let mut feedback = Feedback::default();
        match Submission::apply(submission, self.project()) {
            Ok(applied) => feedback = self.try_out(applied, &mut evidence, progress)?,
            Err(Refusal::Invalid(problem)) => evidence.patch_problem = Some(problem),
            Err(Refusal::Fault(fault)) => return Err(fault),
        }
        if let Some(veil) = self.veil {
            evidence.runs = evidence.runs.iter().map(|run| veil.run(run, &self.pinned.pins)).collect();
        }
        Ok(Graded { verdict: verdict::decide(&self.spec, &evidence), evidence, feedback })
    }

    fn try_out(
        &self,
        mut submission: Submission,
        evidence: &mut Evidence,
        progress: Progress<'_>,
    ) -> Result<Feedback, Fault> {
        let (project, groundwork) = (self.project(), &self.pinned.groundwork);
        let ownership = Ownership::new(project, &groundwork.notes);
        submission.leave_out_buyers(project, &ownership, &groundwork.notes);
        evidence.changes = submission.changes(&project.tree)?;
        let may_be_empty = evidence.changes.is_empty() && !self.spec.run.calls.is_empty();
        if !may_be_empty && verdict::broken_term(&self.spec.paths, None, &evidence.changes).is_some() {
            return Ok(Feedback::default());
        }
        progress("Running the tests on the submission");
        let work = submission.lay_out(project, &ownership)?;
        let (split, unsplit) = (&self.spec.tests.split, &self.pinned.pins.unsplit);
        let mut observation = match split {
            Some(split) => self.site.observe_split(split, &work, groundwork, Purpose::Grade, &[])?,
            None => self.site.observe(&work, groundwork, Purpose::Grade)?,
        };
        evidence.runs.push(observation.run);
        if !unsplit.is_empty() {
            progress("Running them again under shared isolation, for those that cannot be split");
            let shared = self.site.observe(&work, groundwork, Purpose::Grade)?;
            evidence.runs.push(shared.run);
            observation.messages.retain(|id, _| !unsplit.contains(id));
            observation.messages.extend(shared.messages.into_iter().filter(|(id, _)| unsplit.contains(id)));
        }
        let tally = Tally::new(&self.pinned.pins, &evidence.runs);
        Ok(Feedback::of(&tally, &observation.messages, observation.log))
    }
}

impl Feedback {
    fn of(tally: &Tally<'_>, messages: &BTreeMap<String, String>, log: String) -> Self {
        let failures = failures(tally, messages);
        let failed: BTreeSet<&str> = failures.iter().map(|failure| failure.id.as_str()).collect();
        let others = tally.results.keys().filter(|id| !failed.contains(*id)).map(|id| (*id).to_owned());
        let (passed, skipped) = others.partition(|id| tally.results[id.as_str()].outcome == Outcome::Passed);
        Self { failures, passed, skipped, log }
    }
}

fn failures(tally: &Tally<'_>, messages: &BTreeMap<String, String>) -> Vec<Failure> {
    let groups = [
        (&tally.failed, "failed"),
        (&tally.dodged, "was skipped, but must pass"),
        (&tally.silent_files, "did not load or finish"),
        (&tally.missing, "never reported"),
    ];
    let failure = |id: &str, fallback: &str| Failure {
        id: id.to_owned(),
        message: messages.get(id).map_or(fallback, String::as_str).to_owned(),
    };
    groups.iter().flat_map(|(ids, fallback)| ids.iter().map(move |id| failure(id, fallback))).collect()
}
