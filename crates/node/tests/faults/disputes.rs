//! Cases, whoever sends their steps, through reorganisations and the loss of the database.

use alloy::primitives::{Address, B256};
use alloy::providers::Provider;
use holdback_api::{EventKind, Job, Tier};
use holdback_chain::Errand;
use holdback_client::{Offer, Wallet};
use holdback_protocol::digest::Digest;
use holdback_protocol::escrow::{Party, Stage, State, Subject, Terms};
use holdback_protocol::money::Amount;
use holdback_protocol::receipt::Cause;
use serde_json::json;

use crate::court::{Court, STAKE, panel_of};
use crate::support::{self, FEE, PRICE, attempt, audit, until};

const BOND: Amount = Amount::from_units(300_000);

async fn cause_of(court: &Court, id: B256) -> Cause {
    court.buyer.receipt(id, None).await.unwrap().verified.receipt.settlement.cause
}

#[tokio::test]
async fn a_clawback_is_made_once_through_a_reorganisation_and_a_lost_database() {
    let mut court = Court::new().await;
    let job = court.hire(court.offer()).await;
    let before = court.snapshot();
    court.buyer.bond(&job.terms, BOND).await.unwrap();
    let job = attempt(&court.provider, &job, "pass").await.0;
    assert_eq!((job.state, job.bond), (State::Paid, BOND));
    assert_eq!(job.challengeable_until, Some(job.steps[1].time + 24 * 3600));

    let chain = court.past_the_node().await;
    chain.challenge(&job.terms, B256::ZERO, &court.stranger_wallet).await.unwrap();
    assert_eq!(court.case_is(job.id, Stage::Open).await.challengeable_until, None);
    assert_eq!(court.buyer.work(job.id).await.unwrap().patch.to_vec(), b"pass");
    court.arbiter.motion(job.id, &court.ruling(&job.terms, false, Party::Provider).await).await.unwrap();
    let first_life = court.case_is(job.id, Stage::Ruled).await;
    let heard = audit::events(&court.buyer, job.id).await;
    use EventKind::{Bonded, Challenged, Paid, Ruled};
    assert!(heard.contains(&Bonded) && heard.ends_with(&[Paid, Challenged, Ruled]), "{heard:?}");
    assert_eq!(audit::events(&court.stranger, job.id).await, [Challenged, Ruled]);

    court.reorganise(before);
    let is_new = |job: &Job| job.steps.get(1).is_some_and(|paid| paid.block != first_life.steps[1].block);
    until("the second life", async || court.buyer.job(job.id).await.ok().filter(is_new)).await;
    let ruled = court.case_is(job.id, Stage::Ruled).await;
    assert!(
        ruled.is_clawed_back()
            && audit::events(&court.stranger, job.id).await.contains(&EventKind::Reorganised)
    );
    let heard = audit::events(&court.buyer, job.id).await;
    assert!(heard.ends_with(&[EventKind::Reorganised, Bonded, Paid, Challenged, Ruled]), "{heard:?}");
    assert_eq!(ruled.case, chain.case(&job.terms).await.unwrap());
    assert_eq!((ruled.case.as_ref().unwrap().awards.clawed_back, court.debited().await), (PRICE, 0));

    court.lose_the_database();
    assert_eq!(json!(court.case_is(job.id, Stage::Ruled).await), json!(ruled));
    assert_eq!(court.buyer.work(job.id).await.unwrap_err().code(), "wrong_state");
    assert_eq!(court.buyer.patch(job.id, 1).await.unwrap_err().code(), "wrong_party");
    assert_eq!(
        chain.stake_of(court.provider.address(), job.terms.arbiter).await.unwrap().pot.balance,
        Amount::ZERO
    );
    assert_eq!(court.books().await.faults, [""; 0]);
}

