//! A committed result keeps its provider in the job until the verdict.

use alloy::primitives::{Address, B256, keccak256};
use holdback_chain::{Call, Error, Event, Mined, Refusal, commitment};
use holdback_protocol::escrow::{Abandonment, Acceptance, Commitment, State, Terms};
use holdback_protocol::receipt::Inclusion;
use serde_json::json;

use crate::world::{HOUR, World, refusal};

on_both_chains!(a_commitment_stands_until_its_attempt_is_over);

impl World {
    async fn commit(&self, terms: &Terms, round: u32, attempt: u8, lot: B256) -> Result<Mined, Error> {
        let message = Commitment { jobId: self.id(terms), round, attempt, lot };
        let stored = json!(Call::Commit(self.signed(&self.verifier, message)));
        self.escrow.relay(terms, &serde_json::from_value(stored).unwrap()).await
    }

    async fn commitment(&self, terms: &Terms) -> Option<(B256, Inclusion)> {
        commitment(&self.chain, &self.deployed, self.id(terms), 0).await.unwrap()
    }
}

async fn a_commitment_stands_until_its_attempt_is_over(world: World) {
    let terms = Terms { provider: Address::ZERO, attempts: 2, workTime: HOUR, ..world.terms().await };
    let (job_id, lot, later_lot) = (world.id(&terms), keccak256("lot"), keccak256("later lot"));
    let included = |mined: &Mined| Inclusion {
        transaction: mined.tx_hash,
        block: mined.block_number,
        time: mined.block_time,
    };
    let due = world.start(&terms).await.block_time + u64::from(HOUR);
    assert_eq!(world.commitment(&terms).await, None);
    assert_eq!(refusal(world.commit(&terms, 0, 2, lot).await), Refusal::NotSignedBy(terms.verifier));

    let committed = world.commit(&terms, 0, 1, lot).await.unwrap();
    println!("commit: {}", committed.gas_used);
    assert_eq!(committed.events, [Event::Committed { job_id, lot }]);
    assert_eq!(world.commitment(&terms).await, Some((lot, included(&committed))));
    assert_eq!(refusal(world.commit(&terms, 0, 1, later_lot).await), Refusal::AwaitsVerdict(job_id));
    let abandonment = world.sign(&world.provider, &Abandonment { jobId: job_id, round: 0 });
    assert_eq!(refusal(world.escrow.abandon(&terms, &abandonment).await), Refusal::AwaitsVerdict(job_id));

    let mut verdict = world.verdict(&terms, 1, false);
    verdict.submittedAt = due;
    world.settle(&terms, &verdict).await.unwrap();
    assert_eq!(world.commitment(&terms).await, None);
    world.commit(&terms, 0, 2, lot).await.unwrap();
    world.move_time_to(due + u64::from(terms.gradingTime) + 1).await;
    world.escrow.lapse(&terms).await.unwrap();
    assert_eq!(world.commitment(&terms).await, None);

    world
        .accept(&terms, &world.provider, &Acceptance { round: 1, ..world.acceptance(&terms) })
        .await
        .unwrap();
    let committed = world.commit(&terms, 1, 2, later_lot).await.unwrap();
    (verdict.round, verdict.attempt, verdict.passed) = (1, 2, true);
    assert_eq!(world.settle(&terms, &verdict).await.unwrap().state(), Some(State::Paid));
    assert_eq!(world.commitment(&terms).await, Some((later_lot, included(&committed))));
}
