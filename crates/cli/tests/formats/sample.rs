//! A copy of one version's samples, and the binary as one of their users.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use alloy::primitives::{Address, B256};
use flate2::read::GzDecoder;
use holdback_client::Wallet;
use serde::Deserialize;

use crate::support::{Done, Stage};

pub const ARCHIVE: &str = "samples.tar.gz";

pub struct Sample {
    pub version: &'static str,
    pub stage: Stage,
    pub about: About,
}

#[derive(Deserialize)]
pub struct About {
    /// In Unix seconds.
    pub stopped_at: u64,
    pub arbiter: Address,
    pub reviewer: Address,
    /// The job whose case is open.
    pub challenged: B256,
}

pub fn folder_of(version: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats").join(version)
}

pub fn unpack(version: &str, archive: &str) -> Stage {
    let (stage, file) = (Stage::empty(), File::open(folder_of(version).join(archive)).unwrap());
    tar::Archive::new(GzDecoder::new(file)).unpack(stage.path("")).unwrap();
    stage
}

impl Sample {
    pub fn unpack(version: &'static str) -> Self {
        let stage = unpack(version, ARCHIVE);
        Self { version, about: serde_json::from_str(&stage.read("about.json")).unwrap(), stage }
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.stage.path(relative)
    }

    pub fn bytes(&self, relative: &str) -> Vec<u8> {
        std::fs::read(self.path(relative)).unwrap_or_else(|error| panic!("{relative}: {error}"))
    }

    pub fn wallet(&self, user: &str) -> Wallet {
        match user {
            "anyone" => Wallet::random(),
            "operator" => Wallet::open(self.path("data/wallet.json"), "").unwrap(),
            _ => Wallet::open(self.path(&format!("homes/{user}/wallets/{user}.json")), "").unwrap(),
        }
    }

    /// `NODE` in the line stands for the node's URL. Whatever has `--json` gets it.
    pub fn command(&self, user: &str, line: &str, node: Option<&str>) -> Command {
        let mut command = self.stage.command();
        command.env_remove("HOLDBACK_CONFIG");
        command.env("HOLDBACK_HOME", self.path(&format!("homes/{user}"))).env("HOLDBACK_WALLET", user);
        command.envs(node.map(|url| ("HOLDBACK_NODE", url))).env("NO_PROXY", "127.0.0.1");
        let line = line.replace("NODE", node.unwrap_or_default());
        let (own, agent) = line.split_at(line.find(" -- ").unwrap_or(line.len()));
        command.args(own.split(' ')).args((!own.starts_with("grader")).then_some("--json"));
        command.args(agent.split_whitespace()).stdin(Stdio::null());
        command
    }

    pub fn run(&self, user: &str, line: &str, node: Option<&str>) -> Done {
        self.command(user, line, node).output().unwrap().into()
    }
}
