//! The ways out that need no node: calls straight to the escrow, and what its events still hold.

use std::time::Duration;

use alloy::primitives::{Address, B256, Bytes};
use alloy::providers::{DynProvider, Provider, ProviderBuilder};
use alloy::rpc::types::Filter;
use alloy::signers::local::PrivateKeySigner;
use alloy::sol_types::SolStruct;
use holdback_chain::{
    Allowance, Balances, Call, Deployed, Errand, Escrow, Event, Job, Mined, Motion, inspect,
};
use holdback_protocol::escrow::{Abandonment, Approval, Cancellation, Deployment, State, Terms};
use holdback_protocol::money::Amount;

use crate::{Error, Instruction, Signer, http};

const ANSWER_WAIT_MAX: Duration = Duration::from_secs(30);
/// An endpoint that will not search this many blocks at once is taken to be failing.
const SEARCHED_BLOCKS_MIN: u64 = 10;

/// One deployment, reached through a JSON-RPC endpoint, which is believed.
pub struct Chain {
    provider: DynProvider,
    escrow: Escrow<DynProvider>,
    deployed: Deployed,
}

impl Chain {
    /// `gas` pays for transactions, and need not be a party to anything. Without it the chain can only be read.
    pub async fn connect(
        rpc_url: &url::Url,
        deployed: &Deployed,
        gas: Option<PrivateKeySigner>,
    ) -> Result<Self, Error> {
        // The rest of the URL may hold an API key.
        let origin = rpc_url.origin().ascii_serialization();
        let http = http::builder(rpc_url).timeout(ANSWER_WAIT_MAX).build();
        let http = http.map_err(|error| http::unreachable(&origin, &error))?;
        let provider = match gas {
            Some(key) => ProviderBuilder::new().wallet(key).connect_reqwest(http, rpc_url.clone()).erased(),
            None => ProviderBuilder::new().connect_reqwest(http, rpc_url.clone()).erased(),
        };
        let chain_id = provider.get_chain_id().await.map_err(holdback_chain::Error::from)?;
        match Escrow::connect(provider.clone(), deployed.deployment.escrow).await {
            Ok(escrow) if *escrow.deployment() == deployed.deployment => {
                Ok(Self { provider, escrow, deployed: deployed.clone() })
            }
            Ok(_) | Err(holdback_chain::Error::WrongContract { .. }) => Err(Error::WrongChain { chain_id }),
            Err(error) => Err(error.into()),
        }
    }

    /// What fixes the domain of every signature.
    pub fn deployment(&self) -> &Deployment {
        self.escrow.deployment()
    }

    /// The deployment, with its other contracts and its first block.
    pub fn deployed(&self) -> &Deployed {
        &self.deployed
    }

    /// The endpoint itself, for calls of your own.
    pub fn provider(&self) -> &DynProvider {
        &self.provider
    }

    /// In Unix seconds. An idle chain's newest block may be old, and a test chain's may be ahead.
    pub async fn now(&self) -> Result<u64, Error> {
        Ok(self.escrow.block_time().await?.max(crate::client::unix_seconds()))
    }

    /// The escrow's record. For an id that it does not know, the state is `Unfunded`.
    pub async fn job(&self, id: B256) -> Result<Job, Error> {
        Ok(self.escrow.job(id).await?)
    }

    /// What an account has, and what each contract owes it.
    pub async fn balances(&self, account: Address) -> Result<Balances, Error> {
        Ok(holdback_chain::balances(&self.provider, &self.deployed, account).await?)
    }

    /// What a delegate may spend of its owner's prepaid balance.
    pub async fn allowance(&self, owner: Address, delegate: Address) -> Result<Allowance, Error> {
        Ok(holdback_chain::allowance(&self.provider, self.deployment(), owner, delegate).await?)
    }

    /// A job's terms, from the transaction that funded it or any later one.
    pub async fn terms(&self, job_id: B256) -> Result<Terms, Error> {
        let indexer =
            holdback_chain::index::Indexer::new(self.provider.clone(), vec![self.deployment().escrow], 1);
        let in_input = async |transaction| {
            let calls =
                Call::find(self.deployment(), job_id, Address::ZERO, &indexer.input(transaction).await?);
            Ok(calls.into_iter().next().map(|(terms, _)| terms))
        };
        self.search(job_id, "funding transaction with terms", in_input).await
    }

    /// The key that a job's pass carried, for [`open_with_key`](crate::open_with_key).
    pub async fn delivered_key(&self, job_id: B256) -> Result<Bytes, Error> {
        let in_events = async |transaction| {
            let mined = inspect::transaction(&self.provider, self.deployment().escrow, transaction).await?;
            Ok(mined.into_iter().flat_map(|mined| mined.events).find_map(|event| match event {
                Event::KeyDelivered { job_id: of, wrapped_key } if of == job_id => Some(wrapped_key),
                _ => None,
            }))
        };
        self.search(job_id, "key to the work", in_events).await
    }

