//! Copies a node's storage: to a backup, from one, or from its data folder to a database and a bucket.
//!
//! A backup is a folder with `rows.db`, which is SQLite whatever the node uses, the blobs as they are encrypted, the
//! embedded chain if there is one, and `backup.json`, which is written last. It holds no key.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use holdback_jobs::{Roster, system_time};
use holdback_store::{Container, Error, Inventory, Store};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::storage::{BLOBS, DATABASE, DEPLOYMENT, JOURNAL, make_private, write_whole};
use crate::{StartError, Storage, fresh_scratch, take_folder};

const VERSION: u32 = 1;
const MANIFEST: &str = "backup.json";
const ROWS: &str = "rows.db";
const MANIFEST_BYTES_MAX: u64 = 64 << 10;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Copied {
    pub rows: u64,
    pub blobs: u64,
    pub blob_bytes: u64,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    version: u32,
    /// In Unix seconds.
    made_at: u64,
    #[serde(flatten)]
    copied: Copied,
    blob_checksum: String,
    /// The SHA-256 of each other file.
    files: BTreeMap<String, String>,
}

impl Copied {
    fn of(rows: u64, blobs: Inventory) -> Self {
        Self { rows, blobs: blobs.objects, blob_bytes: blobs.bytes }
    }
}

impl Storage {
    /// Nodes may go on running. The rows come first, so the chain and the blobs have all that they name.
    pub async fn back_up(&self, folder: &Path) -> Result<Copied, StartError> {
        let (store, container) = (self.rows().await?, self.blobs().await?);
        if folder.read_dir().map_or(folder.exists(), |mut entries| entries.next().is_some()) {
            let problem = format!("{} is not an empty folder", folder.display());
            return Err(StartError::refused("backup_exists", problem, "Give a new folder for each backup"));
        }
        make_private(folder)?;
        let copied = self.fill(folder, store, container).await;
        if copied.is_err() {
            // It was empty, and the same command can now be given again.
            for path in folder.read_dir()?.flatten().map(|entry| entry.path()) {
                let _ = fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path));
            }
        }
        copied
    }

    async fn fill(&self, folder: &Path, store: Store, container: Container) -> Result<Copied, StartError> {
        let (made_at, copy) = (system_time(), Store::sqlite(&folder.join(ROWS)).await?);
        let rows = store.copy_into(&copy).await?;
        copy.close().await;
        let mut files = BTreeMap::from([(ROWS.to_owned(), digest_of(&folder.join(ROWS))?)]);
        for name in [DEPLOYMENT, JOURNAL].into_iter().filter(|name| self.data.join(name).exists()) {
            write_whole(&folder.join(name), File::open(self.data.join(name))?)?;
            files.insert(name.into(), digest_of(&folder.join(name))?);
        }
        let blobs = container.scan(Some(&Container::folder(&folder.join(BLOBS))?)).await?;
        if blobs.objects == 0 {
            let problem = format!("There are no blobs in {container}, so this would be no backup");
            return Err(StartError::refused(
                "no_node",
                problem,
                "Give the --blobs that `holdback serve` has",
            ));
        }
        let (copied, blob_checksum) = (Copied::of(rows, blobs), hex::encode(blobs.checksum));
        let manifest = Manifest { version: VERSION, made_at, copied, blob_checksum, files };
        write_whole(
            &folder.join(MANIFEST),
            &serde_json::to_vec_pretty(&manifest).map_err(io::Error::from)?[..],
        )?;
        Ok(copied)
    }

    /// Checks the whole backup first. It replaces nothing: the database must be empty, and newer blobs and a newer chain stay.
    pub async fn restore(&self, folder: &Path) -> Result<Copied, StartError> {
        let manifest = checked_manifest(folder).await?;
        let (_lock, store) = (take_folder(&self.data)?, self.open_rows().await?);
        require_empty(&store).await?;
        let blobs = Container::folder(&folder.join(BLOBS))?.scan(Some(&self.open_blobs().await?)).await?;
        for name in [JOURNAL, DEPLOYMENT].into_iter().filter(|name| manifest.files.contains_key(*name)) {
            if !self.data.join(name).exists() {
                write_whole(&self.data.join(name), File::open(folder.join(name))?)?;
            }
        }
        // Opening it may migrate it, and the backup may lie where nothing can be written.
        let scratch = tempfile::tempdir_in(fresh_scratch(&self.data)?)?;
        write_whole(&scratch.path().join(ROWS), File::open(folder.join(ROWS))?)?;
        let source = Store::sqlite(&scratch.path().join(ROWS)).await?;
        // A grader that the backup admits may have been dismissed since.
        Roster::change(&source, |roster| roster.workers.clear()).await?;
        let rows = source.copy_into(&store).await?;
        self.note_servers()?;
        store.close().await;
        Ok(Copied::of(rows, blobs))
    }

    /// Moves what the data folder holds to whichever of the database and the bucket is given. The old is renamed.
    pub async fn migrate(&self) -> Result<Copied, StartError> {
        let has = |name| self.data.join(name).exists();
        let (moves_rows, moves_blobs) =
            (self.database.is_some() && has(DATABASE), self.bucket.is_some() && has(BLOBS));
        if !moves_rows && !moves_blobs {
            let problem = format!("{} holds nothing to move there", self.data.display());
            return Err(StartError::refused(
                "nothing_to_move",
                problem,
                "Give the node's --data, and --database or --blobs",
            ));
        }
        let (_lock, folder) = (take_folder(&self.data)?, Self { data: self.data.clone(), ..Self::default() });
        let retire =
            |name| fs::rename(self.data.join(name), self.data.join(name).with_added_extension("moved"));
        let (mut copied, mut stores) = (Copied::default(), None);
        if moves_rows {
            require_empty(&stores.insert((folder.rows().await?, self.open_rows().await?)).1).await?;
        }
        if moves_blobs {
            copied = Copied::of(0, folder.blobs().await?.scan(Some(&self.open_blobs().await?)).await?);
        }
        if let Some((old, new)) = stores {
            copied.rows = old.copy_into(&new).await?;
            old.close().await;
            retire(DATABASE)?;
        }
        moves_blobs.then(|| retire(BLOBS)).transpose()?;
        self.note_servers()?;
        Ok(copied)
    }
}

