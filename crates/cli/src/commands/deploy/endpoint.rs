//! An operator's connection to a chain.

use std::time::Duration;

use alloy::providers::{DynProvider, Provider, ProviderBuilder};
use alloy::transports::http::reqwest::{Client, Url};
use anyhow::Context;
use holdback_chain::{Error, Refusal};
use holdback_client::Wallet;

use crate::terminal::hinted;
use crate::typed::utc;

const ANSWER_WAIT_MAX: Duration = Duration::from_secs(30);

pub struct Endpoint {
    pub provider: DynProvider,
    pub chain_id: u64,
    url: Url,
}

impl Endpoint {
    /// Fails unless the endpoint serves the `expected` chain, if one is.
    pub async fn connect(url: &Url, expected: Option<u64>) -> anyhow::Result<Self> {
        let client = Client::builder().timeout(ANSWER_WAIT_MAX).build().context("Could not set up HTTP")?;
        let provider = ProviderBuilder::default().connect_reqwest(client, url.clone()).erased();
        let chain_id = provider.get_chain_id().await.map_err(|error| explain(url, error.into()))?;
        match expected {
            Some(expected) if expected != chain_id => Err(hinted(
                "wrong_chain",
                format!("{} serves chain {chain_id}, not chain {expected}", origin(url)),
                format!("Give --rpc-url for chain {expected}"),
            )),
            _ => Ok(Self { provider, chain_id, url: url.clone() }),
        }
    }

    /// A provider that sends with `wallet`, which must hold ether.
    pub async fn paying_with(&self, wallet: &Wallet) -> anyhow::Result<DynProvider> {
        let payer = wallet.address();
        if self.provider.get_balance(payer).await.map_err(|error| self.explain(error.into()))?.is_zero() {
            let problem =
                format!("The wallet {payer} has no ether on chain {} to pay for gas", self.chain_id);
            return Err(hinted("no_gas", problem, "Send it some, or choose another with --wallet"));
        }
        Ok(ProviderBuilder::new().wallet(wallet.signer()).connect_provider(self.provider.clone()).erased())
    }

    pub fn explain(&self, error: Error) -> anyhow::Error {
        explain(&self.url, error)
    }
}

/// The rest of an endpoint's URL often holds an API key, and HTTP's errors quote it.
fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

fn explain(url: &Url, error: Error) -> anyhow::Error {
    let (code, hint) = match error {
        Error::Refused(Refusal::TooEarly(time)) => {
            return hinted(
                "too_early",
                format!("This is possible only after {}", utc(time)),
                "Run it again then",
            );
        }
        Error::Rpc(_) => (
            "rpc_failed",
            "Check --rpc-url. If a transaction was being sent, look at the wallet's before trying again",
        ),
        Error::Unconfirmed { .. } => ("unconfirmed", "A block explorer shows what became of it"),
        _ => ("refused", "Nothing was changed by this step"),
    };
    let causes = anyhow::Error::from(error);
    let (what, cause) = (causes.to_string(), causes.root_cause().to_string());
    let problem = if what == cause { what } else { format!("{what}: {cause}") };
    hinted(code, problem.replace(url.as_str(), &origin(url)), hint)
}
