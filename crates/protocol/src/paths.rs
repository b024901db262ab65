//! Path terms: which files a provider may change.

use globset::{GlobBuilder, GlobMatcher};
use serde::{Deserialize, Serialize};

/// Far above any real pattern, and low enough that compiling one stays quick.
const PATTERN_BYTES_MAX: usize = 512;
const ALTERNATIVES_MAX: usize = 16;
/// Every changed path is held against every pattern, and most patterns are compiled first.
pub(crate) const PATH_PATTERNS_MAX: usize = 4096;

/// The globs of a task's `[paths]`, relative to the repository's root.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PathTerms {
    pub writable: Vec<String>,
    /// Wins over `writable`.
    pub protected: Vec<String>,
}

/// Compiled globs. `*` stays within one folder, `**` crosses folders, and a plain name covers all below it.
#[derive(Clone, Debug, Default)]
pub struct Globs(Vec<(String, Matcher)>);

#[derive(Clone, Debug)]
enum Matcher {
    Everything,
    /// The commonest form, matched without compiling anything.
    Subtree {
        root: String,
        any_case: bool,
    },
    Glob {
        glob: GlobMatcher,
        /// It ends in a plain name, as `packages/*/src` does, and so covers all below what it matches.
        names_folders: bool,
    },
}

impl Globs {
    /// The error says what is wrong with the first bad pattern.
    pub fn new(patterns: &[String]) -> Result<Self, String> {
        Self::compile(patterns, false)
    }

    fn compile(patterns: &[String], any_case: bool) -> Result<Self, String> {
        let compiled = patterns.iter().map(|pattern| Ok((pattern.clone(), matcher(pattern, any_case)?)));
        compiled.collect::<Result<_, _>>().map(Self)
    }

    /// The first pattern that covers `path`.
    pub fn covering(&self, path: &str) -> Option<&str> {
        self.0.iter().find(|(_, matcher)| matcher.covers(path)).map(|(pattern, _)| pattern.as_str())
    }
}

impl Matcher {
    fn covers(&self, path: &str) -> bool {
        match self {
            Self::Everything => true,
            Self::Subtree { root, any_case: true } => is_within(&path.to_lowercase(), &root.to_lowercase()),
            Self::Subtree { root, any_case: false } => is_within(path, root),
            Self::Glob { glob, names_folders } => {
                glob.is_match(path) || (*names_folders && folders_above(path).any(|it| glob.is_match(it)))
            }
        }
    }
}

/// Whether `path` is `root` or lies below it.
pub fn is_within(path: &str, root: &str) -> bool {
    path.strip_prefix(root).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The folders above `path`, outermost first, without the root.
pub fn folders_above(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[..at])
}

fn from_root(pattern: &str) -> &str {
    pattern.trim_start_matches("./").trim_start_matches('/')
}

fn matcher(pattern: &str, any_case: bool) -> Result<Matcher, String> {
    let relative = from_root(pattern);
    if pattern.len() > PATTERN_BYTES_MAX || pattern.matches('{').count() > ALTERNATIVES_MAX {
        return Err(format!("it is over {PATTERN_BYTES_MAX} bytes or {ALTERNATIVES_MAX} `{{...}}` groups"));
    } else if pattern.trim() != pattern || pattern.is_empty() {
        return Err("it is empty or has spaces around it".into());
    } else if pattern.starts_with('!') {
        return Err("`!` does not exclude here; list such files under `protected`".into());
    } else if pattern.contains('\\') {
        return Err("folders are separated by `/`, not `\\`".into());
    } else if relative.split('/').any(|part| part == "..") {
        return Err("`..` leaves the repository".into());
    } else if relative.starts_with("./")
        || relative.contains("//")
        || relative.contains("/./")
        || relative.ends_with("/.")
    {
        return Err("it has an empty or `.` part, which no path has".into());
    } else if relative.split(['/', '{', '}', ',']).any(|part| part.contains("**") && part != "**") {
        return Err("`**` must be a whole part of the path, as in `src/**/*.py`".into());
    }
    let root = relative.strip_suffix("/**").unwrap_or(relative).trim_end_matches('/');
    if matches!(root, "" | "." | "**") {
        return Ok(Matcher::Everything);
    } else if !root.contains(['*', '?', '[', ']', '{', '}']) {
        return Ok(Matcher::Subtree { root: root.to_owned(), any_case });
    }
    let glob = if relative.ends_with('/') { format!("{relative}**") } else { relative.to_owned() };
    let built = GlobBuilder::new(&glob).literal_separator(true).case_insensitive(any_case).build();
    let name = glob.rsplit('/').next().unwrap_or_default();
    let names_folders = !name.contains(['*', '?', '[']) && name.contains('{') == name.contains('}');
    built
        .map(|glob| Matcher::Glob { glob: glob.compile_matcher(), names_folders })
        .map_err(|error| error.kind().to_string())
}

