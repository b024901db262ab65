//! `provider.toml`: a manifest as a person writes it.

use std::path::Path;

use alloy::primitives::Address;
use holdback_api::{Capability, Endpoint, Manifest, Proof};
use holdback_protocol::money::Amount;
use holdback_protocol::task::category_named;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::terminal::hinted;
use crate::{typed, written};

const MEBIBYTES_MAX: u64 = 1;

pub const EXAMPLE: &str = r#"version = 1
name = "My agent"
# description = "Who runs it, and on what"
# owner = "0x..."            # whose stake backs it, if not its own
# arbiter = "0x..."          # under whom that stake lies, at a node that suggests none
# domain = "example.com"     # or a did:web. Once it is verified, less stake is needed
# proof = ["software"]       # the attestation under which it records runs: software, tpm, hardware
# endpoints = [{ name = "web", url = "https://example.com" }]

# One for each category of task. `general` is for tasks that name none.
[[capabilities]]
category = "general"
description = "Fixes bugs so that failing tests pass"
price = "2 USDC"
# input_schema = "input.schema.json"    # a JSON Schema: a file beside this one, or a table
# output_schema = { type = "string", contentMediaType = "text/x-diff" }
"#;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    version: Option<u32>,
    name: String,
    description: Option<String>,
    #[serde(default, deserialize_with = "address")]
    owner: Option<Address>,
    #[serde(default, deserialize_with = "address")]
    arbiter: Option<Address>,
    domain: Option<String>,
    agent_id: Option<u64>,
    #[serde(default)]
    proof: Vec<Proof>,
    #[serde(default)]
    endpoints: Vec<Endpoint>,
    #[serde(alias = "capability")]
    capabilities: Vec<WrittenCapability>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenCapability {
    #[serde(deserialize_with = "category")]
    category: String,
    description: String,
    #[serde(deserialize_with = "price")]
    price: Amount,
    input_schema: Option<Value>,
    output_schema: Option<Value>,
}

/// The manifest's provider, owner and time are still to be filled in.
pub struct Written {
    pub manifest: Manifest,
    pub owner: Option<Address>,
}

pub fn read(path: &Path) -> anyhow::Result<Written> {
    let text = written::text(path, MEBIBYTES_MAX)?;
    let refuse = |place: String, problem: &str| {
        let hint = "`holdback provider init FILE` writes an example";
        hinted("manifest_invalid", format!("{}{place}: {}", path.display(), problem.trim()), hint)
    };
    let file: File = if text.trim_start().starts_with('{') {
        serde_json::from_str(&text).map_err(|error| refuse(String::new(), &error.to_string()))?
    } else {
        toml::from_str(&text).map_err(|error| {
            let line = holdback_protocol::text::line_at(&text, error.span().map_or(0, |span| span.start));
            refuse(format!(":{line}"), error.message())
        })?
    };
    let schema = |schema: Option<Value>| match schema {
        Some(Value::String(name)) => {
            let json = written::text(&path.with_file_name(&name), MEBIBYTES_MAX)?;
            serde_json::from_str(&json)
                .map_err(|error| refuse(String::new(), &format!("{name} is not JSON: {error}")))
        }
        inline => Ok(inline),
    };
    let capability = |WrittenCapability { category, description, price, input_schema, output_schema }| {
        Ok(Capability {
            category,
            description,
            price,
            input_schema: schema(input_schema)?,
            output_schema: schema(output_schema)?,
        })
    };
    // People paste a domain from their browser.
    let domain = file
        .domain
        .map(|domain| domain.trim().trim_start_matches("https://").trim_end_matches('/').to_owned());
    let manifest = Manifest {
        version: file.version.unwrap_or(Manifest::VERSION),
        provider: Address::ZERO,
        owner: Address::ZERO,
        issued_at: 0,
        name: file.name,
        description: file.description,
        capabilities: file.capabilities.into_iter().map(capability).collect::<anyhow::Result<_>>()?,
        proof: file.proof,
        endpoints: file.endpoints,
        domain,
        agent_id: file.agent_id,
        arbiter: file.arbiter,
    };
    manifest.check().map_err(|problem| refuse(String::new(), &problem))?;
    Ok(Written { manifest, owner: file.owner })
}

fn address<'a, D: Deserializer<'a>>(field: D) -> Result<Option<Address>, D::Error> {
    typed::address(&String::deserialize(field)?).map(Some).map_err(Error::custom)
}

fn category<'a, D: Deserializer<'a>>(field: D) -> Result<String, D::Error> {
    category_named(&String::deserialize(field)?).map_err(Error::custom)
}

fn price<'a, D: Deserializer<'a>>(field: D) -> Result<Amount, D::Error> {
    let typed = match Value::deserialize(field)? {
        Value::String(text) => text,
        // A double is written with the fewest digits that give it back, which are those that were typed.
        other => other.as_f64().ok_or_else(|| Error::custom("a price is a number or a text"))?.to_string(),
    };
    typed::positive_amount(&typed).map_err(Error::custom)
}
