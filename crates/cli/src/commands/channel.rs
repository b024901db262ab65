//! `holdback channel`: money set aside for a stream of tickets to one provider.

use std::process::ExitCode;

use alloy::primitives::{Address, B256};
use holdback_api::tickets::{Channel, ChannelState};
use holdback_client::{Client, Closed, Offer};
use holdback_protocol::money::Amount;
use holdback_protocol::ticket;
use serde_json::json;

use crate::layout::{row, words};
use crate::remote::channels::{self, SavedChannel};
use crate::remote::ids::{Prefix, short};
use crate::remote::{Access, Sending, waiting};
use crate::terminal::hinted;
use crate::typed::{self, span, utc};

/// Set money aside for many small jobs by one provider, and pay in one transaction
///
/// `holdback buy` uses an open channel by itself.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback channel open 0xPROVIDER 10
  holdback channel close 7c1e
  holdback channel close 7c1e --rpc-url https://mainnet.base.org")]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    access: Access,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Lock a deposit. The node's fee for the channel's gas comes on top
    Open(Open),
    /// Add to a channel's deposit
    TopUp {
        /// The channel's id
        channel: Prefix,
        /// How much to add
        #[arg(value_parser = typed::positive_amount)]
        amount: Amount,
    },
    /// List your channels, as buyer, signer or provider, and save their newest bills
    List,
    /// Show a channel, and save its newest bill
    Show {
        /// The channel's id
        channel: Prefix,
    },
    /// Pay the provider, and return the rest to the buyer
    ///
    /// With --rpc-url it has the newest saved bill paid and starts the notice. Run it again once that is over.
    Close {
        /// The channel's id
        channel: Prefix,
        #[command(flatten)]
        sending: Sending,
    },
}

#[derive(clap::Args)]
struct Open {
    /// Whom the channel pays
    #[arg(value_parser = typed::address)]
    provider: Address,
    /// How much to set aside
    #[arg(value_parser = typed::positive_amount)]
    deposit: Amount,
    /// The key that may spend it, such as an agent's [default: the wallet's]
    #[arg(long, value_name = "ADDRESS", value_parser = typed::address)]
    signer: Option<Address>,
    /// How long closing takes without the node, from 1h to 30d [default: 24h]
    #[arg(long, value_name = "TIME", value_parser = typed::seconds)]
    notice: Option<u32>,
    /// The most that the node may charge for the channel [default: 0.05 USDC]
    #[arg(long, value_name = "AMOUNT", value_parser = typed::amount)]
    fee: Option<Amount>,
}

pub fn run(Arguments { action, access }: &Arguments) -> anyhow::Result<ExitCode> {
    access.run(async {
        if let Action::Close { channel, sending } = action
            && sending.direct.is_chosen()
        {
            return close_alone(access, channel, sending).await;
        }
        let client = access.connect().await?;
        let channel = match action {
            Action::List => return list(access, &client).await,
            Action::Open(Open { provider, deposit, signer, notice, fee }) => {
                let usual = client.channel_terms(*provider, *deposit, fee.unwrap_or(Offer::FEE_MAX))?;
                let (signer, notice) = (signer.unwrap_or(usual.signer), notice.unwrap_or(usual.notice));
                open(access, &client, &ticket::Channel { signer, notice, ..usual }).await?
            }
            Action::Show { channel } => find(&client, channel).await?,
            Action::TopUp { channel, amount } => {
                let channel = find(&client, channel).await?;
                waiting(&format!("Adding {amount}"), client.top_up(&channel, *amount)).await?
            }
            Action::Close { channel, .. } => {
                let id = find(&client, channel).await?.id;
                let step = "Closing it, once its open tickets have ended. `holdback ticket list` shows their deadlines";
                waiting(step, client.close_channel(id)).await?
            }
        };
        SavedChannel::keep(&client, &channel.terms, channel.bill.as_ref())?;
        access.report(&channel, &describe(&channel))
    })
}

