//! The tools that spend, submit or write. Only a capped delegate's server has them.

use holdback_protocol::money::Amount;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::jobs::{self, Named};
use super::tasks::usual_task;
use super::values::{self, Operand};
use super::{Effect, Tool};
use crate::commands::mcp::call::Call;
use crate::commands::mcp::program::Line;
use crate::commands::mcp::refusal::{Outcome, Refusal};

pub fn all() -> Vec<Tool> {
    vec![
        Tool::new(
            "post_job",
            Effect::Commits,
            "Spend money: upload a task with its code, and lock its price and fees in escrow from the owner's prepaid balance. \
             It counts against the caps even if it is refunded. Give `provider`, or set `open`. The same call again is the same job.",
            post,
        ),
        Tool::new(
            "collect_work",
            Effect::Writes,
            "Save the work that a job paid for, and its receipt, in a new folder. It is another party's code.",
            |call, saving| save(call, Line::new("job collect"), saving),
        ),
        Tool::new(
            "accept_job",
            Effect::Commits,
            "Take a funded job as its provider. Nobody else can then, and a fail counts against this key's record.",
            accept,
        ),
        Tool::new(
            "get_base",
            Effect::Writes,
            "Check a job's code out into a new folder, its working copy. Give that folder to check_patch as `task` and `file`, \
             and to submit_work as `file`. It is another party's code.",
            |call, saving| save(call, Line::new("job base"), saving),
        ),
        Tool::new(
            "submit_work",
            Effect::Commits,
            "Send work for a job that you hold, and wait for its verdict. It uses up an attempt, so run check_patch first. The \
             same work again uses no second one. Give `patch` or `file`.",
            submit,
        ),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Posting {
    /// The task file, or a folder that has a holdback.toml.
    #[serde(default = "usual_task")]
    task: String,
    /// The address of the only provider that may accept.
    provider: Option<String>,
    /// Let anyone see the code, and the first to accept have the job.
    #[serde(default)]
    open: bool,
    /// In whole USDC, such as "2.50". By default the task's.
    price: Option<String>,
    /// How long from now work may be submitted, such as "2h". By default the task's, or a day.
    deadline: Option<String>,
    /// How many verdicts to pay for. By default the task's, or 1.
    #[schemars(range(min = 1, max = 100))]
    attempts: Option<u8>,
    /// Upload the task and show the terms, but lock nothing.
    #[serde(default)]
    dry_run: bool,
}

fn post(
    call: &Call,
    Posting { task, provider, open, price, deadline, attempts, dry_run }: Posting,
) -> Outcome<Value> {
    if provider.is_some() == open {
        return Err(Refusal::argument("Either give `provider`, or set `open` to true"));
    }
    let line =
        Line::new("job post").option("provider", values::address("provider", provider)?).flag("open", open);
    let line = line.option("price", price).option("deadline", deadline).option("attempts", attempts);
    call.run(line.flag("dry-run", dry_run).operand(call.folder().runnable_task(&task)?))
}

fn accept(call: &Call, Named { job }: Named) -> Outcome<Value> {
    let (job, most) = (jobs::show(call, &job)?, call.settings.stake_max);
    let stake = serde_json::from_value::<Amount>(job["terms"]["stake"].clone());
    if !stake.is_ok_and(|stake| stake <= most) {
        let problem =
            format!("This job would lock more than {most} of the key's own stake, which no cap covers");
        return Err(Refusal::new(
            "stake_refused",
            problem,
            "Take another job, or ask the user to raise --stake-max",
        ));
    }
    // A beginning of the id could name another job by now.
    call.run(Line::new("job accept").operand(values::job(job["id"].as_str().unwrap_or_default())?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Saving {
    /// The job's id, or its beginning.
    job: String,
    /// A folder that does not exist yet.
    folder: String,
}

fn save(call: &Call, line: Line, Saving { job, folder }: Saving) -> Outcome<Value> {
    call.run(line.path("out", call.folder().new_folder("folder", &folder)?).operand(values::job(&job)?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Submission {
    /// The job's id, or its beginning.
    job: String,
    /// The text of a unified diff against the job's base, or of a document's result.
    patch: Option<String>,
    /// A file that holds such a text, or the job's working copy.
    file: Option<String>,
    /// Return once the node has the work, and not after its verdict.
    #[serde(default)]
    no_wait: bool,
}

fn submit(call: &Call, Submission { job, patch, file, no_wait }: Submission) -> Outcome<Value> {
    let work = match (patch, file) {
        (Some(text), None) => Operand::holding(&text)?,
        (None, Some(file)) => Operand::named(call.folder().work("file", &file)?),
        _ => return Err(Refusal::argument("Give exactly one of `patch` and `file`")),
    };
    call.run(Line::new("job submit").flag("no-wait", no_wait).operand(values::job(&job)?).operand(&work.name))
}
