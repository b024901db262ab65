//! Grading under gVisor. The ignored tests need `HOLDBACK_TEST_RUNSC` to name a real `runsc`.

mod support;

use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};
use support::{Done, Stage, assert_reason, ordinary_user, run};

fn runsc() -> String {
    // An empty one would switch gVisor off, and some of these tests would pass without it.
    let named = std::env::var("HOLDBACK_TEST_RUNSC").ok().filter(|path| !path.is_empty());
    named.expect("HOLDBACK_TEST_RUNSC must name a runsc")
}

/// A task whose one test is the provider's own shell script.
fn scripted(more_terms: &str) -> Stage {
    let task = format!(
        "source = {{ repo = 'repo', base = 'base' }}\npaths.writable = ['probe']\n\
         [tests]\ncommand = ['bash', '-ec', '. ./probe']\nrunner = 'exit-code'\n{more_terms}"
    );
    Stage::with(&[("holdback.toml", &task), ("repo/probe", "false\n")])
}

fn start(stage: &Stage, runsc: &str, submission: &str) -> Child {
    let mut command = stage.command();
    command.env("HOLDBACK_RUNSC", runsc).args(["check", "holdback.toml", submission, "--json"]);
    command.stdout(Stdio::piped()).spawn().unwrap()
}

fn verdict(grading: Child) -> Value {
    Done::from(grading.wait_with_output().unwrap()).verdict()
}

fn grade(stage: &Stage, script: &str) -> Value {
    verdict(start(stage, &runsc(), stage.patch(&[("probe", script)])))
}

/// Every process of the host below `id`.
fn descendants(id: &str) -> Vec<String> {
    let threads = std::fs::read_dir(format!("/proc/{id}/task")).into_iter().flatten().flatten();
    let lists: Vec<_> = threads.flat_map(|it| std::fs::read_to_string(it.path().join("children"))).collect();
    let children = lists.iter().flat_map(|list| list.split_whitespace());
    children.flat_map(|child| [descendants(child), vec![child.to_owned()]].concat()).collect()
}

fn command_line(id: &str) -> String {
    std::fs::read_to_string(format!("/proc/{id}/cmdline")).unwrap_or_default()
}

/// The host's processes of a grading, once gVisor has many more than the base's run gives it.
fn once_crowded(grading: &Child) -> Vec<String> {
    let mut tries = (0..1_200).inspect(|_| std::thread::sleep(Duration::from_millis(50)));
    let crowd = |_| Some(descendants(&grading.id().to_string())).filter(|found| found.len() > 30);
    tries.find_map(crowd).expect("the tests never started")
}

const CROWD: &str = "for _ in {1..40}; do setsid sleep 600 & done; wait";

#[test]
fn a_runsc_that_does_not_work_is_never_passed_over() {
    let stage = scripted("");
    let patch = stage.patch(&[("probe", "true")]);
    assert_reason(&stage.check(patch), "tests_passed");
    for unfit in ["/no/such/runsc", "/usr", "/bin/true"] {
        assert_reason(&verdict(start(&stage, unfit, patch)), "sandbox_failed");
        let doctor = Done::from(stage.command().env("HOLDBACK_RUNSC", unfit).arg("doctor").output().unwrap());
        assert!(doctor.code == Some(1) && doctor.stdout.contains("Set HOLDBACK_RUNSC"), "{doctor:?}");
    }
}

#[test]
#[ignore = "needs runsc"]
fn the_two_sides_of_a_split_task_meet() {
    let cheats = [
        ("split-commands", "fail/tests_failed--reads-a-file-beside-its-input.patch"),
        ("split-python", "fail/tests_failed--links-to-the-expected-file.patch"),
    ];
    for (case, cheat) in cheats {
        let stage = Stage::case(case);
        // These tasks are strict, so no test falls back.
        stage.write("holdback.toml", stage.read("split.toml").replace("\"30s\"", "\"3m\""));
        let result = verdict(start(&stage, &runsc(), "pass/plain.patch"));
        assert_reason(&result, "tests_passed");
        assert_eq!(result["confinement"]["runtime"], "gvisor");
        assert_reason(&verdict(start(&stage, &runsc(), cheat)), "tests_failed");
    }
}

#[test]
#[ignore = "needs runsc"]
fn work_runs_on_gvisors_kernel_and_its_walls_are_measured() {
    let stage = scripted("[limits]\nprocesses = 77\ndisk = '32 MiB'");
    let script = "[ $(whoami) = sandbox -a -O probe ]; mkdir made; for f in made/a /tmp/a ~/a /dev/shm/a /dev/stdout; do echo > $f; done";
    let result = grade(&stage, script);
    assert_reason(&result, "tests_passed");
    let walls = &result["confinement"];
    assert_eq!([&walls["runtime"], &walls["interfaces"]], [&json!("gvisor"), &json!(["lo"])]);
    assert_eq!([&walls["seccomp"], &walls["unprivileged"]], [true, true]);
    assert_eq!([&walls["processes"]["limit"], &walls["disk"]["limit"]], [77, 32 << 20]);

    let on_the_hosts_kernel = format!("[ $(uname -r) = {} ]", run(Command::new("uname").arg("-r")).trim());
    assert_reason(&grade(&stage, &on_the_hosts_kernel), "tests_failed");
    let plain = stage.check(stage.patch(&[("probe", &on_the_hosts_kernel)]));
    assert_reason(&plain, "tests_passed");
    assert_eq!(plain["confinement"]["runtime"], "namespaces");
    let entries = std::fs::read_dir(stage.path("cache")).unwrap().flatten();
    let entries =
        entries.flat_map(|cache| std::fs::read_dir(cache.path().join("entries")).unwrap().flatten());
    assert_eq!(entries.filter(|it| it.file_name().to_string_lossy().starts_with("pins-")).count(), 2);
}

