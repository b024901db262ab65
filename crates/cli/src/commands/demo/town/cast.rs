//! Runs this program as each of the demo's accounts, apart from the user's own settings.

use std::net::SocketAddr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::Context;
use serde_json::Value;

use crate::written;

/// Whose dashboard it is: the main buyer, and the node's reviewer.
pub const YOU: &str = "you";

pub struct Cast {
    pub folder: PathBuf,
    pub node: String,
    models: String,
}

/// Ended when it is dropped.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

impl Cast {
    pub fn new(folder: &Path, node: SocketAddr, models: SocketAddr) -> anyhow::Result<Self> {
        let node =
            if node.ip().is_unspecified() { SocketAddr::from(([127, 0, 0, 1], node.port())) } else { node };
        Ok(Self {
            folder: folder.canonicalize()?,
            node: format!("http://{node}"),
            models: format!("http://{models}/v1"),
        })
    }

    pub fn home(&self) -> PathBuf {
        self.folder.join("home")
    }

    pub fn wallet(&self, name: &str) -> PathBuf {
        self.home().join(format!("wallets/{name}.json"))
    }

    /// The JSON of a command, whose answer may be a fail. `agent` is a script for `holdback work`.
    pub async fn run_with(&self, who: &str, line: &str, agent: Option<&str>) -> anyhow::Result<Value> {
        let mut command = Command::new(std::env::current_exe()?);
        let is_users = |name: &str| {
            name.starts_with("HOLDBACK_") || name.ends_with("_API_KEY") || name.starts_with("OPENAI_")
        };
        for (name, _) in std::env::vars_os().filter(|(name, _)| is_users(&name.to_string_lossy())) {
            command.env_remove(name);
        }
        command
            .args(line.split(' '))
            .arg("--json")
            .args(agent.into_iter().flat_map(|script| ["--", "bash", "-c", script]));
        command.env("HOLDBACK_HOME", self.home()).env("HOLDBACK_CACHE", self.folder.join("cache"));
        command.envs([("HOLDBACK_WALLET", who), ("HOLDBACK_NODE", &self.node)]);
        command
            .envs([("OPENAI_BASE_URL", self.models.as_str()), ("OPENAI_API_KEY", "the-stand-in-needs-none")]);
        let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        command
            .current_dir(&self.folder)
            .stdin(Stdio::null())
            .stdout(stdout.try_clone()?)
            .stderr(stderr.try_clone()?);
        // In a group of its own, Ctrl-C does not reach it first and make it look like a failure.
        let mut running = Running(command.process_group(0).spawn()?);
        while running.0.try_wait()?.is_none() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        let (code, stdout, stderr) =
            (running.0.wait()?.code(), written::output_in(stdout)?, written::output_in(stderr)?);
        let said = || format!("`holdback {line}` failed for {who}:\n{stderr}");
        anyhow::ensure!(matches!(code, Some(0 | 1)), said());
        serde_json::from_str(&stdout).with_context(said)
    }

    pub async fn run(&self, who: &str, line: &str) -> anyhow::Result<Value> {
        self.run_with(who, line, None).await
    }

    /// One text of that JSON, by its pointer.
    pub async fn field(&self, who: &str, line: &str, pointer: &str) -> anyhow::Result<String> {
        let value = self.run(who, line).await?;
        let text = value.pointer(pointer).and_then(Value::as_str).map(Into::into);
        text.with_context(|| format!("`holdback {line}` did not work for {who}: {value}"))
    }

    /// Makes a wallet with test money, and returns its address.
    pub async fn join(&self, who: &str) -> anyhow::Result<String> {
        let address = self.field(who, "wallet new --no-password", "/address").await?;
        self.run(who, "wallet faucet").await.map(|_| address)
    }
}
