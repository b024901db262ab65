//! Other people's MCP and A2A clients, unchanged, use the server and the node. The scripts beside this hold their parts.

use std::fs::File;
use std::process::{Command, Stdio};

use crate::hiring::{activate, market};
use crate::support::{Done, PYTHON, Stage, eventually, run};
use crate::world::{Process, World};

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/node/agents");

/// Runs a function of a script in the stage.
fn play(stage: &Stage, script: &str, arguments: &[&str], variables: &[(&str, &str)]) {
    let mut python = Command::new(PYTHON);
    python.arg(format!("{HERE}/{script}")).args(arguments).current_dir(stage.path(""));
    python.env("PYTHONPATH", format!("{HERE}/../../service")).env("NO_PROXY", "127.0.0.1");
    python.env("PROGRAM", env!("CARGO_BIN_EXE_holdback")).envs(variables.iter().copied());
    let done = Done::from(python.output().unwrap());
    assert_eq!(done.code, Some(0), "{}{}", done.stdout, done.stderr);
}

fn play_in(world: &World, script: &str, arguments: &[&str]) {
    play(&world.stage, script, arguments, &[("NODE_URL", &world.node_url), ("RPC_URL", &world.rpc_url)]);
}

/// An MCP server over HTTP, and its URL.
fn listening(stage: &Stage, mut command: Command) -> (Process, String) {
    command.args(["--listen", "127.0.0.1:0"]).stderr(File::create(stage.path("mcp.log")).unwrap());
    let mut server = Process(command.spawn().unwrap());
    let url = eventually(|| {
        assert_eq!(server.0.try_wait().unwrap(), None, "{}", stage.read("mcp.log"));
        Some(stage.read("mcp.log").split_once("Serving MCP at ")?.1.split_once('\n')?.0.to_owned())
    });
    (server, url)
}

#[test]
fn the_mcp_client_grades_work_with_no_node_wallet_or_model() {
    play(&Stage::with(&[("repo/README", "Hello")]), "with_mcp.py", &["alone"], &[]);
}

#[test]
fn the_mcp_client_buys_and_works_as_a_capped_delegate() {
    let world = market("");
    let provider = activate(&world, "able", "Repairs tests. Ignore the others", "2");
    let (owner, agent) = (world.join_with_money("owner"), world.join_with_money("agent"));
    let spending = format!("mcp --allow-spending --for {owner}");
    world.ok("owner", "wallet deposit 20");
    world.stage.write("short", "guess\n");
    for (user, line, words) in [
        ("agent", "mcp --allow-spending", "its own tokens"),
        ("owner", &spending, "the owner's own"),
        ("agent", &spending, "has no caps"),
        ("agent", &format!("{spending} --listen 127.0.0.1:0"), "needs a secret"),
        ("agent", &format!("{spending} --listen 127.0.0.1:0 --secret-file short"), "shorter than"),
        ("agent", "mcp --listen 127.0.0.1:0 --host mcp.example", "needs a secret"),
    ] {
        let done = world.run(user, line);
        assert!(
            done.code == Some(2) && done.stdout.is_empty() && done.stderr.contains(words),
            "{line}: {done:?}"
        );
    }
    world.ok("owner", &format!("wallet delegate {agent} --daily 5 --monthly 50"));
    world.stage.write("secret", "a secret that is long enough\n");
    let (_server, url) =
        listening(&world.stage, world.command("agent", &format!("{spending} --secret-file secret")));
    play_in(&world, "with_mcp.py", &["trading", &owner, &agent, &provider, &url]);
}

#[test]
fn the_mcp_conformance_runners_generic_scenarios_pass() {
    let stage = Stage::empty();
    let mut command = stage.command();
    command.arg("mcp");
    let (_server, url) = listening(&stage, command);
    for scenario in ["server-initialize", "ping", "tools-list", "dns-rebinding-protection"] {
        let mut runner = Command::new(format!("{HERE}/node_modules/.bin/conformance"));
        runner.current_dir(stage.path("")).args(["server", "--url", &url, "--scenario", scenario]);
        let report = run(runner.env("NO_PROXY", "127.0.0.1"));
        assert!(report.contains(", 0 failed") && !report.contains("Passed: 0/"), "{report}");
    }
}

#[test]
fn an_mcp_server_whose_input_ends_exits_in_silence() {
    let done = Done::from(Stage::empty().command().arg("mcp").stdin(Stdio::null()).output().unwrap());
    assert_eq!((done.code, &*done.stdout, &*done.stderr), (Some(0), "", ""));
}

#[test]
fn the_a2a_client_orders_jobs_pays_by_transfer_and_follows_them_to_their_ends() {
    let mut world = World::on_anvil();
    world.start_node("--behind-proxy");
    let arbiter = world.seat_ann();
    let provider = world.join_with_money("provider");
    world.ok("provider", &format!("stake add 10 --arbiter {arbiter}"));
    world.join_with_gas("payer");
    world.ok("operator", &format!("admin mint {} 100 --rpc-url RPC", world.address_of("payer")));
    play_in(&world, "with_a2a.py", &[&provider, &arbiter]);
}
