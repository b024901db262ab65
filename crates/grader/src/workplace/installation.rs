//! Finds on the host what an agent's command needs: its program, that program's interpreter and installation, and the
//! files that its words name.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use super::view::{View, follow, is_system, is_taken};
use crate::fault::Fault;
use crate::paths::file_name;
use crate::toolchain::{Probe, ask, find_on_path, is_python};
use crate::workspace::Workspace;

/// Programs that start the first of their words that is no option, setting or number.
const WRAPPERS: [&str; 6] = ["env", "exec", "nice", "nohup", "stdbuf", "timeout"];
const SHELLS: [&str; 4] = ["sh", "bash", "dash", "zsh"];
/// The parts of an installation that are software. Settings and credentials may lie beside them.
const SOFTWARE: [&str; 6] = ["bin", "lib", "lib64", "libexec", "share", "pyvenv.cfg"];
/// As many as the kernel follows.
const INTERPRETERS_MAX: usize = 4;

#[derive(Default)]
pub(super) struct Outfit {
    pub command: Vec<String>,
    /// For the end of `PATH`: the task's toolchain comes first, since the agent runs the tests.
    folders: Vec<PathBuf>,
    env: BTreeMap<String, String>,
}

impl Outfit {
    pub fn gather(words: &[String], workspace: &Workspace, view: &mut View) -> Result<Self, Fault> {
        let (mut outfit, mut place) = (Self::default(), Place::Program);
        let is_given = |path: &str| {
            let inside: PathBuf =
                Path::new(path).components().filter(|it| *it != Component::CurDir).collect();
            inside.is_relative() && workspace.locate(&inside).is_some()
        };
        for word in words {
            let (is_program, next) = place.of(word);
            if place == Place::Script {
                outfit.add_programs_of(word, view);
            }
            if is_program && !(word.contains('/') && is_given(word)) {
                let start = outfit.start(word, view)?;
                outfit.command.extend(start);
            } else {
                let option = word.split_once('=').filter(|(name, _)| !name.contains(['/', ' ']));
                let (before, path) = word.split_at(option.map_or(0, |(name, _)| name.len() + 1));
                let file =
                    absolute(Path::new(path)).filter(|it| it.is_file() && !is_taken(it) && !is_given(path));
                if let Some(file) = &file {
                    view.expose(file)?;
                    outfit.add_installation(file, view);
                }
                outfit.command.push(file.map_or(word.clone(), |file| format!("{before}{}", file.display())));
            }
            place = next;
        }
        Ok(outfit)
    }

    pub fn complete(&self, env: &mut BTreeMap<String, String>) {
        let path = env.entry("PATH".into()).or_default();
        for folder in self.folders.iter().filter_map(|folder| folder.to_str()) {
            if !path.split(':').any(|known| known == folder) {
                path.extend([":", folder]);
            }
        }
        for (name, value) in &self.env {
            env.entry(name.clone()).or_insert(value.clone());
        }
    }

    /// The words that start the program `name`. One that the host lacks may yet be the toolchain's.
    fn start(&mut self, name: &str, view: &mut View) -> Result<Vec<String>, Fault> {
        let found = locate(name).filter(|program| !(view.is_image && is_system(program)));
        let Some(program) = found else { return Ok(vec![name.into()]) };
        view.expose(&program)?;
        let mut words = self.add_program(&program, view, INTERPRETERS_MAX);
        words.push(program.display().to_string());
        Ok(words)
    }

    /// Programs, and no other files: a script may name a path just to see that it is out of reach.
    fn add_programs_of(&mut self, script: &str, view: &mut View) {
        for command in script.split(['\n', ';', '&', '|', '(']) {
            let mut place = Place::Program;
            for word in command.split_whitespace().map(|word| word.trim_matches(['"', '\''])) {
                let is_program;
                (is_program, place) = place.of(word);
                let is_runnable = |it: &PathBuf| it.metadata().is_ok_and(|it| it.mode() & 0o111 != 0);
                let found = (is_program && !word.starts_with('.')).then(|| locate(word)).flatten();
                if let Some(program) = found.filter(|it| is_runnable(it) && !is_the_systems(it)) {
                    self.add_program(&program, view, INTERPRETERS_MAX);
                }
            }
        }
    }

    /// Returns the words of an interpreter that the program leaves to `PATH`, which is another in the sandbox.
    fn add_program(&mut self, program: &Path, view: &mut View, depth: usize) -> Vec<String> {
        view.offer(program);
        self.add_installation(program, view);
        self.folders.extend(program.parent().filter(|it| !is_system(it)).map(Path::to_owned));
        let words = first_line(program).filter(|_| depth > 0).unwrap_or_default();
        let mut words = words.split_whitespace().peekable();
        let is_searched = words.next_if(|word| word.ends_with("/env")).is_some();
        words.next_if_eq(&"-S");
        let interpreter = words.next().and_then(locate).filter(|it| !(view.is_image && is_system(it)));
        let Some(interpreter) = interpreter else {
            self.add_python(program, view);
            return Vec::new();
        };
        let mut start = self.add_program(&interpreter, view, depth - 1);
        start.push(interpreter.display().to_string());
        start.extend(words.map(str::to_owned));
        if is_searched { start } else { Vec::new() }
    }

