//! What a mined transaction did to the escrow and its court.

use alloy::primitives::{Address, B256, Bytes};
use alloy::providers::Provider;
use alloy::rpc::types::{Log, TransactionReceipt};
use alloy::sol_types::SolEventInterface;
use holdback_protocol::escrow::{Payouts, State};
use holdback_protocol::money::Amount;
use serde::{Deserialize, Serialize};

use crate::bindings::court::CourtEvents;
use crate::bindings::escrow::{self as abi, EscrowEvents};
use crate::send::amount;
use crate::{CourtEvent, Error};

/// A transaction that succeeded. It has one confirmation, so a reorganisation can still undo it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mined {
    pub tx_hash: B256,
    pub block_number: u64,
    /// Unix seconds.
    pub block_time: u64,
    pub gas_used: u64,
    pub events: Vec<Event>,
    /// Who got what over the job's whole life, if this transaction ended it.
    pub payouts: Option<Payouts>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(
    clippy::large_enum_variant,
    reason = "events are read a few thousand at a time, and matched by value"
)]
pub enum Event {
    /// A job changed. A fail with attempts left moves it to `Accepted` again.
    ///
    /// `message` is the `eip712_hash_struct()` of the acceptance, verdict, cancellation, abandonment, approval,
    /// challenge, hold or ruling that caused it, and so vouches for all its fields. Funding alone and the passing of
    /// time have none.
    Moved { job_id: B256, state: State, message: Option<B256> },
    /// The verifier committed the next attempt's result to the draw whose lot has this digest.
    Committed { job_id: B256, lot: B256 },
    /// What the job did not need of the money at its deposit address went to its buyer.
    Returned { job_id: B256, amount: Amount },
    /// A pass carried the key to the work, encrypted to the buyer.
    KeyDelivered { job_id: B256, wrapped_key: Bytes },
    /// The token refused this payout, which now waits to be withdrawn.
    Credited { account: Address, amount: Amount },
    /// The fees from this verifier's jobs were paid out.
    Collected { verifier: Address, fees: Fees },
    /// A payout that the token had refused was made.
    Withdrawn { account: Address, amount: Amount },
    /// The administrator, its proposed successor or the limits on new jobs changed.
    Administered,
    /// A step in a job's dispute. For a job that was paid at once, no other event tells of it.
    Court { job_id: B256, event: CourtEvent },
}

/// Fees from one verifier's jobs. They stay in the escrow until somebody collects them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fees {
    pub verifier: Amount,
    pub treasury: Amount,
    pub judges: Amount,
    pub reserve: Amount,
}

impl Fees {
    pub(crate) fn decode(fees: abi::Fees) -> Result<Self, Error> {
        Ok(Self {
            verifier: amount(fees.verifier)?,
            treasury: amount(fees.treasury)?,
            judges: amount(fees.judges)?,
            reserve: amount(fees.reserve)?,
        })
    }
}

impl Mined {
    /// The state in which this transaction left its job.
    pub fn state(&self) -> Option<State> {
        self.events.iter().find_map(|event| match event {
            Event::Moved { state, .. } => Some(*state),
            _ => None,
        })
    }

    /// The final state and the payouts, if this transaction ended the job.
    ///
    /// Provider and buyer have their money unless it was `Credited`; the others get theirs when it is collected.
    pub fn ended(&self) -> Option<(State, Payouts)> {
        self.state().zip(self.payouts)
    }

    pub(crate) async fn read(
        provider: &impl Provider,
        contracts: &[Address],
        receipt: &TransactionReceipt,
    ) -> Result<Self, Error> {
        let missing = || Error::Nonsense("the receipt's block is missing".into());
        let block_hash = receipt.block_hash.ok_or_else(missing)?;
        let block = provider.get_block_by_hash(block_hash).await?.ok_or_else(missing)?;
        let logs = receipt.logs().iter().filter(|log| contracts.contains(&log.address()));
        Ok(Self {
            tx_hash: receipt.transaction_hash,
            block_number: block.header.number,
            block_time: block.header.timestamp,
            gas_used: receipt.gas_used,
            events: logs.filter_map(|log| Event::decode(log).transpose()).collect::<Result<_, _>>()?,
            payouts: None,
        })
    }
}

impl Event {
    /// None for a kind that neither escrow nor court logs.
    pub(crate) fn decode(log: &Log) -> Result<Option<Self>, Error> {
        let is_among = |kinds: &[[u8; 32]]| log.topic0().is_some_and(|kind| kinds.contains(&kind.0));
        if is_among(EscrowEvents::SELECTORS) {
            Self::of_escrow(log).map(Some)
        } else if is_among(CourtEvents::SELECTORS) {
            Ok(CourtEvent::decode(log)?.map(|(job_id, event)| Self::Court { job_id, event }))
        } else {
            Ok(None)
        }
    }

    fn of_escrow(log: &Log) -> Result<Self, Error> {
        use EscrowEvents as E;
        let event = E::decode_log(&log.inner).map_err(|error| Error::Nonsense(error.to_string()))?;
        let moved = |job_id, state, message: B256| Self::Moved {
            job_id,
            state,
            message: Some(message).filter(|message| !message.is_zero()),
        };
        Ok(match event.data {
            E::Funded(e) => moved(e.jobId, State::Funded, B256::ZERO),
            E::Accepted(e) => moved(e.jobId, State::Accepted, e.message),
            E::Reopened(e) => moved(e.jobId, State::Funded, e.message),
            E::FailedWithAttemptsLeft(e) => moved(e.jobId, State::Accepted, e.message),
            E::Passed(e) => moved(e.jobId, State::Passed, e.message),
            E::Failed(e) => moved(e.jobId, State::Failed, e.message),
            E::Challenged(e) => moved(e.jobId, State::Challenged, e.message),
            E::Paid(e) => moved(e.jobId, State::Paid, e.message),
            E::Refunded(e) => moved(e.jobId, State::Refunded, e.message),
            E::Committed(e) => Self::Committed { job_id: e.jobId, lot: e.lot },
            E::KeyDelivered(e) => Self::KeyDelivered { job_id: e.jobId, wrapped_key: e.wrappedKey },
            E::Returned(e) => Self::Returned { job_id: e.jobId, amount: amount(e.amount)? },
            E::Credited(e) => Self::Credited { account: e.account, amount: amount(e.amount)? },
            E::Collected(e) => Self::Collected { verifier: e.verifier, fees: Fees::decode(e.fees)? },
            E::Withdrawn(e) => Self::Withdrawn { account: e.account, amount: amount(e.amount)? },
            E::LimitsSet(_) | E::OwnershipTransferStarted(_) | E::OwnershipTransferred(_) => {
                Self::Administered
            }
        })
    }
}
