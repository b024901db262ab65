//! A worker: it answers a node's questions on a machine that has no wallet, database or blobs, and signs its evidence.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use alloy::primitives::{Address, B512};
use ed25519_dalek::{Signer, SigningKey};
use holdback_api::Feedback;
use holdback_protocol::evidence::Evidence;
use holdback_queue::{Link, Worker, WorkerKey};
use serde::{Deserialize, Serialize};

use super::subprocess::ANSWER;
use super::{Answer, Examiner, Question, files, machine_failed};
use crate::stored;

pub(super) const QUESTION: &str = "question.json";
pub(super) const SENT: &[&str] = &[QUESTION, files::PACKAGE, files::WORK];
pub(super) const RETURNED: &[&str] = &[ANSWER, files::BASE];

/// A worker's word that it saw this evidence. It is kept with the verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signoff {
    pub worker: WorkerKey,
    signature: B512,
}

impl Signoff {
    pub(crate) fn covers(&self, verifier: Address, evidence: &Evidence) -> bool {
        self.worker.signed(&statement(verifier, evidence), &self.signature[..])
    }
}

fn statement(verifier: Address, evidence: &Evidence) -> Vec<u8> {
    format!("holdback graded v1 {verifier:x} {}", evidence.digest_as_graded()).into_bytes()
}

#[derive(Serialize, Deserialize)]
pub(super) struct WorkersAnswer {
    answer: Answer,
    signoff: Option<Signoff>,
}

impl WorkersAnswer {
    pub fn signed(answer: Answer, key: &SigningKey, verifier: Address) -> Self {
        let sign = |evidence| key.sign(&statement(verifier, evidence)).to_bytes().into();
        let signoff =
            evidence_in(&answer).map(|it| Signoff { worker: WorkerKey::of(key), signature: sign(it) });
        Self { answer, signoff }
    }

    pub fn vouched_by(
        self,
        worker: WorkerKey,
        verifier: Address,
        question: &Question,
    ) -> Result<Answer, &'static str> {
        let Self { answer, signoff } = self;
        if let Some(evidence) = evidence_in(&answer) {
            if !signoff.is_some_and(|it| it.worker == worker && it.covers(verifier, evidence)) {
                return Err("it has not signed its evidence");
            } else if evidence.digest() != evidence.digest_as_graded() {
                return Err("its evidence holds what only the node may add");
            }
        }
        match (question, answer) {
            (Question::Grade(_), Answer::Graded { evidence, feedback, .. }) => {
                // Only the evidence is signed, and held against another worker's.
                let feedback = Feedback { left_out: evidence.left_out(), ..feedback };
                Ok(Answer::Graded { evidence, feedback, signoff })
            }
            (Question::Pin(_), answer @ Answer::Pinned { .. })
            | (Question::Check(_), answer @ Answer::Checked { .. })
            | (Question::Inspect(_), answer @ Answer::Inspected(_))
            | (Question::Replay(_), answer @ Answer::Replayed(_))
            | (_, answer @ Answer::Problems(_)) => Ok(answer),
            _ => Err("it answers another question"),
        }
    }
}

fn evidence_in(answer: &Answer) -> Option<&Evidence> {
    match answer {
        Answer::Graded { evidence, .. } | Answer::Checked { evidence, .. } => Some(evidence),
        _ => None,
    }
}

/// Puts the questions of the link's verifier to `examiner`, one at a time, until `stop` is ready.
pub async fn grade_for_nodes(
    link: Link,
    key: SigningKey,
    scratch: PathBuf,
    examiner: &dyn Examiner,
    stop: impl Future<Output = ()>,
) {
    let verifier = link.verifier();
    let answer = async |folder: &Path| {
        let question: Question =
            stored::decode(fs::read(folder.join(QUESTION))?).map_err(io::Error::other)?;
        let answer = match question.is_for_workers() {
            true => examiner.ask(folder, question).await,
            false => Answer::Problems(vec![machine_failed("A worker takes no such question")]),
        };
        let problem = if let Answer::Problems(problems) = &answer { problems.first() } else { None };
        tracing::info!(problem = problem.map(|it| it.code.as_str()), "answered");
        fs::write(folder.join(ANSWER), stored::encode(&WorkersAnswer::signed(answer, &key, verifier)))
    };
    Worker::new(link, key.clone(), scratch, SENT, RETURNED).serve(answer, stop).await;
}
