//! A cell's first process. It seals itself, starts the command, and reaps whatever that leaves behind.

use std::fs::File;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use holdback_protocol::evidence::{Bound, Ending};
use holdback_protocol::spec::Limits;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::{DumpableBehavior, Pid, PidfdFlags, Resource, Rlimit, WaitOptions};
use rustix::thread::{CapabilitySet, CapabilitySets};

use super::measure::{self, Namespaces};
use super::stage::Stage;
use super::{mounts, seccomp};
use crate::control::{self, Report};
use crate::{Cell, During, Result};

/// How often orphans are reaped and, without a cgroup, memory is weighed.
const ROUND: Duration = Duration::from_millis(50);
/// What a shell answers for a program that it cannot start.
const CANNOT_START: i32 = 127;

pub(super) struct Init<'a> {
    pub cell: &'a Cell,
    /// Only the main cell's walls and ending are reported.
    pub is_main: bool,
    pub limits: &'a Limits,
    pub control: BorrowedFd<'a>,
    pub cgroup: Option<&'a File>,
    pub outside: &'a Namespaces,
    pub stage: &'a Stage,
}

impl Init<'_> {
    pub fn run(&self) -> Result<()> {
        mounts::enter_cell(&self.cell.mounts, if self.is_main { "main" } else { "companion" })?;
        self.seal()?;
        if self.is_main {
            let mut confinement = measure::confinement(self.outside, self.stage);
            confinement.memory = Some(Bound { limit: self.limits.memory_bytes, by: "polling".into() });
            control::send(self.control, &Report::Sealed(confinement), &[])?;
        }
        // From here on the command shares our user, and must not reach our descriptors.
        rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)
            .during("hide from the command")?;
        let ending = match self.start()? {
            Some(command) => self.wait_for(command)?,
            None => Ending::Exited(CANNOT_START),
        };
        if self.is_main || ending == Ending::MemoryLimit {
            control::send(self.control, &Report::Ended(ending), &[])?;
        }
        Ok(())
    }

    fn seal(&self) -> Result<()> {
        rustix::process::setsid().during("leave the terminal")?;
        let processes = rustix::process::getrlimit(Resource::Nproc).maximum.unwrap_or(u64::MAX);
        for (resource, most) in
            [(Resource::Nproc, processes.min(self.limits.processes.into())), (Resource::Core, 0)]
        {
            rustix::process::setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) })
                .during("set a resource limit")?;
        }
        for signal in [libc::SIGSEGV, libc::SIGBUS] {
            // SAFETY: restores a default. A namespace's first process gets only the signals that it handles.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        let none = CapabilitySet::empty();
        rustix::thread::set_capabilities(
            None,
            CapabilitySets { effective: none, permitted: none, inheritable: none },
        )
        .during("drop capabilities")?;
        super::die_with_parent()?;
        seccomp::apply()
    }

    /// `None` if the program cannot be started, which a submission may have caused by deleting it.
    fn start(&self) -> Result<Option<Pid>> {
        let (program, arguments) =
            self.cell.command.split_first().ok_or("it is empty").during("run the command")?;
        let mut command = Command::new(program);
        command.args(arguments).env_clear().envs(&self.cell.env).current_dir(&self.cell.directory);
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
        match command.stdin(Stdio::null()).spawn() {
            Ok(child) => Ok(Some(Pid::from_child(&child))),
            Err(error) if matches!(error.raw_os_error(), Some(libc::ESRCH | libc::EAGAIN | libc::ENOMEM)) => {
                Err(error).during("start the command within its limits")
            }
            Err(error) => {
                eprintln!("cannot start `{program}`: {error}");
                Ok(None)
            }
        }
    }

    fn wait_for(&self, command: Pid) -> Result<Ending> {
        let ended = rustix::process::pidfd_open(command, PidfdFlags::empty()).during("watch the command")?;
        let round = Timespec::try_from(ROUND).during("set a timer")?;
        loop {
            let _ = rustix::event::poll(&mut [PollFd::new(&ended, PollFlags::IN)], Some(&round));
            while let Some((reaped, status)) = rustix::process::wait(WaitOptions::NOHANG).during("reap")? {
                if reaped == command {
                    let signalled = || Ending::Signalled(status.terminating_signal().unwrap_or_default());
                    return Ok(status.exit_status().map_or_else(signalled, Ending::Exited));
                }
            }
            if self.cgroup.is_none() && measure::memory_bytes() > self.limits.memory_bytes {
                return Ok(Ending::MemoryLimit);
            }
        }
    }
}
