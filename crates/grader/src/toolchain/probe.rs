//! Finds where the host's programs really live, behind shims, symlinks and virtual environments.
//!
//! Programs are asked from `/`, never from the repository, where a pull request's files could steer them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};

use crate::files::LINK_HOPS_MAX;
use crate::paths::file_name;

/// Variables by which version managers choose a toolchain.
pub(super) const CHOOSERS: [&str; 8] = [
    "PATH",
    "HOME",
    "PYENV_VERSION",
    "PYTHONPATH",
    "PYTHONUSERBASE",
    "RUSTUP_TOOLCHAIN",
    "RUSTUP_HOME",
    "JAVA_HOME",
];
/// Files in the home folder by which they do.
const CHOICES: [&str; 5] = [
    ".pyenv/version",
    ".rustup/settings.toml",
    ".tool-versions",
    ".config/mise/config.toml",
    ".volta/tools/user/platform.json",
];

/// Importing `json` or `importlib.util` would double the time that this takes.
const ASK_PYTHON: &str = "
import os, site, sys
from importlib.machinery import PathFinder
pytest = PathFinder.find_spec('pytest')
home = pytest and pytest.origin and os.path.dirname(os.path.dirname(pytest.origin))
user = site.ENABLE_USER_SITE and site.getusersitepackages()
answers = ['', sys.executable, sys.version.split()[0], sys.prefix, sys.base_prefix, user, site.getuserbase(), home]
answers += [path for path in sys.path if path.endswith('-packages')]
sys.stdout.buffer.write(b''.join(os.fsencode(answer or '') + bytes(1) for answer in answers))";

struct Python {
    executable: PathBuf,
    version: String,
    prefixes: [PathBuf; 2],
    user_site: Option<PathBuf>,
    user_base: PathBuf,
    pytest_home: Option<PathBuf>,
    sites: Vec<PathBuf>,
}

