//! Leaves the host behind: what remains is a small root with the plan's sources, read-only, and scratch space.

use std::fs;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{Gid, Mode, OFlags, Uid};
use rustix::mount::MountPropagationFlags;
use rustix::process::DumpableBehavior;
use rustix::thread::UnshareFlags;

use super::mounts::{self, DEVICES, SCRATCH, STAGED_DEVICES};
use crate::{During, Plan, Result, SANDBOX_ID};

/// Any folder will do, since the mount is private and the sources are opened first.
const STAGE: &str = "/tmp";
/// Files cost kernel memory that a size limit does not count.
const SCRATCH_FILES_MAX: u64 = 1_000_000;

pub(super) struct Stage {
    pub scratch: OwnedFd,
    /// The account outside was not root's.
    pub is_unprivileged: bool,
}

/// Enters the namespaces that all cells share, and points the plan's sources at their staged places.
pub(super) fn enter(plan: &mut Plan) -> Result<Stage> {
    rustix::process::umask(Mode::from_raw_mode(0o022));
    let account = crate::separate_account();
    if let Some(id) = account {
        // Only root can reach toolchains in its own home, so they are staged before it steps down.
        unshare(UnshareFlags::NEWNS).during("make a mount namespace")?;
        stage_sources(plan)?;
        step_down(id)?;
    }
    let is_unprivileged = account.is_none() || !rustix::process::geteuid().is_root();
    enter_user_namespace()?;
    if account.is_none() {
        stage_sources(plan)?;
    }
    unshare(UnshareFlags::NEWUTS).during("make a host name namespace")?;
    rustix::system::sethostname(b"sandbox").during("set the host name")?;
    if !plan.network {
        unshare(UnshareFlags::NEWNET).during("make a network namespace")?;
        raise_loopback().during("bring up loopback")?;
    }
    let size = format!("size={},nr_inodes={SCRATCH_FILES_MAX},mode=755", plan.limits.disk_bytes);
    mounts::tmpfs(Path::new(SCRATCH), &size)?;
    let scratch = rustix::fs::open(SCRATCH, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty());
    Ok(Stage { scratch: scratch.during("open the scratch folder")?, is_unprivileged })
}

pub(super) fn unshare(flags: UnshareFlags) -> rustix::io::Result<()> {
    // SAFETY: the danger is in unsharing the file table between threads. We have one thread and never ask for it.
    unsafe { rustix::thread::unshare_unsafe(flags) }
}

fn stage_sources(plan: &mut Plan) -> Result<()> {
    rustix::mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)
        .during("make mounts private")?;
    let mut opened: Vec<(OwnedFd, PathBuf)> = Vec::new();
    for (index, source) in plan.sources_mut().into_iter().enumerate() {
        let handle = rustix::fs::open(&*source, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())
            .during(format_args!("open {}", source.display()))?;
        *source = PathBuf::from(format!("/sources/{index}"));
        opened.push((handle, source.clone()));
    }
    let stage = Path::new(STAGE);
    mounts::tmpfs(stage, "size=1m,mode=755")?;
    for (handle, place) in opened {
        let place = mounts::below(stage, &place);
        mounts::bind(Path::new(&format!("/proc/self/fd/{}", handle.as_raw_fd())), &place)?;
        mounts::restrict(&place, libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NODEV, libc::AT_RECURSIVE)?;
    }
    for device in DEVICES {
        let place = mounts::below(stage, Path::new(STAGED_DEVICES)).join(device);
        mounts::bind(&Path::new("/dev").join(device), &place)?;
    }
    // The kernel mounts a new /proc only where a whole one is already in view.
    mounts::bind(Path::new("/proc"), &stage.join("proc"))?;
    for folder in [SCRATCH, mounts::CELL] {
        fs::create_dir(mounts::below(stage, Path::new(folder))).during("prepare the stage")?;
    }
    mounts::pivot(stage)
}

fn step_down(id: u32) -> Result<()> {
    let (user, group) = (Uid::from_raw(id), Gid::from_raw(id));
    rustix::thread::set_thread_groups(&[])
        .and_then(|()| rustix::thread::set_thread_res_gid(group, group, group))
        .and_then(|()| rustix::thread::set_thread_res_uid(user, user, user))
        // Changing user made our /proc files root's, and the id maps among them must be written next.
        .and_then(|()| rustix::process::set_dumpable_behavior(DumpableBehavior::Dumpable))
        .during(format_args!("step down from root to user {id}"))
}

fn enter_user_namespace() -> Result<()> {
    const STEP: &str = "make a user namespace";
    let (user, group) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWNS).during(STEP)?;
    fs::write("/proc/self/setgroups", "deny").during(STEP)?;
    fs::write("/proc/self/uid_map", format!("{SANDBOX_ID} {user} 1")).during(STEP)?;
    fs::write("/proc/self/gid_map", format!("{SANDBOX_ID} {group} 1")).during(STEP)
}

fn raise_loopback() -> std::io::Result<()> {
    let socket = rustix::net::socket(rustix::net::AddressFamily::INET, rustix::net::SocketType::DGRAM, None)?;
    // SAFETY: `ifreq` is plain data, for which all zeroes are valid.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&[b'l' as libc::c_char, b'o' as libc::c_char]);
    request.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_LOOPBACK | libc::IFF_RUNNING) as libc::c_short;
    // SAFETY: this request reads one `ifreq`, which outlives the call.
    match unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) } {
        0 => Ok(()),
        _ => Err(std::io::Error::last_os_error()),
    }
}
