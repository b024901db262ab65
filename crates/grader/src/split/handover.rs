//! Copies to the provider's cell the files whose paths a test hands over, and no others.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use holdback_protocol::paths::folders_above;

use super::frames::{self, CHUNK_BYTES, Link};
use super::{TERMS, Terms};
use crate::bench::{HOME, REPO, RUN};
use crate::files;

/// In the tests' cell's own memory.
const ECHOES: &str = "/dev/shm/holdback-echoes";
const ECHO_BYTES_PER_COMMAND: usize = 16 << 10;

/// The start of what each command printed. A test that passes such a word on is not handing over a file.
pub struct Echoes {
    file: Option<File>,
    room: usize,
}

impl Echoes {
    pub fn open() -> Self {
        Self {
            file: File::options().append(true).create(true).open(ECHOES).ok(),
            room: ECHO_BYTES_PER_COMMAND,
        }
    }

    pub fn keep(&mut self, printed: &[u8]) {
        let kept = &printed[..printed.len().min(self.room)];
        self.room -= kept.len();
        let _ = self.file.as_ref().map(|mut file| file.write_all(kept));
    }
}

/// Hands over what a command's words name: `in.txt`, `--from=in.txt`.
pub fn send_named(terms: &Terms, words: impl Iterator<Item = OsString>) -> io::Result<()> {
    let mut named = Vec::new();
    for word in words {
        let value = word.as_bytes().splitn(2, |byte| *byte == b'=').nth(1);
        named.extend(value.map(|value| OsStr::from_bytes(value).to_owned()));
        named.push(word);
    }
    let is_ours =
        |word: &OsString| fs::canonicalize(word).is_ok_and(|it| it.starts_with(REPO) || it.starts_with(HOME));
    named.retain(is_ours);
    if named.is_empty() {
        return Ok(());
    }
    let echoes = String::from_utf8_lossy(&fs::read(ECHOES).unwrap_or_default()).into_owned();
    let is_echo =
        |word: &OsString| word.as_bytes().contains(&b'/') && echoes.contains(&*word.to_string_lossy());
    send(terms, named.iter().filter(|word| !is_echo(word)).map(Path::new))
}

pub fn send<'a>(terms: &Terms, paths: impl Iterator<Item = &'a Path>) -> io::Result<()> {
    let began = fs::metadata(Path::new(RUN).join(TERMS))?.modified()?;
    let relative = |path: &Path| path.strip_prefix(REPO).ok().and_then(Path::to_str).map(str::to_owned);
    let is_buyers = |path: &Path| {
        relative(path).is_some_and(|it| folders_above(&it).chain([&*it]).any(|it| terms.buyers.contains(it)))
    };
    // The provider's side has the rest already, and in the submission's version.
    let is_missing_there = |path: &Path, metadata: &fs::Metadata| {
        is_buyers(path) || metadata.modified().is_ok_and(|modified| modified >= began)
    };
    let link = Link::connect()?;
    for path in paths.filter_map(|path| fs::canonicalize(path).ok()) {
        let metadata = fs::metadata(&path)?;
        if !(path.starts_with(REPO) || path.starts_with(HOME)) || path == Path::new(REPO) {
            continue;
        } else if metadata.is_file() && is_missing_there(&path, &metadata) {
            send_file(&link, &path, &metadata)?;
        } else if metadata.is_dir() {
            link.send(frames::FOLDER, path.as_os_str().as_bytes())?;
            files::walk(&path, &mut |below, metadata| {
                let below = path.join(below);
                if below.ends_with("__pycache__")
                    || relative(&below).is_some_and(|it| terms.sources.contains(&it))
                {
                    return Ok(false);
                } else if metadata.is_file() && is_missing_there(&below, metadata) {
                    send_file(&link, &below, metadata)?;
                }
                Ok(true)
            })?;
        }
    }
    link.send(frames::EXIT, &[])?;
    link.receive().map(drop)
}

fn send_file(link: &Link, path: &Path, metadata: &fs::Metadata) -> io::Result<()> {
    let kind = if metadata.mode() & 0o100 == 0 { frames::FILE } else { frames::PROGRAM };
    link.send(kind, path.as_os_str().as_bytes())?;
    let (mut file, mut chunk) = (File::open(path)?, vec![0; CHUNK_BYTES]);
    while let length @ 1.. = file.read(&mut chunk)? {
        link.send(frames::INPUT, &chunk[..length])?;
    }
    Ok(())
}
