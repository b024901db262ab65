//! A payment on Tempo: a whole transaction that its payer has signed and pays the fee of.

use alloy::primitives::{Address, B256, Bytes, U256};
use alloy::providers::Provider;
use alloy::sol_types::{SolCall, SolEvent};
use holdback_protocol::money::Amount;

use crate::{Error, endpoint};

alloy::sol! {
    function transferWithMemo(address to, uint256 amount, bytes32 memo);
    event TransferWithMemo(address indexed from, address indexed to, uint256 amount, bytes32 indexed memo);
}

/// What the transaction must do.
#[derive(Clone, Copy, Debug)]
pub struct Due {
    pub token: Address,
    pub to: Address,
    pub amount: Amount,
    /// The end of its memo, which ties it to one challenge.
    pub memo_end: [u8; 7],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Unmined,
    /// It reverted, or the money went elsewhere, as a recipient's policy can have it do.
    Failed,
    Paid {
        from: Address,
    },
}

impl Due {
    /// Whether the transaction's bytes hold this call. It keeps a client's mistake from being sent, and proves nothing.
    pub fn is_in(self, transaction: &[u8]) -> bool {
        let call =
            transferWithMemoCall { to: self.to, amount: U256::from(self.amount.units()), memo: B256::ZERO }
                .abi_encode();
        let is_ours =
            |data: &[u8]| data.starts_with(&call[..call.len() - 32]) && data.ends_with(&self.memo_end);
        transaction.windows(call.len()).any(is_ours) && transaction.windows(20).any(|it| it == self.token)
    }

    pub async fn standing(self, provider: &impl Provider, transaction: B256) -> Result<Standing, Error> {
        let Some(receipt) = endpoint::receipt(provider, transaction).await? else {
            return Ok(Standing::Unmined);
        };
        let logs = receipt.logs.iter().filter(|log| log.address() == self.token);
        let paid = logs.filter_map(|log| TransferWithMemo::decode_log_data(log.data()).ok()).find(|it| {
            (it.to, it.amount) == (self.to, U256::from(self.amount.units()))
                && it.memo.ends_with(&self.memo_end)
        });
        Ok(paid.map_or(Standing::Failed, |it| Standing::Paid { from: it.from }))
    }
}

/// The endpoint's reason, if it refuses.
pub async fn broadcast(provider: &impl Provider, transaction: &Bytes) -> Result<Option<String>, Error> {
    match endpoint::ask::<B256>(provider, "eth_sendRawTransaction", (transaction.clone(),)).await {
        Err(Error::Rpc(error)) if error.is_error_resp() => {
            Ok(error.as_error_resp().map(|it| it.message.to_string()))
        }
        sent => sent.map(|_| None),
    }
}
