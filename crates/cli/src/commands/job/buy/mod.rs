//! `holdback buy`: picks the way to pay for a task, says why, and pays so.

mod shadowing;
mod situation;

use std::path::PathBuf;
use std::process::ExitCode;

use alloy::primitives::Address;
use holdback_api::Task;
use holdback_api::tickets::{NewTicket, TicketState};
use holdback_client::{Client, Offer, TicketOffer};
use holdback_grader::{Project, package};
use holdback_protocol::digest::Digest;
use holdback_protocol::money::Amount;
use holdback_protocol::pricing::{Choice, Mode};
use holdback_protocol::ticket::Source;
use serde_json::{Value, json};

use self::situation::Survey;
use super::conditions::{Conditions, order, pin};
use super::post;
use crate::commands::{REFUSED, channel, exit_code, ticket};
use crate::remote::ids::{Prefix, short};
use crate::remote::saved::PostingSlot;
use crate::remote::{Access, if_found, is_order_refused};
use crate::terminal::{self, hinted};
use crate::typed;

/// Pay for a task in the way that suits its price, and say why
///
/// It aims to keep verification and gas under a tenth of the price, and refuses if they would exceed it. An escrow is
/// posted as by `holdback job post`. Any other way orders a ticket, waits for it, and saves the work. The same command
/// again buys nothing more.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback buy holdback.toml --provider 0xPROVIDER --price 0.01 --expect 1000
  holdback buy holdback.toml --dry-run")]
pub struct Arguments {
    /// The task file, or a folder with a holdback.toml
    #[arg(default_value = "holdback.toml")]
    task: PathBuf,
    /// Who is to do it [default: anyone, which needs an escrow or a shared result]
    #[arg(long, value_name = "ADDRESS", value_parser = typed::address)]
    provider: Option<Address>,
    /// What a pass pays [default: the task's]
    #[arg(long, value_name = "AMOUNT", value_parser = typed::positive_amount)]
    price: Option<Amount>,
    /// You would pay this provider a small price for ungraded work
    #[arg(long, requires = "provider")]
    trusted: bool,
    /// How many such jobs you mean to give this provider. It may open a channel, and lock the money for them all
    #[arg(long, default_value_t = 1, value_name = "COUNT", requires = "provider")]
    expect: u32,
    /// Pay in this way or not at all: escrow, direct, batch, channel or cached
    #[arg(long, value_parser = mode_named)]
    mode: Option<Mode>,
    /// Buy this job's shared result, one of those that are offered. If it was for another task, it must pass yours
    #[arg(long = "use", value_name = "JOB", conflicts_with_all = ["mode", "shareable"])]
    origin: Option<Prefix>,
    /// Once the work has passed, let others who have the same base buy it. It needs an escrow
    #[arg(long)]
    shareable: bool,
    #[command(flatten)]
    conditions: Conditions,
    #[command(flatten)]
    shadowing: shadowing::Shadowing,
    /// Show the choice and what each way would cost, and sign nothing
    #[arg(long)]
    dry_run: bool,
    /// Exit once a ticket is ordered
    #[arg(long)]
    no_wait: bool,
    /// Buy again, although the same command has bought
    #[arg(long)]
    again: bool,
    /// The folder for a ticket's work [default: work-ID]
    #[arg(long, short, value_name = "FOLDER")]
    out: Option<PathBuf>,
    #[command(flatten)]
    access: Access,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    arguments.access.run(arguments.buy())
}

impl Arguments {
    async fn buy(&self) -> anyhow::Result<ExitCode> {
        self.shadowing.check(self.provider)?;
        let (access, project) = (&self.access, Project::open(&self.task)?);
        let price = post::price(self.price, project.task().pay)?;
        let offer = Offer { provider: self.provider, ..self.conditions.offer(price, project.task().pay) };
        let (client, scratch) = (access.connect().await?, tempfile::tempdir()?);
        let package = scratch.path().join("package");
        terminal::progress("Packing the task");
        package::pack(&project, &package)?;

        let asked = ("buy", self.shareable, self.origin.as_ref().map(Prefix::digits));
        let slot = PostingSlot::take(order(&client, &package, &offer, asked)?)?;
        let mut wanted = self.mode.or(self.origin.as_ref().map(|_| Mode::Cached));
        if !self.again && !self.dry_run {
            if post::is_posted(&client, &package, &offer, self.shareable).await? {
                wanted = Some(Mode::Escrow);
            } else if let Some(earlier) = slot.load::<NewTicket>()?
                && self.is_alive(&client, &earlier).await?
            {
                let id = short(client.deployment().signing_hash(&earlier.terms));
                terminal::note(&format!("This was ordered before, as ticket {id}. --again buys another"));
                return self.follow(&client, &earlier, [slot], json!({})).await;
            }
        }
        let Some(task) = pin(access, &client, &project, &package).await? else {
            return Ok(ExitCode::from(REFUSED));
        };
        // Or two commands at once would each open a channel.
        let turn = PostingSlot::take(Digest::of_json(&(
            "channel",
            client.deployment(),
            client.address(),
            self.provider,
        )))?;
        let survey = Survey::take(self, &client, &task, &offer).await?;
        let choice = survey.situation.choose(&client.node().tariff, wanted);
        let told = json!({ "route": choice, "offers": survey.offers });
        if self.dry_run {
            access.report(&told, &survey.explain(&choice))?;
            return Ok(exit_code(choice.mode.is_some()));
        }
        let mode = announce(&choice, &survey)?;
        if mode == Mode::Escrow {
            self.shadowing.note_escrow();
            drop(turn);
            let named =
                post::Arguments::naming(Address::ZERO, price, self.task.clone(), self.conditions, self.again);
            let routed = named.routed(self.provider, self.shareable, Some(choice));
            return post::post(&routed, access, client, &project, offer).await;
        }
        let new = self.sign(&client, &task, &offer, mode, &survey).await?;
        slot.save(&new)?;
        self.follow(&client, &new, [slot, turn], told).await
    }

