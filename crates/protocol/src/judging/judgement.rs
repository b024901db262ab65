//! What the judges found, as signed evidence, and where that leaves the work.

use alloy_primitives::{Address, B256, Bytes, eip191_hash_message};
use ed25519_dalek::{Signer, SigningKey};
use serde::{Deserialize, Serialize};

use super::{Answer, Flag, Opinion};
use crate::digest::Digest;
use crate::receipt::{IssuerKey, is_by_key};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Findings {
    pub spec: Digest,
    pub submission: Digest,
    /// Random, so that a review counts for one grading.
    pub salt: Digest,
    /// The screen's methods and models.
    pub screened_by: Vec<String>,
    pub flags: Vec<Flag>,
    /// None if nothing was flagged, or there is no source judge.
    pub source: Option<Opinion>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Judgement {
    pub findings: Findings,
    pub judge: IssuerKey,
    /// The judge's, by Ed25519.
    pub signature: Bytes,
    pub review: Option<Review>,
    /// The verifier's word that no person will come.
    pub is_window_over: bool,
}

/// A person's decision on held work.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Review {
    pub reviewer: Address,
    pub pays: bool,
    /// The verifier, if it signed for a reviewer who decided in the dashboard.
    pub witness: Option<Address>,
    /// The witness's, or else the reviewer's, on [`Findings::review_hash`].
    pub signature: Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// Each completes "The checks passed, and ...".
    Valid(&'static str),
    Invalid(&'static str),
    /// It waits for a person.
    Held,
    /// It is not signed, or not about this work.
    Unsound,
}

impl Findings {
    pub fn signed(self, key: &SigningKey) -> Judgement {
        let signature = key.sign(self.statement("findings").as_bytes()).to_bytes().into();
        Judgement {
            findings: self,
            judge: IssuerKey::of(key),
            signature,
            review: None,
            is_window_over: false,
        }
    }

    /// Such as `cut off, figure missing`.
    pub fn flags_in_words(&self) -> String {
        let words = |flag| serde_json::json!(flag).as_str().unwrap_or_default().replace('_', " ");
        self.flags.iter().map(words).collect::<Vec<_>>().join(", ")
    }

    /// For the work's maker. None if nothing was flagged.
    pub fn told(&self) -> Option<String> {
        let reason = self.source.as_ref().map(|opinion| format!("\n{}", opinion.reason)).unwrap_or_default();
        (!self.flags.is_empty()).then(|| format!("Flagged: {}{reason}", self.flags_in_words()))
    }

    /// What a reviewer's key signs, by EIP-191.
    pub fn review_hash(&self, pays: bool) -> B256 {
        eip191_hash_message(self.statement(if pays { "review pays" } else { "review fails" }))
    }

    fn statement(&self, kind: &str) -> String {
        format!("holdback v1 {kind} {}", Digest::of_json(self))
    }
}

impl Review {
    pub fn is_signed(&self, findings: &Findings) -> bool {
        is_by_key(self.witness.unwrap_or(self.reviewer), findings.review_hash(self.pays), &self.signature)
    }
}

impl Judgement {
    pub fn standing(&self, spec: Digest, submission: Digest) -> Standing {
        let Self { findings, review, is_window_over, .. } = self;
        let is_about_this = (findings.spec, findings.submission) == (spec, submission);
        if !is_about_this || !self.is_signed() || review.iter().any(|review| !review.is_signed(findings)) {
            return Standing::Unsound;
        }
        match (findings.source.as_ref().map(|opinion| opinion.answer), review) {
            _ if findings.flags.is_empty() => Standing::Valid("the screen found nothing"),
            (Some(Answer::Valid), _) => Standing::Valid("a judge found the flagged work valid"),
            (Some(Answer::Down), _) => Standing::Valid("the work was flagged while the judge was down"),
            (_, Some(Review { pays: true, .. })) => Standing::Valid("a person overruled the hold"),
            (_, Some(_)) => Standing::Invalid("a person upheld the hold"),
            _ if !is_window_over => Standing::Held,
            // A flag alone is no finding.
            (None, None) => Standing::Valid("nobody upheld the screen's flag"),
            (Some(Answer::Invalid), None) => Standing::Invalid("a judge found the work invalid"),
            (Some(_), None) => Standing::Invalid("the judge could not be brought to read this work"),
        }
    }

    fn is_signed(&self) -> bool {
        self.judge.signed(self.findings.statement("findings").as_bytes(), &self.signature)
    }
}
