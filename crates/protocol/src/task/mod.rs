//! The task file, `holdback.toml`, as a buyer writes it.

mod documents;
mod reader;
mod run;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

pub use self::documents::{Documents, Input};
use self::reader::{Field, Read};
use crate::digest::Digest;
use crate::money::Amount;
use crate::paths::PathTerms;
use crate::spec::{Guard, Limits, RunnerKind, Split, TestTerms};
use crate::text::{decode_lines, line_at};
use crate::trajectory::RunTerms;

pub const TASK_BYTES_MAX: usize = 1 << 20;
/// An agent may be given it as one argument, which Linux holds to 128 KiB.
const DESCRIPTION_BYTES_MAX: usize = 96 << 10;
const TASK_VERSION: u32 = 1;
const HOUR: Duration = Duration::from_secs(3600);
const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);

/// Each table with fixed keys, and those keys.
const KEYS: &[(&str, &[&str])] = &[
    (
        "",
        &[
            "version",
            "title",
            "description",
            "category",
            "source",
            "paths",
            "tests",
            "run",
            "input",
            "result",
            "checks",
            "judge",
            "environment",
            "limits",
            "pay",
        ],
    ),
    ("source", &["repo", "base"]),
    ("paths", &["writable", "protected"]),
    (
        "tests",
        &[
            "bundle",
            "command",
            "env",
            "timeout",
            "runner",
            "report",
            "reference",
            "require",
            "optional",
            "files",
            "allow",
            "hidden",
            "split",
        ],
    ),
    ("tests.split", &["python", "commands", "strict"]),
    ("run", &["attested", "hosts", "calls"]),
    (
        "run.calls",
        &[
            "method",
            "url",
            "request_contains",
            "request_json",
            "status",
            "response_contains",
            "response_json",
        ],
    ),
    ("input", &["file", "text", "format"]),
    ("result", &["format"]),
    ("checks", documents::CHECKS),
    ("judge", &["kind", "language", "review"]),
    ("environment", &["setup", "image"]),
    ("limits", &["memory", "disk", "output", "processes"]),
    ("pay", &["price", "deadline", "fee", "attempts"]),
];

const RUNNERS: &[(&str, RunnerKind)] = &[
    ("pytest", RunnerKind::Pytest),
    ("node", RunnerKind::Node),
    ("cargo", RunnerKind::Cargo),
    ("junit", RunnerKind::Junit),
    ("exit-code", RunnerKind::ExitCode),
];

const GUARDS: &[(&str, Guard)] = &[
    ("canary", Guard::Canary),
    ("runner", Guard::Runner),
    ("equality", Guard::Equality),
    ("introspection", Guard::Introspection),
    ("test-source", Guard::TestSource),
    ("test-files", Guard::TestFiles),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Task {
    pub title: String,
    pub description: Option<String>,
    pub category: Option<String>,
    /// A folder, relative to the task file, or a git URL.
    pub repo: String,
    pub base: String,
    pub paths: PathTerms,
    pub tests: TestTerms,
    pub run: RunTerms,
    /// For a task with `[checks]` or `[judge]`.
    pub documents: Option<Documents>,
    /// A folder, relative to the task file.
    pub bundle: Option<String>,
    /// A solution that pins the tests: a patch file beside the task, or a commit.
    pub reference: Option<String>,
    /// Test ids that must pass, besides those that the pinning run finds.
    pub require: Vec<String>,
    /// Test ids, test files, or beginnings of ids followed by `*`, that may end either way.
    pub optional: Vec<String>,
    pub setup: Option<Vec<String>>,
    pub image: Option<Image>,
    pub limits: Limits,
    pub pay: Option<Pay>,
    lines: BTreeMap<String, usize>,
}

/// An OCI image layout, relative to the task file, and the manifest to use from it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    pub layout: String,
    pub digest: Digest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pay {
    pub price: Amount,
    /// Counted from funding.
    pub deadline_seconds: u32,
    /// The verifier's fee for each attempt, if the buyer names one.
    pub fee: Option<Amount>,
    pub attempts: u8,
}

/// A fault in a task file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct TaskError {
    pub line: usize,
    pub problem: String,
    pub hint: String,
}

