//! `holdback stake`: money that answers for a provider's or a verifier's results.

mod report;

use std::process::ExitCode;

use alloy::primitives::Address;
use holdback_api::Stake;
use holdback_chain::{Errand, Pot};
use holdback_client::Instruction;
use holdback_protocol::escrow::{Panel, Terms};
use holdback_protocol::money::Amount;
use serde_json::json;

use self::report::Report;
use crate::remote::{Access, Direct, Sending, Source, Way};
use crate::terminal::{self, hinted};
use crate::typed;

/// The longest that a job and its case can last, and the longest notice that the vault takes.
const VERIFIERS_NOTICE: u32 = Terms::DISPUTABLE_TIME_MAX as u32 + Panel::RULING_TIME_MAX;

/// Put up stake, which an arbiter can seize for a forged result
///
/// Stake lies in one pot for each arbiter, and only that arbiter's rulings touch it.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback stake add 50
  holdback stake show --price 5
  holdback stake remove
  holdback stake add 500 --verifier --wallet holdback-data/wallet.json")]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    /// The arbiter that the pot is under [default: the arbiter that the node suggests]
    #[arg(long, global = true, value_name = "ADDRESS", value_parser = typed::address)]
    arbiter: Option<Address>,
    #[command(flatten)]
    access: Access,
}

#[derive(clap::Subcommand)]
enum Action {
    Add(Add),
    Show(Show),
    Set(Set),
    Enrol(Enrol),
    Remove(Remove),
}

/// Move money from the wallet into the pot. That approves its arbiter
#[derive(clap::Args)]
struct Add {
    /// Such as 50 or "50 USDC"
    #[arg(value_parser = typed::positive_amount)]
    amount: Amount,
    /// Stake for a node's verdicts: jobs can lock none of the pot, and leaving takes 90 days or --notice
    #[arg(long, conflicts_with = "floor")]
    verifier: bool,
    #[command(flatten)]
    pledge: Pledge,
    #[command(flatten)]
    sending: Sending,
}

/// Show what the pot holds, what jobs have locked, and the audit rate that it implies
#[derive(clap::Args)]
struct Show {
    /// Somebody else's pot
    #[arg(long = "owner", id = "staker", value_name = "ADDRESS", value_parser = typed::address)]
    staker: Option<Address>,
    /// The price of the dearest job, for the audit rate [default: the largest lock, or 1 USDC]
    #[arg(long, value_name = "AMOUNT", value_parser = typed::positive_amount)]
    price: Option<Amount>,
    #[command(flatten)]
    direct: Direct,
}

/// Change the pot's floor, allowance or notice
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("change").args(["floor", "allowance", "notice"]).required(true).multiple(true))]
struct Set {
    #[command(flatten)]
    pledge: Pledge,
    #[command(flatten)]
    sending: Sending,
}

#[derive(Clone, Copy, clap::Args)]
struct Pledge {
    /// What jobs cannot lock, so that it is there to be slashed
    #[arg(long, value_name = "AMOUNT", value_parser = typed::amount)]
    floor: Option<Amount>,
    /// How many jobs may hold a lock at once. A new pot allows 10
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u8).range(1..))]
    allowance: Option<u8>,
    /// How long stake waits before it leaves, up to 90d. It can be lowered only in an empty pot
    #[arg(long, value_name = "TIME", value_parser = notice)]
    notice: Option<u32>,
}

/// Let another key lock your stake, in jobs that pay you
#[derive(clap::Args)]
#[command(after_help = "The provider then gives `holdback job accept --payee` your address.")]
struct Enrol {
    /// The key's address
    #[arg(value_parser = typed::address)]
    provider: Address,
    /// Stop it from locking more
    #[arg(long)]
    revoke: bool,
    #[command(flatten)]
    sending: Sending,
}

/// Take stake back. What has to wait for a notice or for jobs is paid when you run this again
#[derive(clap::Args)]
struct Remove {
    /// The most to take [default: what you have asked for already, or else all]
    #[arg(value_parser = typed::positive_amount)]
    amount: Option<Amount>,
    /// Withdraw the request, and leave the stake in
    #[arg(long, conflicts_with = "amount")]
    cancel: bool,
    #[command(flatten)]
    sending: Sending,
}

fn notice(typed: &str) -> Result<u32, &'static str> {
    if holdback_protocol::times::duration(typed).is_some_and(|time| time.is_zero()) {
        return Ok(0);
    }
    Some(typed::seconds(typed)?).filter(|seconds| *seconds <= VERIFIERS_NOTICE).ok_or("it is at most 90d")
}

pub fn run(Arguments { action, arbiter, access }: &Arguments) -> anyhow::Result<ExitCode> {
    access.run(async {
        let staker = async |sending| Staker::open(access, sending, *arbiter).await;
        match action {
            Action::Add(add) => staker(&add.sending).await?.add(add).await?.report().await,
            Action::Set(set) => staker(&set.sending).await?.pledge(set.pledge).await?.report().await,
            Action::Remove(remove) => staker(&remove.sending).await?.remove(remove).await?.report().await,
            Action::Enrol(enrolment) => enrol(access, enrolment).await,
            Action::Show(Show { staker, price, direct }) => {
                let (source, own) = Source::open(access, direct).await?;
                let (owner, arbiter) = (staker.unwrap_or(own), source.arbiter(*arbiter)?);
                Report::read(&source, owner, arbiter).await?.print(access, *price, None)
            }
        }
    })
}

