//! Takes a job from funding through grading to a settled receipt, on any chain that alloy reaches, and holds a
//! receipt against that chain and against a fresh grading.
//!
//! A job starts from a [`FitTask`]. Its [`Verifier`] proposes terms, funds them once each [`Party`] has signed,
//! receives the work, and settles the evidence from the task's grader.

mod confirm;
mod error;
mod fit;
mod job;
mod party;
mod replay;
mod verifier;

pub use confirm::{Confirmation, confirm};
pub use error::Error;
pub use fit::FitTask;
pub use job::{Delivery, Job, Order};
pub use party::Party;
pub use replay::replay;
pub use verifier::{Settled, Verifier};

/// For a salt or a key.
pub fn random_bytes() -> [u8; 32] {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).expect("the kernel gives random bytes");
    bytes
}

/// The grader's kind of error, for a step around grading that cannot go on.
fn fault(code: &'static str, problem: String, hint: String) -> holdback_grader::Fault {
    holdback_grader::Fault { code, problem, hint, log: String::new() }
}