impl Task {
    pub fn parse(bytes: &[u8]) -> Result<Self, TaskError> {
        let refuse =
            |line, problem: &str, hint: &str| TaskError { line, problem: problem.into(), hint: hint.into() };
        if bytes.len() > TASK_BYTES_MAX {
            return Err(refuse(1, "the task is larger than 1 MiB", "Check that this is the task file"));
        }
        let source = decode_lines(bytes).map_err(|line| {
            refuse(line, "this line is neither UTF-8 nor UTF-16", "Save the file as UTF-8")
        })?;
        let table = DeTable::parse(&source).map_err(|error| {
            let line = line_at(&source, error.span().map_or(0, |span| span.start));
            refuse(
                line,
                error.message().trim(),
                syntax_hint(source.lines().nth(line - 1).unwrap_or_default()),
            )
        })?;
        let root = Spanned::new(0..0, DeValue::Table(table.into_inner()));
        Self::read(&Field::root(&source, &root))
    }

    /// A complaint about the value of `key`, such as `source.base`, at its line or its table's.
    pub fn complain(&self, key: &str, problem: impl Into<String>, hint: impl Into<String>) -> TaskError {
        let of_checks =
            key.strip_prefix("tests.").filter(|_| self.documents.is_some()).map(|it| format!("checks.{it}"));
        let key = of_checks.as_deref().unwrap_or(key);
        let table = key.rsplit_once('.').map_or(key, |(table, _)| table);
        let line = self.lines.get(key).or(self.lines.get(table)).copied().unwrap_or(1);
        TaskError { line, problem: problem.into(), hint: hint.into() }
    }

    fn read(root: &Field<'_>) -> Read<Self> {
        if let Some(version) = root.at("version")
            && version.number(1, u32::MAX)? > TASK_VERSION
        {
            return Err(version.refuse("this task is for a later Holdback", "Upgrade Holdback"));
        }
        let mut lines = BTreeMap::new();
        root.check_keys(Some(&mut lines))?;
        let run = run::run_terms(root)?;
        let documents = documents::read(root)?;
        // Calls alone can be the work.
        let lacks = |table| !run.calls.is_empty() && root.at(table).is_none();
        let (paths, tests) = match &documents {
            Some(documents) => (documents.paths(), documents::program(root)?),
            None => {
                let nothing = PathTerms { writable: Vec::new(), protected: Vec::new() };
                let paths = if lacks("paths") { nothing } else { path_terms(root)? };
                (paths, if lacks("tests") { TestTerms::none() } else { test_terms(root)? })
            }
        };
        let base = match documents.as_ref().and_then(|documents| documents.input.as_ref()) {
            Some(_) => "HEAD".into(),
            None => root.required("source.base", "\"main\"")?.text()?,
        };
        let of_tests = |key: &str| {
            root.optional(
                &format!("{}.{key}", if documents.is_some() { "checks" } else { "tests" }),
                Field::text,
            )
        };
        let (bundle, reference) = (of_tests("bundle")?, of_tests("reference")?);
        let usual = Limits::default();
        Ok(Self {
            title: root.optional("title", Field::text)?.unwrap_or_else(|| "Untitled task".into()),
            description: root.optional("description", description)?,
            category: root.optional("category", category)?,
            repo: root.optional("source.repo", Field::text)?.unwrap_or_else(|| ".".into()),
            base,
            paths,
            tests,
            run,
            documents,
            bundle,
            reference,
            require: root.or_default("tests.require", |list| list.each(Field::scalar))?,
            optional: root.or_default("tests.optional", |list| list.each(Field::scalar))?,
            setup: root.optional("environment.setup", Field::command)?,
            image: root.optional("environment.image", image)?,
            limits: Limits {
                memory_bytes: root.optional("limits.memory", Field::bytes)?.unwrap_or(usual.memory_bytes),
                disk_bytes: root.optional("limits.disk", Field::bytes)?.unwrap_or(usual.disk_bytes),
                output_bytes: root.optional("limits.output", Field::bytes)?.unwrap_or(usual.output_bytes),
                processes: root
                    .optional("limits.processes", |n| n.number(8, 65_536))?
                    .unwrap_or(usual.processes),
            },
            pay: root.optional("pay", |_| pay(root))?,
            lines,
        })
    }
}

