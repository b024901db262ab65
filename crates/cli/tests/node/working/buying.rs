//! `holdback buy` in each of its ways, with `ticket`, `channel` and a worker on the other side.

use serde_json::{Value, json};

use super::{Market, TASK, assert_has};
use crate::mini::ScriptedModel;
use crate::world::{PURSE, World, text};

const SOLVE: &str = "echo ANSWER=42 >answer";

pub(super) fn market() -> Market {
    let mut world = World::embedded();
    world.start_node("--batch-wait 1s");
    world.stage.write("job.toml", TASK);
    for answer in [41, 42] {
        let patch = format!("--- /dev/null\n+++ b/answer\n@@ -0,0 +1 @@\n+ANSWER={answer}\n");
        world.stage.write(&format!("{answer}.patch"), patch);
    }
    Market::new(world, ScriptedModel::start(&[]))
}

impl Market {
    fn buy(&self, options: &str) -> Value {
        self.world.ok("buyer", &format!("buy job.toml --provider {} --no-wait {options}", self.provider))
    }

    fn earned(&self) -> u64 {
        self.world.units_of(&self.provider) - PURSE
    }
}

#[test]
fn a_cent_is_refused_an_escrow_and_paid_in_a_batch_or_a_channel_and_a_trusted_call_directly() {
    let market = market();
    let (world, provider) = (&market.world, &market.provider);
    world.refused(
        "buyer",
        &format!("job post job.toml --provider {provider} --price 0.01"),
        "more than the price",
    );
    world.refused(
        "buyer",
        &format!("buy job.toml --provider {provider} --price 0.01"),
        "more than the price",
    );
    assert_eq!(market.buy("--price 2 --dry-run")["route"]["mode"], "escrow");

    let direct = market.buy("--price 0.2 --trusted");
    world.ok("buyer", "wallet deposit 1");
    let (batch, channel) = (market.buy("--price 0.01"), market.buy("--price 0.02 --expect 100"));
    let modes = [&direct, &batch, &channel].map(|bought| text(&bought["route"]["mode"]));
    assert_eq!(modes, ["direct", "batch", "channel"]);
    assert_eq!(market.buy("--price 0.01")["ticket"]["id"], batch["ticket"]["id"]);

    assert_has(&market.work("", SOLVE)["totals"], json!({"solved": 3, "earned": "223100"}));
    for (index, bought) in [&direct, &batch, &channel].into_iter().enumerate() {
        let id = text(&bought["ticket"]["id"]);
        let files =
            world.ok("buyer", &format!("ticket collect {} --task job.toml --out out{index}", &id[..10]));
        assert!(
            world
                .stage
                .read(&text(&files[if index == 0 { "submitted" } else { "patch" }]))
                .contains("+ANSWER=42")
        );
        assert_eq!(
            world.ok("anyone", &format!("verify out{index}/receipt.json --rpc-url RPC"))["ticket"]["id"],
            id
        );
    }

    let wrong = market.buy("--price 0.02 --again");
    assert_eq!(wrong["ticket"]["terms"]["channel"], channel["ticket"]["terms"]["channel"]);
    let failed = world.run("provider", &format!("ticket submit {} 41.patch", text(&wrong["ticket"]["id"])));
    assert!(failed.code == Some(1) && failed.stdout.starts_with("FAIL"), "{failed:?}");
    assert_eq!(market.earned(), 203_700);
    world.ok("buyer", &format!("channel close {}", text(&wrong["ticket"]["terms"]["channel"])));
    assert_eq!(market.earned(), 223_100);
    assert_eq!(world.units_of(&market.buyer), PURSE - 1_000_000 - 204_800 - 21_000 - 7500);
}

