//! The demo's world: an embedded chain with the contracts on it, a verifier, a buyer and providers.

use alloy::primitives::Address;
use alloy::providers::{DynProvider, Provider, ProviderBuilder};
use anyhow::Context;
use holdback_chain::{Escrow, FeeRecipients, TestToken};
use holdback_devchain::DevChain;
use holdback_grader::Fault;
use holdback_jobs::{Error, FitTask, Job, Order, Party, Verifier, random_bytes};
use holdback_protocol::escrow::State;
use holdback_protocol::money::Amount;
use holdback_protocol::receipt::{self, SigningKey, Verified};
use holdback_protocol::task::Pay;
use holdback_protocol::verdict::Verdict;

/// The buyer starts with the least multiple of this that covers every job: 100 USDC.
const PURSE_UNITS: u128 = 100_000_000;

pub struct Market<'a> {
    task: &'a FitTask,
    pay: &'a Pay,
    chain: DynProvider,
    token: TestToken<DynProvider>,
    escrow: Escrow<DynProvider>,
    verifier: Verifier<DynProvider>,
    buyer: Party,
    providers: Vec<Party>,
}

/// How one job ended.
pub struct Outcome {
    /// A fault means undecided.
    pub verdict: Result<Verdict, Fault>,
    pub receipt: String,
    pub verified: Verified,
    pub gas_used: u64,
}

impl<'a> Market<'a> {
    /// Every key is fresh, and is forgotten with the chain when the demo ends.
    pub async fn open(task: &'a FitTask, pay: &'a Pay, providers: usize) -> anyhow::Result<Self> {
        let devchain = DevChain::new();
        let chain = ProviderBuilder::new()
            .wallet(devchain.funded_account())
            .connect_client(devchain.client())
            .erased();
        let token = TestToken::deploy(chain.clone()).await?;
        let [treasury, judges] = [(); 2].map(|()| Party::random().address());
        let escrow =
            Escrow::deploy(chain.clone(), token.address(), FeeRecipients { treasury, judges }).await?;
        let (address, key) = (escrow.deployment().escrow, SigningKey::from_bytes(&random_bytes()));
        let verifier = Verifier::connect(chain.clone(), address, Party::random(), key).await?;

        let buyer = Party::random();
        let terms = verifier.propose(task, pay, buyer.address(), Address::ZERO).await?;
        let purse = (terms.deposit().units() * providers as u128).next_multiple_of(PURSE_UNITS);
        token.mint(buyer.address(), Amount::from_units(purse)).await?;
        let providers = (0..providers).map(|_| Party::random()).collect();
        Ok(Self { task, pay, chain, token, escrow, verifier, buyer, providers })
    }

    pub fn verifier(&self) -> Address {
        self.verifier.address()
    }

    /// Takes one provider's job to its end.
    pub async fn run_job(&self, provider: usize, patch: &[u8]) -> anyhow::Result<Outcome> {
        let (verifier, provider, grader) = (&self.verifier, &self.providers[provider], self.task.grader());
        let deployment = verifier.deployment();
        let terms = verifier.propose(self.task, self.pay, self.buyer.address(), provider.address()).await?;
        let (consent, acceptance) =
            (self.buyer.consent(deployment, &terms), provider.accept(deployment, &terms));
        let mut job = verifier
            .fund(grader.spec(), Order { terms, consent, acceptance })
            .await
            .context("Could not fund the job")?;

        let delivery = verifier.receive(&job, provider.submit(deployment, &job, patch), patch).await?;
        let settled = match grader.grade(patch, &|_| ()) {
            Err(fault) => Err(fault),
            Ok(graded) => match verifier.settle(&mut job, &delivery, graded.evidence).await {
                Err(Error::Undecided(problem)) => Err(Fault {
                    code: "undecided",
                    problem,
                    hint: "Run `holdback doctor`".into(),
                    log: String::new(),
                }),
                settled => Ok(settled.context("Could not settle the job")?),
            },
        };
        let receipt = match &settled {
            Ok(settled) if job.state() != State::Accepted => settled.receipt.clone(),
            _ => self.let_time_run_out(&mut job).await?,
        };
        let verified =
            receipt::verify(receipt.as_bytes()).context("The job's own receipt does not verify")?;
        Ok(Outcome {
            verdict: settled.map(|settled| settled.verdict),
            receipt,
            verified,
            gas_used: job.gas_used(),
        })
    }

    /// The demo has one submission for each job, so a job with attempts left can only expire.
    async fn let_time_run_out(&self, job: &mut Job) -> anyhow::Result<String> {
        let later = job.terms().grading_end() + 1;
        self.chain.raw_request::<_, String>("evm_mine".into(), [later]).await?;
        Ok(self.verifier.expire(job).await?)
    }

    /// Fees wait in the escrow until somebody collects them.
    pub async fn collect_fees(&self) -> anyhow::Result<()> {
        Ok(self.escrow.collect(self.verifier()).await.map(drop)?)
    }

    /// What the token says that each account holds.
    pub async fn balances(&self) -> anyhow::Result<Vec<(String, Amount)>> {
        let deployment = self.verifier.deployment();
        let providers = (1..).zip(&self.providers).map(|(number, provider)| match self.providers.len() {
            1 => ("provider".to_owned(), provider.address()),
            _ => (format!("provider {number}"), provider.address()),
        });
        let others = [
            ("verifier", self.verifier()),
            ("treasury", deployment.treasury),
            ("judges", deployment.judges),
            ("reserve", deployment.reserve),
            ("escrow", deployment.escrow),
        ];
        let accounts = [("buyer".to_owned(), self.buyer.address())].into_iter().chain(providers);
        let mut balances = Vec::new();
        for (name, address) in accounts.chain(others.map(|(name, address)| (name.to_owned(), address))) {
            balances.push((name, self.token.balance_of(address).await?));
        }
        Ok(balances)
    }
}
