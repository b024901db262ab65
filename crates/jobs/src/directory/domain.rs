//! Whether a domain vouches for a provider: by a `did:web` document, or by ERC-8004's well-known file.

use alloy::primitives::Address;
use holdback_api::Manifest;
use holdback_protocol::text::to_utf8_bytes;
use serde_json::{Value, json};
use url::{Host, Url};

use crate::{Desk, DeskError, Outbound};

const DID_PREFIX: &str = "did:web:";
const DOCUMENT_BYTES_MAX: usize = 256 << 10;

/// Why not, and what to do.
type Refusal = (String, String);

pub(super) struct Domain {
    did: String,
    document: Url,
    /// It was written as a domain, so the standard's file may vouch too.
    is_bare: bool,
}

impl Domain {
    pub fn parse(text: &str) -> Result<Self, String> {
        let name = text.strip_prefix(DID_PREFIX).map_or_else(|| text.replace(':', "%3A"), str::to_owned);
        let mut parts = name.split(':');
        let authority = parts.next().unwrap_or_default().replace("%3A", ":").replace("%3a", ":");
        let mut path: Vec<&str> = parts.collect();
        let is_plain = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.bytes().all(|c| c.is_ascii_alphanumeric() || b"-._:".contains(&c))
        };
        let is_sound = is_plain(&authority) && path.iter().all(|part| is_plain(part));
        path.extend(path.is_empty().then_some(".well-known"));
        let document = Url::parse(&format!("https://{authority}/{}/did.json", path.join("/"))).ok();
        let document = document.filter(|url| is_sound && matches!(url.host(), Some(Host::Domain(_))));
        let document =
            document.ok_or("`domain` must be a name such as example.com, or did:web:example.com")?;
        Ok(Self { did: format!("{DID_PREFIX}{name}"), document, is_bare: !text.starts_with(DID_PREFIX) })
    }

    pub fn host(&self) -> &str {
        self.document.host_str().unwrap_or_default().trim_end_matches('.')
    }
}

impl Desk {
    /// `agent` is one that the registry gives to this provider.
    pub(super) async fn verify_domain(
        &self,
        domain: &Domain,
        manifest: &Manifest,
        agent: Option<u64>,
    ) -> Result<(), Refusal> {
        if let Some((registrar, agent)) = self.registrar().zip(agent).filter(|_| domain.is_bare) {
            let (mut url, wanted) = (domain.document.clone(), registrar.entry(agent));
            url.set_path("/.well-known/agent-registration.json");
            let is_it = |entry: &Value| {
                entry["agentId"] == wanted["agentId"]
                    && same(&entry["agentRegistry"], &wanted["agentRegistry"])
            };
            if self.fetch_document(url).await?.is_ok_and(|file| items(&file["registrations"]).any(is_it)) {
                return Ok(());
            }
        }
        let account = |address: Address| json!(format!("eip155:{}:{address}", self.deployment().chain_id));
        let accounts = [manifest.provider, manifest.owner].map(account);
        let is_it =
            |method: &Value| accounts.iter().any(|account| same(&method["blockchainAccountId"], account));
        let problem = match self.fetch_document(domain.document.clone()).await? {
            Ok(file) if file["id"] != domain.did => "has another `id`",
            Ok(file) if items(&file["verificationMethod"]).any(is_it) => return Ok(()),
            Ok(_) => "names neither the provider nor its owner",
            Err(problem) => problem,
        };
        let method = json!({
            "id": format!("{}#holdback", domain.did),
            "type": "EcdsaSecp256k1RecoveryMethod2020",
            "controller": domain.did,
            "blockchainAccountId": accounts[0],
        });
        let example = json!({"id": domain.did, "verificationMethod": [method]});
        Err((
            format!("{} {problem}", domain.document),
            format!("Serve this there, with no redirect: {example}"),
        ))
    }

    /// The inner error says little, so that a stranger learns nothing of hosts that only this node can reach.
    async fn fetch_document(&self, mut url: Url) -> Result<Result<Value, &'static str>, Refusal> {
        let outbound = self.parts.policy.outbound;
        if outbound == Outbound::Anywhere && url.host_str() == Some("localhost") {
            let _ = url.set_scheme("http");
        }
        let url = outbound.admit(url.as_str()).map_err(|error| match error {
            DeskError::Denied(denial) => (denial.detail, denial.hint),
            other => (other.to_string(), "Check the domain".into()),
        })?;
        let read = async {
            let mut answer =
                outbound.client().ok()?.get(url).send().await.ok().filter(|it| it.status().is_success())?;
            let mut bytes = Vec::new();
            while let Some(chunk) = answer.chunk().await.ok()?.filter(|_| bytes.len() <= DOCUMENT_BYTES_MAX) {
                bytes.extend(chunk);
            }
            Some(bytes)
        };
        Ok(match read.await {
            None => Err("could not be fetched"),
            Some(bytes) if bytes.len() > DOCUMENT_BYTES_MAX => Err("is larger than 256 KiB"),
            Some(bytes) => serde_json::from_slice(&to_utf8_bytes(&bytes)).map_err(|_| "is not JSON"),
        })
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Addresses are written in either case.
fn same(one: &Value, other: &Value) -> bool {
    one.as_str().zip(other.as_str()).is_some_and(|(one, other)| one.eq_ignore_ascii_case(other))
}

#[cfg(test)]
mod tests {
    use super::Domain;

    #[test]
    fn a_name_leads_to_one_document() {
        for (text, did, url) in [
            ("a.test", "did:web:a.test", "https://a.test/.well-known/did.json"),
            ("a.test:8443", "did:web:a.test%3A8443", "https://a.test:8443/.well-known/did.json"),
            (
                "did:web:a.test%3A8443:team:bot",
                "did:web:a.test%3A8443:team:bot",
                "https://a.test:8443/team/bot/did.json",
            ),
        ] {
            let domain = Domain::parse(text).unwrap();
            assert_eq!((&*domain.did, domain.document.as_str(), domain.host()), (did, url, "a.test"));
        }
        for text in [
            "",
            "https://a.test",
            "a.test/b",
            "b.test@a.test",
            "a.test?b",
            "did:web:a.test:..",
            "did:key:z",
            "127.1",
        ] {
            assert!(Domain::parse(text).is_err(), "{text}");
        }
    }
}
