//! Whether a deployment's money is worth anything.

use serde::{Deserialize, Serialize};

use crate::escrow::Deployment;

/// What our test token calls itself in the domain that every payment is signed for.
const TEST_TOKEN_NAME: &str = "Test USDC";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tier {
    /// Free credits. They buy onboarding and no trust, since nobody can lose anything.
    Faucet,
    /// Any other token. That does not make it USDC: only its address can.
    Money,
}

impl Tier {
    /// It needs no chain, so a receipt shows its tier for ever.
    pub fn of(deployment: &Deployment) -> Self {
        if deployment.token_name == TEST_TOKEN_NAME { Self::Faucet } else { Self::Money }
    }
}
