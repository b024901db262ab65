//! The token: any one's balances and signing domain, and a test token to deploy.

use alloy::primitives::{Address, U256};
use alloy::providers::Provider;
use holdback_protocol::money::Amount;

use crate::Error;
use crate::bindings::token as abi;
use crate::send::{self, Contract};

pub(crate) fn contract(address: Address) -> Contract {
    Contract { address, expected: "a token that signs payments as USDC does" }
}

/// What `account` holds of any ERC-20 token.
pub async fn balance_of(provider: &impl Provider, token: Address, account: Address) -> Result<Amount, Error> {
    send::amount(contract(token).read(provider, abi::balanceOfCall { account }).await?)
}

/// Worthless money that behaves as USDC does. The wallet that deployed it mints, blocks and pauses.
#[derive(Clone, Debug)]
pub struct TestToken<P> {
    provider: P,
    address: Address,
}

impl<P: Provider> TestToken<P> {
    pub async fn deploy(provider: P) -> Result<Self, Error> {
        let address = send::deploy(&provider, abi::BYTECODE.to_vec()).await?;
        Ok(Self { provider, address })
    }

    pub fn address(&self) -> Address {
        self.address
    }

    pub async fn balance_of(&self, account: Address) -> Result<Amount, Error> {
        balance_of(&self.provider, self.address, account).await
    }

    pub async fn mint(&self, to: Address, amount: Amount) -> Result<(), Error> {
        let call = abi::mintCall { to, value: U256::from(amount.units()) };
        contract(self.address).send(&self.provider, call).await.map(drop)
    }

    pub async fn set_blocked(&self, account: Address, blocked: bool) -> Result<(), Error> {
        contract(self.address).send(&self.provider, abi::setBlockedCall { account, blocked }).await.map(drop)
    }

    pub async fn set_paused(&self, paused: bool) -> Result<(), Error> {
        contract(self.address).send(&self.provider, abi::setPausedCall { value: paused }).await.map(drop)
    }
}