/// How a change to one path breaks the terms.
#[derive(Debug, PartialEq, Eq)]
pub enum Breach<'a> {
    Protected { pattern: &'a str },
    OutsideWritable,
}

/// [`PathTerms`], ready to judge paths.
#[derive(Clone, Debug)]
pub struct PathRules {
    writable: Globs,
    protected: Globs,
}

impl PathRules {
    pub fn new(terms: &PathTerms) -> Result<Self, String> {
        // On macOS and Windows, `.GitHub/` is checked out into `.github/`.
        Ok(Self {
            writable: Globs::new(&terms.writable)?,
            protected: Globs::compile(&terms.protected, true)?,
        })
    }

    pub fn breach(&self, path: &str) -> Option<Breach<'_>> {
        let protecting = folders_above(path).chain([path]).find_map(|part| self.protected.covering(part));
        match protecting {
            Some(pattern) => Some(Breach::Protected { pattern }),
            None => self.writable.covering(path).is_none().then_some(Breach::OutsideWritable),
        }
    }

    /// [`PathRules::breach`] for a symlink or a submodule, which also decides what lies below its path.
    pub fn breach_by_link(&self, path: &str) -> Option<Breach<'_>> {
        let folder = format!("{}/", path.to_lowercase());
        let mut patterns = self.protected.0.iter().map(|(pattern, _)| pattern.as_str());
        let below = patterns.find(|pattern| from_root(pattern).to_lowercase().starts_with(&folder));
        below.map(|pattern| Breach::Protected { pattern }).or_else(|| self.breach(path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(writable: &[&str], protected: &[&str]) -> PathRules {
        let owned = |patterns: &[&str]| patterns.iter().map(|pattern| pattern.to_string()).collect();
        PathRules::new(&PathTerms { writable: owned(writable), protected: owned(protected) }).unwrap()
    }

    #[test]
    fn a_folder_is_covered_however_it_is_spelled() {
        for pattern in
            ["src", "src/", "src/**", "./src/**", "/src", "s?c/", "{src,lib}/**", "{src,lib}", "**/src"]
        {
            let rules = rules(&[pattern], &[]);
            assert_eq!(rules.breach("src/deep/.hidden"), None, "{pattern}");
            assert_eq!(rules.breach("src2/a"), Some(Breach::OutsideWritable), "{pattern}");
        }
    }

    #[test]
    fn a_star_stays_in_its_folder() {
        assert_eq!(rules(&["src/*.py"], &[]).breach("src/a/b.py"), Some(Breach::OutsideWritable));
    }

    #[test]
    fn protected_wins_in_any_case_and_covers_the_folder_itself() {
        let rules = rules(&["**"], &[".github/**", "deploy/*"]);
        for path in [".github/ci.yml", ".GitHub/ci.yml", ".github"] {
            assert_eq!(rules.breach(path), Some(Breach::Protected { pattern: ".github/**" }), "{path}");
        }
        assert_eq!(rules.breach("Deploy/a/b"), Some(Breach::Protected { pattern: "deploy/*" }));
    }

    #[test]
    fn a_link_may_not_stand_in_for_a_folder_above_a_protected_path() {
        let rules = rules(&["**"], &["./config/prod.yml"]);
        assert_eq!(rules.breach_by_link("Config"), Some(Breach::Protected { pattern: "./config/prod.yml" }));
        assert_eq!((rules.breach("config"), rules.breach_by_link("conf")), (None, None));
    }

    #[test]
    fn patterns_that_would_silently_match_nothing_are_refused() {
        for pattern in [
            "src/[",
            "src\\**",
            "!tests",
            "../x",
            "src/**.py",
            "",
            "src/ ",
            "{a",
            "a//b",
            "a/./b",
            "a/.",
            "/./a",
        ] {
            assert!(Globs::new(&[pattern.to_owned()]).is_err(), "{pattern}");
        }
    }
}
