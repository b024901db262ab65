//! Turns a failure into a plan whose every path the terms allow.

use holdback_protocol::paths::{Breach, PathRules};
use holdback_protocol::task::Task;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{AdviceError, ITEMS_MAX, consult, excerpt, list, sentences};
use crate::model::{Model, Prompt};

/// Of the end of the tests' output.
const LOG_BYTES_MAX: usize = 8 << 10;

const INSTRUCTIONS: &str = "A provider's patch for a programming task was graded a fail. Explain why, and plan the next \
    attempt in a few concrete steps. A step names every file that it changes, from the repository's root and without \
    wildcards. Change only writable paths, never protected ones, and never the tests or their settings. Plan no way to \
    pass the tests without doing the work. Changes listed under `forbidden_changes` are already being undone.";
const ANSWER_FORM: &str =
    "{\"explanation\": <at most 120 words>, \"steps\": [{\"action\": <what to do>, \"paths\": [<files>]}]}";

/// A graded submission, as its provider may see it.
#[derive(Clone, Copy, Debug)]
pub struct Attempt<'a> {
    pub task: &'a Task,
    pub diff: &'a str,
    /// The verdict's reason, and the grader's hint for it.
    pub reason: &'a str,
    pub hint: &'a str,
    /// Each failed test's id and message. Empty for hidden tests, as the log is.
    pub failures: &'a [(String, String)],
    pub log: &'a str,
    /// Each changed path that breaks a term, and how.
    pub forbidden: &'a [(String, String)],
    /// Files of which the buyer's version is graded, whatever a patch does.
    pub buyers_files: &'a [String],
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct RetryPlan {
    pub model: Option<String>,
    pub explanation: Option<String>,
    pub steps: Vec<Step>,
    /// What the model proposed and the terms forbid.
    pub removed: Vec<Removed>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub action: String,
    /// Files to change. The terms allow each.
    #[serde(default)]
    pub paths: Vec<String>,
    #[serde(skip_deserializing)]
    pub by: Author,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Author {
    Grader,
    #[default]
    Model,
}

#[derive(Clone, Debug, Serialize)]
pub struct Removed {
    pub path: String,
    pub reason: String,
    /// The step that named it.
    pub action: String,
}

#[derive(Deserialize)]
struct Said {
    explanation: String,
    steps: Vec<Step>,
}

impl RetryPlan {
    pub fn derive(attempt: &Attempt<'_>) -> Self {
        let undo = attempt.forbidden.iter().take(ITEMS_MAX).map(|(_, how)| format!("Undo a change: {how}"));
        let mend = attempt.failures.iter().take(ITEMS_MAX).map(|(id, message)| {
            let line = message.lines().find(|line| !line.trim().is_empty());
            sentences(&format!(
                "Make `{id}` pass{}",
                line.map(|line| format!(": {line}")).unwrap_or_default()
            ))
        });
        let actions = undo.chain(mend).chain([attempt.hint.to_owned()]).filter(|action| !action.is_empty());
        let steps = actions.map(|action| Step { action, paths: Vec::new(), by: Author::Grader }).collect();
        Self { steps, ..Self::default() }
    }

    /// Adds a model's explanation, and those of its steps that the terms allow. An error leaves the plan as it was.
    pub async fn consult(&mut self, model: &Model, attempt: &Attempt<'_>) -> Result<(), AdviceError> {
        let Attempt { task, failures, log, .. } = attempt;
        let rules = PathRules::new(&task.paths)
            .map_err(|problem| AdviceError { problem, hint: "Mend the task's [paths]".into() })?;
        let terms = json!({ "title": task.title, "description": task.description, "paths": task.paths });
        let result =
            json!({ "reason": attempt.reason, "forbidden_changes": attempt.forbidden, "failures": failures });
        let log_end = &log[log.ceil_char_boundary(log.len().saturating_sub(LOG_BYTES_MAX))..];
        let (terms, result, diff) =
            (format!("{terms:#}"), excerpt(&format!("{result:#}")), excerpt(attempt.diff));
        let texts = [("TASK", &*terms), ("PATCH", &diff), ("GRADING", &result), ("OUTPUT", log_end)];
        let said: Said = consult(model, &Prompt::new(INSTRUCTIONS, &texts, ANSWER_FORM), |_| true).await?;
        (self.model, self.explanation) = (Some(model.id().to_owned()), Some(sentences(&said.explanation)));
        for step in said.steps.iter().take(ITEMS_MAX) {
            self.admit(step, &rules, attempt.buyers_files);
        }
        Ok(())
    }

    /// A step goes whole if no path remains to it, or if its words name a forbidden one.
    fn admit(&mut self, step: &Step, rules: &PathRules, buyers_files: &[String]) {
        let (action, listed) = (sentences(&step.action), list(&step.paths));
        let from_root = |path: &str| path.trim_start_matches("./").trim_end_matches('/').to_owned();
        let words = action.split(|it: char| it.is_whitespace() || "`'\"(),;:".contains(it));
        let mentioned = words.map(|word| from_root(word.trim_end_matches('.'))).filter(|word| {
            word.contains(['/', '.']) && matches!(rules.breach(word), Some(Breach::Protected { .. }))
        });
        let (mut paths, mut refused) = (Vec::new(), Vec::<Removed>::new());
        for path in listed.iter().map(|path| from_root(path)).chain(mentioned) {
            match objection(&path, rules, buyers_files) {
                None => paths.push(path),
                Some(_) if refused.iter().any(|known| known.path == path) => {}
                Some(reason) => refused.push(Removed { path, reason, action: action.clone() }),
            }
        }
        if refused.iter().all(|removed| !paths.is_empty() && !action.contains(&removed.path)) {
            self.steps.push(Step { action, paths, by: Author::Model });
        }
        self.removed.extend(refused);
    }
}

fn objection(path: &str, rules: &PathRules, buyers_files: &[String]) -> Option<String> {
    let is_odd = |part: &str| matches!(part, "" | "." | ".." | "~") || part.eq_ignore_ascii_case(".git");
    if path.split('/').any(is_odd) || path.contains(['\\', '*', '?', '{']) || path.contains(char::is_control)
    {
        return Some("it is not a plain path inside the repository".into());
    }
    match rules.breach(path) {
        Some(Breach::Protected { pattern }) => Some(format!("it is protected by `{pattern}`")),
        Some(Breach::OutsideWritable) => Some("it is outside the writable paths".into()),
        None => {
            buyers_files.iter().any(|file| file == path).then(|| "the buyer's version of it is graded".into())
        }
    }
}
