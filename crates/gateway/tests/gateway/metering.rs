//! What each call is charged, also when its reply is odd, missing or unread.

use std::io::Write;

use holdback_gateway::{Config, price_table, remeter};
use holdback_protocol::trajectory::{Deed, Part, Usage, Usd};
use serde_json::{Value, json};

use crate::run::*;
use crate::server::{Reply, Server};

const OPENAI: Usage =
    Usage { input: 100, cached_input: 40, cache_write: 30, cache_write_long: 0, output: 20, reasoning: 7 };
const ANTHROPIC: Usage = Usage { cache_write: 20, cache_write_long: 10, ..OPENAI };
const GEMINI: Usage = Usage { cache_write: 0, ..OPENAI };

/// A stream of each API, capped at 500 tokens.
fn streams() -> [(String, Value, Usage); 5] {
    let content = json!({"contents": [], "generationConfig": {"maxOutputTokens": 500}});
    [
        (CHAT.into(), chat(json!({"stream": true, "max_tokens": 500})), OPENAI),
        (RESPONSES.into(), json!({"model": "gpt-5", "stream": true, "max_output_tokens": 500}), OPENAI),
        (
            MESSAGES.into(),
            chat(json!({"model": "claude-sonnet-4-6", "stream": true, "max_tokens": 500})),
            ANTHROPIC,
        ),
        (STREAM_GENERATE.into(), content.clone(), GEMINI),
        (format!("{STREAM_GENERATE}?alt=sse"), content, GEMINI),
    ]
}

async fn bill(path: &str, request: Value, reply: impl ToString) -> Bill {
    let reply = reply.to_string();
    let upstream = Server::start(move |_| Reply::whole(200, reply.clone()));
    let run = Run::start(config(&upstream));
    assert_eq!(run.post(path, request).await.0, 200);
    run.bills().remove(0)
}

#[tokio::test]
async fn a_call_costs_its_tokens_at_the_listed_rates() {
    let upstream = Server::start(hello);
    let run = Run::start(config(&upstream));
    run.post(MESSAGES, chat(json!({"model": "claude-sonnet-4-6", "max_tokens": 500}))).await;
    // 100 x 3 + 40 x 0.30 + 20 x 3.75 + 10 x 6 + 27 x 15
    assert_eq!(run.spent(), usd("0.000852"));
}

#[tokio::test]
async fn streams_are_metered_however_they_are_cut_into_pieces() {
    let upstream = Server::start(|seen| {
        let reply = hello(seen);
        let text = String::from_utf8(reply.pieces.flatten().collect()).unwrap().replace("\n\n", "\r\n\r\n");
        let pieces: Vec<_> = text.as_bytes().chunks(7).map(<[u8]>::to_vec).collect();
        Reply::pieces(&reply.headers[0].1, pieces)
    });
    let run = Run::start(config(&upstream));
    for (path, request, usage) in streams() {
        let (_, text) = run.post(&path, request).await;
        assert!(text.contains("you"), "{text}");
        let bill = run.bills().pop().unwrap();
        assert_eq!((bill.usage, bill.estimated), (usage, false), "{path}");
    }
}

#[tokio::test]
async fn a_stream_passes_as_it_comes_and_is_charged_though_the_agent_hangs_up() {
    for (path, request, usage) in streams() {
        let gate = Gate::default();
        let upstream = Server::start({
            let gate = gate.clone();
            move |seen| gate.holding(hello(seen))
        });
        let mut run = Run::start(config(&upstream));
        let mut response = run.request(&path, request).send().await.unwrap();
        assert!(response.chunk().await.unwrap().is_some());
        drop(response);
        run.serving.abort();
        (&mut run.serving).await.unwrap_err();
        gate.open();
        until(|| !run.deeds().is_empty()).await;
        assert_eq!(
            run.bills().iter().map(|it| (it.usage, it.estimated)).collect::<Vec<_>>(),
            [(usage, false)]
        );
    }
}

#[tokio::test]
async fn a_step_is_recorded_before_the_agent_has_the_last_event() {
    // The upstream never ends its body, so only the last event can set off the record.
    let upstream = Server::start(|seen| {
        let reply = hello(seen);
        let never = std::iter::repeat_with(|| Gate::default().wait()).map(|()| Vec::new());
        Reply { pieces: Box::new(reply.pieces.chain(never)), ..reply }
    });
    let run = Run::start(config(&upstream));
    for (at, (path, request, _)) in streams().into_iter().take(3).enumerate() {
        let (_, text) = run.post(&path, request).await;
        assert!(text.contains(["[DONE]", "response.completed", "message_stop"][at]), "{text}");
        assert_eq!(run.bills().len(), at + 1);
    }
}

