//! A PostgreSQL server of a test's own, on a socket in a temporary folder.

use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const NOBODY: u32 = 65534;

pub struct Postgres {
    folder: tempfile::TempDir,
}

impl Postgres {
    pub fn start() -> Self {
        let server = Self { folder: tempfile::tempdir_in("/tmp").unwrap() };
        if is_root() {
            chown(server.folder.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        server.run("initdb", &["--no-sync", "--auth=trust", "--username=holdback", "--pgdata=data"]);
        server.serve();
        server
    }

    /// Only processes are killed here, which loses nothing that was not synced.
    fn serve(&self) {
        let options = format!(
            "-c listen_addresses= -c fsync=off -c max_wal_size=4GB -k {}",
            self.folder.path().display()
        );
        self.run("pg_ctl", &["start", "--wait", "--pgdata=data", "--log=log", "-o", &options]);
    }

    /// It stops with no checkpoint, and recovers when it starts again.
    pub fn crash(&self, outage: std::time::Duration) {
        self.run("pg_ctl", &["stop", "--mode=immediate", "--pgdata=data"]);
        std::thread::sleep(outage);
        self.serve();
    }

    pub fn url(&self) -> String {
        self.url_of("postgres")
    }

    /// Returns its URL.
    pub fn add_database(&self, name: &str) -> String {
        self.run("createdb", &["--username=holdback", "--host", self.folder.path().to_str().unwrap(), name]);
        self.url_of(name)
    }

    fn url_of(&self, name: &str) -> String {
        format!("postgres://holdback@localhost/{name}?host={}", self.folder.path().display())
    }

    fn run(&self, program: &str, arguments: &[&str]) {
        let status = self.command(program).args(arguments).status();
        let status = status.expect("PostgreSQL's server is installed");
        assert!(status.success(), "{program} failed");
    }

    /// PostgreSQL refuses to run as root.
    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(locate(program));
        command.current_dir(self.folder.path()).env("LC_ALL", "C").stdout(Stdio::null());
        if is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let _ = self.command("pg_ctl").args(["stop", "--mode=immediate", "--pgdata=data"]).status();
    }
}

fn is_root() -> bool {
    std::fs::metadata("/proc/self").unwrap().uid() == 0
}

/// Debian keeps the server's programs off the PATH.
fn locate(program: &str) -> PathBuf {
    let versions = Path::new("/usr/lib/postgresql").read_dir().into_iter().flatten().flatten();
    let installed = versions.map(|version| version.path().join("bin").join(program));
    installed.filter(|path| path.exists()).max().unwrap_or_else(|| program.into())
}
