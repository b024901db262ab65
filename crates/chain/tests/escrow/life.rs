//! Each way through a job's life, with the money checked against `holdback-protocol`.

use alloy::primitives::{Address, Bytes};
use alloy::providers::Provider;
use alloy::sol_types::SolStruct;
use holdback_chain::{Errand, Escrow, Event, Fees, Job, Refusal};
use holdback_protocol::escrow::{
    Abandonment, Acceptance, Approval, Cancellation, Outcome, State, Terms, Verdict,
};
use holdback_protocol::money::Amount;

use crate::world::{BUYER_FUNDS, FEE, HOUR, LARGEST, PRICE, World, key, refusal};

on_both_chains!(
    a_pass_pays_everyone_and_empties_the_escrow,
    the_protocol_predicts_every_state_and_payout,
    the_price_waits_out_a_window,
    the_buyer_cancels_or_approves_by_signature,
    the_sending_wallet_needs_no_signature,
    an_open_job_passes_to_a_second_provider,
    work_submitted_in_time_is_paid_during_the_grading_time,
    anyone_refunds_a_job_that_was_never_graded,
    a_blocked_provider_withdraws_later,
    connecting_reads_the_same_deployment,
);

async fn a_pass_pays_everyone_and_empties_the_escrow(world: World) {
    let terms = world.terms().await;
    let job_id = world.id(&terms);
    let funded = world.start(&terms).await;
    let verdict = Verdict { wrappedKey: Bytes::from_static(b"key"), ..world.verdict(&terms, 1, true) };
    let settled = world.settle(&terms, &verdict).await.unwrap();

    let message = Some(world.acceptance(&terms).eip712_hash_struct());
    assert_eq!(funded.events, [Event::Moved { job_id, state: State::Accepted, message }]);
    let message = Some(verdict.eip712_hash_struct());
    let key_delivered = Event::KeyDelivered { job_id, wrapped_key: verdict.wrappedKey };
    assert_eq!(settled.events, [key_delivered, Event::Moved { job_id, state: State::Paid, message }]);
    let receipt = world.chain.get_transaction_receipt(settled.tx_hash).await.unwrap().unwrap();
    assert_eq!((Some(settled.block_number), settled.gas_used), (receipt.block_number, receipt.gas_used));
    assert_eq!(settled.block_time, world.escrow.block_time().await.unwrap());

    let shares = [("verifier", FEE), ("treasury", 50_000), ("judges", 6_000), ("reserve", 4_000)];
    let [verifier, treasury, judges, reserve] = shares.map(|(_, share)| Amount::from_units(share));
    let fees = Fees { verifier, treasury, judges, reserve };
    assert_eq!(world.balance(terms.provider).await, 1_940_000);
    assert_eq!(
        world.escrow.holdings(terms.verifier, settled.block_number).await.unwrap(),
        (Amount::from_units(70_000), fees)
    );
    let collected = world.escrow.collect(terms.verifier).await.unwrap();
    assert_eq!(collected.events, [Event::Collected { verifier: terms.verifier, fees }]);
    for (name, share) in shares {
        let account = if name == "reserve" { world.deployed.deployment.reserve } else { key(name).address() };
        assert_eq!(world.balance(account).await, share);
    }
    assert_eq!(world.balance(world.escrow.deployment().escrow).await, 0);
}

