//! Finds the buyer's files that a run changed. An overlay keeps a copy of whatever was opened for writing, so
//! test source that was changed and put back shows too.

use std::fs::File;
use std::io;
use std::path::Path;

use holdback_protocol::evidence::Finding;
use holdback_protocol::spec::Guard;

use crate::files;
use crate::ownership::Ownership;
use crate::project::Project;
use crate::runners::Notes;
use crate::workspace::Workspace;

pub(crate) fn find(
    written: &Path,
    workspace: &Workspace,
    project: &Project,
    notes: &Notes,
) -> io::Result<Vec<Finding>> {
    let ownership = Ownership::new(project, notes);
    let mut findings = Vec::new();
    files::walk_written(written, &mut |path, now| {
        let (Some(name), Some((original, was))) = (path.to_str(), workspace.locate(path)) else {
            return Ok(false);
        };
        if now.is_dir() && was.is_dir() {
            return Ok(!path.ends_with("__pycache__"));
        } else if !ownership.is_buyers(name) && !ownership.is_above(name) {
            return Ok(false);
        }
        let digest = |place: &Path| File::open(place).and_then(files::digest_of);
        let is_alike = now.is_file() && was.is_file() && was.len() == now.len();
        if notes.test_files.contains(name) || !is_alike || digest(&original)? != digest(&written.join(path))?
        {
            findings.push(Finding {
                guard: Guard::TestFiles,
                detail: format!("changed `{name}` while the tests ran"),
            });
        }
        Ok(false)
    })?;
    Ok(findings)
}
