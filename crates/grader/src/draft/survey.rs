//! What a repository's files say about its runner, its source and its dependencies.

use std::collections::BTreeSet;
use std::path::Path;

use holdback_protocol::paths::{folders_above, is_within};

use super::Draft;
use crate::git::Tree;
use crate::paths::file_name;

pub(super) struct Survey {
    pub tree: Tree,
    pub files: BTreeSet<String>,
}

impl Survey {
    fn read(&self, path: &str) -> String {
        let content = self.tree.node(path).ok().flatten().and_then(|node| self.tree.content(&node).ok());
        String::from_utf8_lossy(&content.unwrap_or_default()).into_owned()
    }

    /// A draft that lets a provider change the language's source, its manifests and the docs.
    fn draft(&self, blank: &Draft, command: &[&str], endings: &[&str], manifests: &[&str]) -> Draft {
        let mut writable: BTreeSet<String> = manifests
            .iter()
            .map(|name| (*name).to_owned())
            .filter(|name| self.files.contains(name))
            .collect();
        for file in self.files.iter().filter(|file| !file.starts_with('.')) {
            let ending = file
                .rsplit_once('.')
                .map(|(_, ending)| ending)
                .filter(|it| endings.contains(it) || ["md", "rst"].contains(it));
            writable.extend(ending.map(|ending| match file.split_once('/') {
                Some((folder, _)) => format!("{}/**", globset::escape(folder)),
                None => format!("*.{ending}"),
            }));
        }
        Draft { writable, command: command.iter().map(|word| (*word).to_owned()).collect(), ..blank.clone() }
    }

    pub fn cargo(&self, blank: &Draft) -> Vec<Draft> {
        if !self.files.contains("Cargo.toml") {
            return Vec::new();
        }
        let has_members = self.read("Cargo.toml").contains("members");
        let command = &["cargo", "test", "--offline", "--workspace"][..if has_members { 4 } else { 3 }];
        let plain = self.draft(blank, command, &["rs"], &["Cargo.toml", "Cargo.lock"]);
        vec![plain.clone(), plain.with_setup("cargo fetch")]
    }

    pub fn pytest(&self, blank: &Draft) -> Vec<Draft> {
        let is_test = |file: &&String| {
            let name = file_name(file);
            name.ends_with("_test.py") || (name.starts_with("test_") && name.ends_with(".py"))
        };
        let tests: Vec<&String> = self.files.iter().filter(is_test).collect();
        if tests.is_empty() {
            return Vec::new();
        }
        let mut command = vec!["python3", "-m", "pytest"];
        command.extend(
            ["tests", "test"]
                .into_iter()
                .find(|folder| tests.iter().any(|file| is_within(file, folder)))
                .filter(|folder| {
                    tests.iter().all(|file| {
                        is_within(file, folder) || is_within(file, "examples") || is_within(file, "docs")
                    })
                }),
        );
        let mut plain = self.draft(blank, &command, &["py", "pyi"], &["pyproject.toml", "setup.cfg"]);
        plain.python_path = Some(self.import_roots(&tests).join(":")).filter(|path| !path.is_empty());
        vec![plain.clone(), plain.with_setup(self.pip_install())]
    }

    /// The folders to import from: for each project, which may be one of several, its `src` or `lib`, or itself.
    fn import_roots(&self, tests: &[&String]) -> Vec<String> {
        let has_manifest = |folder: &&str| {
            ["pyproject.toml", "setup.py", "setup.cfg"]
                .iter()
                .any(|name| self.files.contains(&format!("{folder}/{name}")))
        };
        let projects: BTreeSet<&str> =
            tests.iter().map(|test| folders_above(test).rfind(has_manifest).unwrap_or_default()).collect();
        let holds_modules = |folder: &String| {
            !self.files.contains(&format!("{folder}/__init__.py"))
                && self.files.iter().any(|it| is_within(it, folder) && it.ends_with(".py"))
        };
        let root_of = |project: &str| {
            let below = ["src", "lib"].map(|name| Path::new(project).join(name).display().to_string());
            below.into_iter().find(holds_modules).unwrap_or(project.to_owned())
        };
        projects.into_iter().map(root_of).filter(|root| !root.is_empty()).collect()
    }

    /// Installs what the project and its tests need, but not the project: the workspace is to be tested.
    fn pip_install(&self) -> String {
        let project: toml::Table = self.read("pyproject.toml").parse().unwrap_or_default();
        let list = |path: &[&str]| {
            let value = path[1..].iter().fold(project.get(path[0]), |value, key| value?.get(key));
            value
                .and_then(toml::Value::as_array)
                .into_iter()
                .flatten()
                .filter_map(toml::Value::as_str)
                .collect::<Vec<_>>()
        };
        let of_tests = ["test", "tests", "testing", "dev"].into_iter().flat_map(|name| {
            [list(&["project", "optional-dependencies", name]), list(&["dependency-groups", name])]
        });
        let of_tests = of_tests.into_iter().find(|group| !group.is_empty()).unwrap_or_default();
        let files = [
            "requirements.txt",
            "requirements-test.txt",
            "test-requirements.txt",
            "requirements-dev.txt",
            "tests/requirements.txt",
        ];
        let files = files.into_iter().filter(|file| self.files.contains(*file)).flat_map(|file| ["-r", file]);
        let words = ["pip", "install", "pytest"]
            .into_iter()
            .chain(files)
            .chain(list(&["project", "dependencies"]))
            .chain(of_tests);
        shlex::try_join(words).unwrap_or_else(|_| "pip install pytest".into())
    }

    pub fn node(&self, blank: &Draft) -> Vec<Draft> {
        const ENDINGS: [&str; 5] = ["js", "mjs", "cjs", "ts", "json"];
        let is_test = |file: &&String| {
            (file.contains("test") || file.contains("spec"))
                && !file.contains("node_modules/")
                && ENDINGS[..4].iter().any(|it| file.ends_with(it))
        };
        if !self.files.iter().filter(is_test).take(200).any(|file| self.read(file).contains("node:test")) {
            return Vec::new();
        }
        let plain = self.draft(blank, &["node", "--test"], &ENDINGS, &[]);
        let install = if self.files.contains("package-lock.json") { "npm ci" } else { "npm install" };
        [plain.clone()]
            .into_iter()
            .chain(self.files.contains("package.json").then(|| plain.with_setup(install)))
            .collect()
    }
}
