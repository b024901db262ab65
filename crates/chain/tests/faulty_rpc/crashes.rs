//! Seeded runs in which the relayer is killed at random while every fault strikes at random.

use std::collections::HashMap;
use std::sync::Arc;

use alloy::consensus::Transaction;
use alloy::primitives::Bytes;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::json;
use tokio::sync::Notify;

use crate::outbox::Write;
use crate::proxy::{Fault, RECEIPT, SEND};
use crate::world::{REPLACE_AFTER, World, policy};

const CONFIRMATIONS: u64 = 3;
const STEPS: usize = 120;

fn script_faults(world: &World, seed: u64, kill: Arc<Notify>) {
    let mut random = StdRng::seed_from_u64(seed);
    world.proxy.script(move |method, _| {
        let odds = if [SEND, RECEIPT].contains(&method) { 20 } else { 100 };
        let draw = random.gen_range(0..odds);
        if draw < 2 {
            kill.notify_one();
        }
        match draw {
            0 => Some(Fault::Down),
            1 | 2 => Some(Fault::DropAnswer),
            3 => Some(Fault::Reject),
            4 => Some(Fault::Withhold),
            5 => Some(Fault::Swallow),
            // Lag beyond the depth can make a restarted relayer offer a used nonce, which costs only time.
            6..=9 => Some(Fault::Lag(random.gen_range(1..CONFIRMATIONS))),
            _ => None,
        }
    });
}

async fn run(seed: u64) {
    let world = World::embedded().await;
    world.mine(CONFIRMATIONS);
    let (mut random, kill) = (StdRng::seed_from_u64(seed), Arc::new(Notify::new()));
    script_faults(&world, !seed, kill.clone());
    let mut relayer = world.relayer(policy(CONFIRMATIONS));
    let mut fork = None;
    for _ in 0..STEPS {
        match random.gen_range(0..12) {
            0..=2 => (0..random.gen_range(1..3)).for_each(|_| _ = world.queue_mint()),
            3 => world.outbox.fail_next_write(Write::Lost),
            4 => world.outbox.fail_next_write(Write::StoredButFailed),
            5 => _ = world.proxy.direct("evm_setAutomine", json!([random.gen_bool(0.6)])),
            6 => _ = world.proxy.direct("anvil_dropAllTransactions", json!([])),
            7 => fork = Some((world.snapshot(), world.head())),
            8 => world.wait(REPLACE_AFTER),
            _ => world.mine(1),
        }
        let killed = tokio::select! {
            _ = world.tick(&relayer) => random.gen_bool(0.1),
            () = kill.notified() => true,
        };
        if killed {
            relayer = world.relayer(policy(CONFIRMATIONS));
        }
        if let Some((snapshot, _)) = fork.take().filter(|(_, block)| world.head() - block < CONFIRMATIONS) {
            world.revert(snapshot);
            world.mine(CONFIRMATIONS);
        }
    }

    world.proxy.heal();
    world.proxy.direct("evm_setAutomine", json!([true]));
    for _ in 0..100 {
        let _ = world.tick(&relayer).await;
        world.mine(1);
        world.wait(REPLACE_AFTER);
    }
    let count = world.outbox.rows().len();
    assert!(count > 20);
    world.assert_each_minted_once(0..count).await;

    let mut message_by_nonce = HashMap::<u64, Bytes>::new();
    for sent in world.broadcasts().into_iter().filter(|sent| !sent.input().is_empty()) {
        let first = message_by_nonce.entry(sent.nonce()).or_insert(sent.input().clone());
        assert_eq!(first, sent.input(), "two messages had nonce {}", sent.nonce());
    }
    assert_eq!(message_by_nonce.keys().max().unwrap() + 1, world.nonce().await, "a nonce was skipped");
}

#[tokio::test]
async fn each_message_is_mined_once_whatever_fails() {
    for seed in 0..6 {
        println!("seed {seed}");
        run(seed).await;
    }
}
