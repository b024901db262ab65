//! Other people's payment clients, unchanged, buy verdicts and fund jobs.

use std::process::Command;

use alloy::primitives::{B256, keccak256};
use alloy::signers::local::PrivateKeySigner;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::support::{PYTHON, eventually, run};
use crate::world::{FEE, PURSE, Process, World, text};

const PAYERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/node/payers");
const TASK: &str = "title = 'Give the answer'
source = { repo = 'repo', base = 'base' }
paths.writable = ['answer']
[tests]
command = ['grep', '-q', '42', 'answer']
runner = 'exit-code'
";
const PRICE: u64 = 2_000_000;

struct Agent<'a> {
    world: &'a World,
    key: B256,
    address: String,
    package: String,
}

impl<'a> Agent<'a> {
    fn new(world: &'a World, name: &str) -> Self {
        let key = keccak256(name);
        let address = PrivateKeySigner::from_bytes(&key).unwrap().address().to_string();
        match world.deployed("token_version").is_empty() {
            true => world.give_path_usd(&address),
            false => drop(world.ok("operator", &format!("admin mint {address} 100 --rpc-url RPC"))),
        }
        world.stage.write("job.toml", TASK);
        world.ok("buyer", "pack job.toml --out task.package");
        let package = BASE64_STANDARD.encode(std::fs::read(world.stage.path("task.package")).unwrap());
        Self { world, key, address, package }
    }

    /// The answer's status and body, and the transaction that the client read from its headers.
    fn post(&self, client: &str, path: &str, mut body: Value) -> Value {
        body["package"] = body.get("package").cloned().unwrap_or(self.package.clone().into());
        self.world.stage.write("body.json", body.to_string());
        let (program, script) =
            if ["x402", "pympp"].contains(&client) { (PYTHON, "pay.py") } else { ("node", "pay.mjs") };
        let mut pay = Command::new(program);
        pay.env("RPC_URL", &self.world.rpc_url);
        pay.args([
            &format!("{PAYERS}/{script}"),
            client,
            &self.key.to_string(),
            &format!("{}{path}", self.world.node_url),
        ]);
        serde_json::from_str(&run(pay.arg(self.world.stage.path("body.json")).env("NO_PROXY", "127.0.0.1")))
            .unwrap()
    }

    /// On Tempo a payer also pays the chain's fee in the token, so the repayment shows in the logs.
    fn is_repaid_a_fee(&self) {
        let world = self.world;
        let (operator, token) = (world.deployed("treasury"), world.deployed("token"));
        let kind = keccak256("Transfer(address,address,uint256)");
        let query = json!({"fromBlock": "0x0", "address": token, "topics": [kind, format!("0x{:0>64}", &operator[2..]), format!("0x{:0>64}", &self.address[2..])]});
        let repaid = eventually(|| {
            serde_json::from_str::<Vec<Value>>(&world.cast(&format!("rpc eth_getLogs {query}")))
                .unwrap()
                .pop()
        });
        assert_eq!(repaid["data"], format!("{FEE:#066x}"));
    }

    /// Returns the sale and the order.
    fn buys_a_verdict_and_funds_a_job(&self, client: &str, provider: &str) -> [Value; 2] {
        let (world, escrow) = (self.world, self.world.deployed("escrow"));
        let sold = self.post(client, "/v1/verdicts", json!({"patch": answer("42")}));
        assert_eq!(
            (&sold["status"], &sold["body"]["outcome"]["verdict"]),
            (&json!(200), &json!("pass")),
            "{client}: {sold}"
        );
        assert_eq!(
            (text(&sold["transaction"]), world.units_of(&self.address)),
            (text(&sold["body"]["transaction"]), PURSE - FEE)
        );

        let order = json!({"secret": self.key, "buyer": self.address, "price": PRICE.to_string(), "provider": provider});
        let (before, funded) = (world.units_of(&escrow), self.post(client, "/v1/orders", order));
        let job = &funded["body"]["job"];
        assert_eq!(
            (&job["state"], &job["steps"][0]["transaction"]),
            (&json!("funded"), &funded["transaction"]),
            "{client}: {funded}"
        );
        let balances =
            [&self.address, &escrow, &text(&funded["body"]["deposit_address"])].map(|it| world.units_of(it));
        assert_eq!(balances, [PURSE - PRICE - 2 * FEE, before + PRICE + FEE, 0]);
        [sold, funded].map(|mut answer| answer["body"].take())
    }
}

fn answer(line: &str) -> String {
    format!("--- /dev/null\n+++ b/answer\n@@ -0,0 +1 @@\n+{line}\n")
}

