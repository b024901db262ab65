//! What a signed verdict and a ticket's receipt share: a statement that stands alone, in no escrow and no log.

use alloy_primitives::Address;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::statement::STATEMENT_TYPE;
use super::{
    Fault, FaultCode, Issuer, IssuerKey, Refusal, envelope, is_by_key, json, malformed, require_few_patterns,
};
use crate::digest::{Digest, canonical_json};
use crate::escrow::Deployment;
use crate::evidence::EVIDENCE_VERSION;
use crate::spec::{SPEC_VERSION, Spec};

pub(super) trait Standalone: Serialize + DeserializeOwned {
    /// As in `urn:holdback:KIND:vVERSION`.
    const KIND: &str;
    const VERSION: u32;

    fn spec(&self) -> &Spec;

    /// The digests of the task and of the submission.
    fn subjects(&self) -> [Digest; 2];

    fn payload(&self) -> Vec<u8> {
        canonical_json(&self.statement())
    }

    /// With the key that signed it. None if the file is no intact envelope around this kind of statement.
    fn open(file: &[u8]) -> Option<Result<(Self, IssuerKey), Refusal>> {
        let (payload, signer) = envelope::open(file).ok()?;
        let statement = json::parse(&payload).ok()?;
        let version =
            statement["predicateType"].as_str()?.strip_prefix(&format!("urn:holdback:{}:v", Self::KIND))?;
        Some(Self::read(version, &statement["predicate"], &payload).map(|read| (read, signer)))
    }

    fn read(version: &str, predicate: &Value, payload: &[u8]) -> Result<Self, Refusal> {
        let kind = Self::KIND;
        let is_newer =
            |part: &str, known: u32| predicate[part]["version"].as_u64().is_some_and(|it| it > known.into());
        if version != Self::VERSION.to_string()
            || is_newer("spec", SPEC_VERSION)
            || is_newer("evidence", EVIDENCE_VERSION)
        {
            return Err(Refusal::Unsupported(format!(
                "The {kind} is in a format that this program does not read"
            )));
        }
        let read = Self::deserialize(predicate)
            .map_err(|error| malformed(format!("The payload is not shaped as a signed {kind}: {error}")))?;
        if crate::canonical::to_vec(&read.statement()).is_none_or(|ours| ours != payload) {
            return Err(malformed(format!("The payload is not in the one form that a {kind} allows")));
        }
        require_few_patterns(read.spec())?;
        Ok(read)
    }

    fn statement(&self) -> Value {
        let subject = |name: &str, digest: Digest| json!({"name": name, "digest": {"sha256": digest.hex()}});
        let [work, submission] = self.subjects();
        json!({
            "_type": STATEMENT_TYPE,
            "subject": [subject("work", work), subject("submission", submission)],
            "predicateType": format!("urn:holdback:{}:v{}", Self::KIND, Self::VERSION),
            "predicate": self,
        })
    }
}

/// Whether it holds, and what is wrong otherwise.
pub(super) type Check = (bool, FaultCode, &'static str);

pub(super) fn endorsement(
    issuer: &Issuer,
    signer: IssuerKey,
    deployment: &Deployment,
    verifier: Address,
) -> Check {
    let hash = deployment.signing_hash(&signer.endorsement());
    let is_endorsed = issuer.endorsement.as_ref().is_some_and(|it| is_by_key(verifier, hash, it.bytes()));
    let holds = issuer.key == signer && is_endorsed;
    (holds, FaultCode::Signature, "The verifier did not endorse the key that signed this")
}

pub(super) fn require_all(checks: impl IntoIterator<Item = Check>) -> Result<(), Refusal> {
    let broken = checks.into_iter().filter(|(holds, ..)| !holds);
    let faults: Vec<_> = broken.map(|(_, code, text)| Fault::new(code, text)).collect();
    if faults.is_empty() { Ok(()) } else { Err(Refusal::Failed(faults)) }
}
