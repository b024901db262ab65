//! Refuses an agent that has a real key in its variables, its command or the files that it is given.

use std::collections::VecDeque;
use std::fs;
use std::path::PathBuf;

use holdback_gateway::Access;
use holdback_grader::Fault;
use holdback_protocol::text::to_utf8_bytes;

use crate::{Agent, fault};

const KEY_NAMES: [&str; 5] =
    ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GEMINI_API_KEY", "GOOGLE_API_KEY"];
/// A shorter one is a placeholder for a local server, and would be found in any text.
const KEY_BYTES_MIN: usize = 12;
const FILES_SEARCHED_MAX: usize = 1000;
const FILE_BYTES_SEARCHED_MAX: u64 = 256 << 10;

/// Whether the gateway reads this variable of the host, so that the agent needs no copy.
pub fn is_for_the_gateway(name: &str) -> bool {
    let is_address = name.ends_with("_BASE_URL") || name.ends_with("_API_BASE");
    let is_providers =
        ["OPENAI_", "ANTHROPIC_", "GEMINI_", "GOOGLE_GEMINI_"].iter().any(|it| name.starts_with(it));
    KEY_NAMES.contains(&name) || (is_address && is_providers)
}

pub(crate) struct RealKeys(Vec<String>);

impl RealKeys {
    pub fn of(access: &Access) -> Self {
        let upstreams = [&access.openai, &access.anthropic, &access.gemini].into_iter().flatten();
        let values = upstreams.filter_map(|upstream| upstream.key.as_ref());
        let values = values.chain(access.credentials.iter().map(|credential| &credential.value));
        // A file or a variable holds a token without the `Bearer` that goes before it in a header.
        let keys = values.filter_map(|value| value.split_whitespace().last());
        Self(keys.filter(|key| key.len() >= KEY_BYTES_MIN).map(str::to_owned).collect())
    }

    /// Refuses an agent that would be handed one, or that cannot be started as it is written.
    pub fn admit(&self, agent: &Agent) -> Result<(), Fault> {
        let refuse = |problem: String, hint| Err(fault("agent_invalid", problem, hint));
        let holds_key = |text: &String| self.0.iter().any(|key| text.contains(key));
        let keep_out = "Leave it out, and set it for Holdback itself: the gateway holds it, and the agent gets a stand-in";
        if agent.command.first().is_none_or(String::is_empty)
            || agent.command.iter().any(|it| it.contains('\0'))
        {
            return refuse("The agent's command is empty, or holds a NUL".into(), "Give it after `--`");
        } else if agent.command.iter().any(holds_key) {
            return refuse("The agent's command holds a real key".into(), keep_out);
        } else if !(1..=Agent::TIMEOUT_SECONDS_MAX).contains(&agent.timeout_seconds) {
            return refuse("The agent's time limit is out of range".into(), "Give from a second to 7 days");
        }
        let named =
            agent.command.iter().flat_map(|word| [Some(&**word), word.split_once('=').map(|(_, path)| path)]);
        let files = named.flatten().map(PathBuf::from).filter(|path| path.is_file());
        if let Some(file) = self.first_holder(files.chain(agent.expose.iter().cloned()).collect()) {
            return refuse(
                format!("{} holds a real key, and the agent would see it", file.display()),
                keep_out,
            );
        }
        agent.env.iter().try_for_each(|(name, value)| {
            if name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') {
                refuse(format!("`{name}` cannot be set as a variable"), "Write NAME or NAME=VALUE")
            } else if is_for_the_gateway(name) {
                refuse(format!("{name} must not enter the sandbox"), keep_out)
            } else if holds_key(value) {
                refuse(format!("{name} holds a real key"), keep_out)
            } else {
                Ok(())
            }
        })
    }

    /// Goes through folders breadth first, since settings lie near the top.
    fn first_holder(&self, mut paths: VecDeque<PathBuf>) -> Option<PathBuf> {
        for _ in (0..FILES_SEARCHED_MAX).take_while(|_| !self.0.is_empty()) {
            let path = paths.pop_front()?;
            paths.extend(
                fs::read_dir(&path)
                    .into_iter()
                    .flatten()
                    .flatten()
                    .take(FILES_SEARCHED_MAX)
                    .map(|it| it.path()),
            );
            paths.truncate(FILES_SEARCHED_MAX);
            let is_small =
                path.metadata().is_ok_and(|it| it.is_file() && it.len() <= FILE_BYTES_SEARCHED_MAX);
            let bytes = is_small.then(|| fs::read(&path).ok()).flatten().unwrap_or_default();
            let text = to_utf8_bytes(&bytes);
            if self.0.iter().any(|key| String::from_utf8_lossy(&text).contains(key)) {
                return Some(path);
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_key_of_each_variable_is_kept_out_under_any_other_name() {
        let key = "sk-the-real-key-0123456789";
        let agent = Agent {
            command: vec!["true".into()],
            env: [("MY_KEY".into(), key.into())].into(),
            expose: Vec::new(),
            timeout_seconds: 1,
        };
        for variable in KEY_NAMES {
            let access = Access::from_variables(|name| (name == variable).then(|| key.into())).unwrap();
            let refusal = RealKeys::of(&access).admit(&agent).expect_err(variable);
            assert_eq!(refusal.problem, "MY_KEY holds a real key");
        }
    }
}
