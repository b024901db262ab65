//! The options by which a command finds its wallet and its deployment. No secret is ever an argument: others can read those.

mod judging;
mod key_file;
mod log;
mod models;
mod node;
mod run;

use std::env;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use alloy::primitives::Address;
use holdback_chain::Deployed;
use holdback_client::{Wallet, WalletError};
use holdback_protocol::text::to_utf8_bytes;

pub use self::judging::{BenchOptions, embedder};
pub use self::key_file::{key_in, recorder_key};
pub use self::log::LogOptions;
pub use self::models::{ModelOptions, usual_models};
pub use self::node::{NodeChainOptions, NodeWalletOptions, StorageOptions, given};
pub use self::run::{RunOptions, ToolOptions, read_prices};
use crate::config::WALLET_USUAL;
use crate::terminal::{self, hinted};
use crate::written;

const SECRET_BYTES_MAX: u64 = 4096;
const DEPLOYMENT_BYTES_MAX: u64 = 64 << 10;
const PASSWORD_HINT: &str = "Give the password with --password-file FILE or in HOLDBACK_PASSWORD";

#[derive(Clone, clap::Args)]
pub struct WalletOptions {
    /// A wallet's name, or the path of a keystore
    #[arg(long, env = "HOLDBACK_WALLET", default_value = WALLET_USUAL, value_name = "NAME")]
    #[arg(global = true, help_heading = "Wallet")]
    pub wallet: PathBuf,
    /// A file whose first line is the password [default: HOLDBACK_PASSWORD, or a prompt]
    #[arg(long, env = "HOLDBACK_PASSWORD_FILE", value_name = "FILE")]
    #[arg(global = true, help_heading = "Wallet")]
    pub password_file: Option<PathBuf>,
}

impl WalletOptions {
    pub fn open(&self) -> anyhow::Result<Wallet> {
        let path = self.path()?;
        let given = self.given_password()?;
        let mut opened = Wallet::open(&path, given.as_deref().unwrap_or_default());
        if let Err(WalletError::WrongPassword(_)) = opened {
            opened = match given {
                // A wallet that has no password opens whichever one is set for the others.
                Some(_) => Wallet::open(&path, ""),
                None => Wallet::open(&path, ask(&format!("Password for {}: ", self.wallet.display()))?),
            };
        }
        opened.map_err(|error| self.explain(error))
    }

    /// Asks for no password if the keystore states its address.
    pub fn address(&self) -> anyhow::Result<Address> {
        match Wallet::stated_address(self.path()?).map_err(|error| self.explain(error))? {
            Some(address) => Ok(address),
            None => Ok(self.open()?.address()),
        }
    }

    /// Where the keystore is. A name has neither a slash nor a dot.
    pub fn path(&self) -> anyhow::Result<PathBuf> {
        Ok(match self.name() {
            Some(name) => home()?.join("wallets").join(format!("{name}.json")),
            None => self.wallet.clone(),
        })
    }

    fn name(&self) -> Option<&str> {
        self.wallet.to_str().filter(|name| !name.is_empty() && !name.contains(['/', '.']))
    }

    /// The password from the file or the environment, if either gives one.
    pub fn given_password(&self) -> anyhow::Result<Option<Vec<u8>>> {
        match &self.password_file {
            Some(file) => read_secret(file).map(Some),
            None => Ok(env::var_os("HOLDBACK_PASSWORD").map(OsStringExt::into_vec)),
        }
    }

    pub fn explain(&self, error: WalletError) -> anyhow::Error {
        let typed = self.wallet.display();
        let (code, hint) = match &error {
            WalletError::Missing(_) if self.name().is_some() && self.wallet.is_file() => {
                ("wallet_missing", format!("For the file in this folder, write ./{typed}"))
            }
            WalletError::Missing(_) => (
                "wallet_missing",
                format!("Make it with `holdback wallet new {typed}`, or choose another with --wallet"),
            ),
            WalletError::Exists(_) => ("wallet_exists", "Choose another name".into()),
            WalletError::WrongPassword(_) => ("wrong_password", PASSWORD_HINT.into()),
            WalletError::Malformed { .. } => (
                "wallet_invalid",
                "Give a keystore of Holdback, geth or cast. `holdback wallet import` takes a plain key"
                    .into(),
            ),
            _ => ("wallet_unreadable", "Check the path and its permissions".into()),
        };
        hinted(code, error.to_string(), hint)
    }
}

/// The folder of the user's wallets, and of what is saved about nodes and jobs.
pub fn home() -> anyhow::Result<PathBuf> {
    let folder = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let config = || {
        let standard = folder("XDG_CONFIG_HOME").filter(|folder| folder.is_absolute());
        standard.or_else(|| Some(env::home_dir()?.join(".config")))
    };
    folder("HOLDBACK_HOME").or_else(|| Some(config()?.join("holdback"))).ok_or_else(|| {
        hinted("home_missing", "This user has no home folder", "Name a folder for wallets in HOLDBACK_HOME")
    })
}

/// The first line of a file, as geth reads a password. Spaces are part of it.
pub fn read_secret(file: &Path) -> anyhow::Result<Vec<u8>> {
    let bytes = written::start_of(file, SECRET_BYTES_MAX).map_err(|error| {
        let problem = format!("Could not read {}: {error}", file.display());
        hinted("secret_unreadable", problem, "Name a file that holds the secret on its first line")
    })?;
    Ok(to_utf8_bytes(&bytes).iter().copied().take_while(|byte| !b"\r\n".contains(byte)).collect())
}

/// The file that `holdback deploy` wrote.
pub fn read_deployment(path: &Path) -> anyhow::Result<Deployed> {
    let unusable = |cause: String| {
        let hint = "Name the file that `holdback deploy` wrote with --deployment";
        hinted("deployment_unusable", format!("Could not use {}: {cause}", path.display()), hint)
    };
    let json = written::start_of(path, DEPLOYMENT_BYTES_MAX).map_err(|error| unusable(error.to_string()))?;
    Deployed::parse(&to_utf8_bytes(&json)).map_err(|error| unusable(error.to_string()))
}

/// Asks on the terminal, without showing what is typed.
pub fn ask(prompt: &str) -> anyhow::Result<String> {
    terminal::end_step();
    rpassword::prompt_password(prompt).map_err(|_| {
        hinted("password_missing", "A password is needed, and there is no terminal to ask on", PASSWORD_HINT)
    })
}
