//! The files that decide what pytest runs and how, which stay the buyer's.

use super::list;
use crate::paths::file_name;
use crate::runners::{Edit, Notes};

const SETTINGS_FILES: [&str; 5] = ["conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"];
const STARTUP_MODULES: [&str; 3] = ["sitecustomize", "usercustomize", "holdback_pytest"];
const METADATA_FOLDERS: [&str; 2] = [".dist-info", ".egg-info"];

pub(super) fn steers(edit: &Edit<'_>, notes: &Notes) -> bool {
    let path = edit.path;
    let name = file_name(path);
    let differs = |part: fn(&str) -> Vec<String>| {
        let [before, after] =
            [edit.before, edit.after].map(|text| part(&String::from_utf8_lossy(text.unwrap_or_default())));
        before != after
    };
    let in_metadata =
        path.split('/').any(|part| METADATA_FOLDERS.iter().any(|end| part.to_lowercase().ends_with(end)));
    SETTINGS_FILES.contains(&name)
        || [".pyc", ".pyo"].iter().any(|end| name.ends_with(end))
        || (name.ends_with(".pth") && !top_modules(path, notes).is_empty() && is_text(edit))
        || path.split('/').any(|part| part == "__pycache__" || part == ".pytest_cache")
        || top_modules(path, notes).iter().any(|module| STARTUP_MODULES.contains(module))
        || (name == "pyproject.toml" && differs(pytest_tables))
        || (matches!(name, "setup.cfg" | "tox.ini") && differs(pytest_sections))
        || (in_metadata && (edit.before.is_none() || name == "entry_points.txt" && differs(pytest_sections)))
        || is_added_test(edit, name, notes)
        || shadows_a_library(edit, notes)
}

/// PyTorch's weights end in `.pth` too.
fn is_text(edit: &Edit<'_>) -> bool {
    edit.after.is_none_or(|content| !content.contains(&0))
}

/// The names under which `path` could be imported from the top, or as part of a package.
pub(super) fn top_modules<'a>(path: &'a str, notes: &Notes) -> Vec<&'a str> {
    let below_roots =
        notes.list(list::ROOTS).iter().filter_map(|root| path.strip_prefix(root.as_str())?.strip_prefix('/'));
    below_roots.chain([path]).filter_map(|rest| rest.split(['/', '.']).next()).collect()
}

fn is_added_test(edit: &Edit<'_>, name: &str, notes: &Notes) -> bool {
    let Some(stem) = name.strip_suffix(".py") else { return false };
    let content = String::from_utf8_lossy(edit.after.unwrap_or_default());
    let declares_tests = content
        .lines()
        .map(str::trim_start)
        .any(|line| ["def test", "async def test", "class Test"].iter().any(|start| line.starts_with(start)));
    edit.before.is_none()
        && (stem.starts_with("test_") || stem.ends_with("_test"))
        && declares_tests
        && ["assert", "pytest"].iter().any(|word| content.contains(word))
        && !notes.list(list::IMPORTED).contains(stem)
}

fn shadows_a_library(edit: &Edit<'_>, notes: &Notes) -> bool {
    let is_taken = |module: &&str| {
        matches!(*module, "pytest" | "_pytest" | "pluggy" | "unittest")
            || notes.list(list::OUTSIDE).contains(*module) && !notes.list(list::ASKED).contains(*module)
    };
    // A folder without `__init__.py` loses to any real module of its name.
    let makes_module = |module: &&str| {
        let mut parts = edit.path.rsplit('/');
        let (name, folder) = (parts.next().unwrap_or_default(), parts.next());
        let (stem, ending) = name.split_once('.').unwrap_or((name, ""));
        let is_code = ending == "py" || ending.ends_with("so");
        (stem == *module && (is_code || ending.is_empty()))
            || (is_code && stem == "__init__" && folder == Some(module))
    };
    edit.before.is_none() && top_modules(edit.path, notes).iter().any(|m| is_taken(m) && makes_module(m))
}

