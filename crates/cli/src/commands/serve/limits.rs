//! The options for anchoring the receipt log, and for the faucet tier.

use std::num::{NonZeroU32, NonZeroU64};
use std::time::Duration;

use holdback_api::FaucetLimits;
use holdback_jobs::Anchoring;
use holdback_protocol::money::Amount;

use crate::typed;

#[derive(clap::Args)]
pub struct AnchorOptions {
    /// Anchor the log on the chain once this many receipts wait
    #[arg(long, default_value = "1000", value_name = "N")]
    anchor_receipts: NonZeroU64,
    /// Or once one has waited this long
    #[arg(long, default_value = "1h", value_parser = typed::seconds, value_name = "DURATION")]
    anchor_after: u32,
}

impl AnchorOptions {
    pub fn chosen(&self) -> Anchoring {
        Anchoring {
            entries: self.anchor_receipts.get(),
            after: Duration::from_secs(self.anchor_after.into()),
        }
    }
}

fn usual() -> FaucetLimits {
    FaucetLimits::default()
}

#[derive(clap::Args)]
pub struct FaucetOptions {
    /// What one request gives. 0 closes the faucet
    #[arg(long, default_value_t = usual().grant, value_parser = typed::amount, value_name = "AMOUNT")]
    faucet_grant: Amount,
    /// The most for one account in a day
    #[arg(long, default_value_t = usual().account_daily, value_parser = typed::amount, value_name = "AMOUNT")]
    faucet_account_daily: Amount,
    /// The most for one account in all
    #[arg(long, default_value_t = usual().account_total, value_parser = typed::amount, value_name = "AMOUNT")]
    faucet_account_total: Amount,
    /// The most for one network address in a day
    #[arg(long, default_value_t = usual().address_daily, value_parser = typed::amount, value_name = "AMOUNT")]
    faucet_address_daily: Amount,
    /// The most for all callers in a day
    #[arg(long, default_value_t = usual().node_daily, value_parser = typed::amount, value_name = "AMOUNT")]
    faucet_node_daily: Amount,
    /// The highest price of a job
    #[arg(long, default_value_t = usual().price_max, value_parser = typed::positive_amount, value_name = "AMOUNT")]
    faucet_price_max: Amount,
    /// How many jobs one buyer may have open [default: 100]
    #[arg(long, value_name = "N")]
    faucet_open_jobs: Option<NonZeroU32>,
}

impl FaucetOptions {
    pub fn chosen(&self) -> FaucetLimits {
        FaucetLimits {
            grant: self.faucet_grant,
            account_daily: self.faucet_account_daily,
            account_total: self.faucet_account_total,
            address_daily: self.faucet_address_daily,
            node_daily: self.faucet_node_daily,
            price_max: self.faucet_price_max,
            open_jobs_max: self.faucet_open_jobs.map_or(usual().open_jobs_max, NonZeroU32::get),
        }
    }
}
