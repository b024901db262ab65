//! A court in the money tier whose task is attested, claims for it, and a drand server that can fall silent or lie.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use alloy::primitives::B256;
use axum::extract::Path;
use axum::http::StatusCode;
use holdback_api::{BeaconInfo, BeaconRound, Claim, Job, Pending, RunView, Tier};
use holdback_client::{Attested, Instruction, Offer, SealedWork};
use holdback_jobs::{Drand, random_bytes, system_time};
use holdback_protocol::digest::Digest;
use holdback_protocol::draw::LocalBeacon;
use holdback_protocol::evidence::{Ending, Evidence, Vouched};
use holdback_protocol::money::Amount;
use holdback_protocol::receipt::{IssuerKey, SigningKey};
use holdback_protocol::trajectory::{
    Assurance, Attestation, BODY_HEADER, Chain, Closing, Deed, JobBinding, Opening, Part, Record, RunTerms,
    Stop, TrajectoryKey,
};
use holdback_protocol::verdict::decide_run;
use holdback_trust::Chance;
use serde_json::{from_value, json};
use tempfile::NamedTempFile;

use crate::court::{Court, STAKE};
use crate::support::{self, scripted};

/// With this floor, one claim in a million is drawn.
pub const FORTUNE: Amount = Amount::from_units(100_000_000_000_000);

pub struct Vouching(Court);

impl Deref for Vouching {
    type Target = Court;

    fn deref(&self) -> &Court {
        &self.0
    }
}

impl DerefMut for Vouching {
    fn deref_mut(&mut self) -> &mut Court {
        &mut self.0
    }
}

pub fn software() -> RunTerms {
    RunTerms { attested: Some(Assurance::Software), ..RunTerms::default() }
}

/// What a provider says of its run.
pub struct Story {
    pub job: JobBinding,
    pub evidence: Evidence,
    pub attestation: Attestation,
    /// The URLs that it called.
    pub calls: Vec<&'static str>,
}

pub struct Told {
    pub sealed: SealedWork,
    pub claim: Claim,
    pub body: NamedTempFile,
}

impl Vouching {
    pub async fn new() -> Self {
        Self::with_floor(FORTUNE).await
    }

    pub async fn with_floor(floor: Amount) -> Self {
        let mut court = Court::adjusted(|settings| settings.tier = Some(Tier::Money)).await;
        court.task = support::pin_run(&court.buyer, &software()).await;
        let vouching = Self(court);
        vouching.stake(floor).await;
        vouching
    }

    /// Leaves room for a few jobs above the floor.
    pub async fn stake(&self, floor: Amount) {
        let (arbiter, amount) = (self.panel.address(), Amount::from_units(floor.units() + STAKE.units()));
        self.token.mint(self.provider.address(), amount).await.unwrap();
        self.provider.instruct(Instruction::Stake { arbiter, amount }).await.unwrap();
        self.provider
            .instruct(Instruction::Pledge { arbiter, floor, allowance: 10, notice: 0 })
            .await
            .unwrap();
    }

    /// The task's upload is lost with it.
    pub async fn rebuild(&mut self) {
        self.lose_the_database();
        self.task = support::pin_run(&self.buyer, &software()).await;
    }

    /// All but one claim in a million, which still takes a draw.
    pub fn draw_every_claim(&mut self) {
        self.stage.auditing.rate_min = Chance::new(0.999_998_5).unwrap();
        self.stage.restart();
    }

    /// Gives the node money for bonds, and stake that shows its trust in the panel.
    pub async fn arm_the_node(&self) {
        self.enrich(self.verifier.address()).await;
        self.stake_the_node().await;
    }

    pub async fn stake_the_node(&self) {
        self.token.mint(self.verifier.address(), STAKE).await.unwrap();
        let node = self.buyer.with_signer(holdback_client::Wallet::from(self.verifier.clone()));
        node.instruct(Instruction::Stake { arbiter: self.panel.address(), amount: STAKE }).await.unwrap();
    }

    pub async fn job(&self) -> Job {
        self.job_for(self.offer()).await
    }

    /// As its provider sees it.
    pub async fn job_for(&self, offer: Offer) -> Job {
        self.provider.job(self.hire(Offer { deadline: 24 * 3600, ..offer }).await.id).await.unwrap()
    }