async fn the_protocol_predicts_every_state_and_payout(world: World) {
    let amounts =
        [(1, 0), (39, 1), (40, 7), (333, 1), (334, 0), (999, 3), (1_234_567, FEE), (LARGEST, LARGEST)];
    let histories: [&[bool]; 3] = [&[true], &[false, true], &[false, false, false]];
    let payee = key("payee").address();
    let (fees, verifier, buyer) = (world.fees, world.verifier.address(), world.buyer.address());
    let mut expected =
        [payee, fees.treasury, fees.judges, world.deployed.deployment.reserve, verifier, buyer]
            .map(|who| (who, 0));
    expected[5].1 = BUYER_FUNDS;

    for (price, fee) in amounts {
        for verdicts in histories {
            let terms = Terms { price, verifierFee: fee, attempts: 3, payee, ..world.terms().await };
            world.start(&terms).await;
            let mut ended = None;
            for (attempt, &passed) in (1..).zip(verdicts) {
                let graded = world.grade(&terms, attempt, passed).await;
                ended = graded.ended();
                let predicted = terms.state_after(&world.verdict(&terms, attempt, passed));
                assert_eq!((world.state(&terms).await, graded.state()), (predicted, Some(predicted)));
            }

            let attempts_used = verdicts.len() as u8;
            let (state, outcome) = match verdicts.contains(&true) {
                true => (State::Paid, Outcome::Paid { attempts_used }),
                false => (State::Refunded, Outcome::Refunded { attempts_used }),
            };
            let paid = terms.payouts(outcome).unwrap();
            assert_eq!(ended, Some((state, paid)), "price {price}, verdicts {verdicts:?}");
            expected[5].1 -= terms.deposit().units();
            let shares = [paid.provider, paid.treasury, paid.judges, paid.reserve, paid.verifier, paid.buyer];
            expected.iter_mut().zip(shares).for_each(|((_, total), share)| *total += share.units());
        }
        world.escrow.collect(verifier).await.unwrap();
        for (account, total) in expected {
            assert_eq!(world.balance(account).await, total, "price {price}");
        }
    }
}

async fn the_price_waits_out_a_window(world: World) {
    let outcomes =
        [(true, Outcome::Paid { attempts_used: 1 }), (false, Outcome::Refunded { attempts_used: 1 })];
    for (passed, outcome) in outcomes {
        let terms = Terms { window: HOUR, ..world.terms().await };
        world.start(&terms).await;
        let graded = world.grade(&terms, 1, passed).await;
        let window_end = graded.block_time + u64::from(HOUR);

        assert_eq!((graded.state(), graded.ended()), (Some(world.state(&terms).await), None));
        assert_eq!(world.state(&terms).await, terms.state_after(&world.verdict(&terms, 1, passed)));
        assert_eq!(refusal(world.escrow.finalize(&terms).await), Refusal::TooEarly(window_end));
        world.move_time_to(window_end + 1).await;
        let (_, payouts) = world.escrow.finalize(&terms).await.unwrap().ended().unwrap();
        assert_eq!(Some(payouts), terms.payouts(outcome));
    }
}

async fn the_buyer_cancels_or_approves_by_signature(world: World) {
    let terms = world.terms().await;
    world.fund(&terms).await.unwrap();
    let signature = world.sign(&world.buyer, &Cancellation { jobId: world.id(&terms), round: 0 });
    world.escrow.cancel(&terms, &signature).await.unwrap();
    assert_eq!(world.balance(terms.buyer).await, BUYER_FUNDS);

    let terms = world.terms().await;
    world.start(&terms).await;
    let approval = Approval { jobId: world.id(&terms), provider: terms.provider, round: 0 };
    let approved = world.escrow.approve(&terms, &world.sign(&world.buyer, &approval)).await.unwrap();
    let payouts = terms.payouts(Outcome::Paid { attempts_used: 0 }).unwrap();
    assert_eq!(approved.ended(), Some((State::Paid, payouts)));
    assert_eq!(world.balance(terms.buyer).await, BUYER_FUNDS - PRICE);
}

async fn the_sending_wallet_needs_no_signature(world: World) {
    let terms = Terms { verifier: world.relayer.address(), ..world.terms().await };
    world.start(&terms).await;
    assert_eq!(refusal(world.escrow.approve(&terms, &[]).await), Refusal::NotSignedBy(terms.buyer));
    world.escrow.settle(&terms, &world.verdict(&terms, 1, true), &[]).await.unwrap();
    assert_eq!(world.state(&terms).await, State::Paid);
}

