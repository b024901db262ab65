//! What a runner works with: the assembled workspace, and sealed launches over it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use holdback_protocol::evidence::{Confinement, Ending, Finding};
use holdback_protocol::spec::TestTerms;
use holdback_sandbox::{Cell, Layer, Mount, Plan, Scratch};

use crate::channel::{self, Session};
use crate::fault::{During, Fault};
use crate::files;
use crate::ownership::Ownership;
use crate::paths::file_name;
use crate::runners::Notes;
use crate::site::Site;
use crate::split::{self, Sides};
use crate::workspace::Workspace;

/// The workspace and working directory.
pub(crate) const REPO: &str = "/holdback/repo";
pub(crate) const HOME: &str = "/holdback/home";
/// The runner's assets. What the base's run writes there, such as bytecode, is kept; later runs cannot write.
pub(crate) const LIB: &str = "/holdback/lib";
/// [`Launch::support`], read-only.
pub(crate) const RUN: &str = "/holdback/run";
pub(crate) const REPORT_SOCKET: &str = "/holdback/run/report.sock";
/// Our own binary; see [`crate::inside`].
pub(crate) const HELPER: &str = "/holdback/bin/holdback-inside";

pub(crate) struct Bench<'a> {
    pub tests: &'a TestTerms,
    /// The buyer's own code is being run, so guards watch and report but deny nothing.
    pub pinning: bool,
    /// Empty on the base's first run.
    pub notes: &'a Notes,
    /// What the guards reported while pinning, and must now allow.
    pub excused: &'a BTreeSet<Finding>,
    /// Paths that the submission added or modified, and that were kept.
    pub changed: &'a BTreeSet<String>,
    pub added: &'a BTreeSet<String>,
    pub site: &'a Site,
    pub workspace: Workspace,
    pub ownership: Ownership,
    pub lib: Mount,
    /// Set if the run is split. The workspace is then the tests' side, and holds nothing of the submission.
    pub sides: Option<Sides<'a>>,
}

#[derive(Default)]
pub(crate) struct Launch {
    pub command: Vec<String>,
    /// Laid over the toolchain's variables and the buyer's.
    pub env: BTreeMap<String, String>,
    /// Files under [`RUN`].
    pub support: Vec<(String, Vec<u8>)>,
    /// Files laid over the workspace, such as tests with canaries added.
    pub replaced: Vec<(String, Vec<u8>)>,
}

pub(crate) struct Ran {
    pub ending: Ending,
    /// The beginning and the end of standard output and error.
    pub log: String,
    /// The connections to [`REPORT_SOCKET`], in the order they were made.
    pub sessions: Vec<Session>,
    pub confinement: Confinement,
    pub scratch: Scratch,
}

impl Ran {
    /// What the run wrote over [`REPO`] or [`LIB`].
    pub fn written(&self, over: &str) -> PathBuf {
        self.scratch.folder(scratch_name(over))
    }
}

pub(crate) fn scratch_name(place: &str) -> &str {
    file_name(place)
}

pub(crate) fn overlay(at: &str, layers: Vec<Layer>) -> Mount {
    Mount::Overlay { name: scratch_name(at).into(), layers, at: at.into() }
}

pub(crate) fn tmp(follow_symlinks: bool) -> Mount {
    Mount::Scratch { name: "tmp".into(), at: "/tmp".into(), follow_symlinks }
}

impl Bench<'_> {
    /// A regular file of the workspace.
    pub fn read(&self, path: &str) -> Option<Vec<u8>> {
        self.workspace.read(path)
    }

    /// The regular files below a folder of the workspace. On the root, its cost grows with the repository.
    pub fn list(&self, folder: &str) -> Vec<String> {
        self.workspace.list(folder)
    }

    pub fn is_buyers(&self, path: &str) -> bool {
        self.ownership.is_buyers(path)
    }

    /// Whether the path terms let the provider change `path`.
    pub fn is_writable(&self, path: &str) -> bool {
        self.site.project.rules.breach(path).is_none()
    }

    /// Runs a command over the workspace in a fresh sandbox, with the task's whole timeout.
    pub fn launch(&self, launch: Launch) -> Result<Ran, Fault> {
        let folder = self.site.project.cache.temporary()?;
        let [support, replaced] = ["run", "replaced"].map(|name| folder.path().join(name));
        write_all(&support, &launch.support)
            .and(write_all(&replaced, &launch.replaced))
            .during("prepare the run")?;
        let helper = std::env::current_exe().during("find Holdback's own binary")?;
        let layers = [Layer::Folder(replaced)].into_iter().chain(self.workspace.0.iter().cloned()).collect();
        let mut mounts = vec![
            tmp(true),
            overlay(REPO, layers),
            overlay(HOME, self.site.toolchain.home_layers.clone()),
            self.lib.clone(),
            Mount::ReadOnly { source: support.clone(), at: RUN.into() },
            Mount::ReadOnly { source: helper, at: HELPER.into() },
        ];
        // After /tmp, since a virtual environment may lie below it.
        mounts.extend(self.site.toolchain.mounts.iter().cloned());
        let mut env = self.site.toolchain.variables(&self.tests.env);
        env.extend(launch.env);
        let mut main = Cell { command: launch.command, env, directory: REPO.into(), mounts };
        let companion = split::arrange(self, &mut main, folder.path(), &support).during("prepare the run")?;
        let timeout = Duration::from_secs(self.tests.timeout_seconds.into());
        let plan = Plan { companion, ..Plan::sealed(main, self.site.project.task().limits, timeout) };
        let socket = support.join(scratch_name(REPORT_SOCKET));
        let (finished, heard) = channel::listen_during(&socket, || holdback_sandbox::run(plan))
            .during("listen to the test runner")?;
        let holdback_sandbox::Finished { ending, log, confinement, scratch, .. } = finished?;
        let ending = if heard.overflowed { Ending::OutputLimit } else { ending };
        Ok(Ran { ending, log, sessions: heard.sessions, confinement, scratch })
    }
}

pub(crate) fn write_all(
    folder: &Path,
    contents: &[(impl AsRef<Path>, impl AsRef<[u8]>)],
) -> std::io::Result<()> {
    std::fs::create_dir_all(folder)?;
    for (path, content) in contents {
        files::write(folder, path, content.as_ref(), content.as_ref().starts_with(b"#!/"))?;
    }
    files::adopt(folder)
}
