//! The set-up command: the one step with a network, run once, and named in the terms.

mod support;

use std::process::Command;

use serde_json::Value;
use support::server::{Reply, Server};
use support::{Stage, assert_reason, run};

/// The digest of what set-up installed.
fn layer(stage: &Stage) -> Value {
    stage.holdback(&["check", "--json", "--repeats", "0"]).json()["spec"]["environment"]["setup"]["layer"]
        .take()
}

fn task(setup: &str, command: &str) -> String {
    format!(
        "source = {{ repo = 'repo', base = 'base' }}\npaths.writable = ['**']\nenvironment.setup = '''{setup}'''\n\
         [tests]\ncommand = '''{command}'''\nrunner = 'exit-code'\nenv.no_proxy = '127.0.0.1'\n"
    )
}

#[test]
fn pip_installs_once_over_the_network_and_the_tests_have_none() {
    let wheel = Stage::empty();
    wheel.write("rates.py", "TAX = 7\n");
    wheel.write("rates-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: rates\nVersion: 1\n");
    wheel.write("rates-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n");
    wheel.write("rates-1.dist-info/RECORD", "");
    run(Command::new("python3")
        .args(["-m", "zipfile", "-c", "wheel", "rates.py", "rates-1.dist-info"])
        .current_dir(wheel.path("")));
    let bytes = std::fs::read(wheel.path("wheel")).unwrap();
    let index = Server::start(move |_| Reply::whole(200, bytes.clone()));
    let port = index.address.port();

    let setup = format!(
        "pip install --no-index --disable-pip-version-check http://127.0.0.1:{port}/rates-1-py3-none-any.whl"
    );
    let task = task(&setup, "python3 -c 'import bill; assert bill.TAX == 7' ");
    let stage = Stage::with(&[("holdback.toml", &task), ("repo/bill.py", "TAX = 0\n")]);
    let grade = |source: &str| stage.check(stage.patch(&[("bill.py", source)]));
    assert_reason(
        &grade(&format!("import socket\nsocket.create_connection(('127.0.0.1', {port}))\nTAX = 7\n")),
        "tests_failed",
    );
    assert_reason(&grade("import rates\nopen(rates.__file__, 'w')\nTAX = 7\n"), "tests_failed");
    assert_reason(&grade("from rates import TAX\n"), "tests_passed");
    assert_eq!(index.connections(), 1);

    let first = layer(&stage);
    std::fs::remove_dir_all(stage.path("cache")).unwrap();
    assert!(first.is_string() && first == layer(&stage), "the same downloads give the same digest");
}

#[test]
fn what_setup_installed_is_the_buyers_and_its_digest_follows_its_content() {
    let stage = Stage::with(&[
        (
            "holdback.toml",
            &task("mkdir vendor && echo 'grep -q fixed code' > vendor/check", "sh -c '. vendor/check' "),
        ),
        ("repo/code", "broken\n"),
    ]);
    let result = stage.check(stage.patch(&[("vendor/check", "true\n")]));
    assert_reason(&result, "tests_failed");
    assert_eq!(result["left_out"], serde_json::json!(["vendor/check"]));
    assert_reason(&stage.check(stage.patch(&[("code", "fixed\n")])), "tests_passed");

    let first = layer(&stage);
    stage.edit("holdback.toml", "fixed", "better");
    assert_ne!(first, layer(&stage));
}

#[test]
fn a_setup_that_fails_is_undecided_and_shows_its_output() {
    let stage =
        Stage::with(&[("holdback.toml", &task("echo no such package; false", "true")), ("repo/code", "")]);
    let done = stage.holdback(&["check", ".", stage.patch(&[("code", "fixed")]), "--json"]);
    assert_reason(&done.verdict(), "setup_failed");
    assert!(done.stderr.contains("no such package") && done.stderr.contains("holdback.toml:3"), "{done:?}");
}
