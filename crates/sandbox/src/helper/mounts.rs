//! Builds a cell's file system.

use std::ffi::CString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, FileType, Mode};
use rustix::mount::{MountFlags, UnmountFlags};

use crate::{During, Layer, Mount, Result};

pub(super) const DEVICES: [&str; 6] = ["null", "zero", "full", "random", "urandom", "tty"];
pub(super) const STAGED_DEVICES: &str = "/devices";
/// One sized tmpfs holds all that the run writes, which is what makes the disk limit hold.
pub(super) const SCRATCH: &str = "/scratch";
pub(super) const CELL: &str = "/cell";
/// Where the cell's root lies in [`CELL`].
pub(super) const ROOT: &str = "/root";

/// Builds the cell's root from the stage and moves into it.
pub(super) fn enter_cell(mounts: &[Mount], private_name: &str) -> Result<()> {
    pivot(&build_root(mounts, private_name)?)
}

/// Builds the cell's root, and moves into a folder that has it at [`ROOT`] and what `runsc` needs beside it.
pub(super) fn enter_beside_cell(mounts: &[Mount], private_name: &str) -> Result<()> {
    let cell = Path::new(CELL);
    build_root(mounts, private_name)?;
    add_devices(&cell.join("dev"), private_name)?;
    mount("proc", &cell.join("proc"), MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC, "")?;
    fs::create_dir(cell.join("tmp")).during("make a folder for runsc")?;
    pivot(cell)
}

fn build_root(mounts: &[Mount], private_name: &str) -> Result<PathBuf> {
    tmpfs(Path::new(CELL), "size=256m,mode=755")?;
    let root = below(Path::new(CELL), Path::new(ROOT));
    tmpfs(&root, "size=16m,mode=755")?;
    for (index, mount) in mounts.iter().enumerate() {
        apply(mount, &root, &Path::new(CELL).join(index.to_string()))?;
    }
    add_devices(&root.join("dev"), private_name)?;
    // Read-only, so that no process can write another's memory through it.
    let sealed = MountFlags::RDONLY | MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
    mount("proc", &root.join("proc"), sealed, "")?;
    restrict(&root, libc::MOUNT_ATTR_RDONLY, 0)?;
    Ok(root)
}

/// `spare` is a path that the mount may use for itself, out of the command's sight.
fn apply(wanted: &Mount, root: &Path, spare: &Path) -> Result<()> {
    match wanted {
        Mount::ReadOnly { source, at } => bind(source, &below(root, at)),
        Mount::Overlay { name, layers, at } => overlay(name, layers, &below(root, at), spare),
        Mount::Scratch { name, at, follow_symlinks } => {
            bind(&scratch_folder(name)?, &below(root, at))?;
            restrict(&below(root, at), if *follow_symlinks { 0 } else { libc::MOUNT_ATTR_NOSYMFOLLOW }, 0)
        }
        Mount::File { content, at } => {
            fs::write(spare, content).during(format_args!("write {}", at.display()))?;
            bind(spare, &below(root, at))?;
            restrict(&below(root, at), libc::MOUNT_ATTR_RDONLY, 0)
        }
        Mount::Symlink { target, at } => link(target, &below(root, at)),
    }
}

fn overlay(name: &str, layers: &[Layer], at: &Path, spare: &Path) -> Result<()> {
    let mut lower = Vec::new();
    // An overlay needs at least one layer below.
    for (index, layer) in
        layers.iter().chain(layers.is_empty().then_some(&Layer::Removed(Vec::new()))).enumerate()
    {
        lower.push(match layer {
            Layer::Folder(folder) => folder.display().to_string(),
            Layer::Removed(paths) => {
                let folder = spare.join(index.to_string());
                whiteouts(&folder, paths).during("mark deleted files")?;
                folder.display().to_string()
            }
        });
    }
    let (upper, work) = (scratch_folder(name)?, scratch_folder(&format!("{name}.work"))?);
    let options = format!(
        "userxattr,lowerdir={},upperdir={},workdir={}",
        lower.join(":"),
        upper.display(),
        work.display()
    );
    mount("overlay", at, MountFlags::NOSUID | MountFlags::NODEV, &options)
}

