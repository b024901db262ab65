//! Requests as bytes, as a server passes them on.

use alloy::consensus::{SignableTransaction, TxEip1559, TxEnvelope};
use alloy::eips::Encodable2718;
use alloy::primitives::{Address, Bytes};
use alloy::signers::SignerSync;
use alloy::signers::local::PrivateKeySigner;
use holdback_devchain::{Access, CHAIN_ID, DevChain};
use serde_json::{Value, json};

pub const SEND: &str = "eth_sendRawTransaction";
pub const CONTRACT: Address = Address::repeat_byte(0xcc);

pub fn request(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })
}

pub fn post(chain: &DevChain, access: Access, body: &Value) -> Value {
    serde_json::from_slice(&chain.answer(body.to_string().as_bytes(), access)).unwrap()
}

/// The result, or the error's message.
pub fn ask(chain: &DevChain, access: Access, method: &str, params: Value) -> Result<Value, String> {
    let mut response = post(chain, access, &request(method, params));
    match response["error"]["message"].as_str() {
        Some(message) => Err(message.into()),
        None => Ok(response["result"].take()),
    }
}

pub fn full(chain: &DevChain, method: &str, params: Value) -> Value {
    ask(chain, Access::Full, method, params).unwrap()
}

pub fn install(chain: &DevChain, code: &[u8]) {
    full(chain, "anvil_setCode", json!([CONTRACT, Bytes::copy_from_slice(code)]));
}

/// A call of [`CONTRACT`].
pub fn transaction(nonce: u64, input: &[u8]) -> TxEip1559 {
    TxEip1559 {
        chain_id: CHAIN_ID,
        nonce,
        gas_limit: 100_000 + 40 * input.len() as u64,
        max_fee_per_gas: 2_000_000_000,
        max_priority_fee_per_gas: 100,
        to: CONTRACT.into(),
        input: Bytes::copy_from_slice(input),
        ..TxEip1559::default()
    }
}

/// The parameters that send `transaction`.
pub fn signed(key: &PrivateKeySigner, transaction: TxEip1559) -> Value {
    let signature = key.sign_hash_sync(&transaction.signature_hash()).unwrap();
    json!([Bytes::from(TxEnvelope::from(transaction.into_signed(signature)).encoded_2718())])
}
