//! Runs one test program for cargo, and reads its results from libtest's log instead of its output.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitCode, Stdio};

use holdback_protocol::evidence::Outcome;
use rustix::io::{FdFlags, fcntl_setfd};

use super::super::messages::{Event, Execution, PRELOAD_VARIABLE, Plan, runner_variables};
use super::compile::NESTED_VARIABLE;
use super::{kind_file, report, stamp};

/// The most that is read of a program's list of tests, and of its log.
const LISTING_BYTES_MAX: u64 = 16 << 20;

/// libtest's options whose value is the next argument.
const OPTIONS_WITH_A_VALUE: [&str; 7] =
    ["--skip", "--test-threads", "--color", "--format", "--logfile", "--shuffle-seed", "-Z"];

/// Always succeeds once it has reported, so that cargo goes on to the next program.
pub fn run(plan: &Plan, program: &Path, arguments: &[OsString]) -> io::Result<ExitCode> {
    let mut execution = Execution {
        program: program.display().to_string(),
        stamp: stamp(program),
        exit_code: None,
        tests: None,
        skips_canaries: false,
    };
    match std::fs::read_to_string(kind_file(program)).as_deref() {
        Ok("broken") => {}
        Ok("main") => execution.exit_code = command(program).args(arguments).status()?.code(),
        Ok(_) => run_libtest(plan, program, arguments, &mut execution)?,
        // A doctest, or `cargo run`.
        Err(_) => return Err(command(program).args(arguments).exec()),
    }
    report(&Event::Executed(execution))?;
    Ok(ExitCode::SUCCESS)
}

fn command(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env(NESTED_VARIABLE, "1");
    command.envs(std::env::var_os(PRELOAD_VARIABLE).map(|libraries| ("LD_PRELOAD", libraries)));
    for name in runner_variables() {
        command.env_remove(name);
    }
    command
}

/// The buyer's arguments for libtest, sorted by what they do.
#[derive(Default)]
struct Arguments {
    /// Those that choose the tests.
    selection: Vec<String>,
    others: Vec<String>,
    skipped: Vec<String>,
    has_filter: bool,
}

impl Arguments {
    fn parse(arguments: &[OsString]) -> Self {
        let mut parsed = Self::default();
        let mut words = arguments.iter().map(|word| word.to_string_lossy().into_owned());
        while let Some(word) = words.next() {
            let (option, value) = match word.split_once('=') {
                Some((option, value)) if word.starts_with("--") => (option, Some(value.to_owned())),
                _ if OPTIONS_WITH_A_VALUE.contains(&word.as_str()) => (word.as_str(), words.next()),
                _ => (word.as_str(), None),
            };
            let list = match option {
                "--logfile" => continue,
                "--skip" => {
                    parsed.skipped.extend(value.clone());
                    &mut parsed.selection
                }
                "--exact" | "--ignored" | "--include-ignored" | "--test" | "--bench" => &mut parsed.selection,
                _ if option.starts_with('-') => &mut parsed.others,
                _ => {
                    parsed.has_filter = true;
                    &mut parsed.selection
                }
            };
            list.push(option.to_owned());
            list.extend(value);
        }
        parsed
    }

    fn has(&self, option: &str) -> bool {
        self.selection.iter().any(|word| word == option)
    }
}

