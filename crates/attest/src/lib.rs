//! Binds a run to the machine that made it, and checks such evidence.
//!
//! An [`Attester`] has the machine sign a summary's binding beside its own measurement. [`examine`] checks that
//! offline, and [`verify`] also holds the measurement against an operator's [`Allowed`] list.

mod allowed;
mod check;
mod make;
mod measurement;
#[cfg(test)]
mod tests;

pub use allowed::Allowed;
pub use check::{Attested, examine, verify};
pub use make::{Attester, runtime};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}")]
pub struct Problem {
    pub problem: String,
    pub hint: String,
}

impl Problem {
    /// Libraries and programs quote their input, so a problem is cut short and made safe to show.
    fn new(problem: impl AsRef<str>, hint: impl Into<String>) -> Self {
        let short: String = problem.as_ref().trim().chars().take(500).collect();
        Self { problem: holdback_protocol::text::printable(&short), hint: hint.into() }
    }
}
