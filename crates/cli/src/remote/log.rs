//! Keeps the newest checkpoint of each node's receipt log, and saves receipts' proofs.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use holdback_client::{Client, Error, LogReader};
use holdback_protocol::digest::Digest;
use holdback_protocol::log::{Checkpoint, Proof};
use holdback_protocol::receipt::Receipt;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::disk;
use crate::options::home;
use crate::terminal::{self, hinted};
use crate::typed::utc;

/// A step enters the log within about a second.
const ENTRY_WAIT_MAX: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(200);

/// Where `holdback verify` looks for a receipt's proof.
pub fn proof_beside(receipt: &Path) -> PathBuf {
    receipt.with_added_extension("tlog-proof")
}

/// Runs `read`, holding the node to the checkpoint that was kept. `forgive` accepts a fork.
pub async fn remembering<T>(
    client: &Client,
    forgive: bool,
    read: impl AsyncFn(&mut LogReader) -> Result<T, Error>,
) -> anyhow::Result<T> {
    let path = home()?.join(format!("logs/{}.json", Digest::of(client.log_key().name().as_bytes()).hex()));
    let kept = disk::load::<String>(&path)?.map(|note| Checkpoint::read(note.as_bytes())).transpose();
    let kept = kept.with_context(|| format!("Could not read {}; move it away", path.display()))?;
    let mut reader = client.log_reader(kept.clone());
    let mut result = read(&mut reader).await;
    if let Err(error @ Error::Forked { seen, shown }) = &result {
        let digest = Digest::of(format!("{seen}{shown}").as_bytes()).hex();
        let folder = path.with_file_name(format!("fork-{}", &digest[..16]));
        terminal::write_file(&folder.join("seen.checkpoint"), seen.to_string().as_bytes())?;
        terminal::write_file(&folder.join("shown.checkpoint"), shown.to_string().as_bytes())?;
        if !forgive {
            let hint = format!(
                "Both signed checkpoints are in {}. Show them to its operator; --repin accepts the new log",
                folder.display()
            );
            return Err(hinted("log_forked", error.to_string(), hint));
        }
        reader = client.log_reader(None);
        result = read(&mut reader).await;
    }
    if let Some(newest) = reader.newest().filter(|newest| Some(*newest) != kept.as_ref()) {
        disk::save(&path, &newest.to_string())?;
    }
    Ok(result?)
}

impl super::Access {
    /// Saves the proof beside a receipt's `file`, or says when to come back. Returns that for programs and for people.
    pub async fn save_proof(
        &self,
        client: &Client,
        receipt: &Receipt,
        file: &Path,
    ) -> anyhow::Result<(Value, String)> {
        let path = proof_beside(file);
        let client = &client.with_patience(ENTRY_WAIT_MAX);
        let fetch = async |reader: &mut LogReader| {
            // Before the proof, so that an anchor in between cannot make it look anchored.
            let (log, end) = (client.log().await?, Instant::now() + ENTRY_WAIT_MAX);
            reader.checkpoint().await?;
            loop {
                match reader.proof(receipt).await? {
                    None if Instant::now() < end => sleep(PAUSE).await,
                    Some(proof) if proof.index >= log.anchored => {
                        return Ok((Some(proof), false, client.log().await?.anchor_due));
                    }
                    proof => return Ok((proof, true, None)),
                }
            }
        };
        let fetched = remembering(client, self.repin, fetch).await;
        if let Ok((Some(proof), is_anchored, due)) = &fetched {
            terminal::write_file(&path, proof.to_string().as_bytes())?;
            let (index, size) = (proof.index, proof.checkpoint.head().size);
            let dated = match (is_anchored, due.filter(|due| *due > holdback_jobs::system_time())) {
                (true, _) => "anchored on the chain".to_owned(),
                (false, Some(due)) => {
                    format!("not anchored yet: for a dated proof, run this again after {}", utc(due))
                }
                (false, None) => "not anchored yet: for a dated proof, run this again in a minute".to_owned(),
            };
            let value = json!({
                "file": path.to_string_lossy(), "index": index, "size": size, "anchored": is_anchored, "anchor_due": due,
            });
            return Ok((value, format!("{}\n  The receipt is in the node's log, {dated}\n", path.display())));
        }

        remove_unless_of(receipt, &path)?;
        let why = match fetched {
            Ok(_) => "it is not in the node's log yet. Run this again in a minute".to_owned(),
            // A node that has no proof to give must not keep a buyer from its work.
            Err(error) => match error.downcast_ref() {
                Some(error @ (Error::Node { .. } | Error::Unreachable { .. })) => {
                    format!("{error}. Run this again later")
                }
                _ => {
                    terminal::note(&format!("{} is saved, and can be verified by itself", file.display()));
                    return Err(error);
                }
            },
        };
        terminal::note(&format!("The receipt has no new proof: {why}"));
        Ok((Value::Null, String::new()))
    }
}

/// An earlier step's proof would make this receipt fail.
fn remove_unless_of(receipt: &Receipt, path: &Path) -> anyhow::Result<()> {
    let is_its_own = |file: Vec<u8>| Proof::read(&file).is_ok_and(|proof| proof.check(receipt).is_ok());
    if std::fs::read(path).is_ok_and(is_its_own) {
        return Ok(());
    }
    match std::fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.with_context(|| format!("Could not remove {}", path.display())),
    }
}
