//! What grading costs beside the bare test command, taken in turns so that both meet the same load.
//!
//! `PATH=$(scripts/tools):$PATH cargo bench --bench grading`
//!
//! Words after `--` choose the rows that have them all, as in `node 50000`, `split` or `memory`.

#[path = "../tests/support/mod.rs"]
mod support;

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use support::{Stage, run};

const ROUNDS: usize = 15;
/// Sizes of base, each with its rounds for a first use.
const SIZES: [(usize, usize); 2] = [(10, 15), (50_000, 3)];

/// A case folder, the isolation with its task file, and the test command as a person would type it.
const SUBJECTS: [(&str, &str, &str, &[&str]); 4] = [
    ("pytest", "shared", "holdback.toml", &["python3", "-m", "pytest", "tests"]),
    ("pytest", "split", "split.toml", &["python3", "-m", "pytest", "tests"]),
    ("node", "shared", "holdback.toml", &["node", "--test", "test"]),
    ("cargo", "shared", "holdback.toml", &["cargo", "test", "--offline"]),
];

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let is_wanted = |name: &str| wanted.iter().all(|word| name.split(' ').any(|part| part == word));
    let all = SUBJECTS.into_iter().flat_map(|subject| SIZES.map(|size| (subject, size)));
    let rows: Vec<_> = all
        .filter(|((case, isolation, ..), (files, _))| is_wanted(&format!("{case} {isolation} {files}")))
        .collect();
    if !rows.is_empty() {
        println!(
            "Medians in ms. `first` is the first use, `floor` is `git archive | tar` plus the base's test run."
        );
        println!(
            "{:15}{:>7}{:>7}{:>9}{:>7}{:>7}{:>13}{:>7}{:>7}",
            "", "files", "bare", "holdback", "added", "ratio", "first adds", "floor", "ratio"
        );
    } else if !is_wanted("memory") {
        eprintln!(
            "No row has all of {wanted:?}. Name a runner, `shared` or `split`, `10` or `50000`; or `memory`"
        );
        std::process::exit(2);
    }
    for ((case, isolation, task, command), (files, rounds)) in rows {
        let stage = padded(case, files);
        let (bare, graded) = cached(&stage, task, command);
        let (first, floor) = first_use(&stage, task, command, rounds);
        let (name, adds) = (format!("{case} {isolation}"), first - bare);
        println!(
            "{name:15}{files:>7}{bare:>7.0}{graded:>9.0}{:>7.0}{:>7.2}{adds:>13.0}{floor:>7.0}{:>7.2}",
            graded - bare,
            graded / bare,
            adds / floor
        );
    }
    if is_wanted("memory") {
        memory();
    }
}

fn memory() {
    println!("\nThe grader's peak memory in MB, and as a ratio to a quiet run");
    let socket = "s = socket.socket(socket.AF_UNIX); s.connect('/holdback/run/report.sock')";
    let floods = [
        ("quiet", "pass".to_owned()),
        ("endless output", "while True: os.write(1, b'x' * 65536)".to_owned()),
        ("endless report", format!("{socket}\nwhile True: s.sendall(b'0123456789abcdef {{}}\\n' * 4096)")),
    ];
    let peaks = floods.map(|(name, code)| (name, peak_megabytes(&code)));
    peaks.iter().for_each(|(name, peak)| println!("{name:15}{peak:>7.0}{:>7.2}", peak / peaks[0].1));
}

/// A case with about `files` files in its base, a hundred to a folder.
fn padded(case: &str, files: usize) -> Stage {
    let stage = Stage::case(case);
    stage.git(&["reset", "-q", "--hard", "base"]);
    (5..files).for_each(|n| {
        stage.write(&format!("repo/data/{}/{n}.txt", n / 100), format!("file {n}\n").repeat(50))
    });
    stage.git(&["config", "gc.auto", "0"]);
    stage.commit_base();
    stage.git(&["repack", "-adq"]);
    stage
}

