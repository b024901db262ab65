//! RFC 6962 trees: Certificate Transparency's vectors, seeded sizes, and another implementation.

use std::process::Command;

use alloy_primitives::{B256, hex};
use holdback_protocol::log::{Head, Path, Subtrees, leaf_hash};
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

const PYTHON: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../.tools/clients/bin/python3");

pub struct Tree(Subtrees);

impl Tree {
    /// Each entry is added to no more than the rows that a store would be asked for.
    pub fn of<E: AsRef<[u8]>>(entries: impl IntoIterator<Item = E>) -> Self {
        let mut tree = Self(Subtrees::default());
        for (index, entry) in (0..).zip(entries) {
            let row = tree.part(&Path::root(index)).push(index, entry.as_ref()).unwrap().to_vec();
            tree.0.0.insert(index, row);
        }
        tree
    }

    fn part(&self, path: &Path) -> Subtrees {
        Subtrees(path.rows().into_iter().map(|row| (row, self.0.0[&row].clone())).collect())
    }

    pub fn head(&self, size: u64) -> Head {
        self.part(&Path::root(size)).head(size).unwrap()
    }

    pub fn inclusion(&self, index: u64, size: u64) -> Vec<B256> {
        let path = Path::inclusion(index, size).unwrap();
        self.part(&path).hashes(&path).unwrap()
    }

    fn consistency(&self, older: u64, newer: u64) -> Vec<B256> {
        let path = Path::consistency(older, newer).unwrap();
        self.part(&path).hashes(&path).unwrap()
    }
}

fn numbered(size: u64) -> Tree {
    Tree::of((0..size).map(|number| number.to_string()))
}

fn joined(hashes: &[B256]) -> String {
    hashes.iter().map(hex::encode).collect::<Vec<_>>().join(" ")
}

#[test]
fn certificate_transparencys_vectors_hold() {
    let entries =
        ["", "00", "10", "2021", "3031", "40414243", "5051525354555657", "606162636465666768696a6b6c6d6e6f"];
    let tree = Tree::of(entries.map(|entry| hex::decode(entry).unwrap()));
    let roots = [
        "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
        "6e340b9cffb37a989ca544e6bb780a2c78901d3fb33738768511a30617afa01d",
        "fac54203e7cc696cf0dfcb42c92a1d9dbaf70ad9e621f4bd8d98662f00e3c125",
        "aeb6bcfe274b70a14fb067a5e5578264db0fa9b51af5e0ba159158f329e06e77",
        "d37ee418976dd95753c1c73862b9398fa2a2cf9b4ff0fdfe8b30cd95209614b7",
        "4e3bbb1f7b478dcfe71fb631631519a3bca12c9aefca1612bfce4c13a86264d4",
        "76e67dadbcdf1e10e1b74ddc608abd2f98dfb16fbce75277b5232a127f2087ef",
        "ddb89be403809e325750d3d263cd78929c2942b7942a34b77e122c9594a74c8c",
        "5dc9da79a70659a9ad559cb701ded9a2ab9d823aad2f4960cfe370eff4604328",
    ];
    assert_eq!(std::array::from_fn(|size| hex::encode(tree.head(size as u64).root)), roots);

    let second = "96a296d224f285c67bee93c30f8a309157f0daa35dc5b87e410b78630a09cfc7";
    let third_and_fourth = "5f083f0a1a33ca076a95279832580db3e0ef4584bdff1f54c8a360f50de3031e";
    let fifth = "bc1a0643b12e4d2d7c77918f44e0f4f79a838b6cf9ec5b5c283e1f4d88599e6b";
    let fifth_and_sixth = "0ebc5d3437fbe2db158b9f126a1d118e308181031d0a949f8dededebc558ef6a";
    let last_two = "ca854ea128ed050b41b35ffc1b87b8eb2bde461e9e3b5596ece6b9d5975a0ae0";
    let last_four = "6b47aaf29ee3c2af9af889bc1fb9254dabd31177f16232dd6aab035ca39bf6e4";
    for (ours, theirs) in [
        (tree.inclusion(0, 1), vec![]),
        (tree.inclusion(2, 3), vec![roots[2]]),
        (tree.inclusion(1, 5), vec![roots[1], third_and_fourth, fifth]),
        (tree.inclusion(0, 8), vec![second, third_and_fourth, last_four]),
        (tree.inclusion(5, 8), vec![fifth, last_two, roots[4]]),
        (tree.consistency(1, 1), vec![]),
        (tree.consistency(1, 8), vec![second, third_and_fourth, last_four]),
        (tree.consistency(2, 5), vec![third_and_fourth, fifth]),
        (tree.consistency(6, 8), vec![fifth_and_sixth, last_two, roots[4]]),
    ] {
        assert_eq!(joined(&ours), theirs.join(" "));
    }
}

