//! A job's stake, panel and case, for people.

use holdback_api::Case;
use holdback_protocol::escrow::{Awards, Panel, Party, Stage, State, Subject, Terms};
use holdback_protocol::money::Amount;

use super::amounts;
use crate::layout::row;
use crate::typed::{span, utc};

/// The stake and the arbiter, if the terms have one.
pub fn guarantee(terms: &Terms) -> String {
    let stake = match Amount::from_units(terms.stake) {
        _ if !terms.is_disputable() => return String::new(),
        Amount::ZERO => "none, so the price waits out the window".into(),
        stake if terms.pays_at_once() => format!("{stake} of the provider's, so a pass is paid at once"),
        stake => format!("{stake} of the provider's. That is under the price, which waits out the window"),
    };
    row("Stake", stake) + &row("Arbiter", terms.arbiter)
}

pub fn panel(Panel { members, threshold, ruling_time, bond_min }: &Panel) -> String {
    let (size, time) = (members.len(), span(*ruling_time));
    let rule =
        row("Panel", format!("{threshold} of {size}, within {time}, for a bond of at least {bond_min}"));
    rule + &members.iter().map(|member| row("", member.address)).collect::<String>()
}

/// The buyer's bond, and the case or the time that is left for one.
pub fn dispute(state: State, challengeable_until: Option<u64>, bond: Amount, case: Option<&Case>) -> String {
    let mut text = if bond == Amount::ZERO { String::new() } else { row("Buyer's bond", bond) };
    text.extend(challengeable_until.map(|end| {
        let risk = if state == State::Paid { ". A ruling can take the price back" } else { "" };
        row("Challenges", format!("until {}{risk}", utc(end)))
    }));
    let Some(case) = case else { return text };
    let Case { challenger, bond, .. } = case;
    text += &row(
        "Case",
        match case.subject {
            Subject::Hold => format!("a hold by the provider, for a bond of {bond}"),
            subject => format!("{challenger} challenged the {subject}, for a bond of {bond}"),
        },
    );
    let price = if case.pays { "the provider has the price" } else { "the price goes back to the buyer" };
    text + &match (case.stage, case.fault) {
        (Stage::Open, _) => row("Evidence due", utc(case.evidence_due)) + &row("Ruling due", utc(case.until)),
        (Stage::Expired, _) => row("Ruling", format!("none came in time, so {price}, and bonds return")),
        (Stage::Ruled, Party::Nobody) => {
            row("Ruling", format!("{price}; nobody is at fault")) + &awards(case.awards)
        }
        (Stage::Ruled, party) => {
            row("Ruling", format!("{price}; the {party} is at fault")) + &awards(case.awards)
        }
    }
}

pub fn awards(
    Awards { clawed_back, slashed, damages, reward, to_reserve, repaid, forfeited }: Awards,
) -> String {
    let awards = [
        (clawed_back, "clawed back from the provider's stake for the buyer"),
        (slashed, "slashed"),
        (damages, "of that to the wronged party"),
        (reward, "of that to the challenger"),
        (to_reserve, "of that to the reserve"),
        (repaid, "from the reserve to the wronged party, by `holdback wallet withdraw`"),
        (forfeited, "lost by the challenger"),
    ];
    amounts("Awards", awards)
}
