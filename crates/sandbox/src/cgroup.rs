//! A hard memory limit for one run, where the machine lets us make a cgroup.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use holdback_protocol::evidence::Bound;

const PREFIX: &str = "holdback-";
/// Longer than any run may last, so that a sweep never takes a living grader's group.
const ABANDONED_AFTER: Duration = Duration::from_secs(7 * 3600);

/// The file names of one version of the interface.
struct Dialect {
    name: &'static str,
    limit: &'static str,
    entrance: &'static str,
    kills: &'static str,
}

/// Writing `tasks` moves one thread and takes no global lock, which saves about 10 ms.
const V1: Dialect = Dialect {
    name: "cgroup v1",
    limit: "memory.limit_in_bytes",
    entrance: "tasks",
    kills: "memory.oom_control",
};
const V2: Dialect =
    Dialect { name: "cgroup v2", limit: "memory.max", entrance: "cgroup.procs", kills: "memory.events" };

pub(crate) struct MemoryGroup {
    folder: PathBuf,
    dialect: &'static Dialect,
}

impl MemoryGroup {
    pub fn create(limit_bytes: u64) -> Option<Self> {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let (parent, dialect) = parent()?;
        sweep(&parent);
        let folder =
            parent.join(format!("{PREFIX}{}-{}", std::process::id(), MADE.fetch_add(1, Ordering::Relaxed)));
        fs::create_dir(&folder).ok()?;
        let group = Self { folder, dialect };
        fs::write(group.folder.join(dialect.limit), limit_bytes.to_string()).ok()?;
        // Each exists in one version only, and only where swap is accounted.
        let _ = fs::write(group.folder.join("memory.memsw.limit_in_bytes"), limit_bytes.to_string());
        let _ = fs::write(group.folder.join("memory.swap.max"), "0");
        Some(group)
    }

    pub fn entrance(&self) -> PathBuf {
        self.folder.join(self.dialect.entrance)
    }

    /// The limit as the kernel holds it.
    pub fn bound(&self) -> Option<Bound> {
        Some(Bound {
            limit: self.read(self.dialect.limit).trim().parse().ok()?,
            by: self.dialect.name.into(),
        })
    }

    /// How the kernel came to kill a process of the run, if it did.
    pub fn shortage(&self) -> Option<Shortage> {
        let kills = self.read(self.dialect.kills);
        let count = |key: &str| -> u64 {
            kills.lines().find_map(|line| line.strip_prefix(key)?.trim().parse().ok()).unwrap_or(0)
        };
        let v1_refusals = ["memory.failcnt", "memory.memsw.failcnt"].map(|file| self.read(file));
        let reached_limit =
            count("oom ") > 0 || v1_refusals.iter().any(|text| !matches!(text.trim(), "" | "0"));
        (count("oom_kill ") > 0).then_some(if reached_limit { Shortage::OwnLimit } else { Shortage::Host })
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.folder.join(file)).unwrap_or_default()
    }
}

pub(crate) enum Shortage {
    OwnLimit,
    Host,
}

impl Drop for MemoryGroup {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.folder);
    }
}

/// Where to make groups: below our own in v1; in v2, below the nearest ancestor that hands out memory and
/// is ours to write, since a group that holds processes cannot also have limited children.
fn parent() -> Option<(PathBuf, &'static Dialect)> {
    let memberships = fs::read_to_string("/proc/self/cgroup").ok()?;
    let own = |controller: &str| {
        memberships.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            controllers.split(',').any(|name| name == controller).then(|| path.trim_start_matches('/'))
        })
    };
    if let Some(path) = own("memory") {
        let root = Path::new("/sys/fs/cgroup/memory");
        return Some((Some(root.join(path)).filter(|own| own.exists()).unwrap_or(root.into()), &V1));
    }
    let own = Path::new("/sys/fs/cgroup").join(own("")?);
    let delegated = |folder: &&Path| {
        fs::read_to_string(folder.join("cgroup.subtree_control")).is_ok_and(|names| names.contains("memory"))
            && rustix::fs::access(folder.join(V2.entrance), rustix::fs::Access::WRITE_OK).is_ok()
    };
    own.ancestors().find(delegated).map(|folder| (folder.to_owned(), &V2))
}

/// Removes the empty groups of graders that were killed.
fn sweep(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if entry.file_name().to_string_lossy().starts_with(PREFIX) && age() > Some(ABANDONED_AFTER) {
            let _ = fs::remove_dir(entry.path());
        }
    }
}
