//! A deployed escrow, and parties who hold no gas.

use std::cell::Cell;

use alloy::primitives::{Address, B256, Bytes, U256, keccak256};
use alloy::providers::{DynProvider, Provider, ProviderBuilder};
use alloy::rpc::client::RpcClient;
use alloy::signers::SignerSync;
use alloy::signers::local::PrivateKeySigner;
use alloy::sol_types::SolStruct;
use holdback_chain::{
    Balances, Call, Deployed, Error, Escrow, FeeRecipients, Mined, Refusal, TestToken, balances, deploy_all,
};
use holdback_devchain::DevChain;
use holdback_protocol::escrow::{Acceptance, State, Terms, Verdict};
use holdback_protocol::money::Amount;
use holdback_protocol::receipt::{Consent, Signature, Signed};
use serde_json::{Value, json};

use crate::anvil::Anvil;

pub const BUYER_FUNDS: u128 = 1 << 100;
pub const PRICE: u128 = 2_000_000;
pub const FEE: u128 = 10_000;
/// The largest price or fee.
pub const LARGEST: u128 = 10_u128.pow(15);
pub const HOUR: u32 = 3600;

pub struct World {
    /// Has the relayer's wallet, which also issues the token.
    pub chain: DynProvider,
    pub relayer: PrivateKeySigner,
    pub deployed: Deployed,
    pub escrow: Escrow<DynProvider>,
    pub token: TestToken<DynProvider>,
    pub fees: FeeRecipients,
    pub buyer: PrivateKeySigner,
    pub provider: PrivateKeySigner,
    pub verifier: PrivateKeySigner,
    jobs_made: Cell<u64>,
    _anvil: Option<Anvil>,
}

pub fn key(name: &str) -> PrivateKeySigner {
    PrivateKeySigner::from_bytes(&keccak256(name)).unwrap()
}

pub fn refusal<T: std::fmt::Debug>(result: Result<T, Error>) -> Refusal {
    match result {
        Err(Error::Refused(refusal)) => refusal,
        other => panic!("expected a refusal, got {other:?}"),
    }
}

impl World {
    pub async fn embedded() -> Self {
        Self::deploy(DevChain::new().client(), None).await
    }

    pub async fn anvil() -> Self {
        let anvil = Anvil::start();
        Self::deploy(anvil.client(), Some(anvil)).await
    }

    async fn deploy(client: RpcClient, anvil: Option<Anvil>) -> Self {
        let (relayer, buyer) = (key("relayer"), key("buyer"));
        let chain = ProviderBuilder::new().wallet(relayer.clone()).connect_client(client).erased();
        rpc(&chain, "anvil_setBalance", json!([relayer.address(), U256::from(u128::MAX)])).await;
        let [treasury, judges] = ["treasury", "judges"].map(|name| key(name).address());
        let fees = FeeRecipients { treasury, judges };
        let token = TestToken::deploy(chain.clone()).await.unwrap();
        let deployed = deploy_all(&chain, token.address(), fees, Address::ZERO).await.unwrap();
        let escrow = Escrow::connect(chain.clone(), deployed.deployment.escrow).await.unwrap();
        token.mint(buyer.address(), Amount::from_units(BUYER_FUNDS)).await.unwrap();
        let (provider, verifier) = (key("provider"), key("verifier"));
        let jobs_made = Cell::new(0);
        Self {
            chain,
            relayer,
            deployed,
            escrow,
            token,
            fees,
            buyer,
            provider,
            verifier,
            jobs_made,
            _anvil: anvil,
        }
    }

    /// Moves to new contracts, which the relayer administers.
    pub async fn deploy_with_administrator(&mut self) {
        let (token, admin) = (self.token.address(), self.relayer.address());
        self.deployed = deploy_all(&self.chain, token, self.fees, admin).await.unwrap();
        self.escrow = Escrow::connect(self.chain.clone(), self.deployed.deployment.escrow).await.unwrap();
    }

