//! A claim's way from its lot to its verdict, and to the node's challenge if it is false.

use std::num::NonZeroU32;
use std::sync::atomic::Ordering::SeqCst;

use alloy::primitives::B256;
use holdback_api::{BeaconInfo, BeaconRound, EventKind, Job, Pending, SubmittedState};
use holdback_client::Offer;
use holdback_jobs::dossier::Dossier;
use holdback_jobs::system_time;
use holdback_protocol::draw::MILLION;
use holdback_protocol::escrow::{Party, Stage, State, Subject};
use holdback_protocol::money::Amount;
use holdback_protocol::receipt::Cause;
use holdback_trust::{Chance, Exposure, Record};
use tempfile::{NamedTempFile, TempDir};

use crate::court::secret_of;
use crate::support::proxy::{Fault, SEND};
use crate::support::{PRICE, attempt, audit, until};
use crate::vouching::{FORTUNE, Manner, Told, Vouching, beacon, run};

/// Beyond the time that a draw waits.
const LATER: u64 = 400;

/// Checks that the panel is given this claim and its body.
async fn panel_has(world: &Vouching, id: B256, told: &Told, work: &str) {
    let (folder, key) = (TempDir::new().unwrap(), secret_of(world.arbiter.address()));
    let file = folder.path().join("dossier");
    world.arbiter.dossier(id, false, &file).await.unwrap();
    let dossier = Dossier::read(&file, Some(&key), folder.path()).unwrap();
    let claim = dossier.claim.unwrap();
    assert_eq!((&claim.evidence, &claim.signature), (&told.claim.evidence, &told.claim.signature));
    assert_eq!(claim.lot.unwrap().summary, told.claim.extract.seal.summary.binding());
    assert_eq!(std::fs::read(dossier.trajectory.unwrap()).unwrap(), std::fs::read(&told.body).unwrap());
    assert_eq!(dossier.work.unwrap(), work.as_bytes());
    let disclosed = world.arbiter.disclosed(id).await.unwrap();
    disclosed.keys.open_as_member(&disclosed.seal.summary, id, &key).unwrap();
}

#[tokio::test]
async fn a_claim_that_is_not_drawn_is_paid_with_no_grading_and_no_round_is_told_before_its_lot() {
    let world = Vouching::new().await;
    let job = world.job().await;
    world.proxy.always(SEND, Fault::Reject);
    let told = world.claim(&job, "pass").await;
    assert_eq!(run(&world.is_pending(job.id, Pending::Committing).await).rate_per_million, None);
    let cast_by = system_time();
    until("a round to be due", async || (system_time() > cast_by).then_some(())).await;
    assert_eq!(world.get(&format!("/v1/beacon/public/{}", cast_by + 1)).await.status(), 404);
    assert_eq!(world.buyer.disclosed(job.id).await.unwrap_err().code(), "wrong_party");
    world.proxy.heal();

    let paid = world.verdict(job.id).await;
    assert_eq!(
        (run(&paid).audited, run(&paid).rate_per_million, world.gradings()),
        (Some(false), Some(1), 0)
    );
    world.audit(job.id, State::Paid).await;
    let vouched = world.vouched(job.id).await;
    let (committed, round) = (vouched.committed.unwrap(), vouched.round.unwrap());
    assert_eq!((vouched.audited, vouched.lot.is_drawn(committed.time, &round)), (false, Some(false)));
    let info: BeaconInfo = world.get("/v1/beacon/info").await.json().await.unwrap();
    assert_eq!([info.beacon().unwrap(), world.buyer.node().beacon], [vouched.lot.beacon; 2]);
    let served = world.get(&format!("/v1/beacon/public/{}", round.number)).await;
    assert_eq!(served.json::<BeaconRound>().await.unwrap().read(), Some(round));
    assert_eq!(world.get(&format!("/v1/beacon/public/{}", system_time() + LATER)).await.status(), 404);

    let body = NamedTempFile::new().unwrap();
    world.buyer.trajectory(job.id, body.path()).await.unwrap();
    assert_eq!(std::fs::read(&body).unwrap(), std::fs::read(&told.body).unwrap());
    assert_eq!(world.buyer.disclosed(job.id).await.unwrap().keys, told.claim.keys);
    assert_eq!(world.buyer.work(job.id).await.unwrap().patch.to_vec(), b"pass");
    use EventKind::{Committed, Paid, Submitted};
    assert!(audit::events(&world.buyer, job.id).await.ends_with(&[Submitted, Committed, Paid]));
    assert_eq!([world.metric("claims_total").await, world.metric("audits_total").await], [1, 0]);
}

