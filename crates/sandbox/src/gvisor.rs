//! The operator's choice to have gVisor's `runsc` run every command, inside the same namespaces and limits.

use std::path::{Path, PathBuf};

use crate::{During, Linkage, Mount, Plan, Result};

pub const RUNSC_VARIABLE: &str = "HOLDBACK_RUNSC";

/// Places in a cell. The current program starts through the host's loader, whatever files the cell has.
const FOLDER: &str = "/.sandbox";
pub(crate) const RUNSC: &str = "/.sandbox/runsc";
const LOADER: &str = "/.sandbox/loader";
pub(crate) const GUEST: &str = "/.sandbox/init";

/// The `runsc` that the operator named, if any.
pub fn runsc() -> Option<PathBuf> {
    std::env::var_os(RUNSC_VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from)
}

/// Gives each cell `runsc` and the current program, and returns the command that starts the latter there.
pub(crate) fn equip(plan: &mut Plan, runsc: &Path) -> Result<Vec<String>> {
    let step = format!("use {}, which {RUNSC_VARIABLE} names", runsc.display());
    let runsc = runsc.canonicalize().during(&step)?;
    runsc.is_file().then_some(()).ok_or("it is not a file").during(&step)?;
    let ours = std::env::current_exe().during("find the current program")?;
    let linkage = Linkage::of_this_program();
    let mut mounts = linkage.mounts(Path::new(LOADER), Path::new(FOLDER));
    mounts.extend(
        [(runsc, RUNSC), (ours, GUEST)].map(|(source, at)| Mount::ReadOnly { source, at: at.into() }),
    );
    for cell in [&mut plan.main].into_iter().chain(&mut plan.companion) {
        cell.mounts.extend(mounts.iter().cloned());
    }
    let loading = linkage.loader.iter().flat_map(|_| [LOADER, "--library-path", FOLDER]);
    Ok(loading.chain([GUEST]).map(str::to_owned).collect())
}
