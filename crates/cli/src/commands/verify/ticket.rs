//! What `holdback verify` says of a ticket's receipt.

use std::process::ExitCode;

use holdback_protocol::money::Amount;
use holdback_protocol::receipt::ticket::VerifiedTicket;
use holdback_protocol::tier::Tier;
use serde_json::json;

use super::report::{Report, isolation, paragraph, row};
use super::{Arguments, check_trust, on_chain};
use crate::layout::words;
use crate::{terminal, typed};

pub fn report(arguments: &Arguments, verified: &VerifiedTicket) -> anyhow::Result<ExitCode> {
    let (VerifiedTicket { id, receipt, verdict, .. }, mut report) = (verified, Report::default());
    let (ticket, mode) = (&receipt.ticket, receipt.ticket.mode(receipt.payment.source));
    refuse_options_of_jobs(arguments, &mut report);
    examine(arguments, verified, &mut report);
    let (checked, assumed) = verified.findings(report.on_chain);
    if arguments.json {
        let mut value = report.for_programs();
        value["checked"] = json!(checked);
        let assumption = |(claim, by)| json!({"claim": claim, "signer": ticket.verifier, "checked_by": by});
        value["assumptions"] = assumed.into_iter().map(assumption).collect();
        value["ticket"] = json!({
            "id": id, "title": receipt.spec.title, "mode": mode, "terms": ticket, "passed": receipt.passed, "result": verdict,
            "submission": receipt.content, "clearing": receipt.clearing, "tier": Tier::of(&receipt.deployment),
        });
        terminal::print_json(&value)?;
    } else if report.faults.is_empty() {
        let checked = paragraph("Checked", checked.iter().map(|check| format!("+ {check}")));
        let assumed = assumed.iter().map(|(claim, _)| format!("- {claim} (says the verifier)"));
        let assumed = paragraph("Rests on a signature alone", assumed);
        terminal::print(&(report.for_people() + &paragraph("", rows(verified)) + &checked + &assumed));
    } else {
        terminal::print(&report.for_people());
    }
    Ok(report.exit_code())
}

pub fn refuse_options_of_jobs(arguments: &Arguments, report: &mut Report) {
    if arguments.replay || arguments.measurements.is_some() || arguments.log.is_asked_for() {
        let hint =
            "Give only --trust and --rpc-url. To grade it again, run `holdback check` on submitted.patch";
        report.cannot_check("This is a ticket: no log or machine records it".into(), hint);
    }
}

/// The checks that need more than the receipt.
pub fn examine(arguments: &Arguments, verified: &VerifiedTicket, report: &mut Report) {
    let VerifiedTicket { receipt, unchecked, .. } = verified;
    check_trust(arguments, receipt.ticket.verifier, receipt.issuer.key, report);
    let ask = |url| on_chain(url, async |provider| holdback_jobs::confirm_ticket(provider, verified).await);
    match arguments.rpc_url.as_ref().map(ask) {
        Some(Ok(faults)) => {
            report.on_chain = faults.is_empty();
            report.faults.extend(faults);
        }
        Some(Err(error)) => {
            report.cannot_check(terminal::causes(&error), "Check the URL, or try another endpoint")
        }
        None => unchecked.iter().for_each(|it| {
            let problem = format!(
                "The {}'s key did not sign. Only a chain can say whether {} is a smart account that did",
                it.role, it.account
            );
            report.cannot_check(problem, format!("Give --rpc-url for chain {}", receipt.deployment.chain_id));
        }),
    }
}

fn rows(VerifiedTicket { id, receipt, verdict, .. }: &VerifiedTicket) -> Vec<String> {
    let (ticket, word) = (&receipt.ticket, if receipt.passed { "PASS" } else { "FAIL" });
    let [price, fee] = [if receipt.passed { ticket.price } else { 0 }, ticket.fee].map(Amount::from_units);
    let verdict = match verdict {
        Some(verdict) => format!("{word}: {}", verdict.reason.message),
        None if ticket.trusted => "none: the buyer trusted the provider".into(),
        None => format!("{word}, with its evidence withheld"),
    };
    let mut rows = vec![row("ticket", id), row("task", &receipt.spec.title), row("verdict", verdict)];
    rows.extend(receipt.evidence.iter().flat_map(|it| &it.runs).map(|run| row("isolation", isolation(run))));
    rows.extend((!ticket.origin.is_zero()).then(|| row("origin", ticket.origin)));
    rows.extend([
        row(
            "charged",
            format!("{price}, and a fee of {fee} ({})", words(ticket.mode(receipt.payment.source))),
        ),
        row("money", typed::tier(Tier::of(&receipt.deployment))),
        row("buyer", ticket.buyer),
        row("provider", ticket.provider),
        row("verifier", ticket.verifier),
    ]);
    rows
}
