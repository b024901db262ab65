//! The chain on disk: restarts, crashes and damage.

mod support;

use std::fs;
use std::path::Path;

use alloy::primitives::{B256, Bytes, U64, hex};
use alloy::signers::local::PrivateKeySigner;
use holdback_devchain::{Access, DevChain, OpenError};
use serde_json::{Value, json};
use support::{CONTRACT, SEND, ask, full, install, signed, transaction};

/// Stores the previous block's hash under its calldata's first word, and logs that word.
const RECORDER: &[u8] = &hex!("6001 43 03 40 5f35 55 5f35 5f5fa1");

fn record(chain: &DevChain, key: &PrivateKeySigner, nonce: u64, padding: usize) -> Value {
    let input = [&B256::with_last_byte(nonce as u8)[..], &vec![0; padding]].concat();
    full(chain, SEND, signed(key, transaction(nonce, &input)))
}

fn head(chain: &DevChain) -> u64 {
    serde_json::from_value::<U64>(full(chain, "eth_blockNumber", json!([]))).unwrap().to()
}

/// Everything that a client can see, but for calldata.
fn everything(chain: &DevChain, key: &PrivateKeySigner) -> Vec<Value> {
    let mut seen = vec![
        full(chain, "eth_getLogs", json!([{ "fromBlock": "0x0" }])),
        full(chain, "eth_getCode", json!([CONTRACT])),
        full(chain, "eth_getBalance", json!([key.address()])),
        full(chain, "eth_gasPrice", json!([])),
        full(chain, "evm_increaseTime", json!([0])),
    ];
    for number in (0..=head(chain)).map(U64::from) {
        let block = full(chain, "eth_getBlockByNumber", json!([number]));
        assert_eq!(full(chain, "eth_getBlockByHash", json!([block["hash"]])), block);
        for hash in block["transactions"].as_array().unwrap() {
            seen.push(full(chain, "eth_getTransactionReceipt", json!([hash])));
            assert_eq!(seen.last().unwrap()["blockHash"], block["hash"]);
        }
        seen.push(full(chain, "eth_getStorageAt", json!([CONTRACT, number])));
        seen.push(full(chain, "eth_getTransactionCount", json!([key.address(), number])));
        seen.push(block);
    }
    seen
}

fn busy_chain(folder: &Path, transactions: u64, padding: usize) -> (DevChain, PrivateKeySigner) {
    let chain = DevChain::open(folder).unwrap();
    let key = chain.funded_account();
    install(&chain, RECORDER);
    full(&chain, "evm_increaseTime", json!([86_400]));
    full(&chain, "anvil_setNextBlockBaseFeePerGas", json!([77]));
    full(&chain, "anvil_mine", json!([2, 10]));
    for nonce in 0..transactions {
        record(&chain, &key, nonce, padding);
    }
    (chain, key)
}

fn flip(path: &Path, offset: usize) {
    let mut bytes = fs::read(path).unwrap();
    bytes[offset] ^= 1;
    fs::write(path, bytes).unwrap();
}

#[test]
fn a_restart_gives_the_same_blocks_state_and_clock() {
    let folder = tempfile::tempdir().unwrap();
    let (chain, key) = busy_chain(folder.path(), 5, 0);
    let before = everything(&chain, &key);
    full(&chain, "evm_setNextBlockTimestamp", json!([4_000_000_000_u64]));
    drop(chain);

    let chain = DevChain::open(folder.path()).unwrap();
    assert_eq!(everything(&chain, &key), before);
    let parent = full(&chain, "eth_getBlockByNumber", json!(["latest"]))["hash"].take();
    record(&chain, &key, 5, 0);
    assert_eq!(full(&chain, "eth_getStorageAt", json!([CONTRACT, "0x5"])), parent);
    assert_eq!(full(&chain, "eth_getBlockByNumber", json!(["latest"]))["timestamp"], "0xee6b2800");
}

#[test]
fn a_folder_is_open_only_once() {
    let folder = tempfile::tempdir().unwrap();
    let provider = DevChain::open(folder.path()).unwrap().provider();
    assert!(matches!(DevChain::open(folder.path()), Err(OpenError::InUse(_))));
    drop(provider);
    DevChain::open(folder.path()).unwrap();
}

