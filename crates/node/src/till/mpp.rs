//! MPP's `Payment` scheme, with the `charge` of the `evm` or the `tempo` method. A challenge is kept nowhere: its id proves it ours.

use std::time::{Duration, UNIX_EPOCH};

use alloy::primitives::{B256, Bytes, keccak256};
use aws_lc_rs::{constant_time, hmac};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use holdback_api::Charge;
use holdback_api::x402::Authorization;
use holdback_jobs::{Payment, random_bytes};
use holdback_protocol::digest::canonical_json;
use serde::Deserialize;
use serde_json::json;

use super::{Till, authorized, refused, unpack};
use crate::problem::Answer;

#[derive(Deserialize)]
struct Challenge {
    id: String,
    realm: String,
    method: String,
    intent: String,
    request: String,
    expires: String,
}

#[derive(Deserialize)]
struct Credential {
    challenge: Challenge,
    payload: Payload,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Payload {
    Authorization {
        #[serde(flatten)]
        fields: Authorization,
        signature: Bytes,
    },
    /// The whole of a signed transaction.
    Transaction { signature: Bytes },
}

pub(super) fn problem_type(code: &str) -> String {
    let name = match code {
        "payment_required" => "payment-required",
        "payment_malformed" => "malformed-credential",
        "challenge_invalid" => "invalid-challenge",
        "challenge_expired" => "payment-expired",
        _ => "verification-failed",
    };
    format!("https://paymentauth.org/problems/{name}")
}

impl Till<'_> {
    pub(super) fn mpp_challenge(&self, charge: Charge) -> String {
        let deployment = self.deployment();
        let details = match deployment.takes_authorizations() {
            true => {
                json!({"chainId": deployment.chain_id, "credentialTypes": ["authorization"], "decimals": 6})
            }
            // A client that pushed would have paid before its request was read.
            false => json!({"chainId": deployment.chain_id, "supportedModes": ["pull"]}),
        };
        let request = json!({
            "amount": charge.amount,
            "currency": deployment.token.to_string(),
            "recipient": charge.to.to_string(),
            // The payment's nonce follows from the challenge, so no two may be alike.
            "externalId": hex::encode(&random_bytes()[..16]),
            "methodDetails": details,
        });
        let challenge = Challenge {
            id: String::new(),
            realm: self.host.clone(),
            method: self.method().into(),
            intent: "charge".into(),
            request: BASE64.encode(canonical_json(&request)),
            expires: self.time_in(Charge::SECONDS),
        };
        let (id, Challenge { realm, method, intent, request, expires, .. }) =
            (self.id_of(&challenge), &challenge);
        format!(
            r#"Payment id="{id}", realm="{realm}", method="{method}", intent="{intent}", request="{request}", expires="{expires}""#
        )
    }

    pub(super) fn read_mpp(&self, credential: &str, charge: Charge) -> Answer<Payment> {
        let Credential { challenge, payload } = unpack(credential)?;
        let Challenge { id, realm, expires, .. } = &challenge;
        if constant_time::verify_slices_are_equal(self.id_of(&challenge).as_bytes(), id.as_bytes()).is_err() {
            return Err(refused(
                "challenge_invalid",
                "The credential answers no challenge of this node".into(),
            ));
        } else if *expires < self.time_in(0) {
            return Err(refused("challenge_expired", format!("The challenge expired at {expires}")));
        }
        match (payload, self.deployment().takes_authorizations()) {
            (Payload::Authorization { fields, signature }, true) => {
                // The clients hash a JSON list, and the draft the two texts joined.
                if ![json!([id, realm]).to_string(), format!("{id}{realm}")]
                    .map(keccak256)
                    .contains(&fields.nonce)
                {
                    return Err(refused(
                        "payment_refused",
                        "The payment's nonce is not that of its challenge".into(),
                    ));
                }
                authorized(fields, signature, charge)
            }
            (Payload::Transaction { signature }, false) => Ok(Payment::Transaction {
                signed: signature,
                memo_end: std::array::from_fn(|at| keccak256(id)[at]),
            }),
            _ => Err(refused("payment_refused", "The challenge asked for another type of credential".into())),
        }
    }

    fn method(&self) -> &'static str {
        if self.deployment().takes_authorizations() { "evm" } else { "tempo" }
    }

    pub(super) fn mpp_receipt(&self, transaction: B256) -> (&'static str, String) {
        let receipt = json!({"status": "success", "method": self.method(), "timestamp": self.time_in(0), "reference": transaction});
        ("payment-receipt", BASE64.encode(canonical_json(&receipt)))
    }

    /// The last two places are for a digest and opaque data, which we do not send.
    fn id_of(&self, Challenge { realm, method, intent, request, expires, .. }: &Challenge) -> String {
        let key = hmac::Key::new(hmac::HMAC_SHA256, &self.seller.challenge_key());
        BASE64.encode(hmac::sign(&key, format!("{realm}|{method}|{intent}|{request}|{expires}||").as_bytes()))
    }

    /// RFC 3339 by the chain's clock. Such texts sort as their times do.
    fn time_in(&self, seconds: u64) -> String {
        const YEAR_9999: u64 = 253_370_764_800;
        let time = self.seller.now().min(YEAR_9999) + seconds;
        humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(time)).to_string()
    }
}
