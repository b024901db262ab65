//! The buyer's set-up command: run once on the base, with the network, and kept as layers.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use holdback_protocol::digest::Digest;
use holdback_protocol::evidence::Ending;
use holdback_protocol::spec::Setup;
use holdback_sandbox::{Cell, Finished, Layer, Mount, Plan};
use serde::{Deserialize, Serialize};

use super::Toolchain;
use crate::bench::{HOME, REPO, overlay, scratch_name, tmp};
use crate::fault::{During, Fault};
use crate::project::Project;
use crate::{Progress, files};

const TIMEOUT: Duration = Duration::from_secs(30 * 60);
const RECORD: &str = "record.json";
const VENV: &str = ".venv";
/// How the host reaches registries. Nothing else of its environment gets in.
const NETWORK_VARIABLES: [&str; 12] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "PIP_INDEX_URL",
    "PIP_EXTRA_INDEX_URL",
    "PIP_DEFAULT_TIMEOUT",
    "UV_DEFAULT_INDEX",
    "NPM_CONFIG_REGISTRY",
    "GOPROXY",
];
const CERTIFICATE_VARIABLES: [&str; 6] = [
    "SSL_CERT_FILE",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "CARGO_HTTP_CAINFO",
    "GIT_SSL_CAINFO",
];
/// Downloads that were unpacked elsewhere, and logs.
const DROPPED: [&str; 3] = [".cache/pip", ".cache/uv", ".npm"];
/// Kept, but derived or stamped with the time, so outside the digest: locked dependencies give one digest anywhere.
const VOLATILE: [&str; 5] =
    ["__pycache__", ".cargo/registry/index", ".cargo/.global-cache", "_remote.repositories", "uv_cache.json"];

#[derive(Serialize, Deserialize)]
struct Record {
    layer: Digest,
    /// Folders that set-up added to the repository, such as `node_modules`.
    installed: BTreeSet<String>,
}

impl Toolchain {
    /// Adds what the task's set-up command makes of `base`.
    pub fn set_up(&mut self, project: &Project, base: &Path, progress: Progress<'_>) -> Result<(), Fault> {
        let Some(command) = &project.task().setup else { return Ok(()) };
        let place = (self.environment.digest, &self.env);
        let entry = project.cache.entry(
            "setup",
            &(&project.tree.base.tree, command, &project.task().tests.env, place),
            |folder| {
                progress("Running the set-up command, with the network");
                let finished = holdback_sandbox::run(self.plan(command, project, base))?;
                if finished.ending != Ending::Exited(0) {
                    return Err(failure(project, finished.ending).with_log(&finished.log));
                }
                let record = keep(&finished, base, folder, project.task().limits.disk_bytes)
                    .during("keep what set-up made")?;
                refuse_a_copy_of_the_base(project, folder)?;
                files::write_json(&folder.join(RECORD), &record)
                    .and_then(|()| Ok(rustix::fs::syncfs(File::open(folder)?)?))
                    .during("keep what set-up made")
            },
        )?;
        let Record { layer, installed } =
            files::read_json(&entry.folder.join(RECORD)).during("read the set-up layer")?;

        let [repo, home] = [REPO, HOME].map(|place| entry.folder.join(scratch_name(place)));
        for (folder, place, part) in [
            (&repo, REPO, "node_modules/.bin"),
            (&home, HOME, ".local/bin"),
            (&home, HOME, ".venv/bin"),
            (&repo, REPO, ".venv/bin"),
        ] {
            if folder.join(part).is_dir() {
                self.env.entry("PATH".into()).and_modify(|path| *path = format!("{place}/{part}:{path}"));
            }
        }
        if files::inspect(&home, Path::new(VENV)).is_some_and(|it| it.is_dir()) {
            self.mounts.push(Mount::ReadOnly { source: home.join(VENV), at: Path::new(HOME).join(VENV) });
        }
        // `uv run` would install the project again, which needs the network.
        self.env.insert("UV_NO_SYNC".into(), "1".into());
        self.identity = Digest::of_json(&(self.identity, layer));
        self.environment.setup = Some(Setup { command: command.clone(), layer });
        (self.repo_layers, self.home_layers) = (vec![Layer::Folder(repo)], vec![Layer::Folder(home)]);
        self.installed = installed;
        self.entries.push(entry);
        Ok(())
    }

