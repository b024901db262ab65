//! Holds an attempt's trajectory against the job, and its draw against the receipt's other times.

use super::audit::Audit;
use super::settlement::CLOCK_SKEW_SECONDS_MAX;
use super::{Attempt, FaultCode, Inclusion, Role};
use crate::escrow::Vouching;
use crate::evidence::{Evidence, Recorded, Vouched};
use crate::times::rfc3339;
use crate::trajectory::JobBinding;

impl Audit<'_> {
    pub(super) fn recorded(&mut self, attempt: &Attempt, evidence: &Evidence, recorded: &Recorded) {
        let (receipt, submission) = (self.receipt, &attempt.submission.message);
        let job = JobBinding {
            job_id: receipt.job_id,
            provider: submission.provider,
            round: submission.round,
            attempt: submission.attempt,
        };
        if let Err(problem) = recorded.check(&receipt.spec, &receipt.terms, job, evidence) {
            self.fault(FaultCode::Trajectory, problem);
        }
        let summary = &recorded.extract.seal.summary;
        let Some(vouched) = &recorded.vouched else {
            return self.same(
                "The run's recorder",
                summary.recorder,
                "the receipt's key is",
                receipt.issuer.key,
            );
        };
        let vouching = Vouching { jobId: receipt.job_id, summary: summary.binding().0.into() };
        self.signed(Role::Provider, "the vouching for its run", &vouching, &vouched.signature);
        if let Some(committed) = vouched.committed {
            self.draw_times(vouched, committed, attempt.verdict.message.submittedAt);
        }
    }

    fn draw_times(&mut self, vouched: &Vouched, committed: Inclusion, submitted: u64) {
        let is_before = |one: Inclusion, other: Inclusion| one.time < other.time || one.block < other.block;
        let accepted = self.receipt.acceptance.as_ref().map(|accepted| accepted.included);
        let settled = self.receipt.verdict_included().unwrap_or(self.receipt.settlement.included);
        let lot = &vouched.lot;
        // A block's time may lag behind the beacon's clock by the lot's delay.
        let latest = settled.time.saturating_add(lot.delay_seconds.into());
        let problem = if accepted.is_some_and(|accepted| is_before(committed, accepted))
            || committed.time.saturating_add(CLOCK_SKEW_SECONDS_MAX) < submitted
        {
            "before the work was submitted"
        } else if is_before(settled, committed) {
            "after the verdict"
        } else if vouched.round.is_some_and(|round| lot.beacon.time_of(round.number) > latest) {
            "and its round had not come when the verdict was settled"
        } else {
            return;
        };
        self.fault(
            FaultCode::Timing,
            format!("The draw was committed at {}, {problem}", rfc3339(committed.time)),
        );
    }
}
