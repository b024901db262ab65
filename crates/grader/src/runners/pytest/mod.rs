//! pytest: loads our plugin into whichever pytest the buyer's command starts.

mod foresight;
pub(super) mod report;
mod steering;

use std::collections::{BTreeMap, BTreeSet};

use holdback_protocol::spec::Guard;
use serde::Serialize;

use super::{Edit, Notes, Observed, Runner};
use crate::bench::{Bench, LIB, Launch, REPO, REPORT_SOCKET, RUN};
use crate::fault::Fault;
use crate::site::Site;

pub(super) struct Pytest;

macro_rules! plugin_files {
    ($($name:literal)*; $($proxy:literal)*) => {
        &[
            ("python/sitecustomize.py", include_str!("../../../assets/python/sitecustomize.py")),
            $((
                concat!("python/holdback_pytest/", $name, ".py"),
                include_str!(concat!("../../../assets/python/holdback_pytest/", $name, ".py")),
            ),)*
            $((
                concat!("python/holdback_split/", $proxy, ".py"),
                include_str!(concat!("../../../assets/python/holdback_split/", $proxy, ".py")),
            ),)*
        ]
    };
}

impl Runner for Pytest {
    fn assets(&self) -> &'static [(&'static str, &'static str)] {
        plugin_files!(
            "__init__" "canaries" "channel" "decoys" "equality" "findings" "guards" "handover" "impostors"
            "inotify" "instrument" "introspection" "matchers" "origins" "plugin" "reporter" "settings"
            "snapshot" "sources" "startup" "texts" "waivers" "watch";
            "__init__" "client" "codec" "fence" "link" "loans" "mirrors" "modules" "names" "offers" "operators"
            "peer" "plain" "plugin" "provider" "records" "surroundings" "survey" "terms" "transfers" "views"
            "wire"
        )
    }

    fn steers(&self, edit: &Edit<'_>, notes: &Notes) -> bool {
        steering::steers(edit, notes)
    }

    fn foresee(&self, site: &Site) -> Option<Notes> {
        Some(foresight::notes(site))
    }

    fn run(&self, bench: &Bench<'_>) -> Result<Observed, Fault> {
        report::observe(bench, bench.launch(launch(bench))?)
    }
}

/// The lists in [`Notes`]. The plugin names those that it fills.
pub(crate) mod list {
    /// Python files that the base's workspace held for the buyer.
    pub const BUYERS: &str = "buyers";
    /// The buyer's modules that the tests loaded.
    pub const TEST_SOURCES: &str = "test_sources";
    /// Names at the top level of those modules, which include all that they import.
    pub const IMPORTED: &str = "imported";
    /// Top-level modules that came from outside the repository.
    pub const OUTSIDE: &str = "outside";
    /// Modules that lacked something that the tests wanted of them.
    pub const ASKED: &str = "asked";
    /// Folders of the repository on `sys.path`.
    pub const ROOTS: &str = "roots";
    /// Test files that skipped themselves.
    pub const SKIPPED: &str = "skipped";
    /// One entry for each time that the command started pytest, if it got to its end.
    pub const SESSIONS: &str = "sessions";
    /// What the proxies of a split run met: scope, code and detail, between zero bytes.
    pub const LIMITS: &str = "limits";
}

fn is_base(bench: &Bench<'_>) -> bool {
    bench.pinning && bench.notes.lists.is_empty()
}

/// Read by `settings.py`.
#[derive(Serialize)]
struct Settings<'a> {
    repo: &'a str,
    socket: &'a str,
    cache: String,
    split: Option<String>,
    pinning: bool,
    allow: &'a BTreeSet<Guard>,
    excused: Vec<&'a str>,
    changed: &'a BTreeSet<String>,
    added: &'a BTreeSet<String>,
    buyers: BTreeSet<String>,
    test_sources: BTreeSet<&'a String>,
}

fn buyers_modules(bench: &Bench<'_>) -> BTreeSet<String> {
    if is_base(bench) {
        bench.list("").into_iter().filter(|path| path.ends_with(".py") && bench.is_buyers(path)).collect()
    } else {
        bench.notes.list(list::BUYERS) | &bench.notes.test_files
    }
}

fn launch(bench: &Bench<'_>) -> Launch {
    let library = format!("{LIB}/python");
    let sources = bench.notes.list(list::TEST_SOURCES).union(&bench.notes.test_files);
    let settings = Settings {
        repo: REPO,
        socket: REPORT_SOCKET,
        cache: format!("{LIB}/compiled"),
        split: crate::split::terms_path(bench),
        pinning: bench.pinning,
        allow: &bench.tests.allow,
        excused: bench.excused.iter().map(|finding| finding.detail.as_str()).collect(),
        changed: bench.changed,
        added: bench.added,
        buyers: buyers_modules(bench),
        test_sources: sources
            .filter(|path| path.ends_with(".py") && !bench.changed.contains(*path))
            .collect(),
    };
    let is_asked = |path: &str| {
        bench
            .notes
            .list(list::ASKED)
            .iter()
            .any(|name| steering::top_modules(path, bench.notes).contains(&&**name))
    };
    let curtained = bench.added.iter().map(String::as_str).filter(|path| !is_asked(path));
    let curtained: Vec<&str> = [REPO].into_iter().chain(curtained).collect();

    let ahead_of_buyers = |name: &str, ours: &str, separator: char| {
        let theirs = bench.tests.env.get(name).filter(|value| !value.is_empty());
        (name.to_owned(), theirs.map_or(ours.to_owned(), |theirs| format!("{ours}{separator}{theirs}")))
    };
    let mut env = BTreeMap::from([
        ahead_of_buyers("PYTHONPATH", &library, ':'),
        ahead_of_buyers("PYTEST_ADDOPTS", "-p holdback_pytest.plugin", ' '),
        ("HOLDBACK_PYTEST".to_owned(), format!("{RUN}/pytest")),
    ]);
    if !bench.tests.env.contains_key("PYTHONHASHSEED") {
        env.insert("PYTHONHASHSEED".to_owned(), "0".to_owned());
    }
    // A command such as `PYTHONPATH=src pytest` would otherwise lose the plugin.
    let keep_library = |word: &String| word.replace("PYTHONPATH=", &format!("PYTHONPATH={library}:"));
    Launch {
        command: bench.tests.command.iter().map(keep_library).collect(),
        env,
        support: vec![
            ("pytest/settings.json".to_owned(), serde_json::json!(settings).to_string().into_bytes()),
            ("pytest/added".to_owned(), curtained.join("\0").into_bytes()),
        ],
        ..Launch::default()
    }
}
