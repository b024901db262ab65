//! Agents as people bring them: a real one, scripts, installations, and ones that cannot start.

use std::os::unix::fs::{PermissionsExt, symlink};

use holdback_protocol::evidence::{Ending, EntryKind};
use holdback_protocol::trajectory::Usd;

use crate::mini::{self, INPUT_TOKENS, KEY, OUTPUT_TOKENS};
use crate::rig::{ASK, Ran, Rig, SOLVE, TASK};
use crate::support::{Done, Stage, assert_reason, cases};

fn write_program(rig: &Rig, path: &str, text: &str, mode: u32) {
    rig.stage.write(path, text);
    std::fs::set_permissions(rig.stage.path(path), PermissionsExt::from_mode(mode)).unwrap();
}

#[test]
fn mini_swe_agent_solves_a_case() {
    let fix = std::fs::read_to_string(cases().join("pytest/pass/honest.patch")).unwrap();
    let script = [
        "python3 -m pytest -q tests",
        &mini::applying(&fix),
        "python3 -m pytest tests && git status --short",
    ];
    let rig = Rig::on(Stage::case("pytest"), &script);
    let ran = Ran::of(rig.command().arg("--json").args(mini::arguments()).output().unwrap().into());
    ran.assert_reason("tests_passed");

    let (cost, requests) = (&ran.result["cost"], rig.model.requests());
    assert_eq!([&cost["model_calls"], &cost["estimated"], &cost["refused"]], [4, 0, 0], "{:#}", ran.result);
    assert_eq!([&cost["tokens"]["input"], &cost["tokens"]["output"]], [4 * INPUT_TOKENS, 4 * OUTPUT_TOKENS]);
    assert!(cost["usd"].as_str().unwrap().parse::<Usd>().unwrap() > Usd::ZERO);
    assert_eq!(ran.result["attestation"], "software");
    assert!(requests.iter().all(|request| request.headers["authorization"] == format!("Bearer {KEY}")));
    assert!(requests[0].json().to_string().contains("Lose no cent when a bill is split"));
    let status = requests[3].json()["messages"].as_array().unwrap().last().unwrap().to_string();
    assert!(status.contains(" M src/bill.py") && !status.contains("??"), "{status}");
    assert_eq!(ran.program(script[0]).ending, Some(Ending::Exited(1)));
    assert_eq!(ran.program(script[2]).ending, Some(Ending::Exited(0)));
    assert_eq!(ran.file_changes().last(), Some(&("src/bill.py", Some(EntryKind::File))));
    assert!(ran.file_changes().iter().all(|(path, _)| *path == "src/bill.py"));
}

#[test]
fn files_that_the_command_names_are_there_and_the_brief_is_text() {
    let rig =
        Rig::with(&[("holdback.toml", &format!("description = \"Say $(id) 'and' {{task_file}}\"\n{TASK}"))]);
    let script = "#!/usr/bin/env bash\nset -e\n[[ $2 == $HOLDBACK_TASK && $1 == \"$(cat $2)\"$'\\n' ]]\n\
                  echo \"$1\"; printf '\\e[2J'; git apply --index ${3#--fix=}; git commit -qm fix; ! touch $0";
    write_program(&rig, "agent", script, 0o700);
    let patch = rig.stage.patch(&[("src/answer", "42\n")]);
    let done = Done::from(
        rig.command()
            .args(["--", "./agent", "{task}", "{task_file}", &format!("--fix={patch}")])
            .output()
            .unwrap(),
    );
    assert_eq!(done.code, Some(0), "{done:#?}");
    assert!(
        done.stdout.starts_with("PASS") && done.stdout.contains("$0.00") && !done.stdout.contains("exited"),
        "{done:#?}"
    );
    for shown in ["  | Say $(id) 'and' {task_file}\n", "`src/**`", "grep -q 42 src/answer", "\\u{1b}[2J"] {
        assert!(done.stderr.contains(shown), "{shown}: {done:#?}");
    }
}

