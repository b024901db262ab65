//! A chain with the contracts behind a faulty proxy, an outbox, and a clock that only the test moves.

use std::cell::Cell;

use alloy::consensus::TxEnvelope;
use alloy::eips::Decodable2718;
use alloy::network::TransactionBuilder;
use alloy::primitives::{Address, B256, Bytes, U64, U256, keccak256};
use alloy::providers::{DynProvider, Provider, ProviderBuilder, RootProvider};
use alloy::rpc::types::TransactionRequest;
use alloy::signers::SignerSync;
use alloy::signers::local::PrivateKeySigner;
use holdback_chain::relay::{RelayError, RelayPolicy, Relayer};
use holdback_chain::{Call, Escrow, FeeRecipients, TestToken, mint_message};
use holdback_devchain::{CHAIN_ID, DevChain};
use holdback_protocol::escrow::Terms;
use holdback_protocol::money::Amount;
use holdback_protocol::receipt::{Consent, Signature};
use serde_json::{Value, json};

use crate::anvil::Anvil;
use crate::outbox::{Failed, MemoryOutbox};
use crate::proxy::{Proxy, SEND};

pub const GWEI: u128 = 1_000_000_000;
pub const REPLACE_AFTER: u64 = 30;

pub struct World {
    pub proxy: Proxy,
    /// Goes round the proxy. Its wallet has the relayer's key, which issues the token.
    pub chain: DynProvider,
    pub key: PrivateKeySigner,
    pub token: TestToken<DynProvider>,
    pub escrow: Escrow<DynProvider>,
    pub outbox: MemoryOutbox,
    pub now: Cell<u64>,
    buyer: PrivateKeySigner,
    deadline: u64,
    _anvil: Option<Anvil>,
}

pub fn policy(confirmations: u64) -> RelayPolicy {
    RelayPolicy { confirmations, replace_after_seconds: REPLACE_AFTER, ..RelayPolicy::default() }
}

/// Whom the mint in an outbox's row pays.
fn payee(row: usize) -> Address {
    Address::from_word(keccak256(row.to_be_bytes()))
}

impl World {
    pub async fn embedded() -> Self {
        Self::on(&DevChain::new()).await
    }

    pub async fn on(chain: &DevChain) -> Self {
        Self::deploy(Proxy::over(chain), chain.client(), None).await
    }

    pub async fn anvil() -> Self {
        let anvil = Anvil::start();
        Self::deploy(Proxy::over_anvil(&anvil.address), anvil.client(), Some(anvil)).await
    }

    async fn deploy(proxy: Proxy, client: alloy::rpc::client::RpcClient, anvil: Option<Anvil>) -> Self {
        let [key, buyer] =
            ["relayer", "buyer"].map(|name| PrivateKeySigner::from_bytes(&keccak256(name)).unwrap());
        proxy.direct("anvil_setBalance", json!([key.address(), U256::from(u128::MAX)]));
        let builder = ProviderBuilder::new().disable_recommended_fillers().with_gas_estimation();
        let builder = builder.with_simple_nonce_management().fetch_chain_id();
        let chain = builder.wallet(key.clone()).connect_client(client).erased();
        let [treasury, judges] = [1, 2].map(Address::repeat_byte);
        let token = TestToken::deploy(chain.clone()).await.unwrap();
        let fees = FeeRecipients { treasury, judges };
        let escrow = Escrow::deploy(chain.clone(), token.address(), fees).await.unwrap();
        token.mint(buyer.address(), Amount::from_units(1 << 60)).await.unwrap();
        let deadline = escrow.block_time().await.unwrap() + 86_400;
        let (outbox, now) = (MemoryOutbox::default(), Cell::new(1_000));
        Self { proxy, chain, key, token, escrow, outbox, now, buyer, deadline, _anvil: anvil }
    }

    pub fn relayer(&self, policy: RelayPolicy) -> Relayer<RootProvider> {
        Relayer::new(RootProvider::new(self.proxy.client()), self.key.clone(), CHAIN_ID, policy)
    }

