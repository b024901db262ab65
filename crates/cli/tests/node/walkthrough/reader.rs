//! Follows a page as its reader would: block by block in one terminal, with the node in another.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use crate::pages::Block;
use crate::support::{Stage, eventually};

pub const MARK_FAILURES: &str = "trap 'echo \"EXIT $?: $BASH_COMMAND\"' ERR";
/// A page's node is at this address, and the test's at a free port.
const USUAL_ADDRESS: &str = "127.0.0.1:8402";
const NOWHERE: &str = "127.0.0.1:0";

/// With `holdback` on its path, `home` for all its files, and nothing of the real user's.
pub fn bash(home: &Path) -> Command {
    let programs = Path::new(env!("CARGO_BIN_EXE_holdback")).parent().unwrap();
    let scratch = home.join("tmp");
    fs::create_dir_all(&scratch).unwrap();
    let mut bash = Command::new("bash");
    bash.env_clear()
        .env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()))
        .envs([("HOME", home), ("TMPDIR", &scratch)])
        .envs([("GIT_CONFIG_NOSYSTEM", "1"), ("EMAIL", "test@example.com")])
        .envs([("GIT_AUTHOR_NAME", "test"), ("GIT_COMMITTER_NAME", "test")]);
    bash
}

/// A shell that ends when it is dropped, with all that it started.
struct Terminal(Child);

impl Drop for Terminal {
    fn drop(&mut self) {
        // SAFETY: the shell leads this group, and its id is ours until the wait below.
        unsafe { libc::killpg(self.0.id().cast_signed(), libc::SIGKILL) };
        let _ = self.0.wait();
    }
}

pub struct Reader {
    terminal: Terminal,
    node: Option<Terminal>,
    address: String,
    /// What the last block printed.
    seen: String,
    pub stage: Stage,
}

impl Reader {
    /// Both terminals open in the stage's `start`.
    pub fn new(stage: Stage) -> Self {
        let terminal = Self::open(&stage, |bash| bash.stdin(Stdio::piped()));
        let mut reader = Self { terminal, node: None, address: NOWHERE.into(), seen: String::new(), stage };
        reader.enter(&format!("set -o pipefail; {MARK_FAILURES}; export HOLDBACK_NODE=http://{NOWHERE}"));
        reader
    }

    fn open(stage: &Stage, prepare: impl FnOnce(&mut Command) -> &mut Command) -> Terminal {
        fs::create_dir_all(stage.path("start")).unwrap();
        let mut bash = bash(&stage.path("home"));
        bash.current_dir(stage.path("start")).env("HOLDBACK_LISTEN", NOWHERE).process_group(0);
        Terminal(prepare(&mut bash).spawn().unwrap())
    }

    fn enter(&mut self, line: &str) {
        writeln!(self.terminal.0.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    pub fn follow(&mut self, blocks: impl IntoIterator<Item = Block>) {
        for Block { place, language, text, excuse } in blocks {
            let text = text.replace(USUAL_ADDRESS, &self.address);
            match language.as_str() {
                _ if excuse.is_some() => self.seen.clear(),
                "sh" if text.starts_with("holdback serve") && text.lines().count() == 1 => self.serve(&text),
                "sh" => self.run_at(&place, &text),
                "text" => {
                    assert!(shows(&self.seen, &text), "{place} shows\n{text}\nbut it printed\n{}", self.seen)
                }
                _ => {}
            }
        }
    }

    /// For what a page leaves to its reader, or to somebody else.
    pub fn run(&mut self, commands: &str) {
        self.run_at(commands, commands);
    }

    fn run_at(&mut self, place: &str, commands: &str) {
        let [script, output, done] = ["script", "output", "done"].map(|name| self.stage.path(name));
        // The colon keeps a last line's failure from being marked again, as that of `source`.
        self.stage.write("script", format!("{commands}\n:"));
        self.enter(&format!("source {script:?} </dev/null &>{output:?}; : >{done:?}"));
        eventually(|| fs::remove_file(&done).ok());
        self.seen = self.stage.read("output");
        let codes = |text: &str, mark: &str| -> Vec<String> {
            text.split(mark)
                .skip(1)
                .map(|rest| rest.chars().take_while(char::is_ascii_digit).collect())
                .collect()
        };
        assert_eq!(codes(&self.seen, "EXIT "), codes(commands, "# exits "), "{place} printed\n{}", self.seen);
    }

    pub fn serve(&mut self, command: &str) {
        self.node = None;
        let log = File::create(self.stage.path("node.log")).unwrap();
        let script = format!("{command}\necho The node has ended");
        self.node = Some(Self::open(&self.stage, |bash| {
            bash.args(["-c", &script]).stdin(Stdio::null()).stderr(log.try_clone().unwrap()).stdout(log)
        }));
        self.seen = eventually(|| {
            let log = self.stage.read("node.log");
            assert!(!log.contains("The node has ended"), "{command} printed\n{log}");
            log.contains("\n  Data ").then_some(log)
        });
        self.address = self.seen.split_once("Listening on http://").unwrap().1.lines().next().unwrap().into();
        self.enter(&format!("export HOLDBACK_NODE=http://{}", self.address));
    }
}

/// Whether `output` has the lines of `excerpt` in order, whatever their spacing. `...` stands for anything.
fn shows(output: &str, excerpt: &str) -> bool {
    let squeezed = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let output = squeezed(output);
    let mut pieces = excerpt.lines().flat_map(|line| line.split("...")).map(squeezed);
    pieces.try_fold(output.as_str(), |rest, piece| Some(rest.split_once(&piece)?.1)).is_some()
}
