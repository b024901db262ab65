//! git on a stranger's objects or server: bounded in time, memory and the size of what it writes.

use std::io::{self, BufRead, BufReader, Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use rustix::io::retry_on_intr;
use rustix::process::{
    Pid, Resource, Rlimit, Signal, WaitId, WaitIdOptions, getrlimit, kill_process_group, setrlimit, waitid,
};

use super::missing_git;
use crate::fault::{During, Fault};

const SECONDS_MAX: u64 = 120;
const MEMORY_BYTES_MAX: u64 = 1 << 30;
/// The largest pack that git may write.
pub(crate) const PACK_BYTES_MAX: u64 = 512 << 20;
const COMPLAINT_BYTES_MAX: u64 = 4096;
const COMPLAINT_CHARACTERS_MAX: usize = 300;

/// Runs git while `read` takes what it prints. An error from `read` stops it; `refuse` words git's own failure.
pub(crate) fn bounded<T>(
    git: &mut Command,
    refuse: impl FnOnce(String) -> Fault,
    read: impl FnOnce(&mut dyn BufRead) -> Result<T, Fault>,
) -> Result<T, Fault> {
    bounded_to(SECONDS_MAX, git, refuse, read)
}

fn bounded_to<T>(
    seconds: u64,
    git: &mut Command,
    refuse: impl FnOnce(String) -> Fault,
    read: impl FnOnce(&mut dyn BufRead) -> Result<T, Fault>,
) -> Result<T, Fault> {
    let mut complaints = tempfile::tempfile().during("run git")?;
    git.process_group(0).stdout(Stdio::piped()).stderr(complaints.try_clone().during("run git")?);
    // SAFETY: the closure makes only system calls, which is safe between fork and exec.
    unsafe { git.pre_exec(limit) };
    let mut child = git.spawn().map_err(missing_git)?;
    let (group, printed) = (Pid::from_child(&child), child.stdout.take());
    let (finished, waiting) = mpsc::channel::<()>();
    let (result, timed_out) = std::thread::scope(|scope| {
        let watchdog = scope.spawn(move || {
            let timed_out =
                waiting.recv_timeout(Duration::from_secs(seconds)) == Err(RecvTimeoutError::Timeout);
            // Also ends helpers that git left behind. It is reaped only after this, so the id is still its own.
            let _ = kill_process_group(group, Signal::KILL);
            timed_out
        });
        let printed = printed.ok_or(std::fmt::Error).during("read from git");
        let result = printed.and_then(|printed| read(&mut BufReader::new(printed)));
        if result.is_ok() {
            let _ =
                retry_on_intr(|| waitid(WaitId::Pid(group), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT));
        }
        drop(finished);
        (result, watchdog.join().unwrap_or(true))
    });
    let status = child.wait().during("run git")?;
    if timed_out {
        return Err(refuse(format!("git needed more than {seconds} s")));
    } else if status.success() || result.is_err() {
        return result;
    }
    let mut said = Vec::new();
    complaints
        .rewind()
        .and_then(|()| complaints.take(COMPLAINT_BYTES_MAX).read_to_end(&mut said))
        .during("run git")?;
    let said = String::from_utf8_lossy(&said);
    let cause = said.lines().find_map(|line| line.strip_prefix("error: ").or(line.strip_prefix("fatal: ")));
    let cause: String =
        cause.unwrap_or("git went beyond a limit").chars().take(COMPLAINT_CHARACTERS_MAX).collect();
    if said.contains("No space left on device") && !said.contains("remote:") {
        return Err(io::Error::from(io::ErrorKind::StorageFull)).during("store git's objects");
    }
    Err(refuse(cause))
}

/// For [`bounded`], where what git prints is of no use.
pub(crate) fn discard(printed: &mut dyn BufRead) -> Result<(), Fault> {
    io::copy(printed, &mut io::sink()).map(drop).during("read from git")
}

fn limit() -> io::Result<()> {
    let limits = [
        (Resource::Data, MEMORY_BYTES_MAX),
        (Resource::Fsize, PACK_BYTES_MAX),
        (Resource::Cpu, SECONDS_MAX),
        (Resource::Core, 0),
    ];
    limits.into_iter().try_for_each(|(resource, most)| {
        let most = Some(getrlimit(resource).current.map_or(most, |already| already.min(most)));
        Ok(setrlimit(resource, Rlimit { current: most, maximum: most })?)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(seconds: u64, script: &str) -> Result<String, String> {
        let refuse = |problem| Fault::new("refused", problem, "");
        let read = |printed: &mut dyn BufRead| io::read_to_string(printed).during("read");
        bounded_to(seconds, Command::new("sh").args(["-c", script]), refuse, read).map_err(|it| it.problem)
    }

    #[test]
    fn a_command_that_stalls_is_ended_with_the_helpers_that_hold_its_output() {
        for script in ["sleep 3600 & sleep 3600", "sleep 3600 &", "exec >&-; sleep 3600"] {
            assert_eq!(run(1, script), Err("git needed more than 1 s".into()));
        }
    }

    #[test]
    fn the_limits_are_in_force_and_a_failure_gives_its_cause() {
        assert_eq!(
            run(60, "ulimit -d; ulimit -t"),
            Ok(format!("{}\n{SECONDS_MAX}\n", MEMORY_BYTES_MAX >> 10))
        );
        assert_eq!(run(60, "echo 'hint: no' >&2; echo 'fatal: why' >&2; exit 1"), Err("why".into()));
    }
}
