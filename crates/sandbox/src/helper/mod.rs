//! The helper process. It leaves the host's namespaces, starts each cell, and ends them all.
//!
//! Standard input brings the order, standard output is the log, and standard error is the control socket.

mod guest;
mod init;
mod measure;
mod mounts;
mod runsc;
mod seccomp;
mod stage;
mod tracer;

use std::fs::File;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::{PollFd, PollFlags};
use rustix::process::{Pid, PidfdFlags, Signal, WaitOptions};

use self::init::Init;
use crate::control::{self, HELPER_NAME, Order, Report};
use crate::{During, Mount, Result, gvisor};

/// If this process was started as a sandbox's helper, does that work and exits.
pub fn serve_if_helper() {
    match std::env::args_os().next() {
        Some(name) if name == HELPER_NAME => {}
        Some(name) if name == gvisor::GUEST => guest::serve(),
        _ => return,
    }
    // SAFETY: nothing in this process owns a descriptor yet. Any that are open leaked from the grader's parent.
    unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) };
    let Ok(control) = rustix::io::fcntl_dupfd_cloexec(rustix::stdio::stderr(), 3) else {
        std::process::exit(1)
    };
    exit_after(control.as_fd(), serve(control.as_fd()))
}

fn exit_after(control: BorrowedFd<'_>, result: Result<()>) -> ! {
    let failed = result.map_err(|error| control::send(control, &Report::Failed(error), &[])).is_err();
    // SAFETY: ends the process at once. A cloned process must not run its parent's exit handlers.
    unsafe { libc::_exit(failed.into()) }
}

fn serve(control: BorrowedFd<'_>) -> Result<()> {
    rustix::stdio::dup2_stderr(rustix::stdio::stdout()).during("redirect errors to the log")?;
    let order = std::io::read_to_string(std::io::stdin()).during("read the order")?;
    let Order { mut plan, cgroup_entrance, guest, port } =
        serde_json::from_str(&order).during("understand the order")?;
    let cgroup = cgroup_entrance.map(|path| File::options().write(true).open(path)).transpose();
    let cgroup = cgroup.during("open the memory cgroup")?;
    let outside = measure::namespaces();
    let stage = stage::enter(&mut plan)?;
    die_with_parent()?;
    if let Some(port) = port {
        // A socket belongs to the network that it was made in, whoever holds it.
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).during("listen on its loopback")?;
        control::send(control, &Report::Listening, &[listener.as_fd()])?;
        control::send(control, &Report::Opened, &[stage.scratch.as_fd()])?;
    }

    let start = |cell, is_main| {
        let limits = &plan.limits;
        let init = Init {
            cell,
            is_main,
            limits,
            shares_network: plan.network || plan.companion.is_some(),
            has_guarded_folder: plan
                .main
                .mounts
                .iter()
                .any(|it| matches!(it, Mount::Scratch { follow_symlinks: false, .. })),
            control,
            cgroup: cgroup.as_ref(),
            outside: &outside,
            stage: &stage,
        };
        start_cell(control, &|| match &guest {
            Some(guest) => init.run_under_gvisor(guest),
            None if port.is_some() => init.run_observed(),
            None => init.run(),
        })
    };
    let companion = plan.companion.as_ref().map(|cell| start(cell, false)).transpose()?;
    let main = start(&plan.main, true)?;

    // Unmounting takes the kernel milliseconds. With these open it comes after our report, not before.
    let _mounts = [companion, Some(main)]
        .map(|init| File::open(format!("/proc/{}/ns/mnt", init?.as_raw_nonzero())).ok());

    let main_ended: OwnedFd =
        rustix::process::pidfd_open(main, PidfdFlags::empty()).during("watch the cell")?;
    let mut watched = [PollFd::new(&main_ended, PollFlags::IN), PollFd::new(&control, PollFlags::IN)];
    rustix::io::retry_on_intr(|| rustix::event::poll(&mut watched, None)).during("wait for the cell")?;
    for init in companion.into_iter().chain([main]) {
        // The kernel ends every process of a namespace before it lets its first be reaped.
        rustix::process::kill_process(init, Signal::KILL).during("end the cell")?;
        rustix::process::waitpid(Some(init), WaitOptions::empty()).during("reap the cell")?;
    }
    control::send(control, &Report::Emptied, &[stage.scratch.as_fd()])?;
    // Until the grader has read what the run wrote, and kills us.
    loop {
        std::thread::park();
    }
}

/// A change of credentials clears this, so it comes after the last one.
fn die_with_parent() -> Result<()> {
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))
        .during("tie the sandbox to the grader")
}

/// Forks the first process of new PID, mount and IPC namespaces.
fn start_cell(control: BorrowedFd<'_>, init: &dyn Fn() -> Result<()>) -> Result<Pid> {
    let flags = libc::CLONE_NEWPID | libc::CLONE_NEWNS | libc::CLONE_NEWIPC | libc::SIGCHLD;
    // SAFETY: with no stack given this is fork(). The process has one thread, so the child inherits no held lock.
    match unsafe { libc::syscall(libc::SYS_clone, flags as libc::c_ulong, 0usize, 0usize, 0usize, 0usize) } {
        0 => exit_after(control, init()),
        child => Pid::from_raw(child.max(0) as i32)
            .ok_or_else(std::io::Error::last_os_error)
            .during("make a process namespace"),
    }
}
