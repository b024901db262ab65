//! The streamable HTTP transport, and who may use it.

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;

use alloy::primitives::{B256, keccak256};
use axum::Router;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};

use super::server::Server;
use crate::options::read_secret;
use crate::terminal::{self, hinted};

const SECRET_BYTES_MIN: usize = 16;
const SECRET_HINT: &str = "Write one with `openssl rand -hex 32 >FILE`, and give --secret-file FILE";

#[derive(clap::Args)]
#[group(id = "http")]
pub struct Options {
    /// Serve streamable HTTP at /mcp [default: 127.0.0.1:8403]
    #[arg(long, value_name = "ADDRESS", num_args = 0..=1, default_missing_value = "127.0.0.1:8403")]
    #[arg(help_heading = "HTTP")]
    listen: Option<SocketAddr>,
    /// A file whose first line callers must send as a bearer token. Needed for spending, and beyond loopback
    #[arg(long, value_name = "FILE", requires = "listen", help_heading = "HTTP")]
    pub secret_file: Option<PathBuf>,
    /// Another name by which callers reach the server; may be given several times
    #[arg(long, value_name = "NAME", requires = "listen", help_heading = "HTTP")]
    host: Vec<String>,
}

pub struct Door {
    listener: TcpListener,
    hosts: Vec<String>,
    /// Digests are compared, so that the time it takes tells nothing of the secret.
    secret: Option<B256>,
}

impl Options {
    /// None without --listen.
    pub fn open(&self, may_spend: bool) -> anyhow::Result<Option<Door>> {
        let Some(address) = self.listen else { return Ok(None) };
        let secret = self.secret_file.as_deref().map(read_secret).transpose()?;
        let problem = match secret.as_deref().map(<[u8]>::trim_ascii) {
            Some(secret) if secret.len() < SECRET_BYTES_MIN => {
                Some("The secret is shorter than 16 characters")
            }
            None if may_spend => Some("A server that spends needs a secret, or any program here could spend"),
            None if !address.ip().is_loopback() || !self.host.is_empty() => {
                Some("A server that other machines can reach needs a secret")
            }
            _ => None,
        };
        if let Some(problem) = problem {
            return Err(hinted("secret_missing", problem, SECRET_HINT));
        }
        let listener = TcpListener::bind(address).map_err(|error| {
            let problem = format!("Could not listen on {address}: {error}");
            hinted("listen_failed", problem, "Give --listen another address or port")
        })?;
        let own = ["localhost".into(), "127.0.0.1".into(), "::1".into(), address.ip().to_string()];
        let hosts = own.into_iter().chain(self.host.iter().cloned()).collect();
        Ok(Some(Door { listener, hosts, secret: secret.map(|secret| keccak256(secret.trim_ascii())) }))
    }
}

impl Door {
    pub async fn serve(self, server: Server) -> anyhow::Result<()> {
        let address = self.listener.local_addr()?;
        // A web page that rebinds its name to this machine still sends that name as Host and as Origin.
        let config = StreamableHttpServerConfig::default()
            .with_allowed_hosts(self.hosts)
            .with_allowed_origins([
                format!("http://{address}"),
                format!("http://localhost:{}", address.port()),
            ])
            .with_legacy_session_mode(false);
        let sessions = Arc::new(NeverSessionManager::default());
        let service = StreamableHttpService::new(move || Ok(server.clone()), sessions, config);
        let router =
            Router::new().route_service("/mcp", service).layer(from_fn_with_state(self.secret, admit));
        self.listener.set_nonblocking(true)?;
        let listener = tokio::net::TcpListener::from_std(self.listener)?;
        terminal::note(&format!("Serving MCP at http://{address}/mcp"));
        Ok(axum::serve(listener, router).await?)
    }
}

async fn admit(State(secret): State<Option<B256>>, request: Request, next: Next) -> Response {
    let header = request.headers().get(header::AUTHORIZATION).map(|value| value.as_bytes());
    let parts = header.and_then(|header| header.split_at_checked("Bearer ".len()));
    let token = parts.filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"Bearer ")).map(|(_, token)| token);
    if secret.is_none() || secret == token.map(|token| keccak256(token.trim_ascii())) {
        return next.run(request).await;
    }
    let hint = "Send `Authorization: Bearer` and the first line of the server's --secret-file\n";
    (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], hint).into_response()
}
