//! From a manifest to a hire, with the real grader, the real model, and another party's ERC-8004 client.

use std::fs::File;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::{PYTHON, eventually, run};
use crate::world::{FEE, PURSE, Process, World, text};

const MODEL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../.tools/model");
const TASK: &str = "title = 'The unit tests are red'
category = 'fix'
source = { repo = 'repo', base = 'base' }
paths.writable = ['answer']
[tests]
command = ['grep', '-q', '42', 'answer']
runner = 'exit-code'
";
/// Takes the figures from the trial's README.
const SOLVE_TRIAL: &str = r#"set -- $(grep -o '[0-9][0-9]*' README.md)
echo "[ \$2 = abroad ] && far=$4; echo \$(($1 + $2 * ((\$1 + $3 - 1) / $3) + \${far:-0}))" >postage.sh"#;

pub fn market(options: &str) -> World {
    let mut world = World::embedded();
    let arbiter = world.seat_ann();
    world.start_node(&format!("--arbiter {arbiter} {options}"));
    world.stage.write("job.toml", TASK);
    world
}

fn worker(world: &World, user: &str, options: &str, script: &str) -> Command {
    let mut command = world.command(user, &format!("work --tries 1 {options} -- bash -c"));
    command.arg(script);
    command
}

fn publish(world: &World, user: &str, more: &str, description: &str, price: &str) -> Value {
    let manifest = format!(
        "name = '{user}'\n{more}\n[[capabilities]]\ncategory = 'Fix'\ndescription = '{description}'\nprice = {price}\n"
    );
    world.stage.write("provider.toml", manifest);
    world.ok(user, "provider publish")
}

pub fn activate(world: &World, user: &str, description: &str, price: &str) -> String {
    let address = world.join_with_money(user);
    assert_eq!(publish(world, user, "", description, price)["problems"][0]["code"], "stake_short");
    world.ok(user, "stake add 10");
    let trial = text(&world.ok(user, "provider trial")["id"]);
    run(&mut worker(world, user, &format!("--once --job {trial} --budget 1"), SOLVE_TRIAL));
    assert_eq!(world.ok("ann", &format!("provider show {address}"))["active"], true);
    address
}

fn working(world: &World, user: &str, script: &str) -> Process {
    let log = || File::create(world.stage.path(&format!("{user}.log"))).unwrap();
    Process(
        worker(world, user, "--every 1s", script)
            .stdin(Stdio::null())
            .stdout(log())
            .stderr(log())
            .spawn()
            .unwrap(),
    )
}

