//! Where a node keeps its rows and blobs, and what its data folder holds beside them.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use holdback_store::{Container, Store};

use crate::StartError;

pub(crate) const DATABASE: &str = "holdback.db";
pub(crate) const BLOBS: &str = "blobs";
pub(crate) const CHAIN: &str = "chain";
pub(crate) const JOURNAL: &str = "chain/journal";
pub(crate) const DEPLOYMENT: &str = "deployment.json";
/// An empty file with this after its name says that the rows or the blobs are on a server.
const ELSEWHERE: &str = "elsewhere";

/// With a database and a bucket, the folder holds nothing that a node needs to get back.
#[derive(Clone, Default)]
pub struct Storage {
    pub data: PathBuf,
    /// A PostgreSQL URL, in place of SQLite.
    pub database: Option<String>,
    /// In place of a folder of blobs.
    pub bucket: Option<Bucket>,
}

#[derive(Clone)]
pub struct Bucket {
    /// `s3://BUCKET` or `s3://BUCKET/PREFIX`.
    pub url: String,
    /// The `AWS_` variables that give its endpoint, region and keys.
    pub variables: Vec<(String, String)>,
}

impl Storage {
    /// The rows of a node that has run. It makes none.
    pub async fn rows(&self) -> Result<Store, StartError> {
        let none = |place: String| {
            let hint = "Give the --data or --database that `holdback serve` has, and start that once";
            StartError::refused("no_node", format!("No node has kept anything in {place}"), hint)
        };
        self.require_not_moved(DATABASE, self.database.is_some(), "--database")?;
        if self.database.is_none() && !self.data.join(DATABASE).exists() {
            return Err(none(self.data.display().to_string()));
        }
        let store = self.open_rows().await?;
        if store.is_empty().await? { Err(none("that database".into())) } else { Ok(store) }
    }

    pub(crate) async fn open_rows(&self) -> Result<Store, StartError> {
        self.require_not_moved(DATABASE, self.database.is_some(), "--database")?;
        Ok(match &self.database {
            Some(url) => Store::postgres(url).await?,
            None => Store::sqlite(&self.data.join(DATABASE)).await?,
        })
    }

    /// The blobs of a node that has run. It makes no folder.
    pub(crate) async fn blobs(&self) -> Result<Container, StartError> {
        if self.bucket.is_none() && !self.data.join(BLOBS).exists() {
            let problem = format!("There are no blobs in {}", self.data.display());
            return Err(StartError::refused(
                "no_node",
                problem,
                "Give the --data or --blobs that `holdback serve` has",
            ));
        }
        self.open_blobs().await
    }

    pub(crate) async fn open_blobs(&self) -> Result<Container, StartError> {
        self.require_not_moved(BLOBS, self.bucket.is_some(), "--blobs")?;
        Ok(match self.bucket.clone() {
            Some(Bucket { url, variables }) => Container::bucket(url, variables).await?,
            None => Container::folder(&self.data.join(BLOBS))?,
        })
    }

    /// A node would take an empty place for a loss, and lead beside the nodes that use the new one.
    fn require_not_moved(&self, name: &str, is_elsewhere: bool, option: &str) -> Result<(), StartError> {
        if is_elsewhere || !self.data.join(name).with_added_extension(ELSEWHERE).exists() {
            return Ok(());
        }
        let problem = format!("This node keeps its {name} on a server, and not in {}", self.data.display());
        Err(StartError::refused("kept_elsewhere", problem, format!("Give its {option}")))
    }

    /// The names in the data folder that servers stand in for.
    fn elsewhere(&self) -> impl Iterator<Item = PathBuf> {
        let names = [self.database.as_ref().map(|_| DATABASE), self.bucket.as_ref().map(|_| BLOBS)];
        names.into_iter().flatten().map(|name| self.data.join(name))
    }

    pub(crate) fn uses_servers(&self) -> bool {
        self.elsewhere().next().is_some()
    }

    pub(crate) fn require_nothing_left_behind(&self) -> Result<(), StartError> {
        let Some(left) = self.elsewhere().find(|path| path.exists()) else { return Ok(()) };
        let problem = format!("{} would be left behind", left.display());
        Err(StartError::refused(
            "not_moved",
            problem,
            "Run `holdback node migrate` with the same options first",
        ))
    }

    pub(crate) fn note_servers(&self) -> io::Result<()> {
        self.elsewhere().try_for_each(|path| write_whole(&path.with_added_extension(ELSEWHERE), io::empty()))
    }
}

/// Makes a folder that only its owner can enter, and keeps other processes of ours out while the file is open.
///
/// The name is the one by which a node holds leases. A copy of the folder gets another, and so does a reboot.
pub fn take_folder(data: &Path) -> Result<(File, String), StartError> {
    make_private(data)?;
    let file = File::options().create(true).append(true).open(data.join("lock"))?;
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => return Err(StartError::InUse),
        Err(TryLockError::Error(error)) => return Err(error.into()),
    }
    let metadata = file.metadata()?;
    // A machine that was cloned from an image has the same file.
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    Ok((file, format!("{}-{}-{}.{}", boot.trim(), metadata.ino(), metadata.ctime(), metadata.ctime_nsec())))
}

/// For a folder that has been taken. What a process that was killed left there is not encrypted.
pub fn fresh_scratch(data: &Path) -> io::Result<PathBuf> {
    let scratch = data.join("scratch");
    let _ = fs::remove_dir_all(&scratch);
    make_private(&scratch).map(|()| scratch)
}

pub(crate) fn make_private(folder: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// The file is whole and on the disk, or as it was.
pub(crate) fn write_whole(path: &Path, mut content: impl io::Read) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    make_private(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    io::copy(&mut content, &mut file)?;
    file.flush()?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    File::open(folder)?.sync_all()
}
