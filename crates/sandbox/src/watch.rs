//! Keeps a run's clock and log, and hears its helper's reports, until every process of it is gone.

use std::io::{PipeReader, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};

use holdback_protocol::evidence::{Confinement, Ending};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::net::Shutdown;

use crate::control::{self, Report};
use crate::log::Log;
use crate::observer::Observed;
use crate::{During, Result, SandboxError};

/// How long the kernel may take to end a run's processes.
const STOP_GRACE: Duration = Duration::from_secs(60);
const TICK: Duration = Duration::from_millis(250);
/// An observer may want the run halted, and is asked more often.
const OBSERVED_TICK: Duration = Duration::from_millis(25);
/// A tick this late means that we were suspended or starved, which must not count as the command's timeout.
const STALL: Duration = Duration::from_secs(5);

pub(crate) struct Watched {
    pub ending: Ending,
    pub log: String,
    pub confinement: Confinement,
    pub scratch: OwnedFd,
    pub unstartable: Option<String>,
    /// Why gVisor ended before the command, if it did.
    pub collapse: Option<SandboxError>,
}

pub(crate) struct Watch<'a> {
    control: OwnedFd,
    /// `None` once it has ended.
    output: Option<PipeReader>,
    log: Log,
    output_bytes_max: u64,
    observed: Option<Observed<'a>>,
    heard: Heard,
}

/// What the helper has reported so far.
#[derive(Default)]
struct Heard {
    confinement: Option<Confinement>,
    ending: Option<Ending>,
    unstartable: Option<String>,
    collapse: Option<SandboxError>,
}

impl<'a> Watch<'a> {
    pub fn new(
        control: OwnedFd,
        output: PipeReader,
        output_bytes_max: u64,
        observed: Option<Observed<'a>>,
    ) -> Self {
        Self {
            control,
            output: Some(output),
            log: Log::default(),
            output_bytes_max,
            observed,
            heard: Heard::default(),
        }
    }

    pub fn until_empty(mut self, timeout: Duration) -> Result<Watched> {
        let (mut deadline, mut last_tick, mut stopped_for) = (Instant::now() + timeout, Instant::now(), None);
        let tick = if self.observed.is_some() { OBSERVED_TICK } else { TICK };
        loop {
            let has_report = self.wait(tick.min(deadline.saturating_duration_since(Instant::now())))?;
            if last_tick.elapsed() > STALL {
                deadline += last_tick.elapsed();
            }
            last_tick = Instant::now();
            if has_report && let Some(scratch) = self.hear()? {
                return self.conclude(scratch, stopped_for);
            }
            let is_late = Instant::now() >= deadline;
            if stopped_for.is_some() && is_late {
                return Err(interrupted("the sandbox's processes did not end when killed"));
            } else if stopped_for.is_none()
                && let Some(reason) = self.reason_to_stop(is_late)
            {
                stopped_for = Some(reason);
                deadline = Instant::now() + STOP_GRACE;
                rustix::net::shutdown(&self.control, Shutdown::Write).during("stop the sandbox")?;
            }
        }
    }

    /// Takes in one report. The last one brings the scratch folder.
    fn hear(&mut self) -> Result<Option<OwnedFd>> {
        let heard = &mut self.heard;
        match control::receive(self.control.as_fd())? {
            Some((Report::Sealed(measured), _)) => heard.confinement = Some(measured),
            Some((Report::Ended(how), _)) => heard.ending = heard.ending.or(Some(how)),
            Some((Report::Failed(error), _)) => return Err(error),
            Some((Report::Collapsed(_), _)) if heard.ending.is_some() => {}
            Some((Report::Collapsed(error), _)) if heard.confinement.is_none() => return Err(error),
            Some((Report::Collapsed(error), _)) => {
                (heard.ending, heard.collapse) = (Some(Ending::Signalled(libc::SIGKILL)), Some(error));
            }
            Some((Report::Unstartable(cause), _)) => heard.unstartable = Some(cause),
            Some((Report::Emptied, Some(scratch))) => return Ok(Some(scratch)),
            other => {
                let told = other.zip(self.observed.as_mut());
                if !told.is_some_and(|((report, attached), observed)| observed.hear(report, attached)) {
                    return Err(interrupted("the sandbox's helper was ended from outside"));
                }
            }
        }
        Ok(None)
    }

    fn conclude(mut self, scratch: OwnedFd, stopped_for: Option<Ending>) -> Result<Watched> {
        self.drain_output();
        let flooded = self.is_flooded().then_some(Ending::OutputLimit);
        let Heard { confinement, ending, unstartable, collapse } = self.heard;
        let (Some(confinement), Some(ending)) = (confinement, flooded.or(ending).or(stopped_for)) else {
            return Err(interrupted("the sandbox was ended from outside"));
        };
        Ok(Watched { ending, log: self.log.into_text(), confinement, scratch, unstartable, collapse })
    }

    fn reason_to_stop(&mut self, is_late: bool) -> Option<Ending> {
        if is_late {
            Some(Ending::TimedOut)
        } else if self.is_flooded() {
            Some(Ending::OutputLimit)
        } else {
            let is_sealed = self.heard.confinement.is_some();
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

pub(crate) fn interrupted(cause: &str) -> SandboxError {
    SandboxError { step: "finish the run".into(), cause: cause.into() }
}
