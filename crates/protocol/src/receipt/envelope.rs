//! The DSSE envelope: a payload and one Ed25519 signature over it.

use aws_lc_rs::signature::{ED25519, UnparsedPublicKey};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use ed25519_dalek::{Signer, SigningKey, VerifyingKey};
use serde_json::{Value, json};

use super::{Fault, FaultCode, IssuerKey, Refusal, malformed, read_json};

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";

pub(super) fn seal(payload: &[u8], key: &SigningKey) -> String {
    let signature = key.sign(&signed_bytes(payload));
    let envelope = json!({
        "payload": STANDARD.encode(payload),
        "payloadType": PAYLOAD_TYPE,
        "signatures": [{ "keyid": IssuerKey::of(key), "sig": STANDARD.encode(signature.to_bytes()) }],
    });
    format!("{envelope:#}\n")
}

/// The payload and the key that signed it.
pub(super) fn open(file: &[u8]) -> Result<(Vec<u8>, IssuerKey), Refusal> {
    let envelope = read_json(file)?;
    let [payload, payload_type, signatures] =
        fields(&envelope, "The envelope", ["payload", "payloadType", "signatures"])?;
    if payload_type != PAYLOAD_TYPE {
        return Err(malformed(format!("`payloadType` is not `{PAYLOAD_TYPE}`")));
    }
    let Some([signature]) = signatures.as_array().map(Vec::as_slice) else {
        return Err(malformed("`signatures` is not a list of one signature"));
    };
    let [key_id, signature] = fields(signature, "The envelope's signature", ["keyid", "sig"])?;
    let key =
        key_id.as_str().and_then(|id| id.parse().ok()).filter(|key: &IssuerKey| *key_id == key.to_string());
    let key =
        key.ok_or_else(|| malformed("`keyid` is not an Ed25519 public key in 64 lower-case hex digits"))?;
    let (payload, signature) = (decode(payload, "payload")?, decode(signature, "sig")?);

    // With a key of small order, one signature fits any payload. The rest is left to AWS-LC, which is faster.
    let is_sound = VerifyingKey::from_bytes(&key.0).is_ok_and(|key| !key.is_weak());
    if !is_sound
        || UnparsedPublicKey::new(&ED25519, key.0).verify(&signed_bytes(&payload), &signature).is_err()
    {
        let message = format!("Key {key} did not sign this payload: the receipt was changed after signing");
        return Err(Fault::new(FaultCode::Signature, message).into());
    }
    Ok((payload, key))
}

/// DSSE's pre-authentication encoding.
fn signed_bytes(payload: &[u8]) -> Vec<u8> {
    [format!("DSSEv1 {} {PAYLOAD_TYPE} {} ", PAYLOAD_TYPE.len(), payload.len()).as_bytes(), payload].concat()
}

/// Exactly these fields: any other would be unsigned text inside a file that verifies.
fn fields<'a, const N: usize>(
    value: &'a Value,
    what: &str,
    names: [&str; N],
) -> Result<[&'a Value; N], Refusal> {
    let object = value.as_object().ok_or_else(|| malformed(format!("{what} is not a JSON object")))?;
    if let Some(missing) = names.iter().find(|name| !object.contains_key(**name)) {
        return Err(malformed(format!("{what} has no `{missing}`")));
    }
    if let Some(extra) = object.keys().find(|key| !names.contains(&key.as_str())) {
        return Err(malformed(format!("{what} has the unknown field `{extra}`")));
    }
    Ok(names.map(|name| &object[name]))
}

/// DSSE allows both base64 alphabets.
fn decode(value: &Value, name: &str) -> Result<Vec<u8>, Refusal> {
    let bytes = value.as_str().and_then(|text| STANDARD.decode(text).or_else(|_| URL_SAFE.decode(text)).ok());
    bytes.ok_or_else(|| malformed(format!("`{name}` is not base64 text")))
}