fn description(field: &Field<'_>) -> Read<String> {
    Some(field.text()?).filter(|text| text.len() <= DESCRIPTION_BYTES_MAX).ok_or_else(|| {
        field.refuse(
            "the description is over 96 KiB",
            "Commit the long parts to the repository, and name them here",
        )
    })
}

fn category(field: &Field<'_>) -> Read<String> {
    let typed = field.text()?;
    category_named(&typed).map_err(|rule| field.refuse(format!("`{typed}` is not a usable category"), rule))
}

/// The one spelling of a category, or the rule that it breaks.
pub fn category_named(typed: &str) -> Result<String, &'static str> {
    let name = typed.trim().to_ascii_lowercase();
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    (is_plain && (1..=32).contains(&name.len()))
        .then_some(name)
        .ok_or("A category is up to 32 of the letters a to z, digits and `-`, as in \"bug-fix\"")
}

fn syntax_hint(line: &str) -> &'static str {
    if ["diff ", "--- ", "From ", "```"].iter().any(|start| line.starts_with(start)) {
        "This looks like a patch. Name the task first, then the submission"
    } else if line.contains(['“', '”', '‘', '’']) {
        "Replace the curly quotes with straight ones"
    } else if line.contains('\u{a0}') {
        "Replace the non-breaking space with an ordinary one"
    } else if line.contains('\\') {
        "Use `/` in paths, or put text with backslashes in 'single quotes'"
    } else {
        "Write each key once, as key = \"text\" or key = [\"a\", \"list\"]"
    }
}

fn path_terms(root: &Field<'_>) -> Read<PathTerms> {
    let writable = root.required("paths.writable", "[\"src/**\"]")?;
    let paths = PathTerms {
        writable: writable.globs()?,
        protected: root.or_default("paths.protected", Field::globs)?,
    };
    if paths.writable.is_empty() {
        return Err(writable.refuse("nothing is writable", "Name what may change, as in [\"src/**\"]"));
    }
    Ok(paths)
}

fn test_terms(root: &Field<'_>) -> Read<TestTerms> {
    let command_field = root.required("tests.command", "[\"python3\", \"-m\", \"pytest\"]")?;
    let command = command_field.command()?;
    let report: Vec<String> = root.or_default("tests.report", Field::globs)?;
    let named = root.optional("tests.runner", |runner| runner.choice(RUNNERS))?;
    let implied = if report.is_empty() { runner_of(&command) } else { Some(RunnerKind::Junit) };
    let runner = named.or(implied).ok_or_else(|| {
        command_field.refuse(
            "Holdback cannot tell which test runner this command starts",
            "Add runner = \"pytest\", \"node\" or \"cargo\"; or report = \"junit.xml\" if it writes JUnit XML; \
             or runner = \"exit-code\" to trust its exit code alone",
        )
    })?;
    if (runner == RunnerKind::Junit) == report.is_empty() {
        return Err(root.at("tests.runner").unwrap_or(command_field).refuse(
            "`report` and runner = \"junit\" go together",
            "Name the XML that the command writes, as in report = \"junit.xml\", and drop `runner`",
        ));
    }
    let hidden = root.or_default("tests.hidden", Field::flag)?;
    if hidden {
        root.required("tests.bundle", "\"grader\", a folder with the hidden tests")?;
    }
    Ok(TestTerms {
        command,
        env: root.or_default("tests.env", |env| named_values(env, "=", Field::scalar))?,
        timeout_seconds: root.optional("tests.timeout", |time| time.seconds(6 * HOUR))?.unwrap_or(600),
        runner,
        report,
        files: root.or_default("tests.files", Field::globs)?,
        allow: root.or_default("tests.allow", |list| list.each(|guard| guard.choice(GUARDS)))?,
        hidden,
        split: root.optional("tests.split", |table| split(table, runner))?,
    })
}