/// Each hash changed, each left out, and one more.
fn alterations(proof: &[B256]) -> Vec<Vec<B256>> {
    let around = |at: usize, middle: &[B256]| [&proof[..at], middle, &proof[at + 1..]].concat();
    let each = (0..proof.len()).flat_map(|at| [around(at, &[!proof[at]]), around(at, &[])]);
    each.chain([[proof, &[B256::ZERO]].concat()]).collect()
}

#[test]
fn proofs_hold_at_every_small_size_and_at_seeded_ones_and_no_alteration_does() {
    const LARGEST: u64 = 2100;
    let (tree, mut random) = (numbered(LARGEST), ChaCha8Rng::seed_from_u64(1));
    let small = (1..=20).flat_map(|size| (0..size).map(move |index| (index, size)));
    let seeded = (0..150).map(|_| {
        let size = 1 + random.next_u64() % LARGEST;
        (random.next_u64() % size, size)
    });
    for (index, size) in small.chain([(1023, 1024), (1024, 1025), (1024, 2048)]).chain(seeded) {
        let (entry, head, proof) =
            (index.to_string().into_bytes(), tree.head(size), tree.inclusion(index, size));
        let wrong = |head: Head| Head { root: !head.root, ..head };
        head.holds(&entry, index, &proof).unwrap();
        assert!(alterations(&proof).iter().all(|proof| head.holds(&entry, index, proof).is_err()));
        assert!(
            head.holds(b"other", index, &proof).is_err() && wrong(head).holds(&entry, index, &proof).is_err()
        );
        assert!([index ^ 1, size, u64::MAX].iter().all(|other| head.holds(&entry, *other, &proof).is_err()));

        let (older, proof) = (tree.head(index), tree.consistency(index, size));
        older
            .agrees_with(head, &proof)
            .and(head.agrees_with(older, &proof))
            .and(head.agrees_with(head, &[]))
            .unwrap();
        assert!(alterations(&proof).iter().all(|proof| older.agrees_with(head, proof).is_err()));
        assert!(
            wrong(older).agrees_with(head, &proof).is_err() && head.agrees_with(wrong(head), &[]).is_err()
        );
        assert!(index == 0 || older.agrees_with(wrong(head), &proof).is_err(), "{index} of {size}");
    }
}

#[test]
fn sizes_and_proofs_that_no_tree_has_are_refused() {
    let sizes = [1, 2, 3, 7, (1 << 62) - 1, 1 << 62, (1 << 63) - 1, 1 << 63, u64::MAX];
    let head = |size: u64| Head { size, root: leaf_hash(&size.to_be_bytes()) };
    for (older, newer) in sizes.iter().flat_map(|older| sizes.map(|newer| (*older, newer))) {
        for proof in (0..=64).map(|length| vec![B256::ZERO; length]) {
            assert!(head(newer).holds(b"entry", older, &proof).is_err());
            assert!(older == newer || head(older).agrees_with(head(newer), &proof).is_err());
        }
    }
    assert!(Path::inclusion(3, 3).is_none() && Path::consistency(4, 3).is_none());
}

/// Its paths begin with the entry and its neighbour, and its indexes with 1.
const ROOTS_AND_PATHS: &str = "
import sys
from pymerkle import InmemoryTree

tree = InmemoryTree(algorithm='sha256')
for size in range(1, int(sys.argv[1]) + 1):
    tree.append_entry(str(size - 1).encode())
    for index in (0, size // 3, size - 1):
        path = [it for it in tree.prove_inclusion(index + 1, size).path if it != tree.get_leaf(index + 1)]
        print(' '.join(it.hex() for it in [tree.get_state(size), *path]))
";

#[test]
fn pymerkle_finds_the_same_roots_and_paths() {
    const SIZE: u64 = 270;
    let output = Command::new(PYTHON).args(["-c", ROOTS_AND_PATHS, &SIZE.to_string()]).output();
    let output = output.expect("`scripts/tools` has been run");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let tree = &numbered(SIZE);
    let ours = (1..=SIZE).flat_map(|size| {
        [0, size / 3, size - 1]
            .map(|index| joined(&[vec![tree.head(size).root], tree.inclusion(index, size)].concat()))
    });
    assert_eq!(
        String::from_utf8(output.stdout).unwrap().lines().collect::<Vec<_>>(),
        ours.collect::<Vec<_>>()
    );
}
