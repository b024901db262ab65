//! Judges and trials, for people.

use std::process::ExitCode;

use holdback_chain::tribunal::{self, Charter, Judge, Step};
use holdback_client::{Chain, Error};
use holdback_protocol::escrow::Terms;
use holdback_protocol::judging::Method;
use holdback_protocol::money::Amount;
use holdback_protocol::text::printable;
use serde_json::json;

use crate::commands::job::describe;
use crate::layout::{row, words};
use crate::remote::Access;
use crate::typed::{span, utc};

pub fn judge(access: &Access, judge: &Judge) -> anyhow::Result<ExitCode> {
    let Judge { address, vendor, weight, stake, leaves_at, owed } = judge;
    let mut text =
        row("Judge", address) + &row("Vendor", vendor) + &row("Weight", weight) + &row("Stake", stake);
    text.extend(
        leaves_at
            .filter(|_| *stake != Amount::ZERO)
            .map(|time| row("Resigned", format!("the stake can be freed after {}", utc(time)))),
    );
    text.extend(
        (*owed != Amount::ZERO).then(|| row("Owed", format!("{owed}, by `holdback judge withdraw`"))),
    );
    access.report(judge, &text)
}

pub async fn roster(access: &Access, chain: &Chain) -> anyhow::Result<ExitCode> {
    let (judges, pool) = tribunal::roster(chain.provider(), chain.deployment()).await.map_err(Error::from)?;
    let (charter, arbiter) = (chain.charter().await?, chain.deployed().tribunal);
    let Charter { stake_min, seat_fee, period } = charter;
    let mut text = row("Arbiter", arbiter.unwrap_or_default())
        + &row("Pool", format!("{pool}; a vote earns up to {seat_fee}"));
    text += &(row("Least stake", stake_min) + &row("Appeals", format!("within {}", span(period))) + "\n");
    for Judge { address, vendor, weight, stake, leaves_at, .. } in &judges {
        let resigned = if leaves_at.is_some() { ", resigned" } else { "" };
        text += &format!("{address}  {:<16}  weight {weight:>3}  {stake}{resigned}\n", printable(vendor));
    }
    text += match tribunal::panels_among(&judges, charter) {
        0 => "\nNo panel can be drawn. That takes staked judges of three vendors, whom the keeper admits",
        1 => {
            "\nNo appeal can be heard, so a provider who appeals is never slashed. That takes a second three"
        }
        _ => "",
    };
    access.report(&json!({ "arbiter": arbiter, "charter": charter, "pool": pool, "judges": judges }), &text)
}

pub async fn trial(access: &Access, chain: &Chain, terms: &Terms) -> anyhow::Result<ExitCode> {
    let (id, trial, case) =
        (chain.deployment().job_id(terms), chain.trial(terms).await?, chain.case(terms).await?);
    let charter = chain.charter().await?;
    let until = case.as_ref().and_then(|case| trial.step_ends(case.until, charter));
    let mut text =
        row("Job", id) + &describe::dispute(chain.job(id).await?.state, None, Amount::ZERO, case.as_ref());
    text.extend(trial.appellant.map(|party| row("Appealed by", party)));
    for (name, seats) in ["Panel", "Appeal"].into_iter().zip(&trial.panels) {
        for (number, (seat, method)) in seats.iter().zip(Method::ALL).enumerate() {
            let vote = seat
                .vote
                .map_or("no vote".into(), |vote| format!("{}, confidence {}", words(vote), seat.confidence));
            text += &row(
                if number == 0 { name } else { "" },
                format!("{}  {:<14}  {vote}", seat.judge, words(method)),
            );
        }
    }
    let awaited = match trial.step {
        Step::Nothing if case.is_none() => "a case: nobody has challenged the verdict",
        Step::Nothing => "nothing",
        Step::Convene | Step::Draw | Step::Conclude => "a sitting judge, or `holdback judge advance`",
        Step::Wait => "the block that draws its panel",
        Step::Votes => "the votes",
        Step::Appeal => "`holdback judge appeal` by the side that lost",
    };
    text += &row(
        "Waits for",
        awaited.to_owned() + &until.map(|end| format!(", until {}", utc(end))).unwrap_or_default(),
    );
    access.report(&json!({ "job": id, "case": case, "trial": trial, "until": until }), &text)
}
