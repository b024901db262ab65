//! What strangers can and cannot make the chain do.

mod support;

use alloy::consensus::TxEip1559;
use alloy::primitives::{B256, U256, hex};
use alloy::signers::local::PrivateKeySigner;
use holdback_devchain::{Access, DevChain};
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};
use support::{CONTRACT, SEND, ask, full, install, post, request, signed, transaction};

fn public(chain: &DevChain, method: &str, params: Value) -> Result<Value, String> {
    ask(chain, Access::Public, method, params)
}

#[track_caller]
fn assert_refused(answer: Result<Value, String>, cause: &str) {
    assert!(answer.as_ref().is_err_and(|error| error.contains(cause)), "{answer:?}");
}

#[test]
fn a_stranger_sends_and_reads_but_cannot_cheat() {
    let chain = DevChain::new();
    let key = PrivateKeySigner::random();
    assert_refused(public(&chain, SEND, signed(&key, transaction(0, &[]))), "insufficient funds");
    chain.fund_gas(key.address());
    let hash = public(&chain, SEND, signed(&key, transaction(0, &[]))).unwrap();
    assert_eq!(public(&chain, "eth_getTransactionReceipt", json!([hash])).unwrap()["status"], "0x1");
    for cheat in ["evm_mine", "evm_snapshot", "anvil_mine", "anvil_dropAllTransactions"] {
        assert_refused(public(&chain, cheat, json!([])), "no method");
        full(&chain, cheat, json!([]));
    }
}

