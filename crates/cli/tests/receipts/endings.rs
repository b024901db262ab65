//! Each way in which a job can move, made on a chain and then held against it by `holdback verify`.

use alloy::primitives::{Address, Bytes};
use alloy::providers::DynProvider;
use alloy::sol_types::SolStruct;
use holdback_chain::{Call, Escrow, Mined};
use holdback_jobs::Party;
use holdback_protocol::digest::Digest;
use holdback_protocol::escrow::{
    Abandonment, Acceptance, Approval, Cancellation, Submission, Terms, Verdict,
};
use holdback_protocol::evidence::Outcome;
use holdback_protocol::money::Amount;
use holdback_protocol::receipt::{
    Accepted, Attempt, Cause, Inclusion, Receipt, Settlement, Signature, Signed,
};
use serde_json::json;

use crate::greeting::assert_says;
use crate::world::World;

/// One job, with the receipt that its verifier would issue for each step.
pub struct Life<'a> {
    world: &'a World,
    escrow: Escrow<DynProvider>,
    verifier: Party,
    pub receipt: Receipt,
}

impl<'a> Life<'a> {
    /// A job with a named provider and three attempts.
    pub async fn funded(world: &'a World, change: impl FnOnce(&mut Terms)) -> Self {
        let (mut receipt, verifier) = (world.paid().await, Party::random());
        let (deployment, mut terms) =
            (&receipt.deployment, Terms { verifier: verifier.address(), ..world.terms(3) });
        change(&mut terms);
        receipt.issuer.endorsement =
            Some(verifier.sign(deployment, receipt.issuer.key.endorsement()).signature);
        let escrow = Escrow::connect(world.chain.clone(), deployment.escrow).await.unwrap();
        let (job_id, consent) = (deployment.job_id(&terms), world.buyer.consent(deployment, &terms));
        escrow.relay(&terms, &Call::Fund { consent: consent.clone(), acceptance: None }).await.unwrap();
        let receipt = Receipt { job_id, terms, consent, acceptance: None, attempt: None, ..receipt };
        Self { world, escrow, verifier, receipt }
    }

    async fn send(&self, call: Call) -> Mined {
        self.escrow.relay(&self.receipt.terms, &call).await.unwrap()
    }

    /// The party that sends the transactions signs nothing.
    fn sign<M: SolStruct>(&self, party: &Party, message: M) -> Signed<M> {
        if party.address() == self.world.sender.address() {
            return Signed { message, signature: Signature::Sent };
        }
        party.sign(&self.receipt.deployment, message)
    }

    pub async fn accept(&mut self, party: &Party, payee: Address) {
        let (job_id, expiry) = (self.receipt.job_id, self.receipt.terms.deadline);
        let round = self.escrow.job(job_id).await.unwrap().round;
        let signed =
            self.sign(party, Acceptance { jobId: job_id, provider: party.address(), payee, round, expiry });
        let included = inclusion(&self.send(Call::Accept(signed.clone())).await);
        let accepted = Accepted { message: signed.message, signature: Some(signed.signature), included };
        (self.receipt.acceptance, self.receipt.attempt) = (Some(accepted), None);
    }

    /// The next attempt, decided but not settled.
    async fn grade(&self, party: &Party, work: &[u8], outcome: Outcome) -> Attempt {
        let Acceptance { jobId, provider, payee, round, .. } =
            self.receipt.acceptance.clone().unwrap().message;
        let (attempt, content) =
            (self.escrow.job(jobId).await.unwrap().attempts_used + 1, Digest::of(work).0.into());
        let (evidence, passed) = (self.world.evidence(work, outcome), outcome == Outcome::Passed);
        let verdict = Verdict {
            jobId,
            provider,
            round,
            attempt,
            passed,
            submission: content,
            submittedAt: self.escrow.block_time().await.unwrap(),
            evidence: evidence.digest().0.into(),
            wrappedKey: if passed { [7; 80].into() } else { Bytes::new() },
        };
        let submission = party
            .sign(&self.receipt.deployment, Submission { jobId, provider, payee, round, attempt, content });
        Attempt::new(&self.receipt.spec, submission, evidence, self.sign(&self.verifier, verdict), None)
    }

    pub async fn settle(&mut self, party: &Party, work: &[u8], outcome: Outcome) -> Receipt {
        let attempt = self.grade(party, work, outcome).await;
        let included =
            self.step(Call::Settle(attempt.verdict.clone()), Cause::Verdict).await.settlement.included;
        self.receipt.attempt = Some(Attempt { included: Some(included), ..attempt });
        self.receipt.clone().without_repeats()
    }