pub async fn open(access: &Access, client: &Client, terms: &ticket::Channel) -> anyhow::Result<Channel> {
    if access.account == Some(terms.signer) || access.owner.is_some() {
        let problem = "A channel is paid from a wallet, and its tickets are signed by a plain key";
        return Err(hinted(
            "signer_invalid",
            problem,
            "Leave out --for. With --account, name a key with --signer",
        ));
    }
    SavedChannel::keep(client, terms, None)?;
    let [deposit, fee] = [terms.deposit, terms.fee].map(Amount::from_units);
    let step = format!("Locking {deposit} in a channel, and {fee} for its gas");
    Ok(waiting(&step, client.open_channel(terms)).await?)
}

async fn find(client: &Client, typed: &Prefix) -> anyhow::Result<Channel> {
    let id = match typed.whole() {
        Some(id) => id,
        None => {
            let ids = channels::list(client).await?.into_iter().map(|channel| channel.id);
            typed.among(ids, "channel of yours", "See `holdback channel list`")?
        }
    };
    Ok(client.channel(id).await?)
}

async fn list(access: &Access, client: &Client) -> anyhow::Result<ExitCode> {
    let (channels, mut text) = (channels::list(client).await?, String::new());
    for channel in &channels {
        if channel.state != ChannelState::Closed {
            SavedChannel::keep(client, &channel.terms, channel.bill.as_ref())?;
        }
        let Channel { id, state, committed, deposit, terms, .. } = channel;
        text +=
            &format!("{}  {:<8} {committed} of {deposit}, to {}\n", short(*id), words(state), terms.provider);
    }
    let none = "You have no channel. `holdback channel open` makes one";
    access.report(&json!({ "channels": channels }), if channels.is_empty() { none } else { &text })
}

async fn close_alone(access: &Access, typed: &Prefix, sending: &Sending) -> anyhow::Result<ExitCode> {
    let hint = "Use the machine that opened it, or one where `holdback channel show` has run";
    let id: B256 = typed.among(SavedChannel::ids()?, "channel that is saved here", hint)?;
    let saved =
        SavedChannel::load(id)?.ok_or_else(|| hinted("not_found", "The channel's file is gone", hint))?;
    let (wallet, gas) = (access.open_wallet()?, sending.gas_wallet()?);
    let chain = sending
        .direct
        .connect_to(access, Some(saved.deployed), Some(gas.as_ref().unwrap_or(&wallet)))
        .await?;
    if let Some(bill) = &saved.bill
        && !chain.channel(&saved.terms).await?.closed
    {
        chain.settle_channel(&saved.terms, bill).await?;
    }
    let text = match chain.close_channel(&saved.terms, &wallet).await? {
        Closed::Now => "The channel is closed, and the buyer has the rest".into(),
        Closed::After(end) => {
            format!("Its notice runs until {}. Run this again then, to return the rest", utc(end))
        }
    };
    let account = chain.channel(&saved.terms).await?;
    access.report(&json!({ "id": id, "account": account }), &(row("Earned", account.earned) + &text))
}

fn describe(channel: &Channel) -> String {
    let Channel { id, state, terms, deposit, committed, settled, .. } = channel;
    let left = Amount::from_units(deposit.units().saturating_sub(committed.units()));
    let rows = [
        row("Channel", id),
        row("State", words(state)),
        row("Buyer", terms.buyer),
        if terms.signer == terms.buyer { String::new() } else { row("Signer", terms.signer) },
        row("Provider", terms.provider),
        row("Deposit", deposit),
        row("Used", format!("{committed}, of which {settled} is paid out")),
        row(if *state == ChannelState::Closed { "Returned" } else { "Left" }, left),
        row("Notice", span(terms.notice)),
        channel.refusal.iter().map(|refusal| row("Refused", refusal)).collect(),
    ];
    rows.concat()
}
