//! `node --test`, test by test.
//!
//! The buyer's command runs unchanged. `NODE_OPTIONS` loads the modules under `assets/node` into the runner
//! and into each test file's process, and [`collect`] puts their reports together.

pub(super) mod collect;
mod steering;

use std::collections::BTreeSet;

use holdback_protocol::spec::Guard;
use serde::Serialize;

use super::{Edit, Notes, Observed, Runner};
use crate::bench::{Bench, LIB, Launch};
use crate::fault::Fault;
use crate::paths::file_name;

macro_rules! assets {
    ($($name:literal),+) => { &[$(($name, include_str!(concat!("../../../assets/node/", $name)))),+] };
}

pub(super) struct Node;

impl Runner for Node {
    fn assets(&self) -> &'static [(&'static str, &'static str)] {
        assets!(
            "assertions.cjs",
            "channel.cjs",
            "child.cjs",
            "frames.cjs",
            "intercept.cjs",
            "preload.cjs",
            "privacy.cjs",
            "runner.cjs",
            "tamper.cjs",
            "workspace.cjs"
        )
    }

    fn steers(&self, edit: &Edit<'_>, notes: &Notes) -> bool {
        steering::steers(edit, notes)
    }

    fn run(&self, bench: &Bench<'_>) -> Result<Observed, Fault> {
        let buyers_options = bench.tests.env.get("NODE_OPTIONS").map_or("", String::as_str);
        let options = format!("--require={LIB}/preload.cjs {buyers_options}");
        let plan = serde_json::to_vec(&Plan::of(bench)).expect("a plan is plain data");
        let ran = bench.launch(Launch {
            command: bench.tests.command.clone(),
            env: [("NODE_OPTIONS".to_owned(), options.trim_end().to_owned())].into(),
            support: vec![("node-plan.json".into(), plan), ("empty".into(), Vec::new())],
            ..Launch::default()
        })?;
        let mut observed = collect::observe(bench, ran)?;
        if bench.pinning {
            steering::learn(bench, &mut observed.notes);
        }
        Ok(observed)
    }
}

/// What the guards are told; `workspace.cjs` describes the fields.
#[derive(Serialize)]
struct Plan<'a> {
    pinning: bool,
    tests: &'a BTreeSet<String>,
    changed: &'a BTreeSet<String>,
    off: BTreeSet<Guard>,
    hides_frames: bool,
    watches_inspector: bool,
}

impl<'a> Plan<'a> {
    fn of(bench: &'a Bench<'_>) -> Self {
        let mut off = bench.tests.allow.clone();
        // Where the buyer's own code reads its tests, the submission may read any of them.
        off.extend(
            bench.excused.iter().map(|finding| finding.guard).filter(|guard| *guard == Guard::TestSource),
        );
        let scripts = bench.changed.iter().filter(|path| is_script(path));
        let scripts: Vec<String> = scripts.map(|path| text(bench, path)).collect();
        let mentions = |words: &[&str]| {
            !off.contains(&Guard::Introspection)
                && scripts.iter().any(|script| words.iter().any(|word| script.contains(word)))
        };
        Self {
            pinning: bench.pinning,
            tests: &bench.notes.test_files,
            changed: bench.changed,
            hides_frames: !bench.pinning
                && mentions(&[".caller", "\"caller\"", "'caller'", "callee", "getFunction()", "getThis()"]),
            watches_inspector: mentions(&["inspector"]),
            off,
        }
    }
}

fn text(bench: &Bench<'_>, path: &str) -> String {
    String::from_utf8_lossy(&bench.read(path).unwrap_or_default()).into_owned()
}

fn is_script(path: &str) -> bool {
    matches!(path.rsplit('.').next(), Some("js" | "cjs" | "mjs" | "jsx" | "ts" | "cts" | "mts" | "tsx"))
}

/// Whether the name says "test" beyond doubt. Node also runs `test-data.js`, which may well be source.
fn is_named_as_a_test(path: &str) -> bool {
    let stem = path.rsplit_once('.').map_or(path, |(stem, _)| stem);
    is_script(path)
        && (stem.ends_with(".test")
            || stem.ends_with(".spec")
            || stem.split('/').any(|name| matches!(name, "test" | "tests" | "__tests__")))
}

/// Whether a script that Node would pick up by its name is a test.
fn is_test(path: &str, source: &str) -> bool {
    let name = file_name(path);
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let is_picked_up = stem.starts_with("test-") || stem.ends_with("-test") || stem.ends_with("_test");
    (is_named_as_a_test(path) || is_script(path) && is_picked_up) && uses_the_runner(source)
}

fn uses_the_runner(source: &str) -> bool {
    source.contains("node:test'") || source.contains("node:test\"")
}
