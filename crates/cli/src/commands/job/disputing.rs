//! `holdback job bond`, `challenge` and `hold`: paying a bond to a job's court, through the node or past it.

use std::path::PathBuf;
use std::process::ExitCode;

use alloy::primitives::B256;
use holdback_client::{Client, Error};
use holdback_jobs::dossier::STATEMENT_BYTES_MAX;
use holdback_jobs::random_bytes;
use holdback_protocol::digest::Digest;
use holdback_protocol::escrow::{State, Terms};
use holdback_protocol::money::Amount;
use holdback_protocol::sealed::seal;

use super::dispute::Dispute;
use super::hearing::{Hearing, shown};
use super::submit;
use crate::remote::evidence::{Evidence, Readers, SavedWork};
use crate::remote::ids::Prefix;
use crate::remote::{Access, Sending, Source};
use crate::terminal::{self, hinted};
use crate::typed::{self, utc};

/// Vouch that your tests can be passed and are not rigged
///
/// The bond comes back when the job ends, unless the arbiter finds you at fault.
#[derive(clap::Args)]
pub struct Bond {
    /// The job's id
    job: Prefix,
    /// Such as 5 or "5 USDC"
    #[arg(value_parser = typed::positive_amount)]
    amount: Amount,
    #[command(flatten)]
    sending: Sending,
}

/// Take a job's pass, or its last fail, to the arbiter
///
/// Anyone may, within the window. It takes a bond, which is lost if the verdict stands and nobody was at fault.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback job challenge 7c1e --grounds 'The patch replaces the test runner'
  holdback job challenge 7c1e --rpc-url https://mainnet.base.org")]
pub struct Challenge {
    /// The job's id
    job: Prefix,
    /// Why. Its digest goes on the chain, and `holdback job disclose` shows the words to the arbiter
    #[arg(long, value_name = "TEXT", value_parser = statement)]
    grounds: Option<String>,
    #[command(flatten)]
    sending: Sending,
}

/// Take your work to the arbiter, when the node ignores it or fails it falsely with attempts left
///
/// Once, before the work is due. It takes a bond, and ends all grading of the job. With no ruling in time the buyer
/// is refunded.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback job hold 7c1e --rpc-url https://mainnet.base.org
  holdback job hold 7c1e copy --rpc-url https://mainnet.base.org")]
pub struct Hold {
    /// The job's id
    job: Prefix,
    /// As for `submit` [default: what you last submitted, or tried to]
    work: Option<PathBuf>,
    #[command(flatten)]
    sending: Sending,
}

pub fn statement(typed: &str) -> Result<String, String> {
    let is_short = typed.len() <= STATEMENT_BYTES_MAX / 4;
    is_short.then(|| typed.into()).ok_or(format!("it is at most {} bytes", STATEMENT_BYTES_MAX / 4))
}

/// Puts up a buyer's bond through the node, and returns the job with it.
pub async fn put_up(client: &Client, terms: &Terms, amount: Amount) -> anyhow::Result<holdback_api::Job> {
    client.bond(terms, amount).await?;
    let is_past = |job: &holdback_api::Job| job.bond != Amount::ZERO || job.payouts.is_some();
    shown(client, client.deployment().job_id(terms), is_past).await
}

pub async fn bond(Bond { job, amount, sending }: &Bond, access: &Access) -> anyhow::Result<ExitCode> {
    let mut hearing = Hearing::open(access, sending, job).await?;
    if hearing.job.bond != *amount {
        hearing.announce(*amount).await?;
        let (terms, way) = (&hearing.job.terms, &hearing.way);
        hearing.job = match &way.source {
            Source::Node(client) => put_up(client, terms, *amount).await?.into(),
            Source::Chain(chain) => {
                chain.bond(terms, *amount, &way.wallet).await?;
                Dispute::on_chain(chain, hearing.job.id).await?
            }
        };
    }
    hearing.report()
}

