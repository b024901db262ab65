//! The caller's side of a run: start the helper, keep the clock and the log, and collect what was measured.

use std::io::{PipeReader, Read, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use holdback_protocol::evidence::{Confinement, Ending};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::net::{AddressFamily, Shutdown, SocketFlags, SocketType};

use crate::cgroup::{MemoryGroup, Shortage};
use crate::control::{self, HELPER_NAME, Order, Report};
use crate::log::Log;
use crate::observer::{Observer, Running};
use crate::{During, Plan, Result, SandboxError, gvisor};

/// How long the kernel may take to end a run's processes.
const STOP_GRACE: Duration = Duration::from_secs(60);
const TICK: Duration = Duration::from_millis(250);
/// An observer may want the run halted, and is asked more often.
const OBSERVED_TICK: Duration = Duration::from_millis(25);
/// A tick this late means that we were suspended or starved, which must not count as the command's timeout.
const STALL: Duration = Duration::from_secs(5);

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

fn path_of(folder: &OwnedFd) -> PathBuf {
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
        (None, false) => {
            let observed = Observed { observer, port, running: Running::default(), scratch: None };
            return launch(plan, Some(observed));
        }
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

    let watch = Watch { control, output: Some(output), log: Log::default(), output_bytes_max, observed };
    let (mut finished, mut collapse) = watch.until_empty(Helper(Some(helper)), timeout)?;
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

fn interrupted(cause: &str) -> SandboxError {
    SandboxError { step: "finish the run".into(), cause: cause.into() }
}

struct Observed<'a> {
    observer: &'a mut dyn Observer,
    port: u16,
    running: Running,
    scratch: Option<OwnedFd>,
}

impl Observed<'_> {
    /// Says whether the report was one of an observed run.
    fn hear(&mut self, report: Report, attached: Option<OwnedFd>) -> bool {
        match (report, attached) {
            (Report::Listening, Some(socket)) => self.observer.listen(socket.into()),
            (Report::Opened, Some(scratch)) => self.scratch = Some(scratch),
            (Report::Words(piece), _) => self.running.add_words(&piece),
            (Report::Began { id, parent, file }, _) => self.running.begin(id, parent, file),
            (Report::Over { id, ending }, _) => {
                self.running.end(id, ending).into_iter().for_each(|program| self.observer.ran(program));
            }
            _ => return false,
        }
        true
    }

    fn is_halted(&mut self) -> bool {
        self.scratch.as_ref().is_some_and(|scratch| !self.observer.may_go_on(&path_of(scratch)))
    }
}

impl Drop for Observed<'_> {
    fn drop(&mut self) {
        self.running.cut_off().for_each(|program| self.observer.ran(program));
    }
}

struct Watch<'a> {
    control: OwnedFd,
    /// `None` once it has ended.
    output: Option<PipeReader>,
    log: Log,
    output_bytes_max: u64,
    observed: Option<Observed<'a>>,
}

