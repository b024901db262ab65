//! The first process of an observed cell. It traces the command and all that descends from it, and reports each
//! program. Only forks, executions, signals and exits stop a process; system calls do not.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::BorrowedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::time::{Duration, Instant};

use holdback_protocol::evidence::Ending;
use libc::{c_int, pid_t};

use super::init::{self, Init, ROUND};
use super::{mounts, seccomp};
use crate::control::{self, Report};
use crate::{During, Result};

/// Twice the longest word that Linux allows.
const WORDS_BYTES_MAX: usize = 256 << 10;
/// Fits a packet however it is escaped.
const PIECE_BYTES: usize = 2 << 10;
/// A parent that has not announced its child by then was killed while it forked.
const ORPHANED_AFTER: Duration = Duration::from_secs(2);
const OPTIONS: c_int = libc::PTRACE_O_TRACEFORK
    | libc::PTRACE_O_TRACEVFORK
    | libc::PTRACE_O_TRACECLONE
    | libc::PTRACE_O_TRACEEXEC
    | libc::PTRACE_O_EXITKILL;

impl Init<'_> {
    pub fn run_observed(&self) -> Result<()> {
        mounts::enter_cell(&self.cell.mounts, self.name())?;
        self.seal()?;
        seccomp::apply_to_tracer()?;
        self.report_sealed(self.confinement())?;
        let (mut line, commands_end) = UnixStream::pair().during("make a socket pair")?;
        // SAFETY: the process has one thread, so the child inherits no held lock.
        let command = match unsafe { libc::fork() } {
            0 => super::exit_after(self.control, self.become_command(commands_end)),
            -1 => return Err(io::Error::last_os_error()).during("fork"),
            child => child,
        };
        drop(commands_end);
        ptrace(libc::PTRACE_SEIZE, command, OPTIONS as usize)
            .during("trace the command, which needs kernel.yama.ptrace_scope to be 0 or 1")?;
        // Only now: the child inherits this, and could then not have been traced.
        init::hide_from_command()?;
        let news = ChildSignal::block();
        line.write_all(&[1]).during("start the command")?;

        let mut tracer = Tracer::new(self.control, command);
        let mut weighed = Instant::now();
        let ending = loop {
            match changed_task()? {
                Some((task, status)) => match tracer.handle(task, status)? {
                    Some(ending) if task == command => break ending,
                    _ => {}
                },
                None => news.wait(ROUND),
            }
            if weighed.elapsed() >= ROUND {
                tracer.release_orphans();
                if self.is_over_polled_limit() {
                    return self.report_ending(Ending::MemoryLimit);
                }
                weighed = Instant::now();
            }
        };
        if tracer.programs == 0 {
            let cause = io::read_to_string(line).unwrap_or_default();
            control::send(self.control, &Report::Unstartable(cause), &[])?;
        }
        self.report_ending(ending)
    }

    /// Returns only if the command cannot start, and has then said why on `line`.
    fn become_command(&self, mut line: UnixStream) -> Result<()> {
        line.read_exact(&mut [0]).during("wait to be traced")?;
        let joined = self.cgroup.map_or(Ok(()), |mut entrance| entrance.write_all(b"0"));
        joined.during("start the command within its limits")?;
        seccomp::apply_to_traced()?;
        let error = init::command(self.cell)?.exec();
        line.write_all(error.to_string().as_bytes()).during("start the command")
    }
}

/// A process or a thread.
#[derive(Clone, Copy, Default)]
struct Task {
    /// The program whose code it runs.
    program: Option<u64>,
    /// It executed that program, and did not merely fork from it.
    has_executed: bool,
}

struct Tracer<'a> {
    control: BorrowedFd<'a>,
    tasks: HashMap<pid_t, Task>,
    /// New tasks that stopped before their parents announced them, each with its stop.
    held: HashMap<pid_t, (c_int, Instant)>,
    programs: u64,
}

impl<'a> Tracer<'a> {
    fn new(control: BorrowedFd<'a>, command: pid_t) -> Self {
        Self { control, tasks: [(command, Task::default())].into(), held: HashMap::new(), programs: 0 }
    }

    /// Returns how the task ended, if it did.
    fn handle(&mut self, id: pid_t, status: c_int) -> Result<Option<Ending>> {
        if !libc::WIFSTOPPED(status) {
            let ending = match libc::WIFEXITED(status) {
                true => Ending::Exited(libc::WEXITSTATUS(status)),
                false => Ending::Signalled(libc::WTERMSIG(status)),
            };
            self.held.remove(&id);
            let task = self.tasks.remove(&id).unwrap_or_default();
            return self.report_over(task, Some(ending)).map(|()| Some(ending));
        }
        let Some(&task) = self.tasks.get(&id) else {
            self.held.insert(id, (status, Instant::now()));
            return Ok(None);
        };
        match status >> 16 {
            libc::PTRACE_EVENT_FORK | libc::PTRACE_EVENT_VFORK | libc::PTRACE_EVENT_CLONE => {
                if let Some(child) = task_of_event(id) {
                    self.admit(child, task.program);
                }
            }
            libc::PTRACE_EVENT_EXEC => {
                // A thread that executes takes its leader's id, and its own is never heard of again.
                task_of_event(id).map(|thread| self.tasks.remove(&thread));
                self.report_over(task, None)?;
                self.report_began(id, task.program)?;
            }
            _ => {}
        }
        resume(id, status);
        Ok(None)
    }

