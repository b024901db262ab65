//! An embedded chain behind HTTP, on a loopback port of its own.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use alloy::providers::Provider;
use alloy::transports::RpcError;
use holdback_devchain::DevChain;
use serde_json::{Value, json};

/// Serves `chain` until the tests end, and returns its URL.
pub fn serve(chain: DevChain) -> String {
    listen(move |request| {
        let method = request["method"].as_str().unwrap().to_owned();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let answer =
            runtime.block_on(chain.provider().raw_request::<_, Value>(method.into(), &request["params"]));
        match answer {
            Ok(result) => json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }),
            Err(RpcError::ErrorResp(error)) => {
                json!({ "jsonrpc": "2.0", "id": request["id"], "error": error })
            }
            Err(error) => panic!("{error}"),
        }
    })
}

pub fn listen(answer: impl Fn(Value) -> Value + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let body = answer(read_request(&stream)).to_string();
            write!(
                stream,
                "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
                body.len()
            )
            .unwrap();
        }
    });
    url
}

fn read_request(stream: &TcpStream) -> Value {
    let mut reader = BufReader::new(stream);
    let headers: Vec<_> =
        (&mut reader).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let length = headers.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    serde_json::from_reader(reader.take(length.parse().unwrap())).unwrap()
}
