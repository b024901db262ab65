//! Takes a job from funding through grading to a settled receipt, on any chain that alloy reaches, and holds a
//! receipt against that chain and against a fresh grading.
//!
//! A [`Desk`] takes the parties' requests, and [`Desk::serve`] carries them out. The chain is the authority: a job's
//! state is what its confirmed events say, and every step can be repeated, by any process that shares the store.

mod agents;
mod beacon;
mod browser;
mod causes;
mod clock;
mod confirm;
mod denial;
mod desk;
mod directory;
mod dispute;
pub mod dossier;
mod duties;
mod error;
pub mod examination;
pub mod examiner;
mod file;
mod fit;
mod job;
mod judge;
mod keys;
mod log;
mod operating;
mod outbound;
mod party;
mod policy;
mod replay;
mod shop;
mod stored;
#[cfg(test)]
mod testing;
mod tickets;
mod verifier;

pub use agents::Agents;
pub use beacon::Drand;
pub use causes::causes;
pub use clock::{Clock, system_time};
pub use confirm::{Confirmation, confirm};
pub use denial::{Denial, DenialKind, DeskError};
pub use desk::{Changed, Counters, Decision, Desk, Paging, Parts, Pushed, slashable};
pub use dispute::{Dispute, DisputeStatus};
pub use error::Error;
pub use fit::FitTask;
pub use job::{Delivery, Job, Order};
pub use judge::{Brief, Judge};
pub use keys::Keys;
pub use log::Anchoring;
pub use operating::{Admitted, Books, Roster, parked_jobs, retry_parked, rotate_keys};
pub use outbound::Outbound;
pub use party::Party;
pub use policy::{Auditing, BEACON_SECONDS_MAX, Policy};
pub use replay::replay;
pub use shop::{Facilitator, OrderDraft, Payment};
pub use tickets::confirm_ticket;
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
