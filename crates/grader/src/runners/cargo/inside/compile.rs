//! Stands between cargo and rustc for the repository's own crates.
//!
//! It reports what each test program is made of, and puts an empty crate in place of one that does not
//! compile so that cargo goes on to the rest.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, Output, Stdio};

use serde_json::Value;

use super::super::layout::CHECKSUMS;
use super::super::messages::{BUILD_VARIABLE, Build, EMPTY_CRATE, Event, PROBE, Plan, compiling_marker};
use super::{exit_code, kind_file, report, stamp};
use crate::bench::{LIB, REPO, RUN};

/// Set for what a test program starts, so that a cargo of its own is not taken for the buyer's.
pub const NESTED_VARIABLE: &str = "HOLDBACK_NESTED";

const PROBE_SOURCE: &str = "probe.rs";

/// Starts to compile the probe for this and later runs. The compiler holds a lock on its source until it ends.
pub fn start_probe() -> io::Result<Child> {
    let source = File::open(Path::new(LIB).join(PROBE_SOURCE))?;
    source.lock()?;
    let quick = ["-Cembed-bitcode=no", "-Cdebug-assertions=off", "-Ccodegen-units=1"];
    let mut rustc = Command::new("rustc");
    rustc
        .args(["--edition=2018", "--crate-type=rlib", "--cap-lints=allow", "--crate-name", PROBE])
        .args(quick);
    rustc.arg(PROBE_SOURCE).current_dir(LIB).stdin(source).spawn()
}

fn wait_for_probe() -> io::Result<()> {
    File::open(Path::new(LIB).join(PROBE_SOURCE))?.lock_shared()
}

pub fn run(plan: &Plan, compiler: &OsString, arguments: &[OsString]) -> io::Result<ExitCode> {
    let Some(unit) = Unit::of(compiler, arguments) else {
        return Err(Command::new(compiler).args(arguments).exec());
    };
    let is_nested = std::env::var_os(NESTED_VARIABLE).is_some();
    let has_harness = arguments.iter().any(|argument| argument == "--test");
    let is_test = has_harness || unit.values("--cfg").any(|cfg| cfg == "test");
    let code = if is_test && !is_nested {
        unit.build_test(plan, has_harness)?
    } else {
        let mut status = unit.command(None).status()?;
        let included: BTreeSet<String> = unit.sources().intersection(&plan.watched).cloned().collect();
        if !included.is_empty() && !is_nested {
            report(&Event::Included(included))?;
        }
        // With an empty library, cargo still shows which tests the command asks for.
        if !status.success() && plan.is_base && !is_nested {
            status = unit.empty_crate().status()?;
        }
        exit_code(status)
    };
    if plan.is_base {
        unit.expire()?;
    }
    Ok(code)
}

/// One call of rustc on a crate of the repository.
struct Unit<'a> {
    compiler: &'a OsString,
    arguments: &'a [OsString],
    /// Which argument names the crate's first file, and that file.
    root_index: usize,
    root: String,
    /// The output's path, without the extension that a library would have.
    output: PathBuf,
}

impl<'a> Unit<'a> {
    fn of(compiler: &'a OsString, arguments: &'a [OsString]) -> Option<Self> {
        let is_source = |argument: &OsString| {
            !argument.as_encoded_bytes().starts_with(b"-") && argument.as_encoded_bytes().ends_with(b".rs")
        };
        let root_index = arguments.iter().position(is_source)?;
        let root = in_repository(Path::new(&arguments[root_index]))?;
        let mut unit = Self { compiler, arguments, root_index, root, output: PathBuf::new() };
        let package = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR")?);
        // cargo caps the lints of whatever it does not take for the user's own code.
        if unit.values("--cap-lints").next().is_some() && package.join(CHECKSUMS).exists() {
            return None;
        }
        // A build script that tries the compiler out asks for no list of dependencies.
        arguments.iter().find(|argument| argument.as_encoded_bytes().starts_with(b"--emit=dep-info"))?;
        let suffix = unit.values("-C").find_map(|option| option.strip_prefix("extra-filename="));
        let name = format!("{}{}", unit.values("--crate-name").next()?, suffix.unwrap_or_default());
        unit.output = Path::new(unit.values("--out-dir").next()?).join(name);
        Some(unit)
    }

    fn values(&self, option: &'static str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.arguments.windows(2).filter(move |pair| pair[0] == option).filter_map(|pair| pair[1].to_str())
    }

    fn command(&self, root: Option<PathBuf>) -> Command {
        let mut arguments = self.arguments.to_vec();
        if let Some(root) = root {
            arguments[self.root_index] = root.into();
        }
        let mut command = Command::new(self.compiler);
        command.args(arguments);
        command
    }

