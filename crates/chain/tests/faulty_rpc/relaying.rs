//! The relayer, one fault at a time.

use alloy::consensus::Transaction;
use alloy::primitives::{Address, Bytes, U256, hex};
use alloy::providers::{Provider, RootProvider};
use alloy::rpc::types::TransactionRequest;
use alloy::signers::local::PrivateKeySigner;
use holdback_chain::relay::{Progress, RelayError, RelayPolicy, Relayer, Trouble};
use holdback_chain::{Message, Refusal};
use holdback_devchain::CHAIN_ID;
use serde_json::json;

use crate::outbox::Write;
use crate::proxy::{ANY, Fault, RECEIPT, SEND};
use crate::world::{GWEI, REPLACE_AFTER, World, policy};

fn contract(world: &World, byte: u8, code: &[u8]) -> Message {
    let to = Address::repeat_byte(byte);
    world.proxy.direct("anvil_setCode", json!([to, Bytes::copy_from_slice(code)]));
    Message { to, data: Bytes::new() }
}

/// Reverts with four bytes while slot 0 is empty. A call with any data fills that slot.
const LATCH: &[u8] = &hex!("36 600d 57 5f54 6012 57 60045ffd 5b 365f55 00 5b 00");
/// Succeeds once, and then reverts with four bytes.
const ONCE: &[u8] = &hex!("5f54 600a 57 60015f55 00 5b 60045ffd");

#[tokio::test]
async fn many_messages_go_in_one_tick_with_three_calls_each() {
    let world = World::embedded().await;
    let relayer = world.relayer(policy(1));
    assert!(!world.tick(&relayer).await.unwrap());
    assert!(world.proxy.calls(ANY).is_empty());

    let rows: Vec<_> = (0..50).map(|_| world.queue_mint()).collect();
    assert!(world.tick(&relayer).await.unwrap() && world.tick(&relayer).await.unwrap());
    world.assert_each_minted_once(rows).await;
    assert_eq!(world.proxy.calls(ANY).len(), 3 * 50 + 6);
}

#[tokio::test]
async fn one_of_two_rejected_once_leaves_no_nonce_gap() {
    for world in [World::embedded().await, World::anvil().await] {
        let (relayer, first_nonce) = (world.relayer(policy(1)), world.nonce().await);
        world.proxy.once(SEND, Fault::Reject);
        let pair = [world.queue_mint(), world.queue_mint()];
        assert!(matches!(world.tick(&relayer).await, Err(RelayError::Chain(Trouble::Endpoint(_)))));
        assert_eq!(world.nonce().await, first_nonce);
        world.drain(&relayer).await;
        let next = world.queue_mint();
        world.drain(&relayer).await;

        world.assert_each_minted_once(pair.into_iter().chain([next])).await;
        assert_eq!(world.nonce().await, first_nonce + 3);
    }
}

#[tokio::test]
async fn a_lost_answer_is_looked_up_and_not_sent_again() {
    let world = World::embedded().await;
    world.proxy.once(SEND, Fault::DropAnswer);
    let row = world.queue_mint();
    world.drain(&world.relayer(policy(1))).await;
    world.assert_each_minted_once([row]).await;
    assert_eq!(world.broadcasts().len(), 1);
}

#[tokio::test]
async fn nothing_is_broadcast_unless_its_record_is_known_to_be_stored() {
    for fault in [Write::Lost, Write::StoredButFailed] {
        let world = World::embedded().await;
        let row = world.queue_mint();
        world.outbox.fail_next_write(fault);
        assert!(matches!(world.tick(&world.relayer(policy(1))).await, Err(RelayError::Outbox(_))));
        assert!(world.broadcasts().is_empty());
        world.drain(&world.relayer(policy(1))).await;
        world.assert_each_minted_once([row]).await;
    }
}

#[tokio::test]
async fn a_mined_transaction_whose_receipt_is_withheld_keeps_its_hash_across_restarts() {
    for hidden in [&[RECEIPT][..], &[RECEIPT, "eth_getTransactionByHash"]] {
        let world = World::embedded().await;
        hidden.iter().for_each(|method| world.proxy.always(method, Fault::Withhold));
        let row = world.queue_mint();
        for _ in 0..5 {
            world.tick(&world.relayer(policy(1))).await.unwrap();
            world.mine(3);
            world.wait(10 * REPLACE_AFTER);
        }
        let [sent] = &world.broadcasts()[..] else { panic!("{:?}", world.broadcasts()) };
        assert_eq!(world.outbox.rows()[row].flight.as_ref().unwrap().hash(), *sent.tx_hash());
        assert_eq!(world.outbox.rows()[row].end, None);

        let behind = world.queue_mint();
        world.tick(&world.relayer(policy(1))).await.unwrap();
        assert_eq!(world.times_minted(behind).await, 1);
        world.proxy.heal();
        world.drain(&world.relayer(policy(1))).await;
        world.assert_each_minted_once([row, behind]).await;
    }
}

