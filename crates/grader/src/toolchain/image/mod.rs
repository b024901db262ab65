//! An OCI image as the toolchain: unpacked once, and shown instead of the host's programs.

mod layer;
mod layout;
mod manifest;
mod own_binary;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::path::Path;

use holdback_protocol::digest::Digest;
use holdback_protocol::spec::Environment;
use holdback_protocol::task::Image;
use holdback_sandbox::Mount;

use self::layer::Root;
use self::layout::Layout;
use self::manifest::Contents;
use super::{Toolchain, made_up_settings};
use crate::fault::{During, Fault};
use crate::project::Project;
use crate::{Progress, files};

/// Changes when the same image would unpack differently.
const FORMAT: u32 = 1;
const ROOT: &str = "root";
const VARIABLES: &str = "variables.json";
/// What container engines give an image that names no PATH.
const USUAL_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// The sandbox has its own.
const NOT_SHOWN: [&str; 5] = ["dev", "holdback", "proc", "sys", "tmp"];
/// Files of `/etc` that a run or a set-up gets others in place of.
const COVERED: [&str; 5] = ["passwd", "group", "hosts", "nsswitch.conf", "resolv.conf"];
/// Official images point these into their own, read-only, files. Unset, they lie in the home folder.
const DOWNLOAD_FOLDERS: [&str; 2] = ["CARGO_HOME", "GOPATH"];
/// Each becomes a mount.
const TOP_ENTRIES_MAX: usize = 256;

/// Why an image cannot be used.
enum Flaw {
    Image { problem: String, hint: String },
    Machine(io::Error),
}

impl Flaw {
    fn new(problem: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Image { problem: problem.into(), hint: hint.into() }
    }

    fn too_large(excess: impl std::fmt::Display) -> Self {
        Self::new(format!("the image has more than {excess}"), "Use a smaller image")
    }
}

impl From<io::Error> for Flaw {
    fn from(error: io::Error) -> Self {
        Self::Machine(error)
    }
}

impl Toolchain {
    pub(super) fn of_image(project: &Project, image: &Image, progress: Progress<'_>) -> Result<Self, Fault> {
        let platform = manifest::this_platform();
        let entry = project.cache.entry("image", &(FORMAT, image.digest, &platform), |folder| {
            progress("Unpacking the image");
            match unpack(&project.beside(&image.layout), image.digest, folder) {
                Ok(()) => Ok(()),
                Err(Flaw::Image { problem, hint }) => {
                    Err(project.complain("environment.image", problem, hint))
                }
                Err(Flaw::Machine(error)) => Err(error).during("unpack the image"),
            }
        })?;
        let mut env: BTreeMap<String, String> =
            files::read_json(&entry.folder.join(VARIABLES)).during("read the unpacked image")?;
        env.entry("PATH".into()).or_insert(USUAL_PATH.into());
        let has_setup = project.task().setup.is_some();
        env.retain(|name, _| name != "HOME" && !(has_setup && DOWNLOAD_FOLDERS.contains(&name.as_str())));

        let mut mounts = top_mounts(&entry.folder.join(ROOT)).during("read the unpacked image")?;
        mounts.extend(made_up_settings());
        let mut entries = vec![entry];
        entries.extend(own_binary::mount(&project.cache, &mut mounts)?);
        let tools = BTreeMap::from([("platform".to_owned(), platform)]);
        let environment = Environment { digest: image.digest, is_image: true, tools, setup: None };
        Ok(Self {
            mounts,
            identity: Digest::of_json(&(FORMAT, &environment)),
            environment,
            repo_layers: Vec::new(),
            home_layers: Vec::new(),
            installed: BTreeSet::new(),
            clock: None,
            env,
            entries,
        })
    }
}

fn unpack(place: &Path, digest: Digest, folder: &Path) -> Result<(), Flaw> {
    let layout = Layout::open(place)?;
    let Contents { layers, variables } = Contents::of(&layout, digest)?;
    let top = folder.join(ROOT);
    let mut root = Root::create(&top)?;
    for layer in &layers {
        let mut blob = layout.blob(layer)?;
        let applied = root.apply(&mut blob, layer.digest);
        // A blob that was altered explains whatever else went wrong with it.
        blob.verify().and(applied)?;
    }
    if files::inspect(&top, Path::new("etc")).is_some_and(|it| !it.is_dir()) {
        return Err(Flaw::new("the image's /etc is not a folder", "Build it with a real /etc"));
    }
    // A mount would follow a symlink, and cannot make its own place in a read-only folder.
    for name in COVERED {
        root.make_file(&Path::new("etc").join(name))?;
    }
    if fs::read_dir(&top)?.count() > TOP_ENTRIES_MAX {
        return Err(Flaw::too_large(format_args!("{TOP_ENTRIES_MAX} entries directly in its root")));
    }
    files::adopt(&top)?;
    Ok(files::write_json(&folder.join(VARIABLES), &variables)?)
}

fn top_mounts(root: &Path) -> io::Result<Vec<Mount>> {
    let mut mounts = Vec::new();
    for entry in fs::read_dir(root)? {
        let entry = entry?;
        let (source, at) = (entry.path(), Path::new("/").join(entry.file_name()));
        if NOT_SHOWN.iter().any(|name| entry.file_name() == *name) {
            continue;
        }
        mounts.push(if entry.file_type()?.is_symlink() {
            Mount::Symlink { target: source.read_link()?, at }
        } else {
            Mount::ReadOnly { source, at }
        });
    }
    Ok(mounts)
}
