//! Reads cargo's printed output. The code under test can write there too, so it serves people and
//! tests that decide nothing.

use holdback_protocol::evidence::{Outcome, TestResult};

use super::messages::Plan;

const MESSAGE_LINES_MAX: usize = 6;

/// The log as it would read without the canaries.
pub fn without_canaries(log: &str, plan: &Plan) -> String {
    let mut lines: Vec<String> = Vec::new();
    let mut canaries = 0;
    for line in log.lines() {
        if plan.canaries.values().any(|name| line.contains(name)) {
            canaries += usize::from(line.starts_with("    "));
        } else if let Some(summary) = corrected_summary(line, canaries) {
            if summary.starts_with("test result: ok") {
                while lines.pop_if(|line| line.is_empty() || line == "failures:").is_some() {}
                lines.push(String::new());
            }
            if let Some(line) = lines.iter_mut().rfind(|line| line.starts_with("running ")) {
                let count = line.split(' ').nth(1).and_then(|count| count.parse::<usize>().ok());
                *line = format!(
                    "running {}",
                    holdback_protocol::text::counted(count.unwrap_or(0).saturating_sub(canaries), "test")
                );
            }
            lines.push(summary);
            canaries = 0;
        } else if line != "warning: `--logfile` is deprecated" {
            lines.push(line.to_owned());
        }
    }
    lines.join("\n") + "\n"
}

fn corrected_summary(line: &str, canaries: usize) -> Option<String> {
    let (passed, rest) = line.strip_prefix("test result: FAILED. ")?.split_once("; ")?;
    let (failed, rest) = rest.split_once(' ')?;
    let failed = failed.parse::<usize>().ok()?.checked_sub(canaries)?;
    Some(format!("test result: {}. {passed}; {failed} {rest}", if failed == 0 { "ok" } else { "FAILED" }))
}

/// What a failed test printed as it panicked.
pub fn failure(log: &str, test: &str) -> Option<String> {
    let (_, output) = log.split_once(&format!("---- {test} stdout ----\n"))?;
    let lines = output.lines().take_while(|line| !line.starts_with("---- ") && *line != "failures:");
    let lines: Vec<&str> =
        lines.filter(|line| !line.is_empty() && !line.starts_with("note: run with")).collect();
    let panic = lines.iter().position(|line| line.contains(" panicked at ")).unwrap_or(0);
    let shown = lines[panic..].iter().take(MESSAGE_LINES_MAX);
    let shown: Vec<&str> =
        shown.map(|line| line.split_once(" panicked at ").map_or(*line, |(_, at)| at)).collect();
    Some(shown.join("\n"))
}

/// The first error that cargo printed, with its first few lines.
pub fn first_error(log: &str) -> Option<String> {
    let lines: Vec<&str> =
        log.lines().skip_while(|line| !line.starts_with("error")).take(MESSAGE_LINES_MAX).collect();
    (!lines.is_empty()).then(|| lines.join("\n").trim_end().to_owned())
}

/// Doctests run last, so if cargo's last word is about them then every test program has had its turn.
pub fn only_doctests_failed(log: &str) -> bool {
    let mut last = log
        .lines()
        .rev()
        .filter(|line| !line.is_empty())
        .skip_while(|line| line.ends_with("--doc`") && line.starts_with("    `"));
    last.next().is_some_and(|line| {
        line.starts_with("error: doctest failed") || line.starts_with("error: ") && line.ends_with(" failed:")
    })
}

pub fn lacks_a_dependency(log: &str) -> bool {
    let signs = ["no matching package", "failed to download", "offline mode", "--offline was specified"];
    first_error(log).is_some() && signs.iter().any(|sign| log.contains(sign))
}

pub fn doctests(log: &str) -> Vec<TestResult> {
    let lines = log.lines().skip_while(|line| !line.trim_start().starts_with("Doc-tests "));
    let parsed = |line: &str| {
        let (name, result) = line.strip_prefix("test ")?.rsplit_once(" ... ")?;
        let (file, item) = name.split_once(" - ")?;
        let outcome = match result {
            "ok" => Outcome::Passed,
            _ if result.starts_with("ignored") => Outcome::Waived,
            _ => Outcome::Failed,
        };
        let id = format!("{file}::{item}");
        Some(TestResult { id, file: file.to_owned(), outcome, inline: true, provider_decided: false })
    };
    let mut tests: Vec<TestResult> = lines.filter_map(parsed).collect();
    tests.sort_by(|a, b| a.id.cmp(&b.id));
    tests
}