#[tokio::test]
async fn an_overturned_fail_gets_the_buyer_the_work_and_a_receipt_of_the_ruling() {
    let court = Court::new().await;
    let job = court.hire(court.offer()).await;
    let job = attempt(&court.provider, &job, "wronged").await.0;
    assert_eq!((job.state, job.challengeable_until), (State::Failed, job.until));
    court.provider.challenge(&job.terms, B256::ZERO).await.unwrap();
    let open = court.case_is(job.id, Stage::Open).await;
    assert_eq!((open.state, open.until), (State::Challenged, open.case.map(|case| case.until)));
    assert_eq!(court.buyer.work(job.id).await.unwrap_err().code(), "wrong_state");
    assert_eq!(court.buyer.refund(job.id).await.unwrap_err().code(), "too_early");

    court.rule(&job, true, Party::Verifier).await;
    court.audit(job.id, State::Paid).await;
    assert!(matches!(cause_of(&court, job.id).await, Cause::Ruling { ruling, .. } if ruling.pays));
    assert_eq!(court.buyer.work(job.id).await.unwrap().patch.to_vec(), b"wronged");
    let heard = audit::events(&court.buyer, job.id).await;
    assert!(
        heard.ends_with(&[EventKind::Failed, EventKind::Challenged, EventKind::Paid, EventKind::Ruled]),
        "{heard:?}"
    );
    assert_eq!(court.books().await.faults, [""; 0]);
}

#[tokio::test]
async fn held_work_that_the_node_never_saw_reaches_the_buyer_only_when_a_ruling_pays() {
    let mut court = Court::new().await;
    let job = court.hire(Offer { attempts: 2, ..court.offer() }).await;
    let job = attempt(&court.provider, &job, "first try").await.0;
    let (held, other) = (
        court.provider.seal(&job, b"held").await.unwrap(),
        court.provider.seal(&job, b"better").await.unwrap(),
    );
    let content = Digest::of(b"held").0.into();
    court.past_the_node().await.hold(&job.terms, 0, content, &court.provider_wallet).await.unwrap();
    assert_eq!(court.case_is(job.id, Stage::Open).await.case.unwrap().subject, Subject::Hold);
    assert_eq!(court.provider.deliver(&other).await.unwrap_err().code(), "wrong_state");

    court.rule(&job, true, Party::Nobody).await;
    court.audit(job.id, State::Paid).await;
    assert_eq!(court.buyer.work(job.id).await.unwrap_err().code(), "work_missing");
    assert_eq!(
        court.provider.hand_over(job.id, &other.envelope).await.unwrap_err().code(),
        "envelope_invalid"
    );
    assert_eq!(court.buyer.hand_over(job.id, &held.envelope).await.unwrap_err().code(), "wrong_party");
    court.arbiter.hand_over(job.id, &held.envelope).await.unwrap();
    assert_eq!(court.buyer.work(job.id).await.unwrap().patch.to_vec(), b"held");

    court.lose_the_database();
    court.case_is(job.id, Stage::Ruled).await;
    assert_eq!(court.buyer.work(job.id).await.unwrap().patch.to_vec(), b"held");
    assert_eq!(court.buyer.patch(job.id, 1).await.unwrap_err().code(), "wrong_party");
    assert_eq!(court.books().await.faults, [""; 0]);
}

