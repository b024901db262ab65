//! What steers a runner that we know only by its report or its exit code: files named as tests and runners'
//! settings usually are. A task adds its own with `tests.files`.

use std::sync::LazyLock;

use holdback_protocol::paths::Globs;

use super::Edit;
use crate::ownership::test_folder_of;

const STEERING: [&str; 7] = [
    "**/{test_*.py,*_test.py,conftest.py,sitecustomize.py,usercustomize.py,*.pyc,*.pth,pytest.ini,tox.ini}",
    "**/{*.test.*,*.spec.*,*.snap,jest.config.*,jest.setup.*,vitest.*,vite.config.*,.mocharc*,babel.config.*,.babelrc,.npmrc}",
    "**/{node_modules,__mocks__,__snapshots__,testdata,.cargo,.mvn,gradle}/**",
    "**/{*_test.go,go.work}",
    "**/{*Test.java,*Tests.java,*Test.kt,pom.xml,build.gradle,build.gradle.kts,settings.gradle,settings.gradle.kts}",
    "**/{*_spec.rb,*_test.rb,.rspec,phpunit.xml,phpunit.xml.dist}",
    "**/{*.bats,nextest.toml}",
];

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
    if edit.path.rsplit('/').next() == Some("package.json") {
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
    let is_main_source =
        MAIN_SOURCE.iter().any(|folder| edit.path.contains(folder)) && !edit.path.contains("src/test/");
    let is_plain = |folder: &str| !AMBIGUOUS_FOLDERS.iter().any(|name| folder.ends_with(name));
    let mut test_folders = std::iter::successors(test_folder_of(edit.path), |folder| test_folder_of(folder));
    starts_a_module || !is_main_source && (test_folders.any(is_plain) || GLOBS.covering(edit.path).is_some())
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