#[tokio::test]
async fn usage_that_the_agent_did_not_ask_for_is_hidden_from_it() {
    let upstream = Server::start(hello);
    let run = Run::start(config(&upstream));
    let request = r#"{"stream":true,"model":"gpt-5","stream_options":{"z":1.50,"include_usage":false},"b":{"y":1, "x":2}}"#;
    let (_, text) = run.post(CHAT, request).await;
    assert!(!text.contains("prompt_tokens") && text.ends_with("data: [DONE]\n\n"), "{text}");
    assert_eq!(upstream.seen()[0].body, request.replace("false", "true").as_bytes());
    assert_eq!(run.bills()[0].usage, OPENAI);
}

#[tokio::test]
async fn a_stream_that_is_cut_off_is_charged_its_cap() {
    let upstream = Server::start(|seen| hello(seen).cut_after(2));
    let run = Run::start(config(&upstream));
    for (path, request, _) in streams() {
        let whole = async { run.request(&path, request).send().await?.text().await };
        assert!(whole.await.is_err(), "{path}");
        let Bill { usage, estimated, .. } = run.bills().pop().unwrap();
        assert!(estimated && usage.prompt() >= 130 && usage.completion() == 500, "{path} {usage:?}");
    }
}

#[tokio::test]
async fn settling_bounds_a_call_that_never_ends_and_the_next_try_is_served() {
    let upstream = Server::start(|seen| Gate::default().holding(hello(seen)));
    let mut run = Run::start(config(&upstream));
    drop(run.request(CHAT, chat(json!({"stream": true}))).send().await.unwrap());
    run.serving.abort();
    run.gateway.settle().await;
    assert!(run.bills()[0].estimated);
    assert_eq!(run.bills()[0].usage.completion(), 128_000);

    (run.port, run.serving) = serve(&run.gateway);
    assert_eq!(run.post(CHAT, chat(json!({}))).await.0, 200);
}

#[tokio::test]
async fn a_reply_without_sound_usage_is_charged_a_bound() {
    let request = chat(json!({"max_tokens": 50, "n": 3, "user": "x".repeat(3000)}));
    for reply in [
        "",
        "not JSON",
        r#"{"choices": []}"#,
        r#"{"usage": {"prompt_tokens": 0, "completion_tokens": 0}}"#,
        r#"{"usage": {"prompt_tokens": -5, "completion_tokens": "9"}}"#,
        r#"{"usage": {"prompt_tokens": 3000}}"#,
        r#"{"usage": {"prompt_tokens": 900, "completion_tokens": 90, "completion_tokens": 1}}"#,
        r#"{"usage": {"prompt_tokens": 900, "completion_tokens": 90}, "usage": {"prompt_tokens": 1, "completion_tokens": 1}}"#,
    ] {
        let Bill { usage, estimated, .. } = bill(CHAT, request.clone(), reply).await;
        assert!(estimated && usage.prompt() >= 3000 && usage.completion() == 150, "{reply} {usage:?}");
    }
    let follows = json!({"model": "gpt-5", "previous_response_id": "resp_1"});
    assert_eq!(bill(RESPONSES, follows, "{}").await.usage.prompt(), 272_000);
}

#[tokio::test]
async fn each_api_is_read_as_it_counts() {
    let plain = |input, output| Usage { input, output, ..Usage::default() };
    let writes = json!({"cache_write_tokens": 30, "cache_write_tokens_details": {"ttl_12h_tokens": 10}});
    let rounds =
        json!([{"input_tokens": 900, "output_tokens": 90}, {"input_tokens": 10, "output_tokens": 5}]);
    for (path, usage, expected) in [
        ("/openai/v1/embeddings", json!({"prompt_tokens": 8, "total_tokens": 8}), plain(8, 0)),
        ("/openai/v1/completions", json!({"prompt_tokens": 8, "completion_tokens": 2}), plain(8, 2)),
        (
            CHAT,
            json!({"prompt_tokens": 8, "completion_tokens": 2, "total_tokens": 50}),
            Usage { reasoning: 40, ..plain(8, 2) },
        ),
        (
            CHAT,
            json!({"prompt_tokens": 8, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 99}}),
            Usage { cached_input: 8, ..plain(0, 2) },
        ),
        (
            RESPONSES,
            json!({"input_tokens": 50, "output_tokens": 2, "input_tokens_details": writes}),
            Usage { cache_write: 20, cache_write_long: 10, ..plain(20, 2) },
        ),
        (MESSAGES, json!({"input_tokens": 10, "output_tokens": 5, "iterations": rounds}), plain(910, 95)),
    ] {
        let bill = bill(path, chat(json!({})), json!({"usage": usage})).await;
        assert_eq!((bill.usage, bill.estimated), (expected, false), "{usage}");
    }
}

