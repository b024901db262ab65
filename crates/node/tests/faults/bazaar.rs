//! A world with a panel, in which providers get listed.

use std::ops::{Deref, DerefMut};

use alloy::primitives::Address;
use holdback_api::{Capability, Job, Manifest, Provider, Search, Standing};
use holdback_client::{Client, Instruction, Wallet};
use holdback_protocol::money::Amount;

use crate::court::{Court, STAKE};
use crate::support::{PRICE, attempt, until};

pub struct Bazaar(Court);

impl Deref for Bazaar {
    type Target = Court;

    fn deref(&self) -> &Court {
        &self.0
    }
}

impl DerefMut for Bazaar {
    fn deref_mut(&mut self) -> &mut Court {
        &mut self.0
    }
}

impl Bazaar {
    /// The world's provider has just the stake that one listing needs.
    pub async fn new() -> Self {
        Self(
            Court::adjusted(|settings| {
                let directory = &mut settings.policy.directory;
                (directory.stake_min, directory.owner_cap, directory.address_cap) = (STAKE, 2, 3);
                directory.subsidy_daily = Amount::from_units(200_000);
                settings.policy.outbound = holdback_jobs::Outbound::Anywhere;
            })
            .await,
        )
    }

    pub fn manifest(&self, provider: &Client, price: Amount) -> Manifest {
        let (category, description) = ("general".into(), "Mends scripted tasks".into());
        Manifest {
            version: Manifest::VERSION,
            provider: provider.address(),
            owner: provider.address(),
            issued_at: provider.now(),
            name: "Mender".into(),
            description: None,
            capabilities: vec![Capability {
                category,
                description,
                price,
                input_schema: None,
                output_schema: None,
            }],
            proof: Vec::new(),
            endpoints: Vec::new(),
            domain: None,
            agent_id: None,
            arbiter: Some(self.panel.address()),
        }
    }

    pub fn newcomer(&self) -> Client {
        self.buyer.with_signer(Wallet::random())
    }

    pub async fn stake(&self, owner: &Client, amount: Amount) {
        self.enrich(owner.address()).await;
        owner.instruct(Instruction::Stake { arbiter: self.panel.address(), amount }).await.unwrap();
    }

    pub async fn activate(&self, provider: &Client, manifest: Manifest) {
        self.enrich(self.verifier.address()).await;
        provider.list(manifest).await.unwrap();
        let trial = provider.accept(&provider.trial().await.unwrap(), None).await.unwrap();
        attempt(provider, &trial, "pass").await;
        assert!(provider.check_in().await.unwrap().active);
    }

    pub async fn rival(&self, price: Amount) -> Client {
        let rival = self.newcomer();
        self.stake(&rival, STAKE).await;
        self.activate(&rival, self.manifest(&rival, price)).await;
        rival
    }

    pub async fn found(&self) -> Vec<Address> {
        let ranking =
            self.stranger.search(&Search { query: "mending".into(), ..Search::default() }).await.unwrap();
        ranking.providers.iter().map(|ranked| ranked.provider).collect()
    }

    /// A job of the world's provider with no arbiter, at [`PRICE`].
    pub async fn done(&self, work: &str) -> Job {
        let job = self.hire(holdback_client::Offer { attempts: 1, ..crate::support::offer() }).await;
        assert_eq!(job.terms.price, PRICE.units());
        attempt(&self.provider, &job, work).await.0
    }

    /// Waits until the world's provider has so many passes and fails.
    pub async fn record_is(&self, passed: u64, failed: u64) -> Standing {
        let look = async || self.buyer.reputation(self.provider.address()).await.unwrap().categories.pop();
        until(&format!("{passed} passes and {failed} fails"), async || {
            look().await.filter(|it| (it.passed, it.failed) == (passed, failed))
        })
        .await
    }
}

pub fn problems(provider: &Provider) -> Vec<&str> {
    provider.problems.iter().map(|problem| &*problem.code).collect()
}
