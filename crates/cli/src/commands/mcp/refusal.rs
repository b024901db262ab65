//! Why a call has no result, and what the model can do about it.

use holdback_grader::Fault;
use serde_json::{Value, json};

use super::marking;

pub type Outcome<T> = Result<T, Refusal>;

pub enum Refusal {
    /// In this server's own words.
    Own { code: &'static str, message: String, next: &'static str },
    /// What a command printed. It may quote a task, a node or a test.
    Relayed(Value),
}

impl Refusal {
    pub fn new(code: &'static str, message: impl Into<String>, next: &'static str) -> Self {
        Self::Own { code, message: message.into(), next }
    }

    pub fn argument(message: impl Into<String>) -> Self {
        Self::new(
            "argument_invalid",
            message,
            "Compare the arguments with the tool's schema, and call it again",
        )
    }

    pub fn into_json(self) -> Value {
        match self {
            Self::Own { code, message, next } => {
                json!({ "error": { "code": code, "message": message }, "next": next })
            }
            Self::Relayed(printed) => {
                let next = next_step(printed["error"]["code"].as_str().unwrap_or_default());
                let mut marked = marking::mark(&printed);
                marked["next"] = next.into();
                marked
            }
        }
    }
}

/// A command's hint is for a person at a terminal, who can give it options.
fn next_step(code: &str) -> &'static str {
    match code {
        "wallet_missing" => {
            "This tool needs a wallet. Ask the user to run `holdback wallet new`, or to start this server with --wallet"
        }
        "wrong_password" => {
            "Ask the user to start this server with --password-file, or with HOLDBACK_PASSWORD set"
        }
        "node_unreachable" => {
            "This tool needs a node. Ask the user to run `holdback serve`, or to start this server with --node URL"
        }
        "models_invalid" => {
            "Ask the user to mend the file of models, or to start this server without --models"
        }
        _ => "Mend the cause if it lies in your arguments or files. If it does not, tell the user",
    }
}

impl From<Fault> for Refusal {
    fn from(Fault { code, problem, hint, .. }: Fault) -> Self {
        Self::Relayed(json!({ "error": { "code": code, "message": problem, "hint": hint } }))
    }
}

impl From<std::io::Error> for Refusal {
    fn from(error: std::io::Error) -> Self {
        use std::io::ErrorKind::{ArgumentListTooLong, InvalidInput};
        if matches!(error.kind(), ArgumentListTooLong | InvalidInput) {
            return Self::argument("An argument is far too long, or holds a NUL");
        }
        Self::new("machine_failed", format!("The server's machine failed: {error}"), "Tell the user")
    }
}
