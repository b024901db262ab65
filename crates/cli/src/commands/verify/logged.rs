//! Whether a receipt is in its verifier's log, since when, and whether that log has only grown.

use std::path::{Path, PathBuf};

use alloy::primitives::{Address, B256};
use alloy::providers::{Provider, ProviderBuilder};
use alloy::transports::http::reqwest::{self, Url};
use holdback_api::Consistency;
use holdback_chain::anchors::{self, Anchor};
use holdback_client::{Client, Error, Wallet};
use holdback_protocol::log::{Checkpoint, LogKey, PROOF_BYTES_MAX, Proof};
use holdback_protocol::receipt::{Fault, FaultCode, Inclusion, Receipt};
use holdback_protocol::text::{counted, to_utf8_bytes};
use serde::Serialize;

use super::RPC_ANSWER_WAIT_MAX;
use super::report::Report;
use crate::remote::log::proof_beside;
use crate::typed::utc;
use crate::{runtime, written};

const FETCH_AGAIN: &str = "`holdback job receipt` saves the newest proof, and --node fetches one";

#[derive(clap::Args)]
pub struct Options {
    /// The proof that the receipt is in its verifier's log [default: RECEIPT.tlog-proof, if it is there]
    #[arg(long, value_name = "FILE")]
    proof: Option<PathBuf>,
    /// Exit 2 unless the chain shows when the receipt was in the log
    #[arg(long, requires = "rpc_url")]
    anchored: bool,
    /// A checkpoint or a proof that you kept. Fail unless it and this proof are of one history
    #[arg(long, value_name = "FILE")]
    since: Option<PathBuf>,
    /// For --since: what the node's /v1/log/consistency answered for the two sizes
    #[arg(long, value_name = "FILE", requires = "since")]
    consistency: Option<PathBuf>,
    /// Ask this node for the proofs that are missing, and fail unless its log still holds this one
    #[arg(long, value_name = "URL")]
    node: Option<String>,
}

impl Options {
    pub fn is_asked_for(&self) -> bool {
        self.anchored || self.proof.is_some() || self.since.is_some() || self.node.is_some()
    }
}

/// What was shown of a receipt's place in the log.
#[derive(Serialize)]
pub struct Logged {
    origin: String,
    index: u64,
    size: u64,
    root: B256,
    anchored: Option<Inclusion>,
    /// The size of the kept checkpoint that this one agrees with.
    agrees_with: Option<u64>,
    /// The size of the node's newest checkpoint, which this one agrees with.
    node_size: Option<u64>,
}

impl Logged {
    pub fn checked(&self) -> Vec<String> {
        let Self { index, size, anchored, agrees_with, node_size, .. } = self;
        let held =
            format!("The receipt key signed a log that holds this receipt, at index {index} of {size}");
        let dated = anchored.map(|Inclusion { block, time, .. }| {
            format!("The verifier anchored that log on the chain at {}, in block {block}", utc(time))
        });
        let agreed = agrees_with
            .map(|size| format!("That log and the one of size {size} that you kept have one history"));
        let current =
            node_size.map(|size| format!("The node's log, now of size {size}, has that history too"));
        [Some(held), dated, agreed, current].into_iter().flatten().collect()
    }
}

/// Why a check went no further.
enum Stop {
    Failed(String),
    Unchecked(String, &'static str),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Unchecked(error.to_string(), "Check --node")
    }
}

impl From<holdback_chain::Error> for Stop {
    fn from(error: holdback_chain::Error) -> Self {
        let problem = format!("The chain gave no answer on the log: {}", holdback_jobs::causes(&error));
        Self::Unchecked(problem, "Check the URL, or try another endpoint")
    }
}

/// `rpc_url` is given only if that chain has confirmed the receipt.
pub fn examine(
    options: &Options,
    file: &Path,
    receipt: &Receipt,
    rpc_url: Option<&Url>,
    report: &mut Report,
) {
    let inquiry = Inquiry { options, receipt };
    let done = match runtime::on_this_thread() {
        Ok(runtime) => runtime.block_on(inquiry.run(file, rpc_url, report)),
        Err(error) => Err(Stop::Unchecked(format!("Could not check the log: {error}"), "Try again")),
    };
    match done {
        Ok(()) => {}
        Err(Stop::Failed(message)) => report.faults.push(Fault::new(FaultCode::Log, message)),
        Err(Stop::Unchecked(message, hint)) => report.cannot_check(message, hint),
    }
}

