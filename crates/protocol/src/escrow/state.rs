//! The states of a job, and the rules by which the contract admits terms and moves between states.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Terms, Verdict};

/// The largest price or fee: a billion USDC.
pub(super) const AMOUNT_MAX: u128 = 1_000_000_000_000_000;
/// The contract stores times in 40 bits; this leaves room to add a grading time and a window.
const DEADLINE_MAX: u64 = 1 << 39;
const WINDOW_SECONDS_MAX: u32 = 365 * 24 * 3600;

/// Where a job stands. `Paid` and `Refunded` are final in the escrow; a price that was paid at once can still be
/// clawed back from the vault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Unfunded,
    Funded,
    Accepted,
    /// The price waits out the window, then goes to the provider.
    Passed,
    /// The price waits out the window, then goes back to the buyer.
    Failed,
    /// The price waits for a ruling.
    Challenged,
    Paid,
    Refunded,
}

impl State {
    /// Reads the contract's number for a state.
    pub fn from_code(code: u8) -> Option<Self> {
        use State::*;
        [Unfunded, Funded, Accepted, Passed, Failed, Challenged, Paid, Refunded]
            .get(usize::from(code))
            .copied()
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// Why the escrow would not fund some terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TermsError {
    #[error("the price must be between 1 and {AMOUNT_MAX} of the token's smallest unit")]
    Price,
    #[error("the verifier's fee must be at most {AMOUNT_MAX} of the token's smallest unit")]
    VerifierFee,
    #[error("a job needs at least one attempt")]
    Attempts,
    #[error("a job needs a verifier")]
    Verifier,
    #[error("an open job cannot name a payee: each provider names its own when it accepts")]
    Payee,
    #[error("the deadline must be a Unix time in seconds, at most {DEADLINE_MAX}")]
    Deadline,
    #[error("a job needs grading time, or work submitted at the deadline could never be paid")]
    GradingTime,
    #[error("the window must be at most 365 days")]
    Window,
    #[error("a job with stake or a dispute contract needs an arbiter")]
    Arbiter,
    #[error("the stake must be at most {AMOUNT_MAX} of the token's smallest unit")]
    Stake,
    #[error("a job with an arbiter needs a window in which it can be challenged")]
    NoWindow,
    #[error("with an arbiter, the time to the deadline, the grading time and the window must fit in 60 days")]
    TooLong,
    #[error("a job with an arbiter must name the vault's rules as its dispute contract")]
    Disputes,
}

impl Terms {
    /// From the funding of a job that has an arbiter to the latest end of its window, in seconds.
    pub const DISPUTABLE_TIME_MAX: u64 = 60 * 24 * 3600;

    /// Applies the contract's rules for terms, except those that need its clock or address.
    pub fn validate(&self) -> Result<(), TermsError> {
        let disputable = self.is_disputable();
        let faults = [
            (self.price == 0 || self.price > AMOUNT_MAX, TermsError::Price),
            (self.verifierFee > AMOUNT_MAX, TermsError::VerifierFee),
            (self.attempts == 0, TermsError::Attempts),
            (self.verifier.is_zero(), TermsError::Verifier),
            (self.is_open() && !self.payee.is_zero(), TermsError::Payee),
            (self.deadline > DEADLINE_MAX, TermsError::Deadline),
            (self.gradingTime == 0, TermsError::GradingTime),
            (self.window > WINDOW_SECONDS_MAX, TermsError::Window),
            (!disputable && (!self.disputes.is_zero() || self.stake != 0), TermsError::Arbiter),
            (self.stake > AMOUNT_MAX, TermsError::Stake),
            (disputable && self.window == 0, TermsError::NoWindow),
            // Funding comes before the deadline, so this is too long whenever it happens.
            (self.is_too_long(self.deadline.saturating_sub(1)), TermsError::TooLong),
            (disputable && self.disputes.is_zero(), TermsError::Disputes),
        ];
        faults.into_iter().try_for_each(|(found, fault)| if found { Err(fault) } else { Ok(()) })
    }

    /// As [`Self::validate`], with the limit on how long a disputable job that is funded at `now` may last.
    pub fn validate_at(&self, now: u64) -> Result<(), TermsError> {
        self.validate()?;
        if self.is_too_long(now) { Err(TermsError::TooLong) } else { Ok(()) }
    }

    fn is_too_long(&self, funded_at: u64) -> bool {
        let end = self.grading_end().saturating_add(self.window.into());
        self.is_disputable() && end > funded_at.saturating_add(Self::DISPUTABLE_TIME_MAX)
    }

    /// Whether a verdict can be challenged, and the provider can hold the job.
    pub fn is_disputable(&self) -> bool {
        !self.arbiter.is_zero()
    }

    /// Whether a pass is paid before its window ends, because the stake could repay it.
    pub fn pays_at_once(&self) -> bool {
        self.window > 0 && self.stake >= self.price
    }

    /// Whether any provider may accept.
    pub fn is_open(&self) -> bool {
        self.provider.is_zero()
    }

    /// The last second at which a provider who accepted at `accepted_at` may submit.
    pub fn due(&self, accepted_at: u64) -> u64 {
        match self.workTime {
            0 => self.deadline,
            work_time => self.deadline.min(accepted_at.saturating_add(work_time.into())),
        }
    }

    /// The last second at which a verdict can settle. After it, anyone can refund an undecided job.
    pub fn grading_end(&self) -> u64 {
        self.deadline.saturating_add(self.gradingTime.into())
    }

    /// The state in which settling `verdict` leaves an accepted job.
    pub fn state_after(&self, verdict: &Verdict) -> State {
        match (verdict.passed, self.window) {
            (true, 0) => State::Paid,
            (true, _) if self.pays_at_once() => State::Paid,
            (true, _) => State::Passed,
            (false, _) if verdict.attempt < self.attempts => State::Accepted,
            (false, 0) => State::Refunded,
            (false, _) => State::Failed,
        }
    }
}
