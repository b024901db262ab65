//! A commit on a stranger's git server, as a patch against the base.

use std::io::Read;
use std::net::{IpAddr, SocketAddr};

use url::{Host, Url};

use crate::fault::{During, Fault};
use crate::git::{self, HARMLESS_FLAWS, Workshop, bounded, census, discard};
use crate::patch::PATCH_BYTES_MAX;
use crate::project::Project;

/// The first with `http.curloptResolve`. An older one would ignore the setting and ask DNS.
const GIT_VERSION_MIN: [u32; 2] = [2, 37];

const SETTINGS: [&str; 11] = [
    "protocol.allow=never",
    "protocol.http.allow=always",
    "protocol.https.allow=always",
    "http.followRedirects=false",
    "http.lowSpeedLimit=1000",
    "http.lowSpeedTime=30",
    "fetch.fsckObjects=true",
    // One pack, so that the limit on a file's size covers all that is fetched.
    "fetch.unpackLimit=1",
    "pack.threads=1",
    "gc.auto=0",
    "maintenance.auto=false",
];

impl Project {
    /// The patch from the base to `commit`, a full id, of the repository at `url`.
    ///
    /// It speaks only git's smart HTTP, follows no redirect, and uses no proxy or credentials of this machine. With
    /// `pinned`, it connects there whatever DNS says; whether that address may be reached is for the caller to judge.
    pub fn fetch_commit(
        &self,
        url: &str,
        commit: &str,
        pinned: Option<SocketAddr>,
    ) -> Result<Vec<u8>, Fault> {
        self.fetch(url, commit, pinned).map_err(|fault| self.discretion().apply(fault))
    }

    fn fetch(&self, url: &str, commit: &str, pinned: Option<SocketAddr>) -> Result<Vec<u8>, Fault> {
        let url = Url::parse(url).ok().filter(is_plain_http);
        let url = url.ok_or_else(|| refuse("its URL must be http(s)://HOST/PATH, with no query".into()))?;
        if !git::is_object_id(commit) || commit.len() != self.tree.base.commit.len() {
            return Err(refuse("it must be named by its full id, in lower case".into()));
        }
        let (workshop, home) = (Workshop::new(&self.tree, &self.cache)?, self.cache.temporary()?);
        let mut fetch = workshop.git();
        // curl would otherwise find the account's `.netrc`.
        fetch.env("HOME", home.path()).env("GIT_TERMINAL_PROMPT", "0");
        let harmless = HARMLESS_FLAWS.map(|flaw| format!("fetch.fsck.{flaw}=ignore"));
        let pinning = pinned.map(|address| pinning(&url, address, &workshop)).transpose()?;
        for setting in SETTINGS.map(String::from).iter().chain(&harmless).chain(pinning.iter().flatten()) {
            fetch.args(["-c", setting]);
        }
        fetch.args([
            "fetch",
            "-q",
            "--depth=1",
            "--no-tags",
            "--no-recurse-submodules",
            "--",
            url.as_str(),
            commit,
        ]);
        bounded(&mut fetch, refuse, discard)?;

        let commit = format!("{commit}^{{commit}}");
        census(workshop.git(), &commit, &refuse, &mut |_, _, _| Ok(()))?;
        bounded(&mut workshop.differ(&self.tree.base.commit, &commit), refuse, |printed| {
            let mut patch = Vec::new();
            printed.take(PATCH_BYTES_MAX as u64 + 1).read_to_end(&mut patch).during("read from git")?;
            if patch.len() > PATCH_BYTES_MAX {
                return Err(refuse(format!(
                    "it differs from the base by over {} MiB",
                    PATCH_BYTES_MAX >> 20
                )));
            }
            Ok(patch)
        })
    }
}

/// Only hosts that curl cannot read as another than we do.
fn is_plain_http(url: &Url) -> bool {
    let is_plain =
        |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
    matches!(url.scheme(), "http" | "https")
        && url.query().or(url.fragment()).is_none()
        && url.domain().is_none_or(is_plain)
}

/// The settings that make git connect to `address` alone.
fn pinning(url: &Url, address: SocketAddr, workshop: &Workshop<'_>) -> Result<Vec<String>, Fault> {
    let is_there = match url.host() {
        Some(Host::Ipv4(ip)) => IpAddr::V4(ip) == address.ip(),
        Some(Host::Ipv6(ip)) => IpAddr::V6(ip) == address.ip(),
        _ => true,
    };
    if !is_there || url.port_or_known_default() != Some(address.port()) {
        return Err(refuse("its URL names another address or port than was allowed".into()));
    }
    let Some(name) = url.domain() else { return Ok(Vec::new()) };
    let version = git::line(workshop.git().arg("version"))?;
    let numbers =
        version.trim_start_matches("git version ").split('.').map_while(|part| part.parse::<u32>().ok());
    if numbers.lt(GIT_VERSION_MIN) {
        let problem = format!("{version} cannot be held to one address");
        return Err(Fault::new("machine_failed", problem, "Install git 2.37 or later"));
    }
    let ip = if address.is_ipv6() { format!("[{}]", address.ip()) } else { address.ip().to_string() };
    Ok([name, "*"].map(|host| format!("http.curloptResolve={host}:{}:{ip}", address.port())).into())
}

fn refuse(problem: String) -> Fault {
    let hint = "Check that `git fetch URL COMMIT` works with no prompt or redirect, or submit a patch";
    Fault::new("fetch_failed", format!("Could not take the commit: {problem}"), hint)
}
