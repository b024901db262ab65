//! Accepts connections within limits, and lets them finish when the node stops.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::Extension;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustix::net::sockopt::set_tcp_user_timeout;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::task::TaskTracker;
use tower::Layer;

use crate::App;
use crate::gate::Peer;

/// Under the usual limit of 1,024 open files.
const CONNECTIONS_MAX: usize = 768;
const CONNECTIONS_OF_ONE_MAX: usize = 256;
/// An idle connection is closed after this too.
const HEADER_WAIT_MAX: Duration = Duration::from_secs(30);
const HEADER_BYTES_MAX: usize = 64 << 10;
const DRAIN_WAIT_MAX: Duration = Duration::from_secs(20);
/// A caller that stops reading would hold its connection, and a download's decrypted copy, for ever.
const STALL_MILLISECONDS_MAX: u32 = 60_000;
const LINGER_MAX: Duration = Duration::from_secs(5);

type Counts = Arc<Mutex<HashMap<Peer, usize>>>;

/// One open connection.
struct Seat(Counts, Peer);

impl Seat {
    fn take(counts: &Counts, peer: Peer, of_one_max: usize) -> Option<Self> {
        let mut open = counts.lock().unwrap_or_else(PoisonError::into_inner);
        if open.values().sum::<usize>() >= CONNECTIONS_MAX || open.get(&peer) >= Some(&of_one_max) {
            return None;
        }
        *open.entry(peer).or_default() += 1;
        Some(Self(counts.clone(), peer))
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut open = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(count @ 2..) = open.remove(&self.1) {
            open.insert(self.1, count - 1);
        }
    }
}

/// Returns once the app is stopping and its requests have been answered.
pub async fn serve(app: Arc<App>, listener: TcpListener) {
    let (router, open, counts) = (crate::routes::router(app.clone()), TaskTracker::new(), Counts::default());
    let of_one_max = if app.limits.rates.behind_proxy { CONNECTIONS_MAX } else { CONNECTIONS_OF_ONE_MAX };
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEADER_WAIT_MAX).max_buf_size(HEADER_BYTES_MAX);
    while let Some(accepted) = app.stopping.run_until_cancelled(listener.accept()).await {
        let (mut stream, address) = match accepted {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::warn!(%error, "a connection could not be accepted");
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        let peer = Peer::from(address.ip());
        let Some(seat) = Seat::take(&counts, peer, of_one_max) else { continue };
        let _ = stream.set_nodelay(true);
        let _ = set_tcp_user_timeout(&stream, STALL_MILLISECONDS_MAX);
        let service = TowerToHyperService::new(Extension(peer).layer(router.clone()));
        let (http, stopping, answering) = (http.clone(), app.stopping.clone(), open.token());
        tokio::spawn(async move {
            {
                let mut connection = pin!(http.serve_connection(TokioIo::new(&mut stream), service));
                if stopping.run_until_cancelled(&mut connection).await.is_none() {
                    connection.as_mut().graceful_shutdown();
                    let _ = connection.await;
                }
            }
            drop(answering);
            linger(stream).await;
            drop(seat);
        });
    }
    drop(listener);
    open.close();
    let _ = tokio::time::timeout(DRAIN_WAIT_MAX, open.wait()).await;
}

/// Closing on an unread upload would reset the connection, and the caller would never see why it was refused.
async fn linger(mut stream: TcpStream) {
    let _ = stream.shutdown().await;
    let _ = tokio::time::timeout(LINGER_MAX, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
}
