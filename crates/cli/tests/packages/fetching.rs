//! Commits from a git server, which each test starts on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use crate::support::{Stage, assert_reason};
use crate::{assert_fault, greeting, on_node};

struct Server {
    address: SocketAddr,
    /// Each request's first line and headers.
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// Serves the stage's `repo` by `git http-backend`. `/moved` redirects to it, and `/private` wants a password.
    fn of(stage: &Stage) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { address: listener.local_addr().unwrap(), requests: Arc::default() };
        let (root, requests) = (stage.path(""), server.requests.clone());
        std::thread::spawn(move || {
            listener.incoming().for_each(|stream| answer(&stream.unwrap(), &root, &requests));
        });
        server
    }

    fn url(&self, path: &str) -> String {
        format!("http://{}/{path}", self.address)
    }

    fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

fn answer(mut stream: &TcpStream, root: &Path, requests: &Mutex<Vec<String>>) {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> =
        (&mut reader).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    requests.lock().unwrap().push(head.join("\n"));
    let header = |name| head.iter().find_map(|line| line.strip_prefix(name)).unwrap_or_default();
    let mut body = vec![0; header("Content-Length: ").parse().unwrap_or(0)];
    reader.read_exact(&mut body).unwrap();
    let [method, target, _] = head[0].split(' ').collect::<Vec<_>>()[..] else { panic!("{head:?}") };
    let mut reply = |status: &str, rest: &[u8]| {
        stream
            .write_all(&[format!("HTTP/1.1 {status}\r\nConnection: close\r\n").as_bytes(), rest].concat())
            .unwrap();
    };
    if target.starts_with("/moved") {
        return reply(
            "301 Moved",
            format!("Location: {}\r\n\r\n", target.replace("moved", "repo")).as_bytes(),
        );
    } else if target.starts_with("/private") && header("Authorization: ") != "Basic bWU6dG9rZW4=" {
        return reply("401 Unauthorized", b"WWW-Authenticate: Basic\r\nContent-Length: 0\r\n\r\n");
    }
    let target = target.replace("private", "repo");
    let (path, query) = target.split_once('?').unwrap_or((&target, ""));
    let mut git = Command::new("git");
    git.arg("http-backend").env("GIT_PROJECT_ROOT", root).env("GIT_HTTP_EXPORT_ALL", "1");
    git.envs([("REQUEST_METHOD", method), ("PATH_INFO", path), ("QUERY_STRING", query)]);
    git.envs([("CONTENT_TYPE", header("Content-Type: ")), ("GIT_PROTOCOL", header("Git-Protocol: "))]);
    let mut child = git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(&body).unwrap();
    reply("200 OK", &child.wait_with_output().unwrap().stdout);
}

/// Commits the fix on top of the base, and one more commit after it.
fn pushed(stage: &Stage) -> String {
    stage.git(&["reset", "-q", "--hard", "base"]);
    stage.write("repo/greeting", "hello\n");
    stage.commit("fix");
    let commit = stage.git(&["rev-parse", "HEAD"]).trim().to_owned();
    stage.write("repo/greeting", "goodbye\n");
    stage.commit("a newer head");
    commit
}

#[test]
fn a_pushed_commit_becomes_a_patch_that_passes() {
    let stage = greeting();
    let (project, server, commit) = (on_node(&stage), Server::of(&stage), pushed(&stage));
    let patch = project.fetch_commit(&server.url("repo"), &commit, None).unwrap();
    stage.write("fetched.patch", &patch);
    assert_reason(&stage.check("fetched.patch"), "tests_passed");

    // curl takes any such name for loopback itself, so no DNS is asked. Only the pin leads to this other address.
    let listener = TcpListener::bind("127.0.0.2:0").unwrap();
    let (address, root) = (listener.local_addr().unwrap(), stage.path(""));
    std::thread::spawn(move || {
        listener.incoming().for_each(|it| answer(&it.unwrap(), &root, &Mutex::default()))
    });
    let url = format!("http://me:token@Git.localhost:{}/private", address.port());
    assert_eq!(project.fetch_commit(&url, &commit, Some(address)).unwrap(), patch);

    let refused = project.fetch_commit(&url.replace("token", "wrong-secret"), &commit, Some(address));
    assert!(!format!("{refused:?}").contains("wrong-secret"));
    assert_fault(refused, "fetch_failed", "Authentication failed");
    assert_fault(
        project.fetch_commit(&server.url("private"), &commit, None),
        "fetch_failed",
        "prompts disabled",
    );
    assert_fault(project.fetch_commit(&server.url("repo"), &"1".repeat(40), None), "fetch_failed", "");
}

#[test]
fn nothing_is_asked_of_a_redirect_another_address_or_another_protocol() {
    let stage = greeting();
    let (project, server, commit) = (on_node(&stage), Server::of(&stage), pushed(&stage));
    assert_fault(project.fetch_commit(&server.url("moved"), &commit, None), "fetch_failed", "301");
    assert_eq!(server.take_requests().len(), 1);

    let (url, folder) = (server.url("repo"), stage.path("repo").display().to_string());
    let other = TcpListener::bind("127.0.0.2:0").unwrap();
    for spelling in
        [url.clone(), url.replace("127.0.0.1", "2130706433"), url.replace("127.0.0.1", "localhost")]
    {
        let pinned = Some(other.local_addr().unwrap());
        assert_fault(project.fetch_commit(&spelling, &commit, pinned), "fetch_failed", "another address");
    }
    for wrong in
        [format!("file://{folder}"), folder, url.replace("http", "git"), format!("{url}?x"), "--help".into()]
    {
        assert_fault(project.fetch_commit(&wrong, &commit, None), "fetch_failed", "its URL must be");
    }
    for name in ["main", &commit[..12], "--all"] {
        assert_fault(project.fetch_commit(&url, name, None), "fetch_failed", "full id");
    }
    assert_eq!(server.take_requests(), [""; 0]);
}

#[test]
fn a_commit_that_differs_too_much_is_refused() {
    let stage = greeting();
    let (project, server) = (on_node(&stage), Server::of(&stage));
    stage.write("repo/src/large", format!("{}\n", "a".repeat(1023)).repeat(33 << 10));
    stage.commit("large");
    let commit = stage.git(&["rev-parse", "HEAD"]);
    assert_fault(
        project.fetch_commit(&server.url("repo"), commit.trim(), None),
        "fetch_failed",
        "over 32 MiB",
    );
}
