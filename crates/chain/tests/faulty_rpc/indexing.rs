//! The indexer against caps, lagging nodes and reorganisations.

use alloy::network::TransactionBuilder;
use alloy::primitives::{Address, B256, Bytes, hex};
use alloy::providers::{Provider, RootProvider};
use alloy::rpc::types::{Filter, TransactionRequest};
use holdback_chain::index::{Cursor, Indexer, Logged, Reading};
use holdback_chain::{Error, Event};
use holdback_devchain::{Access, DevChain};
use holdback_protocol::escrow::State;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::proxy::{ANY, Fault, LOGS};
use crate::world::{World, sendable};

/// Keeps a cursor and events as a node's store does.
struct Follower {
    indexer: Indexer<RootProvider>,
    cursor: Cursor,
    events: Vec<Logged>,
    largest_reading: usize,
}

impl Follower {
    fn new(world: &World, confirmations: u64) -> Self {
        let indexer =
            Indexer::new(RootProvider::new(world.proxy.client()), vec![escrow(world)], confirmations);
        Self { indexer, cursor: Cursor::before(world.head() + 1), events: Vec::new(), largest_reading: 0 }
    }

    /// Whether the cursor moved.
    async fn step(&mut self) -> Result<bool, Error> {
        let cursor = match sendable(self.indexer.read(&self.cursor)).await?.1 {
            Reading::Idle => return Ok(false),
            Reading::Advanced { cursor, events } => {
                self.largest_reading = self.largest_reading.max(events.len());
                self.events.extend(events);
                cursor
            }
            Reading::Rewound { cursor } => {
                self.events.retain(|logged| logged.block <= cursor.block());
                cursor
            }
        };
        self.cursor = serde_json::from_str(&serde_json::to_string(&cursor).unwrap()).unwrap();
        Ok(true)
    }

    async fn catch_up(&mut self) {
        while self.step().await.unwrap() {}
    }

    fn funded(&self) -> Vec<B256> {
        let job = |logged: &Logged| match logged.event {
            Event::Moved { job_id, state: State::Funded, .. } => job_id,
            ref other => panic!("{other:?}"),
        };
        self.events.iter().map(job).collect()
    }
}

fn escrow(world: &World) -> Address {
    world.escrow.deployment().escrow
}

fn range_lengths(world: &World) -> Vec<u64> {
    let number = |hex: &Value| u64::from_str_radix(&hex.as_str()?[2..], 16).ok();
    let length = |params: &Value| Some(number(&params[0]["toBlock"])? + 1 - number(&params[0]["fromBlock"])?);
    world.proxy.calls(LOGS).iter().filter_map(length).collect()
}

/// Puts code at the escrow's address that logs a real `Funded` event `count` times, and returns a call of it.
async fn repeater(world: &World, count: u16) -> TransactionRequest {
    world.fund(0).await;
    let log = world.chain.get_logs(&Filter::new().address(escrow(world))).await.unwrap().remove(0);
    let mut code = [&hex!("365f5f37 61")[..], &count.to_be_bytes(), &hex!("5b")].concat();
    log.topics().iter().rev().for_each(|topic| code.extend([&[0x7f], &topic[..]].concat()));
    code.extend([0x36, 0x5f, 0xa0 + log.topics().len() as u8]);
    code.extend(hex!("6001 90 03 80 6007 57"));
    world.proxy.direct("anvil_setCode", json!([escrow(world), Bytes::from(code)]));
    TransactionRequest::default().with_to(escrow(world)).with_input(log.data().data.clone())
}

#[tokio::test]
async fn an_event_comes_at_its_depth_with_its_time_and_calldata() {
    for world in [World::embedded().await, World::anvil().await] {
        let mut follower = Follower::new(&world, 3);
        let job = world.fund(1).await;
        let block = world.chain.get_block(world.head().into()).full().await.unwrap().unwrap();
        world.mine(1);
        follower.catch_up().await;
        assert!(follower.events.is_empty());

        world.mine(1);
        follower.catch_up().await;
        assert_eq!(follower.funded(), [job]);
        let (logged, sent) = (&follower.events[0], &block.transactions.as_transactions().unwrap()[0]);
        assert_eq!((logged.block, logged.time), (block.header.number, block.header.timestamp));
        let input = follower.indexer.input(logged.transaction).await.unwrap();
        assert_eq!(input, *alloy::consensus::Transaction::input(sent));
        assert!(matches!(follower.indexer.input(B256::ZERO).await, Err(Error::Rpc(_))));
    }
}

