//! `holdback job submit`: send work, and hear its verdict.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use alloy::primitives::B256;
use holdback_api::{Feedback, Job, Outcome, Submitted};
use holdback_client::Client;
use holdback_grader::{Project, package};
use holdback_protocol::escrow::State;
use holdback_protocol::sealed::WORK_BYTES_MAX;
use holdback_protocol::text::{counted, printable};
use holdback_protocol::verdict::{Decision, ReasonCode};
use serde_json::{Value, json};

use super::find;
use crate::commands::exit_code;
use crate::layout::{failed_tests, headline, tally, words};
use crate::remote::evidence::Evidence;
use crate::remote::ids::{Prefix, short};
use crate::remote::{Access, saved, waiting};
use crate::terminal::{self, hinted, log_tail, quoted};
use crate::typed::utc;

const MESSAGE_LINES_SHOWN: usize = 12;

/// Send work, encrypted to the verifier and any arbiter, and wait for its verdict
///
/// Exits 0 on a pass and 1 on a fail. The same work again spends no second attempt.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback job submit 7c1e copy
  holdback job submit 7c1e fix.patch
  git diff base | holdback job submit 7c1e -")]
pub struct Arguments {
    /// The job's id
    job: Prefix,
    /// The folder that `holdback job base` made, a patch file, a document's result, or `-` for standard input
    #[arg(default_value = ".")]
    work: PathBuf,
    /// Exit once the verifier has acknowledged the work
    #[arg(long)]
    no_wait: bool,
    #[command(flatten)]
    parts: super::parts::Parts,
}

pub async fn run(arguments: &Arguments, access: &Access) -> anyhow::Result<ExitCode> {
    let work = read(&arguments.work)?;
    let client = access.connect().await?;
    let job = find::job(&client, &arguments.job).await?;
    check_base(&arguments.work, &job)?;
    arguments.parts.send(&client, holdback_client::Commission::Job(job.id), &work).await?;
    let submitted = send(&client, &job, &work).await?;
    let kept = saved::keep_acknowledgement(job.id, &submitted)?;
    let (id, number) = (short(job.id), submitted.number);
    if job.submissions.iter().any(|earlier| earlier.number == number) {
        terminal::note(&format!("This work is submission {number} already, so no attempt is spent"));
    }
    if arguments.no_wait {
        let text = format!(
            "Submission {number} is acknowledged in {}\n\nNext: holdback job watch {id}",
            kept.display()
        );
        return access.report(&json!({ "submission": submitted, "job": job }), &text);
    }
    hear(&client, job.id, number).await?.report(access)
}

/// A verdict, as a command prints it.
pub struct Heard {
    pub value: Value,
    pub text: String,
    has_passed: bool,
}

impl Heard {
    pub fn report(&self, access: &Access) -> anyhow::Result<ExitCode> {
        access.report(&self.value, &self.text)?;
        Ok(exit_code(self.has_passed))
    }
}

pub async fn hear(client: &Client, id: B256, number: u32) -> anyhow::Result<Heard> {
    let step = format!("Waiting for the verdict on submission {number}");
    let (job, submitted) = waiting(&step, client.verdict(id, number)).await?;
    let Some(outcome) = &submitted.outcome else {
        let why = submitted.note.unwrap_or(words(submitted.state));
        let problem = format!("Submission {number} got no verdict, and spent no attempt: {why}");
        return Err(hinted("undecided", problem, format!("See `holdback job show {}`", short(id))));
    };
    keep_receipt(client, &job).await?;
    let feedback = client.feedback(job.id, number).await?;
    let value = json!({
        "verdict": outcome.verdict,
        "reason": { "code": outcome.reason, "message": feedback.message },
        "tests": outcome.tests,
        "failures": feedback.failures,
        "left_out": feedback.left_out,
        "log": feedback.log,
        "submission": submitted,
        "job": job,
    });
    let text = for_people(outcome, &feedback) + &consequence(&job);
    Ok(Heard { value, text, has_passed: outcome.verdict == Decision::Pass })
}

/// Saves the newest verdict's, if a case could need it.
pub async fn keep_receipt(client: &Client, job: &Job) -> anyhow::Result<()> {
    if job.terms.is_disputable() {
        match client.receipt(job.id, None).await {
            Ok(receipt) => Evidence::of(job.id)?.keep_receipt(&receipt.file)?,
            Err(error) => terminal::note(&format!("The verdict's receipt was not saved: {error}")),
        }
    }
    Ok(())
}

