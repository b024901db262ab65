//! A grading's result for CI systems: Markdown for people, JUnit XML for dashboards.

use holdback_grader::Failure;
use holdback_protocol::text::printable;
use holdback_protocol::verdict::Decision;

use super::report::Report;
use crate::layout::headline;

/// Keeps a summary well under GitHub's limit of 1 MiB.
const ITEMS_SHOWN: usize = 50;
const CHARACTERS_SHOWN: usize = 1_000;

/// Text that stays text in XML, HTML and Markdown, since no character that means anything there is left.
fn escaped(text: &str) -> String {
    let escape = |character: char| match character {
        '\u{fffe}' | '\u{ffff}' => "\u{fffd}".to_owned(),
        _ if "&<>\"'`*_[]\\|~$@#!".contains(character) => format!("&#{};", u32::from(character)),
        _ => character.to_string(),
    };
    let lines: Vec<String> = text.lines().map(|line| printable(line).chars().map(escape).collect()).collect();
    lines.join("&#10;")
}

/// Inside `code` and `pre`, GitHub makes no links or mentions either.
fn within(tag: &str, text: &str) -> String {
    format!("<{tag}>{}</{tag}>", escaped(&text.chars().take(CHARACTERS_SHOWN).collect::<String>()))
}

pub fn markdown(report: &Report) -> String {
    let mut blocks =
        vec![format!("## Holdback: {}", headline(report.verdict)), within("pre", &report.reason.message)];
    blocks.extend(report.tally());
    for Failure { id, message } in report.failures.iter().take(ITEMS_SHOWN) {
        blocks.push(format!(
            "<details><summary>{}</summary>{}</details>",
            within("code", id),
            within("pre", message)
        ));
    }
    blocks.extend(
        (report.failures.len() > ITEMS_SHOWN)
            .then(|| format!("And {} more.", report.failures.len() - ITEMS_SHOWN)),
    );
    if !report.left_out.is_empty() {
        blocks.push("Left out, since the tests and their settings are the buyer's:".into());
        let items =
            report.left_out.iter().take(ITEMS_SHOWN).map(|path| format!("<li>{}</li>", within("code", path)));
        blocks.push(format!("<ul>{}</ul>", items.collect::<String>()));
    }
    blocks.extend(report.notes.iter().map(|note| format!("> {}", escaped(note))));
    let hint = report.reason.hint.split('`').enumerate();
    let hint: String =
        hint.map(|(index, part)| if index % 2 == 1 { within("code", part) } else { escaped(part) }).collect();
    blocks.extend((!hint.is_empty()).then(|| format!("**Next:** {hint}")));
    blocks.extend(report.result_digest.map(|digest| format!("<sub>Result digest {digest}</sub>")));
    blocks.join("\n\n") + "\n"
}

/// One case for the verdict, which may rest on no test at all, and one for each test that may be shown.
pub fn junit(report: &Report) -> String {
    let problem = |tag, message: &str| format!("<{tag} message=\"{}\"/>", escaped(message));
    let verdict = match report.verdict {
        Decision::Pass => String::new(),
        Decision::Fail => problem("failure", &report.reason.message),
        Decision::Undecided => problem("error", &report.reason.message),
    };
    let mut cases = vec![("verdict", verdict)];
    cases.extend(
        report.failures.iter().map(|failure| (failure.id.as_str(), problem("failure", &failure.message))),
    );
    cases.extend(report.passed.iter().map(|id| (id.as_str(), String::new())));
    cases.extend(report.skipped.iter().map(|id| (id.as_str(), "<skipped/>".to_owned())));
    let count = |start| cases.iter().filter(|(_, body)| body.starts_with(start)).count();
    let totals = format!(
        "name=\"holdback\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\"",
        cases.len(),
        count("<failure"),
        count("<error"),
        count("<skipped"),
    );
    let case = |(id, body): &(&str, String)| {
        format!("<testcase classname=\"holdback\" name=\"{}\">{body}</testcase>\n", escaped(id))
    };
    let cases: String = cases.iter().map(case).collect();
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n<testsuite {totals}>\n{cases}</testsuite>\n</testsuites>\n"
    )
}
