//! `holdback judge`: the tribunal's judges, and the trials of judged work.

mod report;
mod sitting;

use std::process::ExitCode;

use alloy::primitives::Address;
use holdback_chain::tribunal::{self, Act, Judge, Step};
use holdback_client::{Chain, Error, Wallet};
use holdback_protocol::escrow::Terms;
use holdback_protocol::money::Amount;

use crate::remote::ids::Prefix;
use crate::remote::saved::SavedJob;
use crate::remote::{Access, Direct};
use crate::terminal::{self, hinted};
use crate::typed;

/// Sit as a staked judge, follow a trial of judged work, or appeal it
///
/// All of it goes straight to the chain, and the wallet pays its own gas.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback judge admit 0xJUDGE --vendor anthropic --rpc-url URL
  holdback judge stake 10 --rpc-url URL
  holdback judge sit --model claude --rpc-url URL
  holdback judge appeal 7c1e --rpc-url URL")]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    access: Access,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the judges and their pool
    List(Direct),
    /// As the tribunal's keeper: let an account be a judge, or change its weight
    Admit {
        /// The judge's address
        #[arg(value_parser = typed::address)]
        judge: Address,
        /// Whose model it asks. No panel has two of one vendor
        #[arg(long, value_name = "NAME", value_parser = vendor)]
        vendor: String,
        /// How likely it is to be drawn, from 50 to 150. `holdback calibrate` measures that
        #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u8).range(50..=150))]
        weight: u8,
        #[command(flatten)]
        direct: Direct,
    },
    /// As the keeper: have a judge drawn no more. Its stake stays its own
    Dismiss {
        /// The judge's address
        #[arg(value_parser = typed::address)]
        judge: Address,
        #[command(flatten)]
        direct: Direct,
    },
    /// Add to your stake as a judge
    Stake {
        /// How much to add
        #[arg(value_parser = typed::positive_amount)]
        amount: Amount,
        #[command(flatten)]
        direct: Direct,
    },
    /// Be drawn no more. Run it again after the time that it names, to free the stake
    Resign(Direct),
    /// Take your fees, freed stake and returned appeal bonds
    Withdraw(Direct),
    Sit(sitting::Arguments),
    /// Show a job's panels and votes
    Case(OfJob),
    /// Convene, draw or conclude a job's trial, if that is due. A sitting judge does so by itself
    Advance(OfJob),
    /// As the side that lost: have three other judges decide, for a bond as large as the case's
    Appeal(OfJob),
}

#[derive(clap::Args)]
struct OfJob {
    /// The job's id
    job: Prefix,
    #[command(flatten)]
    direct: Direct,
}

pub fn run(Arguments { action, access }: &Arguments) -> anyhow::Result<ExitCode> {
    access.run(async {
        match action {
            Action::Sit(arguments) => sitting::run(arguments, access).await,
            Action::List(direct) => report::roster(access, &connect(access, direct, None).await?).await,
            Action::Case(OfJob { job, direct }) => {
                let chain = connect(access, direct, None).await?;
                report::trial(access, &chain, &terms_of(&chain, job).await?).await
            }
            Action::Advance(OfJob { job, direct }) | Action::Appeal(OfJob { job, direct }) => {
                let wallet = access.open_wallet()?;
                let chain = connect(access, direct, Some(&wallet)).await?;
                let terms = terms_of(&chain, job).await?;
                if matches!(action, Action::Appeal(_)) {
                    chain.appeal(&terms, &wallet).await?;
                    if let Err(error) = advance(&chain, &terms).await {
                        terminal::warning(&format!("The appeal is lodged, but has no panel yet. {error}"));
                    }
                } else {
                    advance(&chain, &terms).await?;
                }
                report::trial(access, &chain, &terms).await
            }
            Action::Admit { direct, .. }
            | Action::Dismiss { direct, .. }
            | Action::Stake { direct, .. }
            | Action::Resign(direct)
            | Action::Withdraw(direct) => {
                let wallet = access.open_wallet()?;
                let chain = connect(access, direct, Some(&wallet)).await?;
                let account = change_standing(action, &chain, &wallet).await?;
                report::judge(access, &standing(&chain, account).await?)
            }
        }
    })
}