    fn admit(&mut self, child: pid_t, program: Option<u64>) {
        self.tasks.entry(child).or_insert(Task { program, has_executed: false });
        if let Some((status, _)) = self.held.remove(&child) {
            resume(child, status);
        }
    }

    fn release_orphans(&mut self) {
        let orphans = self.held.iter().filter(|(_, (_, since))| since.elapsed() > ORPHANED_AFTER);
        for orphan in orphans.map(|(id, _)| *id).collect::<Vec<_>>() {
            self.admit(orphan, None);
        }
    }

    /// The task is stopped before its first instruction, so its words are still the ones that it was given.
    fn report_began(&mut self, task: pid_t, parent: Option<u64>) -> Result<()> {
        let mut words = Vec::new();
        let _ = File::open(format!("/proc/{task}/cmdline"))
            .and_then(|file| file.take(WORDS_BYTES_MAX as u64 + 1).read_to_end(&mut words));
        if words.len() > WORDS_BYTES_MAX {
            words.truncate(WORDS_BYTES_MAX);
            words.extend(b"\0[the rest is not kept]\0");
        }
        let words = String::from_utf8_lossy(&words);
        let mut rest = &*words;
        while !rest.is_empty() {
            let piece;
            (piece, rest) = rest.split_at(rest.floor_char_boundary(PIECE_BYTES));
            control::send(self.control, &Report::Words(piece.into()), &[])?;
        }
        let file = fs::read_link(format!("/proc/{task}/exe")).ok().map(|path| {
            let path = path.to_string_lossy();
            path[..path.floor_char_boundary(PIECE_BYTES)].to_owned()
        });
        let id = self.programs;
        self.programs += 1;
        self.tasks.insert(task, Task { program: Some(id), has_executed: true });
        control::send(self.control, &Report::Began { id, parent, file }, &[])
    }

    fn report_over(&self, task: Task, ending: Option<Ending>) -> Result<()> {
        let own = task.program.filter(|_| task.has_executed);
        own.map_or(Ok(()), |id| control::send(self.control, &Report::Over { id, ending }, &[]))
    }
}

/// Lets a stopped task do what it would have done untraced. That fails only if it was killed meanwhile.
fn resume(task: pid_t, status: c_int) {
    let _ = match (status >> 16, libc::WSTOPSIG(status)) {
        (0, signal) => ptrace(libc::PTRACE_CONT, task, signal as usize),
        (libc::PTRACE_EVENT_STOP, libc::SIGSTOP | libc::SIGTSTP | libc::SIGTTIN | libc::SIGTTOU) => {
            ptrace(libc::PTRACE_LISTEN, task, 0)
        }
        _ => ptrace(libc::PTRACE_CONT, task, 0),
    };
}

/// The new task of a fork, or the thread that executed.
fn task_of_event(task: pid_t) -> Option<pid_t> {
    let mut message: libc::c_ulong = 0;
    ptrace(libc::PTRACE_GETEVENTMSG, task, (&raw mut message).expose_provenance()).ok()?;
    message.try_into().ok()
}

fn ptrace(request: impl Into<libc::c_long>, task: pid_t, data: usize) -> io::Result<()> {
    // SAFETY: of our requests only `PTRACE_GETEVENTMSG` writes, and it is given the address of one word.
    match unsafe { libc::syscall(libc::SYS_ptrace, request.into(), libc::c_long::from(task), 0usize, data) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// A task that has stopped or ended, with its status.
fn changed_task() -> Result<Option<(pid_t, c_int)>> {
    let mut status = 0;
    // SAFETY: writes one integer, which outlives the call.
    match unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG | libc::__WALL) } {
        -1 => Err(io::Error::last_os_error()).during("wait for the command"),
        0 => Ok(None),
        task => Ok(Some((task, status))),
    }
}

/// `SIGCHLD`, blocked so that none is lost between a look at the tasks and the wait for more.
struct ChildSignal(libc::sigset_t);

impl ChildSignal {
    fn block() -> Self {
        // SAFETY: the set is plain data, and is made empty before it is used.
        unsafe {
            let mut set = std::mem::zeroed();
            libc::sigemptyset(&mut set);
            libc::sigaddset(&mut set, libc::SIGCHLD);
            libc::sigprocmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
            // Whoever started Holdback may have had it ignored, and then stops would not be signalled.
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            Self(set)
        }
    }

    fn wait(&self, at_most: Duration) {
        let time = libc::timespec { tv_sec: 0, tv_nsec: at_most.subsec_nanos().into() };
        // SAFETY: both pointers outlive the call.
        unsafe { libc::sigtimedwait(&self.0, std::ptr::null_mut(), &time) };
    }
}
