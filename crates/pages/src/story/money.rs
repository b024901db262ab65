//! Where each cent is, or went.

use holdback_api::Job;
use holdback_protocol::escrow::{Awards, Payouts, State};
use holdback_protocol::money::Amount;
use maud::{Markup, html};

use crate::parts::fact;
use crate::{Frame, charts};

pub fn section(frame: &Frame, job: &Job) -> Markup {
    let (price, deposit) = (Amount::from_units(job.terms.price), job.terms.deposit());
    let fees = Amount::from_units(deposit.units() - price.units());
    html! {
        section.card {
            @if let Some(payouts) = job.payouts {
                h2 { "Where each cent went" }
                (shares(frame, payouts, Some(job)))
                @if let Some(case) = job.case.as_ref().filter(|_| job.is_clawed_back()) {
                    p.callout.bad { "A ruling then returned " strong { (case.awards.clawed_back) } " to the buyer, from the provider's stake." }
                }
            } @else {
                h2 { "The money" }
                p {
                    @if job.state == State::Unfunded { "The escrow will hold " } @else { "The escrow holds " }
                    strong { (deposit) } ": the price of " (price) ", and " (fees) " for the verifier's fees."
                }
                p.muted { "A pass pays 97% of the price to the provider. Otherwise it goes back, as do unused fees." }
            }
            @if job.bond != Amount::ZERO { p { "Apart from the deposit, the buyer put up a bond of " strong { (job.bond) } "." } }
        }
    }
}

pub fn shares(frame: &Frame, payouts: Payouts, job: Option<&Job>) -> Markup {
    let (Payouts { provider, treasury, judges, reserve, verifier, buyer }, ours) =
        (payouts, &frame.node.deployment);
    let all = [
        ("provider", "Provider", provider, job.and_then(|it| it.payee)),
        ("buyer", "Back to the buyer", buyer, job.map(|it| it.terms.buyer)),
        ("treasury", "Treasury", treasury, Some(ours.treasury)),
        ("verifier", "Verifier's fees", verifier, job.map(|it| it.terms.verifier)),
        ("judges", "Judges", judges, Some(ours.judges)),
        ("reserve", "Reserve", reserve, Some(ours.reserve)),
    ];
    let paid: Vec<_> = all.into_iter().filter(|it| it.2 != Amount::ZERO).collect();
    let total: u128 = paid.iter().map(|it| it.2.units()).sum();
    // One count of decimals, so that the points line up.
    let decimals = paid
        .iter()
        .map(|it| format!("{:06}", it.2.units() % 1_000_000).trim_end_matches('0').len())
        .fold(2, usize::max);
    let sum =
        |units: u128| format!("{}.{}", units / 1_000_000, &format!("{:06}", units % 1_000_000)[..decimals]);
    html! {
        (charts::shares(paid.iter().map(|it| (it.0, it.2.units() as f64 / total as f64))))
        table {
            thead { tr { th { "To" } th.wide { "Account" } th.number { "USDC" } } }
            tbody { @for (class, name, amount, account) in &paid { tr {
                td { span class={ "swatch " (class) } {} (name) }
                td.wide { @if let Some(account) = account { (frame.address(*account)) } }
                td.number { (sum(amount.units())) }
            } } }
            tfoot { tr { th scope="row" { "The whole deposit" } td.wide {} td.number { (sum(total)) } } }
        }
    }
}

pub fn awards(
    Awards { clawed_back, slashed, damages, reward, to_reserve, repaid, forfeited }: Awards,
) -> Markup {
    let all = [
        ("Clawed back", clawed_back, "from the provider's stake, for the buyer"),
        ("Slashed", slashed, "in all"),
        ("Damages", damages, "to the wronged party"),
        ("Reward", reward, "to the challenger"),
        ("Reserve", to_reserve, "of the slash"),
        ("Repaid", repaid, "by the reserve"),
        ("Forfeited", forfeited, "by the challenger"),
    ];
    html! { @for (name, amount, whom) in all { @if amount != Amount::ZERO { (fact(name, html! { (amount) " " (whom) })) } } }
}
