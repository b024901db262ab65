//! `holdback audit-rate`, `holdback simulate` and `holdback attest`.

mod support;
#[path = "../../attest/src/tests/swtpm.rs"]
mod swtpm;

use serde_json::Value;
use support::Stage;

/// The exit code, and all that was printed.
fn holdback(line: &str) -> (Option<i32>, String) {
    let done = Stage::empty().run(line);
    (done.code, done.stdout + done.stderr.as_str())
}

fn audit_rate(arguments: &str) -> (Option<i32>, Value) {
    let (code, text) = holdback(&format!("audit-rate --price 2 --cost 1 {arguments} --json"));
    (code, serde_json::from_str(&text).unwrap())
}

#[test]
fn the_documented_rates_hold_to_four_places() {
    let page = include_str!("../../../docs/auditing.md");
    let rows: Vec<Vec<&str>> = page
        .lines()
        .filter_map(|line| Some(line.strip_prefix("| `S` = ")?.split('|').map(str::trim).collect()))
        .collect();
    assert_eq!(rows.len(), 3);
    for row in rows {
        for (column, jobs) in [1, 5, 10, 25].into_iter().enumerate() {
            let (code, answer) =
                audit_rate(&format!("--success 0.95 --stake {} --concurrent {jobs}", row[0]));
            assert_eq!(
                (code, format!("{:.4}", answer["rate"].as_f64().unwrap())),
                (Some(0), row[column + 1].into())
            );
        }
    }
}

#[test]
fn it_says_when_no_rate_can_deter_and_what_stake_would() {
    let (code, answer) = audit_rate("--success 25% --stake $4 --concurrent 10");
    assert_eq!((code, &answer["rate"], &answer["deters"]), (Some(1), &Value::Null, &false.into()));
    assert!(answer["message"].as_str().unwrap().contains("Stake at least 5.00 USDC"));
    assert_eq!(audit_rate("--success 0.95 --rate 0.0625").1["stake"], "30000000");
    assert!(holdback("audit-rate --price 2 --cost 1 --success 1 --stake 1000000").1.contains("0.0000020"));
}

#[test]
fn faucet_credits_are_always_audited() {
    for stake in ["", " --stake 1000000"] {
        let (code, answer) = audit_rate(&format!("--success 0.95 --faucet{stake}"));
        assert_eq!((code, answer["rate"].as_f64()), (Some(0), Some(1.0)));
    }
    assert_eq!(audit_rate("--success 0.95 --faucet --rate 50%").0, Some(1));
}

#[test]
fn a_chance_that_is_none_is_refused() {
    for typed in ["95", "NaN", "inf", "0,95", "101%", "%"] {
        let (code, text) = holdback(&format!("audit-rate --price 2 --cost 1 --stake 5 --success {typed}"));
        assert!(code == Some(2) && text.contains("from 0 to 1"), "{typed}: {text}");
    }
}

#[test]
fn no_strategy_gains_until_the_allowance_or_the_price_floor_is_switched_off() {
    let out = tempfile::tempdir().unwrap();
    let (code, text) = holdback(&format!("simulate --out {}", out.path().display()));
    assert_eq!(code, Some(0), "{text}");
    let read = |name: &str| std::fs::read_to_string(out.path().join(name)).unwrap();
    let table = read("cells.csv");
    let expected = [
        ("whole", None),
        ("no-allowance", Some("all open jobs")),
        ("no-price-floor", Some("failure, success 0.95")),
    ];
    for (rules, gainer) in expected {
        let rows: Vec<&str> = table.lines().filter(|row| row.starts_with(rules)).collect();
        let forgeries = |row: &&str| row.rsplit(',').nth(4).unwrap().parse::<u32>().unwrap();
        assert!(
            rows.iter().map(forgeries).all(|count| count > 200),
            "a cell that hardly forges shows nothing"
        );
        let gaining: Vec<_> = rows.iter().filter(|row| row.ends_with("true")).collect();
        assert!(
            gainer.map_or(gaining.is_empty(), |name| gaining.iter().any(|row| row.contains(name))),
            "{gaining:?}"
        );
        assert_eq!((rows.len(), read(&format!("{rules}.svg")).matches("<title>").count()), (108, 108));
    }
}

#[test]
fn attest_prints_the_entry_that_lists_a_tpm() {
    let folder = tempfile::TempDir::new().unwrap();
    let tpm = swtpm::Swtpm::start(folder.path());
    let how = format!("tpm:{}", tpm.tcti);
    let entry = Stage::empty().holdback(&["attest", how.as_str()]).stdout;
    let list = holdback_attest::Allowed::parse(format!("version = 1{entry}").as_bytes()).unwrap();
    assert_eq!(serde_json::json!(list.levels()), serde_json::json!(["software", "tpm"]));

    drop(tpm);
    let (code, text) = holdback(&format!("attest {how}"));
    assert!(code == Some(2) && text.contains("failed on the TPM") && text.contains("hint:"), "{text}");
}