impl Watch<'_> {
    /// With the run comes the reason why gVisor collapsed, if it did.
    fn until_empty(mut self, helper: Helper, timeout: Duration) -> Result<(Finished, Option<SandboxError>)> {
        let mut deadline = Instant::now() + timeout;
        let (mut confinement, mut ending, mut stopped_for, mut collapse) = (None, None, None, None);
        let (mut last_tick, mut unstartable) = (Instant::now(), None);
        let tick = if self.observed.is_some() { OBSERVED_TICK } else { TICK };
        loop {
            let has_report = self.wait(tick.min(deadline.saturating_duration_since(Instant::now())))?;
            if last_tick.elapsed() > STALL {
                deadline += last_tick.elapsed();
            }
            last_tick = Instant::now();
            if has_report {
                match control::receive(self.control.as_fd())? {
                    Some((Report::Sealed(measured), _)) => confinement = Some(measured),
                    Some((Report::Ended(how), _)) => ending = ending.or(Some(how)),
                    Some((Report::Failed(error), _)) => return Err(error),
                    Some((Report::Collapsed(error), _)) if confinement.is_some() && ending.is_none() => {
                        (ending, collapse) = (Some(Ending::Signalled(libc::SIGKILL)), Some(error));
                    }
                    Some((Report::Collapsed(error), _)) if ending.is_none() => return Err(error),
                    Some((Report::Collapsed(_), _)) => {}
                    Some((Report::Unstartable(cause), _)) => unstartable = Some(cause),
                    Some((Report::Emptied, Some(scratch))) => {
                        self.drain_output();
                        let flooded = self.is_flooded().then_some(Ending::OutputLimit);
                        let (Some(confinement), Some(ending)) =
                            (confinement, flooded.or(ending).or(stopped_for))
                        else {
                            return Err(interrupted("the sandbox was ended from outside"));
                        };
                        let log = std::mem::take(&mut self.log).into_text();
                        return Ok((
                            Finished {
                                ending,
                                log,
                                confinement,
                                scratch: Scratch { root: scratch, _helper: helper },
                                unstartable,
                            },
                            collapse,
                        ));
                    }
                    other => {
                        let heard = other.zip(self.observed.as_mut());
                        if !heard
                            .is_some_and(|((report, attached), observed)| observed.hear(report, attached))
                        {
                            return Err(interrupted("the sandbox's helper was ended from outside"));
                        }
                    }
                }
            }
            let is_late = Instant::now() >= deadline;
            if stopped_for.is_some() && is_late {
                return Err(interrupted("the sandbox's processes did not end when killed"));
            } else if stopped_for.is_none()
                && let Some(reason) = self.reason_to_stop(is_late, confinement.is_some())
            {
                stopped_for = Some(reason);
                deadline = Instant::now() + STOP_GRACE;
                rustix::net::shutdown(&self.control, Shutdown::Write).during("stop the sandbox")?;
            }
        }
    }

    fn reason_to_stop(&mut self, is_late: bool, is_sealed: bool) -> Option<Ending> {
        if is_late {
            Some(Ending::TimedOut)
        } else if self.is_flooded() {
            Some(Ending::OutputLimit)
        } else {
            let is_halted = is_sealed && self.observed.as_mut().is_some_and(Observed::is_halted);
            is_halted.then_some(Ending::Signalled(libc::SIGKILL))
        }
    }

    fn is_flooded(&self) -> bool {
        self.log.total_bytes > self.output_bytes_max
    }

    /// Reads any output that is ready, and says whether a report is.
    fn wait(&mut self, at_most: Duration) -> Result<bool> {
        let mut watched = vec![PollFd::new(&self.control, PollFlags::IN)];
        watched.extend(self.output.iter().map(|output| PollFd::new(output, PollFlags::IN)));
        let at_most = Timespec::try_from(at_most).during("set a timer")?;
        rustix::io::retry_on_intr(|| rustix::event::poll(&mut watched, Some(&at_most)))
            .during("watch the sandbox")?;
        let is_ready = |index: usize| watched.get(index).is_some_and(|watch| !watch.revents().is_empty());
        let (has_report, has_output) = (is_ready(0), is_ready(1));
        if has_output {
            self.read_output();
        }
        Ok(has_report)
    }

    fn read_output(&mut self) {
        let mut chunk = [0; 64 << 10];
        match self.output.as_mut().map(|output| output.read(&mut chunk)) {
            Some(Ok(length @ 1..)) => {
                self.log.push(&chunk[..length]);
                self.observed.iter_mut().for_each(|observed| observed.observer.output(&chunk[..length]));
            }
            _ => self.output = None,
        }
    }

    fn drain_output(&mut self) {
        if self.output.as_ref().is_some_and(|output| rustix::io::ioctl_fionbio(output, true).is_ok()) {
            while self.output.is_some() {
                self.read_output();
            }
        }
    }
}
