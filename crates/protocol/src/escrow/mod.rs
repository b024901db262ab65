//! What the escrow, its vault and its court take signed, store and pay, computed without a chain.
//!
//! `contracts/src/interfaces/IEscrow.sol` is the other half; the tests of `holdback-chain` hold the two equal.

mod deployment;
mod deposit;
mod dispute;
mod listing;
mod mandate;
mod messages;
mod panel;
mod payouts;
mod prepaid;
mod stake;
mod state;
mod vouching;

pub use deployment::Deployment;
pub(crate) use deployment::Separator;
pub use deposit::Transfer;
pub use dispute::{Awards, Bond, Challenge, Hold, Party, Ruling, Stage, Subject};
pub use listing::{Listing, Rating};
pub use mandate::Mandate;
pub(crate) use messages::units;
pub use messages::{
    Abandonment, Acceptance, Acknowledgement, Approval, Cancellation, ReceiveWithAuthorization, Submission,
    Terms, Verdict,
};
pub use panel::{Member, Panel, PanelError};
pub use payouts::{Outcome, Payouts, provider_share};
pub use prepaid::{Grant, Reclaim, Spending, TransferWithAuthorization};
pub use stake::{Enrolment, Pledging, Staking, Unstaking};
pub use state::{State, TermsError};
pub use vouching::{Commitment, Vouching};