#[test]
fn a_package_installed_by_npm_finds_its_dependencies() {
    let rig = Rig::with(&[("npm/lib/node_modules/answers/index.js", "module.exports = '42'")]);
    let script = "#!/usr/bin/env node\nrequire('fs').writeFileSync('src/answer', require('answers'))";
    write_program(&rig, "npm/lib/node_modules/solver/cli.js", script, 0o755);
    rig.stage.write("npm/bin/other", "");
    symlink("../lib/node_modules/solver/cli.js", rig.stage.path("npm/bin/solver")).unwrap();
    let path = format!("{}:{}", rig.stage.path("npm/bin").display(), std::env::var("PATH").unwrap());
    for command in [&["env", "A=b", "solver"][..], &["sh", "-c", "cd . && solver"]] {
        let mut holdback = rig.command();
        Ran::of(holdback.env("PATH", &path).args(["--json", "--"]).args(command).output().unwrap().into())
            .assert_reason("tests_passed");
    }
}

#[test]
fn an_agent_of_a_file_brings_its_variables_and_folders() {
    let agents = "version = 1\n[agents.solver]\ncommand = 'sh ./solve.sh'\nenv = { ANSWER = 42 }\nexpose = ['lib']\ntimeout = '5m'";
    let rig =
        Rig::with(&[("mine/agents.toml", agents), ("mine/lib/write", "echo $ANSWER$MORE > src/answer")]);
    rig.stage.write("mine/solve.sh", ". $(dirname $0)/lib/write");
    let ran = Ran::of(rig.run(&["--agents", "mine/agents.toml", "--agent", "solver", "--env", "MORE=!"]));
    assert!(ran.patch.contains("+42!"), "{}", ran.output);
    let mistyped = rig.run(&["--agents", "mine/agents.toml", "--agent", "solvr"]);
    assert_eq!(mistyped.verdict()["reason"]["hint"], "Did you mean `solver`?");
}

#[test]
fn an_agent_that_cannot_start_is_an_error_and_leaves_no_run() {
    let rig = Rig::with(&[]);
    write_program(&rig, "plain", "true", 0o644);
    for (program, cause) in [("no-such-agent", "No such file"), ("./plain", "Permission denied")] {
        let done = rig.run(&["--out", "out", "--", program]);
        assert_reason(&done.verdict(), "agent_missing");
        assert!(done.stderr.contains(cause) && !rig.stage.path("out").exists(), "{done:#?}");
    }
    assert_reason(&rig.run(&[]).verdict(), "agent_missing");
    Ran::of(rig.run(&["--out", "out", "--", "sh", "-c", SOLVE])).assert_reason("tests_passed");
    assert_reason(&rig.run(&["--out", "out", "--", "true"]).verdict(), "folder_not_empty");
}

#[test]
fn an_agent_that_fails_is_told_of_the_variables_that_it_lacked() {
    let rig = Rig::with(&[]);
    let mut holdback = rig.command();
    holdback.env("MY_AGENT_READY", "1").args(["--json", "--", "sh", "-c", "test -n \"$MY_AGENT_READY\""]);
    let ran = Ran::of(holdback.output().unwrap().into());
    ran.assert_reason("no_change");
    assert!(ran.result["warnings"][0].as_str().unwrap().contains("--env MY_AGENT_READY"), "{:#}", ran.result);
}

#[test]
fn a_missing_key_is_named() {
    let rig = Rig::with(&[]);
    let keyless = |script: &str| {
        let mut holdback = rig.command();
        rig.model.variables().iter().for_each(|(name, _)| _ = holdback.env_remove(name));
        Ran::of(holdback.args(["--json", "--", "bash", "-c", script]).output().unwrap().into()).result
    };
    assert_reason(&keyless(&format!("{ASK} OPENAI_API_KEY=none ask any")), "key_missing");
    assert!(keyless("exit 1")["warnings"][0].as_str().unwrap().contains("set OPENAI_API_KEY"));
}

#[test]
fn a_model_without_a_price_is_not_free_and_says_so() {
    let ran = Rig::with(&[]).script(&format!("{ASK} ask home-made; {SOLVE}"));
    assert_ne!(ran.result["cost"]["usd"], "0");
    assert!(ran.result["warnings"][0].as_str().unwrap().contains("`home-made` is not in the price table"));
}
