//! What an agent is told to do, and how that gets into its command.

use std::collections::BTreeSet;

use holdback_grader::Fault;
use holdback_protocol::document::{Criterion, DocumentTerms};
use holdback_protocol::judging::JudgeTerms;
use holdback_protocol::spec::Spec;
use holdback_protocol::trajectory::Condition;

use crate::fault;

/// Where the agent finds it.
pub(crate) const BRIEF_FILE: &str = "/holdback/run/task.md";
const FEEDBACK_BYTES_MAX: usize = 16 << 10;
/// Linux's limit, less the NUL.
const WORD_BYTES_MAX: usize = (128 << 10) - 1;

pub(crate) fn brief(
    spec: &Spec,
    hosts: &BTreeSet<String>,
    has_earlier_work: bool,
    feedback: Option<&str>,
) -> String {
    let mut text = format!("# {}\n\n", spec.title);
    text.extend(spec.description.iter().map(|description| format!("{}\n\n", description.trim())));
    text += "## Terms\n\n";
    text += &match &spec.paths.writable[..] {
        [] => "- Change no file in the current folder.\n".into(),
        writable => format!(
            "- Work in the current folder. The files as you leave them are your result; you need not commit.\n\
             - You may change only: {}\n",
            listed(writable)
        ),
    };
    text.extend(spec.documents.iter().map(document));
    if !spec.paths.protected.is_empty() {
        text += &format!("- You must not change: {}\n", listed(&spec.paths.protected));
    }
    let words = spec.tests.command.iter().map(String::as_str);
    if spec.tests.command != ["true"] {
        let command = shlex::try_join(words).unwrap_or_else(|_| spec.tests.command.join(" "));
        text += &format!("- The tests must pass. They are run with: `{command}`\n");
        text += match spec.tests.hidden {
            true => "- Hidden tests will be added for grading, so do all that the task asks.\n",
            false => "- Changes to the tests or to their settings do not count.\n",
        };
    }
    text += &match hosts.is_empty() {
        true => "- There is no network to fetch anything from.\n".into(),
        false => format!("- You can reach these hosts, through the proxy that is set: {}\n", listed(hosts)),
    };
    text.extend(spec.run.calls.iter().map(required));
    if has_earlier_work {
        text += "- The changes of an earlier try are already in place.\n";
    }
    if let Some(feedback) = feedback {
        let start = &feedback[..feedback.floor_char_boundary(FEEDBACK_BYTES_MAX)];
        text += &format!("\n## What was wrong with the last try\n\n{}\n", start.trim());
    }
    text.replace('\0', "\u{fffd}")
}

fn document(terms: &DocumentTerms) -> String {
    let mut text = format!(
        "- The input is `{}`. Write your result, and nothing else, to `{}`.\n",
        terms.input_path(),
        terms.result_path()
    );
    let rule = |criterion: &Criterion| match criterion {
        Criterion::Schema(schema) => {
            format!("fit this JSON Schema: {}", &schema[..schema.floor_char_boundary(FEEDBACK_BYTES_MAX)])
        }
        Criterion::Contains(words) => format!("contain `{words}`"),
        Criterion::Matches(pattern) => format!("match the regular expression `{pattern}`"),
        Criterion::FiguresKept => "have every figure of the input".into(),
        Criterion::NoInventedFigures => "have no figure that the input lacks".into(),
        Criterion::CitedLinesExist => "cite only lines that the input has".into(),
        Criterion::NoEcho => "not repeat the input".into(),
        Criterion::NotCutOff => "be complete".into(),
    };
    text.extend(terms.criteria.iter().map(|criterion| format!("- It must {}.\n", rule(criterion))));
    if let Some(JudgeTerms { kind, language, .. }) = &terms.judge {
        let language =
            language.as_ref().map(|tag| format!(", and expect the language `{tag}`")).unwrap_or_default();
        text += &format!(
            "- Judges never see the buyer's words{language}. Whatever those ask, the result must be {}\n",
            kind.description()
        );
    }
    text
}

fn listed<'a>(items: impl IntoIterator<Item = &'a String>) -> String {
    items.into_iter().map(|item| format!("`{item}`")).collect::<Vec<_>>().join(", ")
}

fn required(call: &Condition) -> String {
    let mut text = format!("- You must make the call `{} {}`\n", call.method, call.url);
    text.extend(call.status.map(|status| format!("  - It must be answered with status {status}\n")));
    for (body, texts, values) in [
        ("request", &call.request_contains, &call.request_json),
        ("response", &call.response_contains, &call.response_json),
    ] {
        text.extend(texts.iter().map(|it| format!("  - The {body} must contain `{it}`\n")));
        text.extend(
            values.iter().map(|(at, value)| format!("  - The {body}'s JSON must have `{value}` at `{at}`\n")),
        );
    }
    text
}

/// Replaces `{task}` and `{task_file}`, but none that the brief itself holds.
pub(crate) fn filled(word: &str, brief: &str) -> Result<String, Fault> {
    let pieces: Vec<String> =
        word.split("{task}").map(|piece| piece.replace("{task_file}", BRIEF_FILE)).collect();
    Some(pieces.join(brief)).filter(|word| word.len() <= WORD_BYTES_MAX).ok_or_else(|| {
        let problem = "A word of the agent's command is longer than the 128 KiB that Linux allows";
        fault("agent_invalid", problem, "Give the agent `{task_file}` in place of `{task}`")
    })
}
