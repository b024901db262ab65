//! x402 over HTTP. Version 2 speaks in headers; version 1 takes its challenge from the body.

use alloy::primitives::{Address, B256, Bytes};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use holdback_api::Charge;
use holdback_api::x402::{Authorization, network, network_v1, requirement};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Till, authorized, refused, unpack};
use crate::problem::Answer;

const MIME_TYPE: &str = "application/json";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Version {
    One,
    Two,
}

impl Version {
    pub const ALL: [Self; 2] = [Self::Two, Self::One];

    pub fn header(self) -> &'static str {
        match self {
            Self::One => "x-payment",
            Self::Two => "payment-signature",
        }
    }
}

#[derive(Deserialize)]
struct Payment {
    accepted: Option<Kind>,
    /// Where version 1 has it.
    #[serde(flatten)]
    kind: Option<Kind>,
    payload: Payload,
}

#[derive(Deserialize)]
struct Kind {
    scheme: String,
    network: String,
}

#[derive(Deserialize)]
struct Payload {
    signature: Bytes,
    authorization: Authorization,
}

impl Till<'_> {
    pub(super) fn x402_challenge(&self, charge: Charge, error: &str) -> String {
        let resource = json!({"url": self.url, "description": self.description, "mimeType": MIME_TYPE});
        let accepts = [requirement(self.deployment(), charge)];
        BASE64_STANDARD.encode(
            json!({"x402Version": 2, "error": error, "resource": resource, "accepts": accepts}).to_string(),
        )
    }

    pub(super) fn x402_body(&self, charge: Charge, error: &str) -> Value {
        let mut required = requirement(self.deployment(), charge);
        required["maxAmountRequired"] = required.as_object_mut().and_then(|it| it.remove("amount")).into();
        required["network"] = self.network(Version::One).into();
        (required["resource"], required["description"]) = (self.url.clone().into(), self.description.into());
        required["mimeType"] = MIME_TYPE.into();
        json!({"x402Version": 1, "error": error, "accepts": [required]})
    }

    pub(super) fn read_x402(
        &self,
        version: Version,
        header: &str,
        charge: Charge,
    ) -> Answer<holdback_jobs::Payment> {
        let Payment { accepted, kind, payload: Payload { signature, authorization } } = unpack(header)?;
        let ours = self.network(version);
        if !accepted.or(kind).is_some_and(|kind| kind.scheme == "exact" && kind.network == ours) {
            return Err(refused(
                "payment_refused",
                format!("This node takes the scheme `exact` on `{ours}`"),
            ));
        }
        authorized(authorization, signature, charge)
    }

    pub(super) fn x402_receipt(
        &self,
        version: Version,
        payer: Address,
        transaction: B256,
    ) -> (&'static str, String) {
        let settled = json!({"success": true, "payer": payer.to_string(), "transaction": transaction, "network": self.network(version)});
        let name = if version == Version::One { "x-payment-response" } else { "payment-response" };
        (name, BASE64_STANDARD.encode(settled.to_string()))
    }

    fn network(&self, version: Version) -> String {
        let name = if version == Version::One { network_v1 } else { network };
        name(self.deployment().chain_id)
    }
}
