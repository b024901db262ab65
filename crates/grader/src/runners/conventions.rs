//! What steers a runner that we know only by its report or its exit code: files named as tests and runners'
//! settings usually are. A task adds its own with `tests.files`.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use holdback_protocol::paths::{Globs, folders_above};
use holdback_protocol::spec::RunnerKind;

use super::Edit;
use crate::ownership::TEST_FOLDERS;
use crate::paths::file_name;

const STEERING: [&str; 7] = [
    "**/{test_*.py,*_test.py,conftest.py,sitecustomize.py,usercustomize.py,*.pyc,*.pth,pytest.ini,tox.ini}",
    "**/{*.test.*,*.spec.*,*.snap,jest.config.*,jest.setup.*,vitest.*,vite.config.*,.mocharc*,babel.config.*,.babelrc,.npmrc}",
    "**/{node_modules,__mocks__,.cargo,.mvn,gradle}/**",
    "**/{*_test.go,go.work}",
    "**/{*Test.java,*Tests.java,*Test.kt,pom.xml,build.gradle,build.gradle.kts,settings.gradle,settings.gradle.kts}",
    "**/{*_spec.rb,*_test.rb,.rspec,phpunit.xml,phpunit.xml.dist}",
    "**/{*.bats,nextest.toml}",
];

const DATA_FOLDERS: [&str; 2] = ["testdata", "__snapshots__"];

/// Maven and Gradle never look for tests here, whatever a package or class is called.
const MAIN_SOURCE: [&str; 4] =
    ["src/main/java/", "src/main/kotlin/", "src/main/scala/", "src/main/resources/"];
/// Below the root, these name a part of the product as often as its tests.
const AMBIGUOUS_FOLDERS: [&str; 3] = ["/testing", "/spec", "/specs"];

/// The keys of a `package.json` that start or configure a runner.
const STEERING_KEYS: [&str; 6] = ["jest", "vitest", "mocha", "ava", "babel", "config"];

pub(super) fn steers(edit: &Edit<'_>) -> bool {
    static GLOBS: LazyLock<Globs> =
        LazyLock::new(|| Globs::new(&STEERING.map(str::to_owned)).expect("these globs are well formed"));
    if file_name(edit.path) == "package.json" {
        let [before, after]: [serde_json::Value; 2] = [edit.before, edit.after]
            .map(|content| content.and_then(|it| serde_json::from_slice(it).ok()).unwrap_or_default());
        // A new script runs only if another names it, or as a hook.
        let is_in_use = |name: &String| {
            !before["scripts"][name].is_null()
                || ["pre", "post", "test"].iter().any(|it| name.starts_with(it))
        };
        let scripts = [&before, &after].into_iter().filter_map(|manifest| manifest["scripts"].as_object());
        let mut scripts = scripts.flat_map(|scripts| scripts.keys()).filter(|name| is_in_use(name));
        if scripts.any(|name| before["scripts"][name] != after["scripts"][name])
            || STEERING_KEYS.iter().any(|key| before[key] != after[key])
        {
            return true;
        }
    }
    // `go test ./...` passes over a folder that becomes a module of its own.
    let starts_a_module = edit.before.is_none() && edit.path.ends_with("/go.mod");
    let is_named = !is_main_source(edit.path) && GLOBS.covering(edit.path).is_some();
    starts_a_module || is_named || tests_folder(edit.path).is_some()
}

/// The folders of tests and their data among `paths`, if `runner` is one that cannot say where its tests lie.
pub(crate) fn tests_folders(runner: RunnerKind, paths: &[String]) -> BTreeSet<String> {
    let is_silent = matches!(runner, RunnerKind::Junit | RunnerKind::ExitCode);
    paths.iter().filter(|_| is_silent).filter_map(|path| tests_folder(path)).map(str::to_owned).collect()
}

/// The outermost one above `path`.
fn tests_folder(path: &str) -> Option<&str> {
    let holds_tests = |folder: &&str| {
        let is_plain = !AMBIGUOUS_FOLDERS.iter().any(|name| folder.ends_with(name));
        let name = file_name(folder);
        (is_plain && TEST_FOLDERS.contains(&name)) || DATA_FOLDERS.contains(&name)
    };
    folders_above(path).find(holds_tests).filter(|_| !is_main_source(path))
}

fn is_main_source(path: &str) -> bool {
    MAIN_SOURCE.iter().any(|folder| path.contains(folder)) && !path.contains("src/test/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn source_is_not_left_out_for_its_name() {
        let addition_steers = |path| steers(&Edit { path, before: None, after: Some(b"") });
        for path in [
            "internal/spec/parse.go",
            "src/testing/fake.js",
            "a/src/main/java/gradle/test/ABTest.java",
            "go.mod",
        ] {
            assert!(!addition_steers(path), "{path}");
        }
        for path in [
            "spec/helper.rb",
            "test/spec/helper.js",
            "a/spec/a_spec.rb",
            "src/test/java/A.java",
            "tip/go.mod",
        ] {
            assert!(addition_steers(path), "{path}");
        }
    }

    #[test]
    fn a_new_script_steers_only_as_a_hook() {
        let change_steers = |scripts: &str| {
            let after = format!(r#"{{"main": "a.js", "scripts": {{{scripts}}}}}"#);
            let before = br#"{"scripts": {"check": "jest"}}"#;
            steers(&Edit { path: "package.json", before: Some(before), after: Some(after.as_bytes()) })
        };
        assert!(!change_steers(r#""check": "jest", "lint": "eslint""#));
        assert!(
            change_steers(r#""check": "jest", "precheck": "true""#) && change_steers(r#""check": "true""#)
        );
    }
}