#[tokio::test]
async fn a_model_goes_by_its_own_price_or_a_dearer_one() {
    for (asked, answered, expected) in [
        ("gpt-5-2025-08-07", "", Some("gpt-5")),
        ("openai/GPT-5", "", Some("gpt-5")),
        ("gpt-5-pro-2025-10-06", "", Some("gpt-5-pro")),
        ("gpt-4o-2024-05-13", "", Some("gpt-4o-2024-05-13")),
        ("openai/gpt-4o-2024-05-13", "", Some("gpt-4o-2024-05-13")),
        ("anthropic/claude-sonnet-4.5", "", Some("claude-sonnet-4-5")),
        ("claude-haiku-4-5-20251001", "", Some("claude-haiku-4-5")),
        ("models/gemini-3.5-flash", "", Some("gemini-3.5-flash")),
        ("gpt-5-ultra", "", None),
        ("ft:gpt-5:mine", "", None),
        ("reseller/gpt-5", "", None),
        ("gpt-5-pro", "gpt-5-nano", Some("gpt-5-pro")),
        ("gpt-5-nano", "gpt-5-pro-2025-10-06", Some("gpt-5-pro")),
        ("my-alias", "gpt-5-nano", None),
        ("gpt-5", "deployment-7", Some("gpt-5")),
    ] {
        let reply = json!({"model": answered, "usage": {"prompt_tokens": 8, "completion_tokens": 2}});
        assert_eq!(
            bill(CHAT, chat(json!({"model": asked})), reply).await.priced_as.as_deref(),
            expected,
            "{asked}"
        );
    }
}

