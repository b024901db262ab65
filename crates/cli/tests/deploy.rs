//! `holdback deploy` and `holdback admin`, against anvil on loopback.

#[allow(dead_code, reason = "these tests always name the chain")]
#[path = "../../chain/tests/escrow/anvil.rs"]
mod anvil;
mod support;

use alloy::primitives::{Address, U256};
use alloy::providers::{Provider, RootProvider};
use anvil::Anvil;
use holdback_chain::{Deployed, balance_of};
use serde_json::{Value, json};
use support::{Done, Stage};

/// The addresses of the keys 1 and 2.
const OPERATOR: &str = "0x7E5F4552091A69125d5DfCb7b8C2659029395Bdf";
const SUCCESSOR: &str = "0x2B5AD5c4795c026514f8317c7a215E218DcCD6cF";
const MULTISIG: &str = "0x00000000000000000000000000000000000005af";
const BASE_USDC: &str = "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913";
const SEPOLIA_USDC: &str = "0x036CbD53842c5426634e7929541eC2318f3dCF7e";

struct Operator {
    stage: Stage,
    anvil: Anvil,
    chain: RootProvider,
}

impl Operator {
    async fn on_chain(id: u64) -> Self {
        let anvil = Anvil::with_chain_id(id);
        let operator = Self { stage: Stage::empty(), chain: RootProvider::new(anvil.client()), anvil };
        operator.import("default", 1);
        operator.give_gas(OPERATOR).await;
        operator
    }

    fn import(&self, name: &str, key: u8) {
        self.stage.write("key", format!("{key:064x}"));
        self.succeed(&format!("wallet import {name} --key-file key --no-password --json"));
    }

    fn run(&self, line: &str) -> Done {
        let mut command = self.stage.command();
        command.env_clear().env("HOLDBACK_HOME", self.stage.path("home"));
        command.env("HOLDBACK_RPC_URL", format!("http://{}", self.anvil.address));
        command.args(line.split(' ')).output().unwrap().into()
    }

    #[track_caller]
    fn succeed(&self, line: &str) -> Done {
        let done = self.run(line);
        assert_eq!(done.code, Some(0), "{line}: {done:?}");
        done
    }

    #[track_caller]
    fn refused(&self, line: &str, words: &str) -> Done {
        let done = self.run(line);
        assert!(
            done.code == Some(2) && done.stderr.contains(words) && done.stdout.is_empty(),
            "{line}: {done:?}"
        );
        done
    }

    fn status(&self) -> Value {
        self.succeed("admin status --json").json()
    }

    fn deployed(&self, file: &str) -> Deployed {
        Deployed::parse(self.stage.read(file).as_bytes()).unwrap()
    }

    async fn rpc(&self, method: &'static str, params: Value) -> Value {
        self.chain.raw_request(method.into(), params).await.unwrap()
    }

    async fn give_gas(&self, account: &str) {
        self.rpc("anvil_setBalance", json!([account, U256::from(u64::MAX)])).await;
    }

    /// Puts the test token's code where a preset expects USDC.
    async fn stand_in_for(&self, usdc: &str) {
        let token = self.deployed("test.json").deployment.token;
        self.rpc("anvil_setCode", json!([usdc, self.chain.get_code_at(token).await.unwrap()])).await;
    }
}

