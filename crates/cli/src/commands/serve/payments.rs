//! How a node takes payments from stock clients, and whose jobs its verdicts may decide.

use alloy::primitives::Address;
use alloy::transports::http::reqwest::Url;
use anyhow::Context;
use holdback_jobs::{Facilitator, Policy};

use crate::typed;

#[derive(clap::Args)]
pub struct PaymentOptions {
    /// An x402 facilitator that checks and sends payments [default: the node does]
    #[arg(long, env = "HOLDBACK_FACILITATOR", hide_env_values = true, value_name = "URL", value_parser = typed::http_url)]
    facilitator: Option<Url>,
    /// Complete or reject this ERC-8183 contract's jobs that name the node as their evaluator. May be repeated
    #[arg(long, value_name = "ADDRESS", value_parser = typed::address)]
    evaluate: Vec<Address>,
}

impl PaymentOptions {
    pub fn laid_over(&self, policy: Policy) -> anyhow::Result<Policy> {
        let facilitator =
            self.facilitator.clone().map(Facilitator::new).transpose().context("Could not set up HTTP")?;
        Ok(Policy { facilitator, evaluates: self.evaluate.clone(), ..policy })
    }
}