#[tokio::test]
async fn a_drawn_claim_and_one_that_misstates_its_changes_are_paid_on_the_nodes_own_evidence() {
    let mut world = Vouching::new().await;
    let job = world.job().await;
    let misstated = world.tell(&job, "pass", |story| story.evidence.changes[0].left_out = true).await;
    world.send(&misstated).await.unwrap();
    assert_eq!(run(&world.verdict(job.id).await).rate_per_million, Some(MILLION));
    assert!(world.provider.feedback(job.id, 1).await.unwrap().left_out.is_empty());

    world.draw_every_claim();
    let job = world.settled("pass").await;
    world.audit(job.id, State::Paid).await;
    let vouched = world.vouched(job.id).await;
    let is_drawn = vouched.lot.is_drawn(vouched.committed.unwrap().time, &vouched.round.unwrap());
    assert_eq!((vouched.audited, is_drawn, world.gradings()), (true, Some(true), 2));
}

#[tokio::test]
async fn a_forged_claim_is_failed_and_challenged_once_through_a_restart_at_each_stage() {
    let mut world = Vouching::new().await;
    world.draw_every_claim();
    let (drand, job) = (world.follow_drand().await, world.job().await);
    world.proxy.always(SEND, Fault::Reject);
    let told = world.claim(&job, "forged").await;
    world.is_pending(job.id, Pending::Committing).await;
    world.stage.restart();
    world.proxy.heal();

    world.is_pending(job.id, Pending::Drawing).await;
    assert_eq!(world.provider.abandon(&job).await.unwrap_err().code(), "wrong_state");
    let leaving = world.past_the_node().await.abandon(&job.terms, &world.provider_wallet).await;
    assert!(leaving.unwrap_err().to_string().contains("has a committed result"));
    world.stage.grader.is_down.store(true, SeqCst);
    world.stage.restart();
    *drand.lock().unwrap() = Manner::Honest;
    until("the audit", async || (world.stage.grader.gradings_refused.load(SeqCst) > 0).then_some(())).await;
    *drand.lock().unwrap() = Manner::Silent;
    world.stage.restart();
    world.stage.grader.is_down.store(false, SeqCst);

    let says = |words: &'static str| {
        move |job: &Job| {
            job.run.as_ref().and_then(|run| run.note.as_ref()).is_some_and(|it| it.contains(words))
        }
    };
    let failed = world.sees(&world.buyer, job.id, says("risks no bond")).await;
    assert_eq!((failed.state, run(&failed).forged, run(&failed).totals), (State::Failed, true, None));
    assert_eq!(
        [world.metric("false_claims_total").await, world.metric("unchallenged_claims_total").await],
        [1, 1]
    );
    assert_eq!(world.buyer.disclosed(job.id).await.unwrap_err().code(), "wrong_party");
    let buyers_copy = world.buyer.receipt(job.id, None).await.unwrap().verified.receipt;
    assert!(buyers_copy.attempt.unwrap().evidence.is_none());
    assert!(world.vouched(job.id).await.round.is_some());

    world.arm_the_node().await;
    world.stage.restart();
    let case = world.case_is(job.id, Stage::Open).await.case.unwrap();
    assert_eq!((case.subject, case.challenger), (Subject::Fail, world.verifier.address()));
    assert_eq!(world.stage.grader.replays.load(SeqCst), 1);
    panel_has(&world, job.id, &told, "forged").await;
    let before = world.balance(world.verifier.address()).await;
    let awards = world.rule(&job, false, Party::Provider).await.case.unwrap().awards;
    assert!(awards.reward > PRICE);
    assert_eq!(
        world.balance(world.verifier.address()).await,
        before + case.bond.units() + awards.reward.units()
    );
    world.audit(job.id, State::Refunded).await;
    assert!(audit::events(&world.buyer, job.id).await.contains(&EventKind::Forged));
}