#[tokio::test]
async fn an_operator_deploys_mints_and_administers() {
    let operator = Operator::on_chain(31337).await;
    let printed = operator.succeed("deploy --test-token --json").json();
    let deployed = operator.deployed("deployment.json");
    assert_eq!(printed, json!(deployed));
    assert_eq!((deployed.block, deployed.confirmations), (6, 1));
    assert_eq!(deployed.deployment.treasury.to_string(), OPERATOR);
    let admin = OPERATOR.to_lowercase();
    let fresh = json!({ "admin": admin, "proposed_admin": null, "paused": false, "deposit_max": null, "code_matches": true, "mismatch": null });
    assert_eq!(operator.status(), fresh);

    operator.succeed(&format!("admin mint {SUCCESSOR} $12.50"));
    let minted = balance_of(&operator.chain, deployed.deployment.token, SUCCESSOR.parse().unwrap()).await;
    assert_eq!(minted.unwrap().units(), 12_500_000);
    operator.succeed("admin pause");
    operator.succeed("admin cap 500");
    let shown = operator.succeed("admin status").stdout;
    assert!(shown.contains("paused") && shown.contains("500.00 USDC"), "{shown}");
    operator.succeed("admin resume");
    operator.succeed("admin cap none");
    assert_eq!(operator.status(), fresh);

    operator.import("next", 2);
    operator.refused("admin accept --wallet next", "no ether");
    operator.give_gas(SUCCESSOR).await;
    operator.refused("admin accept --wallet next", "is not the escrow's administrator");
    operator.refused(&format!("admin mint {SUCCESSOR} 1 --wallet next"), "only its deployer may mint");
    operator.succeed(&format!("admin transfer {SUCCESSOR}"));
    operator.succeed("admin accept --wallet next");
    operator.refused("admin pause", "is not the escrow's administrator");
    operator.refused("admin renounce --wallet next", "--for-ever");
    operator.succeed("admin renounce --for-ever --wallet next");
    assert_eq!(operator.status()["admin"], Value::Null);
}

#[tokio::test]
async fn an_operator_proposes_rules_and_grants_from_the_reserve() {
    let operator = Operator::on_chain(31337).await;
    operator.succeed("deploy --test-token --reserve-daily-cap $20");
    let mut deployed = operator.deployed("deployment.json");
    let (court, next) = (deployed.court, deployed.anchors);
    let rules = || operator.succeed("admin rules --json").json();
    assert_eq!(rules(), json!({ "in_force": { "address": court, "code_matches": true }, "proposed": null }));
    operator.refused(&format!("admin rules propose {SUCCESSOR}"), "holds no contract");
    operator.succeed(&format!("admin rules propose {next}"));
    let shown = operator.succeed("admin rules show").stdout;
    assert!(shown.contains(&format!("{next} (NOT this version's court)")), "{shown}");
    operator.refused("admin rules adopt", "possible only after 2");
    // The start of a UTC day, so that the grants below fall on one.
    let from = rules()["proposed"]["from"].as_u64().unwrap().next_multiple_of(86_400);
    operator.rpc("evm_mine", json!([from])).await;
    operator.succeed("admin rules adopt");
    assert_eq!(rules()["in_force"]["address"], json!(next));

    let reserve = deployed.deployment.reserve;
    operator.succeed(&format!("admin mint {reserve} 50"));
    operator.succeed(&format!("admin reserve grant {SUCCESSOR} 15"));
    operator.refused(&format!("admin reserve grant {SUCCESSOR} 6"), "only 5.00 USDC more today");
    operator.succeed(&format!("admin reserve pay {SUCCESSOR}"));
    let left = json!({ "balance": "35000000", "daily_cap": "20000000", "left_today": "5000000" });
    assert_eq!(operator.succeed("admin reserve --json").json(), left);
    let call = operator.succeed(&format!("admin reserve grant {SUCCESSOR} 1 --calldata --json")).json();
    assert_eq!(call["to"], json!(reserve));

    deployed.arbiters = court;
    operator.stage.write("deployment.json", json!(deployed).to_string());
    assert!(operator.succeed("admin status").stdout.contains("is not this version's register of arbiters"));
}

#[tokio::test]
async fn a_multisig_administers_with_the_printed_transaction() {
    let operator = Operator::on_chain(31337).await;
    operator.succeed(&format!("deploy --test-token --admin {MULTISIG} --confirmations 4"));
    assert_eq!(operator.deployed("deployment.json").confirmations, 4);
    let call = operator.succeed("admin cap 7 --calldata --json --wallet missing").json();
    assert_eq!((&call["chain_id"], &operator.status()["deposit_max"]), (&json!(31337), &Value::Null));

    operator.give_gas(MULTISIG).await;
    operator.rpc("anvil_impersonateAccount", json!([MULTISIG])).await;
    let transaction = json!({ "from": MULTISIG, "to": call["to"], "data": call["data"] });
    operator.rpc("eth_sendTransactionSync", json!([transaction])).await;
    assert_eq!(operator.status()["deposit_max"], "7000000");
}