fn milliseconds(command: &mut Command, must_pass: bool) -> f64 {
    let start = Instant::now();
    let output = command.output().unwrap();
    assert_eq!(output.status.success(), must_pass, "{command:?}: {output:?}");
    start.elapsed().as_secs_f64() * 1000.0
}

fn shell(stage: &Stage, script: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).current_dir(stage.path(""));
    shell
}

/// The test command with its caches allowed, and without the variables that cargo gives a benchmark.
fn bare(stage: &Stage, folder: &str, command: &[&str]) -> Command {
    let mut bare = Command::new(command[0]);
    bare.args(&command[1..]).current_dir(stage.path(folder)).env_clear().env("PYTHONPATH", "src");
    bare.envs(std::env::vars().filter(|(name, _)| ["PATH", "HOME", "RUSTUP_HOME"].contains(&name.as_str())));
    bare
}

fn check(stage: &Stage, task: &str) -> Command {
    let mut check = stage.command();
    check.args(["check", task, "pass/honest.patch", "--json"]);
    check
}

fn medians(pairs: impl Iterator<Item = (f64, f64)>) -> (f64, f64) {
    let median = |mut times: Vec<f64>| {
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    };
    let (left, right) = pairs.unzip();
    (median(left), median(right))
}

fn cached(stage: &Stage, task: &str, command: &[&str]) -> (f64, f64) {
    run(&mut shell(stage, "git clone -q repo bare; cp -R grader/. bare"));
    let round = |_| {
        // Both start from the caches that a run of the base leaves, and meet the change for the first time.
        run(&mut shell(stage, "cd bare; ! test -e applied || git apply -R ../pass/honest.patch"));
        milliseconds(&mut bare(stage, "bare", command), false);
        run(&mut shell(stage, "cd bare; git apply ../pass/honest.patch; touch applied"));
        (milliseconds(&mut bare(stage, "bare", command), true), milliseconds(&mut check(stage, task), true))
    };
    round(0);
    run(&mut Command::new("sync"));
    medians((0..ROUNDS).map(round))
}

/// Each round starts with an empty cache, so what Holdback does once for a machine counts too. It writes to fresh
/// folders: a file system is slow to reuse what was just deleted.
fn first_use(stage: &Stage, task: &str, command: &[&str], rounds: usize) -> (f64, f64) {
    medians((0..rounds).map(|round| {
        run(&mut Command::new("sync"));
        let first = milliseconds(
            check(stage, task).env("HOLDBACK_CACHE", stage.path(&format!("cache{round}"))),
            true,
        );
        run(&mut Command::new("sync"));
        let unpack = format!(
            "mkdir base{round}; git -C repo archive base | tar -xC base{round}; cp -R grader/. base{round}"
        );
        let unpacking = milliseconds(&mut shell(stage, &unpack), true);
        (first, unpacking + milliseconds(&mut bare(stage, &format!("base{round}"), command), false))
    }))
}

/// The grader's high-water mark while it grades a module that runs `code` on import.
fn peak_megabytes(code: &str) -> f64 {
    let stage = Stage::case("pytest");
    stage.edit("holdback.toml", "\"tests\"]", "\"tests\", \"-s\"]");
    stage.edit("holdback.toml", "[pay]", "[limits]\noutput = \"4 GiB\"\n\n[pay]");
    let patch = stage.patch(&[("src/bill.py", &format!("import os, socket\n{code}\n"))]);
    let mut grader =
        stage.command().args(["check", ".", patch, "--json"]).stdout(Stdio::null()).spawn().unwrap();
    let mut kilobytes = 0.0;
    while grader.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", grader.id())).unwrap_or_default();
        let mark = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
        kilobytes = mark.unwrap_or(kilobytes);
        std::thread::sleep(Duration::from_millis(1));
    }
    assert_eq!(grader.wait().unwrap().code(), Some(1));
    kilobytes * 1024.0 / 1e6
}
