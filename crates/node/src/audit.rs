//! Opens a node's storage beside any node that runs on it, to audit its books.

use std::fs::File;
use std::sync::Arc;

use alloy::signers::local::PrivateKeySigner;
use holdback_jobs::examiner::Subprocess;
use holdback_jobs::{Books, Desk, Keys, Parts};
use holdback_store::Blobs;

use crate::chain::Reached;
use crate::storage::{DEPLOYMENT, JOURNAL, write_whole};
use crate::{Chain, StartError, Storage};

impl Storage {
    pub async fn audit(&self, wallet: PrivateKeySigner, chain: Chain) -> Result<Books, StartError> {
        let (store, container, own) = (self.rows().await?, self.blobs().await?, tempfile::tempdir()?);
        // A running node has the embedded chain to itself.
        for name in [DEPLOYMENT, JOURNAL].into_iter().filter(|name| self.data.join(name).exists()) {
            write_whole(&own.path().join(name), File::open(self.data.join(name))?)?;
        }
        let Reached { provider, deployed, .. } = chain.reach(own.path(), &wallet, false).await?;
        let keys = Keys::new(wallet);
        let parts = Parts {
            store,
            blobs: Blobs::new(container, keys.secret("blobs")),
            chain: provider,
            deployed,
            keys,
            examiner: Arc::new(Subprocess { cache: own.path().into(), private: Vec::new() }),
            policy: Default::default(),
            clock: Default::default(),
            scratch: own.path().into(),
            name: "audit".into(),
        };
        Ok(Desk::open(parts).await?.audit().await?)
    }
}