#[tokio::test]
async fn a_message_whose_nonce_another_transaction_took_is_sent_under_a_new_one() {
    for keeps_old_state in [true, false] {
        let world = World::embedded().await;
        let relayer = world.relayer(policy(3));
        world.proxy.once(SEND, Fault::Swallow);
        let row = world.queue_mint();
        world.tick(&relayer).await.unwrap();
        world.mine(40);
        world.send_rival().await;
        world.mine(1);
        world.tick(&relayer).await.unwrap();
        assert_eq!(world.outbox.rows()[row].displacements, 0, "the rival is not deep enough");

        world.mine(if keeps_old_state { 1 } else { 1_100 });
        for _ in 0..8 {
            world.tick(&relayer).await.unwrap();
            world.mine(1);
        }
        assert_eq!(world.outbox.rows()[row].displacements, 1);
        world.assert_each_minted_once([row]).await;
    }
}

#[tokio::test]
async fn a_lagging_node_causes_no_second_use_of_a_nonce() {
    let world = World::embedded().await;
    let relayer = world.relayer(policy(1));
    let first = world.queue_mint();
    world.drain(&relayer).await;
    let second = world.queue_mint();
    for method in [ANY, "eth_getTransactionCount"] {
        world.proxy.always(method, Fault::Lag(1));
        let _ = world.tick(&relayer).await;
        assert_eq!(world.broadcasts().len(), 1);
        world.proxy.heal();
    }
    world.drain(&relayer).await;
    world.assert_each_minted_once([first, second]).await;
}

#[tokio::test]
async fn a_transaction_that_a_reorganisation_unmines_is_mined_again_and_ends_at_depth() {
    for world in [World::embedded().await, World::anvil().await] {
        let (relayer, before) = (world.relayer(policy(3)), world.snapshot());
        let row = world.queue_mint();
        world.tick(&relayer).await.unwrap();
        world.mine(1);
        world.tick(&relayer).await.unwrap();
        assert_eq!(world.times_minted(row).await, 1);
        world.revert(before);
        world.mine(4);
        assert_eq!(world.times_minted(row).await, 0);

        let block = world.head() + 1;
        for _ in 0..2 {
            world.tick(&relayer).await.unwrap();
            world.mine(1);
            assert_eq!(world.outbox.rows()[row].end, None);
        }
        world.tick(&relayer).await.unwrap();
        let hash = *world.broadcasts()[0].tx_hash();
        assert_eq!(world.outbox.rows()[row].end, Some(Progress::Mined { hash, block }));
        world.assert_each_minted_once([row]).await;
    }
}

#[tokio::test]
async fn a_gap_left_by_a_reorganisation_below_the_depth_is_filled() {
    let world = World::embedded().await;
    let (relayer, before) = (world.relayer(policy(1)), world.snapshot());
    world.queue_mint();
    world.drain(&relayer).await;
    let row = world.queue_mint();
    world.tick(&relayer).await.unwrap();
    world.revert(before);
    world.drain(&relayer).await;
    world.assert_each_minted_once([row]).await;
}

#[tokio::test]
async fn a_stuck_transaction_is_replaced_by_geths_rule_up_to_the_cap() {
    for world in [World::embedded().await, World::anvil().await] {
        let relayer = world.relayer(RelayPolicy { fee_per_gas_max: 6 * GWEI, ..policy(1) });
        world.proxy.direct("evm_setAutomine", json!([false]));
        let row = world.queue_mint();
        for _ in 0..12 {
            world.tick(&relayer).await.unwrap();
            assert!(!world.tick(&relayer).await.unwrap());
            world.wait(REPLACE_AFTER);
        }
        let sent = world.broadcasts();
        assert!(sent.len() > 3);
        for pair in sent.windows(2) {
            assert_eq!((pair[0].nonce(), pair[0].input()), (pair[1].nonce(), pair[1].input()));
            assert!(pair[1].max_fee_per_gas() * 10 >= pair[0].max_fee_per_gas() * 11);
            assert!(pair[1].priority_fee_or_price() * 10 >= pair[0].priority_fee_or_price() * 11);
        }
        assert!((5 * GWEI..=6 * GWEI).contains(&sent.last().unwrap().max_fee_per_gas()));
        world.mine(1);
        world.drain(&relayer).await;
        world.assert_each_minted_once([row]).await;
    }
}

