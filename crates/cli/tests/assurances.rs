//! No command reports a check that it did not make, keeps a failure to itself, or gives away a secret.

mod support;

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Stdio;

use serde_json::json;
use support::{Done, Stage};

/// Holds the frozen samples.
fn samples() -> Stage {
    let (stage, archive) = (Stage::empty(), include_bytes!("formats/v1/samples.tar.gz"));
    tar::Archive::new(flate2::read::GzDecoder::new(&archive[..])).unpack(stage.path("")).unwrap();
    stage
}

/// The URL of an endpoint that hangs up on every caller.
fn broken_endpoint() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    url
}

#[test]
fn a_run_that_only_a_key_attests_is_on_no_list_of_machines() {
    let stage = samples();
    stage.write("machines.toml", "version = 1\n");
    let alone = stage.holdback(&["verify", "receipts/attested.json", "--json"]);
    assert_eq!((alone.code, &alone.json()["job"]["run"]["level"]), (Some(0), &json!("software")));
    let listed = stage.holdback(&["verify", "receipts/attested.json", "--measurements", "machines.toml"]);
    assert!(listed.code == Some(1) && listed.stdout.contains("No machine attests"), "{listed:?}");
}

#[test]
fn a_ticket_is_never_taken_for_anchored() {
    let (stage, url) = (samples(), broken_endpoint());
    let done = stage.holdback(&["verify", "collected/batch/receipt.json", "--rpc-url", &url, "--anchored"]);
    assert!(done.code == Some(2) && done.stdout.contains("no log or machine records it"), "{done:?}");
}

#[test]
fn an_endpoints_api_key_is_in_no_report() {
    let (stage, url) = (samples(), broken_endpoint() + "/v2/api-key");
    for receipt in ["receipts/paid.json", "collected/batch/receipt.json", "collected/composed/composite.json"]
    {
        let done = stage.holdback(&["verify", receipt, "--rpc-url", &url]);
        assert!(done.stdout.contains("The chain gave no answer"), "{done:?}");
        assert!(!format!("{done:?}").contains("api-key"), "{done:?}");
    }
}

#[test]
fn a_result_that_could_not_be_written_is_an_error() {
    let stage = Stage::empty();
    let full = File::options().write(true).open("/dev/full").unwrap();
    let done = Done::from(stage.command().args(["config", "--json"]).stdout(full).output().unwrap());
    assert!(done.code == Some(2) && done.stderr.contains("Could not write the result"), "{done:?}");
}

#[test]
fn a_setting_that_is_set_aside_stays_so_for_mcp_tools() {
    let stage = Stage::empty();
    stage.write("config.toml", "models = 'broken.toml'");
    stage.write("broken.toml", "=");
    let mut command = stage.command();
    command.env("HOLDBACK_CONFIG", stage.path("config.toml")).env("HOLDBACK_HOME", stage.path("home"));
    command.env("HOLDBACK_MODELS", "").env("HOLDBACK_NODE", broken_endpoint());
    let mut server = command.arg("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let client = json!({ "name": "test", "version": "1" });
    let greeting = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client });
    let call = json!({ "name": "assess_task", "arguments": { "job": "abcd" } });
    for message in [
        json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": greeting }),
        json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }),
        json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": call }),
    ] {
        writeln!(server.stdin.as_mut().unwrap(), "{message}").unwrap();
    }
    let answer = BufReader::new(server.stdout.take().unwrap()).lines().nth(1).unwrap().unwrap();
    server.wait().unwrap();
    assert!(answer.contains("wallet_missing"), "{answer}");
}

#[test]
fn a_run_whose_work_needs_a_judge_says_why_it_is_undecided() {
    let stage = Stage::empty();
    stage.write("news.txt", "The ferry carried many people across the bay.");
    stage.write("holdback.toml", "title = 'Summarise'\ninput.file = 'news.txt'\njudge.kind = 'summary'");
    let mut command = stage.command();
    command.env("HOLDBACK_HOME", stage.path("home"));
    command.args(["run", "--", "sh", "-c", "echo The ferry carried people. >result.txt"]);
    let done = Done::from(command.output().unwrap());
    assert!(done.code == Some(2) && done.stdout.starts_with("UNDECIDED"), "{done:?}");
    assert!(done.stdout.contains("your own judges"), "{done:?}");
}

#[test]
fn nothing_is_written_over_a_task_or_through_a_link_in_its_place() {
    let stage = Stage::case("patch-forms");
    let packed = stage.holdback(&["pack", ".", "--out", "holdback.toml"]);
    assert!(packed.code == Some(2) && packed.stderr.contains("would overwrite the task"), "{packed:?}");

    stage.write("repo/tests/test_nothing.py", "def test_nothing():\n    pass\n");
    stage.commit("a test");
    std::os::unix::fs::symlink("../elsewhere", stage.path("repo/holdback.toml")).unwrap();
    let begun = stage.holdback(&["init", "repo", "--no-run"]);
    assert!(begun.stderr.contains("exists already") && !stage.path("elsewhere").exists(), "{begun:?}");
}

#[test]
fn a_trusted_buyers_address_must_match_its_checksum() {
    let mistyped = "0x7E5F4552091A69125d5DfCb7b8C2659029395Bde";
    let done =
        Stage::empty().holdback(&["serve", "--listen", "127.0.0.1:no-port", "--trust-buyer", mistyped]);
    assert!(done.code == Some(2) && done.stderr.contains("checksum is wrong"), "{done:?}");
}
