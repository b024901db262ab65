//! A verifier that lies is found and slashed, and one that only looks as if it did is not.

use serde_json::{Value, json};

use super::liar::Liar;
use super::{BOND, Court, RULING_TIME, assert_ruling};
use crate::support::wait_until;
use crate::world::{FAILING, FEE, HOUR, PASSING, PAYOUT, PURSE, USDC, text};

const PRICE: u64 = 2 * USDC;

impl Court {
    /// Gives the node's key a stake of 20 USDC.
    pub(super) fn stake_verifier(&self) {
        self.world.ok("operator", "admin mint operator 20 --rpc-url RPC");
        self.stake("operator", 20);
    }

    fn passed(&self, task: &str, patch: &str, options: &str) -> String {
        let id = self.hire(task, options);
        self.world.ok("provider", &format!("job submit {id} {patch}"));
        id
    }

    /// Each job that a look told of, as its id, stance and action.
    pub(super) fn watch(&self, user: &str, options: &str) -> Vec<Value> {
        let line = format!("watch --once --replays 3 --rpc-url RPC --arbiter {} {options}", self.arbiter);
        let looked = self.world.ok(user, &line);
        eprintln!("{line}: {looked}");
        looked["jobs"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| json!([it["job"], it["stance"], it["action"]]))
            .collect()
    }

    /// Waits until the node has seen the job's case reach this stage.
    pub(super) fn await_case(&self, id: &str, stage: &str) {
        wait_until(|| self.world.ok("buyer", &format!("job show {id}"))["case"]["stage"] == stage);
    }
}

#[test]
fn a_watcher_finds_a_forged_pass_and_the_buyer_is_made_whole() {
    let court = Court::on_anvil();
    let (world, liar) = (&court.world, Liar::new(&court));
    let (watcher, node) = (world.join_with_money("watcher"), format!("--node {}", liar.url));
    court.stake_verifier();
    court.stake("provider", 2);
    let honest = court.passed("holdback.toml", PASSING, "--public --stake 0");
    let forged = court.hire("holdback.toml", "--public --stake 2");
    liar.settle(&forged, &liar.model(&honest), FAILING, true, true);
    assert_eq!(world.units_of(&court.provider), PURSE - PRICE + PAYOUT);

    let told = court.watch("watcher", &format!("--dry-run {node}"));
    // Windows that end in the same second come in either order.
    let expected = [json!([honest, "confirmed", "none"]), json!([forged, "refuted", "would_challenge"])];
    assert!(told.len() == 2 && expected.iter().all(|news| told.contains(news)), "{told:?}");
    assert_eq!(
        court.watch("watcher", &format!("--budget 0.99 {node}")),
        [json!([forged, "refuted", "over_budget"])]
    );
    assert_eq!(world.units_of(&watcher), PURSE);
    assert_eq!(
        court.watch("watcher", &format!("--budget 1 {node}")),
        [json!([forged, "refuted", "challenged"])]
    );
    assert_eq!(world.units_of(&watcher), PURSE - BOND);

    let on_chain = world
        .ok("ann", &format!("arbiter cases {} --rpc-url RPC --deployment deployment.json", court.arbiter));
    assert_eq!(on_chain["cases"], world.ok("ben", "arbiter cases")["cases"]);
    assert_eq!(on_chain["cases"][0]["job"], forged);
    let ruled = court.replay_and_slash(&forged[..10], &node, false);
    assert_eq!(ruled["awards"]["clawed_back"], PRICE.to_string());

    // The honest job's deposit still waits out its window.
    assert_eq!(world.units_of(&court.buyer), PURSE - PRICE - FEE);
    assert_eq!((world.units_of(&court.provider), court.staked("provider")), (PURSE - PRICE + PAYOUT, 0));
    assert_eq!((world.units_of(&watcher), court.staked("operator")), (PURSE + (20 * USDC - FEE) / 2, 0));
    assert_eq!(
        world.ok("watcher", &format!("watch --once --budget 1 --rpc-url RPC {node}"))["committed"],
        "0"
    );
    world.refused("cyd", &format!("arbiter rule {forged} --pay"), "has ended (ruled)");
}

