//! A cell's first process under gVisor: it starts `runsc` on the cell's root, and hears from the guest inside.

use std::fs::{self, File};
use std::io::{Read, Take};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;

use holdback_protocol::evidence::{Confinement, Ending};
use rustix::io::FdFlags;
use serde_json::json;

use super::guest::{self, GuestOrder, GuestReport};
use super::init::{self, Init};
use super::mounts::{self, ROOT};
use crate::control::{self, Report};
use crate::gvisor::RUNSC;
use crate::{During, Mount, Result, SandboxError};

const ORDER: &str = "/order.json";
const LOG: &str = "/runsc.log";
const REPORTS_BYTES_MAX: u64 = 8 << 10;
const LOG_CHARACTERS_SHOWN: usize = 600;

impl Init<'_> {
    /// `guest` is the command that starts the current program in the cell.
    pub fn run_under_gvisor(&self, guest: &[String]) -> Result<()> {
        mounts::enter_beside_cell(&self.cell.mounts, self.name())?;
        self.write_bundle(guest).during("write runsc's bundle")?;
        // `runsc` makes namespaces and mounts, and filters its own system calls. Our filter binds the guest.
        init::leave_terminal()?;
        init::drop_privileges()?;
        super::die_with_parent()?;
        let outer = self.confinement();

        // Not a pipe, which the command could open again through the guest's `/proc`.
        let (socket, guests_end) = UnixStream::pair().during("make a socket pair")?;
        rustix::io::fcntl_setfd(&guests_end, FdFlags::empty()).during("pass on a socket")?;
        socket.set_nonblocking(true).during("pass on a socket")?;
        let runsc =
            self.spawn_within_limits(&mut self.runsc(guests_end.as_raw_fd())?)?.during("start runsc")?;
        drop(guests_end);

        let mut reports = Reports { socket: socket.take(REPORTS_BYTES_MAX), unread: Vec::new() };
        let (mut is_sealed, mut ending) = (false, None);
        let exit = self.wait_for(runsc, &mut || {
            while let Some(report) = reports.next() {
                match report {
                    GuestReport::Sealed(inner) => {
                        is_sealed = true;
                        self.report_sealed(Confinement {
                            namespaces: outer.namespaces.clone(),
                            unprivileged: outer.unprivileged && inner.unprivileged,
                            memory: outer.memory.clone(),
                            disk: outer.disk.clone(),
                            ..inner
                        })?;
                    }
                    GuestReport::Ended(how) => ending = Some(how),
                    GuestReport::Failed(error) => return Err(error),
                }
            }
            Ok(())
        })?;
        // The exit status of `runsc` cannot tell its own failure from the command's, so only the guest's word counts.
        match ending.or((exit == Ending::MemoryLimit).then_some(exit)).filter(|_| is_sealed) {
            Some(ending) => self.report_ending(ending),
            None => control::send(self.control, &Report::Collapsed(collapse(exit, is_sealed)), &[]),
        }
    }

    fn runsc(&self, reports: i32) -> Result<Command> {
        let mut runsc = Command::new(mounts::below(Path::new(ROOT), Path::new(RUNSC)));
        runsc.args(["--rootless", "--ignore-cgroups", "--root=/state", &format!("--log={LOG}")]);
        // Writes must reach our scratch space, and sockets in the cell's folders are the host's.
        runsc.args(["--overlay2=none", "--directfs=false", "--host-uds=all"]);
        // To `runsc`, the host is our network namespace.
        runsc.arg(if self.shares_network { "--network=host" } else { "--network=none" });
        runsc.args(["run", "--bundle=/", &format!("--pass-fd={reports}:{}", guest::REPORTS), self.name()]);
        runsc.env_clear().stdin(File::open(ORDER).during("read runsc's bundle")?);
        Ok(runsc)
    }

    fn write_bundle(&self, guest: &[String]) -> std::io::Result<()> {
        // Listed, or gVisor would cache what another cell changes, and put its own memory at `/tmp` and `/dev/shm`.
        let scratch = self.cell.mounts.iter().filter_map(|mount| match mount {
            Mount::Scratch { at, .. } => Some(at.as_path()),
            _ => None,
        });
        let bind = |at: &Path| {
            let source = mounts::below(Path::new(ROOT), at);
            json!({ "destination": at, "type": "bind", "source": source, "options": ["rbind", "rw"] })
        };
        let listed: Vec<_> = scratch.chain([Path::new("/dev/shm")]).map(bind).collect();
        let powers = ["CAP_SETUID", "CAP_SETFCAP"];
        let process = json!({
            "args": guest,
            "cwd": "/",
            "user": { "uid": 0, "gid": 0 },
            "capabilities": { "bounding": powers, "effective": powers, "permitted": powers },
        });
        let bundle = json!({
            "ociVersion": "1.0.0",
            "hostname": "sandbox",
            "root": { "path": ROOT },
            "process": process,
            "mounts": listed,
        });
        fs::write("/config.json", bundle.to_string())?;
        // gVisor follows symlinks by itself, whatever the mount says, so the companion must be unable to plant one.
        let refuse_symlinks = !self.is_main && self.has_guarded_folder;
        let order = GuestOrder { cell: self.cell.clone(), processes: self.limits.processes, refuse_symlinks };
        fs::write(ORDER, serde_json::to_vec(&order)?)
    }
}

struct Reports {
    socket: Take<UnixStream>,
    unread: Vec<u8>,
}

impl Reports {
    /// The next whole line that has arrived.
    fn next(&mut self) -> Option<GuestReport> {
        let _ = self.socket.read_to_end(&mut self.unread);
        let end = self.unread.iter().position(|byte| *byte == b'\n')?;
        serde_json::from_slice(self.unread.drain(..=end).as_slice()).ok()
    }
}

fn collapse(exit: Ending, has_started: bool) -> SandboxError {
    let when = if has_started { "before the command did" } else { "without starting the command" };
    let how = match exit {
        Ending::Exited(code) => format!(" with status {code}"),
        Ending::Signalled(signal) => format!(" by signal {signal}"),
        _ => String::new(),
    };
    let log = fs::read_to_string(LOG).unwrap_or_default();
    let said: String = log.trim().chars().take(LOG_CHARACTERS_SHOWN).collect();
    SandboxError {
        step: "run gVisor".into(),
        cause: format!("runsc ended{how}, {when}. {said}").trim().into(),
    }
}
