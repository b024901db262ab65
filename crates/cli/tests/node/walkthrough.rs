//! The README's own commands, each party's in a shell of its own.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use crate::world::{FEE, PURSE, Process, World, eventually, text};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const FAUCET: &str = "holdback wallet faucet";

fn block(party: &str) -> String {
    let readme = fs::read_to_string(Path::new(ROOT).join("README.md")).unwrap();
    let (_, rest) = readme.split_once(&format!("```sh\n# The {party}\n")).unwrap();
    rest.split_once("```").unwrap().0.into()
}

/// The shell goes on after a failure, as a terminal does, and marks it in its output.
fn shell(world: &World, party: &str, commands: &str) -> Process {
    let programs = Path::new(env!("CARGO_BIN_EXE_holdback")).parent().unwrap();
    let output = File::create(world.stage.path(&format!("{party}.out"))).unwrap();
    let folder = world.stage.path(&format!("terminals/{party}"));
    fs::create_dir_all(&folder).unwrap();
    let mut bash = Command::new("bash");
    world
        .as_user(party, &mut bash)
        .args(["-c", &format!("trap 'echo \"EXIT $?: $BASH_COMMAND\"' ERR\n{commands}")])
        .current_dir(ROOT)
        .env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()))
        .env("TMPDIR", folder)
        .envs([
            ("GIT_CONFIG_GLOBAL", "/dev/null"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("EMAIL", "test@example.com"),
        ])
        .envs([("GIT_AUTHOR_NAME", "test"), ("GIT_COMMITTER_NAME", "test")])
        .stderr(output.try_clone().unwrap())
        .stdout(output);
    Process(bash.spawn().unwrap())
}

fn walk_through(world: &World, getting_money: &str) {
    let output = |party: &str| world.stage.read(&format!("{party}.out"));
    let failures =
        |party| output(party).lines().filter(|line| line.starts_with("EXIT ")).map(String::from).collect();
    assert_eq!(block("node"), "holdback serve\n");

    let buying = block("buyer").replace(FAUCET, getting_money) + "cat repo/src/bill.py";
    let mut buyer = shell(world, "buyer", &buying);
    eventually(|| {
        (output("buyer").contains("Next: ") || buyer.0.try_wait().unwrap().is_some()).then_some(())
    });
    assert_eq!(failures("buyer"), Vec::<String>::new(), "{}", output("buyer"));

    let mut provider = shell(world, "provider", &block("provider"));
    eventually(|| provider.0.try_wait().unwrap());
    let (seen, failed): (_, Vec<String>) = (output("provider"), failures("provider"));
    assert!(
        matches!(&failed[..], [one] if one.starts_with("EXIT 1: ") && one.contains("wrong-fix")),
        "{seen}"
    );
    for words in ["FAIL  ", "test_remainder", "1 attempt left", "PASS  ", "Wallet      4.85 USDC"] {
        assert!(seen.contains(words), "no {words} in {seen}");
    }

    eventually(|| buyer.0.try_wait().unwrap());
    let seen = output("buyer");
    assert_eq!(failures("buyer"), Vec::<String>::new(), "{seen}");
    for words in ["Locking 5.02 USDC", "attempt failed", "divmod(total, ways)", "Wallet      94.98 USDC"] {
        assert!(seen.contains(words), "no {words} in {seen}");
    }
    assert!(!seen.contains("test_remainder") && !seen.contains("note: The patches rest"), "{seen}");

    let job = &world.ok("buyer", "job list")["jobs"][0];
    let [buyer, provider, verifier] =
        [&job["terms"]["buyer"], &job["provider"], &job["terms"]["verifier"]].map(text);
    assert_eq!(world.units_of(&buyer), PURSE - 5_000_000 - 2 * FEE);
    assert_eq!(world.units_of(&provider), 4_850_000);
    assert_eq!(world.cast(&format!("balance {provider}")).trim(), "0");
    assert_eq!(world.units_of(&world.deployed("escrow")), 150_000 + 2 * FEE);

    world.ok("provider", &format!("job receipt {} --out receipt.json", &text(&job["id"])[..8]));
    world.ok("provider", &format!("verify receipt.json --rpc-url RPC --trust {verifier}"));
    world.join_with_gas("keeper");
    world.ok(
        "keeper",
        &format!("wallet collect-fees {verifier} --rpc-url RPC --deployment {}", world.deployment_file()),
    );
    assert_eq!(world.units_of(&world.deployed("escrow")), 0);
}

#[test]
fn on_the_embedded_chain() {
    walk_through(&World::embedded(), FAUCET);
}

#[test]
fn on_anvil() {
    let world = World::on_anvil();
    let [wallet, deployment] =
        ["homes/operator/wallets/operator.json", "deployment.json"].map(|file| world.stage.path(file));
    let mint = format!(
        "holdback admin mint \"$(holdback wallet address)\" 100 --wallet {wallet:?} --deployment {deployment:?} --rpc-url {}",
        world.rpc_url
    );
    walk_through(&world, &mint);
}
