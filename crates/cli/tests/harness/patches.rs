//! File changes as steps, and the patch that they make.

use std::process::Command;

use holdback_protocol::evidence::EntryKind;

use crate::rig::{Ran, Rig, SOLVE, steps_in};
use crate::support::{run, wait_until};

const BASE: [(&str, &str); 11] = [
    ("repo/.gitignore", "*.log\n!keep.log\n/src/out/\n"),
    ("repo/.gitattributes", "*.bat text eol=crlf\n"),
    ("repo/src/run.bat", "one\n"),
    ("repo/src/out/tracked", "1\n"),
    ("repo/src/gone", "1\n"),
    ("repo/src/same", "1\n"),
    ("repo/src/mode", "1\n"),
    ("repo/src/was-file", "1\n"),
    ("repo/src/was-folder/a", "1\n"),
    ("repo/src/again/old/a", "1\n"),
    ("repo/src/again/kept", "1\n"),
];

#[test]
fn the_patch_gives_the_tree_that_git_would_commit() {
    let work = r#"set -e; cd src
        echo 42 > answer; rm gone; touch same; chmod +x mode; printf 'two\r\n' >> run.bat
        rm was-file; mkdir was-file; echo 2 > was-file/b
        rm -r was-folder; ln -s answer was-folder
        rm -r again; mkdir -p again/old; echo 1 > again/kept; echo 2 > again/old/b
        printf '\0\1\377' > binary; echo > 'é "odd"
name'; echo > -dash; : > empty; mkdir target; echo > target/mod.rs
        echo > a.log; echo > keep.log; echo 2 > out/tracked; echo > out/new
        mkdir shut; echo > shut/in; mkfifo fifo"#;
    for rig in Rig::for_each_account(&BASE) {
        let ran = rig
            .script(&format!("{work}; chmod 0 shut/in shut; git config core.fsmonitor 'touch /tmp/obeyed'"));
        ran.assert_reason("tests_passed");
        let git = |script: &str| {
            let script =
                format!("git() {{ command git -c safe.directory='*' \"$@\"; }}; {script}\ngit write-tree");
            run(Command::new("bash").args(["-c", &script]).current_dir(rig.stage.path("repo")))
        };
        let applied = git(&format!("git apply --cached {}", ran.result["patch"]));
        assert_eq!(
            applied,
            git(&format!("git read-tree base; rm src/run.bat; git checkout -q -- .; {work}; git add -A")),
            "{}",
            ran.patch
        );
        let changes = ran.file_changes();
        assert!(
            changes.contains(&("src/gone", None))
                && changes.contains(&("src/mode", Some(EntryKind::Executable)))
        );
        assert!(!changes.iter().any(|(path, _)| ["src/same", "src/a.log"].contains(path)), "{changes:?}");
    }
}

#[test]
fn litter_does_not_fail_honest_work() {
    let litter = "mkdir -p __pycache__ .pytest_cache target/debug node_modules/a env; \
                  touch __pycache__/a.pyc .pytest_cache/a target/debug/a node_modules/a/b env/pyvenv.cfg Cargo.lock";
    let rig = Rig::with(&[("repo/Cargo.toml", "")]);
    let ran = rig.script(&format!("{litter}; {SOLVE}"));
    ran.assert_reason("tests_passed");
    rig.script(&format!("{SOLVE}; touch notes")).assert_reason("outside_writable");
}

#[test]
fn what_no_patch_can_hold_is_left_out_and_named() {
    let ran = Rig::with(&[]).script(&format!(
        "{SOLVE}; cd src; truncate -s 1T sparse; touch $'\\xff';
         for _ in {{1..60}}; do mkdir {0}; cd {0}; done; touch deep",
        "d".repeat(100)
    ));
    ran.assert_reason("tests_passed");
    let warnings = ran.result["warnings"].to_string();
    for problem in ["`src/sparse` is larger than 32 MiB", "is not UTF-8", "is over 1024 bytes"] {
        assert!(warnings.contains(problem), "{warnings}");
    }
}

#[test]
fn a_change_that_is_undone_is_still_a_step() {
    let rig = Rig::with(&[]);
    let mut holdback = rig.command();
    rig.stage.write("signals/none", "");
    let wait = format!("until [ -e {}/go ]; do sleep 0.05; done", rig.stage.path("signals").display());
    let script = format!("touch src/draft; {wait}; rm src/draft");
    holdback.args(["--json", "--out", "out", "--expose", "signals", "--", "sh", "-c", &script]);
    let holdback = holdback.stdout(std::process::Stdio::piped()).spawn().unwrap();
    let out = rig.stage.path("out");
    wait_until(|| out.join("agent.log").exists() && steps_in(&out).0.totals.file_changes > 0);
    rig.stage.write("signals/go", "");
    let ran = Ran::of(holdback.wait_with_output().unwrap().into());
    assert_eq!(ran.file_changes(), [("src/draft", Some(EntryKind::File)), ("src/draft", None)]);
    ran.assert_reason("no_change");
}
