//! Which changes would steer `cargo test` instead of the code that it tests.

use std::collections::BTreeMap;

use holdback_protocol::paths::folders_above;
use toml::{Table, Value};

use super::layout::{Layout, joined, parent};
use super::messages::PROBE;
use crate::paths::file_name;
use crate::runners::{Edit, Notes};

/// Crates that every test relies on without naming them.
const BUILT_IN_CRATES: [&str; 5] = ["std", "core", "alloc", "test", PROBE];

pub fn steers(edit: &Edit<'_>, notes: &Notes) -> bool {
    let layout = Layout::from_notes(notes);
    let name = file_name(edit.path);
    let is_within = |folder: &str| {
        let mut folders = layout.packages.iter().map(|package| joined(package, folder));
        folders.any(|folder| std::path::Path::new(edit.path).starts_with(folder))
    };
    if edit.path.split('/').any(|name| name == ".cargo")
        || matches!(name, "rust-toolchain" | "rust-toolchain.toml")
        || is_within("target")
        || is_within("tests")
        || folders_above(edit.path).any(|folder| layout.vendored.contains(folder))
    {
        return true;
    }
    let parsed = |content: Option<&[u8]>| str::from_utf8(content?).ok()?.parse::<Table>().ok();
    match (name, parsed(edit.before), parsed(edit.after)) {
        ("Cargo.toml", before, Some(after)) => {
            let holds_tests = layout.packages.contains(parent(edit.path));
            before
                .or(holds_tests.then(Table::new))
                .is_some_and(|before| manifest_steers(&Value::Table(before), &Value::Table(after), &layout))
        }
        _ => false,
    }
}

fn at<'a>(manifest: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('.').try_fold(manifest, |value, key| value.get(key))
}

fn entries(value: Option<&Value>) -> impl Iterator<Item = (&String, &Value)> {
    value.and_then(Value::as_table).into_iter().flatten()
}

fn strings(value: Option<&Value>) -> Vec<&str> {
    value.and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str).collect()
}

fn manifest_steers(before: &Value, after: &Value, layout: &Layout) -> bool {
    let differs = |path: &str| at(before, path) != at(after, path);
    let is_switched_off = |path| differs(path) && at(after, path) == Some(&Value::Boolean(false));
    let drops_a_feature = entries(before.get("features")).any(|(name, enabled)| {
        let kept = strings(after.get("features").and_then(|features| features.get(name)));
        strings(Some(enabled)).iter().any(|name| layout.features.contains(*name) && !kept.contains(name))
    });
    let leaves_members_out = differs("workspace.default-members") && {
        let (all, kept) = (at(before, "workspace.default-members"), at(after, "workspace.default-members"));
        let all = strings(all.or(at(before, "workspace.members")));
        kept.is_some() && all.iter().any(|member| !strings(kept).contains(member))
    };
    ["test", "patch", "replace"].into_iter().any(differs)
        || ["package.autotests", "lib.harness"].into_iter().any(is_switched_off)
        || !layout.units.is_empty() && is_switched_off("lib.test")
        || checks_switched_off(after).iter().any(|check| !checks_switched_off(before).contains(check))
        || drops_a_feature
        || leaves_members_out
        || swaps_a_dependency(before, after)
}

/// The run-time checks that the tests' profiles go without, each as its path in the manifest.
fn checks_switched_off(manifest: &Value) -> Vec<String> {
    let mut tables: Vec<(String, &Value)> = ["profile.dev", "profile.test"]
        .iter()
        .filter_map(|path| Some(((*path).into(), at(manifest, path)?)))
        .collect();
    let mut checks = Vec::new();
    while let Some((path, table)) = tables.pop() {
        for (key, value) in entries(Some(table)) {
            match (key.as_str(), value) {
                ("debug-assertions" | "overflow-checks", Value::Boolean(false)) => {
                    checks.push(format!("{path}.{key}"))
                }
                (_, Value::Table(_)) => tables.push((format!("{path}.{key}"), value)),
                _ => {}
            }
        }
    }
    checks
}

/// Whether a crate that the tests may name now stands for other code than the published one.
fn swaps_a_dependency(before: &Value, after: &Value) -> bool {
    let before = dependencies(before);
    dependencies(after).into_iter().any(|(name, origins)| match before.get(&name) {
        Some(known) => {
            origins.iter().any(|origin| !known.contains(origin)) && known.contains(&Origin::default())
        }
        None => BUILT_IN_CRATES.contains(&name.as_str()),
    })
}

/// A dependency's `path`, `git` and `package`. A crate from the registry has none of them.
type Origin<'a> = [Option<&'a Value>; 3];

fn dependencies(manifest: &Value) -> BTreeMap<String, Vec<Origin<'_>>> {
    let targets = entries(manifest.get("target")).map(|(_, target)| target);
    let mut found: BTreeMap<String, Vec<Origin<'_>>> = BTreeMap::new();
    for holder in targets.chain([manifest]).chain(manifest.get("workspace")) {
        let tables = ["dependencies", "dev-dependencies", "dev_dependencies"].map(|table| holder.get(table));
        for (name, dependency) in tables.into_iter().flat_map(entries) {
            if dependency.get("workspace").is_none() {
                let origin = ["path", "git", "package"].map(|key| dependency.get(key));
                found.entry(name.replace('-', "_")).or_default().push(origin);
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn manifest_change_steers(addition: &str) -> bool {
        let before = "[dev-dependencies]\nproptest = \"1\"\n[package]\nname = \"bill\"\n";
        let after = format!("{before}{addition}");
        let edit =
            Edit { path: "Cargo.toml", before: Some(before.as_bytes()), after: Some(after.as_bytes()) };
        steers(&edit, &Notes::default())
    }

    #[test]
    fn a_manifest_is_left_out_only_for_what_steers_the_tests() {
        for steering in [
            "autotests = false",
            "[[test]]\nname = \"basics\"\nharness = false",
            "[profile.test.package.bill]\noverflow-checks = false",
            "[patch.crates-io]\nproptest = { path = \"mine\" }",
            "[dependencies]\ntest = { path = \"mine\" }",
            "[target.'cfg(unix)'.dev-dependencies]\nproptest = { path = \"mine\" }",
        ] {
            assert!(manifest_change_steers(steering), "{steering}");
        }
        for ordinary in [
            "version = \"2.0.0\"\nbuild = \"build.rs\"",
            "[dependencies]\ncents = { path = \"cents\" }\n[workspace]\nmembers = [\"cents\"]",
            "[profile.release]\nlto = true\n[profile.dev]\nopt-level = 1",
            "[features]\ndefault = [\"fair\"]\nfair = []",
        ] {
            assert!(!manifest_change_steers(ordinary), "{ordinary}");
        }
    }
}
