//! x402's `exact` scheme as JSON, for clients and for a facilitator.

use alloy_primitives::{Address, B256, Bytes, U256};
use holdback_protocol::escrow::{Deployment, Transfer};
use holdback_protocol::money::Amount;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Charge;

/// Version 1 knows chains by name alone.
const V1_NAMES: [(u64, &str); 8] = [
    (1, "ethereum"),
    (137, "polygon"),
    (8453, "base"),
    (43113, "avalanche-fuji"),
    (43114, "avalanche"),
    (80002, "polygon-amoy"),
    (84532, "base-sepolia"),
    (11_155_111, "sepolia"),
];

pub fn network(chain_id: u64) -> String {
    format!("eip155:{chain_id}")
}

pub fn network_v1(chain_id: u64) -> String {
    V1_NAMES
        .iter()
        .find(|(id, _)| *id == chain_id)
        .map_or_else(|| network(chain_id), |(_, name)| (*name).into())
}

pub fn requirement(deployment: &Deployment, charge: Charge) -> Value {
    json!({
        "scheme": "exact",
        "network": network(deployment.chain_id),
        "amount": charge.amount,
        "asset": deployment.token.to_string(),
        "payTo": charge.to.to_string(),
        "maxTimeoutSeconds": Charge::SECONDS,
        "extra": {"name": deployment.token_name, "version": deployment.token_version},
    })
}

/// The body of a facilitator's `/verify` and `/settle`.
pub fn for_facilitator(deployment: &Deployment, transfer: &Transfer, to: Address) -> Value {
    let required = requirement(deployment, Charge { to, amount: transfer.value });
    let authorization = json!({
        "from": transfer.from.to_string(),
        "to": to.to_string(),
        "value": transfer.value,
        "validAfter": transfer.valid_after.to_string(),
        "validBefore": transfer.valid_before.to_string(),
        "nonce": transfer.nonce,
    });
    let payload = json!({"signature": transfer.signature, "authorization": authorization});
    json!({
        "x402Version": 2,
        "paymentPayload": {"x402Version": 2, "accepted": required, "payload": payload},
        "paymentRequirements": required,
    })
}

/// EIP-3009's fields, as both x402 and MPP write them.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Authorization {
    from: Address,
    pub to: Address,
    value: U256,
    valid_after: U256,
    valid_before: U256,
    pub nonce: B256,
}

impl Authorization {
    pub fn signed(self, signature: Bytes) -> Transfer {
        let Self { from, value, valid_after, valid_before, nonce, .. } = self;
        Transfer {
            from,
            value: Amount::from_units(value.saturating_to()),
            valid_after,
            valid_before,
            nonce,
            signature,
        }
    }
}