#[test]
fn with_no_node_a_provider_has_its_saved_bill_paid_and_the_buyer_takes_back_the_rest() {
    let mut market = Market::new(World::on_anvil(), ScriptedModel::start(&[]));
    market.world.stage.write("job.toml", TASK);
    let channel =
        text(&market.world.ok("buyer", &format!("channel open {} 1 --notice 1h", market.provider))["id"]);
    market.buy("--price 0.01");
    market.work("", SOLVE);
    market.world.stop_node();
    let (world, close) = (&market.world, format!("channel close {} --rpc-url RPC", &channel[..8]));
    for address in [&market.buyer, &market.provider] {
        world.give_gas(address);
    }
    assert_has(&world.ok("provider", &close)["account"], json!({"earned": "10000", "closed": false}));
    world.pass_time(3601);
    assert_eq!(world.ok("buyer", &close)["account"]["closed"], true);
    assert_eq!((market.earned(), world.units_of(&market.buyer)), (9700, PURSE - 10_500 - 7500));
}

#[test]
fn shared_work_serves_the_same_task_and_is_only_offered_for_another() {
    let market = market();
    let world = &market.world;
    let job = text(&market.buy("--price 2 --shareable")["id"]);
    world.ok("provider", &format!("job accept {job}"));
    world.ok("provider", &format!("job submit {job} 42.patch"));
    world.join_with_money("other");
    let again = world.ok("other", "buy job.toml --price 2 --out again");
    assert_has(&again["ticket"], json!({"mode": "cached", "state": "paid"}));
    assert_eq!(world.ok("anyone", "verify again/receipt.json")["ticket"]["terms"]["origin"], job);
    assert_eq!(market.earned(), 1_940_000 + 194_000);

    for (name, wanted, code) in [("near", "-ge 40", 0), ("far", "= 43", 1)] {
        world.stage.write(&format!("{name}.toml"), TASK.replace("= 42']", &format!("{wanted}']")));
        let planned = world.ok("other", &format!("buy {name}.toml --price 2 --dry-run"));
        assert_eq!(
            (&planned["route"]["mode"], &planned["offers"][0]["origin"]),
            (&json!("escrow"), &json!(job))
        );
        let used = world.run("other", &format!("buy {name}.toml --price 2 --use {} --out {name}", &job[..8]));
        assert_eq!(
            (used.code, world.stage.path(&format!("{name}/graded.patch")).exists()),
            (Some(code), code == 0),
            "{used:?}"
        );
    }
    assert_eq!(market.earned(), 1_940_000 + 2 * 194_000);
}

#[test]
fn a_strangers_channel_is_not_used_and_two_purchases_at_once_open_one() {
    let market = market();
    let (world, provider) = (&market.world, &market.provider);
    let stranger = world.join_with_money("stranger");
    world.ok("stranger", &format!("channel open {provider} 5 --signer {}", market.buyer));
    let bought = std::thread::scope(|scope| {
        let buying = ["0.01", "0.011"].map(|price| {
            scope.spawn({
                let market = &market;
                move || market.buy(&format!("--price {price} --expect 100"))["ticket"]["terms"].clone()
            })
        });
        buying.map(|it| it.join().unwrap())
    });
    assert_eq!((&bought[0]["buyer"], &bought[0]["channel"]), (&json!(market.buyer), &bought[1]["channel"]));
    assert_eq!(market.buy(&format!("--price 0.01 --for {stranger}"))["ticket"]["terms"]["buyer"], stranger);
}

#[test]
fn a_refused_ticket_is_not_sent_again_against_the_options_and_a_posted_job_is_not_bought_twice() {
    let market = market();
    let (world, provider) = (&market.world, &market.provider);
    world.join("poor");
    let line = format!("buy job.toml --provider {provider} --no-wait --price 0.2");
    world.refused("poor", &format!("{line} --trusted"), "insufficient_funds");
    world.ok("poor", "wallet faucet");
    assert_eq!(world.ok("poor", &line)["route"]["mode"], "escrow");
    assert_eq!(world.ok("poor", &format!("{line} --trusted"))["route"]["mode"], "escrow");
    assert_eq!(world.ok("poor", "job list")["jobs"].as_array().unwrap().len(), 1);
}
