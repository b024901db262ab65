//! What the grader and its helper tell each other.

use std::io::{IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::PathBuf;

use holdback_protocol::evidence::{Confinement, Ending};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags,
};
use serde::{Deserialize, Serialize};

use crate::{During, Plan, Result, SandboxError};

/// The helper's `argv[0]`.
pub(crate) const HELPER_NAME: &str = "holdback-sandbox";
const REPORT_BYTES_MAX: usize = 16 << 10;

/// Sent once, on the helper's standard input.
#[derive(Serialize, Deserialize)]
pub(crate) struct Order {
    pub plan: Plan,
    /// The file that a process writes to join the run's memory cgroup.
    pub cgroup_entrance: Option<PathBuf>,
    /// Under gVisor, the command that starts the current program inside it.
    pub guest: Option<Vec<String>>,
    /// Set if the run is observed: the port to listen on.
    pub port: Option<u16>,
}

/// One packet from the helper. The grader answers only by shutting its end, which means "stop".
#[derive(Serialize, Deserialize)]
pub(crate) enum Report {
    Sealed(Confinement),
    Ended(Ending),
    Failed(SandboxError),
    /// gVisor ended before the command did. That is a failure, unless the run's memory limit caused it.
    Collapsed(SandboxError),
    /// Every process of the run is gone. The packet carries the scratch folder.
    Emptied,
    /// The rest come from an observed run. This packet carries the listening socket.
    Listening,
    /// The packet carries the scratch folder.
    Opened,
    /// A piece of the words of the program that begins next.
    Words(String),
    Began {
        id: u64,
        parent: Option<u64>,
        file: Option<String>,
    },
    Over {
        id: u64,
        ending: Option<Ending>,
    },
    /// Why the command could not be executed.
    Unstartable(String),
}

pub(crate) fn send(socket: BorrowedFd<'_>, report: &Report, attached: &[BorrowedFd<'_>]) -> Result<()> {
    let packet = serde_json::to_vec(report).during("write a report")?;
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut ancillary = SendAncillaryBuffer::new(&mut space);
    if !attached.is_empty() {
        ancillary.push(SendAncillaryMessage::ScmRights(attached));
    }
    rustix::net::sendmsg(socket, &[IoSlice::new(&packet)], &mut ancillary, SendFlags::NOSIGNAL)
        .map(drop)
        .during("report to the grader")
}

/// `None` once the helper is gone.
pub(crate) fn receive(socket: BorrowedFd<'_>) -> Result<Option<(Report, Option<OwnedFd>)>> {
    let mut packet = vec![0; REPORT_BYTES_MAX];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut ancillary = RecvAncillaryBuffer::new(&mut space);
    let received = rustix::io::retry_on_intr(|| {
        rustix::net::recvmsg(
            socket,
            &mut [IoSliceMut::new(&mut packet)],
            &mut ancillary,
            RecvFlags::CMSG_CLOEXEC,
        )
    })
    .during("hear from the sandbox")?;
    if received.bytes == 0 {
        return Ok(None);
    }
    let attached = ancillary.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    });
    let report = serde_json::from_slice(&packet[..received.bytes]).during("understand the sandbox")?;
    Ok(Some((report, attached)))
}