    /// A claim that `work` passes, whether or not it does.
    pub async fn tell(&self, job: &Job, work: &str, edit: impl FnOnce(&mut Story)) -> Told {
        let spec = self.provider.spec(job.id).await.unwrap();
        let evidence = scripted::evidence(&spec, work.as_bytes(), true);
        let binding = self.provider.binding(job);
        let mut story =
            Story { job: binding, evidence, attestation: Attestation::Software, calls: Vec::new() };
        edit(&mut story);

        let (key, recorder) = (TrajectoryKey::from_bytes(random_bytes()), SigningKey::from_bytes(&[7; 32]));
        let rates = json!({"input": "1", "cached_input": "1", "cache_write": "1", "cache_write_long": "1", "output": "1", "reasoning": "1"});
        let prices = from_value(json!({"version": 1, "models": {}, "unknown": rates, "ether": "1"})).unwrap();
        let opening =
            Opening { task: spec.digest(), job: Some(story.job), prices, budget: None, time: system_time() };
        let (mut chain, first) = Chain::start(key.clone(), opening, &spec.run.calls);
        let mut records = vec![first];
        for url in story.calls {
            let call =
                Deed::Call { method: "GET".into(), host: "example.test".into(), status: 200, complete: true };
            records.push(chain.add(1, call, [(Part::Url, url.into())].into()).unwrap());
        }
        let verdict = decide_run(&spec, &story.evidence, chain.shown());
        let closing = Closing {
            stop: Stop::Ended(Ending::Exited(0)),
            submission: story.evidence.submission,
            evidence: Some(story.evidence.digest()),
            verdict: Some((verdict.verdict, verdict.reason.code)),
            runtime: Digest::of(b"a harness"),
            recorder: IssuerKey::of(&recorder),
        };
        let (last, summary) = chain.end(2, closing).unwrap();
        let extract = chain.extract(summary.seal(&recorder, story.attestation)).unwrap();
        records.extend([last, Record::Seal(extract.seal.clone().into())]);
        let frames = records.iter().zip(0..).flat_map(|(record, place)| record.encrypt(&key, place));
        let body = NamedTempFile::new().unwrap();
        std::fs::write(&body, BODY_HEADER.iter().copied().chain(frames).collect::<Vec<u8>>()).unwrap();

        let run = Attested { evidence: &story.evidence, extract: &extract, key: &key, body: body.path() };
        let (sealed, claim) = self.provider.seal_attested(job, work.as_bytes(), &run).await.unwrap();
        Told { sealed, claim, body }
    }

    pub async fn send(&self, told: &Told) -> Result<(), holdback_client::Error> {
        self.provider.deliver_attested(&told.sealed, &told.claim, told.body.path()).await.map(drop)
    }

    pub async fn claim(&self, job: &Job, work: &str) -> Told {
        let told = self.tell(job, work, |_| ()).await;
        self.send(&told).await.unwrap();
        told
    }

    /// Hires, claims, and returns the provider's job once it has its verdict.
    pub async fn settled(&self, work: &str) -> Job {
        let job = self.job().await;
        self.claim(&job, work).await;
        self.verdict(job.id).await
    }

    pub async fn verdict(&self, id: B256) -> Job {
        self.sees(&self.provider, id, |job| job.attempts_used == 1).await
    }

    pub async fn is_pending(&self, id: B256, pending: Pending) -> Job {
        self.sees(&self.provider, id, |job| job.pending == Some(pending)).await
    }

    /// From the provider's receipt, which has been verified.
    pub async fn vouched(&self, id: B256) -> Vouched {
        let receipt = self.provider.receipt(id, Some(2)).await.unwrap().verified;
        assert_eq!(holdback_jobs::confirm(&self.direct, &receipt).await.unwrap().faults, []);
        receipt.receipt.attempt.unwrap().evidence.unwrap().trajectory.unwrap().vouched.unwrap()
    }

    pub fn gradings(&self) -> usize {
        self.stage.grader.gradings.load(SeqCst)
    }

    /// Has the node follow a server that is silent at first.
    pub async fn follow_drand(&mut self) -> Arc<Mutex<Manner>> {
        let (manner, info) = (Arc::new(Mutex::new(Manner::Silent)), BeaconInfo::from(beacon(1).beacon()));
        let seen = manner.clone();
        let answer = async move |Path(number): Path<u64>| {
            let round = match *seen.lock().unwrap() {
                Manner::Silent => None,
                Manner::Honest => beacon(1).round(number, u64::MAX),
                Manner::OtherKey => beacon(2).round(number, u64::MAX),
                Manner::OtherRound => beacon(1).round(number - 1, u64::MAX),
            };
            round.map(|round| axum::Json(BeaconRound::from(round))).ok_or(StatusCode::SERVICE_UNAVAILABLE)
        };
        let router = axum::Router::new()
            .route(&format!("/{}/public/{{round}}", info.hash), axum::routing::get(answer));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, router).into_future());
        // The first of them never has a round.
        let urls = [format!("{url}/elsewhere"), url].map(|url| url.parse().unwrap());
        self.stage.auditing.drand = Some(Drand::new(&urls, Some(&info)).unwrap());
        self.stage.restart();
        manner
    }
}

#[derive(Clone, Copy)]
pub enum Manner {
    Silent,
    Honest,
    OtherKey,
    OtherRound,
}

pub fn beacon(seed: u8) -> LocalBeacon {
    LocalBeacon::from_seed([seed; 32])
}

pub fn run(job: &Job) -> &RunView {
    job.run.as_ref().unwrap()
}
