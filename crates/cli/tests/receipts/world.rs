//! A verifier whose keys the test holds, on a chain that the binary can reach.

use alloy::primitives::{Address, Bytes};
use alloy::providers::{DynProvider, Provider, ProviderBuilder};
use holdback_chain::{Deployed, FeeRecipients, TestToken, deploy_all};
use holdback_devchain::{Access, DevChain};
use holdback_jobs::{Delivery, Error, Job, Order, Party, Verifier, random_bytes};
use holdback_protocol::digest::Digest;
use holdback_protocol::escrow::Terms;
use holdback_protocol::evidence::{Evidence, Outcome};
use holdback_protocol::money::Amount;
use holdback_protocol::receipt::{self, Receipt, SigningKey};
use serde_json::{Value, json};

use crate::greeting::{TASK, greeting};
use crate::support::server::{Reply, Server};
use crate::support::{Done, Stage};

pub const PURSE: u128 = 100_000_000;

pub struct World {
    pub stage: Stage,
    pub url: String,
    pub chain: DynProvider,
    /// Whose wallet sends the transactions.
    pub sender: Party,
    pub deployed: Deployed,
    pub token: TestToken<DynProvider>,
    pub verifier: Verifier<DynProvider>,
    pub buyer: Party,
    pub provider: Party,
    pub patch: Vec<u8>,
    /// From `holdback demo`, whose keys are fresh and whose chain is gone. Its spec and evidence are real.
    pub stranger: Receipt,
    issuer_key: SigningKey,
    /// Serves the chain at `url`.
    _endpoint: Server,
}

impl World {
    pub async fn new() -> Self {
        let stage = greeting(TASK);
        let patch = stage.patch(&[("greeting", "hello\n")]);
        let demo = stage.holdback(&["demo", ".", patch, "--repeats", "0", "--json"]).json();
        let sealed = std::fs::read_to_string(demo["jobs"][0]["receipt"].as_str().unwrap()).unwrap();
        stage.write("stranger.json", &sealed);

        let devchain = DevChain::new();
        let sender = devchain.funded_account();
        let chain = ProviderBuilder::new().wallet(sender.clone()).connect_client(devchain.client()).erased();
        let token = TestToken::deploy(chain.clone()).await.unwrap();
        let [treasury, judges] = [0xa1, 0xa2].map(Address::repeat_byte);
        let fees = FeeRecipients { treasury, judges };
        let deployed = deploy_all(&chain, token.address(), fees, Address::ZERO).await.unwrap();
        let (escrow, issuer_key) = (deployed.deployment.escrow, SigningKey::from_bytes(&random_bytes()));
        let verifier =
            Verifier::connect(chain.clone(), escrow, Party::random(), issuer_key.clone()).await.unwrap();
        let (buyer, provider) = (Party::random(), Party::random());
        token.mint(buyer.address(), Amount::from_units(PURSE)).await.unwrap();
        let endpoint =
            Server::start(move |seen| Reply::whole(200, devchain.answer(&seen.body, Access::Full)));
        let (url, patch, stranger) = (endpoint.url(), stage.read(patch).into(), opened(&sealed));
        Self {
            stage,
            url,
            chain,
            sender: sender.into(),
            deployed,
            token,
            verifier,
            buyer,
            provider,
            patch,
            stranger,
            issuer_key,
            _endpoint: endpoint,
        }
    }

    /// One USDC, a cent for each of `attempts`, and a day.
    pub fn terms(&self, attempts: u8) -> Terms {
        let (buyer, provider, verifier) =
            (self.buyer.address(), self.provider.address(), self.verifier.address());
        Terms {
            buyer,
            provider,
            verifier,
            attempts,
            salt: random_bytes().into(),
            ..self.stranger.terms.clone()
        }
    }

    pub fn order(&self, terms: Terms) -> Order {
        let deployment = self.verifier.deployment();
        Order {
            consent: self.buyer.consent(deployment, &terms),
            acceptance: self.provider.accept(deployment, &terms),
            terms,
        }
    }

    pub async fn fund(&self, order: Order) -> Result<Job, Error> {
        self.verifier.fund(&self.stranger.spec, order).await
    }

    pub async fn deliver(&self, job: &Job, work: &[u8]) -> Result<Delivery, Error> {
        self.verifier.receive(job, self.provider.submit(self.verifier.deployment(), job, work), work).await
    }

    /// What a verifier would hold if the one test had ended so on `work`, whether or not it did.
    pub fn evidence(&self, work: &[u8], outcome: Outcome) -> Evidence {
        let mut evidence = self.stranger.evidence().unwrap().clone();
        evidence.submission = Digest::of(work);
        evidence.runs[0].tests[0].outcome = outcome;
        evidence
    }

    pub async fn attempt(&self, job: &mut Job, work: &[u8], outcome: Outcome) -> Receipt {
        let delivery = self.deliver(job, work).await.unwrap();
        opened(&self.verifier.settle(job, &delivery, self.evidence(work, outcome)).await.unwrap().receipt)
    }

    pub async fn paid(&self) -> Receipt {
        let mut job = self.fund(self.order(self.terms(1))).await.unwrap();
        self.attempt(&mut job, &self.patch, Outcome::Passed).await
    }

    pub async fn balance(&self, party: &Party) -> u128 {
        self.token.balance_of(party.address()).await.unwrap().units()
    }

    pub async fn set_code(&self, address: Address, code: &[u8]) {
        self.rpc("anvil_setCode", json!([address, Bytes::copy_from_slice(code)])).await;
    }

    pub async fn rpc(&self, method: &'static str, params: Value) {
        self.chain.raw_request::<_, Value>(method.into(), params).await.unwrap();
    }

    /// Signs `receipt` with the verifier's real key, and has the binary verify it.
    pub fn verify(&self, receipt: &Receipt, options: &[&str]) -> Done {
        self.stage.write("receipt.json", receipt::seal(receipt.clone(), &self.issuer_key));
        self.verify_file("receipt.json", options)
    }

    pub fn verify_on_chain(&self, receipt: &Receipt) -> Done {
        self.verify(receipt, &["--rpc-url", &self.url])
    }

    pub fn verify_file(&self, file: &str, options: &[&str]) -> Done {
        self.stage
            .command()
            .env("NO_PROXY", "*")
            .args(["verify", file])
            .args(options)
            .output()
            .unwrap()
            .into()
    }
}

pub fn opened(sealed: &str) -> Receipt {
    receipt::verify(sealed.as_bytes()).unwrap().receipt
}
