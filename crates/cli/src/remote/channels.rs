//! What is kept of a channel, so that either side can close it with no node.

use std::path::PathBuf;

use alloy::primitives::{B256, hex};
use futures_util::{StreamExt, TryStreamExt};
use holdback_api::tickets::Channel;
use holdback_chain::Deployed;
use holdback_client::Client;
use holdback_protocol::ticket::{self, SignedBill};
use serde::{Deserialize, Serialize};

use super::disk;
use crate::options::home;

/// Of an account's newest.
const LISTED_MAX: usize = 1000;

#[derive(Serialize, Deserialize)]
pub struct SavedChannel {
    pub deployed: Deployed,
    pub terms: ticket::Channel,
    /// The highest that was seen.
    pub bill: Option<SignedBill>,
}

impl SavedChannel {
    pub fn load(id: B256) -> anyhow::Result<Option<Self>> {
        disk::load(&path(id)?)
    }

    pub fn keep(client: &Client, terms: &ticket::Channel, bill: Option<&SignedBill>) -> anyhow::Result<()> {
        let id = client.deployment().signing_hash(terms);
        let total = |bill: Option<&SignedBill>| bill.map(SignedBill::total);
        if Self::load(id)?.is_some_and(|kept| total(kept.bill.as_ref()) >= total(bill)) {
            return Ok(());
        }
        disk::save(
            &path(id)?,
            &Self { deployed: client.deployed(), terms: terms.clone(), bill: bill.cloned() },
        )
    }

    /// Keeps the channel as the node has it now. Zero names none.
    pub async fn refresh(client: &Client, id: B256) -> anyhow::Result<()> {
        if id.is_zero() {
            return Ok(());
        }
        let channel = client.channel(id).await?;
        Self::keep(client, &channel.terms, channel.bill.as_ref())
    }

    pub fn ids() -> anyhow::Result<Vec<B256>> {
        let files = disk::files_in(&home()?.join("channels"));
        Ok(files.filter_map(|file| file.file_stem()?.to_str()?.parse().ok()).collect())
    }
}

pub async fn list(client: &Client) -> anyhow::Result<Vec<Channel>> {
    Ok(client.channels().take(LISTED_MAX).try_collect().await?)
}

fn path(id: B256) -> anyhow::Result<PathBuf> {
    Ok(home()?.join(format!("channels/{}.json", hex::encode(id))))
}
