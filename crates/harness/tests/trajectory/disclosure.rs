//! What an extract shows and hides, and who gets the key to the rest.

use std::fs;
use std::path::Path;
use std::process::Command;

use alloy_primitives::{B256, hex};
use holdback_harness::{files, read_body};
use holdback_protocol::digest::Digest;
use holdback_protocol::sealed::{SealingSecret, seal};
use holdback_protocol::trajectory::*;
use rand::SeedableRng;
use rand::rngs::StdRng;
use tempfile::TempDir;

use crate::runs::{any_deed, record, recorder};

fn run(length: usize) -> (TempDir, TrajectoryKey, Extract) {
    let (folder, random) = (TempDir::new().unwrap(), &mut StdRng::seed_from_u64(3));
    let (key, extract) = record(folder.path(), &[], (0..length).map(|_| any_deed(random)));
    (folder, key, extract)
}

fn disclosing(folder: &Path, key: &TrajectoryKey, chosen: &[u64]) -> Extract {
    let body = read_body(&folder.join(files::BODY), key, &[], |step, _| chosen.contains(&step.number));
    body.unwrap().extract.unwrap()
}

#[test]
fn no_file_of_a_run_shows_a_part_without_the_key() {
    let (folder, key, _) = run(20);
    for name in [files::BODY, files::SUMMARY, files::EXTRACT] {
        let text = String::from_utf8_lossy(&fs::read(folder.path().join(name)).unwrap()).into_owned();
        assert!(!text.contains("private") && !text.contains(&hex::encode("private")), "{name}");
    }
    // Twenty steps have three texts between them, so unsalted digests would repeat.
    let mut digests = Vec::new();
    let collect = |step: &Step, _: &Parts| {
        digests.extend(step.parts.values().copied());
        false
    };
    read_body(&folder.path().join(files::BODY), &key, &[], collect).unwrap();
    assert!(digests.len() > 20);
    assert_eq!(digests.iter().collect::<std::collections::BTreeSet<_>>().len(), digests.len());
    let other = TrajectoryKey::from_bytes([1; 32]);
    assert!(read_body(&folder.path().join(files::BODY), &other, &[], |_, _| false).is_err());
}

/// The tree forgets rows every 1,024 steps.
#[test]
fn any_step_of_a_long_run_can_be_shown_with_its_path() {
    let (folder, key, left) = run(2100);
    let chosen = [1, 511, 512, 1023, 1024, 1025, 1500, 2047, 2048, 2100];
    let extract = disclosing(folder.path(), &key, &chosen);
    assert_eq!((extract.check(), &extract.seal), (Ok(()), &left.seal));
    let opened = extract.shown.iter().filter(|shown| !shown.opened.is_empty()).map(|shown| shown.step.number);
    assert_eq!(opened.collect::<Vec<_>>(), chosen);
    assert_eq!(left.shown.iter().map(|shown| shown.step.number).collect::<Vec<_>>(), [0, 2101]);
}

#[test]
fn an_extract_that_contradicts_itself_is_refused_even_if_signed_anew() {
    let (folder, key, _) = run(9);
    let extract = disclosing(folder.path(), &key, &[3, 4]);
    let changes: [fn(&mut Extract); 12] = [
        |it| it.seal.summary.totals.usd = Usd::ZERO,
        |it| it.seal.summary.steps -= 1,
        |it| it.seal.summary.verdict = None,
        |it| it.seal.summary.task = Digest::of(b"another"),
        |it| it.seal.summary.prices = Digest::of(b"cheaper"),
        |it| it.seal.summary.submission = Digest::of(b"another"),
        |it| it.shown.swap(1, 2),
        |it| drop(it.shown.pop()),
        |it| drop(it.shown.remove(0)),
        |it| it.shown[1].step.cost = Usd::from_picos(1),
        |it| it.shown[1].opened.values_mut().for_each(|part| part.bytes = "other".into()),
        |it| it.shown[1].path.reverse(),
    ];
    for (index, change) in changes.iter().enumerate() {
        let mut changed = extract.clone();
        change(&mut changed);
        assert!(changed.check().is_err(), "change {index}");
        changed.seal = changed.seal.summary.seal(&recorder(), Attestation::Software);
        assert!(changed.check().is_err_and(|flaw| flaw != Flaw::Unsigned), "change {index}, signed anew");
    }
}

