//! Gas, against the embedded EVM served on loopback.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use alloy::consensus::{SignableTransaction, TxEip1559, TxEip4844, TxEnvelope};
use alloy::eips::Encodable2718;
use alloy::primitives::{Address, B256, U256, hex};
use alloy::providers::Provider;
use alloy::signers::SignerSync;
use alloy::signers::local::PrivateKeySigner;
use futures_util::future::join_all;
use holdback_devchain::{Access, CHAIN_ID, DevChain};
use holdback_gateway::{Config, Halt, remeter};
use holdback_protocol::money::Amount;
use holdback_protocol::trajectory::{Deed, Usd};
use serde_json::{Value, json};

use crate::run::*;
use crate::server::{Reply, Seen, Server};

const GAS_LIMIT: u64 = 50_000;
const FEE_MAX: u128 = 100_000_000_000;

fn rpc(id: u64, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

fn sending(id: u64, signed: TxEnvelope) -> Value {
    rpc(id, "eth_sendRawTransaction", json!([hex::encode_prefixed(signed.encoded_2718())]))
}

/// It can cost $25, at the built-in price of ether.
fn transfer(signer: &PrivateKeySigner, nonce: u64) -> Value {
    let (chain_id, to) = (CHAIN_ID, Address::repeat_byte(7).into());
    let unsigned = TxEip1559 {
        chain_id,
        nonce,
        to,
        gas_limit: GAS_LIMIT,
        max_fee_per_gas: FEE_MAX,
        ..Default::default()
    };
    let signature = signer.sign_hash_sync(&unsigned.signature_hash()).unwrap();
    sending(nonce, unsigned.into_signed(signature).into())
}

/// `change` may alter each answer.
fn node(chain: &DevChain, change: impl Fn(&Seen, &mut Value) + Send + Sync + 'static) -> Server {
    let chain = chain.clone();
    Server::start(move |seen| {
        let mut answer = serde_json::from_slice(&chain.answer(&seen.body, Access::Full)).unwrap();
        change(seen, &mut answer);
        Reply::json(answer)
    })
}

fn run_with(node: &Server, budget: Option<Usd>) -> Run {
    let rpc_url = Some(format!("{}/v2/path-key-0123456789", node.url()).parse().unwrap());
    Run::start(Config {
        access: holdback_gateway::Access { rpc_url, ..Default::default() },
        budget,
        ..config(node)
    })
}

async fn ask(run: &Run, request: &Value) -> Value {
    serde_json::from_str(&run.post("/rpc", request).await.1).unwrap()
}

fn charges(run: &Run) -> Vec<(u128, bool)> {
    let charge = |deed| {
        if let Deed::Gas { wei, estimated, .. } = deed { Some((wei.units(), estimated)) } else { None }
    };
    run.deeds().into_iter().filter_map(charge).collect()
}

#[tokio::test]
async fn gas_is_charged_once_as_the_chain_took_it() {
    let chain = DevChain::new();
    let (signer, node) = (chain.funded_account(), node(&chain, |_, _| ()));
    let run = run_with(&node, Some(usd("1000")));
    let balance = async || chain.provider().get_balance(signer.address()).await.unwrap();
    let before = balance().await;

    let first = transfer(&signer, 0);
    join_all((0..5).map(|_| ask(&run, &first))).await;
    let (read, cheat) = (rpc(8, "eth_blockNumber", json!([])), rpc(9, "evm_mine", json!([])));
    let answers = ask(&run, &json!([transfer(&signer, 1), read, cheat, transfer(&signer, 2), first])).await;
    let ids: Vec<_> = answers.as_array().unwrap().iter().map(|it| it["id"].clone()).collect();
    assert_eq!(
        (ids, &answers[2]["error"]["code"]),
        ([1, 8, 9, 2, 0].map(Value::from).to_vec(), &json!(-32601))
    );

    let charges = charges(&run);
    assert_eq!(charges.iter().filter(|(_, estimated)| !estimated).count(), 3);
    let wei: u128 = charges.iter().map(|(wei, _)| wei).sum();
    assert_eq!(U256::from(wei), before - balance().await);
    assert_eq!(run.spent(), run.prices.gas_cost(wei));

    // A twin of the first send may be recorded before it, as a call.
    let send = |(deed, parts)| {
        if let Deed::Gas { transaction, .. } = deed { Some((transaction, parts)) } else { None }
    };
    let (transaction, parts) = run.steps().into_iter().find_map(send).unwrap();
    assert!(!remeter(
        &Deed::Gas { transaction, wei: Amount::from_units(1), estimated: false },
        &parts,
        &run.prices
    ));
}

#[tokio::test]
async fn a_transaction_that_the_chain_refuses_is_free_until_it_is_taken() {
    let chain = DevChain::new();
    let (signer, node) = (PrivateKeySigner::random(), node(&chain, |_, _| ()));
    let run = run_with(&node, None);
    assert!(ask(&run, &transfer(&signer, 0)).await["error"].is_object());
    assert_eq!(charges(&run), []);
    chain.fund_gas(signer.address());
    ask(&run, &transfer(&signer, 0)).await;
    assert_eq!(charges(&run).len(), 1);
}

#[tokio::test]
async fn a_late_receipt_settles_and_a_missing_one_leaves_the_bound() {
    let (chain, is_withheld) = (DevChain::new(), Arc::new(AtomicBool::new(true)));
    let withholds = is_withheld.clone();
    let node = node(&chain, move |seen, answer| match seen.json()["method"].as_str() {
        Some("eth_getTransactionReceipt") if withholds.load(Ordering::SeqCst) => {
            answer["result"] = Value::Null
        }
        // The chain has taken it all the same.
        Some("eth_sendRawTransaction") => *answer = json!({"error": {"code": -32000, "message": "timeout"}}),
        _ => {}
    });
    let (signer, run) = (chain.funded_account(), run_with(&node, None));
    ask(&run, &transfer(&signer, 0)).await;
    assert!(matches!(run.deeds()[..], [Deed::Call { .. }]));
    is_withheld.store(false, Ordering::SeqCst);
    until(|| matches!(charges(&run)[..], [(_, false)])).await;

    is_withheld.store(true, Ordering::SeqCst);
    ask(&run, &transfer(&signer, 1)).await;
    run.gateway.settle().await;
    assert_eq!(charges(&run)[1], (u128::from(GAS_LIMIT) * FEE_MAX, true));
}

#[tokio::test]
async fn blobs_and_a_rollups_fee_count() {
    // The embedded chain has neither, so the receipt is scripted.
    let node = Server::start(|seen| {
        let receipt = json!({
            "transactionHash": seen.json()["params"][0], "blockNumber": "0x1", "gasUsed": "0x10", "effectiveGasPrice": "0x2",
            "blobGasUsed": "0x20000", "blobGasPrice": "0x3", "l1Fee": "0x100",
        });
        Reply::json(json!({"result": receipt}))
    });
    let with_blob = |max_fee_per_blob_gas| {
        let unsigned =
            TxEip4844 { max_fee_per_blob_gas, blob_versioned_hashes: vec![B256::ZERO], ..Default::default() };
        let signature = PrivateKeySigner::random().sign_hash_sync(&unsigned.signature_hash()).unwrap();
        sending(1, unsigned.into_signed(signature).into())
    };
    let run = run_with(&node, Some(usd("1")));
    ask(&run, &with_blob(5)).await;
    ask(&run, &with_blob(FEE_MAX)).await;
    assert_eq!(charges(&run), [(0x20 + 0x60000 + 0x100, false)]);
    assert_eq!(run.gateway.halt(), Some(Halt::OverBudget));
}

#[tokio::test]
async fn a_transaction_whose_most_does_not_fit_is_not_sent() {
    let chain = DevChain::new();
    let node = node(&chain, |_, _| ());
    let run = run_with(&node, Some(usd("24.99")));
    let answer = ask(&run, &transfer(&chain.funded_account(), 0)).await;
    assert!(answer["error"]["message"].as_str().unwrap().contains("needs $25.00"), "{answer}");
    assert_eq!((node.connections(), run.gateway.halt()), (0, Some(Halt::OverBudget)));
}

#[tokio::test]
async fn reads_pass_without_the_nodes_key_and_other_methods_do_not() {
    let node = node(&DevChain::new(), |seen, answer| answer["path"] = seen.path.clone().into());
    let run = run_with(&node, None);
    for method in [
        "eth_sendTransaction",
        "eth_sign",
        "personal_sign",
        "anvil_setBalance",
        "admin_peers",
        "eth_sendBundle",
    ] {
        assert_eq!(ask(&run, &rpc(1, method, json!([]))).await["error"]["code"], -32601, "{method}");
    }
    for request in [
        r#"{"method": "eth_chainId", "METHOD": "evm_mine"}"#,
        r#"{"method": "evm_mine", "method": "eth_chainId"}"#,
        r#"{"method": "eth_sendRawTransaction", "params": ["0x7e00"]}"#,
        "[]",
    ] {
        assert!(run.post("/rpc", request).await.1.contains("Holdback gateway"), "{request}");
    }
    assert_eq!((node.connections(), run.refusals().len()), (0, 10));

    let answer = ask(&run, &rpc(1, "eth_chainId", json!([]))).await;
    assert_eq!((&answer["result"], &answer["path"]), (&json!("0x7a69"), &json!("/v2/*******************")));
    let (deed, parts) = run.steps().pop().unwrap();
    assert!(matches!(deed, Deed::Call { status: 200, .. }));
    assert!(parts.values().all(|part| !String::from_utf8_lossy(part).contains("path-key")));
}
