//! The way back to the agent, who may have hung up.

use std::io;

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use hyper::{HeaderMap, Response, StatusCode};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::limits::AGENT_WAIT_MAX;

const PIECES_QUEUED_MAX: usize = 2;

pub(crate) type Body = UnsyncBoxBody<Bytes, io::Error>;

pub(crate) fn whole(bytes: Bytes) -> Body {
    Full::new(bytes).map_err(|never| match never {}).boxed_unsync()
}

/// Only the first answer counts.
pub(crate) struct Answer(Option<oneshot::Sender<Response<Body>>>);

impl Answer {
    pub fn new() -> (Self, oneshot::Receiver<Response<Body>>) {
        let (sender, receiver) = oneshot::channel();
        (Self(Some(sender)), receiver)
    }

    pub async fn abandoned(&mut self) {
        if let Some(sender) = &mut self.0 {
            sender.closed().await;
        }
    }

    pub fn give(&mut self, response: Response<Body>) {
        if let Some(sender) = self.0.take() {
            let _ = sender.send(response);
        }
    }

    pub fn give_parts(&mut self, status: StatusCode, headers: HeaderMap, body: Body) {
        let mut response = Response::new(body);
        (*response.status_mut(), *response.headers_mut()) = (status, headers);
        self.give(response);
    }

    pub fn stream(&mut self, status: StatusCode, headers: HeaderMap, cut: &CancellationToken) -> Outlet {
        let (sender, receiver) = mpsc::channel(PIECES_QUEUED_MAX);
        let frames =
            futures_util::stream::unfold(receiver, async |mut receiver| match receiver.recv().await {
                Some(Some(piece)) => Some((Ok(Frame::data(piece)), receiver)),
                Some(None) => None,
                None => {
                    // The server drops what it has not written when a body fails.
                    tokio::task::yield_now().await;
                    Some((Err(io::ErrorKind::UnexpectedEof.into()), receiver))
                }
            });
        self.give_parts(status, headers, StreamBody::new(frames).boxed_unsync());
        Outlet { sender: Some(sender), cut: cut.clone() }
    }
}

/// A body on its way. Dropped before [`Self::finish`], it breaks the connection, so that the agent sees it is not whole.
pub(crate) struct Outlet {
    sender: Option<mpsc::Sender<Option<Bytes>>>,
    cut: CancellationToken,
}

impl Outlet {
    pub async fn send(&mut self, piece: Bytes) {
        if !piece.is_empty() {
            self.put(Some(piece)).await;
        }
    }

    pub async fn finish(mut self) {
        self.put(None).await;
    }

    pub fn is_abandoned(&self) -> bool {
        self.sender.is_none()
    }

    async fn put(&mut self, piece: Option<Bytes>) {
        let Some(sender) = &self.sender else { return };
        let sent = self.cut.run_until_cancelled(sender.send_timeout(piece, AGENT_WAIT_MAX)).await;
        if !matches!(sent, Some(Ok(()))) {
            self.sender = None;
        }
    }
}
