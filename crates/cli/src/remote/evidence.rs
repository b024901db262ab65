//! What is kept of a job that has an arbiter, so that its case can be made with the node gone or hostile.

use std::fs;
use std::path::{Path, PathBuf};

use alloy::primitives::{B256, hex};
use holdback_api::{Claim, Job, Role};
use holdback_client::{Client, Error, SealedWork};
use holdback_harness::files;
use holdback_protocol::escrow::{Acknowledgement, Panel, Submission};
use holdback_protocol::receipt::{self, Receipt, Signed};
use holdback_protocol::sealed::{Envelope, SealingKey};
use holdback_protocol::spec::Spec;
use holdback_protocol::trajectory::KeyBox;
use serde::{Deserialize, Serialize};

use super::disk::{files_in, load, save, unusable, write, write_from};
use super::saved::job_folder;
use crate::terminal;

const RUN: &str = "run.json";

/// Whom evidence is sealed to.
#[derive(Serialize, Deserialize)]
pub struct Readers {
    pub panel: Panel,
    pub verifier: Option<SealingKey>,
}

impl Readers {
    pub fn members(&self) -> Vec<SealingKey> {
        self.panel.members.iter().map(|member| member.sealing_key).collect()
    }
}

/// Work that a provider has sent, or tried to.
#[derive(Clone, Serialize, Deserialize)]
pub struct SavedWork {
    /// Its SHA-256.
    pub content: B256,
    /// None for work that came only with a hold.
    pub submission: Option<Signed<Submission>>,
    pub is_held: bool,
}

/// The recorded run behind a provider's work.
#[derive(Serialize, Deserialize)]
pub struct SavedRun {
    /// The work's SHA-256.
    pub content: B256,
    pub keys: KeyBox,
    /// None if the node made the run.
    pub claim: Option<Claim>,
}

/// One job's folder.
pub struct Evidence(PathBuf);

impl Evidence {
    pub fn of(id: B256) -> anyhow::Result<Self> {
        job_folder(id).map(Self)
    }

    /// Saves the panel and the spec of a party's job. A node that keeps them back stops no other command.
    pub async fn keep(client: &Client, job: &Job) -> anyhow::Result<()> {
        let evidence = Self::of(job.id)?;
        let lacking =
            |what: &str, error: Error| terminal::note(&format!("The job's {what} was not saved: {error}"));
        if evidence.readers()?.is_none() {
            match client.panel(job.terms.arbiter).await {
                Ok(panel) => {
                    evidence.keep_readers(&Readers { panel, verifier: Some(client.node().sealing_key) })?
                }
                Err(error) => lacking("panel", error),
            }
        }
        let is_party = job.roles.iter().any(|role| matches!(role, Role::Buyer | Role::Provider));
        if is_party && job.task.is_some() && !job.steps.is_empty() && evidence.spec()?.is_none() {
            match client.spec(job.id).await {
                Ok(spec) => save(&evidence.0.join("spec.json"), &spec)?,
                Err(error) => lacking("spec", error),
            }
        }
        Ok(())
    }

    pub fn readers(&self) -> anyhow::Result<Option<Readers>> {
        load(&self.0.join("panel.json"))
    }

    pub fn keep_readers(&self, readers: &Readers) -> anyhow::Result<()> {
        save(&self.0.join("panel.json"), readers)
    }

    pub fn spec(&self) -> anyhow::Result<Option<Spec>> {
        load(&self.0.join("spec.json"))
    }

    pub fn base(&self) -> Option<PathBuf> {
        Some(self.0.join("base.package")).filter(|path| path.exists())
    }

    /// The first one stays: a node could hand out another once it is accused.
    pub fn keep_base(&self, package: &Path) -> anyhow::Result<()> {
        if self.base().is_some() {
            return Ok(());
        }
        write_from(&self.0.join("base.package"), fs::File::open(package)?)
    }

    /// The newest that was saved, if it verifies.
    pub fn receipt(&self) -> Option<Receipt> {
        Some(receipt::verify(&fs::read(self.0.join("receipt.json")).ok()?).ok()?.receipt)
    }

    pub fn keep_receipt(&self, file: &[u8]) -> anyhow::Result<()> {
        write(&self.0.join("receipt.json"), file)
    }

    pub fn grounds(&self) -> anyhow::Result<Option<String>> {
        load(&self.0.join("grounds.json"))
    }

