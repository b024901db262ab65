//! Progress and colour, through the pseudo-terminal that util-linux's `script` gives.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::support::{Stage, eventually, wait_until};
use crate::world::{Process, World};

const ERASE: &str = "\r\x1b[K";
const CHECK: &str = "holdback check holdback.toml change.patch";
const GRADING: &str = "Running the tests on the submission...";

/// Its patch passes, after running `answer`.
fn task(answer: &str) -> Stage {
    let task = "source = { repo = 'repo', base = 'base' }\npaths.writable = ['answer']
        tests = { command = ['sh', 'answer'], runner = 'exit-code' }";
    let stage = Stage::with(&[("holdback.toml", task), ("repo/answer", "false\n")]);
    stage.patch(&[("answer", &format!("{answer}\n"))]);
    stage
}

struct Session<'a>(&'a Stage, Process);

impl<'a> Session<'a> {
    fn start(stage: &'a Stage, commands: &str) -> Self {
        let programs = Path::new(env!("CARGO_BIN_EXE_holdback")).parent().unwrap();
        let mut script = Command::new("script");
        script.args(["--quiet", "--command", commands, "/dev/null"]).current_dir(stage.path("")).env_clear();
        script.env("PATH", format!("{}:/usr/bin:/bin", programs.display()));
        script.envs([("HOME", stage.path("home"))]).envs([("TERM", "xterm"), ("SHELL", "/bin/bash")]);
        script.stdin(Stdio::piped()).stdout(File::create(stage.path("terminal")).unwrap());
        Self(stage, Process(script.spawn().unwrap()))
    }

    fn wait_for(&self, words: &str) {
        wait_until(|| self.0.read("terminal").contains(words));
    }

    /// All that the terminal was sent.
    fn end(mut self) -> String {
        // Waiting for the child would close its input, which `script` passes on as Ctrl-D.
        eventually(|| self.1.0.try_wait().unwrap());
        self.0.read("terminal")
    }
}

fn sent(stage: &Stage, commands: &str) -> String {
    Session::start(stage, commands).end()
}

/// What stays on the screen, with no colour and no count of seconds.
fn screen(sent: &str) -> Vec<String> {
    let shown = |line: &str| {
        let mut pieces = line.rsplit(ERASE).next().unwrap().split("\x1b[");
        let first = pieces.next().unwrap().to_owned();
        let plain = pieces.fold(first, |text, piece| text + piece.split_once('m').unwrap().1);
        match plain.rsplit_once("... ") {
            Some((step, time)) if time.trim_end_matches('s').parse::<u8>().is_ok() => format!("{step}..."),
            _ => plain,
        }
    };
    sent.lines().map(shown).collect()
}

fn has_colour(sent: &str) -> bool {
    sent.replace(ERASE, "").contains('\x1b')
}

#[test]
fn a_step_counts_its_seconds_and_leaves_the_lines_that_a_log_would_have() {
    let live = sent(&task("sleep 2"), CHECK);
    assert!(live.contains(&format!("{ERASE}{GRADING} 1s{ERASE}")), "{live:?}");
    assert!(live.contains("\x1b[32mPASS\x1b[0m  "), "{live:?}");
    let plain = sent(&task("true"), &format!("{CHECK} 2>&1 | cat"));
    assert!(!plain.contains('\x1b') && plain.contains(GRADING), "{plain:?}");
    assert_eq!(screen(&live), screen(&plain));
}

#[test]
fn nothing_is_redrawn_where_that_could_garble_or_is_not_wanted() {
    let stage = task("true");
    for commands in
        [format!("TERM=dumb {CHECK}"), format!("{CHECK} | cat"), format!("set -m; {CHECK} & wait")]
    {
        let sent = sent(&stage, &commands);
        assert!(sent.contains(&format!("{GRADING}\r\n")) && !sent.contains(ERASE), "{commands}: {sent:?}");
    }
    let json = sent(&stage, &format!("{CHECK} --json"));
    assert_eq!(serde_json::from_str::<serde_json::Value>(&json).unwrap()["verdict"], "pass");
}

