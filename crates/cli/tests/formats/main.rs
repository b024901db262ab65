//! What a release stored or signed opens in every later one. `README.md` lists the formats.

mod chain;
mod files;
mod node;
mod questions;
mod sample;
#[path = "../support/mod.rs"]
mod support;

use std::process::Command;
use std::time::Duration;

use alloy::transports::http::reqwest::Method;
use serde_json::Map;

use crate::questions::{Answers, Phase};
use crate::sample::{Sample, folder_of};

/// Oldest first. Each has a folder here.
const VERSIONS: [&str; 1] = ["v1"];

fn ask_all(phase: Phase) {
    for version in VERSIONS {
        let wrong = questions::ask(&Sample::unpack(version), phase, &mut Answers::frozen(version));
        assert!(wrong.is_empty(), "{version}:\n{}", wrong.join("\n"));
    }
}

#[test]
fn receipts_trajectories_keys_and_saved_evidence_open_with_no_node() {
    ask_all(Phase::Offline);
}

#[test]
fn a_node_has_all_that_it_had_when_it_stopped_and_its_users_carry_on() {
    ask_all(Phase::Stopped);
}

#[test]
fn a_backup_is_restored_with_the_same_books_and_receipts() {
    ask_all(Phase::Restored);
}

#[test]
fn blobs_and_chain_alone_give_the_same_books_and_receipts() {
    ask_all(Phase::Rebuilt);
}

#[test]
fn a_node_that_starts_a_year_later_ends_all_that_was_running() {
    ask_all(Phase::Later);
}

/// In every row, to a name of the same length.
fn rename_field(sample: &Sample, field: &str) {
    let (mut rows, old) = (sample.bytes("data/holdback.db"), format!("\"{field}\""));
    let places: Vec<_> = (0..rows.len()).filter(|at| rows[*at..].starts_with(old.as_bytes())).collect();
    places.iter().for_each(|at| rows[at + 1] = b'_');
    sample.stage.write("data/holdback.db", rows);
}

#[test]
fn a_row_that_only_a_duty_reads_is_counted_when_it_cannot_be_read() {
    let sample = Sample::unpack(VERSIONS[0]);
    rename_field(&sample, "memo_end");
    let mut node = node::Node::resume(&sample);
    let is_counted = (0..600).any(|_| {
        std::thread::sleep(Duration::from_millis(100));
        let metrics = String::from_utf8(node.send(&sample, "anyone", Method::GET, "/metrics").1).unwrap();
        metrics
            .lines()
            .any(|line| line.strip_prefix("holdback_damaged_records_total ").is_some_and(|it| it != "0"))
    });
    assert!(is_counted);
}

/// To the reader, a field that is renamed in the sample is like one that is renamed in the code.
#[test]
fn a_renamed_field_and_an_unknown_version_are_noticed() {
    let sample = Sample::unpack(VERSIONS[0]);
    rename_field(&sample, "is_parked");
    let audit = sample.run("operator", "node audit --data data", None);
    assert!(audit.code != Some(0) && audit.stdout.contains("is_parked"), "{audit:?}");

    sample.stage.edit("settings/examples.jsonl", "{", "{\"version\": 2, ");
    let refused = sample.run("anyone", "calibrate settings/examples.jsonl", None);
    assert!(refused.code == Some(2) && refused.stdout.contains("another `version`"), "{refused:?}");
}

/// It makes only the files that the newest version lacks.
#[test]
#[ignore = "it writes a new version's samples"]
fn freeze() {
    let version = VERSIONS[VERSIONS.len() - 1];
    let folder = folder_of(version);
    if !folder.join(sample::ARCHIVE).exists() {
        let mut script = Command::new(folder.with_file_name("make").join("samples"));
        support::run(script.arg(env!("CARGO_BIN_EXE_holdback")).arg(&folder));
    }
    if !folder.join(chain::ARCHIVE).exists() {
        chain::freeze(&folder.join(chain::ARCHIVE));
    }
    if !folder.join(questions::ANSWERS).exists() {
        let mut answers = Answers { known: Map::new(), is_open: true };
        let wrong = Phase::ALL.map(|phase| questions::ask(&Sample::unpack(version), phase, &mut answers));
        assert!(wrong.iter().all(Vec::is_empty), "{}", wrong.concat().join("\n"));
        answers.freeze(version);
    }
}
