//! Real servers of a test's own, which it can kill and start again. Tests that use them are ignored by default, and
//! `scripts/test` runs them where the servers are installed.
#![allow(dead_code, unused_imports, reason = "tests of several crates include this, and each uses a part")]

mod postgres;

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

pub use postgres::Postgres;
use tempfile::TempDir;

const S3_USER: &str = "holdback";
const S3_SECRET: &str = "a-test-secret";

/// Below those that the kernel gives to connections, so that none takes it while its server is down.
pub fn spare_port() -> u16 {
    let random =
        || 10_000 + (std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0) % 20_000) as u16;
    std::iter::repeat_with(random).find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

/// Killed when it is dropped.
pub struct Server {
    command: Command,
    child: Option<Child>,
    port: u16,
    folder: TempDir,
    is_ready: fn(u16) -> bool,
}

impl Server {
    /// With the configuration that we ship, and passwords with a character that a URL must escape.
    pub fn nats() -> Self {
        let (mut command, port, folder) =
            (Command::new("nats-server"), spare_port(), TempDir::new().unwrap());
        command.envs([("NATS_NODE_PASSWORD", "p@node"), ("NATS_GRADER_PASSWORD", "p@grader")]);
        command.args(["--config", concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/nats.conf")]);
        command.args(["--jetstream", "--addr", "127.0.0.1", "--port"]);
        command.arg(port.to_string()).arg("--store_dir").arg(folder.path());
        let is_ready = |port| TcpStream::connect(("127.0.0.1", port)).is_ok();
        Self { command, child: None, port, folder, is_ready }.started()
    }

    /// With a bucket called `holdback`.
    pub fn s3() -> Self {
        let (mut command, port, folder) = (Command::new("minio"), spare_port(), TempDir::new().unwrap());
        command.args(["server", "--quiet", "--address", &format!("127.0.0.1:{port}"), "--certs-dir"]);
        command.arg(folder.path().join("certs")).arg(folder.path().join("data"));
        command.envs([("MINIO_ROOT_USER", S3_USER), ("MINIO_ROOT_PASSWORD", S3_SECRET)]);
        command.envs([("MINIO_UPDATE", "off"), ("MINIO_BROWSER", "off"), ("MINIO_CALLHOME_ENABLE", "off")]);
        let make_bucket = |port| {
            let mut curl = Command::new("curl");
            curl.args([
                "--silent",
                "--noproxy",
                "*",
                "--aws-sigv4",
                "aws:amz:us-east-1:s3",
                "--request",
                "PUT",
            ]);
            curl.args([
                "--header",
                "x-amz-content-sha256: UNSIGNED-PAYLOAD",
                "--user",
                &format!("{S3_USER}:{S3_SECRET}"),
            ]);
            let answer = curl.arg(format!("http://127.0.0.1:{port}/holdback")).output().unwrap();
            String::from_utf8_lossy(&answer.stdout).contains("BucketAlreadyOwnedByYou")
        };
        Self { command, child: None, port, folder, is_ready: make_bucket }.started()
    }

    pub fn nats_url(&self, user: &str) -> String {
        format!("nats://{user}:p%40{user}@127.0.0.1:{}", self.port)
    }

    pub fn s3_variables(&self) -> Vec<(String, String)> {
        let endpoint = format!("http://127.0.0.1:{}", self.port);
        [
            ("AWS_ENDPOINT_URL", &*endpoint),
            ("AWS_ACCESS_KEY_ID", S3_USER),
            ("AWS_SECRET_ACCESS_KEY", S3_SECRET),
        ]
        .map(|(name, value)| (name.into(), value.into()))
        .into()
    }

    pub fn folder(&self) -> &std::path::Path {
        self.folder.path()
    }

    fn started(mut self) -> Self {
        self.start();
        self
    }

    pub fn start(&mut self) {
        let spawned = self.command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let child = self.child.insert(spawned.unwrap_or_else(|error| panic!("{:?}: {error}", self.command)));
        let start = Instant::now();
        while !(self.is_ready)(self.port) {
            assert!(
                child.try_wait().unwrap().is_none() && start.elapsed().as_secs() < 60,
                "{:?}",
                self.command
            );
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

pub fn peak_megabytes(pid: u32) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
    (line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() * 1024).div_ceil(1_000_000)
}
