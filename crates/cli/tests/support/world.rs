//! A running node with its chain, a staged task, and users who each have a home folder.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use alloy::primitives::hex;
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::support::{Done, Stage, eventually, run};

const TOOLS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../contracts/node_modules/.native");
const PATH_USD: &str = "0x20c0000000000000000000000000000000000000";
/// The options with which the operator reaches its deployment on anvil.
pub const CHAIN: &str = "--rpc-url RPC --deployment deployment.json --wallet operator";
pub const PASSING: &str = "pass/honest.patch";
pub const FAILING: &str = "fail/tests_failed--wrong-fix.patch";
/// What the faucet gives, and the node's fee, in millionths.
pub const PURSE: u64 = 100_000_000;
pub const FEE: u64 = 10_000;
pub const USDC: u64 = 1_000_000;
/// The provider's 97% of a price of 2 USDC.
pub const PAYOUT: u64 = 1_940_000;
pub const HOUR: u64 = 3600;

/// Ended when it is dropped.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Process {
    /// Starts a server, and returns what `ready` finds in the first line of its output that has it.
    pub fn serving(command: &mut Command, ready: impl Fn(&str) -> Option<String>) -> (Self, Option<String>) {
        let child =
            command.stdout(Stdio::piped()).spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let mut process = Self(child);
        let mut output = BufReader::new(process.0.stdout.take().unwrap());
        let found = (&mut output).lines().find_map(|line| ready(&line.unwrap()));
        // A server would stall on a full pipe.
        std::thread::spawn(move || io::copy(&mut output, &mut io::sink()));
        (process, found)
    }
}

/// A process whose output is kept.
pub struct Running {
    pub process: Process,
    outputs: [NamedTempFile; 2],
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        command.stdin(Stdio::null()).stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        Self { process: Process(command.spawn().unwrap()), outputs: [stdout, stderr] }
    }

    pub fn end(mut self) -> Done {
        let code = eventually(|| self.process.0.try_wait().unwrap()).code();
        let [stdout, stderr] = self.outputs.map(|file| std::fs::read_to_string(file).unwrap());
        Done { code, stdout, stderr }
    }
}

/// Fails if the command never ends, as one does that waits on a stuck node.
pub fn finish(command: &mut Command) -> Done {
    Running::start(command).end()
}

pub struct World {
    node: Option<Process>,
    anvil: Option<Process>,
    pub stage: Stage,
    pub node_url: String,
    pub rpc_url: String,
}

impl World {
    fn staged() -> Self {
        let (node_url, rpc_url) = ("http://127.0.0.1:0".into(), String::new());
        Self { node: None, anvil: None, stage: Stage::case("pytest"), node_url, rpc_url }
    }

    pub fn embedded() -> Self {
        let mut world = Self::staged();
        world.start_node("");
        world.rpc_url = format!("{}/rpc", world.node_url);
        world
    }

    pub fn on_anvil() -> Self {
        Self::on_anvil_with("")
    }

    pub fn on_anvil_with(options: &str) -> Self {
        Self::deployed_with(options, |_| "--test-token --confirmations 1".into())
    }

    pub fn with_tribunal() -> Self {
        Self::deployed_with("", |_| "--test-token --confirmations 1 --tribunal --appeal-time 1h".into())
    }

    /// Its token is the test token under another name, so that a node takes it for money.
    pub fn on_anvil_with_money() -> Self {
        Self::deployed_with("", |world| {
            let token: Value =
                serde_json::from_str(include_str!("../../../chain/artifacts/TestToken.json")).unwrap();
            let code = text(&token["bytecode"]).replace(&hex::encode("Test USDC"), &hex::encode("Real USDC"));
            let mined: Value = serde_json::from_str(&world.send(&format!("--json --create {code}"))).unwrap();
            format!("--token {}", text(&mined["contractAddress"]))
        })
    }

