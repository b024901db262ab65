//! `holdback job bond`, `challenge` and `hold`: paying a bond to a job's court, through the node or past it.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use alloy::primitives::{Address, B256};
use holdback_api::Case;
use holdback_client::{Chain, Client, Error};
use holdback_jobs::dossier::STATEMENT_BYTES_MAX;
use holdback_jobs::random_bytes;
use holdback_protocol::digest::Digest;
use holdback_protocol::escrow::{State, Subject, Terms};
use holdback_protocol::money::Amount;
use holdback_protocol::sealed::seal;
use serde::Serialize;

use super::describe;
use super::{ending, find, submit};
use crate::remote::evidence::{Evidence, Readers, SavedWork};
use crate::remote::ids::{Prefix, short};
use crate::remote::saved::SavedJob;
use crate::remote::{Access, Sending, Source, Way, if_found};
use crate::terminal::{self, hinted};
use crate::typed::{self, utc};
use crate::layout::row;

const POLL: Duration = Duration::from_millis(100);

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

/// Where a job stands with its court.
#[derive(Serialize)]
pub struct Dispute {
    pub id: B256,
    pub state: State,
    pub terms: Terms,
    pub provider: Option<Address>,
    pub round: u32,
    pub attempts_used: u8,
    pub until: Option<u64>,
    pub challengeable_until: Option<u64>,
    pub bond: Amount,
    pub case: Option<Case>,
}

impl From<holdback_api::Job> for Dispute {
    fn from(job: holdback_api::Job) -> Self {
        let holdback_api::Job { id, state, terms, provider, round, attempts_used, until, bond, case, .. } =
            job;
        let challengeable_until = job.challengeable_until;
        Self { id, state, terms, provider, round, attempts_used, until, challengeable_until, bond, case }
    }
}

impl Dispute {
    pub async fn on_chain(chain: &Chain, id: B256) -> anyhow::Result<Self> {
        let (terms, job) = (ending::terms(chain, id).await?, chain.job(id).await?);
        let holdback_chain::Job { state, provider, round, attempts_used, until } = job;
        let runs = matches!(state, State::Accepted | State::Passed | State::Failed | State::Challenged);
        Ok(Self {
            challengeable_until: chain.challengeable_until(&terms).await?,
            bond: chain.buyers_bond(&terms).await?,
            case: chain.case(&terms).await?,
            until: runs.then_some(until),
            id,
            state,
            terms,
            provider,
            round,
            attempts_used,
        })
    }

    pub fn rows(&self) -> String {
        describe::dispute(self.state, self.challengeable_until, self.bond, self.case.as_ref())
    }

    fn is_brought_by(&self, account: Address, is_hold: bool) -> bool {
        self.case
            .as_ref()
            .is_some_and(|it| it.challenger == account && (it.subject == Subject::Hold) == is_hold)
    }

    fn check_has_no_case(&self) -> anyhow::Result<()> {
        self.case.as_ref().map_or(Ok(()), |case| {
            let problem = format!("{} has brought a case already, and a job has only one", case.challenger);
            Err(hinted("wrong_state", problem, format!("See it with `holdback job show {}`", short(self.id))))
        })
    }
}

/// A wallet before a job's court.
struct Hearing<'a> {
    access: &'a Access,
    way: Way,
    job: Dispute,
}

impl<'a> Hearing<'a> {
    async fn open(access: &'a Access, sending: &Sending, typed: &Prefix) -> anyhow::Result<Self> {
        let wallet = access.open_wallet()?;
        let (source, job) = if sending.direct.is_chosen() {
            let gas = sending.gas_wallet()?;
            let (id, chain) =
                sending.direct.connect_for(access, typed, Some(gas.as_ref().unwrap_or(&wallet))).await?;
            let job = Dispute::on_chain(&chain, id).await?;
            SavedJob::save_for(chain.deployed(), &job.terms, None)?;
            (Source::Chain(chain.into()), job)
        } else {
            let client = access.connect_as(wallet.clone()).await?;
            if let Some(id) = typed.whole()
                && if_found(client.job(id).await)?.is_none()
            {
                let hint = "Its terms are on the chain: give --rpc-url, and this works for any job";
                return Err(hinted("not_found", format!("This node shows you no job {}", short(id)), hint));
            }
            let job = find::job(&client, typed).await?.into();
            (Source::Node(client), job)
        };
        if !job.terms.is_disputable() {
            return Err(Error::NoArbiter.into());
        }
        Ok(Self { access, way: Way { source, wallet }, job })
    }

    /// The panel is saved, so that evidence can be sealed to it with neither node nor chain.
    async fn readers(&self) -> anyhow::Result<Readers> {
        let evidence = Evidence::of(self.job.id)?;
        if let Some(readers) = evidence.readers()? {
            return Ok(readers);
        }
        let verifier =
            self.way.source.client().map(|client| client.node().sealing_key);
        let readers = Readers { panel: self.way.source.panel(self.job.terms.arbiter).await?, verifier };
        evidence.keep_readers(&readers).map(|()| readers)
    }

    /// Says what is about to be paid, if the wallet has it.
    async fn announce(&self, bond: Amount) -> anyhow::Result<()> {
        let payer = self.way.wallet.address();
        let held = self.way.source.account(payer).await?.wallet;
        if held < bond {
            let problem = format!("The bond is {bond}, and {payer} holds {held}");
            return Err(hinted("insufficient_funds", problem, "Add money to the wallet, and run this again"));
        }
        terminal::progress(&format!("Paying a bond of {bond}"));
        Ok(())
    }

    /// Reads the job again once a motion has been mined. A node's view follows a moment later.
    async fn reread(&mut self, has_happened: impl Fn(&Dispute) -> bool) -> anyhow::Result<()> {
        self.job = match &self.way.source {
            Source::Chain(chain) => Dispute::on_chain(chain, self.job.id).await?,
            Source::Node(client) => {
                shown(client, self.job.id, |job| has_happened(&job.clone().into())).await?.into()
            }
        };
        Ok(())
    }

    fn report(&self) -> anyhow::Result<ExitCode> {
        let mut text = row("Job", self.job.id) + &row("State", self.job.state) + &self.job.rows();
        if let Some(case) = self.job.case.as_ref().filter(|case| case.is_open()) {
            text += &format!(
                "\nNext: holdback job disclose {}, before {}",
                short(self.job.id),
                utc(case.evidence_due)
            );
        }
        self.access.report(&self.job, &text)
    }
}

/// The job, once the node shows what it says that the chain has done.
async fn shown(
    client: &Client,
    id: B256,
    has_happened: impl Fn(&holdback_api::Job) -> bool,
) -> anyhow::Result<holdback_api::Job> {
    let look = async {
        loop {
            match client.job(id).await {
                Ok(job) if !has_happened(&job) => tokio::time::sleep(POLL).await,
                found => return found,
            }
        }
    };
    let Ok(job) = tokio::time::timeout(Duration::from_secs(60), look).await else {
        let hint = "Ask the chain with `holdback job show --rpc-url`, and send it there if it is missing";
        return Err(hinted(
            "node_untrusted",
            "The node says that it was sent, and the job does not show it",
            hint,
        ));
    };
    Ok(job?)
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
