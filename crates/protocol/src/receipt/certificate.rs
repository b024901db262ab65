//! A signed verdict with no job: one grading, in a receipt's kind of envelope.

use alloy_primitives::Address;
use serde::{Deserialize, Serialize};

use super::standalone::{Standalone, endorsement, require_all};
use super::{Conclusion, FaultCode, Issuer, IssuerKey, Refusal, SigningKey, envelope};
use crate::digest::Digest;
use crate::escrow::Deployment;
use crate::evidence::Evidence;
use crate::spec::Spec;
use crate::verdict::{Verdict, decide};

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
    /// What verifying one shows, and what it cannot.
    pub const CHECKED: [&str; 2] = [
        "The envelope is intact, and the verifier endorsed its key",
        "The verdict follows from the evidence",
    ];
    pub const ASSUMED: &str = "The evidence is what grading the submission gives";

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
        Some(Self::open(file)?.and_then(|(read, signer)| read.audited(signer)))
    }

    fn audited(self, signer: IssuerKey) -> Result<(Self, Verdict), Refusal> {
        let verdict = decide(&self.spec, &self.evidence);
        require_all([
            endorsement(&self.issuer, signer, &self.deployment, self.verifier),
            (self.evidence.spec == self.spec.digest(), FaultCode::Binding, "The evidence is of another task"),
            (
                self.conclusion == Conclusion::from(&verdict),
                FaultCode::Verdict,
                "The evidence gives another verdict",
            ),
        ])?;
        Ok((self, verdict))
    }
}

impl Standalone for Certificate {
    const KIND: &str = "verdict";
    const VERSION: u32 = 1;

    fn spec(&self) -> &Spec {
        &self.spec
    }

    fn subjects(&self) -> [Digest; 2] {
        [self.evidence.spec, self.evidence.submission]
    }
}
