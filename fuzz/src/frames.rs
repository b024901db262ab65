//! The frames between the two cells of a split run, and the orders in them.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;

use holdback_grader::fuzzing::{Link, Order};

use crate::Target;

pub const TARGET: Target = Target {
    name: "frames",
    run,
    seeds,
    words: "I\0\0\0\0|X\0\0\0\x01|\x02\0\0\x01|null|[255]|\\ud800|\\u0000",
};

/// Less than a socket holds, so that one thread can be both its ends.
const BYTES_MAX: usize = 32 << 10;

fn seeds() -> Vec<Vec<u8>> {
    let order =
        br#"{"command":["bill",[255,0]],"directory":"/tmp","variables":{"A":"b","C":null},"is_merged":true}"#;
    vec![order.into(), [&b"R\0\0\0"[..], &[order.len() as u8], order, b"I\0\0\0\x02hiI\0\0\0\0"].concat()]
}

fn run(input: &[u8]) {
    let input = &input[..input.len().min(BYTES_MAX)];
    let (mut peer, ours) = UnixStream::pair().unwrap();
    peer.write_all(input).unwrap();
    peer.shutdown(Shutdown::Write).unwrap();
    let (link, mut rest) = (Link::new(ours), input);
    while let Ok((kind, payload)) = link.receive() {
        link.send(kind, &payload).unwrap();
        let mut echo = vec![0; 5 + payload.len()];
        peer.read_exact(&mut echo).unwrap();
        rest = rest.strip_prefix(&echo[..]).expect("a frame is written as it was read");
        order(&payload);
    }
    if let Some(([_, length @ ..], payload)) = rest.split_first_chunk::<5>() {
        assert!(u32::from_be_bytes(*length) as usize > payload.len(), "a whole frame was refused");
    }
    order(input);
}

fn order(json: &[u8]) {
    let Ok(order) = serde_json::from_slice::<Order>(json) else { return };
    let again: Order = serde_json::from_slice(&serde_json::to_vec(&order).unwrap()).unwrap();
    let words = |it: Order| -> Vec<OsString> {
        let values = it.variables.into_values().flatten();
        it.command.into_iter().chain([it.directory]).chain(values).map(OsString::from).collect()
    };
    assert_eq!(words(again), words(order));
}
