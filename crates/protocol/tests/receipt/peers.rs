//! Other people's DSSE and RFC 8785 code, run on our receipts. `python3` must have both packages.

use std::io::Write;
use std::process::{Command, Stdio};

use holdback_protocol::receipt;

use crate::parties::{issuer_key, paid};

/// Checks the envelope on standard input, then prints the same payload in an envelope of its own making.
const CHECK_AND_SIGN: &str = r#"
import json, sys
import rfc8785
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from securesystemslib.dsse import Envelope
from securesystemslib.signer import CryptoSigner, SSlibKey

document = json.load(sys.stdin)
keyid = document["signatures"][0]["keyid"]
key = SSlibKey(keyid, "ed25519", "ed25519", {"public": keyid})
envelope = Envelope.from_dict(document)
assert list(envelope.verify([key], 1)) == [keyid]
assert rfc8785.dumps(json.loads(envelope.payload)) == envelope.payload

theirs = Envelope(envelope.payload, envelope.payload_type, {})
theirs.sign(CryptoSigner(Ed25519PrivateKey.from_private_bytes(bytes.fromhex(sys.argv[1])), key))
json.dump(theirs.to_dict(), sys.stdout)
"#;

#[test]
fn securesystemslib_and_rfc8785_accept_our_receipt_and_we_accept_their_envelope() {
    let mut python = Command::new("python3")
        .args(["-c", CHECK_AND_SIGN, &alloy_primitives::hex::encode(issuer_key().to_bytes())])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("python3 is on the PATH");
    let sent = python.stdin.take().unwrap().write_all(receipt::seal(paid(3), &issuer_key()).as_bytes());
    let output = python.wait_with_output().unwrap();

    assert!(output.status.success(), "Python refused it, or lacks `securesystemslib[crypto]` and `rfc8785`");
    sent.unwrap();
    assert_eq!(receipt::verify(&output.stdout).unwrap().receipt, paid(3));
}