#[tokio::test]
async fn the_node_challenges_neither_in_doubt_nor_without_the_money_and_says_so() {
    let mut world = Vouching::new().await;
    world.draw_every_claim();
    world.stake_the_node().await;
    for (work, is_forged, words) in [("flaky", false, "do not prove"), ("forged", true, "lacks the bond")] {
        let job = world.settled(work).await;
        let job = world.sees(&world.buyer, job.id, |job| run(job).note.is_some()).await;
        assert_eq!((run(&job).forged, &job.case), (is_forged, &None));
        assert!(run(&job).note.as_ref().unwrap().contains(words), "{job:?}");
    }
    assert_eq!(
        [world.metric("false_claims_total").await, world.metric("unchallenged_claims_total").await],
        [1, 2]
    );
}

#[tokio::test]
async fn replays_hold_up_no_verdict_and_their_suspect_is_on_probation_meanwhile() {
    let mut world = Vouching::new().await;
    world.draw_every_claim();
    world.stage.grader.replays_hang.store(true, SeqCst);
    for (work, rate) in
        [("forged", MILLION - 1), ("forged too", MILLION), ("and this", MILLION), ("pass", MILLION)]
    {
        let job = world.settled(work).await;
        assert_eq!((run(&job).rate_per_million, job.state == State::Paid), (Some(rate), work == "pass"));
    }
}

#[tokio::test]
async fn a_hold_on_other_work_does_not_hide_the_committed_claim_from_the_panel() {
    let mut world = Vouching::new().await;
    world.follow_drand().await;
    let job = world.job().await;
    let told = world.claim(&job, "forged").await;
    world.is_pending(job.id, Pending::Drawing).await;
    world.provider.hold(&job.terms, 0, B256::repeat_byte(1)).await.unwrap();
    world.case_is(job.id, Stage::Open).await;
    panel_has(&world, job.id, &told, "forged").await;
}

#[tokio::test]
async fn a_beacon_that_lies_decides_nothing_and_one_that_stays_silent_leaves_an_audit() {
    let mut world = Vouching::new().await;
    let (drand, job) = (world.follow_drand().await, world.job().await);
    assert_eq!(world.get("/v1/beacon/info").await.status(), 404);
    world.claim(&job, "pass").await;
    for manner in [Manner::OtherKey, Manner::OtherRound] {
        *drand.lock().unwrap() = manner;
        // One question may have been under way.
        let before = world.metric("beacon_errors_total").await + 1;
        until("a refused round", async || (world.metric("beacon_errors_total").await > before).then_some(()))
            .await;
        assert_eq!(world.provider.job(job.id).await.unwrap().pending, Some(Pending::Drawing));
    }
    *drand.lock().unwrap() = Manner::Honest;
    world.verdict(job.id).await;
    let vouched = world.vouched(job.id).await;
    assert_eq!((vouched.audited, vouched.lot.beacon, world.gradings()), (false, beacon(1).beacon(), 0));

    *drand.lock().unwrap() = Manner::Silent;
    let job = world.job().await;
    world.claim(&job, "pass").await;
    world.is_pending(job.id, Pending::Drawing).await;
    world.travel_to(system_time() + LATER);
    world.verdict(job.id).await;
    let vouched = world.vouched(job.id).await;
    assert_eq!((vouched.audited, vouched.committed.is_some(), vouched.round), (true, true, None));
}

#[tokio::test]
async fn a_lot_that_the_chain_undoes_or_does_not_take_leaves_an_audit() {
    let world = Vouching::new().await;
    let job = world.job().await;
    let before = world.snapshot();
    world.claim(&job, "pass").await;
    assert_eq!(run(&world.verdict(job.id).await).audited, Some(false));
    // Until the relayer has seen that verdict mined, it would send it again.
    world.let_the_node_look().await;
    world.reorganise(before);
    world.sees(&world.provider, job.id, |job| run(job).audited == Some(true)).await;
    world.audit(job.id, State::Paid).await;
    assert_eq!(world.vouched(job.id).await.committed, None);

    let job = world.job().await;
    world.proxy.always(SEND, Fault::Reject);
    world.claim(&job, "pass").await;
    world.is_pending(job.id, Pending::Committing).await;
    world.travel_to(system_time() + LATER);
    world.sees(&world.provider, job.id, |job| job.submissions[0].state == SubmittedState::Settling).await;
    world.proxy.heal();
    world.verdict(job.id).await;
    let vouched = world.vouched(job.id).await;
    assert_eq!((vouched.audited, vouched.committed, world.gradings()), (true, None, 2));
}

