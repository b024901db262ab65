//! `holdback hire`: rank the providers for a task, and hire one that a person picks or the router draws.

mod auto;
mod memory;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use alloy::primitives::Address;
use holdback_api::browser::{NewChoice, Pick};
use holdback_api::{GENERAL, Order, Ranked, Search};
use holdback_client::{Client, Offer};
use holdback_grader::Project;
use holdback_protocol::money::Amount;
use holdback_protocol::text::printable;

use super::conditions::Conditions;
use super::post;
use crate::commands::dashboard;
use crate::commands::search::explained;
use crate::remote::Access;
use crate::terminal::{self, hinted};
use crate::typed;

/// More than the page shows, since the order can change while it is read.
const PICKED_AMONG: u8 = 100;

const AUTO: &str = "With --auto";
const QUERY_CHARACTERS_MAX: usize = 2000;

/// Rank the providers for a task by passes per dollar, and hire one
///
/// At a terminal it asks which. Elsewhere it shows the ranking, and hires nobody without --pick or --auto. With --auto
/// it waits for the result, and exits 1 if no provider passed. The same command again carries on, and funds nothing twice.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback hire holdback.toml
  holdback hire holdback.toml --pick 0xPROVIDER
  holdback hire holdback.toml --browser
  holdback hire holdback.toml --auto --budget 10 --work-time 1h")]
pub struct Arguments {
    /// The task file, or a folder with a holdback.toml
    #[arg(default_value = "holdback.toml")]
    task: PathBuf,
    /// The most to spend on prices and fees, over all hires [default: the task's price, and one job's fees]
    #[arg(long, value_name = "AMOUNT", value_parser = typed::positive_amount)]
    budget: Option<Amount>,
    /// Hire this provider, at its listed price
    #[arg(long, value_name = "ADDRESS", value_parser = typed::address, conflicts_with = "auto")]
    pick: Option<Address>,
    /// Pick in the node's dashboard. The job is funded from here, within the budget
    #[arg(long, conflicts_with_all = ["auto", "pick"])]
    browser: bool,
    /// Let the router choose, and move on after a failure while the budget lasts
    #[arg(long)]
    auto: bool,
    #[command(flatten)]
    conditions: Conditions,
    /// Begin anew, although the same command has hired before
    #[arg(long)]
    again: bool,
    /// Take the provider that is expected to be best, and try none to learn about it
    #[arg(long, requires = "auto", help_heading = AUTO)]
    no_explore: bool,
    /// Let only one provider do the work: the likeliest to pass, whatever it costs within the budget
    #[arg(long, requires = "auto", help_heading = AUTO)]
    one_chance: bool,
    /// The most providers to try. Each one sees your code
    #[arg(long, default_value_t = 5, value_name = "COUNT", value_parser = clap::value_parser!(u8).range(1..=100))]
    #[arg(requires = "auto", help_heading = AUTO)]
    hires: u8,
    /// Move on from a provider that has not accepted by then
    #[arg(long, default_value = "10m", value_name = "TIME", value_parser = typed::seconds)]
    #[arg(requires = "auto", help_heading = AUTO)]
    accept_within: u32,
    #[command(flatten)]
    access: Access,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    arguments.access.run(async {
        let (project, client) = (Project::open(&arguments.task)?, arguments.access.connect().await?);
        let pay = project.task().pay;
        let offer = arguments.conditions.offer(Amount::ZERO, pay);
        let fees = client.fee_for(&offer)?.units().saturating_mul(offer.attempts.into());
        let budget =
            arguments.budget.or(pay.map(|pay| Amount::from_units(pay.price.units().saturating_add(fees))));
        if !arguments.auto {
            let price_max = budget.map(|budget| Amount::from_units(budget.units().saturating_sub(fees)));
            return pick(arguments, &client, &project, price_max).await;
        }
        let hint = "Give --budget, or `price` under [pay] in the task";
        let price = budget.ok_or_else(|| hinted("price_missing", "--auto needs a budget", hint))?;
        auto::run(arguments, &client, &project, Offer { price, ..offer }).await
    })
}

