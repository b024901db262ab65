//! The folder of checked-out bases, layers and pins that runs share. It is bounded, and safe for any number
//! of processes.
//!
//! An entry is built aside and renamed into place, so it is whole or absent. Its users hold a shared lock;
//! eviction needs the exclusive one, so it never takes an entry that is in use.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use holdback_protocol::digest::Digest;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::fault::{During, Fault};
use crate::files;

/// A later layout gets a new folder, and nothing here is lost by deleting it.
const LAYOUT: &str = "v1";
const MEBIBYTES_BY_DEFAULT: u64 = 10 << 10;
/// Counted for every entry, which bounds their number too.
const ENTRY_BYTES_MIN: u64 = 1 << 20;
/// Long after the kernel has written a file out. Waiting for that on first use would double its time.
const ON_DISK_AFTER: Duration = Duration::from_secs(300);

#[derive(Clone, Debug)]
pub(crate) struct Cache {
    root: PathBuf,
    bytes_max: u64,
}

/// A cached folder, which stays until this is dropped.
#[derive(Debug)]
pub(crate) struct Entry {
    pub folder: PathBuf,
    _lock: File,
}

/// A private folder, removed on drop, or by the next run if this one is killed.
pub(crate) struct Temporary {
    folder: TempDir,
    _lock: File,
}

impl Temporary {
    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

#[derive(Serialize, Deserialize)]
struct Label {
    bytes: u64,
    /// Until the entry is known to be on disk, the boot that wrote it: a power cut may have emptied its files.
    boot: Option<String>,
}

impl Cache {
    /// The cache that `HOLDBACK_CACHE` and `HOLDBACK_CACHE_MIB` name, or the user's usual one.
    pub fn open() -> Result<Self, Fault> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let home = variable("HOLDBACK_CACHE")
            .map(PathBuf::from)
            .or_else(|| Some(Path::new(&variable("XDG_CACHE_HOME")?).join("holdback")))
            .or_else(|| Some(std::env::home_dir()?.join(".cache/holdback")))
            .ok_or_else(|| {
                Fault::new("machine_failed", "There is no home folder", "Set HOLDBACK_CACHE to a folder")
            })?;
        let mebibytes = variable("HOLDBACK_CACHE_MIB")
            .map_or(Some(MEBIBYTES_BY_DEFAULT), |typed| typed.to_str()?.trim().parse().ok());
        let mebibytes = mebibytes.ok_or_else(|| {
            Fault::new(
                "machine_failed",
                "HOLDBACK_CACHE_MIB is not a whole number",
                "Set it to 10240 for 10 GiB",
            )
        })?;
        Self::at(&home, mebibytes.saturating_mul(1 << 20))
    }

    fn at(home: &Path, bytes_max: u64) -> Result<Self, Fault> {
        // One per account, so that a run under sudo leaves nothing in a user's way.
        let root = home.join(format!("{LAYOUT}-{}", rustix::process::geteuid().as_raw()));
        let make = || {
            fs::create_dir_all(home)?;
            for part in ["entries", "locks", "temporary"] {
                DirBuilder::new().recursive(true).mode(0o700).create(root.join(part))?;
            }
            if fs::metadata(&root)?.uid() != rustix::process::geteuid().as_raw() {
                return Err(io::Error::other("it belongs to another account"));
            }
            root.canonicalize()
        };
        let cache =
            Self { root: make().during(format_args!("use the cache at {}", root.display()))?, bytes_max };
        for left in cache.abandoned().unwrap_or_default() {
            let _ = fs::remove_dir_all(left);
        }
        Ok(cache)
    }

