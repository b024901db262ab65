//! `holdback verify` on jobs that were challenged or held.

use alloy::primitives::{B256, Bytes};
use holdback_chain::{Call, Errand, Mined, Motion, send};
use holdback_jobs::Party;
use holdback_protocol::digest::Digest;
use holdback_protocol::escrow::{self, Member, Panel, Subject, Terms};
use holdback_protocol::evidence::Outcome;
use holdback_protocol::money::Amount;
use holdback_protocol::receipt::{Cause, Receipt};
use holdback_protocol::sealed::SealingKey;
use serde_json::json;

use crate::endings::Life;
use crate::greeting::assert_says;
use crate::world::{PURSE, World};

const RULING_TIME: u32 = 3600;

/// A world with an arbiter of one member, under whom the provider has staked.
struct Court {
    world: World,
    member: Party,
    panel: Panel,
}

impl Court {
    async fn new() -> Self {
        let (world, member) = (World::new().await, Party::random());
        let members = vec![Member { address: member.address(), sealing_key: SealingKey([9; 32]) }];
        let panel =
            Panel { members, threshold: 1, ruling_time: RULING_TIME, bond_min: Amount::from_units(1) };
        let (owner, arbiter, amount) =
            (world.provider.address(), panel.address(), Amount::from_units(PURSE / 2));
        world.token.mint(owner, Amount::from_units(PURSE)).await.unwrap();
        let stake =
            Errand::Stake { owner, arbiter, amount, nonce: 1, expiry: u64::MAX, signature: Bytes::new() };
        let signature = world.provider.sign_hash(stake.signing_hash(&world.deployed).unwrap());
        for errand in [
            stake.signed(signature.bytes().clone()),
            Errand::RegisterPanel { by: owner, panel: panel.clone() },
        ] {
            send(&world.chain, &errand.message(&world.deployed)).await.unwrap();
        }
        Self { world, member, panel }
    }

    async fn accepted(&self, is_staked: bool, attempts: u8) -> Life<'_> {
        let disputable = |terms: &mut Terms| {
            (terms.arbiter, terms.disputes) = (self.panel.address(), self.world.deployed.court);
            (terms.window, terms.attempts, terms.stake) =
                (600, attempts, if is_staked { terms.price } else { 0 });
        };
        let mut life = Life::funded(&self.world, disputable).await;
        life.accept(&self.world.provider, self.world.provider.address()).await;
        life
    }

    async fn graded(&self, is_staked: bool, outcome: Outcome) -> (Life<'_>, Receipt) {
        let mut life = self.accepted(is_staked, 1).await;
        let receipt = life.settle(&self.world.provider, &self.world.patch, outcome).await;
        (life, receipt)
    }

    async fn send(&self, terms: &Terms, motion: Motion, signer: &Party) -> (Mined, Bytes) {
        let (deployment, bond) = (&self.world.deployed.deployment, self.panel.bond_for(terms));
        let hash = motion.signing_hash(deployment, terms, signer.address(), bond).unwrap();
        let signature = signer.sign_hash(hash).bytes().clone();
        (send(&self.world.chain, &motion.signed(signature.clone()).message(terms)).await.unwrap(), signature)
    }

    async fn challenge(&self, terms: &Terms) {
        let (challenger, signature) = (self.world.buyer.address(), Bytes::new());
        let challenge = Motion::Challenge { challenger, grounds: B256::ZERO, expiry: u64::MAX, signature };
        self.send(terms, challenge, &self.world.buyer).await;
    }

    /// The receipt of the ruling, which is sound only if that ended the job.
    async fn rule(&self, life: &mut Life<'_>, pays: bool, fault: escrow::Party) -> Receipt {
        let Receipt { deployment, terms, job_id, .. } = life.receipt.clone();
        let rule =
            Motion::Rule { pays, fault, findings: B256::ZERO, wrapped_key: Bytes::new(), signatures: vec![] };
        let ruling = rule.ruling(job_id).unwrap();
        let (mined, signature) = self.send(&terms, rule, &self.member).await;
        life.record(&mined, Cause::ruling(&deployment, &terms, ruling, self.panel.clone(), &[signature]))
            .await
    }

    /// The exit code, the case's status and the first fault's code.
    fn asked(&self, receipt: &Receipt) -> serde_json::Value {
        let done = self.world.verify(receipt, &["--json", "--rpc-url", &self.world.url]);
        json!([done.code, done.json()["case"]["status"], done.json()["faults"][0]["code"]])
    }
}

