//! Money that belongs to no job: credits, fees, stake, and the prepaid balance with its delegates.

use std::sync::atomic::{AtomicU64, Ordering};

use alloy::primitives::{Address, Bytes};
use holdback_api::{Account, Allowance};
use holdback_chain::{Deployed, Errand, Source};
use holdback_protocol::money::Amount;
use reqwest::Method;

use crate::client::since_epoch;
use crate::request::Request;
use crate::{Client, Error, Signer};

pub(crate) const VALID_SECONDS: u64 = 3600;
/// How far ahead the clock of the owner's other machine may have been.
const NONCE_LEAD_MILLISECONDS_MAX: u64 = 600_000;

/// What an account can have done with its money, through a node or [straight on the chain](crate::Chain).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Instruction {
    /// Pays an account the payouts that the token once refused.
    Withdraw {
        account: Address,
    },
    /// Pays a verifier its fees, and the treasury, judges and reserve their shares of its jobs.
    CollectFees {
        verifier: Address,
    },
    /// Moves money from the wallet to its prepaid balance.
    Deposit(Amount),
    /// Lets a key fund jobs from the prepaid balance. Days and months are the calendar's, in UTC.
    Delegate {
        delegate: Address,
        daily_cap: Amount,
        monthly_cap: Amount,
    },
    Revoke {
        delegate: Address,
    },
    /// Moves up to this much of the prepaid balance, or all of it, back to the wallet.
    Reclaim(Option<Amount>),
    /// Pays an account what the vault, the court or the reserve holds for it.
    WithdrawAward {
        account: Address,
        from: Source,
    },
    /// Moves money from the wallet to its pot under an arbiter, whose rulings can then seize it.
    Stake {
        arbiter: Address,
        amount: Amount,
    },
    /// Asks for up to this much stake back, in place of any earlier request. Zero withdraws the request.
    Unstake {
        arbiter: Address,
        amount: Amount,
    },
    /// Takes the stake that has finished waiting.
    Depart {
        arbiter: Address,
    },
    /// Sets the fields of these names in the [`Pot`](holdback_chain::Pot).
    Pledge {
        arbiter: Address,
        floor: Amount,
        allowance: u8,
        notice: u32,
    },
    /// Lets a provider's key lock this account's stake, or stops it from locking more.
    Enrol {
        provider: Address,
        enrolled: bool,
    },
}

impl Instruction {
    /// The key whose caps this changes.
    pub fn delegate(self) -> Option<Address> {
        match self {
            Self::Delegate { delegate, .. } | Self::Revoke { delegate } => Some(delegate),
            _ => None,
        }
    }

    /// Whether its nonce must be above that of the owner's last message to the vault.
    pub(crate) fn is_for_vault(self) -> bool {
        matches!(self, Self::Stake { .. } | Self::Unstake { .. } | Self::Pledge { .. } | Self::Enrol { .. })
    }

    /// Good for an hour from the Unix time `now`. `last_nonce` is the last that its contract took, or zero.
    pub(crate) async fn signed(
        self,
        owner: &dyn Signer,
        deployed: &Deployed,
        now: u64,
        last_nonce: u64,
    ) -> Result<Errand, Error> {
        let nonce = next_nonce().max(last_nonce.saturating_add(1));
        let errand = self.unsigned(owner.address(), nonce, now.saturating_add(VALID_SECONDS));
        Ok(match errand.signing_hash(deployed) {
            Some(hash) => errand.signed(owner.signature(hash).await?),
            None => errand,
        })
    }

    fn unsigned(self, owner: Address, nonce: u64, expiry: u64) -> Errand {
        let signature = Bytes::new();
        match self {
            Self::Withdraw { account } => Errand::Withdraw { account },
            Self::CollectFees { verifier } => Errand::Collect { verifier },
            Self::Deposit(amount) => Errand::Deposit { owner, amount, nonce, expiry, signature },
            Self::Delegate { delegate, daily_cap, monthly_cap } => {
                Errand::Delegate { owner, delegate, daily_cap, monthly_cap, nonce, expiry, signature }
            }
            Self::Revoke { delegate } => {
                let (daily_cap, monthly_cap) = (Amount::ZERO, Amount::ZERO);
                Errand::Delegate { owner, delegate, daily_cap, monthly_cap, nonce, expiry, signature }
            }
            Self::Reclaim(amount) => {
                let amount = amount.unwrap_or(Amount::from_units(u128::MAX));
                Errand::Reclaim { owner, amount, nonce, expiry, signature }
            }
            Self::WithdrawAward { account, from } => Errand::WithdrawAward { account, from },
            Self::Stake { arbiter, amount } => {
                Errand::Stake { owner, arbiter, amount, nonce, expiry, signature }
            }
            Self::Unstake { arbiter, amount } => {
                Errand::Unstake { owner, arbiter, amount, nonce, expiry, signature }
            }
            Self::Depart { arbiter } => Errand::Depart { owner, arbiter },
            Self::Pledge { arbiter, floor, allowance, notice } => {
                Errand::Pledge { owner, arbiter, floor, allowance, notice, nonce, expiry, signature }
            }
            Self::Enrol { provider, enrolled } => {
                Errand::Enrol { owner, provider, enrolled, nonce, expiry, signature }
            }
        }
    }
}

/// Unix milliseconds by our own clock, and never the same twice.
fn next_nonce() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_max(since_epoch().as_millis() as u64, Ordering::Relaxed);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl Client {
    /// What an account has and is owed, on the node's word.
    pub async fn account(&self, address: Address) -> Result<Account, Error> {
        self.call(Request::get(format!("/v1/accounts/{address}"))).await
    }

    /// What a delegate may spend of its owner's prepaid balance.
    pub async fn allowance(&self, owner: Address, delegate: Address) -> Result<Allowance, Error> {
        self.call(Request::get(format!("/v1/accounts/{owner}/delegates/{delegate}"))).await
    }

    /// Has the node send the transaction, and waits for it. The account needs no gas.
    pub async fn instruct(&self, instruction: Instruction) -> Result<holdback_api::Errand, Error> {
        let last_nonce = match instruction.delegate() {
            Some(delegate) => self.allowance(self.address(), delegate).await?.nonce,
            None if instruction.is_for_vault() => {
                self.stake_of(self.address(), Address::ZERO).await?.pot.nonce
            }
            None => 0,
        };
        // A node that named a huge one could hold the grant back, and send it after a revocation.
        let last_nonce = last_nonce.min(next_nonce() + NONCE_LEAD_MILLISECONDS_MAX);
        let errand = instruction.signed(&*self.signer, &self.deployed(), self.now(), last_nonce).await?;
        self.run_errand(&errand).await
    }

    /// As [`Client::instruct`], for an errand that is signed already or needs no signature.
    pub async fn run_errand(&self, errand: &Errand) -> Result<holdback_api::Errand, Error> {
        self.finish(self.call(Request::json("/v1/errands", errand)).await?).await
    }

    /// Test money, from a node that has a faucet. On an embedded chain, gas too.
    pub async fn faucet(&self) -> Result<holdback_api::Errand, Error> {
        self.finish(self.call(Request::new(Method::POST, "/v1/faucet")).await?).await
    }
}
