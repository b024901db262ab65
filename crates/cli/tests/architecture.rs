//! The crate graph is the one that docs/architecture.md shows.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

#[test]
fn a_crate_uses_only_crates_on_lower_floors() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let page = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let floor = |row: &str| -> Option<(String, u8)> {
        let mut cells = row.split('|').skip(1).map(str::trim);
        let floor = cells.next()?.parse().ok()?;
        Some((cells.next()?.trim_matches('`').to_owned(), floor))
    };
    let floors: BTreeMap<String, u8> = page.lines().filter_map(floor).collect();
    let folders: Vec<_> = fs::read_dir(root.join("crates")).unwrap().map(Result::unwrap).collect();
    assert_eq!(folders.len(), floors.len());
    for folder in folders {
        let name = folder.file_name().into_string().unwrap();
        let manifest = fs::read_to_string(folder.path().join("Cargo.toml")).unwrap();
        let shipped =
            manifest.split("\n[").filter(|section| section.starts_with("dependencies]")).flat_map(str::lines);
        for used in shipped.filter_map(|line| line.strip_prefix("holdback-")?.split(['.', ' ']).next()) {
            assert!(floors[used] < floors[&name], "{name} uses {used}");
        }
    }
}

/// The lock file lists every kind of dependency, under its real name, however a manifest spells it.
#[test]
fn nothing_that_grades_or_pays_can_reach_a_model() {
    let lock = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../Cargo.lock")).unwrap();
    let lock: toml::Table = lock.parse().unwrap();
    let mut uses = BTreeMap::<&str, Vec<&str>>::new();
    for package in lock["package"].as_array().unwrap() {
        let used = package.get("dependencies").and_then(|list| list.as_array()).into_iter().flatten();
        let names = used.filter_map(|entry| entry.as_str()?.split(' ').next());
        uses.entry(package["name"].as_str().unwrap()).or_default().extend(names);
    }
    let reaches_judge = |start: &str| {
        let (mut seen, mut pending) = (BTreeSet::new(), uses[start].clone());
        while let Some(name) = pending.pop() {
            if seen.insert(name) {
                pending.extend(&uses[name]);
            }
        }
        seen.contains("holdback-judge")
    };
    assert!(reaches_judge("holdback"));
    for name in ["holdback-jobs", "holdback-grader", "holdback-chain"] {
        assert!(!reaches_judge(name), "{name} can reach a model");
    }
}
