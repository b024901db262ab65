//! Files that outlast a crash: written whole, versioned, and locked where two commands could meet.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::terminal::hinted;

const VERSION: u32 = 1;

pub fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

pub fn load<T: DeserializeOwned>(path: &Path) -> anyhow::Result<Option<T>> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        read => read.map_err(|error| unusable(path, error))?,
    };
    let unreadable = |why: String| {
        let hint = "Use the Holdback that wrote it, or move the file away";
        hinted("saved_invalid", format!("Could not read {}: {why}", path.display()), hint)
    };
    let mut file: Value = serde_json::from_slice(&bytes).map_err(|error| unreadable(error.to_string()))?;
    if file["version"] != VERSION {
        return Err(unreadable(format!("its version is not {VERSION}")));
    }
    serde_json::from_value(file["content"].take()).map(Some).map_err(|error| unreadable(error.to_string()))
}

pub fn save(path: &Path, content: &impl Serialize) -> anyhow::Result<()> {
    write(path, format!("{:#}\n", json!({ "version": VERSION, "content": content })).as_bytes())
}

pub fn write(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    write_from(path, bytes)
}

/// Whole or not at all, and on the disk before it returns.
pub fn write_from(path: &Path, mut source: impl Read) -> anyhow::Result<()> {
    let mut written = || {
        let folder = make_folder_of(path)?;
        let mut staged = tempfile::NamedTempFile::new_in(folder)?;
        io::copy(&mut source, &mut staged)?;
        staged.as_file().sync_all()?;
        staged.persist(path)?;
        File::open(folder)?.sync_all()
    };
    written().map_err(|error| unusable(path, error))
}

/// Held until it is dropped. `busy` says who else may have it.
pub fn lock(path: &Path, busy: &str) -> anyhow::Result<File> {
    let file =
        make_folder_of(path).and_then(|_| File::create(path)).map_err(|error| unusable(path, error))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(fs::TryLockError::WouldBlock) => Err(hinted("busy", busy, "Wait for it to end, or stop it")),
        Err(fs::TryLockError::Error(error)) => Err(unusable(path, error)),
    }
}

pub fn make_folder_of(path: &Path) -> io::Result<&Path> {
    let folder = path.parent().unwrap_or(path);
    DirBuilder::new().recursive(true).mode(0o700).create(folder).map(|()| folder)
}

pub fn unusable(path: &Path, error: io::Error) -> anyhow::Error {
    let hint = "Check permissions and free space. HOLDBACK_HOME names another folder";
    hinted("saved_unusable", format!("Could not use {}: {error}", path.display()), hint)
}