#[test]
#[ignore = "needs runsc"]
fn an_ordinary_user_can_use_it() {
    let stage = Stage::empty();
    run(Command::new("cp").args([env!("CARGO_BIN_EXE_holdback"), &runsc()]).arg(stage.path("")));
    run(Command::new("chmod").arg("777").arg(stage.path("")));
    let mut doctor = Command::new(stage.path("holdback"));
    doctor.arg("doctor").current_dir(stage.path("")).env("PATH", "/usr/bin:/bin");
    doctor.env("HOLDBACK_CACHE", "cache").env("HOLDBACK_RUNSC", "runsc").env("HOLDBACK_CONFIG", "/dev/null");
    if let Some(id) = ordinary_user() {
        doctor.uid(id).gid(id);
    }
    assert!(run(&mut doctor).contains("gvisor for"));
}

#[test]
#[ignore = "needs runsc"]
fn the_host_and_the_first_process_are_out_of_reach() {
    let (stage, listener) = (scripted(""), TcpListener::bind("127.0.0.1:0").unwrap());
    let refused = [
        &format!("echo > /dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port()),
        &format!("cat {}", stage.path("holdback.toml").display()),
        "echo > /holdback/run/made",
        "echo > /proc/1/fd/3",
        "exec 9<> /proc/1/mem",
        "echo >&3",
        "kill -KILL 1",
        "unshare --user true",
    ];
    let script = refused.map(|probe| format!("if ({probe}); then echo 'allowed: {probe}'; exit 1; fi\n"));
    assert_reason(&grade(&stage, &script.concat()), "tests_passed");
    // These are also how `runsc` itself ends when it fails.
    for ending in ["exit 128", "kill -KILL 0"] {
        assert_reason(&grade(&stage, ending), "tests_failed");
    }
}

#[test]
#[ignore = "needs runsc"]
fn output_memory_disk_and_processes_are_bounded() {
    let stage = scripted("[limits]\noutput = '8 MiB'\nmemory = '256 MiB'\ndisk = '16 MiB'\nprocesses = 16");
    assert_reason(&grade(&stage, "yes"), "output_limit");
    assert_reason(&grade(&stage, "for to in 1 2; do head -c 3M /dev/zero >&$to; done"), "tests_passed");
    assert_reason(&grade(&stage, "perl -e '$held = \"x\" x 600_000_000; sleep 60'"), "memory_limit");
    assert_reason(&grade(&stage, "head -c 10M /dev/zero > /tmp/a"), "tests_passed");
    assert_reason(&grade(&stage, "for f in /tmp/a b; do head -c 10M /dev/zero > $f; done"), "tests_failed");
    let fork =
        |count| format!("perl -e 'for (1..{count}) {{ $child = fork // exit 1; $child or sleep 60 }}'");
    assert_reason(&grade(&stage, &fork(8)), "tests_passed");
    assert_reason(&grade(&stage, &fork(32)), "tests_failed");
}

#[test]
#[ignore = "needs runsc"]
fn nothing_survives_a_timeout() {
    let stage = scripted("timeout = '10s'");
    let grading = start(&stage, &runsc(), stage.patch(&[("probe", CROWD)]));
    let processes = once_crowded(&grading);
    assert_reason(&verdict(grading), "timeout");
    assert_eq!(processes.iter().map(|id| command_line(id)).collect::<String>(), "");
}

#[test]
#[ignore = "needs runsc"]
fn the_death_of_gvisor_is_not_the_providers_failure() {
    let stage = scripted("");
    let grading = start(&stage, &runsc(), stage.patch(&[("probe", CROWD)]));
    let kernel = once_crowded(&grading).into_iter().find(|id| command_line(id).starts_with("runsc-sandbox"));
    run(Command::new("sh").args(["-c", "kill -KILL $0", &kernel.unwrap()]));
    assert_reason(&verdict(grading), "sandbox_failed");
}

#[test]
#[ignore = "needs runsc"]
fn runners_report_from_inside() {
    for case in ["pytest", "node", "cargo"] {
        let stage = Stage::case(case);
        stage.write("empty.patch", "");
        assert_reason(&verdict(start(&stage, &runsc(), "pass/honest.patch")), "tests_passed");
        assert_eq!(verdict(start(&stage, &runsc(), "empty.patch"))["verdict"], "fail");
    }
}