#[test]
fn each_stock_client_buys_a_verdict_and_funds_a_job_that_is_then_paid() {
    let world = World::on_anvil();
    let (provider, operator) = (world.join("provider"), world.address_of("operator"));
    world.stage.write("answer.patch", answer("42"));
    for (count, client) in (1..).zip(["@x402/fetch", "x402", "mppx", "pympp"]) {
        let [sale, order] = Agent::new(&world, client).buys_a_verdict_and_funds_a_job(client, &provider);
        world.stage.write("verdict.json", text(&sale["signed_verdict"]));
        let verified = world.ok("anyone", &format!("verify verdict.json --trust {operator}"));
        assert_eq!(
            (&verified["trusted"], &verified["verdict"]["result"]["verdict"]),
            (&json!(true), &json!("pass"))
        );

        let job = text(&order["job_id"]);
        world.ok("provider", &format!("job accept {job}"));
        world.ok("provider", &format!("job submit {job} answer.patch"));
        assert_eq!(
            [&provider, &operator].map(|it| world.units_of(it)),
            [count * PRICE * 97 / 100, count * FEE]
        );
        let url = format!("{}/v1/orders/{}/receipt", world.node_url, text(&order["id"]));
        world
            .stage
            .write("receipt.json", run(Command::new("curl").args(["--silent", "--noproxy", "*", &url])));
        world.ok("anyone", "verify receipt.json --rpc-url RPC");
    }
    assert_eq!(world.run("anyone", &format!("verify verdict.json --trust {provider}")).code, Some(1));
    assert!(world.run("anyone", "verify verdict.json").stdout.contains("PASS"));

    let agent = Agent::new(&world, "careless");
    let junk = agent.post("mppx", "/v1/verdicts", json!({"package": "anVuaw==", "patch": ""}));
    assert_eq!(
        (&junk["body"]["code"], world.units_of(&agent.address)),
        (&json!("undecided"), PURSE),
        "{junk}"
    );
}

#[test]
fn version_1_pays_on_a_chain_that_it_knows_by_name_through_x402s_own_facilitator() {
    let mut world = World::on_anvil_with("--chain-id 43113");
    let (key, provider) = (PrivateKeySigner::random(), world.join("provider"));
    world.give_gas(&key.address().to_string());
    let mut serve = Command::new("node");
    serve.args([format!("{PAYERS}/facilitator.mjs"), world.rpc_url.clone(), key.to_bytes().to_string()]);
    let (facilitator, url) = Process::serving(serve.env("NO_PROXY", "127.0.0.1"), |line| Some(line.into()));
    world.start_node(&format!("--facilitator {}", url.unwrap()));

    Agent::new(&world, "old").buys_a_verdict_and_funds_a_job("@x402/fetch v1", &provider);
    assert_eq!(world.cast(&format!("nonce {}", key.address())).trim(), "2");
    drop(facilitator);
    Agent::new(&world, "alone").buys_a_verdict_and_funds_a_job("@x402/fetch", &provider);
}

