//! What a provider may read of a task, for those who advise on it. A hidden bundle is no part of that.

use std::collections::BTreeSet;
use std::fs;

use holdback_protocol::paths::Globs;

use crate::fault::Fault;
use crate::ownership::test_folder_of;
use crate::paths::file_name;
use crate::project::Project;

pub struct Overview {
    pub files: Vec<String>,
    /// Those of the files that look like tests or are named as the buyer's, the bundle's first.
    pub test_files: Vec<String>,
}

impl Project {
    pub fn overview(&self) -> Result<Overview, Fault> {
        let bundled = self.visible_bundle().map(|bundle| bundle.paths.clone()).unwrap_or_default();
        let mut files = BTreeSet::new();
        self.tree.all_below("", &mut |path, _| {
            files.insert(path.to_owned());
            true
        })?;
        let named = Globs::new(&self.task().tests.files).unwrap_or_default();
        let is_test = |path: &&String| {
            let name = file_name(path);
            test_folder_of(path).is_some()
                || named.covering(path).is_some()
                || name.starts_with("test_")
                || ["_test.", ".test.", ".spec."].iter().any(|mark| name.contains(mark))
        };
        let test_files = bundled.iter().chain(files.difference(&bundled).filter(is_test)).cloned().collect();
        Ok(Overview { files: files.union(&bundled).cloned().collect(), test_files })
    }

    /// One of an overview's files, unless it is no text.
    pub fn text_of(&self, path: &str) -> Option<String> {
        let bytes = match self.visible_bundle() {
            Some(bundle) if bundle.paths.contains(path) => {
                let file = bundle.layer.folder.join(path);
                // A link could lead to any file of this machine.
                file.symlink_metadata().ok().filter(|found| found.is_file())?;
                fs::read(file).ok()?
            }
            _ => self.tree.content(&self.tree.node(path).ok()??).ok()?,
        };
        holdback_protocol::text::decode(&bytes).ok()
    }
}
