//! Disputes from funding to the last payout, with every balance that changes.

use alloy::primitives::{Address, Bytes, keccak256};
use alloy::sol_types::SolStruct;
use holdback_chain::index::{Cursor, Indexer, Reading};
use holdback_chain::{
    AdminCall, CourtEvent, Errand, Event, Motion, Refusal, Source, buyers_bond, open_cases, revocable_until,
    ruling, send,
};
use holdback_protocol::escrow::{Awards, Hold, Party, Stage, State, Subject, Terms};

use crate::stakes::{BOND, NEVER, USDC, WINDOW, arbiter, panel, units};
use crate::world::{FEE, HOUR, PRICE, World, key, refusal};

/// What a price of 2 USDC leaves the provider.
const EARNED: i128 = 1_940_000;
const TREASURY: (&str, i128) = ("treasury", 50_000);
const JUDGES: (&str, i128) = ("judges", 6_000);
const RESERVES_SHARE: i128 = 4_000;
const VERIFIERS_FEE: (&str, i128) = ("verifier", 10_000);

on_both_chains!(
    a_forged_pass_is_challenged_and_the_buyer_made_whole,
    a_false_fail_is_overturned_the_provider_paid_and_the_verifier_slashed,
    a_frivolous_challenge_loses_its_bond,
    a_hold_reaches_the_arbiter,
    a_silent_arbiter_times_out,
    rigged_tests_cost_the_buyer_its_bond,
    awards_that_could_not_be_sent_wait_to_be_withdrawn,
);

async fn a_forged_pass_is_challenged_and_the_buyer_made_whole(world: World) {
    world.open_court().await;
    let (before, terms) = (world.holdings().await, world.staked_terms().await);
    let (job_id, challenger) = (world.id(&terms), key("challenger"));
    world.start(&terms).await;
    assert_eq!(refusal(world.challenge(&terms, &challenger).await), Refusal::NotChallengeable(job_id));
    let paid = world.grade(&terms, 1, true).await;
    assert_eq!(paid.state(), Some(terms.state_after(&world.verdict(&terms, 1, true))));
    let window_end = revocable_until(&world.chain, &world.deployed.deployment, job_id).await.unwrap();
    assert_eq!((paid.state(), window_end), (Some(State::Paid), Some(paid.block_time + u64::from(WINDOW))));
    assert_eq!(world.case(&terms).await, None);

    let challenged = world.challenge(&terms, &challenger).await.unwrap();
    let opened = CourtEvent::Opened {
        terms: terms.clone(),
        subject: Subject::Pass,
        challenger: challenger.address(),
        bond: units(BOND),
        grounds: keccak256("grounds"),
        until: challenged.block_time + u64::from(panel().ruling_time),
    };
    assert_eq!(challenged.events, [Event::Court { job_id, event: opened }]);
    let ruled = world.rule(&terms, false, Party::Provider).await;

    let case = world.case(&terms).await.unwrap();
    let awards = Awards {
        clawed_back: units(PRICE),
        slashed: units(28 * USDC),
        damages: units(FEE),
        reward: units(13_995_000),
        to_reserve: units(13_995_000),
        ..Awards::default()
    };
    assert_eq!((case.is_overturned(), case.fault, case.awards), (true, Party::Provider, awards));
    let changes = [
        ("provider", EARNED),
        ("provider's pot", -30_000_000),
        ("challenger", 13_995_000),
        ("reserve", 13_995_000 + RESERVES_SHARE),
        VERIFIERS_FEE,
        TREASURY,
        JUDGES,
    ];
    let contracts = vec![world.deployed.deployment.escrow, world.deployed.court];
    let indexer = Indexer::new(world.chain.clone(), contracts, 1);
    let (_, reading) = indexer.read(&Cursor::before(paid.block_number)).await.unwrap();
    let Reading::Advanced { events, .. } = reading else { panic!("{reading:?}") };
    let indexed: Vec<_> = events.into_iter().map(|logged| logged.event).collect();
    assert_eq!(indexed, [paid.events, challenged.events, ruled.events].concat());
    before.assert_changed_by(&world.holdings().await, &changes);

    let again = world.challenge(&terms, &challenger).await;
    assert_eq!(refusal(again), Refusal::WrongStage { job_id, stage: Some(Stage::Ruled) });
}

