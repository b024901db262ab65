//! `holdback arbiter key`, `register` and `show`: members' cards, and the panel that they make.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use alloy::primitives::{Address, B256};
use holdback_chain::Errand;
use holdback_client::Signer;
use holdback_protocol::digest::Digest;
use holdback_protocol::escrow::{Member, Panel};
use holdback_protocol::money::Amount;
use holdback_protocol::receipt::Signature;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::ruling_file::read_versioned;
use super::sealing_secret;
use crate::commands::job::describe;
use crate::layout::row;
use crate::remote::{Access, Direct, Sending, Source, Way};
use crate::terminal::{self, hinted};
use crate::typed;

/// Write this wallet's card, which whoever registers the panel needs. It holds no secret
#[derive(clap::Args)]
pub struct Key {
    /// Where to write it [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
}

/// Make a panel of these members, and print the address that terms name as their arbiter
///
/// A panel never changes. Registering the same one again changes nothing.
#[derive(clap::Args)]
pub struct Register {
    /// What each member's `holdback arbiter key` wrote
    #[arg(required = true, value_name = "CARD")]
    cards: Vec<PathBuf>,
    /// How many must sign a ruling [default: the fewest that are more than half]
    #[arg(long, value_name = "COUNT")]
    threshold: Option<u8>,
    /// From a challenge to the last moment for its ruling. Evidence is due halfway
    #[arg(long, default_value = "7d", value_name = "TIME", value_parser = typed::seconds)]
    ruling_time: u32,
    /// The least bond of a challenge or a hold. Above it, the bond is a tenth of the price
    #[arg(long, default_value = "1 USDC", value_name = "AMOUNT", value_parser = typed::positive_amount)]
    bond_min: Amount,
    #[command(flatten)]
    sending: Sending,
}

/// Show who is behind an arbiter's address
#[derive(clap::Args)]
pub struct Show {
    /// The arbiter's address [default: the one that the node suggests]
    #[arg(value_parser = typed::address)]
    arbiter: Option<Address>,
    #[command(flatten)]
    direct: Direct,
}

/// A member as it presents itself. Evidence is sealed to the key, so nobody on the way may swap it.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Card {
    version: u32,
    member: Member,
    signature: Signature,
}

fn card_hash(member: &Member) -> B256 {
    Digest::of_json(&("holdback v1 arbiter's card", member)).0.into()
}

pub async fn key(Key { out }: &Key, access: &Access) -> anyhow::Result<ExitCode> {
    let wallet = access.open_wallet()?;
    let member = Member { address: wallet.address(), sealing_key: sealing_secret(&wallet).public() };
    let signed = wallet.sign(card_hash(&member)).await.map_err(holdback_client::Error::Signer)?;
    let card =
        Card { version: 1, member, signature: Signature::by(member.address, card_hash(&member), signed) };
    let text = serde_json::to_string_pretty(&card)? + "\n";
    let Some(out) = out else { return access.report(&card, &text) };
    terminal::write_file(out, text.as_bytes())?;
    let rows = row("Member", member.address) + &row("Sealing key", member.sealing_key);
    access.report(&card, &(rows + &row("Card", out.display())))
}

fn read_card(file: &Path) -> anyhow::Result<Member> {
    let hint = "Have the member write it again with `holdback arbiter key --out FILE`";
    let Card { member, signature, .. } = read_versioned(file, "card_invalid", hint)?;
    let is_as_stated =
        Signature::by(member.address, card_hash(&member), signature.bytes().clone()) == signature;
    if !is_as_stated || signature == Signature::Sent || !member.sealing_key.is_usable() {
        return Err(hinted(
            "card_invalid",
            format!("{} is not as its member signed it", file.display()),
            hint,
        ));
    } else if !matches!(signature, Signature::Key(_)) {
        terminal::note(&format!(
            "{} is a smart account, so confirm its sealing key with its owner",
            member.address
        ));
    }
    Ok(member)
}

pub async fn register(arguments: &Register, access: &Access) -> anyhow::Result<ExitCode> {
    let Register { cards, threshold, ruling_time, bond_min, sending } = arguments;
    let mut members = cards.iter().map(|card| read_card(card)).collect::<anyhow::Result<Vec<_>>>()?;
    members.sort_by_key(|member| member.address);
    let threshold = threshold.unwrap_or((members.len() / 2 + 1) as u8);
    let panel = Panel { members, threshold, ruling_time: *ruling_time, bond_min: *bond_min };
    panel.validate().map_err(|error| {
        hinted("panel_invalid", format!("No panel can be so: {error}"), "Change the cards or the options")
    })?;
    let way = Way::open(access, sending).await?;
    if way.source.panel(panel.address()).await.is_err() {
        way.run_errand(&Errand::RegisterPanel { by: way.wallet.address(), panel: panel.clone() }).await?;
    }
    report(access, &panel)
}

pub async fn show(Show { arbiter, direct }: &Show, access: &Access) -> anyhow::Result<ExitCode> {
    let source = match direct.is_chosen() {
        true => Source::Chain(direct.connect(access, None).await?.into()),
        false => Source::Node(access.connect().await?),
    };
    let suggested = source.client().and_then(|client| client.node().arbiter);
    let unnamed = || hinted("arbiter_missing", "No node suggests an arbiter", "Give the panel's address");
    report(access, &source.panel(arbiter.or(suggested).ok_or_else(unnamed)?).await?)
}

fn report(access: &Access, panel: &Panel) -> anyhow::Result<ExitCode> {
    let text = row("Arbiter", panel.address()) + &describe::panel(panel);
    access.report(&json!({ "arbiter": panel.address(), "panel": panel }), &text)
}
