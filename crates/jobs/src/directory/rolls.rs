//! Who has a place under a cap: one owner's listings, one network address's, or one domain's.

use alloy::primitives::Address;

use crate::denial::Result;
use crate::desk::{Desk, Writing};
use crate::stored::row;

const ROLL: &str = "roll";

impl Desk {
    /// Oldest first, with its version.
    async fn roll(&self, roll: &str) -> Result<(u64, Vec<Address>)> {
        Ok(self.document(ROLL, roll).await?.unwrap_or_default())
    }

    /// Returns whether there is a place. It is taken in `writing`, so a cap is exact across requests and processes.
    pub(super) async fn join_roll(
        &self,
        writing: &mut Writing,
        roll: &str,
        provider: Address,
        cap: u32,
    ) -> Result<bool> {
        let (_, members) = self.roll(roll).await?;
        if members.len() >= cap as usize && !members.contains(&provider) {
            for member in members {
                if self.has_lapsed(member).await? {
                    self.withdraw_listing(member).await?;
                }
            }
        }
        let (version, mut providers) = self.roll(roll).await?;
        if !providers.contains(&provider) {
            if providers.len() >= cap as usize {
                return Ok(false);
            }
            providers.push(provider);
            writing.batch.put(row(ROLL, roll, version, &providers));
        }
        Ok(true)
    }

    pub(super) async fn leave_roll(
        &self,
        writing: &mut Writing,
        roll: &str,
        provider: Address,
    ) -> Result<()> {
        let (version, mut providers) = self.roll(roll).await?;
        providers.retain(|other| *other != provider);
        writing.batch.put(row(ROLL, roll, version, &providers));
        Ok(())
    }

    /// How many who have not lapsed took their place before `provider`.
    pub(super) async fn live_ahead(&self, roll: &str, provider: Address) -> Result<u128> {
        let mut count = 0;
        for member in self.roll(roll).await?.1.into_iter().take_while(|it| *it != provider) {
            count += u128::from(!self.has_lapsed(member).await?);
        }
        Ok(count)
    }
}