#[tokio::test]
async fn a_slash_has_the_owners_open_claims_audited_and_begins_a_probation() {
    let mut world = Vouching::new().await;
    world.arm_the_node().await;
    let (sound, unseen, caught) =
        tokio::join!(world.settled("pass"), world.settled("bad"), world.settled("worse"));
    world.follow_drand().await;
    let waiting = world.job().await;
    world.claim(&waiting, "pass").await;
    world.is_pending(waiting.id, Pending::Drawing).await;
    assert_eq!((unseen.state, world.gradings()), (State::Paid, 0));

    world.stranger.challenge(&caught.terms, B256::ZERO).await.unwrap();
    world.rule(&caught, false, Party::Provider).await;
    let challenged = world.case_is(unseen.id, Stage::Open).await;
    assert!(run(&challenged).forged);
    assert_eq!(
        challenged.case.map(|it| (it.subject, it.challenger)),
        Some((Subject::Pass, world.verifier.address()))
    );
    assert_eq!(run(&world.verdict(waiting.id).await).audited, Some(true));
    until("every audit", async || (world.gradings() == 3).then_some(())).await;
    let sound = world.buyer.job(sound.id).await.unwrap();
    assert_eq!((run(&sound).forged, &sound.case), (false, &None));

    world.stake(FORTUNE).await;
    world.rebuild().await;
    world.case_is(unseen.id, Stage::Open).await;
    assert_eq!(run(&world.settled("pass").await).rate_per_million, Some(MILLION));
}

#[tokio::test]
async fn the_rate_is_that_of_trust_for_checked_outcomes_each_counted_once() {
    let floor = Amount::from_units(60_000_000);
    let mut world = Vouching::with_floor(floor).await;
    let (mut record, mut dearest) = (Record::default(), PRICE.units());
    let expected = |record: &Record, price: u128| {
        let exposure = Exposure {
            price,
            cost: price,
            success: Chance::NEVER,
            allowance: NonZeroU32::new(10).unwrap(),
            slashed: Chance::HALF,
            challenged: Chance::NEVER,
            is_faucet: false,
        };
        Some((record.audit_rate(exposure, floor.units()).unwrap().get() * 1e6).ceil() as u32)
    };
    let claim = async |world: &Vouching, record: &mut Record, price: u128| {
        let job = world.settled("pass").await;
        assert_eq!(run(&job).rate_per_million, expected(record, price));
        if run(&job).audited == Some(true) {
            record.observe(true);
        }
    };
    claim(&world, &mut record, dearest).await;

    // A verdict that the chain undoes is sent again.
    let graded = world.job().await;
    let before = world.snapshot();
    let first_life = attempt(&world.provider, &graded, "pass").await.0;
    world.reorganise(before);
    let is_new = |job: &Job| job.steps.get(1).is_some_and(|it| it.block != first_life.steps[1].block);
    world.sees(&world.provider, graded.id, is_new).await;
    record.observe(true);

    let lapsed = world.job_for(Offer { work_time: 60, ..world.offer() }).await;
    world.travel_to(lapsed.until.unwrap() + u64::from(lapsed.terms.gradingTime) + 1);
    world.reaches(lapsed.id, State::Refunded).await;
    let receipt = world.provider.receipt(lapsed.id, None).await.unwrap().verified.receipt;
    assert!(matches!(receipt.settlement.cause, Cause::Lapse | Cause::Expiry));
    record.observe(false);

    dearest *= 2;
    let offer = Offer { price: Amount::from_units(dearest), ..world.offer() };
    let open = world.job_for(offer).await;
    world.rebuild().await;
    world.reaches(open.id, State::Accepted).await;
    claim(&world, &mut record, dearest).await;
}
