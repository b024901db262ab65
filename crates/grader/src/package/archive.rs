//! The package's container: a tar file of our own entries alone, with no owner, time or order of the packing machine.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};

use holdback_protocol::task::TASK_BYTES_MAX;
use tar::{Archive, Builder, Entry, EntryType, Header};

use super::{BUNDLE, PACK, PACKAGE_BYTES_MAX, REFERENCE, TASK, invalid, unfit};
use crate::fault::{During, Fault};
use crate::patch::PATCH_BYTES_MAX;
use crate::rationed::Rationed;
use crate::{files, git};

/// The first entry, which holds the format's version.
const LABEL: &str = "holdback-package";
const VERSION: &[u8] = b"1\n";
const BUNDLE_ENTRIES_MAX: usize = 100_000;
/// Room for a header with the longest name and symlink target, which the tar reader holds in memory.
const HEADER_BYTES_MAX: u64 = 16 << 10;

pub(super) struct Contents<'a> {
    pub task: &'a str,
    pub pack: &'a Path,
    pub reference: Option<&'a [u8]>,
    pub bundle: Option<&'a Path>,
}

pub(super) struct Extracted {
    pub task: Vec<u8>,
    /// The top-level entries that were written.
    pub names: BTreeSet<&'static str>,
}

pub(super) fn write(contents: &Contents<'_>, file: &Path) -> Result<(), Fault> {
    let bundled = contents.bundle.map(listing).transpose()?.unwrap_or_default();
    if contents.reference.is_some_and(|reference| reference.len() > PATCH_BYTES_MAX) {
        return Err(unfit(
            format!("its reference is over {} MiB", PATCH_BYTES_MAX >> 20),
            "Name a smaller one",
        ));
    }
    let build = || -> io::Result<u64> {
        let mut tar = Builder::new(BufWriter::new(File::create(file)?));
        let bytes = |tar: &mut Builder<_>, name: &str, bytes: &[u8]| {
            tar.append_data(&mut header(EntryType::Regular, 0o644, bytes.len() as u64), name, bytes)
        };
        bytes(&mut tar, LABEL, VERSION)?;
        append(&mut tar, Path::new(PACK), contents.pack)?;
        contents.reference.into_iter().try_for_each(|reference| bytes(&mut tar, REFERENCE, reference))?;
        bundled.iter().try_for_each(|(name, place)| append(&mut tar, name, place))?;
        // Last, so that a package that is cut short anywhere has no task.
        bytes(&mut tar, TASK, contents.task.as_bytes())?;
        tar.into_inner()?.flush()?;
        Ok(fs::metadata(file)?.len())
    };
    if build().during(format_args!("write {}", file.display()))? > PACKAGE_BYTES_MAX {
        let _ = fs::remove_file(file);
        return Err(unfit(too_large(), "Take large files out of the base and the bundle"));
    }
    Ok(())
}

fn too_large() -> String {
    format!("it is larger than {} MiB", PACKAGE_BYTES_MAX >> 20)
}

/// Each entry's name in the package and place on disk, parents first.
fn listing(bundle: &Path) -> Result<Vec<(PathBuf, PathBuf)>, Fault> {
    let mut entries = vec![(PathBuf::from(BUNDLE), bundle.to_owned())];
    let mut note = |path: &Path, _: &_| {
        entries.push((Path::new(BUNDLE).join(path), bundle.join(path)));
        Ok(true)
    };
    files::walk(bundle, &mut note).during("read the bundle")?;
    entries.sort();
    for (count, (name, place)) in entries.iter().enumerate() {
        if let Some(problem) = flaw(name, place.read_link().ok().as_deref(), count) {
            return Err(unfit(problem, "Mend the bundle: it must hold all that it refers to"));
        }
    }
    Ok(entries)
}

fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header
}

fn append(tar: &mut Builder<impl Write>, name: &Path, place: &Path) -> io::Result<()> {
    let metadata = fs::symlink_metadata(place)?;
    if metadata.is_dir() {
        tar.append_data(&mut header(EntryType::Directory, 0o755, 0), name, io::empty())
    } else if metadata.is_symlink() {
        let (target, mut header) = (place.read_link()?, header(EntryType::Symlink, 0o777, 0));
        // The bundle's digest covers the target's spelling, which `append_link` tidies unless it is long.
        match header.set_link_name_literal(target.as_os_str().as_bytes()) {
            Ok(()) => tar.append_data(&mut header, name, io::empty()),
            Err(_) => {
                tar.append_pax_extensions([("linkpath", target.as_os_str().as_bytes())])?;
                tar.append_data(&mut header, name, io::empty())
            }
        }
    } else {
        let mode = files::plain_mode(&metadata);
        tar.append_data(&mut header(EntryType::Regular, mode, metadata.len()), name, File::open(place)?)
    }
}

/// Why entry number `count` of a bundle cannot be in a package, if so.
fn flaw(name: &Path, target: Option<&Path>, count: usize) -> Option<String> {
    let is_plain = |part| matches!(part, Component::Normal(it) if !it.eq_ignore_ascii_case(".git"));
    let paths = || target.into_iter().chain([name]).map(|path| path.as_os_str().as_bytes());
    if count > BUNDLE_ENTRIES_MAX {
        Some(format!("its bundle holds more than {BUNDLE_ENTRIES_MAX} files and folders"))
    } else if !paths().all(git::is_short) {
        Some(git::too_long())
    } else if !name.components().all(is_plain) || paths().any(|path| path.is_empty() || path.contains(&0)) {
        Some(format!("`{}` is not a plain path", name.display()))
    } else {
        // A `..` after a name could climb from wherever another symlink leads, so only leading ones are allowed.
        let mut parts = target?.components().filter(|part| *part != Component::CurDir).peekable();
        let climbs = std::iter::from_fn(|| parts.next_if_eq(&Component::ParentDir)).count();
        let stays = climbs + 2 <= name.components().count() && parts.all(is_plain);
        (!stays).then(|| format!("`{}` is a symlink that may lead out of the repository", name.display()))
    }
}

