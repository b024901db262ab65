//! What the caller of an observed run is told while it goes on.

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::path::Path;
use std::time::Instant;

use holdback_protocol::evidence::Ending;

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

/// The programs that are running. The limit on processes bounds their number.
#[derive(Default)]
pub(crate) struct Running {
    programs: BTreeMap<u64, Program>,
    /// Of the program that starts next. Each word ends with a NUL.
    words: String,
}

impl Running {
    pub fn add_words(&mut self, piece: &str) {
        self.words.push_str(piece);
    }

    pub fn begin(&mut self, id: u64, parent: Option<u64>, file: Option<String>) {
        let words = std::mem::take(&mut self.words).split_terminator('\0').map(str::to_owned).collect();
        self.programs.insert(id, Program { id, parent, words, file, started: Instant::now(), ending: None });
    }

    pub fn end(&mut self, id: u64, ending: Option<Ending>) -> Option<Program> {
        self.programs.remove(&id).map(|program| Program { ending, ..program })
    }

    pub fn cut_off(&mut self) -> impl Iterator<Item = Program> {
        std::mem::take(&mut self.programs).into_values()
    }
}
