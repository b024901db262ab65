//! A provider that signs a false pass is slashed, and neither an honest one nor a verifier that kept to the draw is.

use holdback_jobs::dossier::Dossier;
use holdback_protocol::draw::MILLION;
use serde_json::{Value, json};

use super::forger::{Forgery, Story, URL};
use super::liar::Liar;
use super::{BOND, Court, RULING_TIME, SHELL_TASK, assert_ruling};
use crate::support::eventually;
use crate::world::{FEE, PAYOUT, PURSE, USDC, World, text};

const RIGHT: &str = "ANSWER=42\n";
const WRONG: &str = "ANSWER=41\n";

impl Court {
    /// Its task asks for a call too, which no replay can make again.
    fn attested(world: World) -> Self {
        let court = Self::seat(world, "--rpc-url RPC");
        let run = format!(
            "[run]\nattested = 'software'\nhosts = ['127.0.0.1:9']\ncalls = [{{ method = 'POST', url = '{URL}' }}]\n"
        );
        court.world.stage.write("attested.toml", format!("{SHELL_TASK}{run}"));
        court
    }

    fn challenge(&self, id: &str) {
        self.world.ok("buyer", &format!("job challenge {id}"));
        self.await_case(id, "open");
    }

    /// Ann and Ben each see every replay refute the claim, and choose to slash the provider.
    fn replay_and_slash_provider(&self, id: &str, options: &str) -> Value {
        for member in ["ann", "ben"] {
            assert_ruling(&self.examine(member, id, options), "leaning", (false, "provider"));
        }
        self.world.refused("ann", &format!("arbiter rule {id}"), "tell a replay from the provider's grading");
        self.rule(id, "--refund --fault provider")
    }
}

#[test]
fn a_forged_pass_is_drawn_for_audit_caught_and_slashed() {
    let mut court = Court::attested(World::on_anvil_with_money());
    // Short of 1, so that a round has to draw it.
    let auditing = format!("--arbiter {} --audit-rate-min 0.999999 --beacon-delay 1s", court.arbiter);
    court.world.start_node(&auditing);
    let (world, liar) = (&court.world, Liar::new(&court));
    let verifier = liar.runtime.block_on(liar.client("operator")).address().to_string().to_lowercase();
    world.ok("operator", "admin mint operator 1 --rpc-url RPC");
    world.ok("provider", "stake add 42 --floor 40 --allowance 1");

    let id = court.hire("attested.toml", "");
    liar.runtime.block_on(async {
        let (provider, id) = (liar.client("provider").await, id.parse().unwrap());
        let forged = Forgery::new(&court, &provider, id, WRONG, Story::Consistent).await;
        provider
            .submit_attested(&provider.job(id).await.unwrap(), &forged.work, &forged.attested())
            .await
            .unwrap();
    });
    court.await_case(&id, "open");
    let job = world.ok("buyer", &format!("job show {id}"));
    assert_eq!((&job["case"]["challenger"], &job["run"]["forged"]), (&json!(verifier), &json!(true)));
    assert_eq!(world.units_of(&verifier), 0);

    let examined = court.examine("cyd", &id, "");
    assert_eq!(
        examined["findings"]["word"],
        json!({ "is_audited": true, "contradiction": null, "body": "sound" })
    );
    let shown = world.run("cyd", &format!("trajectory show {}", text(&examined["folder"])));
    assert!(shown.code == Some(0) && shown.stdout.contains(URL), "{shown:?}");
    court.replay_and_slash_provider(&id, "");
    // The whole pot goes. It repays the buyer's fee, and half of the rest rewards the node.
    assert_eq!((world.units_of(&court.provider), court.staked("provider")), (PURSE - 42 * USDC, 0));
    assert_eq!(world.units_of(&court.buyer), PURSE);
    assert_eq!(world.units_of(&verifier), BOND + (42 * USDC - FEE) / 2);

    let verified = eventually(|| {
        world.ok("provider", &format!("job receipt {id} --out receipt.json"));
        Some(world.ok("buyer", "verify receipt.json --rpc-url RPC"))
            .filter(|it| it["job"]["settlement"]["state"] == "refunded")
    });
    let (run, draw) = (&verified["job"]["run"], &verified["job"]["run"]["draw"]);
    assert_eq!(
        json!([run["level"], run["metered_by"], run["audited"]]),
        json!(["software", "provider", true])
    );
    assert_eq!(
        json!([draw["drawn"], draw["rate_per_million"], draw["beacon"]]),
        json!([true, 999_999, "other"])
    );
    assert_eq!(
        json!([verified["job"]["result"]["verdict"], verified["case"]["fault"]]),
        json!(["fail", "provider"])
    );
    let unlisted = world.run("buyer", "verify receipt.json --measurements attested.toml");
    assert!(
        unlisted.code == Some(2) && unlisted.stdout.contains("Could not use attested.toml"),
        "{unlisted:?}"
    );
    let said = world.run("buyer", "verify receipt.json --replay attested.toml forged.patch");
    assert_eq!(said.code, Some(0), "{said:?}");
    for words in ["a key, and no more", "drawn at a rate of 99.9999%", "its operator knew the rounds"] {
        assert!(said.stdout.contains(words), "{said:?}");
    }
}