async fn an_open_job_passes_to_a_second_provider(world: World) {
    let terms = Terms { provider: Address::ZERO, workTime: HOUR, ..world.terms().await };
    let job_id = world.id(&terms);
    let due = terms.due(world.start(&terms).await.block_time);
    let provider = Some(world.provider.address());
    let held = Job { state: State::Accepted, attempts_used: 0, round: 0, provider, until: due };
    assert_eq!(world.escrow.job(job_id).await.unwrap(), held);

    world.move_time_to(due + u64::from(HOUR) + 1).await;
    assert_eq!(
        world.escrow.lapse(&terms).await.unwrap().events,
        [Event::Moved { job_id, state: State::Funded, message: None }]
    );

    let (second, payee) = (key("second"), key("payee").address());
    let acceptance = Acceptance { provider: second.address(), payee, round: 1, ..world.acceptance(&terms) };
    world.accept(&terms, &second, &acceptance).await.unwrap();
    let signature = world.sign(&second, &Abandonment { jobId: job_id, round: 1 });
    world.escrow.abandon(&terms, &signature).await.unwrap();
    let replay = world.accept(&terms, &second, &acceptance).await;
    assert_eq!(refusal(replay), Refusal::WrongRound { expected: 2, given: 1 });

    let acceptance = Acceptance { round: 2, ..acceptance };
    let accepted = world.accept(&terms, &second, &acceptance).await.unwrap();
    let verdict = world.verdict(&terms, 1, true);
    let verdict =
        Verdict { provider: second.address(), round: 2, submittedAt: accepted.block_time, ..verdict };
    world.settle(&terms, &verdict).await.unwrap();
    assert_eq!(world.balance(payee).await, 1_940_000);
}

async fn work_submitted_in_time_is_paid_during_the_grading_time(world: World) {
    let terms = world.terms().await;
    world.start(&terms).await;
    world.move_time_to(terms.deadline + 60).await;

    assert_eq!(refusal(world.escrow.refund(&terms).await), Refusal::TooEarly(terms.grading_end()));
    let late = Verdict { submittedAt: terms.deadline + 1, ..world.verdict(&terms, 1, true) };
    let too_late = Refusal::SubmittedTooLate { submitted_at: late.submittedAt, due: terms.deadline };
    assert_eq!(refusal(world.settle(&terms, &late).await), too_late);
    world.grade(&terms, 1, true).await;
    assert_eq!(world.balance(terms.provider).await, 1_940_000);
}

async fn anyone_refunds_a_job_that_was_never_graded(world: World) {
    let terms = world.terms().await;
    world.start(&terms).await;
    world.move_time_to(terms.grading_end() + 1).await;

    let verdict = world.verdict(&terms, 1, true);
    assert_eq!(refusal(world.settle(&terms, &verdict).await), Refusal::VerdictTooLate(terms.grading_end()));
    let payouts = terms.payouts(Outcome::Refunded { attempts_used: 0 }).unwrap();
    assert_eq!(world.escrow.refund(&terms).await.unwrap().ended(), Some((State::Refunded, payouts)));
    assert_eq!(world.balance(terms.buyer).await, BUYER_FUNDS);
}

async fn a_blocked_provider_withdraws_later(world: World) {
    let terms = Terms { attempts: 2, ..world.terms().await };
    let (account, amount) = (terms.provider, Amount::from_units(1_940_000));
    world.start(&terms).await;
    world.token.set_blocked(account, true).await.unwrap();

    let settled = world.grade(&terms, 1, true).await;
    assert!(settled.events.contains(&Event::Credited { account, amount }));
    assert_eq!(world.balance(terms.buyer).await, BUYER_FUNDS - PRICE - FEE);
    let blocked = refusal(world.errand(Errand::Withdraw { account }).await);
    assert_eq!(blocked.to_string(), format!("the token refused: {account} is on its blocklist"));

    world.token.set_blocked(account, false).await.unwrap();
    assert_eq!(world.balances(account).await.owed, amount);
    assert_eq!(
        world.errand(Errand::Withdraw { account }).await.unwrap().events,
        [Event::Withdrawn { account, amount }]
    );
    assert_eq!(world.balance(account).await, amount.units());
}

async fn connecting_reads_the_same_deployment(world: World) {
    let deployment = world.escrow.deployment();
    let connected = Escrow::connect(world.chain.clone(), deployment.escrow).await.unwrap();
    assert_eq!(connected.deployment(), deployment);
}
