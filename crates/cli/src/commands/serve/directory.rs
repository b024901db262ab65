//! What a node asks of the providers that it lists, and how it searches them.

use std::num::NonZeroU32;
use std::path::Path;

use holdback_api::Directory;
use holdback_jobs::Policy;
use holdback_protocol::money::Amount;

use crate::options::embedder;
use crate::terminal::hinted;
use crate::typed;

const SUGGESTED_MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";

#[derive(clap::Args)]
pub struct DirectoryOptions {
    /// Search by meaning too, with this model: a folder, or a name on the Hugging Face hub
    #[arg(long, value_name = "MODEL", num_args = 0..=1, default_missing_value = SUGGESTED_MODEL)]
    search_model: Option<String>,
    /// The stake that each listed provider needs [default: 10 USDC]
    #[arg(long, value_name = "AMOUNT", value_parser = typed::amount)]
    listing_stake: Option<Amount>,
    /// The same, with a verified domain [default: a fifth of that]
    #[arg(long, value_name = "AMOUNT", value_parser = typed::amount)]
    listing_stake_verified: Option<Amount>,
    /// Listings for one owner, and for one verified domain [default: 10]
    #[arg(long, value_name = "N")]
    listings_per_owner: Option<NonZeroU32>,
    /// Listings from one network address [default: 20]
    #[arg(long, value_name = "N")]
    listings_per_address: Option<NonZeroU32>,
    /// The fees to waive in a day for hires that explore. 0 turns exploration off [default: 5 USDC]
    #[arg(long, value_name = "AMOUNT", value_parser = typed::amount)]
    subsidy: Option<Amount>,
    /// The least price of a job whose outcome is published through ERC-8004, at the node's gas [default: 0.50 USDC]
    #[arg(long, value_name = "AMOUNT", value_parser = typed::amount)]
    feedback_price_min: Option<Amount>,
}

impl DirectoryOptions {
    pub async fn laid_over(&self, policy: Policy, data: &Path) -> anyhow::Result<Policy> {
        let usual = policy.directory;
        let stake_min = self.listing_stake.unwrap_or(usual.stake_min);
        let directory = Directory {
            stake_min,
            stake_min_verified: self
                .listing_stake_verified
                .unwrap_or(Amount::from_units(stake_min.units() / 5)),
            owner_cap: self.listings_per_owner.map_or(usual.owner_cap, NonZeroU32::get),
            address_cap: self.listings_per_address.map_or(usual.address_cap, NonZeroU32::get),
            subsidy_daily: self.subsidy.unwrap_or(usual.subsidy_daily),
            ..usual
        };
        let embedder = embedder(self.search_model.as_deref(), data).await.map_err(|error| {
            let hint = format!(
                "Name a model such as {SUGGESTED_MODEL}, or a folder with its config.json, tokenizer.json and \
                 model.safetensors. Without --search-model, search is lexical only"
            );
            hinted("model_unusable", format!("The search model cannot be used. {}", holdback_jobs::causes(&error)), hint)
        })?;
        let feedback_price_min = self.feedback_price_min.unwrap_or(policy.feedback_price_min);
        Ok(Policy { directory, embedder: embedder.map(Into::into), feedback_price_min, ..policy })
    }
}