#[tokio::test]
async fn an_earlier_transaction_that_is_mined_in_place_of_its_replacement_counts() {
    let world = World::embedded().await;
    let relayer = world.relayer(policy(1));
    world.proxy.direct("evm_setAutomine", json!([false]));
    let row = world.queue_mint();
    world.tick(&relayer).await.unwrap();
    world.proxy.always(SEND, Fault::Swallow);
    world.wait(REPLACE_AFTER);
    world.tick(&relayer).await.unwrap();
    world.mine(1);
    world.drain(&relayer).await;
    let [first, second] = &world.broadcasts()[..] else { panic!("{:?}", world.broadcasts()) };
    assert_ne!(first.tx_hash(), second.tx_hash());
    assert_eq!(
        world.outbox.rows()[row].end,
        Some(Progress::Mined { hash: *first.tx_hash(), block: world.head() })
    );
}

#[tokio::test]
async fn a_rise_in_the_base_fee_is_followed_and_one_above_the_cap_is_waited_out() {
    let world = World::embedded().await;
    let relayer = world.relayer(policy(1));
    let set_base_fee = |gwei: u128| {
        world.proxy.direct("anvil_setNextBlockBaseFeePerGas", json!([U256::from(gwei * GWEI)]));
        world.mine(1);
    };
    world.proxy.once(SEND, Fault::Swallow);
    let first = world.queue_mint();
    world.tick(&relayer).await.unwrap();
    set_base_fee(40);
    world.drain(&relayer).await;

    set_base_fee(101);
    let second = world.queue_mint();
    assert!(matches!(world.tick(&relayer).await, Err(RelayError::Chain(Trouble::GasTooDear { .. }))));
    set_base_fee(1);
    world.drain(&relayer).await;
    world.assert_each_minted_once([first, second]).await;
}

#[tokio::test]
async fn a_key_with_no_gas_says_so_and_loses_nothing() {
    let world = World::embedded().await;
    let relayer = world.relayer(policy(1));
    let set_balance =
        |wei: u128| world.proxy.direct("anvil_setBalance", json!([world.key.address(), U256::from(wei)]));
    world.proxy.once(SEND, Fault::Swallow);
    let signed = world.queue_mint();
    world.tick(&relayer).await.unwrap();
    set_balance(7);
    let waiting = world.queue_mint();
    for _ in 0..10 {
        let Err(RelayError::Chain(trouble)) = world.tick(&relayer).await else { panic!("no error") };
        assert!(
            trouble.to_string().contains(&format!("{} cannot pay for gas", world.key.address())),
            "{trouble}"
        );
        world.wait(REPLACE_AFTER);
    }
    set_balance(u128::MAX);
    world.drain(&relayer).await;
    world.assert_each_minted_once([signed, waiting]).await;
    assert_eq!(world.outbox.rows()[signed].displacements, 0);
}

#[tokio::test]
async fn messages_that_cannot_be_simulated_or_need_too_much_gas_block_nobody() {
    let world = World::embedded().await;
    let relayer = world.relayer(RelayPolicy { gas_max: 200_000, ..policy(1) });
    let invalid = contract(&world, 0xa1, &hex!("fe"));
    world.outbox.push(contract(&world, 0xa2, &hex!("5f 62080000 52")));
    for _ in 0..100 {
        world.outbox.push(invalid.clone());
    }
    let row = world.queue_mint();
    for _ in 0..6 {
        let _ = world.tick(&relayer).await;
        world.wait(100);
    }
    world.assert_each_minted_once([row]).await;
    assert!(world.outbox.rows()[..row].iter().all(|row| row.end.is_none() && row.flight.is_none()));
}

#[tokio::test]
async fn a_transaction_that_the_endpoint_never_takes_gives_up_its_nonce() {
    let world = World::embedded().await;
    let relayer = world.relayer(policy(1));
    let shunned = world.outbox.push(contract(&world, 0xa3, &hex!("00")));
    world.proxy.script(|method, params| {
        (method == SEND && params[0].as_str()?.contains(&"a3".repeat(20))).then_some(Fault::Reject)
    });
    let behind = world.queue_mint();
    for _ in 0..8 {
        let _ = world.tick(&relayer).await;
        world.wait(REPLACE_AFTER);
    }
    world.assert_each_minted_once([behind]).await;
    assert_eq!(world.outbox.rows()[shunned].displacements, 1);

    world.proxy.heal();
    world.wait(600);
    world.drain(&relayer).await;
    assert!(world.outbox.is_mined(shunned));
}

