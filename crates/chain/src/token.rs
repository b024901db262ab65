//! The token: any one's balances and signing domain, and a test token and a test account to deploy.

use alloy::primitives::{Address, U256};
use alloy::providers::Provider;
use alloy::sol_types::SolConstructor;
use holdback_protocol::money::Amount;

use crate::bindings::{account, token as abi};
use crate::send::{self, Contract};
use crate::{Error, Message};

pub(crate) fn contract(address: Address) -> Contract {
    Contract { address, expected: "a token that signs payments as USDC does" }
}

/// Tempo builds its tokens in, at addresses with one prefix, and marks each with a byte that no deployed code can be.
pub(crate) async fn is_tip_20(provider: &impl Provider, token: Address) -> Result<bool, Error> {
    Ok(token.starts_with(&[0x20, 0xc0]) && provider.get_code_at(token).await?[..] == [0xef])
}

/// What `account` holds of any ERC-20 token.
pub async fn balance_of(provider: &impl Provider, token: Address, account: Address) -> Result<Amount, Error> {
    send::amount(contract(token).read(provider, abi::balanceOfCall { account }).await?)
}

/// Mints a [`TestToken`], if the wallet that deployed it sends this.
pub fn mint_message(token: Address, to: Address, amount: Amount) -> Message {
    Message::new(token, abi::mintCall { to, value: U256::from(amount.units()) })
}

/// Deploys an ERC-1271 account that accepts what the key of `owner` signs. It makes no calls, so it suits only tests.
pub async fn deploy_test_account(provider: &impl Provider, owner: Address) -> Result<Address, Error> {
    let code = [&account::BYTECODE[..], &account::constructorCall { owner }.abi_encode()].concat();
    Ok(send::deploy(provider, code).await?.0)
}

/// Worthless money that behaves as USDC does. The wallet that deployed it mints, blocks and pauses.
#[derive(Clone, Debug)]
pub struct TestToken<P> {
    provider: P,
    address: Address,
}

impl<P: Provider> TestToken<P> {
    pub async fn deploy(provider: P) -> Result<Self, Error> {
        let (address, _) = send::deploy(&provider, abi::BYTECODE.to_vec()).await?;
        Ok(Self { provider, address })
    }

    pub fn address(&self) -> Address {
        self.address
    }

    pub async fn balance_of(&self, account: Address) -> Result<Amount, Error> {
        balance_of(&self.provider, self.address, account).await
    }

    pub async fn mint(&self, to: Address, amount: Amount) -> Result<(), Error> {
        send::transact(&self.provider, mint_message(self.address, to, amount).request()).await.map(drop)
    }

    pub async fn set_blocked(&self, account: Address, blocked: bool) -> Result<(), Error> {
        contract(self.address).send(&self.provider, abi::setBlockedCall { account, blocked }).await.map(drop)
    }

    pub async fn set_paused(&self, paused: bool) -> Result<(), Error> {
        contract(self.address).send(&self.provider, abi::setPausedCall { value: paused }).await.map(drop)
    }
}