#[test]
fn other_peoples_libraries_find_the_same_root_and_accept_the_signature() {
    let (folder, key, _) = run(11);
    let extract = disclosing(folder.path(), &key, &(0..13).collect::<Vec<_>>());
    let script = r#"
import hashlib, json, sys, pymerkle, rfc8785
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
extract = json.load(open(sys.argv[1]))
raw = lambda text: bytes.fromhex(text.removeprefix("0x"))
summary, tree = extract["seal"]["summary"], pymerkle.InmemoryTree(algorithm="sha256")
for shown in extract["shown"]:
    tree.append_entry(rfc8785.dumps(shown["step"]))
    for name, part in shown["opened"].items():
        assert shown["step"]["parts"][name][7:] == hashlib.sha256(raw(part["salt"]) + raw(part["bytes"])).hexdigest()
binding = hashlib.sha256(b"holdback trajectory summary 1\n" + rfc8785.dumps(summary)).digest()
Ed25519PublicKey.from_public_bytes(raw(summary["recorder"])).verify(raw(extract["seal"]["signature"]), binding)
print("0x" + tree.get_state().hex(), end="")
"#;
    let file = folder.path().join("all.json");
    fs::write(&file, serde_json::to_vec(&extract).unwrap()).unwrap();
    let python = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../.tools/clients/bin/python");
    let output =
        Command::new(python).args(["-c", script]).arg(file).output().expect("scripts/tools installs it");
    let root = String::from_utf8_lossy(&output.stdout);
    assert_eq!(root, extract.seal.summary.root.to_string(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn the_buyer_gets_the_key_only_with_the_work_and_the_node_never() {
    let (_folder, key, Extract { seal: Seal { summary, .. }, .. }) = run(1);
    let [node, buyer, member] = [1, 2, 3].map(|seed| SealingSecret::from_seed([seed; 32]));
    let job = B256::repeat_byte(9);
    let work_key =
        |work: &[u8]| seal(work, job, &[node.public()], [4; 32]).unwrap().key_for(job, &node).unwrap();
    let (work, other_work) = (work_key(b"patch"), work_key(b"other"));
    let pack = |key| KeyBox::new(key, job, &work, buyer.public(), &[member.public()], [5; 32]).unwrap();
    let keys = pack(&key);
    assert_eq!(keys.open_as_buyer(&summary, job, &work, &buyer).unwrap().to_bytes(), key.to_bytes());
    assert_eq!(keys.open_as_member(&summary, job, &member).unwrap().to_bytes(), key.to_bytes());
    assert!(keys.open_as_buyer(&summary, job, &other_work, &buyer).is_err());
    assert!(keys.open_as_buyer(&summary, job, &work, &node).is_err());
    assert!(keys.open_as_member(&summary, job, &node).is_err());
    let wrong = TrajectoryKey::from_bytes([6; 32]);
    assert!(pack(&wrong).open_as_buyer(&summary, job, &work, &buyer).is_err());
}

#[test]
fn a_cost_is_exact_and_a_long_prompt_has_its_own_rates() {
    let mut rates = crate::runs::opening().prices.models["small"].clone();
    let usage = Usage { input: 1, reasoning: 3, ..Usage::default() };
    assert_eq!(serde_json::to_string(&rates.cost(&usage)).unwrap(), "\"0.00000625\"");
    rates.long_context =
        Some(Box::new(LongContext { above: 10, rates: crate::runs::opening().prices.unknown }));
    let cost = |cached_input| rates.cost(&Usage { input: 4, cached_input, ..Usage::default() }).to_string();
    assert_eq!([cost(6), cost(7)], ["$0.0000025", "$0.00033"]);
    assert!(
        ["\"1.50\"", "\"01\"", "\"1e3\"", "1.5"].iter().all(|it| serde_json::from_str::<Usd>(it).is_err())
    );
}
