//! Receipts that must verify, and receipts that must not, whoever signed them.

mod cases;
mod composites;
mod contradictions;
mod encoding;
mod endings;
mod logged;
mod parties;
mod peers;
mod prepaid;
mod recorded;
mod trees;
mod withheld;

use holdback_protocol::evidence::Evidence;
use holdback_protocol::receipt::{self, Attempt, Receipt, Refusal, Verified};
use serde_json::{Value, json};

fn check(receipt: Receipt) -> Result<Verified, Refusal> {
    receipt::verify(receipt::seal(receipt, &parties::issuer_key()).as_bytes())
}

#[track_caller]
fn assert_fails(result: Result<Verified, Refusal>, naming: &str) {
    match result {
        Err(refusal @ Refusal::Failed(_)) => {
            assert!(refusal.to_string().contains(naming), "`{naming}` is not in: {refusal}");
        }
        Err(refusal) => panic!("expected a failure naming `{naming}`, but could not check: {refusal}"),
        Ok(_) => panic!("expected a failure naming `{naming}`, but it verified"),
    }
}

fn evidence_of(attempt: &mut Attempt) -> &mut Evidence {
    attempt.evidence.as_mut().unwrap()
}

/// Changes the attempt as a verifier could that holds both its keys: the verdict is signed anew.
fn with_attempt(mut receipt: Receipt, change: impl FnOnce(&mut Attempt)) -> Receipt {
    let attempt = receipt.attempt.as_mut().unwrap();
    change(attempt);
    attempt.verdict.message.evidence = evidence_of(attempt).digest().0.into();
    attempt.verdict = parties::VERIFIER.sign(attempt.verdict.message.clone());
    receipt
}

/// The JSON pointer of each value that holds no others, with another value for it.
fn changes(value: &Value, pointer: String) -> Vec<(String, Value)> {
    let below = |key: &dyn std::fmt::Display, inner| changes(inner, format!("{pointer}/{key}"));
    match value {
        Value::Object(fields) => fields.iter().flat_map(|(name, inner)| below(name, inner)).collect(),
        Value::Array(items) => {
            items.iter().enumerate().flat_map(|(index, inner)| below(&index, inner)).collect()
        }
        Value::Number(number) => vec![(pointer, json!(number.as_u64().unwrap() ^ 1))],
        Value::Bool(truth) => vec![(pointer, json!(!truth))],
        Value::String(text) => {
            let other = match text.as_str() {
                "refunded" => "paid".into(),
                "tests_failed" => "tampering".into(),
                "verdict" => "expiry".into(),
                "fail" => "pass".into(),
                _ => format!("{}{}", &text[..text.len().saturating_sub(1)], u8::from(!text.ends_with('1'))),
            };
            vec![(pointer, json!(other))]
        }
        Value::Null => vec![(pointer, json!("x"))],
    }
}
