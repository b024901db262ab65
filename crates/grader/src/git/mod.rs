//! Reading a git repository. Nothing here writes to it or runs a program that its settings name.

mod bounded;
mod census;
mod tree;
mod workshop;

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Mutex;

pub(crate) use self::bounded::{PACK_BYTES_MAX, bounded, discard};
pub(crate) use self::census::{HARMLESS_FLAWS, census, is_short, too_long};
pub(crate) use self::tree::{Kind, Node, Tree};
pub(crate) use self::workshop::Workshop;
use crate::cache::{Cache, Entry};
use crate::fault::{During, Fault};

pub(crate) struct Repository {
    pub folder: PathBuf,
    /// One `git cat-file --batch`, since starting git for each object would take longer than grading.
    reader: Mutex<(Child, BufReader<ChildStdout>)>,
    _entry: Option<Entry>,
}

pub(crate) struct Object {
    pub id: String,
    pub content: Vec<u8>,
}

/// git without the variables that a hook sets, which would point it at another repository.
fn git_as_configured() -> Command {
    let mut git = Command::new("git");
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"] {
        git.env_remove(name);
    }
    git.env("GIT_TERMINAL_PROMPT", "0").env("LC_ALL", "C").stdin(Stdio::null());
    git
}

/// git without user or system settings, so that every machine sees the same tree.
pub(crate) fn git(folder: &Path) -> Command {
    let mut git = git_as_configured();
    git.env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_ATTR_NOSYSTEM", "1"), ("GIT_CONFIG_GLOBAL", "/dev/null")])
        .envs([("GIT_NO_REPLACE_OBJECTS", "1"), ("GIT_NO_LAZY_FETCH", "1"), ("LC_ALL", "C")])
        .env("GIT_CEILING_DIRECTORIES", folder.parent().unwrap_or(folder))
        .args(["-c", "safe.directory=*", "-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"])
        .current_dir(folder);
    git
}

fn missing_git(error: std::io::Error) -> Fault {
    Fault::new("git_failed", format!("Could not start git: {error}"), "Install git and put it on PATH")
}

/// Runs git to its end and returns what it printed.
pub(crate) fn output(git: &mut Command, input: &[u8]) -> Result<Vec<u8>, Fault> {
    let piped = git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().map_err(missing_git)?;
    let feed = child.stdin.take();
    let done = std::thread::scope(|scope| {
        scope.spawn(|| feed.map(|mut feed| feed.write_all(input)));
        child.wait_with_output()
    });
    let done = done.during("run git")?;
    if !done.status.success() {
        let complaint = String::from_utf8_lossy(&done.stderr);
        let problem = format!("git failed: {}", complaint.lines().next().unwrap_or("it gave no reason"));
        return Err(Fault::new(
            "git_failed",
            problem,
            "Check that the repository is whole, and no partial clone",
        ));
    }
    Ok(done.stdout)
}

pub(crate) fn line(git: &mut Command) -> Result<String, Fault> {
    Ok(String::from_utf8_lossy(&output(git, b"")?).trim().to_owned())
}

/// Whether `text` is a full SHA-1 or SHA-256 id, as git writes one.
pub(crate) fn is_object_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
}

/// The option of `git init` for a repository that is to hold the object `id`.
pub(crate) fn object_format(id: &str) -> &'static str {
    if id.len() == 64 { "--object-format=sha256" } else { "--object-format=sha1" }
}

