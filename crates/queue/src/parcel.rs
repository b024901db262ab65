//! Some files of a folder, encrypted end to end in one file that has no name.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use holdback_store::stream;
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;

use crate::wire::CHUNK_BYTES;

/// Above the largest package with the largest work.
const BYTES_MAX: u64 = 4 << 30;

/// Each file's name, and its length once encrypted.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Contents(Vec<(String, u64)>);

impl Contents {
    pub fn bytes(&self) -> u64 {
        self.0.iter().fold(0, |sum, (_, bytes)| sum.saturating_add(*bytes))
    }
}

/// Part of each file's associated data, so that what went out cannot be passed off as the answer.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Way {
    Out,
    Back,
}

impl Way {
    fn label(self, name: &str) -> String {
        format!("{}/{name}", if let Self::Out = self { "out" } else { "back" })
    }
}

#[derive(Clone)]
pub(crate) struct Parcel(Arc<File>);

impl Parcel {
    pub fn empty(scratch: &Path) -> io::Result<Self> {
        Ok(Self(tempfile::tempfile_in(scratch)?.into()))
    }

    /// Packs those of `names` that `folder` has.
    pub async fn pack(
        folder: &Path,
        names: &'static [&'static str],
        secret: [u8; 32],
        way: Way,
    ) -> io::Result<(Self, Contents)> {
        let (parcel, folder) = (Self::empty(folder)?, PathBuf::from(folder));
        let pack = move || {
            let (mut contents, mut sink) = (Contents::default(), &*parcel.0);
            for name in names.iter().filter(|name| folder.join(name).is_file()) {
                stream::encrypt(&secret, way.label(name).as_bytes(), File::open(folder.join(name))?, sink)?;
                contents.0.push((name.to_string(), sink.stream_position()? - contents.bytes()));
            }
            Ok((parcel, contents))
        };
        spawn_blocking(pack).await?
    }

    /// Refuses a file that is not among `names`.
    pub async fn unpack(
        self,
        contents: Contents,
        folder: &Path,
        names: &'static [&'static str],
        secret: [u8; 32],
        way: Way,
    ) -> io::Result<()> {
        let (folder, damaged) =
            (PathBuf::from(folder), || io::Error::new(ErrorKind::InvalidData, "a parcel is damaged"));
        let unpack = move || {
            (&*self.0).rewind()?;
            for (name, bytes) in contents.0 {
                let name = names.iter().find(|known| **known == name).ok_or_else(damaged)?;
                let (source, sink) = ((&*self.0).take(bytes), File::create(folder.join(name))?);
                stream::decrypt(&secret, way.label(name).as_bytes(), source, sink, damaged)?;
            }
            Ok(())
        };
        spawn_blocking(unpack).await?
    }

    /// Empty at the end.
    pub fn chunk(&self, offset: u64) -> io::Result<Vec<u8>> {
        let left = self.0.metadata()?.len().saturating_sub(offset);
        let mut chunk = vec![0; left.min(CHUNK_BYTES as u64) as usize];
        self.0.read_exact_at(&mut chunk, offset).map(|()| chunk)
    }

    pub fn put(&self, offset: u64, chunk: &[u8]) -> io::Result<()> {
        if offset > self.0.metadata()?.len().min(BYTES_MAX) {
            return Err(ErrorKind::FileTooLarge.into());
        }
        self.0.write_all_at(chunk, offset)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_parcel_unpacks_only_its_own_way_and_only_to_the_names_expected() {
        let [from, to] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        std::fs::write(from.path().join("one"), "secret").unwrap();
        std::fs::write(from.path().join("two"), vec![2; 70_000]).unwrap();
        let (parcel, contents) =
            Parcel::pack(from.path(), &["one", "absent", "two"], [1; 32], Way::Out).await.unwrap();
        assert!(!parcel.chunk(0).unwrap().windows(6).any(|part| part == b"secret"));

        let unpack =
            |names, secret, way| parcel.clone().unpack(contents.clone(), to.path(), names, secret, way);
        assert!(unpack(&["one"], [1; 32], Way::Out).await.is_err());
        assert!(unpack(&["one", "two"], [2; 32], Way::Out).await.is_err());
        assert!(unpack(&["one", "two"], [1; 32], Way::Back).await.is_err());
        unpack(&["one", "two"], [1; 32], Way::Out).await.unwrap();
        assert_eq!(std::fs::read(to.path().join("two")).unwrap(), vec![2; 70_000]);
    }
}
