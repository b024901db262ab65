//! Waits for a task to change, for one answer or for a stream of them.

use std::time::Duration;

use alloy::primitives::{B256, keccak256};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use holdback_jobs::Changed;
use serde_json::{Value, json};
use tokio::sync::broadcast::Receiver;
use tokio::time::{Instant, timeout};

use super::artifacts;
use super::rpc::{Outcome, Replier};
use super::status::TaskState;
use super::task::{Reader, Task};

/// The caller then signs again: a smart account may have changed hands.
const LIFE: Duration = Duration::from_secs(3600);
/// A deposit, the clock and another process all change a task unannounced. Each look at an order asks the chain, so
/// the looks grow rarer.
const PAUSE_MIN: Duration = Duration::from_millis(500);
const PAUSE_MAX: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, PartialEq)]
pub enum Until {
    Ended,
    /// Or until it waits for its caller.
    Interrupted,
}

struct Follower {
    reader: Reader,
    task: Task,
    until: Until,
    changes: Receiver<Changed>,
    started: Instant,
    /// Digests of the artifacts that the caller has.
    sent: Vec<B256>,
}

impl Follower {
    fn new(reader: Reader, task: Task, until: Until) -> Self {
        Self {
            changes: reader.app.desk.changes(),
            reader,
            task,
            until,
            started: Instant::now(),
            sent: Vec::new(),
        }
    }

    /// False if there is nothing more to wait for.
    async fn advance(&mut self) -> Outcome<bool> {
        let (status, steps, job_id) = (self.task.status, self.task.steps(), self.task.job_id);
        if status.has_ended()
            || (self.until == Until::Interrupted && status.state == TaskState::InputRequired)
        {
            return Ok(false);
        }
        while self.started.elapsed() < LIFE {
            let change = async { while self.changes.recv().await.is_ok_and(|it| it.subject != job_id) {} };
            let pause = timeout((self.started.elapsed() / 20).clamp(PAUSE_MIN, PAUSE_MAX), change);
            if self.reader.app.stopping.run_until_cancelled(pause).await.is_none() {
                break;
            }
            self.task = self.reader.again(&self.task).await?;
            if (self.task.status, self.task.steps()) != (status, steps) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The status comes last, since a client stops reading at a terminal one.
    async fn updates(&mut self) -> Outcome<Option<Vec<Value>>> {
        let steps = self.task.steps();
        if !self.advance().await? {
            return Ok(None);
        }
        let mut updates = Vec::new();
        if self.task.steps() != steps || self.task.status.has_ended() {
            for artifact in artifacts::of(&self.reader, &self.task).await? {
                if self.is_news(&artifact) {
                    updates.push(self.task.artifact_update(artifact));
                }
            }
        }
        updates.push(self.task.status_update(&self.reader));
        Ok(Some(updates))
    }

    fn is_news(&mut self, artifact: &Value) -> bool {
        let digest = keccak256(artifact.to_string());
        let is_news = !self.sent.contains(&digest);
        self.sent.extend(is_news.then_some(digest));
        is_news
    }
}

/// The task once it has ended or waits for its caller, or as it is when the node cannot wait longer.
pub async fn outcome(reader: Reader, task: Task) -> Outcome<Value> {
    let mut follower = Follower::new(reader, task, Until::Interrupted);
    while follower.advance().await? {}
    follower.task.whole(&follower.reader).await
}

pub async fn stream(reader: Reader, task: Task, until: Until, replier: Replier) -> Outcome<Response> {
    let first = task.whole(&reader).await?;
    let mut follower = Follower::new(reader, task, until);
    for artifact in first["artifacts"].as_array().into_iter().flatten() {
        follower.is_news(artifact);
    }
    let batches = stream::unfold(Some(follower), |follower| async move {
        let mut follower = follower?;
        Some(match follower.updates().await.transpose()? {
            Ok(updates) => (updates.into_iter().map(Ok).collect::<Vec<_>>(), Some(follower)),
            Err(failure) => (vec![Err(failure)], None),
        })
    });
    let results = stream::iter([Ok(json!({ "task": first }))]).chain(batches.flat_map(stream::iter));
    let events = results.map(move |result| Event::default().json_data(replier.envelope(result)));
    // Python's httpx gives up after five silent seconds.
    Ok(Sse::new(events).keep_alive(KeepAlive::new().interval(Duration::from_secs(3))).into_response())
}
