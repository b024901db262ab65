//! Reading a task, and grading work against it on this machine.

use holdback_grader::Project;
use holdback_judge::advice::Offer;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::values::{self, Operand};
use super::{Effect, Tool};
use crate::commands::mcp::call::Call;
use crate::commands::mcp::program::Line;
use crate::commands::mcp::refusal::{Outcome, Refusal};

pub fn all() -> Vec<Tool> {
    vec![
        Tool::new(
            "inspect_task",
            Effect::Reads,
            "Read a task: what is wanted, which paths may change, the test command, the price and the base's files. It runs \
             nothing. For a job's task, use get_job.",
            inspect,
        ),
        Tool::new(
            "check_task",
            Effect::Reads,
            "Say whether a task is fit to fund, by running its tests in a sandbox several times. Each problem comes with its mend.",
            check_task,
        ),
        Tool::new(
            "assess_task",
            Effect::Reads,
            "Weigh a task or a job before you take it: cautions that follow from its terms, and a model's view if the user has \
             named one. It runs none of the buyer's code. A job needs a node and a wallet.",
            assess,
        ),
        Tool::new(
            "check_patch",
            Effect::Reads,
            "Grade work against a task in a sandbox, as a node would: pass or fail, the reason, and the failing tests. It is \
             free, and changes none of your files. Give one of `patch`, `file` and `revision`.",
            |call, work| grade(call, Line::new("check"), work),
        ),
        Tool::new(
            "get_retry_plan",
            Effect::Reads,
            "Grade work as check_patch does, and turn a fail into steps for the next attempt that keep to the task's paths. \
             Give one of `patch`, `file` and `revision`.",
            |call, work| grade(call, Line::new("advise retry"), work),
        ),
    ]
}

pub fn usual_task() -> String {
    "holdback.toml".into()
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Named {
    /// The task file, or a folder that has a holdback.toml or is a job's working copy.
    #[serde(default = "usual_task")]
    task: String,
}

fn inspect(call: &Call, Named { task }: Named) -> Outcome<Value> {
    let project = Project::open(&call.folder().task(&task)?)?;
    let (task, overview) = (project.task(), project.overview()?);
    let mut result = json!(Offer::from(task));
    (result["category"], result["base"], result["setup"]) =
        (json!(task.category), json!(task.base), json!(task.setup));
    (result["documents"], result["timeout_seconds"]) =
        (json!(project.documents()), json!(task.tests.timeout_seconds));
    (result["test_files"], result["files"]) = (json!(overview.test_files), json!(overview.files));
    Ok(result)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Trial {
    /// The task file, or a folder that has a holdback.toml.
    #[serde(default = "usual_task")]
    task: String,
    /// How often to run the tests again, to find those that pass by chance. By default 9.
    repeats: Option<u8>,
}

fn check_task(call: &Call, Trial { task, repeats }: Trial) -> Outcome<Value> {
    call.run(Line::new("check").option("repeats", repeats).operand(call.folder().runnable_task(&task)?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Subject {
    /// The task file, or a folder that has one. By default holdback.toml.
    task: Option<String>,
    /// In place of `task`: the id of a job or a tender, or its beginning.
    job: Option<String>,
}

fn assess(call: &Call, Subject { task, job }: Subject) -> Outcome<Value> {
    let line = Line::new("advise assess");
    call.run(match (task, job) {
        (None, Some(job)) => line.operand(values::job(&job)?),
        (task, None) => line.operand(call.folder().task(&task.unwrap_or_else(usual_task))?),
        _ => return Err(Refusal::argument("Give `task` or `job`, not both")),
    })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Work {
    /// The task file, or a folder that has a holdback.toml or is a job's working copy.
    #[serde(default = "usual_task")]
    task: String,
    /// The text of a unified diff against the task's base, or of a document's result.
    patch: Option<String>,
    /// A file that holds such a text, or a job's working copy.
    file: Option<String>,
    /// A branch, tag or commit of the task's repository.
    revision: Option<String>,
}

fn grade(call: &Call, line: Line, Work { task, patch, file, revision }: Work) -> Outcome<Value> {
    let work = match (patch, file, revision) {
        (Some(text), None, None) => Operand::holding(&text)?,
        (None, Some(file), None) => Operand::named(call.folder().work("file", &file)?),
        (None, None, Some(revision)) => Operand::named(values::revision(&revision)?),
        _ => return Err(Refusal::argument("Give exactly one of `patch`, `file` and `revision`")),
    };
    call.run(line.operand(call.folder().runnable_task(&task)?).operand(&work.name))
}
