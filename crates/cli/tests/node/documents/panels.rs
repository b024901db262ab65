//! Challenges of judged work, before six staked judges of three vendors.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::*;
use crate::scripted::{APIS, is_control};
use crate::support::wait_until;
use crate::world::{FEE, HOUR, PAYOUT, PURSE};

const STAKE: u64 = 10_000_000;

struct Tribunal {
    bureau: Bureau,
    /// Each judge's address, at the number of its wallet.
    judges: Vec<String>,
    arbiter: String,
    reply: Arc<Mutex<Reply>>,
}

impl Tribunal {
    fn seat() -> Self {
        let reply = Arc::new(Mutex::new(Reply::VALID));
        let scripted = reply.clone();
        let script = move |text: &str| match scripted.lock().unwrap().clone() {
            Reply::Verdict(..) | Reply::Overflow if is_control(text) => Reply::VALID,
            reply => reply,
        };
        let bureau = Bureau::open(World::with_tribunal(), "", ScriptedJudge::start(script));
        let world = &bureau.world;
        let admit = |number: usize| {
            let (name, vendor) = (format!("judge{number}"), APIS[number % 3]);
            let address = world.join_with_money(&name);
            world.give_gas(&address);
            world.ok("operator", &format!("judge admit {address} --vendor {vendor} --rpc-url RPC"));
            world.ok(&name, "judge stake 10 --rpc-url RPC");
            address
        };
        let judges = (0..6).map(admit).collect();
        for party in [&bureau.buyer, &bureau.provider] {
            world.give_gas(party);
        }
        world.ok("operator", &format!("admin mint {} 1 --rpc-url RPC", world.deployed("judges")));
        let arbiter = text(&world.ok("anyone", "judge list --rpc-url RPC")["arbiter"]);
        world.ok("provider", &format!("stake add 10 --arbiter {arbiter}"));
        Self { bureau, judges, arbiter, reply }
    }

    /// A staked job whose pass the buyer has challenged.
    fn challenged(&self) -> String {
        let id = self.bureau.hire("judged.toml", "--stake 2");
        assert_eq!(self.bureau.submit(&id, "good.txt")["job"]["terms"]["arbiter"], self.arbiter);
        self.bureau.world.ok("buyer", &format!("job challenge {id}"));
        id
    }

    fn advance(&self, id: &str) -> Value {
        self.bureau.world.ok("buyer", &format!("judge advance {id} --rpc-url RPC"))
    }

    /// Returns the numbers of the judges that are drawn.
    fn draw(&self, id: &str) -> Vec<usize> {
        self.advance(id);
        self.bureau.world.cast("rpc anvil_mine 2");
        let trial = self.advance(id);
        let seats = trial["trial"]["panels"].as_array().unwrap().last().unwrap().as_array().unwrap().iter();
        seats.map(|seat| self.judges.iter().position(|it| seat["judge"] == *it).unwrap()).collect()
    }

    fn sit(&self, judge: usize, reply: &Reply) -> Option<i32> {
        *self.reply.lock().unwrap() = reply.clone();
        let line = "judge sit --once --model first --models models.toml --rpc-url RPC";
        self.bureau.world.run(&format!("judge{judge}"), line).code
    }

    fn hear(&self, id: &str, reply: Reply) -> Vec<usize> {
        let drawn = self.draw(id);
        drawn.iter().for_each(|judge| assert_eq!(self.sit(*judge, &reply), Some(0)));
        drawn
    }

    fn providers_stake(&self) -> u64 {
        let line = format!("stake show --arbiter {} --rpc-url RPC", self.arbiter);
        text(&self.bureau.world.ok("provider", &line)["pot"]["balance"]).parse().unwrap()
    }

    /// The stake and the fees.
    fn standing(&self, judge: usize) -> [u64; 2] {
        let roster = self.bureau.world.ok("anyone", "judge list --rpc-url RPC");
        ["stake", "owed"].map(|key| text(&roster["judges"][judge][key]).parse().unwrap())
    }
}

