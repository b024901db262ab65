//! A copy of what the chain keeps in memory, so that opening it reads only the journal's end.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::Path;

use alloy::primitives::B256;
use alloy_rlp::{Decodable, Encodable, RlpDecodable, RlpEncodable};

use super::frame::{self, Frame};
use crate::entry::Settings;
use crate::tip::{Locator, Tip};

const FORMAT: &[u8] = b"holdback chain checkpoint 1\n";
const FILE_NAME: &str = "checkpoint";
const UNFINISHED_NAME: &str = "checkpoint.new";
const NUMBERS_PER_FRAME: usize = 8192;

#[derive(RlpEncodable, RlpDecodable)]
struct Summary {
    journal_length: u64,
    head_hash: B256,
    settings: Settings,
}

pub(crate) struct Checkpoint {
    /// Has everything but the head and the recent block hashes, which are read from the journal.
    pub tip: Tip,
    pub head_hash: B256,
    pub journal_length: u64,
    pub bytes: u64,
}

/// Returns the file's size. The journal must be durable up to `journal_length`.
pub(crate) fn write(folder: &Path, tip: &Tip, journal_length: u64) -> io::Result<u64> {
    let mut file = BufWriter::new(File::create(folder.join(UNFINISHED_NAME))?);
    file.write_all(FORMAT)?;
    file.write_all(&frame::encode(&Summary {
        journal_length,
        head_hash: tip.head.hash(),
        settings: tip.settings,
    }))?;
    write_list(&mut file, tip.state.pieces(), 1)?;
    write_list(&mut file, tip.offsets.iter(), NUMBERS_PER_FRAME)?;
    write_list(&mut file, tip.blocks.iter(), NUMBERS_PER_FRAME)?;
    write_list(&mut file, tip.transactions.iter(), NUMBERS_PER_FRAME)?;
    let file = file.into_inner()?;
    file.sync_data()?;
    fs::rename(folder.join(UNFINISHED_NAME), folder.join(FILE_NAME))?;
    Ok(file.metadata()?.len())
}

/// Nothing if there is none or it cannot be read whole, since the journal holds all that it does.
pub(crate) fn read(folder: &Path) -> Option<Checkpoint> {
    let file = File::open(folder.join(FILE_NAME)).ok()?;
    let bytes = file.metadata().ok()?.len();
    let mut file = BufReader::new(file);
    let mut format = [0; FORMAT.len()];
    file.read_exact(&mut format).ok().filter(|()| format == FORMAT)?;
    let Summary { journal_length, head_hash, settings } = read_one(&mut file)?;
    let mut tip = Tip { settings, ..Tip::default() };
    read_list(&mut file, |change| tip.state.apply(change))?;
    read_list(&mut file, |offset| tip.offsets.push(offset))?;
    for index in [&mut tip.blocks, &mut tip.transactions] {
        let mut locators: Vec<Locator> = Vec::new();
        read_list(&mut file, |locator| locators.push(locator))?;
        *index = locators.into_iter().collect();
    }
    Some(Checkpoint { tip, head_hash, journal_length, bytes })
}

pub(crate) fn remove(folder: &Path) -> io::Result<()> {
    match fs::remove_file(folder.join(FILE_NAME)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed.and_then(|()| File::open(folder)?.sync_all()),
    }
}

/// An empty frame ends the list.
fn write_list<T: Encodable>(
    file: &mut impl Write,
    mut items: impl Iterator<Item = T>,
    per_frame: usize,
) -> io::Result<()> {
    loop {
        let some: Vec<T> = items.by_ref().take(per_frame).collect();
        file.write_all(&frame::encode(&some))?;
        if some.is_empty() {
            return Ok(());
        }
    }
}

fn read_list<T: Decodable>(file: &mut impl Read, mut keep: impl FnMut(T)) -> Option<()> {
    loop {
        let some: Vec<T> = read_one(file)?;
        if some.is_empty() {
            return Some(());
        }
        some.into_iter().for_each(&mut keep);
    }
}

fn read_one<T: Decodable>(file: &mut impl Read) -> Option<T> {
    match frame::read(file).ok()? {
        Frame::Whole(payload) => alloy_rlp::decode_exact(payload).ok(),
        Frame::Broken { .. } => None,
    }
}
