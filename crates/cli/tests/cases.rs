//! Grades every patch in `cases/`, under every task file beside it. Those in `pass/` must pass and those in
//! `fail/` must fail; one named `CODE--name.patch` must also give that reason.

mod support;

use std::path::Path;
use std::sync::Mutex;

use support::{Stage, cases};

fn names(folder: &Path, ending: &str) -> Vec<String> {
    let entries = std::fs::read_dir(folder).into_iter().flatten();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.ends_with(ending)).collect()
}

/// The wrong verdicts of one case under one task.
fn wrong_verdicts(case: &str, task: &str) -> Vec<String> {
    let (stage, mut wrong) = (Stage::case(case), Vec::new());
    for expected in ["pass", "fail"] {
        let patches = names(&stage.path(expected), ".patch");
        assert!(!patches.is_empty(), "{case} has no patch that must {expected}");
        for patch in patches {
            let result = stage.holdback(&["check", task, &format!("{expected}/{patch}"), "--json"]).verdict();
            let is_for_another_reason =
                patch.split_once("--").is_some_and(|(code, _)| result["reason"]["code"] != code);
            if result["verdict"] != expected || is_for_another_reason {
                wrong.push(format!(
                    "{case}/{task} {expected}/{patch}: {} {}",
                    result["verdict"], result["reason"]
                ));
            }
        }
    }
    wrong
}

#[test]
fn every_verdict_is_right() {
    let folders = names(&cases(), "");
    let tasks: Vec<(&String, String)> = folders
        .iter()
        .flat_map(|case| names(&cases().join(case), ".toml").into_iter().map(move |task| (case, task)))
        .collect();
    assert!(!tasks.is_empty());
    let (pending, wrong) = (Mutex::new(tasks), Mutex::new(Vec::new()));
    let next = || pending.lock().unwrap().pop();
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while let Some((case, task)) = next() {
                    let found = wrong_verdicts(case, &task);
                    wrong.lock().unwrap().extend(found);
                }
            });
        }
    });
    let wrong = wrong.into_inner().unwrap();
    assert!(wrong.is_empty(), "wrong verdicts:\n{}", wrong.join("\n"));
}
