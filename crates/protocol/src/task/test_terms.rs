//! A task's `[tests]` table.

use std::collections::BTreeMap;
use std::time::Duration;

use super::reader::{Field, Read};
use crate::spec::{Guard, RunnerKind, Split, TestTerms};

const TIMEOUT_MAX: Duration = Duration::from_secs(6 * 3600);
const USUAL_TIMEOUT_SECONDS: u32 = 600;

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

pub(super) fn read(root: &Field<'_>) -> Read<TestTerms> {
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
        env: root.or_default("tests.env", variables)?,
        timeout_seconds: timeout_seconds(root, "tests.timeout")?,
        runner,
        report,
        files: root.or_default("tests.files", Field::globs)?,
        allow: root.or_default("tests.allow", |list| list.each(|guard| guard.choice(GUARDS)))?,
        hidden,
        split: root.optional("tests.split", |table| split(table, runner))?,
    })
}

pub(super) fn variables(table: &Field<'_>) -> Read<BTreeMap<String, String>> {
    table.named('=', Field::scalar)
}

pub(super) fn timeout_seconds(root: &Field<'_>, path: &str) -> Read<u32> {
    Ok(root.optional(path, |time| time.seconds(TIMEOUT_MAX))?.unwrap_or(USUAL_TIMEOUT_SECONDS))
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
        commands: table.or_default("commands", |commands| commands.named('/', Field::command))?,
        strict: table.or_default("strict", Field::flag)?,
    };
    if split.python.is_empty() && split.commands.is_empty() {
        return Err(
            table.refuse("[tests.split] names nothing to split off", "Add `python` or `commands` to it")
        );
    }
    Ok(split)
}
