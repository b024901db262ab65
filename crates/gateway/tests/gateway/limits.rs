//! What is too large is refused, and the gateway serves on.

use serde_json::json;
use tokio::net::TcpStream;

use crate::run::*;
use crate::server::Server;

#[tokio::test]
async fn bodies_and_heads_are_bounded() {
    let upstream = Server::start(hello);
    let run = Run::start(config(&upstream));
    assert_eq!(run.post(CHAT, " ".repeat((32 << 20) + 1)).await.0, 413);
    let (status, text) = run.post(CHAT, format!("[{}0]", "0,".repeat(500_000))).await;
    assert!(status == 400 && text.contains("more than 500000 values"), "{text}");
    let head = format!("GET /openai/v1/models HTTP/1.1\r\na: {}", "a".repeat(200 << 10));
    run.raw(&head, "").await;
    assert_eq!(upstream.connections(), 0);
    assert_eq!(run.post(CHAT, chat(json!({}))).await.0, 200);
}

#[tokio::test]
async fn a_connection_beyond_the_limit_waits_for_a_place() {
    let upstream = Server::start(hello);
    let run = Run::start(config(&upstream));
    let mut idle = Vec::new();
    for _ in 0..256 {
        idle.push(TcpStream::connect(("127.0.0.1", run.port)).await.unwrap());
    }
    let mut call = Box::pin(run.post(CHAT, chat(json!({}))));
    assert!(tokio::time::timeout(std::time::Duration::from_millis(200), &mut call).await.is_err());
    idle.pop();
    assert_eq!(call.await.0, 200);
}
