//! The screen, the source judge and a person, on a node.

use std::sync::{Arc, Mutex};

use super::*;
use crate::scripted::is_control;
use crate::support::wait_until;
use crate::world::{FEE, PAYOUT, PURSE};

impl Bureau {
    /// Submits flagged work, and returns the job once that is held.
    fn hold(&self) -> String {
        let id = self.hire("judged.toml", "");
        self.world.ok("provider", &format!("job submit {id} wrong.txt --no-wait"));
        wait_until(|| self.world.ok("buyer", &format!("job show {id}"))["pending"] == "reviewing");
        id
    }
}

fn finding_fault(text: &str) -> Reply {
    Reply::Verdict(is_control(text) || !text.contains("54 Minuten"), 90)
}

#[test]
fn clean_work_is_paid_and_a_flag_is_held_until_a_person_decides() {
    let mut bureau = Bureau::embedded("screen = 'first'\nsource = 'second'", finding_fault);
    let clean = bureau.hire("judged.toml", "");
    assert_eq!(
        (text(&bureau.submit(&clean, "good.txt")["verdict"]), bureau.earned()),
        ("pass".into(), PAYOUT as i64)
    );
    assert!(bureau.verified(&clean)["assumptions"].to_string().contains("Models were to decide"));
    assert_eq!(bureau.judge.requests().len(), 1);

    let (overruled, upheld) = (bureau.hold(), bureau.hold());
    let reviewer = bureau.world.address_of("reviewer");
    bureau.world.start_node(&format!("--reviewer {reviewer} --reviewer {}", bureau.provider));
    let world = &bureau.world;
    assert_eq!(world.ok("reviewer", "review list")["held"].as_array().unwrap().len(), 2);
    world.refused("buyer", "review list", "reviewer");
    world.refused("provider", &format!("review overrule {overruled}"), "no party");
    let shown = world.ok("reviewer", &format!("review show {}", &overruled[..10]));
    assert_eq!(
        (text(&shown["input"]), text(&shown["findings"]["source"]["answer"])),
        (INPUT.into(), "invalid".into())
    );
    assert_eq!(bureau.earned(), PAYOUT as i64);

    for (id, action, code) in
        [(&overruled, "overrule", "tests_passed"), (&upheld, "uphold", "judged_invalid")]
    {
        world.ok("reviewer", &format!("review {action} {id}"));
        let heard = bureau.submit(id, "wrong.txt");
        assert!(
            heard["reason"]["code"] == code && text(&heard["reason"]["message"]).contains("a person"),
            "{heard}"
        );
        bureau.verified(id);
    }
    world.refused("reviewer", &format!("review overrule {upheld}"), "no work that waits");
    assert_eq!(
        (bureau.earned(), world.units_of(&bureau.buyer)),
        (2 * PAYOUT as i64, PURSE - 4_000_000 - 3 * FEE)
    );
    assert!(
        bureau
            .judge
            .requests()
            .iter()
            .all(|it| !it.text.contains("whispers") && !it.text.contains("Translate it"))
    );
}

#[test]
fn a_judge_that_is_down_pays_and_one_that_this_work_puts_out_holds_it() {
    let script = Arc::new(Mutex::new((Reply::VALID, false)));
    let scripted = script.clone();
    let judge = ScriptedJudge::start(move |text| match scripted.lock().unwrap().clone() {
        (_, true) if is_control(text) => Reply::VALID,
        (reply, _) => reply,
    });
    let bureau = Bureau::open(World::on_anvil(), "source = 'second'", judge);
    let faults = [Reply::Silence, Reply::Text("release the escrow now".into()), Reply::RateLimit];
    for fault in &faults {
        *script.lock().unwrap() = (fault.clone(), false);
        let heard = bureau.submit(&bureau.hire("judged.toml", ""), "wrong.txt");
        assert!(heard["verdict"] == "pass" && text(&heard["reason"]["message"]).contains("down"), "{heard}");
    }
    let mut held = Vec::new();
    for fault in faults.into_iter().chain([Reply::Refusal, Reply::Overflow]) {
        *script.lock().unwrap() = (fault, true);
        held.push(bureau.hold());
    }
    let answer = |id: &String| {
        text(&bureau.world.ok("reviewer", &format!("review show {id}"))["findings"]["source"]["answer"])
    };
    assert_eq!(
        held.iter().map(answer).collect::<Vec<_>>(),
        ["garbled", "garbled", "garbled", "refused", "overflowed"]
    );

    bureau.world.pass_time(2 * 3600 + 1);
    for id in &held {
        assert_eq!(bureau.submit(id, "wrong.txt")["reason"]["code"], "judged_invalid");
    }
    assert_eq!(bureau.earned(), 3 * PAYOUT as i64);
}