    /// A new job for the named provider, with one attempt and no window.
    pub async fn terms(&self) -> Terms {
        let number = self.jobs_made.replace(self.jobs_made.get() + 1);
        Terms {
            work: keccak256("work"),
            salt: keccak256(number.to_be_bytes()),
            buyer: self.buyer.address(),
            provider: self.provider.address(),
            verifier: self.verifier.address(),
            price: PRICE,
            verifierFee: FEE,
            attempts: 1,
            deadline: self.escrow.block_time().await.unwrap() + u64::from(24 * HOUR),
            gradingTime: HOUR,
            ..Terms::default()
        }
    }

    pub fn id(&self, terms: &Terms) -> B256 {
        self.escrow.deployment().job_id(terms)
    }

    pub fn sign(&self, signer: &PrivateKeySigner, message: &impl SolStruct) -> [u8; 65] {
        signer.sign_hash_sync(&self.escrow.deployment().signing_hash(message)).unwrap().as_bytes()
    }

    pub fn signed<M: SolStruct>(&self, signer: &PrivateKeySigner, message: M) -> Signed<M> {
        Signed { signature: Signature::Key(self.sign(signer, &message).into()), message }
    }

    pub fn authorization(&self, terms: &Terms) -> [u8; 65] {
        self.buyer.sign_hash_sync(&self.escrow.deployment().funding_hash(terms)).unwrap().as_bytes()
    }

    pub fn acceptance(&self, terms: &Terms) -> Acceptance {
        let provider = self.provider.address();
        let payee = if terms.payee.is_zero() { provider } else { terms.payee };
        Acceptance { jobId: self.id(terms), provider, payee, round: 0, expiry: terms.deadline }
    }

    /// A verdict on work that was submitted at the last second.
    pub fn verdict(&self, terms: &Terms, attempt: u8, passed: bool) -> Verdict {
        Verdict {
            jobId: self.id(terms),
            provider: self.provider.address(),
            round: 0,
            attempt,
            passed,
            submission: keccak256("patch"),
            submittedAt: terms.deadline,
            evidence: keccak256("evidence"),
            wrappedKey: Bytes::new(),
        }
    }

    /// With the provider's acceptance, if it is `accepted`.
    pub fn funding(&self, terms: &Terms, accepted: bool) -> Call {
        let consent = Consent::Payment(Signature::Key(self.authorization(terms).into()));
        let acceptance = accepted.then(|| self.signed(&self.provider, self.acceptance(terms)));
        Call::Fund { consent, acceptance }
    }

    pub async fn fund(&self, terms: &Terms) -> Result<Mined, Error> {
        self.escrow.relay(terms, &self.funding(terms, false)).await
    }

    /// Funds the job with the provider's acceptance.
    pub async fn start(&self, terms: &Terms) -> Mined {
        self.escrow.relay(terms, &self.funding(terms, true)).await.unwrap()
    }

    pub async fn accept(
        &self,
        terms: &Terms,
        by: &PrivateKeySigner,
        acceptance: &Acceptance,
    ) -> Result<Mined, Error> {
        self.escrow.relay(terms, &Call::Accept(self.signed(by, acceptance.clone()))).await
    }

    pub async fn settle(&self, terms: &Terms, verdict: &Verdict) -> Result<Mined, Error> {
        self.escrow.settle(terms, verdict, &self.sign(&self.verifier, verdict)).await
    }

    pub async fn grade(&self, terms: &Terms, attempt: u8, passed: bool) -> Mined {
        self.settle(terms, &self.verdict(terms, attempt, passed)).await.unwrap()
    }

    pub async fn state(&self, terms: &Terms) -> State {
        self.escrow.job(self.id(terms)).await.unwrap().state
    }

    pub async fn balance(&self, account: Address) -> u128 {
        self.token.balance_of(account).await.unwrap().units()
    }

    pub async fn balances(&self, account: Address) -> Balances {
        balances(&self.chain, &self.deployed, account).await.unwrap()
    }

    pub async fn give_gas(&self, account: Address) {
        rpc(&self.chain, "anvil_setBalance", json!([account, U256::from(u128::MAX)])).await;
    }

    pub async fn move_time_to(&self, time: u64) {
        rpc(&self.chain, "evm_setNextBlockTimestamp", json!([time])).await;
        rpc(&self.chain, "evm_mine", json!([])).await;
    }
}

pub async fn rpc(chain: &DynProvider, method: &'static str, params: Value) {
    chain.raw_request::<_, Value>(method.into(), params).await.unwrap();
}