    /// As the buyer: ends a job that nobody holds.
    pub async fn cancel(&self, terms: &Terms, buyer: &dyn Signer) -> Result<Mined, Error> {
        let (id, job) = self.job_of(terms).await?;
        let signature = self.sign(buyer, Cancellation { jobId: id, round: job.round }).await?;
        Ok(self.escrow.cancel(terms, &signature).await?)
    }

    /// As the buyer: pays without a verdict.
    pub async fn approve(&self, terms: &Terms, buyer: &dyn Signer) -> Result<Mined, Error> {
        let (id, job) = self.job_of(terms).await?;
        let approval = Approval { jobId: id, provider: job.provider.unwrap_or_default(), round: job.round };
        Ok(self.escrow.approve(terms, &self.sign(buyer, approval).await?).await?)
    }

    /// As the provider: gives the job up.
    pub async fn abandon(&self, terms: &Terms, provider: &dyn Signer) -> Result<Mined, Error> {
        let (id, job) = self.job_of(terms).await?;
        let signature = self.sign(provider, Abandonment { jobId: id, round: job.round }).await?;
        Ok(self.escrow.abandon(terms, &signature).await?)
    }

    /// As anyone: does what the clock allows towards a refund. If only a provider's own time is over, an open job reopens.
    pub async fn refund(&self, terms: &Terms) -> Result<Mined, Error> {
        let (_, job) = self.job_of(terms).await?;
        if matches!(job.state, State::Failed | State::Challenged) {
            return self.finalize(terms).await;
        }
        Ok(match self.escrow.refund(terms).await {
            Err(holdback_chain::Error::Refused(_))
                if job.state == State::Accepted && job.until < terms.deadline =>
            {
                self.escrow.lapse(terms).await
            }
            refunded => refunded,
        }?)
    }

    /// As anyone: ends a case that had no ruling in time, or else pays what waited out the window, and returns the
    /// buyer's bond.
    pub async fn finalize(&self, terms: &Terms) -> Result<Mined, Error> {
        if self.case(terms).await?.is_some_and(|case| case.is_open()) {
            return self.motion(terms, &Motion::Expire).await;
        }
        let is_bonded = self.buyers_bond(terms).await? != Amount::ZERO;
        if is_bonded && matches!(self.job_of(terms).await?.1.state, State::Paid | State::Refunded) {
            return self.motion(terms, &Motion::Unbond).await;
        }
        let ended = self.escrow.finalize(terms).await?;
        if is_bonded {
            self.motion(terms, &Motion::Unbond).await?;
        }
        Ok(ended)
    }

    /// As [`Client::instruct`](crate::Client::instruct).
    pub async fn instruct(&self, instruction: Instruction, owner: &dyn Signer) -> Result<Mined, Error> {
        let now = self.now().await?;
        let last_nonce = match instruction.delegate() {
            Some(delegate) => self.allowance(owner.address(), delegate).await?.nonce,
            None if instruction.is_for_vault() => {
                self.stake_of(owner.address(), Address::ZERO).await?.pot.nonce
            }
            None => 0,
        };
        self.run_errand(&instruction.signed(owner, &self.deployed, now, last_nonce).await?).await
    }

    /// As [`Client::run_errand`](crate::Client::run_errand).
    pub async fn run_errand(&self, errand: &Errand) -> Result<Mined, Error> {
        Ok(holdback_chain::send(&self.provider, &errand.message(&self.deployed)).await?)
    }

    pub(crate) async fn job_of(&self, terms: &Terms) -> Result<(B256, Job), Error> {
        let id = self.deployment().job_id(terms);
        Ok((id, self.job(id).await?))
    }

    async fn sign(&self, signer: &dyn Signer, message: impl SolStruct) -> Result<Bytes, Error> {
        signer.signature(self.deployment().signing_hash(&message)).await
    }

    /// Looks through a job's transactions, newest first, in ranges as wide as the endpoint allows.
    async fn search<T>(
        &self,
        job_id: B256,
        what: &'static str,
        look: impl AsyncFn(B256) -> Result<Option<T>, holdback_chain::Error>,
    ) -> Result<T, Error> {
        if self.job(job_id).await?.state == State::Unfunded {
            return Err(Error::NotOnChain { job_id, what: "deposit" });
        }
        let mut end = self.provider.get_block_number().await.map_err(holdback_chain::Error::from)? + 1;
        let mut span = end.saturating_sub(self.deployed.block);
        while end > self.deployed.block {
            let start = end.saturating_sub(span).max(self.deployed.block);
            let filter = Filter::new().address(self.deployment().escrow).topic1(job_id);
            match self.provider.get_logs(&filter.from_block(start).to_block(end - 1)).await {
                Ok(logs) => {
                    for transaction in logs.iter().rev().filter_map(|log| log.transaction_hash) {
                        if let Some(found) = look(transaction).await? {
                            return Ok(found);
                        }
                    }
                    end = start;
                }
                Err(_) if span > SEARCHED_BLOCKS_MIN => span /= 2,
                Err(error) => return Err(holdback_chain::Error::from(error).into()),
            }
        }
        Err(Error::NotOnChain { job_id, what })
    }
}
