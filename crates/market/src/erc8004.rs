//! ERC-8004's files, each in a `data:` URI, so that reading one needs no server.

use std::time::{Duration, UNIX_EPOCH};

use alloy_primitives::{Address, B256, keccak256};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use holdback_api::{Manifest, Proof};
use holdback_chain::registry::{Opinion, Registries};
use holdback_protocol::digest::canonical_json;
use serde_json::{Value, json};

use crate::Merit;

/// Where the files are meant for.
#[derive(Clone, Copy)]
pub struct Registrar {
    pub registries: Registries,
    pub chain_id: u64,
    pub verifier: Address,
}

impl Registrar {
    /// The entry of `registrations` that names an agent, in its registration file and at its domain.
    pub fn entry(&self, agent: u64) -> Value {
        json!({"agentId": agent, "agentRegistry": self.registries.name(self.chain_id)})
    }

    pub fn registration(&self, manifest: &Manifest, agent: u64) -> String {
        let endpoints = manifest.endpoints.iter().map(|it| json!({"name": it.name, "endpoint": it.url}));
        let did = manifest.domain.iter().filter(|domain| domain.starts_with("did:"));
        let services: Vec<Value> = endpoints
            .chain(did.map(|did| json!({"name": "DID", "endpoint": did, "version": "v1"})))
            .collect();
        let attests = manifest.proof.contains(&Proof::Hardware).then_some("tee-attestation");
        let first = manifest.capabilities.first().map(|capability| &capability.description);
        let file = json!({
            "type": "https://eips.ethereum.org/EIPS/eip-8004#registration-v1",
            "name": manifest.name,
            "description": manifest.description.as_ref().or(first),
            "services": services,
            "x402Support": false,
            "active": true,
            "registrations": [self.entry(agent)],
            "supportedTrust": Vec::from_iter(["reputation", "crypto-economic"].into_iter().chain(attests)),
        });
        inline(&file).0
    }

    /// None for a merit that nobody has validated. The file says nothing that the chain does not show, but the category.
    pub fn opinion(&self, merit: &Merit, agent: u64) -> Option<Opinion> {
        let passed = merit.passed?;
        let time = UNIX_EPOCH + Duration::from_secs(merit.time.min(u32::MAX.into()));
        let (uri, hash) = inline(&json!({
            "agentRegistry": self.registries.name(self.chain_id),
            "agentId": agent,
            "clientAddress": format!("eip155:{}:{}", self.chain_id, self.verifier),
            "createdAt": humantime::format_rfc3339_seconds(time).to_string(),
            "value": Opinion::value_of(passed),
            "valueDecimals": 0,
            "holdback": {"version": 1, "job": merit.job, "provider": merit.provider, "price": merit.price},
        }));
        Some(Opinion { passed, category: merit.category.clone(), uri, hash })
    }
}

/// The URI and hash with which an agent's controller asks for a job to be validated.
pub fn validation_request(job: B256, provider: Address, salt: B256) -> (String, B256) {
    inline(&json!({"holdback": {"version": 1, "job": job, "provider": provider, "salt": salt}}))
}

fn inline(file: &Value) -> (String, B256) {
    let json = canonical_json(file);
    (format!("data:application/json;base64,{}", BASE64_STANDARD.encode(&json)), keccak256(json))
}
