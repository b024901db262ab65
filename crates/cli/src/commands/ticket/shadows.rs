//! `holdback ticket shadows`: takes in shadowed tickets that have ended, and shows each provider's standing.

use std::process::ExitCode;

use alloy::primitives::Address;
use holdback_api::tickets::{Ticket, TicketState};
use holdback_client::Client;
use holdback_grader::{Grader, package};
use holdback_protocol::digest::Digest;
use holdback_protocol::verdict::Decision;
use holdback_trust::shadow::Standing as ShadowStanding;
use serde_json::json;

use crate::commands::exit_code;
use crate::remote::ids::short;
use crate::remote::pairs::{self, OpenPair, Tally};
use crate::remote::{Access, if_found, problem_of};
use crate::terminal::{self, hinted};

pub async fn run(access: &Access, client: &Client) -> anyhow::Result<ExitCode> {
    take_in(client).await?;
    let (tallies, mut listed) = (pairs::tallies()?, Vec::new());
    let mut text = format!("{:<42}  pairs  worse  better  void  open    score\n", "provider");
    for (provider, Tally { standing, void, open }) in &tallies {
        let (ShadowStanding { pairs, worse, better, score, has_declined }, alarm) =
            (*standing, ShadowStanding::ALARM);
        let word = if has_declined { "DECLINED" } else { "no decline shown" };
        text += &format!(
            "{provider}{pairs:>7}{worse:>7}{better:>8}{void:>6}{open:>6}{score:>5}/{alarm}  {word}\n"
        );
        listed.push(json!({
            "provider": provider, "pairs": pairs, "worse": worse, "better": better, "void": void, "open": open,
            "score": score, "alarm": alarm, "declined": has_declined,
        }));
    }
    let none = "No ticket has been shadowed. `holdback buy --shadow ADDRESS` does that";
    access.report(&json!({ "providers": listed }), if tallies.is_empty() { none } else { &text })?;
    Ok(exit_code(tallies.values().all(|it| !it.standing.has_declined)))
}

pub fn warn(provider: Address, Tally { standing, .. }: &Tally) {
    if standing.has_declined {
        let ShadowStanding { pairs, worse, better, .. } = standing;
        terminal::warning(&format!(
            "Provider {provider} has declined: of {pairs} shadowed tickets it alone failed {worse}, and alone passed \
             {better}. See `holdback ticket shadows`"
        ));
    }
}

/// It waits for none. A pair that cannot be decided now stays open.
pub async fn take_in(client: &Client) -> anyhow::Result<()> {
    // One home may serve several wallets and nodes.
    let is_ours = |pair: &OpenPair| {
        pair.second.payment.signer == client.address()
            && client.deployment().signing_hash(&pair.second.terms) == pair.second_id
            && pair.second.terms.verifier == client.node().verifier
    };
    for pair in OpenPair::all()?.into_iter().filter(is_ours) {
        let (first, second) = (client.ticket_now(pair.first).await, client.ticket_now(pair.second_id).await);
        let Some((first, second)) = if_found(first)?.zip(if_found(second)?) else {
            // Until its deadline, a ticket that the node lacks may be on its way.
            if client.now() > pair.second.terms.deadline {
                pair.end(None)?;
            }
            continue;
        };
        if [first.state, second.state].contains(&TicketState::Void) {
            pair.end(None)?;
        } else if first.state.has_ended() && second.state.has_ended() {
            match has_passed(client, &first, &pair).await {
                Ok(passed) => pair.end(Some((passed, second.state == TicketState::Paid)))?,
                Err(error) => {
                    let (id, problem) = (short(first.id), problem_of(error));
                    terminal::note(&format!(
                        "Ticket {id} could not be graded here, so its pair stays open. {problem}"
                    ));
                }
            }
        }
    }
    Ok(())
}

/// A trusted ticket is paid whatever its work is, so that is graded here.
async fn has_passed(client: &Client, ticket: &Ticket, pair: &OpenPair) -> anyhow::Result<bool> {
    if !ticket.terms.trusted || ticket.state != TicketState::Paid {
        return Ok(ticket.state == TicketState::Paid);
    }
    let (bought, (_, receipt)) =
        (client.collect(&[ticket.id]).await?.remove(0), client.ticket_receipt(ticket.id).await?);
    let work = bought.work.filter(|work| Digest::of(work) == receipt.receipt.content);
    let work = work
        .ok_or(holdback_client::Error::Untrusted("the work is not the work that its receipt names".into()))?;
    terminal::progress(&format!("Grading the work of ticket {}", short(ticket.id)));
    let scratch = tempfile::tempdir()?;
    let project = package::unpack(&pair.package()?, &scratch.path().join("task"))?;
    if let Some(difference) = project.differs_from(&receipt.receipt.spec) {
        return Err(hinted(
            "task_differs",
            format!("The task that was kept is not its own: {difference}"),
            "",
        ));
    }
    let verdict = Grader::prepare(project, &|_| ())?.grade(&work, &|_| ())?.verdict;
    match verdict.verdict {
        Decision::Undecided => Err(hinted("undecided", verdict.reason.message, "")),
        decision => Ok(decision == Decision::Pass),
    }
}
