//! `holdback mcp`: the commands, as tools for a model. Standard output carries only the protocol.

mod call;
mod folder;
mod http;
mod marking;
mod program;
mod refusal;
mod server;
mod spending;
mod stdio;
mod tools;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use holdback_protocol::money::Amount;

use self::call::Settings;
use self::folder::Folder;
use self::program::Program;
use self::server::Server;
use crate::options::{self, ModelOptions};
use crate::remote::Access;
use crate::runtime::{self, StopSignals};
use crate::terminal::hinted;
use crate::typed;

/// Long enough for each call to end its command. A read of standard input would never return.
const SHUTDOWN_WAIT: Duration = Duration::from_secs(1);

/// Serve tools to an agent by the Model Context Protocol
///
/// It speaks on standard input and output, or over HTTP with --listen. It needs no node, wallet or model to start,
/// and its tools only read unless --allow-spending is given.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback mcp
  holdback mcp --listen --root ~/code
  holdback mcp --allow-spending --wallet agent --for 0xOWNER")]
pub struct Arguments {
    /// The only folder whose files the tools may use [default: the current one]
    #[arg(long, value_name = "FOLDER")]
    root: Option<PathBuf>,
    /// Let a task's `setup` run, which has the network
    #[arg(long)]
    allow_setup: bool,
    /// Add the tools that post, accept and submit. The wallet must be a delegate with caps, of the owner in --for
    #[arg(long)]
    allow_spending: bool,
    /// The most stake of the wallet's own that one accepted job may lock. No cap covers stake
    #[arg(long, value_name = "AMOUNT", default_value = "0", value_parser = typed::amount)]
    stake_max: Amount,
    /// How long one call may take
    #[arg(long, value_name = "TIME", default_value = "30m", value_parser = typed::seconds)]
    timeout: u32,
    #[command(flatten)]
    http: http::Options,
    #[command(flatten)]
    models: ModelOptions,
    #[command(flatten)]
    access: Access,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let Arguments { access, models, .. } = arguments;
    if access.repin {
        let hint = "Accept the change once, as with `holdback wallet balance --repin`";
        return Err(hinted("repin_refused", "A server does not accept a changed node by itself", hint));
    }
    let door = arguments.http.open(arguments.allow_spending)?;
    let program = Program::new(access, models)?;
    if arguments.allow_spending {
        spending::require_capped_delegate(access, &program)?;
    }
    let private = [
        options::home().ok(),
        access.wallet.path().ok(),
        access.wallet.password_file.clone(),
        models.models.clone().map(PathBuf::from),
        arguments.http.secret_file.clone(),
    ];
    let server = Server::new(Settings {
        program,
        folder: Folder::open(
            arguments.root.as_deref(),
            private.into_iter().flatten(),
            arguments.allow_setup,
        )?,
        may_spend: arguments.allow_spending,
        stake_max: arguments.stake_max,
        timeout: Duration::from_secs(arguments.timeout.into()),
    });

    let runtime = runtime::on_this_thread()?;
    let served = runtime.block_on(async {
        let signals = StopSignals::listen()?;
        let serving = async {
            match door {
                Some(door) => door.serve(server).await,
                None => stdio::serve(server).await,
            }
        };
        tokio::select! {
            served = serving => served,
            () = signals.first() => Ok(()),
        }
    });
    runtime.shutdown_timeout(SHUTDOWN_WAIT);
    served.map(|()| ExitCode::SUCCESS)
}
