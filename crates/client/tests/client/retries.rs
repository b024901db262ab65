//! Lost answers, busy nodes, pages and broken streams.

use std::collections::BTreeSet;
use std::time::Duration;

use alloy::primitives::B256;
use futures_util::TryStreamExt;
use holdback_client::{EventFilter, JobView, ProblemKind};
use holdback_protocol::digest::Digest;
use holdback_protocol::receipt::Signature;
use serde_json::json;

use crate::scripted::{Scripted, answer, problem};

#[tokio::test]
async fn an_upload_is_repeated_whole_under_one_key_with_fresh_signatures() {
    let node = Scripted::start().await;
    let (file, package) = (tempfile::NamedTempFile::new().unwrap(), b"package".repeat(50_000));
    std::fs::write(&file, &package).unwrap();
    let task = answer(
        "202 Accepted",
        json!({ "id": B256::ZERO, "state": "pinning", "problems": [], "warnings": [] }),
    );
    node.will_answer([
        String::new(),
        problem("429 Too Many Requests\r\nretry-after: 0", "rate_limited"),
        answer("502 Bad Gateway", "<html>"),
        task[..task.len() - 5].into(),
        task,
    ]);
    // In a task of its own, which needs the client's futures to be `Send`.
    let client = node.client.clone();
    tokio::spawn(async move { client.post_task(file.path()).await }).await.unwrap().unwrap();

    let heard = node.heard();
    let key = heard[0].header("idempotency-key");
    assert_eq!(heard.iter().map(|request| request.credentials().nonce).collect::<BTreeSet<_>>().len(), 5);
    for request in &heard {
        let credentials = request.credentials();
        assert!(!key.is_empty() && request.header("idempotency-key") == key && request.body == package);
        assert_eq!(credentials.body, Digest::of(&package).0);
        let signed = credentials.request(node.verifier.address(), "POST", &request.target, key);
        let hash = node.client.deployment().signing_hash(&signed);
        assert!(matches!(
            Signature::by(node.client.address(), hash, credentials.signature),
            Signature::Key(_)
        ));
    }
}

#[tokio::test]
async fn a_refusal_a_redirect_or_a_wait_beyond_patience_is_not_repeated() {
    let node = Scripted::start().await;
    let client = node.client.with_patience(Duration::from_secs(5));
    node.will_answer([
        problem("409 Conflict", "too_early"),
        problem("503 Service Unavailable\r\nretry-after: 18446744073709551615", "busy"),
        answer("307 Temporary Redirect\r\nlocation: /elsewhere", ""),
    ]);
    for expected in [
        (Some(ProblemKind::Conflict), "too_early"),
        (Some(ProblemKind::Unavailable), "busy"),
        (None, "node_unreachable"),
    ] {
        let error = client.refund(B256::ZERO).await.unwrap_err();
        assert_eq!(((error.kind(), error.code()), node.heard().len()), (expected, 1));
    }
}

#[tokio::test]
async fn a_list_goes_through_its_pages() {
    let node = Scripted::start().await;
    let pages = [(node.job(1), json!("a&b")), (node.job(2), json!(null))];
    node.will_answer(
        pages.iter().map(|(job, next)| answer("200 OK", json!({ "items": [job], "next": next }))),
    );
    let ids: Vec<_> =
        node.client.jobs(JobView::Open, None).map_ok(|job| json!(job.id)).try_collect().await.unwrap();
    assert_eq!(ids, pages.map(|(job, _)| job["id"].clone()));
    assert_eq!(node.heard()[1].target, "/v1/jobs?view=open&limit=200&after=a%26b");
}

#[tokio::test]
async fn events_resume_after_a_break_and_come_once() {
    let node = Scripted::start().await;
    let event = |id: u64| {
        format!(
            "id: {id}\r\ndata: {}\r\n\r\n",
            json!({ "id": id, "kind": "new kind", "subject": B256::ZERO, "time": 0 })
        )
    };
    node.will_answer([
        answer("200 OK", format!(": keep-alive\n\n{}{}", event(3), &event(5)[..30])),
        String::new(),
        answer("200 OK", event(3) + &event(5) + &event(9)),
    ]);
    let mut events = node.client.events(EventFilter { follow: true, ..EventFilter::default() });
    for id in [3, 5, 9] {
        assert_eq!(events.next().await.unwrap().unwrap().id, id);
    }
    assert_eq!(node.heard()[2].target, "/v1/events?follow=true&after=3");
}
