//! `holdback job post`: from a task file to a funded job or a tender, and never to two by accident.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use alloy::primitives::{Address, B256, Keccak256};
use holdback_api::{Finding, Job, NewTender, Posting, Task, TaskState};
use holdback_client::{Client, Error, Offer};
use holdback_grader::{Project, package};
use holdback_protocol::digest::Digest;
use holdback_protocol::escrow::{State, Terms};
use holdback_protocol::money::Amount;
use holdback_protocol::task::Pay;
use holdback_protocol::text::printable;
use holdback_protocol::trajectory::RunTerms;
use serde_json::json;

use super::describe::{self, row};
use super::find::if_found;
use super::{backing, disputing};
use crate::commands::REFUSED;
use crate::remote::Access;
use crate::remote::ids::short;
use crate::remote::saved::{self, PostingSlot, SavedJob, SavedTender};
use crate::terminal::{self, hinted};
use crate::typed;

/// Have the node pin a task's tests, then lock the price and the fees
///
/// The same command again gives the same job, so it is safe after a lost answer or Ctrl-C. Exits 1 if the task is
/// not fit to fund.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback job post holdback.toml --provider 0xPROVIDER
  holdback job post holdback.toml --open --price '$5' --deadline 2d --work-time 2h
  holdback job post holdback.toml --quotes --budget 20")]
#[command(group = clap::ArgGroup::new("taker").required(true))]
pub struct Arguments {
    /// The task file, or a folder with a holdback.toml
    #[arg(default_value = "holdback.toml")]
    task: PathBuf,
    /// Only this provider may accept
    #[arg(long, group = "taker", value_name = "ADDRESS", value_parser = typed::address)]
    provider: Option<Address>,
    /// The first provider to accept gets the job, and sees the code
    #[arg(long, group = "taker")]
    open: bool,
    /// Ask for quotes under a budget. Nothing is locked until you award one
    #[arg(long, group = "taker")]
    quotes: bool,
    /// The price, or the budget for quotes [default: the task's]
    #[arg(long, visible_alias = "budget", value_name = "AMOUNT", value_parser = typed::positive_amount)]
    price: Option<Amount>,
    /// How long from now work may be submitted [default: the task's, or 24h]
    #[arg(long, value_name = "TIME", value_parser = typed::seconds)]
    deadline: Option<u32>,
    /// How many verdicts to pay for [default: the task's, or 1]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u8).range(1..=100))]
    attempts: Option<u8>,
    /// The most that the node may charge for each attempt [default: the task's, or 0.05 USDC]
    #[arg(long, value_name = "AMOUNT", value_parser = typed::amount)]
    fee: Option<Amount>,
    /// How long a provider may hold the job before it loses it [default: until the deadline]
    #[arg(long, value_name = "TIME", value_parser = typed::seconds)]
    work_time: Option<u32>,
    /// How long the deciding verdict can be challenged [default: with an arbiter, the node's least; else none]
    #[arg(long, value_name = "TIME", value_parser = typed::seconds)]
    window: Option<u32>,
    /// Who rules on a challenge, or `none` [default: the one that the node suggests]
    #[arg(long, value_name = "ADDRESS", value_parser = typed::address_or_none)]
    arbiter: Option<Address>,
    /// What the provider must lock. With less than the price, that waits out the window [default: the price for an
    /// attested task or an open job under shared isolation, else 0]
    #[arg(long, value_name = "AMOUNT", value_parser = typed::amount)]
    stake: Option<Amount>,
    /// Vouch for the tests with this much, which is lost if the arbiter finds them rigged or impossible
    #[arg(long, value_name = "AMOUNT", value_parser = typed::positive_amount)]
    bond: Option<Amount>,
    /// Let anyone read the job and its base, and once it is decided all work, paid for or not
    #[arg(long)]
    public: bool,
    /// Pin the task and show the terms, but sign none
    #[arg(long)]
    dry_run: bool,
    /// Fund another job, although the same command has funded one
    #[arg(long)]
    again: bool,
}

impl Arguments {
    fn offer(&self, pay: Option<Pay>, run: &RunTerms) -> anyhow::Result<Offer> {
        let price = self.price.or(pay.map(|pay| pay.price)).ok_or_else(|| {
            hinted(
                "price_missing",
                "The task names no price",
                "Give --price, or `price` under [pay] in the task",
            )
        })?;
        let usual = Offer::new(price);
        Ok(Offer {
            provider: self.provider,
            price,
            fee_max: self.fee.or(pay.and_then(|pay| pay.fee)).unwrap_or(usual.fee_max),
            attempts: self.attempts.or(pay.map(|pay| pay.attempts)).unwrap_or(usual.attempts),
            deadline: self.deadline.or(pay.map(|pay| pay.deadline_seconds)).unwrap_or(usual.deadline),
            work_time: self.work_time.unwrap_or(usual.work_time),
            window: self.window.unwrap_or(usual.window),
            arbiter: self.arbiter,
            // A tender's job gets a provider that the buyer has chosen.
            stake: self.stake.or((self.quotes && run.attested.is_none()).then_some(Amount::ZERO)),
        })
    }