async fn enrol(access: &Access, Enrol { provider, revoke, sending }: &Enrol) -> anyhow::Result<ExitCode> {
    let (way, enrolled) = (Way::open(access, sending).await?, !revoke);
    let transaction = way.instruct(Instruction::Enrol { provider: *provider, enrolled }).await?;
    let owner = way.wallet.address();
    let text = match enrolled {
        true => {
            format!("{provider} can lock your stake, under every arbiter, with `job accept --payee {owner}`")
        }
        false => format!("{provider} can lock no more of your stake. Its jobs keep their locks"),
    };
    let value =
        json!({ "owner": owner, "provider": provider, "enrolled": enrolled, "transaction": transaction });
    access.report(&value, &text)
}

/// A wallet at one of its pots.
struct Staker<'a> {
    access: &'a Access,
    way: Way,
    owner: Address,
    arbiter: Address,
    transaction: Option<alloy::primitives::B256>,
}

impl<'a> Staker<'a> {
    async fn open(access: &'a Access, sending: &Sending, arbiter: Option<Address>) -> anyhow::Result<Self> {
        let way = Way::open(access, sending).await?;
        let (owner, arbiter) = (way.wallet.address(), way.source.arbiter(arbiter)?);
        Ok(Self { access, way, owner, arbiter, transaction: None })
    }

    async fn stake(&self) -> anyhow::Result<Stake> {
        self.way.source.stake_of(self.owner, self.arbiter).await
    }

    async fn instruct(mut self, instruction: Instruction) -> anyhow::Result<Self> {
        self.transaction = self.way.instruct(instruction).await?;
        Ok(self)
    }

    async fn add(self, &Add { amount, verifier, pledge, .. }: &Add) -> anyhow::Result<Self> {
        let (source, arbiter, owner) = (&self.way.source, self.arbiter, self.owner);
        source.panel(arbiter).await?;
        let held = source.account(owner).await?.wallet;
        if held < amount {
            let hint =
                "Stake less, or add money. `holdback wallet faucet` gives test money where there is any";
            return Err(hinted("insufficient_funds", format!("{owner} holds {held}, not {amount}"), hint));
        }
        if !verifier && matches!(source, Source::Node(client) if client.node().verifier == owner) {
            terminal::note(
                "This is the node's wallet. Without --verifier, its stake may leave before a challenge",
            );
        }
        // The pledge goes first, so that a refusal of it leaves no money behind for a second run to add to.
        let pot = self.stake().await?.pot;
        let whole = Amount::from_units(pot.balance.units().saturating_add(amount.units()));
        let verifiers =
            Pledge { floor: Some(whole), notice: pledge.notice.or(Some(VERIFIERS_NOTICE)), ..pledge };
        self.pledge(if verifier { verifiers } else { pledge })
            .await?
            .instruct(Instruction::Stake { arbiter, amount })
            .await
    }

    async fn pledge(self, Pledge { floor, allowance, notice }: Pledge) -> anyhow::Result<Self> {
        if (floor, allowance, notice) == (None, None, None) {
            return Ok(self);
        }
        let (pot, arbiter) = (self.released().await?, self.arbiter);
        let (floor, notice) = (floor.unwrap_or(pot.floor), notice.unwrap_or(pot.notice));
        let allowance = allowance.unwrap_or(report::allowance(&pot).get());
        self.instruct(Instruction::Pledge { arbiter, floor, allowance, notice }).await
    }

    async fn remove(self, &Remove { amount, cancel, .. }: &Remove) -> anyhow::Result<Self> {
        let (pot, arbiter) = (self.released().await?, self.arbiter);
        if pot.balance == Amount::ZERO {
            let problem = format!("{} has no stake under arbiter {arbiter}", self.owner);
            return Err(hinted("no_stake", problem, "Check --wallet and --arbiter"));
        }
        let amount = if cancel { Some(Amount::ZERO) } else { amount.map(|amount| amount.min(pot.balance)) };
        // Asking again would start the notice afresh.
        match pot.leaves_after.filter(|_| amount.is_none_or(|amount| amount == pot.leaving)) {
            None => {
                self.instruct(Instruction::Unstake { arbiter, amount: amount.unwrap_or(pot.balance) }).await
            }
            Some(after) if self.way.source.now().await? > after => {
                self.instruct(Instruction::Depart { arbiter }).await
            }
            Some(_) => Ok(self),
        }
    }

    /// The pot, once the locks of jobs whose windows are over have been ended.
    async fn released(&self) -> anyhow::Result<Pot> {
        let (Stake { pot, releasable: jobs, .. }, owner, arbiter) =
            (self.stake().await?, self.owner, self.arbiter);
        if jobs.is_empty() {
            return Ok(pot);
        }
        self.way.run_errand(&Errand::Release { owner, arbiter, jobs }).await?;
        Ok(self.stake().await?.pot)
    }

    async fn report(self) -> anyhow::Result<ExitCode> {
        Report::read(&self.way.source, self.owner, self.arbiter).await?.print(
            self.access,
            None,
            self.transaction,
        )
    }
}
