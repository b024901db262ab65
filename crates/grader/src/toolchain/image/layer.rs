//! Applies an image's layers to one folder. No symlink is ever followed, so nothing outside it is touched.

use std::cell::Cell;
use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::hash::BuildHasher;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use holdback_protocol::digest::Digest;
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};
use tar::{Entry, EntryType};

use super::Flaw;
use crate::files;
use crate::rationed::Rationed;

const GIBIBYTES_MAX: u64 = 32;
const ENTRIES_MAX: u64 = 2_000_000;
const PATH_BYTES_MAX: usize = 2_048;
const DEPTH_MAX: usize = 128;
/// Long names and attributes, which the tar reader holds in memory.
const HEADER_BYTES_MAX: u64 = 1 << 20;
const EMPTY_ZSTD_FRAME: &[u8] = b"\x28\xb5\x2f\xfd\x20\0\x01\0\0";
const WHITEOUT: &[u8] = b".wh.";
const OPAQUE: &[u8] = b".wh..opq";

/// The files of the layers so far.
pub(super) struct Root {
    top: PathBuf,
    bytes: u64,
    entries: u64,
    /// Hashes of the paths that the current layer made, which its own whiteouts leave alone.
    fresh: HashSet<u64>,
}

impl Root {
    pub fn create(top: &Path) -> io::Result<Self> {
        fs::create_dir(top).map(|()| Self {
            top: top.to_owned(),
            bytes: 0,
            entries: 0,
            fresh: HashSet::new(),
        })
    }

    pub fn apply(&mut self, blob: impl Read, digest: Digest) -> Result<(), Flaw> {
        self.fresh.clear();
        self.extract(blob).map_err(|flaw| match flaw {
            // Decoders' errors have no number, and a name that is too long is no fault of the machine's.
            Flaw::Machine(error) if matches!(error.raw_os_error(), None | Some(libc::ENAMETOOLONG)) => {
                Flaw::new(
                    format!("the layer {digest} cannot be unpacked: {error}"),
                    "Build the image again. Layers must be tar files: plain, gzip or zstd",
                )
            }
            other => other,
        })
    }

    fn extract(&mut self, blob: impl Read) -> Result<(), Flaw> {
        let allowance = Cell::new(HEADER_BYTES_MAX);
        let (source, excess) = (decompressed(blob)?, "an entry has more than 1 MiB of headers");
        let mut archive = tar::Archive::new(Rationed { source, allowance: &allowance, excess });
        for entry in archive.entries()? {
            let mut entry = entry?;
            self.count_entry()?;
            self.bytes = self.bytes.saturating_add(entry.size());
            self.bytes = self.bytes.saturating_add(HEADER_BYTES_MAX - allowance.replace(u64::MAX));
            if self.bytes > GIBIBYTES_MAX << 30 {
                return Err(Flaw::too_large(format_args!("{GIBIBYTES_MAX} GiB in its layers")));
            }
            self.add(&mut entry)?;
            io::copy(&mut entry, &mut io::sink())?;
            allowance.set(HEADER_BYTES_MAX);
        }
        Ok(())
    }

    fn count_entry(&mut self) -> Result<(), Flaw> {
        self.entries += 1;
        if self.entries > ENTRIES_MAX {
            return Err(Flaw::too_large(format_args!("{ENTRIES_MAX} entries in its layers")));
        }
        Ok(())
    }

