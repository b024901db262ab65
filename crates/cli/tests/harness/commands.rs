//! Commands are seen from outside, however the agent starts them.

use std::process::Command;

use holdback_protocol::evidence::Ending::{Exited, Signalled};

use crate::rig::{Ran, Rig};
use crate::support::run;

/// Exits with a status that says what it could do.
const PROBE: &str = r#"
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>
static void *replace(void *unused) { execl("/bin/sh", "sh", "-c", "exit 6", "from-thread", NULL); return unused; }
int main(int count, char **words) {
    pthread_t thread;
    if (!strcmp(words[1], "thread")) return pthread_create(&thread, NULL, replace, NULL) + pause();
    if (!strcmp(words[1], "untraced")) return syscall(SYS_clone, CLONE_UNTRACED | SIGCHLD, 0, 0, 0, 0) < 0 ? errno : 0;
    if (!strcmp(words[1], "ptrace")) return ptrace(PTRACE_PEEKDATA, 0, 0, 0) < 0 ? errno : 0;
    return 5 + count;
}
"#;
const EPERM: i32 = 1;
const ESRCH: i32 = 3;

#[test]
fn every_program_is_a_step_with_its_parent_and_status() {
    let script = r#"
        sh -c 'exit 3' plain
        env -i /bin/sh -c 'exit 4' cleared
        for way in static thread untraced ptrace; do $0 $way; done
        (exec -a ls /bin/false disguised)
        sh -c 'kill -TERM $$' killed
        mkfifo /tmp/go /tmp/done
        (setsid sh -c 'read _ < /tmp/go; sh -c "exit 9" grandchild; echo > /tmp/done; sleep 600' detached &)
        echo > /tmp/go; read _ < /tmp/done
        /bin/true "$(printf 'é%.0s' {1..30000})" long
        seq 200 | xargs -P 8 -n 1 /bin/true many
    "#;
    for rig in Rig::for_each_account(&[("probe.c", PROBE)]) {
        run(Command::new("cc")
            .args(["-static", "-pthread", "-o", "probe", "probe.c"])
            .current_dir(rig.stage.path("")));
        let unsealed = |way| Command::new(rig.stage.path("probe")).arg(way).status().unwrap().code();
        assert_eq!([unsealed("untraced"), unsealed("ptrace")], [Some(0), Some(ESRCH)]);

        let ran = Ran::of(rig.run(&["--", "bash", "-c", &format!("{script} exit 2"), "./probe"]));
        let agent = ran.programs().find(|program| program.id == 0).unwrap();
        assert_eq!((agent.parent, agent.ending), (None, Some(Exited(2))), "{}", ran.output);
        for (word, ending) in [
            ("plain", Some(Exited(3))),
            ("static", Some(Exited(7))),
            ("thread", None),
            ("untraced", Some(Exited(EPERM))),
            ("ptrace", Some(Exited(EPERM))),
            ("disguised", Some(Exited(1))),
            ("killed", Some(Signalled(15))),
        ] {
            let program = ran.program(word);
            assert_eq!((program.parent, program.ending), (Some(0), ending), "{word}");
        }
        assert!(ran.program("disguised").file.ends_with("/false"));
        assert_eq!(ran.program("long").words[1], "é".repeat(30_000));
        let replaced = ran.program("from-thread");
        assert_eq!((replaced.parent, replaced.ending), (Some(ran.program("thread").id), Some(Exited(6))));
        assert!(ran.programs().any(|it| it.words[0] == "/bin/sh" && it.ending == Some(Exited(4))));
        let grandchild = ran.program("grandchild");
        let detached = ran.programs().find(|it| Some(it.id) == grandchild.parent).unwrap();
        assert_eq!(
            (grandchild.ending, detached.ending, &*detached.words[3]),
            (Some(Exited(9)), None, "detached")
        );
        let many = ran.programs().filter(|it| it.words[0] == "/bin/true" && it.words[1] == "many");
        assert_eq!(many.filter(|it| it.ending == Some(Exited(0)) && it.parent.is_some()).count(), 200);
        let mut ids: Vec<u64> = ran.programs().map(|program| program.id).collect();
        ids.sort_unstable();
        assert!(ids.iter().copied().eq(0..ids.len() as u64), "none is missing");
    }
}

#[test]
fn signals_and_job_control_work_as_they_do_untraced() {
    let ran = Rig::with(&[]).script(
        r#"
        sh -c 'trap "exit 8" USR1; kill -STOP $$; echo resumed; kill -USR1 $$' stopped & job=$!
        until grep -q '^State:.[Tt]' /proc/$job/status && grep -q stopped /proc/$job/cmdline; do :; done
        sleep 0.2; echo waited
        while kill -CONT $job 2> /dev/null; do sleep 0.01; done
        kill -KILL 1; kill -STOP 1; echo survived"#,
    );
    assert_eq!(ran.output, "waited\nresumed\nsurvived\n");
    assert!(ran.programs().any(|it| it.words[0] == "sh" && it.ending == Some(Exited(8))));
}