pub async fn challenge(arguments: &Challenge, access: &Access) -> anyhow::Result<ExitCode> {
    let mut hearing = Hearing::open(access, &arguments.sending, &arguments.job).await?;
    let Hearing { job, way, .. } = &hearing;
    if job.is_brought_by(way.wallet.address(), false) {
        return hearing.report();
    }
    job.check_has_no_case()?;
    let Some(end) = job.challengeable_until else {
        let consequence = match job.state {
            State::Accepted => "it has no deciding verdict to challenge. Its provider can hold it",
            _ => "it has no verdict that can be challenged",
        };
        return Err(Error::WrongState { state: job.state, consequence }.into());
    };
    if way.source.now().await? > end {
        return Err(hinted("too_late", format!("The window ended at {}", utc(end)), "The verdict stands"));
    }
    hearing.announce(hearing.readers().await?.panel.bond_for(&job.terms)).await?;
    let mut grounds = B256::ZERO;
    if let Some(words) = &arguments.grounds {
        Evidence::of(job.id)?.keep_grounds(words)?;
        grounds = Digest::of(words.as_bytes()).0.into();
    }
    match &way.source {
        Source::Node(client) => drop(client.challenge(&job.terms, grounds).await?),
        Source::Chain(chain) => drop(chain.challenge(&job.terms, grounds, &way.wallet).await?),
    }
    hearing.reread(|job| job.case.is_some()).await?;
    hearing.report()
}

pub async fn hold(arguments: &Hold, access: &Access) -> anyhow::Result<ExitCode> {
    let given = arguments.work.as_deref().map(submit::read).transpose()?;
    let mut hearing = Hearing::open(access, &arguments.sending, &arguments.job).await?;
    let Hearing { job, way, .. } = &hearing;
    let evidence = Evidence::of(job.id)?;
    if !job.is_brought_by(way.wallet.address(), true) {
        job.check_has_no_case()?;
        if (job.state, job.provider) != (State::Accepted, Some(way.wallet.address())) {
            let consequence = "you cannot hold it: only its provider can, while it is accepted";
            return Err(Error::WrongState { state: job.state, consequence }.into());
        }
        let readers = hearing.readers().await?;
        let work = work_to_hold(&evidence, job.id, &readers, given)?;
        if evidence.base().is_none() || evidence.spec()?.is_none() {
            terminal::warning(
                "The task was not saved here, so the arbiter can replay only if another party discloses it",
            );
        }
        if readers.panel.seat_of(way.source.deployment().judges).is_some() {
            terminal::warning(
                "The tribunal's judges get the task and the work from the node. If it withholds them, this hold is lost",
            );
        }
        hearing.announce(readers.panel.bond_for(&job.terms)).await?;
        evidence.note(SavedWork { is_held: true, ..work.clone() })?;
        match &way.source {
            Source::Node(client) => drop(client.hold(&job.terms, job.round, work.content).await?),
            Source::Chain(chain) => drop(chain.hold(&job.terms, job.round, work.content, &way.wallet).await?),
        }
        hearing.reread(|job| job.case.is_some()).await?;
    }
    if let (Source::Node(client), Some(case)) = (&hearing.way.source, &hearing.job.case) {
        let handed = async {
            anyhow::Ok(client.hand_over(hearing.job.id, &evidence.bytes_of(case.grounds)?.1).await?)
        };
        if let Err(error) = handed.await {
            terminal::note(&format!(
                "The node did not take the work, so the buyer will need the arbiter's copy: {error}"
            ));
        }
        terminal::note(
            "This is the word of the node that you accuse. `holdback job show --rpc-url` asks the chain",
        );
    }
    hearing.report()
}

fn work_to_hold(
    evidence: &Evidence,
    id: B256,
    readers: &Readers,
    given: Option<Vec<u8>>,
) -> anyhow::Result<SavedWork> {
    let mut saved = evidence.works()?;
    let Some(work) = given else {
        let hint = "Name the work, as for `holdback job submit`";
        return saved.pop().ok_or_else(|| hinted("work_missing", "No work for this job is saved here", hint));
    };
    let content = Digest::of(&work).0.into();
    if let Some(same) = saved.into_iter().find(|saved| saved.content == content) {
        return Ok(same);
    }
    let keys: Vec<_> = readers.verifier.into_iter().chain(readers.members()).collect();
    evidence.keep_bytes(content, &work, &seal(&work, id, &keys, random_bytes()).map_err(Error::from)?)?;
    Ok(SavedWork { content, submission: None, is_held: false })
}
