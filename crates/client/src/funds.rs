//! Money that belongs to no job: credits, fees, and the prepaid balance with its delegates.

use std::sync::atomic::{AtomicU64, Ordering};

use alloy::primitives::{Address, Bytes};
use holdback_chain::{Deployed, Errand};
use holdback_protocol::money::Amount;

use crate::client::since_epoch;
use crate::{Client, Error, Signer};

const VALID_SECONDS: u64 = 3600;
/// How far ahead the clock of the owner's other machine may have been.
const NONCE_LEAD_MILLISECONDS_MAX: u64 = 600_000;

/// What an account can have done with its money, through a node or [straight on the chain](crate::Chain).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
}

impl Instruction {
    /// The key whose caps this changes.
    pub fn delegate(self) -> Option<Address> {
        match self {
            Self::Delegate { delegate, .. } | Self::Revoke { delegate } => Some(delegate),
            _ => None,
        }
    }

    /// Good for an hour from the Unix time `now`. `last_nonce` is that of the delegate's last grant, or zero.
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
            Some(hash) => errand.signed(owner.sign(hash).await.map_err(Error::Signer)?),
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
    /// Has the node send the transaction, and waits for it. The account needs no gas.
    pub async fn instruct(&self, instruction: Instruction) -> Result<holdback_api::Errand, Error> {
        let last_nonce = match instruction.delegate() {
            Some(delegate) => self.allowance(self.address(), delegate).await?.nonce,
            None => 0,
        };
        // A node that named a huge one could hold the grant back, and send it after a revocation.
        let last_nonce = last_nonce.min(next_nonce() + NONCE_LEAD_MILLISECONDS_MAX);
        let errand = instruction.signed(&*self.signer, &self.deployed(), self.now(), last_nonce).await?;
        self.finish(self.post_errand(&errand).await?).await
    }

    /// Test money and gas, from a node with an embedded chain.
    pub async fn faucet(&self) -> Result<holdback_api::Errand, Error> {
        self.finish(self.post_faucet().await?).await
    }
}
