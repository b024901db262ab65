//! Receipts verified per second on one core, beside the bare signature checks that each one needs.
//!
//! `cargo bench -p holdback-protocol --bench receipts`

#[path = "../tests/receipt/parties.rs"]
#[expect(dead_code, reason = "only a paid job's receipt is needed here")]
mod parties;

use std::hint::black_box;
use std::time::{Duration, Instant};

use aws_lc_rs::signature::{ED25519, UnparsedPublicKey};
use ed25519_dalek::Signer;
use holdback_protocol::receipt;
use secp256k1::ecdsa::RecoverableSignature;
use secp256k1::{Message, SecretKey};

/// Consent, submission and verdict.
const PARTY_SIGNATURES: usize = 3;
const ROUNDS: usize = 15;
const ROUND_TIME: Duration = Duration::from_millis(100);

fn main() {
    let key = parties::issuer_key();
    let (public, message) =
        (UnparsedPublicKey::new(&ED25519, key.verifying_key().to_bytes()), Message::from_digest([7; 32]));
    let envelope_signature = key.sign(b"payload").to_bytes();
    let party_signature = RecoverableSignature::sign_ecdsa_recoverable(
        message,
        &SecretKey::from_secret_bytes([1; 32]).unwrap(),
    );
    let bare_signatures = || {
        public.verify(black_box(b"payload"), &envelope_signature).unwrap();
        for _ in 0..PARTY_SIGNATURES {
            black_box(party_signature.recover_ecdsa(black_box(message)).unwrap());
        }
    };

    println!(
        "{:>6} {:>8} {:>11} {:>18} {:>11}",
        "tests", "bytes", "receipts/s", "bare signatures/s", "time ratio"
    );
    for tests in [4, 20, 100, 1000] {
        let file = receipt::seal(parties::paid(tests).without_repeats(), &key);
        let verify = || drop(black_box(receipt::verify(black_box(file.as_bytes())).unwrap()));
        // Taking turns puts both under the same load from the rest of the machine.
        let rounds = (0..ROUNDS).map(|_| (per_second(verify), per_second(bare_signatures)));
        let (ours, bare): (Vec<_>, Vec<_>) = rounds.unzip();
        let (ours, bare) = (median(ours), median(bare));
        println!("{tests:>6} {:>8} {ours:>11.0} {bare:>18.0} {:>11.2}", file.len(), bare / ours);
    }
}

fn per_second(work: impl Fn()) -> f64 {
    let (start, mut count) = (Instant::now(), 0.0);
    while start.elapsed() < ROUND_TIME {
        work();
        count += 1.0;
    }
    count / start.elapsed().as_secs_f64()
}

fn median(mut rates: Vec<f64>) -> f64 {
    rates.sort_by(f64::total_cmp);
    rates[rates.len() / 2]
}
