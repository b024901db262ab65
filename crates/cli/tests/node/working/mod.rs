//! Agents that do jobs: in a provider's own loop, and on the node.

mod attested;
mod buying;
mod hosted;
mod looping;
mod shadowing;
mod subcontracting;

use std::process::Command;

use serde_json::Value;

use crate::mini::{MODEL, ScriptedModel};
use crate::world::{World, finish, text};

/// Its one test sources the agent's script, so it is quick to grade.
const TASK: &str = "title = 'Say the answer'
source = { repo = 'repo', base = 'base' }
paths.writable = ['answer']
[tests]
command = ['bash', '-ec', 'touch answer; . ./answer; echo \"it is $ANSWER\"; test \"$ANSWER\" = 42']
runner = 'exit-code'
timeout = '60s'
";
/// What one answer of the scripted model costs: 1,000 tokens at $1.25 a million, and 100 at $10.
const CALL_USD: &str = "0.00225";

struct Market {
    world: World,
    model: ScriptedModel,
    buyer: String,
    provider: String,
}

impl Market {
    fn new(world: World, model: ScriptedModel) -> Self {
        let (buyer, provider) = (world.join_with_money("buyer"), world.join_with_money("provider"));
        Self { world, model, buyer, provider }
    }

    fn embedded() -> Self {
        Self::new(World::embedded(), ScriptedModel::start(&[]))
    }

    fn post(&self, task: &str, options: &str) -> String {
        self.world.stage.write("job.toml", task);
        text(&self.world.ok("buyer", &format!("job post job.toml --price 2 {options}"))["id"])
    }

    fn named(&self, task: &str, options: &str) -> String {
        self.post(task, &format!("--provider {} {options}", self.provider))
    }

    fn job(&self, id: &str) -> Value {
        self.world.ok("buyer", &format!("job show {id}"))
    }

    /// The provider's, with every upstream on loopback.
    fn command(&self, line: &str) -> Command {
        let mut command = self.world.command("provider", line);
        self.model.serve(&mut command);
        command
    }

    fn worker(&self, options: &str, script: &str) -> Command {
        let mut command = self.command(&format!("work --once --json {options} -- bash -c"));
        command.arg(script);
        command
    }

    #[track_caller]
    fn work(&self, options: &str, script: &str) -> Value {
        let done = finish(&mut self.worker(options, script));
        assert_eq!(done.code, Some(0), "{done:?}");
        done.json()
    }
}

/// A shell command that asks the model once.
fn ask() -> String {
    let body = format!(
        r#"{{"model":"{MODEL}","max_completion_tokens":100,"messages":[{{"role":"user","content":"?"}}]}}"#
    );
    format!(
        r#"curl -fsS -H 'content-type: application/json' -d '{body}' "$OPENAI_BASE_URL/chat/completions""#
    )
}

#[track_caller]
fn assert_has(value: &Value, expected: Value) {
    for (key, expected) in expected.as_object().unwrap() {
        assert_eq!(&value[key], expected, "{key} of {value:#}");
    }
}
