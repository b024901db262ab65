//! How a node takes payments from stock clients and for tickets, and whose jobs its verdicts may decide.

use alloy::primitives::Address;
use alloy::transports::http::reqwest::Url;
use anyhow::Context;
use holdback_jobs::{Facilitator, Policy};
use holdback_protocol::money::Amount;

use crate::typed;

#[derive(clap::Args)]
pub struct PaymentOptions {
    /// An x402 facilitator that checks and sends payments [default: the node does]
    #[arg(long, env = "HOLDBACK_FACILITATOR", hide_env_values = true, value_name = "URL", value_parser = typed::http_url)]
    facilitator: Option<Url>,
    /// Complete or reject this ERC-8183 contract's jobs that name the node as their evaluator. May be repeated
    #[arg(long, value_name = "ADDRESS", value_parser = typed::address)]
    evaluate: Vec<Address>,
    /// The fee for grading a ticket. Its gas comes on top [default: 0.0005 USDC]
    #[arg(long, value_name = "AMOUNT", value_parser = typed::amount)]
    ticket_fee: Option<Amount>,
    /// What a million gas costs on this chain, for tickets' fees and buyers' estimates [default: 0.03 USDC]
    #[arg(long, value_name = "AMOUNT", value_parser = typed::amount)]
    million_gas: Option<Amount>,
    /// How long a ticket waits for its batch to fill, at most an hour [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = batch_wait)]
    batch_wait: Option<u32>,
}

impl PaymentOptions {
    pub fn laid_over(&self, policy: Policy) -> anyhow::Result<Policy> {
        let facilitator =
            self.facilitator.clone().map(Facilitator::new).transpose().context("Could not set up HTTP")?;
        Ok(Policy {
            facilitator,
            evaluates: self.evaluate.clone(),
            ticket_fee: self.ticket_fee.unwrap_or(policy.ticket_fee),
            million_gas: self.million_gas.unwrap_or(policy.million_gas),
            batch_wait_seconds: self.batch_wait.unwrap_or(policy.batch_wait_seconds),
            ..policy
        })
    }
}

fn batch_wait(typed: &str) -> Result<u32, &'static str> {
    Some(typed::seconds(typed)?).filter(|seconds| *seconds <= 3600).ok_or("give at most 1h")
}
