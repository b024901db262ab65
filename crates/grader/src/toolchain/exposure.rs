//! Decides what a sandbox may see of the host: whose programs, and which places are kept out of view.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use holdback_sandbox::Mount;

use super::probe::{Probe, is_python};
use super::{COMPANIONS, SYSTEM, read_only, system_mounts};
use crate::paths::file_name;

/// Names, between commas, the further programs that a stranger's task may use.
const OFFERED: &str = "HOLDBACK_PROGRAMS";

/// Whether a stranger's task may have the program that it calls `name`. Its whole installation comes with it, and
/// that of a program which is no toolchain may hold the host's own settings.
pub(super) fn is_offered(name: &str, place: &Path) -> bool {
    let name = file_name(name);
    if std::env::var(OFFERED).is_ok_and(|names| names.split(',').any(|offered| offered.trim() == name)) {
        return true;
    } else if name.starts_with("python") {
        // The probe starts whatever has such a name, outside the sandbox.
        return is_python(name);
    }
    let is_toolchain =
        COMPANIONS.iter().any(|(known, _)| *known == name) || matches!(name, "rustc" | "py.test" | "pip3");
    is_toolchain || (is_in_system(place) && place.canonicalize().is_ok_and(|real| is_in_system(&real)))
}

pub(crate) fn is_in_system(path: &Path) -> bool {
    SYSTEM.iter().any(|system| path.starts_with(system) && path != Path::new(system))
}

pub(super) fn host_mounts(probe: &Probe, secrets: &[PathBuf]) -> Vec<Mount> {
    let home = std::env::home_dir().unwrap_or_default();
    // A prefix such as ~/.local or ~/.cargo holds credentials beside its programs.
    let is_only_software = |prefix: &&PathBuf| {
        prefix.parent().is_some_and(|above| {
            above != home || prefix.join("pyvenv.cfg").exists() || prefix.join("conda-meta").exists()
        }) && !secrets.iter().chain([&home]).any(|secret| secret.starts_with(prefix))
            && ![".git", "credentials.toml", "credentials"].iter().any(|name| prefix.join(name).exists())
    };
    let wanted: BTreeSet<&PathBuf> =
        probe.prefixes.iter().filter(is_only_software).chain(&probe.extras).collect();
    let mut mounts = system_mounts();
    // Tests or a node's data in /usr/src/app, as containers often have them, would otherwise be in view.
    let covered = outermost(secrets.iter().filter(|secret| is_in_system(secret)), is_in_system);
    for (index, at) in covered.iter().map(|place| place.to_path_buf()).enumerate() {
        mounts.push(match at.is_file() {
            true => Mount::File { content: String::new(), at },
            false => Mount::Scratch { name: format!("cover{index}"), at, follow_symlinks: true },
        });
    }
    let mut bound: Vec<&Path> = Vec::new();
    for path in wanted {
        let is_system = SYSTEM.iter().chain(&["/etc"]).any(|system| path.starts_with(system));
        let is_in_view = is_system && !covered.iter().any(|secret| path.starts_with(secret));
        if !is_in_view && !bound.iter().any(|above| path.starts_with(above)) && path.exists() {
            bound.push(path);
            mounts.push(read_only(path));
        }
    }
    mounts
}

/// The places to cover so that no secret shows. Nothing can be mounted below a folder that is closed to others.
fn outermost<'a>(
    secrets: impl Iterator<Item = &'a PathBuf>,
    may_cover: impl Fn(&Path) -> bool,
) -> Vec<&'a Path> {
    let is_closed =
        |folder: &&Path| may_cover(folder) && folder.metadata().is_ok_and(|it| it.mode() & 1 == 0);
    let mut places: Vec<&Path> =
        secrets.map(|secret| secret.ancestors().filter(is_closed).last().unwrap_or(secret)).collect();
    places.sort();
    places.dedup_by(|later, earlier| later.starts_with(earlier));
    places
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_among_the_systems_files_are_covered() {
        let secrets = ["/usr/bin/env", "/usr/no-such/data", "/usr/no-such/data/cache", "/srv/data"];
        let mounts = host_mounts(&Probe::default(), &secrets.map(PathBuf::from));
        let added = &mounts[system_mounts().len()..];
        let [Mount::File { content, at: file }, Mount::Scratch { at: folder, .. }] = added else {
            panic!("{added:?}")
        };
        assert_eq!((&**content, &**file, &**folder), ("", Path::new(secrets[0]), Path::new(secrets[1])));
    }

    #[test]
    fn a_stranger_gets_toolchains_and_the_systems_programs() {
        for name in ["python3", "python3.13t", "/usr/local/bin/python", "node", "cargo"] {
            assert!(is_offered(name, Path::new("/opt/any/bin/program")), "{name}");
        }
        assert!(is_offered("env", Path::new("/usr/bin/env")));
        assert!(!is_offered("python3-config", Path::new("/usr/bin/env")));
        assert!(!is_offered("backup", Path::new("/opt/any/bin/backup")));
    }
}
