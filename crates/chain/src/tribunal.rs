//! The tribunal: staked judges, drawn for a case and for its appeal. It is a deployment's `judges`.

use alloy::primitives::{Address, B256, Bytes, FixedBytes, U256};
use alloy::providers::Provider;
use alloy::sol_types::{SolConstructor, SolStruct};
use holdback_protocol::escrow::{Deployment, Member, Panel, ReceiveWithAuthorization, Terms};
use holdback_protocol::money::Amount;
use holdback_protocol::sealed::SealingKey;
use serde::Serialize;

use crate::bindings::{arbiters, tribunal as abi};
use crate::send::{self, Contract, amount};
use crate::{Deployed, Error, Message, code, court};

/// What is fixed at its deployment.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Charter {
    pub stake_min: Amount,
    pub seat_fee: Amount,
    /// The time for an appeal. A case lasts five.
    pub period: u32,
}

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

impl Default for Charter {
    fn default() -> Self {
        Self {
            stake_min: Amount::from_units(10_000_000),
            seat_fee: Amount::from_units(50_000),
            period: 12 * 3600,
        }
    }
}

impl Charter {
    /// Before the escrow, whose `judges` it is to be.
    pub async fn deploy(
        self,
        provider: &impl Provider,
        token: Address,
        keeper: Address,
    ) -> Result<Address, Error> {
        Ok(send::deploy(provider, self.creation_code(token, keeper)).await?.0)
    }

    /// Ties it to the court, and returns its arbiter. Parties seal their evidence to `key`.
    pub async fn seat(
        self,
        provider: &impl Provider,
        deployed: &Deployed,
        key: SealingKey,
    ) -> Result<Address, Error> {
        let members = vec![Member { address: deployed.deployment.judges, sealing_key: key }];
        let bond_min = Amount::from_units(self.seat_fee.units().saturating_mul(6).max(1));
        let panel = Panel { members, threshold: 1, ruling_time: self.period.saturating_mul(5), bond_min };
        court::register(deployed).send(provider, arbiters::registerCall { given: (&panel).into() }).await?;
        let serve = abi::serveCall { chosen: deployed.court, panel: panel.address() };
        contract(&deployed.deployment).send(provider, serve).await.map(|_| panel.address())
    }

    pub async fn read(provider: &impl Provider, deployment: &Deployment) -> Result<Self, Error> {
        let tribunal = contract(deployment);
        Ok(Self {
            stake_min: amount(tribunal.read(provider, abi::STAKE_MINCall).await?)?,
            seat_fee: amount(tribunal.read(provider, abi::SEAT_FEECall).await?)?,
            period: tribunal.read(provider, abi::PERIODCall).await?.saturating_to(),
        })
    }

    fn creation_code(self, token: Address, keeper: Address) -> Vec<u8> {
        let [stake_min, seat_fee, period] =
            [self.stake_min.units(), self.seat_fee.units(), self.period.into()].map(U256::from);
        let arguments =
            abi::constructorCall { token, keeper, stakeMin: stake_min, seatFee: seat_fee, period };
        [&abi::BYTECODE[..], &arguments.abi_encode()].concat()
    }
}

/// A call to the tribunal. Those that name nobody are the sender's own.
#[derive(Clone, Debug)]
pub enum Act {
    /// A vendor's name has up to 16 bytes. A weight of zero dismisses the judge.
    Admit {
        judge: Address,
        vendor: String,
        weight: u8,
    },
    Stake(Payment),
    Resign,
    Withdraw(Address),
    Convene(Terms),
    Draw(Terms),
    Vote(Terms, Vote, u8),
    Appeal(Terms, Payment),
    Conclude(Terms),
}

#[derive(Clone, Debug)]
pub struct Payment {
    pub amount: Amount,
    pub valid_before: u64,
    pub nonce: B256,
    pub signature: Bytes,
}

impl Payment {
    pub fn appeal_nonce(job: B256) -> B256 {
        alloy::primitives::keccak256([b"appeal", &job[..]].concat())
    }

    pub fn signing_hash(&self, deployment: &Deployment, from: Address) -> B256 {
        let (value, end) = (U256::from(self.amount.units()), U256::from(self.valid_before));
        ReceiveWithAuthorization {
            from,
            to: deployment.judges,
            value,
            validAfter: U256::ZERO,
            validBefore: end,
            nonce: self.nonce,
        }
        .eip712_signing_hash(&deployment.token_domain())
    }
}

impl Act {
    pub fn message(self, deployment: &Deployment) -> Message {
        let to = deployment.judges;
        match self {
            Self::Admit { judge, vendor, weight } => {
                let vendor = FixedBytes::right_padding_from(&vendor.as_bytes()[..vendor.len().min(16)]);
                Message::new(to, abi::admitCall { account: judge, vendor, weight })
            }
            Self::Stake(Payment { amount, valid_before, nonce, signature }) => {
                let amount = amount.units().try_into().unwrap_or(u64::MAX);
                Message::new(
                    to,
                    abi::stakeCall { amount, validBefore: valid_before, nonce, authorization: signature },
                )
            }
            Self::Resign => Message::new(to, abi::resignCall),
            Self::Withdraw(account) => Message::new(to, abi::withdrawCall { account }),
            Self::Convene(terms) => Message::new(to, abi::conveneCall { terms: (&terms).into() }),
            Self::Draw(terms) => Message::new(to, abi::drawCall { terms: (&terms).into() }),
            Self::Vote(terms, vote, confidence) => {
                Message::new(to, abi::voteCall { terms: (&terms).into(), choice: vote as u8, confidence })
            }
            Self::Appeal(terms, Payment { valid_before, signature, .. }) => Message::new(
                to,
                abi::appealCall {
                    terms: (&terms).into(),
                    validBefore: valid_before,
                    authorization: signature,
                },
            ),
            Self::Conclude(terms) => Message::new(to, abi::concludeCall { terms: (&terms).into() }),
        }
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

/// All is zero for an account that never was one, but what it is owed.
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

/// With the pool.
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

/// Whether the arbiter's one member is this version's tribunal, and that serves the deployment's court.
pub(crate) async fn is_ours(
    provider: &impl Provider,
    deployed: &Deployed,
    arbiter: Address,
) -> Result<bool, Error> {
    let deployment = &deployed.deployment;
    let Some(charter) = send::unless_refused(Charter::read(provider, deployment).await)? else {
        return Ok(false);
    };
    Ok(contract(deployment).read(provider, abi::arbiterCall).await? == arbiter
        && code::runs(
            provider,
            deployment.judges,
            charter.creation_code(deployment.token, deployment.judges),
            &[],
        )
        .await?
        && contract(deployment).read(provider, abi::courtCall).await? == deployed.court)
}

fn contract(deployment: &Deployment) -> Contract {
    Contract { address: deployment.judges, expected: "a tribunal; `holdback deploy --tribunal` makes one" }
}
