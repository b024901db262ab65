//! The in-toto Statement that carries a receipt.

use std::convert::Infallible;

use alloy_primitives::hex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{RECEIPT_VERSION, Receipt, Refusal, json, malformed};
use crate::canonical;
use crate::evidence::EVIDENCE_VERSION;
use crate::spec::SPEC_VERSION;

pub(super) const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";
const PREDICATE_TYPE_STEM: &str = "urn:holdback:receipt:v";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Statement {
    #[serde(rename = "_type")]
    statement_type: String,
    subject: Vec<Subject>,
    predicate_type: String,
    pub(super) predicate: Receipt,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Subject {
    name: String,
    digest: SubjectDigest,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SubjectDigest {
    sha256: String,
}

impl Statement {
    pub(super) fn about(receipt: Receipt) -> Self {
        Self {
            statement_type: STATEMENT_TYPE.into(),
            subject: subjects(&receipt),
            predicate_type: format!("{PREDICATE_TYPE_STEM}{RECEIPT_VERSION}"),
            predicate: receipt,
        }
    }

    /// Accepts only the bytes that we would write for the same statement, so a payload has one reading.
    pub(super) fn read(payload: &[u8]) -> Result<Self, Refusal> {
        match serde_json::from_slice::<Self>(payload) {
            Ok(statement) if canonical::to_vec(&statement).is_some_and(|ours| ours == payload) => {
                let receipt = &statement.predicate;
                let evidence = receipt.evidence().map(|evidence| evidence.version.into());
                let (statement_type, predicate_type) = (&statement.statement_type, &statement.predicate_type);
                check_types(statement_type, predicate_type, Some(receipt.spec.version.into()), evidence)?;
                Ok(statement)
            }
            read => {
                let Err(refusal) = explain(payload, read);
                Err(refusal)
            }
        }
    }

    pub(super) fn names_its_subjects(&self) -> bool {
        self.subject == subjects(&self.predicate)
    }
}

fn subjects(receipt: &Receipt) -> Vec<Subject> {
    let submission =
        receipt.attempt.as_ref().map(|attempt| ("submission", attempt.submission.message.content));
    let named = [("work", receipt.terms.work)].into_iter().chain(submission);
    named
        .map(|(name, digest)| Subject {
            name: name.into(),
            digest: SubjectDigest { sha256: hex::encode(digest) },
        })
        .collect()
}

/// Finds the most telling reason why a payload is not ours. Versions come before shape: a newer format is not a
/// forgery.
fn explain(payload: &[u8], read: serde_json::Result<Statement>) -> Result<Infallible, Refusal> {
    let value = json::parse(payload)
        .map_err(|error| malformed(format!("The payload is not strict JSON: {error}")))?;
    let text = |key| value[key].as_str().unwrap_or_default();
    let version = |part: &Value| part["version"].as_u64();
    let (spec, evidence) = (&value["predicate"]["spec"], &value["predicate"]["attempt"]["evidence"]);
    check_types(text("_type"), text("predicateType"), version(spec), version(evidence))?;
    let ours = read.and_then(serde_json::to_value);
    let ours = ours.map_err(|error| malformed(format!("The payload is not shaped as a receipt: {error}")))?;
    Err(malformed(match json::first_difference(&value, &ours) {
        Some(path) => format!("The payload's `{path}` is not in the one form that a receipt allows"),
        None => "The payload is not in RFC 8785 form".into(),
    }))
}

fn check_types(
    statement_type: &str,
    predicate_type: &str,
    spec_version: Option<u64>,
    evidence_version: Option<u64>,
) -> Result<(), Refusal> {
    if statement_type != STATEMENT_TYPE {
        return Err(malformed(format!("The payload is not an object with the `_type` {STATEMENT_TYPE}")));
    }
    let digits = predicate_type.strip_prefix(PREDICATE_TYPE_STEM);
    let version = digits.and_then(|digits| digits.parse::<u64>().ok().filter(|n| n.to_string() == digits));
    if version.is_none() {
        return Err(malformed("The statement's `predicateType` is not that of a Holdback receipt"));
    }
    let versions = [
        ("receipt", version, RECEIPT_VERSION),
        ("spec", spec_version, SPEC_VERSION),
        ("evidence", evidence_version, EVIDENCE_VERSION),
    ];
    versions.into_iter().try_for_each(|(what, found, known)| match found {
        Some(found) if found != u64::from(known) => Err(Refusal::Unsupported(format!(
            "The {what} has format version {found}, and this program reads version {known}"
        ))),
        _ => Ok(()),
    })
}
