//! Runs this program's own commands, so that a tool does exactly what the command does.

use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use super::refusal::{Outcome, Refusal};
use crate::commands::REFUSED;
use crate::options::ModelOptions;
use crate::remote::Access;
use crate::written;

const PAUSE: Duration = Duration::from_millis(20);

/// A command line on which no value can be read as an option.
pub struct Line {
    options: Vec<OsString>,
    operands: Vec<OsString>,
}

impl Line {
    pub fn new(command: &'static str) -> Self {
        Self { options: command.split(' ').map(OsString::from).collect(), operands: Vec::new() }
    }

    pub fn flag(mut self, name: &'static str, is_set: bool) -> Self {
        self.options.extend(is_set.then(|| format!("--{name}").into()));
        self
    }

    pub fn option(self, name: &'static str, value: Option<impl Display>) -> Self {
        value.into_iter().fold(self, |line, value| line.path(name, value.to_string()))
    }

    pub fn path(mut self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        let mut option = OsString::from(format!("--{name}="));
        option.push(value);
        self.options.push(option);
        self
    }

    pub fn operand(mut self, value: impl AsRef<OsStr>) -> Self {
        self.operands.push(value.as_ref().into());
        self
    }
}

pub struct Program {
    file: PathBuf,
    variables: Vec<(&'static str, OsString)>,
}

impl Program {
    pub fn new(access: &Access, models: &ModelOptions) -> std::io::Result<Self> {
        let variables = [
            // The file's values are in these already. Read again, it would bring back those that were set aside.
            ("HOLDBACK_CONFIG", Some("/dev/null".into())),
            ("HOLDBACK_NODE", Some(access.node.clone().into())),
            ("HOLDBACK_WALLET", Some(access.wallet.wallet.clone().into())),
            ("HOLDBACK_PASSWORD_FILE", access.wallet.password_file.clone().map(Into::into)),
            // With no password at all, a command would ask on the terminal, which is the agent's.
            ("HOLDBACK_PASSWORD", Some(std::env::var_os("HOLDBACK_PASSWORD").unwrap_or_default())),
            ("HOLDBACK_ACCOUNT", access.account.map(|account| account.to_string().into())),
            ("HOLDBACK_FOR", access.owner.map(|owner| owner.to_string().into())),
            ("HOLDBACK_MODELS", models.models.clone()),
            ("NO_COLOR", Some("1".into())),
        ];
        let variables = variables.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
        Ok(Self { file: std::env::current_exe()?, variables })
    }

    /// The command's JSON, with its notes and warnings as `messages`. A "no" is a result too. None if it was stopped.
    pub fn run(&self, line: Line, must_stop: &dyn Fn() -> bool) -> Outcome<Option<Value>> {
        if must_stop() {
            return Ok(None);
        }
        let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        let mut command = Command::new(&self.file);
        command
            .args(line.options)
            .args(["--json", "--"])
            .args(line.operands)
            .envs(self.variables.iter().cloned());
        let mut child =
            command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn()?;
        let status = loop {
            if let Some(status) = child.try_wait()? {
                break status;
            } else if must_stop() {
                child.kill()?;
                return Ok(child.wait().map(|_| None)?);
            }
            std::thread::sleep(PAUSE);
        };
        let (stdout, stderr) = (written::output_in(stdout)?, written::output_in(stderr)?);
        // `job watch` prints its result after a line for each event.
        let last_line = |_| serde_json::from_str(stdout.lines().next_back().unwrap_or_default());
        let Ok(Value::Object(mut result)) = serde_json::from_str(&stdout).or_else(last_line) else {
            return Err(Refusal::Relayed(json!({ "error": { "code": "failed", "message": stderr } })));
        };
        if ![Some(0), Some(REFUSED.into())].contains(&status.code()) {
            return Err(Refusal::Relayed(result.into()));
        } else if !stderr.is_empty() {
            result.insert("messages".into(), stderr.into());
        }
        Ok(Some(result.into()))
    }
}