#[tokio::test]
async fn events_on_the_edges_of_capped_ranges_come_once_from_25000_blocks_behind() {
    let world = World::embedded().await;
    let (start, followers) = (world.head(), [10_000, 3_000].map(|cap| (cap, Follower::new(&world, 1))));
    let mut jobs = Vec::new();
    for offset in [1, 2_500, 2_501, 9_999, 10_000, 10_001, 20_000, 20_001, 25_000] {
        world.mine(start + offset - 1 - world.head());
        jobs.push(world.fund(offset).await);
    }
    for (blocks, mut follower) in followers {
        world.proxy.heal();
        world.proxy.always(LOGS, Fault::CapLogs { blocks, results: 10_000 });
        follower.step().await.unwrap();
        let cursor = follower.cursor.clone();
        world.proxy.once(ANY, Fault::Down);
        assert!(follower.step().await.is_err());
        assert_eq!(follower.cursor, cursor);
        follower.catch_up().await;
        assert_eq!(follower.funded(), jobs);
        assert_eq!(follower.cursor.block(), start + 25_000);
    }
}

#[tokio::test]
async fn ranges_shrink_under_a_cap_on_results_and_grow_again() {
    let world = World::embedded().await;
    let mut follower = Follower::new(&world, 1);
    let mut jobs = Vec::new();
    for job in 0..8 {
        jobs.push(world.fund(job).await);
    }
    world.mine(1_000);
    world.proxy.always(LOGS, Fault::CapLogs { blocks: 10_000, results: 2 });
    follower.catch_up().await;
    assert_eq!(follower.funded(), jobs);
    let after_smallest: Vec<_> = range_lengths(&world).into_iter().skip_while(|length| *length > 2).collect();
    assert!(after_smallest.iter().any(|length| *length >= 128), "{after_smallest:?}");
}

#[tokio::test]
async fn a_failing_endpoint_is_an_error_and_never_an_empty_range() {
    let world = World::embedded().await;
    let mut follower = Follower::new(&world, 1);
    let job = world.fund(1).await;
    world.mine(20);
    let revert = json!({ "code": 3, "message": "execution reverted", "data": "0x00" });
    for fault in [Fault::Reject, Fault::Down, Fault::DropAnswer, Fault::Withhold, Fault::Error(revert)] {
        world.proxy.always(LOGS, fault);
        assert!(matches!(follower.step().await, Err(Error::Rpc(_))));
        world.proxy.heal();
    }
    world.proxy.refuse_batches();
    follower.catch_up().await;
    assert_eq!(follower.funded(), [job]);
}

#[tokio::test]
async fn a_backlog_comes_in_bounded_readings_even_if_answers_are_cut_short_silently() {
    let world = World::embedded().await;
    let call = repeater(&world, 300).await;
    let followers = [usize::MAX, 1_000].map(|cut| (cut, Follower::new(&world, 1)));
    for _ in 0..9 {
        world.chain.send_transaction(call.clone()).await.unwrap().get_receipt().await.unwrap();
    }
    world.mine(200);
    for (cut, mut follower) in followers {
        world.proxy.heal();
        world.proxy.always(LOGS, Fault::CutLogs(cut));
        follower.catch_up().await;
        assert_eq!(follower.events.len(), 2_700);
        assert!(follower.events.is_sorted_by(|a, b| (a.block, a.log_index) < (b.block, b.log_index)));
        assert!(follower.largest_reading <= 2_000);
    }
}

#[tokio::test]
async fn a_read_takes_a_few_calls_however_many_events_it_finds() {
    let world = World::embedded().await;
    let mut follower = Follower::new(&world, 1);
    for job in 0..20 {
        world.fund(job).await;
    }
    follower.step().await.unwrap();
    assert_eq!((follower.events.len(), world.proxy.calls(ANY).len()), (20, 4));
    follower.step().await.unwrap();
    assert_eq!(world.proxy.calls(ANY).len(), 5);
}

#[tokio::test]
async fn a_funding_that_is_reorganised_away_and_mined_again_counts_once_at_depth() {
    for world in [World::embedded().await, World::anvil().await] {
        let (mut follower, before) = (Follower::new(&world, 3), world.snapshot());
        world.fund(1).await;
        world.mine(1);
        follower.catch_up().await;
        world.revert(before);
        world.mine(4);
        let job = world.fund(1).await;
        let block = world.head();
        for _ in 0..2 {
            follower.catch_up().await;
            assert!(follower.events.is_empty());
            world.mine(1);
        }
        follower.catch_up().await;
        assert_eq!((follower.funded(), follower.events[0].block), (vec![job], block));
    }
}

