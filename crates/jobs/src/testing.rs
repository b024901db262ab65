//! A desk for unit tests. It runs no duty, its chain gives the answers that a test has queued, and its grader passes all
//! work.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use alloy::primitives::Address;
use alloy::providers::mock::Asserter;
use alloy::providers::{DynProvider, ProviderBuilder};
use alloy::signers::local::PrivateKeySigner;
use futures_util::future::BoxFuture;
use holdback_chain::Deployed;
use holdback_protocol::digest::Digest;
use holdback_protocol::escrow::Deployment;
use holdback_protocol::evidence::Evidence;
use holdback_protocol::spec::{Limits, Pins, Spec};
use holdback_store::{Blobs, Container, Store};
use serde_json::{from_value, json};
use tempfile::TempDir;

use crate::examiner::{Answer, Examiner, Question, files};
use crate::{Clock, Desk, Keys, Outbound, Parts, Policy};

pub(crate) const WORK: &[u8] = b"the work";

pub(crate) struct Fixture {
    pub desk: Arc<Desk>,
    pub chain: Asserter,
    pub folder: TempDir,
}

impl Fixture {
    pub async fn new() -> Self {
        let (folder, chain) = (TempDir::new().unwrap(), Asserter::new());
        let [court, arbiters, tickets, anchors] = [1, 2, 3, 4].map(Address::repeat_byte);
        let parts = Parts {
            store: Store::sqlite(&folder.path().join("rows")).await.unwrap(),
            blobs: blobs(&folder, 1),
            chain: DynProvider::new(ProviderBuilder::new().connect_mocked_client(chain.clone())),
            deployed: Deployed {
                version: 1,
                deployment: deployment(),
                court,
                arbiters,
                tickets,
                anchors,
                registries: None,
                tribunal: None,
                block: 1,
                confirmations: 1,
            },
            keys: Keys::new(PrivateKeySigner::random()),
            examiner: Arc::new(Passing),
            policy: Policy { outbound: Outbound::Anywhere, ..Policy::default() },
            clock: Clock::default(),
            scratch: folder.path().into(),
            name: "test".into(),
        };
        Self { desk: Desk::open(parts).await.unwrap(), chain, folder }
    }

    /// Stores a blob that the desk cannot decrypt.
    pub async fn put_damaged(&self, name: String) {
        blobs(&self.folder, 2).put(name, WORK).await.unwrap();
    }
}

fn blobs(folder: &TempDir, key: u8) -> Blobs {
    Blobs::new(Container::folder(&folder.path().join("blobs")).unwrap(), [key; 32])
}

struct Passing;

impl Examiner for Passing {
    fn ask<'a>(&'a self, folder: &'a Path, question: Question) -> BoxFuture<'a, Answer> {
        Box::pin(async move {
            match question {
                Question::Fetch { .. } => {
                    fs::write(folder.join(files::WORK), WORK).unwrap();
                    Answer::Written
                }
                Question::Grade(_) => Answer::Graded {
                    evidence: evidence().into(),
                    feedback: Default::default(),
                    signoff: None,
                },
                other => panic!("{other:?} has no script"),
            }
        })
    }
}

pub(crate) fn deployment() -> Deployment {
    let [escrow, token, treasury, judges, reserve] = [5, 6, 7, 8, 9].map(Address::repeat_byte);
    let (token_name, token_version) = ("USDC".into(), "2".into());
    Deployment { chain_id: 1, escrow, token, token_name, token_version, treasury, judges, reserve }
}

/// It pins one test, called `test`.
pub(crate) fn spec() -> Spec {
    let spec = json!({
        "version": 1,
        "title": "A task",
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

/// That [`WORK`] passes [`spec`].
fn evidence() -> Evidence {
    let evidence = json!({
        "version": 1,
        "spec": spec().digest(),
        "submission": Digest::of(WORK),
        "changes": [{"path": "src/a.py", "now": {"kind": "file", "content": Digest::of(WORK)}, "left_out": false}],
        "runs": [{
            "isolation": "shared",
            "confinement": {"runtime": "none", "namespaces": [], "interfaces": [], "seccomp": false, "unprivileged": false},
            "ending": {"exited": 0},
            "complete": true,
            "tests": [{"id": "test", "file": "test.py", "outcome": "passed"}],
            "broken_files": [],
            "findings": [],
        }],
    });
    from_value(evidence).unwrap()
}
