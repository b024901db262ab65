//! A name on the tests' PATH that behaves as the provider's program does, wherever that runs.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, mpsc};
use std::{env, thread};

use holdback_protocol::spec::Split;
use serde::{Deserialize, Serialize};

use super::frames::{self, CHUNK_BYTES, Link, Order, Word};
use super::{COMMANDS, Terms, handover};
use crate::bench::{HELPER, REPO, RUN};

/// What a shell answers for a program that it cannot start.
pub const CANNOT_RUN: u8 = 127;
const FORWARDED: [i32; 7] =
    [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGUSR1, libc::SIGUSR2, libc::SIGALRM];
/// Variables that runners set as they go. Some spell out the running test and its parameters.
const OF_RUNNERS: [&str; 10] = [
    "PYTEST_",
    "HOLDBACK_",
    "NODE_TEST_",
    "NODE_CHANNEL_",
    "JEST_",
    "VITEST",
    "BATS_",
    "NEXTEST",
    "CARGO_",
    "RUSTC_",
];
/// Search paths in which a task may name folders of the repository.
const SEARCH_PATHS: [&str; 4] = ["PYTHONPATH", "NODE_PATH", "PERL5LIB", "RUBYLIB"];

#[derive(Serialize, Deserialize)]
struct Script {
    command: Vec<String>,
    is_remote: bool,
}

/// The files for [`COMMANDS`]. The kernel hands each to our binary, which reads the rest of it.
pub fn scripts(split: &Split, is_remote: bool) -> Vec<(String, String)> {
    let script = |(name, command): (&String, &Vec<String>)| {
        let script = serde_json::json!(Script { command: command.clone(), is_remote });
        (format!("{COMMANDS}/{name}"), format!("#!{HELPER} split-command\n{script}\n"))
    };
    split.commands.iter().map(script).collect()
}

pub fn named(arguments: &[OsString]) -> io::Result<()> {
    let (file, arguments) = arguments.split_first().ok_or_else(frames::garbled)?;
    let text = fs::read_to_string(file)?;
    let script: Script = serde_json::from_str(text.lines().nth(1).unwrap_or_default())?;
    if script.is_remote {
        // The same script there runs the command directly.
        let there = Path::new(RUN).join(COMMANDS).join(Path::new(file).file_name().unwrap_or_default());
        return run_there([there.into()].into_iter().chain(arguments.iter().cloned()).collect(), arguments);
    }
    let directory = env::current_dir()?;
    let anchored = |(index, word): (usize, &String)| {
        let path = Path::new(REPO).join(word);
        let is_path =
            word.contains('/') || (index > 0 && path.is_file() && script.command[index - 1] != "-m");
        if is_path && directory != Path::new(REPO) && path.exists() { path.into() } else { word.into() }
    };
    let words = script.command.iter().enumerate().map(anchored).chain(arguments.iter().cloned());
    Err(local(words.collect(), &directory).exec())
}

/// A command of this cell, for which the repository's search paths hold in any `directory`.
pub fn local(mut words: Vec<OsString>, directory: &Path) -> Command {
    let name = PathBuf::from(if words.is_empty() { OsString::new() } else { words.remove(0) });
    // A command may be named as its own program is.
    let path = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&path)
        .filter(|it| !it.starts_with(RUN))
        .map(|it| it.join(&name))
        .find(|it| it.is_file());
    let mut command = Command::new(found.filter(|_| name.components().count() == 1).unwrap_or(name));
    command.args(words);
    for name in SEARCH_PATHS.into_iter().filter(|_| directory != Path::new(REPO)) {
        let anchored = |entry: PathBuf| {
            if directory.join(&entry).exists() { entry } else { Path::new(REPO).join(entry) }
        };
        let joined =
            env::var_os(name).and_then(|it| env::join_paths(env::split_paths(&it).map(anchored)).ok());
        command.envs(joined.map(|value| (name, value)));
    }
    command
}

