//! Making, importing and naming wallets. None of it needs a node.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use alloy::signers::local::PrivateKeySigner;
use holdback_client::{Wallet, WalletError};
use serde_json::json;

use crate::options::{WalletOptions, ask, read_secret};
use crate::remote::Access;
use crate::terminal::{self, hinted};

#[derive(clap::Args)]
pub struct Named {
    /// The wallet's name, or a path for its keystore [default: that of --wallet]
    name: Option<PathBuf>,
}

impl Named {
    fn among(&self, options: &WalletOptions) -> WalletOptions {
        WalletOptions { wallet: self.name.as_ref().unwrap_or(&options.wallet).clone(), ..options.clone() }
    }
}

#[derive(clap::Args)]
pub struct New {
    #[command(flatten)]
    named: Named,
    /// Use an empty password: whoever can read the file has the key
    #[arg(long)]
    no_password: bool,
}

#[derive(clap::Args)]
pub struct Import {
    #[command(flatten)]
    new: New,
    /// A keystore of geth or cast. The copy keeps its password
    #[arg(long, value_name = "FILE", conflicts_with = "key_file")]
    keystore: Option<PathBuf>,
    /// A file whose first line is a private key in hex [default: standard input, or a prompt]
    #[arg(long, value_name = "FILE")]
    key_file: Option<PathBuf>,
}

pub fn new(arguments: &New, access: &Access) -> anyhow::Result<ExitCode> {
    let options = vacant(&arguments.named, &access.wallet)?;
    save(&options, &new_password(arguments, &options)?, PrivateKeySigner::random(), access)
}

pub fn import(arguments: &Import, access: &Access) -> anyhow::Result<ExitCode> {
    let options = vacant(&arguments.new.named, &access.wallet)?;
    let Some(keystore) = &arguments.keystore else {
        let key = plain_key(arguments.key_file.as_deref())?;
        return save(&options, &new_password(&arguments.new, &options)?, key, access);
    };
    let password = match (options.given_password()?, Wallet::open(keystore, "")) {
        (_, Ok(_)) => Vec::new(),
        (Some(given), Err(WalletError::WrongPassword(_))) => given,
        (None, Err(WalletError::WrongPassword(_))) => ask("The keystore's password: ")?.into(),
        (_, Err(WalletError::Missing(path))) => {
            return Err(hinted(
                "wallet_missing",
                format!("There is no file {}", path.display()),
                "Check the path",
            ));
        }
        (_, Err(error)) => return Err(options.explain(error)),
    };
    let key = Wallet::open(keystore, &password).map_err(|error| options.explain(error))?.signer();
    save(&options, if arguments.new.no_password { &[] } else { &password }, key, access)
}

pub fn address(named: &Named, access: &Access) -> anyhow::Result<ExitCode> {
    let address = named.among(&access.wallet).address()?;
    access.report(&json!({ "address": address }), &address.to_string())
}

/// Refuses a name that is taken before anyone has typed a secret.
fn vacant(named: &Named, options: &WalletOptions) -> anyhow::Result<WalletOptions> {
    let options = named.among(options);
    let (path, typed) = (options.path()?, options.wallet.to_string_lossy());
    let digits = typed.trim_start_matches("0x");
    if digits.len() >= 40 && digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        let hint = "Name the wallet in words. `holdback wallet import NAME` asks for the key, or reads standard input";
        return Err(hinted("name_invalid", "That looks like a key or an address, and not like a name", hint));
    }
    if path.exists() { Err(options.explain(WalletError::Exists(path))) } else { Ok(options) }
}

fn new_password(arguments: &New, options: &WalletOptions) -> anyhow::Result<Vec<u8>> {
    if arguments.no_password {
        return Ok(Vec::new());
    }
    let password = match options.given_password()? {
        Some(given) => given,
        None => {
            let typed = ask("New password: ")?;
            if ask("The same again: ")? != typed {
                return Err(hinted("password_differs", "The two passwords differ", "Try again"));
            }
            typed.into()
        }
    };
    if password.is_empty() {
        return Err(hinted("password_empty", "The password is empty", "If you mean that, add --no-password"));
    }
    Ok(password)
}

fn plain_key(file: Option<&Path>) -> anyhow::Result<PrivateKeySigner> {
    let typed = match file {
        Some(file) if file != "-" => read_secret(file)?,
        _ if std::io::stdin().is_terminal() => ask("Private key: ")?.into(),
        _ => read_secret(Path::new("/dev/stdin"))?,
    };
    // The error must not repeat what may be most of a key.
    String::from_utf8_lossy(&typed).trim().to_lowercase().parse().map_err(|_| {
        let hint = "A key is 64 hex digits, with or without 0x. For an encrypted file, give --keystore FILE";
        hinted("key_invalid", "That is not a private key", hint)
    })
}

fn save(
    options: &WalletOptions,
    password: &[u8],
    key: PrivateKeySigner,
    access: &Access,
) -> anyhow::Result<ExitCode> {
    let path = options.path()?;
    let address = Wallet::import(&path, password, key).map_err(|error| options.explain(error))?.address();
    if !access.json {
        terminal::note(&format!("Back up {}: nothing else holds this key", path.display()));
    }
    access.report(&json!({ "address": address, "keystore": path.to_string_lossy() }), &address.to_string())
}
