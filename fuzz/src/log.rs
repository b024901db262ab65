//! The log's proofs and checkpoints.

use std::sync::LazyLock;

use alloy_primitives::Address;
use holdback_protocol::log::{Checkpoint, Entry, Head, LogKey, Path, Proof, Subtrees};
use holdback_protocol::receipt::Receipt;

use crate::{Target, parties};

pub const TARGET: Target = Target {
    name: "log",
    run,
    seeds,
    words: "\nindex |\nextra AAAA|\n\n|— |\r\n|\u{feff}|\n0\n|4611686018427387904|9223372036854775808|\
        18446744073709551615",
};

/// A receipt, and the proof that it is the third of seven entries.
static LOGGED: LazyLock<(Receipt, Proof)> = LazyLock::new(|| {
    let (receipt, mut tree) = (parties::paid(1), Subtrees::default());
    for index in 0..7 {
        let entry = if index == 2 { Entry::of(&receipt).to_string() } else { index.to_string() };
        tree.push(index, entry.as_bytes()).unwrap();
    }
    let origin = LogKey::of(&receipt).origin(Address::repeat_byte(0xa7));
    let checkpoint = Checkpoint::sign(origin, tree.head(7).unwrap(), &parties::issuer_key());
    let hashes = tree.hashes(&Path::inclusion(2, 7).unwrap()).unwrap();
    (receipt, Proof { index: 2, hashes, checkpoint })
});

fn seeds() -> Vec<Vec<u8>> {
    let (receipt, proof) = &*LOGGED;
    proof.check(receipt).unwrap();
    vec![proof.to_string().into(), proof.checkpoint.to_string().into()]
}

fn run(input: &[u8]) {
    let (receipt, honest) = &*LOGGED;
    let Ok(checkpoint) = Proof::checkpoint_in(input) else { return };
    assert_eq!(Checkpoint::read(checkpoint.to_string().as_bytes()).as_ref(), Ok(&checkpoint));
    let (head, signed) = (checkpoint.head(), honest.checkpoint.head());
    if LogKey::of(receipt).check(&checkpoint).is_ok() {
        assert_eq!((checkpoint.origin(), head), (honest.checkpoint.origin(), signed));
    }
    let Ok(proof) = Proof::read(input) else { return };
    assert_eq!(Proof::read(proof.to_string().as_bytes()).as_ref(), Ok(&proof));

    // Past the signature, as a log's own operator is. A path fits several sizes, so the size is not compared.
    static ENTRY: LazyLock<Entry> = LazyLock::new(|| Entry::of(&LOGGED.0));
    if head.holds(ENTRY.as_ref(), proof.index, &proof.hashes).is_ok() {
        assert_eq!((head.root, &proof.hashes), (signed.root, &honest.hashes));
    }
    let other = Head { size: proof.index, root: ENTRY.leaf_hash() };
    assert_eq!(head.agrees_with(other, &proof.hashes), other.agrees_with(head, &proof.hashes));
}
