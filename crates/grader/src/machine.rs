//! What this machine can enforce, found by trying it, and how to mend what it cannot.

use std::fs;
use std::time::Duration;

use holdback_protocol::evidence::{Bound, Confinement, Ending};
use holdback_protocol::spec::Limits;
use holdback_sandbox::{Cell, Layer, Plan, RUNSC_VARIABLE};
use serde::Serialize;

use crate::bench::{REPO, overlay, write_all};
use crate::cache::Cache;
use crate::fault::{During, Fault};
use crate::toolchain::{self, Probe};

#[derive(Debug, Serialize)]
pub struct Check {
    pub name: &'static str,
    pub health: Health,
    pub found: String,
    /// Empty if all is well.
    pub mend: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Good,
    /// Grading works, but with a weaker limit or for fewer kinds of task.
    Limited,
    /// Nothing can be graded.
    Broken,
}

fn good(name: &'static str, found: impl Into<String>) -> Check {
    Check { name, health: Health::Good, found: found.into(), mend: String::new() }
}

fn wanting(name: &'static str, health: Health, found: impl Into<String>, mend: impl Into<String>) -> Check {
    Check { name, health, found: found.into(), mend: mend.into() }
}

/// Starts a real sandbox, and looks for git and the test runners.
pub fn examine_machine() -> Vec<Check> {
    let mut checks = vec![match crate::git::line(crate::git::git("/".as_ref()).arg("--version")) {
        Ok(version) => good("git", version),
        Err(fault) => wanting("git", Health::Broken, fault.problem, fault.hint),
    }];
    match Cache::open() {
        Err(fault) => checks.push(wanting("cache", Health::Broken, fault.problem, fault.hint)),
        Ok(cache) => {
            checks.push(good("cache", cache.root().display().to_string()));
            match try_sandbox(&cache) {
                Ok(measured) => checks.extend(walls(measured)),
                Err(fault) => checks.push(wanting(
                    "sandbox",
                    Health::Broken,
                    &fault.problem,
                    sandbox_mend(&fault.problem),
                )),
            }
        }
    }
    checks.extend(runners());
    checks
}

fn try_sandbox(cache: &Cache) -> Result<Confinement, Fault> {
    let folder = cache.temporary()?;
    let layer = folder.path().join("layer");
    write_all(&layer, &[("file", "")]).during("write to the cache")?;
    let mut mounts = toolchain::system_mounts();
    mounts.push(overlay(REPO, vec![Layer::Removed(vec!["gone".into()]), Layer::Folder(layer)]));
    let command = ["/bin/sh", "-c", "echo >> file"].map(str::to_owned).into();
    let main = Cell { command, env: Default::default(), directory: REPO.into(), mounts };
    let finished = holdback_sandbox::run(Plan::sealed(main, Limits::default(), Duration::from_secs(30)))?;
    if finished.ending != Ending::Exited(0) {
        return Err(Fault::new(
            "sandbox_failed",
            format!("A shell in the sandbox failed: {}", finished.log.trim()),
            "",
        ));
    }
    Ok(finished.confinement)
}

fn walls(measured: Confinement) -> Vec<Check> {
    let holds = |name, is_so: bool, found: String| {
        if is_so {
            good(name, found)
        } else {
            wanting(name, Health::Broken, found, "Use a stock Linux kernel, 5.14 or later")
        }
    };
    let by = |bound: &Option<Bound>| {
        bound.as_ref().map_or("no limit".to_owned(), |it| format!("limited by {}", it.by))
    };
    let is_hard = measured.memory.as_ref().is_some_and(|bound| bound.by.starts_with("cgroup"));
    let delegate = "A burst can pass a polled limit. For a hard one, run as root, or on a systemd machine under \
                    `systemd-run --user --scope holdback ...`";
    vec![
        holds(
            "sandbox",
            measured.namespaces.len() == 6,
            format!("{} for {}", measured.runtime, measured.namespaces.join(", ")),
        ),
        holds(
            "network",
            measured.namespaces.iter().any(|it| it == "net"),
            format!("its own, with {}", measured.interfaces.join(", ")),
        ),
        holds(
            "privileges",
            measured.unprivileged,
            if measured.unprivileged { "none" } else { "kept" }.into(),
        ),
        holds(
            "system calls",
            measured.seccomp,
            if measured.seccomp { "filtered" } else { "not filtered" }.into(),
        ),
        holds("processes", measured.processes.is_some(), by(&measured.processes)),
        holds("disk", measured.disk.is_some(), by(&measured.disk)),
        if is_hard {
            good("memory", by(&measured.memory))
        } else {
            wanting("memory", Health::Limited, by(&measured.memory), delegate)
        },
    ]
}

fn sandbox_mend(problem: &str) -> String {
    if problem.contains(RUNSC_VARIABLE) || problem.contains("runsc") || problem.contains("gVisor") {
        return format!(
            "Set {RUNSC_VARIABLE} to the path of a static runsc, release 20240729 or later, that every user may \
             run. Unset it to grade without gVisor"
        );
    }
    let switches = [
        ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),
        ("kernel.unprivileged_userns_clone", "0", "1"),
        ("user.max_user_namespaces", "0", "15000"),
    ];
    let is_set = |name: &str, value| {
        fs::read_to_string(format!("/proc/sys/{}", name.replace('.', "/"))).is_ok_and(|it| it.trim() == value)
    };
    if let Some((name, _, open)) = switches.iter().find(|(name, closed, _)| is_set(name, *closed)) {
        return format!("This machine restricts user namespaces. Allow them: sudo sysctl -w {name}={open}");
    } else if problem.contains("mount overlay") {
        return "Set HOLDBACK_CACHE to a folder on a local file system, on Linux 5.14 or later".into();
    }
    "The sandbox needs Linux 5.14 or later with user namespaces. In Docker, run with --privileged; a virtual machine needs nothing".into()
}

fn runners() -> Vec<Check> {
    let probe = Probe::of_programs(&["python3", "node", "cargo"]);
    let pytest = probe
        .packages
        .iter()
        .find_map(|name| name.strip_prefix("pytest-").filter(|it| it.starts_with(char::is_numeric)));
    let python = pytest
        .zip(probe.versions.get("python"))
        .map(|(pytest, python)| format!("{pytest} on Python {python}"));
    [
        ("pytest", python, "Only pytest tasks need it: python3 -m pip install pytest"),
        (
            "node",
            probe.versions.get("node").cloned(),
            "Only `node --test` tasks need it: install Node.js 20 or later",
        ),
        (
            "cargo",
            probe.versions.get("rustc").cloned(),
            "Only `cargo test` tasks and the demo need it: install Rust",
        ),
    ]
    .map(|(name, found, mend)| {
        found.map_or_else(|| wanting(name, Health::Limited, "not found", mend), |it| good(name, it))
    })
    .into()
}