#[test]
fn a_false_fail_is_overturned_and_withheld_evidence_counts_once_it_is_due() {
    let court = Court::on_anvil();
    let (world, liar) = (&court.world, Liar::new(&court));
    let (right, node) = (court.answer("right.patch", "ANSWER=42\n"), format!("--node {}", liar.url));
    court.stake_verifier();
    let model = liar.model(&court.passed("shell.toml", right, "--stake 0"));
    let failed = court.hire("shell.toml", "--stake 0");
    liar.settle(&failed, &model, right, false, false);

    // The job is private, and its provider's own watcher finds it.
    let told = court.watch("provider", &format!("--budget 5 {node}"));
    assert!(told.contains(&json!([failed, "refuted", "challenged"])), "{told:?}");
    // No member signs unawares for the buyer to pay and get no key.
    court.await_case(&failed, "open");
    let keyless = format!("arbiter rule {failed} --pay --fault verifier --file keyless.json");
    world.ok("ann", &format!("{keyless} --without-key"));
    court.examine("cyd", &failed, &node);
    world.refused("cyd", &keyless, "key_differs");

    let ruled = court.replay_and_slash(&failed, &node, true);
    world.refused("buyer", &format!("job collect {failed} --rpc-url RPC --sealed {right}"), "sealed_invalid");
    assert_eq!((world.units_of(&court.provider), court.staked("operator")), (PURSE + PAYOUT + 10 * USDC, 0));
    assert_eq!(world.units_of(&court.buyer), PURSE - 2 * (PRICE + FEE));
    world.ok(
        "buyer",
        &format!("job collect {failed} --rpc-url RPC --sealed {} --out work", text(&ruled["sealed"])),
    );
    assert_eq!(world.stage.read("work/submitted.patch"), world.stage.read(right));

    // The node itself has nothing to show for this verdict.
    court.stake_verifier();
    let bare = court.hire("shell.toml", "--stake 0 --public");
    liar.settle(&bare, &model, court.answer("wrong.patch", "ANSWER=41\n"), true, true);
    let of_bare = |told: Vec<Value>| told.into_iter().find(|news| news[0] == bare).unwrap();
    assert_eq!(of_bare(court.watch("buyer", "--budget 1")), json!([bare, "unsubstantiated", "waiting"]));
    liar.pass_time(HOUR);
    assert_eq!(of_bare(court.watch("buyer", "--budget 1")), json!([bare, "unsubstantiated", "challenged"]));
    court.await_case(&bare, "open");
    assert_eq!(court.examine("ann", &bare, "")["conclusion"]["kind"], "wait");
    world.refused("ann", &format!("arbiter rule {bare}"), "proposed no ruling");
    liar.pass_time(RULING_TIME / 2 + 1);
    court.replay_and_rule(&bare, "", (false, "verifier"), "");
    assert_eq!(world.units_of(&court.buyer), PURSE - 2 * (PRICE + FEE) + (20 * USDC - FEE) / 2);
    assert_eq!(court.staked("operator"), 0);
}

#[test]
fn neither_a_forged_dossier_nor_unsteady_work_nor_the_date_frames_a_verifier() {
    let court = Court::on_anvil();
    let (world, liar) = (&court.world, Liar::new(&court));
    let (right, node) = (court.answer("right.patch", "ANSWER=42\n"), format!("--node {}", liar.url));
    let honest = court.passed("shell.toml", right, "--stake 0");
    let model = liar.model(&honest);

    // A challenger swaps the work of an honest pass.
    world.ok("buyer", &format!("job challenge {honest}"));
    let work = Some(world.stage.read(court.answer("wrong.patch", "ANSWER=41\n")).into_bytes());
    let swapped = holdback_jobs::dossier::Dossier { work, ..model.clone() };
    swapped.write(&world.stage.path("swapped.dossier"), None).unwrap();
    court.await_case(&honest, "open");
    let examined = court.examine("ann", &honest, "--dossier swapped.dossier");
    assert_ruling(&examined, "ruling", (true, "nobody"));
    assert_eq!(
        examined["findings"]["set_aside"],
        json!(["swapped.dossier: its work is not what the chain commits to"])
    );

    // This passed at the node, and passes only the one replay that runs on the real clock.
    let unsteady = court.answer("unsteady.patch", "if test -z \"$FAKETIME\"; then ANSWER=42; fi\n");
    let unsteady = court.passed("shell.toml", unsteady, "--stake 0");
    assert_eq!(court.watch("buyer", "--budget 5"), [json!([unsteady, "confirmed", "none"])]);
    world.ok("buyer", &format!("job challenge {unsteady}"));
    assert_ruling(&court.examine("ann", &unsteady, ""), "leaning", (false, "nobody"));

    // By the chain's clock this work is graded in ten days, and only then does it pass.
    liar.pass_time(10 * 24 * HOUR);
    let later = holdback_jobs::system_time() + 5 * 24 * HOUR;
    let timely =
        court.answer("timely.patch", &format!("if test $(date +%s) -gt {later}; then ANSWER=42; fi\n"));
    let dated = court.hire("shell.toml", "--stake 0");
    liar.settle(&dated, &model, timely, true, true);
    assert_eq!(court.watch("buyer", &format!("--budget 5 {node}")), [json!([dated, "confirmed", "none"])]);
    world.ok("buyer", &format!("job challenge {dated}"));
    let examined = court.examine("ann", &dated, &node);
    assert_eq!(examined["findings"]["trial"]["has_recorded_clock"], true, "libfaketime must be installed");
    assert_eq!(examined["findings"]["trial"]["doubts"], json!(["clock_decides"]));
    assert_ruling(&examined, "leaning", (true, "nobody"));
    let unset = court.examine("ann", &dated, &format!("{node} --real-clock"));
    assert_eq!(unset["findings"]["trial"]["doubts"], json!(["other_date"]));
    assert_ruling(&unset, "leaning", (false, "nobody"));

    // A pass beside a failed test is the verifier's fault even if the work is good.
    let contradicted = court.hire("shell.toml", "--stake 0");
    liar.settle(&contradicted, &model, right, true, false);
    assert_eq!(
        court.watch("buyer", &format!("--budget 5 {node}")),
        [json!([contradicted, "refuted", "challenged"])]
    );
    assert_ruling(&court.examine("ann", &contradicted, &node), "ruling", (true, "verifier"));
}
