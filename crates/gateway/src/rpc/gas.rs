//! What a transaction can cost, and what its receipt says that it did.

use alloy::consensus::{Transaction as _, TxEnvelope};
use alloy::eips::Decodable2718;
use alloy::primitives::{B256, U256, hex};
use holdback_protocol::money::Amount;
use holdback_protocol::trajectory::{Deed, Part, Parts};
use serde::Deserialize;
use serde_json::Value;

use crate::json;
use crate::refusal::Refusal;

pub(super) struct Transaction {
    pub hash: B256,
    /// Leaves out a rollup's fee for its data, which no transaction limits.
    pub wei_max: u128,
    gas_price_max: U256,
    blob_wei_max: U256,
}

#[derive(Deserialize)]
struct Response {
    result: Receipt,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Receipt {
    transaction_hash: B256,
    /// Null while a node shows a transaction that is not yet in a block.
    block_number: Option<U256>,
    gas_used: U256,
    effective_gas_price: Option<U256>,
    blob_gas_used: Option<U256>,
    blob_gas_price: Option<U256>,
    l1_fee: Option<U256>,
}

impl Transaction {
    /// From the parameters of `eth_sendRawTransaction`.
    pub fn of(params: &Value) -> Result<Self, Refusal> {
        let raw = params[0].as_str().and_then(|text| hex::decode(text).ok());
        let signed = raw.and_then(|raw| TxEnvelope::decode_2718_exact(&raw).ok()).ok_or_else(|| {
            Refusal::malformed(
                "The transaction is not a signed one of type 0 to 4, so its gas cannot be metered",
            )
        })?;
        let gas_price_max = U256::from(signed.max_fee_per_gas());
        let blob_wei_max = U256::from(signed.blob_gas_used().unwrap_or(0))
            * U256::from(signed.max_fee_per_blob_gas().unwrap_or(0));
        let wei_max = (gas_price_max * U256::from(signed.gas_limit()) + blob_wei_max).saturating_to();
        Ok(Self { hash: *signed.tx_hash(), wei_max, gas_price_max, blob_wei_max })
    }

    /// None unless `response` holds this transaction's receipt.
    pub fn paid(&self, response: &[u8]) -> Option<u128> {
        let receipt = serde_json::from_slice::<Response>(response).ok()?.result;
        let is_its = receipt.transaction_hash == self.hash && receipt.block_number.is_some();
        let gas = receipt.gas_used.saturating_mul(receipt.effective_gas_price.unwrap_or(self.gas_price_max));
        let blobs = receipt.blob_gas_used.zip(receipt.blob_gas_price);
        let blobs = blobs.map_or(self.blob_wei_max, |(used, price)| used.saturating_mul(price));
        let wei = gas.saturating_add(blobs).saturating_add(receipt.l1_fee.unwrap_or_default());
        (is_its && !receipt.gas_used.is_zero()).then(|| wei.saturating_to())
    }

    pub fn deed(&self, response: &[u8]) -> Deed {
        let paid = self.paid(response);
        let wei = Amount::from_units(paid.unwrap_or(self.wei_max));
        Deed::Gas { transaction: self.hash, wei, estimated: paid.is_none() }
    }
}

pub(crate) fn metered_again(parts: &Parts) -> Option<Deed> {
    let request = json::strict(parts.get(&Part::Request)?).ok()?;
    Some(Transaction::of(&request["params"]).ok()?.deed(parts.get(&Part::Response)?))
}
