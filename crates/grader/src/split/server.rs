//! The first program of the provider's cell. It starts others on request, and stores what is handed over.
//! The provider's code can replace it, so the tests' side trusts nothing that it says.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, PipeReader, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixListener;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use rustix::event::{PollFd, PollFlags};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};

use super::frames::{self, CHUNK_BYTES, Link, Order};
use super::shim::{self, CANNOT_RUN};

pub fn serve() -> io::Result<()> {
    // The log's pipe carries the runner's output too, and whoever holds it can reopen it for reading.
    let nowhere = File::options().write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdout(&nowhere)?;
    rustix::stdio::dup2_stderr(&nowhere)?;
    for stream in UnixListener::bind(super::ADDRESS)?.incoming().flatten() {
        let _ = thread::Builder::new().spawn(|| attend(Link::new(stream)));
    }
    Ok(())
}

fn attend(link: Link) -> io::Result<()> {
    let mut file: Option<File> = None;
    loop {
        let (kind, payload) = link.receive()?;
        let path = Path::new(OsStr::from_bytes(&payload));
        match kind {
            frames::CONVERSE => {
                let mut command = command(serde_json::from_slice(&payload)?);
                let mut child = command.stdin(OwnedFd::from(link.stream)).spawn()?;
                drop(command);
                return child.wait().map(drop);
            }
            frames::RUN => return run(Arc::new(link), serde_json::from_slice(&payload)?),
            frames::FOLDER => fs::create_dir_all(path)?,
            frames::FILE | frames::PROGRAM => {
                fs::create_dir_all(path.parent().unwrap_or(path))?;
                let mode = if kind == frames::PROGRAM { 0o755 } else { 0o644 };
                file = Some(File::options().write(true).create(true).truncate(true).mode(mode).open(path)?);
            }
            frames::INPUT => file.as_ref().ok_or_else(frames::garbled)?.write_all(&payload)?,
            _ => return link.send(frames::TAKEN, &[]),
        }
    }
}

fn command(order: Order) -> Command {
    let directory = OsString::from(order.directory);
    // It may be one of the tests' folders, which this side lacks.
    let _ = fs::create_dir_all(&directory);
    let words = order.command.into_iter().map(OsString::from).collect();
    let mut command = shim::local(words, Path::new(&directory));
    for (name, value) in order.variables {
        match value {
            Some(value) => command.env(name, OsString::from(value)),
            None => command.env_remove(name),
        };
    }
    command.current_dir(directory).process_group(0);
    command
}

fn run(link: Arc<Link>, order: Order) -> io::Result<()> {
    let ((output, output_end), (errors, errors_end)) = (io::pipe()?, io::pipe()?);
    let errors_end = if order.is_merged { output_end.try_clone()? } else { errors_end };
    let started = command(order).stdin(Stdio::piped()).stdout(output_end).stderr(errors_end).spawn();
    let mut child = match started {
        Ok(child) => child,
        Err(error) => {
            link.send(frames::ERRORS, format!("holdback: cannot start the command: {error}\n").as_bytes())?;
            return link.send(frames::EXIT, &[CANNOT_RUN]);
        }
    };
    let id = Pid::from_child(&child);
    let ended = closes_with(id)?;
    let unreaped = Arc::new(Mutex::new(Some(id)));
    obey(&link, &mut child, unreaped.clone())?;
    let pumped = pump(&link, vec![(frames::OUTPUT, output), (frames::ERRORS, errors)], &ended);
    io::copy(&mut &ended, &mut io::sink())?;
    // From here on, its id may be another process's.
    drop(unreaped.lock().map(|mut id| id.take()));
    let status = child.wait()?;
    pumped?;
    match status.signal() {
        Some(signal) => link.send(frames::SIGNAL, &[signal as u8]),
        None => link.send(frames::EXIT, &[status.code().unwrap_or_default() as u8]),
    }
}

/// A pipe that closes when the child ends, which is left to be reaped. gVisor has no `pidfd_open`.
fn closes_with(child: Pid) -> io::Result<PipeReader> {
    let (ended, running) = io::pipe()?;
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
    thread::Builder::new().spawn(move || {
        let _ = rustix::io::retry_on_intr(|| rustix::process::waitid(WaitId::Pid(child), options));
        drop(running);
    })?;
    Ok(ended)
}

/// Passes on input and signals, and kills the child when its shim is gone.
fn obey(link: &Arc<Link>, child: &mut Child, unreaped: Arc<Mutex<Option<Pid>>>) -> io::Result<()> {
    let (queue, queued) = mpsc::channel::<Vec<u8>>();
    let (mut input, writer, reader) =
        (child.stdin.take().ok_or_else(frames::garbled)?, link.clone(), link.clone());
    let signal_with = move |kill: fn(Pid, Signal) -> rustix::io::Result<()>, signal| {
        drop(unreaped.lock().map(|id| id.map(|id| kill(id, signal))));
    };
    thread::Builder::new().spawn(move || -> io::Result<()> {
        for chunk in queued.iter().take_while(|chunk| !chunk.is_empty()) {
            input.write_all(&chunk)?;
            writer.send(frames::TAKEN, &[])?;
        }
        Ok(())
    })?;
    thread::Builder::new().spawn(move || {
        while let Ok((kind, payload)) = reader.receive() {
            match (kind, payload.first().and_then(|number| Signal::from_named_raw((*number).into()))) {
                (frames::SIGNAL, Some(signal)) => signal_with(rustix::process::kill_process, signal),
                _ => drop(queue.send(payload)),
            }
        }
        // A command that has ended may have left a server running on purpose.
        signal_with(rustix::process::kill_process_group, Signal::KILL);
        signal_with(rustix::process::kill_process, Signal::KILL);
    })?;
    Ok(())
}

/// Sends what the process prints, until it has ended and nothing more is waiting.
fn pump(link: &Link, mut streams: Vec<(u8, PipeReader)>, ended: &PipeReader) -> io::Result<()> {
    let mut chunk = vec![0; CHUNK_BYTES];
    loop {
        // The process comes first: what it wrote before it ended is then sure to be seen.
        let mut watched = vec![PollFd::new(ended, PollFlags::IN)];
        watched.extend(streams.iter().map(|(_, stream)| PollFd::new(stream, PollFlags::IN)));
        rustix::io::retry_on_intr(|| rustix::event::poll(&mut watched, None))?;
        let Some(index) = watched[1..].iter().position(|it| !it.revents().is_empty()) else { return Ok(()) };
        let (kind, mut stream) = streams.remove(index);
        let length = stream.read(&mut chunk)?;
        if length > 0 {
            link.send(kind, &chunk[..length])?;
            streams.push((kind, stream));
        }
    }
}
