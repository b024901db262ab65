//! An agent: a command and what it needs. `agents.toml` gives such a thing a name.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use holdback_grader::Fault;
use holdback_protocol::text::{decode_lines, line_at};
use serde::{Deserialize, Serialize};
use toml::{Spanned, Value};

use crate::fault;

const AGENTS_VERSION: u32 = 1;
const FILE_BYTES_MAX: u64 = 1 << 20;
const EXAMPLE: &str =
    "Write [agents.NAME] with command = [\"my-agent\", \"{task}\"], and perhaps env, expose and timeout";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Agent {
    /// `{task}` in a word stands for the brief, and `{task_file}` for its path.
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Files and folders of the host to show read-only, beside those that the command needs.
    pub expose: Vec<PathBuf>,
    pub timeout_seconds: u32,
}

impl Agent {
    pub const TIMEOUT_SECONDS: u32 = 3600;
    pub const TIMEOUT_SECONDS_MAX: u32 = 7 * 24 * 3600;
}

#[derive(Deserialize)]
struct Versioned {
    version: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Listed {
    #[serde(rename = "version")]
    _version: Option<u32>,
    #[serde(default)]
    agents: BTreeMap<String, Written>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    command: Spanned<Value>,
    #[serde(default)]
    env: BTreeMap<String, Spanned<Value>>,
    expose: Option<Spanned<Value>>,
    timeout: Option<Spanned<Value>>,
}

/// Where in the text something is wrong, and what.
type Complaint = (usize, String);

/// Paths that start with `./` or `../` in a command, and relative ones in `expose`, are taken from beside the file.
pub fn read_agents(file: &Path) -> Result<BTreeMap<String, Agent>, Fault> {
    let refuse = |place: String, problem: &str, hint| {
        fault("agents_invalid", format!("{}{place}: {problem}", file.display()), hint)
    };
    let mut bytes = Vec::new();
    let read = File::open(file).and_then(|opened| opened.take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes));
    let place = read.and_then(|_| std::path::absolute(file));
    let place = place
        .map_err(|error| refuse(String::new(), &error.to_string(), "Check the path of the agents' file"))?;
    if bytes.len() as u64 > FILE_BYTES_MAX {
        return Err(refuse(String::new(), "it is larger than 1 MiB", "Check that this is the agents' file"));
    }
    let text = decode_lines(&bytes).map_err(|line| {
        refuse(format!(":{line}"), "this line is neither UTF-8 nor UTF-16", "Save the file as UTF-8")
    })?;
    parse(&text, place.parent().unwrap_or(&place))
        .map_err(|(at, problem)| refuse(format!(":{}", line_at(&text, at)), &problem, EXAMPLE))
}

fn parse(text: &str, folder: &Path) -> Result<BTreeMap<String, Agent>, Complaint> {
    let complaint =
        |error: toml::de::Error| (error.span().map_or(0, |it| it.start), error.message().trim().into());
    if toml::from_str::<Versioned>(text).map_err(complaint)?.version > Some(AGENTS_VERSION) {
        return Err((0, "this file is for a later Holdback".into()));
    }
    let Listed { agents, .. } = toml::from_str(text).map_err(complaint)?;
    if agents.is_empty() {
        return Err((0, "it names no agent".into()));
    }
    agents.into_iter().map(|(name, written)| Ok((name, written.read(folder)?))).collect()
}

impl Written {
    fn read(&self, folder: &Path) -> Result<Agent, Complaint> {
        let words = |value: &Value| match value {
            Value::String(line) => shlex::split(line),
            other => texts(other),
        };
        let command =
            field(&self.command, "`command` must be a list of words, or a line of them", |value| {
                words(value).filter(|words| words.first().is_some_and(|program| !program.is_empty()))
            })?;
        let placed = |word: String| {
            let is_path = ["./", "../", "~/"].iter().any(|start| word.starts_with(start));
            let file = is_path.then(|| beside(folder, &word)).filter(|file| file.is_file());
            file.map_or(word, |file| file.display().to_string())
        };
        let variable = |(name, value): (&String, _)| {
            Ok((name.clone(), field(value, "a variable must be a text, a number, true or false", scalar)?))
        };
        let expose =
            self.expose.as_ref().map(|paths| field(paths, "`expose` must be a list of paths", texts));
        let timeout = self.timeout.as_ref().map(|time| {
            field(
                time,
                "`timeout` must be from a second to 7 days, as in \"90s\", \"30m\" or \"2h\"",
                seconds,
            )
        });
        Ok(Agent {
            command: command.into_iter().map(placed).collect(),
            env: self.env.iter().map(variable).collect::<Result<_, Complaint>>()?,
            expose: expose.transpose()?.iter().flatten().map(|path| beside(folder, path)).collect(),
            timeout_seconds: timeout.transpose()?.unwrap_or(Agent::TIMEOUT_SECONDS),
        })
    }
}

fn field<T>(value: &Spanned<Value>, rule: &str, read: impl Fn(&Value) -> Option<T>) -> Result<T, Complaint> {
    read(value.get_ref()).ok_or_else(|| (value.span().start, rule.into()))
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Array(_) | Value::Table(_) => None,
        other => Some(other.to_string()),
    }
}

/// One text stands for a list of one.
fn texts(value: &Value) -> Option<Vec<String>> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().map(scalar).collect()
}

fn seconds(value: &Value) -> Option<u32> {
    let typed = scalar(value)?.trim().to_lowercase();
    let seconds =
        typed.parse().ok().or_else(|| holdback_protocol::times::duration(&typed)?.as_secs().try_into().ok());
    seconds.filter(|seconds| (1..=Agent::TIMEOUT_SECONDS_MAX).contains(seconds))
}

fn beside(folder: &Path, path: &str) -> PathBuf {
    let in_home = path.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    in_home.unwrap_or_else(|| folder.join(path.strip_prefix("./").unwrap_or(path)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_agents_as_people_write_them() {
        let text = "[agents.a]\ncommand = \"run -t '{task} now'\"\nenv = { A = true, B = 2 }\nexpose = 'lib'\ntimeout = '2m'";
        let agent = Agent {
            command: ["run", "-t", "{task} now"].map(str::to_owned).into(),
            env: [("A".into(), "true".into()), ("B".into(), "2".into())].into(),
            expose: vec!["/agents/lib".into()],
            timeout_seconds: 120,
        };
        assert_eq!(parse(text, Path::new("/agents")), Ok([("a".to_owned(), agent)].into()));
    }

    #[test]
    fn names_what_is_wrong() {
        for (text, problem) in [
            ("", "names no agent"),
            ("version = 2\nnew = 1", "later Holdback"),
            ("[agents.a]\ncomand = 'x'", "unknown field `comand`"),
            ("[agents.a]\ncommand = []", "list of words"),
            ("[agents.a]\ncommand = 'x'\ntimeout = 0", "from a second"),
        ] {
            let (_, said) = parse(text, Path::new("/")).unwrap_err();
            assert!(said.contains(problem), "{said}");
        }
    }
}
