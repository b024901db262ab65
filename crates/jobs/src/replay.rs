//! Holds a verified receipt against a fresh grading of its inputs.

use holdback_grader::{Fault, Grader, Progress, Project};
use holdback_protocol::digest::Digest;
use holdback_protocol::receipt::{self, Conclusion, FaultCode, Receipt};
use holdback_protocol::spec::Spec;
use holdback_protocol::verdict::{Decision, decide};

use crate::fault;

/// Grades `submission` again, and returns how that contradicts the receipt, if it does.
///
/// An error says nothing about the receipt: these are not its inputs, or this machine cannot grade them.
pub fn replay(
    receipt: &Receipt,
    project: Project,
    submission: &[u8],
    progress: Progress<'_>,
) -> Result<Option<receipt::Fault>, Fault> {
    let Some(attempt) = &receipt.attempt else {
        return Err(other_inputs("The job ended with no graded submission", "Leave out --replay".into()));
    };
    let submitted = Digest(attempt.submission.message.content.0);
    if Digest::of(submission) != submitted {
        let hint = format!("Give the exact bytes that were submitted, {submitted}");
        return Err(other_inputs("This patch is not the receipt's submission", hint));
    }
    let (agreed, task) = (&receipt.spec, project.task());
    // Before pinning, which would run another task's commands.
    let agreed_setup = agreed.environment.setup.as_ref().map(|setup| &setup.command);
    if (&task.paths, &task.tests, task.limits, task.setup.as_ref(), project.documents())
        != (&agreed.paths, &agreed.tests, agreed.limits, agreed_setup, agreed.documents.as_ref())
    {
        let hint = "Give the task file as it was when the job was funded".into();
        return Err(other_inputs("This task's paths, tests or limits are not the receipt's", hint));
    }
    let grader = Grader::prepare(project, progress)?;
    let here = grader.spec();
    if here.base.tree != agreed.base.tree {
        let hint = format!("Fetch commit {} into the task's repository", agreed.base.commit);
        return Err(other_inputs("The task's base is not the one that the receipt pins", hint));
    } else if here.bundle != agreed.bundle {
        let hint = "Give the bundle as it was when the job was funded".into();
        return Err(other_inputs("The task's bundle of tests is not the one that the receipt pins", hint));
    }

    // The pins that the buyer signed decide, whatever pinning finds on this machine.
    let mut evidence = grader.grade(submission, progress)?.evidence;
    // An agent's run cannot be repeated, so its calls are taken from the record.
    evidence.trajectory = receipt.recorded().cloned().map(Box::new);
    // Nor can a model's answer.
    evidence.judgement = receipt.evidence().and_then(|recorded| recorded.judgement.clone());
    let again = decide(agreed, &evidence);
    if again.verdict == Decision::Undecided {
        return Err(fault("undecided", again.reason.message, "Run `holdback doctor`, then try again".into()));
    }
    let message =
        format!("Grading again gave another result: {}{}", again.reason.message, caveat(here, agreed));
    let mut conclusion = match attempt.evidence {
        Some(_) => Conclusion::from(&again),
        None => Conclusion::from(&again).withholding(agreed, &evidence),
    };
    // How many tests had ended when the sandbox stopped the run is a matter of timing. The whole counts take in
    // optional tests too, and the digest covers the rest.
    if conclusion.result_digest.is_some() || evidence.runs.iter().any(|run| run.ending.was_cut_short()) {
        conclusion.tests = attempt.conclusion.tests;
    }
    Ok((conclusion != attempt.conclusion).then(|| receipt::Fault::new(FaultCode::Replay, message)))
}

fn caveat(here: &Spec, agreed: &Spec) -> String {
    if here.environment.digest == agreed.environment.digest {
        return String::new();
    }
    let tools = |spec: &Spec| {
        let versions = spec.environment.tools.iter().map(|(tool, version)| format!("{tool} {version}"));
        versions.collect::<Vec<_>>().join(", ")
    };
    format!(". This machine's tools ({}) are not those of the terms ({})", tools(here), tools(agreed))
}

fn other_inputs(problem: &str, hint: String) -> Fault {
    fault("other_inputs", problem.into(), hint)
}
