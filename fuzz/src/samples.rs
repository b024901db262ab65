//! The repository's own samples, and a base made of some.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use holdback_grader::fuzzing::Ground;

const TASK: &str = r#"
source.base = "main"
paths = { writable = "src/**", protected = "src/unit.rs" }
tests = { command = "true", runner = "exit-code" }
"#;
const ODD_FILES: [(&str, &str); 5] = [
    ("crlf", "one\r\ntwo\r\n"),
    ("empty", ""),
    ("unended", "a\nb\na\n\nb"),
    ("src/unit.rs", "#[test]\nfn holds() {}\n"),
    ("holdback.toml", TASK),
];

/// It stays behind in `TMPDIR` and `HOLDBACK_CACHE`, which whoever starts us must set and clear.
pub static GROUND: LazyLock<Ground> = LazyLock::new(|| {
    let repo = tempfile::tempdir().unwrap().keep();
    let run = |command: &mut Command| assert!(command.current_dir(&repo).status().unwrap().success());
    for case in ["cargo", "node", "patch-forms"] {
        run(Command::new("cp").arg("-R").arg(root().join(format!("cases/{case}/repo/."))).arg("."));
    }
    ODD_FILES.iter().for_each(|(path, content)| fs::write(repo.join(path), content).unwrap());
    symlink("src", repo.join("link")).unwrap();
    for arguments in
        ["init -q -b main", "add -A", "-c user.name=a -c user.email=a@example.com commit -qm base"]
    {
        // A hook's variables would point git at another repository.
        let path = std::env::var_os("PATH").map(|path| ("PATH", path));
        run(Command::new("git").env_clear().envs(path).args(arguments.split(' ')));
    }
    Ground::open(&repo).unwrap()
});

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// The files below one of the repository's folders whose names have this ending, in the order of their paths.
pub fn below(folder: impl AsRef<Path>, ending: &str) -> Vec<Vec<u8>> {
    let entries = fs::read_dir(root().join(folder)).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let contents = |path: PathBuf| match path.is_dir() {
        true => below(path, ending),
        false => Vec::from_iter(path.to_string_lossy().ends_with(ending).then(|| fs::read(&path).unwrap())),
    };
    paths.into_iter().flat_map(contents).collect()
}

/// The text as PowerShell saves it, if that can be told from other text.
pub fn as_utf16(input: &[u8]) -> Option<Vec<u8>> {
    let text = str::from_utf8(input).ok().filter(|text| !text.contains(['\0', '\u{feff}']))?;
    Some("\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect())
}