async fn a_false_fail_is_overturned_the_provider_paid_and_the_verifier_slashed(world: World) {
    world.open_court().await;
    let (before, terms) = (world.holdings().await, world.staked_terms().await);
    world.start(&terms).await;
    assert_eq!(world.grade(&terms, 1, false).await.state(), Some(State::Failed));
    assert_eq!(world.challenge(&terms, &world.provider).await.unwrap().state(), Some(State::Challenged));

    let alone = world.motion(&terms, world.ruling(&terms, true, Party::Verifier, &[1])).await;
    assert_eq!(refusal(alone), Refusal::TooFewSignatures { needed: 2, given: 1 });
    let contradictory = world.motion(&terms, world.ruling(&terms, true, Party::Provider, &[0, 1])).await;
    assert_eq!(refusal(contradictory), Refusal::ContradictoryRuling);
    let (state, payouts) = world.rule(&terms, true, Party::Verifier).await.ended().unwrap();
    assert_eq!((state, payouts.provider), (State::Paid, units(1_940_000)));

    assert!(world.case(&terms).await.unwrap().is_overturned());
    let changes = [
        ("buyer", -2_010_000),
        ("provider", EARNED + 5_000_000),
        ("verifier's pot", -10_000_000),
        ("reserve", 5_000_000 + RESERVES_SHARE),
        VERIFIERS_FEE,
        TREASURY,
        JUDGES,
    ];
    before.assert_changed_by(&world.holdings().await, &changes);
    assert_eq!(world.pot(&world.provider).await.locks, []);
}

async fn a_frivolous_challenge_loses_its_bond(world: World) {
    world.open_court().await;
    let (before, terms) = (world.holdings().await, world.staked_terms().await);
    world.start(&terms).await;
    world.grade(&terms, 1, true).await;
    world.challenge(&terms, &key("challenger")).await.unwrap();
    world.rule(&terms, true, Party::Nobody).await;

    let case = world.case(&terms).await.unwrap();
    assert_eq!((case.is_overturned(), case.awards.forfeited), (false, units(BOND)));
    let changes = [
        ("challenger", -500_000),
        ("first member", 125_000),
        ("third member", 125_000),
        ("provider", EARNED + 250_000),
        ("buyer", -2_010_000),
        ("reserve", RESERVES_SHARE),
        VERIFIERS_FEE,
        TREASURY,
        JUDGES,
    ];
    before.assert_changed_by(&world.holdings().await, &changes);
}

async fn a_hold_reaches_the_arbiter(world: World) {
    world.open_court().await;
    let (before, terms) = (world.holdings().await, world.staked_terms().await);
    let (job_id, submission) = (world.id(&terms), keccak256("patch"));
    world.start(&terms).await;
    let message = Some(Hold { jobId: job_id, round: 0, submission, expiry: NEVER }.eip712_hash_struct());
    assert!(world.hold(&terms).await.events.contains(&Event::Moved {
        job_id,
        state: State::Challenged,
        message
    }));
    let late = world.settle(&terms, &world.verdict(&terms, 1, false)).await;
    assert_eq!(refusal(late), Refusal::WrongState { job_id, state: State::Challenged });

    let docket = async |arbiter| open_cases(&world.chain, &world.deployed, arbiter).await.unwrap();
    let case = world.case(&terms).await.unwrap();
    assert_eq!((case.subject, case.grounds, case.challenger), (Subject::Hold, submission, terms.provider));
    assert_eq!(docket(arbiter()).await, [(terms.clone(), case)]);
    assert_eq!(docket(Address::repeat_byte(1)).await, []);
    assert_eq!(ruling(&world.chain, &world.deployed.deployment, &terms).await.unwrap(), None);

    let ruled = world.rule(&terms, true, Party::Nobody).await;
    let found = ruling(&world.chain, &world.deployed.deployment, &terms).await.unwrap().unwrap();
    assert_eq!(Some(&found), world.ruling(&terms, true, Party::Nobody, &[]).ruling(job_id).as_ref());
    let message = Some(found.eip712_hash_struct());
    assert!(ruled.events.contains(&Event::Moved { job_id, state: State::Paid, message }));
    assert_eq!(docket(arbiter()).await, []);
    let changes =
        [("buyer", -2_000_000), ("provider", EARNED), ("reserve", RESERVES_SHARE), TREASURY, JUDGES];
    before.assert_changed_by(&world.holdings().await, &changes);
}

