//! How often an owner's claims are audited, and the local beacon that draws them.
//!
//! An owner's record is derived from its jobs' files each time. So no outcome can count twice, outlive a block that the
//! chain undid, or be lost while the files can be rebuilt.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use alloy::primitives::Address;
use holdback_api::Tier;
use holdback_chain::Pot;
use holdback_protocol::draw::{Beacon, MILLION, Round};
use holdback_protocol::escrow::Terms;
use holdback_protocol::money::Amount;
use holdback_trust::{Chance, Exposure, Record};

use super::Desk;
use crate::denial::{DenialKind, Result};
use crate::file::{JobFile, Validated, shelf};

/// A record forgets all but a part in 10^11 of what lies further back.
const JOBS_REMEMBERED: usize = 500;

/// What a slash is sure to find. Only the floor counts, since an owner who sees one coming can lock the rest in a job of
/// its own.
pub fn slashable(pot: &Pot) -> Amount {
    let staying = pot.balance.units().saturating_sub(pot.leaving.units());
    Amount::from_units(staying.saturating_sub(pot.locked.units()).min(pot.floor.units()))
}

impl Desk {
    pub(crate) async fn record_of(&self, owner: Address) -> Result<Record> {
        let mut outcomes = BTreeMap::new();
        // Slashes have a shelf of their own, so that no number of later jobs hides one.
        for shelf in [shelf::of("judged", owner), shelf::of("slashed", owner)] {
            let marks = self.gather(&shelf, JOBS_REMEMBERED, |file| Some(file.marks())).await?;
            let own = marks.into_iter().flatten().filter(|mark| mark.owner == owner);
            outcomes.extend(own.map(|mark| (mark.position, mark.outcome)));
        }
        let mut record = Record::default();
        for outcome in outcomes.into_values() {
            match outcome {
                Validated::Slash => record.slash(),
                checked => record.observe(checked == Validated::Pass),
            }
        }
        Ok(record)
    }

    /// For a claim on a job with these terms, in millionths and rounded up.
    pub(crate) async fn audit_rate(&self, owner: Address, terms: &Terms) -> Result<u32> {
        let (policy, now) = (&self.parts.policy, self.now());
        if policy.tier == Tier::Faucet {
            return Ok(MILLION);
        }
        let pot = holdback_chain::pot(&self.parts.chain, self.deployment(), owner, terms.arbiter).await?;
        // Stake that a case may already take deters nothing more.
        if pot.locks.iter().any(|lock| lock.challenged && lock.until >= now) {
            return Ok(MILLION);
        }
        let mut dearest = terms.price;
        for lock in pot.locks.iter().filter(|lock| lock.until >= now) {
            let price = |file: JobFile| {
                let is_over = !lock.challenged && file.standing().window_end.is_some_and(|end| now > end);
                Some(if is_over { 0 } else { file.terms.price })
            };
            let known = self.gather(&shelf::of_stake(&lock.job[..]), 1, price).await?.pop();
            // Of another verifier's job there is only the lock to go by.
            dearest = dearest.max(known.unwrap_or(lock.amount.units()));
        }
        let exposure = Exposure {
            price: dearest,
            // What a run cost is the provider's own word, so its bound stands in.
            cost: dearest,
            success: Chance::NEVER,
            allowance: NonZeroU32::new(pot.allowance.into()).unwrap_or(NonZeroU32::MIN),
            slashed: Chance::HALF,
            challenged: Chance::NEVER,
            is_faucet: false,
        };
        let rate = self.record_of(owner).await?.audit_rate(exposure, slashable(&pot).units());
        let rate = rate.unwrap_or(Chance::CERTAIN).get().max(policy.auditing.rate_min.get());
        Ok((rate * f64::from(MILLION)).ceil() as u32)
    }

    /// The one that new lots name.
    pub(crate) fn beacon(&self) -> Beacon {
        self.parts.policy.auditing.drand.as_ref().map_or(self.own_beacon.beacon(), |drand| drand.beacon)
    }

    pub fn local_beacon(&self) -> Result<Beacon> {
        Some(self.beacon()).filter(|beacon| *beacon == self.own_beacon.beacon()).ok_or_else(|| {
            let detail = "This node draws its audits from drand, and has no beacon of its own";
            DenialKind::Missing.because("not_found", detail, "/v1/node names the chain")
        })
    }

    /// The newest if `number` is None. Nothing for a round that lies ahead, or could decide a lot which the chain has
    /// not confirmed: its provider could still leave.
    pub async fn local_round(&self, number: Option<u64>) -> Result<Option<Round>> {
        let (beacon, now) = (self.local_beacon()?, self.now());
        let cast_at = |file: JobFile| file.uncommitted(&file.standing()).map(|cast| cast.at);
        let horizon =
            self.gather(shelf::UNCOMMITTED, usize::MAX, cast_at).await?.into_iter().fold(now, u64::min);
        Ok(self.own_beacon.round(number.unwrap_or(beacon.round_after(horizon) - 1), horizon))
    }
}
