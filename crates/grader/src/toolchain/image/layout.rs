//! The blobs of an image layout, in a folder or in one tar file, each checked against its digest and size.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Take};
use std::path::{Path, PathBuf};

use holdback_protocol::digest::Digest;
use serde::Deserialize;
use sha2::{Digest as _, Sha256};

use super::Flaw;

pub(super) const INDEX: &str = "index.json";
pub(super) const SAVE_AGAIN: &str =
    "Save the image again, as with `skopeo copy SOURCE oci:FOLDER`, or `docker save` from Docker 25 on";
const MEMBERS_MAX: usize = 100_000;

#[derive(Clone, Copy, Deserialize)]
pub(super) struct Descriptor {
    pub digest: Digest,
    pub size: u64,
}

pub(super) struct Layout {
    pub place: PathBuf,
    /// In a tar file, where each file starts and how long it is.
    members: Option<BTreeMap<PathBuf, (u64, u64)>>,
}

impl Layout {
    pub fn open(place: &Path) -> Result<Self, Flaw> {
        let shown = place.display();
        if !place.is_dir() && !place.is_file() {
            let hint = "Name an OCI image layout, as a folder or a tar file, relative to the task file";
            return Err(Flaw::new(format!("there is no folder or file {shown}"), hint));
        }
        let archive = place.is_file().then(|| File::open(place)).transpose()?;
        let members = archive.map(members).transpose().map_err(|_| {
            let problem = format!("{shown} is not a whole tar file of at most {MEMBERS_MAX} entries");
            Flaw::new(problem, "If it is compressed, decompress it. Otherwise save the image again")
        })?;
        let layout = Self { place: place.to_owned(), members };
        if layout.file(INDEX)?.is_none() {
            return Err(Flaw::new(format!("{shown} is no OCI image layout: it has no {INDEX}"), SAVE_AGAIN));
        }
        Ok(layout)
    }

    /// A regular file of the layout. The reader's limit is its length.
    pub fn file(&self, name: &str) -> io::Result<Option<Take<File>>> {
        let (path, extent) = match &self.members {
            Some(members) => (self.place.clone(), members.get(Path::new(name)).copied()),
            None => {
                let path = self.place.join(name);
                let extent = path.metadata().ok().filter(|it| it.is_file()).map(|it| (0, it.len()));
                (path, extent)
            }
        };
        let Some((start, length)) = extent else { return Ok(None) };
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(start))?;
        Ok(Some(file.take(length)))
    }

    pub fn find(&self, digest: Digest) -> io::Result<Option<Descriptor>> {
        Ok(self.file(&blob_name(digest))?.map(|file| Descriptor { digest, size: file.limit() }))
    }

    pub fn blob(&self, wanted: &Descriptor) -> Result<Blob, Flaw> {
        let Descriptor { digest, size } = *wanted;
        match self.file(&blob_name(digest))? {
            Some(file) if file.limit() == size => Ok(Blob { file, digest, hasher: Sha256::new() }),
            Some(file) => Err(Flaw::new(
                format!("the blob {digest} was altered: it has {} bytes, not {size}", file.limit()),
                SAVE_AGAIN,
            )),
            None => Err(Flaw::new(format!("{} lacks the blob {digest}", self.place.display()), SAVE_AGAIN)),
        }
    }
}

fn blob_name(digest: Digest) -> String {
    format!("blobs/sha256/{}", digest.hex())
}

fn members(archive: File) -> io::Result<BTreeMap<PathBuf, (u64, u64)>> {
    let mut members = BTreeMap::new();
    // Raw, so that no extension is read into memory. A layout's names are short enough to need none.
    for (count, member) in tar::Archive::new(archive).entries_with_seek()?.raw(true).enumerate() {
        let member = member?;
        if count >= MEMBERS_MAX {
            return Err(io::ErrorKind::FileTooLarge.into());
        } else if member.header().entry_type().is_file() {
            let name = member.path()?;
            let name = name.strip_prefix(".").unwrap_or(&name).to_owned();
            members.insert(name, (member.raw_file_position(), member.size()));
        }
    }
    Ok(members)
}

/// Hashed as it is read, so what was used is what was checked.
pub(super) struct Blob {
    file: Take<File>,
    digest: Digest,
    hasher: Sha256,
}

impl Blob {
    /// Reads the rest. Nothing that was read may be trusted before this succeeds.
    pub fn verify(mut self) -> Result<(), Flaw> {
        io::copy(&mut self, &mut io::sink())?;
        let (wanted, found) = (self.digest, Digest(self.hasher.finalize().into()));
        if found != wanted {
            return Err(Flaw::new(
                format!("the blob {wanted} was altered: it hashes to {found}"),
                SAVE_AGAIN,
            ));
        }
        Ok(())
    }
}

impl Read for Blob {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read(buffer).inspect(|length| self.hasher.update(&buffer[..*length]))
    }
}
