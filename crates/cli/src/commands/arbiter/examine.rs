//! `holdback arbiter examine`: gathers a case's dossiers, replays its grading, and proposes a ruling.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use alloy::primitives::B256;
use holdback_client::Client;
use holdback_jobs::dossier::{Dossier, DossierError};
use holdback_jobs::examination::{Conclusion, Examination, Exhibit, Record, conclude};
use holdback_protocol::sealed::SealingSecret;
use serde_json::json;

use super::folder::{Folder, Report};
use super::{cases, report, sealing_secret};
use crate::commands::exit_code;
use crate::remote::ids::{Prefix, short};
use crate::remote::replays::{self, Replaying};
use crate::remote::{Access, Direct, NODE_PATIENCE, is_refusal};
use crate::terminal::{self, hinted};

/// Three from each party and from the challenger, and room for a buyer's delegate.
const DISCLOSURES_MAX: usize = 16;

/// Replay a case on this machine, and propose a ruling or say what a person must decide
///
/// It fetches the dossiers that the node has, if it answers, and believes only what hashes back to the chain. It
/// signs nothing. Exits 0 with a proposal, and 1 when a person must decide or evidence is awaited.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback arbiter examine 7c1e --rpc-url https://mainnet.base.org
  holdback arbiter examine 7c1e --rpc-url https://mainnet.base.org --dossier provider.dossier")]
pub struct Arguments {
    /// The job's id
    job: Prefix,
    /// A dossier that a party sent you itself
    #[arg(long = "dossier", value_name = "FILE", num_args = 1..)]
    dossiers: Vec<PathBuf>,
    #[command(flatten)]
    replaying: Replaying,
    #[command(flatten)]
    direct: Direct,
}

/// The dossiers of one case.
struct Gathering<'a> {
    secret: &'a SealingSecret,
    scratch: &'a Path,
    exhibits: Vec<Exhibit>,
    unread: Vec<String>,
}

pub async fn run(arguments: &Arguments, access: &Access) -> anyhow::Result<ExitCode> {
    let wallet = access.open_wallet()?;
    let client = match access.connect_as(wallet.clone()).await {
        Ok(client) => Some(client.with_patience(NODE_PATIENCE)),
        Err(error) if arguments.direct.is_chosen() => {
            terminal::note(&format!("Going on without the node: {error}"));
            None
        }
        Err(error) => return Err(error),
    };
    let chain = replays::chain(access, &arguments.direct, client.as_ref(), None).await?;
    let id = cases::find(&arguments.job, client.as_ref()).await?;
    let terms = cases::terms_on(&chain, id).await?;
    cases::require_open(id, chain.case(&terms).await?, chain.now().await?)?;
    let record = Record::read(chain.provider(), chain.deployed(), &terms).await;
    let record =
        record.map_err(holdback_client::Error::from)?.ok_or_else(|| anyhow::anyhow!("The case has gone"))?;

    let secret = sealing_secret(&wallet);
    if !record.panel.members.iter().any(|member| member.sealing_key == secret.public()) {
        let problem = format!("{} does not sit on the panel of job {}", wallet.address(), short(id));
        return Err(hinted("not_a_member", problem, "Use the --wallet that made your card"));
    }
    let folder = Folder::of(id)?;
    folder.keep_terms(&terms)?;
    let (_lock, scratch) = (folder.lock()?, replays::scratch_in(&folder.0)?);
    let mut gathering =
        Gathering { secret: &secret, scratch: scratch.path(), exhibits: Vec::new(), unread: Vec::new() };
    // Another node's word says nothing of this verifier.
    let is_verifiers = |client: &Client| {
        client.node().verifier == terms.verifier && client.deployment() == chain.deployment()
    };
    let has_verifier_answered = match client.filter(is_verifiers) {
        Some(client) => {
            terminal::progress("Fetching the dossiers");
            gathering.ask(&client, id).await
        }
        None => false,
    };
    for file in &arguments.dossiers {
        gathering.read(file.display().to_string(), file).map_err(|error| {
            let hint = "Have the party write it again with `holdback job disclose --out FILE`";
            hinted("dossier_invalid", format!("Could not use {}: {error}", file.display()), hint)
        })?;
    }

    terminal::progress("Replaying the grading");
    let examination = Examination {
        record: &record,
        exhibits: &gathering.exhibits,
        has_verifier_answered,
        secret: Some(&secret),
        effort: arguments.replaying.effort(false),
        examiner: &replays::examiner(access)?,
        scratch: scratch.path(),
    };
    let examined = examination.run(chain.provider()).await?;
    let mut findings = examined.findings.clone();
    findings.set_aside.extend(gathering.unread);
    let found =
        Report { conclusion: conclude(&findings), findings, delivery_keys: examined.delivery_keys.clone() };
    let files = folder.keep(&examined, &found, &record.panel)?;

    let value = json!({
        "job": id, "conclusion": found.conclusion, "findings": found.findings,
        "evidence_due": record.evidence_due(), "folder": folder.0.to_string_lossy(), "files": files,
    });
    access.report(&value, &report::examination(&record, &found, &folder.0, &files))?;
    Ok(exit_code(matches!(found.conclusion, Conclusion::Proposed { .. })))
}

impl Gathering<'_> {
    fn read(&mut self, name: String, file: &Path) -> Result<(), DossierError> {
        let dossier = Dossier::read(file, Some(self.secret), self.scratch)?;
        self.exhibits.push(Exhibit { name, dossier });
        Ok(())
    }

    /// Returns whether all that the node has to say has arrived.
    async fn ask(&mut self, client: &Client, id: B256) -> bool {
        let file = self.scratch.join("download");
        let fetched = client.dossier(id, false, &file).await;
        let mut is_whole = self.take("the verifier's dossier".into(), fetched, &file);
        match client.disclosures(id).await {
            Ok(mut disclosures) => {
                disclosures.sort_by_key(|disclosure| disclosure.number);
                for disclosure in disclosures.into_iter().take(DISCLOSURES_MAX) {
                    let fetched = client.disclosure(id, disclosure.number, &file).await;
                    let name = format!(
                        "disclosure {}, which the node says is by {}",
                        disclosure.number, disclosure.by
                    );
                    is_whole &= self.take(name, fetched, &file);
                }
            }
            Err(error) => is_whole &= self.take("the list of disclosures".into(), Err(error), &file),
        }
        is_whole
    }

    /// Returns false if it may be this machine's fault that the dossier is unread.
    fn take(&mut self, name: String, fetched: Result<(), holdback_client::Error>, file: &Path) -> bool {
        let (problem, is_theirs) = match fetched.map(|()| self.read(name.clone(), file)) {
            Ok(Ok(())) => return true,
            Ok(Err(error)) => (error.to_string(), error.is_the_writers_fault()),
            Err(error) => (error.to_string(), is_refusal(&error)),
        };
        self.unread.push(format!("{name}: {problem}"));
        is_theirs
    }
}
