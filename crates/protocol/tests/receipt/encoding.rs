//! Envelopes and payloads that are misshapen, and those that are only saved differently.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use holdback_protocol::digest::canonical_json;
use holdback_protocol::receipt::{self, IssuerKey, Refusal, SigningKey, Verified, verify};
use serde_json::{Value, json};

use crate::parties::{envelope_around, issuer_key, paid, payload_of};
use crate::{assert_fails, changes};

fn sealed() -> String {
    receipt::seal(paid(3), &issuer_key())
}

fn envelope() -> Value {
    serde_json::from_str(&sealed()).unwrap()
}

fn payload() -> String {
    String::from_utf8(payload_of(&sealed())).unwrap()
}

fn with_envelope(change: impl FnOnce(&mut Value)) -> Result<Verified, Refusal> {
    let mut envelope = envelope();
    change(&mut envelope);
    verify(envelope.to_string().as_bytes())
}

fn resigned(payload: impl AsRef<[u8]>) -> Result<Verified, Refusal> {
    verify(envelope_around(payload.as_ref()).as_bytes())
}

fn replacing(old: &str, new: &str) -> Result<Verified, Refusal> {
    assert!(payload().contains(old), "{old}");
    resigned(payload().replacen(old, new, 1))
}

fn with_value(pointer: &str, value: Value) -> Result<Verified, Refusal> {
    let mut statement: Value = serde_json::from_str(&payload()).unwrap();
    *statement.pointer_mut(pointer).unwrap() = value;
    resigned(canonical_json(&statement))
}

#[test]
fn an_envelope_saved_by_another_program_still_verifies() {
    let windows = format!("\u{feff}{}", sealed().replace('\n', "\r\n"));
    let utf16 = |unit: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(unit).collect::<Vec<_>>();
    let compact = envelope().to_string().replace('/', "\\/");
    for file in [windows.as_bytes(), &utf16(u16::to_le_bytes), &utf16(u16::to_be_bytes), compact.as_bytes()] {
        verify(file).unwrap();
    }
    with_envelope(|envelope| envelope["payload"] = URL_SAFE.encode(payload()).into()).unwrap();
    resigned(payload()).unwrap();
}

