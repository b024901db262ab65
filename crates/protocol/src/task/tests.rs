//! Tasks as people write and save them.

use super::*;
use crate::spec::RunnerKind;

const TASK: &str = r#"title = "Split a bill"

[source]
repo = "."
base = "main"

[paths]
writable = ["src/**"]

[tests]
command = ["python3", "-m", "pytest", "tests"]
timeout = "2m"

[pay]
price = "5 USDC"
"#;

fn changed(from: &str, to: &str) -> Result<Task, TaskError> {
    assert!(TASK.contains(from));
    Task::parse(TASK.replace(from, to).as_bytes())
}

#[test]
fn reads_the_same_task_however_it_was_saved() {
    let plain = Task::parse(TASK.as_bytes()).unwrap();
    assert_eq!((plain.tests.runner, plain.tests.timeout_seconds), (RunnerKind::Pytest, 120));
    let windows = format!("\u{feff}{}", TASK.replace('\n', "\r\n"));
    let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(Task::parse(windows.as_bytes()).unwrap(), plain);
    assert_eq!(Task::parse(&wide).unwrap(), plain);
    for (from, to) in [
        ("\"5 USDC\"", "\"$5\""),
        ("\"5 USDC\"", "5.00"),
        ("[\"src/**\"]", "\"src/**\""),
        ("\"2m\"", "\"2 Minutes\""),
        ("[\"python3\", \"-m\", \"pytest\", \"tests\"]", "\"python3 -m pytest 'tests'\""),
    ] {
        assert_eq!(changed(from, to).unwrap(), plain, "{to}");
    }
}

#[test]
fn every_fault_has_its_line_and_a_suggestion() {
    for (from, to, line, hint) in [
        ("writable", "writeable", 8, "Did you mean `writable`?"),
        ("[tests]", "[test]", 10, "Did you mean `tests`?"),
        ("repo = \".\"", "timeout = \"1m\"", 4, "Move `timeout` under [tests]"),
        ("src/**", "src/[a", 8, "src/**"),
        ("base = \"main\"", "", 3, "add base = \"main\""),
        ("5 USDC", "0.0000001 USDC", 15, "0.000000 USDC"),
        ("\"2m\"", "120", 12, "\"90s\""),
        ("\"2m\"", "\"9h\"", 12, "6h"),
        ("\"main\"", "“main”", 5, "curly"),
        ("\"pytest\"", "\"unittest\"", 11, "exit-code"),
        ("timeout = \"2m\"", "hidden = true", 10, "add bundle"),
        ("timeout = \"2m\"", "split = { python = \"src/bill.py\" }", 12, "top-level"),
        ("title = \"Split a bill\"", "category = \"bug fix\"", 1, "bug-fix"),
        ("title = \"Split a bill\"", "version = 2\nnovelty = 1", 1, "Upgrade"),
    ] {
        let error = changed(from, to).unwrap_err();
        assert!(error.line == line && error.hint.contains(hint), "{to}: {error:?}");
    }
}

#[test]
fn a_category_is_optional_and_has_one_spelling() {
    assert_eq!(Task::parse(TASK.as_bytes()).unwrap().category, None);
    let task = changed("[source]", "category = ' Bug-Fix'\n[source]").unwrap();
    assert_eq!(task.category.as_deref(), Some("bug-fix"));
}

#[test]
fn a_command_with_shell_syntax_gets_a_shell() {
    let task = changed("[\"python3\", \"-m\", \"pytest\", \"tests\"]", "\"cd app && cargo test\"").unwrap();
    assert_eq!(task.tests.command, ["sh", "-c", "cd app && cargo test"]);
    assert_eq!(task.tests.runner, RunnerKind::Cargo);
}

#[test]
fn deep_nesting_and_cut_files_are_errors_not_panics() {
    assert!(Task::parse(format!("title = {}", "[".repeat(200_000)).as_bytes()).is_err());
    assert!(Task::parse(format!("{}b = 1", "a.".repeat(200_000)).as_bytes()).is_err());
    let refused = (0..TASK.len()).filter(|length| Task::parse(&TASK.as_bytes()[..*length]).is_err()).count();
    assert!(refused > TASK.len() / 2);
}