#[tokio::test]
async fn a_fork_of_any_depth_is_found_and_read_again() {
    for (kept, undone) in [(3, 1), (3, 12), (40, 150), (0, 30)] {
        let world = World::embedded().await;
        let mut follower = Follower::new(&world, 1);
        let mut jobs = Vec::new();
        if kept > 0 {
            jobs.push(world.fund(1).await);
        }
        let mut fork = None;
        for block in 0..kept + undone {
            if block == kept {
                fork = Some(world.snapshot());
                world.fund(2).await;
            } else {
                world.mine(1);
            }
            follower.catch_up().await;
        }
        world.revert(fork.unwrap());
        jobs.push(world.fund(3).await);
        world.mine(undone - 1);
        follower.catch_up().await;
        assert_eq!(follower.funded(), jobs, "{undone} blocks deep");
    }
}

#[tokio::test]
async fn a_lagging_node_loses_no_event_and_rewinds_nothing() {
    // The node that lags is either the whole endpoint or only the one that gets the logs.
    for (method, lag) in [(ANY, 2), (LOGS, 2), (LOGS, 4), (LOGS, 50)] {
        let world = World::embedded().await;
        let mut follower = Follower::new(&world, 1);
        let jobs = [world.fund(1).await, world.fund(2).await, world.fund(3).await];
        world.mine(1);
        world.proxy.always(method, Fault::Lag(lag));
        let _ = follower.step().await;
        world.proxy.heal();
        follower.catch_up().await;
        assert_eq!(follower.funded(), jobs);

        world.proxy.always(ANY, Fault::Lag(lag));
        assert!(!follower.step().await.unwrap());
    }
}

#[tokio::test]
async fn a_reorganisation_before_any_call_of_a_read_loses_no_event() {
    for cursor_is_undone in [true, false] {
        reorganise_before_each_call(cursor_is_undone).await;
    }
}

async fn reorganise_before_each_call(cursor_is_undone: bool) {
    for call in 0.. {
        let chain = DevChain::new();
        let world = World::on(&chain).await;
        let mut follower = Follower::new(&world, 2);
        let before = world.snapshot();
        let job = world.fund(1).await;
        let funding = world.chain.get_block(world.head().into()).full().await.unwrap().unwrap();
        let funding = funding.transactions.into_transactions().next().unwrap().into_inner();
        let funding = Bytes::from(alloy::eips::Encodable2718::encoded_2718(&funding));
        world.revert(before);

        let before = world.snapshot();
        world.mine(2);
        if cursor_is_undone {
            follower.catch_up().await;
        }
        world.fund(2).await;
        world.mine(2);
        let steps = [
            ("evm_revert", json!([before])),
            ("evm_increaseTime", json!([50])),
            ("eth_sendRawTransaction", json!([funding])),
            ("anvil_mine", json!([5])),
        ];
        let batch =
            json!(steps.map(|(method, params)| json!({ "id": 1, "method": method, "params": params })));
        let (mut calls, calls_before) = (0.., world.proxy.calls(ANY).len());
        world.proxy.script(move |_, _| {
            if calls.next() == Some(call) {
                chain.answer(batch.to_string().as_bytes(), Access::Full);
            }
            None
        });
        let _ = follower.step().await;
        if world.proxy.calls(ANY).len() - calls_before <= call {
            assert!(call > 5);
            return;
        }
        follower.catch_up().await;
        assert_eq!(follower.funded(), [job], "before call {call}");
    }
}

#[tokio::test]
async fn seeded_faults_and_forks_leave_exactly_the_chains_events() {
    for seed in 0..4 {
        let world = World::embedded().await;
        let mut follower = Follower::new(&world, 1 + seed % 2);
        let (mut random, mut faults) = (StdRng::seed_from_u64(seed), StdRng::seed_from_u64(!seed));
        world.proxy.script(move |_, _| match faults.gen_range(0..40) {
            0 => Some(Fault::Reject),
            1 => Some(Fault::DropAnswer),
            2 => Some(Fault::Withhold),
            3..=6 => Some(Fault::Lag(faults.gen_range(1..6))),
            _ => Some(Fault::CapLogs { blocks: 7, results: 2 }),
        });
        let (mut jobs, mut forks) = (Vec::new(), Vec::new());
        for step in 0..100 {
            match random.gen_range(0..8) {
                0..=2 => jobs.push(world.fund(step).await),
                3 => forks.push((world.snapshot(), jobs.len())),
                4 if !forks.is_empty() => {
                    let (snapshot, count) = forks.pop().unwrap();
                    world.revert(snapshot);
                    jobs.truncate(count);
                }
                _ => world.mine(random.gen_range(1..4)),
            }
            let _ = follower.step().await;
        }
        world.proxy.heal();
        world.mine(200);
        follower.catch_up().await;
        assert_eq!(follower.funded(), jobs, "seed {seed}");
    }
}
