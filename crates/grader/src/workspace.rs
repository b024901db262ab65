//! The repository as a run sees it: layers, topmost first, read here without mounting them.

use std::collections::HashMap;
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

    /// The regular files below `folder`, sorted. It looks at no single file, so a whole repository is quick.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let mut seen: HashMap<PathBuf, Seen> = HashMap::new();
        for layer in &self.0 {
            match layer {
                Layer::Removed(paths)
                    if paths.iter().any(|removed| Path::new(folder).starts_with(removed)) =>
                {
                    break;
                }
                Layer::Removed(paths) => {
                    for path in paths {
                        // A layer above may have put something new there. What lies below is gone all the same.
                        let now = seen.entry(path.clone()).or_insert(Seen::Closed);
                        *now = if *now == Seen::Folder { Seen::Closed } else { *now };
                    }
                }
                Layer::Folder(root)
                    if files::inspect(root, Path::new(folder)).is_some_and(|it| it.is_dir()) =>
                {
                    add_visible(root, Path::new(folder), &mut seen);
                }
                Layer::Folder(_) => {}
            }
        }
        let files = seen.into_iter().filter(|(_, seen)| *seen == Seen::File);
        let mut paths: Vec<String> =
            files.filter_map(|(path, _)| path.into_os_string().into_string().ok()).collect();
        paths.sort_unstable();
        paths
    }
}

/// What the topmost layer that has a path has there.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Seen {
    File,
    /// Lower layers add to it.
    Folder,
    /// Something that is not listed, and hides what lower layers have.
    Closed,
}

fn add_visible(root: &Path, folder: &Path, seen: &mut HashMap<PathBuf, Seen>) {
    for entry in fs::read_dir(root.join(folder)).into_iter().flatten().flatten() {
        let here = match entry.file_type() {
            Ok(kind) if kind.is_file() => Seen::File,
            Ok(kind) if kind.is_dir() => Seen::Folder,
            _ => Seen::Closed,
        };
        let path = folder.join(entry.file_name());
        if *seen.entry(path.clone()).or_insert(here) == Seen::Folder && here == Seen::Folder {
            add_visible(root, &path, seen);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn upper_layers_hide_and_replace_what_lies_below() {
        let [top, bottom] = [
            &["was-folder", "was-file/new", "both/a"][..],
            &["was-folder/old", "was-file", "both/b", "gone/c"],
        ]
        .map(|names| {
            let layer = tempfile::tempdir().unwrap();
            names.iter().for_each(|name| files::write(layer.path(), name, b"", false).unwrap());
            layer
        });
        let removed = Layer::Removed(["gone", "was-file"].map(PathBuf::from).into());
        let workspace =
            Workspace(vec![Layer::Folder(top.path().into()), removed, Layer::Folder(bottom.path().into())]);
        assert_eq!(workspace.list(""), ["both/a", "both/b", "was-file/new", "was-folder"]);
        assert!(workspace.list("gone").is_empty() && workspace.read("gone/c").is_none());
    }
}