struct Inquiry<'a> {
    options: &'a Options,
    receipt: &'a Receipt,
}

impl Inquiry<'_> {
    async fn run(&self, file: &Path, rpc_url: Option<&Url>, report: &mut Report) -> Result<(), Stop> {
        let Some((proof, anchors)) = self.proof(file).await? else {
            let Options { anchored, since, node, .. } = self.options;
            return match (node, *anchored || since.is_some()) {
                (Some(_), _) => Err(Stop::Unchecked(
                    "The node's log does not hold this receipt".into(),
                    "Ask again in a minute",
                )),
                (None, true) => {
                    Err(Stop::Unchecked("The receipt has no proof beside it".into(), FETCH_AGAIN))
                }
                (None, false) => Ok(()),
            };
        };
        let (checkpoint, head) = (&proof.checkpoint, proof.checkpoint.head());
        let (origin, index) = (checkpoint.origin().to_owned(), proof.index);
        let logged = Logged {
            origin,
            index,
            size: head.size,
            root: head.root,
            anchored: None,
            agrees_with: None,
            node_size: None,
        };
        let logged = report.logged.insert(logged);
        if let Some(url) = rpc_url {
            let http = reqwest::Client::builder().timeout(RPC_ANSWER_WAIT_MAX).build();
            let http = http
                .map_err(|error| Stop::Unchecked(format!("Could not set up HTTP: {error}"), "Try again"))?;
            match self
                .anchor(&ProviderBuilder::new().connect_reqwest(http, url.clone()), anchors, checkpoint)
                .await?
            {
                Ok(included) => logged.anchored = Some(included),
                Err(why) if self.options.anchored => report.cannot_check(why, FETCH_AGAIN),
                Err(why) => report.notes.push(format!("{why}. {FETCH_AGAIN}")),
            }
        }
        if let Some(kept) = &self.options.since {
            let size = self.agrees(kept, checkpoint).await?;
            report.logged.iter_mut().for_each(|logged| logged.agrees_with = Some(size));
        }
        let size = self.node_agrees(checkpoint).await?;
        report.logged.iter_mut().for_each(|logged| logged.node_size = size);
        Ok(())
    }

    /// Returns the size of the node's log, if a node is named.
    async fn node_agrees(&self, checkpoint: &Checkpoint) -> Result<Option<u64>, Stop> {
        let Some(node) = self.node().await? else { return Ok(None) };
        match node.log_reader(Some(checkpoint.clone())).checkpoint().await {
            Err(Error::Forked { seen, shown }) => Err(Stop::Failed(format!(
                "The verifier's log has forked: its node's, of size {}, does not go on from this proof's, of size {}",
                shown.head().size,
                seen.head().size
            ))),
            newest => Ok(Some(newest?.head().size)),
        }
    }

    /// The checked proof, and the contract in which its log is anchored.
    async fn proof(&self, receipt_file: &Path) -> Result<Option<(Proof, Address)>, Stop> {
        let beside = Some(proof_beside(receipt_file)).filter(|path| receipt_file != "-" && path.exists());
        let (proof, source) = match (self.options.proof.clone().or(beside), self.node().await?) {
            (Some(path), _) => (Proof::read(&read(&path)?), path.display().to_string()),
            (None, Some(node)) => match node.log_reader(None).proof(self.receipt).await? {
                Some(proof) => (Ok(proof), "from the node".into()),
                None => return Ok(None),
            },
            (None, None) => return Ok(None),
        };
        let checked = proof.and_then(|proof| Ok((proof.check(self.receipt)?, proof)));
        let (anchors, proof) =
            checked.map_err(|error| Stop::Failed(format!("The proof {source} is wrong: {error}")))?;
        Ok(Some((proof, anchors)))
    }

    /// Where the chain dates the checkpoint, or why it does not.
    async fn anchor(
        &self,
        chain: &impl Provider,
        contract: Address,
        checkpoint: &Checkpoint,
    ) -> Result<Result<Inclusion, String>, Stop> {
        if !anchors::is_genuine(chain, contract).await? {
            return Err(Stop::Failed(format!(
                "The log says that it is anchored in {contract}, which is not our contract for that"
            )));
        }
        let (ours, Receipt { terms, settlement, .. }) = (checkpoint.head(), self.receipt);
        let found =
            anchors::first_reaching(chain, contract, terms.verifier, ours.size, settlement.included.block);
        let Some(Anchor { head, included }) = found.await? else {
            return Ok(
                Err("The verifier has not anchored this receipt's checkpoint on the chain yet".into()),
            );
        };
        let Some(hashes) = self.consistency(ours.size, head.size).await? else {
            return Ok(Err("The verifier anchored a later checkpoint than this proof's".into()));
        };
        ours.agrees_with(head, &hashes).map_err(|_| {
            let (size, block) = (counted(head.size as usize, "receipt"), included.block);
            Stop::Failed(format!("The verifier's log has forked: what it anchored in block {block}, with {size}, is another log than this proof's"))
        })?;
        Ok(Ok(included))
    }

    /// Returns the kept checkpoint's size.
    async fn agrees(&self, path: &Path, checkpoint: &Checkpoint) -> Result<u64, Stop> {
        let kept = Proof::checkpoint_in(&read(path)?);
        let kept =
            kept.and_then(|kept| LogKey::of(self.receipt).check(&kept).map(|_| kept)).map_err(|error| {
                let problem = format!("{} cannot be compared: {error}", path.display());
                Stop::Unchecked(problem, "Give --since a checkpoint or a proof from this receipt's node")
            })?;
        let sizes = [kept.head().size, checkpoint.head().size];
        let (from, to) = (sizes[0].min(sizes[1]), sizes[0].max(sizes[1]));
        let hashes = match &self.options.consistency {
            Some(path) => Some(saved_consistency(path, from, to)?),
            None => self.consistency(from, to).await?,
        };
        let hashes = hashes.ok_or_else(|| {
            let problem = format!("Comparing the checkpoints needs /v1/log/consistency?from={from}&to={to}");
            Stop::Unchecked(problem, "Give --node, or that answer's file with --consistency")
        })?;
        kept.agrees_with(checkpoint, &hashes).map_err(|error| {
            Stop::Failed(format!("This proof and {} are not of one history: {error}", path.display()))
        })?;
        Ok(sizes[0])
    }

    /// None if it takes a node, and none is named.
    async fn consistency(&self, from: u64, to: u64) -> Result<Option<Vec<B256>>, Stop> {
        if from == to || from == 0 {
            return Ok(Some(Vec::new()));
        }
        let Some(node) = self.node().await? else { return Ok(None) };
        let shrunk = || {
            Stop::Failed(format!(
                "The verifier once signed a log of size {to}, and its node's is now smaller"
            ))
        };
        node.consistency(from, to).await?.ok_or_else(shrunk).map(Some)
    }

    async fn node(&self) -> Result<Option<Client>, Stop> {
        let Some(url) = &self.options.node else { return Ok(None) };
        let node = Client::connect(url, Wallet::random()).await?;
        if node.log_key().name() != LogKey::of(self.receipt).name() {
            return Err(Stop::Unchecked(
                format!("{} is not this receipt's node", node.url()),
                "Check --node",
            ));
        }
        Ok(Some(node))
    }
}

fn saved_consistency(path: &Path, from: u64, to: u64) -> Result<Vec<B256>, Stop> {
    let why = match serde_json::from_slice::<Consistency>(&to_utf8_bytes(&read(path)?)) {
        Ok(proof) if (proof.from, proof.to) == (from, to) => return Ok(proof.hashes),
        Ok(proof) => format!("it is for the sizes {} and {}", proof.from, proof.to),
        Err(error) => format!("it cannot be read as one, at line {} column {}", error.line(), error.column()),
    };
    let problem =
        format!("{} is not the answer to /v1/log/consistency?from={from}&to={to}: {why}", path.display());
    Err(Stop::Unchecked(problem, "Save that answer as it is, or give --node in place of --consistency"))
}

/// Stops just past the limit, which is enough for the file to be refused.
fn read(path: &Path) -> Result<Vec<u8>, Stop> {
    written::start_of(path, PROOF_BYTES_MAX as u64 + 1).map_err(|error| {
        Stop::Unchecked(format!("Could not read {}: {error}", path.display()), "Check the path")
    })
}
