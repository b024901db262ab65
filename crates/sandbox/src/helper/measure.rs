//! Reads back from the kernel what holds inside a cell.

use std::fs;
use std::path::PathBuf;

use holdback_protocol::evidence::{Bound, Confinement};
use rustix::process::Resource;

use super::stage::Stage;

pub(super) type Namespaces = [(&'static str, Option<PathBuf>); 6];

pub(super) fn namespaces() -> Namespaces {
    ["ipc", "mnt", "net", "pid", "user", "uts"]
        .map(|kind| (kind, fs::read_link(format!("/proc/self/ns/{kind}")).ok()))
}

/// What binds this process, and so all that it starts. The memory limit is for the caller to add.
pub(super) fn confinement(outside: &Namespaces, stage: &Stage) -> Confinement {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let is = |name, value: u64| {
        field(&status, name).and_then(|text| u64::from_str_radix(text, 16).ok()) == Some(value)
    };
    let own = namespaces()
        .into_iter()
        .zip(outside)
        .filter(|(inside, outside)| inside.1.is_some() && inside != *outside);
    let processes = rustix::process::getrlimit(Resource::Nproc).maximum.filter(|_| stage.is_unprivileged);
    let disk = rustix::fs::fstatvfs(&stage.scratch).ok().map(|space| space.f_blocks * space.f_frsize);
    Confinement {
        runtime: "namespaces".into(),
        namespaces: own.map(|((kind, _), _)| kind.to_owned()).collect(),
        interfaces: interfaces(),
        seccomp: is("Seccomp:", 2),
        unprivileged: stage.is_unprivileged && is("NoNewPrivs:", 1) && is("CapPrm:", 0),
        memory: None,
        processes: processes.map(|limit| Bound { limit, by: "rlimit".into() }),
        disk: disk.map(|limit| Bound { limit, by: "tmpfs".into() }),
    }
}

/// What gVisor's kernel says binds this process. The walls around that kernel are for the caller to add.
pub(super) fn guest_confinement() -> Confinement {
    let has_no_capability = rustix::thread::capabilities(None).is_ok_and(|sets| sets.permitted.is_empty());
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let processes = rustix::process::getrlimit(Resource::Nproc).maximum;
    Confinement {
        runtime: "gvisor".into(),
        namespaces: Vec::new(),
        interfaces: interfaces(),
        seccomp: field(&status, "Seccomp:") == Some("2"),
        unprivileged: has_no_capability && rustix::thread::no_new_privs() == Ok(true),
        memory: None,
        processes: processes.map(|limit| Bound { limit, by: "rlimit".into() }),
        disk: None,
    }
}

/// Whether the kernel that answers our system calls is gVisor, whose log opens by saying so.
pub(super) fn is_gvisor() -> bool {
    const READ_ALL: libc::c_int = 3;
    let mut log = [0u8; 4 << 10];
    // SAFETY: the buffer is as long as we say.
    unsafe { libc::klogctl(READ_ALL, log.as_mut_ptr().cast(), log.len() as libc::c_int) };
    String::from_utf8_lossy(&log).lines().next().is_some_and(|line| line.contains("Starting gVisor"))
}

fn interfaces() -> Vec<String> {
    let devices = fs::read_to_string("/proc/net/dev").unwrap_or_default();
    devices.lines().filter_map(|line| Some(line.split_once(':')?.0.trim().to_owned())).collect()
}

/// Memory that the cell's processes hold and the kernel could not take back, shared mappings included.
pub(super) fn memory_bytes() -> u64 {
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    let numbered = processes.filter(|entry| entry.file_name().to_string_lossy().parse::<u32>().is_ok());
    let kibibytes = numbered.filter_map(|process| {
        let sum = |file: &str, names: [&str; 2]| -> Option<u64> {
            let text = fs::read_to_string(process.path().join(file)).ok()?;
            names.iter().map(|name| field(&text, name)?.parse::<u64>().ok()).sum()
        };
        // Shares count a page once however many forks hold it. A process can hide them, but not its status.
        sum("smaps_rollup", ["Pss_Anon:", "Pss_Shmem:"]).or_else(|| sum("status", ["RssAnon:", "RssShmem:"]))
    });
    kibibytes.sum::<u64>() << 10
}

fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next())
}