    pub async fn tick(&self, relayer: &Relayer<RootProvider>) -> Result<bool, RelayError<Failed>> {
        sendable(relayer.tick(&self.outbox, self.now.get())).await
    }

    pub fn wait(&self, seconds: u64) {
        self.now.set(self.now.get() + seconds);
    }

    /// Ticks a second apart until every message has ended.
    pub async fn drain(&self, relayer: &Relayer<RootProvider>) {
        let mut last = Ok(false);
        for _ in 0..200 {
            if self.outbox.is_done() {
                return;
            }
            last = self.tick(relayer).await;
            self.wait(1);
        }
        panic!("the outbox did not drain: {last:?}");
    }

    /// Queues a mint of one unit, which pays again each time that it is mined.
    pub fn queue_mint(&self) -> usize {
        let payee = payee(self.outbox.rows().len());
        self.outbox.push(mint_message(self.token.address(), payee, Amount::from_units(1)))
    }

    pub async fn times_minted(&self, row: usize) -> u128 {
        self.token.balance_of(payee(row)).await.unwrap().units()
    }

    pub async fn assert_each_minted_once(&self, rows: impl IntoIterator<Item = usize>) {
        for row in rows {
            assert!(self.outbox.is_mined(row), "message {row} is {:?}", self.outbox.rows()[row].end);
            assert_eq!(self.times_minted(row).await, 1, "message {row}");
        }
    }

    /// Uses the relayer's next nonce behind its back.
    pub async fn send_rival(&self) {
        let nonce = self.nonce().await;
        let transfer = TransactionRequest::default().with_to(Address::repeat_byte(9)).with_nonce(nonce);
        self.chain.send_transaction(transfer).await.unwrap().get_receipt().await.unwrap();
    }

    pub async fn nonce(&self) -> u64 {
        self.chain.get_transaction_count(self.key.address()).await.unwrap()
    }

    /// Every transaction that the relayer has broadcast.
    pub fn broadcasts(&self) -> Vec<TxEnvelope> {
        let raw =
            self.proxy.calls(SEND).into_iter().map(|params| params[0].as_str().unwrap().parse::<Bytes>());
        raw.map(|raw| TxEnvelope::decode_2718_exact(&raw.unwrap()).unwrap()).collect()
    }

    /// Funds the job of this number, and returns its id.
    pub async fn fund(&self, job: u64) -> B256 {
        let terms = Terms {
            work: keccak256("work"),
            salt: keccak256(job.to_be_bytes()),
            buyer: self.buyer.address(),
            verifier: Address::repeat_byte(4),
            provider: Address::repeat_byte(5),
            price: 1_000_000,
            attempts: 1,
            deadline: self.deadline,
            gradingTime: 3_600,
            ..Terms::default()
        };
        let authorization =
            self.buyer.sign_hash_sync(&self.escrow.deployment().funding_hash(&terms)).unwrap();
        let consent = Consent::Payment(Signature::Key(authorization.as_bytes().into()));
        self.escrow.relay(&terms, &Call::Fund { consent, acceptance: None }).await.unwrap();
        self.escrow.deployment().job_id(&terms)
    }

    pub fn head(&self) -> u64 {
        serde_json::from_value::<U64>(self.proxy.direct("eth_blockNumber", json!([]))).unwrap().to()
    }

    pub fn mine(&self, blocks: u64) {
        self.proxy.direct("anvil_mine", json!([blocks]));
    }

    pub fn snapshot(&self) -> Value {
        self.proxy.direct("evm_snapshot", json!([]))
    }

    /// Undoes the blocks since `snapshot`. Those that follow are later, so their hashes differ.
    pub fn revert(&self, snapshot: Value) {
        assert_eq!(self.proxy.direct("evm_revert", json!([snapshot])), true);
        self.wait(1);
        self.proxy.direct("evm_increaseTime", json!([self.now.get() - 900]));
    }
}

/// The node runs these futures on other threads.
pub fn sendable<F: Future + Send>(future: F) -> F {
    future
}
