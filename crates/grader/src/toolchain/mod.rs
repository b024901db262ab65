//! The programs that tests run on: an image, or those of the host's files that a sandbox sees, with their fingerprint.

pub(crate) mod clock;
mod exposure;
mod image;
mod probe;
mod setup;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use holdback_protocol::digest::Digest;
use holdback_protocol::spec::{Environment, RunnerKind};
use holdback_protocol::task::Task;
use holdback_sandbox::{Layer, Mount, SANDBOX_ID};

pub(crate) use self::clock::Clock;
pub(crate) use self::exposure::is_in_system;
use self::exposure::{host_mounts, is_offered};
use self::probe::{CHOOSERS, locate};
pub(crate) use self::probe::{Probe, ask, find_on_path, is_python};
use crate::bench::HOME;
use crate::fault::{During, Fault};
use crate::project::Project;
use crate::{Progress, cache, files};

const SYSTEM: [&str; 8] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store"];
const SYSTEM_PATH: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];
/// The parts of `/etc` that toolchains need and that say nothing about the host. A final `*` matches any rest.
const PUBLIC_SETTINGS: [&str; 13] = [
    "alternatives",
    "ld.so.cache",
    "os-release",
    "protocols",
    "services",
    "mime.types",
    "fonts",
    "ssl/certs",
    "ssl/openssl.cnf",
    "pki/ca-trust",
    "maven/m2.conf",
    "maven/logging",
    "java*",
];
/// Programs that may be named anywhere in a command, and the ones that they need in turn.
const COMPANIONS: [(&str, &[&str]); 12] = [
    ("python", &[]),
    ("python3", &[]),
    ("pytest", &[]),
    ("pip", &["python3"]),
    ("uv", &["python3"]),
    ("node", &[]),
    ("npm", &["node"]),
    ("npx", &["node"]),
    ("cargo", &[]),
    ("go", &[]),
    ("java", &[]),
    ("mvn", &["java"]),
];

pub(crate) struct Toolchain {
    pub mounts: Vec<Mount>,
    pub environment: Environment,
    /// Changes whenever a run's result might: with the fingerprint, and with where things are.
    pub identity: Digest,
    /// What set-up made, to go over the base and under the home folder.
    pub repo_layers: Vec<Layer>,
    pub home_layers: Vec<Layer>,
    /// The folders that it added to the repository.
    pub installed: BTreeSet<String>,
    /// Set if runs start at another time than the real one.
    pub clock: Option<Clock>,
    env: BTreeMap<String, String>,
    /// Held so that the cache keeps them.
    entries: Vec<cache::Entry>,
}

impl Toolchain {
    /// The task's environment, before [`Toolchain::set_up`].
    pub fn find(project: &Project, progress: Progress<'_>) -> Result<Self, Fault> {
        let mut toolchain = match &project.task().image {
            Some(image) => Self::of_image(project, image, progress)?,
            None => Self::of_host(project)?,
        };
        if let Some(runsc) = holdback_sandbox::runsc() {
            // Tests may end otherwise on another kernel.
            toolchain.identity = Digest::of_json(&(toolchain.identity, "gvisor", probe::stamp(&runsc)));
        }
        Ok(toolchain)
    }

    fn of_host(project: &Project) -> Result<Self, Fault> {
        let probe = cached_probe(project)?;
        let release = fs::read_to_string("/etc/os-release").unwrap_or_default();
        let digest = Digest::of_json(&(std::env::consts::ARCH, release, &probe.versions, &probe.packages));
        let mut env = probe.env.clone();
        let own = probe.path.iter().filter_map(|folder| folder.to_str());
        let mut path: Vec<&str> = own.chain(SYSTEM_PATH).collect();
        let mut seen = BTreeSet::new();
        path.retain(|folder| seen.insert(*folder));
        // A system folder that came first would hide the interpreter of a virtual environment.
        path.sort_by_key(|folder| {
            SYSTEM.iter().any(|system| Path::new(folder).parent() == Some(Path::new(system)))
                || SYSTEM_PATH.contains(folder)
        });
        env.insert("PATH".into(), path.join(":"));
        Ok(Self {
            mounts: host_mounts(&probe, &project.secrets()),
            identity: Digest::of_json(&(digest, &probe.stamps, &env)),
            environment: Environment { digest, is_image: false, tools: probe.versions, setup: None },
            repo_layers: Vec::new(),
            home_layers: Vec::new(),
            installed: BTreeSet::new(),
            clock: None,
            env,
            entries: Vec::new(),
        })
    }