    /// The folders of killed runs. They may hold a stranger's work.
    fn abandoned(&self) -> io::Result<Vec<PathBuf>> {
        let parent = File::open(self.root.join("temporary"))?;
        parent.lock()?;
        let folders = fs::read_dir(self.root.join("temporary"))?.flatten().map(|entry| entry.path());
        Ok(folders.filter(|path| File::open(path).is_ok_and(|folder| folder.try_lock().is_ok())).collect())
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn temporary(&self) -> Result<Temporary, Fault> {
        let make = || {
            // Until the new folder has its own lock, this one keeps it from looking abandoned.
            let parent = File::open(self.root.join("temporary"))?;
            parent.lock_shared()?;
            let folder = TempDir::new_in(self.root.join("temporary"))?;
            let lock = File::open(folder.path())?;
            lock.lock().map(|()| Temporary { folder, _lock: lock })
        };
        make().during("make a temporary folder")
    }

    /// The entry for `key`. If there is none, `build` fills an empty folder while other processes wait.
    pub fn entry(
        &self,
        kind: &str,
        key: &impl Serialize,
        build: impl FnOnce(&Path) -> Result<(), Fault>,
    ) -> Result<Entry, Fault> {
        let name = format!("{kind}-{}", &Digest::of_json(key).hex()[..40]);
        let lock = self.lock(&name, File::lock_shared).during("lock the cache")?;
        let _ = lock.set_modified(SystemTime::now());
        let place = self.root.join("entries").join(&name);
        if !is_sound(&place) {
            let _building = self.lock(&format!("{name}.build"), File::lock).during("lock the cache")?;
            if !is_sound(&place) {
                let draft = self.temporary()?;
                let content = draft.path().join("entry/content");
                fs::create_dir_all(&content).during("add to the cache")?;
                build(&content)?;
                let publish = || {
                    let label = Label { bytes: files::disk_bytes(&content)?, boot: Some(boot_id()) };
                    files::write_json(&draft.path().join("entry/label"), &label)?;
                    let _ = fs::rename(&place, draft.path().join("unsound"));
                    fs::rename(draft.path().join("entry"), &place)
                };
                publish().during("add to the cache")?;
                self.trim();
            }
        }
        Ok(Entry { folder: place.join("content"), _lock: lock })
    }

    /// Eviction deletes lock files, so a lock counts only if its file still has the name.
    fn lock(&self, name: &str, take: impl Fn(&File) -> io::Result<()>) -> io::Result<File> {
        let path = self.root.join("locks").join(name);
        loop {
            let file = File::options().create(true).append(true).open(&path)?;
            take(&file)?;
            if fs::metadata(&path).ok().map(|named| named.ino()) == Some(file.metadata()?.ino()) {
                return Ok(file);
            }
        }
    }

    /// Evicts the entries that were used longest ago, down to the bound.
    fn trim(&self) {
        let listing = |part| fs::read_dir(self.root.join(part)).into_iter().flatten().flatten();
        let mut entries: Vec<(Option<SystemTime>, String, Option<u64>)> = listing("locks")
            .map(|lock| {
                (lock.metadata().and_then(|it| it.modified()).ok(), lock.file_name().display().to_string())
            })
            .filter(|(_, name)| !name.ends_with(".build"))
            .map(|(used, name)| {
                let bytes =
                    label(&self.root.join("entries").join(&name)).map(|it| it.bytes.max(ENTRY_BYTES_MIN));
                (used, name, bytes)
            })
            .collect();
        entries.sort();
        let mut total: u64 = entries.iter().filter_map(|(.., bytes)| *bytes).sum();
        for (_, name, bytes) in entries {
            if (total > self.bytes_max || bytes.is_none()) && self.evict(&name).is_ok() {
                total -= bytes.unwrap_or(0);
            }
        }
    }

    fn evict(&self, name: &str) -> io::Result<()> {
        let _unused = self.lock(name, |file| Ok(file.try_lock()?))?;
        let bin = self.temporary().map_err(io::Error::other)?;
        let _ = fs::rename(self.root.join("entries").join(name), bin.path().join(name));
        let _ = fs::remove_file(self.root.join("locks").join(format!("{name}.build")));
        fs::remove_file(self.root.join("locks").join(name))
    }
}

fn label(entry: &Path) -> Option<Label> {
    files::read_json(&entry.join("label")).ok()
}

fn is_sound(entry: &Path) -> bool {
    let Some(label) = label(entry) else { return false };
    let Some(boot) = &label.boot else { return true };
    if *boot == boot_id() && age(&entry.join("label")) > ON_DISK_AFTER {
        let settled = serde_json::to_vec(&Label { boot: None, ..label }).unwrap_or_default();
        let _ = replace(&entry.join("label"), &settled);
    }
    *boot == boot_id()
}

/// Rewrites a file so that readers see the old content or the new.
pub(crate) fn replace(file: &Path, content: &[u8]) -> io::Result<()> {
    let draft = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file))?;
    fs::write(&draft, content)?;
    draft.persist(file).map(drop).map_err(|failure| failure.error)
}

fn age(path: &Path) -> Duration {
    fs::metadata(path)
        .and_then(|it| it.modified())
        .ok()
        .and_then(|time| time.elapsed().ok())
        .unwrap_or_default()
}

fn boot_id() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    fn fill(folder: &Path) -> Result<(), Fault> {
        fs::write(folder.join("file"), "whole").during("fill")
    }

    #[test]
    fn many_users_at_once_build_an_entry_once() {
        let home = TempDir::new().unwrap();
        let (cache, builds) = (Cache::at(home.path(), u64::MAX).unwrap(), AtomicUsize::new(0));
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    let count =
                        |folder: &Path| fill(folder).map(|()| _ = builds.fetch_add(1, Ordering::SeqCst));
                    let entry = cache.entry("kind", &1, count).unwrap();
                    assert_eq!(fs::read(entry.folder.join("file")).unwrap(), b"whole");
                });
            }
        });
        assert_eq!(builds.into_inner(), 1);
    }

    #[test]
    fn the_bound_holds_and_spares_entries_in_use() {
        let home = TempDir::new().unwrap();
        let cache = Cache::at(home.path(), 3 * ENTRY_BYTES_MIN).unwrap();
        let held = cache.entry("kind", &0, fill).unwrap();
        let dropped: Vec<PathBuf> =
            (1..10).map(|key| cache.entry("kind", &key, fill).unwrap().folder).collect();
        assert!(held.folder.exists() && dropped[8].exists() && !dropped[0].exists());
        assert_eq!(fs::read_dir(cache.root.join("entries")).unwrap().count(), 3);
    }

    #[test]
    fn a_failed_build_or_an_entry_from_before_a_power_cut_is_built_again() {
        let home = TempDir::new().unwrap();
        let cache = Cache::at(home.path(), u64::MAX).unwrap();
        assert!(cache.entry("kind", &1, |_| Err(Fault::new("machine_failed", "", ""))).is_err());
        let folder = cache.entry("kind", &1, fill).unwrap().folder;
        fs::write(folder.join("file"), "").unwrap();
        fs::write(folder.with_file_name("label"), r#"{"bytes":1,"boot":"earlier"}"#).unwrap();
        assert_eq!(fs::read(cache.entry("kind", &1, fill).unwrap().folder.join("file")).unwrap(), b"whole");
    }
}