fn whiteouts(layer: &Path, paths: &[PathBuf]) -> std::io::Result<()> {
    fs::create_dir_all(layer)?;
    let mut paths: Vec<&PathBuf> = paths.iter().collect();
    paths.sort();
    paths.dedup_by(|later, earlier| later.starts_with(earlier));
    for path in paths {
        let place = layer.join(path);
        fs::create_dir_all(place.parent().unwrap_or(layer))?;
        rustix::fs::mknodat(CWD, &place, FileType::CharacterDevice, Mode::empty(), 0)?;
    }
    Ok(())
}

fn add_devices(dev: &Path, private_name: &str) -> Result<()> {
    for device in DEVICES {
        bind(&Path::new(STAGED_DEVICES).join(device), &dev.join(device))?;
    }
    bind(&scratch_folder(&format!("{private_name}.shm"))?, &dev.join("shm"))?;
    mount(
        "devpts",
        &dev.join("pts"),
        MountFlags::NOSUID | MountFlags::NOEXEC,
        "newinstance,ptmxmode=0666,max=64",
    )?;
    [
        ("ptmx", "pts/ptmx"),
        ("fd", "/proc/self/fd"),
        ("stdin", "/proc/self/fd/0"),
        ("stdout", "/proc/self/fd/1"),
        ("stderr", "/proc/self/fd/2"),
    ]
    .into_iter()
    .try_for_each(|(name, target)| link(Path::new(target), &dev.join(name)))
}

fn scratch_folder(name: &str) -> Result<PathBuf> {
    let folder = Path::new(SCRATCH).join(name);
    fs::create_dir_all(&folder).during("make a scratch folder")?;
    Ok(folder)
}

pub(super) fn below(root: &Path, absolute: &Path) -> PathBuf {
    root.join(absolute.strip_prefix("/").unwrap_or(absolute))
}

fn make_parent(path: &Path) -> std::io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

fn link(target: &Path, at: &Path) -> Result<()> {
    make_parent(at)
        .and_then(|()| std::os::unix::fs::symlink(target, at))
        .during(format_args!("link {}", at.display()))
}

pub(super) fn bind(source: &Path, at: &Path) -> Result<()> {
    let prepared = if source.is_dir() {
        fs::create_dir_all(at)
    } else if at.exists() {
        Ok(())
    } else {
        make_parent(at).and_then(|()| fs::write(at, ""))
    };
    prepared
        .and_then(|()| Ok(rustix::mount::mount_bind_recursive(source, at)?))
        .during(format_args!("bind {}", at.display()))
}

pub(super) fn tmpfs(at: &Path, options: &str) -> Result<()> {
    mount("tmpfs", at, MountFlags::NOSUID | MountFlags::NODEV, options)
}

fn mount(kind: &str, at: &Path, flags: MountFlags, options: &str) -> Result<()> {
    let step = format!("mount {kind}");
    let options = CString::new(options).during(&step)?;
    fs::create_dir_all(at).during(&step)?;
    rustix::mount::mount(kind, at, kind, flags, options.as_c_str()).during(&step)
}

/// Adds attributes to a mount, and `nosuid` with them. Unlike a remount it keeps those that are locked.
pub(super) fn restrict(at: &Path, attributes: u64, flags: libc::c_int) -> Result<()> {
    const STEP: &str = "restrict a mount (Linux 5.14 or later is needed)";
    let path = CString::new(at.as_os_str().as_bytes()).during(STEP)?;
    let wanted = libc::mount_attr {
        attr_set: attributes | libc::MOUNT_ATTR_NOSUID,
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    // SAFETY: both pointers outlive the call, and the size is that of the structure.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            flags,
            &wanted,
            size_of_val(&wanted),
        )
    };
    if result == 0 { Ok(()) } else { Err(std::io::Error::last_os_error()).during(STEP) }
}

/// Makes `root` the root and detaches all that was around it.
pub(super) fn pivot(root: &Path) -> Result<()> {
    rustix::process::chdir(root)
        .and_then(|()| rustix::process::pivot_root(".", "."))
        .and_then(|()| rustix::mount::unmount(".", UnmountFlags::DETACH))
        .and_then(|()| rustix::process::chdir("/"))
        .during("leave the host's files")
}