#[tokio::test]
async fn only_a_revert_is_a_refusal() {
    let world = World::embedded().await;
    let relayer = world.relayer(policy(1));
    let row = world.queue_mint();
    let from_a_lagging_node = json!({ "code": 3, "message": "execution reverted", "data": "0x01020304" });
    let limited = json!({ "code": 429, "message": "rate limit" });
    for fault in [
        Fault::Reject,
        Fault::Down,
        Fault::Withhold,
        Fault::Error(limited),
        Fault::Error(from_a_lagging_node),
    ] {
        world.proxy.once("eth_estimateGas", fault);
        let _ = world.tick(&relayer).await;
        assert_eq!(world.outbox.rows()[row].end, None);
        world.wait(100);
    }
    world.drain(&relayer).await;
    world.assert_each_minted_once([row]).await;

    let refused = world.outbox.push(contract(&world, 0xa4, LATCH));
    world.tick(&relayer).await.unwrap();
    assert_eq!(world.outbox.rows()[refused].end, Some(Progress::Refused(Refusal::Unknown([0; 4].into()))));
}

#[tokio::test]
async fn a_message_is_not_refused_for_want_of_one_ahead_of_it() {
    let world = World::embedded().await;
    let needs_latch = contract(&world, 0xa4, LATCH);
    world.outbox.push(Message { data: [1].into(), ..needs_latch.clone() });
    let row = world.outbox.push(needs_latch);
    world.drain(&world.relayer(policy(1))).await;
    assert!(world.outbox.is_mined(row));
}

#[tokio::test]
async fn a_refusal_does_not_wait_for_a_flight_that_was_never_stored() {
    let world = World::embedded().await;
    let relayer = world.relayer(policy(1));
    world.outbox.push(contract(&world, 0xa5, ONCE));
    world.outbox.push(contract(&world, 0xa4, LATCH));
    world.outbox.fail_next_write(Write::Lost);
    assert!(world.tick(&relayer).await.is_err());
    contract(&world, 0xa5, LATCH);
    world.drain(&relayer).await;
    assert!(world.broadcasts().is_empty());
}

#[tokio::test]
async fn a_message_that_the_keys_owner_sped_up_is_not_sent_again() {
    let world = World::embedded().await;
    world.proxy.once(SEND, Fault::Swallow);
    let row = world.queue_mint();
    world.tick(&world.relayer(policy(1))).await.unwrap();
    let dearer = TransactionRequest::from_transaction(world.broadcasts().remove(0)).max_fee_per_gas(9 * GWEI);
    let hash = *world.chain.send_transaction(dearer).await.unwrap().tx_hash();
    assert_ne!(hash, *world.broadcasts()[0].tx_hash());
    world.drain(&world.relayer(policy(1))).await;
    world.assert_each_minted_once([row]).await;
}

#[tokio::test]
async fn a_message_that_another_spoils_after_its_simulation_is_reverted() {
    let world = World::embedded().await;
    let message = contract(&world, 0xa5, ONCE);
    let [first, second] = [message.clone(), message].map(|message| world.outbox.push(message));
    world.drain(&world.relayer(policy(1))).await;
    assert!(world.outbox.is_mined(first));
    assert_eq!(
        world.outbox.rows()[second].end,
        Some(Progress::Reverted { hash: *world.broadcasts()[1].tx_hash() })
    );
}

#[tokio::test]
async fn an_endpoint_that_takes_no_batches_gets_every_message() {
    let world = World::embedded().await;
    world.proxy.refuse_batches();
    let rows: Vec<_> = (0..12).map(|_| world.queue_mint()).collect();
    world.drain(&world.relayer(policy(1))).await;
    world.assert_each_minted_once(rows).await;
}

#[tokio::test]
async fn a_relayer_with_a_new_key_does_not_repeat_what_the_old_key_signed() {
    let world = World::embedded().await;
    world.proxy.once(SEND, Fault::Swallow);
    let row = world.queue_mint();
    world.tick(&world.relayer(policy(1))).await.unwrap();
    let successor = Relayer::new(
        RootProvider::new(world.proxy.client()),
        PrivateKeySigner::random(),
        CHAIN_ID,
        policy(1),
    );
    assert!(matches!(world.tick(&successor).await, Err(RelayError::Chain(Trouble::OtherKey { .. }))));

    world.proxy.direct(SEND, world.proxy.calls(SEND).remove(0));
    world.drain(&successor).await;
    world.assert_each_minted_once([row]).await;
}
