//! Keys go to their upstream, and nowhere else.

use holdback_gateway::{Access, Credential};
use serde_json::json;

use crate::run::*;
use crate::server::{Reply, Server};

#[tokio::test]
async fn the_real_key_replaces_the_agents() {
    let upstream = Server::start(hello);
    let run = Run::start(config(&upstream));
    let bearer = format!("Bearer {KEY}");
    for (path, header, value) in
        [(CHAT, "authorization", &*bearer), (MESSAGES, "x-api-key", KEY), (GENERATE, "x-goog-api-key", KEY)]
    {
        let request = run.request(&format!("{path}?key=own&%24fields=own"), chat(json!({})));
        let names = ["authorization", "x-api-key", "x-goog-api-key", "api-key", "cookie", "openai-project"];
        names.iter().fold(request, |request, name| request.header(*name, "own")).send().await.unwrap();
        let seen = upstream.seen().pop().unwrap();
        assert_eq!(seen.headers[header], value);
        assert!(!seen.path.contains("own") && seen.headers.values().all(|value| value != "own"), "{seen:?}");
    }
}

#[tokio::test]
async fn an_echoed_key_is_masked_even_across_pieces() {
    let upstream = Server::start(|seen| {
        let echo = format!("data: {{\"error\": \"{KEY} {}\"}}\n\n", KEY.replace('/', "\\/"));
        let reply = Reply::pieces("text/event-stream", echo.into_bytes().into_iter().map(|byte| [byte]));
        Reply { status: seen.json()["seed"].as_u64().unwrap() as u16, ..reply }.with("x-echo", KEY)
    });
    let run = Run::start(config(&upstream));
    for (status, stream) in [(400, false), (200, false), (200, true)] {
        let response =
            run.request(CHAT, chat(json!({"seed": status, "stream": stream}))).send().await.unwrap();
        let mask = "*".repeat(KEY.len());
        assert_eq!(response.headers()["x-echo"], mask);
        assert_eq!(response.text().await.unwrap(), format!("data: {{\"error\": \"{mask} {mask}*\"}}\n\n"));
    }
    assert_eq!(run.steps().len(), 3);
}

#[tokio::test]
async fn no_part_of_a_refused_key_comes_back() {
    let upstream = Server::start(|_| Reply::whole(401, format!("Incorrect key: {}...", &KEY[..20])));
    let run = Run::start(config(&upstream));
    let (status, text) = run.post(CHAT, chat(json!({}))).await;
    assert!(status == 401 && text.contains("Check OPENAI_API_KEY") && !text.contains(&KEY[..8]), "{text}");
    assert!(run.steps()[0].1.values().all(|part| !String::from_utf8_lossy(part).contains(&KEY[..8])));
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let elsewhere = Server::start(hello);
    let location = elsewhere.url();
    let upstream = Server::start(move |_| Reply::whole(307, "").with("location", &location));
    let run = Run::start(config(&upstream));
    assert_eq!(run.post(MESSAGES, chat(json!({}))).await.0, 502);
    assert_eq!((elsewhere.connections(), run.spent()), (0, usd("0")));
}

#[test]
fn access_comes_from_the_clients_own_variables_and_prints_no_secret() {
    let read = |variables: &[(&str, &str)]| {
        Access::from_variables(|name| variables.iter().find(|it| it.0 == name).map(|it| it.1.to_owned()))
    };
    let mut access = read(&[
        ("OPENAI_API_KEY", " secret-1\r\n"),
        ("ANTHROPIC_API_KEY", ""),
        ("ANTHROPIC_AUTH_TOKEN", "secret-2"),
        ("GEMINI_API_BASE", "http://127.0.0.1:1/secret-3/v1beta/"),
    ])
    .unwrap();
    let expected = json!({
        "openai": {"url": "https://api.openai.com/v1", "key": "secret-1"},
        "anthropic": {"url": "https://api.anthropic.com/", "key": "Bearer secret-2"},
        "gemini": {"url": "http://127.0.0.1:1/secret-3", "key": null},
    });
    assert_eq!(access, serde_json::from_value(expected).unwrap());
    access.rpc_url = Some("http://secret@127.0.0.1:1/secret".parse().unwrap());
    access.credentials.push(Credential { host: "a.test".into(), header: "a".into(), value: "secret".into() });
    assert!(!format!("{access:?}").contains("secret"));

    assert_eq!(read(&[]).unwrap(), Access::default());
    assert_eq!(
        read(&[("OPENAI_BASE_URL", "localhost:8000")]).unwrap_err().problem,
        "OPENAI_BASE_URL is not an HTTP URL"
    );
}
