//! What the client says when a call cannot work.

use alloy::primitives::Address;
use holdback_chain::{Errand, Error, Escrow, FeeRecipients, Refusal, simulate};
use holdback_protocol::escrow::{State, Terms, TermsError};

use crate::world::{BUYER_FUNDS, FEE, LARGEST, PRICE, World, key, refusal};

on_both_chains!(
    one_payment_sent_five_times_at_once_is_one_job_and_one_debit,
    refusals_name_their_cause_and_leave_the_wallet_usable,
    the_protocol_and_the_contract_agree_on_the_edges_of_valid_terms,
    a_wrong_address_is_named,
);

async fn one_payment_sent_five_times_at_once_is_one_job_and_one_debit(world: World) {
    let terms = world.terms().await;
    let fund = || world.fund(&terms);
    let results: [_; 5] = tokio::join!(fund(), fund(), fund(), fund(), fund()).into();

    assert_eq!(results.iter().filter(|result| result.is_ok()).count(), 1, "{results:?}");
    for error in results.into_iter().filter_map(Result::err) {
        assert!(
            matches!(error, Error::Reverted { .. } | Error::Refused(Refusal::WrongState { .. })),
            "{error:?}"
        );
    }
    assert_eq!(world.balance(terms.buyer).await, BUYER_FUNDS - PRICE - FEE);
}

async fn refusals_name_their_cause_and_leave_the_wallet_usable(world: World) {
    let terms = Terms { attempts: 2, ..world.terms().await };
    let job_id = world.id(&terms);
    let pass = world.verdict(&terms, 1, true);
    assert_eq!(
        refusal(world.settle(&terms, &pass).await),
        Refusal::WrongState { job_id, state: State::Unfunded }
    );

    let dearer = Terms { price: PRICE + 1, ..terms.clone() };
    let changed = refusal(world.escrow.relay(&dearer, &world.funding(&terms, false)).await);
    assert_eq!(changed.to_string(), "the token refused: the payer did not sign this payment for these terms");
    world.token.set_paused(true).await.unwrap();
    assert_eq!(refusal(world.fund(&terms).await).to_string(), "the token refused: it is paused");
    world.token.set_paused(false).await.unwrap();

    world.start(&terms).await;
    let forged = world.escrow.settle(&terms, &pass, &world.sign(&world.provider, &pass)).await;
    assert_eq!(refusal(forged), Refusal::NotSignedBy(terms.verifier));
    let misplaced = Refusal::WrongJob { expected: world.id(&dearer), given: job_id };
    assert_eq!(refusal(world.settle(&dearer, &pass).await), misplaced);
    let skipping = world.settle(&terms, &world.verdict(&terms, 2, true)).await;
    assert_eq!(refusal(skipping), Refusal::WrongAttempt { expected: 1, given: 2 });
    let withdrawal = world.errand(Errand::Withdraw { account: terms.buyer }).await;
    assert_eq!(refusal(withdrawal), Refusal::NothingOwed(terms.buyer));
    assert!(world.settle(&terms, &pass).await.unwrap().ended().is_some());
}

async fn the_protocol_and_the_contract_agree_on_the_edges_of_valid_terms(world: World) {
    let (valid, someone) = (world.terms().await, key("someone").address());
    let edge = Terms {
        price: LARGEST,
        verifierFee: LARGEST,
        attempts: u8::MAX,
        deadline: 1 << 39,
        workTime: u32::MAX,
        gradingTime: u32::MAX,
        window: 365 * 24 * 3600,
        ..valid.clone()
    };
    world.start(&edge).await;

    let invalid = |field: &str| Refusal::InvalidTerms { field: field.into() };
    let base = || valid.clone();
    let disputable = || Terms { arbiter: someone, disputes: world.deployed.court, window: 1, ..base() };
    let days = |count: u32| count * 24 * 3600;
    world.fund(&Terms { stake: LARGEST, window: days(58), ..disputable() }).await.unwrap();
    for (terms, fault, on_chain) in [
        (Terms { price: 0, ..base() }, TermsError::Price, invalid("price")),
        (Terms { price: LARGEST + 1, ..base() }, TermsError::Price, invalid("price")),
        (Terms { verifierFee: LARGEST + 1, ..base() }, TermsError::VerifierFee, invalid("verifierFee")),
        (Terms { attempts: 0, ..base() }, TermsError::Attempts, invalid("attempts")),
        (Terms { verifier: Address::ZERO, ..base() }, TermsError::Verifier, invalid("verifier")),
        (Terms { provider: Address::ZERO, payee: someone, ..base() }, TermsError::Payee, invalid("payee")),
        (Terms { deadline: edge.deadline + 1, ..base() }, TermsError::Deadline, invalid("deadline")),
        (Terms { gradingTime: 0, ..base() }, TermsError::GradingTime, invalid("gradingTime")),
        (Terms { window: edge.window + 1, ..base() }, TermsError::Window, invalid("window")),
        (Terms { disputes: someone, ..base() }, TermsError::Arbiter, invalid("arbiter")),
        (Terms { stake: 1, ..base() }, TermsError::Arbiter, invalid("arbiter")),
        (Terms { stake: LARGEST + 1, ..disputable() }, TermsError::Stake, invalid("stake")),
        (Terms { window: 0, ..disputable() }, TermsError::NoWindow, invalid("window")),
        (Terms { window: days(60), ..disputable() }, TermsError::TooLong, invalid("window")),
        (Terms { disputes: Address::ZERO, ..disputable() }, TermsError::Disputes, invalid("disputes")),
    ] {
        assert!(matches!(world.fund(&terms).await, Err(Error::Terms(found)) if found == fault), "{fault}");
        assert_eq!(refusal(simulate_funding(&world, &terms).await), on_chain);
    }

    // Only the chain knows its time and the rules in force.
    let now = world.escrow.block_time().await.unwrap();
    let late = Terms { window: days(59), ..disputable() };
    assert_eq!((late.validate(), late.validate_at(now)), (Ok(()), Err(TermsError::TooLong)));
    assert_eq!(refusal(world.fund(&late).await), invalid("window"));
    assert_eq!(refusal(world.fund(&Terms { disputes: someone, ..disputable() }).await), invalid("disputes"));
}

/// Asks the contract itself, past the client's own check.
async fn simulate_funding(world: &World, terms: &Terms) -> Result<u64, Error> {
    let message = world.funding(terms, false).message(world.escrow.deployment(), terms);
    simulate(&world.chain, world.relayer.address(), &message).await
}

async fn a_wrong_address_is_named(world: World) {
    let (chain, token, nobody) = (&world.chain, world.token.address(), key("nobody").address());
    let escrow = world.escrow.deployment().escrow;
    for wrong in [nobody, token] {
        let error = Escrow::connect(chain, wrong).await.map(drop).unwrap_err();
        assert!(matches!(error, Error::WrongContract { address, .. } if address == wrong), "{error:?}");
    }
    for wrong in [nobody, escrow] {
        let error = Escrow::deploy(chain, wrong, world.fees).await.map(drop).unwrap_err();
        assert!(matches!(error, Error::WrongContract { address, .. } if address == wrong), "{error:?}");
    }
    let fees = FeeRecipients { judges: Address::ZERO, ..world.fees };
    assert_eq!(
        refusal(Escrow::deploy(chain, token, fees).await.map(drop)),
        Refusal::InvalidPayee(Address::ZERO)
    );
}
