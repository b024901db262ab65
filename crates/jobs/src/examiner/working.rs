//! Has an agent try a task until its work passes here, or its tries, its time or its budget are used up.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use holdback_api::Feedback;
use holdback_grader::{Fault, Fixed, Progress, Project};
use holdback_harness::{Agent, Run};
use holdback_protocol::evidence::Ending;
use holdback_protocol::text::printable;
use holdback_protocol::trajectory::{Stop, Totals, Usd};
use holdback_protocol::verdict::ReasonCode;

use super::checking::{Checked, Checker, tail, told};
use super::{Assignment, Scrutiny, Start, Undertaking, Worked};

/// Gradings for which a try leaves time: its check, and those that a claim repeats.
const CHECKS_RESERVED: u32 = 4;
const STOP_POLL: Duration = Duration::from_millis(100);

impl Undertaking {
    fn say(&self, step: &str) {
        if self.speaks {
            let _ = writeln!(std::io::stderr(), "{}...", printable(step));
        }
    }
}

/// A fault if this machine cannot check the task. Otherwise any reason why no pass could be claimed here.
pub(super) fn survey(project: Project, undertaking: &Undertaking) -> Result<Option<String>, Fault> {
    undertaking.say("Trying the task on this machine");
    let checker = Checker::new(project, undertaking)?;
    if undertaking.scrutiny == Scrutiny::Claim { checker.doubt() } else { Ok(None) }
}

/// `patch` is the work to begin from. Returns the work at the end.
pub(super) fn work(
    project: Project,
    mut patch: Vec<u8>,
    assignment: Assignment,
    stop_file: PathBuf,
) -> Result<(Vec<u8>, Worked), Fault> {
    let Assignment { undertaking, agent, outfit, tries, seconds, start } = assignment;
    let (began, spec, budget) = (Instant::now(), &undertaking.spec, outfit.budget);
    let progress: Progress<'_> = &|step| undertaking.say(step);
    let (checker, mut worked) = (Checker::new(project, &undertaking)?, Worked::default());
    let failed = matches!(start, Start::Failed(_)).then(|| patch.clone());
    let mut feedback = match start {
        Start::Afresh => None,
        Start::Failed(feedback) => Some(feedback),
        Start::Partial => Some("An earlier try was interrupted. Its work so far is in the workspace".into()),
        Start::Unchecked => {
            mend(checker.project(), &mut patch, &mut worked.dropped)?;
            let objection = checker.check(&patch, progress)?.objection;
            worked.flaw = objection.as_ref().map(|objection| objection.message.clone());
            if objection.is_none() || tries == 0 {
                return Ok((patch, worked));
            }
            objection.as_ref().map(told)
        }
    };

    let mut run = Run::start(checker.project(), spec, outfit.into(), progress)?;
    run.interrupt_when(appearance_of(stop_file));
    let evidence = loop {
        let left = seconds.saturating_sub(began.elapsed().as_secs() as u32);
        let reserved = spec.tests.timeout_seconds.saturating_mul(CHECKS_RESERVED).min(left / 2);
        let agent =
            Agent { timeout_seconds: agent.timeout_seconds.min(left - reserved).max(1), ..agent.clone() };
        let from = Some(&patch[..]).filter(|patch| is_usable(checker.project(), patch));
        let attempt = match run.attempt(&agent, from, feedback.as_deref()) {
            Ok(attempt) => attempt,
            Err(fault) => {
                run.abandon();
                return Err(fault);
            }
        };
        let Totals { usd, tool_calls, file_changes, .. } = run.totals();
        let has_failed = matches!(attempt.stop, Stop::Ended(Ending::Exited(1..) | Ending::Signalled(_)));
        worked.is_idle = (has_failed || run.missing_key().is_some())
            && (usd, tool_calls, file_changes) == (Usd::ZERO, 0, 0);
        (patch, worked.stop, worked.log) = (attempt.patch, Some(attempt.stop), tail(&attempt.log));
        if worked.is_idle || attempt.stop == Stop::Interrupted {
            worked.flaw = Some("The agent did not finish".into());
            break None;
        }
        worked.tries += 1;

        let mended = mend(checker.project(), &mut patch, &mut worked.dropped)?;
        if let Some(note) = &mended {
            progress(note);
            run.mended(&patch, note)?;
        }
        let Checked { evidence, objection } = checker.check(&patch, progress)?;
        let because = |message: String| Feedback { message, ..Feedback::default() };
        let unmet = evidence.as_ref().map(|evidence| run.verdict(evidence).reason);
        let objection = objection
            .or(unmet.filter(|reason| reason.code == ReasonCode::CallMissing).map(|it| because(it.message)))
            .or_else(|| (failed.as_ref() == Some(&patch)).then(|| because("It has failed as it is".into())));
        worked.flaw = objection.as_ref().map(|objection| objection.message.clone());
        let Some(objection) = objection else { break evidence };

        // Another try would be told to make the terms' calls again.
        let may_go_on = worked.tries < tries
            && (spec.run.calls.is_empty() || tool_calls == 0)
            && matches!(attempt.stop, Stop::Ended(_))
            && budget.is_none_or(|budget| run.totals().usd < budget)
            && began.elapsed().as_secs() + u64::from(reserved) < seconds.into();
        if !may_go_on {
            break evidence;
        }
        progress(&format!("Try {} did not pass: {}. Trying again", worked.tries, objection.message));
        feedback = Some(told(&objection) + &mended.map(|note| format!("\n{note}\n")).unwrap_or_default());
    };

    let wants_claim = undertaking.scrutiny == Scrutiny::Claim && worked.flaw.is_none();
    if let Some(evidence) = evidence.as_ref().filter(|_| wants_claim) {
        progress("Grading it again, since a false claim is slashed");
        worked.doubt = checker.doubt_of(&patch, evidence)?;
        worked.evidence = worked.doubt.is_none().then(|| evidence.clone().into());
    }
    worked.warnings = run.warnings();
    worked.totals = run.finish(&patch, evidence.as_ref())?.extract.seal.summary.totals;
    Ok((patch, worked))
}

/// A flag that is set once the file is there.
fn appearance_of(file: PathBuf) -> Arc<AtomicBool> {
    let flag = Arc::new(AtomicBool::new(file.exists()));
    let seen = flag.clone();
    std::thread::spawn(move || {
        while !file.exists() {
            std::thread::sleep(STOP_POLL);
        }
        seen.store(true, Relaxed);
    });
    flag
}

/// Whether another try can begin from it.
fn is_usable(project: &Project, patch: &[u8]) -> bool {
    !patch.is_empty()
        && project
            .broken_term(patch)
            .is_ok_and(|term| term.is_none_or(|it| it.code != ReasonCode::PatchInvalid))
}

/// Takes out what breaks a path term, and says what that was.
fn mend(
    project: &Project,
    patch: &mut Vec<u8>,
    paths: &mut BTreeSet<String>,
) -> Result<Option<String>, Fault> {
    use ReasonCode::{OutsideWritable, ProtectedPath, SymlinkEscapes};
    let broken = project.broken_term(patch)?.map(|reason| reason.code);
    if !matches!(broken, Some(ProtectedPath | OutsideWritable | SymlinkEscapes)) {
        return Ok(None);
    }
    let Fixed { patch: rest, dropped } = project.fix(patch)?;
    let reasons: Vec<&str> = dropped.iter().map(|change| change.reason.as_str()).collect();
    let note = format!("Dropped what the path terms forbid: {}", tail(&reasons.join("; ")));
    *patch = rest;
    paths.extend(dropped.into_iter().map(|change| change.path));
    Ok(Some(note))
}