/// The runner that a command starts, also behind `sh -c`, `env` or `uv run`.
fn runner_of(command: &[String]) -> Option<RunnerKind> {
    let words: Vec<&str> = command
        .iter()
        .flat_map(|word| word.split_whitespace())
        .map(|word| word.rsplit('/').next().unwrap_or(word))
        .collect();
    let has = |word: &str| words.contains(&word);
    if has("pytest") || has("py.test") || has("-mpytest") {
        Some(RunnerKind::Pytest)
    } else if has("node") && has("--test") {
        Some(RunnerKind::Node)
    } else {
        (has("cargo") && has("test")).then_some(RunnerKind::Cargo)
    }
}

fn named_values<'a, T>(
    table: &Field<'a>,
    forbidden: &str,
    read: impl Fn(&Field<'a>) -> Read<T>,
) -> Read<BTreeMap<String, T>> {
    let entry = |(name, value): (&str, Field<'a>)| {
        if matches!(name, "" | "." | "..") || name.contains(forbidden) || name.contains(char::is_control) {
            return Err(value.refuse(format!("`{name}` is not a usable name"), "Use letters, digits and `_`"));
        }
        Ok((name.to_owned(), read(&value)?))
    };
    table.entries()?.into_iter().map(entry).collect()
}

fn split(table: &Field<'_>, runner: RunnerKind) -> Read<Split> {
    let module = |field: &Field<'_>| {
        let name = field.text()?;
        if !name.chars().all(|character| character.is_alphanumeric() || character == '_') {
            let hint = "Name top-level modules as `import` does, as in python = [\"bill\"]";
            return Err(field.refuse(format!("`{name}` is not a top-level Python module"), hint));
        } else if runner != RunnerKind::Pytest {
            return Err(field.refuse("`python` proxies need pytest", "Use `commands` with other runners"));
        }
        Ok(name)
    };
    let split = Split {
        python: table.or_default("python", |list| list.each(module))?,
        commands: table.or_default("commands", |commands| named_values(commands, "/", Field::command))?,
        strict: table.or_default("strict", Field::flag)?,
    };
    if split.python.is_empty() && split.commands.is_empty() {
        return Err(
            table.refuse("[tests.split] names nothing to split off", "Add `python` or `commands` to it")
        );
    }
    Ok(split)
}

fn image(field: &Field<'_>) -> Read<Image> {
    let typed = field.text()?;
    let pinned = typed.rsplit_once('@').and_then(|(layout, digest)| Some((layout, digest.parse().ok()?)));
    pinned.map(|(layout, digest)| Image { layout: layout.to_owned(), digest }).ok_or_else(|| {
        field.refuse(
            "the image is not pinned by digest",
            "Write image = \"FOLDER@sha256:DIGEST\", with an OCI layout and a digest from its index.json",
        )
    })
}

fn pay(root: &Field<'_>) -> Read<Pay> {
    let price_field = root.required("pay.price", "\"5 USDC\"")?;
    let price = price_field.amount()?;
    if price == Amount::ZERO {
        return Err(
            price_field.refuse("the price is zero", "Name a price, or remove [pay]: `check` needs none")
        );
    }
    Ok(Pay {
        price,
        deadline_seconds: root.optional("pay.deadline", |time| time.seconds(YEAR))?.unwrap_or(24 * 3600),
        fee: root.optional("pay.fee", Field::amount)?,
        attempts: root.optional("pay.attempts", |count| count.number(1, 100))?.unwrap_or(1) as u8,
    })
}
