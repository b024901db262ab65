//! The line that stands for a receipt in the log. Every copy of a step's receipt gives the same one.

use std::fmt;

use alloy_primitives::B256;
use serde_json::{Value, json};

use super::leaf_hash;
use crate::digest::Digest;
use crate::receipt::{Accepted, Attempt, Cause, Inclusion, Receipt, Settlement};

const FORMAT: &str = "holdback-receipt/v1";

/// What the chain shows of a step anyway, and the digest of all that its receipt claims.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry(String);

impl Entry {
    pub fn of(receipt: &Receipt) -> Self {
        let Inclusion { transaction, block, .. } = receipt.settlement.included;
        let claims = Digest::of_json(&claims(receipt));
        Self(format!("{FORMAT} {} {block} {transaction} {claims}", receipt.job_id))
    }

    pub fn leaf_hash(&self) -> B256 {
        leaf_hash(self.as_ref())
    }
}

impl AsRef<[u8]> for Entry {
    fn as_ref(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// Signatures prove claims and are none. Copies leave some out, and one that is read back from the chain may differ.
///
/// Every field is named, so that a new one cannot be forgotten.
fn claims(receipt: &Receipt) -> Value {
    let Receipt { issuer, deployment, job_id: _, terms, spec, consent, acceptance, attempt, settlement } =
        receipt;
    let Settlement { cause, state, attempts_used, payouts, included } = settlement;
    let accepted = |Accepted { message, signature: _, included }: &Accepted| json!({"message": message, "included": included});
    let attempted = |Attempt { submission, source, evidence, conclusion, verdict, included: _ }: &Attempt| {
        // The verdict names the evidence, from which a conclusion follows. Only a copy without it claims more.
        let withheld = || evidence.as_ref().map_or(*conclusion, |it| conclusion.withholding(spec, it));
        json!({
            // The provider's signature stays: it never reaches the chain, so outsiders cannot guess at the rest.
            "submission": submission,
            "source": source,
            "conclusion": (!verdict.message.passed).then(withheld),
            "verdict": verdict.message,
            "included": receipt.verdict_included(),
        })
    };
    json!({
        "issuer": issuer.key,
        "deployment": deployment,
        "terms": terms,
        "spec": spec,
        "agents": consent.agents(),
        "acceptance": acceptance.as_ref().map(accepted),
        "attempt": attempt.as_ref().map(attempted),
        "settlement": {
            "cause": unsigned(cause),
            "state": state,
            "attempts_used": attempts_used,
            "payouts": payouts,
            "included": included,
        },
    })
}

fn unsigned(cause: &Cause) -> Value {
    let mut value = match cause {
        Cause::Approval(_) => json!("approval"),
        Cause::Abandonment(_) => json!("abandonment"),
        other => json!(other),
    };
    let details = value.as_object_mut().into_iter().flat_map(|named| named.values_mut());
    for details in details.filter_map(Value::as_object_mut) {
        details.retain(|name, _| !name.starts_with("signature"));
    }
    value
}
