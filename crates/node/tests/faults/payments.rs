//! One signed payment is one debit and one job, whoever sends it and however often.

use alloy::primitives::{Address, Bytes, U256, address};
use alloy::providers::Provider;
use alloy::sol_types::{SolCall, SolValue};
use futures_util::TryStreamExt;
use futures_util::future::join_all;
use holdback_api::{EventKind, Pending, Posting};
use holdback_chain::{Call, Message, deploy_test_account, send};
use holdback_client::{Client, JobView, ProblemKind, Wallet};
use holdback_protocol::escrow::State;
use holdback_protocol::receipt::{Consent, Signature};
use serde_json::json;

use crate::support::proxy::{Fault, RECEIPT, SEND};
use crate::support::{self, attempt, audit, until};
use crate::world::World;

async fn job_count(buyer: &Client) -> usize {
    buyer.jobs(JobView::Mine, None).try_collect::<Vec<_>>().await.unwrap().len()
}

fn funding(world: &World, posting: &Posting) -> Message {
    Call::Fund { consent: posting.consent.clone(), acceptance: None }
        .message(world.buyer.deployment(), &posting.terms)
}

/// Sends both messages in one transaction, through a contract that forwards each half of its input to the escrow.
async fn send_together(world: &World, first: Message, second: Message) {
    const FORWARDER: Address = address!("00000000000000000000000000000000000f0f0f");
    assert_eq!(first.data.len(), second.data.len());
    // CALL(gas, escrow, 0, offset, calldatasize / 2, 0, 0), and on failure an invalid jump.
    let call =
        |offset: &str, next: u8| format!("5f5f3660011c{offset}5f73{:x}5af160{next:02x}57fe5b", first.to);
    let code = format!("0x365f5f37{}{}00", call("5f", 39), call("3660011c", 78));
    world.proxy.direct("anvil_setCode", json!([FORWARDER, code]));
    send(&world.direct, &Message { to: FORWARDER, data: [first.data, second.data].concat().into() })
        .await
        .unwrap();
}

#[tokio::test]
async fn a_transfer_whose_receipt_is_withheld_stays_pending_with_its_hash_across_a_restart_and_a_retry() {
    let mut world = World::new(1).await;
    let (posting, deposit) = (world.hiring().await, support::PRICE.units() + 2 * support::FEE);
    world.proxy.always(RECEIPT, Fault::Withhold);
    world.proxy.always(support::proxy::LOGS, Fault::Reject);
    let id = world.buyer.post_job(&posting).await.unwrap().id;
    until("the debit", async || (world.debited().await == deposit).then_some(())).await;
    let hash = world.buyer.job(id).await.unwrap().transaction.unwrap();
    assert!(world.direct.get_transaction_receipt(hash).await.unwrap().unwrap().status());

    world.stage.restart();
    world.buyer.post_job(&posting).await.unwrap();
    world.let_the_node_look().await;
    let job = world.buyer.job(id).await.unwrap();
    assert_eq!(
        (job.state, job.pending, job.transaction),
        (State::Unfunded, Some(Pending::Funding), Some(hash))
    );

    world.proxy.heal();
    assert_eq!(world.reaches(id, State::Accepted).await.steps[0].transaction, hash);
    assert_eq!((world.debited().await, job_count(&world.buyer).await), (deposit, 1));
    assert_eq!(world.direct.get_transaction_count(world.verifier.address()).await.unwrap(), 1);
}

#[tokio::test]
async fn one_payment_sent_five_times_at_once_is_one_job_and_one_debit() {
    let world = World::new(1).await;
    for round in 1..=5 {
        let posting = world.open_posting().await;
        let jobs = join_all([(); 5].map(|()| world.buyer.post(&posting))).await;
        assert!(jobs.iter().all(|job| job.as_ref().unwrap().state == State::Funded));
        let id = world.buyer.deployment().job_id(&posting.terms);
        assert_eq!(audit::events(&world.buyer, id).await, [EventKind::Posted, EventKind::Funded]);
        assert_eq!(world.debited().await, round as u128 * posting.terms.deposit().units());
        assert_eq!(job_count(&world.buyer).await, round);
    }
    assert_eq!(world.direct.get_transaction_count(world.verifier.address()).await.unwrap(), 5);
}

#[tokio::test]
async fn two_payments_inside_one_transaction_are_both_credited_and_can_be_posted_afterwards() {
    let world = World::new(1).await;
    let postings = [world.open_posting().await, world.open_posting().await];
    send_together(&world, funding(&world, &postings[0]), funding(&world, &postings[1])).await;
    let mut transactions = Vec::new();
    for posting in &postings {
        let found = world.reaches(world.buyer.deployment().job_id(&posting.terms), State::Funded).await;
        assert!(found.task.is_none());
        transactions.push(found.steps[0].transaction);
        let job = world.provider.accept(&world.buyer.post(posting).await.unwrap(), None).await.unwrap();
        attempt(&world.provider, &job, "pass").await;
        world.audit(job.id, State::Paid).await;
    }
    assert_eq!(transactions[0], transactions[1]);
    assert_eq!(world.debited().await, 2 * (support::PRICE.units() + support::FEE));
}