#[test]
fn the_router_moves_on_from_one_who_is_absent_and_one_who_fails_and_the_receipts_rebuild_the_records() {
    let world = market(&format!("--search-model {MODEL}"));
    let buyer = world.join_with_money("buyer");
    world.refused("buyer", "hire job.toml", "No active provider offers `fix`");
    let absent = activate(&world, "absent", "Draws charts", "0.5");
    let failing = activate(&world, "failing", "Translates menus", "'$1'");
    let able = activate(&world, "able", "Repairs failing pytest suites", "2");

    let found = world.ok("nobody", "search python checks broken");
    let first = &found["providers"][0];
    assert_eq!(
        (&found["semantic"], text(&first["name"]), &first["match"]["words"]),
        (&json!(true), "able".into(), &json!([]))
    );
    let shown = world.run("buyer", "hire job.toml --budget 1.5").stdout;
    for words in
        ["absent", "Price    1.00 USDC", "Success  50% (", "passes per dollar", "Latency  unknown", "--pick"]
    {
        assert!(shown.contains(words), "{words}: {shown}");
    }
    // Text gives an address with its checksum, and JSON in lower case.
    assert_eq!([&absent, &able].map(|it| shown.to_lowercase().contains(it)), [true, false], "{shown}");
    world.refused(
        "buyer",
        &format!("hire job.toml --pick {} --budget 2", text(&first["provider"])),
        "Raise --budget",
    );
    assert_eq!(world.units_of(&buyer), PURSE);

    let workers = [working(&world, "failing", "echo 41 >answer"), working(&world, "able", "echo 42 >answer")];
    let line = "hire job.toml --auto --no-explore --arbiter none --budget 2.01 --accept-within 8s";
    let hired = world.ok("buyer", line);
    let hires = hired["hires"].as_array().unwrap();
    let chosen: Vec<_> = hires.iter().map(|hire| text(&hire["job"]["terms"]["provider"])).collect();
    assert_eq!(chosen, [absent, failing.clone(), able.clone()]);
    assert!(hires.iter().all(|hire| hire["route"]["seed"].is_u64() && hire["route"]["id"] == hire["job"]["terms"]["salt"]));
    assert_eq!(world.ok("buyer", line)["passed"], hired["passed"]);
    assert_eq!(world.ok("buyer", &line.replace("2.01", "9"))["passed"], hired["passed"]);
    assert_eq!(world.units_of(&buyer), PURSE - 2_000_000 - FEE);
    let poor = world.run("buyer", "hire job.toml --auto --arbiter none --budget 2 --again --json");
    assert_eq!((poor.code, poor.json()["hires"].as_array().unwrap().len()), (Some(1), 1), "{poor:?}");
    drop(workers);

    let paid = text(&hired["passed"]);
    world.ok("buyer", &format!("job rate {paid} 5"));
    world.ok("able", &format!("job rate {paid} 4"));
    eventually(|| world.ok("buyer", "reputation show")["stars_as_buyer"].as_object().cloned());
    let at_node = world.ok("able", "reputation show");
    world.ok("operator", "reputation rebuild --wallet data/wallet.json --save all");
    let rebuilt = world.ok("nobody", &format!("reputation rebuild all --at {}", at_node["time"]));
    let of = |address: &str| {
        rebuilt["reputations"].as_array().unwrap().iter().find(|it| it["account"] == address).unwrap()
    };
    assert_eq!(of(&able)["stars"], at_node["stars"]);
    assert_eq!(
        (&of(&able)["categories"][0]["passed"], &of(&failing)["categories"][0]["failed"]),
        (&json!(1), &json!(2))
    );
    let file = format!("all/{}.testimony.json", &paid[2..]);
    world.stage.write(&file, world.stage.read(&file).replace("\"stars\":4", "\"stars\":5"));
    assert_eq!(world.run("nobody", "reputation rebuild all").code, Some(1));
}

#[test]
fn agent0_registers_an_agent_and_reads_our_feedback_and_our_registration() {
    let world = market("");
    let agent0 = |user: &str, line: &str| -> Value {
        let mut python = Command::new(PYTHON);
        python.args(["-B", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/node/agent0.py"), &world.node_url]);
        python.arg(world.stage.path(&format!("homes/{user}/wallets/{user}.json"))).args(line.split(' '));
        serde_json::from_str(&run(python.env("NO_PROXY", "127.0.0.1"))).unwrap()
    };
    let provider = activate(&world, "able", "Repairs tests", "2");
    assert!(world.run("able", "search repair").stdout.contains("lexical only"));
    let agent = agent0("able", "register");
    assert_eq!(
        publish(&world, "able", &format!("agent_id = {agent}"), "Repairs tests", "2")["problems"],
        json!([])
    );

    world.join_with_money("buyer");
    let hire = || text(&world.ok("buyer", &format!("hire job.toml --pick {provider} --arbiter none"))["id"]);
    let job = hire();
    world.ok("able", "provider withdraw");
    assert_eq!(publish(&world, "able", "", "Repairs tests", "2.5")["listing"]["manifest"]["agent_id"], agent);
    assert_eq!(hire(), job, "a new price is no new order");
    world.refused("able", &format!("provider validate {job}"), "no final outcome");
    run(&mut worker(&world, "able", "--once", "echo 42 >answer"));
    for _ in 0..2 {
        world.ok("able", &format!("provider validate {job}"));
    }
    world.ok("able", "provider register");
    let expected = json!({"name": "able", "count": 1, "mean": 100.0, "tags": ["successRate", "fix"], "job": job, "validations": [1, 100]});
    assert_eq!(agent0("able", &format!("read {agent}")), expected);

    world.join_with_money("other");
    world.refused("other", "provider register", "provider publish");
    publish(&world, "other", "", "Draws charts", "1");
    assert_eq!(world.ok("other", "provider register")["listing"]["manifest"]["agent_id"], 1);
    assert_eq!(publish(&world, "other", "", "Draws more charts", "1")["listing"]["manifest"]["agent_id"], 1);
}
