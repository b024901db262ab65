//! `holdback job collect`: saves the work that a job has bought.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use alloy::primitives::B256;
use anyhow::Context;
use holdback_api::{Case, Job, Role};
use holdback_client::{CheckedReceipt, Client, Error, open_with_key};
use holdback_grader::Project;
use holdback_harness::files;
use holdback_protocol::digest::{Digest, canonical_json};
use holdback_protocol::escrow::{State, Subject};
use holdback_protocol::receipt;
use holdback_protocol::sealed::{Envelope, SealError};
use serde_json::json;

use super::collected::{Part, RECEIPT, write_parts};
use super::dispute::Dispute;
use super::{find, recorded};
use crate::commands::REFUSED;
use crate::remote::ids::{Prefix, short};
use crate::remote::saved::{self, SavedJob};
use crate::remote::{Access, Direct};
use crate::terminal::{self, hinted};
use crate::typed::utc;

/// Save the work that you paid for, and its receipt
///
/// For a document it writes result.txt or result.json. It always writes graded.patch, for `git apply` on the base; left-out.patch, if the provider also changed files that steer the
/// tests; submitted.patch, as the provider sent it; receipt.json, with its proof from the node's log; and, if the
/// work's run was recorded, its trajectory. It exits 1 if that is not the one that the receipt names. With --rpc-url
/// it writes submitted.patch, from a ciphertext that `watch` or `show` saved and the key on the chain.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback job collect 7c1e --out work
  holdback job collect 7c1e --rpc-url https://mainnet.base.org")]
pub struct Collect {
    /// The job's id
    job: Prefix,
    /// The folder to write to [default: work-ID]
    #[arg(long, short, value_name = "FOLDER")]
    out: Option<PathBuf>,
    /// With --rpc-url: the sealed work, from the arbiter or the provider, if none was saved here
    #[arg(long, value_name = "FILE", requires = "rpc_url")]
    sealed: Option<PathBuf>,
    #[command(flatten)]
    direct: Direct,
}

pub async fn collect(arguments: &Collect, access: &Access) -> anyhow::Result<ExitCode> {
    let ((id, parts), receipt) = match arguments.direct.is_chosen() {
        true => (from_chain(arguments, access).await?, None),
        false => {
            let client = access.connect().await?;
            let (receipt, parts) = from_node(arguments, &client).await?;
            ((receipt.job_id, parts), Some((client, receipt)))
        }
    };
    let folder = arguments.out.clone().unwrap_or_else(|| format!("work-{}", short(id)).into());
    let mut value = json!({ "job": id });
    let mut text = write_parts(&folder, parts, &mut value)?;
    if let Some((client, receipt)) = receipt {
        text +=
            &super::parts::save(&client, holdback_client::Commission::Job(id), &folder, &mut value).await?;
        let (proof, words) = access.save_proof(&client, &receipt, &folder.join(RECEIPT)).await?;
        (value["proof"], text) = (proof, text + &words);
        match trajectory(&client, &receipt, &folder).await? {
            Some(Ok(())) => {
                let body = folder.join(files::BODY);
                value["trajectory"] = json!(body.to_string_lossy());
                text = format!(
                    "{}\n{}\n  All that the run did, with its key. It is the run that the receipt names: see `holdback trajectory show`",
                    text.trim_end(),
                    body.display()
                );
            }
            Some(Err(problem)) => {
                let recourse = client.job(id).await?.challengeable_until.map(|end| {
                    format!(
                        ". That is grounds for `holdback job challenge {}`, until {}",
                        short(id),
                        utc(end)
                    )
                });
                value["trajectory_problem"] = json!(problem);
                access.report(&value, &text)?;
                terminal::warning(&format!(
                    "The trajectory was not delivered: {problem}{}",
                    recourse.unwrap_or_default()
                ));
                return Ok(ExitCode::from(REFUSED));
            }
            None => {}
        }
    }
    access.report(&value, &text)
}