    fn plan(&self, command: &[String], project: &Project, base: &Path) -> Plan {
        let mut mounts =
            vec![tmp(true), overlay(REPO, vec![Layer::Folder(base.to_owned())]), overlay(HOME, Vec::new())];
        mounts.extend(self.mounts.iter().cloned());
        let mut env = BTreeMap::from([("UV_LINK_MODE".to_owned(), "copy".to_owned())]);
        env.extend(
            NETWORK_VARIABLES.iter().filter_map(|name| Some(((*name).to_owned(), std::env::var(name).ok()?))),
        );
        for name in ["/etc/hosts", "/etc/resolv.conf"] {
            mounts.extend(
                fs::read_to_string(name).ok().map(|content| Mount::File { content, at: name.into() }),
            );
        }
        for name in CERTIFICATE_VARIABLES {
            if let Some(source) = std::env::var_os(name).map(PathBuf::from).filter(|file| file.is_file()) {
                env.insert(name.into(), format!("/holdback/certificates/{name}"));
                mounts.push(Mount::ReadOnly { source, at: env[name].clone().into() });
            }
        }
        env.extend(self.variables(&project.task().tests.env));
        // The toolchain's Python is read-only, so pip gets an environment of its own to install into.
        let uses_pip = command
            .iter()
            .flat_map(|word| word.split_whitespace())
            .any(|word| matches!(word, "pip" | "pip3"));
        // An image's packages are part of what the buyer pinned, and stay in view.
        let inherit = if self.environment.is_image { "--system-site-packages" } else { "" };
        let in_venv =
            format!("python3 -m venv {inherit} {HOME}/{VENV} && . {HOME}/{VENV}/bin/activate && exec \"$@\"");
        let prelude = ["sh", "-c", &in_venv, "setup"].map(str::to_owned).into_iter().filter(|_| uses_pip);
        let main = Cell {
            command: prelude.chain(command.iter().cloned()).collect(),
            env,
            directory: REPO.into(),
            mounts,
        };
        Plan { network: true, ..Plan::sealed(main, project.task().limits, TIMEOUT) }
    }
}

fn failure(project: &Project, ending: Ending) -> Fault {
    let (problem, hint) = match ending {
        Ending::TimedOut => ("took more than 30 minutes", "Install less, or use an image that has it all"),
        Ending::MemoryLimit => {
            ("needed more than `limits.memory`", "Raise it; the files that set-up writes count too")
        }
        Ending::OutputLimit => ("printed more than `limits.output`", "Raise it"),
        Ending::Exited(_) | Ending::Signalled(_) => {
            ("failed", "Check that it works in a fresh clone of the base")
        }
    };
    Fault {
        code: "setup_failed",
        ..project.complain("environment.setup", format!("the set-up command {problem}"), hint)
    }
}

fn keep(finished: &Finished, base: &Path, folder: &Path, disk_bytes: u64) -> std::io::Result<Record> {
    for name in [REPO, HOME].map(scratch_name) {
        let written = finished.scratch.folder(name);
        files::check_length(&written, disk_bytes)?;
        files::copy(&written, &folder.join(name), &|path| !DROPPED.iter().any(|it| path == Path::new(it)))?;
        files::adopt(&folder.join(name))?;
    }
    let mut installed = BTreeSet::new();
    files::walk(&folder.join(scratch_name(REPO)), &mut |path, metadata| {
        let is_new = metadata.is_dir() && files::inspect(base, path).is_none();
        installed.extend(is_new.then(|| path.to_string_lossy().into_owned()));
        Ok(!is_new)
    })?;
    let layer = files::fingerprint(folder, &|path| !VOLATILE.iter().any(|name| path.ends_with(name)))?.0;
    Ok(Record { layer, installed })
}

/// After `pip install .` the tests would import the base's code, whatever a submission does.
fn refuse_a_copy_of_the_base(project: &Project, folder: &Path) -> Result<(), Fault> {
    let mut is_copied = false;
    files::walk(folder, &mut |path, metadata| {
        if metadata.is_file() && path.ends_with("direct_url.json") {
            let origin: serde_json::Value =
                serde_json::from_slice(&fs::read(folder.join(path))?).unwrap_or_default();
            is_copied |= origin["url"] == format!("file://{REPO}") && origin["dir_info"]["editable"] != true;
        }
        Ok(true)
    })
    .during("read the set-up layer")?;
    if is_copied {
        let problem =
            "set-up installs a copy of the base, which the tests would import instead of the submission";
        return Err(project.complain("environment.setup", problem, "Install it with `pip install -e .`"));
    }
    Ok(())
}
