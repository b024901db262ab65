//! Looks at a repository and drafts tasks for it, from the plainest to the most elaborate.

mod survey;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use holdback_protocol::paths::is_within;

use self::survey::Survey;
use crate::fault::Fault;
use crate::git::{self, Repository, Tree};
use crate::ownership::test_folder_of;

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
