//! Split isolation: the tests in one cell, and the provider's code in another that never holds them.

pub(crate) mod frames;
mod handover;
mod mentions;
mod obstacles;
mod server;
mod shim;
mod survey;
mod withheld;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use holdback_protocol::spec::Split;
use holdback_sandbox::{Cell, Layer, Mount};
use serde::{Deserialize, Serialize};

pub use self::obstacles::{Obstacle, Splitting};
pub(crate) use self::survey::{Trial, guess, try_out};
pub(crate) use self::withheld::Withheld;
use crate::bench::{Bench, HELPER, HOME, LIB, REPO, RUN, tmp, write_all};
use crate::files;

/// The socket of the server in the provider's cell. An abstract one would not reach from one gVisor kernel to
/// another. It lies in /tmp, where the tests' side follows no symlink and runs no code.
const ADDRESS: &str = "/tmp/.holdback/split";
const SOCKETS: &str = "/tmp/.holdback";
const TERMS: &str = "split.json";
const COMMANDS: &str = "commands";
const PROXIES: &str = "python/holdback_split";
/// Where Jest, Node and Go keep compiled tests. Each cell has its own.
const RUNNERS_TMP: [&str; 3] = ["/tmp/jest_rs", "/tmp/node-compile-cache", GO_TMP];
const GO_TMP: &str = "/tmp/holdback-go";

/// What a split run has besides the tests' workspace.
pub(crate) struct Sides<'a> {
    pub split: &'a Split,
    pub withheld: &'a Withheld,
    /// The provider's workspace.
    pub layers: Vec<Layer>,
    /// The runner's assets on the host.
    pub lib: PathBuf,
}

/// What the tests' side is told. `terms.py` reads it too.
#[derive(Serialize, Deserialize)]
struct Terms {
    repo: String,
    helper: String,
    address: String,
    pinning: bool,
    python: Vec<String>,
    private: BTreeSet<PathBuf>,
    buyers: BTreeSet<String>,
    sources: BTreeSet<String>,
    /// The runner's environment. What differs from it in a command's, a test has set.
    variables: BTreeMap<String, String>,
}

impl Terms {
    fn read() -> std::io::Result<Self> {
        files::read_json(&Path::new(RUN).join(TERMS))
    }
}

/// Plays the part that `part` names, if it is one of split isolation's.
pub(crate) fn play(part: &str, arguments: &[OsString]) -> Option<ExitCode> {
    let result = match part {
        "split-serve" => server::serve(),
        "split-command" => shim::named(arguments),
        "split-run" => shim::run_there(arguments.to_vec(), arguments.get(1..).unwrap_or_default()),
        "split-hand" => {
            Terms::read().and_then(|terms| handover::send(&terms, arguments.iter().map(Path::new)))
        }
        _ => return None,
    };
    Some(result.map_or_else(
        |error| {
            eprintln!("holdback: could not run this in the provider's sandbox: {error}");
            ExitCode::from(shim::CANNOT_RUN)
        },
        |()| ExitCode::SUCCESS,
    ))
}

/// Puts the task's commands on the PATH of `main`, and gives the provider's cell if the run is split.
/// `folder` is the launch's own, and `support` is what `main` has at [`RUN`].
pub(crate) fn arrange(
    bench: &Bench<'_>,
    main: &mut Cell,
    folder: &Path,
    support: &Path,
) -> std::io::Result<Option<Cell>> {
    let Some(split) = bench.sides.as_ref().map(|it| it.split).or(bench.tests.split.as_ref()) else {
        return Ok(None);
    };
    let toolchain = &bench.site.toolchain;
    let mut env = toolchain.variables(&bench.tests.env);
    if !split.commands.is_empty() {
        for env in [&mut main.env, &mut env] {
            env.entry("PATH".into()).and_modify(|path| *path = format!("{RUN}/{COMMANDS}:{path}"));
        }
    }
    write_all(support, &shim::scripts(split, bench.sides.is_some()))?;
    let Some(sides) = &bench.sides else { return Ok(None) };

    // Equal strings must hash alike on both sides.
    env.extend(main.env.get_key_value("PYTHONHASHSEED").map(|(name, seed)| (name.clone(), seed.clone())));
    main.env.insert("GOTMPDIR".into(), GO_TMP.into());
    let private = private_folders(&toolchain.mounts);
    let below_tmp = |side: &str, follow_symlinks| {
        let own = private.iter().enumerate().map(|(index, at)| Mount::Scratch {
            name: format!("{side}-tmp-{index}"),
            at: at.clone(),
            follow_symlinks: true,
        });
        let sockets = Mount::Scratch { name: "sockets".into(), at: SOCKETS.into(), follow_symlinks };
        [tmp(follow_symlinks), sockets].into_iter().chain(own).collect::<Vec<_>>()
    };
    // Or the provider could link a file that a test reads to the one that it is compared with.
    main.mounts.retain(|mount| !matches!(mount, Mount::Scratch { name, .. } if name == "tmp"));
    main.mounts.splice(..0, below_tmp("tests", false));

    let own_support = folder.join("provider");
    write_all(&own_support, &shim::scripts(split, false))?;
    let overlay = |name: &str, at: &str, layers| Mount::Overlay {
        name: format!("provider-{name}"),
        layers,
        at: at.into(),
    };
    let mut mounts = below_tmp("provider", true);
    mounts.extend([
        overlay("repo", REPO, sides.layers.clone()),
        overlay("home", HOME, toolchain.home_layers.clone()),
        Mount::ReadOnly { source: own_support, at: RUN.into() },
        Mount::ReadOnly { source: std::env::current_exe()?, at: HELPER.into() },
    ]);
    let proxies = Some(sides.lib.join(PROXIES)).filter(|it| it.is_dir());
    mounts.extend(proxies.map(|source| Mount::ReadOnly { source, at: Path::new(LIB).join(PROXIES) }));
    mounts.extend(toolchain.mounts.iter().cloned());

    let terms = Terms {
        repo: REPO.into(),
        helper: HELPER.into(),
        address: ADDRESS.into(),
        pinning: bench.pinning,
        python: split.python.clone(),
        private,
        buyers: sides.withheld.buyers.clone(),
        sources: sides.withheld.sources.clone(),
        variables: main.env.clone(),
    };
    write_all(support, &[(TERMS, serde_json::to_vec(&terms)?)])?;
    Ok(Some(Cell { command: vec![HELPER.into(), "split-serve".into()], env, directory: REPO.into(), mounts }))
}

/// Where the tests' side finds its [`Terms`], if the run is split.
pub(crate) fn terms_path(bench: &Bench<'_>) -> Option<String> {
    bench.sides.as_ref().map(|_| format!("{RUN}/{TERMS}"))
}

/// A toolchain below /tmp needs mount points all the way up, or the provider could rename a folder above it
/// and put its own in that place.
fn private_folders(toolchain: &[Mount]) -> BTreeSet<PathBuf> {
    let tops = toolchain.iter().filter_map(|mount| {
        let (Mount::ReadOnly { at, .. } | Mount::Symlink { at, .. }) = mount else { return None };
        let is_file = matches!(mount, Mount::Symlink { .. })
            || matches!(mount, Mount::ReadOnly { source, .. } if !source.is_dir());
        let top = Path::new("/tmp").join(at.strip_prefix("/tmp").ok()?.iter().next()?);
        (!is_file || top != *at).then_some(top)
    });
    tops.chain(RUNNERS_TMP.map(PathBuf::from)).collect()
}
