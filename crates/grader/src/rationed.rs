//! Keeps a tar reader from taking an endless header into memory.

use std::cell::Cell;
use std::io::{self, Read};

/// A reader that fails beyond an allowance, which its owner renews.
pub(crate) struct Rationed<'a, R> {
    pub source: R,
    pub allowance: &'a Cell<u64>,
    /// The error's words.
    pub excess: &'static str,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.source.read(buffer)?;
        let left = self.allowance.get().checked_sub(length as u64);
        self.allowance.set(left.ok_or_else(|| io::Error::new(io::ErrorKind::InvalidData, self.excess))?);
        Ok(length)
    }
}