async fn require_empty(store: &Store) -> Result<(), StartError> {
    let hint = "Give a new data folder or an empty database. Nothing was changed";
    store
        .is_empty()
        .await?
        .then_some(())
        .ok_or_else(|| StartError::refused("not_empty", Error::NotEmpty.to_string(), hint))
}

async fn checked_manifest(folder: &Path) -> Result<Manifest, StartError> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let refuse = |problem: &str, hint| {
        StartError::refused("backup_invalid", format!("{} {problem}", folder.display()), hint)
    };
    let damaged = |what: &str| {
        refuse(&format!("is damaged: {what} not as written"), "Use another backup. Nothing was changed")
    };
    let mut text = Vec::new();
    let read =
        File::open(folder.join(MANIFEST)).and_then(|it| it.take(MANIFEST_BYTES_MAX).read_to_end(&mut text));
    read.map_err(|error| {
        refuse(
            &format!("is no whole backup ({MANIFEST}: {error})"),
            "Give a folder that `holdback node backup` has finished",
        )
    })?;
    let text = holdback_protocol::text::to_utf8_bytes(&text);
    if serde_json::from_slice(&text).is_ok_and(|it: Versioned| it.version > VERSION) {
        return Err(refuse("was made by a newer Holdback", "Restore it with that version"));
    }
    let manifest: Manifest = serde_json::from_slice(&text).map_err(|_| damaged("backup.json is"))?;
    for name in [ROWS, DEPLOYMENT, JOURNAL] {
        let written = manifest.files.get(name);
        if digest_of(&folder.join(name)).ok().as_ref() != written || (name == ROWS && written.is_none()) {
            return Err(damaged(&format!("{name} is")));
        }
    }
    let blobs = folder.join(BLOBS);
    if !blobs.is_dir()
        || hex::encode(Container::folder(&blobs)?.scan(None).await?.checksum) != manifest.blob_checksum
    {
        return Err(damaged("its blobs are"));
    }
    Ok(manifest)
}

fn digest_of(path: &Path) -> io::Result<String> {
    let (mut file, mut hash, mut buffer) = (File::open(path)?, Sha256::new(), vec![0; 64 << 10]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hex::encode(hash.finalize())),
            count => hash.update(&buffer[..count]),
        }
    }
}