    pub fn on_tempo() -> Self {
        Self::deployed_with("--network tempo --hardfork T3", |world| {
            world.give_path_usd(&world.address_of("operator"));
            format!("--token {PATH_USD}")
        })
    }

    /// A [`PURSE`] from anvil's first account. It also pays for gas there.
    pub fn give_path_usd(&self, address: &str) {
        let rich = serde_json::from_str::<Vec<String>>(&self.cast("rpc eth_accounts")).unwrap().remove(0);
        self.cast(&format!(
            "send --unlocked --from {rich} {PATH_USD} transfer(address,uint256) {address} {PURSE}"
        ));
    }

    fn deployed_with(options: &str, token: impl FnOnce(&Self) -> String) -> Self {
        let mut world = Self::staged();
        let mut anvil = Command::new(format!("{TOOLS}/anvil"));
        anvil.args(options.split_whitespace());
        let (anvil, address) = Process::serving(anvil.args(["--host", "127.0.0.1", "--port", "0"]), |line| {
            line.strip_prefix("Listening on ").map(String::from)
        });
        (world.anvil, world.rpc_url) = (Some(anvil), format!("http://{}", address.unwrap()));
        world.join_with_gas("operator");
        world.ok("operator", &format!("deploy --rpc-url RPC {} --out deployment.json", token(&world)));
        world.start_node("");
        world
    }

    /// Stops the node that runs, if any. The new one is on the world's chain, and listens where the last one did.
    pub fn start_node(&mut self, options: &str) {
        self.start_node_with(options, &[]);
    }

    pub fn start_node_with(&mut self, options: &str, variables: &[(&str, &str)]) {
        self.stop_node();
        let address = self.node_url.trim_start_matches("http://");
        let chain = if self.anvil.is_some() { CHAIN } else { "" };
        let mut serve = self
            .command("operator", &format!("serve --json --data data --listen {address} {chain} {options}"));
        serve.envs(variables.iter().copied()).stderr(File::create(self.stage.path("node.log")).unwrap());
        let (node, url) = Process::serving(&mut serve, |line| {
            Some(serde_json::from_str::<Value>(line).ok()?["url"].as_str()?.trim_end_matches('/').into())
        });
        self.node = Some(node);
        self.node_url = url.unwrap_or_else(|| panic!("the node ended: {}", self.stage.read("node.log")));
    }

    pub fn stop_node(&mut self) {
        self.node = None;
    }

