//! The embedded chain, driven through alloy as any other chain would be.

use alloy::network::TransactionBuilder;
use alloy::primitives::{Address, B256, Bytes, U256, hex};
use alloy::providers::{Provider, ProviderBuilder};
use alloy::rpc::types::{Filter, TransactionReceipt, TransactionRequest};
use holdback_devchain::{CHAIN_ID, DevChain};
use serde_json::{Value, json};

/// Stores its calldata's first word in slot 0, logs it as a topic, and returns the block's time.
const RECORDER: &[u8] = &hex!("5f35 80 5f55 5f5fa1 42 5f52 60205ff3");
/// Reverts with its calldata.
const REFUSER: &[u8] = &hex!("365f5f37 365ffd");

fn wallet(chain: &DevChain) -> (impl Provider + use<>, Address) {
    let signer = chain.funded_account();
    let address = signer.address();
    (ProviderBuilder::new().wallet(signer).connect_client(chain.client()), address)
}

async fn send(provider: &impl Provider, request: TransactionRequest) -> TransactionReceipt {
    provider.send_transaction(request).await.unwrap().get_receipt().await.unwrap()
}

async fn deploy(provider: &impl Provider, runtime: &[u8]) -> Address {
    let code = [&[0x60, runtime.len() as u8], &hex!("8060095f395ff3")[..], runtime].concat();
    send(provider, TransactionRequest::default().with_deploy_code(code)).await.contract_address.unwrap()
}

fn call(to: Address, word: u8) -> TransactionRequest {
    TransactionRequest::default().with_to(to).with_input(B256::with_last_byte(word).0)
}

fn transfer() -> TransactionRequest {
    TransactionRequest::default().with_to(Address::repeat_byte(7)).with_value(U256::from(5))
}

async fn rpc(provider: &impl Provider, method: &'static str, params: Value) -> Result<Value, String> {
    provider.raw_request(method.into(), params).await.map_err(|error| error.to_string())
}

#[tokio::test]
async fn a_transfer_moves_its_value_and_costs_21000_gas() {
    let (provider, sender) = wallet(&DevChain::new());
    let before = provider.get_balance(sender).await.unwrap();
    let receipt = send(&provider, transfer()).await;

    assert_eq!(provider.get_chain_id().await.unwrap(), CHAIN_ID);
    assert_eq!(receipt.gas_used, 21_000);
    assert_eq!(provider.get_balance(Address::repeat_byte(7)).await.unwrap(), U256::from(5));
    let spent = before - provider.get_balance(sender).await.unwrap();
    assert_eq!(spent, U256::from(21_000 * receipt.effective_gas_price + 5));
    let block = provider.get_block_by_hash(receipt.block_hash.unwrap()).full().await.unwrap().unwrap();
    assert_eq!(block.header.inner.hash_slow(), block.header.hash);
    assert_eq!(block.transactions.hashes().collect::<Vec<_>>(), [receipt.transaction_hash]);
}

#[tokio::test]
async fn logs_are_found_by_block_address_and_topic() {
    let (provider, _) = wallet(&DevChain::new());
    let (first, second) = (deploy(&provider, RECORDER).await, deploy(&provider, RECORDER).await);
    for (contract, word) in [(first, 1), (second, 1), (first, 2)] {
        send(&provider, call(contract, word)).await;
    }
    let blocks = async |filter: Filter| -> Vec<u64> {
        provider.get_logs(&filter).await.unwrap().iter().filter_map(|log| log.block_number).collect()
    };

    assert_eq!(blocks(Filter::new()).await, [5]);
    assert_eq!(blocks(Filter::new().select(4..=900)).await, [4, 5]);
    assert_eq!(blocks(Filter::new().from_block(0).address(first)).await, [3, 5]);
    assert_eq!(blocks(Filter::new().from_block(0).event_signature(B256::with_last_byte(1))).await, [3, 4]);
    assert_eq!(provider.get_code_at(first).await.unwrap(), *RECORDER);
    assert_eq!(provider.get_storage_at(first, U256::ZERO).await.unwrap(), U256::from(2));
}