#[test]
fn a_write_that_was_cut_short_anywhere_loses_only_itself() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("journal");
    let (chain, key) = busy_chain(folder.path(), 2, 0);
    let (blocks, kept) = (head(&chain), fs::read(&path).unwrap().len());
    record(&chain, &key, 2, 0);
    drop(chain);
    let whole = fs::read(&path).unwrap();

    for cut in (kept..kept + 16).chain((kept..whole.len() - 40).step_by(97)) {
        for filler in [&[][..], &[0; 4096], &[0xa5; 4096]] {
            fs::write(&path, [&whole[..cut], filler].concat()).unwrap();
            let chain = DevChain::open(folder.path()).unwrap();
            assert_eq!(head(&chain), blocks, "cut at {cut}");
            record(&chain, &key, 2, 0);
            drop(chain);
            assert_eq!(head(&DevChain::open(folder.path()).unwrap()), blocks + 1);
        }
    }
    for cut in [0, 5, 25, 40] {
        fs::write(&path, &whole[..cut]).unwrap();
        assert_eq!(head(&DevChain::open(folder.path()).unwrap()), 0);
    }
}

#[test]
fn damage_before_the_end_is_reported_and_the_file_is_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("journal");
    let (chain, key) = busy_chain(folder.path(), 2, 0);
    let last_entry = fs::read(&path).unwrap().len();
    record(&chain, &key, 2, 0);
    drop(chain);
    let length = fs::metadata(&path).unwrap().len();

    for place in (0..45).chain((45..last_entry).step_by(41)) {
        flip(&path, place);
        match DevChain::open(folder.path()).err() {
            Some(OpenError::UnknownFormat(_)) => assert!(place < 25),
            Some(OpenError::Damaged { offset, .. }) => assert!(offset <= place as u64),
            other => panic!("byte {place}: {other:?}"),
        }
        assert_eq!(fs::metadata(&path).unwrap().len(), length);
        flip(&path, place);
    }
}

#[test]
fn a_checkpoint_spares_reading_the_journal_and_is_never_needed() {
    let folder = tempfile::tempdir().unwrap();
    let (journal, checkpoint) = (folder.path().join("journal"), folder.path().join("checkpoint"));
    let (chain, key) = busy_chain(folder.path(), 75, 120_000);
    let before = everything(&chain, &key);
    drop(chain);
    assert_eq!(everything(&DevChain::open(folder.path()).unwrap(), &key), before);
    flip(&checkpoint, 300);
    let chain = DevChain::open(folder.path()).unwrap();
    assert_eq!(everything(&chain, &key), before);
    drop(chain);

    let whole = fs::read(&journal).unwrap();
    fs::write(&journal, &whole[..whole.len() / 2]).unwrap();
    assert!(matches!(DevChain::open(folder.path()), Err(OpenError::Damaged { .. })));
    fs::write(&journal, &whole).unwrap();

    let chain = DevChain::open(folder.path()).unwrap();
    full(&chain, "anvil_mine", json!([16_000]));
    drop(chain);
    flip(&journal, 40);
    let chain = DevChain::open(folder.path()).unwrap();
    let error = ask(&chain, Access::Public, "eth_getBlockByNumber", json!(["0x0"])).unwrap_err();
    assert!(error.contains("damaged at byte 25"), "{error}");
    let hash_of_an_old_block = Bytes::from(hex!("60ff 43 03 40 5f52 60205ff3"));
    let old = full(&chain, "eth_getBlockByNumber", json!([U64::from(head(&chain) - 255)]));
    assert_eq!(full(&chain, "eth_call", json!([{ "input": hash_of_an_old_block }])), old["hash"]);
}

#[test]
fn a_revert_to_a_snapshot_survives_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let (chain, key) = busy_chain(folder.path(), 2, 0);
    let (before, snapshot) = (everything(&chain, &key), full(&chain, "evm_snapshot", json!([])));
    let undone: Vec<_> = (2..75).map(|nonce| record(&chain, &key, nonce, 120_000)).collect();
    assert_eq!(full(&chain, "evm_revert", json!([snapshot])), true);
    assert_eq!(full(&chain, "evm_revert", json!([snapshot])), false);
    assert_eq!(full(&chain, "eth_getTransactionReceipt", json!([undone[0]])), Value::Null);
    assert_eq!(everything(&chain, &key), before);
    drop(chain);
    assert_eq!(everything(&DevChain::open(folder.path()).unwrap(), &key), before);
}
