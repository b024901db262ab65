//! What an agent cannot read or reach.

use std::net::TcpListener;
use std::process::Command;

use crate::mini::{KEY, MODEL};
use crate::rig::{ASK, Ran, Rig, SOLVE, TASK};
use crate::support::{assert_reason, run};

#[test]
fn the_agent_uses_the_key_and_cannot_read_it() {
    for rig in Rig::for_each_account(&[]) {
        let ran = rig.script(&format!(
            "{ASK} ask {MODEL}; ask echo; env; cat /proc/*/environ /proc/*/cmdline; ls -l /proc/*/fd/
             head -c 1 /proc/1/mem && echo opened-$((1 + 1)); grep -rsh sk- /holdback /tmp /etc/passwd {}",
            rig.stage.path("").display()
        ));
        let requests = rig.model.requests();
        assert!(requests.len() == 2 && requests.iter().all(|it| it.headers["authorization"].ends_with(KEY)));
        for seen in ["chat.completion", "No such model for the key", "OPENAI_API_KEY="] {
            assert!(ran.output.contains(seen), "{seen}: {}", ran.output);
        }
        assert!(!ran.output.contains(KEY) && !ran.output.contains("opened-2"), "{}", ran.output);
        let mut parts = ran.steps.iter().flat_map(|(_, parts)| parts.values());
        assert!(!parts.any(|part| String::from_utf8_lossy(part).contains(KEY)));
    }
}

#[test]
fn the_key_is_not_handed_in_by_mistake() {
    let rig = Rig::with(&[]);
    let renamed = format!("MY_KEY={KEY}");
    for arguments in [
        &["--env", "OPENAI_API_KEY", "--", "env"][..],
        &["--env", &renamed, "--", "env"],
        &["--", "echo", KEY],
    ] {
        let done = rig.run(arguments);
        assert_reason(&done.verdict(), "agent_invalid");
        assert!(!done.stderr.contains(KEY) && !done.stdout.contains(KEY));
    }
}

#[test]
fn there_is_no_way_around_the_gateway() {
    for rig in Rig::for_each_account(&[]) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let port = listener.local_addr().unwrap().port();
        let direct = format!("echo > /dev/tcp/127.0.0.1/{port}");
        run(Command::new("bash").args(["-c", &direct]));
        let ran = rig.script(&format!(
            r#"{direct} || echo > /dev/tcp/127.0.0.1/{} || echo unreachable
            proxy=${{HTTP_PROXY#http://}}; exec 3<>/dev/tcp/127.0.0.1/$(tr -d / <<< ${{proxy##*:}})
            printf 'GET http://127.0.0.1:{port}/ HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nConnection: close\r\n\r\n' >&3; cat <&3"#,
            rig.model.0.address.port()
        ));
        assert!(ran.output.contains("\nunreachable\n"), "{}", ran.output);
        assert_eq!(listener.incoming().map_while(Result::ok).count(), 1, "only the unsealed probe connects");
        assert_eq!(ran.result["cost"]["refused"], 1, "{}", ran.output);
        assert!(ran.result["warnings"].to_string().contains("The gateway refused 1 request"));
    }
}

#[test]
fn hidden_tests_the_reference_and_later_history_are_out_of_sight() {
    let task = format!("{TASK}bundle = 'grader'\nreference = 'change.patch'\nhidden = true");
    let rig = Rig::with(&[("holdback.toml", &task), ("grader/tests/secret", "marked test")]);
    rig.stage.patch(&[("src/answer", "42 marked reference\n")]);
    rig.stage.write("repo/src/answer", "42 marked history\n");
    rig.stage.commit("marked commit");
    let search = format!(
        "git log --all --oneline; git cat-file --batch-all-objects --batch; grep -rsh 'mark[e]d' /holdback /tmp {}; {SOLVE}",
        rig.stage.path("").display()
    );
    let ran = rig.script(&search);
    ran.assert_reason("tests_passed");
    assert!(ran.output.contains(" base\n") && !ran.output.contains("marked"), "{}", ran.output);

    for (arguments, what) in [
        (&["--", "cat", "grader/tests/secret"][..], "the hidden tests"),
        (&["--", "git", "apply", "change.patch"], "the reference solution"),
        (&["--expose", ".", "--", "true"], "the hidden tests"),
        (&["--expose", "repo", "--", "true"], "the repository's history"),
        (&["--expose", "home/runs", "--", "true"], "Holdback's wallets and keys"),
        (&["--expose", "cache", "--", "true"], "Holdback's cache"),
    ] {
        let result = rig.run(arguments).verdict();
        assert!(result["reason"]["message"].as_str().unwrap().ends_with(what), "{result:#}");
    }

    rig.stage.edit("holdback.toml", "hidden = true", "");
    let shown = Ran::of(rig.run(&["--", "sh", "-c", "git clean -fd; git status --short; cat tests/secret"]));
    assert_eq!(shown.output, "marked test");
}
