//! Puts a version's questions to this build, and holds what it says against the frozen answers.

use std::fs;
use std::time::{Duration, Instant};

use alloy::transports::http::reqwest::Method;
use holdback_protocol::digest::Digest;
use serde_json::{Map, Value, json};

use crate::node::Node;
use crate::sample::{Sample, folder_of};

pub const ANSWERS: &str = "answers.json";
const QUESTIONS: &str = "questions.txt";
const WAIT_MAX: Duration = Duration::from_secs(60);
/// A release may reword what is for people.
const PROSE: [&str; 6] = ["dossier", "hint", "mend", "message", "note", "why"];
const SHOWN_CHARACTERS_MAX: usize = 600;

#[derive(Clone, Copy, Debug)]
pub enum Phase {
    Offline,
    Stopped,
    Restored,
    Rebuilt,
    Later,
}

impl Phase {
    pub const ALL: [Self; 5] = [Self::Offline, Self::Stopped, Self::Restored, Self::Rebuilt, Self::Later];

    fn begin(self, sample: &Sample) -> Option<Node> {
        match self {
            Self::Offline => return None,
            Self::Later => return Some(Node::serve_later(sample)),
            Self::Stopped => {}
            Self::Rebuilt => fs::remove_file(sample.path("data/holdback.db")).unwrap(),
            Self::Restored => {
                fs::rename(sample.path("data"), sample.path("lost")).unwrap();
                let restored = sample.run("operator", "node restore backup --data data", None);
                assert_eq!(restored.code, Some(0), "{restored:?}");
                fs::copy(sample.path("lost/wallet.json"), sample.path("data/wallet.json")).unwrap();
            }
        }
        Some(Node::resume(sample))
    }
}

pub struct Answers {
    pub known: Map<String, Value>,
    /// Whether the first answer to a question becomes the right one.
    pub is_open: bool,
}

impl Answers {
    pub fn frozen(version: &str) -> Self {
        let known = serde_json::from_slice(&fs::read(folder_of(version).join(ANSWERS)).unwrap()).unwrap();
        Self { known, is_open: false }
    }

    pub fn freeze(&self, version: &str) {
        let lines: Vec<_> =
            self.known.iter().map(|(asked, said)| format!("{}: {said}", json!(asked))).collect();
        fs::write(folder_of(version).join(ANSWERS), format!("{{\n{}\n}}\n", lines.join(",\n"))).unwrap();
    }

    /// With no pointers, all of it counts.
    fn check(&mut self, asked: &str, said: Value, pointers: &str) -> Result<(), String> {
        let pick = |pointer: &str| Some((pointer.to_owned(), said.pointer(pointer)?.clone()));
        let picked: Map<_, _> = pointers.split_whitespace().filter_map(pick).collect();
        let said = match (pointers.is_empty(), picked.is_empty()) {
            (true, _) => said,
            (false, false) => picked.into(),
            (false, true) => return Err("it has none of those fields".into()),
        };
        if self.is_open {
            self.known.entry(asked).or_insert_with(|| lasting(said.clone()));
        }
        holds(&said, self.known.get(asked).ok_or("no answer is frozen")?, "")
    }
}

/// Returns what was answered wrongly.
pub fn ask(sample: &Sample, phase: Phase, answers: &mut Answers) -> Vec<String> {
    let questions = fs::read_to_string(folder_of(sample.version).join(QUESTIONS)).unwrap();
    let (name, mut node, mut wrong) = (format!("{phase:?}").to_lowercase(), phase.begin(sample), Vec::new());
    let lines = questions.lines().map(|line| line.split_once(' ').unwrap());
    let own: Vec<_> = lines.filter(|(phases, _)| phases.split(',').any(|it| it == name)).collect();
    assert!(!own.is_empty(), "nothing is asked in the phase {name}");
    for (_, line) in own {
        let (asked, expected) = line.split_once(" => ").unwrap_or((line, "pick"));
        let (rule, operand) = expected.split_once(' ').unwrap_or((expected, ""));
        // A node takes its own time to get somewhere, but one failure is no reason to wait for the next.
        let may_wait = asked.contains(" GET ") && ["is", "has"].contains(&rule) && wrong.is_empty();
        let started = Instant::now();
        let outcome = loop {
            let (is_success, bytes) = put(sample, node.as_mut(), asked);
            let text = String::from_utf8_lossy(&bytes);
            let value = serde_json::from_slice(&bytes).unwrap_or_else(|_| json!(Digest::of(&bytes)));
            let outcome = match rule {
                "has" => text.contains(operand).then_some(()).ok_or("that is not in it".into()),
                _ if !is_success => Err("it failed".into()),
                "is" => holds(&value, &serde_json::from_str(operand).unwrap(), ""),
                "same" => (bytes == sample.bytes(operand)).then_some(()).ok_or("its bytes differ".into()),
                "pick" => answers.check(asked, value, operand),
                _ => panic!("{line}"),
            };
            if outcome.is_ok() || !may_wait || started.elapsed() > WAIT_MAX {
                let shown: String = text.split_whitespace().collect::<Vec<_>>().join(" ");
                break outcome
                    .map_err(|why| format!("{name} {line}\n  {why}\n  {shown:.SHOWN_CHARACTERS_MAX$}"));
            }
            std::thread::sleep(Duration::from_millis(100));
        };
        wrong.extend(outcome.err());
    }
    wrong
}

/// Whether it succeeded, and the answer.
fn put(sample: &Sample, node: Option<&mut Node>, asked: &str) -> (bool, Vec<u8>) {
    let (user, request) = asked.split_once(' ').unwrap();
    match request.split_once(' ').unwrap_or_default() {
        ("GET", target) => node.unwrap().send(sample, user, Method::GET, target),
        ("POST", rest) => node.unwrap().send(sample, user, Method::POST, rest),
        ("SEND", path) => node.unwrap().send_again(&serde_json::from_slice(&sample.bytes(path)).unwrap()),
        ("PAGE", path) => node.unwrap().page(sample, user, path),
        ("FILE", path) => fs::read(sample.path(path)).map(|bytes| (true, bytes)).unwrap_or_default(),
        _ => match sample.run(user, request, node.map(|node| &*node.url)) {
            done if done.code == Some(0) => (true, done.stdout.into()),
            done => (false, (done.stdout + &done.stderr).into()),
        },
    }
}

/// A later release may add fields, and may change or drop none.
fn holds(said: &Value, frozen: &Value, place: &str) -> Result<(), String> {
    match (said, frozen) {
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().try_for_each(|(key, frozen)| holds(&said[key], frozen, &format!("{place}/{key}")))
        }
        (Value::Array(said), Value::Array(frozen)) if said.len() == frozen.len() => {
            (0..said.len()).try_for_each(|at| holds(&said[at], &frozen[at], &format!("{place}/{at}")))
        }
        _ if said == frozen => Ok(()),
        _ => Err(format!("{place} was {frozen}, and is {said}")),
    }
}

/// Without prose, and without fractions: those are estimates, which a release may improve.
fn lasting(value: Value) -> Value {
    let lasts =
        |(key, value): &(String, Value)| !(value.is_f64() || value.is_string() && PROSE.contains(&&**key));
    match value {
        Value::Object(fields) => {
            fields.into_iter().filter(lasts).map(|(key, it)| (key, lasting(it))).collect()
        }
        Value::Array(items) => items.into_iter().map(lasting).collect(),
        other => other,
    }
}
