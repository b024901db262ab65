//! `holdback job post`: from a task file to a funded job or a tender, and never to two by accident.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use alloy::primitives::Address;
use holdback_api::{Job, NewTender, Posting, Task};
use holdback_client::{Client, Offer};
use holdback_grader::{Project, package};
use holdback_protocol::escrow::{State, Terms};
use holdback_protocol::money::Amount;
use holdback_protocol::pricing::Choice;
use holdback_protocol::task::Pay;
use holdback_protocol::trajectory::RunTerms;
use serde_json::json;

use super::conditions::{Conditions, check_money, check_price, check_run, order, pin};
use super::{backing, describe, disputing};
use crate::commands::REFUSED;
use crate::layout::row;
use crate::remote::ids::short;
use crate::remote::saved::{self, PostingSlot, SavedJob, SavedTender};
use crate::remote::{Access, if_found, waiting};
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
    #[command(flatten)]
    conditions: Conditions,
    /// Vouch for the tests with this much, which is lost if the arbiter finds them rigged or impossible
    #[arg(long, value_name = "AMOUNT", value_parser = typed::positive_amount)]
    bond: Option<Amount>,
    /// Let anyone read the job and its base, and once it is decided all work, paid for or not
    #[arg(long)]
    public: bool,
    /// Once the work has passed, let others who have the same base buy it. Its provider gets a royalty
    #[arg(long)]
    shareable: bool,
    /// Pin the task and show the terms, but sign none
    #[arg(long)]
    dry_run: bool,
    /// Fund another job, although the same command has funded one
    #[arg(long)]
    again: bool,
    /// The provider sets it, so a change of it does not make this another order.
    #[arg(skip)]
    is_listed_price: bool,
    /// Why `holdback buy` chose an escrow.
    #[arg(skip)]
    route: Option<Choice>,
}

impl Arguments {
    fn offer(&self, pay: Option<Pay>, run: &RunTerms) -> anyhow::Result<Offer> {
        let offer = self.conditions.offer(price(self.price, pay)?, pay);
        // A tender's job gets a provider that the buyer has chosen.
        let stake = offer.stake.or((self.quotes && run.attested.is_none()).then_some(Amount::ZERO));
        Ok(Offer { provider: self.provider, stake, ..offer })
    }

    pub(super) fn naming(
        provider: Address,
        price: Amount,
        task: PathBuf,
        conditions: Conditions,
        again: bool,
    ) -> Self {
        let (provider, price, bond, [open, quotes, public, shareable, dry_run]) =
            (Some(provider), Some(price), None, [false; 5]);
        Self {
            task,
            provider,
            open,
            quotes,
            price,
            conditions,
            bond,
            public,
            shareable,
            dry_run,
            again,
            is_listed_price: true,
            route: None,
        }
    }

    pub(super) fn routed(self, provider: Option<Address>, shareable: bool, route: Option<Choice>) -> Self {
        Self { provider, open: provider.is_none(), shareable, route, is_listed_price: false, ..self }
    }

