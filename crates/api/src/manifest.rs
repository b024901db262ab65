//! What a provider says of itself, and signs.

use alloy_primitives::Address;
use holdback_protocol::digest::{Digest, canonical_json};
use holdback_protocol::escrow::{Deployment, Listing};
use holdback_protocol::money::Amount;
use holdback_protocol::receipt::Signature;
use holdback_protocol::task::category_named;
use holdback_protocol::trajectory::Assurance;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::schema;

/// The category of a task that names none.
pub const GENERAL: &str = "general";
/// With its signature, it then fits in a request.
const BYTES_MAX: usize = 48 << 10;
const CAPABILITIES_MAX: usize = 16;
const ENDPOINTS_MAX: usize = 16;
const NAME_CHARACTERS_MAX: usize = 100;
const TEXT_CHARACTERS_MAX: usize = 2000;
const SCHEMA_DEPTH_MAX: usize = 32;
/// RFC 8785 writes every number as a double.
const INTEGER_MAX: u64 = (1 << 53) - 1;

/// It is hashed as it is written here: a field that is null or empty is left out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    #[schema(format = Int64, maximum = 4294967295_u32)]
    pub version: u32,
    #[schema(value_type = schema::Address)]
    pub provider: Address,
    /// Whose stake backs it: the provider, or an owner who has enrolled it.
    #[schema(value_type = schema::Address)]
    pub owner: Address,
    /// In Unix seconds. A node keeps the newest.
    pub issued_at: u64,
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub capabilities: Vec<Capability>,
    /// What it can offer beside work that the node grades.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub proof: Vec<Proof>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub endpoints: Vec<Endpoint>,
    /// A domain or a `did:web` that names this provider.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub domain: Option<String>,
    /// In the node's ERC-8004 identity registry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent_id: Option<u64>,
    /// Under whom the stake lies. It counts only at a node that suggests no arbiter.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<schema::Address>)]
    pub arbiter: Option<Address>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Capability {
    /// As tasks name it. `general` is for those that name none.
    pub category: String,
    pub description: String,
    /// For one job.
    #[schema(value_type = schema::Amount)]
    pub price: Amount,
    /// JSON Schemas of what it takes and gives. They are for buyers to read, and decide no verdict.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input_schema: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Value>,
}

/// The attestation under which it records its runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Proof {
    Software,
    Tpm,
    Hardware,
}

impl From<Assurance> for Proof {
    fn from(assurance: Assurance) -> Self {
        match assurance {
            Assurance::Software => Self::Software,
            Assurance::Tpm => Self::Tpm,
            Assurance::Hardware => Self::Hardware,
        }
    }
}

/// The node connects to none of these.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Endpoint {
    /// Such as `web`, `A2A` or `MCP`.
    pub name: String,
    pub url: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SignedManifest {
    pub manifest: Manifest,
    /// The provider's, on `Listing(address provider,bytes32 manifest,uint64 issuedAt)`.
    #[schema(value_type = schema::Signature)]
    pub signature: Signature,
}

impl Manifest {
    pub const VERSION: u32 = 1;

    /// What its provider signs.
    pub fn signing_hash(&self, deployment: &Deployment) -> alloy_primitives::B256 {
        let manifest = Digest::of_json(self).0.into();
        deployment.signing_hash(&Listing { provider: self.provider, manifest, issuedAt: self.issued_at })
    }

    pub fn capability(&self, category: &str) -> Option<&Capability> {
        self.capabilities.iter().find(|capability| capability.category == category)
    }

    /// What is searched, for one of its capabilities.
    pub fn text_of(&self, Capability { category, description, .. }: &Capability) -> String {
        format!(
            "{description}\n{category}\n{}\n{}",
            self.name,
            self.description.as_deref().unwrap_or_default()
        )
    }

    /// The first rule that it breaks. Check this before it is hashed.
    pub fn check(&self) -> Result<(), String> {
        rule(self.version == Self::VERSION, || format!("`version` must be {}", Self::VERSION))?;
        let is_small = self.issued_at.max(self.agent_id.unwrap_or(0)) <= INTEGER_MAX;
        rule(is_small, || "`issued_at` and `agent_id` must be below 2^53".into())?;
        text("name", &self.name, NAME_CHARACTERS_MAX)?;
        self.description.iter().try_for_each(|it| text("description", it, TEXT_CHARACTERS_MAX))?;
        self.domain.iter().try_for_each(|it| text("domain", it, TEXT_CHARACTERS_MAX))?;
        let is_counted = (1..=CAPABILITIES_MAX).contains(&self.capabilities.len());
        rule(is_counted, || format!("there must be from 1 to {CAPABILITIES_MAX} capabilities"))?;
        for (place, capability) in self.capabilities.iter().enumerate() {
            let is_new = self.capabilities[..place].iter().all(|other| other.category != capability.category);
            let checked =
                rule(is_new, || "an earlier one has its category".into()).and_then(|()| capability.check());
            checked.map_err(|problem| format!("capability {}: {problem}", place + 1))?;
        }
        rule(self.endpoints.len() <= ENDPOINTS_MAX, || format!("there may be {ENDPOINTS_MAX} endpoints"))?;
        for Endpoint { name, url } in &self.endpoints {
            text("endpoints.name", name, NAME_CHARACTERS_MAX).and(text(
                "endpoints.url",
                url,
                TEXT_CHARACTERS_MAX,
            ))?;
            let is_web = ["https://", "http://"].iter().any(|scheme| url.starts_with(scheme));
            rule(is_web, || "an endpoint's `url` must start with https:// or http://".into())?;
        }
        rule(canonical_json(self).len() <= BYTES_MAX, || "it is larger than 48 KiB as JSON".into())
    }
}

impl Capability {
    fn check(&self) -> Result<(), String> {
        rule(category_named(&self.category)? == self.category, || "`category` must be in lower case".into())?;
        text("description", &self.description, TEXT_CHARACTERS_MAX)?;
        let is_priced = self.price > Amount::ZERO && self.price <= Amount::MAX_TYPED;
        rule(is_priced, || format!("`price` must be above zero, and at most {}", Amount::MAX_TYPED))?;
        let is_sound =
            |schema: &Value| (schema.is_object() || schema.is_boolean()) && fits(schema, SCHEMA_DEPTH_MAX);
        rule([&self.input_schema, &self.output_schema].into_iter().flatten().all(is_sound), || {
            format!(
                "a schema must be a JSON object, at most {SCHEMA_DEPTH_MAX} deep, with whole numbers below 2^53"
            )
        })
    }
}

fn fits(value: &Value, depth: usize) -> bool {
    match value {
        Value::Array(items) => depth > 0 && items.iter().all(|item| fits(item, depth - 1)),
        Value::Object(fields) => depth > 0 && fields.values().all(|field| fits(field, depth - 1)),
        Value::Number(number) => {
            number.is_f64() || number.as_i64().is_some_and(|it| it.unsigned_abs() <= INTEGER_MAX)
        }
        _ => true,
    }
}

fn text(name: &str, text: &str, most: usize) -> Result<(), String> {
    rule(!text.trim().is_empty() && text.chars().count() <= most, || {
        format!("`{name}` must have from 1 to {most} characters")
    })
}

fn rule(holds: bool, problem: impl FnOnce() -> String) -> Result<(), String> {
    holds.then_some(()).ok_or_else(problem)
}