async fn pick(
    arguments: &Arguments,
    client: &Client,
    project: &Project,
    price_max: Option<Amount>,
) -> anyhow::Result<ExitCode> {
    let (access, task) = (&arguments.access, project.task());
    let category = task.category.as_deref().unwrap_or(GENERAL);
    let (provider, shown_price) = match arguments.pick {
        Some(provider) => (provider, None),
        None => {
            let about = format!("{}\n{}", task.title, task.description.as_deref().unwrap_or_default());
            let (query, order) = (about.chars().take(QUERY_CHARACTERS_MAX).collect(), Some(Order::Value));
            let search =
                Search { query, category: Some(category.into()), price_max, order, ..Search::default() };
            let ranking = client.search(&search).await?;
            if ranking.providers.is_empty() {
                let within = price_max.map(|most| format!(" for at most {most}")).unwrap_or_default();
                let hint = "See who there is with `holdback search`, and set `category` in the task or raise --budget";
                return Err(hinted(
                    "no_provider",
                    format!("No active provider offers `{category}`{within}"),
                    hint,
                ));
            } else if arguments.browser {
                let Pick { provider, price } = in_browser(client, &task.title, search).await?;
                return hire(arguments, client, category, provider, Some(price)).await;
            } else if access.json || !std::io::stdin().is_terminal() {
                return access
                    .report(&ranking, &(explained(&ranking) + "\n\nNext: add --pick ADDRESS, or --auto"));
            }
            terminal::print(&explained(&ranking));
            let Some(ranked) = ask_which(&ranking.providers)? else {
                return access.report(&ranking, "Nobody was hired");
            };
            (ranked.provider, Some(ranked.price))
        }
    };
    hire(arguments, client, category, provider, shown_price.or(price_max)).await
}

async fn in_browser(client: &Client, title: &str, search: Search) -> anyhow::Result<Pick> {
    let hint = "Give --budget, or `price` under [pay] in the task";
    let most = search.price_max.ok_or_else(|| hinted("price_missing", "--browser needs a budget", hint))?;
    let choice = client.offer_choice(&NewChoice { title: title.into(), search: search.clone() }).await?;
    let url = client.sign_in("/providers").await?;
    dashboard::open(&url);
    terminal::note(&format!("Pick a provider at {url}"));
    let pick = client.pick(choice).await?;
    let pick = pick.ok_or_else(|| {
        hinted("no_pick", "Nobody was picked in time, so nobody was hired", "Run this again")
    })?;
    let ranking = client.search(&Search { limit: Some(PICKED_AMONG), ..search }).await?;
    if ranking.providers.iter().all(|it| it.provider != pick.provider) {
        let problem = format!("{} was picked, and is not in the ranking, so nobody was hired", pick.provider);
        return Err(hinted("no_provider", problem, "Run this again"));
    }
    Ok(Pick { price: pick.price.min(most), ..pick })
}

async fn hire(
    arguments: &Arguments,
    client: &Client,
    category: &str,
    provider: Address,
    price_max: Option<Amount>,
) -> anyhow::Result<ExitCode> {
    let access = &arguments.access;
    let listed = client.provider(provider).await?;
    let (manifest, name) = (&listed.listing.manifest, printable(&listed.listing.manifest.name));
    let hint = "Run this without --pick to see who there is now";
    let price = manifest.capability(category).map(|capability| capability.price);
    let price =
        price.ok_or_else(|| hinted("no_provider", format!("{name} does not offer `{category}`"), hint))?;
    if let Some(most) = price_max.filter(|most| price > *most) {
        return Err(hinted(
            "over_budget",
            format!("{name} asks {price}, which is more than {most}"),
            "Raise --budget, or pick another",
        ));
    } else if !listed.present {
        terminal::warning(&format!(
            "{name} is not active, or has not checked in for an hour. `holdback job cancel` ends the wait"
        ));
    }
    post::run(
        &post::Arguments::naming(
            provider,
            price,
            arguments.task.clone(),
            arguments.conditions,
            arguments.again,
        ),
        access,
    )
    .await
}

fn ask_which(providers: &[Ranked]) -> anyhow::Result<Option<&Ranked>> {
    loop {
        eprint!("\nHire which? Give its number or address, or nothing for none: ");
        let mut answer = String::new();
        std::io::stdin().read_line(&mut answer)?;
        let answer = answer.trim().trim_start_matches('#').trim_end_matches('.');
        let numbered = answer.parse::<usize>().ok().and_then(|number| providers.get(number.checked_sub(1)?));
        let named = providers.iter().find(|it| answer.parse() == Ok(it.provider));
        if answer.is_empty() || numbered.or(named).is_some() {
            return Ok(numbered.or(named));
        }
        terminal::note(&format!("The numbers go from 1 to {}", providers.len()));
    }
}
