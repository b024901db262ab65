//! Somebody else's ERC-8183 contract, as its evaluator meets it. Its variants agree on all that is used here.

use alloy::primitives::{Address, B256, Bytes, U256};
use alloy::providers::Provider;
use alloy::sol_types::SolEvent;

use crate::{Error, Message, endpoint};

alloy::sol! {
    function getJob(uint256 jobId);
    function complete(uint256 jobId, bytes32 reason, bytes optParams);
    function reject(uint256 jobId, bytes32 reason, bytes optParams);
    event JobSubmitted(uint256 indexed jobId, address indexed provider, bytes32 deliverable);
}

const MARK: &[u8] = b"holdback:";

#[derive(Clone, Copy, Debug)]
pub struct ForeignJob {
    pub contract: Address,
    pub id: U256,
}

impl ForeignJob {
    /// Each SHA-256 that the job's description names after `holdback:`.
    ///
    /// Every variant orders the fields of a job differently, so they are not decoded. No other is long enough for this.
    pub async fn packages(self, provider: &impl Provider) -> Result<Vec<B256>, Error> {
        let job = provider.call(Message::new(self.contract, getJobCall { jobId: self.id }).request()).await?;
        let digits = job.windows(MARK.len() + 64).filter_map(|text| text.strip_prefix(MARK));
        Ok(digits.filter_map(|digits| B256::try_from(&alloy::hex::decode(digits).ok()?[..]).ok()).collect())
    }

    /// What `transaction` submitted for the job, and the number of its block.
    pub async fn deliverable(
        self,
        provider: &impl Provider,
        transaction: B256,
    ) -> Result<Option<(B256, u64)>, Error> {
        let Some(receipt) = endpoint::receipt(provider, transaction).await? else { return Ok(None) };
        let logs = receipt.logs.iter().filter(|log| log.address() == self.contract);
        let submitted = logs
            .filter_map(|log| JobSubmitted::decode_log_data(log.data()).ok())
            .rfind(|it| it.jobId == self.id);
        Ok(submitted.map(|it| (it.deliverable, receipt.block_number.to())))
    }

    pub fn decision(self, passed: bool, reason: B256) -> Message {
        match passed {
            true => {
                Message::new(self.contract, completeCall { jobId: self.id, reason, optParams: Bytes::new() })
            }
            false => {
                Message::new(self.contract, rejectCall { jobId: self.id, reason, optParams: Bytes::new() })
            }
        }
    }
}