impl Python {
    fn at(program: &Path) -> Option<Self> {
        let printed = ask(program, &["-c", ASK_PYTHON])?;
        // Before the answers and after them is whatever else the interpreter printed.
        let answers: Vec<&str> = printed.split('\0').collect();
        let [
            _,
            executable,
            version,
            prefix,
            base_prefix,
            user_site,
            user_base,
            pytest_home,
            ref sites @ ..,
            _,
        ] = answers[..]
        else {
            return None;
        };
        let optional = |path: &str| (!path.is_empty()).then(|| PathBuf::from(path));
        Some(Self {
            executable: optional(executable)?,
            version: version.into(),
            prefixes: [prefix.into(), base_prefix.into()],
            user_site: optional(user_site),
            user_base: user_base.into(),
            pytest_home: optional(pytest_home),
            sites: sites.iter().map(PathBuf::from).collect(),
        })
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Probe {
    /// Installations, as the folder above a `bin`.
    pub prefixes: BTreeSet<PathBuf>,
    /// Files and folders needed just as they are.
    pub extras: BTreeSet<PathBuf>,
    /// Folders for PATH, in order.
    pub path: Vec<PathBuf>,
    pub env: BTreeMap<String, String>,
    pub versions: BTreeMap<String, String>,
    /// Installed Python distributions, which are part of what the tests run on.
    pub packages: BTreeSet<String>,
    /// The probe holds while these files keep their [`stamp`].
    pub stamps: BTreeMap<PathBuf, String>,
}

pub(super) fn stamp(path: &Path) -> String {
    path.metadata()
        .map(|it| format!("{} {} {}.{}", it.ino(), it.len(), it.mtime(), it.mtime_nsec()))
        .unwrap_or_default()
}

/// Those of `names` that PATH has, each with its place.
pub(super) fn locate(names: &[&str]) -> Vec<(String, PathBuf)> {
    names.iter().filter_map(|name| Some(((*name).to_owned(), find_on_path(name)?))).collect()
}

pub(crate) fn find_on_path(name: &str) -> Option<PathBuf> {
    if name.contains('/') {
        return Some(PathBuf::from(name)).filter(|path| path.is_absolute() && path.is_file());
    }
    let folders = std::env::var_os("PATH")?;
    let mut places =
        std::env::split_paths(&folders).filter(|it| it.is_absolute()).map(|folder| folder.join(name));
    places.find(|place| place.metadata().is_ok_and(|it| it.is_file() && it.mode() & 0o111 != 0))
}

/// Whether `name` is an interpreter's, as `python3.13t` is and `python3-config` is not.
pub(crate) fn is_python(name: &str) -> bool {
    let is_number = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    name.strip_prefix("python").is_some_and(|version| is_number(version.trim_end_matches('t')))
}

pub(crate) fn ask(program: &Path, arguments: &[&str]) -> Option<String> {
    let mut command = Command::new(program);
    // Node takes three times as long to start if it has certificates to read.
    command.args(arguments).env_remove("NODE_EXTRA_CA_CERTS");
    let done = command.current_dir("/").stdin(Stdio::null()).output().ok()?;
    done.status.success().then(|| String::from_utf8_lossy(&done.stdout).trim().to_owned())
}

/// Where `program` leads, if that is the binary of an installation of Node, and no version manager's shim.
fn node_itself(program: &Path) -> Option<PathBuf> {
    let real = program.canonicalize().ok().filter(|it| it.ends_with("bin/node"))?;
    let mut magic = [0; 4];
    File::open(&real).and_then(|mut file| file.read_exact(&mut magic)).ok()?;
    (magic == *b"\x7fELF" && real.parent()?.with_file_name("include/node/node.h").exists()).then_some(real)
}

impl Probe {
    pub fn of_programs(names: &[&str]) -> Self {
        Self::of(&locate(names))
    }

    pub fn of(programs: &[(String, PathBuf)]) -> Self {
        let mut probe = Self::default();
        std::env::home_dir()
            .iter()
            .for_each(|home| CHOICES.iter().for_each(|file| probe.watch(&home.join(file))));
        probe.watch(Path::new("/var/lib/dpkg/status"));
        for (name, found) in programs {
            probe.watch(found);
            let name = file_name(name);
            let is_known = match name {
                "pytest" | "py.test" | "pip" | "pip3" => probe.add_python_script(found),
                "node" => probe.add_node(found),
                "cargo" | "rustc" => probe.add_rust(),
                _ if name.starts_with("python") => probe.add_python(found),
                _ => None,
            };
            if is_known.is_none() {
                probe.add_program(found);
            }
        }
        probe
    }

    pub fn is_current(&self) -> bool {
        self.stamps.iter().all(|(path, then)| stamp(path) == *then)
    }

    fn watch(&mut self, path: &Path) {
        self.stamps.insert(path.to_owned(), stamp(path));
    }

    /// Adds a program with the installation of each symlink on the way to it.
    fn add_program(&mut self, program: &Path) {
        self.watch(program);
        self.path.extend(program.parent().map(Path::to_owned).filter(|folder| !self.path.contains(folder)));
        let hops = std::iter::successors(Some(program.to_owned()), |link| {
            let target = link.read_link().ok()?;
            // `..` is resolved on the host, so that no mount's path holds it.
            let next = link.parent()?.join(&target);
            if target.is_absolute() {
                Some(next)
            } else {
                Some(next.parent()?.canonicalize().ok()?.join(next.file_name()?))
            }
        });
        for hop in hops.take(LINK_HOPS_MAX) {
            let prefix = hop.parent().filter(|folder| folder.ends_with("bin")).and_then(Path::parent);
            self.prefixes.extend(prefix.map(Path::to_owned));
            self.extras.insert(hop);
        }
    }

    fn add_python(&mut self, program: &Path) -> Option<()> {
        let python = Python::at(program)?;
        self.add_program(&python.executable);
        self.versions.entry("python".into()).or_insert(python.version);
        for prefix in python.prefixes {
            self.extras.extend(
                ["bin", "lib", "lib64", "pyvenv.cfg"]
                    .map(|part| prefix.join(part))
                    .into_iter()
                    .filter(|it| it.exists()),
            );
            self.prefixes.insert(prefix);
        }
        if let Some(site) = &python.user_site {
            self.watch(site);
            if site.exists() {
                self.env.insert("PYTHONUSERBASE".into(), python.user_base.to_str()?.into());
                self.extras.insert(site.clone());
            }
        }
        let mut sites = python.sites;
        // As `pip install --target` leaves it, found through the host's PYTHONPATH.
        let is_on_python_path = |home: &PathBuf| {
            std::env::var_os("PYTHONPATH")
                .is_some_and(|it| std::env::split_paths(&it).any(|entry| entry == *home))
        };
        if let Some(home) = python.pytest_home.filter(is_on_python_path) {
            self.env.insert("PYTHONPATH".into(), home.to_str()?.into());
            sites.push(home);
        }
        for site in sites {
            self.watch(&site);
            let names = site
                .read_dir()
                .into_iter()
                .flatten()
                .flatten()
                .map(|it| it.file_name().display().to_string());
            self.packages.extend(names.filter_map(|name| Some(name.strip_suffix(".dist-info")?.to_owned())));
            self.extras.insert(site);
        }
        Some(())
    }

    /// A script such as `pytest` belongs to the interpreter on its first line, or, if it is a shim, to the one beside it.
    fn add_python_script(&mut self, script: &Path) -> Option<()> {
        let text = std::fs::read_to_string(script).ok()?;
        let interpreter =
            text.strip_prefix("#!")?.split_whitespace().next().filter(|it| it.contains("python"));
        match interpreter {
            Some(interpreter) => self.add_python(Path::new(interpreter)).map(|()| self.add_program(script)),
            None => self.add_python(&script.with_file_name("python3")),
        }
    }

    fn add_node(&mut self, program: &Path) -> Option<()> {
        let answer = match node_itself(program) {
            // This answers before the engine starts, in a tenth of the time.
            Some(node) => format!("{} {}", ask(&node, &["--version"])?.strip_prefix('v')?, node.to_str()?),
            None => ask(program, &["-p", "process.versions.node + ' ' + process.execPath"])?,
        };
        let (version, executable) = answer.split_once(' ')?;
        self.versions.insert("node".into(), version.into());
        self.add_program(Path::new(executable));
        Some(())
    }

    fn add_rust(&mut self) -> Option<()> {
        let rustc = find_on_path("rustc")?;
        let sysroot = PathBuf::from(ask(&rustc, &["--print", "sysroot"])?);
        let real = sysroot.join("bin/rustc");
        self.versions.insert("rustc".into(), ask(&real, &["--version"])?.trim_start_matches("rustc ").into());
        self.add_program(&real);
        // Without a cargo of its own, the toolchain is no rustup's, and the cargo on PATH is the real one.
        sysroot.join("bin/cargo").exists().then_some(())
    }
}