/// None if the work has no trajectory, or this wallet no key to the work.
async fn trajectory(
    client: &Client,
    receipt: &receipt::Receipt,
    folder: &Path,
) -> anyhow::Result<Option<Result<(), String>>> {
    let (id, Some(recorded)) = (receipt.job_id, receipt.recorded()) else { return Ok(None) };
    let of_pass = receipt.attempt.as_ref().map(|attempt| &attempt.verdict.message.wrappedKey);
    let of_ruling = match &receipt.settlement.cause {
        receipt::Cause::Ruling { ruling, .. } => Some(&ruling.wrappedKey),
        _ => None,
    };
    let Some(work) =
        of_pass.into_iter().chain(of_ruling).find_map(|wrapped| client.work_key(id, wrapped).ok())
    else {
        terminal::note(
            "The trajectory opens only after a pass or a ruling that pays, for the wallet that posted the job",
        );
        return Ok(None);
    };
    Ok(Some(recorded::fetch(client, id, &recorded.extract.seal, Some(&work), folder).await?.map(drop)))
}

async fn from_node(arguments: &Collect, client: &Client) -> anyhow::Result<(receipt::Receipt, Vec<Part>)> {
    let job = find::job(client, &arguments.job).await?;
    let award = check_is_bought(job.state, job.case.as_ref())?;
    let (work, CheckedReceipt { file, verified, .. }) =
        (client.work(job.id).await?, client.receipt(job.id, None).await?);
    let submitted = match award {
        Some(case) => awarded(client, job.id, work.submission, case, &verified.receipt).await?,
        None => decrypt(client, &job, work.submission, &verified.receipt).await?,
    };
    // The evidence in a hold's receipt is of other work.
    let is_graded = award.is_none_or(|case| case.subject != Subject::Hold);
    let derived = is_graded.then(|| derive(job.id, &submitted, &verified.receipt)).flatten();
    let (graded, left_out) = derived.unwrap_or_else(|| {
        terminal::note(
            "The patches rest on the node's word: only a pass, with its task and wallet here, can be checked",
        );
        (work.patch.to_vec(), work.left_out.to_vec())
    });
    let has_passed = verified.receipt.attempt.as_ref().is_some_and(|attempt| attempt.verdict.message.passed);
    let about = if has_passed {
        Part::PASSED
    } else if award.is_some() {
        "What the arbiter had you pay for. The verifier has not passed it"
    } else {
        "What you approved. It has not passed"
    };
    let evidence = verified.receipt.evidence().filter(|_| is_graded);
    let result = Part::result(&verified.receipt.spec, evidence, &[&graded, &submitted]);
    let parts = [
        Part::graded(about, graded),
        Part::left_out(left_out),
        Part::submitted(submitted),
        Part {
            key: "summary",
            name: files::SUMMARY,
            about: "The totals of the run that made the work, signed",
            content: verified
                .receipt
                .recorded()
                .map(|it| canonical_json(&it.extract.seal))
                .unwrap_or_default(),
        },
        Part::receipt(file),
    ];
    Ok((verified.receipt, result.into_iter().chain(parts).collect()))
}

/// Returns the case, if it was its ruling and no pass that bought the work.
fn check_is_bought(state: State, case: Option<&Case>) -> anyhow::Result<Option<&Case>> {
    match case {
        Some(case) if case.denies_payment() => {
            let problem = "The job's case gave the buyer the price back, so it has bought no work";
            Err(hinted("wrong_state", problem, "See how it ended with `holdback job show`"))
        }
        Some(case) if case.subject == Subject::Pass => Ok(None),
        _ if matches!(state, State::Passed | State::Paid) => Ok(case),
        _ => Err(Error::WrongState { state, consequence: "it has bought no work" }.into()),
    }
}

/// The bytes that a ruling paid for: those that were held, or that the overturned verdict names.
async fn awarded(
    client: &Client,
    id: B256,
    number: u32,
    case: &Case,
    receipt: &receipt::Receipt,
) -> anyhow::Result<Vec<u8>> {
    let failed = receipt.attempt.as_ref().map(|attempt| attempt.verdict.message.submission);
    let disputed = if case.subject == Subject::Hold { Some(case.grounds) } else { failed };
    let work = client.patch(id, number).await?;
    if disputed != Some(Digest::of(&work).0.into()) {
        return Err(Error::Untrusted("the work is not the work that was ruled on".into()).into());
    }
    Ok(work)
}

