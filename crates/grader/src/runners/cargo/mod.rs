//! `cargo test`, test by test.
//!
//! The buyer's command runs unchanged. Through cargo's environment, our own binary stands between it and
//! both rustc and each test program ([`inside`]), and what it sees there is put together by [`collect`].

mod collect;
mod inside;
mod instrument;
mod layout;
mod log;
mod messages;
mod steering;

use std::collections::{BTreeMap, BTreeSet};

use holdback_protocol::spec::Guard;

#[cfg(feature = "fuzzing")]
pub(crate) use self::inside::outcomes;
pub(crate) use self::inside::{is_compiler, run_compiler, run_test_binary};
use self::layout::Layout;
use self::messages::{
    BUILD_VARIABLE, EMPTY_CRATE, PLAN, PRELOAD_VARIABLE, Plan, compiling_marker, runner_variables,
};
use super::{Edit, Notes, Observed, Runner};
use crate::bench::{Bench, HELPER, Launch};
use crate::fault::{During, Fault};

pub(super) struct Cargo;

impl Runner for Cargo {
    fn assets(&self) -> &'static [(&'static str, &'static str)] {
        &[("probe.rs", include_str!("../../../assets/cargo/probe.rs"))]
    }

    fn steers(&self, edit: &Edit<'_>, notes: &Notes) -> bool {
        steering::steers(edit, notes)
    }

    fn run(&self, bench: &Bench<'_>) -> Result<Observed, Fault> {
        let layout = Layout::of(bench);
        let nonce = nonce()?;
        let guards = |guard| !bench.tests.allow.contains(&guard);
        let sources = layout.read(bench);

        let mut replaced = Vec::new();
        let mut canaries = BTreeMap::new();
        for (index, (path, source)) in sources.iter().enumerate() {
            let is_root = layout.roots.contains(path);
            if !(is_root || layout.units.contains(path)) || instrument::must_stay_as_written(path, source) {
                continue;
            }
            let is_probed = is_root && guards(Guard::Equality);
            let mut text = if is_probed { instrument::with_probe(source) } else { source.clone() };
            if guards(Guard::Canary) && instrument::bears_a_canary(source) {
                // libtest starts tests in the order of their names, so this one comes last.
                let name = format!("zz{nonce}{index:04}");
                text += &instrument::canary(&name, source);
                canaries.insert(path.clone(), name);
            }
            replaced.push((path.clone(), text.into_bytes()));
        }

        // Where the buyer's own code reads its tests, the submission may read any of them.
        let reads_anyway = bench.excused.iter().any(|finding| finding.guard == Guard::TestSource);
        let is_private = |path: &&String| {
            !layout.units.contains(*path)
                && !sources.iter().any(|(from, source)| instrument::hands_over(from, source, path))
        };
        let watched: BTreeSet<String> = match guards(Guard::TestSource) && !reads_anyway {
            true => sources.keys().filter(is_private).cloned().collect(),
            false => BTreeSet::new(),
        };

        let roots = layout.roots.iter().cloned().collect();
        let plan = Plan { is_base: layout.is_base, roots, canaries, watched };
        let mut launch = launch(bench, &plan, nonce);
        launch.replaced = replaced;
        let ran = bench.launch(launch)?;
        collect::observe(bench, &layout, &plan, ran)
    }
}

/// With `canary0`, `canary1` and so on in the integration tests, since a fuzzer cannot guess a nonce.
#[cfg(feature = "fuzzing")]
pub(super) fn observe(bench: &Bench<'_>, ran: crate::bench::Ran) -> Result<Observed, Fault> {
    let layout = Layout::of(bench);
    let canaries = layout.roots.iter().cloned().zip((0..).map(|index| format!("canary{index}"))).collect();
    let plan = Plan { is_base: layout.is_base, roots: Vec::new(), canaries, watched: BTreeSet::new() };
    collect::observe(bench, &layout, &plan, ran)
}

fn launch(bench: &Bench<'_>, plan: &Plan, nonce: String) -> Launch {
    let mut command = [HELPER, "cargo-runner", "supervise"].map(String::from).to_vec();
    command.extend(bench.tests.command.iter().cloned());

    let settings = [("RUSTC_WRAPPER", HELPER), ("CARGO_NET_OFFLINE", "true"), (BUILD_VARIABLE, &nonce)];
    let mut env: BTreeMap<_, _> = settings.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    // Writing and linking debug information takes longer than all the guards, and no debugger can run here.
    let debug = "CARGO_PROFILE_DEV_DEBUG".to_owned();
    env.extend((!bench.tests.env.contains_key(&debug)).then(|| (debug, "0".to_owned())));
    env.extend(runner_variables().map(|name| (name, format!("{HELPER} cargo-runner execute"))));
    // rustc hangs under the library that sets the clock.
    if bench.site.toolchain.clock.is_some() {
        let preload = bench.site.toolchain.variables(&bench.tests.env).remove("LD_PRELOAD");
        env.insert(PRELOAD_VARIABLE.into(), preload.unwrap_or_default());
        env.insert("LD_PRELOAD".into(), bench.tests.env.get("LD_PRELOAD").cloned().unwrap_or_default());
    }

    let mut support = vec![
        (PLAN.to_owned(), serde_json::to_vec(plan).expect("a plan is plain data")),
        (EMPTY_CRATE.to_owned(), b"fn main() {}\n".to_vec()),
    ];
    support.extend((0..plan.roots.len()).map(|index| (compiling_marker(index), Vec::new())));
    Launch { command, env, support, ..Launch::default() }
}

fn nonce() -> Result<String, Fault> {
    let mut bytes = [0; 8];
    getrandom::fill(&mut bytes).during("draw random bytes")?;
    Ok(hex::encode(bytes))
}
