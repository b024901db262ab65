//! Whether a provider has declined against a second one who was given the same tasks.
//!
//! The test is Page's CUSUM on pairs of outcomes. A task that is hard for both, or easy for both, says nothing against
//! the first, so a change in the tasks raises no alarm.

/// Weights of about 1 to -2 are the log-likelihood ratio of "the first loses four of five disagreements" to "it loses
/// half of them".
const WORSE: u32 = 20;
const BETTER: u32 = 40;
/// Forgives a gap of about five passes in a hundred, which would otherwise add up against a second who never fails.
const AGREEMENT: u32 = 1;

/// One provider's standing against its shadows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Standing {
    pub pairs: u32,
    /// Pairs in which only the second passed.
    pub worse: u32,
    /// Pairs in which only the first passed.
    pub better: u32,
    /// From 0 to [`Self::ALARM`].
    pub score: u32,
    /// From when the score reaches the alarm until it is back at 0.
    pub has_declined: bool,
}

impl Standing {
    pub const ALARM: u32 = 8 * WORSE;

    /// Pairs must come in the order of their tasks.
    pub fn observe(&mut self, first_passed: bool, second_passed: bool) {
        self.pairs += 1;
        self.worse += u32::from(second_passed && !first_passed);
        self.better += u32::from(first_passed && !second_passed);
        self.score = match (first_passed, second_passed) {
            (false, true) => Self::ALARM.min(self.score + WORSE),
            (true, false) => self.score.saturating_sub(BETTER),
            _ => self.score.saturating_sub(AGREEMENT),
        };
        self.has_declined = self.score == Self::ALARM || (self.has_declined && self.score > 0);
    }
}
