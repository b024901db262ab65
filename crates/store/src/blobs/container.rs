//! Where encrypted objects lie, and copying them from one such place to another. None of it needs their key.

use std::fmt;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use sha2::{Digest, Sha256};

use super::blocking;
use super::folder::Folder;
use crate::Error;

const SHARDS_AT_ONCE: usize = 16;
const KEY_BYTES: usize = 65;

/// Writes an object's bytes.
pub(super) type Fill<'a> = dyn FnMut(&mut dyn Write) -> io::Result<()> + 'a;

/// A key is two hex digits, which are its shard, a slash and 62 more. Every call blocks.
pub(super) trait Objects: fmt::Display + Send + Sync {
    /// `Ok` means that the key has a whole object which survives power loss: this one, or an earlier.
    fn create(&self, key: &str, fill: &mut Fill<'_>) -> io::Result<()>;

    /// None only if the container says that it has none. An outage is an error.
    fn open(&self, key: &str) -> io::Result<Option<Box<dyn Read>>>;

    fn remove(&self, key: &str) -> io::Result<()>;

    /// It may also list what is no key, such as a write under way.
    fn list(&self, shard: &str) -> io::Result<Vec<String>>;
}

#[derive(Clone)]
pub struct Container(pub(super) Arc<dyn Objects>);

/// What a container held.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Inventory {
    pub objects: u64,
    pub bytes: u64,
    /// The XOR of each object's SHA-256 over its key and bytes. It shows accidents, and no forgery.
    pub checksum: [u8; 32],
}

impl Container {
    /// Makes the folder if it is missing.
    pub fn folder(path: &Path) -> Result<Self, Error> {
        Ok(Self(Arc::new(Folder::open(path)?)))
    }

    /// `url` is `s3://BUCKET` or `s3://BUCKET/PREFIX`, and `variables` are the usual `AWS_` ones.
    ///
    /// Refuses a server that lets a second write replace the first.
    #[cfg(feature = "s3")]
    pub async fn bucket(url: String, variables: Vec<(String, String)>) -> Result<Self, Error> {
        Ok(Self(Arc::new(blocking(move || super::bucket::Bucket::open(&url, variables)).await?)))
    }

    #[cfg(not(feature = "s3"))]
    pub async fn bucket(_url: String, _variables: Vec<(String, String)>) -> Result<Self, Error> {
        Err(io::Error::other("this Holdback was built without S3; install it with `--features s3`").into())
    }

    /// Reads every object, and adds it to `target` unless that has its key.
    pub async fn scan(&self, target: Option<&Self>) -> Result<Inventory, Error> {
        let shards = stream::iter(0..=u8::MAX).map(|shard| {
            let (source, target) = (self.clone(), target.cloned());
            blocking(move || source.scan_shard(&hex::encode([shard]), target.as_ref()))
        });
        let sum = async |sum: Inventory, more| Ok(sum.and(more));
        shards.buffer_unordered(SHARDS_AT_ONCE).try_fold(Inventory::default(), sum).await
    }

    fn scan_shard(&self, shard: &str, target: Option<&Self>) -> io::Result<Inventory> {
        let is_key =
            |key: &String| key.len() == KEY_BYTES && key.bytes().skip(3).all(|it| it.is_ascii_hexdigit());
        let mut inventory = Inventory::default();
        for key in self.0.list(shard)?.into_iter().filter(is_key) {
            // A running node may have removed it since.
            let Some(source) = self.0.open(&key)? else { continue };
            let mut object = Hashing { source, hash: Sha256::new_with_prefix(&key), bytes: 0 };
            if let Some(target) = target {
                target.0.create(&key, &mut |sink| io::copy(&mut object, sink).map(drop))?;
            }
            io::copy(&mut object, &mut io::sink())?;
            let checksum = object.hash.finalize().into();
            inventory = inventory.and(Inventory { objects: 1, bytes: object.bytes, checksum });
        }
        Ok(inventory)
    }
}

impl fmt::Display for Container {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl Inventory {
    fn and(self, other: Self) -> Self {
        let checksum = std::array::from_fn(|index| self.checksum[index] ^ other.checksum[index]);
        Self { objects: self.objects + other.objects, bytes: self.bytes + other.bytes, checksum }
    }
}

struct Hashing {
    source: Box<dyn Read>,
    hash: Sha256,
    bytes: u64,
}

impl Read for Hashing {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        self.hash.update(&buffer[..count]);
        self.bytes += count as u64;
        Ok(count)
    }
}
