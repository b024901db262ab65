//! What `holdback verify` says about challenges and rulings.

use holdback_chain::Case;
use holdback_jobs::{Dispute, DisputeStatus};
use holdback_protocol::escrow::{Party, Subject};
use holdback_protocol::money::Amount;
use holdback_protocol::receipt::{Cause, Receipt};

use crate::typed::utc;

/// Labelled rows for what the receipt itself holds.
pub fn rows(receipt: &Receipt, dispute: Option<&Dispute>, on_chain: bool) -> Vec<(&'static str, String)> {
    let (terms, mut rows) = (&receipt.terms, Vec::new());
    if terms.is_disputable() {
        rows.push(("arbiter", terms.arbiter.to_string()));
    }
    if terms.stake != 0 {
        rows.push(("stake", Amount::from_units(terms.stake).to_string()));
    }
    if let (Some(until), None) = (receipt.challengeable_until(), dispute) {
        let risk = if receipt.settlement.payouts.is_some() { ", and the price clawed back" } else { "" };
        rows.push(("window", format!("until {} the verdict can be challenged{risk}", utc(until))));
        rows.extend((!on_chain).then(|| ("", "only --rpc-url shows a later ruling".into())));
    }
    if let Cause::Ruling { ruling, .. } = &receipt.settlement.cause {
        let price = if ruling.pays { "the provider is paid" } else { "the buyer is refunded" };
        rows.push(("ruling", format!("{price}, and {}", blame(ruling.party().unwrap_or(Party::Nobody)))));
    }
    rows
}

/// The job's case, as the chain has it now.
pub fn lines(dispute: &Dispute) -> Vec<String> {
    let Case { subject, pays, fault, until, challenger, awards, block, .. } = dispute.case;
    let what = match subject {
        Subject::Hold => "the provider's hold".to_owned(),
        verdict => format!("a challenge of the {}", verdict.to_string().to_uppercase()),
    };
    let holder = if pays { "provider" } else { "buyer" };
    let ruled = |word| {
        format!("{word}: after {what}, the price is the {holder}'s and {} (block {block})", blame(fault))
    };
    let headline = match dispute.status {
        DisputeStatus::Open => format!("OPEN: the arbiter has until {} to rule on {what}", utc(until)),
        DisputeStatus::Expired if subject == Subject::Hold => {
            format!("EXPIRED: the arbiter did not rule on {what}, so the buyer is refunded")
        }
        DisputeStatus::Expired => {
            format!("EXPIRED: the arbiter did not rule on {what}, so the verdict stands")
        }
        DisputeStatus::Upheld => ruled("UPHELD"),
        DisputeStatus::Overturned => ruled("OVERTURNED"),
        DisputeStatus::Decided => ruled("DECIDED"),
    };
    let amounts = [
        ("clawed back", awards.clawed_back),
        ("slashed", awards.slashed),
        ("  damages", awards.damages),
        ("  reward", awards.reward),
        ("  to reserve", awards.to_reserve),
        ("from reserve", awards.repaid),
        ("bond lost", awards.forfeited),
    ];
    let amounts = amounts.into_iter().filter(|(_, amount)| *amount != Amount::ZERO);
    let amounts = amounts.map(|(label, amount)| format!("{label:<12} {amount:>16}"));
    [headline, format!("{:<12} {challenger}", "challenger")].into_iter().chain(amounts).collect()
}

fn blame(fault: Party) -> String {
    match fault {
        Party::Nobody => "nobody is at fault".into(),
        party => format!("the {party} is at fault"),
    }
}