#[tokio::test]
async fn the_node_ends_silent_cases_and_returns_bonds_and_locks_when_their_time_comes() {
    let court = Court::new().await;
    let (window, owner) = (u64::from(court.buyer.node().window_for(None)), court.provider.address());
    let waits = court.hire(Offer { stake: None, ..court.offer() }).await;
    let (held, quiet) = (court.hire(court.offer()).await, court.hire(court.offer()).await);
    for job in [&waits, &held, &quiet] {
        court.buyer.bond(&job.terms, BOND).await.unwrap();
    }
    assert_eq!(attempt(&court.provider, &waits, "pass").await.0.state, State::Passed);
    court.stranger.challenge(&waits.terms, B256::ZERO).await.unwrap();
    court.provider.hold(&held.terms, 0, B256::repeat_byte(1)).await.unwrap();
    let quiet = attempt(&court.provider, &quiet, "pass").await.0;
    let until_then = court.case_is(held.id, Stage::Open).await.until.unwrap();

    court.travel_to(until_then + 1);
    for (job, state, subject) in
        [(&waits, State::Paid, Subject::Pass), (&held, State::Refunded, Subject::Hold)]
    {
        assert_eq!(court.case_is(job.id, Stage::Expired).await.bond, Amount::ZERO);
        court.audit(job.id, state).await;
        assert_eq!(cause_of(&court, job.id).await, Cause::CaseExpired { subject });
    }
    assert_eq!(court.buyer.work(waits.id).await.unwrap().patch.to_vec(), b"pass");
    assert_eq!(court.balance(court.stranger.address()).await, support::ground::PURSE);
    assert_eq!(court.buyer.job(quiet.id).await.unwrap().bond, BOND);
    assert_eq!(
        court.provider.stake_of(owner, quiet.terms.arbiter).await.unwrap().releasable,
        [B256::ZERO; 0]
    );

    court.travel_to(quiet.steps[1].time + window + 1);
    until("the bond", async || (court.debited().await == 2 * (PRICE.units() + FEE)).then_some(())).await;
    assert_eq!(court.provider.stake_of(owner, quiet.terms.arbiter).await.unwrap().releasable, [quiet.id]);
    let all_of_it = Terms { stake: STAKE.units(), ..quiet.terms.clone() };
    court.provider.make_room(&all_of_it, owner).await.unwrap();
    assert_eq!(court.provider.stake_of(owner, quiet.terms.arbiter).await.unwrap().pot.free(), STAKE);
    assert_eq!(court.books().await.faults, [""; 0]);
}

#[tokio::test]
async fn terms_that_no_arbiter_could_enforce_are_refused_and_no_stranger_is_called() {
    let mut court = Court::new().await;
    court.stage.adjust = |settings| settings.tier = Some(Tier::Money);
    court.stage.restart();
    let partial = panel_of([court.verifier.address(), Wallet::random().address()]);
    let register = Errand::RegisterPanel { by: court.buyer.address(), panel: partial.clone() };
    court.buyer.run_errand(&register).await.unwrap();
    let good = court.buyer.terms(&court.task, &Offer { stake: None, ..court.offer() }).unwrap();
    assert_eq!(good.stake, PRICE.units());
    let (posting, nobody) =
        (court.buyer.posting(court.task.id, good.clone()).await.unwrap(), Address::repeat_byte(9));
    for (terms, words, our_code) in [
        (Terms { arbiter: partial.address(), ..good.clone() }, "sits on", Some("arbiter_unfit")),
        (Terms { arbiter: nobody, ..good.clone() }, "No panel", Some("not_found")),
        (Terms { disputes: nobody, ..good.clone() }, "another court", Some("node_untrusted")),
        (Terms { window: good.window - 1, ..good.clone() }, "needs a window", None),
        (Terms { stake: 0, ..good.clone() }, "needs stake", None),
    ] {
        assert_eq!(court.buyer.consent(&terms).await.err().as_ref().map(|error| error.code()), our_code);
        let refusal =
            court.buyer.post(&holdback_api::Posting { terms, ..posting.clone() }).await.unwrap_err();
        assert!(refusal.to_string().contains(words), "{refusal}");
    }
    assert_eq!(court.buyer.post(&posting).await.unwrap().state, State::Funded);

    let (plain, sent) = (court.hire(support::offer()).await, async || {
        court.direct.get_transaction_count(court.verifier.address()).await.unwrap()
    });
    let before = sent().await;
    for (caller, code) in [(&court.buyer, "no_arbiter"), (&court.stranger, "not_found")] {
        assert_eq!(caller.motion(plain.id, &holdback_chain::Motion::Expire).await.unwrap_err().code(), code);
    }
    assert_eq!(sent().await, before);
}
