//! What one job's receipts say of each provider who held it.

use std::collections::BTreeMap;

use alloy_primitives::{Address, B256};
use holdback_api::GENERAL;
use holdback_protocol::digest::canonical_json;
use holdback_protocol::escrow::{Party, Rating, Ruling, State, Subject};
use holdback_protocol::money::Amount;
use holdback_protocol::receipt::{Cause, Consent, Receipt};
use holdback_protocol::spec::Spec;
use holdback_protocol::trajectory::{Level, Usd};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Merit {
    pub job: B256,
    pub provider: Address,
    /// For a prepaid balance, its owner.
    pub buyer: Address,
    pub category: String,
    pub input_bytes: u64,
    pub price: Amount,
    /// What neither party got back.
    pub fees: Amount,
    /// When the provider's part ended, and in which block.
    pub time: u64,
    pub block: u64,
    /// None if nobody but the provider, or a buyer who asked for no verdict, vouches for the result.
    pub passed: Option<bool>,
    pub spend: Option<Usd>,
    pub seconds: Option<u64>,
    pub stars_for_provider: Option<u8>,
    pub stars_for_buyer: Option<u8>,
}

/// A task's size, as far as every receipt shows it: that of its description and pinned tests.
pub fn input_bytes(spec: &Spec) -> u64 {
    canonical_json(spec).len() as u64
}

/// All arguments must be true, and of one job. Their order does not matter, and nor do repeats.
///
/// A provider who held the job more than once is judged by its last turn. One who holds it still has no merit yet.
pub fn merits(receipts: &[Receipt], ruling: Option<&Ruling>, ratings: &[Rating]) -> Vec<Merit> {
    let mut turns = BTreeMap::<Address, Vec<&Receipt>>::new();
    for receipt in receipts {
        if let Some(accepted) = &receipt.acceptance {
            turns.entry(accepted.message.provider).or_default().push(receipt);
        }
    }
    let judge = |(provider, mut steps): (Address, Vec<&Receipt>)| {
        steps.sort_by_key(|step| order(step));
        let round = order(steps.last()?).0;
        steps.retain(|step| order(step).0 == round);
        merit(provider, &steps, ruling, ratings)
    };
    turns.into_iter().filter_map(judge).collect()
}

/// Several steps may share a block.
fn order(receipt: &Receipt) -> (Option<u32>, u64, u8, bool) {
    let (round, settlement) = (receipt.acceptance.as_ref().map(|it| it.message.round), &receipt.settlement);
    (round, settlement.included.block, settlement.attempts_used, settlement.cause != Cause::Verdict)
}

fn merit(
    provider: Address,
    steps: &[&Receipt],
    ruling: Option<&Ruling>,
    ratings: &[Rating],
) -> Option<Merit> {
    let last = *steps.last()?;
    let ended = steps.iter().find(|step| step.settlement.state != State::Accepted)?.settlement.included;
    let ruling = match &last.settlement.cause {
        Cause::Ruling { ruling, .. } => Some(ruling),
        _ => ruling.filter(|_| last.settlement.state == State::Paid),
    };
    let passed = match ruling {
        Some(ruling) if ruling.pays => Some(true),
        // The tests were rigged or impossible, so the job says nothing of the provider.
        Some(ruling) if ruling.party() == Some(Party::Buyer) => return None,
        Some(_) => Some(false),
        None => result(last),
    };
    let buyer = last.consent.principal(&last.terms);
    // Anyone can fund a job in another's name through its deposit address.
    let is_own_job = match &last.consent {
        Consent::Deposit { payment } => payment.as_ref().is_some_and(|payment| payment.from == buyer),
        _ => true,
    };
    let attempts: BTreeMap<u8, &Receipt> = steps
        .iter()
        .filter_map(|step| Some((step.attempt.as_ref()?.verdict.message.attempt, *step)))
        .collect();
    let escrow_fees = last.settlement.payouts.iter().flat_map(|it| [it.treasury, it.judges, it.reserve]);
    let grading_fees = Amount::from_units(last.terms.verifierFee.saturating_mul(attempts.len() as u128));
    let stars = |rater, subject| {
        ratings.iter().find(|it| (it.rater, it.subject) == (rater, subject)).map(|it| it.stars)
    };
    let accepted_at = last.acceptance.as_ref()?.included.time;
    Some(Merit {
        job: last.job_id,
        provider,
        buyer,
        category: last.spec.category.clone().unwrap_or(GENERAL.into()),
        input_bytes: input_bytes(&last.spec),
        price: Amount::from_units(last.terms.price),
        fees: escrow_fees.fold(grading_fees, crate::sum),
        time: ended.time,
        block: ended.block,
        passed,
        spend: attempts.values().map(|step| spend(step)).reduce(|sum, more| Some(sum? + more?)).flatten(),
        seconds: last.attempt.as_ref().map(|it| it.verdict.message.submittedAt.saturating_sub(accepted_at)),
        stars_for_provider: stars(buyer, provider),
        stars_for_buyer: stars(provider, buyer).filter(|_| is_own_job),
    })
    .filter(|_| buyer != provider)
}

fn result(last: &Receipt) -> Option<bool> {
    let is_unaudited =
        last.recorded().and_then(|it| it.vouched.as_ref()).is_some_and(|vouched| !vouched.audited);
    match last.settlement.cause {
        Cause::Approval(_) | Cause::CaseExpired { subject: Subject::Hold } => None,
        Cause::Abandonment(_) | Cause::Expiry | Cause::Lapse => Some(false),
        _ => last.attempt.as_ref().filter(|_| !is_unaudited).map(|attempt| attempt.verdict.message.passed),
    }
}

/// Only if the node ran the agent, or took a machine's word for it. Under `software` it is the provider's own.
fn spend(receipt: &Receipt) -> Option<Usd> {
    let recorded = receipt.recorded()?;
    let seal = &recorded.extract.seal;
    (recorded.vouched.is_none() || seal.attestation.level() != Level::Software)
        .then_some(seal.summary.totals.usd)
}