    pub fn keep_grounds(&self, grounds: &str) -> anyhow::Result<()> {
        save(&self.0.join("grounds.json"), &grounds)
    }

    /// Oldest first.
    pub fn works(&self) -> anyhow::Result<Vec<SavedWork>> {
        Ok(load(&self.0.join("work.json"))?.unwrap_or_default())
    }

    /// Saves work before it is sent. Sent again it keeps its first envelope, which the buyer may hold already.
    pub fn keep_submission(&self, sealed: SealedWork, work: &[u8]) -> anyhow::Result<SealedWork> {
        let SealedWork { submission, mut envelope } = sealed;
        let content = submission.message.content;
        if self.works()?.iter().any(|saved| saved.content == content) {
            envelope = self.bytes_of(content)?.1;
        }
        self.keep_bytes(content, work, &envelope)?;
        self.note(SavedWork { content, submission: Some(submission.clone()), is_held: false })?;
        Ok(SealedWork { submission, envelope })
    }

    pub fn keep_bytes(&self, content: B256, work: &[u8], envelope: &Envelope) -> anyhow::Result<()> {
        write(&self.work_path(content, "patch"), work)?;
        write(&self.work_path(content, "envelope"), &envelope.to_bytes())
    }

    /// Saves work with its claim, before either is sent.
    pub fn keep_claim(
        &self,
        sealed: &SealedWork,
        work: &[u8],
        claim: &Claim,
        body: &Path,
    ) -> anyhow::Result<()> {
        let content = sealed.submission.message.content;
        self.forget_claim();
        self.keep_bytes(content, work, &sealed.envelope)?;
        self.note(SavedWork { content, submission: Some(sealed.submission.clone()), is_held: false })?;
        self.keep_run(&SavedRun { content, keys: claim.keys.clone(), claim: Some(claim.clone()) }, body)
    }

    /// What [`Self::keep_claim`] saved.
    pub fn claimed(&self) -> anyhow::Result<Option<(SealedWork, Claim)>> {
        let Some((SavedRun { content, claim: Some(claim), .. }, _)) = self.run()? else { return Ok(None) };
        let submission =
            self.works()?.into_iter().find(|work| work.content == content).and_then(|it| it.submission);
        let envelope = self.bytes_of(content)?.1;
        Ok(submission.map(|submission| (SealedWork { submission, envelope }, claim)))
    }

    pub fn forget_claim(&self) {
        let _ = fs::remove_file(self.0.join(RUN));
    }

    pub fn keep_run(&self, run: &SavedRun, body: &Path) -> anyhow::Result<()> {
        write_from(&self.0.join(files::BODY), fs::File::open(body)?)?;
        save(&self.0.join(RUN), run)
    }

    /// The newest, with the file of its body.
    pub fn run(&self) -> anyhow::Result<Option<(SavedRun, PathBuf)>> {
        Ok(load(&self.0.join(RUN))?.map(|run| (run, self.0.join(files::BODY))))
    }

    /// Makes `newest` the last of the list, and the only one that may be held.
    pub fn note(&self, newest: SavedWork) -> anyhow::Result<()> {
        let others = self.works()?.into_iter().filter(|other| other.content != newest.content);
        let mut works: Vec<_> = others.map(|other| SavedWork { is_held: false, ..other }).collect();
        works.push(newest);
        save(&self.0.join("work.json"), &works)
    }

    /// The work, and its envelope.
    pub fn bytes_of(&self, content: B256) -> anyhow::Result<(Vec<u8>, Envelope)> {
        let read = |path: PathBuf| fs::read(&path).map_err(|error| unusable(&path, error));
        let envelope = Envelope::from_bytes(&read(self.work_path(content, "envelope"))?)?;
        Ok((read(self.work_path(content, "patch"))?, envelope))
    }

    /// Oldest first.
    pub fn acknowledgements(&self) -> anyhow::Result<Vec<Signed<Acknowledgement>>> {
        let is_one = |path: &PathBuf| {
            path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("acknowledgement-"))
        };
        let mut all: Vec<Signed<Acknowledgement>> = Vec::new();
        for path in files_in(&self.0).filter(is_one) {
            all.extend(load::<Option<_>>(&path)?.flatten());
        }
        all.sort_by_key(|signed| (signed.message.round, signed.message.attempt));
        Ok(all)
    }

    fn work_path(&self, content: B256, extension: &str) -> PathBuf {
        self.0.join(format!("work-{}.{extension}", hex::encode(content)))
    }
}
