//! A chain with the contracts on it, which a node reaches only through the faulty proxy.

use alloy::primitives::Address;
use alloy::providers::{DynProvider, Provider, ProviderBuilder};
use alloy::signers::local::PrivateKeySigner;
use holdback_chain::{Deployed, FeeRecipients, TestToken, deploy_all};
use holdback_devchain::DevChain;
use holdback_protocol::money::Amount;
use serde_json::{Value, json};

use super::proxy::{ANY, Fault, Proxy};

pub const PURSE: u128 = 10_000_000_000;

pub struct Ground {
    pub chain: DevChain,
    pub proxy: Proxy,
    /// With no faults, and the key that deployed everything and administers the escrow.
    pub direct: DynProvider,
    pub token: TestToken<DynProvider>,
    pub deployed: Deployed,
    pub deployer: PrivateKeySigner,
    pub verifier: PrivateKeySigner,
}

impl Ground {
    pub async fn new(confirmations: u64) -> Self {
        let chain = DevChain::new();
        let deployer = chain.funded_account();
        // A cached nonce would be wrong after a reorganisation.
        let builder =
            ProviderBuilder::default().with_gas_estimation().with_simple_nonce_management().fetch_chain_id();
        let direct = builder.wallet(deployer.clone()).connect_client(chain.client()).erased();
        let token = TestToken::deploy(direct.clone()).await.unwrap();
        let [treasury, judges] = [1, 2].map(|byte| Address::repeat_byte(0xf0 + byte));
        let fees = FeeRecipients { treasury, judges };
        let deployed = deploy_all(&direct, token.address(), fees, deployer.address()).await.unwrap();
        let (proxy, verifier) = (Proxy::over(&chain), chain.funded_account());
        Self {
            chain,
            proxy,
            direct,
            token,
            deployed: Deployed { confirmations, ..deployed },
            deployer,
            verifier,
        }
    }

    pub async fn enrich(&self, account: Address) {
        self.token.mint(account, Amount::from_units(PURSE)).await.unwrap();
    }

    pub async fn balance(&self, account: Address) -> u128 {
        self.token.balance_of(account).await.unwrap().units()
    }

    pub async fn gas_of(&self, transaction: alloy::primitives::B256) -> u128 {
        self.direct.get_transaction_receipt(transaction).await.unwrap().unwrap().gas_used.into()
    }

    pub fn mine(&self, blocks: u64) {
        self.proxy.direct("anvil_mine", json!([blocks]));
    }

    pub fn travel_to(&self, time: u64) {
        self.proxy.direct("evm_mine", json!([time]));
    }

    pub fn snapshot(&self) -> Value {
        self.proxy.direct("evm_snapshot", json!([]))
    }

    pub fn revert(&self, snapshot: Value) {
        assert_eq!(self.proxy.direct("evm_revert", json!([snapshot])), true);
    }

    /// Replaces the blocks since a snapshot with empty ones, while the node cannot look.
    pub fn reorganise(&self, snapshot: Value) {
        self.proxy.always(ANY, Fault::Down);
        self.revert(snapshot);
        self.mine(10);
        self.proxy.heal();
    }
}