/// Runs `command` in the provider's cell, and ends as it does. `arguments` may name files to hand over.
pub fn run_there(command: Vec<OsString>, arguments: &[OsString]) -> io::Result<()> {
    let terms = Terms::read()?;
    let variables = set_by_the_test(&terms.variables);
    let values = variables.iter().filter(|(name, _)| !name.ends_with("PWD")).filter_map(|(_, it)| it.clone());
    handover::send_named(&terms, arguments.iter().cloned().chain(values))?;

    let own = |stream: &dyn AsFd| stream.as_fd().try_clone_to_owned().map(File::from);
    let (input, mut output, mut errors) = (own(&io::stdin())?, own(&io::stdout())?, own(&io::stderr())?);
    let identity = |file: &File| file.metadata().map(|it| (it.dev(), it.ino())).ok();
    let order = Order {
        command: command.into_iter().map(Word::from).collect(),
        directory: env::current_dir()?.into_os_string().into(),
        variables: variables.into_iter().map(|(name, value)| (name, value.map(Word::from))).collect(),
        is_merged: identity(&output) == identity(&errors),
    };
    let link = Arc::new(Link::connect()?);
    let signals = block_signals();
    link.send(frames::RUN, &serde_json::to_vec(&order)?)?;
    forward_signals(link.clone(), signals)?;
    let taken = forward_input(link.clone(), input)?;
    let mut echoes = handover::Echoes::open();
    loop {
        match link.receive()? {
            (kind @ (frames::OUTPUT | frames::ERRORS), bytes) => {
                echoes.keep(&bytes);
                if (if kind == frames::OUTPUT { &mut output } else { &mut errors }).write_all(&bytes).is_err()
                {
                    die_of(libc::SIGPIPE);
                }
            }
            (frames::TAKEN, _) => drop(taken.try_send(())),
            (frames::EXIT, code) if code.len() == 1 => std::process::exit(code[0].into()),
            (frames::SIGNAL, signal) if signal.len() == 1 => die_of(signal[0].into()),
            _ => return Err(frames::garbled()),
        }
    }
}

fn set_by_the_test(runners: &BTreeMap<String, String>) -> BTreeMap<String, Option<OsString>> {
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok()).chain(runners.keys().cloned());
    let is_tests = |name: &String| name != "_" && !OF_RUNNERS.iter().any(|start| name.starts_with(start));
    let differs =
        |(name, value): &(String, Option<OsString>)| *value != runners.get(name).map(OsString::from);
    names.filter(is_tests).map(|name| (name.clone(), env::var_os(name))).filter(differs).collect()
}

/// Each chunk waits until the last was taken, so that a signal is never stuck behind input.
fn forward_input(link: Arc<Link>, mut input: File) -> io::Result<mpsc::SyncSender<()>> {
    let (taken, was_taken) = mpsc::sync_channel(1);
    thread::Builder::new().spawn(move || {
        let mut chunk = vec![0; CHUNK_BYTES];
        loop {
            let length = match input.read(&mut chunk) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    let ready = rustix::event::PollFd::new(&input, rustix::event::PollFlags::IN);
                    let _ = rustix::event::poll(&mut [ready], None);
                    continue;
                }
                result => result.unwrap_or(0),
            };
            if link.send(frames::INPUT, &chunk[..length]).is_err() || length == 0 || was_taken.recv().is_err()
            {
                return;
            }
        }
    })?;
    Ok(taken)
}

fn signal_set(signals: &[i32]) -> libc::sigset_t {
    // SAFETY: a signal set is plain data, which `sigemptyset` initialises.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        for signal in signals {
            libc::sigaddset(&mut set, *signal);
        }
        set
    }
}

/// Threads that start later inherit the mask.
fn block_signals() -> libc::sigset_t {
    let set = signal_set(&FORWARDED);
    // SAFETY: the set is initialised, and the old mask may be null.
    unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, &set, std::ptr::null_mut()) };
    set
}

fn forward_signals(link: Arc<Link>, set: libc::sigset_t) -> io::Result<()> {
    let forward = move || {
        let mut signal = 0;
        // SAFETY: both pointers outlive the call.
        while unsafe { libc::sigwait(&set, &mut signal) } == 0 {
            let _ = link.send(frames::SIGNAL, &[signal as u8]);
        }
    };
    thread::Builder::new().spawn(forward).map(drop)
}

fn die_of(signal: i32) -> ! {
    if ![libc::SIGSTOP, libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU].contains(&signal) {
        // SAFETY: restores a default and raises it in this thread. A number that is no signal fails harmlessly.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &signal_set(&[signal]), std::ptr::null_mut());
            libc::raise(signal);
        }
    }
    std::process::exit(CANNOT_RUN.into())
}
