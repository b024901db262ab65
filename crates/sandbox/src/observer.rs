//! What the caller of an observed run is told while it goes on.

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::Instant;

use holdback_protocol::evidence::Ending;

use crate::control::Report;
use crate::launch::path_of;

/// A program that was executed in the run. The kernel said so, and nothing in the run can leave one out.
pub struct Program {
    /// From 0, in the order of starting.
    pub id: u64,
    /// The program that started it, or that it took the place of.
    pub parent: Option<u64>,
    pub words: Vec<String>,
    /// The file that the kernel ran, whatever the first word claims. None if the run may not read it.
    pub file: Option<String>,
    pub started: Instant,
    /// None if it became another program, or outlived the command.
    pub ending: Option<Ending>,
}

/// Called on the thread that started the run. While a call lasts, the run waits as soon as a buffer is full.
pub trait Observer {
    /// The run's only way out: a socket on its own loopback. It comes before the command starts.
    fn listen(&mut self, listener: TcpListener);
    fn output(&mut self, bytes: &[u8]);
    /// Once for each program, when it is over.
    fn ran(&mut self, program: Program);
    /// Called many times a second. `scratch` holds a folder for each named mount, which the run is still writing.
    fn may_go_on(&mut self, scratch: &Path) -> bool;
}

/// Turns the helper's reports into calls of an observer.
pub(crate) struct Observed<'a> {
    pub observer: &'a mut dyn Observer,
    pub port: u16,
    /// The limit on processes bounds their number.
    running: BTreeMap<u64, Program>,
    /// Of the program that starts next. Each word ends with a NUL.
    words: String,
    scratch: Option<OwnedFd>,
}

impl<'a> Observed<'a> {
    pub fn new(observer: &'a mut dyn Observer, port: u16) -> Self {
        Self { observer, port, running: BTreeMap::new(), words: String::new(), scratch: None }
    }

    /// Says whether the report was one of an observed run.
    pub fn hear(&mut self, report: Report, attached: Option<OwnedFd>) -> bool {
        match (report, attached) {
            (Report::Listening, Some(socket)) => self.observer.listen(socket.into()),
            (Report::Opened, Some(scratch)) => self.scratch = Some(scratch),
            (Report::Words(piece), _) => self.words.push_str(&piece),
            (Report::Began { id, parent, file }, _) => {
                let words =
                    std::mem::take(&mut self.words).split_terminator('\0').map(str::to_owned).collect();
                self.running
                    .insert(id, Program { id, parent, words, file, started: Instant::now(), ending: None });
            }
            (Report::Over { id, ending }, _) => {
                if let Some(program) = self.running.remove(&id) {
                    self.observer.ran(Program { ending, ..program });
                }
            }
            _ => return false,
        }
        true
    }

    pub fn is_halted(&mut self) -> bool {
        self.scratch.as_ref().is_some_and(|scratch| !self.observer.may_go_on(&path_of(scratch)))
    }
}

impl Drop for Observed<'_> {
    fn drop(&mut self) {
        std::mem::take(&mut self.running).into_values().for_each(|program| self.observer.ran(program));
    }
}