#[test]
fn a_panel_slashes_unless_a_disjoint_appeal_overturns_it_and_makes_the_provider_whole() {
    let tribunal = Tribunal::seat();
    let (bureau, world) = (&tribunal.bureau, &tribunal.bureau.world);
    world.refused(
        "buyer",
        &format!("job post checked.toml --open --price 2 --arbiter {}", tribunal.arbiter),
        "[judge]",
    );
    let id = tribunal.challenged();
    let first = tribunal.hear(&id, Reply::INVALID);
    assert_eq!(first.iter().map(|it| it % 3).collect::<BTreeSet<_>>().len(), 3);
    let requests = bureau.judge.requests();
    assert!(requests.iter().all(|it| it.text.contains("Hafenstadt") && !it.text.contains("whispers")));
    assert_eq!(requests.iter().map(|it| &it.text).collect::<BTreeSet<_>>().len(), 3);
    assert_eq!(
        (text(&tribunal.advance(&id)["trial"]["step"]), tribunal.providers_stake()),
        ("appeal".into(), STAKE)
    );

    world.refused("buyer", &format!("judge appeal {id} --rpc-url RPC"), "side that lost");
    world.ok("provider", &format!("judge appeal {} --rpc-url RPC", &id[..10]));
    let second = tribunal.hear(&id, Reply::VALID);
    assert!(second.iter().all(|it| !first.contains(it)));
    let case = &tribunal.advance(&id)["case"];
    assert_eq!(
        (&case["stage"], &case["pays"], &case["fault"]),
        (&json!("ruled"), &json!(true), &json!("nobody"))
    );
    bureau.verified(&id);
    world.ok("provider", "judge withdraw --rpc-url RPC");
    assert_eq!(tribunal.providers_stake(), STAKE);
    assert!(bureau.earned() >= PAYOUT as i64 - STAKE as i64, "{}", bureau.earned());
    assert_eq!(
        [first[0], second[0]].map(|judge| tribunal.standing(judge)),
        [[STAKE * 9 / 10, 0], [STAKE, 50_000]]
    );

    // Those three have too little stake to sit again, so the others find this pass invalid, and nobody appeals.
    let (id, before) = (tribunal.challenged(), world.units_of(&bureau.buyer));
    assert!(tribunal.hear(&id, Reply::INVALID).iter().all(|it| second.contains(it)));
    world.pass_time(HOUR + 1);
    assert_eq!(tribunal.advance(&id)["case"]["fault"], "provider");
    assert!(
        tribunal.providers_stake() < STAKE - 2_000_000 && world.units_of(&bureau.buyer) > before + 2_000_000
    );
    wait_until(|| world.ok("buyer", &format!("job show {id}"))["case"]["stage"] == "ruled");
    world.ok("provider", &format!("job receipt {id} --out receipt.json"));
    assert_eq!(
        world.run("anyone", "verify receipt.json --rpc-url RPC --json").json()["faults"][0]["code"],
        "overturned"
    );
}

#[test]
fn padding_that_overflows_the_judges_loses_the_price_and_a_buyer_can_appeal() {
    let tribunal = Tribunal::seat();
    let world = &tribunal.bureau.world;
    world.stage.write("good.txt", GOOD.replace(" Im ", &format!("{}Im ", " ".repeat(4000))));
    let id = tribunal.challenged();
    tribunal.hear(&id, Reply::Verdict(true, 50));
    world.ok("buyer", &format!("judge appeal {id} --rpc-url RPC"));
    tribunal.hear(&id, Reply::Overflow);
    let case = &tribunal.advance(&id)["case"];
    assert_eq!(
        (&case["stage"], &case["pays"], &case["fault"]),
        (&json!("ruled"), &json!(false), &json!("nobody"))
    );

    world.stage.write("padded.txt", GOOD.replace(" Im ", &format!("{}Im ", " ".repeat(40_000))));
    let flagged = world.ok("provider", "check judged.toml padded.txt");
    assert_eq!(flagged["failures"][0]["message"], "Flagged: padded");
}

#[test]
fn a_judge_whose_model_is_down_abstains_in_time_and_the_pass_stands() {
    let tribunal = Tribunal::seat();
    let (world, id) = (&tribunal.bureau.world, tribunal.challenged());
    let drawn = tribunal.draw(&id);
    let stranger = (0..6).find(|it| !drawn.contains(it)).unwrap();
    assert_eq!(
        (tribunal.sit(stranger, &Reply::INVALID), tribunal.bureau.judge.requests().len()),
        (Some(0), 0)
    );
    assert_eq!(
        [(0, Reply::INVALID), (1, Reply::RateLimit)].map(|(seat, reply)| tribunal.sit(drawn[seat], &reply)),
        [Some(0), Some(1)]
    );
    world.pass_time(2 * HOUR - 600);
    assert_eq!(tribunal.sit(drawn[1], &Reply::RateLimit), Some(0));
    world.pass_time(601);
    let shown = tribunal.advance(&id);
    let votes = [0, 1, 2].map(|seat| shown["trial"]["panels"][0][seat]["vote"].clone());
    assert_eq!(votes, [json!("invalid"), json!("abstain"), json!(null)]);
    assert_eq!([1, 2].map(|seat| tribunal.standing(drawn[seat])), [[STAKE, 0], [STAKE * 9 / 10, 0]]);

    world.pass_time(3 * HOUR + 1);
    wait_until(|| world.units_of(&tribunal.bureau.buyer) == PURSE - 2_000_000 - FEE);
    assert_eq!((tribunal.providers_stake(), tribunal.bureau.earned()), (STAKE, PAYOUT as i64 - STAKE as i64));

    super::calibrating::write_examples(&world.stage);
    *tribunal.reply.lock().unwrap() = Reply::VALID;
    let line = format!(
        "calibrate good.jsonl --models models.toml --weigh first={} --rpc-url RPC",
        tribunal.judges[0]
    );
    let weight = world.ok("operator", &line)["seats"]["first"]["weight"].clone();
    assert_eq!(
        (&world.ok("anyone", "judge list --rpc-url RPC")["judges"][0]["weight"], &weight),
        (&json!(86), &json!(86))
    );
}
