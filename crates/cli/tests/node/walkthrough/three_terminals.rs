//! The README's hire through a node, each party's in a shell of its own.

use std::fs::File;

use super::reader;
use crate::pages::{self, Block};
use crate::support::{eventually, wait_until};
use crate::world::{FEE, PURSE, Process, World, text};

const FAUCET: &str = "holdback wallet faucet";

/// Whose terminal a block is for, if its first line says so.
pub fn party_of(block: &Block) -> Option<&'static str> {
    ["node", "buyer", "provider"]
        .into_iter()
        .find(|party| block.text.starts_with(&format!("# The {party}\n")))
}

fn block(party: &str) -> String {
    let mut blocks = pages::blocks(pages::README);
    blocks.retain(|block| party_of(block) == Some(party));
    assert_eq!(blocks.len(), 1, "blocks for the {party}");
    blocks[0].text.split_once('\n').unwrap().1.into()
}

/// The shell goes on after a failure, as a terminal does, and marks it in its output.
fn shell(world: &World, party: &str, commands: &str) -> Process {
    let output = File::create(world.stage.path(&format!("{party}.out"))).unwrap();
    let mut bash = reader::bash(&world.stage.path(&format!("terminals/{party}")));
    world
        .as_user(party, &mut bash)
        .args(["-c", &format!("{}\n{commands}", reader::MARK_FAILURES)])
        .current_dir(pages::ROOT)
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
    wait_until(|| output("buyer").contains("Next: ") || buyer.0.try_wait().unwrap().is_some());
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
