//! Where a job stands with its court, by the word of a node or of the chain.

use alloy::primitives::{Address, B256};
use holdback_api::Case;
use holdback_client::Chain;
use holdback_protocol::escrow::{State, Subject, Terms};
use holdback_protocol::money::Amount;
use serde::Serialize;

use super::describe;
use crate::remote::ids::short;
use crate::remote::saved::SavedJob;
use crate::terminal::hinted;

#[derive(Serialize)]
pub struct Dispute {
    pub id: B256,
    pub state: State,
    pub terms: Terms,
    pub provider: Option<Address>,
    pub round: u32,
    pub attempts_used: u8,
    pub until: Option<u64>,
    pub challengeable_until: Option<u64>,
    pub bond: Amount,
    pub case: Option<Case>,
}

impl From<holdback_api::Job> for Dispute {
    fn from(job: holdback_api::Job) -> Self {
        let holdback_api::Job { id, state, terms, provider, round, attempts_used, until, bond, case, .. } =
            job;
        let challengeable_until = job.challengeable_until;
        Self { id, state, terms, provider, round, attempts_used, until, challengeable_until, bond, case }
    }
}

impl Dispute {
    pub async fn on_chain(chain: &Chain, id: B256) -> anyhow::Result<Self> {
        let (terms, job) = (terms_on(chain, id).await?, chain.job(id).await?);
        let holdback_chain::Job { state, provider, round, attempts_used, until } = job;
        let runs = matches!(state, State::Accepted | State::Passed | State::Failed | State::Challenged);
        Ok(Self {
            challengeable_until: chain.challengeable_until(&terms).await?,
            bond: chain.buyers_bond(&terms).await?,
            case: chain.case(&terms).await?,
            until: runs.then_some(until),
            id,
            state,
            terms,
            provider,
            round,
            attempts_used,
        })
    }

    pub fn rows(&self) -> String {
        describe::dispute(self.state, self.challengeable_until, self.bond, self.case.as_ref())
    }

    pub fn is_brought_by(&self, account: Address, is_hold: bool) -> bool {
        self.case
            .as_ref()
            .is_some_and(|it| it.challenger == account && (it.subject == Subject::Hold) == is_hold)
    }

    pub fn check_has_no_case(&self) -> anyhow::Result<()> {
        self.case.as_ref().map_or(Ok(()), |case| {
            let problem = format!("{} has brought a case already, and a job has only one", case.challenger);
            Err(hinted("wrong_state", problem, format!("See it with `holdback job show {}`", short(self.id))))
        })
    }
}

/// As they were saved, or else as the chain has them.
pub async fn terms_on(chain: &Chain, id: B256) -> anyhow::Result<Terms> {
    match SavedJob::load(id)? {
        Some(saved) if saved.deployed.deployment == *chain.deployment() => Ok(saved.terms),
        _ => Ok(chain.terms(id).await?),
    }
}