    /// A run's variables. The buyer's win, but a search path of theirs goes before ours and keeps it.
    pub fn variables(&self, buyers: &BTreeMap<String, String>) -> BTreeMap<String, String> {
        let plain =
            [("HOME", HOME), ("USER", "sandbox"), ("LOGNAME", "sandbox"), ("LANG", "C.UTF-8"), ("TZ", "UTC")];
        let mut env: BTreeMap<String, String> = plain.map(|(name, value)| (name.into(), value.into())).into();
        env.extend(self.env.clone());
        for (name, value) in buyers {
            let ours = self.env.get(name).filter(|_| name.ends_with("PATH"));
            env.insert(name.clone(), ours.map_or(value.clone(), |ours| format!("{value}:{ours}")));
        }
        self.clock.iter().for_each(|clock| clock.set_in(&mut env));
        env
    }
}

/// The programs that a task's commands may start, with where PATH finds them.
fn programs(project: &Project) -> Vec<(String, PathBuf)> {
    let mut programs = locate(&program_names(project.task()));
    programs.retain(|(name, place)| !project.is_strangers() || is_offered(name, place));
    programs
}

pub(crate) fn program_names(task: &Task) -> Vec<&str> {
    let split = task.tests.split.iter().flat_map(|split| split.commands.values());
    let mut names: Vec<&str> = Vec::new();
    for command in [&task.tests.command].into_iter().chain(split).chain(&task.setup) {
        names.extend(command.first().map(String::as_str));
        let mut previous = "";
        for word in command.iter().flat_map(|word| word.split_whitespace()) {
            let known = COMPANIONS.iter().find(|(name, _)| *name == word && previous != "-m");
            names.extend(known.into_iter().flat_map(|(name, needs)| needs.iter().chain([name])));
            names.extend(matches!(previous, "-c" | "&&" | ";" | "|").then_some(word));
            previous = word;
        }
    }
    names.extend(match task.tests.runner {
        RunnerKind::Pytest if names.iter().any(|name| name.contains("python") || name.contains("pytest")) => {
            None
        }
        RunnerKind::Pytest => Some("python3"),
        RunnerKind::Node => Some("node"),
        RunnerKind::Cargo => Some("cargo"),
        RunnerKind::Junit | RunnerKind::ExitCode => None,
    });
    let mut seen = BTreeSet::new();
    names.retain(|name| seen.insert(*name));
    names
}

/// Asking interpreters where they live takes longer than all the rest of a grading, so the answer is kept.
fn cached_probe(project: &Project) -> Result<Probe, Fault> {
    let programs = programs(project);
    let choosers = CHOOSERS.map(|name| std::env::var(name).ok());
    let entry = project.cache.entry("host", &(format!("{programs:?}"), choosers), |_| Ok(()))?;
    let file = entry.folder.join("probe.json");
    let kept = files::read_json::<Probe>(&file).ok();
    if let Some(probe) = kept.filter(Probe::is_current) {
        return Ok(probe);
    }
    let probe = Probe::of(&programs);
    cache::replace(&file, &serde_json::to_vec(&probe).during("note the toolchain")?)
        .during("note the toolchain")?;
    Ok(probe)
}

/// The system's programs, its public settings, and a made-up account and host.
pub(crate) fn system_mounts() -> Vec<Mount> {
    let mut mounts = Vec::new();
    for folder in SYSTEM.map(PathBuf::from) {
        match folder.read_link() {
            Ok(target) => mounts.push(Mount::Symlink { target, at: folder }),
            Err(_) => mounts.extend(folder.exists().then(|| read_only(&folder))),
        }
    }
    let named: Vec<PathBuf> =
        fs::read_dir("/etc").into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    for name in PUBLIC_SETTINGS {
        let path = Path::new("/etc").join(name.trim_end_matches('*'));
        let is_named = |it: &&PathBuf| {
            name.ends_with('*')
                && it.as_os_str().as_encoded_bytes().starts_with(path.as_os_str().as_encoded_bytes())
        };
        let places: BTreeSet<&PathBuf> = named.iter().filter(is_named).chain([&path]).collect();
        mounts.extend(places.into_iter().filter(|place| place.exists()).map(|place| read_only(place)));
    }
    mounts.extend(made_up_settings());
    mounts
}

fn made_up_settings() -> [Mount; 4] {
    [
        (
            "passwd",
            format!(
                "sandbox:x:{SANDBOX_ID}:{SANDBOX_ID}::{HOME}:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n"
            ),
        ),
        ("group", format!("sandbox:x:{SANDBOX_ID}:\nnogroup:x:65534:\n")),
        ("hosts", "127.0.0.1 localhost sandbox\n::1 localhost\n".into()),
        ("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n".into()),
    ]
    .map(|(name, content)| Mount::File { content, at: Path::new("/etc").join(name) })
}

fn read_only(path: &Path) -> Mount {
    Mount::ReadOnly { source: path.to_owned(), at: path.to_owned() }
}
