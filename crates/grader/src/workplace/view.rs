//! What an agent sees of the host: the task's toolchain and its own files, read-only, each at its own path and behind
//! the same symlinks.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use holdback_sandbox::Mount;

use crate::fault::{During, Fault};
use crate::files;
use crate::project::{PRIVATE_PATHS, Project};
use crate::toolchain::{Toolchain, is_in_system};

/// The sandbox has its own.
const TAKEN: [&str; 6] = ["/dev", "/proc", "/sys", "/holdback", "/etc/passwd", "/etc/hosts"];

pub(super) struct View {
    pub is_image: bool,
    mounts: Vec<Mount>,
    /// Real paths, and the symlinks on the ways to them.
    shown: BTreeSet<PathBuf>,
    links: BTreeMap<PathBuf, PathBuf>,
    /// Nothing of these may show. Each comes with its name for people.
    secrets: Vec<(PathBuf, &'static str)>,
    /// Parts of these may show, but never the whole.
    wholes: Vec<(PathBuf, &'static str)>,
}

impl View {
    pub fn new(project: &Project, toolchain: &Toolchain, private: &[PathBuf]) -> Self {
        let (task, repository) = (project.task(), &project.tree.repository.folder);
        let variable = |name| std::env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
        let home = std::env::home_dir();
        let configs = variable("XDG_CONFIG_HOME").into_iter().chain(home.iter().map(|it| it.join(".config")));
        let own = configs.map(|folder| folder.join("holdback")).chain(variable("HOLDBACK_HOME"));
        let listed = std::env::var_os(PRIVATE_PATHS).unwrap_or_default();
        let private = std::env::split_paths(&listed).chain(private.iter().cloned());
        let secrets = [
            (
                task.bundle.as_ref().filter(|_| task.tests.hidden).map(|it| project.beside(it)),
                "the hidden tests",
            ),
            (task.reference.as_ref().map(|it| project.beside(it)), "the reference solution"),
            (project.tree.repository.git_folder().ok(), "the repository's history"),
            (Some(project.cache.root().into()), "Holdback's cache"),
        ];
        let secrets = secrets.into_iter().chain(own.map(|it| (Some(it), "Holdback's wallets and keys")));
        let wholes = [
            (home.clone(), "the home folder"),
            (Some(project.beside(".")), "the task's folder"),
            (Some(repository.clone()), "the repository"),
        ];
        let real = |(place, name): (Option<PathBuf>, _)| Some((place?.canonicalize().ok()?, name));
        let mut view = Self {
            is_image: toolchain.environment.is_image,
            mounts: Vec::new(),
            shown: BTreeSet::new(),
            links: BTreeMap::new(),
            secrets: secrets.chain(private.map(|it| (Some(it), "private files"))).filter_map(real).collect(),
            wholes: wholes.into_iter().filter_map(real).collect(),
        };
        for mount in &toolchain.mounts {
            match mount {
                // The agent's files may lie behind the same symlinks, so both take the same way in.
                Mount::ReadOnly { source, at }
                    if source == at && !is_system(at) && !at.starts_with("/etc") =>
                {
                    view.offer(at);
                }
                other => view.mounts.push(other.clone()),
            }
        }
        view
    }

    /// Shows what the user named, or says why not.
    pub fn expose(&mut self, path: &Path) -> Result<(), Fault> {
        let refuse = |problem: String, hint| {
            Fault::new(
                "agent_invalid",
                format!("The agent cannot be shown {}: {problem}", path.display()),
                hint,
            )
        };
        let (real, links) = follow(path).map_err(|error| refuse(error.to_string(), "Check the path"))?;
        if let Some(problem) = self.obstacle(&real) {
            return Err(refuse(problem, "Keep the agent's files in a folder of their own, and name that"));
        }
        let metadata = real.metadata().map_err(|error| refuse(error.to_string(), "Check the path"))?;
        if !metadata.is_dir() && !metadata.is_file() {
            return Err(refuse("it is neither a file nor a folder".into(), "Name a file or a folder"));
        } else if metadata.is_dir() && is_closed(&metadata) {
            let problem =
                "as root, Holdback runs agents as another user, and this folder is closed to others";
            return Err(refuse(
                problem.into(),
                "Open it with `chmod -R a+rX`, or run Holdback as an ordinary user",
            ));
        }
        self.shown.insert(real);
        self.links.extend(links.into_iter().filter(|(link, _)| !is_taken(link)));
        Ok(())
    }

    /// Shows a part of an installation, if it is there and may be shown. An image brings its own system.
    pub fn offer(&mut self, path: &Path) {
        let Ok((real, mut links)) = follow(path) else { return };
        links.retain(|(link, _)| !is_system(link) && !is_taken(link));
        if self.obstacle(&real).is_none() {
            self.shown.extend((!self.is_image || !is_system(&real)).then_some(real));
            self.links.extend(links);
        }
    }

    fn obstacle(&self, real: &Path) -> Option<String> {
        let inside = self.secrets.iter().find(|(secret, _)| real.starts_with(secret));
        let around = self.secrets.iter().chain(&self.wholes).find(|(place, _)| place.starts_with(real));
        let taken = (is_taken(real) || ["/", "/tmp", "/etc"].iter().any(|it| real == Path::new(it)))
            .then(|| "the sandbox has its own".to_owned());
        inside.or(around).map(|(_, name)| format!("that would show it {name}")).or(taken)
    }

    /// `copies` is an empty folder that outlives the run.
    pub fn into_mounts(mut self, copies: &Path) -> Result<Vec<Mount>, Fault> {
        const STEP: &str = "show the agent its files";
        for (index, (at, _)) in self.secrets.clone().into_iter().enumerate() {
            if self.is_in_view(&at)
                && at.ancestors().skip(1).all(|it| it.metadata().is_ok_and(|it| !is_closed(&it)))
            {
                self.mounts.push(match at.is_dir() {
                    true => Mount::Scratch { name: format!("private{index}"), at, follow_symlinks: true },
                    false => Mount::File { content: String::new(), at },
                });
            }
        }
        for (index, at) in std::mem::take(&mut self.shown).into_iter().enumerate() {
            let mut source = at.clone();
            if at.metadata().is_ok_and(|it| it.is_file() && is_closed(&it)) {
                source = copies.join(index.to_string());
                fs::copy(&at, &source).during(format_args!("copy {}", at.display()))?;
            } else if self.is_in_view(&at) {
                continue;
            }
            self.make_room(&at).during(STEP)?;
            self.mounts.push(Mount::ReadOnly { source, at });
        }
        for (at, target) in std::mem::take(&mut self.links) {
            if !self.is_in_view(&at) && (!is_system(&at) || is_in_system(&at)) {
                self.make_room(&at).during(STEP)?;
                self.mounts.push(Mount::Symlink { target, at });
            }
        }
        files::adopt(copies).during(STEP)?;
        Ok(self.mounts)
    }

    /// The index of the mount that decides what is at `path`.
    fn mount_over(&self, path: &Path) -> Option<usize> {
        self.mounts.iter().rposition(|mount| match mount {
            Mount::ReadOnly { at, .. }
            | Mount::Overlay { at, .. }
            | Mount::Scratch { at, .. }
            | Mount::File { at, .. }
            | Mount::Symlink { at, .. } => path.starts_with(at),
        })
    }

    fn is_in_view(&self, path: &Path) -> bool {
        let mount = self.mount_over(path).map(|index| &self.mounts[index]);
        matches!(mount, Some(Mount::ReadOnly { source, at }) if source == at)
    }

    /// Nothing can be added to an image's read-only folders, so those above `path` are mounted entry by entry.
    fn make_room(&mut self, path: &Path) -> io::Result<()> {
        while let Some(index) = self.mount_over(path).filter(|_| self.is_image && !self.is_in_view(path)) {
            let mut entries = Vec::new();
            match &self.mounts[index] {
                Mount::ReadOnly { source, at } if at != path && source.is_dir() => {
                    for entry in fs::read_dir(source)? {
                        let entry = entry?;
                        let (source, at) = (entry.path(), at.join(entry.file_name()));
                        entries.push(match source.read_link() {
                            Ok(target) => Mount::Symlink { target, at },
                            Err(_) => Mount::ReadOnly { source, at },
                        });
                    }
                }
                Mount::ReadOnly { .. } | Mount::Symlink { .. } => {}
                _ => break,
            }
            self.mounts.splice(index..=index, entries);
        }
        Ok(())
    }
}

/// One of the system's folders, or something below it.
pub(super) fn is_system(path: &Path) -> bool {
    is_in_system(&path.join("_"))
}

pub(super) fn is_taken(path: &Path) -> bool {
    TAKEN.iter().any(|taken| path.starts_with(taken))
}

/// Whether the sandbox's account lacks a right that the owner has.
fn is_closed(metadata: &fs::Metadata) -> bool {
    holdback_sandbox::separate_account().is_some() && (metadata.mode() >> 6) & 0o5 & !metadata.mode() != 0
}

/// The real path, and each symlink on the way with its target.
pub(super) fn follow(path: &Path) -> io::Result<(PathBuf, Vec<(PathBuf, PathBuf)>)> {
    let (mut real, mut rest, mut links) = (PathBuf::new(), std::path::absolute(path)?, Vec::new());
    loop {
        let mut parts = rest.components();
        let mut target = PathBuf::new();
        match parts.next() {
            None => return Ok((real, links)),
            Some(Component::ParentDir) => _ = real.pop(),
            Some(Component::CurDir) => {}
            Some(part) => real.push(part),
        }
        if real.symlink_metadata()?.is_symlink() {
            if links.len() == files::LINK_HOPS_MAX {
                return Err(rustix::io::Errno::LOOP.into());
            }
            target = real.read_link()?;
            links.push((real.clone(), target.clone()));
            real.pop();
        }
        rest = target.join(parts.as_path());
    }
}
