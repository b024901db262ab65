//! The keys that an owner has named through this node. The contract keeps no list of them.

use alloy::primitives::Address;

use super::Desk;
use crate::denial::Result;
use crate::stored::row;

const DELEGATES: &str = "delegates";
const REMEMBERED_MAX: usize = 50;

impl Desk {
    /// Newest first. Only the chain says what each may spend.
    pub async fn delegates(&self, owner: Address) -> Result<Vec<Address>> {
        Ok(self.document(DELEGATES, owner).await?.map(|(_, all)| all).unwrap_or_default())
    }

    pub(super) async fn remember_delegate(&self, owner: Address, delegate: Address) -> Result<()> {
        loop {
            let (version, mut all): (_, Vec<Address>) =
                self.document(DELEGATES, owner).await?.unwrap_or_default();
            if all.contains(&delegate) {
                return Ok(());
            }
            all.insert(0, delegate);
            all.truncate(REMEMBERED_MAX);
            if self.save("delegate", row(DELEGATES, owner, version, &all)).await? {
                return Ok(());
            }
        }
    }
}
