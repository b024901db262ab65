//! Holds a verified receipt against its job's court, which may have changed the outcome since.

use alloy::providers::Provider;
use holdback_chain::{Case, Error, case, inspect};
use holdback_protocol::escrow::{Stage, Subject};
use holdback_protocol::receipt::{Cause, Fault, FaultCode, Receipt};
use serde::Serialize;

use crate::Confirmation;

/// The case of a receipt's job, as it stands now.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Dispute {
    pub status: DisputeStatus,
    #[serde(flatten)]
    pub case: Case,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DisputeStatus {
    Open,
    /// The price stays where the verdict sent it.
    Upheld,
    Overturned,
    /// A hold was ruled on, which contradicts no verdict of this receipt.
    Decided,
    /// The time for a ruling is over, whether or not anybody has told the court.
    Expired,
}

/// Adds the job's case to `found`, with a fault if the receipt contradicts it or a later ruling the receipt.
pub(crate) async fn inquire(
    provider: &impl Provider,
    receipt: &Receipt,
    found: &mut Confirmation,
) -> Result<(), Error> {
    let Receipt { deployment, terms, settlement, .. } = receipt;
    if !terms.is_disputable() {
        return Ok(());
    } else if !inspect::runs_our_court(provider, deployment, terms.disputes).await? {
        let message = format!("On this chain, {} is not this version's court for the escrow", terms.disputes);
        found.faults.push(Fault::new(FaultCode::Chain, message));
        return Ok(());
    }
    // The time is read first, so that a ruling which lands in between is not taken for silence.
    let now =
        provider.get_block_by_number(Default::default()).await?.map_or(0, |block| block.header.timestamp);
    let case = case(provider, deployment, terms).await?;
    if !fits(receipt, case.as_ref()) {
        found
            .faults
            .push(Fault::new(FaultCode::Chain, "The court's record gives another cause for the job's end"));
    }
    let Some(case) = case else { return Ok(()) };
    let status = status(receipt, &case, now);
    if status == DisputeStatus::Overturned && !matches!(settlement.cause, Cause::Ruling { .. }) {
        let message = match case.subject {
            Subject::Pass if terms.pays_at_once() => format!(
                "A ruling has since overturned the job's PASS, and clawed back {} for the buyer",
                case.awards.clawed_back
            ),
            Subject::Pass => "A ruling has since overturned the job's PASS, and refunded the buyer".into(),
            _ => "A ruling has since overturned the job's FAIL, and paid the provider".into(),
        };
        found.faults.push(Fault::new(FaultCode::Overturned, message));
    }
    found.dispute = Some(Dispute { status, case });
    Ok(())
}

/// The escrow logs the same for every end that time causes, so only the court can tell them apart.
fn fits(receipt: &Receipt, case: Option<&Case>) -> bool {
    let stopped =
        case.map(|case| case.subject).filter(|it| !(*it == Subject::Pass && receipt.terms.pays_at_once()));
    match receipt.settlement.cause {
        Cause::CaseExpired { subject } => stopped == Some(subject),
        Cause::Ruling { .. } => stopped.is_some(),
        _ => stopped.is_none() || receipt.settlement.payouts.is_none(),
    }
}

fn status(receipt: &Receipt, case: &Case, now: u64) -> DisputeStatus {
    let verdict = receipt.attempt.as_ref().map(|attempt| &attempt.verdict.message);
    let failed_the_held_work = verdict.is_some_and(|it| !it.passed && it.submission == case.grounds);
    match (case.stage, case.subject) {
        (Stage::Open, _) if now <= case.until => DisputeStatus::Open,
        (Stage::Open | Stage::Expired, _) => DisputeStatus::Expired,
        (_, Subject::Hold) if !failed_the_held_work => DisputeStatus::Decided,
        (_, Subject::Hold) if case.pays => DisputeStatus::Overturned,
        _ if case.is_overturned() => DisputeStatus::Overturned,
        _ => DisputeStatus::Upheld,
    }
}
