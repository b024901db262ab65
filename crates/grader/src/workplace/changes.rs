//! Finds what an agent has changed, in the overlay's upper folder. The agent may be writing there meanwhile, so every
//! path is opened by the kernel below that folder, through no symlink, and without waiting.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use holdback_protocol::digest::Digest;
use holdback_protocol::evidence::{Entry, EntryKind};
use holdback_protocol::paths::is_within;
use rustix::fs::{Mode, OFlags, ResolveFlags};

use super::Shift;
use super::ignore::{Ignored, MARKS};
use crate::bench::{REPO, scratch_name};
use crate::fault::{During, Fault};
use crate::files::{self, Stamp};
use crate::git::Kind;
use crate::patch::{FILES_MAX, PATCH_BYTES_MAX, RESULT_BYTES_MAX, check_path};

const REMARKS_MAX: usize = 10;

/// A path of the workspace is no longer what it was at the last look.
pub struct FileChange {
    pub path: String,
    /// None if it is gone.
    pub now: Option<Entry>,
}

/// The paths that differ from what the agent was given, and what is at each.
pub(super) type Changed = BTreeMap<String, Option<Entry>>;

#[derive(Default)]
pub(super) struct Survey {
    pub changed: Changed,
    /// What was left out at the last look, and why.
    pub remarks: Vec<String>,
    /// Each file that was read. It has no entry if it is as it was given.
    known: HashMap<String, (Stamp, Option<Entry>)>,
    ignored: Ignored,
}

pub(super) struct Upper(File);

impl Upper {
    pub fn open(scratch: &Path) -> io::Result<Self> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        Ok(Self(rustix::fs::open(scratch.join(scratch_name(REPO)), flags, Mode::empty())?.into()))
    }

    fn find(&self, path: &str) -> io::Result<Found> {
        let handle = match path {
            "" => self.0.try_clone()?,
            _ => {
                let (flags, below) =
                    (OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, ResolveFlags::BENEATH);
                rustix::fs::openat2(&self.0, path, flags, Mode::empty(), below | ResolveFlags::NO_SYMLINKS)?
                    .into()
            }
        };
        Ok(Found { metadata: handle.metadata()?, handle })
    }

    pub fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        let mut content = Vec::new();
        self.find(path)?.content()?.read_to_end(&mut content).map(|_| content)
    }
}

/// One inode, whatever becomes of its name.
struct Found {
    handle: File,
    metadata: Metadata,
}

impl Found {
    fn place(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.handle.as_raw_fd()).into()
    }

    /// Of a file, up to the length that it had when found, or a symlink's target.
    fn content(&self) -> io::Result<Box<dyn Read>> {
        if self.metadata.is_symlink() {
            let target = rustix::fs::readlinkat(&self.handle, "", Vec::new())?;
            return Ok(Box::new(io::Cursor::new(target.into_bytes())));
        }
        // The agent may hold a lease on the file, and an open that waits would wait for that.
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(self.place(), flags, Mode::empty())?);
        Ok(Box::new(file.take(self.metadata.len())))
    }

    /// The folder was removed and made again, so nothing that was given shows through it.
    fn is_opaque(&self) -> bool {
        let mut value = [0; 1];
        rustix::fs::getxattr(self.place(), "user.overlay.opaque", &mut value[..]).is_ok() && value == *b"y"
    }
}

fn kind_of(metadata: &Metadata) -> Option<EntryKind> {
    match (metadata.is_file(), metadata.mode() & 0o100) {
        (true, 0) => Some(EntryKind::File),
        (true, _) => Some(EntryKind::Executable),
        (false, _) => metadata.is_symlink().then_some(EntryKind::Symlink),
    }
}

