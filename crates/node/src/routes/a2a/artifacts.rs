//! A task's artifacts: the newest receipt, and the work that was paid for. The desk decides who may have each.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use holdback_api::{Job, Work};
use holdback_jobs::{DenialKind, DeskError};
use holdback_protocol::document::Format;
use holdback_protocol::escrow::State;
use serde_json::{Value, json};

use super::rpc::Outcome;
use super::task::{Reader, Subject, Task};

pub async fn of(reader: &Reader, task: &Task) -> Outcome<Vec<Value>> {
    let (desk, is_order) = (&reader.app.desk, matches!(task.subject, Subject::Order(_)));
    let Some(job) = task.job() else { return Ok(Vec::new()) };
    let mut artifacts = Vec::new();
    if matches!(job.state, State::Passed | State::Challenged | State::Paid) {
        let _turn = reader.app.deliveries.acquire().await;
        let read =
            if is_order { desk.ordered_work(task.id).await } else { desk.work(reader.account, job.id).await };
        artifacts.extend(unless_denied(read)?.map(|it| work(job, &it)));
    }
    let read = if is_order {
        desk.ordered_receipt(task.id).await
    } else {
        desk.receipt(reader.account, job.id, None).await
    };
    artifacts.extend(unless_denied(read)?.map(|it| receipt(&it)));
    Ok(artifacts)
}

fn unless_denied<T>(read: Result<T, DeskError>) -> Outcome<Option<T>> {
    match read {
        Err(DeskError::Denied(denial)) if !matches!(denial.kind, DenialKind::Busy) => Ok(None),
        read => Ok(Some(read?)),
    }
}

fn work(job: &Job, work: &Work) -> Value {
    let mut parts = vec![file("graded.patch", "text/x-diff", &work.patch)];
    if !work.left_out.is_empty() {
        parts.push(file("left-out.patch", "text/x-diff", &work.left_out));
    }
    if let Some(terms) = job.task.as_ref().and_then(|task| task.documents.as_ref())
        && let Ok(Some(result)) = holdback_grader::result_in(terms, &work.patch)
    {
        parts.push(match terms.result {
            Format::Json => file("result.json", "application/json", result.as_bytes()),
            _ => file("result.txt", "text/plain", result.as_bytes()),
        });
    }
    let description = "What the provider wrote, which is untrusted. No test ran on a left-out.patch";
    json!({ "artifactId": "work", "name": "The work", "description": description, "parts": parts })
}

fn receipt(envelope: &str) -> Value {
    let parts = [file("receipt.json", "application/json", envelope.as_bytes())];
    json!({ "artifactId": "receipt", "name": "The receipt", "description": "For `holdback verify`", "parts": parts })
}

fn file(name: &str, media_type: &str, content: &[u8]) -> Value {
    json!({ "filename": name, "mediaType": media_type, "raw": BASE64_STANDARD.encode(content) })
}
