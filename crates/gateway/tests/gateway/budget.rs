//! The budget's guarantee, and halting.

use futures_util::future::join_all;
use holdback_gateway::{Config, Halt};
use serde_json::{Value, json};

use crate::answers::{Say, Tokens};
use crate::run::*;
use crate::server::{Reply, Seen, Server};

const CAPS: [&str; 4] =
    ["/max_tokens", "/max_completion_tokens", "/max_output_tokens", "/generationConfig/maxOutputTokens"];

fn cap(seen: &Seen) -> Option<u64> {
    CAPS.iter().find_map(|path| seen.json().pointer(path)?.as_u64())
}

/// Uses all that the request allows: a token for each byte, and the whole cap.
fn greedy(seen: &Seen) -> Reply {
    let tokens = Tokens { input: seen.body.len() as u64, output: cap(seen).unwrap(), ..Tokens::default() };
    Say { text: "Hello".into(), tool: None, tokens }.to(seen)
}

fn within(dollars: &str, upstream: &Server) -> Run {
    Run::start(Config { budget: Some(usd(dollars)), ..config(upstream) })
}

#[tokio::test]
async fn a_generous_budget_alters_nothing_and_lets_calls_run_side_by_side() {
    let gate = Gate::default();
    let upstream = Server::start({
        let gate = gate.clone();
        move |seen| {
            gate.wait();
            hello(seen)
        }
    });
    let run = within("1000", &upstream);
    let request = r#"{ "temperature": 1.0, "model": "gpt-5", "messages": ["\u00e9"] }"#;
    let open = async {
        until(|| upstream.seen().len() == 20).await;
        gate.open();
    };
    tokio::join!(join_all((0..20).map(|_| run.post(CHAT, request))), open);
    assert!(upstream.seen().iter().all(|seen| seen.body == request.as_bytes()));
    assert_eq!((run.bills().len(), run.gateway.halt()), (20, None));
}

#[tokio::test(flavor = "multi_thread")]
async fn many_calls_at_once_overshoot_by_one_prompt_at_most() {
    for dollars in ["0.02", "0.137", "0.5"] {
        let upstream = Server::start(greedy);
        let run = within(dollars, &upstream);
        let call = |at: usize| {
            let request = json!({"max_tokens": 600 + at * 7, "stream": at.is_multiple_of(2), "user": "x".repeat(at * 10)});
            run.post([CHAT, MESSAGES, CHAT][at % 3], chat(request))
        };
        let answers = join_all((0..100).map(call)).await;

        // The longest prompt has 1,200 bytes, at $1.25 a million, and 256 tokens of output cost $0.00256.
        let (budget, spent) = (usd(dollars), run.spent());
        assert!(spent <= budget + usd("0.0015") && budget <= spent + usd("0.003"), "{spent} of {budget}");
        let answered = answers.iter().filter(|(status, _)| *status == 200).count();
        assert_eq!(answers.iter().filter(|(status, _)| *status == 402).count(), 100 - answered);
        assert_eq!((run.bills().len(), upstream.seen().len()), (answered, answered));
        assert_eq!(run.gateway.halted().await, Halt::OverBudget);
    }
}

#[tokio::test]
async fn a_call_that_does_not_fit_has_its_cap_lowered_to_what_is_left() {
    let thinking = json!({"type": "enabled", "budget_tokens": 30_000});
    let cases: [(_, Value, _, u64); 6] = [
        (CHAT, chat(json!({})), "/max_completion_tokens", 4500),
        (CHAT, chat(json!({"max_tokens": 9000, "n": 3})), "/max_tokens", 1500),
        (RESPONSES, json!({"model": "gpt-5", "max_output_tokens": null}), "/max_output_tokens", 4500),
        (
            MESSAGES,
            chat(json!({"max_tokens": 64_000, "thinking": thinking})),
            "/thinking/budget_tokens",
            2250,
        ),
        (GENERATE, json!({}), "/generationConfig/maxOutputTokens", 5000),
        (
            GENERATE,
            json!({"generation_config": {"max_output_tokens": 9000}}),
            "/generation_config/max_output_tokens",
            5000,
        ),
    ];
    for (path, request, pointer, most) in cases {
        let upstream = Server::start(hello);
        assert_eq!(within("0.045", &upstream).post(path, &request).await.0, 200);
        let sent = upstream.seen()[0].json();
        let cap = sent.pointer(pointer).and_then(Value::as_u64).unwrap_or_default();
        assert!((most - 10..most).contains(&cap), "{sent}");
    }
}

#[tokio::test]
async fn no_cap_is_added_above_the_models_own() {
    let upstream = Server::start(hello);
    // This pays for 50,000 tokens, and the model writes 16,384 at most.
    within("0.5", &upstream).post(CHAT, chat(json!({"model": "gpt-4o"}))).await;
    assert_eq!(cap(&upstream.seen()[0]), None);
}

#[tokio::test]
async fn once_halted_nothing_goes_out() {
    let (upstream, host) = (Server::start(hello), Server::start(hello));
    let hosts = [host.address.to_string()].into();
    let run = Run::start(Config { budget: Some(usd("0.001")), hosts, ..config(&upstream) });
    let response = run.request(CHAT, chat(json!({}))).send().await.unwrap();
    assert_eq!(
        (response.status().as_u16(), &response.headers()["x-should-retry"]),
        (402, &"false".parse().unwrap())
    );
    assert!(response.text().await.unwrap().contains("$0.001 of the budget is left"));

    assert_eq!(run.post(CHAT, chat(json!({"max_tokens": 1}))).await.0, 402);
    for target in ["/openai/v1/models".to_owned(), host.url()] {
        assert!(run.raw(&format!("GET {target} HTTP/1.1"), "").await.starts_with("HTTP/1.1 402"));
    }
    assert_eq!((upstream.connections(), host.connections()), (0, 0));
    assert_eq!(run.refusals(), ["over_budget"]);
}

#[tokio::test]
async fn a_recorder_that_fails_halts_the_run() {
    let upstream = Server::start(hello);
    let run = Run::start(config(&upstream));
    *run.recorder.failure.lock().unwrap() = Some(Halt::TrajectoryFull);
    run.post(CHAT, chat(json!({}))).await;
    assert_eq!(run.gateway.halt(), Some(Halt::TrajectoryFull));
    assert_eq!((run.post(CHAT, chat(json!({}))).await.0, upstream.seen().len()), (403, 1));
}
