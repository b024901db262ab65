//! The repository as a run sees it: layers, topmost first, read here without mounting them.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use holdback_sandbox::Layer;

use crate::files;

/// No test source or settings file comes near this.
const READ_BYTES_MAX: u64 = 16 << 20;

#[derive(Clone)]
pub(crate) struct Workspace(pub Vec<Layer>);

impl Workspace {
    /// Where on the host `path` comes from.
    pub fn locate(&self, path: &Path) -> Option<(PathBuf, Metadata)> {
        for layer in &self.0 {
            match layer {
                Layer::Removed(paths) if paths.iter().any(|removed| path.starts_with(removed)) => {
                    return None;
                }
                Layer::Removed(_) => {}
                Layer::Folder(folder) => {
                    let mut at_or_above =
                        path.ancestors().filter_map(|it| Some((it, files::inspect(folder, it)?)));
                    match at_or_above.next() {
                        Some((found, metadata)) if found == path => {
                            return Some((folder.join(path), metadata));
                        }
                        Some((_, metadata)) if !metadata.is_dir() => return None,
                        _ => {}
                    }
                }
            }
        }
        None
    }

    pub fn read(&self, path: &str) -> Option<Vec<u8>> {
        let (place, metadata) = self.locate(Path::new(path))?;
        (metadata.is_file() && metadata.len() <= READ_BYTES_MAX).then(|| fs::read(place).ok())?
    }

    /// The regular files below `folder`, sorted.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let mut found = BTreeSet::new();
        for layer in &self.0 {
            if let Layer::Folder(root) = layer
                && files::inspect(root, Path::new(folder)).is_some_and(|it| it.is_dir())
            {
                let _ = files::walk(&root.join(folder), &mut |path, metadata| {
                    found.extend(metadata.is_file().then(|| Path::new(folder).join(path)));
                    Ok(true)
                });
            }
        }
        let visible = found.into_iter().filter(|path| self.locate(path).is_some_and(|(_, it)| it.is_file()));
        visible.filter_map(|path| path.into_os_string().into_string().ok()).collect()
    }
}
