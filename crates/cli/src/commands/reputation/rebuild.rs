//! `holdback reputation rebuild`: check every signature, and fold the jobs as a node does.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use alloy::primitives::{Address, B256};
use futures_util::TryStreamExt;
use holdback_api::Testimony;
use holdback_market::{Heard, Ledger, hear, merits};
use holdback_protocol::digest::canonical_json;
use holdback_protocol::text::counted;
use holdback_protocol::tier::Tier;
use serde_json::json;

use crate::commands::exit_code;
use crate::remote::{Access, disk};
use crate::terminal::{self, hinted};
use crate::{typed, written};

const MEBIBYTES_MAX: u64 = 256;
const DEPTH_MAX: usize = 8;

/// Rebuild reputations from receipts, rulings and ratings, believing no figure of the node's
///
/// From the node it takes your own jobs, or with the node's wallet all of them. Exits 1 if anything does not verify.
#[derive(clap::Args)]
pub struct Arguments {
    /// Receipts, files that --save wrote, or folders of them. These need no node [default: ask the node]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Count only this verifier's jobs. May be repeated. Anyone can make receipts with a verifier of their own
    #[arg(long, value_name = "ADDRESS", value_parser = typed::address)]
    verifier: Vec<Address>,
    /// Keep what the node gives in this folder
    #[arg(long, value_name = "DIR", conflicts_with = "paths")]
    save: Option<PathBuf>,
    /// Fade the evidence to this Unix second [default: now]
    #[arg(long, value_name = "SECONDS")]
    at: Option<u64>,
}

#[derive(Default)]
struct Hearing {
    jobs: BTreeMap<B256, Heard>,
    refused: Vec<String>,
}

pub async fn run(arguments: &Arguments, access: &Access) -> anyhow::Result<ExitCode> {
    let (mut hearing, mut now, mut trusted) =
        (Hearing::default(), holdback_jobs::system_time(), arguments.verifier.clone());
    if arguments.paths.is_empty() {
        let client = access.connect().await?;
        trusted.extend(trusted.is_empty().then_some(client.node().verifier));
        for scored in client.scored().try_collect::<Vec<_>>().await? {
            let testimony = client.testimony(scored.job).await?;
            if let Some(folder) = &arguments.save {
                disk::write(
                    &folder.join(format!("{:x}.testimony.json", scored.job)),
                    &canonical_json(&testimony),
                )?;
            }
            hearing.take(&scored.job.to_string(), &testimony);
        }
        now = client.now();
    }
    arguments.paths.iter().try_for_each(|path| hearing.read(path, 0))?;
    let Hearing { mut jobs, refused } = hearing;
    refused.iter().for_each(|problem| terminal::warning(problem));

    let origin = |heard: &Heard| {
        (heard.receipts[0].terms.verifier, Tier::of(&heard.receipts[0].deployment) == Tier::Faucet)
    };
    jobs.retain(|_, heard| trusted.is_empty() || trusted.contains(&origin(heard).0));
    let (verifiers, tiers): (BTreeSet<Address>, BTreeSet<bool>) = jobs.values().map(origin).unzip();
    if (trusted.is_empty() && verifiers.len() > 1) || tiers.len() > 1 {
        let names: Vec<String> = verifiers.iter().map(Address::to_string).collect();
        let problem = format!(
            "These jobs are of several verifiers, or mix money with test money: {}",
            names.join(", ")
        );
        return Err(hinted("verifiers_mixed", problem, "Name those that you believe with --verifier"));
    }
    let mut ledger = Ledger::default();
    ledger.score(
        jobs.iter()
            .map(|(job, heard)| (*job, merits(&heard.receipts, heard.ruling.as_ref(), &heard.ratings))),
    );
    let now = arguments.at.unwrap_or(now);
    let mut reputations: Vec<_> =
        ledger.accounts().into_iter().map(|account| ledger.reputation(account, now)).collect();
    reputations.retain(|it| !it.categories.is_empty() || it.stars_as_buyer.is_some());

    let unchecked: usize = jobs.values().map(|heard| heard.unchecked).sum();
    let mut text: String = reputations.iter().map(|reputation| super::described(reputation) + "\n").collect();
    text += &format!("From {}", counted(jobs.len(), "job"));
    text.extend(verifiers.iter().map(|verifier| format!(", verified by {verifier}")));
    text += if tiers.contains(&true) { ", in test money." } else { "." };
    text += " Jobs that were left out cannot be seen here.";
    text.extend(
        (unchecked > 0)
            .then(|| format!(" {} by smart accounts could not be checked.", counted(unchecked, "signature"))),
    );
    let value = json!({"reputations": reputations, "jobs": jobs.len(), "verifiers": verifiers, "refused": refused, "unchecked_signatures": unchecked});
    access.report(&value, &text)?;
    Ok(exit_code(refused.is_empty()))
}

impl Hearing {
    /// In a folder, JSON of other kinds is passed over.
    fn read(&mut self, path: &Path, depth: usize) -> anyhow::Result<()> {
        if let Ok(entries) = path.read_dir() {
            let is_wanted = |path: &PathBuf| {
                (depth < DEPTH_MAX && path.is_dir()) || path.extension() == Some("json".as_ref())
            };
            let paths: BTreeSet<_> = entries.flatten().map(|entry| entry.path()).filter(is_wanted).collect();
            return paths.iter().try_for_each(|path| self.read(path, depth + 1));
        }
        let (text, name) = (written::text(path, MEBIBYTES_MAX)?, path.display().to_string());
        match serde_json::from_str::<Testimony>(&text) {
            Ok(testimony) => self.take(&name, &testimony),
            Err(error) if text.contains("\"receipts\"") => {
                self.refused.push(format!("{name} does not count: {error}"))
            }
            Err(_) if depth > 0 && !text.contains("\"payloadType\"") => {}
            Err(_) => self.take(
                &name,
                &Testimony {
                    version: Testimony::VERSION,
                    receipts: vec![text],
                    ruling: None,
                    ratings: Vec::new(),
                },
            ),
        }
        Ok(())
    }

    fn take(&mut self, name: &str, testimony: &Testimony) {
        match hear(testimony) {
            Err(problem) => self.refused.push(format!("{name} does not count: {problem}")),
            Ok(Heard { receipts, ruling, ratings, unchecked }) => {
                let Some(job) = receipts.first().map(|receipt| self.jobs.entry(receipt.job_id).or_default())
                else {
                    return;
                };
                job.receipts.extend(receipts);
                job.ratings.extend(ratings);
                (job.ruling, job.unchecked) = (ruling.or(job.ruling.take()), job.unchecked.max(unchecked));
            }
        }
    }
}