/// With an arbiter, the work is saved first: the node may never answer.
pub async fn send(client: &Client, job: &Job, work: &[u8]) -> anyhow::Result<Submitted> {
    if !job.terms.is_disputable() || client.submitted(job, work).is_some() {
        return Ok(client.submit(job, work).await?);
    }
    let sealed = Evidence::of(job.id)?.keep_submission(client.seal(job, work).await?, work)?;
    let (id, due) = (short(job.id), utc(job.until.unwrap_or(job.terms.deadline)));
    let recourse = format!(
        "If the node wrongs you, `holdback job hold {id} --rpc-url URL` goes to the arbiter until {due}"
    );
    Ok(client.deliver(&sealed).await.inspect_err(|_| terminal::note(&recourse))?)
}

/// Refuses here what could only waste an attempt.
pub fn read(work: &Path) -> anyhow::Result<Vec<u8>> {
    let hint = "Give the folder that `holdback job base` made, a patch file, or `-` for standard input";
    let mut bytes = Vec::new();
    let mut take =
        |source: &mut dyn Read| source.take(WORK_BYTES_MAX as u64 + 1).read_to_end(&mut bytes).map(drop);
    let read = if work == "-" {
        take(&mut std::io::stdin())
    } else if work.is_dir() {
        take(&mut package::diff_of_checkout(work)?.as_slice())
    } else {
        File::open(work).and_then(|mut file| take(&mut file))
    };
    read.map_err(|error| {
        hinted("submission_missing", format!("Could not read {}: {error}", work.display()), hint)
    })?;
    if bytes.trim_ascii().is_empty() {
        Err(hinted("no_change", "The work changes nothing, so it was not sent", hint))
    } else if bytes.len() > WORK_BYTES_MAX {
        let problem = format!("The work is over {} MiB as a patch", WORK_BYTES_MAX >> 20);
        Err(hinted("submission_too_large", problem, "Remove built files, or have git ignore them"))
    } else {
        Ok(bytes)
    }
}

fn check_base(work: &Path, job: &Job) -> anyhow::Result<()> {
    let copy = work.is_dir().then(|| Project::open_without_bundle(work).ok()).flatten();
    match copy.zip(job.task.as_ref()) {
        Some((copy, task)) if copy.task().base != task.commit => {
            let hint = format!("Get this job's with `holdback job base {}`", short(job.id));
            Err(hinted("wrong_base", format!("{} is a working copy of another base", work.display()), hint))
        }
        _ => Ok(()),
    }
}

pub fn for_people(outcome: &Outcome, Feedback { message, failures, left_out, log }: &Feedback) -> String {
    let reason = if message.is_empty() { words(outcome.reason) } else { printable(message) };
    let mut text = format!("{}  {reason}\n      {}\n\n", headline(outcome.verdict), tally(outcome.tests));
    text += &failed_tests(failures.iter().map(|it| (&*it.id, &*it.message)), MESSAGE_LINES_SHOWN);
    if !matches!(outcome.reason, ReasonCode::TestsPassed | ReasonCode::TestsFailed | ReasonCode::Tampering) {
        text += &log_tail(log);
    }
    if !left_out.is_empty() {
        text += &format!(
            "Not graded, since they steer the tests:\n{}\n",
            quoted(left_out.iter().map(String::as_str), "  - ")
        );
    }
    text
}

fn consequence(job: &Job) -> String {
    let left = counted(job.terms.attempts.saturating_sub(job.attempts_used).into(), "attempt");
    let challenge = job.challengeable_until.map(utc).map(|end| match job.state {
        State::Failed => {
            format!("\nIf the verdict is false, `holdback job challenge {}` works until {end}", short(job.id))
        }
        _ => format!("\nAnyone can challenge the verdict until {end}"),
    });
    let stand = match (job.state, job.payouts) {
        (State::Accepted, _) => format!("The job has {left} left"),
        (State::Paid, Some(payouts)) => {
            format!("Paid {} to {}", payouts.provider, job.payee.unwrap_or_default())
        }
        (State::Passed, _) => {
            format!("The price waits until {}", utc(job.until.unwrap_or(0)))
        }
        (state, _) => format!("The job is {state}"),
    };
    stand + &challenge.unwrap_or_default()
}
