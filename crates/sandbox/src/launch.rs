//! The caller's side of a run: start the helper within its limits, and collect what was measured.

use std::io::Write;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use holdback_protocol::evidence::{Confinement, Ending};
use rustix::net::{AddressFamily, SocketFlags, SocketType};

use crate::cgroup::{MemoryGroup, Shortage};
use crate::control::{HELPER_NAME, Order};
use crate::observer::{Observed, Observer};
use crate::watch::{Watch, Watched, interrupted};
use crate::{During, Plan, Result, gvisor};

/// A run whose every process is gone.
pub struct Finished {
    pub ending: Ending,
    /// Standard output and error together: the first 32 KiB and the last 224 KiB.
    pub log: String,
    pub confinement: Confinement,
    pub scratch: Scratch,
    /// Why the command of an observed run could not be executed, if so.
    pub unstartable: Option<String>,
}

/// What a run wrote. It lives in memory until this is dropped.
pub struct Scratch {
    // Closed before the helper dies, so that freeing the files is the helper's wait and not ours.
    root: OwnedFd,
    _helper: Helper,
}

/// The helper process, which is ended on drop.
struct Helper(Option<Child>);

impl Drop for Helper {
    fn drop(&mut self) {
        if let Some(mut helper) = self.0.take() {
            let _ = helper.kill();
            // The kernel takes some milliseconds to dismantle namespaces, and nobody need wait for that.
            std::thread::spawn(move || helper.wait());
        }
    }
}

impl Scratch {
    /// A folder that stands for what a run wrote.
    #[cfg(feature = "fuzzing")]
    #[doc(hidden)]
    pub fn of(root: OwnedFd) -> Self {
        Self { root, _helper: Helper(None) }
    }

    /// The scratch folder of a named mount. The command chose its content, symlinks included. In an
    /// overlay's folder, a character device marks a deleted path.
    pub fn folder(&self, name: &str) -> PathBuf {
        path_of(&self.root).join(name)
    }
}

pub(crate) fn path_of(folder: &OwnedFd) -> PathBuf {
    PathBuf::from(format!("/proc/self/fd/{}", folder.as_raw_fd()))
}

/// Runs a plan to its end.
pub fn run(plan: Plan) -> Result<Finished> {
    launch(plan, None)
}

/// Runs a plan under observation, with a listener on `port` of its loopback. A run that `observer` halts ends as
/// if by `SIGKILL`. Signals from the terminal do not reach it.
pub fn observe(plan: Plan, port: u16, observer: &mut dyn Observer) -> Result<Finished> {
    let obstacle = match (gvisor::runsc(), plan.network || plan.companion.is_some()) {
        (Some(_), _) => "gVisor hides its programs from the kernel that would report them",
        (None, true) => "it must be one cell without a network",
        (None, false) => return launch(plan, Some(Observed::new(observer, port))),
    };
    Err(obstacle).during("observe the run")
}

fn launch(mut plan: Plan, observed: Option<Observed<'_>>) -> Result<Finished> {
    let port = observed.as_ref().map(|observed| observed.port);
    let guest = gvisor::runsc().map(|runsc| gvisor::equip(&mut plan, &runsc)).transpose()?;
    let group = MemoryGroup::create(plan.limits.memory_bytes);
    let (timeout, output_bytes_max) = (plan.timeout, plan.limits.output_bytes);
    let order = Order { plan, cgroup_entrance: group.as_ref().map(MemoryGroup::entrance), guest, port };
    let order = serde_json::to_vec(&order).during("describe the sandbox")?;
    let (control, helpers_end) =
        rustix::net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)
            .during("make a socket pair")?;
    let (output, output_end) = std::io::pipe().during("make a pipe")?;
    if let Some(id) = crate::separate_account() {
        // Or the command could not open /dev/stdout.
        std::os::unix::fs::fchown(&output_end, Some(id), Some(id)).during("hand over the output pipe")?;
    }
    let mut command = Command::new("/proc/self/exe");
    if port.is_some() {
        command.process_group(0);
    }
    let mut helper = command
        .arg0(HELPER_NAME)
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(output_end)
        .stderr(helpers_end)
        .spawn()
        .during("start the sandbox's helper")?;
    // It holds the helper's ends, and we must see them close.
    drop(command);
    // A helper that stops reading says why on the control socket.
    let _ = helper.stdin.take().map(|mut input| input.write_all(&order));

    let helper = Helper(Some(helper));
    let Watched { ending, log, confinement, scratch, unstartable, mut collapse } =
        Watch::new(control, output, output_bytes_max, observed).until_empty(timeout)?;
    let scratch = Scratch { root: scratch, _helper: helper };
    let mut finished = Finished { ending, log, confinement, scratch, unstartable };
    if let Some(group) = group {
        finished.confinement.memory = group.bound();
        match group.shortage() {
            // An agent may well outlive a program of its own that needed too much.
            Some(Shortage::OwnLimit) if port.is_some() && finished.ending == Ending::Exited(0) => {}
            Some(Shortage::OwnLimit) => (finished.ending, collapse) = (Ending::MemoryLimit, None),
            Some(Shortage::Host) => return Err(interrupted("this machine ran out of memory")),
            None => {}
        }
    }
    collapse.map_or(Ok(finished), Err)
}
