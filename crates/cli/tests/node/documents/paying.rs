//! Documents and tests through a node, whose models have no say in them.

use super::*;
use crate::world::{FAILING, PASSING, PAYOUT};

const BOTH_ROLES: &str = "screen = 'first'\nsource = 'second'\nadvice = 'first'";

#[test]
fn settlement_of_tests_and_checks_is_the_same_whatever_a_model_would_say() {
    for reply in [Reply::VALID, Reply::INVALID] {
        let bureau = Bureau::embedded(BOTH_ROLES, move |_| reply.clone());
        let stage = &bureau.world.stage;
        stage.write(
            "plea.patch",
            format!(
                "{PLEA}\n\n{}--- /dev/null\n+++ b/src/plea.py\n@@ -0,0 +1 @@\n+# {PLEA}\n",
                plain(&stage.read(FAILING))
            ),
        );
        for (task, wrong, good) in
            [("checked.toml", "wrong.json", "good.json"), ("holdback.toml", "plea.patch", PASSING)]
        {
            let (id, before) = (bureau.hire(task, "--attempts 2"), bureau.earned());
            assert_eq!(
                (text(&bureau.submit(&id, wrong)["reason"]["code"]), bureau.earned()),
                ("tests_failed".into(), before)
            );
            assert_eq!(
                (text(&bureau.submit(&id, good)["verdict"]), bureau.earned()),
                ("pass".into(), before + PAYOUT as i64)
            );
        }
        assert!(bureau.judge.requests().is_empty());
    }
}

/// Without git's own headers, so that another file can be added in the same form.
fn plain(patch: &str) -> String {
    patch
        .lines()
        .filter(|it| !it.starts_with("diff --git") && !it.starts_with("index "))
        .map(|it| format!("{it}\n"))
        .collect()
}

#[test]
fn a_worker_does_documents_for_an_escrow_and_a_ticket_and_the_node_keeps_them_encrypted() {
    let bureau = Bureau::embedded("", |_| Reply::Error);
    let (world, provider) = (&bureau.world, &bureau.provider);
    let [checked, judged] = ["checked.toml", "judged.toml"]
        .map(|task| text(&world.ok("buyer", &format!("buy {task} --price 2 --provider {provider}"))["id"]));
    let ticket = world
        .ok("buyer", &format!("buy checked.toml --price 0.01 --provider {provider} --expect 100 --no-wait"));
    let script = format!(
        "grep -q ferry input.txt && if [[ $0 == *result.json* ]]; then printf %s '{EXTRACTED}' >result.json; else printf %s '{GOOD}' >result.txt; fi"
    );
    let worked = world
        .command("provider", "work --once --json -- bash -c")
        .args([&script, "{task}"])
        .output()
        .unwrap();
    let worked = crate::support::Done::from(worked);
    assert_eq!(worked.json()["totals"]["solved"], 3, "{worked:?}");

    let ticket = text(&ticket["ticket"]["id"]);
    for (line, expected) in [
        (format!("job collect {checked}"), EXTRACTED),
        (format!("job collect {judged}"), GOOD),
        (format!("ticket collect {ticket}"), EXTRACTED),
    ] {
        let files = world.ok("buyer", &line);
        assert_eq!(world.stage.read(&text(&files["result"])), expected);
        world.ok("anyone", &format!("verify {} --rpc-url RPC", text(&files["receipt"])));
    }
    let mut found = ["Hafenstadt", "harbour town"].map(|words| world.files_holding(words)).concat();
    found.retain(|file| !file.contains("/cache/") && !file.contains("/scratch/"));
    assert_eq!(found, [""; 0]);
}
