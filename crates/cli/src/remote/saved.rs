//! What is kept beside the wallets, so that no way out depends on a node. None of it is a secret key.

use std::fs::File;
use std::path::PathBuf;

use alloy::primitives::{Address, B256, hex};
use holdback_api::{Job, Posting, Role, Submitted};
use holdback_chain::Deployed;
use holdback_client::Client;
use holdback_protocol::digest::Digest;
use holdback_protocol::escrow::Terms;
use holdback_protocol::money::Amount;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::disk::{files_in, load, make_folder_of, save, unusable, write};
use super::evidence::Evidence;
use crate::options::home;
use crate::terminal;

const CIPHERTEXT_EXTENSION: &str = "sealed";

/// Who a node was when it was first used.
#[derive(Serialize, Deserialize)]
pub struct PinnedNode {
    pub url: String,
    pub deployed: Deployed,
    pub verifier: Address,
}

impl PinnedNode {
    pub fn load(url: &str) -> anyhow::Result<Option<Self>> {
        load(&Self::path(url)?)
    }

    pub fn save(&self) -> anyhow::Result<()> {
        save(&Self::path(&self.url)?, self)
    }

    fn path(url: &str) -> anyhow::Result<PathBuf> {
        Ok(home()?.join(format!("nodes/{}.json", Digest::of(url.as_bytes()).hex())))
    }
}

/// All that the escrow needs to hear of a job again.
#[derive(Serialize, Deserialize)]
pub struct SavedJob {
    pub deployed: Deployed,
    pub terms: Terms,
    /// The buyer's task file.
    pub task: Option<String>,
}

impl SavedJob {
    pub fn load(id: B256) -> anyhow::Result<Option<Self>> {
        let saved: Option<Self> = load(&job_folder(id)?.join("job.json"))?;
        Ok(saved.filter(|saved| saved.deployed.deployment.job_id(&saved.terms) == id))
    }

    pub fn save(client: &Client, terms: &Terms, task: Option<String>) -> anyhow::Result<()> {
        Self::save_for(&client.deployed(), terms, task)
    }

    pub fn save_for(deployed: &Deployed, terms: &Terms, task: Option<String>) -> anyhow::Result<()> {
        let path = job_folder(deployed.deployment.job_id(terms))?.join("job.json");
        if task.is_none() && path.exists() {
            return Ok(());
        }
        save(&path, &Self { deployed: deployed.clone(), terms: terms.clone(), task })
    }

    pub fn ids() -> anyhow::Result<Vec<B256>> {
        let names = files_in(&home()?.join("jobs"));
        Ok(names.filter_map(|folder| folder.file_name()?.to_str()?.parse().ok()).collect())
    }
}

/// A tender as its buyer posted it. An award is made from this, and never from the node's copy.
#[derive(Serialize, Deserialize)]
pub struct SavedTender {
    pub terms: Terms,
    pub task_id: B256,
    pub task: Option<String>,
    pub owner: Option<Address>,
    pub public: bool,
    pub shareable: bool,
    /// To put up once it is funded.
    pub bond: Option<Amount>,
    /// The quote that was signed for. Taking another could fund two jobs.
    pub awarded: Option<Posting>,
}

impl SavedTender {
    pub fn load(id: B256) -> anyhow::Result<Option<Self>> {
        load(&Self::path(id)?)
    }

    pub fn save(&self, id: B256) -> anyhow::Result<()> {
        save(&Self::path(id)?, self)
    }

    fn path(id: B256) -> anyhow::Result<PathBuf> {
        Ok(home()?.join(format!("tenders/{}.json", hex::encode(id))))
    }
}

/// The place for the last posting that one order led to. Only one process holds it at a time.
pub struct PostingSlot {
    path: PathBuf,
    _lock: File,
}

impl PostingSlot {
    pub fn take(order: Digest) -> anyhow::Result<Self> {
        let path = home()?.join(format!("postings/{}.json", order.hex()));
        let lock = make_folder_of(&path).and_then(|_| File::create(path.with_extension("lock")));
        let lock =
            lock.and_then(|lock| lock.lock().map(|()| lock)).map_err(|error| unusable(&path, error))?;
        Ok(Self { path, _lock: lock })
    }

    pub fn load<T: DeserializeOwned>(&self) -> anyhow::Result<Option<T>> {
        load(&self.path)
    }

    pub fn save(&self, posting: &impl Serialize) -> anyhow::Result<()> {
        save(&self.path, posting)
    }
}

/// Saves what a party will need if the node goes: the terms, a buyer's ciphertexts, a provider's acknowledgements.
pub async fn keep(client: &Client, job: &Job) -> anyhow::Result<()> {
    if job.roles.is_empty() {
        return Ok(());
    }
    SavedJob::save(client, &job.terms, None)?;
    if job.terms.is_disputable() {
        Evidence::keep(client, job).await?;
    }
    // A push has no ciphertext until it is fetched, and held work has no acknowledgement.
    for submitted in job.submissions.iter().filter(|it| it.acknowledgement.is_some() || it.commit.is_none()) {
        if submitted.provider == client.address() && submitted.acknowledgement.is_some() {
            keep_acknowledgement(job.id, submitted)?;
        }
        let path =
            job_folder(job.id)?.join(format!("submission-{}.{CIPHERTEXT_EXTENSION}", submitted.number));
        if job.roles.contains(&Role::Buyer) && !path.exists() {
            match client.envelope(job.id, submitted.number).await {
                Ok(envelope) => write(&path, &envelope.to_bytes())?,
                Err(error) => {
                    terminal::note(&format!("Submission {} was not saved: {error}", submitted.number))
                }
            }
        }
    }
    Ok(())
}

/// The first one stays: it is the one that was checked when the work was sent.
pub fn keep_acknowledgement(id: B256, submitted: &Submitted) -> anyhow::Result<PathBuf> {
    let path = job_folder(id)?.join(format!("acknowledgement-{}.json", submitted.number));
    if !path.exists() {
        save(&path, &submitted.acknowledgement)?;
    }
    Ok(path)
}

pub fn ciphertexts(id: B256) -> anyhow::Result<Vec<PathBuf>> {
    Ok(files_in(&job_folder(id)?)
        .filter(|path| path.extension() == Some(CIPHERTEXT_EXTENSION.as_ref()))
        .collect())
}

pub(super) fn job_folder(id: B256) -> anyhow::Result<PathBuf> {
    Ok(home()?.join("jobs").join(hex::encode(id)))
}