    async fn sign(
        &self,
        client: &Client,
        task: &Task,
        offer: &Offer,
        mode: Mode,
        survey: &Survey,
    ) -> anyhow::Result<NewTicket> {
        let (provider, tariff, Survey { situation, shared, .. }) =
            (self.provider.unwrap_or_default(), client.node().tariff, survey);
        let mut ticket = match (mode, shared, &survey.channel) {
            (Mode::Cached, Some(shared), _) => {
                TicketOffer::for_shared(shared, situation.royalty_source(&tariff))
            }
            (Mode::Direct, ..) => TicketOffer::direct(provider, offer.price),
            (Mode::Channel, _, Some(open)) if situation.fits_channel(&tariff) => {
                TicketOffer::in_channel(open, offer.price)
            }
            (Mode::Channel, ..) => {
                let each = offer.price.units() + tariff.ticket_fee(Source::Channel, true).units();
                let deposit = Amount::from_units(each.saturating_mul(self.expect.into()));
                let terms = client.channel_terms(provider, deposit, offer.fee_max)?;
                let opened = channel::open(&self.access, client, &terms).await?;
                terminal::note(&format!(
                    "`holdback channel close {}` returns what is not used",
                    short(opened.id)
                ));
                TicketOffer::in_channel(&opened, offer.price)
            }
            _ => TicketOffer::in_batch(provider, offer.price),
        };
        (ticket.fee_max, ticket.deadline) = (offer.fee_max, offer.deadline);
        Ok(client.ticket(task, &ticket).await?)
    }

    async fn follow(
        &self,
        client: &Client,
        new: &NewTicket,
        locks: impl IntoIterator<Item = PostingSlot>,
        mut told: Value,
    ) -> anyhow::Result<ExitCode> {
        let id = client.deployment().signing_hash(&new.terms);
        let ordered = match if_found(client.ticket_now(id).await)? {
            Some(known) => known,
            None => client.order(std::slice::from_ref(new)).await?.remove(0),
        };
        self.shadow(client, new, &mut told).await;
        drop(locks);
        if !self.no_wait {
            let code =
                ticket::collect::run(&self.access, client, id, &self.task, self.out.clone(), told).await?;
            self.review_shadows(client).await;
            return Ok(code);
        }
        self.review_shadows(client).await;
        told["ticket"] = json!(ordered);
        let next = format!("\nNext: holdback ticket collect {}", short(id));
        self.access.report(&told, &(ticket::describe(&ordered) + &next))
    }

    /// Whether an earlier run's ticket has bought work, or still may. One that the node never took could be on its way,
    /// but may also have been refused for good. If it is still what is asked for, it is sent once more to find out.
    async fn is_alive(&self, client: &Client, earlier: &NewTicket) -> anyhow::Result<bool> {
        let is_as_asked = (self.trusted || !earlier.terms.trusted)
            && self.mode.is_none_or(|mode| mode == earlier.terms.mode(earlier.payment.source));
        let state = match if_found(client.ticket_now(client.deployment().signing_hash(&earlier.terms)).await)?
        {
            Some(known) => known.state,
            None if !is_as_asked => return Ok(false),
            None => match client.order(std::slice::from_ref(earlier)).await {
                Err(error) if is_order_refused(&error) => return Ok(false),
                ordered => ordered?.remove(0).state,
            },
        };
        Ok(!matches!(state, TicketState::Void | TicketState::Failed))
    }
}

fn announce(choice: &Choice, survey: &Survey) -> anyhow::Result<Mode> {
    survey.offered().lines().for_each(terminal::note);
    let hint =
        "--dry-run shows each way. A small job needs --provider, and --expect COUNT or a prepaid balance";
    let mode = choice.mode.ok_or_else(|| hinted("no_way_to_pay", &choice.why, hint))?;
    terminal::note(&situation::headline(choice));
    Ok(mode)
}

fn mode_named(typed: &str) -> Result<Mode, &'static str> {
    typed::named(typed).map_err(|_| "give escrow, direct, batch, channel or cached")
}