/// The bytes that passed. Empty if no key came to this wallet: after an approval, or if another posted the job.
async fn decrypt(
    client: &Client,
    job: &Job,
    number: u32,
    receipt: &receipt::Receipt,
) -> anyhow::Result<Vec<u8>> {
    let pass =
        receipt.attempt.as_ref().map(|attempt| &attempt.verdict.message).filter(|verdict| verdict.passed);
    let poster = receipt.consent.agents().first().copied().unwrap_or(job.terms.buyer);
    let Some(pass) = pass.filter(|_| job.roles.contains(&Role::Buyer) && poster == client.address()) else {
        return Ok(Vec::new());
    };
    match client.open_paid_work(&client.envelope(job.id, number).await?, pass) {
        // Another program may have posted the job, with a delivery key of its own.
        Err(Error::Seal(SealError::WrappedKey)) => Ok(Vec::new()),
        opened => Ok(opened?),
    }
}

/// The graded and the left-out changes, made here from the signed work, its evidence and the buyer's own base.
fn derive(id: B256, submitted: &[u8], receipt: &receipt::Receipt) -> Option<(Vec<u8>, Vec<u8>)> {
    let task = SavedJob::load(id).ok()??.task.filter(|_| !submitted.is_empty())?;
    let project = Project::open_at(Path::new(&task), &receipt.spec.base.commit).ok()?;
    let left_out = receipt.evidence()?.changes.iter().filter(|change| change.left_out);
    let delivered =
        project.deliver(submitted, &left_out.map(|change| change.path.clone()).collect::<Vec<_>>()).ok()?;
    Some((delivered.patch, delivered.left_out))
}

async fn from_chain(arguments: &Collect, access: &Access) -> anyhow::Result<(B256, Vec<Part>)> {
    let wallet = access.open_wallet()?;
    let (id, chain) = arguments.direct.connect_for(access, &arguments.job, None).await?;
    let job = Dispute::on_chain(&chain, id).await?;
    let key = match check_is_bought(job.state, job.case.as_ref())? {
        None => chain.delivered_key(id).await?,
        Some(_) => chain.ruling(&job.terms).await?.map(|ruling| ruling.wrappedKey).unwrap_or_default(),
    };
    if key.is_empty() {
        let hint = "The panel's members have the work. Ask them for it, or collect it through the node";
        return Err(hinted("key_missing", "The ruling carries no key to the work", hint));
    }
    for file in arguments.sealed.iter().cloned().chain(saved::ciphertexts(id)?) {
        let bytes = std::fs::read(&file).with_context(|| format!("Could not read {}", file.display()))?;
        let envelope = match Envelope::from_bytes(&bytes) {
            Ok(envelope) => envelope,
            Err(error) if arguments.sealed.as_ref() == Some(&file) => {
                let hint = "Give the .sealed file that `holdback arbiter rule` wrote, copied byte for byte";
                return Err(hinted(
                    "sealed_invalid",
                    format!("Could not use {}: {error}", file.display()),
                    hint,
                ));
            }
            Err(_) => continue,
        };
        match open_with_key(&wallet, id, &envelope, &key) {
            // The key is for one attempt alone.
            Err(Error::Seal(SealError::WrongKey)) => {}
            opened => {
                let about =
                    "The work as the provider sent it. `holdback check TASK` on it lists what was not graded";
                return Ok((
                    id,
                    vec![Part { key: "submitted", name: "submitted.patch", about, content: opened? }],
                ));
            }
        }
    }
    let hint = "`holdback job watch` and `show` save it while the node runs. --sealed takes the arbiter's or the provider's copy";
    Err(hinted(
        "ciphertext_missing",
        "The chain has the key, but the work that it opens was not saved here",
        hint,
    ))
}
