//! The real mini-swe-agent, and a model on loopback that tells it what to do. Include it with `#[path]`.
#![allow(dead_code, reason = "each test file uses its own part")]

#[path = "../../../gateway/tests/support/answers.rs"]
mod answers;

use std::path::Path;
use std::process::Command;

use serde_json::json;

use self::answers::{Say, Tokens};
use crate::support::server::{self, Reply, Seen, Server};

pub const KEY: &str = "sk-the-real-key-0123456789abcdef";
pub const MODEL: &str = "gpt-5";
/// What each answer says that it used.
pub const INPUT_TOKENS: u64 = 1_000;
pub const OUTPUT_TOKENS: u64 = 100;

/// The last arguments of `holdback run` or `holdback work`, which make mini-swe-agent the agent.
pub fn arguments() -> Vec<String> {
    let mini = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../.tools/agent/bin/mini");
    assert!(mini.exists(), "run scripts/tools to install mini-swe-agent");
    let before = [
        "--env",
        "MSWEA_CONFIGURED=true",
        "--env",
        "MSWEA_COST_TRACKING=ignore_errors",
        "--",
        mini.to_str().unwrap(),
    ];
    before
        .into_iter()
        .chain(["-y", "--exit-immediately", "-m", MODEL, "-t", "{task}"])
        .map(str::to_owned)
        .collect()
}

/// A shell command that applies a patch.
pub fn applying(patch: &str) -> String {
    format!("git apply <<'END_OF_PATCH'\n{patch}END_OF_PATCH")
}

/// Each answer is the next command of its script, and the one after the last submits. A request for the model `echo`
/// gets an error that quotes its key.
pub struct ScriptedModel(pub Server);

impl ScriptedModel {
    pub fn start(script: &[&str]) -> Self {
        let script: Vec<String> = script.iter().map(|command| command.to_string()).collect();
        Self(Server::start(move |seen| answer(seen, &script)))
    }

    /// The variables that make this a gateway's every upstream, with [`KEY`] for OpenAI.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        let url = self.0.url();
        let openai = ["OPENAI_BASE_URL", "OPENAI_API_BASE"].map(|name| (name, format!("{url}/v1")));
        let others = ["ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"].map(|name| (name, url.clone()));
        openai.into_iter().chain(others).chain([("OPENAI_API_KEY", KEY.into())]).collect()
    }

    pub fn serve<'a>(&self, holdback: &'a mut Command) -> &'a mut Command {
        holdback.envs(self.variables())
    }

    pub fn requests(&self) -> Vec<Seen> {
        self.0.seen()
    }
}

fn answer(seen: &Seen, script: &[String]) -> Reply {
    let request = seen.json();
    if request["model"] == "echo" {
        let message = format!("No such model for the key {}", seen.headers["authorization"]);
        return Reply::whole(400, json!({ "error": { "message": message } }).to_string());
    }
    let turn =
        request["messages"].as_array().into_iter().flatten().filter(|it| it["role"] == "assistant").count();
    let command = script.get(turn).map_or("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT", String::as_str);
    let tokens = Tokens { input: INPUT_TOKENS, output: OUTPUT_TOKENS, ..Tokens::default() };
    Say { text: "Next.".into(), tool: Some(("bash".into(), json!({ "command": command }))), tokens }.to(seen)
}