async fn a_silent_arbiter_times_out(world: World) {
    world.open_court().await;
    let paid = [
        ("buyer", -2_010_000),
        ("provider", EARNED),
        ("reserve", RESERVES_SHARE),
        VERIFIERS_FEE,
        TREASURY,
        JUDGES,
    ];
    let failed = [("buyer", -10_000), VERIFIERS_FEE];
    for (stake, passed, state, changes) in [
        (PRICE, Some(true), State::Paid, &paid[..]),
        (PRICE - 1, Some(true), State::Paid, &paid),
        (PRICE, Some(false), State::Refunded, &failed),
        (PRICE, None, State::Refunded, &[]),
    ] {
        let (before, terms) = (world.holdings().await, Terms { stake, ..world.staked_terms().await });
        world.start(&terms).await;
        if let Some(passed) = passed {
            let foreseen = terms.state_after(&world.verdict(&terms, 1, passed));
            assert_eq!(world.grade(&terms, 1, passed).await.state(), Some(foreseen));
            world.challenge(&terms, &key("challenger")).await.unwrap();
        } else {
            world.hold(&terms).await;
        }
        let until = world.case(&terms).await.unwrap().until;
        assert_eq!(refusal(world.motion(&terms, Motion::Expire).await), Refusal::TooEarly(until));

        world.move_time_to(until + 1).await;
        let late = world.motion(&terms, world.ruling(&terms, false, Party::Provider, &[0, 1])).await;
        assert_eq!(refusal(late), Refusal::RulingTooLate(until));
        assert_eq!(open_cases(&world.chain, &world.deployed, arbiter()).await.unwrap(), []);
        let expired = world.motion(&terms, Motion::Expire).await.unwrap();
        assert!(
            expired.events.contains(&Event::Court { job_id: world.id(&terms), event: CourtEvent::Expired })
        );
        assert_eq!(
            (world.state(&terms).await, world.case(&terms).await.unwrap().stage),
            (state, Stage::Expired)
        );
        before.assert_changed_by(&world.holdings().await, changes);
        assert_eq!(world.pot(&world.provider).await.free(), units(30 * USDC));
    }
}

async fn rigged_tests_cost_the_buyer_its_bond(world: World) {
    world.open_court().await;
    let (before, from, amount) = (world.holdings().await, world.buyer.address(), units(3 * USDC));
    let bond = async |terms| {
        let motion = Motion::Bond { from, amount, expiry: NEVER, signature: Bytes::new() };
        world.pay_for(terms, motion, &world.buyer).await
    };
    let (fair, rigged) = (world.staked_terms().await, world.staked_terms().await);
    for terms in [&fair, &rigged] {
        let job_id = world.id(terms);
        world.start(terms).await;
        let event = CourtEvent::Bonded { from, amount };
        assert_eq!(bond(terms).await.unwrap().events, [Event::Court { job_id, event }]);
        assert_eq!(refusal(bond(terms).await), Refusal::AlreadyBonded(job_id));
        assert_eq!(buyers_bond(&world.chain, &world.deployed.deployment, terms).await.unwrap(), amount);
        world.grade(terms, 1, false).await;
    }
    world.challenge(&rigged, &world.provider).await.unwrap();
    let ruled = world.rule(&rigged, false, Party::Buyer).await;
    world.move_time_to(ruled.block_time + u64::from(WINDOW) + 1).await;
    world.escrow.finalize(&fair).await.unwrap();
    world.motion(&fair, Motion::Unbond).await.unwrap();
    assert_eq!(refusal(world.motion(&rigged, Motion::Unbond).await), Refusal::NoBond(world.id(&rigged)));

    let changes =
        [("buyer", -3_020_000), ("provider", 2_500_000), ("reserve", 500_000), ("verifier", 20_000)];
    before.assert_changed_by(&world.holdings().await, &changes);
}

async fn awards_that_could_not_be_sent_wait_to_be_withdrawn(mut world: World) {
    let next_rules = world.deployed.court;
    world.deploy_with_administrator().await;
    world.errand(Errand::RegisterPanel { by: Address::ZERO, panel: panel() }).await.unwrap();
    // With nothing to slash, the buyer's fee is left to the reserve.
    world.stake(&world.provider, PRICE).await;
    let (before, terms, account) =
        (world.holdings().await, world.staked_terms().await, world.buyer.address());
    world.start(&terms).await;
    world.grade(&terms, 1, true).await;
    world.challenge(&terms, &world.buyer).await.unwrap();
    world.token.set_blocked(account, true).await.unwrap();
    world.rule(&terms, false, Party::Provider).await;
    world.token.set_blocked(account, false).await.unwrap();
    // A credit stays with the court that gave it.
    let administer =
        async |call: AdminCall| send(&world.chain, &call.message(&world.deployed.deployment)).await;
    let proposed = administer(AdminCall::ProposeRules(next_rules)).await.unwrap();
    world.move_time_to(proposed.block_time + u64::from(100 * 24 * HOUR)).await;
    administer(AdminCall::AdoptRules).await.unwrap();

    let held = world.balances(account).await;
    assert_eq!([held.vault_owed, held.court_owed, held.reserve_awarded], [PRICE, BOND, 4_000].map(units));
    let withdraw = async |from| world.errand(Errand::WithdrawAward { account, from }).await;
    assert_eq!(refusal(withdraw(Source::Reserve).await), Refusal::NothingToClaim(account));
    world.escrow.collect(terms.verifier).await.unwrap();
    for from in [Source::Vault, Source::Court, Source::Reserve] {
        withdraw(from).await.unwrap();
    }
    let changes = [
        ("buyer", -6_000),
        ("provider", EARNED),
        ("provider's pot", -2_000_000),
        VERIFIERS_FEE,
        TREASURY,
        JUDGES,
    ];
    before.assert_changed_by(&world.holdings().await, &changes);
}
