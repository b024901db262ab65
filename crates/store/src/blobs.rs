//! Named blobs that never change, encrypted in a folder.
//!
//! A file is `HBB1` and a [`crate::stream`]. The blob's name is the associated data, so files cannot be swapped
//! unnoticed.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sha2::{Digest, Sha256};

use crate::{Error, Moment, Tap, stream};

const MAGIC: &[u8; 4] = b"HBB1";

/// Clones share the folder. So may several processes.
#[derive(Clone)]
pub struct Blobs {
    folder: Arc<Path>,
    key: [u8; 32],
    tap: Option<Tap>,
}

impl Blobs {
    pub fn open(folder: &Path, key: [u8; 32]) -> Result<Self, Error> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        Ok(Self { folder: folder.into(), key, tap: None })
    }

    pub fn with_tap(self, tap: Tap) -> Self {
        Self { tap: Some(tap), ..self }
    }

    /// Stores what `source` yields, unless the name is taken: the first write stays.
    pub async fn put(&self, name: String, source: impl Read + Send + 'static) -> Result<(), Error> {
        self.blocking(move |blobs| {
            let tap = |moment| blobs.tap.as_ref().map_or(Ok(()), |tap| tap(moment, kind_of(&name)));
            tap(Moment::Before)?;
            blobs.write(&name, source)?;
            tap(Moment::After)
        })
        .await
    }

    /// For a blob that fits in memory.
    pub async fn get(&self, name: String) -> Result<Option<Vec<u8>>, Error> {
        self.blocking(move |blobs| {
            let mut bytes = Vec::new();
            Ok(blobs.read(&name, &mut bytes)?.then_some(bytes))
        })
        .await
    }

    /// Decrypts a blob into `sink`. Returns whether there is one.
    pub async fn copy(&self, name: String, mut sink: impl Write + Send + 'static) -> Result<bool, Error> {
        self.blocking(move |blobs| blobs.read(&name, &mut sink)).await
    }

    pub async fn remove(&self, name: String) -> Result<(), Error> {
        self.blocking(move |blobs| match fs::remove_file(blobs.path(&name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed,
        })
        .await
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(Self) -> io::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let blobs = self.clone();
        Ok(tokio::task::spawn_blocking(move || work(blobs)).await.map_err(io::Error::other)??)
    }

    /// Hashed, so that no name can reach outside the folder or tell what it holds.
    fn path(&self, name: &str) -> PathBuf {
        let hash = hex::encode(Sha256::digest(name));
        self.folder.join(&hash[..2]).join(&hash[2..])
    }

    fn write(&self, name: &str, source: impl Read) -> io::Result<()> {
        let path = self.path(name);
        let shard = path.parent().unwrap_or(&self.folder);
        if !shard.exists() {
            fs::create_dir_all(shard)?;
            File::open(&self.folder)?.sync_all()?;
        }
        if !path.exists() {
            let mut file = tempfile::NamedTempFile::new_in(shard)?;
            file.write_all(MAGIC)?;
            stream::encrypt(&self.key, name.as_bytes(), source, &mut file)?;
            file.as_file().sync_data()?;
            match file.persist_noclobber(&path) {
                Err(lost) if lost.error.kind() != ErrorKind::AlreadyExists => return Err(lost.error),
                _ => {}
            }
        }
        // Also when it was there: its writer may have died before this.
        File::open(shard)?.sync_all()
    }

    fn read(&self, name: &str, sink: &mut impl Write) -> io::Result<bool> {
        let path = self.path(name);
        let mut file = match File::open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            opened => opened?,
        };
        let damaged = || {
            let problem =
                format!("{} is damaged, newer than this program, or under another key", path.display());
            io::Error::new(ErrorKind::InvalidData, problem)
        };
        let mut magic = [0; 4];
        if file.read_exact(&mut magic).is_err() || magic != *MAGIC {
            return Err(damaged());
        }
        stream::decrypt(&self.key, name.as_bytes(), file, sink, damaged)?;
        Ok(true)
    }
}

fn kind_of(name: &str) -> &str {
    name.split('/').next().unwrap_or(name)
}