#[tokio::test]
async fn a_revert_is_error_3_with_its_data_and_a_failed_receipt_when_mined() {
    let (provider, _) = wallet(&DevChain::new());
    let request = call(deploy(&provider, REFUSER).await, 9);
    let errors = [
        provider.call(request.clone()).await.unwrap_err(),
        provider.estimate_gas(request.clone()).await.unwrap_err(),
    ];
    for error in errors {
        let payload = error.as_error_resp().unwrap();
        assert_eq!((payload.code, payload.as_revert_data()), (3, Some(Bytes::from(B256::with_last_byte(9)))));
    }
    assert!(!send(&provider, request.with_gas_limit(50_000)).await.status());
}

#[tokio::test]
async fn an_estimate_is_near_the_least_gas_that_works_even_with_a_refund() {
    let (provider, sender) = wallet(&DevChain::new());
    let recorder = deploy(&provider, RECORDER).await;
    send(&provider, call(recorder, 1)).await;
    let clear = call(recorder, 0).with_from(sender);
    let estimate = provider.estimate_gas(clear.clone()).await.unwrap();

    assert!(!send(&provider, clear.clone().with_gas_limit(estimate * 5 / 6)).await.status());
    let receipt = send(&provider, clear.with_gas_limit(estimate)).await;
    assert!(receipt.status() && receipt.gas_used < estimate);
}

#[tokio::test]
async fn an_early_nonce_waits_and_a_used_one_is_refused() {
    let (provider, sender) = wallet(&DevChain::new());
    let early = *provider.send_transaction(transfer().with_nonce(1)).await.unwrap().tx_hash();
    assert!(provider.get_transaction_receipt(early).await.unwrap().is_none());

    send(&provider, transfer().with_nonce(0)).await;
    assert!(provider.get_transaction_receipt(early).await.unwrap().unwrap().status());
    assert_eq!(provider.get_transaction_count(sender).await.unwrap(), 2);
    let error = provider.send_transaction(transfer().with_nonce(0)).await.unwrap_err();
    assert!(error.to_string().contains("nonce too low"), "{error}");
}

#[tokio::test]
async fn transactions_for_another_chain_or_without_funds_are_refused() {
    let (provider, sender) = wallet(&DevChain::new());
    let foreign = provider.send_transaction(transfer().with_chain_id(1).with_nonce(0)).await.unwrap_err();
    assert!(foreign.to_string().contains("chain ID"), "{foreign}");

    rpc(&provider, "anvil_setBalance", json!([sender, "0x10"])).await.unwrap();
    let poor = provider.send_transaction(transfer().with_nonce(0)).await.unwrap_err();
    assert!(poor.to_string().contains("insufficient funds"), "{poor}");
    assert_eq!(provider.get_block_number().await.unwrap(), 0);
}

#[tokio::test]
async fn time_moves_forward_on_request_and_never_back() {
    let (provider, _) = wallet(&DevChain::new());
    let recorder = deploy(&provider, RECORDER).await;
    let now =
        async || U256::from_be_slice(&provider.call(call(recorder, 1)).latest().await.unwrap()).to::<u64>();
    let start = now().await;

    rpc(&provider, "evm_increaseTime", json!([86_400])).await.unwrap();
    rpc(&provider, "evm_mine", json!([])).await.unwrap();
    assert!(now().await >= start + 86_400);

    rpc(&provider, "evm_setNextBlockTimestamp", json!([start + 200_000])).await.unwrap();
    send(&provider, transfer()).await;
    assert_eq!(now().await, start + 200_000);
    rpc(&provider, "anvil_mine", json!(["0x3", 10])).await.unwrap();
    assert!(now().await >= start + 200_030);
    assert!(
        rpc(&provider, "evm_setNextBlockTimestamp", json!([start])).await.unwrap_err().contains("before")
    );
}

#[tokio::test]
async fn bad_requests_are_answered_with_the_cause() {
    let (provider, sender) = wallet(&DevChain::new());
    send(&provider, transfer()).await;
    for (method, params, cause) in [
        ("eth_sign", json!([]), "no method `eth_sign`"),
        ("eth_getBalance", json!([7]), "parameter 0"),
        ("eth_getBalance", json!([sender, "0x0"]), "keeps no state"),
        ("eth_sendRawTransaction", json!(["0x02c0"]), "not a signed transaction"),
        ("anvil_mine", json!([1_000_000]), "at most"),
    ] {
        let error = rpc(&provider, method, params).await.unwrap_err();
        assert!(error.contains(cause), "{method}: {error}");
    }
}
