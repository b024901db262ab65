//! Stands in for a hosted model, so that the demo's agent has calls to be metered for. It thinks nothing.

use axum::body::Bytes;
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::net::TcpListener;

const BYTES_PER_TOKEN: usize = 4;

pub async fn serve(listener: TcpListener) -> std::io::Result<()> {
    axum::serve(listener, Router::new().fallback(answer)).await
}

async fn answer(request: Bytes) -> Json<Value> {
    let usage = json!({ "prompt_tokens": request.len() / BYTES_PER_TOKEN, "completion_tokens": 2 });
    let choice = json!({ "message": { "role": "assistant", "content": "Go on." }, "finish_reason": "stop" });
    Json(json!({ "model": "stand-in", "choices": [choice], "usage": usage }))
}
