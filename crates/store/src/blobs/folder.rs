//! Objects as files.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::container::{Fill, Objects};

pub(super) struct Folder {
    root: PathBuf,
    /// No shard is ever removed, so from then on an empty root is not this folder.
    has_had_shards: AtomicBool,
}

impl Folder {
    pub fn open(path: &Path) -> io::Result<Self> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        Ok(Self { root: path.into(), has_had_shards: path.read_dir()?.next().is_some().into() })
    }

    /// A folder that is gone, as with its disk, must not read as lost blobs.
    fn if_there<T>(&self, result: io::Result<T>) -> io::Result<Option<T>> {
        match result {
            Err(error) if error.kind() == ErrorKind::NotFound => self.require_root().map(|()| None),
            other => other.map(Some),
        }
    }

    fn require_root(&self) -> io::Result<()> {
        let gone = || io::Error::other(format!("the folder {self} is gone; put it back"));
        let is_empty = self.root.read_dir().map_err(|_| gone())?.next().is_none();
        if is_empty && self.has_had_shards.load(Relaxed) { Err(gone()) } else { Ok(()) }
    }
}

impl Objects for Folder {
    fn create(&self, key: &str, fill: &mut Fill<'_>) -> io::Result<()> {
        let path = self.root.join(key);
        let shard = path.parent().unwrap_or(&self.root);
        if !shard.exists() {
            // A new folder in its place would take blobs that the old one then lacks.
            self.require_root()?;
            fs::create_dir_all(shard)?;
            self.has_had_shards.store(true, Relaxed);
            File::open(&self.root)?.sync_all()?;
        }
        if !path.exists() {
            let mut file = tempfile::NamedTempFile::new_in(shard)?;
            fill(&mut file)?;
            file.as_file().sync_data()?;
            match file.persist_noclobber(&path) {
                Err(lost) if lost.error.kind() != ErrorKind::AlreadyExists => return Err(lost.error),
                _ => {}
            }
        }
        // Also when it was there: its writer may have died before this.
        File::open(shard)?.sync_all()
    }

    fn open(&self, key: &str) -> io::Result<Option<Box<dyn Read>>> {
        Ok(self.if_there(File::open(self.root.join(key)))?.map(|file| Box::new(file) as _))
    }

    fn remove(&self, key: &str) -> io::Result<()> {
        self.if_there(fs::remove_file(self.root.join(key))).map(drop)
    }

    fn list(&self, shard: &str) -> io::Result<Vec<String>> {
        let entries = self.if_there(self.root.join(shard).read_dir())?.into_iter().flatten();
        entries.map(|entry| Ok(format!("{shard}/{}", entry?.file_name().display()))).collect()
    }
}

impl fmt::Display for Folder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.root.display().fmt(formatter)
    }
}