    /// Only Python itself knows where its packages are.
    fn add_python(&mut self, program: &Path, view: &mut View) {
        if program.file_name().and_then(|name| name.to_str()).is_some_and(is_python) {
            let probe = Probe::of(&[("python".into(), program.into())]);
            probe.extras.iter().for_each(|part| view.offer(part));
            self.env.extend(probe.env);
        }
    }

    /// For the file and each symlink on the way to it.
    fn add_installation(&mut self, file: &Path, view: &mut View) {
        let Ok((real, links)) = follow(file) else { return };
        for hop in links.iter().map(|(link, _)| link).chain([&real]).filter(|hop| !is_system(hop)) {
            // A package's dependencies lie beside it.
            hop.ancestors()
                .filter(|it| it.ends_with("node_modules"))
                .last()
                .into_iter()
                .for_each(|it| view.offer(it));
            let prefix = hop.parent().filter(|folder| folder.ends_with("bin")).and_then(Path::parent);
            let Some(prefix) = prefix.filter(|prefix| is_installation(prefix)) else { continue };
            SOFTWARE.iter().for_each(|part| view.offer(&prefix.join(part)));
            // Its scripts may start through a shell, where the interpreter's path is long or has spaces.
            if prefix.join("pyvenv.cfg").exists() && first_line(hop).is_some_and(|it| it.trim() == "/bin/sh")
            {
                self.add_python(&prefix.join("bin/python"), view);
            }
        }
    }
}

/// What the next word of a command is.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Program,
    /// After a shell, which may be given a script.
    ShellOption,
    Script,
    Argument,
}

impl Place {
    /// Whether `word` is a program here, and the place after it.
    fn of(self, word: &str) -> (bool, Self) {
        let name = file_name(word);
        let is_number = word.trim_end_matches(['s', 'm', 'h', 'd']).parse::<f64>().is_ok_and(f64::is_finite);
        let is_setting = word.split_once('=').is_some_and(|(name, _)| !name.contains('/'));
        match self {
            Self::Program if word.starts_with('-') || is_setting || is_number => (false, self),
            Self::Program if WRAPPERS.contains(&name) => (true, self),
            Self::Program if SHELLS.contains(&name) => (true, Self::ShellOption),
            Self::ShellOption if word.starts_with('-') && word.ends_with('c') => (false, Self::Script),
            Self::ShellOption if word.starts_with('-') => (false, self),
            _ => (self == Self::Program, Self::Argument),
        }
    }
}

/// `~/.local` and `~/.cargo` hold other things than one program's files, and so does a project with a `bin`.
fn is_installation(prefix: &Path) -> bool {
    let has = |name| prefix.join(name).exists();
    let is_shared = |home: PathBuf| prefix == home || prefix.parent() == Some(&home);
    has("pyvenv.cfg")
        || has("conda-meta")
        || !(prefix.components().count() < 3 || std::env::home_dir().is_some_and(is_shared))
}

fn is_the_systems(program: &Path) -> bool {
    is_system(program) && program.canonicalize().is_ok_and(|real| is_system(&real))
}

fn absolute(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    // The folders that a `..` passes through are not shown.
    if path.components().any(|part| part == Component::ParentDir) {
        return Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    }
    Some(path)
}

/// The program as the user's shell would find it, or the one that a version manager's shim stands for.
fn locate(name: &str) -> Option<PathBuf> {
    let found = if name.contains('/') { absolute(Path::new(name))? } else { find_on_path(name)? };
    let behind_shim = || {
        let root = found.parent().filter(|folder| folder.ends_with("shims"))?.parent()?;
        let manager = root.file_name()?.to_str()?.trim_start_matches('.');
        let manager =
            Some(root.join("bin").join(manager)).filter(|it| it.is_file()).or(find_on_path(manager))?;
        ask(&manager, &["which", found.file_name()?.to_str()?]).map(PathBuf::from)
    };
    Some(behind_shim().unwrap_or(found)).filter(|program| program.is_file())
}

/// What follows `#!`.
fn first_line(script: &Path) -> Option<String> {
    let mut start = Vec::new();
    File::open(script).and_then(|file| file.take(256).read_to_end(&mut start)).ok()?;
    Some(String::from_utf8_lossy(start.strip_prefix(b"#!")?).lines().next()?.to_owned())
}