#[test]
fn a_forgery_that_was_not_drawn_is_clawed_back_with_no_blame_on_the_verifier() {
    let court = Court::attested(World::on_anvil());
    let (world, liar) = (&court.world, Liar::new(&court));
    let (watcher, node) = (world.join_with_money("watcher"), format!("--node {}", liar.url));
    court.stake_verifier();
    court.stake("provider", 12);
    let [honest, forged] = [RIGHT, WRONG].map(|script| {
        let id = court.hire("attested.toml", "--public");
        liar.believe(liar.commit(&id, script, Story::Consistent, 0), |_| ());
        id
    });
    assert_eq!(world.units_of(&court.provider), PURSE - 12 * USDC + 2 * PAYOUT);

    let told = court.watch("watcher", &format!("--budget 5 {node}"));
    let expected = [json!([honest, "confirmed", "none"]), json!([forged, "refuted", "challenged"])];
    assert!(told.len() == 2 && expected.iter().all(|news| told.contains(news)), "{told:?}");
    let ruled = court.replay_and_slash_provider(&forged, &node);
    assert_eq!(ruled["awards"]["clawed_back"], (2 * USDC).to_string());
    // The honest job keeps its price and its lock. The other 8 are slashed.
    assert_eq!(world.units_of(&court.buyer), PURSE - 2 * USDC - FEE);
    assert_eq!(world.units_of(&watcher), PURSE + (8 * USDC - FEE) / 2);
    assert_eq!([court.staked("provider"), court.staked("operator")], [2 * USDC, 20 * USDC]);
}

#[test]
fn a_broken_draw_a_broken_story_and_a_broken_body_each_count_against_their_own_author() {
    let court = Court::attested(World::on_anvil());
    let (world, liar) = (&court.world, Liar::new(&court));
    let node = format!("--node {}", liar.url);
    court.stake("provider", 20);
    let commit = |script, story, rate| {
        let id = court.hire("attested.toml", "");
        (liar.commit(&id, script, story, rate), id)
    };

    let (drawn, id) = commit(RIGHT, Story::Consistent, MILLION);
    liar.believe(drawn, |_| ());
    court.challenge(&id);
    assert_ruling(&court.examine("ann", &id, &node), "ruling", (true, "verifier"));
    // The chain logged a lot that draws everything, and the evidence shows one that draws nothing.
    let (drawn, id) = commit(RIGHT, Story::Consistent, MILLION);
    liar.believe(drawn, |vouched| vouched.lot.rate_per_million = 0);
    court.challenge(&id);
    assert_ruling(&court.examine("ann", &id, &node), "ruling", (true, "verifier"));

    // A hold that names good work does not undo what was committed.
    let right = court.answer("right.patch", RIGHT);
    let hold = |script, story| {
        let (committed, id) = commit(script, story, MILLION);
        liar.publish(&committed.dossier);
        world.ok("provider", &format!("job hold {id} {right}"));
        court.await_case(&id, "open");
        court.examine("ann", &id, &node)
    };
    assert_ruling(&hold(WRONG, Story::Consistent), "leaning", (false, "provider"));
    assert_ruling(&hold(RIGHT, Story::OtherPatch), "ruling", (false, "provider"));
    assert_ruling(&hold(RIGHT, Story::OtherChanges), "ruling", (false, "provider"));
    assert_ruling(&hold(RIGHT, Story::Underpriced), "leaning", (false, "provider"));

    let (committed, id) = commit(RIGHT, Story::Consistent, 0);
    let whole = liar.believe(committed, |_| ());
    let mut body = std::fs::read(whole.trajectory.as_ref().unwrap()).unwrap();
    body[100] ^= 1;
    world.stage.write("spoilt.bin", body);
    liar.publish(&Dossier { trajectory: Some(world.stage.path("spoilt.bin")), ..whole.clone() });
    court.challenge(&id);
    assert_eq!(court.examine("ann", &id, &node)["conclusion"]["kind"], "wait");
    liar.pass_time(RULING_TIME / 2 + 1);
    assert_ruling(&court.examine("ann", &id, &node), "leaning", (false, "provider"));
    liar.publish(&Dossier { trajectory: None, ..whole.clone() });
    assert_ruling(&court.examine("ann", &id, &node), "ruling", (true, "verifier"));
    let own = Dossier { trajectory: whole.trajectory, ..Dossier::new(whole.deployment, whole.terms) };
    own.write(&world.stage.path("own.dossier"), None).unwrap();
    assert_ruling(
        &court.examine("ann", &id, &format!("{node} --dossier own.dossier")),
        "ruling",
        (true, "nobody"),
    );
}

#[test]
fn a_claim_that_hangs_is_the_providers_fault_and_one_that_is_only_slow_is_nobodys() {
    let court = Court::attested(World::on_anvil());
    let (world, liar) = (&court.world, Liar::new(&court));
    world.stage.edit("attested.toml", "'60s'", "'2s'");
    world.ok("operator", "admin mint operator 5 --rpc-url RPC");
    court.stake("provider", 20);
    for (script, expected) in [("sleep 999\n", "provider"), ("sleep 3; ANSWER=42\n", "nobody")] {
        let id = court.hire("attested.toml", "");
        liar.runtime.block_on(async {
            let (provider, id) = (liar.client("provider").await, id.parse().unwrap());
            let forged = Forgery::new(&court, &provider, id, script, Story::Consistent).await;
            provider
                .submit_attested(&provider.job(id).await.unwrap(), &forged.work, &forged.attested())
                .await
                .unwrap();
        });
        if expected == "provider" {
            court.await_case(&id, "open");
        } else {
            eventually(|| world.ok("buyer", &format!("job show {id}"))["challengeable_until"].as_u64());
            world.ok("provider", &format!("job challenge {id}"));
            court.await_case(&id, "open");
        }
        let said = world.run("ann", &format!("arbiter examine {id} --replays 3 --rpc-url RPC"));
        assert!(said.stdout.contains(&format!("--refund --fault {expected}")), "{said:?}");
    }
}
