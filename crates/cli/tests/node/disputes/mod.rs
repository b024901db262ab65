//! Challenges and holds from end to end, with a panel of three of whom two must sign.

mod claims;
mod forger;
mod liar;
mod silence;
mod subversion;
mod verifier;

use serde_json::Value;

use crate::world::{HOUR, USDC, World, text};

/// The panel's least bond, which is above a tenth of every price here.
const BOND: u64 = USDC;
const RULING_TIME: u64 = 2 * HOUR;
const MEMBERS: [&str; 3] = ["ann", "ben", "cyd"];
/// Its one test sources the provider's script, so it is quick to grade and easy to subvert.
const SHELL_TASK: &str = "title = 'Say the answer'
source = { repo = 'repo', base = 'base' }
paths.writable = ['answer']
[tests]
command = ['bash', '-ec', 'touch answer; . ./answer; test \"$ANSWER\" = 42']
runner = 'exit-code'
timeout = '60s'
";

struct Court {
    world: World,
    arbiter: String,
    members: [String; 3],
    buyer: String,
    provider: String,
    /// What every command of a member or a watcher needs to find the chain.
    chain: &'static str,
}

impl Court {
    fn on_anvil() -> Self {
        Self::seat(World::on_anvil(), "--rpc-url RPC")
    }

    fn seat(world: World, chain: &'static str) -> Self {
        let members = MEMBERS.map(|member| world.join(member));
        for member in MEMBERS {
            world.ok(member, &format!("arbiter key --out {member}.card"));
        }
        let (buyer, provider) = (world.join_with_money("buyer"), world.join_with_money("provider"));
        let registered = world.ok("buyer", "arbiter register ann.card ben.card cyd.card --ruling-time 2h");
        world.stage.write("shell.toml", SHELL_TASK);
        Self { world, arbiter: text(&registered["arbiter"]), members, buyer, provider, chain }
    }

    fn stake(&self, user: &str, amount: u64) {
        self.world.ok(user, &format!("stake add {amount} --arbiter {}", self.arbiter));
    }

    fn staked(&self, user: &str) -> u64 {
        let shown = self.world.ok(user, &format!("stake show --arbiter {} {}", self.arbiter, self.chain));
        text(&shown["pot"]["balance"]).parse().unwrap()
    }

    /// A job for 2 USDC that the provider has accepted.
    fn hire(&self, task: &str, options: &str) -> String {
        let terms = format!(
            "--again --price 2 --deadline 24h --provider {} --arbiter {}",
            self.provider, self.arbiter
        );
        let id = text(&self.world.ok("buyer", &format!("job post {task} {terms} {options}"))["id"]);
        self.world.ok("provider", &format!("job accept {id}"));
        id
    }

    /// Writes a patch that makes `script` the answer, and returns its name.
    fn answer(&self, name: &'static str, script: &str) -> &'static str {
        let patch = self.world.stage.patch(&[("answer", script)]);
        self.world.stage.write(name, self.world.stage.read(patch));
        name
    }

    fn examine(&self, member: &str, id: &str, options: &str) -> Value {
        let done = self
            .world
            .run(member, &format!("arbiter examine {id} --replays 3 --json {} {options}", self.chain));
        let found = done.json();
        assert_eq!(done.code, Some(i32::from(found["conclusion"]["kind"] != "proposed")), "{done:?}");
        found
    }

    /// Ann and Ben each examine the case and sign what that proposes. Returns what Ben was told.
    fn replay_and_rule(&self, id: &str, options: &str, expected: (bool, &str), sending: &str) -> Value {
        for member in ["ann", "ben"] {
            assert_ruling(&self.examine(member, id, options), "ruling", expected);
        }
        self.rule(id, sending)
    }

    /// Ann and Ben each see every replay refute the verdict, and choose to slash the verifier.
    fn replay_and_slash(&self, id: &str, options: &str, pays: bool) -> Value {
        for member in ["ann", "ben"] {
            assert_ruling(&self.examine(member, id, options), "leaning", (pays, "verifier"));
        }
        self.world.refused("ann", &format!("arbiter rule {id}"), "tell a replay from the grading");
        self.rule(id, if pays { "--pay --fault verifier" } else { "--refund --fault verifier" })
    }

    fn rule(&self, id: &str, options: &str) -> Value {
        let [first, second] =
            ["ann", "ben"].map(|member| self.world.ok(member, &format!("arbiter rule {id} {options}")));
        assert_eq!((&first["sent"], &second["sent"]), (&false.into(), &true.into()));
        second
    }
}

/// `key` is `ruling` for a proposal, and `leaning` where a person must decide.
#[track_caller]
fn assert_ruling(examined: &Value, key: &str, (pays, fault): (bool, &str)) {
    assert_eq!(
        examined["conclusion"][key],
        serde_json::json!({ "pays": pays, "fault": fault }),
        "{examined:#}"
    );
}
