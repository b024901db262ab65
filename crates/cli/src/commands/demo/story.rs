//! The demo's output for people.

use std::path::{Path, PathBuf};

use alloy::primitives::Address;
use holdback_jobs::FitTask;
use holdback_protocol::escrow::State;
use holdback_protocol::money::Amount;
use holdback_protocol::receipt::Cause;
use holdback_protocol::task::Pay;
use holdback_protocol::text::{counted, printable};

use super::market::Outcome;
use crate::layout::headline;

fn row(label: &str, value: impl AsRef<str>) -> String {
    format!("  {label:<10} {}\n", printable(value.as_ref()))
}

pub fn opening(task: &FitTask, pay: &Pay) -> String {
    let spec = task.grader().spec();
    let pinned = counted(spec.pins.required.len(), "pinned test");
    let is_priced = task.grader().project().task().pay.is_some();
    let mut text = format!("\nTask: {}\n", printable(&spec.title));
    text += &row(
        "price",
        format!("{}{}", pay.price, if is_priced { "" } else { ", since the task has no [pay]" }),
    );
    text += &row("tests", format!("{pinned} must pass `{}`", spec.tests.command.join(" ")));
    text += &row("writable", spec.paths.writable.join(", "));
    if !spec.paths.protected.is_empty() {
        text += &row("protected", spec.paths.protected.join(", "));
    }
    text += &row("chain", "embedded, with the real escrow contract and worthless test USDC");
    text.extend(task.warnings().iter().map(|warning| row("warning", &warning.message)));
    text
}

pub fn heading(index: usize, count: usize, headline: &str) -> String {
    if count == 1 { format!("\n{headline}") } else { format!("\nJob {} of {count}: {headline}", index + 1) }
}

pub fn job(outcome: &Outcome, receipt: &Path) -> String {
    let (terms, settlement) = (&outcome.verified.receipt.terms, &outcome.verified.receipt.settlement);
    let mut text =
        row("funded", format!("{} locked in escrow: the price, and the verifier's fees", terms.deposit()));
    text += &match &outcome.verdict {
        Ok(verdict) => row(headline(verdict.verdict), &verdict.reason.message),
        Err(fault) => row("UNDECIDED", &fault.problem),
    };
    if settlement.cause == Cause::Expiry {
        text += &row("expired", "nothing more came, so the clock was moved past the deadline");
    }
    if let Some(payouts) = settlement.payouts {
        let money = match settlement.state {
            State::Paid => format!("{} to the provider", payouts.provider),
            _ => format!("{} to the buyer", payouts.buyer),
        };
        text += &row(
            &settlement.state.to_string(),
            format!("{money} ({} gas in all)", grouped(outcome.gas_used)),
        );
    }
    text + &row("receipt", receipt.to_string_lossy())
}

pub fn balances(before: &[(String, Amount)], after: &[(String, Amount)]) -> String {
    // One count of decimals for the whole table, so that the points line up.
    let decimals = before.iter().chain(after).map(|(_, amount)| decimals(*amount)).max().unwrap_or(2);
    let number =
        |units: u128| format!("{}.{}", units / 1_000_000, &format!("{:06}", units % 1_000_000)[..decimals]);
    let mut text = format!("\n{:<18}{:>14} {:>14} {:>14}\n", "Balances in USDC", "before", "after", "change");
    for ((name, before), (_, after)) in before.iter().zip(after) {
        let (before, after) = (before.units(), after.units());
        let change = match after.abs_diff(before) {
            0 => String::new(),
            units => format!("{}{}", if after > before { '+' } else { '-' }, number(units)),
        };
        text += format!("  {name:<16}{:>14} {:>14} {change:>14}", number(before), number(after)).trim_end();
        text += "\n";
    }
    text
}

pub fn next_steps(receipts: &[PathBuf], verifier: Address) -> String {
    let Some((first, last)) = receipts.first().zip(receipts.last()) else { return String::new() };
    let program = quoted(Path::new(&std::env::args_os().next().unwrap_or_else(|| "holdback".into())));
    let (first, last) = (quoted(first), quoted(last));
    format!(
        "\nAnyone can check a receipt offline, insist on its signer, or grade its patch again:\n  \
         {program} verify {first}\n  \
         {program} verify {first} --trust {verifier}\n  \
         {program} verify {last} --replay\n"
    )
}

/// A path as one word of a shell command.
fn quoted(path: &Path) -> String {
    let text = printable(&path.to_string_lossy());
    let text = if text.starts_with('-') { format!("./{text}") } else { text };
    shlex::try_quote(&text).map_or_else(|_| text.clone(), Into::into)
}

fn decimals(amount: Amount) -> usize {
    format!("{:06}", amount.units() % 1_000_000).trim_end_matches('0').len().max(2)
}

fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}