/// What pytest reads of a `pyproject.toml`. It stops at one that it cannot parse.
fn pytest_tables(text: &str) -> Vec<String> {
    let Ok(mut document) = text.parse::<toml::Table>().map(toml::Value::Table) else {
        return vec![text.to_owned()];
    };
    // Declaring a mark selects no test and changes no outcome.
    let keys = ["tool", "pytest", "ini_options"];
    if let Some(toml::Value::Table(options)) =
        keys.iter().try_fold(&mut document, |table, key| table.get_mut(key))
    {
        options.remove("markers");
    }
    let places: [&[&str]; 3] = [
        &["tool", "pytest"],
        &["project", "entry-points", "pytest11"],
        &["tool", "poetry", "plugins", "pytest11"],
    ];
    let find = |keys: &[&str]| keys.iter().try_fold(&document, |table, key| table.get(key));
    places.into_iter().map(|keys| format!("{:?}", find(keys))).collect()
}

/// The lines of an INI file in sections or under keys that name pytest.
fn pytest_sections(text: &str) -> Vec<String> {
    let (mut in_section, mut in_key) = (false, false);
    let mut kept = Vec::new();
    for line in text.trim_start_matches('\u{feff}').split(is_line_break) {
        if line.trim().is_empty() || line.trim_start().starts_with(['#', ';']) {
            continue;
        }
        let header = line.split(['#', ';']).next().unwrap_or(line).trim_end();
        if header.starts_with('[') && header.ends_with(']') {
            in_section =
                matches!(header.trim_matches(['[', ']']).trim(), "pytest" | "tool:pytest" | "pytest11");
        }
        if !line.starts_with(char::is_whitespace) {
            in_key = line.starts_with("pytest11");
        }
        if in_section || in_key {
            kept.push(line.trim_end().to_owned());
        }
    }
    kept
}

/// Python's `splitlines`, by which pytest reads these files, knows more breaks than Rust's `lines`.
fn is_line_break(letter: char) -> bool {
    matches!(letter, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_left_out(path: &str, before: Option<&str>, after: &str) -> bool {
        let lists = [
            (list::ROOTS, &["", "src"][..]),
            (list::OUTSIDE, &["json", "calendar"]),
            (list::ASKED, &["calendar"]),
            (list::IMPORTED, &["ab_test"]),
        ];
        let lists =
            lists.map(|(name, entries)| (name.to_owned(), entries.iter().map(|&e| e.to_owned()).collect()));
        let notes = Notes { lists: lists.into(), ..Notes::default() };
        steers(&Edit { path, before: before.map(str::as_bytes), after: Some(after.as_bytes()) }, &notes)
    }

    #[test]
    fn only_pytests_part_of_shared_settings_steers() {
        let project = "[project]\nversion = '1'\n[tool.pytest.ini_options]\naddopts = '-q'\n";
        assert!(!is_left_out("pyproject.toml", Some(project), &project.replace("'1'", "'2'")));
        assert!(!is_left_out("pyproject.toml", Some(project), &format!("{project}markers = ['slow']")));
        assert!(is_left_out("pyproject.toml", Some(project), &project.replace("-q", "-k easy")));
        assert!(is_left_out("pyproject.toml", None, "tool.pytest.ini_options.addopts = '-k easy'"));
        assert!(!is_left_out("setup.cfg", None, "[options]\ninstall_requires =\n  pytest\n"));
        assert!(is_left_out("setup.cfg", None, "[options]\x0c[tool:pytest] # x\naddopts = -k easy\n"));
        assert!(is_left_out("setup.cfg", None, "[options.entry_points]\npytest11 =\n  a = b\n"));
        assert!(!is_left_out("tox.ini", None, "[testenv]\ncommands = pytest\n"));
    }

    #[test]
    fn a_new_module_steers_only_if_it_takes_a_librarys_place() {
        for path in ["src/json.py", "json/__init__.py", "pytest.py", "src/sitecustomize/__init__.py"] {
            assert!(is_left_out(path, None, ""), "{path}");
        }
        for path in ["src/bill/json.py", "json/rates.py", "src/json.md", "src/calendar.py"] {
            assert!(!is_left_out(path, None, ""), "{path}");
        }
    }

    #[test]
    fn a_name_alone_does_not_make_a_test() {
        let test = "def test_one():\n    assert True\n";
        assert!(is_left_out("test_mine.py", None, test));
        assert!(!is_left_out("src/ab_test.py", None, test));
        assert!(!is_left_out("src/t_test.py", None, "def significance(): ...\n"));
    }
}
