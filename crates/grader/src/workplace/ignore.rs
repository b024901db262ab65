//! Which new files are no part of the work: those that the base ignores, and what running tools leaves behind.

use std::collections::HashMap;
use std::sync::LazyLock;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use holdback_protocol::paths::{Globs, folders_above};

use crate::git::Kind;
use crate::project::Project;

/// As lines of a `.gitignore`.
pub(super) const LITTER: [&str; 16] = [
    "__pycache__",
    "*.pyc",
    "*.egg-info",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".hypothesis",
    ".tox",
    ".nox",
    ".venv",
    ".coverage",
    "node_modules",
    ".nyc_output",
    ".gradle",
    ".DS_Store",
    ".aider*",
];
/// Tools write these unasked, but they can be work too. So they count where the path terms allow them.
const BY_PRODUCTS: [&str; 9] = [
    "Cargo.lock",
    "package-lock.json",
    "uv.lock",
    "poetry.lock",
    "nohup.out",
    "*.orig",
    "*.rej",
    "/build/",
    "/coverage/",
];
/// A folder that is litter beside this file, and may be source anywhere else.
const BUILD_FOLDERS: [(&str, &str); 4] = [
    ("target", "Cargo.toml"),
    ("target", "pom.xml"),
    ("build", "build.gradle"),
    ("build", "build.gradle.kts"),
];
/// A folder that holds one of these says of itself that it is a cache or an environment.
pub(super) const MARKS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

/// The base's `.gitignore` files, each by its folder, read when first needed.
#[derive(Default)]
pub(super) struct Ignored {
    rules: HashMap<String, Option<Rules>>,
    reports: Option<Globs>,
}

impl Ignored {
    /// For a path whose folders are not ignored.
    pub fn covers(&mut self, project: &Project, path: &str, is_folder: bool) -> bool {
        static USUAL: LazyLock<[Rules; 2]> =
            LazyLock::new(|| [&LITTER[..], &BY_PRODUCTS].map(|lines| Rules::parse(&lines.join("\n"))));
        let mut nearest_first: Vec<&str> = folders_above(path).chain([""]).collect();
        nearest_first.sort_by_key(|folder| std::cmp::Reverse(folder.len()));
        for folder in nearest_first {
            let rules = self.rules.entry(folder.into()).or_insert_with(|| Rules::of_base(project, folder));
            let below = path[folder.len()..].trim_start_matches('/');
            if let Some(is_ignored) = rules.as_ref().and_then(|rules| rules.judge(below, is_folder)) {
                return is_ignored;
            }
        }
        let [is_litter, is_by_product] = USUAL.each_ref().map(|it| it.judge(path, is_folder).is_some());
        let is_built = |(name, manifest): &(&str, &str)| {
            let above = path.strip_suffix(name).filter(|above| above.is_empty() || above.ends_with('/'));
            above.is_some_and(|above| matches!(project.tree.node(&format!("{above}{manifest}")), Ok(Some(_))))
        };
        let is_forbidden = || project.rules.breach(&format!("{path}{}", if is_folder { "/_" } else { "" }));
        let reports =
            self.reports.get_or_insert_with(|| Globs::new(&project.task().tests.report).unwrap_or_default());
        is_litter
            || (is_by_product && is_forbidden().is_some())
            || (is_folder && BUILD_FOLDERS.iter().any(is_built))
            || (!is_folder && reports.covering(path).is_some())
    }
}

struct Rules {
    globs: GlobSet,
    /// For each glob: whether it ignores or takes back, and whether it is for folders only.
    meanings: Vec<(bool, bool)>,
}

impl Rules {
    fn of_base(project: &Project, folder: &str) -> Option<Self> {
        let node = project.tree.node(format!("{folder}/.gitignore").trim_start_matches('/')).ok()??;
        let text = matches!(node.kind, Kind::File | Kind::Executable).then(|| project.tree.content(&node))?;
        Some(Self::parse(&String::from_utf8_lossy(&text.ok()?)))
    }

    /// As git does, it passes over a pattern that is malformed.
    fn parse(text: &str) -> Self {
        let (mut globs, mut meanings) = (GlobSetBuilder::new(), Vec::new());
        for line in text.trim_start_matches('\u{feff}').lines().filter(|line| !line.starts_with('#')) {
            let line = if line.ends_with("\\ ") { line } else { line.trim_end_matches(' ') };
            let pattern = line.strip_prefix('!').unwrap_or(line);
            let name = pattern.strip_suffix('/').unwrap_or(pattern);
            let anywhere = if name.contains('/') { "" } else { "**/" };
            let glob = format!("{anywhere}{}", name.strip_prefix('/').unwrap_or(name));
            let glob = glob.replace('{', "\\{").replace('}', "\\}");
            let built = GlobBuilder::new(&glob).literal_separator(true).backslash_escape(true).build();
            if let (Ok(glob), false) = (built, name.is_empty()) {
                globs.add(glob);
                meanings.push((pattern == line, name != pattern));
            }
        }
        Self { globs: globs.build().unwrap_or_default(), meanings }
    }

    /// What the last rule that matches says.
    fn judge(&self, path: &str, is_folder: bool) -> Option<bool> {
        let mut matching = self.globs.matches(path).into_iter().rev().map(|index| self.meanings[index]);
        matching.find(|(_, is_for_folders)| is_folder || !is_for_folders).map(|(ignores, _)| ignores)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_mean_what_they_do_to_git() {
        let rules = Rules::parse(
            "# note\r\n*.log  \r\n!keep.log\r\n/out\nbuild/\ndata/*\n!data/a\n{x,y}\n\\#z\nd/**\n",
        );
        for (path, is_folder, judged) in [
            ("a/b.log", false, Some(true)),
            ("a/keep.log", false, Some(false)),
            ("out", false, Some(true)),
            ("a/out", false, None),
            ("a/build", true, Some(true)),
            ("a/build", false, None),
            ("data", true, None),
            ("data/b", false, Some(true)),
            ("data/a", false, Some(false)),
            ("x", false, None),
            ("{x,y}", false, Some(true)),
            ("#z", false, Some(true)),
            ("d", true, None),
            ("d/e/f", false, Some(true)),
        ] {
            assert_eq!(rules.judge(path, is_folder), judged, "{path}");
        }
    }
}
