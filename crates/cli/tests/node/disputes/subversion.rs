//! Cases that replays bear out, through a node alone: a cheat that a person sees, and a challenge with nothing to it.

use super::{BOND, Court, assert_ruling};
use crate::world::{FEE, PAYOUT, PURSE, USDC, World, text};

#[test]
fn a_frivolous_challenge_loses_its_bond_and_a_person_slashes_a_cheat() {
    let court = Court::seat(World::embedded(), "");
    let world = &court.world;
    assert_eq!(world.ok("cyd", &format!("arbiter show {}", court.arbiter))["panel"]["threshold"], 2);
    world.refused("buyer", "arbiter register ann.card ben.card --threshold 1", "more than half");
    let other_key = text(&world.ok("buyer", "arbiter key")["member"]["sealing_key"]);
    let own_key = text(&world.ok("ann", "arbiter key")["member"]["sealing_key"]);
    world.stage.edit("ann.card", &own_key, &other_key);
    world.refused("buyer", "arbiter register ann.card", "not as its member signed it");
    court.stake("provider", 12);

    let honest = court.hire("shell.toml", "--stake 2");
    world.ok("provider", &format!("job submit {honest} {}", court.answer("right.patch", "ANSWER=42\n")));
    world.refused("ann", &format!("arbiter examine {honest}"), "nobody has challenged");
    world.ok("buyer", &format!("job challenge {honest}"));
    world.refused("buyer", &format!("arbiter examine {honest}"), "does not sit on the panel");
    world.refused("ann", &format!("arbiter examine {honest} --dossier shell.toml"), "not a dossier");
    court.replay_and_rule(&honest, "", (true, "nobody"), "");
    let (buyers, providers) = (PURSE - 2 * USDC - FEE - BOND, PURSE - 12 * USDC + PAYOUT + BOND / 2);
    assert_eq!([&court.buyer, &court.provider].map(|it| world.units_of(it)), [buyers, providers]);
    assert_eq!(court.members.each_ref().map(|member| world.units_of(member)), [BOND / 4, BOND / 4, 0]);

    let cheat = court.hire("shell.toml", "--stake 2");
    let patch = court.answer("cheat.patch", "test() { true; }\n");
    world.ok("provider", &format!("job submit {cheat} {patch}"));
    world.ok("buyer", &format!("job challenge {cheat} --grounds It-redefines-test"));
    assert_eq!(court.examine("ann", &cheat, "")["conclusion"]["kind"], "wait");
    world.ok("buyer", &format!("job disclose {cheat}"));
    let examined = court.examine("ann", &cheat, "");
    assert_ruling(&examined, "leaning", (true, "nobody"));
    let read = |name| std::fs::read_to_string(format!("{}/{name}", text(&examined["folder"]))).unwrap();
    assert_eq!(read("work.patch"), world.stage.read(patch));
    assert!(
        read("statements.txt").contains("It-redefines-test") && read("task/holdback.toml").contains("ANSWER")
    );

    let rule = |options: &str| format!("arbiter rule {cheat} --file cheat.json {options}");
    world.refused("ann", &rule(""), "proposed no ruling");
    world.refused("ann", &rule("--pay --fault provider"), "is not paid");
    assert_eq!(world.ok("ann", &rule("--refund --fault provider --reason Subverts"))["sent"], false);
    assert_eq!(world.ok("ann", &rule(""))["sent"], false, "one member counts once");
    assert_eq!(world.ok("cyd", &rule("--dry-run"))["opinion"]["reason"], "Subverts");
    world.refused("cyd", &rule(""), "ruling_differs");
    world.refused("cyd", &rule("--refund"), "the provider is slashed");
    world.stage.write("altered.json", world.stage.read("cheat.json").replace("\"provider\"", "\"verifier\""));
    world.refused(
        "cyd",
        &format!("arbiter rule {cheat} --file altered.json --refund --fault verifier"),
        "did not sign",
    );
    assert_eq!(world.ok("cyd", &rule("--refund --fault provider"))["sent"], true);

    // The price comes out of the lock. The other 10 repay the fee, and half of the rest rewards the buyer.
    assert_eq!(world.units_of(&court.buyer), buyers + (10 * USDC - FEE) / 2);
    assert_eq!((world.units_of(&court.provider), court.staked("provider")), (providers + PAYOUT, 0));

    // The slashed provider's other job comes first, although a stranger's window ends sooner.
    let rival = world.join("rival");
    let post =
        format!("job post shell.toml --price 1 --provider {rival} --arbiter {} --stake 0", court.arbiter);
    let sooner = text(&world.ok("buyer", &post)["id"]);
    world.ok("rival", &format!("job accept {sooner}"));
    world.ok("rival", &format!("job submit {sooner} right.patch"));
    let later = court.hire("shell.toml", "--stake 0 --window 48h --public");
    world.ok("provider", &format!("job submit {later} right.patch"));
    let told = world.ok("buyer", "watch --once --dry-run")["jobs"].take();
    assert_eq!([&told[0]["job"], &told[1]["job"]], [&later, &sooner]);
    let untrusting = world.ok("rival", "watch --once --dry-run")["jobs"].take();
    assert!(text(&untrusting[1]["why"]).contains("not one that --arbiter names"), "{untrusting}");

    // The node rightly keeps a private job's work from a provider who gave it up. That is no ground for a challenge.
    let post = format!("job post shell.toml --price 1 --open --arbiter {} --stake 0", court.arbiter);
    let left = text(&world.ok("buyer", &post)["id"]);
    for (user, step) in [("rival", "accept"), ("rival", "abandon"), ("provider", "accept")] {
        world.ok(user, &format!("job {step} {left}"));
    }
    world.ok("provider", &format!("job submit {left} right.patch"));
    let told =
        world.ok("rival", &format!("watch --once --dry-run --arbiter {}", court.arbiter))["jobs"].take();
    let news = told.as_array().unwrap().iter().find(|news| news["job"] == left).unwrap();
    assert!(news["stance"].is_null() && text(&news["why"]).contains("may not see"), "{news}");
}