#[tokio::test]
async fn a_pass_that_was_paid_at_once_verifies_until_it_is_clawed_back() {
    let court = Court::new().await;
    let (world, (mut life, paid)) = (&court.world, court.graded(true, Outcome::Passed).await);
    assert_says(&world.verify(&paid, &[]), 0, "can be challenged, and the price clawed back");
    let until = world.verify(&paid, &["--json"]).json()["job"]["challengeable_until"].take();
    assert_eq!(
        (until, court.asked(&paid)),
        (json!(paid.settlement.included.time + 600), json!([0, null, null]))
    );
    court.challenge(&paid.terms).await;
    assert_says(&world.verify_on_chain(&paid), 0, "OPEN: the arbiter has until");

    court.rule(&mut life, false, escrow::Party::Provider).await;
    assert_eq!(court.asked(&paid), json!([1, "overturned", "overturned"]));
    let shown = world.verify_on_chain(&paid);
    assert!(shown.stdout.starts_with("OVERTURNED"), "{shown:?}");
    assert_says(&shown, 1, "clawed back 1.00 USDC");
    assert_says(&world.verify(&paid, &[]), 0, "only --rpc-url shows a later ruling");

    world.set_code(world.deployed.court, &[]).await;
    assert_says(&world.verify_on_chain(&paid), 1, "is not this version's court");
}

#[tokio::test]
async fn each_receipt_of_a_job_tells_of_its_ruling() {
    let court = Court::new().await;
    for (outcome, pays, earlier) in [
        (Outcome::Failed, true, json!([1, "overturned", "overturned"])),
        (Outcome::Passed, false, json!([1, "overturned", "overturned"])),
        (Outcome::Failed, false, json!([0, "upheld", null])),
    ] {
        let (mut life, graded) = court.graded(false, outcome).await;
        court.challenge(&graded.terms).await;
        let ruled = court.rule(&mut life, pays, escrow::Party::Nobody).await;
        assert_says(&court.world.verify(&ruled, &[]), 0, "on the arbiter's ruling");
        assert_eq!((court.asked(&ruled), court.asked(&graded)), (json!([0, earlier[1], null]), earlier));
    }

    let mut life = court.accepted(false, 3).await;
    let wrong = life.settle(&court.world.provider, b"wrong", Outcome::Failed).await;
    let right = life.settle(&court.world.provider, b"right", Outcome::Failed).await;
    let submission = Digest::of(b"right").0.into();
    let hold = Motion::Hold { round: 0, submission, expiry: u64::MAX, signature: Bytes::new() };
    court.send(&right.terms, hold, &court.world.provider).await;
    let ruled = court.rule(&mut life, true, escrow::Party::Verifier).await;
    assert_eq!(court.asked(&wrong), json!([0, "decided", null]));
    assert_eq!(court.asked(&right), json!([1, "overturned", "overturned"]));
    assert_eq!(court.asked(&ruled), json!([0, "overturned", null]));
}

#[tokio::test]
async fn the_court_tells_an_expired_case_from_the_end_of_a_window() {
    let court = Court::new().await;
    let (mut challenged, passed) = court.graded(false, Outcome::Passed).await;
    let (mut quiet, _) = court.graded(false, Outcome::Passed).await;
    court.challenge(&passed.terms).await;
    challenged.wait(RULING_TIME).await;
    let cause = Cause::CaseExpired { subject: Subject::Pass };
    let mut expired = challenged.step(Call::Finalize, cause.clone()).await;
    assert_eq!([court.asked(&passed), court.asked(&expired)], [(); 2].map(|()| json!([0, "expired", null])));

    expired.settlement.cause = Cause::WindowEnded;
    for mislabelled in [expired, quiet.step(Call::Finalize, cause).await] {
        assert_says(&court.world.verify(&mislabelled, &[]), 0, "VERIFIED");
        assert_says(&court.world.verify_on_chain(&mislabelled), 1, "gives another cause");
    }
}
