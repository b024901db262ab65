//! Which changes would steer `node --test` instead of the code that it tests.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{is_named_as_a_test, is_test, text};
use crate::bench::Bench;
use crate::paths::file_name;
use crate::runners::{Edit, Notes};

/// The names of the package scripts that the command may run.
const SCRIPTS: &str = "node-scripts";
/// Present if the base has no dependency, so that a package which a submission ships can replace none.
const SELF_CONTAINED: &str = "node-self-contained";

pub fn steers(edit: &Edit<'_>, notes: &Notes) -> bool {
    let name = file_name(edit.path);
    let holds_a_test = |content: &[u8]| is_test(edit.path, &String::from_utf8_lossy(content));
    let parsed = |content: Option<&[u8]>| {
        let content = content.unwrap_or_default();
        serde_json::from_slice(content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(content))
            .unwrap_or(Value::Null)
    };
    match name {
        ".npmrc" | ".yarnrc" | ".yarnrc.yml" | ".pnpmfile.cjs" | "node.config.json" => true,
        _ if edit.path.split('/').any(|name| name == "node_modules") => !is_shipped_package(edit, notes),
        "package.json" => manifest_steers(&parsed(edit.before), &parsed(edit.after), notes),
        _ => edit.before.or(edit.after).is_some_and(holds_a_test),
    }
}

/// npm puts `node_modules/.bin` first on PATH, so names with a dot stay the buyer's.
fn is_shipped_package(edit: &Edit<'_>, notes: &Notes) -> bool {
    notes.lists.contains_key(SELF_CONTAINED)
        && notes.installed.is_empty()
        && edit.before.is_none()
        && edit.path.strip_prefix("node_modules/").is_some_and(|rest| !rest.starts_with('.'))
}

fn manifest_steers(before: &Value, after: &Value, notes: &Notes) -> bool {
    let mut scripts = notes.list(SCRIPTS).iter();
    let changes_a_script =
        !before.is_null() && scripts.any(|name| before["scripts"][name] != after["scripts"][name]);
    // A package may import itself by name, and that wins over a dependency of the same name.
    let poses_as_a_dependency = after["name"].as_str().is_some_and(|name| {
        before["name"] != name
            && ["dependencies", "devDependencies"].iter().any(|list| !before[list][name].is_null())
    });
    let is_the_buyers = |target: &str| {
        !target.starts_with("./") || is_named_as_a_test(target) || target.starts_with("./test")
    };
    let redirects_an_import = before["imports"].as_object().into_iter().flatten().any(|(name, target)| {
        after["imports"][name] != *target
            && !after["imports"][name].is_null()
            && target.as_str().is_some_and(is_the_buyers)
    });
    changes_a_script || poses_as_a_dependency || redirects_an_import
}

/// Notes the scripts that the command names, those that they name in turn, and the hooks around each.
pub fn learn(bench: &Bench<'_>, notes: &mut Notes) {
    let manifest: Value = serde_json::from_str(&text(bench, "package.json")).unwrap_or_default();
    let mut lines = vec![bench.tests.command.join(" ")];
    let mut scripts = BTreeSet::new();
    while let Some(line) = lines.pop() {
        let words: Vec<&str> = line.split([' ', ';', '&', '|', '"', '\'', '=']).collect();
        let runs_scripts = |word: &&str| {
            ["npm", "yarn", "pnpm", "--run", "run-s", "run-p", "npm-run-all"]
                .iter()
                .any(|tool| word.ends_with(tool))
        };
        for word in words.iter().skip_while(|word| !runs_scripts(word)).skip(1) {
            let word = if *word == "t" { "test" } else { word };
            for name in [format!("pre{word}"), word.to_owned(), format!("post{word}")] {
                let body = manifest["scripts"][&name].as_str().map(String::from);
                if scripts.insert(name) {
                    lines.extend(body);
                }
            }
        }
    }
    notes.lists.insert(SCRIPTS.into(), scripts);
    let names_dependencies = ["dependencies", "devDependencies"].iter().any(|list| !manifest[list].is_null());
    if !names_dependencies
        && !bench.tests.env.contains_key("NODE_PATH")
        && bench.list("node_modules").is_empty()
    {
        notes.lists.insert(SELF_CONTAINED.into(), BTreeSet::new());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn addition_steers(path: &str, content: &str) -> bool {
        steers(&Edit { path, before: None, after: Some(content.as_bytes()) }, &Notes::default())
    }

    #[test]
    fn a_module_is_no_test_just_because_of_its_name() {
        assert!(addition_steers("src/bill.test.js", "require('node:test')"));
        assert!(addition_steers("src/test-bill.mjs", "import test from \"node:test\""));
        assert!(!addition_steers("src/test-amounts.js", "exports.isWhole = Number.isInteger"));
        assert!(addition_steers("src/node_modules/chai/index.js", ""));
    }

    #[test]
    fn a_manifest_is_left_out_only_for_what_steers_the_tests() {
        let before = serde_json::json!({
            "name": "bill",
            "scripts": {"test": "node --test"},
            "imports": {"#check": "./test/check.js", "#round": "./src/round.js"},
            "devDependencies": {"chai": "5"},
        });
        let scripts = ["pretest", "test"].map(String::from).into();
        let notes = Notes { lists: [(SCRIPTS.to_owned(), scripts)].into(), ..Notes::default() };
        let change_steers = |path: &[&str], value: &str| {
            let mut after = before.clone();
            *path.iter().fold(&mut after, |value, key| &mut value[*key]) = value.into();
            manifest_steers(&before, &after, &notes)
        };
        assert!(change_steers(&["scripts", "pretest"], "true") && change_steers(&["name"], "chai"));
        assert!(change_steers(&["imports", "#check"], "./src/check.js"));
        assert!(!change_steers(&["scripts", "lint"], "eslint") && !change_steers(&["version"], "2.0.0"));
        assert!(!change_steers(&["imports", "#round"], "./src/cents.js"));
    }
}
