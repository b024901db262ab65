//! Quotes through the tpm2-tools programs. Nothing is stored in the TPM, and no register is changed.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};
use std::thread::sleep;
use std::time::{Duration, Instant};

use alloy_primitives::B256;
use holdback_protocol::digest::Digest;
use holdback_protocol::trajectory::Attestation;
use tempfile::TempDir;

use crate::Problem;
use crate::check::tpm::BOOT_REGISTERS;

/// A primary key follows from the hierarchy's seed and these, so it is the same every time.
pub(crate) const KEY_KIND: &str = "ecc256:ecdsa-sha256:null";
pub(crate) const KEY_ATTRIBUTES: &str =
    "fixedtpm|fixedparent|sensitivedataorigin|userwithauth|noda|restricted|sign";
const ANSWER_TIME_MAX: Duration = Duration::from_secs(60);

pub(super) fn quote(tcti: &str, binding: Digest) -> Result<Attestation, Problem> {
    // Without a resource manager, one quote would unload another's key.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let tools = Tools::new(tcti)?;
    tools.make_key(KEY_KIND, KEY_ATTRIBUTES)?;
    tools.quote(&BOOT_REGISTERS, binding)
}

/// The programs, with a folder for the files that pass between them.
pub(crate) struct Tools<'a> {
    tcti: &'a str,
    folder: TempDir,
}

impl<'a> Tools<'a> {
    pub fn new(tcti: &'a str) -> Result<Self, Problem> {
        Ok(Self { tcti, folder: TempDir::new().map_err(no_scratch)? })
    }

    pub fn make_key(&self, kind: &str, attributes: &str) -> Result<(), Problem> {
        let options =
            ["--hierarchy=e", "--hash-algorithm=sha256", "-G", kind, "-a", attributes, "--format=tss"];
        self.run_with_key(
            "tpm2_createprimary",
            &options,
            &[("--key-context", "context"), ("--output", "key")],
        )
    }

    pub fn quote(&self, registers: &[usize], binding: Digest) -> Result<Attestation, Problem> {
        let numbers: Vec<String> = registers.iter().map(usize::to_string).collect();
        let (selection, data) = (format!("sha256:{}", numbers.join(",")), binding.hex());
        let options = ["--hash-algorithm=sha256", "-l", &selection, "-q", &data, "-F", "values"];
        let files = [
            ("--key-context", "context"),
            ("--message", "quote"),
            ("--signature", "signature"),
            ("--pcr", "registers"),
        ];
        self.run_with_key("tpm2_quote", &options, &files)?;
        Ok(Attestation::Tpm {
            quote: self.read("quote")?.into(),
            signature: self.read("signature")?.into(),
            key: self.read("key")?.into(),
            registers: self.read("registers")?.chunks_exact(32).map(B256::from_slice).collect(),
        })
    }

    /// A TPM has room for only three keys. A resource manager unloads ours, and hides others' from this flush.
    fn run_with_key(&self, program: &str, options: &[&str], files: &[(&str, &str)]) -> Result<(), Problem> {
        self.run(program, options, files)?;
        self.run("tpm2_flushcontext", &["--transient-object"], &[])
    }

    /// `files` pairs an option with a name in the folder.
    pub fn run(&self, program: &str, options: &[&str], files: &[(&str, &str)]) -> Result<(), Problem> {
        let mut command = Command::new(program);
        command.arg("--tcti").arg(self.tcti).args(options);
        for (option, name) in files {
            command.arg(option).arg(self.folder.path().join(name));
        }
        let log = File::create(self.folder.path().join("log")).map_err(no_scratch)?;
        let unstarted = |error: io::Error| match error.kind() {
            ErrorKind::NotFound => {
                Problem::new(format!("`{program}` is not installed"), "Install tpm2-tools 5 or later")
            }
            _ => Problem::new(
                format!("Could not run `{program}`: {error}"),
                "Check the installation of tpm2-tools",
            ),
        };
        let mut child =
            command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log).spawn().map_err(unstarted)?;
        let started = Instant::now();
        let reason = loop {
            match child.try_wait().map_err(unstarted)? {
                Some(status) if status.success() => return Ok(()),
                Some(status) => {
                    let log = String::from_utf8_lossy(&self.read("log")?).into_owned();
                    let lines: Vec<&str> = log.lines().map(without_origin).take(3).collect();
                    break if lines.is_empty() { status.to_string() } else { lines.join("; ") };
                }
                None if started.elapsed() > ANSWER_TIME_MAX => {
                    let _ = child.kill().and_then(|()| child.wait());
                    break "no answer in a minute".into();
                }
                None => sleep(Duration::from_millis(5)),
            }
        };
        Err(Problem::new(
            format!("`{program}` failed on the TPM at {}: {reason}", self.tcti),
            "Check that the TPM is there, that you may use it (the group `tss`), and that its endorsement hierarchy \
             has no password. `tpm:TCTI` names another",
        ))
    }

    pub fn read(&self, name: &str) -> Result<Vec<u8>, Problem> {
        fs::read(self.folder.path().join(name)).map_err(no_scratch)
    }
}

/// The TPM libraries begin a message with its file, line and function.
fn without_origin(line: &str) -> &str {
    line.split_once("() ").map_or(line, |(_, message)| message).trim()
}

fn no_scratch(error: io::Error) -> Problem {
    Problem::new(format!("Could not use a temporary file: {error}"), "Set TMPDIR to a folder that has room")
}
