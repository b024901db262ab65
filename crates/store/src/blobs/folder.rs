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
}

impl Objects for Folder {
    fn create(&self, key: &str, fill: &mut Fill<'_>) -> io::Result<()> {
        let path = self.0.join(key);
        let shard = path.parent().unwrap_or(&self.0);
        if !shard.exists() {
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
        Ok(if_there(File::open(self.0.join(key)))?.map(|file| Box::new(file) as _))
    }

    fn remove(&self, key: &str) -> io::Result<()> {
        if_there(fs::remove_file(self.0.join(key))).map(drop)
    }

    fn list(&self, shard: &str) -> io::Result<Vec<String>> {
        let entries = if_there(self.0.join(shard).read_dir())?.into_iter().flatten();
        entries.map(|entry| Ok(format!("{shard}/{}", entry?.file_name().display()))).collect()
    }
}

impl fmt::Display for Folder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(formatter)
    }
}

fn if_there<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
