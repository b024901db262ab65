//! What a mined transaction did to the escrow.

use alloy::primitives::{Address, B256, Bytes};
use alloy::providers::Provider;
use alloy::rpc::types::{Log, TransactionReceipt};
use alloy::sol_types::SolEventInterface;
use holdback_protocol::escrow::{Payouts, State};
use holdback_protocol::money::Amount;

use crate::Error;
use crate::bindings::escrow::EscrowEvents;
use crate::send::amount;

/// A transaction that succeeded. It has one confirmation, so a reorganisation can still undo it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mined {
    pub tx_hash: B256,
    pub block_number: u64,
    /// Unix seconds.
    pub block_time: u64,
    pub gas_used: u64,
    pub events: Vec<Event>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    Funded { job_id: B256, buyer: Address, deposit: Amount },
    Accepted { job_id: B256, provider: Address, payee: Address, due: u64 },
    Reopened { job_id: B256, round: u32 },
    Graded { job_id: B256, attempt: u8, passed: bool, evidence: B256, wrapped_key: Bytes },
    Ended { job_id: B256, state: State, payouts: Payouts },
    // The token refused this payout, which now waits to be withdrawn.
    Credited { job_id: B256, account: Address, amount: Amount },
    Withdrawn { account: Address, amount: Amount },
}

impl Mined {
    /// The final state and who got what over the job's whole life, if this transaction ended the job.
    ///
    /// Provider and buyer have their money unless it was `Credited`; the others withdraw theirs.
    pub fn ended(&self) -> Option<(State, Payouts)> {
        self.events.iter().find_map(|event| match event {
            Event::Ended { state, payouts, .. } => Some((*state, *payouts)),
            _ => None,
        })
    }

    pub(crate) async fn read(
        provider: &impl Provider,
        escrow: Address,
        receipt: &TransactionReceipt,
    ) -> Result<Self, Error> {
        let missing = || Error::Nonsense("the receipt's block is missing".into());
        let block_hash = receipt.block_hash.ok_or_else(missing)?;
        let block = provider.get_block_by_hash(block_hash).await?.ok_or_else(missing)?;
        let logs = receipt.logs().iter().filter(|log| log.address() == escrow);
        Ok(Self {
            tx_hash: receipt.transaction_hash,
            block_number: block.header.number,
            block_time: block.header.timestamp,
            gas_used: receipt.gas_used,
            events: logs.map(Event::decode).collect::<Result<_, _>>()?,
        })
    }
}

impl Event {
    fn decode(log: &Log) -> Result<Self, Error> {
        use EscrowEvents as E;
        let event = E::decode_log(&log.inner).map_err(|error| Error::Nonsense(error.to_string()))?;
        Ok(match event.data {
            E::Funded(e) => Self::Funded { job_id: e.jobId, buyer: e.buyer, deposit: amount(e.deposit)? },
            E::Accepted(e) => {
                Self::Accepted { job_id: e.jobId, provider: e.provider, payee: e.payee, due: e.due }
            }
            E::Reopened(e) => Self::Reopened { job_id: e.jobId, round: e.round },
            E::Graded(e) => Self::Graded {
                job_id: e.jobId,
                attempt: e.attempt,
                passed: e.passed,
                evidence: e.evidence,
                wrapped_key: e.wrappedKey,
            },
            E::Ended(e) => Self::Ended { job_id: e.jobId, state: state(e.state)?, payouts: e.payouts.into() },
            E::Credited(e) => {
                Self::Credited { job_id: e.jobId, account: e.account, amount: amount(e.amount)? }
            }
            E::Withdrawn(e) => Self::Withdrawn { account: e.account, amount: amount(e.amount)? },
        })
    }
}

pub(crate) fn state(code: u8) -> Result<State, Error> {
    State::from_code(code).ok_or_else(|| Error::Nonsense(format!("job state {code}")))
}
