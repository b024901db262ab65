//! Grades one submission several times, and notes all that sets these runs apart from the verifier's.

use std::collections::BTreeSet;

use holdback_grader::{Fault, Graded, Project};
use holdback_protocol::evidence::Run;
use holdback_protocol::spec::{Pins, SPEC_VERSION, Spec};
use holdback_protocol::verdict::{Decision, ReasonCode, decide_run};

use super::answering::prepare;
use crate::clock::DAY_SECONDS;
use crate::examination::{Doubt, OTHER_TASK, REPLAYS_MIN, Rehearsal, Replay, Trial};
use crate::{fault, system_time};

/// How many times the terms' time a vouched pass gets, once, before a limit counts against its provider.
pub(super) const MORE_TIME: u32 = 4;
const NAMES_KEPT: usize = 20;
/// The last replay that always runs, counted from 0. It shows whether the library that sets the clock is what decides.
const ON_THE_REAL_CLOCK: u64 = REPLAYS_MIN as u64 - 1;

pub(super) fn replay(mut project: Project, work: &[u8], rehearsal: &Rehearsal) -> Result<Trial, Fault> {
    let Rehearsal { spec: agreed, effort, expected, graded_between: (earliest, latest), runtime, .. } =
        rehearsal;
    admit(&project, agreed)?;
    let has_recorded_clock = effort.sets_clock && project.set_clock(*earliest);
    let (mut grader, began) = (prepare(project, effort.permissions)?, system_time());

    let mut trial = Trial { has_recorded_clock, ..Trial::default() };
    let mut runs = Vec::new();
    for number in 0..u64::from(effort.replays) {
        // The others are spread across the time in which the verifier may have graded.
        let (step, steps) =
            (number - u64::from(number > ON_THE_REAL_CLOCK), u64::from(effort.replays.max(REPLAYS_MIN)) - 2);
        let start = earliest + latest.saturating_sub(*earliest) * step / steps;
        grader.move_clock((number != ON_THE_REAL_CLOCK).then_some(start));
        let graded = grader.grade(work, &|_| ())?;
        trial.replays.push(summary(rehearsal, &graded)?);
        trial.changes = Some(graded.evidence.changes).filter(|_| graded.evidence.patch_problem.is_none());
        trial.log = graded.feedback.log;
        runs.extend(graded.evidence.runs);
        let agreeing = trial.replays.iter().filter(|replay| replay.passed == *expected).count();
        // A fail that bears the verifier out still accuses a provider who vouched for a pass.
        let accuses_nobody = agreeing == trial.replays.len() && (*expected || !rehearsal.is_vouched);
        if effort.stops_at_agreement && agreeing > 0 {
            return Ok(trial);
        } else if accuses_nobody && agreeing >= REPLAYS_MIN.into() {
            break;
        }
    }
    // A broken term needs no test, so no tool and no clock had a say.
    if runs.is_empty() {
        return Ok(trial);
    }

    grader.move_clock(Some(*latest));
    let controls = grader.controls(agreed)?;
    let (here, there) = (&grader.spec().environment, &agreed.environment);
    let days = BTreeSet::from([*earliest, *latest, began, system_time()].map(|time| time / DAY_SECONDS));
    let is_elsewhere = |run: &Run| runtime.as_ref().is_some_and(|theirs| *theirs != run.confinement.runtime);
    let real = trial.replays.get(ON_THE_REAL_CLOCK as usize).filter(|_| has_recorded_clock);
    let is_alone =
        |one: &Replay| trial.replays.iter().filter(|replay| replay.passed == one.passed).count() == 1;
    let doubts = [
        (Doubt::ClockDecides, real.is_some_and(is_alone)),
        (Doubt::OtherToolchain, (here.digest, &here.setup) != (there.digest, &there.setup)),
        (Doubt::OtherSandbox, runs.iter().any(is_elsewhere)),
        (Doubt::OtherDate, !has_recorded_clock && days.len() > 1),
        (Doubt::NotAsPinned, !controls.is_as_pinned),
        (Doubt::ReferenceFails, controls.reference_passes == Some(false)),
        (Doubt::CutShortHere, runs.iter().any(|run| run.ending.was_cut_short())),
        (Doubt::Tampering, trial.replays.iter().any(|replay| replay.reason == ReasonCode::Tampering)),
    ];
    trial.doubts = doubts.into_iter().filter_map(|(doubt, is_there)| is_there.then_some(doubt)).collect();
    if rehearsal.is_vouched
        && trial.doubts.contains(&Doubt::CutShortHere)
        && trial.replays.iter().all(|replay| !replay.passed)
    {
        grader.multiply_time(MORE_TIME);
        trial.passes_with_more_time = Some(summary(rehearsal, &grader.grade(work, &|_| ())?)?.passed);
    }
    Ok(Trial { reference_passes: controls.reference_passes, ..trial })
}

/// Before pinning, which would run another task's commands.
fn admit(project: &Project, agreed: &Spec) -> Result<(), Fault> {
    if agreed.version != SPEC_VERSION {
        let problem = format!("The terms are in format version {}", agreed.version);
        return Err(fault("other_version", problem, "Use the version of Holdback that the node runs".into()));
    }
    // A provider's copy lacks the reference.
    let from_reference = project.task().reference.is_some();
    let pins = Pins { from_reference, ..agreed.pins.clone() };
    let reference = agreed.reference.filter(|_| from_reference);
    match project.differs_from(&Spec { pins, reference, ..agreed.clone() }) {
        Some(difference) => {
            Err(fault(OTHER_TASK, format!("it is not the signed task: {difference}"), String::new()))
        }
        None => Ok(()),
    }
}

/// The pins that the buyer signed decide, whatever pinning found on this machine.
fn summary(rehearsal: &Rehearsal, Graded { evidence, feedback, .. }: &Graded) -> Result<Replay, Fault> {
    let agreed = &rehearsal.spec;
    let verdict = decide_run(agreed, evidence, &rehearsal.shown);
    if verdict.verdict == Decision::Undecided {
        return Err(fault(
            "undecided",
            verdict.reason.message,
            "Run `holdback doctor`, then try again".into(),
        ));
    }
    let guards =
        evidence.runs.iter().flat_map(|run| &run.findings).filter(|it| !agreed.pins.excused.contains(it));
    Ok(Replay {
        passed: verdict.verdict == Decision::Pass,
        reason: verdict.reason.code,
        message: verdict.reason.message,
        failures: feedback.failures.iter().take(NAMES_KEPT).map(|failure| failure.id.clone()).collect(),
        guards: guards.take(NAMES_KEPT).cloned().collect(),
    })
}