    /// The arbiter that was typed, or else the one that the node suggests.
    async fn arbiter(&self, client: &Client) -> anyhow::Result<Option<Address>> {
        let arbiter = self.arbiter.or(client.node().arbiter).filter(|arbiter| !arbiter.is_zero());
        if let Some(arbiter) = arbiter {
            client.panel(arbiter).await?;
        } else if self.bond.is_some() || self.stake.is_some_and(|stake| stake != Amount::ZERO) {
            let problem = "Stake and a bond need an arbiter to rule on them, and this job has none";
            return Err(hinted("arbiter_missing", problem, "Name one with --arbiter ADDRESS"));
        }
        if self.bond.is_some()
            && client.buyer() != client.address()
            && client.buyer() != client.deployment().prepaid_buyer(client.address())
        {
            let hint = "Leave out --bond. The owner can add one with `holdback job bond`";
            return Err(hinted("not_owner", "A delegate cannot put up a bond", hint));
        }
        Ok(arbiter)
    }
}

pub async fn run(arguments: &Arguments, access: &Access) -> anyhow::Result<ExitCode> {
    let project = Project::open(&arguments.task)?;
    let offer = arguments.offer(project.task().pay, &project.task().run)?;
    let client = access.connect().await?;
    let scratch = tempfile::tempdir()?;
    let package = scratch.path().join("package");
    access.progress("Packing the task");
    package::pack(&project, &package)?;

    let slot = PostingSlot::take(order(&client, &package, &offer, arguments.public)?)?;
    let locks_money = !arguments.quotes && !arguments.dry_run;
    if let Some(earlier) = slot.load()?.filter(|_| locks_money && !arguments.again)
        && let Some(job) =
            access.waiting("Looking for the job of an earlier run", resume(&client, &earlier, &offer)).await?
    {
        terminal::note(&format!("This was posted before, as job {}. --again funds another", short(job.id)));
        return report(access, &client, job, arguments.bond).await;
    }
    let offer = Offer { arbiter: arguments.arbiter(&client).await?, ..offer };
    check_run(&client, &project.task().run, &offer)?;
    let fee = client.fee_for(&offer)?;
    if locks_money {
        let bond = arguments.bond.unwrap_or_default().units();
        check_money(&client, offer.price.units() + fee.units() * u128::from(offer.attempts) + bond).await?;
    }

    let task = access.waiting("Waiting for the node to run the task's tests", client.pin(&package)).await?;
    task.warnings.iter().for_each(|warning| eprint!("{}", finding("warning", warning)));
    if task.state == TaskState::Unfit {
        let problems: String = task.problems.iter().map(|problem| finding("problem", problem)).collect();
        access.report(&task, &format!("{problems}The task is not fit to fund, so no money moved"))?;
        return Ok(ExitCode::from(REFUSED));
    }
    if let Some(difference) = task.spec.as_ref().and_then(|spec| project.differs_from(spec)) {
        return Err(Error::Untrusted(format!("it pinned another task than yours: {difference}")).into());
    }
    let terms = client.terms(&task, &offer)?;
    backing::tell(access, &client, &terms).await?;
    let file = arguments.task.canonicalize().ok().and_then(|file| file.to_str().map(String::from));
    if arguments.dry_run {
        return report_terms(access, &task, &terms);
    } else if arguments.quotes {
        let tender = client.post_tender(&NewTender { task: task.id, terms: terms.clone() }).await?;
        let (owner, public, bond) = (access.owner, arguments.public, arguments.bond);
        SavedTender { terms, task_id: task.id, task: file, owner, public, bond, awarded: None }
            .save(tender.id)?;
        return access.report(&tender, &describe::tender(&tender));
    }
    let posting = Posting { public: arguments.public, ..client.posting(task.id, terms).await? };
    slot.save(&posting)?;
    fund(access, &client, &posting, file, arguments.bond).await
}

/// Saves the terms, sends the posting, and shows the job.
pub async fn fund(
    access: &Access,
    client: &Client,
    posting: &Posting,
    task: Option<String>,
    bond: Option<Amount>,
) -> anyhow::Result<ExitCode> {
    SavedJob::save(client, &posting.terms, task)?;
    let kind = if client.node().tier == holdback_api::Tier::Faucet { ", in test money" } else { "" };
    let step = format!("Locking {}{kind}", describe::deposit(&posting.terms));
    report(access, client, access.waiting(&step, client.post(posting)).await?, bond).await
}

/// Shows a funded job, once it has the buyer's bond if it is to have one and still can.
pub async fn report(
    access: &Access,
    client: &Client,
    mut job: Job,
    bond: Option<Amount>,
) -> anyhow::Result<ExitCode> {
    saved::keep(client, &job).await?;
    let can_bond = job.bond == Amount::ZERO && matches!(job.state, State::Funded | State::Accepted);
    if let Some(amount) = bond.filter(|_| can_bond) {
        let step = format!("Paying a bond of {amount}");
        let unbonded =
            format!("Job {} is funded, with no bond. The same command tries that again", short(job.id));
        let bonded = access.waiting(&step, disputing::put_up(client, &job.terms, amount)).await;
        job = bonded.inspect_err(|_| terminal::note(&unbonded))?;
    }
    access.report(&job, &describe::job(&job))
}

