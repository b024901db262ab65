//! The buyer's files that go over the repository: named by digest, and cached as a layer.

use std::collections::BTreeSet;
use std::path::Path;

use holdback_protocol::digest::Digest;

use crate::cache::{Cache, Entry};
use crate::fault::{During, Fault};
use crate::files;

/// What running or browsing the tests leaves behind, which must not change the terms.
pub(crate) const LITTER: [&str; 5] = [".git", "__pycache__", ".pytest_cache", ".DS_Store", "Thumbs.db"];

pub(crate) struct Bundle {
    /// The commitment in the terms.
    pub digest: Digest,
    /// Known only to those who hold the files. It salts the ids of hidden tests.
    pub secret: Digest,
    pub paths: BTreeSet<String>,
    pub layer: Entry,
}

impl Bundle {
    pub fn read(folder: &Path, cache: &Cache) -> Result<Self, Fault> {
        let step = format!("read the bundle {}", folder.display());
        let keep = |path: &Path| !LITTER.iter().any(|name| path.ends_with(name));
        let (secret, paths) = files::fingerprint(folder, &keep).during(&step)?;
        let digest = Digest::of(&secret.0);
        // The digest covers no empty folder, and one would hide a file of the layers below from every task that
        // shares this entry.
        let covered: BTreeSet<&Path> = paths.iter().flat_map(|path| path.ancestors()).collect();
        let layer = cache.entry("bundle", &("files", digest), |layer| {
            files::copy(folder, layer, &|path| covered.contains(path))
                .and_then(|()| files::adopt(layer))
                .during(&step)?;
            if files::fingerprint(layer, &keep).during(&step)?.0 != secret {
                return Err(Fault::new(
                    "machine_failed",
                    "The bundle changed while it was read",
                    "Try again",
                ));
            }
            Ok(())
        })?;
        let paths = paths.iter().map(|path| path.to_string_lossy().into_owned()).collect();
        Ok(Self { digest, secret, paths, layer })
    }
}
