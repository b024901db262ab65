//! The config file.

use serde_json::{Value, json};

use crate::support::{Done, Stage};
use crate::world::World;

const FILE: &str = "home/.config/holdback/config.toml";
const ADDRESS: &str = "0x7E5F4552091A69125d5DfCb7b8C2659029395Bdf";

fn configured(text: impl AsRef<[u8]>) -> Stage {
    let stage = Stage::empty();
    stage.write(FILE, text);
    stage
}

/// The line may begin with variables.
fn holdback(stage: &Stage, line: &str) -> Done {
    let mut command = stage.command();
    command.env_clear().env("HOME", stage.path("home"));
    command.envs(line.split(' ').map_while(|word| word.split_once('=')));
    command.args(line.split(' ').skip_while(|word| word.contains('='))).output().unwrap().into()
}

fn settings(stage: &Stage, variables: &str) -> Value {
    holdback(stage, format!("{variables} config --json").trim()).json()["settings"].take()
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let stage = configured("version = 1\nwallet = 'filed'\n");
    let [filed, set, flagged] = ["filed", "set", "flagged"]
        .map(|name| holdback(&stage, &format!("wallet new {name} --no-password")).stdout);
    assert!(filed.starts_with("0x"));
    assert_eq!(holdback(&stage, "wallet address").stdout, filed);
    assert_eq!(holdback(&stage, "HOLDBACK_WALLET=set wallet address").stdout, set);
    assert_eq!(holdback(&stage, "HOLDBACK_WALLET=set wallet address --wallet flagged").stdout, flagged);
    assert_eq!(holdback(&stage, "HOLDBACK_WALLET= wallet address").code, Some(2));

    assert_eq!(settings(&stage, "")["wallet"], json!({"value": "filed", "source": "file", "line": 2}));
    let shown = settings(&stage, "HOLDBACK_WALLET=set");
    assert_eq!(shown["wallet"], json!({"value": "set", "source": "variable", "variable": "HOLDBACK_WALLET"}));
    assert_eq!(shown["node"], json!({"value": "http://127.0.0.1:8402", "source": "default"}));
}

#[test]
fn a_password_in_a_variable_beats_the_files_password_file() {
    let stage = configured("password_file = 'absent'");
    assert!(holdback(&stage, "wallet new").stderr.contains(".config/holdback/absent"));
    assert_eq!(holdback(&stage, "HOLDBACK_PASSWORD=secret wallet new").code, Some(0));
}

#[test]
fn each_setting_reaches_the_commands_that_use_it() {
    let world = World::embedded();
    let stage = &world.stage;
    let (owner, agent) = (world.join_with_money("owner"), world.join("agent"));
    world.ok("owner", "wallet deposit 10");
    world.ok("owner", &format!("wallet delegate {agent} --daily 3.21 --monthly 9"));
    stage.write("home/models.toml", "[broken");
    let World { node_url, rpc_url, .. } = &world;
    let wallet = stage.path("homes/agent/wallets/agent.json");
    let rest =
        format!("node = '{node_url}'\nwallet = {wallet:?}\nrpc_url = '{rpc_url}'\nmodels = '~/models.toml'");
    stage.write(FILE, format!("{rest}\nfor = '{owner}'"));

    let printed = |line: &str, words: &str| {
        let done = holdback(stage, line);
        assert!(format!("{done:?}").contains(words), "{line}: {done:?}");
    };
    printed("wallet balance", "3.21 USDC");
    let own = holdback(stage, "HOLDBACK_FOR= wallet balance");
    assert!(own.code == Some(0) && !own.stdout.contains("3.21"), "{own:?}");
    assert_eq!(holdback(stage, "admin status --deployment data/deployment.json").code, Some(0));
    printed("judge list", "has no tribunal");
    printed("advise draft anything", "home/models.toml");
    stage.write(FILE, format!("{rest}\naccount = '{ADDRESS}'"));
    printed(&format!("wallet balance --rpc-url {rpc_url}"), ADDRESS);
}

#[test]
fn no_file_is_read_from_the_current_folder() {
    let stage = Stage::empty();
    for file in
        ["config.toml", ".config/holdback/config.toml", ".holdback/config.toml", "holdback/config.toml"]
    {
        stage.write(file, "wallet = 'planted'");
    }
    for variables in ["", "HOLDBACK_HOME= HOLDBACK_CONFIG=", "XDG_CONFIG_HOME=."] {
        assert_eq!(settings(&stage, variables)["wallet"]["source"], "default", "{variables}");
    }
    for variable in ["HOLDBACK_HOME=.", "HOLDBACK_CONFIG=config.toml", "HOME=."] {
        let done = holdback(&stage, &format!("{variable} config"));
        assert!(done.code == Some(2) && done.stderr.contains("absolute path"), "{variable}: {done:?}");
    }
    let named = format!("HOLDBACK_CONFIG={}", stage.path("config.toml").display());
    assert_eq!(settings(&stage, &named)["wallet"]["value"], "planted");
    assert!(holdback(&stage, &format!("{named}.gone config")).stderr.contains("There is no config file at"));
}