/// Returns whose it was.
async fn change_standing(action: &Action, chain: &Chain, wallet: &Wallet) -> anyhow::Result<Address> {
    let own = wallet.address();
    Ok(match action {
        Action::Admit { judge, vendor, weight, .. } => chain
            .act(Act::Admit { judge: *judge, vendor: vendor.clone(), weight: *weight })
            .await
            .map(|_| *judge)?,
        Action::Dismiss { judge, .. } => weigh(chain, *judge, 0).await.map(|()| *judge)?,
        Action::Stake { amount, .. } => {
            admitted(chain, own).await?;
            chain.stake_as_judge(*amount, wallet).await.map(|_| own)?
        }
        Action::Resign(_) => chain.act(Act::Resign).await.map(|_| own)?,
        _ => chain.act(Act::Withdraw(own)).await.map(|_| own)?,
    })
}

/// As the keeper.
pub async fn weigh(chain: &Chain, judge: Address, weight: u8) -> anyhow::Result<()> {
    let vendor = admitted(chain, judge).await?.vendor;
    Ok(chain.act(Act::Admit { judge, vendor, weight }).await.map(drop)?)
}

pub async fn admitted(chain: &Chain, account: Address) -> anyhow::Result<Judge> {
    let hint = "The tribunal's keeper admits judges, with `holdback judge admit`";
    let found = Some(standing(chain, account).await?).filter(|judge| judge.weight > 0);
    found.ok_or_else(|| hinted("not_a_judge", format!("{account} is no judge of this tribunal"), hint))
}

async fn standing(chain: &Chain, account: Address) -> Result<Judge, Error> {
    Ok(tribunal::judge(chain.provider(), chain.deployment(), account).await?)
}

/// A chain that has a tribunal.
pub async fn connect(access: &Access, direct: &Direct, gas: Option<&Wallet>) -> anyhow::Result<Chain> {
    if !direct.has_deployment() {
        // It pins the node's deployment, if this is the first use.
        let _ = access.connect_as_anyone().await;
    }
    let chain = direct.connect(access, gas).await?;
    let hint = "`holdback deploy --tribunal` makes a deployment that has one";
    match chain.deployed().tribunal {
        Some(_) => Ok(chain),
        None => Err(hinted("tribunal_missing", "This deployment has no tribunal", hint)),
    }
}

async fn terms_of(chain: &Chain, typed: &Prefix) -> anyhow::Result<Terms> {
    let id = match typed.whole() {
        Some(id) => id,
        None => {
            let open = chain.open_cases(chain.deployed().tribunal.unwrap_or_default()).await?;
            let ids = open.iter().map(|(terms, _)| chain.deployment().job_id(terms)).chain(SavedJob::ids()?);
            typed.among(ids, "open case, and no job that is saved here,", "Give the whole id")?
        }
    };
    let terms = chain.terms(id).await?;
    if Some(terms.arbiter) != chain.deployed().tribunal {
        return Err(hinted(
            "wrong_arbiter",
            "The job's arbiter is not the tribunal",
            "See `holdback job show`",
        ));
    }
    Ok(terms)
}

/// Sends the step that anyone may send, if one is due, and returns it.
async fn advance(chain: &Chain, terms: &Terms) -> Result<Option<Step>, Error> {
    let step = chain.trial(terms).await?.step;
    let act = match step {
        Step::Convene => Act::Convene(terms.clone()),
        Step::Draw => Act::Draw(terms.clone()),
        Step::Conclude => Act::Conclude(terms.clone()),
        _ => return Ok(None),
    };
    match chain.act(act).await {
        // Another was quicker.
        Err(_) if chain.trial(terms).await?.step != step => Ok(None),
        sent => sent.map(|_| Some(step)),
    }
}

/// One spelling for each, or two judges of one vendor could share a panel.
fn vendor(typed: &str) -> Result<String, &'static str> {
    let name: String = typed.chars().filter(char::is_ascii_alphanumeric).collect();
    let is_usable = typed.is_ascii() && (1..=16).contains(&name.len());
    is_usable.then(|| name.to_lowercase()).ok_or("give 1 to 16 letters or digits, such as openai")
}
