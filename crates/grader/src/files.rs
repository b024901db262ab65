//! Walking, writing, copying and hashing folders without ever following a symlink.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use holdback_protocol::digest::Digest;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest as _, Sha256};

/// As many symlinks as the kernel follows for one path.
pub(crate) const LINK_HOPS_MAX: usize = 40;

/// Calls `visit` with each entry below `root`, by relative path, parents first. It returns whether to descend.
pub(crate) fn walk(
    root: &Path,
    visit: &mut dyn FnMut(&Path, &Metadata) -> io::Result<bool>,
) -> io::Result<()> {
    let mut pending = vec![PathBuf::new()];
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(root.join(&folder))? {
            let entry = entry?;
            let (path, metadata) = (folder.join(entry.file_name()), entry.metadata()?);
            if visit(&path, &metadata)? && metadata.is_dir() {
                pending.push(path);
            }
        }
    }
    Ok(())
}

/// [`walk`] for what a run wrote. The run may have taken away permissions, and we give them back on the way.
pub(crate) fn walk_written(
    root: &Path,
    visit: &mut dyn FnMut(&Path, &Metadata) -> io::Result<bool>,
) -> io::Result<()> {
    open_up(root, &fs::metadata(root)?)?;
    walk(root, &mut |path, metadata| open_up(&root.join(path), metadata).and_then(|()| visit(path, metadata)))
}

/// Gives back the permissions that reading needs.
pub(crate) fn open_up(place: &Path, metadata: &Metadata) -> io::Result<()> {
    let needed = if metadata.is_dir() { 0o500 } else { 0o400 };
    if metadata.is_symlink() || metadata.mode() & needed == needed {
        return Ok(());
    }
    fs::set_permissions(place, Permissions::from_mode(metadata.mode() | needed))
}

/// Fails if copying what a run wrote would take over twice its disk limit. Holes and hard links cost the run nothing.
pub(crate) fn check_length(written: &Path, disk_bytes: u64) -> io::Result<()> {
    let mut room = disk_bytes.saturating_mul(2);
    walk_written(written, &mut |_, metadata| {
        let too_long =
            || io::Error::other("with holes and hard links filled in, it is over twice `limits.disk`");
        room = room.checked_sub(if metadata.is_file() { metadata.len() } else { 0 }).ok_or_else(too_long)?;
        Ok(true)
    })
}

/// What is at `path` below `root`, unless a symlink or a file stands in the way.
pub(crate) fn inspect(root: &Path, path: &Path) -> Option<Metadata> {
    let mut place = root.to_owned();
    let mut found = fs::metadata(root).ok()?;
    for part in path.components() {
        let std::path::Component::Normal(name) = part else { return None };
        place.push(name);
        found = found.is_dir().then(|| fs::symlink_metadata(&place).ok())??;
    }
    Some(found)
}

pub(crate) fn write(
    root: &Path,
    path: impl AsRef<Path>,
    content: &[u8],
    is_executable: bool,
) -> io::Result<()> {
    let place = with_parent(root.join(path))?;
    fs::write(&place, content)?;
    fs::set_permissions(place, Permissions::from_mode(if is_executable { 0o755 } else { 0o644 }))
}

pub(crate) fn write_json(file: &Path, value: &impl Serialize) -> io::Result<()> {
    fs::write(file, serde_json::to_vec(value)?)
}

pub(crate) fn read_json<T: DeserializeOwned>(file: &Path) -> io::Result<T> {
    Ok(serde_json::from_slice(&fs::read(file)?)?)
}

pub(crate) fn with_parent(place: PathBuf) -> io::Result<PathBuf> {
    place.parent().map_or(Ok(()), fs::create_dir_all)?;
    Ok(place)
}

