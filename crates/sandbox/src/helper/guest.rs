//! The first process inside gVisor. It proves where it is, seals the command as any cell's is, and reports its end.

use std::fs::{self, File};
use std::io::Write;
use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::process::CommandExt;

use holdback_protocol::evidence::{Confinement, Ending};
use rustix::fs::OFlags;
use rustix::io::FdFlags;
use rustix::process::{DumpableBehavior, Pid, Uid, WaitOptions};
use rustix::thread::UnshareFlags;
use serde::{Deserialize, Serialize};

use super::{init, measure, seccomp, stage};
use crate::{Cell, During, Result, SANDBOX_ID, SandboxError};

/// The descriptor of the socket that takes one [`GuestReport`] a line.
pub(super) const REPORTS: RawFd = 3;

/// On standard input.
#[derive(Serialize, Deserialize)]
pub(super) struct GuestOrder {
    pub cell: Cell,
    pub processes: u32,
    pub refuse_symlinks: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) enum GuestReport {
    Sealed(Confinement),
    Ended(Ending),
    Failed(SandboxError),
}

pub(super) fn serve() -> ! {
    // SAFETY: `runsc` passed this descriptor, and nothing else in the process knows of it.
    let reports = unsafe { File::from_raw_fd(REPORTS) };
    let report = supervise(&reports).map_or_else(GuestReport::Failed, GuestReport::Ended);
    let is_sent = send(&reports, &report).is_ok();
    // SAFETY: ends the process at once. A forked process must not run its parent's exit handlers.
    unsafe { libc::_exit((!is_sent).into()) }
}

fn send(mut reports: &File, report: &GuestReport) -> Result<()> {
    let line = serde_json::to_string(report).during("write a report")? + "\n";
    reports.write_all(line.as_bytes()).during("report from inside gVisor")
}

fn supervise(reports: &File) -> Result<Ending> {
    measure::is_gvisor().then_some(()).ok_or("the kernel is another").during("run gVisor")?;
    rustix::io::fcntl_setfd(reports, FdFlags::CLOEXEC).during("hide from the command")?;
    // gVisor makes the log's pipe non-blocking for itself, and that shows in whichever stream it takes over second.
    for stream in [rustix::stdio::stdout(), rustix::stdio::stderr()] {
        rustix::fs::fcntl_getfl(stream)
            .and_then(|flags| rustix::fs::fcntl_setfl(stream, flags - OFlags::NONBLOCK))
            .during("make the output wait for its reader")?;
    }
    let order = std::io::read_to_string(std::io::stdin()).during("read the order")?;
    let order: GuestOrder = serde_json::from_str(&order).during("understand the order")?;
    // gVisor does not shield its first process from signals, so that takes another user's ids.
    let other = Uid::from_raw(1);
    rustix::thread::set_thread_res_uid(other, Uid::ROOT, other)
        .and_then(|()| rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable))
        .during("hide from the command")?;
    // SAFETY: the process has one thread, so the child inherits no held lock.
    let command = match unsafe { libc::fork() } {
        0 => become_command(&order, reports)?,
        child => Pid::from_raw(child.max(0)).ok_or_else(std::io::Error::last_os_error).during("fork")?,
    };
    loop {
        let reaped =
            rustix::io::retry_on_intr(|| rustix::process::wait(WaitOptions::empty())).during("reap")?;
        if let Some((_, status)) = reaped.filter(|(reaped, _)| *reaped == command) {
            return Ok(init::ending(status));
        }
    }
}

/// Returns only to fail.
fn become_command(order: &GuestOrder, reports: &File) -> Result<Pid> {
    take_usual_user().during("become the sandbox's user")?;
    init::leave_terminal()?;
    init::limit_processes(order.processes)?;
    init::drop_privileges()?;
    seccomp::apply(if order.refuse_symlinks { seccomp::MAKING_SYMLINKS } else { &[] })?;
    let mut command = init::command(&order.cell)?;
    send(reports, &GuestReport::Sealed(measure::guest_confinement()))?;
    let error = command.exec();
    init::cannot_start(&error, &command);
    // SAFETY: ends the process at once. A forked process must not run its parent's exit handlers.
    unsafe { libc::_exit(init::CANNOT_START) }
}

/// Without root on the host, gVisor shows the cell's files as user 0's. A user namespace gives it the usual id.
fn take_usual_user() -> std::io::Result<()> {
    rustix::thread::set_thread_res_uid(Uid::ROOT, Uid::ROOT, Uid::ROOT)?;
    rustix::process::set_dumpable_behavior(DumpableBehavior::Dumpable)?;
    stage::unshare(UnshareFlags::NEWUSER)?;
    let write = |name, text: &str| File::options().write(true).open(name)?.write_all(text.as_bytes());
    if fs::exists("/proc/self/setgroups")? {
        write("/proc/self/setgroups", "deny")?;
    }
    let map = format!("{SANDBOX_ID} 0 1\n");
    write("/proc/self/uid_map", &map).and_then(|()| write("/proc/self/gid_map", &map))
}
