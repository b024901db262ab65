//! Chromium on the dashboard that `holdback demo --serve` fills.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Stage, run};
use crate::world::{Process, text};

const MARKUP: &str = "<img src=x onerror=alert(1)><script>alert(2)</script>";
const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/node/browser/pages.js");

#[test]
fn every_page_works_shows_markup_as_text_and_keeps_private_data_private() {
    let test = format!(
        "import pytest\n@pytest.mark.parametrize('it', ['{MARKUP}'])\ndef test(it):\n    assert open('answer').read(), it\n"
    );
    let task = format!(
        "title = '{MARKUP}'\ndescription = '{MARKUP}'\nsource = {{ repo = 'repo', base = 'base' }}\n\
         paths.writable = ['answer']\ntests.command = 'python3 -m pytest'\n"
    );
    let stage = Stage::with(&[("repo/test_it.py", &test), ("marked.toml", &task)]);
    stage.write(
        "late.toml",
        "title = 'Posted while you watch'\ninput.text = 'Hello'\nchecks.no_echo = true\n",
    );
    let mut demo = stage.command();
    let (_demo, line) =
        Process::serving(demo.args(["demo", "--serve", "--json"]).env("NO_PROXY", "127.0.0.1"), |line| {
            Some(line.into())
        });
    let demo: Value = serde_json::from_str(&line.expect("the demo ended")).unwrap();
    let (home, node) = (text(&demo["home"]), text(&demo["node"]));
    let surroundings = [
        ("HOLDBACK_HOME", &*home),
        ("HOLDBACK_NODE", &node),
        ("HOLDBACK_WALLET", "you"),
        ("NO_PROXY", "127.0.0.1"),
    ];
    let holdback = |line: &str| -> Value {
        serde_json::from_str(&run(stage.command().envs(surroundings).args(line.split(' ')).arg("--json")))
            .unwrap()
    };
    let id = text(&holdback("job post marked.toml --open --price 1 --arbiter none")["id"]);
    holdback(&format!("job accept {id} --wallet careful"));
    holdback(&format!("job submit {id} {} --wallet careful", stage.patch(&[("answer", "42")])));

    let late: Vec<_> = [env!("CARGO_BIN_EXE_holdback")]
        .into_iter()
        .chain("job post late.toml --open --price 1".split(' '))
        .collect();
    let given = json!({"node": node, "link": demo["url"], "markup": MARKUP, "markedJob": id, "late": late});
    let mut browser = Command::new("node");
    browser.current_dir(stage.path("")).envs(surroundings).env("HOLDBACK_CACHE", stage.path("cache"));
    run(browser.arg(SCRIPT).arg(given.to_string()));
}
