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

/// The keys of a `package.json` that start or configure a runner.
const STEERING_KEYS: [&str; 7] = ["scripts", "jest", "vitest", "mocha", "ava", "babel", "config"];

pub(super) fn steers(edit: &Edit<'_>) -> bool {
    static GLOBS: LazyLock<Globs> =
        LazyLock::new(|| Globs::new(&STEERING.map(str::to_owned)).expect("these globs are well formed"));
    if edit.path.rsplit('/').next() == Some("package.json") {
        let settings = |content: Option<&[u8]>| {
            let manifest: serde_json::Value =
                content.and_then(|it| serde_json::from_slice(it).ok()).unwrap_or_default();
            STEERING_KEYS.map(|key| manifest.get(key).cloned())
        };
        if settings(edit.before) != settings(edit.after) {
            return true;
        }
    }
    test_folder_of(edit.path).is_some() || GLOBS.covering(edit.path).is_some()
}
