//! Following jobs.

use std::time::{Duration, Instant};

use holdback_api::Job;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Effect, Tool, values};
use crate::commands::mcp::call::Call;
use crate::commands::mcp::program::Line;
use crate::commands::mcp::refusal::{Outcome, Refusal};

const LISTED_MAX: u8 = 50;
const WAIT_SECONDS_MAX: u16 = 300;

pub fn all() -> Vec<Tool> {
    vec![
        Tool::new(
            "list_jobs",
            Effect::Reads,
            "List jobs and tenders in brief, newest first. Needs a node and a wallet.",
            list,
        ),
        Tool::new(
            "get_job",
            Effect::Reads,
            "Read a job: its task, terms, state, submissions with their verdicts, and payouts. Needs a node and a wallet.",
            |call, Named { job }| show(call, &job),
        ),
        Tool::new(
            "wait_for_job",
            Effect::Reads,
            "Wait until a job is paid or refunded, but at most `seconds`, and then read it. If `ended` is false, call it again. \
             Needs a node and a wallet.",
            wait,
        ),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Named {
    /// The job's id, or its beginning.
    pub job: String,
}

pub fn show(call: &Call, job: &str) -> Outcome<Value> {
    call.run(Line::new("job show").operand(values::job(job)?))
}

/// A job that was paid at once stays `paid` through a challenge and a clawback, so its state alone would mislead.
pub fn add_standing(answer: &mut Value, job: &Value) {
    if let Ok(job) = Job::deserialize(job) {
        answer["has_open_case"] = job.has_open_case().into();
        answer["clawed_back"] = job.is_clawed_back().into();
    }
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum View {
    #[default]
    Mine,
    Buyer,
    Provider,
    Open,
    Public,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Filter {
    /// By default the wallet's own. `open` gives those that anyone may take.
    #[serde(default)]
    view: View,
    /// One of unfunded, funded, accepted, passed, failed, challenged, paid and refunded.
    state: Option<String>,
    /// By default 20.
    #[schemars(range(min = 1, max = LISTED_MAX))]
    limit: Option<u8>,
}

fn list(call: &Call, Filter { view, state, limit }: Filter) -> Outcome<Value> {
    let limit = limit.unwrap_or(20);
    if !(1..=LISTED_MAX).contains(&limit) {
        return Err(Refusal::argument(format!("`limit` is from 1 to {LISTED_MAX}")));
    }
    let line = Line::new("job list").option("state", state).option("limit", Some(limit));
    let line = line.flag("buyer", view == View::Buyer).flag("provider", view == View::Provider);
    let listed = call.run(line.flag("open", view == View::Open).flag("public", view == View::Public))?;
    let in_brief = |kind: &str, own: &[&str]| -> Vec<Value> {
        let brief = |whole: &Value| {
            let (task, terms) = (&whole["task"], &whole["terms"]);
            let mut brief = json!({
                "id": whole["id"], "title": task["title"], "category": task["category"],
                "price": terms["price"], "stake": terms["stake"], "deadline": terms["deadline"],
            });
            own.iter().for_each(|key| brief[key] = whole[key].clone());
            add_standing(&mut brief, whole);
            brief
        };
        listed[kind].as_array().into_iter().flatten().map(brief).collect()
    };
    Ok(
        json!({ "jobs": in_brief("jobs", &["state", "roles", "provider"]), "tenders": in_brief("tenders", &["open"]) }),
    )
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Wait {
    /// The job's id, or its beginning.
    job: String,
    /// By default 30.
    #[schemars(range(min = 1, max = WAIT_SECONDS_MAX))]
    seconds: Option<u16>,
}

fn wait(call: &Call, Wait { job, seconds }: Wait) -> Outcome<Value> {
    let seconds = seconds.unwrap_or(30);
    if !(1..=WAIT_SECONDS_MAX).contains(&seconds) {
        return Err(Refusal::argument(format!("`seconds` is from 1 to {WAIT_SECONDS_MAX}")));
    }
    let end = Instant::now() + Duration::from_secs(seconds.into());
    Ok(match call.run_until(Line::new("job watch").operand(values::job(&job)?), end)? {
        Some(mut ending) => {
            ending["ended"] = true.into();
            ending
        }
        None => json!({ "ended": false, "job": show(call, &job)? }),
    })
}
