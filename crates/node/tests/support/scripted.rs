//! A grader that runs nothing: work that starts with `pass` passes its one test. It can be down.
//! A package that is JSON gives the task's terms for its run.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use futures_util::future::BoxFuture;
use holdback_api::{Feedback, Finding};
use holdback_jobs::examination::{Replay, Trial};
use holdback_jobs::examiner::{Answer, Examiner, Question, files};
use holdback_protocol::digest::Digest;
use holdback_protocol::evidence::Evidence;
use holdback_protocol::spec::{Limits, Pins, Spec};
use holdback_protocol::verdict::ReasonCode;
use serde_json::{from_value, json};

#[derive(Default)]
pub struct Scripted {
    pub is_down: AtomicBool,
    pub gradings_refused: AtomicUsize,
    pub gradings: AtomicUsize,
    pub replays: AtomicUsize,
    pub checks_wait: AtomicBool,
    pub replays_hang: AtomicBool,
}

impl Examiner for Scripted {
    fn ask<'a>(&'a self, folder: &'a Path, question: Question) -> BoxFuture<'a, Answer> {
        Box::pin(async move {
            let work = || fs::read(folder.join(files::WORK)).unwrap();
            let run = serde_json::from_slice(&fs::read(folder.join(files::PACKAGE)).unwrap());
            let spec = Spec { run: run.unwrap_or_default(), ..spec() };
            match question {
                Question::Pin(_) => {
                    fs::write(folder.join(files::BASE), "the base").unwrap();
                    Answer::Pinned { spec: Box::new(spec), warnings: Vec::new() }
                }
                Question::Grade(_) | Question::Check(_) if self.is_down.load(SeqCst) => {
                    self.gradings_refused.fetch_add(1, SeqCst);
                    let (code, message) = ("sandbox_failed".into(), "a secret of the tests".into());
                    Answer::Problems(vec![Finding { code, message, mend: String::new() }])
                }
                Question::Grade(_) => {
                    self.gradings.fetch_add(1, SeqCst);
                    let evidence = evidence(&spec, &work(), work().starts_with(b"pass")).into();
                    Answer::Graded { evidence, feedback: Feedback::default(), signoff: None }
                }
                Question::Check(_) => {
                    self.gradings.fetch_add(1, SeqCst);
                    while self.checks_wait.load(SeqCst) {
                        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
                    }
                    let evidence = evidence(&spec, &work(), work().starts_with(b"pass")).into();
                    Answer::Checked { spec: spec.into(), evidence, feedback: Feedback::default() }
                }
                Question::Inspect(_) => Answer::Inspected(Some(evidence(&spec, &work(), false).changes)),
                Question::Replay(_) if self.replays_hang.load(SeqCst) => std::future::pending().await,
                Question::Replay(_) => {
                    self.replays.fetch_add(1, SeqCst);
                    let replays = [false, false, work().starts_with(b"flaky")].map(replay).into();
                    Answer::Replayed(Trial { replays, ..Trial::default() })
                }
                Question::Deliver { .. } => {
                    fs::write(folder.join(files::PATCH), work()).unwrap();
                    fs::write(folder.join(files::LEFT_OUT), "").unwrap();
                    Answer::Written
                }
                Question::Survey(_) | Question::Work(_) => panic!("no agent runs here"),
                Question::Read | Question::Weigh(_) => panic!("nothing here is a document"),
                Question::Fetch { .. } => panic!("nothing here is pushed"),
            }
        })
    }
}

fn spec() -> Spec {
    let spec = json!({
        "version": 1,
        "title": "Scripted",
        "base": {"commit": "c".repeat(40), "tree": "d".repeat(40)},
        "paths": {"writable": ["src/**"], "protected": []},
        "bundle": null,
        "tests": {
            "command": ["pytest"], "env": {}, "timeout_seconds": 60, "runner": "pytest", "report": [], "files": [],
            "allow": [], "hidden": false, "split": null,
        },
        "limits": Limits::default(),
        "environment": {"digest": Digest::of(b"tools"), "is_image": false, "tools": {}, "setup": null},
        "pins": Pins { required: ["test".into()].into(), ..Pins::default() },
    });
    from_value(spec).unwrap()
}

fn replay(passed: bool) -> Replay {
    let reason = if passed { ReasonCode::TestsPassed } else { ReasonCode::TestsFailed };
    Replay { passed, reason, message: String::new(), failures: Vec::new(), guards: Vec::new() }
}

pub fn evidence(spec: &Spec, work: &[u8], passes: bool) -> Evidence {
    let (outcome, code) = if passes { ("passed", 0) } else { ("failed", 1) };
    let evidence = json!({
        "version": 1,
        "spec": spec.digest(),
        "submission": Digest::of(work),
        "changes": [{"path": "src/a.py", "now": {"kind": "file", "content": Digest::of(work)}, "left_out": false}],
        "runs": [{
            "isolation": "shared",
            "confinement": {"runtime": "none", "namespaces": [], "interfaces": [], "seccomp": false, "unprivileged": false},
            "ending": {"exited": code},
            "complete": true,
            "tests": [{"id": "test", "file": "test.py", "outcome": outcome}],
            "broken_files": [],
            "findings": [],
        }],
    });
    from_value(evidence).unwrap()
}
