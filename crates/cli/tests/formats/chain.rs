//! An embedded chain that is long enough to have a checkpoint, which a sample node's is not.

use std::fs::{self, File};
use std::path::Path;

use alloy::primitives::Address;
use flate2::Compression;
use flate2::write::GzEncoder;
use holdback_devchain::{Access, DevChain};
use serde_json::{Value, json};

use crate::VERSIONS;
use crate::sample::unpack;
use crate::support::Stage;

pub const ARCHIVE: &str = "long-chain.tar.gz";
const BEFORE: Address = Address::repeat_byte(1);
const AFTER: Address = Address::repeat_byte(2);
const CODE_BYTES: usize = 20_000;

pub fn call(chain: &DevChain, method: &str, params: Value) -> Value {
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    let answer = chain.answer(request.to_string().as_bytes(), Access::Full);
    let mut answer: Value = serde_json::from_slice(&answer).unwrap();
    assert!(answer["error"].is_null(), "{method}: {answer}");
    answer["result"].take()
}

pub fn freeze(archive: &Path) {
    let stage = Stage::empty();
    let chain = DevChain::open(&stage.path("chain")).unwrap();
    call(&chain, "anvil_setBalance", json!([BEFORE, "0x7"]));
    call(&chain, "evm_mine", json!([]));
    while !stage.path("chain/checkpoint").exists() {
        call(&chain, "anvil_setCode", json!([BEFORE, format!("0x{}", "00".repeat(CODE_BYTES))]));
    }
    call(&chain, "anvil_setBalance", json!([AFTER, "0x9"]));
    call(&chain, "evm_mine", json!([]));
    let mut tar = tar::Builder::new(GzEncoder::new(File::create(archive).unwrap(), Compression::best()));
    tar.mode(tar::HeaderMode::Deterministic);
    tar.append_dir_all("chain", stage.path("chain")).unwrap();
    tar.into_inner().unwrap().finish().unwrap();
}

#[test]
fn a_long_chain_is_the_same_with_its_checkpoint_and_without() {
    for version in VERSIONS {
        let stage = unpack(version, ARCHIVE);
        let read = || {
            let chain = DevChain::open(&stage.path("chain")).unwrap();
            let of = |method, account| call(&chain, method, json!([account, "latest"]));
            assert_eq!([of("eth_getBalance", BEFORE), of("eth_getBalance", AFTER)], ["0x7", "0x9"]);
            assert_eq!(of("eth_getCode", BEFORE), format!("0x{}", "00".repeat(CODE_BYTES)));
            assert_eq!(call(&chain, "eth_blockNumber", json!([])), "0x2");
            call(&chain, "eth_getBlockByNumber", json!(["0x1", false]))
        };
        let with_checkpoint = read();
        fs::remove_file(stage.path("chain/checkpoint")).unwrap();
        assert_eq!(read(), with_checkpoint);
    }
}
