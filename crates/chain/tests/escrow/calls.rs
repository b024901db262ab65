//! Calls as data: each does what its name says, and is found again in a transaction's input.

use alloy::primitives::{Address, B256, Bytes, U256};
use alloy::sol_types::SolValue;
use holdback_chain::{Call, Errand, Motion, send, simulate};
use holdback_protocol::escrow::{
    Abandonment, Acceptance, Approval, Cancellation, Party, State, Terms, Verdict,
};
use holdback_protocol::receipt::Consent;
use serde_json::json;

use crate::world::{FEE, HOUR, World};

on_both_chains!(every_call_moves_its_job_and_is_found_again);

impl World {
    fn find(&self, terms: &Terms, input: &[u8]) -> Vec<(Terms, Call)> {
        Call::find(self.escrow.deployment(), self.id(terms), self.provider.address(), input)
    }

    async fn step(&self, terms: &Terms, call: Call, state: State) {
        let stored: Call = serde_json::from_value(json!(call)).unwrap();
        let message = stored.message(self.escrow.deployment(), terms);
        assert_eq!(self.find(terms, &message.data), [(terms.clone(), call)]);
        let estimate = simulate(&self.chain, self.relayer.address(), &message).await.unwrap();
        let mined = send(&self.chain, &message).await.unwrap();
        assert!(mined.gas_used <= estimate + 100, "{} gas, estimated at {estimate}", mined.gas_used);
        assert_eq!(mined.state(), Some(state));
        assert_eq!(mined.payouts.is_some(), matches!(state, State::Paid | State::Refunded));
    }
}

async fn every_call_moves_its_job_and_is_found_again(world: World) {
    let accept = |terms, round| {
        Call::Accept(world.signed(&world.provider, Acceptance { round, ..world.acceptance(terms) }))
    };
    let open = Terms { provider: Address::ZERO, workTime: HOUR, ..world.terms().await };
    world.step(&open, world.funding(&open, false), State::Funded).await;
    world.step(&open, accept(&open, 0), State::Accepted).await;
    let abandonment = world.sign(&world.provider, &Abandonment { jobId: world.id(&open), round: 0 });
    world.step(&open, Call::Abandon(abandonment.into()), State::Funded).await;
    world.step(&open, accept(&open, 1), State::Accepted).await;
    world.move_time_to(open.deadline - u64::from(HOUR)).await;
    world.step(&open, Call::Lapse, State::Funded).await;
    let cancellation = world.sign(&world.buyer, &Cancellation { jobId: world.id(&open), round: 2 });
    world.step(&open, Call::Cancel(cancellation.into()), State::Refunded).await;

    let (approved, forgotten) = (world.terms().await, world.terms().await);
    let graded = Terms { window: HOUR, ..world.terms().await };
    for terms in [&approved, &forgotten, &graded] {
        world.step(terms, world.funding(terms, true), State::Accepted).await;
    }
    let approval = Approval { jobId: world.id(&approved), provider: approved.provider, round: 0 };
    world.step(&approved, Call::Approve(world.sign(&world.buyer, &approval).into()), State::Paid).await;
    let verdict = Verdict { wrappedKey: [9; 80].into(), ..world.verdict(&graded, 1, true) };
    world.step(&graded, Call::Settle(world.signed(&world.verifier, verdict)), State::Passed).await;
    world.move_time_to(graded.grading_end() + 1).await;
    world.step(&graded, Call::Finalize, State::Paid).await;
    world.step(&forgotten, Call::Refund, State::Refunded).await;

    let collect = Errand::Collect { verifier: graded.verifier };
    send(&world.chain, &collect.message(&world.deployed)).await.unwrap();
    assert_eq!(world.balance(graded.verifier).await, FEE);
}

#[tokio::test]
async fn calls_are_found_inside_a_batch_and_only_those_of_the_job() {
    let world = World::embedded().await;
    let deployment = world.escrow.deployment();
    let ((ours, fund), (theirs, other)) = (
        world.prepaid_job(world.buyer.address(), true).await,
        world.prepaid_job(world.buyer.address(), false).await,
    );
    let settle = Call::Settle(world.signed(&world.verifier, world.verdict(&ours, 1, true)));
    let data = |call: &Call, terms| call.message(deployment, terms).data;
    // A Safe's batch packs its calls with no alignment, and a multicall wraps them in an array.
    let packed = Bytes::from([&[0, 1, 2][..], &data(&fund, &ours), &[3], &data(&other, &theirs)].concat());
    let input = vec![packed, data(&settle, &ours)].abi_encode();

    assert_eq!(world.find(&ours, &input), [(ours.clone(), fund), (ours.clone(), settle)]);
    assert_eq!(world.find(&theirs, &input), [(theirs.clone(), other)]);
}

#[tokio::test]
async fn damaged_and_endless_input_gives_nothing_false() {
    let world = World::embedded().await;
    let (terms, fund) = world.prepaid_job(world.buyer.address(), true).await;
    let data = fund.message(world.escrow.deployment(), &terms).data;
    for end in (0..data.len() - 32).step_by(7) {
        assert_eq!(world.find(&terms, &data[..end]), []);
    }
    for word in 0..data.len() / 32 {
        let mut damaged = data.to_vec();
        damaged[4 + 32 * word..][..32].fill(0xff);
        assert!(world.find(&terms, &damaged).iter().all(|(found, call)| *found == terms && *call != fund));
    }

    let Call::Fund { consent: Consent::Delegate { delegate, signature, .. }, .. } = fund else {
        unreachable!()
    };
    let decoy =
        Call::Fund { consent: Consent::Delegate { owner: delegate, delegate, signature }, acceptance: None };
    assert_eq!(world.find(&terms, &decoy.message(world.escrow.deployment(), &terms).data), []);
    let refunds = Call::Refund.message(world.escrow.deployment(), &terms).data.repeat(4000);
    assert_eq!(world.find(&terms, &refunds).len(), 512);
}

#[test]
fn a_ruling_that_would_unpack_to_more_than_a_call_holds_is_passed_over() {
    let (terms, mut signatures) = (Terms::default(), vec![Bytes::new(); 100]);
    signatures[0] = vec![7; 20_000].into();
    let (findings, wrapped_key) = (B256::ZERO, Bytes::new());
    let ruling = Motion::Rule { pays: true, fault: Party::Nobody, findings, wrapped_key, signatures };
    let mut input = ruling.message(&terms).data.to_vec();
    assert_eq!(Motion::find(&terms, &input), [ruling]);

    // The list's place follows the terms' 16 words, the ruling's 3 and the key's place. Its entries follow its length.
    let first = 4 + U256::from_be_slice(&input[4 + 20 * 32..][..32]).to::<usize>() + 32;
    for entry in 1..100 {
        input.copy_within(first..first + 32, first + 32 * entry);
    }
    assert_eq!(Motion::find(&terms, &input).len(), 0);
}