#[tokio::test]
async fn a_preset_brings_its_token_and_depth_and_base_wants_every_role_named() {
    let operator = Operator::on_chain(84532).await;
    operator.refused("deploy --network base-sepolia", "check the address and the chain");
    operator.succeed("deploy --network base-sepolia --test-token --out test.json");
    operator.stand_in_for(SEPOLIA_USDC).await;
    operator.succeed("deploy --network base-sepolia --out sepolia.json");
    let Deployed { deployment, confirmations, .. } = operator.deployed("sepolia.json");
    assert_eq!(
        (deployment.chain_id, deployment.token.to_string(), confirmations),
        (84532, SEPOLIA_USDC.into(), 3)
    );

    let base = Operator::on_chain(8453).await;
    let code = operator.chain.get_code_at(deployment.token).await.unwrap();
    base.rpc("anvil_setCode", json!([BASE_USDC, code])).await;
    let fees = format!("--treasury {MULTISIG} --judges {SUCCESSOR}");
    base.refused(&format!("deploy --test-token {fees} --admin none"), "a test token");
    base.refused(&format!("deploy --network base --test-token {fees} --admin none"), "a test token");
    base.refused(&format!("deploy --network base {fees}"), "Give --admin");
    base.refused("deploy --network base-sepolia", "serves chain 8453, not chain 84532");
    assert_eq!(base.chain.get_block_number().await.unwrap(), 0);
    base.succeed(&format!("deploy --network base {fees} --admin none"));
    let Deployed { deployment, confirmations, .. } = base.deployed("deployment.json");
    assert_eq!(
        (deployment.token.to_string(), deployment.judges.to_string(), confirmations),
        (BASE_USDC.into(), SUCCESSOR.into(), 10)
    );

    base.stage.write("sepolia.json", operator.stage.read("sepolia.json"));
    base.refused("admin pause --deployment sepolia.json", "serves chain 8453, not chain 84532");
}

#[tokio::test]
async fn slips_are_refused_before_any_gas_is_spent() {
    let operator = Operator::on_chain(31337).await;
    operator.stage.write("kept.json", "kept");
    operator.refused("deploy --test-token --out kept.json", "Name another file");
    assert_eq!(operator.stage.read("kept.json"), "kept");
    operator.refused("deploy --test-token --out kept.json/inside.json", "Could not write");
    operator.stage.write("interrupted.json", "");
    operator.refused("deploy --test-token --out interrupted.json", "delete the file and deploy again");
    operator.refused("deploy", "--test-token");
    operator.refused("deploy --test-token --chain-id 10", "not chain 10");
    operator.refused(&format!("deploy --token {SUCCESSOR}"), "check the address and the chain");
    operator
        .refused(&format!("deploy --test-token --treasury {}", OPERATOR.replace("7E5F", "7E5E")), "checksum");
    operator.refused(&format!("deploy --test-token --judges {}", Address::ZERO), "zero address");
    operator.refused("deploy --test-token --confirmations 0", "--confirmations");
    operator.refused("admin status", "Could not use deployment.json");
    operator.refused("admin status --deployment kept.json", "not what `holdback deploy` writes");
    operator.refused("admin cap 0", "holdback admin pause");
    assert_eq!(operator.chain.get_block_number().await.unwrap(), 0);

    operator.succeed("deploy --test-token");
    operator.rpc("anvil_reset", json!([])).await;
    operator.refused("admin pause", "This chain has no escrow");
    let keyed = format!("admin status --rpc-url http://{}/v2/secret", operator.anvil.address);
    assert!(!operator.refused(&keyed, "Check --rpc-url").stderr.contains("secret"));
}