#[test]
fn a_verdict_completes_or_rejects_the_erc_8183_job_that_names_its_package_and_work() {
    let mut world = World::on_anvil();
    let artifact: Value =
        serde_json::from_str(include_str!("../../../chain/artifacts/TestCommerce.json")).unwrap();
    let (token, evaluator) = (world.deployed("token"), world.address_of("operator"));
    let mined = |json: String, field: &str| text(&serde_json::from_str::<Value>(&json).unwrap()[field]);
    let code = format!("{}{:0>64}", text(&artifact["bytecode"]), &token[2..]);
    let contract = mined(world.send(&format!("--json --create {code}")), "contractAddress");
    world.start_node(&format!("--evaluate {contract}"));

    let [client, provider] = ["client", "provider"].map(|name| Agent::new(&world, name));
    let send = |by: &Agent, call: &str| {
        world.give_gas(&by.address);
        mined(world.cast(&format!("send --json --private-key {} {call}", by.key)), "transactionHash")
    };
    let named = format!("Fix,holdback:{}", text(&world.ok("buyer", "pack job.toml")["sha256"]));
    send(&client, &format!("{token} approve(address,uint256) {contract} {PURSE}"));
    let submitted = |job: u64, description: &str, work: &str| {
        let (create, nobody) =
            ("createJob(address,address,uint256,string,address)", alloy::primitives::Address::ZERO);
        send(
            &client,
            &format!("{contract} {create} {} {evaluator} 0 {description} {nobody}", provider.address),
        );
        send(&client, &format!("{contract} fund(uint256,uint256,bytes) {job} {PRICE} 0x"));
        let transaction = send(
            &provider,
            &format!("{contract} submit(uint256,bytes32,bytes) {job} {} 0x", keccak256(answer(work))),
        );
        json!({"contract": contract, "job": job, "transaction": transaction})
    };
    let evaluate = |job: &Value, work: &str| {
        provider.post("@x402/fetch", "/v1/verdicts", json!({"patch": answer(work), "evaluate": job}))["body"]
            .take()
    };
    let refused = |job: &Value, work: &str, words: &str| {
        assert!(text(&evaluate(job, work)["detail"]).contains(words), "{words}")
    };

    let (right, wrong, other) =
        (submitted(0, &named, "42"), submitted(1, &named, "41"), submitted(2, "Fix", "42"));
    refused(&wrong, "42", "neither");
    refused(&other, "42", "description");
    refused(
        &json!({"contract": contract, "job": 1, "transaction": right["transaction"]}),
        "42",
        "submitted nothing",
    );
    refused(
        &json!({"contract": token, "job": 0, "transaction": right["transaction"]}),
        "42",
        "evaluates no jobs",
    );
    for (job, work, event) in [(&right, "42", "JobCompleted"), (&wrong, "41", "JobRejected")] {
        let sale = evaluate(job, work);
        let receipt: Value = serde_json::from_str(
            &world.cast(&format!("receipt --json {}", text(&sale["evaluation"]["transaction"]))),
        )
        .unwrap();
        let log = &receipt["logs"][0];
        assert_eq!(
            (&log["topics"][0], &log["data"]),
            (&json!(keccak256(format!("{event}(uint256,address,bytes32)"))), &sale["digest"])
        );
    }
    refused(&right, "42", "could not complete");
    assert_eq!(
        [&client, &provider].map(|it| world.units_of(&it.address)),
        [PURSE - 2 * PRICE, PURSE + PRICE - 2 * FEE]
    );
}

#[test]
fn on_tempo_a_payment_that_is_mined_after_its_request_ended_is_repaid() {
    let world = World::on_tempo();
    let agent = Agent::new(&world, "tempo");
    world.cast("rpc evm_setAutomine false");
    let late = agent.post("mppx tempo", "/v1/verdicts", json!({"patch": answer("42")}));
    assert_eq!(late["body"]["code"], "unconfirmed", "{late}");
    world.cast("rpc evm_mine");
    world.cast("rpc evm_setAutomine true");
    world.pass_time(601);
    agent.is_repaid_a_fee();
}

#[test]
fn on_tempo_mppx_buys_a_verdict_and_funds_a_job_that_settles() {
    let world = World::on_tempo();
    let (agent, provider, escrow) =
        (Agent::new(&world, "tempo"), world.join("provider"), world.deployed("escrow"));
    let sold = agent.post("mppx tempo", "/v1/verdicts", json!({"patch": answer("41")}));
    assert_eq!(
        (&sold["body"]["outcome"]["verdict"], &sold["transaction"]),
        (&json!("fail"), &sold["body"]["transaction"]),
        "{sold}"
    );

    let junk = agent.post("mppx tempo", "/v1/verdicts", json!({"package": "anVuaw==", "patch": ""}));
    assert_eq!(junk["body"]["code"], "undecided", "{junk}");
    agent.is_repaid_a_fee();

    let order = json!({"secret": agent.key, "buyer": agent.address, "price": PRICE.to_string(), "provider": provider});
    let funded = agent.post("mppx tempo", "/v1/orders", order);
    assert_eq!(
        (&funded["body"]["job"]["state"], world.units_of(&escrow)),
        (&json!("funded"), PRICE + FEE),
        "{funded}"
    );
    let job = text(&funded["body"]["job_id"]);
    world.stage.write("answer.patch", answer("42"));
    world.ok("provider", &format!("job accept {job}"));
    world.ok("provider", &format!("job submit {job} answer.patch"));
    assert_eq!(world.ok("provider", "wallet balance")["wallet"], (PRICE * 97 / 100).to_string());
    world.ok("provider", &format!("job receipt {job} --out receipt.json"));
    world.ok("anyone", "verify receipt.json --rpc-url RPC");

    world.refused("provider", &format!("stake add 1 --arbiter {provider}"), "no EIP-3009");
    world.refused(
        "provider",
        &format!("job post job.toml --price 1 --provider {}", agent.address),
        "/v1/orders",
    );
}
