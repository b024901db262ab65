//! `holdback job rate`: a party's stars for the other.

use std::process::ExitCode;

use alloy::primitives::Address;
use holdback_api::Role;
use holdback_protocol::receipt::{self, Consent};

use super::find;
use crate::remote::Access;
use crate::remote::ids::Prefix;
use crate::terminal::hinted;
use crate::typed;

/// Rate the other party of a job that is over, once
///
/// A rating weighs as much as the job's fees pay for.
#[derive(clap::Args)]
pub struct Arguments {
    /// The job's id
    job: Prefix,
    /// From 1 to 5
    #[arg(value_parser = clap::value_parser!(u8).range(1..=5))]
    stars: u8,
    /// Which provider, if several have held the job [default: the last]
    #[arg(long, value_name = "ADDRESS", value_parser = typed::address)]
    provider: Option<Address>,
}

pub async fn run(
    Arguments { job, stars, provider }: &Arguments,
    access: &Access,
) -> anyhow::Result<ExitCode> {
    let client = access.connect().await?;
    let job = find::job(&client, job).await?;
    let receipts = client.testimony(job.id).await?.receipts;
    let mut receipts = receipts.iter().rev().filter_map(|file| receipt::verify(file.as_bytes()).ok());
    let other = receipts.find_map(|verified| match verified.receipt {
        it if job.roles.contains(&Role::Buyer) => provider.or(it.acceptance.map(|it| it.message.provider)),
        receipt::Receipt { consent: Consent::Delegate { owner, .. }, .. } => Some(owner),
        it => Some(it.terms.buyer),
    });
    let hint = "A job can be rated once a provider has finished or left it";
    let other = other.ok_or_else(|| {
        hinted("wrong_state", format!("The job is {}, and has nobody to rate", job.state), hint)
    })?;
    access.report(&client.rate(job.id, other, *stars).await?, &format!("You gave {other} {stars} of 5 stars"))
}