#[tokio::test]
async fn an_authorization_sent_straight_to_the_token_reverts_and_the_job_is_still_funded() {
    alloy::sol! {
        function receiveWithAuthorization(address, address, uint256, uint256, uint256, bytes32, bytes);
        function transferWithAuthorization(address, address, uint256, uint256, uint256, bytes32, bytes);
    }
    let world = World::new(1).await;
    let posting = world.open_posting().await;
    let (payment, Consent::Payment(signature)) =
        (world.buyer.deployment().funding(&posting.terms), &posting.consent)
    else {
        unreachable!()
    };
    let fields = (payment.from, payment.to, payment.value, U256::ZERO, payment.validBefore, payment.nonce);
    let fields = (fields.0, fields.1, fields.2, fields.3, fields.4, fields.5, signature.bytes().clone());
    for selector in [receiveWithAuthorizationCall::SELECTOR, transferWithAuthorizationCall::SELECTOR] {
        let data = [&selector[..], &fields.abi_encode_params()].concat().into();
        let sent = send(&world.direct, &Message { to: world.token.address(), data }).await;
        assert!(matches!(sent, Err(holdback_chain::Error::Refused(_))), "{sent:?}");
    }
    assert_eq!(world.buyer.post(&posting).await.unwrap().state, State::Funded);
    assert_eq!(world.debited().await, posting.terms.deposit().units());
}

#[tokio::test]
async fn a_payment_that_a_third_party_sends_to_the_escrow_first_still_ends_accepted_and_paid() {
    let world = World::new(1).await;
    let posting = world.hiring().await;
    world.proxy.always(SEND, Fault::Swallow);
    let id = world.buyer.post_job(&posting).await.unwrap().id;
    until("the node's transaction", async || world.proxy.calls(SEND).pop()).await;
    send(&world.direct, &funding(&world, &posting)).await.unwrap();
    world.proxy.heal();

    let job = world.reaches(id, State::Accepted).await;
    assert_eq!(
        job.steps.iter().map(|step| step.kind).collect::<Vec<_>>(),
        [EventKind::Funded, EventKind::Accepted]
    );
    attempt(&world.provider, &job, "pass").await;
    world.audit(id, State::Paid).await;
    assert_eq!(world.debited().await, support::PRICE.units() + support::FEE);
}

#[tokio::test]
async fn smart_accounts_buy_and_provide_and_a_6492_wrapper_around_junk_is_refused() {
    let world = World::new(1).await;
    let account = async || {
        let owner = Wallet::random();
        let address = deploy_test_account(&world.direct, owner.address()).await.unwrap();
        world.buyer.with_signer(owner.acting_for(address))
    };
    let (buyer, provider) = (account().await, account().await);
    world.enrich(buyer.address()).await;
    let posting = support::hiring(&buyer, &provider, &support::pin(&buyer).await, support::offer()).await;

    let wrapped = (Address::repeat_byte(7), Bytes::from([1; 40]), Bytes::from([2; 65])).abi_encode_params();
    let junk = Consent::Payment(Signature::SmartAccount([wrapped, [0x64, 0x92].repeat(16)].concat().into()));
    let refused = buyer.post(&Posting { consent: junk, ..posting.clone() }).await.unwrap_err();
    assert_eq!((refused.code(), job_count(&buyer).await), ("chain_refused", 0));

    let job = attempt(&provider, &buyer.post(&posting).await.unwrap(), "pass").await.0;
    let payouts = audit::ended_once(&world.direct, &buyer, job.id, State::Paid).await;
    assert_eq!(world.balance(provider.address()).await, payouts.provider.units());
    let impostor = world.buyer.with_signer(Wallet::random().acting_for(buyer.address()));
    assert_eq!(impostor.job(job.id).await.unwrap_err().kind(), Some(ProblemKind::Unauthenticated));
}

#[tokio::test]
async fn of_two_jobs_that_the_balance_covers_only_one_of_the_second_is_refused_and_can_be_posted_again() {
    let world = World::new(1).await;
    let price = holdback_protocol::money::Amount::from_units(support::ground::PURSE * 2 / 3);
    let posting = async || {
        let terms =
            world.buyer.terms(&world.task, &holdback_client::Offer { price, ..support::offer() }).unwrap();
        world.buyer.posting(world.task.id, terms).await.unwrap()
    };
    let postings = [posting().await, posting().await];
    world.proxy.always(SEND, Fault::Reject);
    let first = world.buyer.post_job(&postings[0]).await.unwrap().id;
    let second = world.buyer.post_job(&postings[1]).await.unwrap().id;
    world.proxy.heal();
    world.reaches(first, State::Funded).await;
    assert!(world.reaches(second, State::Unfunded).await.refusal.unwrap().contains("needs"));

    world.enrich(world.buyer.address()).await;
    assert_eq!(world.buyer.post(&postings[1]).await.unwrap().state, State::Funded);
}