impl Repository {
    pub fn open(folder: &Path) -> Result<Self, Fault> {
        let folder = folder.canonicalize().during(format_args!("open {}", folder.display()))?;
        let mut reader = git(&folder);
        reader
            .args(["cat-file", "--batch"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            // Work is still graded after Ctrl-C has stopped an agent. It ends with its input.
            .process_group(0);
        let mut child = reader.spawn().map_err(missing_git)?;
        let answers = child.stdout.take().ok_or(std::fmt::Error).during("read from git")?;
        Ok(Self { folder, reader: Mutex::new((child, BufReader::new(answers))), _entry: None })
    }

    fn cached(entry: Entry) -> Result<Self, Fault> {
        let mut repository = Self::open(&entry.folder)?;
        repository._entry = Some(entry);
        Ok(repository)
    }

    /// A mirror of `url` in the cache. It is brought up to date, with the user's own credentials, unless it
    /// already holds the commit id `wanted`.
    pub fn mirror(url: &OsStr, wanted: &str, cache: &Cache) -> Result<Self, Fault> {
        let fetch = |folder: &Path| {
            // Two fetches at once would fight over the refs.
            let turn = std::fs::File::open(folder).during("lock the mirror")?;
            turn.lock().during("lock the mirror")?;
            let mut git = git_as_configured();
            git.current_dir(folder).args(["-c", "gc.auto=0", "fetch", "-q", "--prune", "--"]).arg(url);
            let refs = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*", "+HEAD:refs/heads/HEAD"];
            output(git.args(refs), b"").map(drop)
        };
        let mut is_fresh = false;
        let entry = cache.entry("mirror", &url.to_string_lossy(), |folder| {
            output(git(folder).args(["init", "-q", "--bare", "--template=", "--initial-branch=main"]), b"")?;
            std::fs::write(folder.join("HEAD"), "ref: refs/heads/HEAD\n").during("make a mirror")?;
            is_fresh = true;
            fetch(folder)
        })?;
        if !is_fresh && Self::open(&entry.folder)?.commit(wanted)?.is_none_or(|commit| commit.id != wanted) {
            fetch(&entry.folder)?;
        }
        Self::cached(entry)
    }

    /// One in the cache whose only commit holds this file. The same file gives the same commit on every machine.
    pub fn of_file(name: &str, content: &[u8], cache: &Cache) -> Result<Self, Fault> {
        let entry =
            cache.entry("input", &(name, holdback_protocol::digest::Digest::of(content)), |folder| {
                let init =
                    ["init", "-q", "--bare", "--template=", "--initial-branch=main", "--object-format=sha1"];
                output(git(folder).args(init), b"")?;
                let header = "commit refs/heads/main\ncommitter Holdback <> 0 +0000\ndata 6\ninput\n";
                let file = format!("M 100644 inline {name}\ndata {}\n", content.len());
                let stream = [header.as_bytes(), file.as_bytes(), content, b"\n"].concat();
                output(git(folder).args(["fast-import", "--quiet"]), &stream).map(drop)
            })?;
        Self::cached(entry)
    }

    /// The commit that a branch, tag or id names. A branch that only `origin` has counts, as in CI checkouts.
    pub fn commit(&self, name: &str) -> Result<Option<Object>, Fault> {
        if name.is_empty() || name.contains(|character: char| character.is_control() || character == ':') {
            return Ok(None);
        }
        match self.object(&format!("{name}^{{commit}}"))? {
            None => self.object(&format!("refs/remotes/origin/{name}^{{commit}}")),
            found => Ok(found),
        }
    }

    /// Where its objects and refs are, which for a linked work tree is in another folder.
    pub fn git_folder(&self) -> Result<PathBuf, Fault> {
        Ok(self.folder.join(line(git(&self.folder).args(["rev-parse", "--git-common-dir"]))?))
    }

    pub fn branches_and_tags(&self) -> Vec<String> {
        let names =
            line(git(&self.folder).args(["for-each-ref", "--count=2000", "--format=%(refname:short)"]));
        names.unwrap_or_default().lines().map(str::to_owned).collect()
    }

    fn object(&self, name: &str) -> Result<Option<Object>, Fault> {
        let mut reader = self.reader.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let (child, answers) = &mut *reader;
        let mut ask = || {
            child
                .stdin
                .as_mut()
                .ok_or(std::io::ErrorKind::BrokenPipe)?
                .write_all(format!("{name}\n").as_bytes())?;
            let mut header = String::new();
            answers.read_line(&mut header)?;
            let words: Vec<&str> = header.split_whitespace().collect();
            match (&words[..], words.last().and_then(|size| size.parse::<usize>().ok())) {
                ([], _) => Err(std::io::Error::from(std::io::ErrorKind::UnexpectedEof)),
                ([id, _kind, _size], Some(size)) => {
                    let mut content = vec![0; size + 1];
                    answers.read_exact(&mut content)?;
                    content.pop();
                    Ok(Some(Object { id: (*id).to_owned(), content }))
                }
                _ => Ok(None),
            }
        };
        ask().map_err(|_| {
            let problem = format!("git cannot read `{name}` in {}", self.folder.display());
            Fault::new(
                "git_failed",
                problem,
                "Check the name, and that this folder is a git repository's root",
            )
        })
    }

    /// An object that a commit refers to, and so must be there.
    pub fn content(&self, id: &str) -> Result<Vec<u8>, Fault> {
        let problem = || format!("{} lacks the object {id}", self.folder.display());
        let object =
            self.object(id)?.ok_or_else(|| Fault::new("git_failed", problem(), "Clone it in full"))?;
        Ok(object.content)
    }
}

impl Drop for Repository {
    fn drop(&mut self) {
        if let Ok((child, _)) = self.reader.get_mut() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}
