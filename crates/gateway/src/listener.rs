//! Takes the agent's connections, opens its tunnels, and gives each request a task that outlives the connection.

use std::convert::Infallible;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::LazyConfigAcceptor;

use crate::address::Place;
use crate::answer::{Answer, Body, whole};
use crate::gateway::{Call, Shared};
use crate::limits::{AGENT_WAIT_MAX, CONNECTIONS_MAX, HEAD_BYTES_MAX, NoRoom, REQUEST_BYTES_MAX};
use crate::refusal::{Refusal, Shape, quoted};
use crate::route::Route;
use crate::target::{Target, Tunnel};
use crate::{hosts, model, rpc};

const ACCEPT_PAUSE: Duration = Duration::from_millis(50);
const TLS_HANDSHAKE: u8 = 0x16;
/// Clients read no answer until they have sent their body, so one that is too long is read on for a while.
const DISCARDED_BYTES_MAX: usize = 4 * REQUEST_BYTES_MAX;

pub(crate) async fn serve(shared: &Arc<Shared>, listener: std::net::TcpListener) -> io::Result<Infallible> {
    listener.set_nonblocking(true)?;
    let (own_port, listener) = (listener.local_addr()?.port(), TcpListener::from_std(listener)?);
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < CONNECTIONS_MAX => match accepted {
                Ok((stream, _)) => drop(connections.spawn(Connection { shared: shared.clone(), own_port }.run(stream))),
                // Out of descriptors, most likely, until some connection ends.
                Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
            },
        }
    }
}

struct Connection {
    shared: Arc<Shared>,
    own_port: u16,
}

type Opened = Mutex<Option<(Place, OnUpgrade)>>;

impl Connection {
    async fn run(self, stream: TcpStream) -> Option<()> {
        stream.set_nodelay(true).ok()?;
        let (place, upgrade) = self.converse(stream, None).await?;
        let mut stream = BufReader::new(TokioIo::new(upgrade.await.ok()?));
        // Some clients tunnel plain HTTP too.
        if timeout(AGENT_WAIT_MAX, stream.fill_buf()).await.ok()?.ok()?.first() != Some(&TLS_HANDSHAKE) {
            return self.converse(stream, Some(&Tunnel { scheme: "http", place })).await.map(drop);
        }
        let hello =
            timeout(AGENT_WAIT_MAX, LazyConfigAcceptor::new(Default::default(), stream)).await.ok()?.ok()?;
        if let Some(name) =
            hello.client_hello().server_name().filter(|it| it.trim_end_matches('.') != place.host)
        {
            let why = format!("TLS names {}, in a tunnel to {place}", quoted(name));
            self.shared
                .record_refusal(&format!("https://{place}"), &Refusal::forbidden("host_mismatch", why));
            return None;
        }
        let server = self.shared.authority.server(&place.host).ok()?;
        let stream = timeout(AGENT_WAIT_MAX, hello.into_stream(server)).await.ok()?.ok()?;
        self.converse(stream, Some(&Tunnel { scheme: "https", place })).await.map(drop)
    }

    /// Answers requests until the connection ends or becomes a tunnel.
    async fn converse(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        tunnel: Option<&Tunnel>,
    ) -> Option<(Place, OnUpgrade)> {
        let opened = Opened::default();
        let service = service_fn(|request| self.respond(request, tunnel, &opened));
        let mut server = http1::Builder::new();
        server.timer(TokioTimer::new()).header_read_timeout(AGENT_WAIT_MAX).max_buf_size(HEAD_BYTES_MAX);
        server.serve_connection(TokioIo::new(stream), service).with_upgrades().await.ok()?;
        opened.into_inner().ok()?
    }

    async fn respond(
        &self,
        mut request: Request<Incoming>,
        tunnel: Option<&Tunnel>,
        opened: &Opened,
    ) -> io::Result<Response<Body>> {
        let shared = &self.shared;
        let (_counted, cut) = (shared.calls.token(), shared.cut().clone());
        let refuse = |url: &str, refusal: Refusal, shape| {
            shared.record_refusal(url, &refusal);
            Ok(refusal.response(shape))
        };
        if request.method() == Method::CONNECT && tunnel.is_none() {
            let authority = request.uri().to_string();
            return match shared.routes.tunnel(&authority, self.own_port) {
                Ok(place) => {
                    let upgrade = hyper::upgrade::on(&mut request);
                    *opened.lock().unwrap_or_else(PoisonError::into_inner) = Some((place, upgrade));
                    Ok(Response::new(whole(Bytes::new())))
                }
                Err(refusal) => refuse(&format!("https://{authority}"), refusal, Shape::Text),
            };
        }

        let (head, body) = request.into_parts();
        let body = cut.run_until_cancelled(timeout(AGENT_WAIT_MAX, self.read(body))).await;
        let body = body.ok_or(io::ErrorKind::TimedOut)???;
        let target = match Target::of(&head, tunnel, self.own_port) {
            Ok(target) => target,
            Err(refusal) => return refuse(head.uri.path(), refusal, Shape::Text),
        };
        let (url, route) = (target.shown(), shared.routes.find(&head.method, &target));
        let shape = route.as_ref().map_or(Shape::Text, Route::shape);
        let (route, body) = match route.and_then(|route| Ok((route, Target::admit(&head).and(body)?))) {
            Ok(admitted) => admitted,
            Err(refusal) => return refuse(&url, refusal, shape),
        };

        let slot = Arc::new(shared.slots.clone().acquire_owned().await.map_err(io::Error::other)?);
        let (answer, answered) = Answer::new();
        let (method, headers) = (head.method, head.headers);
        let mut call = Call { shared: shared.clone(), method, headers, body, answer, cut, slot };
        shared.calls.spawn(async move {
            let done = match (call.shared.budget.halt(), route) {
                (Some(halt), _) => Err(halt.into()),
                (None, Route::Model { vendor, path }) => {
                    model::serve(&mut call, vendor, &path, &target.query).await
                }
                (None, Route::Rpc) => rpc::serve(&mut call).await,
                (None, Route::Host { place, url }) => hosts::serve(&mut call, &place, url).await,
            };
            if let Err(refusal) = done {
                call.shared.record_refusal(&url, &refusal);
                call.answer.give(refusal.response(shape));
            }
        });
        answered.await.map_err(io::Error::other)
    }

    async fn read(&self, mut body: Incoming) -> io::Result<Result<Bytes, Refusal>> {
        let (mut held, mut length) = (Ok(self.shared.memory.hold(REQUEST_BYTES_MAX)), 0);
        while length <= DISCARDED_BYTES_MAX
            && let Some(frame) = body.frame().await
        {
            let piece = frame.map_err(io::Error::other)?.into_data().unwrap_or_default();
            length += piece.len();
            held = held.and_then(|mut held| held.push(&piece).map(|()| held));
        }
        Ok(held.map(|held| held.into_bytes()).map_err(|no_room| match no_room {
            NoRoom::TooLong => {
                let why = format!("A request's body may have at most {} MiB", REQUEST_BYTES_MAX >> 20);
                Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", why)
            }
            NoRoom::MemoryFull => Refusal::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "busy",
                "Too much is in flight. Try again shortly",
            ),
        }))
    }
}
