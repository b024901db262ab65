//! Waits for a ticket to end, and saves what it bought.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use alloy::primitives::B256;
use holdback_api::tickets::TicketState;
use holdback_client::{Bought, Client, Commission, Error};
use holdback_grader::Project;
use holdback_protocol::digest::Digest;
use holdback_protocol::receipt::ticket::TicketReceipt;
use serde_json::{Value, json};

use crate::commands::job::collected::{Part, write_parts};
use crate::commands::{exit_code, job};
use crate::remote::ids::short;
use crate::remote::{Access, waiting};
use crate::terminal;

/// `value` is what else the command has to say, as a JSON object.
pub async fn run(
    access: &Access,
    client: &Client,
    id: B256,
    task: &Path,
    out: Option<PathBuf>,
    mut value: Value,
) -> anyhow::Result<ExitCode> {
    let step = format!("Waiting for ticket {} to end", short(id));
    let Bought { ticket, work, .. } = waiting(&step, client.collect(&[id])).await?.remove(0);
    let mut text = super::describe(&ticket);
    value["ticket"] = json!(ticket);
    if ticket.state != TicketState::Void {
        let (file, verified) = client.ticket_receipt(id).await?;
        let mut parts =
            work.map(|work| divided(work, task, &verified.receipt)).transpose()?.unwrap_or_default();
        parts.push(Part::receipt(file));
        let folder = out.unwrap_or_else(|| format!("work-{}", short(id)).into());
        text = text + "\n" + &write_parts(&folder, parts, &mut value)?;
        text += &job::parts::save(client, Commission::Ticket(id), &folder, &mut value).await?;
    }
    access.report(&value, &text)?;
    Ok(exit_code(ticket.state == TicketState::Paid))
}

fn divided(work: Vec<u8>, task: &Path, receipt: &TicketReceipt) -> anyhow::Result<Vec<Part>> {
    if Digest::of(&work) != receipt.content {
        return Err(Error::Untrusted("the work is not the work that its receipt names".into()).into());
    }
    let changes = receipt.evidence.iter().flat_map(|evidence| &evidence.changes);
    let left_out: Vec<_> =
        changes.filter(|change| change.left_out).map(|change| change.path.clone()).collect();
    let divide = || Project::open_at(task, &receipt.spec.base.commit)?.deliver(&work, &left_out);
    let mut parts = match receipt.evidence.is_some().then(divide) {
        None => Vec::new(),
        Some(Ok(delivered)) => {
            vec![Part::graded(Part::PASSED, delivered.patch), Part::left_out(delivered.left_out)]
        }
        Some(Err(_)) => {
            terminal::note(
                "Only the work as it was sent is saved. For the graded part alone, name the task with --task",
            );
            Vec::new()
        }
    };
    parts.extend(Part::result(&receipt.spec, receipt.evidence.as_ref(), &[&work]));
    parts.push(Part::submitted(work));
    Ok(parts)
}
