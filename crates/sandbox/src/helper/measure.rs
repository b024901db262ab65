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
    let devices = fs::read_to_string("/proc/net/dev").unwrap_or_default();
    let interfaces = devices.lines().filter_map(|line| Some(line.split_once(':')?.0.trim().to_owned()));
    let processes = rustix::process::getrlimit(Resource::Nproc).maximum.filter(|_| stage.is_unprivileged);
    let disk = rustix::fs::fstatvfs(&stage.scratch).ok().map(|space| space.f_blocks * space.f_frsize);
    Confinement {
        runtime: "namespaces".into(),
        namespaces: own.map(|((kind, _), _)| kind.to_owned()).collect(),
        interfaces: interfaces.collect(),
        seccomp: is("Seccomp:", 2),
        unprivileged: stage.is_unprivileged && is("NoNewPrivs:", 1) && is("CapPrm:", 0),
        memory: None,
        processes: processes.map(|limit| Bound { limit, by: "rlimit".into() }),
        disk: disk.map(|limit| Bound { limit, by: "tmpfs".into() }),
    }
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
