//! A node in a process of its own, which asks its parent before and after each write, and is started again when it dies.
//!
//! The parent keeps the listening socket, so that callers queue for the next node and no other test can take the port.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use alloy::primitives::B256;
use alloy::signers::local::PrivateKeySigner;
use holdback_chain::Deployed;
use holdback_node::{Chain, Node};
use serde::{Deserialize, Serialize};

const VARIABLE: &str = "SCRIPTED_NODE";
const SIGKILL: i32 = 9;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Plan {
    pub data: PathBuf,
    pub key: B256,
    /// An endpoint and what is deployed there. None gives the embedded chain.
    pub remote: Option<(String, Deployed)>,
    pub database: Option<String>,
    pub is_tapped: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Live,
    /// The write reports an error: before it, it is lost; after it, it is stored all the same.
    Fail,
    Die,
}

/// Runs a node and never returns, if this process was started as one.
pub fn serve_if_node() {
    let Ok(plan) = std::env::var(VARIABLE) else { return };
    let Plan { data, key, remote, database, is_tapped } = serde_json::from_str(&plan).unwrap();
    let listener = TcpListener::from(std::io::stdin().as_fd().try_clone_to_owned().unwrap());
    let mut parent = UnixStream::from(std::io::stdout().as_fd().try_clone_to_owned().unwrap());
    let mut settings = super::settings(&data, PrivateKeySigner::from_bytes(&key).unwrap(), Arc::default());
    // Nodes that share a database learn of each other's work only by polling.
    settings.policy.poll = Duration::from_millis(if database.is_some() { 50 } else { 200 });
    settings.storage.database = database;
    if let Some((url, deployed)) = remote {
        settings.chain = Chain::Remote { url: url.parse().unwrap(), deployed: Box::new(deployed) };
    }
    if is_tapped {
        let parent = Mutex::new(parent);
        settings.tap = Some(Arc::new(move |moment, what| {
            let (mut parent, mut reply) = (parent.lock().unwrap(), [0]);
            let asked = parent.write_all(format!("{moment:?} {what}\n").as_bytes());
            asked.and_then(|()| parent.read_exact(&mut reply)).unwrap_or_else(|_| std::process::exit(1));
            if reply == [Fate::Fail as u8] { Err(std::io::Error::other("a scripted fault")) } else { Ok(()) }
        }));
    } else {
        std::thread::spawn(move || std::process::exit(parent.read(&mut [0]).map_or(1, |_| 0)));
    }
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        listener.set_nonblocking(true).unwrap();
        let listener = tokio::net::TcpListener::from_std(listener).unwrap();
        Node::open(settings).await.unwrap().run(listener, std::future::pending()).await.unwrap();
    });
    unreachable!("a node runs until it is killed");
}

/// Kills the node when it is dropped.
pub struct Supervisor {
    pub switch: Switch,
    is_over: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

/// Kills whichever process is the node now.
#[derive(Clone, Default)]
pub struct Switch(Arc<Mutex<Option<Child>>>);

impl Switch {
    pub fn kill(&self) {
        if let Some(child) = self.0.lock().unwrap().as_mut() {
            child.kill().unwrap();
            // A node that ends by itself has a fault, and starting it again would hide that.
            if child.wait().unwrap().signal() != Some(SIGKILL) {
                eprintln!("a node ended without being killed");
                std::process::exit(1);
            }
        }
    }

    pub fn pid(&self) -> u32 {
        self.0.lock().unwrap().as_ref().unwrap().id()
    }
}

impl Supervisor {
    /// `judge` gets each point, such as `Before post`.
    pub fn start(
        plan: Plan,
        listener: &TcpListener,
        mut judge: impl FnMut(&str) -> Fate + Send + 'static,
    ) -> Self {
        let (switch, is_over, listener) =
            (Switch::default(), Arc::new(AtomicBool::new(false)), listener.try_clone().unwrap());
        let (node, ended) = (switch.clone(), is_over.clone());
        let thread = std::thread::spawn(move || {
            loop {
                let (mut ours, theirs) = UnixStream::pair().unwrap();
                {
                    let mut current = node.0.lock().unwrap();
                    if ended.load(SeqCst) {
                        return;
                    }
                    let mut command = Command::new(std::env::current_exe().unwrap());
                    command.env(VARIABLE, serde_json::to_string(&plan).unwrap());
                    command.stdin(OwnedFd::from(listener.try_clone().unwrap())).stdout(OwnedFd::from(theirs));
                    *current = Some(command.spawn().unwrap());
                }
                for point in BufReader::new(ours.try_clone().unwrap()).lines().map_while(Result::ok) {
                    let fate = judge(&point);
                    if fate == Fate::Die || ours.write_all(&[fate as u8]).is_err() {
                        break;
                    }
                }
                node.kill();
            }
        });
        Self { switch, is_over, thread: Some(thread) }
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.is_over.store(true, SeqCst);
        self.switch.kill();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

pub fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (listener, url)
}