#[test]
fn malformed_and_oversized_bodies_get_their_error_codes() {
    let chain = DevChain::new();
    let one = request("eth_chainId", json!([]));
    let deep = format!(r#"{{"method":"eth_call","params":{}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    for (body, code) in [
        (String::new(), -32700),
        ("[{".into(), -32700),
        ("[]".into(), -32600),
        ("7".into(), -32600),
        (r#"{"id":1,"method":7}"#.into(), -32600),
        (deep, -32602),
        (json!(vec![&one; 101]).to_string(), -32005),
        (format!("{one}{}", " ".repeat(600_000)), -32005),
    ] {
        let response: Value = serde_json::from_slice(&chain.answer(body.as_bytes(), Access::Public)).unwrap();
        assert_eq!(response["error"]["code"], code, "{body:.40}");
    }
    let responses = post(
        &chain,
        Access::Public,
        &json!([{ "id": "a", "method": "eth_chainId" }, [1, "eth_chainId", []]]),
    );
    assert_eq!(responses[0], json!({ "jsonrpc": "2.0", "id": "a", "result": "0x7a69" }));
    assert_eq!(responses[1]["error"]["code"], -32600);
}

#[test]
fn gas_is_bounded_for_a_call_a_transaction_and_a_whole_batch() {
    let chain = DevChain::new();
    install(&chain, &hex!("5a 5f52 60205ff3"));
    let gas = public(&chain, "eth_call", json!([{ "to": CONTRACT, "gas": "0xffffffff" }])).unwrap();
    assert!(serde_json::from_value::<U256>(gas).unwrap() < U256::from(12_000_000));
    let greedy = TxEip1559 { gas_limit: 12_000_001, ..transaction(0, &[]) };
    assert_refused(public(&chain, SEND, signed(&chain.funded_account(), greedy)), "gas limit too high");

    install(&chain, &hex!("fe"));
    let responses =
        post(&chain, Access::Public, &json!(vec![request("eth_call", json!([{ "to": CONTRACT }])); 100]));
    let ran = responses.as_array().unwrap().iter().filter(|response| response["error"]["code"] != -32005);
    assert_eq!(ran.count(), 3);
}

#[test]
fn reading_is_bounded_by_blocks_results_and_bytes() {
    let chain = DevChain::new();
    let key = chain.funded_account();
    let logs = |from: &str, to: &str| json!([{ "fromBlock": from, "toBlock": to }]);
    install(&chain, &hex!("611770 5b 5f5fa0 6001 90 03 80 6003 57"));
    for nonce in 0..2 {
        full(&chain, SEND, signed(&key, TxEip1559 { gas_limit: 5_000_000, ..transaction(nonce, &[]) }));
    }
    assert_refused(public(&chain, "eth_getLogs", logs("0x1", "0x2")), "more than 10000 results");
    assert_eq!(public(&chain, "eth_getLogs", logs("0x2", "0x2")).unwrap().as_array().unwrap().len(), 6_000);

    full(&chain, "anvil_mine", json!([10_000]));
    assert_refused(public(&chain, "eth_getLogs", logs("0x2", "latest")), "at most 10000 blocks");
    let responses =
        post(&chain, Access::Public, &json!(vec![request("eth_getLogs", logs("0x3", "latest")); 100]));
    assert_eq!(responses[0]["result"], json!([]));
    assert!(responses[10]["error"]["message"].as_str().unwrap().contains("32 MiB"));
}

#[test]
fn strangers_waiting_transactions_are_bounded_and_push_out_none_of_the_owners() {
    let chain = DevChain::new();
    let (owner, stranger) = (chain.funded_account(), chain.funded_account());
    let waits = |hash: &Value| !full(&chain, "eth_getTransactionByHash", json!([hash])).is_null();
    let owners = full(&chain, SEND, signed(&owner, transaction(1, &[])));
    assert_refused(
        public(&chain, SEND, signed(&PrivateKeySigner::random(), transaction(1, &[]))),
        "insufficient",
    );

    let send = |nonce| public(&chain, SEND, signed(&stranger, transaction(nonce, &[]))).unwrap();
    let small: Vec<_> = (1..=260).map(send).collect();
    assert_eq!(small.iter().position(waits), Some(4));
    let greedy = TxEip1559 { gas_limit: 9_000_000, ..transaction(300, &[]) };
    assert_refused(public(&chain, SEND, signed(&stranger, greedy)), "send the earlier nonces first");

    let send = |bytes| public(&chain, SEND, signed(&chain.funded_account(), transaction(1, &vec![0; bytes])));
    let large: Vec<_> = (0..20).map(|_| send(120_000).unwrap()).collect();
    assert_eq!(large.iter().position(waits), Some(3));
    assert_refused(send(140_000), "oversized data");
    assert!(waits(&owners));
}

#[test]
fn a_waiting_transaction_is_replaced_only_for_a_tenth_more() {
    let chain = DevChain::new();
    let key = chain.funded_account();
    full(&chain, "evm_setAutomine", json!([false]));
    let send = |max_fee_per_gas, max_priority_fee_per_gas| {
        let priced = TxEip1559 { max_fee_per_gas, max_priority_fee_per_gas, ..transaction(0, &[]) };
        public(&chain, SEND, signed(&key, priced))
    };
    send(2_000_000_000, 100).unwrap();
    assert_refused(send(2_000_000_000, 100), "already known");
    assert_refused(send(2_199_999_999, 200), "underpriced");
    assert_refused(send(3_000_000_000, 109), "underpriced");
    let hash = send(2_200_000_000, 110).unwrap();
    assert_eq!(full(&chain, "eth_getTransactionCount", json!([key.address(), "pending"])), "0x1");
    assert_eq!(full(&chain, "eth_getTransactionReceipt", json!([hash])), Value::Null);
    full(&chain, "evm_mine", json!([]));
    assert_eq!(full(&chain, "eth_getTransactionReceipt", json!([hash]))["status"], "0x1");
}

#[test]
fn no_mix_of_extreme_parameters_panics() {
    let methods = "eth_feeHistory eth_getBalance eth_getCode eth_getStorageAt eth_getTransactionCount eth_call \
        eth_estimateGas eth_getTransactionByHash eth_getTransactionReceipt eth_getBlockByNumber \
        eth_getBlockByHash eth_getLogs eth_sendRawTransaction evm_increaseTime evm_mine evm_snapshot evm_revert \
        evm_setNextBlockTimestamp anvil_setBalance anvil_setCode anvil_setNextBlockBaseFeePerGas";
    let methods: Vec<_> = methods.split_whitespace().collect();
    let fields = "from to gas gasPrice maxFeePerGas value input nonce type chainId accessList authorizationList \
        blobVersionedHashes fromBlock toBlock blockHash address topics";
    let fields: Vec<_> = fields.split_whitespace().collect();
    let chain = DevChain::new();
    let key = chain.funded_account();
    let scalars = json!([
        null,
        true,
        0,
        1,
        -1,
        1e300,
        u64::MAX,
        "",
        "0x",
        "0x0",
        "0x1",
        "0x4",
        "0xffffffffffffffff",
        U256::MAX,
        "0xef01",
        "latest",
        "pending",
        "earliest",
        CONTRACT,
        key.address(),
        B256::ZERO,
        [],
        [null],
        [B256::ZERO],
        [50.0],
    ]);
    let scalars = scalars.as_array().unwrap();
    let mut random = StdRng::seed_from_u64(1);
    let mut answered = 0;
    for _ in 0..20_000 {
        let parameter = |random: &mut StdRng| match random.gen_range(0..3) {
            0 => (0..random.gen_range(0..4))
                .map(|_| (*fields.choose(random).unwrap(), scalars.choose(random).cloned()))
                .collect(),
            _ => scalars.choose(random).unwrap().clone(),
        };
        let params = (0..random.gen_range(0..4)).map(|_| parameter(&mut random)).collect();
        answered +=
            usize::from(ask(&chain, Access::Full, methods.choose(&mut random).unwrap(), params).is_ok());
    }
    assert!(answered > 1_000, "{answered}");

    let chain = DevChain::new();
    chain.fund_gas(key.address());
    for _ in 0..1_000 {
        let mut extreme =
            || *[0, 1, 21_000, 2_000_000_000, u64::MAX.into(), u128::MAX].choose(&mut random).unwrap();
        let odd = TxEip1559 {
            gas_limit: extreme() as u64,
            max_fee_per_gas: extreme(),
            max_priority_fee_per_gas: extreme(),
            value: U256::from(extreme()) << (extreme() % 2 * 128) as usize,
            ..transaction(extreme() as u64, &[])
        };
        let _ = public(&chain, SEND, signed(&key, odd));
    }
    for precompile in (1..=0x11).chain([0x100]) {
        for length in [0, 64, 128, 192, 213, 256, 384] {
            let input =
                hex::encode_prefixed((0..length).map(|_| random.gen_range(0..2)).collect::<Vec<u8>>());
            let _ =
                public(&chain, "eth_call", json!([{ "to": format!("0x{precompile:040x}"), "input": input }]));
        }
    }
    assert_eq!(public(&chain, "eth_chainId", json!([])).unwrap(), "0x7a69");
}
