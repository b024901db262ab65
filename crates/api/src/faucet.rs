//! The limits of the faucet tier.

use holdback_protocol::money::Amount;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::schema;

/// Days begin at midnight UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct FaucetLimits {
    /// What one request gives. Zero if the node has no faucet.
    #[schema(value_type = schema::Amount)]
    pub grant: Amount,
    #[schema(value_type = schema::Amount)]
    pub account_daily: Amount,
    #[schema(value_type = schema::Amount)]
    pub account_total: Amount,
    /// For one network address, or one IPv6 /64.
    #[schema(value_type = schema::Amount)]
    pub address_daily: Amount,
    #[schema(value_type = schema::Amount)]
    pub node_daily: Amount,
    #[schema(value_type = schema::Amount)]
    pub price_max: Amount,
    /// Of one buyer, that have not ended.
    pub open_jobs_max: u32,
}

impl Default for FaucetLimits {
    fn default() -> Self {
        let usdc = |whole: u128| Amount::from_units(whole * 1_000_000);
        Self {
            grant: usdc(100),
            account_daily: usdc(500),
            account_total: usdc(2_000),
            address_daily: usdc(10_000),
            node_daily: usdc(100_000),
            price_max: usdc(100),
            open_jobs_max: 100,
        }
    }
}
