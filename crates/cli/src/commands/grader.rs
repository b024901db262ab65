//! `holdback grader`: runs a worker.

use std::path::PathBuf;
use std::process::ExitCode;

use alloy::primitives::Address;
use anyhow::Context;
use holdback_grader::{Health, examine_machine};
use holdback_jobs::examiner::{Subprocess, grade_for_nodes};
use holdback_node::{StartError, fresh_scratch, take_folder};
use holdback_queue::{Link, WorkerKey};

use crate::options::{LogOptions, key_in};
use crate::runtime::{StopSignals, block_on};
use crate::terminal::{self, hinted};
use crate::typed;

/// Grade for a node that has --queue, on a machine with no wallet, database or bucket
///
/// It grades one submission at a time, and signs its evidence with a key that moves no money. Run one for each core, each
/// with a folder of its own. All of a node's graders need the same tools.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback grader --show-key
  holdback node admit KEY
  holdback grader --queue nats://127.0.0.1:4222 --verifier 0xNODE")]
pub struct Arguments {
    /// The NATS server, as nats://USER:PASSWORD@HOST:4222 or with tls://
    #[arg(
        long,
        env = "HOLDBACK_QUEUE",
        hide_env_values = true,
        value_name = "URL",
        required_unless_present = "show_key"
    )]
    queue: Option<String>,
    /// The address that the node prints. No other's work is taken
    #[arg(long, env = "HOLDBACK_VERIFIER", value_name = "ADDRESS", value_parser = typed::address)]
    #[arg(required_unless_present = "show_key")]
    verifier: Option<Address>,
    /// The folder for its key, its cache and files in use
    #[arg(long, env = "HOLDBACK_GRADER_DATA", default_value = "holdback-grader", value_name = "DIR")]
    data: PathBuf,
    /// Print its public key, which is made the first time, and do nothing else
    #[arg(long)]
    show_key: bool,
    #[command(flatten)]
    log: LogOptions,
}

pub fn run(Arguments { queue, verifier, data, show_key, log }: &Arguments) -> anyhow::Result<ExitCode> {
    let key = key_in(&data.join("grader.key"), "--data")?;
    let Some((queue, verifier)) = queue.as_ref().zip(*verifier).filter(|_| !show_key) else {
        terminal::print(&WorkerKey::of(&key).to_string());
        return Ok(ExitCode::SUCCESS);
    };
    let _lock = take_folder(data).map_err(|error| match error {
        StartError::InUse => hinted(
            "folder_in_use",
            format!("Another process is using {}", data.display()),
            "Give each grader its own --data",
        ),
        other => anyhow::anyhow!("{other}"),
    })?;
    if let Some(broken) = examine_machine().into_iter().find(|check| check.health == Health::Broken) {
        let problem = format!("This machine cannot grade. {}: {}", broken.name, broken.found);
        return Err(hinted("cannot_grade", problem, broken.mend));
    }
    let data = data.canonicalize()?;
    let scratch = fresh_scratch(&data).with_context(|| format!("Could not use {}", data.display()))?;
    let examiner = Subprocess { cache: data.join("cache"), private: vec![data] };
    log.start();
    block_on(async {
        let (stop, link) = (StopSignals::listen()?.first(), Link::connect(queue, verifier).await);
        let link = link.context("Could not start a grader")?;
        terminal::print(&format!("Grading for {verifier}\n  Key  {}", WorkerKey::of(&key)));
        grade_for_nodes(link, key, scratch, &examiner, stop).await;
        Ok(ExitCode::SUCCESS)
    })
}
