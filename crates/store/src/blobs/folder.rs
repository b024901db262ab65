//! Objects as files.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::container::{Fill, Objects};

pub(super) struct Folder(PathBuf);

impl Folder {
    pub fn open(path: &Path) -> io::Result<Self> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        Ok(Self(path.into()))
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
        self.0.is_dir().then_some(()).ok_or_else(gone)
    }
}

impl Objects for Folder {
    fn create(&self, key: &str, fill: &mut Fill<'_>) -> io::Result<()> {
        let path = self.0.join(key);
        let shard = path.parent().unwrap_or(&self.0);
        if !shard.exists() {
            // A new folder in its place would take blobs that the old one then lacks.
            self.require_root()?;
            fs::create_dir_all(shard)?;
            File::open(&self.0)?.sync_all()?;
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
        Ok(self.if_there(File::open(self.0.join(key)))?.map(|file| Box::new(file) as _))
    }

    fn remove(&self, key: &str) -> io::Result<()> {
        self.if_there(fs::remove_file(self.0.join(key))).map(drop)
    }

    fn list(&self, shard: &str) -> io::Result<Vec<String>> {
        let entries = self.if_there(self.0.join(shard).read_dir())?.into_iter().flatten();
        entries.map(|entry| Ok(format!("{shard}/{}", entry?.file_name().display()))).collect()
    }
}

impl fmt::Display for Folder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(formatter)
    }
}