/// Writes the pack, the reference and the bundle into the empty `folder`.
pub(super) fn extract(file: &Path, folder: &Path) -> Result<Extracted, Fault> {
    let file = File::open(file).during("read the package")?;
    if file.metadata().during("read the package")?.len() > PACKAGE_BYTES_MAX {
        return Err(invalid(too_large()));
    }
    let allowance = Cell::new(HEADER_BYTES_MAX);
    let (source, excess) = (BufReader::new(file.take(PACKAGE_BYTES_MAX)), "an entry's headers are too long");
    let mut archive = Archive::new(Rationed { source, allowance: &allowance, excess });
    let (mut names, mut bundled) = (BTreeSet::new(), 0);
    for (index, entry) in archive.entries().map_err(damaged)?.enumerate() {
        let mut entry = entry.map_err(damaged)?;
        allowance.set(entry.size());
        let name = PathBuf::from(OsStr::from_bytes(&entry.path_bytes()));
        let is_file = entry.header().entry_type() == EntryType::Regular;
        let ours = [LABEL, PACK, REFERENCE, TASK].into_iter().find(|ours| is_file && name == Path::new(ours));
        match ours {
            Some(LABEL) if index == 0 => check_version(&read_whole(&mut entry, LABEL, 64)?)?,
            _ if index == 0 => return Err(invalid("it is not a Holdback package")),
            Some(TASK) => {
                return Ok(Extracted { task: read_whole(&mut entry, TASK, TASK_BYTES_MAX)?, names });
            }
            Some(REFERENCE) if entry.size() > PATCH_BYTES_MAX as u64 => {
                return Err(invalid(format!("its reference is over {} MiB", PATCH_BYTES_MAX >> 20)));
            }
            Some(ours @ (PACK | REFERENCE)) if names.insert(ours) => save(&mut entry, &folder.join(ours))?,
            None if name.starts_with(BUNDLE) => {
                extract_bundled(&mut entry, &name, bundled, folder)?;
                bundled += 1;
                names.insert(BUNDLE);
            }
            _ => return Err(unexpected(&name)),
        }
        allowance.set(HEADER_BYTES_MAX);
    }
    Err(damaged(()))
}

fn check_version(version: &[u8]) -> Result<(), Fault> {
    if version == VERSION {
        return Ok(());
    }
    let problem = format!("it has format version {}", String::from_utf8_lossy(version).trim());
    Err(Fault { hint: "Use the same version of Holdback on both sides".into(), ..invalid(problem) })
}

fn extract_bundled(
    entry: &mut Entry<'_, impl Read>,
    name: &Path,
    count: usize,
    folder: &Path,
) -> Result<(), Fault> {
    let kind = entry.header().entry_type();
    let target =
        (kind == EntryType::Symlink).then(|| entry.link_name_bytes().unwrap_or_default().into_owned());
    let target = target.as_deref().map(|target| Path::new(OsStr::from_bytes(target)));
    if let Some(problem) = flaw(name, target, count) {
        return Err(invalid(problem));
    }
    let place = folder.join(name.components().collect::<PathBuf>());
    let is_in_a_folder =
        name.parent().and_then(|parent| files::inspect(folder, parent)).is_some_and(|it| it.is_dir());
    match (kind, target) {
        _ if !is_in_a_folder || place.symlink_metadata().is_ok() => Err(unexpected(name)),
        (EntryType::Regular, _) if count > 0 => save(entry, &place),
        _ if entry.size() > 0 => Err(unexpected(name)),
        (EntryType::Directory, _) => fs::create_dir(place).during("unpack the package"),
        (_, Some(target)) => std::os::unix::fs::symlink(target, place).during("unpack the package"),
        _ => Err(unexpected(name)),
    }
}

fn read_whole(entry: &mut Entry<'_, impl Read>, name: &str, bytes_max: usize) -> Result<Vec<u8>, Fault> {
    if entry.size() > bytes_max as u64 {
        return Err(invalid(format!("its `{name}` is larger than {bytes_max} bytes")));
    }
    let mut bytes = Vec::new();
    entry.read_to_end(&mut bytes).during("read the package")?;
    if bytes.len() as u64 == entry.size() { Ok(bytes) } else { Err(damaged(())) }
}

fn save(entry: &mut Entry<'_, impl Read>, place: &Path) -> Result<(), Fault> {
    let mode = if entry.header().mode().map_err(damaged)? & 0o100 == 0 { 0o644 } else { 0o755 };
    let file = File::options().write(true).create_new(true).mode(mode).open(place);
    let length = file.and_then(|mut file| io::copy(entry, &mut file)).during("unpack the package")?;
    if length == entry.size() { Ok(()) } else { Err(damaged(())) }
}

fn damaged<E>(_: E) -> Fault {
    invalid("it is damaged, cut short, or not a Holdback package")
}

fn unexpected(name: &Path) -> Fault {
    let shown: String = name.to_string_lossy().chars().take(200).collect();
    invalid(format!("it holds `{shown}`, which is not an entry that Holdback writes there"))
}