    fn empty_crate(&self) -> Command {
        let mut command = self.command(Some(Path::new(RUN).join(EMPTY_CRATE)));
        if self.values("--cap-lints").next().is_none() {
            command.arg("--cap-lints=allow");
        }
        command
    }

    fn attempt(&self, options: &[&str]) -> io::Result<Output> {
        let mut command = self.command(None);
        if self.values("--check-cfg").next().is_some() {
            command.arg(format!("--check-cfg=cfg({PROBE})"));
        }
        command.args(options);
        command.stdout(Stdio::inherit()).output()
    }

    /// Neither the probe nor a lint about a canary may be why a test does not compile.
    fn compile_instrumented(&self, plan: &Plan, is_probed: bool) -> io::Result<Output> {
        if is_probed {
            if plan.is_base {
                wait_for_probe()?;
            }
            let output =
                self.attempt(&["--cfg", PROBE, "--extern", &format!("{PROBE}={LIB}/lib{PROBE}.rlib")])?;
            if output.status.success() {
                return Ok(output);
            }
        }
        let output = self.attempt(&[])?;
        let is_about_a_canary = |error: &Value| {
            let line = error["spans"][0]["text"][0]["text"].as_str().unwrap_or_default();
            plan.canaries.values().any(|name| line.contains(name))
        };
        let mut placed = errors(&output.stderr).filter(|error| !error["spans"][0].is_null()).peekable();
        if placed.peek().is_some() && placed.all(|error| is_about_a_canary(&error)) {
            return self.attempt(&["--cap-lints=warn"]);
        }
        drop(placed);
        Ok(output)
    }

    fn build_test(&self, plan: &Plan, has_harness: bool) -> io::Result<ExitCode> {
        let index = plan.roots.iter().position(|root| *root == self.root);
        let marker =
            index.map(|index| File::open(Path::new(RUN).join(compiling_marker(index)))).transpose()?;
        let output = self.compile_instrumented(plan, index.is_some())?;
        drop(marker);
        io::stderr().write_all(&output.stderr)?;
        // `cargo check` and clippy make no program, and their verdict is their own.
        if !self.arguments.iter().any(|argument| argument == "--emit=dep-info,link") {
            return Ok(exit_code(output.status));
        }

        let mut sources = self.sources();
        sources.insert(self.root.clone());
        let error = (!output.status.success()).then(|| first_error(&output.stderr));
        if error.is_some() {
            fs::write(&self.output, "")?;
            fs::write(self.dep_info(), format!("{}: {RUN}/{EMPTY_CRATE}\n", self.output.display()))?;
        }
        let kind = match (&error, has_harness) {
            (Some(_), _) => "broken",
            (None, true) => "libtest",
            (None, false) => "main",
        };
        fs::write(kind_file(&self.output), kind)?;
        let (program, stamp) = (self.output.display().to_string(), stamp(&self.output));
        report(&Event::Built(Build {
            program,
            root: self.root.clone(),
            sources,
            error,
            has_harness,
            stamp,
        }))?;
        Ok(ExitCode::SUCCESS)
    }

    fn dep_info(&self) -> PathBuf {
        self.output.with_extension("d")
    }

    /// The repository's files that rustc says it read.
    fn sources(&self) -> BTreeSet<String> {
        let listing = fs::read_to_string(self.dep_info()).unwrap_or_default();
        let files =
            listing.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.strip_suffix(':'));
        files.filter_map(|file| in_repository(Path::new(&file.replace("\\ ", " ")))).collect()
    }

    /// Makes the output depend on this very run. Times of files, which cargo goes by, prove nothing later.
    fn expire(&self) -> io::Result<()> {
        let Ok(mut listing) = File::options().append(true).open(self.dep_info()) else { return Ok(()) };
        writeln!(
            listing,
            "\n# env-dep:{BUILD_VARIABLE}={}",
            std::env::var(BUILD_VARIABLE).unwrap_or_default()
        )
    }
}

fn in_repository(file: &Path) -> Option<String> {
    Some(file.canonicalize().ok()?.strip_prefix(REPO).ok()?.to_str()?.to_owned())
}

/// The errors among rustc's JSON diagnostics.
fn errors(diagnostics: &[u8]) -> impl Iterator<Item = Value> {
    let lines = diagnostics.split(|byte| *byte == b'\n');
    lines.filter_map(|line| serde_json::from_slice::<Value>(line).ok()).filter(|it| it["level"] == "error")
}

fn first_error(diagnostics: &[u8]) -> String {
    let error = errors(diagnostics).next().unwrap_or_default();
    let (message, span) = (error["message"].as_str().unwrap_or("It does not compile"), &error["spans"][0]);
    match span["file_name"].as_str() {
        Some(file) => format!("{file}:{}: {message}", span["line_start"]),
        None => message.to_owned(),
    }
}
