//! `holdback job disclose`: one party's evidence, made from what is saved here and sealed to the arbiter.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use alloy::primitives::B256;
use anyhow::Context;
use holdback_api::Claim;
use holdback_client::{Error, Wallet, delivery_key};
use holdback_grader::{Project, package};
use holdback_jobs::dossier::{Claimed, Dossier};
use serde_json::json;

use super::disputing::statement;
use super::find;
use crate::layout::row;
use crate::remote::Access;
use crate::remote::evidence::{Evidence, SavedRun, SavedWork};
use crate::remote::ids::{Prefix, short};
use crate::remote::saved::SavedJob;
use crate::terminal::{self, hinted};

/// Show the arbiter your side of a case
///
/// A provider's dossier holds the base, its work, any trajectory and the verifier's acknowledgement; a buyer's the
/// whole task, with hidden tests and reference. Only the panel's members can read it.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback job disclose 7c1e --statement 'The node took the work and never graded it'
  holdback job disclose 7c1e --out case.dossier")]
pub struct Arguments {
    /// The job's id
    job: Prefix,
    /// Write it here, for you to send to the members, and use no node
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Your own words, for a person
    #[arg(long, value_name = "TEXT", value_parser = statement)]
    statement: Option<String>,
}

pub async fn run(arguments: &Arguments, access: &Access) -> anyhow::Result<ExitCode> {
    let wallet = access.open_wallet()?;
    let (id, client) = match (&arguments.out, arguments.job.whole()) {
        (Some(_), Some(id)) => (id, None),
        (Some(_), None) => {
            (arguments.job.among(SavedJob::ids()?, "job that is saved here", "Check HOLDBACK_HOME")?, None)
        }
        (None, _) => {
            let client = access.connect_as(wallet.clone()).await?;
            (find::job(&client, &arguments.job).await?.id, Some(client))
        }
    };
    let (saved, evidence) = (SavedJob::load(id)?, Evidence::of(id)?);
    if saved.as_ref().is_some_and(|saved| !saved.terms.is_disputable()) {
        return Err(Error::NoArbiter.into());
    }
    let (saved, readers) = saved.zip(evidence.readers()?).ok_or_else(|| {
        let hint = "Use the HOLDBACK_HOME with which you posted, took or challenged it";
        hinted("nothing_saved", format!("Nothing of job {} is saved here to disclose", short(id)), hint)
    })?;
    let scratch = tempfile::tempdir()?;
    let mut dossier = compile(saved, &evidence, &wallet, scratch.path())?;
    let words: Vec<String> = evidence.grounds()?.into_iter().chain(arguments.statement.clone()).collect();
    dossier.statement = words.join("\n\n");

    let file = arguments.out.clone().unwrap_or_else(|| scratch.path().join("dossier"));
    terminal::write_file(&file, &[])?;
    dossier
        .write(&file, Some(&readers.members()))
        .with_context(|| format!("Could not write {}", file.display()))?;
    let parts = parts(&dossier);
    let listed = if parts.is_empty() {
        "only the terms; --statement adds your words".into()
    } else {
        parts.join(", ")
    };
    let text = row("Job", id) + &row("Holds", listed);
    let Some(client) = client else {
        let members = readers.panel.members.iter().map(|member| row("Send it to", member.address));
        let text = text + &row("Dossier", file.display()) + &members.collect::<String>();
        return access
            .report(&json!({ "job": id, "parts": parts, "dossier": file.to_string_lossy() }), &text);
    };
    terminal::progress("Sending the dossier");
    let disclosure = client.disclose(id, &file).await?;
    let kept = format!(
        "number {}. If the node is the accused, send --out FILE to the members too",
        disclosure.number
    );
    access.report(
        &json!({ "job": id, "parts": parts, "disclosure": disclosure }),
        &(text + &row("Disclosure", kept)),
    )
}

fn compile(saved: SavedJob, evidence: &Evidence, wallet: &Wallet, scratch: &Path) -> anyhow::Result<Dossier> {
    let mut dossier = Dossier::new(saved.deployed.deployment, saved.terms);
    (dossier.spec, dossier.package) = (evidence.spec()?, evidence.base());
    if let Some(task) = &saved.task {
        dossier.delivery_key = Some(delivery_key(wallet, dossier.job_id()));
        match pack(Path::new(task), &dossier, scratch) {
            Ok(package) => dossier.package = Some(package),
            Err(error) => terminal::warning(&format!("The task at {task} is left out: {error}")),
        }
    }
    let (acknowledgements, works) = (evidence.acknowledgements()?, evidence.works()?);
    let acknowledged = acknowledgements.last().map(|signed| signed.message.content);
    let Some(SavedWork { content, submission, .. }) = at_issue(works, acknowledged) else {
        return Ok(dossier);
    };
    let (work, envelope) = evidence.bytes_of(content)?;
    (dossier.work, dossier.envelope, dossier.submission) =
        (Some(work), Some(envelope.to_bytes()), submission);
    dossier.acknowledgement = acknowledgements.into_iter().rfind(|signed| signed.message.content == content);
    if let Some((SavedRun { keys, claim, .. }, body)) =
        evidence.run()?.filter(|(run, _)| run.content == content)
    {
        dossier.claim = claim.map(|Claim { evidence, extract, keys, signature, .. }| Claimed {
            evidence,
            extract,
            keys,
            signature,
            lot: None,
        });
        (dossier.keys, dossier.trajectory) = (Some(keys).filter(|_| dossier.claim.is_none()), Some(body));
    }
    if let Some(receipt) = evidence.receipt()
        && let Some(attempt) = receipt.attempt.as_ref().filter(|it| it.verdict.message.submission == content)
    {
        (dossier.verdict, dossier.evidence) = (Some(attempt.verdict.clone()), receipt.evidence().cloned());
    }
    Ok(dossier)
}

/// The work that is held, or else the newest that the verifier took.
fn at_issue(works: Vec<SavedWork>, acknowledged: Option<B256>) -> Option<SavedWork> {
    works.into_iter().max_by_key(|work| (work.is_held, Some(work.content) == acknowledged))
}

/// The buyer's whole task, if its files are still those that the terms pin.
fn pack(task: &Path, dossier: &Dossier, scratch: &Path) -> anyhow::Result<PathBuf> {
    let spec = dossier.spec.as_ref().context("the job's spec was never saved")?;
    let (project, file) = (Project::open_at(task, &spec.base.commit)?, scratch.join("package"));
    if let Some(difference) = project.differs_from(spec) {
        anyhow::bail!("it has changed since it was posted: {difference}");
    }
    package::pack(&project, &file)?;
    Ok(file)
}

fn parts(dossier: &Dossier) -> Vec<&'static str> {
    let parts = [
        ("spec", dossier.spec.is_some()),
        ("task", dossier.package.is_some()),
        ("work", dossier.work.is_some()),
        ("acknowledgement", dossier.acknowledgement.is_some()),
        ("verdict", dossier.verdict.is_some()),
        ("claim", dossier.claim.is_some()),
        ("trajectory", dossier.trajectory.is_some()),
        ("statement", !dossier.statement.is_empty()),
    ];
    parts.into_iter().filter(|(_, is_there)| *is_there).map(|(name, _)| name).collect()
}