    async fn arbiter(&self, client: &Client, project: &Project) -> anyhow::Result<Option<Address>> {
        let arbiter = self.conditions.arbiter(client, project, self.bond.is_some()).await?;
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

pub(super) fn price(typed: Option<Amount>, pay: Option<Pay>) -> anyhow::Result<Amount> {
    let hint = "Give --price, or `price` under [pay] in the task";
    typed.or(pay.map(|pay| pay.price)).ok_or_else(|| hinted("price_missing", "The task names no price", hint))
}

pub async fn run(arguments: &Arguments, access: &Access) -> anyhow::Result<ExitCode> {
    let project = Project::open(&arguments.task)?;
    let offer = arguments.offer(project.task().pay, &project.task().run)?;
    post(arguments, access, access.connect().await?, &project, offer).await
}

pub(super) async fn post(
    arguments: &Arguments,
    access: &Access,
    client: Client,
    project: &Project,
    offer: Offer,
) -> anyhow::Result<ExitCode> {
    let scratch = tempfile::tempdir()?;
    let package = scratch.path().join("package");
    terminal::progress("Packing the task");
    package::pack(project, &package)?;

    let ordered =
        Offer { price: if arguments.is_listed_price { Amount::ZERO } else { offer.price }, ..offer };
    let slot =
        PostingSlot::take(order(&client, &package, &ordered, (arguments.public, arguments.shareable))?)?;
    let locks_money = !arguments.quotes && !arguments.dry_run;
    if let Some(earlier) = slot.load::<Posting>()?.filter(|_| locks_money && !arguments.again)
        && let Some(job) =
            waiting("Looking for the job of an earlier run", resume(&client, &earlier, &offer)).await?
    {
        terminal::note(&format!("This was posted before, as job {}. --again funds another", short(job.id)));
        return report(access, &client, job, arguments.bond, arguments.route.as_ref()).await;
    }
    let offer = Offer { arbiter: arguments.arbiter(&client, project).await?, ..offer };
    check_run(&client, &project.task().run, &offer)?;
    let fee = client.fee_for(&offer)?;
    if arguments.route.is_none() {
        check_price(&client, &offer)?;
    }
    if locks_money {
        let bond = arguments.bond.unwrap_or_default().units();
        check_money(&client, offer.price.units() + fee.units() * u128::from(offer.attempts) + bond).await?;
    }

    let Some(task) = pin(access, &client, project, &package).await? else {
        return Ok(ExitCode::from(REFUSED));
    };
    let terms = client.terms(&task, &offer)?;
    backing::tell(access, &client, &terms).await?;
    let file = arguments.task.canonicalize().ok().and_then(|file| file.to_str().map(String::from));
    if arguments.dry_run {
        return report_terms(access, &task, &terms);
    } else if arguments.quotes {
        let tender = client.post_tender(&NewTender { task: task.id, terms: terms.clone() }).await?;
        let (owner, Arguments { public, shareable, bond, .. }) = (access.owner, arguments);
        let (public, shareable, bond) = (*public, *shareable, *bond);
        SavedTender { terms, task_id: task.id, task: file, owner, public, shareable, bond, awarded: None }
            .save(tender.id)?;
        return access.report(&tender, &describe::tender(&tender));
    }
    let posting = Posting {
        public: arguments.public,
        shareable: arguments.shareable,
        ..client.posting(task.id, terms).await?
    };
    slot.save(&posting)?;
    fund(access, &client, &posting, file, arguments.bond, arguments.route.as_ref()).await
}

/// Saves the terms, sends the posting, and shows the job.
pub async fn fund(
    access: &Access,
    client: &Client,
    posting: &Posting,
    task: Option<String>,
    bond: Option<Amount>,
    route: Option<&Choice>,
) -> anyhow::Result<ExitCode> {
    SavedJob::save(client, &posting.terms, task)?;
    let kind = if client.node().tier == holdback_api::Tier::Faucet { ", in test money" } else { "" };
    let step = format!("Locking {}{kind}", describe::deposit(&posting.terms));
    report(access, client, waiting(&step, client.post(posting)).await?, bond, route).await
}

/// Shows a funded job, once it has the buyer's bond if it is to have one and still can.
pub async fn report(
    access: &Access,
    client: &Client,
    mut job: Job,
    bond: Option<Amount>,
    route: Option<&Choice>,
) -> anyhow::Result<ExitCode> {
    saved::keep(client, &job).await?;
    let can_bond = job.bond == Amount::ZERO && matches!(job.state, State::Funded | State::Accepted);
    if let Some(amount) = bond.filter(|_| can_bond) {
        let step = format!("Paying a bond of {amount}");
        let unbonded =
            format!("Job {} is funded, with no bond. The same command tries that again", short(job.id));
        let bonded = waiting(&step, disputing::put_up(client, &job.terms, amount)).await;
        job = bonded.inspect_err(|_| terminal::note(&unbonded))?;
    }
    let mut value = json!(job);
    if let Some(route) = route {
        value["route"] = json!(route);
    }
    access.report(&value, &describe::job(&job))
}

fn report_terms(access: &Access, task: &Task, terms: &Terms) -> anyhow::Result<ExitCode> {
    let pinned = task.spec.iter().flat_map(|spec| &spec.pins.required).count();
    let text = row("Tests", format!("{pinned} must pass")) + &row("Would lock", describe::deposit(terms));
    let value = json!({ "task": task, "terms": terms, "deposit": terms.deposit() });
    access.report(&value, &(text + &describe::times(terms) + &describe::guarantee(terms)))
}

/// Whether such a job was posted from here, and holds money or has bought work.
pub(super) async fn is_posted(
    client: &Client,
    package: &Path,
    offer: &Offer,
    shareable: bool,
) -> anyhow::Result<bool> {
    let earlier = PostingSlot::take(order(client, package, offer, (false, shareable))?)?.load::<Posting>()?;
    let Some(earlier) = earlier else { return Ok(false) };
    let job = if_found(client.job(client.deployment().job_id(&earlier.terms)).await)?;
    Ok(job
        .is_some_and(|job| job.pending.is_some() || !matches!(job.state, State::Unfunded | State::Refunded)))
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
