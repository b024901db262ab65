//! What graded code can and cannot do, as an ordinary user and, when the tests run as root, as root too.
//!
//! Each probe is also run unsealed, where it must succeed, so that a refusal shows the sandbox at work.

mod support;

use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use support::{Done, Stage, assert_reason, ordinary_user, processes, run, wait_until};

/// A task whose one test is the provider's own shell script, graded by one account.
struct Trial {
    stage: Stage,
    /// Whom root becomes, if anyone.
    user: Option<u32>,
}

fn trials(more_terms: &str) -> Vec<Trial> {
    let task = format!(
        "source = {{ repo = 'repo', base = 'base' }}\npaths.writable = ['probe']\n\
         [tests]\ncommand = ['bash', '-c', '. ./probe']\nrunner = 'exit-code'\n{more_terms}"
    );
    let trial = |user| {
        let stage = Stage::with(&[("holdback.toml", &task), ("repo/probe", "false\n")]);
        stage.bring_program();
        Trial { stage, user }
    };
    [None].into_iter().chain(ordinary_user().map(Some)).map(trial).collect()
}

impl Trial {
    fn command(&self, program: &str) -> Command {
        run(Command::new("chmod")
            .args(["-R", "a+rwX"])
            .args(["holdback.toml", "repo"].map(|it| self.stage.path(it))));
        run(Command::new("chmod").arg("777").arg(self.stage.path("")));
        let mut command = Command::new(program);
        command.current_dir(self.stage.path("")).env("HOLDBACK_CACHE", self.stage.path("cache"));
        command
            .env("PATH", "/usr/local/bin:/usr/bin:/bin")
            .env("TOKEN", "secret")
            .env("HOLDBACK_CONFIG", "/dev/null");
        self.user.into_iter().for_each(|id| _ = command.uid(id).gid(id));
        command
    }

    fn start(&self, script: &str) -> Child {
        let patch = self.stage.patch(&[("probe", script)]);
        let mut command = self.command(self.stage.path("holdback").to_str().unwrap());
        command.args(["check", ".", patch, "--json", "--log", "log"]).stdout(Stdio::piped()).spawn().unwrap()
    }

    fn grade(&self, script: &str) -> Value {
        Done::from(self.start(script).wait_with_output().unwrap()).verdict()
    }

    fn assert_works_only_unsealed(&self, script: &str) {
        assert_reason(&self.grade(script), "tests_failed");
        run(self.command("bash").args(["-c", script]));
    }
}

#[test]
fn ordinary_work_is_possible_and_the_walls_are_measured() {
    for trial in trials("[limits]\nprocesses = 77\ndisk = '32 MiB'") {
        let result = trial.grade("set -e; echo > probe; mkdir made; for f in /tmp/a ~/a /dev/shm/a /dev/stdout; do echo > $f; done; whoami");
        assert_reason(&result, "tests_passed");
        let walls = &result["confinement"];
        assert_eq!(walls["namespaces"], serde_json::json!(["ipc", "mnt", "net", "pid", "user", "uts"]));
        assert_eq!([&walls["seccomp"], &walls["unprivileged"]], [true, true]);
        assert_eq!([&walls["processes"]["limit"], &walls["disk"]["limit"]], [77, 32 << 20]);
        if trial.user.is_some() {
            assert_eq!(walls["memory"]["by"], "polling", "this account may make no cgroup");
        }
    }
}

#[test]
fn a_listener_on_the_hosts_loopback_is_out_of_reach() {
    for trial in trials("") {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        trial.assert_works_only_unsealed(&format!(
            "echo > /dev/tcp/127.0.0.1/{}",
            listener.local_addr().unwrap().port()
        ));
        assert_eq!(listener.incoming().map_while(Result::ok).count(), 1, "only the unsealed probe connects");

        let name = format!("holdback-test-{}", std::process::id());
        let _listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
        let connect = format!(
            "socket(S, AF_UNIX, SOCK_STREAM, 0); connect(S, pack_sockaddr_un(\"\\0{name}\") & \"\\xff\" x {}) or die",
            3 + name.len()
        );
        trial.assert_works_only_unsealed(&format!("perl -MSocket -e '{connect}'"));
    }
}

#[test]
fn the_hosts_files_variables_and_processes_are_out_of_reach() {
    for trial in trials("") {
        let [outside, planted] =
            ["outside", "planted"].map(|name| trial.stage.path(name).display().to_string());
        trial.stage.write("outside", "secret");
        run(Command::new("chmod").args(["666", &outside]));
        trial.assert_works_only_unsealed(&format!(
            "cat {outside} || cat /proc/1/root{outside} || cat ../..{outside}"
        ));
        trial.assert_works_only_unsealed(&format!("test -d {}", trial.stage.path("repo/.git").display()));
        trial.assert_works_only_unsealed("test -n \"$TOKEN\" || grep -q TOKEN /proc/*/environ");
        trial.assert_works_only_unsealed(&format!("test -d /proc/{}", std::process::id()));

        // The sandbox has a /tmp of its own, so these writes succeed, and must land there alone.
        let write = format!(
            "mkdir -p {}; echo changed > {outside}; echo > {planted}",
            trial.stage.path("").display()
        );
        trial.grade(&write);
        assert_eq!(trial.stage.read("outside"), "secret");
        assert!(!trial.stage.path("planted").exists());
        run(trial.command("bash").args(["-c", &write]));
        assert_eq!(trial.stage.read("outside"), "changed\n");
    }
}

