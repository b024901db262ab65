//! Looks at a repository and drafts tasks for it, from the plainest to the most elaborate.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use holdback_protocol::paths::{folders_above, is_within};

use crate::fault::Fault;
use crate::git::{self, Repository, Tree};
use crate::ownership::test_folder_of;
use crate::paths::file_name;

/// Files that run with a project's secrets, and the task itself.
const SENSITIVE: [&str; 6] =
    [".github", "holdback.toml", ".gitlab-ci.yml", ".circleci", ".buildkite", "Jenkinsfile"];

/// A task that may suit a repository.
#[derive(Clone)]
pub struct Draft {
    /// The repository's root, where the task file belongs.
    pub root: PathBuf,
    /// What the working tree has and the base does not, since it was never committed.
    pub uncommitted: Vec<String>,
    pub base: String,
    writable: BTreeSet<String>,
    protected: Vec<String>,
    command: Vec<String>,
    python_path: Option<String>,
    setup: Option<String>,
    split: Vec<String>,
}

struct Survey {
    tree: Tree,
    files: BTreeSet<String>,
}

impl Draft {
    /// Drafts for the repository that holds `folder`, to be tried in order. Never empty.
    pub fn candidates(folder: &Path) -> Result<Vec<Self>, Fault> {
        let unusable = |problem: String, hint| Fault::new("task_invalid", problem, hint);
        let root = folder
            .canonicalize()
            .ok()
            .and_then(|it| it.ancestors().find(|it| it.join(".git").exists()).map(Path::to_owned));
        let root = root.ok_or_else(|| {
            unusable(
                format!("{} is not in a git repository", folder.display()),
                "Run `git init` and commit the code",
            )
        })?;
        let branch = |name| git::line(git::git(&root).args(["symbolic-ref", "--short", name])).ok();
        let default =
            branch("refs/remotes/origin/HEAD").map(|it| it.trim_start_matches("origin/").to_owned());
        let current = branch("HEAD").or_else(|| git::line(git::git(&root).args(["rev-parse", "HEAD"])).ok());
        // Work is usually graded against the main branch, unless only the current one has tests yet.
        let mut drafts = Err(unusable("The repository has no commit".into(), "Commit the code first"));
        for base in default.into_iter().chain(["main", "master"].map(str::to_owned)).chain(current) {
            let repository = Repository::open(&root)?;
            if let (Err(_), Some(commit)) = (&drafts, repository.commit(&base)?) {
                drafts = Self::for_base(root.clone(), base, Tree::new(repository, commit));
            }
        }
        drafts
    }

    fn for_base(root: PathBuf, base: String, tree: Tree) -> Result<Vec<Self>, Fault> {
        let mut survey = Survey { tree, files: BTreeSet::new() };
        survey.tree.all_below("", &mut |path, _| survey.files.insert(path.to_owned()))?;

        let is_present = |name: &&&str| {
            SENSITIVE[..2].contains(name) || survey.files.iter().any(|file| is_within(file, name))
        };
        let untracked = git::line(git::git(&root).args(["ls-files", "--others", "--exclude-standard"]))
            .unwrap_or_default();
        let blank = Self {
            uncommitted: untracked
                .lines()
                .filter(|path| test_folder_of(path).is_some() && !path.ends_with(".pyc"))
                .map(str::to_owned)
                .collect(),
            root,
            base,
            writable: BTreeSet::new(),
            protected: SENSITIVE.iter().filter(is_present).map(|name| (*name).to_owned()).collect(),
            command: Vec::new(),
            python_path: None,
            setup: None,
            split: Vec::new(),
        };
        let drafts = [survey.cargo(&blank), survey.pytest(&blank), survey.node(&blank)].concat();
        if drafts.is_empty() {
            let hint = "Commit a test first. For another runner, write the task by hand: see docs/tasks.md";
            let problem = "Found no committed tests for pytest, `node --test` or `cargo test`";
            return Err(Fault::new("no_tests", problem, hint));
        }
        Ok(drafts)
    }

    /// The task file's text.
    pub fn text(&self) -> String {
        let quoted = |text: &str| toml::Value::from(text).to_string();
        let list = |items: &mut dyn Iterator<Item = &String>| {
            format!("[{}]", items.map(|it| quoted(it)).collect::<Vec<_>>().join(", "))
        };
        let name = self.root.file_name().unwrap_or_default().display();
        let env = self
            .python_path
            .as_deref()
            .map_or(String::new(), |path| format!("env = {{ PYTHONPATH = {} }}\n", quoted(path)));
        let setup = self.setup.as_deref().map_or(String::new(), |setup| {
            format!("\n[environment]\n# Runs once on the base, and is the only step with a network.\nsetup = {}\n", quoted(setup))
        });
        let split = match &self.split[..] {
            [] => String::new(),
            modules => format!(
                "\n[tests.split]\n# These run in a sandbox of their own, which never holds the tests.\npython = {}\n",
                list(&mut modules.iter())
            ),
        };
        format!(
            "title = {}\n\n\
             [source]\nrepo = \".\"\nbase = {}\n\n\
             [paths]\n# A submission that changes anything else fails.\nwritable = {}\nprotected = {}\n\n\
             [tests]\n# Tests come from the base. To add some without committing them, name a folder that goes on top:\n\
             # bundle = \"grader\"\ncommand = {}\n{env}timeout = \"10m\"\n{split}{setup}\n\
             # Needed only to fund a job.\n[pay]\nprice = \"5 USDC\"\ndeadline = \"24h\"\n",
            quoted(&format!("Make the tests of {name} pass")),
            quoted(&self.base),
            list(&mut self.writable.iter()),
            list(&mut self.protected.iter()),
            list(&mut self.command.iter()),
        )
    }

    /// The same task, with these Python modules split from the tests.
    pub fn with_split(&self, modules: Vec<String>) -> Self {
        Self { split: modules, ..self.clone() }
    }

    pub fn has_setup(&self) -> bool {
        self.setup.is_some()
    }

    fn with_setup(&self, setup: impl Into<String>) -> Self {
        Self { setup: Some(setup.into()), ..self.clone() }
    }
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

    fn cargo(&self, blank: &Draft) -> Vec<Draft> {
        if !self.files.contains("Cargo.toml") {
            return Vec::new();
        }
        let has_members = self.read("Cargo.toml").contains("members");
        let command = &["cargo", "test", "--offline", "--workspace"][..if has_members { 4 } else { 3 }];
        let plain = self.draft(blank, command, &["rs"], &["Cargo.toml", "Cargo.lock"]);
        vec![plain.clone(), plain.with_setup("cargo fetch")]
    }

    fn pytest(&self, blank: &Draft) -> Vec<Draft> {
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

    fn node(&self, blank: &Draft) -> Vec<Draft> {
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
