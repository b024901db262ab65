//! The step under way. On a terminal its line counts the seconds, and gives way to all other output.

use std::fs::File;
use std::io::{Write, stderr, stdout};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::time::{Duration, Instant};

use super::colour;
use crate::typed;

const TICK: Duration = Duration::from_millis(200);
const ERASE: &str = "\r\x1b[K";
const COLUMNS_USUAL: usize = 80;

static STEP: Mutex<Option<Step>> = Mutex::new(None);

struct Step {
    text: String,
    began: Instant,
    /// Whether a lasting line is still to be written for it.
    owes_line: bool,
    /// What the terminal's last line holds now.
    drawn: String,
}

/// Ends the step before it. A step that does not `last` leaves no line, and shows only where it can be erased.
pub fn begin(text: String, lasts: bool) {
    let mut current = lock();
    let is_live = can_redraw();
    let is_next_round =
        |step: &mut Step| is_live && series(&text).is_some() && series(&text) == series(&step.text);
    let began = match current.take_if(is_next_round) {
        Some(round) => round.began,
        None => Instant::now(),
    };
    end(&mut current);
    if is_live {
        current.insert(Step { text, began, owes_line: lasts, drawn: String::new() }).draw();
        static TICKING: Once = Once::new();
        // With no thread the line is still right, though it does not count.
        TICKING.call_once(|| drop(std::thread::Builder::new().spawn(tick)));
    } else if lasts {
        write(&format!("{text}...\n"));
    }
}

/// Ends the step, and keeps the terminal clear while `output` writes.
pub fn after_step(output: impl FnOnce()) {
    let mut current = lock();
    end(&mut current);
    output();
}

/// Lets `output` write whole lines. The step counts on below them.
pub fn within_step(output: impl FnOnce()) {
    let mut current = lock();
    current.iter_mut().for_each(|step| step.give_way(""));
    output();
}

fn end(current: &mut Option<Step>) {
    if let Some(mut step) = current.take() {
        step.give_way(&step.elapsed());
    }
}

fn tick() {
    loop {
        std::thread::sleep(TICK);
        lock().iter_mut().for_each(Step::draw);
    }
}

impl Step {
    fn elapsed(&self) -> String {
        match self.began.elapsed().as_secs() {
            0 => String::new(),
            seconds => format!(" {}", typed::span(seconds.try_into().unwrap_or(u32::MAX))),
        }
    }

    fn draw(&mut self) {
        let line = fitted(&self.text, &format!("...{}", self.elapsed()), columns());
        if line != self.drawn && is_in_foreground() {
            write(&format!("{ERASE}{line}"));
            self.drawn = line;
        }
    }

    fn give_way(&mut self, elapsed: &str) {
        // After Ctrl-Z and `bg`, the last line is the shell's.
        if !std::mem::take(&mut self.drawn).is_empty() && is_in_foreground() {
            write(ERASE);
        }
        if std::mem::take(&mut self.owes_line) {
            write(&format!("{}...{elapsed}\n", self.text));
        }
    }
}

/// What the rounds of one step have in common, as in `Running the base again (2 of 9)`.
fn series(text: &str) -> Option<&str> {
    let (name, round) = text.strip_suffix(')')?.rsplit_once(" (")?;
    round.split_once(" of ")?.0.parse::<u32>().ok().map(|_| name)
}

/// Short of the last column, since a line that has wrapped cannot be erased.
fn fitted(text: &str, ending: &str, columns: usize) -> String {
    let Some(mut room) = columns.checked_sub(ending.len() + 1) else { return String::new() };
    let fits = |character: &char| {
        // No character is wider than two columns.
        let left = room.checked_sub(if character.is_ascii() { 1 } else { 2 });
        left.inspect(|left| room = *left).is_some()
    };
    text.chars().take_while(fits).chain(ending.chars()).collect()
}

fn can_redraw() -> bool {
    let output = stdout().as_fd().try_clone_to_owned().and_then(|output| File::from(output).metadata());
    // Whatever reads the pipe may write to this terminal, as `tee` and `less` do.
    let is_piped = output.is_ok_and(|it| it.file_type().is_fifo() || it.file_type().is_socket());
    colour::understands_escapes(&stderr()) && is_in_foreground() && !is_piped
}

fn is_in_foreground() -> bool {
    // SAFETY: neither call takes a pointer.
    unsafe { libc::tcgetpgrp(libc::STDERR_FILENO) == libc::getpgrp() }
}

fn columns() -> usize {
    let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: this request writes one `winsize`, or nothing.
    unsafe { libc::ioctl(libc::STDERR_FILENO, libc::TIOCGWINSZ, &raw mut size) };
    if size.ws_col == 0 { COLUMNS_USUAL } else { size.ws_col.into() }
}

fn lock() -> MutexGuard<'static, Option<Step>> {
    STEP.lock().unwrap_or_else(PoisonError::into_inner)
}

fn write(text: &str) {
    let _ = stderr().write_all(text.as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_cut_to_the_terminal_and_keeps_its_time() {
        assert_eq!(fitted("Packing", "... 3s", 80), "Packing... 3s");
        assert_eq!(fitted("Packing", "... 3s", 11), "Pack... 3s");
        assert_eq!(fitted("作業中です", "... 3s", 12), "作業... 3s");
        assert_eq!(fitted("Packing", "... 3s", 3), "");
    }
}
