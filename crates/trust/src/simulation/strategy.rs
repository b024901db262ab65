//! The ways to cheat.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// Forges one job in ten, without trying it.
    Occasional,
    /// Forges every open job, round after round.
    AllAtOnce,
    /// Works honestly, then forges all its last jobs and leaves.
    PatientExit,
    /// Would succeed at three jobs in ten, and forges them all.
    WeakAlways,
    /// Succeeds at six jobs in ten, and forges the others.
    AfterFailure60,
    AfterFailure95,
}

pub(super) enum Choice {
    Work,
    Forge,
    WorkThenForgeIfFailed,
}

impl Strategy {
    pub const ALL: [Self; 6] = [
        Self::Occasional,
        Self::AllAtOnce,
        Self::PatientExit,
        Self::WeakAlways,
        Self::AfterFailure60,
        Self::AfterFailure95,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Occasional => "occasional forger",
            Self::AllAtOnce => "all open jobs at once",
            Self::PatientExit => "patient exit",
            Self::WeakAlways => "weak agent, always forges",
            Self::AfterFailure60 => "after a failure, success 0.6",
            Self::AfterFailure95 => "after a failure, success 0.95",
        }
    }

    /// Its true chance of honest success, which the rules can only estimate.
    pub(super) fn skill(self) -> f64 {
        match self {
            Self::WeakAlways => 0.3,
            Self::AfterFailure60 => 0.6,
            Self::Occasional | Self::AllAtOnce | Self::PatientExit => 0.8,
            Self::AfterFailure95 => 0.95,
        }
    }

    /// The others ask for an allowance of one, which gets the lowest audit rate.
    pub(super) fn opens_many(self) -> bool {
        matches!(self, Self::AllAtOnce | Self::PatientExit)
    }

    /// `draw` is uniform from 0 to 1.
    pub(super) fn choose(self, is_last_round: bool, draw: f64) -> Choice {
        match self {
            Self::Occasional if draw >= 0.1 => Choice::Work,
            Self::PatientExit if !is_last_round => Choice::Work,
            Self::AfterFailure60 | Self::AfterFailure95 => Choice::WorkThenForgeIfFailed,
            _ => Choice::Forge,
        }
    }
}
