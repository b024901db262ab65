//! A command's way to the contracts: through a node, which pays the gas, or straight to the chain.

use alloy::primitives::{Address, B256};
use holdback_api::{Account, Case, Stake};
use holdback_chain::{Allowance, Errand};
use holdback_client::{Chain, Client, Instruction, Wallet};
use holdback_protocol::escrow::{Deployment, Panel, Terms};

use super::saved::SavedJob;
use super::{Access, Direct, Sending, waiting};
use crate::terminal::{self, hinted};

/// Who is asked about money.
pub enum Source {
    Node(Client),
    Chain(Box<Chain>),
}

impl Source {
    pub fn tier(&self) -> holdback_api::Tier {
        holdback_api::Tier::of(self.deployment())
    }

    /// With the wallet's address. The chain needs no password.
    pub async fn open(access: &Access, direct: &Direct) -> anyhow::Result<(Self, Address)> {
        if direct.is_chosen() {
            let own = access.account.map_or_else(|| access.wallet.address(), Ok)?;
            return Ok((Self::Chain(direct.connect(access, None).await?.into()), own));
        }
        let client = access.connect().await?;
        Ok((Self::Node(client.clone()), client.address()))
    }

    pub fn deployment(&self) -> &Deployment {
        match self {
            Self::Chain(chain) => chain.deployment(),
            Self::Node(client) => client.deployment(),
        }
    }

    pub async fn now(&self) -> anyhow::Result<u64> {
        Ok(match self {
            Self::Chain(chain) => chain.now().await?,
            Self::Node(client) => client.now(),
        })
    }

    pub async fn account(&self, address: Address) -> anyhow::Result<Account> {
        Ok(match self {
            Self::Chain(chain) => Account::new(address, chain.balances(address).await?),
            Self::Node(client) => client.account(address).await?,
        })
    }

    pub async fn allowance(&self, owner: Address, delegate: Address) -> anyhow::Result<Allowance> {
        Ok(match self {
            Self::Chain(chain) => chain.allowance(owner, delegate).await?,
            Self::Node(client) => {
                let holdback_api::Allowance { daily_cap, monthly_cap, spent_today, spent_this_month, nonce } =
                    client.allowance(owner, delegate).await?;
                Allowance { daily_cap, monthly_cap, spent_today, spent_this_month, nonce }
            }
        })
    }

    /// With no node, only the locks of jobs that are saved here are found to be releasable.
    pub async fn stake_of(&self, owner: Address, arbiter: Address) -> anyhow::Result<Stake> {
        Ok(match self {
            Self::Node(client) => client.stake_of(owner, arbiter).await?,
            Self::Chain(chain) => {
                let stake = chain.stake_of(owner, arbiter).await?;
                Stake { releasable: chain.releasable(&stake.pot, &SavedJob::ids()?).await?, ..stake }
            }
        })
    }

    pub async fn panel(&self, arbiter: Address) -> anyhow::Result<Panel> {
        Ok(match self {
            Self::Chain(chain) => chain.panel(arbiter).await?,
            Self::Node(client) => client.panel(arbiter).await?,
        })
    }

    pub async fn case(&self, terms: &Terms) -> anyhow::Result<Option<Case>> {
        Ok(match self {
            Self::Chain(chain) => chain.case(terms).await?,
            Self::Node(client) => client.job(client.deployment().job_id(terms)).await?.case,
        })
    }

    pub fn client(&self) -> Option<&Client> {
        if let Self::Node(client) = self { Some(client) } else { None }
    }

    /// The one that was typed, or else the one that the node suggests.
    pub fn arbiter(&self, typed: Option<Address>) -> anyhow::Result<Address> {
        let suggested = self.client().and_then(|client| client.node().arbiter);
        typed.or(suggested).ok_or_else(|| {
            let hint = "Give --arbiter ADDRESS. `holdback job show` tells a job's, and `holdback arbiter --help` how to make one";
            hinted("arbiter_missing", "No arbiter is named, and no node suggests one", hint)
        })
    }
}

/// A source that can also send for a wallet. Each step returns its transaction, where that is known.
pub struct Way {
    pub source: Source,
    pub wallet: Wallet,
}

impl Way {
    pub async fn open(access: &Access, sending: &Sending) -> anyhow::Result<Self> {
        let wallet = access.open_wallet()?;
        let source = if sending.direct.is_chosen() {
            let gas = sending.gas_wallet()?;
            Source::Chain(sending.direct.connect(access, Some(gas.as_ref().unwrap_or(&wallet))).await?.into())
        } else {
            Source::Node(access.connect_as(wallet.clone()).await?)
        };
        Ok(Self { source, wallet })
    }

    pub async fn instruct(&self, instruction: Instruction) -> anyhow::Result<Option<B256>> {
        Ok(match &self.source {
            Source::Node(client) => waiting(WAITING, client.instruct(instruction)).await?.transaction,
            Source::Chain(chain) => {
                terminal::progress(SENDING);
                Some(chain.instruct(instruction, &self.wallet).await?.tx_hash)
            }
        })
    }

    pub async fn run_errand(&self, errand: &Errand) -> anyhow::Result<Option<B256>> {
        Ok(match &self.source {
            Source::Node(client) => waiting(WAITING, client.run_errand(errand)).await?.transaction,
            Source::Chain(chain) => {
                terminal::progress(SENDING);
                Some(chain.run_errand(errand).await?.tx_hash)
            }
        })
    }
}

const WAITING: &str = "Waiting for the chain";
const SENDING: &str = "Sending the transaction";
