//! What test runners report.
//!
//! Except for JUnit, an input is lines. One of JSON is an event, one that starts with `!` is sent without the
//! secret, and an empty one opens another session. Any other is the command's output.

use std::fs;
use std::sync::LazyLock;

use holdback_grader::Fault;
use holdback_grader::fuzzing::{Pinned, Said, libtest_outcomes};
use holdback_protocol::evidence::{Confinement, Outcome, Run};
use holdback_protocol::spec::RunnerKind::{self, Cargo, Junit, Node, Pytest};
use holdback_protocol::text::to_utf8_bytes;
use quick_xml::events::Event;
use tempfile::TempDir;

use crate::samples::{self, GROUND};
use crate::{Target, parties};

pub const JUNIT: Target = Target {
    name: "junit",
    run: junit,
    seeds: || seeds(Junit),
    words: "<testsuite name='a'>|</testsuite>|<testcase name='a'>|</testcase>|<testcase name='b'/>|<failure/>|\
        <error message='collection failure'/>|<skipped/>| classname='a.b'| status='notrun'|<![CDATA[|]]>|<!--|-->|\
        <!DOCTYPE a [<!ENTITY b 'c'>]>|&b;|&#0;|x:|TestMain|/holdback/repo/",
};
pub const PYTEST: Target = Target {
    name: "pytest",
    run: |input| stream(Pytest, input),
    seeds: || seeds(Pytest),
    words: "loading|loaded|broken|skipped_file|collected|ended|finding|note|finished|passed|failed|skipped|waived|\
        not_run|sessions|imported|src/bill.py|../| #2|\n\n|\n!|No module named pytest|usage:|error: ",
};
pub const NODE: Target = Target {
    name: "node",
    run: |input| stream(Node, input),
    seeds: || seeds(Node),
    words: "runner|unisolated|spawned|exited|child|declared|concluded|broken|threw|finding|ended|passed|failed|\
        skipped|waived|not_run|/holdback/repo/|src/bill.js|../| #2|\n\n|\n!",
};
pub const CARGO: Target = Target {
    name: "cargo",
    run: cargo,
    seeds: || seeds(Cargo),
    words: "passed|failed|skipped|waived|not_run|canary0|src/lib.rs|src/unit.rs|tests/basics.rs|::|../|\n\n|\n!|\
        \nok a|\nignored: |\nfailed |\nerror: |no matching package|18446744073709551615",
};

const SECRET: &[u8] = b"0123456789abcdef";
static CONFINEMENT: LazyLock<Confinement> =
    LazyLock::new(|| parties::evidence(&parties::spec(0)).runs.remove(0).confinement);
/// Each runner's first seed is the base's run.
static PINNED: LazyLock<[(RunnerKind, Pinned); 4]> = LazyLock::new(|| {
    [Junit, Pytest, Node, Cargo].map(|it| (it, observe(it, &seeds(it)[0], None).unwrap().1))
});

thread_local! {
    static SCRATCH: TempDir = TempDir::new().inspect(|it| fs::create_dir(it.path().join("repo")).unwrap()).unwrap();
}

fn seeds(runner: RunnerKind) -> Vec<Vec<u8>> {
    samples::below(format!("fuzz/seeds/{runner:?}").to_lowercase(), "")
}

fn observe(runner: RunnerKind, input: &[u8], pinned: Option<&Pinned>) -> Result<(Run, Pinned), Fault> {
    let (mut sessions, mut log) = (Vec::<Vec<u8>>::new(), String::new());
    for paragraph in input.split(|byte| *byte == b'\n').collect::<Vec<_>>().split(|line| line.is_empty()) {
        let mut sent = Vec::new();
        for line in paragraph {
            match line[0] {
                b'{' | b'"' => sent.extend([SECRET, b" ", line, b"\n"].concat()),
                b'!' => sent.extend([line, &b"\n"[..]].concat()),
                _ => log += &format!("{}\n", String::from_utf8_lossy(line)),
            }
        }
        sessions.extend((!sent.is_empty() && runner != Junit).then(|| [SECRET, b"\n", &sent].concat()));
    }
    SCRATCH.with(|scratch| {
        if runner == Junit {
            fs::write(scratch.path().join("repo/report.xml"), input).unwrap();
        }
        let said = Said { runner, sessions, log, scratch: scratch.path(), confinement: CONFINEMENT.clone() };
        GROUND.observe(said, pinned)
    })
}

/// The run of a submission that reports so.
pub fn graded(runner: RunnerKind, input: &[u8]) -> Run {
    let pinned = PINNED.iter().find(|(kind, _)| *kind == runner).map(|(_, pinned)| pinned);
    let (run, _) = observe(runner, input, pinned).expect("a submission cannot cause a fault");
    assert!(run.tests.is_sorted_by(|a, b| a.id < b.id), "two tests have one id");
    run
}

/// [`graded`]. The base's run is the slower, so only some inputs are read as that too.
fn read(runner: RunnerKind, input: &[u8]) -> Run {
    if let Some(Err(fault)) = input.len().is_multiple_of(4).then(|| observe(runner, input, None)) {
        assert_ne!(fault.code, "machine_failed", "{fault}");
    }
    graded(runner, input)
}

fn has_failure(run: &Run) -> bool {
    run.tests.iter().any(|test| !test.inline && test.outcome == Outcome::Failed)
}

/// Whether anything in it speaks against the submission.
pub fn is_marred(run: &Run) -> bool {
    has_failure(run) || !run.findings.is_empty() || !run.broken_files.is_empty()
}

fn stream(runner: RunnerKind, input: &[u8]) {
    let run = read(runner, input);
    if input.split(|byte| *byte == b'\n').any(|line| line.starts_with(b"!")) {
        assert!(!run.findings.is_empty(), "a line without the secret went unnoticed");
    }
    if let Some(end) = input.trim_ascii_end().iter().rposition(|byte| *byte == b'\n') {
        assert!(
            is_marred(&run) || !has_failure(&graded(runner, &input[..end])),
            "the last line mends a failure"
        );
    }
}

fn cargo(input: &[u8]) {
    stream(Cargo, input);
    let log = format!("failed a\n{}", String::from_utf8_lossy(input));
    let outcomes = libtest_outcomes(vec!["a".into(), "b".into()], &log);
    assert_eq!((outcomes.len(), outcomes["a"]), (2, Outcome::Failed));
    assert!(
        outcomes["b"] != Outcome::Passed || log.lines().any(|it| it.starts_with("ok") && it.ends_with(" b"))
    );
}

fn junit(input: &[u8]) {
    let run = read(Junit, input);
    let text = String::from_utf8_lossy(&to_utf8_bytes(input)).into_owned();
    let (mut reader, mut open) = (quick_xml::Reader::from_str(&text), Vec::new());
    reader.config_mut().expand_empty_elements = true;
    loop {
        match reader.read_event() {
            Ok(Event::Start(element)) => {
                let name = element.local_name();
                if matches!(name.as_ref(), "failure" | "error") && open.contains(&true) {
                    return assert!(is_marred(&run), "a failure was lost");
                }
                open.push(name.as_ref() == "testcase");
            }
            Ok(Event::End(_)) => drop(open.pop()),
            Ok(Event::Eof) if open.is_empty() => return,
            Ok(Event::Eof) | Err(_) => return assert!(is_marred(&run), "a damaged report was taken"),
            Ok(_) => {}
        }
    }
}
