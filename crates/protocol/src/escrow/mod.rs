//! What the escrow contract signs, stores and pays, computed without a chain.
//!
//! `contracts/src/interfaces/IEscrow.sol` is the other half; the tests of `holdback-chain` hold the two equal.

mod deployment;
mod mandate;
mod messages;
mod payouts;
mod prepaid;
mod state;

pub use deployment::Deployment;
pub use mandate::Mandate;
pub use messages::{
    Abandonment, Acceptance, Acknowledgement, Approval, Cancellation, ReceiveWithAuthorization, Submission,
    Terms, Verdict,
};
pub use payouts::{Outcome, Payouts};
pub use prepaid::{Grant, Reclaim, Spending, TransferWithAuthorization};
pub use state::{State, TermsError};