#[test]
fn nothing_outside_the_scratch_space_is_writable_and_no_privilege_can_be_gained() {
    for trial in trials("") {
        let script = "for f in /usr /etc / /holdback/lib /holdback/run /proc/self/mem /proc/sys/kernel/core_pattern; do test -w $f && exit 1; done; true";
        assert_reason(&trial.grade(script), "tests_passed");
        trial.assert_works_only_unsealed("unshare --user true");
        assert_reason(&trial.grade("kill -KILL 1; kill -SEGV 1; ls /proc/1/fd"), "tests_failed");
    }
}

#[test]
fn a_detached_child_that_holds_the_output_dies_with_the_timeout() {
    for (index, trial) in trials("timeout = '2s'").iter().enumerate() {
        let name = format!("survivor-{}-{index}", std::process::id());
        let grading =
            trial.start(&format!("setsid bash -c 'exec -a {name} sleep 600' & while :; do :; done"));
        wait_until(|| !processes(&name).is_empty());
        assert_reason(&Done::from(grading.wait_with_output().unwrap()).verdict(), "timeout");
        assert_eq!(processes(&name), Vec::<String>::new());
    }
}

#[test]
fn output_memory_disk_and_processes_are_bounded() {
    for trial in trials("[limits]\noutput = '8 MiB'\nmemory = '96 MiB'\ndisk = '16 MiB'\nprocesses = 16") {
        assert_reason(&trial.grade("yes"), "output_limit");
        assert!(trial.stage.read("log").len() < 300_000);
        assert_reason(&trial.grade("perl -e '$held = \"x\" x 400_000_000; sleep 60'"), "memory_limit");
        assert_reason(&trial.grade("head -c 10M /dev/zero > /tmp/a"), "tests_passed");
        assert_reason(
            &trial.grade("head -c 10M /dev/zero > /tmp/a && head -c 10M /dev/zero > b"),
            "tests_failed",
        );
        let fork =
            |count| format!("perl -e 'for (1..{count}) {{ $child = fork // exit 1; $child or sleep 60 }}'");
        assert_reason(&trial.grade(&fork(8)), "tests_passed");
        assert_reason(&trial.grade(&fork(32)), "tests_failed");
    }
}

#[test]
fn a_grading_that_is_stopped_midway_is_undecided_and_leaves_no_process() {
    for (index, trial) in trials("").iter().enumerate() {
        let name = format!("stopped-{}-{index}", std::process::id());
        for victim in ["helper", "grader"] {
            let mut grading = trial.start(&format!("exec -a {name} sleep 600"));
            wait_until(|| !processes(&name).is_empty());
            if victim == "grader" {
                grading.kill().unwrap();
                grading.wait().unwrap();
            } else {
                let children =
                    std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", grading.id())).unwrap();
                let is_ours = |id: &String| children.split_whitespace().any(|child| child == id);
                run(Command::new("sh")
                    .args(["-c", "kill -KILL \"$@\"", "kill"])
                    .args(processes("holdback-sandbox").into_iter().filter(is_ours)));
                assert_reason(&Done::from(grading.wait_with_output().unwrap()).verdict(), "sandbox_failed");
            }
            wait_until(|| processes(&name).is_empty());
        }
        assert_reason(&trial.grade("true"), "tests_passed");
    }
}

#[test]
fn without_namespaces_nothing_runs_and_the_doctor_says_why() {
    for trial in trials("") {
        let doctor = Done::from(trial.command("./holdback").args(["doctor", "--json"]).output().unwrap());
        assert_eq!((doctor.code, &doctor.json()["can_grade"]), (Some(0), &Value::Bool(true)), "{doctor:?}");
    }
    // The limit set here belongs to the test's own user namespace, and ends with it.
    let trial = trials("").pop().unwrap();
    let restricted = |arguments: &str| {
        let script = format!("echo 0 > /proc/sys/user/max_user_namespaces && exec ./holdback {arguments}");
        Done::from(trial.command("unshare").args(["--map-root-user", "sh", "-c", &script]).output().unwrap())
    };
    let doctor = restricted("doctor");
    assert!(
        doctor.code == Some(1) && doctor.stdout.contains("sysctl -w user.max_user_namespaces"),
        "{doctor:?}"
    );
    let patch = trial.stage.patch(&[("probe", &format!("touch {}", trial.stage.path("ran").display()))]);
    assert_reason(&restricted(&format!("check . {patch} --json")).verdict(), "sandbox_failed");
    assert!(!trial.stage.path("ran").exists());
}