    /// Gives a process the surroundings of this user, whose wallet has the same name.
    pub fn as_user<'a>(&self, user: &str, command: &'a mut Command) -> &'a mut Command {
        command
            .env("HOLDBACK_HOME", self.stage.path(&format!("homes/{user}")))
            .env("HOLDBACK_CACHE", self.stage.path(&format!("caches/{user}")))
            .envs([("HOLDBACK_WALLET", user), ("HOLDBACK_NODE", &self.node_url), ("NO_PROXY", "127.0.0.1")])
    }

    /// `RPC` in the line stands for the chain's URL.
    pub fn command(&self, user: &str, line: &str) -> Command {
        let mut command = self.stage.command();
        self.as_user(user, &mut command).args(line.replace("RPC", &self.rpc_url).split_whitespace());
        command
    }

    pub fn run(&self, user: &str, line: &str) -> Done {
        finish(&mut self.command(user, line))
    }

    /// The JSON of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, user: &str, line: &str) -> Value {
        let done = self.run(user, &format!("{line} --json"));
        assert_eq!(done.code, Some(0), "{line}: {done:?}");
        done.json()
    }

    /// Asserts that a command ends in an error with these words and a hint.
    #[track_caller]
    pub fn refused(&self, user: &str, line: &str, words: &str) {
        let done = self.run(user, &format!("{line} --json"));
        assert_eq!(done.code, Some(2), "{line}: {done:?}");
        let error = &done.json()["error"];
        assert!(error.to_string().contains(words) && !text(&error["hint"]).is_empty(), "{line}: {error}");
    }

    /// Makes a user's wallet, and returns its address.
    pub fn join(&self, user: &str) -> String {
        text(&self.ok(user, "wallet new --no-password")["address"])
    }

    /// [`World::join`], with [`PURSE`] in the wallet.
    pub fn join_with_money(&self, user: &str) -> String {
        let address = self.join(user);
        match self.anvil {
            Some(_) => self.ok("operator", &format!("admin mint {address} 100 --rpc-url RPC")),
            None => self.ok(user, "wallet faucet"),
        };
        address
    }

    /// Posts the staged task, and returns the id.
    #[track_caller]
    pub fn post(&self, user: &str, options: &str) -> String {
        text(&self.ok(user, &format!("job post holdback.toml {options}"))["id"])
    }

    pub fn cast(&self, line: &str) -> String {
        let mut cast = Command::new(format!("{TOOLS}/cast"));
        run(cast.env("NO_PROXY", "127.0.0.1").env("ETH_RPC_URL", &self.rpc_url).args(line.split(' ')))
    }

    pub fn join_with_gas(&self, user: &str) {
        let address = self.join(user);
        match self.anvil {
            Some(_) => self.give_gas(&address),
            None => drop(self.ok(user, "wallet faucet")),
        }
    }

    /// One ether, on anvil.
    pub fn give_gas(&self, address: &str) {
        self.cast(&format!("rpc anvil_setBalance {address} 0xde0b6b3a7640000"));
    }

    pub fn address_of(&self, user: &str) -> String {
        text(&self.ok(user, "wallet address")["address"])
    }

    /// Registers a panel on which the new user `ann` sits alone, and returns its address.
    pub fn seat_ann(&self) -> String {
        self.join("ann");
        self.ok("ann", "arbiter key --out ann.card");
        text(&self.ok("ann", "arbiter register ann.card")["arbiter"])
    }

    /// Puts an account on the token's blocklist, or takes it off.
    pub fn block(&self, account: &str, is_blocked: bool) {
        self.send(&format!("{} setBlocked(address,bool) {account} {is_blocked}", self.deployed("token")));
    }

    /// A transaction of the operator's.
    pub fn send(&self, line: &str) -> String {
        let operator = self.stage.path("homes/operator/wallets/operator.json");
        self.cast(&format!("send --keystore {} --password= {line}", operator.display()))
    }

    pub fn pass_time(&self, seconds: u64) {
        self.cast(&format!("rpc evm_increaseTime {seconds}"));
        self.cast("rpc evm_mine");
    }

    pub fn deployment_file(&self) -> &str {
        if self.anvil.is_some() { "deployment.json" } else { "data/deployment.json" }
    }

    /// One of the deployment's addresses.
    pub fn deployed(&self, name: &str) -> String {
        let file = self.deployment_file();
        text(&serde_json::from_str::<Value>(&self.stage.read(file)).unwrap()["deployment"][name])
    }

    /// Those of the node's files that hold `words`, its log among them.
    pub fn files_holding(&self, words: &str) -> Vec<String> {
        let search = |words: &str| -> Vec<String> {
            let mut grep = Command::new("grep");
            grep.current_dir(self.stage.path("")).args(["-rlsF", words, "data", "node.log"]);
            finish(&mut grep).stdout.lines().map(String::from).collect()
        };
        assert!(!search("SQLite format").is_empty(), "the search does not reach the database");
        search(words)
    }

    /// By the token's own word, and through another program than ours.
    pub fn units_of(&self, address: &str) -> u64 {
        let answer =
            self.cast(&format!("call {} balanceOf(address)(uint256) {address}", self.deployed("token")));
        answer.split_whitespace().next().unwrap().parse().unwrap()
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "The node's log:\n{}",
                std::fs::read_to_string(self.stage.path("node.log")).unwrap_or_default()
            );
        }
    }
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is no string")).into()
}
