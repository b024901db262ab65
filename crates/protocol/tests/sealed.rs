//! Sealed work: who can open it, what damage does, and that another HPKE reads and writes the documented format.

use std::process::Command;

use alloy_primitives::{B256, hex};
use holdback_protocol::sealed::{
    ENVELOPE_BYTES_MAX, Envelope, SealError, SealingKey, SealingSecret, WORK_BYTES_MAX, WRAPPED_KEY_BYTES,
    WorkKey, seal,
};

const JOB: B256 = B256::repeat_byte(0xaa);
const OTHER_JOB: B256 = B256::repeat_byte(0xbb);
const WORK: &[u8] = b"--- a/bill.py\n+++ b/bill.py\n";

/// Verifier, arbiter and buyer.
fn parties() -> [SealingSecret; 3] {
    [1, 2, 3].map(|seed| SealingSecret::from_seed([seed; 32]))
}

fn sealed() -> Envelope {
    let [verifier, arbiter, _] = parties();
    seal(WORK, JOB, &[verifier.public(), arbiter.public()], [9; 32]).unwrap()
}

fn read(bytes: &[u8], job: B256, secret: &SealingSecret) -> Result<Vec<u8>, SealError> {
    let envelope = Envelope::from_bytes(bytes)?;
    envelope.open(job, &envelope.key_for(job, secret)?)
}

#[test]
fn recipients_read_at_once_and_the_buyer_only_with_the_key_of_a_pass() {
    let ([verifier, arbiter, buyer], bytes) = (parties(), sealed().to_bytes());
    assert_eq!(read(&bytes, JOB, &verifier).unwrap(), WORK);
    assert_eq!(read(&bytes, JOB, &arbiter).unwrap(), WORK);
    assert_eq!(read(&bytes, JOB, &buyer), Err(SealError::NotARecipient(buyer.public())));

    let wrapped = sealed().key_for(JOB, &verifier).unwrap().wrap(JOB, &buyer.public(), [8; 32]).unwrap();
    assert_eq!(wrapped.len(), WRAPPED_KEY_BYTES);
    assert_eq!(sealed().open(JOB, &WorkKey::unwrap(&wrapped, JOB, &buyer).unwrap()).unwrap(), WORK);
    assert!(WorkKey::unwrap(&wrapped, JOB, &arbiter).is_err());
    assert!(WorkKey::unwrap(&wrapped, OTHER_JOB, &buyer).is_err());
}

#[test]
fn nothing_opens_for_another_job_purpose_or_attempt() {
    let ([verifier, ..], bytes) = (parties(), sealed().to_bytes());
    let key = sealed().key_for(JOB, &verifier).unwrap();
    assert_eq!(read(&bytes, OTHER_JOB, &verifier), Err(SealError::WrappedKey));
    assert_eq!(sealed().open(OTHER_JOB, &key), Err(SealError::WrongKey));
    assert!(WorkKey::unwrap(&bytes[74..][..WRAPPED_KEY_BYTES], JOB, &verifier).is_err());

    // The same randomness again: a PASS on the second attempt must not open the first.
    let second = seal(b"other work", JOB, &[verifier.public(), parties()[1].public()], [9; 32]).unwrap();
    assert_eq!(second.open(JOB, &key), Err(SealError::WrongKey));
    assert_ne!(second.to_bytes()[74..106], bytes[74..106]);
    assert_ne!(
        seal(WORK, JOB, &[verifier.public()], [1; 32]),
        seal(WORK, JOB, &[verifier.public()], [2; 32])
    );
}

#[test]
fn any_cut_addition_or_changed_byte_is_refused() {
    let ([verifier, _, buyer], bytes) = (parties(), sealed().to_bytes());
    let wrapped = sealed().key_for(JOB, &verifier).unwrap().wrap(JOB, &buyer.public(), [8; 32]).unwrap();
    let damaged = |whole: &[u8]| {
        let changed = |at: usize, mask: u8| [&whole[..at], &[whole[at] ^ mask], &whole[at + 1..]].concat();
        let each = (0..whole.len()).flat_map(|at| [whole[..at].to_vec(), changed(at, 1), changed(at, 0x80)]);
        each.chain([[whole, &[0]].concat()]).collect::<Vec<_>>()
    };
    for bytes in damaged(&bytes) {
        assert!(read(&bytes, JOB, &verifier).is_err(), "{}", hex::encode(bytes));
    }
    for wrapped in damaged(&wrapped) {
        assert!(WorkKey::unwrap(&wrapped, JOB, &buyer).is_err(), "{}", hex::encode(wrapped));
    }
    assert_eq!(Envelope::from_bytes(b"holdback\x02\x01"), Err(SealError::Version(2)));
}

