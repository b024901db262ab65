//! Requests that never reach the upstream, and like ones that do.

use holdback_gateway::Access;
use serde_json::{Value, json};

use crate::run::*;
use crate::server::Server;

fn saying(content: Value) -> Value {
    json!({"messages": [{"role": "user", "content": [content]}]})
}

#[tokio::test]
async fn what_reaches_out_or_cannot_be_metered_is_refused_in_the_apis_own_shape() {
    let upstream = Server::start(hello);
    let run = Run::start(config(&upstream));
    let url = upstream.url();
    let ways_out = [
        (CHAT, json!({"web_search_options": {}})),
        (CHAT, json!({"model": "gpt-4o-search-preview"})),
        (CHAT, saying(json!({"type": "image_url", "image_url": {"url": url}}))),
        (RESPONSES, json!({"tools": [{"type": "mcp", "server_url": url}]})),
        (RESPONSES, json!({"Tools": [{"type": "code_interpreter"}]})),
        (RESPONSES, json!({"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]})),
        (RESPONSES, json!({"tools": [{"type": "namespace", "tools": [{"type": "web_search"}]}]})),
        (RESPONSES, json!({"input": [{"type": "additional_tools", "tools": [{"type": "web_search"}]}]})),
        (RESPONSES, json!({"input": [{"content": [{"type": "input_file", "file_url": url}]}]})),
        (RESPONSES, json!({"prompt": {"id": "pmpt_1"}})),
        (MESSAGES, json!({"mcp_servers": [{"url": url}]})),
        (MESSAGES, json!({"tools": [{"type": "web_fetch_20250910"}]})),
        (MESSAGES, saying(json!({"type": "document", "source": {"type": "url", "url": url}}))),
        ("/anthropic/v1/messages/count_tokens", saying(json!({"source": {"type": "url", "url": url}}))),
        (GENERATE, json!({"tools": {"url_context": {}}})),
        (GENERATE, json!({"contents": [{"parts": [{"file_data": {"file_uri": url}}]}]})),
        (GENERATE, json!({"cachedContent": "cachedContents/1"})),
    ];
    let unmetered = [
        ("/openai/v1/files", json!({})),
        ("/openai/v1/batches", json!({})),
        ("/openai/v1/images/generations", json!({})),
        ("/openai/v1/audio/speech", json!({})),
        ("/anthropic/v1/messages/batches", json!({})),
        ("/gemini/v1beta/cachedContents", json!({})),
        ("/gemini/v1beta/openai/chat/completions", json!({})),
        ("/gemini/v1beta/models/gemini-3.5-flash:batchGenerateContent", json!({})),
        (RESPONSES, json!({"background": true})),
        (CHAT, json!({"modalities": ["text", "audio"]})),
        (MESSAGES, json!({"fallbacks": "default"})),
        (GENERATE, json!({"generation_config": {"responseModalities": ["IMAGE"]}})),
    ];
    let dear = [
        (CHAT, json!({"service_tier": "priority"})),
        (MESSAGES, json!({"speed": "fast"})),
        (GENERATE, json!({"serviceTier": "PRIORITY"})),
    ];
    let malformed = [
        (CHAT, json!({"Model": "o1-pro"})),
        (CHAT, json!({"max_token\u{17f}": 9})),
        (CHAT, json!({"n": "100"})),
        (CHAT, json!({"max_tokens": -1})),
        (CHAT, json!({"stream": 1})),
        (CHAT, json!({"model": null})),
        (GENERATE, json!({"generationConfig": {"maxOutputTokens": 1}, "generation_config": {}})),
    ];
    for (code, cases) in [
        ("way_out", &ways_out[..]),
        ("unmetered", &unmetered),
        ("unpriced_tier", &dear),
        ("malformed", &malformed),
    ] {
        for (path, more) in cases {
            let (status, text) = run.post(path, chat(more.clone())).await;
            assert_eq!(
                run.deeds().pop(),
                Some(holdback_protocol::trajectory::Deed::Refused { code: code.into() }),
                "{more}"
            );
            let answer: Value = serde_json::from_str(&text).unwrap();
            assert!(answer["error"]["message"].as_str().unwrap().starts_with("Holdback gateway: "));
            match path.split('/').nth(1) {
                Some("openai") => assert_eq!(answer["error"]["code"], code),
                Some("anthropic") => assert_eq!(answer["type"], "error"),
                _ => assert_eq!(answer["error"]["code"], status),
            }
        }
    }
    assert_eq!(upstream.connections(), 0);
}

#[tokio::test]
async fn the_agents_own_tools_and_data_pass_whatever_they_are_called() {
    let upstream = Server::start(hello);
    let run = Run::start(config(&upstream));
    let data = json!({"file_id": "1", "image_url": "a.png", "tools": ["saw"], "source": {"url": "a"}});
    let schema = json!({"type": "object", "properties": data});
    for (path, more) in [
        (
            CHAT,
            json!({"tools": [{"type": "function", "function": {"name": "web_search", "parameters": schema}}]}),
        ),
        (
            CHAT,
            json!({"response_format": {"json_schema": {"schema": schema}}, "service_tier": "flex", "audio": null}),
        ),
        (CHAT, saying(json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}))),
        (
            RESPONSES,
            json!({"background": false, "text": {"format": {"schema": schema}}, "tools": [{"type": "apply_patch"}]}),
        ),
        (
            MESSAGES,
            json!({"tools": [{"name": "a", "input_schema": schema}, {"type": "bash_20250124"}], "mcp_servers": []}),
        ),
        (MESSAGES, saying(json!({"type": "tool_use", "input": data}))),
        (MESSAGES, saying(json!({"type": "image", "source": {"type": "base64", "data": "AAAA"}}))),
        (GENERATE, json!({"tools": [{"functionDeclarations": [{"parameters": schema}]}]})),
        (
            GENERATE,
            json!({"contents": [{"parts": [{"functionCall": {"args": data}}, {"functionResponse": {"response": data}}]}]}),
        ),
    ] {
        let (status, text) = run.post(path, chat(more)).await;
        assert_eq!(status, 200, "{text}");
    }
}

#[tokio::test]
async fn a_request_with_two_readings_is_refused() {
    let upstream = Server::start(hello);
    let run = Run::start(config(&upstream));
    let (post, plain) = (format!("POST {CHAT} HTTP/1.1"), r#"{"model": "gpt-5"}"#);
    for (head, body, status) in [
        (post.clone(), r#"{"model": "gpt-5-nano", "m\u006fdel": "o1-pro"}"#, 400),
        (post.clone(), r#"{"model": "gpt-5", "tools": [{"type": "mcp", "type": "function"}]}"#, 400),
        (post.clone(), r#"{"model": "gpt-5-nano"} {"model": "o1-pro"}"#, 400),
        (post.clone(), &"[".repeat(10_000), 400),
        (format!("{post}\r\ncontent-encoding: gzip"), plain, 415),
        ("GET /openai/v1/models/../files HTTP/1.1".into(), "", 400),
        ("GET /openai/v1/models/.. HTTP/1.1".into(), "", 400),
        ("GET /openai/v1/models/%2e%2e%2ffiles HTTP/1.1".into(), "", 400),
        ("GET /openai/v1/models/a\\..\\..\\files HTTP/1.1".into(), "", 400),
        ("POST /openai/v1//chat/completions HTTP/1.1".into(), plain, 400),
        ("TRACE /openai/v1/models HTTP/1.1".into(), "", 403),
        ("GET /openai/v1/realtime HTTP/1.1\r\nupgrade: websocket".into(), "", 403),
        ("GET /elsewhere HTTP/1.1".into(), "", 404),
    ] {
        let answer = run.raw(&head, body).await;
        assert!(answer.starts_with(&format!("HTTP/1.1 {status}")), "{head} {answer}");
    }
    assert_eq!((upstream.connections(), run.refusals().len()), (0, 13));
}

#[tokio::test]
async fn an_api_with_no_upstream_says_what_to_set() {
    let upstream = Server::start(hello);
    let run = Run::start(holdback_gateway::Config { access: Access::default(), ..config(&upstream) });
    assert!(run.post(MESSAGES, chat(json!({}))).await.1.contains("Set ANTHROPIC_API_KEY"));
    assert!(!run.gateway.env(run.port, "ca.pem".as_ref()).contains_key("ANTHROPIC_API_KEY"));
}
