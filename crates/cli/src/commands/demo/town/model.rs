//! Stands in for a hosted model, so that the demo's agent has calls to be metered for. It thinks nothing.

use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

const REQUEST_BYTES_MAX: u64 = 1 << 20;
const BYTES_PER_TOKEN: u64 = 4;

pub async fn serve(listener: TcpListener) {
    loop {
        if let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(answer(stream));
        }
    }
}

async fn answer(mut stream: TcpStream) -> std::io::Result<()> {
    let (mut reader, mut line, mut length) =
        (BufReader::new((&mut stream).take(REQUEST_BYTES_MAX)), String::new(), 0);
    while reader.read_line(&mut line).await? > 2 {
        let stated =
            line.to_lowercase().strip_prefix("content-length:").and_then(|it| it.trim().parse().ok());
        length = stated.unwrap_or(length);
        line.clear();
    }
    tokio::io::copy(&mut reader.take(length), &mut tokio::io::sink()).await?;
    let words = "Go on.";
    let usage = json!({ "prompt_tokens": length / BYTES_PER_TOKEN, "completion_tokens": 2 });
    let choice = json!({ "message": { "role": "assistant", "content": words }, "finish_reason": "stop" });
    let body = json!({ "model": "stand-in", "choices": [choice], "usage": usage }).to_string();
    let head = format!(
        "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\nconnection: close\r\ncontent-length: {}",
        body.len()
    );
    stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).await
}