#[test]
fn limits_and_keys_of_low_order_are_refused() {
    let key = parties()[0].public();
    assert_eq!(seal(&vec![0; WORK_BYTES_MAX + 1], JOB, &[key], [0; 32]), Err(SealError::TooLarge));
    let mut huge = sealed().to_bytes();
    huge.resize(ENVELOPE_BYTES_MAX + 1, 0);
    assert_eq!(Envelope::from_bytes(&huge), Err(SealError::TooLarge));
    for count in [0, 17, 257] {
        assert_eq!(seal(WORK, JOB, &vec![key; count], [0; 32]), Err(SealError::Recipients));
    }
    assert_eq!(
        read(&seal(b"", JOB, &[key; 16], [0; 32]).unwrap().to_bytes(), JOB, &parties()[0]).unwrap(),
        b""
    );

    let order_eight = hex!("e0eb7a7c3b41b8ae1656e3faf19fc46ada098deb9c32b1fd866205165f49b800");
    for weak in [[0; 32], B256::right_padding_from(&[1]).0, order_eight].map(SealingKey) {
        assert!(!weak.is_usable());
        assert_eq!(seal(WORK, JOB, &[key, weak], [0; 32]), Err(SealError::UnusableKey(weak)));
    }
    assert!(key.is_usable());
}

#[test]
fn a_key_is_written_with_0x_and_derived_as_in_rfc_9180() {
    // Appendix A.2.1: ikmR and pkRm.
    let seed = hex!("1ac01f181fdf9f352797655161c58b75c656a6cc2716dcb66372da835542e1df");
    let text = "0x4310ee97d88cc1f088a5576c77ab0cf5c3ac797f3d95139c6c84b5429c59662a";
    let key = SealingSecret::from_seed(seed).public();
    assert_eq!(serde_json::to_value(key).unwrap(), text);
    assert_eq!(serde_json::from_value::<SealingKey>(text.into()).unwrap(), key);
    for wrong in [&text[2..], &text[..64], "0x", "é"] {
        assert!(wrong.parse::<SealingKey>().is_err());
    }
}

/// Follows `docs/delivery.md`: opens our envelope as its verifier and as its buyer, then seals a reply.
const PEER: &str = r#"
import hashlib, hmac, os, sys
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

def derive(seed):
    label = b"HPKE-v1KEM\x00\x20"
    secret = hmac.digest(b"", label + b"dkp_prk" + seed, "sha256")
    return X25519PrivateKey.from_private_bytes(hmac.digest(secret, b"\x00\x20" + label + b"sk\x01", "sha256"))

job, envelope, wrapped = map(bytes.fromhex, sys.argv[1:])
verifier, buyer = derive(bytes([1] * 32)), derive(bytes([3] * 32))
suite = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.CHACHA20_POLY1305)
grading, buying = b"holdback v1 key for grading" + job, b"holdback v1 key for the buyer" + job
commit = lambda key: hashlib.sha256(b"holdback v1 key commitment" + job + key).digest()

end = 42 + 112 * envelope[9]
key = suite.decrypt(envelope[74:154], verifier, grading)
assert key == suite.decrypt(wrapped, buyer, buying) and commit(key) == envelope[10:42]
work = ChaCha20Poly1305(key).decrypt(bytes(12), envelope[end:], envelope[:end])

key, public = os.urandom(32), verifier.public_key()
header = b"holdback\x01\x01" + commit(key) + public.public_bytes_raw() + suite.encrypt(key, public, grading)
print((header + ChaCha20Poly1305(key).encrypt(bytes(12), b"read: " + work, header)).hex())
print(suite.encrypt(key, buyer.public_key(), buying).hex())
"#;

#[test]
fn pythons_cryptography_opens_ours_and_we_open_its() {
    let [verifier, _, buyer] = parties();
    let wrapped = sealed().key_for(JOB, &verifier).unwrap().wrap(JOB, &buyer.public(), [8; 32]).unwrap();
    let inputs = [JOB.to_vec(), sealed().to_bytes(), wrapped].map(hex::encode);
    let output =
        Command::new("python3").args(["-c", PEER]).args(inputs).output().expect("python3 is on the PATH");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let printed = String::from_utf8(output.stdout).unwrap();
    let lines: Vec<_> = printed.lines().map(|line| hex::decode(line).unwrap()).collect();
    let reply = [b"read: ", WORK].concat();
    assert_eq!(read(&lines[0], JOB, &verifier).unwrap(), reply);
    let key = WorkKey::unwrap(&lines[1], JOB, &buyer).unwrap();
    assert_eq!(Envelope::from_bytes(&lines[0]).unwrap().open(JOB, &key).unwrap(), reply);
}
