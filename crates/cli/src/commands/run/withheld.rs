//! Tells a user whose agent failed what it may have lacked: a key, or the variables that they set.

use std::collections::BTreeSet;

use holdback_gateway::Access;
use holdback_harness::{Agent, is_for_the_gateway};

const NAMES_SHOWN: usize = 8;
/// Shells set these by themselves.
const USUAL: [&str; 9] = ["_", "HOME", "LANG", "LS_COLORS", "OLDPWD", "PATH", "PWD", "SHLVL", "TERM"];

pub(super) fn keys(access: &Access) -> Option<String> {
    let advice = "The agent had no model: set OPENAI_API_KEY, ANTHROPIC_API_KEY or GEMINI_API_KEY for Holdback, \
                  or a base URL such as OPENAI_BASE_URL for a model that needs no key";
    [&access.openai, &access.anthropic, &access.gemini].iter().all(|it| it.is_none()).then(|| advice.into())
}

/// Names those that the shell did not start with, since they were set for this command or lately.
pub(super) fn variables(agent: &Agent) -> Option<String> {
    let inherited = std::fs::read(format!("/proc/{}/environ", std::os::unix::process::parent_id())).ok()?;
    let inherited = String::from_utf8_lossy(&inherited);
    let inherited: BTreeSet<&str> = inherited.split('\0').filter_map(|it| it.split('=').next()).collect();
    let mut names: Vec<String> =
        std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()).collect();
    names.retain(|name| {
        let is_known = inherited.contains(name.as_str()) || USUAL.contains(&name.as_str());
        !(is_known
            || name.starts_with("HOLDBACK_")
            || is_for_the_gateway(name)
            || agent.env.contains_key(name))
    });
    let more = if names.len() > NAMES_SHOWN { " and more" } else { "" };
    names.truncate(NAMES_SHOWN);
    let first = names.first()?;
    Some(format!(
        "Your variables do not enter the sandbox, so the agent lacked {}{more}. If it needs one, add `--env {first}`",
        names.join(", ")
    ))
}
