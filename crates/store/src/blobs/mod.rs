//! Named blobs that never change, encrypted in a folder or an S3 bucket.
//!
//! An object is `HBB1` and a [`crate::stream`]. The blob's name is the associated data, so objects cannot be swapped
//! unnoticed. Both kinds of container hold the same bytes under the same keys.

#[cfg(feature = "s3")]
mod bucket;
mod container;
mod folder;
#[cfg(feature = "s3")]
mod transport;

use std::io::{self, ErrorKind, Read, Write};

use sha2::{Digest, Sha256};

pub use self::container::{Container, Inventory};
use crate::{Error, Moment, Tap, stream};

const MAGIC: &[u8; 4] = b"HBB1";

/// Clones share the container. So may several processes.
#[derive(Clone)]
pub struct Blobs {
    container: Container,
    key: [u8; 32],
    tap: Option<Tap>,
}

impl Blobs {
    pub fn new(container: Container, key: [u8; 32]) -> Self {
        Self { container, key, tap: None }
    }

    pub fn with_tap(self, tap: Tap) -> Self {
        Self { tap: Some(tap), ..self }
    }

    /// Stores what `source` yields, unless the name is taken: the first write stays.
    pub async fn put(&self, name: String, mut source: impl Read + Send + 'static) -> Result<(), Error> {
        let blobs = self.clone();
        blocking(move || {
            let tap = |moment| blobs.tap.as_ref().map_or(Ok(()), |tap| tap(moment, kind_of(&name)));
            tap(Moment::Before)?;
            blobs.container.0.create(&key_of(&name), &mut |sink| {
                sink.write_all(MAGIC)?;
                stream::encrypt(&blobs.key, name.as_bytes(), &mut source, sink)
            })?;
            tap(Moment::After)
        })
        .await
    }

    /// For a blob that fits in memory.
    pub async fn get(&self, name: String) -> Result<Option<Vec<u8>>, Error> {
        let (blobs, mut bytes) = (self.clone(), Vec::new());
        blocking(move || Ok(blobs.read(&name, &mut bytes)?.then_some(bytes))).await
    }

    /// Decrypts a blob into `sink`. Returns whether there is one.
    pub async fn copy(&self, name: String, mut sink: impl Write + Send + 'static) -> Result<bool, Error> {
        let blobs = self.clone();
        blocking(move || blobs.read(&name, &mut sink)).await
    }

    pub async fn remove(&self, name: String) -> Result<(), Error> {
        let container = self.container.clone();
        blocking(move || container.0.remove(&key_of(&name))).await
    }

    fn read(&self, name: &str, sink: &mut impl Write) -> io::Result<bool> {
        let key = key_of(name);
        let Some(mut object) = self.container.0.open(&key)? else { return Ok(false) };
        let damaged = || {
            let problem =
                format!("{}/{key} is damaged, newer than this program, or under another key", self.container);
            io::Error::new(ErrorKind::InvalidData, problem)
        };
        let mut magic = Vec::new();
        object.by_ref().take(MAGIC.len() as u64).read_to_end(&mut magic)?;
        if magic != MAGIC {
            return Err(damaged());
        }
        stream::decrypt(&self.key, name.as_bytes(), object, sink, damaged)?;
        Ok(true)
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T, Error> {
    Ok(tokio::task::spawn_blocking(work).await.map_err(io::Error::other)??)
}

/// Hashed, so that no name can reach outside the container or tell what it holds.
fn key_of(name: &str) -> String {
    let hash = hex::encode(Sha256::digest(name));
    format!("{}/{}", &hash[..2], &hash[2..])
}

fn kind_of(name: &str) -> &str {
    name.split('/').next().unwrap_or(name)
}
