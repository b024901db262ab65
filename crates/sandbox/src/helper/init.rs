//! A cell's first process. It seals itself, starts the command, and reaps whatever that leaves behind.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use holdback_protocol::evidence::{Bound, Confinement, Ending};
use holdback_protocol::spec::Limits;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::{DumpableBehavior, Pid, PidfdFlags, Resource, Rlimit, WaitOptions, WaitStatus};
use rustix::thread::{CapabilitySet, CapabilitySets};

use super::measure::{self, Namespaces};
use super::stage::Stage;
use super::{mounts, seccomp};
use crate::control::{self, Report};
use crate::{Cell, During, Result};

/// How often orphans are reaped and, without a cgroup, memory is weighed.
pub(super) const ROUND: Duration = Duration::from_millis(50);
/// What a shell answers for a program that it cannot start.
pub(super) const CANNOT_START: i32 = 127;

pub(super) struct Init<'a> {
    pub cell: &'a Cell,
    /// Only the main cell's walls and ending are reported.
    pub is_main: bool,
    pub limits: &'a Limits,
    /// With the host, or with the other cell.
    pub shares_network: bool,
    /// The main cell has a folder in which it must follow no symlink.
    pub has_guarded_folder: bool,
    pub control: BorrowedFd<'a>,
    pub cgroup: Option<&'a File>,
    pub outside: &'a Namespaces,
    pub stage: &'a Stage,
}

impl Init<'_> {
    pub fn run(&self) -> Result<()> {
        mounts::enter_cell(&self.cell.mounts, self.name())?;
        self.seal()?;
        seccomp::apply(&[])?;
        self.report_sealed(self.confinement())?;
        hide_from_command()?;
        let mut command = command(self.cell)?;
        self.report_ending(match self.spawn_within_limits(&mut command)? {
            Ok(started) => self.wait_for(started, &mut || Ok(()))?,
            Err(error) => {
                cannot_start(&error, &command);
                Ending::Exited(CANNOT_START)
            }
        })
    }

    pub fn name(&self) -> &'static str {
        if self.is_main { "main" } else { "companion" }
    }

    pub fn confinement(&self) -> Confinement {
        let memory = Some(Bound { limit: self.limits.memory_bytes, by: "polling".into() });
        Confinement { memory, ..measure::confinement(self.outside, self.stage) }
    }

    pub fn report_sealed(&self, confinement: Confinement) -> Result<()> {
        if self.is_main {
            control::send(self.control, &Report::Sealed(confinement), &[])?;
        }
        Ok(())
    }

    pub fn report_ending(&self, ending: Ending) -> Result<()> {
        if self.is_main || ending == Ending::MemoryLimit {
            control::send(self.control, &Report::Ended(ending), &[])?;
        }
        Ok(())
    }

    /// All but the system call filter.
    pub fn seal(&self) -> Result<()> {
        leave_terminal()?;
        limit_processes(self.limits.processes)?;
        for signal in [libc::SIGSEGV, libc::SIGBUS] {
            // SAFETY: restores a default. A namespace's first process gets only the signals that it handles.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        drop_privileges()?;
        super::die_with_parent()
    }

    /// The inner error is the program's: it cannot be started, which a submission may have caused by deleting it.
    pub fn spawn_within_limits(&self, command: &mut Command) -> Result<io::Result<Pid>> {
        let cgroup = self.cgroup.map(File::as_raw_fd);
        let join_cgroup = move || {
            // SAFETY: the descriptor is open until the exec, and the buffer is as long as we say.
            let joined =
                cgroup.is_none_or(|entrance| unsafe { libc::write(entrance, b"0".as_ptr().cast(), 1) } == 1);
            // No exec fails with this number, so it tells our fault from the command's.
            if joined { Ok(()) } else { Err(rustix::io::Errno::SRCH.into()) }
        };
        // SAFETY: the closure makes one system call and allocates nothing.
        unsafe { command.pre_exec(join_cgroup) };
        match command.spawn() {
            Err(error) if matches!(error.raw_os_error(), Some(libc::ESRCH | libc::EAGAIN | libc::ENOMEM)) => {
                Err(error).during("start the command within its limits")
            }
            spawned => Ok(spawned.map(|child| Pid::from_child(&child))),
        }
    }

    /// Calls `each_round` while it waits, and once more when the command has ended.
    pub fn wait_for(&self, command: Pid, each_round: &mut dyn FnMut() -> Result<()>) -> Result<Ending> {
        let ended = rustix::process::pidfd_open(command, PidfdFlags::empty()).during("watch the command")?;
        let round = Timespec::try_from(ROUND).during("set a timer")?;
        loop {
            let _ = rustix::event::poll(&mut [PollFd::new(&ended, PollFlags::IN)], Some(&round));
            while let Some((reaped, status)) = rustix::process::wait(WaitOptions::NOHANG).during("reap")? {
                if reaped == command {
                    return each_round().map(|()| ending(status));
                }
            }
            each_round()?;
            if self.is_over_polled_limit() {
                return Ok(Ending::MemoryLimit);
            }
        }
    }

    pub fn is_over_polled_limit(&self) -> bool {
        self.cgroup.is_none() && measure::memory_bytes() > self.limits.memory_bytes
    }
}

/// The command shares our user, and must not reach our descriptors.
pub(super) fn hide_from_command() -> Result<()> {
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable).during("hide from the command")
}

pub(super) fn command(cell: &Cell) -> Result<Command> {
    let (program, arguments) = cell.command.split_first().ok_or("it is empty").during("run the command")?;
    let mut command = Command::new(program);
    command.args(arguments).env_clear().envs(&cell.env).current_dir(&cell.directory).stdin(Stdio::null());
    Ok(command)
}

pub(super) fn cannot_start(error: &io::Error, command: &Command) {
    eprintln!("cannot start `{}`: {error}", command.get_program().display());
}

pub(super) fn ending(status: WaitStatus) -> Ending {
    let signalled = || Ending::Signalled(status.terminating_signal().unwrap_or_default());
    status.exit_status().map_or_else(signalled, Ending::Exited)
}

pub(super) fn leave_terminal() -> Result<()> {
    rustix::process::setsid().map(drop).during("leave the terminal")
}

pub(super) fn limit_processes(most: u32) -> Result<()> {
    let allowed = rustix::process::getrlimit(Resource::Nproc).maximum.unwrap_or(u64::MAX);
    set_limit(Resource::Nproc, allowed.min(most.into()))
}

fn set_limit(resource: Resource, most: u64) -> Result<()> {
    rustix::process::setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) })
        .during("set a resource limit")
}

/// Gives up capabilities, any way to gain them, and core dumps, which the host would handle.
pub(super) fn drop_privileges() -> Result<()> {
    set_limit(Resource::Core, 0)?;
    let none = CapabilitySet::empty();
    rustix::thread::set_capabilities(
        None,
        CapabilitySets { effective: none, permitted: none, inheritable: none },
    )
    .and_then(|()| rustix::thread::set_no_new_privs(true))
    .during("drop capabilities")
}
