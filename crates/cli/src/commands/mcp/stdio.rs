//! The transport over standard input and output.

use std::io::IsTerminal;
use std::os::fd::AsFd;

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;

use super::server::Server;
use crate::terminal::{self, hinted};

/// Returns when the input ends.
pub async fn serve(server: Server) -> anyhow::Result<()> {
    if std::io::stdin().is_terminal() {
        terminal::note("Waiting for an MCP client. Name `holdback mcp` as a server in your agent's settings");
    }
    match server.serve((unbuffered(std::io::stdin())?, unbuffered(std::io::stdout())?)).await {
        Ok(running) => Ok(running.waiting().await.map(drop)?),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => {
            let hint = "Start `holdback mcp` from an MCP client";
            Err(hinted("client_invalid", format!("The client did not begin as MCP asks: {error}"), hint))
        }
    }
}

fn unbuffered(stream: impl AsFd) -> std::io::Result<tokio::fs::File> {
    Ok(tokio::fs::File::from_std(stream.as_fd().try_clone_to_owned()?.into()))
}