    pub async fn step(&mut self, call: Call, cause: Cause) -> Receipt {
        let mined = self.send(call).await;
        self.record(&mined, cause).await
    }

    pub async fn record(&mut self, mined: &Mined, cause: Cause) -> Receipt {
        let job = self.escrow.job(self.receipt.job_id).await.unwrap();
        let (state, attempts_used, included) = (job.state, job.attempts_used, inclusion(mined));
        let payouts = self.escrow.payouts(&self.receipt.terms).await.ok();
        self.receipt.settlement = Settlement { cause, state, attempts_used, payouts, included };
        self.receipt.clone().without_repeats()
    }

    async fn abandon(&mut self, party: &Party) -> Receipt {
        let round = self.receipt.acceptance.as_ref().unwrap().message.round;
        let signature = self.sign(party, Abandonment { jobId: self.receipt.job_id, round }).signature;
        self.step(Call::Abandon(signature.bytes().clone()), Cause::Abandonment(signature)).await
    }

    async fn approve(&mut self, party: &Party) -> Receipt {
        let Acceptance { jobId, provider, round, .. } = self.receipt.acceptance.clone().unwrap().message;
        let signature = self.sign(party, Approval { jobId, provider, round }).signature;
        self.step(Call::Approve(signature.bytes().clone()), Cause::Approval(signature)).await
    }

    pub async fn wait(&self, seconds: u32) {
        self.world
            .rpc("evm_mine", json!([self.escrow.block_time().await.unwrap() + u64::from(seconds) + 1]))
            .await;
    }
}

fn inclusion(mined: &Mined) -> Inclusion {
    Inclusion { transaction: mined.tx_hash, block: mined.block_number, time: mined.block_time }
}

fn open(terms: &mut Terms) {
    (terms.provider, terms.workTime, terms.gradingTime) = (Address::ZERO, 600, 600);
}

#[tokio::test]
async fn an_open_job_passes_through_three_providers_and_each_step_verifies() {
    let world = World::new().await;
    let (mut life, [first, second, third]) =
        (Life::funded(&world, open).await, [(); 3].map(|()| Party::random()));
    life.accept(&first, first.address()).await;
    let failed = life.settle(&first, b"wrong", Outcome::Failed).await;
    let abandoned = life.abandon(&first).await;
    life.accept(&second, second.address()).await;
    life.wait(1200).await;
    let lapsed = life.step(Call::Lapse, Cause::Lapse).await;
    life.accept(&third, Address::repeat_byte(0x77)).await;
    let paid = life.settle(&third, &world.patch, Outcome::Passed).await;

    assert_says(&world.verify_on_chain(&failed), 0, "accepted on the verdict");
    assert_says(&world.verify_on_chain(&abandoned), 0, "funded when the provider gave up");
    assert_says(&world.verify_on_chain(&lapsed), 0, "funded when the provider's time ran out");
    assert_says(&world.verify_on_chain(&paid), 0, "PASS on attempt 2 of 3");
    assert_eq!(paid.settlement.payouts.unwrap().verifier, Amount::from_units(20_000));

    let blamed = Receipt { settlement: lapsed.settlement, ..abandoned };
    assert_says(&world.verify(&blamed, &[]), 0, "VERIFIED");
    assert_says(&world.verify_on_chain(&blamed), 1, "had left this provider before");
}

#[tokio::test]
async fn a_reopened_job_lapses_expires_or_is_cancelled() {
    let world = World::new().await;
    let (mut life, provider) = (Life::funded(&world, open).await, &world.provider);
    life.accept(provider, provider.address()).await;
    life.settle(provider, b"wrong", Outcome::Failed).await;
    life.wait(1200).await;
    let lapsed = life.step(Call::Lapse, Cause::Lapse).await;
    life.accept(provider, provider.address()).await;
    life.abandon(provider).await;
    assert_says(&world.verify_on_chain(&lapsed), 0, "funded when the provider's time ran out");

    (life.receipt.acceptance, life.receipt.attempt) = (None, None);
    let signature = life.sign(&world.buyer, Cancellation { jobId: life.receipt.job_id, round: 2 }).signature;
    let cancelled =
        life.step(Call::Cancel(signature.bytes().clone()), Cause::Cancellation { round: 2, signature }).await;
    assert_says(&world.verify_on_chain(&cancelled), 0, "refunded when the buyer cancelled");

    let (mut held, mut vacant) = (Life::funded(&world, open).await, Life::funded(&world, open).await);
    held.accept(provider, provider.address()).await;
    let earlier = held.abandon(provider).await.acceptance;
    held.accept(provider, provider.address()).await;
    held.wait(86_400 + 600).await;
    for life in [&mut vacant, &mut held] {
        let expired = life.step(Call::Refund, Cause::Expiry).await;
        assert_says(&world.verify_on_chain(&expired), 0, "refunded when its time ran out");
    }
    assert_says(&world.verify_on_chain(&Receipt { acceptance: earlier, ..held.receipt }), 1, "round");
}

