//! Compiles the verifier's own dossier, for arbiters, judges and watchers.

use std::fs::File;

use alloy::primitives::{Address, B256};
use holdback_api::SubmittedState;
use holdback_chain::tribunal;
use holdback_protocol::receipt::{Signature, Signed};
use holdback_protocol::sealed::SealingKey;
use tempfile::TempDir;

use super::Desk;
use super::disputes::usable_keys;
use crate::denial::{DenialKind, DeskError, Result, missing, only, wrong_state};
use crate::dossier::{Claimed, Dossier, DossierError};
use crate::file::{Entry, JobFile, RunBlob};
use crate::stored::blob;

impl Desk {
    /// All that the node has of the work at issue, sealed to the panel.
    pub async fn sealed_dossier(&self, caller: Address, id: B256) -> Result<File> {
        let file = self.arbiters_file(caller, id).await?;
        let (folder, entry) =
            (TempDir::new_in(&self.parts.scratch)?, file.before_the_panel(&file.standing()));
        let mut dossier = self.compile(&file, entry, blob::package, &folder).await?;
        if let Some(submission) = entry.and_then(|index| file.entries[index].submission(id)) {
            dossier.envelope = Some(self.require_bytes(blob::envelope(&submission)).await?);
        }
        if let Some(run) = entry.and_then(|index| file.entries[index].run.as_ref()) {
            let path = folder.path().join("trajectory");
            self.extract(blob::trajectory(id, run.body), &path).await?;
            dossier.trajectory = Some(path);
        }
        dossier.delivery_key = file.posted.as_ref().map(|posted| posted.delivery_key);
        write(dossier, folder, Some(usable_keys(file.panel))).await
    }

    /// What a replay of the newest verdict needs, for a caller who may see the work and the tests already.
    pub async fn open_dossier(&self, caller: Address, id: B256) -> Result<File> {
        let file = self.file_for(caller, id).await?;
        let (standing, is_buyer) = (file.standing(), file.buyers().contains(&caller));
        let is_settled =
            |index: &usize| file.state_of(&file.entries[*index], &standing) == SubmittedState::Settled;
        let Some(index) = file.at_issue(&standing).filter(is_settled) else {
            return Err(wrong_state(standing.state, "has no settled verdict to replay"));
        };
        if !file.shows_work(index, caller) || (file.has_hidden_tests() && !is_buyer) {
            return Err(DenialKind::Forbidden.because(
                "wrong_party",
                "The dossier holds work or tests that you may not see",
                "A challenge has the arbiter replay it",
            ));
        }
        // The whole package has the buyer's reference solution, which even a public job does not show.
        let package = if is_buyer { blob::package } else { blob::base };
        let folder = TempDir::new_in(&self.parts.scratch)?;
        write(self.compile(&file, Some(index), package, &folder).await?, folder, None).await
    }

    /// For a judge whose vote the tribunal waits for. The chain has recorded its seat before it sees anything.
    pub async fn brief(&self, caller: Address, id: B256) -> Result<File> {
        let (file, deployed) = (self.file(id).await?, &self.parts.deployed);
        let file = file
            .filter(|file| Some(file.terms.arbiter) == deployed.tribunal)
            .ok_or_else(|| missing("job", id))?;
        if tribunal::trial(&self.parts.chain, self.deployment(), &file.terms).await?.seat_of(caller).is_none()
        {
            return Err(missing("job", id));
        } else if file.case().is_none() {
            return Err(DenialKind::Busy.because(
                "unconfirmed",
                "The node has not confirmed the case yet",
                "Ask again",
            ));
        }
        let (folder, entry) =
            (TempDir::new_in(&self.parts.scratch)?, file.before_the_panel(&file.standing()));
        let dossier = self.compile(&file, entry, blob::base, &folder).await?;
        // A seat makes up its own mind.
        write(Dossier { evidence: None, ..dossier }, folder, None).await
    }

    async fn compile(
        &self,
        file: &JobFile,
        entry: Option<usize>,
        package: fn(B256) -> String,
        folder: &TempDir,
    ) -> Result<Dossier> {
        let mut dossier = Dossier::new(self.deployment().clone(), file.terms.clone());
        if let Some(posted) = &file.posted {
            let path = folder.path().join("package");
            self.extract(package(posted.task), &path).await?;
            (dossier.spec, dossier.package) =
                (Some(self.require(blob::spec(file.terms.work)).await?), Some(path));
        } else {
            dossier.statement += "The buyer never posted this job's task to the verifier. ";
        }
        match entry.map(|index| &file.entries[index]) {
            Some(entry) => self.add_work(&mut dossier, entry).await?,
            None => dossier.statement += "The verifier does not have the work at issue.",
        }
        Ok(dossier)
    }

    async fn add_work(&self, dossier: &mut Dossier, entry: &Entry) -> Result<()> {
        let id = dossier.job_id();
        let (signature, source) = entry.origin.signature_and_source();
        let signature = Some(signature).filter(|it| *it != Signature::Sent);
        dossier.submission =
            entry.submission(id).zip(signature).map(|(message, signature)| Signed { message, signature });
        dossier.source = source;
        dossier.acknowledgement = entry.signed_acknowledgement(id);
        dossier.work = Some(self.open_entry(id, entry).await?.1);
        dossier.verdict.clone_from(&entry.verdict);
        dossier.evidence = self.grading(entry).await?.map(|grading| grading.evidence);
        if let Some(run) = &entry.run {
            let RunBlob { extract, keys, vouched } = self.open_run(id, run).await?;
            let lot = entry.draw().and_then(|draw| Some(draw.cast.as_ref()?.lot));
            match vouched {
                None => dossier.keys = Some(keys),
                Some((evidence, signature)) => {
                    let signature = signature.bytes().clone();
                    dossier.claim = Some(Claimed { evidence, extract, keys, signature, lot });
                }
            }
        }
        Ok(())
    }

    pub(super) async fn arbiters_file(&self, caller: Address, id: B256) -> Result<JobFile> {
        let file = Some(self.file_for(caller, id).await?).filter(|file| file.arbiters().contains(&caller));
        file.ok_or_else(|| only("the panel's members, once a case is open,", "read what is disclosed"))
    }
}

/// Into a file with no name. `folder` holds the package, and is gone afterwards.
async fn write(dossier: Dossier, folder: TempDir, sealed_to: Option<Vec<SealingKey>>) -> Result<File> {
    let write = move || {
        let path = folder.path().join("dossier");
        match dossier.write(&path, sealed_to.as_deref()) {
            Ok(()) => Ok(File::open(path)?),
            Err(DossierError::Io(error)) => Err(error.into()),
            Err(error) => Err(DeskError::Damaged(error.to_string())),
        }
    };
    tokio::task::spawn_blocking(write).await.map_err(std::io::Error::other)?
}
