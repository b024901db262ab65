//! A signed verdict with no job: one grading, in a receipt's kind of envelope.

use alloy_primitives::Address;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::signature::recover;
use super::statement::STATEMENT_TYPE;
use super::{
    Conclusion, Fault, FaultCode, Issuer, RECEIPT_BYTES_MAX, Refusal, SigningKey, envelope, json, malformed,
};
use crate::digest::{Digest, canonical_json};
use crate::escrow::Deployment;
use crate::evidence::{EVIDENCE_VERSION, Evidence};
use crate::spec::{SPEC_VERSION, Spec};
use crate::verdict::{Verdict, decide};

const PREDICATE_TYPE_STEM: &str = "urn:holdback:verdict:v";
const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Certificate {
    pub issuer: Issuer,
    /// It fixes the domain in which the verifier endorsed the issuer.
    pub deployment: Deployment,
    pub verifier: Address,
    /// The digest of the package that the task came in.
    pub package: Digest,
    pub spec: Spec,
    pub evidence: Evidence,
    pub conclusion: Conclusion,
    pub graded_at: u64,
    /// The ERC-8183 job that it decides, as `eip155:CHAIN:CONTRACT/ID`.
    pub decides: Option<String>,
}

impl Certificate {
    /// It signs whatever it is given; only [`Self::verify`] judges.
    pub fn seal(&self, key: &SigningKey) -> String {
        envelope::seal(&self.payload(), key)
    }

    /// That of the envelope's payload.
    pub fn digest(&self) -> Digest {
        Digest::of(&self.payload())
    }

    /// With the verdict that its evidence gives. None if the file is no intact envelope around a signed verdict.
    pub fn verify(file: &[u8]) -> Option<Result<(Self, Verdict), Refusal>> {
        let (payload, signer) =
            envelope::open(Some(file).filter(|it| it.len() <= RECEIPT_BYTES_MAX)?).ok()?;
        let statement = json::parse(&payload).ok()?;
        let version = statement["predicateType"].as_str()?.strip_prefix(PREDICATE_TYPE_STEM)?;
        Some(Self::read(version, &statement["predicate"], &payload).and_then(|read| read.audited(signer)))
    }

    fn read(version: &str, predicate: &Value, payload: &[u8]) -> Result<Self, Refusal> {
        let is_newer =
            |part: &str, known: u32| predicate[part]["version"].as_u64().is_some_and(|it| it > known.into());
        if version != VERSION.to_string()
            || is_newer("spec", SPEC_VERSION)
            || is_newer("evidence", EVIDENCE_VERSION)
        {
            return Err(Refusal::Unsupported(
                "The verdict is in a format that this program does not read".into(),
            ));
        }
        let read = Self::deserialize(predicate)
            .map_err(|error| malformed(format!("The payload is not shaped as a signed verdict: {error}")))?;
        let is_ours = crate::canonical::to_vec(&read.statement()).is_some_and(|ours| ours == payload);
        is_ours
            .then_some(read)
            .ok_or_else(|| malformed("The payload is not in the one form that a verdict allows"))
    }

    fn audited(self, signer: super::IssuerKey) -> Result<(Self, Verdict), Refusal> {
        if self.spec.paths.writable.len() + self.spec.paths.protected.len() > super::audit::PATH_PATTERNS_MAX
        {
            return Err(Refusal::Unsupported("The task has too many path patterns".into()));
        }
        let (verdict, hash) =
            (decide(&self.spec, &self.evidence), self.deployment.signing_hash(&signer.endorsement()));
        let endorser = self.issuer.endorsement.as_ref().and_then(|it| recover(hash, it.bytes()));
        let is_endorsed = self.issuer.key == signer && endorser == Some(self.verifier);
        let checks = [
            (
                is_endorsed,
                FaultCode::Signature,
                "The verifier did not endorse the key that signed this verdict",
            ),
            (self.evidence.spec == self.spec.digest(), FaultCode::Binding, "The evidence is of another task"),
            (
                self.conclusion == Conclusion::from(&verdict),
                FaultCode::Verdict,
                "The evidence gives another verdict",
            ),
        ];
        let faults: Vec<_> = checks
            .iter()
            .filter(|(holds, ..)| !holds)
            .map(|(_, code, text)| Fault::new(*code, *text))
            .collect();
        if faults.is_empty() { Ok((self, verdict)) } else { Err(Refusal::Failed(faults)) }
    }

    fn payload(&self) -> Vec<u8> {
        canonical_json(&self.statement())
    }

    fn statement(&self) -> Value {
        let subject = |name: &str, digest: Digest| json!({"name": name, "digest": {"sha256": digest.hex()}});
        json!({
            "_type": STATEMENT_TYPE,
            "subject": [subject("work", self.evidence.spec), subject("submission", self.evidence.submission)],
            "predicateType": format!("{PREDICATE_TYPE_STEM}{VERSION}"),
            "predicate": self,
        })
    }
}
