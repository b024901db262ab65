//! The tribunal: staked judges, drawn for a case and for its appeal. It is a deployment's `judges`.

mod act;
mod charter;

use alloy::primitives::Address;
use alloy::providers::Provider;
use holdback_protocol::escrow::{Deployment, Terms};
use holdback_protocol::money::Amount;
use serde::Serialize;

pub use act::{Act, Payment};
pub use charter::Charter;
pub(crate) use charter::is_ours;

use crate::Error;
use crate::bindings::tribunal as abi;
use crate::send::{Contract, amount};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Nothing,
    Convene,
    Wait,
    Draw,
    Votes,
    Appeal,
    Conclude,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Vote {
    Valid = 1,
    Invalid,
    Abstain,
}

#[derive(Clone, Debug, Serialize)]
pub struct Judge {
    pub address: Address,
    pub vendor: String,
    pub weight: u8,
    pub stake: Amount,
    pub leaves_at: Option<u64>,
    /// Fees, and stake that is free.
    pub owed: Amount,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Seat {
    pub judge: Address,
    pub vote: Option<Vote>,
    pub confidence: u8,
}

#[derive(Clone, Debug, Serialize)]
pub struct Trial {
    pub step: Step,
    /// Those that were drawn: the first, and the appeal's.
    pub panels: Vec<[Seat; 3]>,
    /// When the first had all its votes.
    pub decided_at: Option<u64>,
    pub appellant: Option<Address>,
}

impl Step {
    pub(crate) fn from_code(code: u8) -> Option<Self> {
        let all =
            [Self::Nothing, Self::Convene, Self::Wait, Self::Draw, Self::Votes, Self::Appeal, Self::Conclude];
        all.get(usize::from(code)).copied()
    }
}

impl Trial {
    /// The last second for the votes or the appeal that it waits for. `until` is the case's.
    pub fn step_ends(&self, until: u64, Charter { period, .. }: Charter) -> Option<u64> {
        let periods_left = if self.appellant.is_some() { 1 } else { 3 };
        let votes_end = until.saturating_sub(periods_left * u64::from(period));
        match self.step {
            Step::Votes => Some(votes_end),
            Step::Appeal => Some(self.decided_at.unwrap_or(votes_end) + u64::from(period)),
            _ => None,
        }
    }

    /// The number of the seat that waits for this judge's vote.
    pub fn seat_of(&self, judge: Address) -> Option<usize> {
        let seats = self.panels.last().filter(|_| self.step == Step::Votes)?;
        seats.iter().position(|seat| seat.judge == judge && seat.vote.is_none())
    }
}

pub async fn trial(provider: &impl Provider, deployment: &Deployment, terms: &Terms) -> Result<Trial, Error> {
    let tribunal = contract(deployment);
    let step = Step::from_code(tribunal.read(provider, abi::nextCall { terms: terms.into() }).await?._0);
    let found = tribunal.read(provider, abi::trialCall { jobId: deployment.job_id(terms) }).await?;
    let seat = |seat: abi::Seat| Seat {
        judge: seat.judge,
        vote: [Vote::Valid, Vote::Invalid, Vote::Abstain].into_iter().find(|vote| *vote as u8 == seat.vote),
        confidence: seat.confidence,
    };
    Ok(Trial {
        step: step.ok_or_else(|| tribunal.is_wrong())?,
        decided_at: Some(found.hearings[0].decidedAt.to()).filter(|time| *time > 0),
        appellant: Some(found.appellant).filter(|address| !address.is_zero()),
        panels: found
            .hearings
            .into_iter()
            .map(|it| it.seats.map(seat))
            .filter(|it| !it[0].judge.is_zero())
            .collect(),
    })
}

/// All is zero for an account that never was a judge, but what it is owed.
pub async fn judge(
    provider: &impl Provider,
    deployment: &Deployment,
    account: Address,
) -> Result<Judge, Error> {
    let found = contract(deployment).read(provider, abi::judgeCall { account }).await?;
    Ok(Judge {
        address: account,
        vendor: String::from_utf8_lossy(&found.vendor[..]).trim_end_matches('\0').into(),
        weight: found.weight,
        stake: Amount::from_units(found.stake.into()),
        leaves_at: Some(found.leavesAt.to()).filter(|time| *time > 0),
        owed: amount(contract(deployment).read(provider, abi::owedCall { account }).await?)?,
    })
}

pub async fn keeper(provider: &impl Provider, deployment: &Deployment) -> Result<Address, Error> {
    contract(deployment).read(provider, abi::ownerCall).await
}

/// How many panels that share no judge could be drawn from these at most, up to two.
pub fn panels_among(judges: &[Judge], charter: Charter) -> usize {
    let mut seats = std::collections::BTreeMap::<&str, usize>::new();
    for judge in judges.iter().filter(|it| it.stake >= charter.stake_min && it.leaves_at.is_none()) {
        *seats.entry(&judge.vendor).or_default() += 1;
    }
    (1..=2)
        .filter(|panels| seats.values().map(|count| count.min(panels)).sum::<usize>() >= 3 * panels)
        .count()
}

/// The judges that are admitted, and the pool that pays them.
pub async fn roster(
    provider: &impl Provider,
    deployment: &Deployment,
) -> Result<(Vec<Judge>, Amount), Error> {
    let mut judges = Vec::new();
    for account in contract(deployment).read(provider, abi::rosterCall).await? {
        judges.push(judge(provider, deployment, account).await?);
    }
    Ok((judges, amount(contract(deployment).read(provider, abi::poolCall).await?)?))
}

fn contract(deployment: &Deployment) -> Contract {
    Contract { address: deployment.judges, expected: "a tribunal; `holdback deploy --tribunal` makes one" }
}
