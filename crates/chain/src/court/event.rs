//! What the court logs about a job.

use alloy::primitives::{Address, B256, Bytes};
use alloy::rpc::types::Log;
use alloy::sol_types::SolEventInterface;
use holdback_protocol::escrow::{Awards, Ruling, Subject, Terms};
use holdback_protocol::money::Amount;
use serde::{Deserialize, Serialize};

use super::{awards, known};
use crate::Error;
use crate::bindings::court::CourtEvents;
use crate::send::amount;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CourtEvent {
    /// The buyer vouched for its tests.
    Bonded {
        from: Address,
        amount: Amount,
    },
    /// The buyer's bond went back. One that is slashed has no such event.
    Unbonded,
    /// A challenge or a hold. `until` is the last Unix second for a ruling.
    Opened {
        terms: Terms,
        subject: Subject,
        challenger: Address,
        bond: Amount,
        grounds: B256,
        until: u64,
    },
    /// `signatures` are as they were sent: only `Cause::ruling` sorts out those that counted.
    Ruled {
        ruling: Ruling,
        signatures: Vec<Bytes>,
        awards: Awards,
    },
    Expired,
}

impl CourtEvent {
    /// The event and its job's id. None for the court's events about payouts, which are as the escrow's.
    pub(crate) fn decode(log: &Log) -> Result<Option<(B256, Self)>, Error> {
        use CourtEvents as E;
        let event = E::decode_log(&log.inner).map_err(|error| Error::Nonsense(error.to_string()))?;
        Ok(Some(match event.data {
            E::Bonded(e) => (e.jobId, Self::Bonded { from: e.from, amount: amount(e.amount)? }),
            E::Unbonded(e) => (e.jobId, Self::Unbonded),
            E::Opened(e) => {
                let opened = Self::Opened {
                    terms: (&e.terms).into(),
                    subject: known("subject", e.subject, Subject::from_code)?,
                    challenger: e.challenger,
                    bond: amount(e.bond)?,
                    grounds: e.grounds,
                    until: e.until,
                };
                (e.jobId, opened)
            }
            E::Ruled(e) => {
                let (pays, fault, findings) = (e.ruling.pays, e.ruling.fault, e.ruling.findings);
                let ruling = Ruling { jobId: e.jobId, pays, fault, findings, wrappedKey: e.wrappedKey };
                (e.jobId, Self::Ruled { ruling, signatures: e.signatures, awards: awards(&e.awards) })
            }
            E::Expired(e) => (e.jobId, Self::Expired),
            E::Credited(_) | E::Withdrawn(_) => return Ok(None),
        }))
    }
}