fn run_libtest(
    plan: &Plan,
    program: &Path,
    arguments: &[OsString],
    execution: &mut Execution,
) -> io::Result<()> {
    let mut arguments = Arguments::parse(arguments);
    if arguments.has_filter || !arguments.skipped.is_empty() {
        let mut canaries = names(list(program, &[])?).unwrap_or_default();
        canaries.retain(|name| plan.canary_file(name).is_some());
        let is_skipped = |name: &String| arguments.skipped.iter().any(|part| name.contains(part));
        execution.skips_canaries = canaries.iter().any(is_skipped);
        arguments.selection.extend(canaries.into_iter().filter(|_| arguments.has_filter));
    }
    execution.skips_canaries |= arguments.has("--ignored") || arguments.has("--bench");
    let listing = list(program, &arguments.selection)?;

    // A pipe, since nothing written to one can be taken back.
    let (reader, mut writer) = io::pipe()?;
    fcntl_setfd(&writer, FdFlags::empty())?;
    let mut child = command(program)
        .args(["--logfile", &format!("/proc/self/fd/{}", writer.as_raw_fd())])
        .args(arguments.others.iter().chain(&arguments.selection))
        .spawn()?;
    fcntl_setfd(&writer, FdFlags::CLOEXEC)?;
    let (status, log) = std::thread::scope(|scope| {
        let log = scope.spawn(|| {
            let mut log = Vec::new();
            BufReader::new(reader.take(LISTING_BYTES_MAX)).read_until(0, &mut log).map(|_| log)
        });
        let status = child.wait();
        // A process that the tests left behind may keep the pipe open, so the log gets an end of its own.
        let _ = writer.write_all(b"\n\0");
        (status, log.join().unwrap_or_else(|_| Ok(Vec::new())))
    });
    execution.exit_code = status?.code();

    let Some(listed) = names(listing) else { return Ok(()) };
    let mut tests = outcomes(listed, &String::from_utf8_lossy(&log?));
    // After a crash, an ignored test that had not had its turn is still only ignored.
    let runs_ignored = arguments.has("--ignored") || arguments.has("--include-ignored");
    if !runs_ignored && tests.values().any(|outcome| *outcome == Outcome::NotRun) {
        for name in names(list(program, &["--ignored".to_owned()])?).unwrap_or_default() {
            tests.entry(name).and_modify(|outcome| *outcome = Outcome::Waived);
        }
    }
    execution.tests = Some(tests.into_iter().collect());
    Ok(())
}

fn list(program: &Path, selection: &[String]) -> io::Result<Child> {
    let mut command = command(program);
    command
        .arg("--list")
        .args(selection)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
}

/// The tests that a program listed, if it got as far as their count.
fn names(mut listing: Child) -> Option<Vec<String>> {
    let mut names = Vec::new();
    let lines = BufReader::new(listing.stdout.take()?.take(LISTING_BYTES_MAX)).split(b'\n');
    let is_whole = lines.map_while(Result::ok).any(|line| {
        let line = String::from_utf8_lossy(&line);
        let name = line.strip_suffix(": test").or_else(|| line.strip_suffix(": benchmark"));
        names.extend(name.and_then(|name| name.rsplit(' ').next()).map(String::from));
        line.contains(" test") && (line.ends_with(" benchmarks") || line.ends_with(", 1 benchmark"))
    });
    let _ = listing.kill().and_then(|()| listing.wait());
    is_whole.then_some(names)
}

/// Reads records such as `ok NAME` and `failed: MESSAGE NAME`, where a message may span lines.
pub fn outcomes(listed: Vec<String>, log: &str) -> BTreeMap<String, Outcome> {
    let mut tests: BTreeMap<_, _> = listed.into_iter().map(|name| (name, Outcome::NotRun)).collect();
    let mut unfinished = None;
    for line in log.lines() {
        let outcome = unfinished.take().unwrap_or(match line.split([' ', ':']).next() {
            Some("ok") => Outcome::Passed,
            Some("ignored") => Outcome::Waived,
            _ => Outcome::Failed,
        });
        match line.rsplit(' ').next().and_then(|name| tests.get_mut(name)) {
            // A second record can never mend the first.
            Some(known)
                if matches!(known, Outcome::NotRun | Outcome::Passed) || outcome == Outcome::Failed =>
            {
                *known = outcome;
            }
            Some(_) => {}
            None => unfinished = Some(outcome).filter(|outcome| *outcome == Outcome::Waived),
        }
    }
    tests
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_worst_record_of_each_listed_test_counts() {
        let listed = ["a", "b", "c", "d", "e"].map(String::from).to_vec();
        let log =
            "ok a\nok b\nfailed b\nignored: too\nslow c\nfailed: wrong panic\n  message: x d\nok d\nok f\n";
        let found: Vec<Outcome> = outcomes(listed, log).into_values().collect();
        assert_eq!(
            found,
            [Outcome::Passed, Outcome::Failed, Outcome::Waived, Outcome::Failed, Outcome::NotRun]
        );
    }
}