#[test]
fn a_file_is_read_however_it_was_saved_and_its_paths_start_at_its_folder() {
    let text =
        "# Grüße\r\nwallet = 'keys/a.json'\r\npassword_file = '~/pass word'\r\nnode = 'node.example.com/ '";
    let wide = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect::<Vec<_>>()
    };
    for saved in
        [text.into(), format!("\u{feff}{text}").into_bytes(), wide(u16::to_le_bytes), wide(u16::to_be_bytes)]
    {
        let stage = configured(saved);
        let shown = settings(&stage, "");
        assert_eq!(shown["wallet"]["value"], json!(stage.path("home/.config/holdback/keys/a.json")));
        assert_eq!(shown["password_file"]["value"], json!(stage.path("home/pass word")));
        assert_eq!(shown["node"], json!({"value": "https://node.example.com", "source": "file", "line": 4}));
    }
}

#[test]
fn a_mistake_is_named_by_its_line_with_the_next_step_and_no_secret_is_repeated() {
    let key = format!("wallet = '0x{}'", "5ec2e7".repeat(11).split_at(64).0);
    for (line, words) in [
        ("walet = 'a'", "Did you mean `wallet`?"),
        ("password-file = 'a'", "Did you mean `password_file`?"),
        ("owner = 'a'", "Did you mean `for`?"),
        ("colour = 'red'", "The settings are node, "),
        ("[holdback]", "no sections"),
        ("wallet = buyer", "straight quotes"),
        ("wallet = “buyer”", "straight quotes"),
        ("wallet = ''", "remove the setting"),
        ("wallet = \"a\\u0000b\"", "one line of text"),
        (&format!("for = {ADDRESS}"), "in quotes"),
        (&format!("for = '{}'", ADDRESS.replace('E', "e")), "checksum"),
        ("account = 'nobody'", "40 hex digits"),
        ("version = 2\nfuture = true", "write version = 1"),
        ("rpc_url = 'wss://example.com/5ec2e7'", "http://"),
        ("rpc_url = 'https://me:5ec2e7@example.com'", "HOLDBACK_RPC_URL"),
        ("node = 'https://me:5ec2e7@example.com'", "no query or password"),
        ("password = '5ec2e7'", "holds no secret"),
        (&key, "holds no secret"),
    ] {
        let done = holdback(&configured(format!("# Mine\n\n{line}\n")), "config");
        let (problem, hint) =
            done.stderr.split_once("\n\nhint: ").unwrap_or_else(|| panic!("{line}: {done:?}"));
        assert!(
            done.code == Some(2) && problem.contains("config.toml:3: ") && hint.contains(words),
            "{done:?}"
        );
        assert!(!done.stderr.contains("5ec2e7"), "{done:?}");
    }
    let stage = configured("rpc_url = 'https://example.com/v2/5ec2e7'");
    assert_eq!(settings(&stage, "")["rpc_url"]["value"], "https://example.com/...");
}

#[test]
fn a_broken_file_stops_all_but_help_the_version_and_completions() {
    let stage = configured("wallet = ");
    for line in ["--help", "--version", "job post --help", "help job", "completions bash"] {
        let done = holdback(&stage, line);
        assert!(done.code == Some(0) && done.stdout.contains("holdback") && done.stderr.is_empty(), "{line}");
    }
    assert!(holdback(&stage, "deploy --test-token").stderr.contains("config.toml:1: "));
    let done = holdback(&stage, "wallet new --no-password --json");
    assert_eq!((done.code, &done.json()["error"]["code"]), (Some(2), &json!("config_invalid")));
}

/// A node's graders lose its `HOLDBACK_*` variables, so they would look in the usual place.
#[test]
fn the_processes_that_holdback_starts_of_itself_read_no_config() {
    let mut world = World::embedded();
    world.stage.write("usual/holdback/config.toml", "wallet = ");
    world.start_node_with("", &[("XDG_CONFIG_HOME", world.stage.path("usual").to_str().unwrap())]);
    world.stage.write(
        "holdback.toml",
        "source = { repo = 'repo', base = 'base' }\npaths.writable = ['answer']
        tests = { command = ['test', '-f', 'answer'], runner = 'exit-code' }",
    );
    world.join_with_money("buyer");
    world.post("buyer", "--open --price 1");
}