fn report_terms(access: &Access, task: &Task, terms: &Terms) -> anyhow::Result<ExitCode> {
    let pinned = task.spec.iter().flat_map(|spec| &spec.pins.required).count();
    let text = row("Tests", format!("{pinned} must pass")) + &row("Would lock", describe::deposit(terms));
    let value = json!({ "task": task, "terms": terms, "deposit": terms.deposit() });
    access.report(&value, &(text + &describe::times(terms) + &describe::guarantee(terms)))
}

/// The same for two commands that ask for the same job.
fn order(client: &Client, package: &Path, offer: &Offer, public: bool) -> anyhow::Result<Digest> {
    let (mut file, mut hasher, mut chunk) = (File::open(package)?, Keccak256::new(), vec![0; 1 << 16]);
    while let length @ 1.. = file.read(&mut chunk)? {
        hasher.update(&chunk[..length]);
    }
    let package: B256 = hasher.finalize();
    // A higher ceiling on the fee asks for no other job.
    let offer = Offer { fee_max: Amount::ZERO, ..*offer };
    let parties = (client.node().verifier, client.address(), client.buyer());
    Ok(Digest::of_json(&(client.deployment(), parties, package, offer, public)))
}

/// The job that an earlier run posted, unless it is certain that it holds no money and has bought nothing.
async fn resume(client: &Client, earlier: &Posting, offer: &Offer) -> anyhow::Result<Option<Job>> {
    let id = client.deployment().job_id(&earlier.terms);
    let is_worth_sending = match if_found(client.job(id).await)? {
        Some(job) if job.state == State::Refunded => false,
        Some(job) if job.state != State::Unfunded => return Ok(Some(job)),
        Some(job) => job.pending.is_some(),
        // It may be on its way still. Once half of its time has gone, it is lost.
        None => {
            earlier.terms.deadline.saturating_sub(client.now()) > u64::from(offer.deadline / 2)
                && (client.node().fee..=offer.fee_max)
                    .contains(&Amount::from_units(earlier.terms.verifierFee))
        }
    };
    Ok(if is_worth_sending { Some(client.post(earlier).await?) } else { None })
}

/// Says what a task's `[run]` needs and lacks, before the task is uploaded.
fn check_run(client: &Client, run: &RunTerms, offer: &Offer) -> anyhow::Result<()> {
    let node = client.node();
    let (code, problem, hint) = match run.attested {
        None if !run.calls.is_empty() && node.agents.is_empty() => (
            "run_impossible",
            "Only a recorded run can show the task's calls, and this node runs no agent".into(),
            "Set `attested` under [run], so that a staked provider may record the run",
        ),
        Some(_) if offer.arbiter.is_none() => (
            "arbiter_missing",
            "An attested job needs an arbiter to slash a false claim, and this job has none".into(),
            "Name one with --arbiter ADDRESS, or remove `attested` under [run]",
        ),
        Some(_) if offer.stake == Some(Amount::ZERO) => (
            "stake_required",
            "An attested job needs stake, or a false claim would cost nothing".into(),
            "Leave out --stake, which is then the price",
        ),
        Some(_) if offer.attempts != 1 => (
            "terms_invalid",
            "An attested job has one attempt, so that a false claim cannot be tried again".into(),
            "Leave out --attempts: the provider checks before it submits",
        ),
        Some(asked) if node.levels.iter().all(|level| level.assurance() < asked) => (
            "level_unsupported",
            format!("The task asks for {asked} attestation, which this node cannot check"),
            "Lower `attested` under [run], or use another node",
        ),
        _ => return Ok(()),
    };
    Err(hinted(code, problem, hint))
}

/// Spares the buyer an upload and a run of the tests. The chain has the last word, also on a delegate's caps.
async fn check_money(client: &Client, deposit_units: u128) -> anyhow::Result<()> {
    let (needed, address) = (Amount::from_units(deposit_units), client.address());
    if client.buyer() != address {
        return Ok(());
    }
    let held = client.account(address).await?.wallet;
    if held >= needed {
        return Ok(());
    }
    let hint = match client.node().faucet.is_some_and(|limits| limits.grant != Amount::ZERO) {
        true => "Get test money with `holdback wallet faucet`".into(),
        false => format!(
            "Send it USDC on chain {}, or spend a prepaid balance with --for",
            client.deployment().chain_id
        ),
    };
    Err(hinted("insufficient_funds", format!("The job locks {needed}, and {address} holds {held}"), hint))
}

fn finding(kind: &str, Finding { message, mend, .. }: &Finding) -> String {
    let (problem, log) = message.split_once('\n').unwrap_or((message, ""));
    format!("{kind}: {}\n  {}\n\n{}", printable(problem), printable(mend), terminal::log_tail(log))
}
