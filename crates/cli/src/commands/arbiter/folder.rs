//! What a member keeps of one case, laid out for a person to read.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use alloy::primitives::{B256, hex};
use holdback_harness::files::{BODY, EXTRACT, KEY, PATCH, SUMMARY};
use holdback_jobs::examination::{Conclusion, Examined, Findings};
use holdback_protocol::digest::canonical_json;
use holdback_protocol::escrow::{Panel, Terms};
use holdback_protocol::sealed::{Envelope, SealingKey, seal};
use serde::{Deserialize, Serialize};

use crate::options::home;
use crate::remote::disk;
use crate::terminal::write_file;

const TERMS: &str = "terms.json";
const FINDINGS: &str = "findings.json";
const SEALED: &str = "work.sealed";
const TASK: &str = "task";

pub struct Folder(pub PathBuf);

/// The last examination.
#[derive(Serialize, Deserialize)]
pub struct Report {
    pub conclusion: Conclusion,
    pub findings: Findings,
    /// What the dossiers say is the buyer's key.
    pub delivery_keys: Vec<SealingKey>,
}

impl Folder {
    pub fn of(id: B256) -> anyhow::Result<Self> {
        Ok(Self(home()?.join("cases").join(hex::encode(id))))
    }

    pub fn ids() -> anyhow::Result<Vec<B256>> {
        let folders = fs::read_dir(home()?.join("cases")).into_iter().flatten().flatten();
        Ok(folders.filter_map(|folder| folder.file_name().to_str()?.parse().ok()).collect())
    }

    /// Only one examination at a time writes here.
    pub fn lock(&self) -> anyhow::Result<File> {
        disk::lock(&self.0.join("lock"), "Another `holdback arbiter examine` is at work on this case")
    }

    pub fn keep_terms(&self, terms: &Terms) -> anyhow::Result<()> {
        disk::save(&self.0.join(TERMS), terms)
    }

    pub fn terms(&self) -> anyhow::Result<Option<Terms>> {
        disk::load(&self.0.join(TERMS))
    }

    pub fn report(&self) -> anyhow::Result<Option<Report>> {
        disk::load(&self.0.join(FINDINGS))
    }

    /// The work, sealed to the panel.
    pub fn envelope(&self) -> Option<Envelope> {
        Envelope::from_bytes(&fs::read(self.0.join(SEALED)).ok()?).ok()
    }

    /// Replaces the last examination. Returns the names that it wrote.
    pub fn keep(
        &self,
        examined: &Examined,
        report: &Report,
        panel: &Panel,
    ) -> anyhow::Result<Vec<&'static str>> {
        let keys: Vec<_> =
            panel.members.iter().map(|member| member.sealing_key).filter(SealingKey::is_usable).collect();
        // With no randomness every member makes the same bytes, and so can check the key in another's ruling. It lets
        // one confirm a guess of the whole work, as its digest on the chain does already.
        let sealed_anew = || seal(examined.work.as_ref()?, report.findings.job, &keys, [0; 32]).ok();
        let statements =
            report.findings.statements.iter().map(|it| format!("From {}:\n\n{}\n\n", it.dossier, it.text));
        let body = examined.body.as_ref();
        let files = [
            (PATCH, examined.work.clone()),
            (
                "statements.txt",
                Some(statements.collect::<String>().into_bytes()).filter(|text| !text.is_empty()),
            ),
            ("replay.log", Some(examined.log.clone().into_bytes()).filter(|log| !log.is_empty())),
            ("spec.json", examined.spec.as_ref().map(serde_json::to_vec_pretty).transpose()?),
            ("evidence.json", examined.evidence.as_ref().map(serde_json::to_vec_pretty).transpose()?),
            ("claimed-evidence.json", examined.claimed.as_ref().map(serde_json::to_vec_pretty).transpose()?),
            (KEY, body.map(|body| body.key.to_file().into_bytes())),
            (SUMMARY, body.map(|body| canonical_json(&body.extract.seal))),
            (EXTRACT, body.map(|body| canonical_json(&body.extract))),
            (SEALED, examined.envelope.clone().or_else(sealed_anew).map(|envelope| envelope.to_bytes())),
        ];
        let mut written = vec![FINDINGS];
        // First, so that no findings lie beside another examination's files.
        remove(&self.0.join(FINDINGS));
        for (name, content) in files {
            remove(&self.0.join(name));
            if let Some(content) = content {
                write_file(&self.0.join(name), &content)?;
                written.push(name);
            }
        }
        for (name, scratch) in [(TASK, examined.task.as_ref()), (BODY, body.map(|body| &body.file))] {
            remove(&self.0.join(name));
            if scratch.is_some_and(|path| fs::rename(path, self.0.join(name)).is_ok()) {
                written.push(name);
            }
        }
        disk::save(&self.0.join(FINDINGS), report).map(|()| written)
    }
}

fn remove(path: &Path) {
    let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
}