#[tokio::test]
async fn a_named_provider_is_approved_gives_up_or_lapses() {
    let world = World::new().await;
    let (mut receipts, provider) = (Vec::new(), &world.provider);
    for ending in
        ["paid on the buyer's approval", "refunded when the provider gave up", "refunded when the provider's"]
    {
        let mut life = Life::funded(&world, |terms| (terms.workTime, terms.gradingTime) = (600, 600)).await;
        life.accept(provider, provider.address()).await;
        life.settle(provider, b"wrong", Outcome::Failed).await;
        receipts.push(match receipts.len() {
            0 => life.approve(&world.buyer).await,
            1 => life.abandon(provider).await,
            _ => {
                life.wait(1200).await;
                life.step(Call::Lapse, Cause::Lapse).await
            }
        });
        assert_says(&world.verify_on_chain(receipts.last().unwrap()), 0, ending);
    }
}

#[tokio::test]
async fn the_end_of_a_window_is_tied_to_the_verdict_that_began_it() {
    let world = World::new().await;
    for (outcome, ending) in
        [(Outcome::Passed, "paid when the window"), (Outcome::Failed, "refunded when the window")]
    {
        let mut life = Life::funded(&world, |terms| (terms.window, terms.attempts) = (60, 1)).await;
        life.accept(&world.provider, world.provider.address()).await;
        let unsettled = life.grade(&world.provider, b"other work", outcome).await;
        assert_says(
            &world.verify_on_chain(&life.settle(&world.provider, &world.patch, outcome).await),
            0,
            "VERIFIED",
        );
        life.wait(60).await;
        let mut ended = life.step(Call::Finalize, Cause::WindowEnded).await;
        assert_says(&world.verify_on_chain(&ended), 0, ending);

        ended.attempt = Some(Attempt { included: ended.verdict_included(), ..unsettled });
        assert_says(&world.verify(&ended, &[]), 0, "VERIFIED");
        assert_says(&world.verify_on_chain(&ended), 1, "did not make the verdict");
    }
}

#[tokio::test]
async fn a_message_that_was_sent_unsigned_needs_the_chain() {
    let world = World::new().await;
    let mut life = Life::funded(&world, open).await;
    life.accept(&world.sender, world.sender.address()).await;
    let abandoned = life.abandon(&world.sender).await;
    assert_says(&world.verify(&abandoned, &[]), 2, "sent the abandonment itself");
    assert_says(&world.verify_on_chain(&abandoned), 0, "VERIFIED");

    let mut redirected = abandoned.clone();
    redirected.acceptance.as_mut().unwrap().message.payee = Address::repeat_byte(0x66);
    assert_says(&world.verify_on_chain(&redirected), 1, "did not make the acceptance");
    let mut invented = world.paid().await;
    invented.attempt.as_mut().unwrap().submission.signature = Signature::Sent;
    assert_says(&world.verify_on_chain(&invented), 1, "is no smart account that signed the submission");
}

#[tokio::test]
async fn a_copy_without_evidence_says_whose_word_it_rests_on_and_can_be_replayed() {
    let world = World::new().await;
    let wrong = world.stage.read("change.patch").replace("hello", "goodbye");
    world.stage.write("wrong.patch", &wrong);
    let mut life = Life::funded(&world, |_| ()).await;
    life.accept(&world.provider, world.provider.address()).await;
    let copy = life.settle(&world.provider, wrong.as_bytes(), Outcome::Failed).await.withholding_evidence();

    for text in
        ["tests failed; 0 of 1 pinned tests passed", "the verdict rests on the verifier's signature alone"]
    {
        assert_says(&world.verify_on_chain(&copy), 0, text);
    }
    let job = world.verify(&copy, &["--json"]).json()["job"].take();
    assert_eq!(json!([job["result"], job["withheld"]["reason"]]), json!([null, "tests_failed"]));
    assert_says(&world.verify(&copy, &["--replay", ".", "wrong.patch"]), 0, "gave the same result");

    let false_fail = life.settle(&world.provider, &world.patch, Outcome::Failed).await.withholding_evidence();
    assert_says(&world.verify(&false_fail, &["--replay", ".", "change.patch"]), 1, "gave another result");
}