#[test]
fn a_live_line_never_wraps_and_rounds_share_one() {
    let sent = sent(&task("true"), "stty cols 24; holdback check --repeats 3");
    let drawn: Vec<_> = sent.split(ERASE).skip(1).filter(|piece| !piece.contains('\n')).collect();
    assert!(drawn.len() > 3 && drawn.iter().all(|line| line.len() < 24), "{drawn:?}");
    let rounds: Vec<_> = screen(&sent).into_iter().filter(|line| line.contains(" of 3)")).collect();
    assert_eq!(rounds, ["Running the base again, to see that runs agree (3 of 3)..."]);
}

#[test]
fn an_agents_output_goes_above_the_live_line() {
    let agent = "printf 'half '; sleep 1.5; echo whole; sleep 1; echo true >answer";
    let sent = sent(&task("true"), &format!("holdback run -- sh -c \"{agent}\""));
    assert!(sent.split_once("whole").unwrap().1.contains("Running the agent... "), "{sent:?}");
    let lines = screen(&sent);
    assert!(
        lines.windows(3).any(|it| it == ["Running the agent...", "  | half whole", GRADING]),
        "{lines:#?}"
    );
}

#[test]
fn a_watch_shows_that_it_waits_and_other_output_is_left_whole() {
    let (world, stage) = (World::embedded(), task("true"));
    let as_buyer = format!("export HOLDBACK_NODE={} HOLDBACK_WALLET=buyer", world.node_url);
    let commands = format!(
        "{as_buyer}; holdback wallet new; export HOLDBACK_PASSWORD=sesame; holdback wallet faucet
        holdback job post --open --price 1; holdback job watch $(holdback job list --ids)"
    );
    let mut session = Session::start(&stage, &commands);
    for prompt in ["New password: ", "The same again: "] {
        session.wait_for(prompt);
        writeln!(session.1.0.stdin.as_mut().unwrap(), "sesame").unwrap();
    }
    session.wait_for("Waiting for the next event... 1s");
    let mut cancel = Command::new("sh");
    cancel.args([
        "-c",
        &format!("{as_buyer}; \"$0\" job cancel $(\"$0\" job list --ids)"),
        env!("CARGO_BIN_EXE_holdback"),
    ]);
    crate::support::run(
        cancel.env_clear().env("HOME", stage.path("home")).env("HOLDBACK_PASSWORD", "sesame"),
    );
    let lines = screen(&session.end());
    assert!(lines.iter().any(|line| line.starts_with("State ") && line.contains("refunded")), "{lines:#?}");
    let is_garbled = |line: &String| {
        line.contains("next event") || line.split_once("...").is_some_and(|it| !it.1.is_empty())
    };
    assert!(!lines.iter().any(is_garbled), "{lines:#?}");
}

#[test]
fn colour_is_only_for_a_terminal_that_wants_it() {
    let stage = task("false");
    for (line, coloured) in [
        (CHECK, "\x1b[31mFAIL\x1b[0m"),
        ("holdback check gone.toml x", "\x1b[36mhint:\x1b[0m"),
        ("holdback chek", "\x1b[31merror:"),
        ("holdback --help", "\x1b[4mStart here:"),
        ("holdback job post --help", "\x1b[4mExamples:"),
    ] {
        let in_colour = sent(&stage, &format!("NO_COLOR= {line}"));
        assert!(in_colour.contains(coloured), "{line}: {in_colour:?}");
        for commands in
            [format!("NO_COLOR=1 {line}"), format!("TERM=dumb {line}"), format!("{line} 2>&1 | cat")]
        {
            let plain = sent(&stage, &commands);
            assert!(!has_colour(&plain), "{commands}: {plain:?}");
            assert_eq!(screen(&plain).last(), screen(&in_colour).last(), "{commands}");
        }
    }
}
