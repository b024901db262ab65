//! Keeps the sealed dossiers that parties leave for the panel of a case.

use std::fs::File;

use alloy::primitives::{Address, B256};
use holdback_api::{Disclosure, EventKind, Page};

use super::{Desk, Writing};
use crate::denial::{DenialKind, Result, missing, only, wrong_state};
use crate::stored::blob;

/// From each account.
const DISCLOSURES_MAX: usize = 3;

impl Desk {
    /// Refuses an upload before it takes up the disk. Returns it if it has been made already.
    pub async fn expects_disclosure(
        &self,
        caller: Address,
        id: B256,
        digest: B256,
    ) -> Result<Option<Disclosure>> {
        let file = self.file_for(caller, id).await?;
        let standing = file.standing();
        let is_party = file.buyers().contains(&caller) || standing.provider() == Some(caller);
        if !is_party && !file.challengers().contains(&caller) {
            return Err(only("the job's parties and its challenger", "disclose to the arbiter"));
        }
        let own: Vec<Disclosure> =
            self.disclosed(id).await?.into_iter().filter(|it| it.by == caller).collect();
        if let Some(same) = own.iter().find(|earlier| earlier.digest == digest) {
            Ok(Some(same.clone()))
        } else if !file.case().is_some_and(|case| case.is_open()) {
            Err(wrong_state(standing.state, "has no open case"))
        } else if own.len() >= DISCLOSURES_MAX {
            let detail = format!("An account can leave {DISCLOSURES_MAX} disclosures for a case");
            Err(DenialKind::Conflict.because(
                "too_many",
                detail,
                "Send the file to the panel's members yourself",
            ))
        } else {
            Ok(None)
        }
    }

    /// Keeps a dossier, whose SHA-256 is `digest`, for the panel. The node cannot read it.
    pub async fn disclose(
        &self,
        caller: Address,
        id: B256,
        digest: B256,
        sealed: File,
    ) -> Result<Disclosure> {
        let bytes = sealed.metadata()?.len();
        self.parts.blobs.put(blob::disclosed(id, digest), sealed).await?;
        loop {
            // Counted first, so that a twin which is stored after the check below has taken this number.
            let number = self.disclosed(id).await?.len() as u32 + 1;
            if let Some(disclosure) = self.expects_disclosure(caller, id, digest).await? {
                let mut writing = Writing::default();
                writing.announce(
                    id,
                    EventKind::Disclosed,
                    self.file_for(caller, id).await?.arbiters(),
                    self.now(),
                );
                self.commit("disclosure", writing).await?;
                return Ok(disclosure);
            }
            let disclosure = Disclosure { number, by: caller, at: self.now(), bytes, digest };
            self.keep(blob::disclosure(id, number), &disclosure).await?;
        }
    }

    pub async fn disclosures(&self, caller: Address, id: B256) -> Result<Page<Disclosure>> {
        self.arbiters_file(caller, id).await?;
        Ok(Page { items: self.disclosed(id).await?.into_iter().rev().collect(), next: None })
    }

    pub async fn disclosure(&self, caller: Address, id: B256, number: u32) -> Result<File> {
        self.arbiters_file(caller, id).await?;
        let found: Option<Disclosure> = self.recall(blob::disclosure(id, number)).await?;
        self.decrypted(blob::disclosed(id, found.ok_or_else(|| missing("disclosure", number))?.digest)).await
    }

    async fn disclosed(&self, id: B256) -> Result<Vec<Disclosure>> {
        let mut all = Vec::new();
        while let Some(next) = self.recall(blob::disclosure(id, all.len() as u32 + 1)).await? {
            all.push(next);
        }
        Ok(all)
    }
}
