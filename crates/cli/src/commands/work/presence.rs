//! Tells the node that a listed provider is there, for as long as its loop runs.

use std::time::Duration;

use holdback_client::Wallet;
use holdback_market::PRESENT_SECONDS;

use super::Arguments;
use crate::remote::if_found;
use crate::terminal;

const PAUSE: Duration = Duration::from_secs(PRESENT_SECONDS / 4);
const RETRY: Duration = Duration::from_secs(60);

/// Runs until it is dropped. The loop itself reports a node that does not answer.
pub async fn keep(arguments: &Arguments, wallet: &Wallet) {
    let mut said = Vec::new();
    loop {
        let check_in = async {
            anyhow::Ok(if_found(arguments.access.connect_as(wallet.clone()).await?.check_in().await)?)
        };
        let pause = match check_in.await {
            Ok(Some(provider)) => {
                for problem in provider.problems.iter().filter(|problem| !said.contains(*problem)) {
                    terminal::warning(&format!("Your listing: {}. {}", problem.message, problem.mend));
                }
                said = provider.problems;
                PAUSE
            }
            Ok(None) => PAUSE,
            Err(_) => RETRY,
        };
        tokio::time::sleep(pause).await;
    }
}
