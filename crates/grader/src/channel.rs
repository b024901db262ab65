//! The socket on which runners report, apart from whatever the code prints.
//!
//! A session's first line is a secret that the runner made up before any submitted code ran. Each later line is
//! that secret, a space and one JSON event, so code that merely finds the descriptor cannot speak for it.

use std::fs::{File, Permissions};
use std::io::{self, PipeReader, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;

use rustix::event::{PollFd, PollFlags};
use serde::de::DeserializeOwned;

/// About 150,000 tests.
const BYTES_MAX: usize = 32 << 20;
const SESSIONS_MAX: usize = 20_000;
/// More wait in the socket's backlog, which keeps us under the usual limit of 1,024 descriptors.
const OPEN_MAX: usize = 256;

/// All that one connection sent.
#[derive(Default)]
pub(crate) struct Session(pub Vec<u8>);

impl Session {
    /// Each whole line after the secret, if it carries the secret.
    fn lines(&self) -> impl Iterator<Item = Option<&[u8]>> {
        let mut lines =
            self.0.split_inclusive(|byte| *byte == b'\n').filter_map(|line| line.strip_suffix(b"\n"));
        let secret = lines.next().filter(|secret| (16..=64).contains(&secret.len()));
        lines.map(move |line| line.strip_prefix(secret?)?.strip_prefix(b" "))
    }

    pub fn events<T: DeserializeOwned>(&self) -> impl Iterator<Item = T> {
        self.lines().flatten().filter_map(|line| serde_json::from_slice(line).ok())
    }

    /// Someone without the secret wrote to it.
    pub fn is_forged(&self) -> bool {
        self.lines().any(|line| line.is_none())
    }
}

#[derive(Default)]
pub(crate) struct Heard {
    pub sessions: Vec<Session>,
    /// More was sent than the limits allow, and the rest was refused.
    pub overflowed: bool,
}

/// Listens at `socket` for as long as `run` takes.
pub(crate) fn listen_during<T>(socket: &Path, run: impl FnOnce() -> T) -> io::Result<(T, Heard)> {
    // A socket's path may have only 107 bytes, which a deep cache folder would pass.
    let folder = File::open(socket.parent().unwrap_or(socket))?;
    let short = Path::new("/proc/self/fd").join(folder.as_raw_fd().to_string());
    let listener = UnixListener::bind(short.join(socket.file_name().unwrap_or_default()))?;
    listener.set_nonblocking(true)?;
    std::fs::set_permissions(socket, Permissions::from_mode(0o666))?;
    let (ended, running) = io::pipe()?;
    let run_and_hang_up = || {
        let _running = running;
        run()
    };
    let (heard, result) = crate::side_by_side(move || collect(&listener, &ended), run_and_hang_up);
    Ok((result, heard?))
}

fn collect(listener: &UnixListener, ended: &PipeReader) -> io::Result<Heard> {
    let (mut heard, mut bytes) = (Heard::default(), 0);
    let mut open: Vec<(UnixStream, usize)> = Vec::new();
    let mut chunk = vec![0; 64 << 10];
    loop {
        let mut watched = vec![PollFd::new(ended, PollFlags::IN)];
        watched.extend((open.len() < OPEN_MAX).then(|| PollFd::new(listener, PollFlags::IN)));
        watched.extend(open.iter().map(|(stream, _)| PollFd::new(stream, PollFlags::IN)));
        rustix::io::retry_on_intr(|| rustix::event::poll(&mut watched, None))?;
        let has_ended = !watched[0].revents().is_empty();
        let mut is_idle = true;
        while let Some((stream, _)) = (open.len() < OPEN_MAX).then(|| listener.accept().ok()).flatten() {
            stream.set_nonblocking(true)?;
            open.push((stream, heard.sessions.len()));
            heard.sessions.push(Session::default());
            is_idle = false;
        }
        open.retain_mut(|(stream, index)| match stream.read(&mut chunk) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => true,
            result => {
                let length = result.unwrap_or(0);
                heard.sessions[*index].0.extend(&chunk[..length]);
                (bytes, is_idle) = (bytes + length, false);
                length > 0
            }
        });
        heard.overflowed = bytes > BYTES_MAX || heard.sessions.len() > SESSIONS_MAX;
        if heard.overflowed || (has_ended && is_idle) {
            return Ok(heard);
        }
    }
}
