//! Waives the fee of a hire that explores, under a daily cap.

use alloy::primitives::Address;
use holdback_protocol::escrow::{State, Terms};
use holdback_protocol::money::Amount;
use serde::{Deserialize, Serialize};

use super::hiring::{ROUTE, RouteFile};
use crate::clock::DAY_SECONDS;
use crate::denial::{DenialKind, Result};
use crate::desk::{Desk, Writing};
use crate::file::JobFile;
use crate::stored::row;

const SUBSIDY: &str = "subsidy";
/// One buyer gets this part of a day's subsidy at most.
const BUYERS_SHARE: u128 = 10;

#[derive(Default, Serialize, Deserialize)]
struct Waived {
    day: u64,
    that_day: Amount,
}

impl Desk {
    /// Whether these terms may offer less than the node's fee: a trial's may, and those that follow a route that explores.
    pub(crate) async fn is_fee_waived(&self, caller: Address, terms: &Terms) -> Result<bool> {
        Ok(caller == self.verifier() || self.waiver(caller, terms).await?.is_some())
    }

    /// Counts a job's waived fees against the subsidy, in the transaction that posts it.
    pub(crate) async fn draw_subsidy(
        &self,
        writing: &mut Writing,
        caller: Address,
        job: &JobFile,
    ) -> Result<()> {
        if job.terms.verifierFee >= self.parts.policy.fee.units() || caller == self.verifier() {
            return Ok(());
        }
        match self.waiver(caller, &job.terms).await? {
            Some((_, RouteFile { job: Some(_), .. })) => Ok(()),
            Some((version, file)) if self.waive(writing, caller, job.terms.attempts).await? => {
                let file = RouteFile { job: Some(job.id), charged_on: Some(self.today()), ..file };
                writing.batch.put(row(ROUTE, file.route.id, version, &file));
                Ok(())
            }
            _ => {
                let detail = "The subsidy that was to meet this job's fees is spent";
                Err(DenialKind::Conflict.because("subsidy_spent", detail, "Ask for another route"))
            }
        }
    }

    async fn waiver(&self, caller: Address, terms: &Terms) -> Result<Option<(u64, RouteFile)>> {
        let follows = |RouteFile { buyer, work, route, job, .. }: &RouteFile| {
            (*buyer, *work, route.chosen.provider, route.chosen.price.units())
                == (caller, terms.work, terms.provider, terms.price)
                && route.fee == Amount::ZERO
                && terms.attempts <= route.request.attempts
                && job.is_none_or(|job| job == self.deployment().job_id(terms))
        };
        Ok(self.document(ROUTE, terms.salt).await?.filter(|(_, file)| follows(file)))
    }

    /// Returns whether today's subsidy has room for the fees of so many attempts, and if so takes them in `writing`.
    pub(super) async fn waive(&self, writing: &mut Writing, buyer: Address, attempts: u8) -> Result<bool> {
        let (policy, today) = (&self.parts.policy, self.today());
        let (fees, cap) =
            (policy.fee.units().saturating_mul(attempts.into()), policy.directory.subsidy_daily.units());
        for (id, cap) in accounts(buyer).into_iter().zip([cap, cap / BUYERS_SHARE]) {
            let (version, waived) = self.document::<Waived>(SUBSIDY, &id).await?.unwrap_or_default();
            let total = fees.saturating_add(if today > waived.day { 0 } else { waived.that_day.units() });
            if total > cap {
                return Ok(false);
            }
            let waived = Waived { day: today.max(waived.day), that_day: Amount::from_units(total) };
            writing.batch.put(row(SUBSIDY, id, version, &waived));
        }
        Ok(true)
    }

    /// Gives back the fees of attempts that an ended job did not use, or cancelled jobs could spend the subsidy for nothing.
    pub(super) async fn return_subsidy(&self, job: &JobFile) -> Result<()> {
        let standing = job.standing();
        if job.terms.verifierFee != 0 || !matches!(standing.state, State::Paid | State::Refunded) {
            return Ok(());
        }
        let unused = job.terms.attempts.saturating_sub(standing.attempts_used);
        let fees = self.parts.policy.fee.units().saturating_mul(unused.into());
        while let Some((version, file)) = self.document::<RouteFile>(ROUTE, job.terms.salt).await?
            && let Some(day) = file.charged_on.filter(|_| file.job == Some(job.id))
        {
            let mut writing = Writing::default();
            for id in accounts(file.buyer) {
                let held = self.document::<Waived>(SUBSIDY, &id).await?.filter(|(_, it)| it.day == day);
                if let Some((version, waived)) = held {
                    let that_day = Amount::from_units(waived.that_day.units().saturating_sub(fees));
                    writing.batch.put(row(SUBSIDY, id, version, &Waived { day, that_day }));
                }
            }
            let file = RouteFile { charged_on: None, ..file };
            writing.batch.put(row(ROUTE, file.route.id, version, &file));
            self.commit("subsidy", writing).await?;
        }
        Ok(())
    }

    fn today(&self) -> u64 {
        self.parts.clock.own() / DAY_SECONDS
    }
}

fn accounts(buyer: Address) -> [String; 2] {
    ["node".into(), format!("buyer/{buyer:x}")]
}