impl Shift<'_> {
    /// What has changed since the last look. `scratch` is that of the running plan.
    pub fn look(&mut self, scratch: &Path) -> Result<Vec<FileChange>, Fault> {
        self.look_at(&Upper::open(scratch).during("see what the agent wrote")?, false)
    }

    pub(super) fn look_at(&mut self, upper: &Upper, is_over: bool) -> Result<Vec<FileChange>, Fault> {
        let mut before = std::mem::take(&mut self.survey);
        if is_over {
            // Two writes within one tick of the kernel's clock leave the same stamp.
            before.known.clear();
        }
        let now = Survey { ignored: std::mem::take(&mut before.ignored), ..Survey::default() };
        let room = RESULT_BYTES_MAX as u64;
        let mut walk = Walk { shift: self, upper, is_over, before: &before, now, room, pending: Vec::new() };
        walk.visit("", false)?;
        while let Some((folder, is_ignored)) = walk.pending.pop() {
            walk.list(&folder, is_ignored)?;
        }
        self.survey = walk.now;

        let now = &self.survey.changed;
        let fresh = now.iter().filter(|(path, entry)| before.changed.get(*path) != Some(entry));
        let undone = before.changed.keys().filter(|path| !now.contains_key(*path));
        let fresh = fresh.map(|(path, entry)| (path, entry.clone()));
        let all = fresh.chain(undone.map(|path| (path, self.given_entry(path))));
        Ok(all.map(|(path, now)| FileChange { path: path.clone(), now }).collect())
    }

    fn given_entry(&self, path: &str) -> Option<Entry> {
        let (place, metadata) = self.given.locate(Path::new(path))?;
        let kind = kind_of(&metadata)?;
        let content = match kind {
            EntryKind::Symlink => Digest::of(&fs::read_link(place).ok()?.into_os_string().into_vec()),
            _ => File::open(place).and_then(files::digest_of).ok()?,
        };
        Some(Entry { kind, content })
    }

    /// The files at or below `path` that the agent was given, but for what set-up made.
    fn given_files(&self, path: &str) -> Result<BTreeSet<String>, Fault> {
        let (project, mut given) = (self.place.project, BTreeSet::new());
        let mut add = |path: &str, kind| {
            given.extend((!matches!(kind, Kind::Folder | Kind::Submodule)).then(|| path.to_owned()));
            true
        };
        project.tree.node(path)?.map(|node| add(path, node.kind));
        project.tree.all_below(path, &mut |path, node| add(path, node.kind))?;
        for (changed, difference) in self.from.differences.iter().filter(|(it, _)| is_within(it, path)) {
            match difference.after {
                Some(_) => given.insert(changed.clone()),
                None => given.remove(changed),
            };
        }
        let tests = project.visible_bundle().into_iter().flat_map(|bundle| &bundle.paths);
        given.extend(tests.filter(|test| is_within(test, path)).cloned());
        Ok(given)
    }

    /// Whether the base or the earlier work has something at or below `path`, which no rule can then ignore.
    fn is_tracked(&self, path: &str) -> Result<bool, Fault> {
        let (earlier, folder) = (&self.from.differences, format!("{path}/"));
        Ok(earlier.contains_key(path)
            || earlier.range(folder.clone()..).next().is_some_and(|(below, _)| below.starts_with(&folder))
            || self.place.project.tree.node(path)?.is_some())
    }
}

struct Walk<'a> {
    shift: &'a Shift<'a>,
    upper: &'a Upper,
    /// The agent is gone, so nothing changes any more.
    is_over: bool,
    before: &'a Survey,
    now: Survey,
    /// The bytes that may still be read. Holes and hard links cost the agent nothing.
    room: u64,
    /// Folders to list, each with whether what is new in it is ignored.
    pending: Vec<(String, bool)>,
}

