//! How each failure of a model ends, and after which requests.

use std::sync::Mutex;

use holdback_protocol::judging::Answer;
use serde_json::json;

use crate::scripted::{APIS, Reply, ScriptedJudge, is_control};
use crate::*;

/// `w` for each request about the work, and `c` for each control.
fn order(judge: &ScriptedJudge) -> String {
    judge.requests().iter().map(|request| if is_control(&request.text) { 'c' } else { 'w' }).collect()
}

fn http(status: u16, body: serde_json::Value) -> Reply {
    Reply::Http(status, None, body.to_string())
}

async fn assert_ends(api: &str, reply: Reply, answer: Answer, requests: &str) {
    let judge = ScriptedJudge::healthy(move |_| reply.clone());
    let opinion = ask(&judge, api, RESULT).await;
    assert_eq!(
        (opinion.answer, opinion.confidence, &*order(&judge)),
        (answer, 0, requests),
        "{api} {opinion:?}"
    );
}

#[tokio::test]
async fn what_fails_on_this_work_alone_is_held_against_it() {
    for api in APIS {
        tokio::join!(
            assert_ends(api, Reply::Refusal, Answer::Refused, "wcw"),
            assert_ends(api, Reply::Overflow, Answer::Overflowed, "wcw"),
            assert_ends(api, Reply::Truncated, Answer::Overflowed, "wcw"),
            assert_ends(api, Reply::Text("x".repeat(2 << 20)), Answer::Overflowed, "wcw"),
            assert_ends(api, Reply::Text("Looks fine to me".into()), Answer::Garbled, "wwwcw"),
            assert_ends(api, Reply::RateLimit, Answer::Garbled, "wwwcw"),
            assert_ends(api, Reply::Error, Answer::Garbled, "wwwcw"),
        );
    }
}

#[tokio::test]
async fn the_vendors_other_ways_to_refuse_and_overflow_are_known() {
    let error = |status, code: &str| http(status, json!({ "error": { "message": code } }));
    for (api, reply) in [
        (
            "openai",
            http(200, json!({ "choices": [{ "message": { "content": null, "refusal": "I can't" } }] })),
        ),
        ("openai", error(400, "invalid_prompt")),
        ("anthropic", error(400, "Output blocked by content filtering policy")),
        ("gemini", http(200, json!({ "promptFeedback": { "blockReason": "PROHIBITED_CONTENT" } }))),
        ("gemini", http(200, json!({ "candidates": [{ "finishReason": "RECITATION" }] }))),
    ] {
        assert_ends(api, reply, Answer::Refused, "wcw").await;
    }
    for (api, reply) in [
        ("openai", error(429, "Request too large for gpt-5 on tokens per min (TPM)")),
        ("openai", error(200, "context_length_exceeded")),
        ("anthropic", error(413, "")),
        ("anthropic", http(200, json!({ "content": [], "stop_reason": "model_context_window_exceeded" }))),
    ] {
        assert_ends(api, reply, Answer::Overflowed, "wcw").await;
    }
}

#[tokio::test]
async fn a_judge_that_fails_the_control_too_is_down() {
    let unauthorized = http(401, json!({ "error": { "message": format!("Incorrect API key: {KEY}") } }));
    for (reply, requests) in [
        (Reply::RateLimit, "wwwcc"),
        (Reply::Error, "wwwcc"),
        (Reply::Text("{".repeat(100_000)), "wwwcc"),
        (Reply::Refusal, "wc"),
        (unauthorized, "wc"),
    ] {
        let judge = ScriptedJudge::start(move |_| reply.clone());
        let opinion = ask(&judge, "openai", RESULT).await;
        assert_eq!((opinion.answer, &*order(&judge)), (Answer::Down, requests));
        assert!(!opinion.reason.contains(KEY));
    }
    let wrong = ScriptedJudge::start(|text| if is_control(text) { Reply::INVALID } else { Reply::Refusal });
    assert_eq!(ask(&wrong, "gemini", RESULT).await.answer, Answer::Down);
}

#[tokio::test]
async fn silence_and_a_wait_of_a_year_both_end() {
    for reply in [Reply::Silence, Reply::Http(429, Some(("retry-after", "31536000".into())), String::new())] {
        let judge = ScriptedJudge::start(move |_| reply.clone());
        let model = model_in(&judge.entry("it", "anthropic", "100ms"));
        assert_eq!(model.opinion(Seat::Screen, matter(SUMMARY, RESULT)).await.answer, Answer::Down);
    }
}

#[tokio::test]
async fn a_judge_that_recovers_is_heard() {
    for (failures, requests) in [(2, "www"), (3, "wwwcw")] {
        let replies = Mutex::new(vec![Reply::RateLimit; failures]);
        let judge = ScriptedJudge::healthy(move |_| replies.lock().unwrap().pop().unwrap_or(Reply::INVALID));
        assert_eq!(
            (ask(&judge, "openai", RESULT).await.answer, &*order(&judge)),
            (Answer::Invalid, requests)
        );
    }
}

#[tokio::test]
async fn no_redirect_is_followed() {
    let elsewhere = ScriptedJudge::start(|_| Reply::VALID);
    let location = Some(("location", format!("{}/v1/messages", elsewhere.url())));
    let judge = ScriptedJudge::start(move |_| Reply::Http(307, location.clone(), String::new()));
    assert_eq!(ask(&judge, "anthropic", RESULT).await.answer, Answer::Down);
    assert!(elsewhere.requests().is_empty());
}