/// Copies the files, folders and symlinks that `keep` accepts, with their times, which build tools go by.
pub(crate) fn copy(from: &Path, to: &Path, keep: &dyn Fn(&Path) -> bool) -> io::Result<()> {
    fs::create_dir_all(to)?;
    walk(from, &mut |path, metadata| {
        let (source, target) = (from.join(path), to.join(path));
        if !keep(path) {
            return Ok(false);
        } else if metadata.is_dir() {
            fs::create_dir_all(target)?;
        } else if metadata.is_symlink() {
            std::os::unix::fs::symlink(fs::read_link(source)?, target)?;
        } else if metadata.is_file() {
            let mut copy = File::create(target)?;
            io::copy(&mut File::open(source)?, &mut copy)?;
            copy.set_permissions(Permissions::from_mode(plain_mode(metadata)))?;
            copy.set_modified(metadata.modified()?)?;
        }
        Ok(true)
    })
}

/// The only modes that git would check out.
pub(crate) fn plain_mode(metadata: &Metadata) -> u32 {
    if metadata.is_dir() || metadata.mode() & 0o100 != 0 { 0o755 } else { 0o644 }
}

/// Makes a folder fit to be a sandbox's layer: the sandbox's account owns it, and no umask shows in it.
pub(crate) fn adopt(root: &Path) -> io::Result<()> {
    let account = holdback_sandbox::separate_account();
    let take = |place: &Path, metadata: &Metadata| {
        if (metadata.is_dir() || metadata.is_file()) && metadata.mode() & 0o7777 != plain_mode(metadata) {
            fs::set_permissions(place, Permissions::from_mode(plain_mode(metadata)))?;
        }
        account.map_or(Ok(()), |id| std::os::unix::fs::lchown(place, Some(id), Some(id)))
    };
    take(root, &fs::metadata(root)?)?;
    walk(root, &mut |path, metadata| take(&root.join(path), metadata).map(|()| true))
}

/// A file's inode, size and time of last change, which no unprivileged process can set back.
pub(crate) type Stamp = (u64, u64, i64, i64);

pub(crate) fn stamp(metadata: &Metadata) -> Stamp {
    (metadata.ino(), metadata.len(), metadata.ctime(), metadata.ctime_nsec())
}

pub(crate) fn disk_bytes(root: &Path) -> io::Result<u64> {
    let mut bytes = 0;
    walk(root, &mut |_, metadata| {
        bytes += metadata.blocks() * 512;
        Ok(true)
    })?;
    Ok(bytes)
}

/// A digest of the names, kinds and contents of the files and symlinks that `keep` accepts, and their paths.
pub(crate) fn fingerprint(root: &Path, keep: &dyn Fn(&Path) -> bool) -> io::Result<(Digest, Vec<PathBuf>)> {
    let mut entries = Vec::new();
    walk(root, &mut |path, metadata| {
        if keep(path) && metadata.is_symlink() {
            let target = fs::read_link(root.join(path))?;
            entries.push((path.to_owned(), b'l', Digest::of(target.as_os_str().as_bytes())));
        } else if keep(path) && metadata.is_file() {
            let kind = if plain_mode(metadata) == 0o755 { b'x' } else { b'f' };
            entries.push((path.to_owned(), kind, digest_of(File::open(root.join(path))?)?));
        }
        Ok(keep(path))
    })?;
    entries.sort_by(|a, b| a.0.as_os_str().cmp(b.0.as_os_str()));
    let mut hasher = Sha256::new();
    for (path, kind, content) in &entries {
        hasher.update([&[*kind], path.as_os_str().as_bytes(), &[0], &content.0].concat());
    }
    Ok((Digest(hasher.finalize().into()), entries.into_iter().map(|(path, ..)| path).collect()))
}

pub(crate) fn digest_of(mut content: impl Read) -> io::Result<Digest> {
    let (mut hasher, mut chunk) = (Sha256::new(), [0; 32 << 10]);
    loop {
        match content.read(&mut chunk)? {
            0 => return Ok(Digest(hasher.finalize().into())),
            length => hasher.update(&chunk[..length]),
        }
    }
}
