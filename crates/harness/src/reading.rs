//! Reads a trajectory's body back, one record at a time, and checks all of it.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use holdback_protocol::trajectory::{
    BODY_HEADER, Condition, Extract, Flaw, Parts, RECORD_BYTES_MAX, Record, Replay, Step, Totals,
    TrajectoryKey,
};

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("it cannot be read: {0}")]
    Disk(#[from] io::Error),
    #[error("it is not the body of a trajectory")]
    OtherFile,
    #[error(transparent)]
    Flaw(#[from] Flaw),
}

/// A body in which every step holds.
pub struct Body {
    pub steps: u64,
    pub totals: Totals,
    /// None if the run never ended: the body is then the beginning of one, and nobody has signed it.
    pub extract: Option<Extract>,
}

/// Calls `visit` with each step once that is checked. Those for which it says yes are in the extract with all their
/// parts, beside the first to meet each of `conditions`.
pub fn read_body(
    path: &Path,
    key: &TrajectoryKey,
    conditions: &[Condition],
    mut visit: impl FnMut(&Step, &Parts) -> bool,
) -> Result<Body, ReadError> {
    let mut records = Records::open(path, key)?;
    let Some(Record::Step { step, parts }) = records.next()? else { return Err(ReadError::OtherFile) };
    let mut replay = Replay::new(key.clone(), &step, parts.clone(), conditions)?;
    let mut checked = (step, parts);
    let extract = loop {
        if visit(&checked.0, &checked.1) {
            replay.disclose_last(&checked.1);
        }
        match records.next()? {
            Some(Record::Step { step, parts }) => checked = (step.clone(), replay.next(&step, parts)?),
            Some(Record::Seal(seal)) if records.is_at_end()? => break Some(replay.extract(*seal)?),
            Some(Record::Seal(_)) => return Err(Flaw::Summary("is not the last record").into()),
            None => break None,
        }
    };
    Ok(Body { steps: replay.steps(), totals: replay.totals(), extract })
}

/// The key in a run's folder, as this program wrote it.
pub fn read_key(folder: &Path) -> io::Result<TrajectoryKey> {
    let key = TrajectoryKey::from_file(&std::fs::read(folder.join(crate::files::KEY))?);
    key.ok_or_else(|| io::Error::other("the run's key file is damaged, or of a newer Holdback"))
}

/// The extract in the folder of a run that was sealed. It is not checked.
pub fn read_extract(folder: &Path) -> io::Result<Extract> {
    Ok(serde_json::from_slice(&std::fs::read(folder.join(crate::files::EXTRACT))?)?)
}

struct Records<'a> {
    file: BufReader<File>,
    key: &'a TrajectoryKey,
    place: u64,
}

impl<'a> Records<'a> {
    fn open(path: &Path, key: &'a TrajectoryKey) -> Result<Self, ReadError> {
        let mut records = Self { file: BufReader::new(File::open(path)?), key, place: 0 };
        let header = records.take(BODY_HEADER.len())?.ok_or(ReadError::OtherFile)?;
        match header.split_last() {
            _ if header == BODY_HEADER => Ok(records),
            Some((version, name)) if BODY_HEADER.starts_with(name) => {
                Err(Flaw::Version((*version).into()).into())
            }
            _ => Err(ReadError::OtherFile),
        }
    }

    /// None at the end, and at a record that a crash cut short.
    fn next(&mut self) -> Result<Option<Record>, ReadError> {
        let Some(length) = self.take(4)? else { return Ok(None) };
        let length = length.iter().fold(0, |length, byte| length << 8 | usize::from(*byte));
        if length > RECORD_BYTES_MAX {
            return Err(Flaw::Unreadable(self.place).into());
        }
        let Some(mut sealed) = self.take(length)? else { return Ok(None) };
        self.place += 1;
        Ok(Some(Record::decrypt(&mut sealed, self.key, self.place - 1)?))
    }

    fn is_at_end(&mut self) -> io::Result<bool> {
        Ok(self.take(1)?.is_none())
    }

    fn take(&mut self, length: usize) -> io::Result<Option<Vec<u8>>> {
        let mut bytes = Vec::new();
        self.file.by_ref().take(length as u64).read_to_end(&mut bytes)?;
        Ok((bytes.len() == length).then_some(bytes))
    }
}
