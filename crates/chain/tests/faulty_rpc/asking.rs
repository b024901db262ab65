//! Single questions, put to an endpoint that caps its searches or words its answers in its own way.

use alloy::primitives::{Address, B256, Bytes, U256, hex, keccak256};
use alloy::providers::RootProvider;
use alloy::signers::SignerSync;
use holdback_chain::tickets::{self, Cleared};
use holdback_chain::{Message, inspect, payment, send};
use holdback_protocol::escrow::Transfer;
use holdback_protocol::money::Amount;
use serde_json::json;

use crate::proxy::{Fault, LOGS, RECEIPT};
use crate::world::{World, sendable};

fn capped(world: &World) -> RootProvider {
    world.proxy.always(LOGS, Fault::CapLogs { blocks: 4, results: 100 });
    RootProvider::new(world.proxy.client())
}

#[tokio::test]
async fn a_payment_is_found_under_a_cap_and_before_its_receipt() {
    let world = World::embedded().await;
    let (from, to, value) = (world.key.address(), Address::repeat_byte(7), Amount::from_units(5));
    let token = world.token.address();
    world.token.mint(from, value).await.unwrap();
    let unsigned = Transfer { from, value, valid_before: U256::MAX, ..Transfer::default() };
    let signature =
        world.key.sign_hash_sync(&world.escrow.deployment().transfer_hash(&unsigned, to)).unwrap();
    let transfer = Transfer { signature: signature.as_bytes().into(), ..unsigned };
    let sent = send(&world.chain, &payment::message(token, &transfer, to)).await.unwrap();
    world.mine(20);

    let made = sendable(payment::find(&capped(&world), token, (&transfer, to), 0)).await.unwrap().unwrap();
    assert_eq!((made.transaction, made.depth), (sent.tx_hash, 21));

    world.proxy.always(RECEIPT, Fault::Withhold);
    let lagging = payment::find(&capped(&world), token, (&transfer, to), 0).await.unwrap().unwrap();
    assert_eq!((lagging.transaction, lagging.depth), (sent.tx_hash, 0));
}

#[tokio::test]
async fn a_batch_is_found_under_a_cap() {
    let world = World::embedded().await;
    let (contract, id) = (Address::repeat_byte(7), B256::repeat_byte(1));
    // Logs that the ticket in its calldata was skipped.
    let code = [&hex!("5f35 7f")[..], &keccak256("Skipped(bytes32)")[..], &hex!("5f5fa2")[..]].concat();
    world.proxy.direct("anvil_setCode", json!([contract, Bytes::from(code)]));
    send(&world.chain, &Message { to: contract, data: id.into() }).await.unwrap();
    world.mine(20);

    let found = sendable(tickets::cleared_since(&capped(&world), contract, &[id], 0)).await.unwrap();
    assert_eq!(Vec::from_iter(found), [(id, Cleared::Skipped)]);
}

#[tokio::test]
async fn a_revert_with_no_data_is_the_contracts_answer_and_no_fault_of_the_endpoint() {
    let world = World::embedded().await;
    let (endpoint, signature): (RootProvider, _) = (RootProvider::new(world.proxy.client()), Bytes::new());
    let accepts = || inspect::account_accepts(&endpoint, world.token.address(), B256::ZERO, &signature, None);
    world.proxy.once("eth_call", Fault::Error(json!({ "code": 3, "message": "execution reverted" })));
    assert!(!accepts().await.unwrap());
    world.proxy.once("eth_call", Fault::Reject);
    assert!(accepts().await.is_err());
}
