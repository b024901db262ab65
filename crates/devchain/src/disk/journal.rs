//! The append-only list of entries, in a file or in memory.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::frame::{self, Frame, HEAD_BYTES};
use crate::OpenError;
use crate::entry::Entry;

const FORMAT: &[u8] = b"holdback chain journal 1\n";
const FILE_NAME: &str = "journal";

pub(crate) struct Journal {
    medium: Medium,
    length: u64,
    unsynced: bool,
}

enum Medium {
    Memory(Vec<u8>),
    Disk { file: File, folder: PathBuf },
}

impl Journal {
    /// The offset of the first entry.
    pub const START: u64 = FORMAT.len() as u64;

    pub fn in_memory() -> Self {
        Self { medium: Medium::Memory(FORMAT.to_vec()), length: Self::START, unsynced: false }
    }

    pub fn open(folder: &Path) -> Result<Self, OpenError> {
        let path = folder.join(FILE_NAME);
        let failed = |cause| OpenError::Io { path: path.clone(), cause };
        fs::create_dir_all(folder).map_err(failed)?;
        let file = File::options().read(true).write(true).create(true).truncate(false).open(&path);
        let file = file.map_err(failed)?;
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => OpenError::InUse(folder.into()),
            TryLockError::Error(cause) => failed(cause),
        })?;
        let mut start = Vec::new();
        (&file).take(Self::START).read_to_end(&mut start).map_err(failed)?;
        if !FORMAT.starts_with(&start) {
            return Err(OpenError::UnknownFormat(path));
        }
        if start != FORMAT {
            file.write_all_at(FORMAT, 0).and_then(|()| file.sync_all()).map_err(failed)?;
            for folder in [folder, &folder.join("..")] {
                File::open(folder).and_then(|folder| folder.sync_all()).map_err(failed)?;
            }
        }
        let length = file.metadata().map_err(failed)?.len();
        // A process that was killed may have left entries that have not reached the disk.
        Ok(Self { medium: Medium::Disk { file, folder: folder.into() }, length, unsynced: true })
    }

    pub fn folder(&self) -> Option<&Path> {
        match &self.medium {
            Medium::Memory(_) => None,
            Medium::Disk { folder, .. } => Some(folder),
        }
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    /// Returns the entry's offset. It is durable after the next [`Self::sync`].
    pub fn append(&mut self, entry: &Entry) -> Result<u64, OpenError> {
        let (frame, offset) = (frame::encode(entry), self.length);
        match &mut self.medium {
            Medium::Memory(bytes) => bytes.extend(&frame),
            Medium::Disk { file, .. } => {
                if let Err(cause) = file.write_all_at(&frame, offset) {
                    // If this fails too, what is left is overwritten or dropped as a torn tail.
                    let _ = file.set_len(offset);
                    return Err(self.failed(cause));
                }
            }
        }
        self.length += frame.len() as u64;
        self.unsynced = true;
        Ok(offset)
    }

    pub fn sync(&mut self) -> Result<(), OpenError> {
        match (std::mem::take(&mut self.unsynced), &self.medium) {
            (true, Medium::Disk { file, .. }) => file.sync_data().map_err(|cause| self.failed(cause)),
            _ => Ok(()),
        }
    }

    pub fn truncate(&mut self, length: u64) -> Result<(), OpenError> {
        match &mut self.medium {
            Medium::Memory(bytes) => bytes.truncate(length as usize),
            Medium::Disk { file, .. } => {
                file.set_len(length).and_then(|()| file.sync_all()).map_err(|cause| self.failed(cause))?;
            }
        }
        self.length = length;
        Ok(())
    }

    /// The entry at `offset`, and the bytes that it takes.
    pub fn read(&self, offset: u64) -> Result<(Entry, usize), OpenError> {
        match frame::read(&mut self.reader(offset)).map_err(|cause| self.failed(cause))? {
            Frame::Whole(payload) => Ok((self.decode(&payload, offset)?, HEAD_BYTES + payload.len())),
            Frame::Broken { .. } => Err(self.damaged(offset)),
        }
    }

    /// Visits every entry from `offset` on. A broken one with nothing whole after it is a write that a crash
    /// cut short, which nobody was told of, and is dropped.
    pub fn replay(&mut self, mut offset: u64, mut visit: impl FnMut(u64, Entry)) -> Result<(), OpenError> {
        if offset > self.length {
            return Err(self.damaged(self.length));
        }
        let mut reader = BufReader::with_capacity(1 << 16, self.reader(offset));
        while offset < self.length {
            match frame::read(&mut reader).map_err(|cause| self.failed(cause))? {
                Frame::Whole(payload) => {
                    visit(offset, self.decode(&payload, offset)?);
                    offset += (HEAD_BYTES + payload.len()) as u64;
                }
                Frame::Broken { skip } => {
                    if self.has_a_frame_from(offset + skip as u64).map_err(|cause| self.failed(cause))? {
                        return Err(self.damaged(offset));
                    }
                    drop(reader);
                    return self.truncate(offset);
                }
            }
        }
        Ok(())
    }

    fn has_a_frame_from(&self, start: u64) -> io::Result<bool> {
        let mut head = [0; HEAD_BYTES];
        for (byte, end) in BufReader::new(self.reader(start)).bytes().zip(start + 1..) {
            head.rotate_left(1);
            head[HEAD_BYTES - 1] = byte?;
            if end - start >= HEAD_BYTES as u64
                && frame::parse_head(&head).is_some()
                && matches!(frame::read(&mut self.reader(end - HEAD_BYTES as u64))?, Frame::Whole(_))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn reader(&self, offset: u64) -> Reader<'_> {
        Reader { medium: &self.medium, offset }
    }

    fn decode(&self, payload: &[u8], offset: u64) -> Result<Entry, OpenError> {
        alloy_rlp::decode_exact(payload).map_err(|_| self.damaged(offset))
    }

    pub fn damaged(&self, offset: u64) -> OpenError {
        OpenError::Damaged { path: self.path(), offset }
    }

    pub fn failed(&self, cause: io::Error) -> OpenError {
        OpenError::Io { path: self.path(), cause }
    }

    fn path(&self) -> PathBuf {
        self.folder().unwrap_or(Path::new("")).join(FILE_NAME)
    }
}

impl Drop for Journal {
    /// A child process that is between its fork and its exec would otherwise keep the lock.
    fn drop(&mut self) {
        if let Medium::Disk { file, .. } = &self.medium {
            let _ = file.unlock();
        }
    }
}

struct Reader<'a> {
    medium: &'a Medium,
    offset: u64,
}

impl Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match self.medium {
            Medium::Memory(bytes) => bytes.get(self.offset as usize..).unwrap_or_default().read(buffer)?,
            Medium::Disk { file, .. } => file.read_at(buffer, self.offset)?,
        };
        self.offset += count as u64;
        Ok(count)
    }
}