    fn add(&mut self, entry: &mut Entry<'_, impl Read>) -> Result<(), Flaw> {
        let path = within_root(&entry.path()?)?;
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { return Ok(()) };
        if let Some(hidden) = name.as_bytes().strip_prefix(WHITEOUT) {
            if matches!(hidden, b"" | b"." | b"..") {
                return Err(invalid(format!("the whiteout `{}` names no file", path.display())).into());
            }
            self.make_folder(folder)?;
            let path = if hidden == OPAQUE { folder.into() } else { folder.join(OsStr::from_bytes(hidden)) };
            return Ok(self.hide_lower(&path)?);
        }
        let target = entry.link_name()?.unwrap_or_default().into_owned();
        match entry.header().entry_type() {
            EntryType::Directory => self.make_folder(&path)?,
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                let mut file = self.make_file(&path)?;
                if io::copy(entry, &mut file)? != entry.size() {
                    return Err(invalid(format!("it ends within `{}`", path.display())).into());
                }
                let is_program = entry.header().mode()? & 0o111 != 0;
                file.set_permissions(Permissions::from_mode(if is_program { 0o755 } else { 0o644 }))?;
                // Python's bytecode is valid only while its source keeps this time.
                let time = Duration::from_secs(entry.header().mtime().unwrap_or(0).min(u32::MAX.into()));
                file.set_modified(SystemTime::UNIX_EPOCH + time)?;
            }
            EntryType::Symlink if target.as_os_str().is_empty() => _ = self.vacate(&path)?,
            EntryType::Symlink => std::os::unix::fs::symlink(target, self.vacate(&path)?)?,
            // Links among the devices that were left out.
            EntryType::Link if path.starts_with("dev") => {}
            EntryType::Link => self.hard_link(&path, &within_root(&target)?)?,
            EntryType::Char | EntryType::Block | EntryType::Fifo => _ = self.vacate(&path)?,
            _ => {}
        }
        Ok(())
    }

    fn hard_link(&mut self, path: &Path, target: &Path) -> Result<(), Flaw> {
        if path != target {
            let place = self.vacate(path)?;
            if files::inspect(&self.top, target).is_none_or(|it| it.is_dir()) {
                let (path, target) = (path.display(), target.display());
                return Err(invalid(format!("`{path}` links to `{target}`, no file of the image")).into());
            }
            fs::hard_link(self.top.join(target), place)?;
        }
        Ok(())
    }

    /// An empty file, in place of whatever was there.
    pub fn make_file(&mut self, path: &Path) -> Result<File, Flaw> {
        Ok(File::create_new(self.vacate(path)?)?)
    }

    /// Clears the place for a new entry, below real folders.
    fn vacate(&mut self, path: &Path) -> Result<PathBuf, Flaw> {
        self.make_folder(path.parent().unwrap_or(Path::new("")))?;
        self.fresh.insert(self.hash(path));
        let place = self.top.join(path);
        remove(&place)?;
        Ok(place)
    }

    /// A symlink or a file on the way gives way to a folder, as it would in an overlay.
    fn make_folder(&mut self, path: &Path) -> Result<(), Flaw> {
        let mut reached = PathBuf::new();
        for name in path {
            reached.push(name);
            self.fresh.insert(self.hash(&reached));
            let place = self.top.join(&reached);
            if !place.symlink_metadata().is_ok_and(|it| it.is_dir()) {
                self.count_entry()?;
                remove(&place)?;
                fs::create_dir(place)?;
            }
        }
        Ok(())
    }

    /// Removes what earlier layers put at and below `path`, whose parents are real folders.
    fn hide_lower(&self, path: &Path) -> io::Result<()> {
        let place = self.top.join(path);
        if place != self.top && !self.fresh.contains(&self.hash(path)) {
            return remove(&place);
        } else if place.symlink_metadata().is_ok_and(|it| it.is_dir()) {
            for entry in fs::read_dir(place)? {
                self.hide_lower(&path.join(entry?.file_name()))?;
            }
        }
        Ok(())
    }

    fn hash(&self, path: &Path) -> u64 {
        self.fresh.hasher().hash_one(path.as_os_str())
    }
}

fn remove(place: &Path) -> io::Result<()> {
    match place.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(place),
        Ok(_) => fs::remove_file(place),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
    }
}

fn within_root(named: &Path) -> io::Result<PathBuf> {
    if named.as_os_str().len() > PATH_BYTES_MAX || named.components().count() > DEPTH_MAX {
        return Err(invalid(format!("a path has more than {PATH_BYTES_MAX} bytes or {DEPTH_MAX} parts")));
    } else if named.components().any(|part| part == Component::ParentDir) {
        return Err(invalid(format!("the path `{}` has `..` in it", named.display())));
    }
    Ok(named.components().filter(|part| matches!(part, Component::Normal(_))).collect())
}

fn invalid(problem: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, problem.to_string())
}

/// The first bytes decide, since tools are known to mislabel a layer's media type.
fn decompressed<'a>(blob: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut source = BufReader::with_capacity(64 << 10, blob);
    Ok(match source.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(source)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            // The decoder limits the window, and so our memory, only from its second frame on.
            Box::new(ZstdFrames { source: EMPTY_ZSTD_FRAME.chain(source), decoder: FrameDecoder::new() })
        }
        _ => Box::new(source),
    })
}

/// Any number of zstd frames in a row, with skippable ones among them, as `zstd:chunked` layers have.
struct ZstdFrames<R> {
    source: R,
    decoder: FrameDecoder,
}

impl<R: BufRead> Read for ZstdFrames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.decoder.can_collect() == 0 {
            if !self.decoder.is_finished() {
                let one_block = BlockDecodingStrategy::UptoBlocks(1);
                self.decoder.decode_blocks(&mut self.source, one_block).map_err(invalid)?;
            } else if self.source.fill_buf()?.is_empty() {
                return Ok(0);
            } else {
                match self.decoder.init(&mut self.source) {
                    Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                        length,
                        ..
                    })) => _ = io::copy(&mut (&mut self.source).take(length.into()), &mut io::sink())?,
                    started => started.map_err(invalid)?,
                }
            }
        }
        self.decoder.read(buffer)
    }
}