#[test]
fn a_key_given_twice_fails() {
    assert_fails(replacing(r#""passed":true"#, r#""passed":false,"passed":true"#), "`passed` is given twice");
    assert_fails(replacing(r#""python":"#, r#""pyth\u006fn":"2","python":"#), "`python` is given twice");
    assert_fails(
        verify(sealed().replacen('{', r#"{"payload":"e30=","#, 1).as_bytes()),
        "`payload` is given twice",
    );
}

#[test]
fn a_changed_algorithm_fails() {
    assert_fails(with_value("/predicate/issuer/algorithm", json!("none")), "`none`");
    assert_fails(
        with_envelope(|envelope| envelope["signatures"][0]["alg"] = json!("none")),
        "unknown field `alg`",
    );
    assert_fails(with_envelope(|envelope| envelope["payloadType"] = json!("text/plain")), "`payloadType`");
    assert_fails(with_envelope(|envelope| envelope["signatures"] = json!([])), "one signature");
}

#[test]
fn a_changed_key_id_fails() {
    let with_key_id = |id: Value| with_envelope(|envelope| envelope["signatures"][0]["keyid"] = id);
    assert_fails(
        with_key_id(json!(IssuerKey::of(&SigningKey::from_bytes(&[9; 32])))),
        "did not sign this payload",
    );
    for id in [json!(""), json!(null), json!(IssuerKey::of(&issuer_key()).to_string().to_uppercase())] {
        assert_fails(with_key_id(id), "`keyid`");
    }
}

#[test]
fn a_small_order_key_for_which_any_payload_fits_fails() {
    let identity = [&[1][..], &[0; 31]].concat();
    let signature = json!({ "keyid": alloy_primitives::hex::encode(&identity), "sig": STANDARD.encode([identity, vec![0; 32]].concat()) });
    assert_fails(
        with_envelope(|envelope| envelope["signatures"][0] = signature),
        "did not sign this payload",
    );
}

#[test]
fn a_float_or_an_unsafe_integer_fails() {
    for number in ["1.0", "1e0", "1.5", "-0", "18446744073709551616"] {
        assert_fails(replacing(r#""attempts":1"#, &format!(r#""attempts":{number}"#)), "float");
    }
    assert_fails(replacing(r#""price":"5000000""#, r#""price":5.0"#), "float");
    assert_fails(replacing(r#""block":7"#, r#""block":9007199254740992"#), "2^53");
}

#[test]
fn a_list_in_place_of_an_object_fails() {
    assert_fails(verify(format!("[{}]", sealed()).as_bytes()), "not a JSON object");
    assert_fails(
        with_envelope(|envelope| envelope["signatures"][0] = json!(["a", "b"])),
        "not a JSON object",
    );
    assert_fails(resigned(format!("[{}]", payload())), "not an object");
    assert_fails(with_value("/predicate", json!([])), "not shaped as a receipt");
    // serde would read this list as the struct, field by field.
    let pointer = "/predicate/attempt/conclusion/tests";
    assert_fails(with_value(pointer, json!([3, 0, 0])), pointer);
}

#[test]
fn a_payload_in_any_other_spelling_fails() {
    assert_fails(replacing(r#""passed":true"#, r#""passed": true"#), "RFC 8785");
    assert_fails(replacing("Lose no", r"\u004cose no"), "RFC 8785");
    assert_fails(replacing(r#""failed":0,"passed":3"#, r#""passed":3,"failed":0"#), "RFC 8785");
    assert_fails(resigned(payload() + "\n"), "RFC 8785");
    assert_fails(replacing("0xe5e5", "0xE5e5"), "/predicate/deployment/escrow");
    assert_fails(replacing(r#""patch_problem":null,"#, ""), "/patch_problem");
    assert_fails(replacing(r#""job_id""#, r#""extra":1,"job_id""#), "unknown field `extra`");
    assert_fails(with_value("/subject/0/digest/sha256", json!("00")), "subjects");
    assert_fails(with_value("/predicateType", json!("https://slsa.dev/provenance/v1")), "`predicateType`");
}

#[test]
fn a_newer_format_is_not_called_a_forgery() {
    for result in [
        with_value("/predicateType", json!("urn:holdback:receipt:v2")),
        with_value("/predicate/spec/version", json!(2)),
        with_value("/predicate/attempt/evidence/version", json!(2)),
    ] {
        assert!(matches!(result, Err(Refusal::Unsupported(why)) if why.contains("version 2")));
    }
}

#[test]
fn files_beyond_the_limits_are_refused() {
    assert_fails(verify("[".repeat(100_000).as_bytes()), "nested more than");
    assert_fails(resigned("[".repeat(100_000)), "nested more than");
    assert_fails(verify(format!("[{}0]", "0,".repeat(1_000_000)).as_bytes()), "more than 1000000 values");
    let huge = vec![0; receipt::RECEIPT_BYTES_MAX + 1];
    assert!(matches!(verify(&huge), Err(Refusal::Unsupported(why)) if why.contains("64 MiB")));
}

#[test]
fn a_damaged_file_fails() {
    let file = sealed().into_bytes();
    for at in (0..file.len() - 2).step_by(97) {
        assert!(matches!(verify(&file[..at]), Err(Refusal::Failed(_))), "cut at {at}");
        let mut flipped = file.clone();
        flipped[at] ^= 1;
        assert!(matches!(verify(&flipped), Err(Refusal::Failed(_))), "flipped at {at}");
    }
}

/// The fields that no party's signature covers are those that `--rpc-url` checks.
#[test]
fn the_issuer_can_change_no_value_but_where_the_chain_recorded_things() {
    let changes = changes(&serde_json::from_str(&payload()).unwrap(), String::new());
    assert!(changes.len() > 100);
    for (pointer, value) in changes {
        assert_eq!(with_value(&pointer, value).is_ok(), pointer.contains("/included/"), "{pointer}");
    }
}
