//! A provider that writes its trajectory and its evidence by hand, and signs a pass that no grader gave.

use std::path::PathBuf;

use alloy::primitives::B256;
use holdback_client::{Attested, Client};
use holdback_harness::{Trail, files};
use holdback_protocol::digest::Digest;
use holdback_protocol::evidence::{Ending, Evidence};
use holdback_protocol::receipt::{IssuerKey, SigningKey};
use holdback_protocol::trajectory::*;
use holdback_protocol::verdict::{Decision, ReasonCode};
use serde_json::{from_value, json};

use super::Court;

/// The trajectory says that this was called. Nothing ever is.
pub const URL: &str = "http://127.0.0.1:9/answers";

pub struct Forgery {
    pub work: Vec<u8>,
    pub evidence: Evidence,
    pub extract: Extract,
    pub key: TrajectoryKey,
    pub body: PathBuf,
}

/// What a forgery says beside its pass.
#[derive(Clone, Copy, PartialEq)]
pub enum Story {
    Consistent,
    OtherPatch,
    OtherChanges,
    Underpriced,
}

impl Forgery {
    /// Vouches for `script` as the answer.
    pub async fn new(court: &Court, provider: &Client, id: B256, script: &str, story: Story) -> Self {
        let (job, spec) = (provider.job(id).await.unwrap(), provider.spec(id).await.unwrap());
        let work = court.world.stage.read(court.answer("forged.patch", script)).into_bytes();
        let content = Digest::of(if story == Story::OtherChanges { b"" } else { script.as_bytes() });
        let tests = spec.pins.required.iter().map(|id| json!({ "id": id, "file": "", "outcome": "passed" }));
        let evidence: Evidence = from_value(json!({
            "version": 1, "spec": spec.digest(), "submission": Digest::of(&work), "patch_problem": null,
            "changes": [{ "path": "answer", "now": { "kind": "file", "content": content }, "left_out": false }],
            "runs": [{
                "isolation": "shared", "ending": { "exited": 0 }, "complete": true,
                "tests": tests.collect::<Vec<_>>(), "broken_files": [], "findings": [],
                // Another sandbox than the arbiter's would be a doubt in a verifier's favour.
                "confinement": {
                    "runtime": "another", "namespaces": [], "interfaces": [], "seccomp": true, "unprivileged": true,
                },
            }],
        }))
        .unwrap();

        let (folder, recorder) =
            (court.world.stage.path(&format!("runs/{id}")), SigningKey::from_bytes(&[6; 32]));
        let prices = holdback_gateway::price_table(None).unwrap();
        let opening =
            Opening { task: spec.digest(), job: Some(provider.binding(&job)), prices, budget: None, time: 0 };
        let trail = Trail::create(&folder, opening, &spec.run.calls).unwrap();
        let call =
            Deed::Call { method: "POST".into(), host: "127.0.0.1:9".into(), status: 200, complete: true };
        trail.record(call, [(Part::Url, URL.into())].into()).unwrap();
        if story == Story::Underpriced {
            let (api, model, usage) = (Api::OpenaiChat, "any".into(), Usage::default());
            let free = Deed::Model { api, model, priced_as: None, status: 200, usage, estimated: false };
            let reply = json!({ "model": "any", "usage": { "prompt_tokens": 900, "completion_tokens": 90 } });
            let parts = [(Part::Request, json!({ "model": "any" })), (Part::Response, reply)];
            trail.record(free, parts.map(|(part, json)| (part, json.to_string().into())).into()).unwrap();
        }
        let (stop, made) =
            (Stop::Ended(Ending::Exited(0)), if story == Story::OtherPatch { b"" } else { &work[..] });
        trail.record(Deed::Stopped { stop }, [(Part::Patch, made.into())].into()).unwrap();
        let summary = trail.end(Closing {
            stop,
            submission: evidence.submission,
            evidence: Some(evidence.digest()),
            verdict: Some((Decision::Pass, ReasonCode::TestsPassed)),
            runtime: Digest::of(b"by hand"),
            recorder: IssuerKey::of(&recorder),
        });
        let extract = trail.seal(summary.unwrap(), &recorder, Attestation::Software).unwrap();
        Self { work, evidence, extract, key: trail.key().clone(), body: folder.join(files::BODY) }
    }

    pub fn attested(&self) -> Attested<'_> {
        Attested { evidence: &self.evidence, extract: &self.extract, key: &self.key, body: &self.body }
    }
}