#[tokio::test]
async fn a_dearer_tier_needs_its_own_price() {
    let reply = json!({"service_tier": "priority", "usage": {"prompt_tokens": 8, "completion_tokens": 2}});
    assert_eq!(bill(CHAT, chat(json!({})), &reply).await.priced_as, None);

    let upstream = Server::start(move |_| Reply::json(reply.clone()));
    let prices = price_table(Some(br#"models."gpt-5@priority" = { input = 2.5, output = 20 }"#)).unwrap();
    let run = Run::start(Config { prices, ..config(&upstream) });
    for tier in ["priority", "auto"] {
        run.post(CHAT, chat(json!({"model": "gpt-5-2025-08-07", "service_tier": tier}))).await;
        assert_eq!(run.bills().pop().unwrap().priced_as.as_deref(), Some("gpt-5@priority"));
    }
}

#[tokio::test]
async fn a_refusal_is_free_and_a_lost_answer_is_not() {
    let upstream = Server::start(|seen| Reply::whole(seen.json()["seed"].as_u64().unwrap() as u16, "{}"));
    let run = Run::start(config(&upstream));
    for status in [400, 404, 429, 500, 529, 504] {
        assert_eq!(run.post(CHAT, chat(json!({"seed": status}))).await, (status, "{}".into()));
        assert_eq!(run.spent() > Usd::ZERO, status == 504);
    }
    assert_eq!(upstream.connections(), 1);
}

#[tokio::test]
async fn a_compressed_reply_is_read_or_charged_a_bound() {
    let upstream = Server::start(|seen| {
        let mut packed = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        packed.write_all(&hello(seen).pieces.flatten().collect::<Vec<_>>()).unwrap();
        Reply::whole(200, packed.finish().unwrap())
            .with("content-encoding", seen.json()["user"].as_str().unwrap())
    });
    let run = Run::start(config(&upstream));
    assert!(run.post(CHAT, chat(json!({"user": "gzip"}))).await.1.contains("Hello to you"));
    assert_eq!(run.post(CHAT, chat(json!({"user": "br"}))).await.0, 502);
    assert_eq!((run.bills()[0].usage, run.bills()[1].estimated), (OPENAI, true));
}

#[tokio::test]
async fn counting_tokens_and_listing_models_are_free_calls() {
    let upstream = Server::start(|_| Reply::json(json!({})));
    let run = Run::start(config(&upstream));
    for line in [
        "GET /openai/v1/models",
        "POST /openai/v1/responses/input_tokens",
        "POST /anthropic/v1/messages/count_tokens?beta=true",
        "GET /gemini/v1beta/models/gemini-3.5-flash",
        "POST /gemini/v1beta/models/gemini-3.5-flash:countTokens",
    ] {
        assert!(run.raw(&format!("{line} HTTP/1.1"), "{}").await.starts_with("HTTP/1.1 200"), "{line}");
        assert!(matches!(run.deeds().pop(), Some(Deed::Call { status: 200, complete: true, .. })));
    }
}

#[tokio::test]
async fn a_step_that_differs_from_its_record_does_not_remeter() {
    let upstream = Server::start(hello);
    let run = Run::start(config(&upstream));
    run.post(CHAT, chat(json!({}))).await;
    let (deed, mut parts) = run.steps().remove(0);
    for (field, value) in
        [("/usage/output", json!(19)), ("/priced_as", json!("gpt-5-nano")), ("/estimated", json!(true))]
    {
        let mut changed = json!(deed);
        *changed["model"].pointer_mut(field).unwrap() = value;
        assert!(!remeter(&serde_json::from_value(changed).unwrap(), &parts, &run.prices), "{field}");
    }
    parts.remove(&Part::Response);
    assert!(!remeter(&deed, &parts, &run.prices));
}

fn events(events: &[Value]) -> String {
    events.iter().map(|event| format!("data: {event}\n\n")).collect()
}

#[tokio::test]
async fn output_that_no_count_covers_is_charged_its_bound() {
    let (usage, going) =
        (json!({"prompt_tokens": 9, "completion_tokens": 1}), json!({"delta": {"content": "x"}}));
    let (ended, asked) =
        (json!({"index": 0, "finish_reason": "stop"}), json!({"stream": true, "max_tokens": 500}));
    for (more, reply) in [
        (
            json!({"max_tokens": 500}),
            json!({"choices": [ended], "usage": {"prompt_tokens": 9, "completion_tokens": 0}}).to_string(),
        ),
        (asked.clone(), events(&[json!({"usage": usage}), json!({"choices": [going]})]) + "data: [DONE]\n\n"),
        (asked.clone(), events(&[json!({"choices": [{"finish_reason": ""}], "usage": usage})])),
        (asked, events(&[json!({"choices": [going]}), json!({"error": {"message": "down"}})])),
        (
            json!({"stream": true, "max_tokens": 250, "n": 2}),
            events(&[json!({"choices": [ended], "usage": usage})]),
        ),
    ] {
        let bill = bill(CHAT, chat(more), &reply).await;
        assert_eq!((bill.estimated, bill.usage.completion()), (true, 500), "{reply}");
    }
}

#[tokio::test]
async fn an_error_before_any_output_costs_a_prompt_and_an_image_less_than_a_context() {
    let failed =
        events(&[json!({"type": "response.failed", "response": {"error": {"code": "rate_limit_exceeded"}}})]);
    let image = json!({"type": "input_image", "image_url": "data:image/png;base64,AAAA"});
    let request = json!({"model": "gpt-5", "stream": true, "input": [{"role": "user", "content": [image]}]});
    let Bill { estimated, usage, .. } = bill(RESPONSES, request, failed).await;
    assert!(estimated && usage.completion() == 0 && (50_000..51_000).contains(&usage.prompt()), "{usage:?}");
}

#[tokio::test]
async fn a_fast_tier_that_is_answered_as_priority_keeps_its_price() {
    let reply = json!({"service_tier": "priority", "usage": {"prompt_tokens": 9, "completion_tokens": 1}});
    let upstream = Server::start(move |_| Reply::json(reply.clone()));
    let prices = price_table(Some(b"models.'gpt-5@fast' = { input = 2, output = 20 }")).unwrap();
    let run = Run::start(Config { prices, ..config(&upstream) });
    run.post(CHAT, chat(json!({"model": "gpt-5", "service_tier": "fast"}))).await;
    assert_eq!(run.spent(), usd("0.000038"));
}
