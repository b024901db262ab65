//! `holdback search`: find providers, and see why each is where it is.

use std::process::ExitCode;

use holdback_api::{Forecast, Match, Order, Proof, Ranked, Ranking, Search, Stars};
use holdback_protocol::money::Amount;
use holdback_protocol::task::category_named;
use holdback_protocol::text::printable;

use crate::remote::Access;
use crate::typed;

const DESCRIPTION_CHARACTERS_SHOWN: usize = 160;

/// Find providers by what they do, and see what they deliver per dollar
///
/// It needs no wallet.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback search my tests are flaky
  holdback search --category bug-fix --price-max 5")]
pub struct Arguments {
    /// What you want done, in words
    query: Vec<String>,
    /// Only those who offer this category of task
    #[arg(long, value_name = "NAME", value_parser = category_named)]
    category: Option<String>,
    /// The highest price to list
    #[arg(long, value_name = "AMOUNT", value_parser = typed::amount)]
    price_max: Option<Amount>,
    /// The least attestation that it offers: software, tpm or hardware
    #[arg(long, value_name = "LEVEL", value_parser = typed::named::<Proof>)]
    proof: Option<Proof>,
    /// `match`, or `value` for expected passes per dollar [default: match, or value with no query]
    #[arg(long, value_name = "ORDER", value_parser = typed::named::<Order>)]
    by: Option<Order>,
    /// How many to list
    #[arg(long, default_value_t = 10, value_name = "COUNT", value_parser = clap::value_parser!(u8).range(1..=100))]
    limit: u8,
    #[command(flatten)]
    access: Access,
}

pub fn run(
    Arguments { query, category, price_max, proof, by, limit, access }: &Arguments,
) -> anyhow::Result<ExitCode> {
    let (query, category) = (query.join(" "), category.clone());
    let search =
        Search { query, category, price_max: *price_max, proof: *proof, order: *by, limit: Some(*limit) };
    access.run(async {
        let ranking = access.connect_as_anyone().await?.search(&search).await?;
        access.report(&ranking, &explained(&ranking))
    })
}

pub fn explained(Ranking { semantic, order, providers }: &Ranking) -> String {
    let mut text: String =
        (1..).zip(providers).map(|(place, ranked)| format!("{place}. {}\n", entry(ranked))).collect();
    text += match order {
        _ if providers.is_empty() => "No active provider fits.",
        Order::Match => "The best match is first.",
        Order::Value => "The most passes per dollar is first.",
    };
    text + if *semantic { "" } else { " Search is lexical only: this node has no embedding model." }
}

pub fn entry(ranked: &Ranked) -> String {
    let Ranked { provider, name, category, description, price, cost, forecast, per_dollar, .. } = ranked;
    let domain = ranked.domain.as_ref().map(|domain| format!(", verified for {domain}")).unwrap_or_default();
    let description: String = description.chars().take(DESCRIPTION_CHARACTERS_SHOWN).collect();
    let spend =
        forecast.spend_usd.map(|usd| format!(". Its agent spends about ${usd:.4}")).unwrap_or_default();
    let rows = [
        ("Offers", Some(format!("{category}: {description}"))),
        ("Match", ranked.matched.as_ref().map(matched)),
        ("Price", Some(price.to_string())),
        ("Success", Some(success(forecast))),
        ("Cost", Some(format!("{cost} with the fee, so {per_dollar:.2} passes per dollar{spend}"))),
        ("Latency", Some(latency(forecast))),
        ("Rating", ranked.stars.map(stars)),
        ("Caution", (!ranked.qualified).then(|| "it has no record for jobs this dear".into())),
        ("Caution", (!ranked.present).then(|| "it has not checked in for over an hour".into())),
    ];
    let rows =
        rows.into_iter().filter_map(|(label, value)| Some(format!("   {label:<9}{}\n", printable(&value?))));
    format!("{provider}{}  {}\n{}", printable(&domain), printable(name), rows.collect::<String>())
}

fn matched(Match { lexical_rank, words, semantic_rank, cosine, .. }: &Match) -> String {
    let by_words = lexical_rank.map(|rank| format!("#{rank} by words ({})", words.join(", ")));
    let by_meaning =
        semantic_rank.zip(*cosine).map(|(rank, cosine)| format!("#{rank} by meaning (cosine {cosine:.2})"));
    [by_words, by_meaning].into_iter().flatten().collect::<Vec<_>>().join(", ")
}

pub fn success(&Forecast { success, success_low, success_high, evidence, .. }: &Forecast) -> String {
    let [success, low, high] = [success, success_low, success_high].map(|share| (100.0 * share).round());
    let basis = if evidence < 0.05 {
        "with no record of its own".into()
    } else {
        format!("on evidence of {evidence:.1}")
    };
    format!("{success}% ({low} to {high}%) {basis}")
}

pub fn latency(forecast: &Forecast) -> String {
    forecast
        .seconds
        .map_or("unknown".into(), |seconds| format!("about {}", typed::span(seconds.round() as u32)))
}

pub fn stars(Stars { mean, weight }: Stars) -> String {
    format!("{mean:.1} of 5 stars, on evidence of {weight:.1}")
}