impl Walk<'_> {
    fn list(&mut self, folder: &str, is_ignored: bool) -> Result<(), Fault> {
        let listing = self.upper.find(folder).and_then(|found| fs::read_dir(found.place()));
        let Some(entries) = self.readable(folder, listing)? else { return Ok(()) };
        for entry in entries.flatten() {
            let name = entry.file_name();
            let path = Path::new(folder).join(&name).to_string_lossy().into_owned();
            match (name.to_str().ok_or(format!("`{path}` is not UTF-8")), check_path(&path)) {
                (Ok(".git"), _) => {}
                (Ok(_), Ok(())) => self.visit(&path, is_ignored)?,
                _ if is_ignored => {}
                (Err(problem), _) | (_, Err(problem)) => self.remark(problem),
            }
        }
        Ok(())
    }

    fn visit(&mut self, path: &str, is_below_ignored: bool) -> Result<(), Fault> {
        let mut found = self.upper.find(path);
        if self.is_over {
            found = found.and_then(|found| files::open_up(&found.place(), &found.metadata).map(|()| found));
        }
        let Some(found) = self.readable(path, found)? else { return Ok(()) };
        let (shift, is_folder) = (self.shift, found.metadata.is_dir());
        let given = shift.given.locate(Path::new(path)).map(|(_, metadata)| metadata.is_dir());
        if given.is_some_and(|was_folder| !was_folder || !is_folder || found.is_opaque()) {
            // Whatever of it is there again is found as the walk goes on.
            self.now.changed.extend(shift.given_files(path)?.into_iter().map(|gone| (gone, None)));
        }
        let is_tracked = shift.is_tracked(path)?;
        let is_marked = || MARKS.iter().any(|mark| self.upper.find(&format!("{path}/{mark}")).is_ok());
        let is_ignored = !path.is_empty()
            && (is_below_ignored
                || shift.place.toolchain.installed.contains(path)
                || (is_folder && !is_tracked && is_marked())
                || self.now.ignored.covers(shift.place.project, path, is_folder));
        if is_ignored && !is_tracked {
            return Ok(());
        } else if is_folder {
            let node = shift.place.project.tree.node(path)?;
            match node.is_some_and(|node| node.kind == Kind::Submodule) {
                true => self.remark(format!("`{path}` is a submodule")),
                false if !is_tracked && self.pending.len() >= FILES_MAX => {
                    self.remark(format!("`{path}` is beyond {FILES_MAX} new folders"));
                }
                false => self.pending.push((path.into(), is_ignored)),
            }
        } else if let Some(kind) = kind_of(&found.metadata) {
            self.file(path, &found, kind, is_tracked)?;
        }
        Ok(())
    }

    fn file(&mut self, path: &str, found: &Found, kind: EntryKind, is_tracked: bool) -> Result<(), Fault> {
        let metadata = &found.metadata;
        let excess = if metadata.len() > PATCH_BYTES_MAX as u64 {
            Some(format!("is larger than {} MiB", PATCH_BYTES_MAX >> 20))
        } else if metadata.len() > self.room {
            Some(format!("would take the changed files beyond {} MiB", RESULT_BYTES_MAX >> 20))
        } else {
            (!is_tracked && self.now.known.len() >= FILES_MAX)
                .then(|| format!("is beyond {FILES_MAX} changed files"))
        };
        self.now.changed.remove(path);
        if let Some(excess) = excess {
            self.remark(format!("`{path}` {excess}"));
            return Ok(());
        }
        self.room -= metadata.len();
        let stamp = files::stamp(metadata);
        let entry = match self.before.known.get(path).filter(|(then, _)| *then == stamp) {
            Some((_, entry)) => entry.clone(),
            None => match self.readable(path, found.content().and_then(files::digest_of))? {
                Some(content) => Some(Entry { kind, content })
                    .filter(|it| Some(it) != self.shift.given_entry(path).as_ref()),
                None => return Ok(()),
            },
        };
        self.now.changed.extend(entry.clone().map(|entry| (path.to_owned(), Some(entry))));
        self.now.known.insert(path.into(), (stamp, entry));
        Ok(())
    }

    /// While the agent runs, what cannot be read counts as it did at the last look.
    fn readable<T>(&mut self, path: &str, result: io::Result<T>) -> Result<Option<T>, Fault> {
        if self.is_over || result.is_ok() {
            return result.map(Some).during(format_args!("read the agent's `{path}`"));
        }
        let from_here =
            self.before.changed.range(path.to_owned()..).take_while(|(it, _)| it.starts_with(path));
        let earlier = from_here.filter(|(it, _)| path.is_empty() || is_within(it, path));
        self.now.changed.extend(earlier.map(|(path, entry)| (path.clone(), entry.clone())));
        Ok(None)
    }

    fn remark(&mut self, problem: String) {
        if self.now.remarks.len() < REMARKS_MAX {
            self.now.remarks.push(problem);
        }
    }
}
