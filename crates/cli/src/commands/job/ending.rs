//! The ways in which a party or the clock ends a job, through the node or straight on the chain.

use std::process::ExitCode;

use holdback_client::Error;
use holdback_protocol::escrow::State;
use holdback_protocol::money::Amount;
use serde_json::json;

use super::describe;
use super::dispute::{Dispute, terms_on};
use super::find::{self, Subject};
use crate::layout::row;
use crate::remote::ids::{Prefix, short};
use crate::remote::{Access, Sending, waiting};
use crate::terminal;

#[derive(clap::Args)]
pub struct Ending {
    /// The job's id
    id: Prefix,
    #[command(flatten)]
    sending: Sending,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Approve,
    Cancel,
    Abandon,
    Refund,
    Finalize,
}

impl Exit {
    /// A second run, as after a lost answer, is no error.
    fn is_taken(self, state: State, awaits_court: bool) -> bool {
        match self {
            Self::Finalize if awaits_court => false,
            Self::Approve => state == State::Paid,
            Self::Cancel | Self::Abandon | Self::Refund => state == State::Refunded,
            Self::Finalize => matches!(state, State::Paid | State::Refunded),
        }
    }
}

pub async fn run(exit: Exit, arguments: &Ending, access: &Access) -> anyhow::Result<ExitCode> {
    if arguments.sending.direct.is_chosen() {
        return on_chain(exit, arguments, access).await;
    }
    let client = access.connect().await?;
    let job = match find::subject(&client, &arguments.id).await? {
        Subject::Tender(tender) if exit == Exit::Cancel && tender.job.is_none() => {
            client.delete_tender(tender.id).await?;
            let text = format!("Tender {} is withdrawn", short(tender.id));
            return access.report(&json!({ "id": tender.id, "open": false }), &text);
        }
        subject => subject.into_job()?,
    };
    let step = "Waiting for the chain";
    let job = match exit {
        _ if exit.is_taken(job.state, job.has_open_case()) => job,
        Exit::Approve => waiting(step, client.approve(&job)).await?,
        Exit::Cancel => waiting(step, client.cancel(&job)).await?,
        Exit::Finalize if matches!(job.state, State::Unfunded | State::Funded | State::Accepted) => {
            return Err(
                Error::WrongState { state: job.state, consequence: "nothing waits out a window" }.into()
            );
        }
        Exit::Refund if matches!(job.state, State::Passed | State::Paid) => {
            return Err(
                Error::WrongState { state: job.state, consequence: "its price is the provider's" }.into()
            );
        }
        Exit::Refund | Exit::Finalize => waiting(step, client.refund(job.id)).await?,
        Exit::Abandon => {
            waiting(step, client.abandon(&job)).await?;
            let text = format!("You have given up job {}", short(job.id));
            return access.report(&json!({ "id": job.id, "abandoned": true }), &text);
        }
    };
    access.report(&job, &describe::job(&job))
}

async fn on_chain(exit: Exit, Ending { id, sending }: &Ending, access: &Access) -> anyhow::Result<ExitCode> {
    let gas = sending.gas_wallet()?;
    let party = match &gas {
        Some(gas) if matches!(exit, Exit::Refund | Exit::Finalize) => gas.clone(),
        _ => access.open_wallet()?,
    };
    let (id, chain) = sending.direct.connect_for(access, id, Some(gas.as_ref().unwrap_or(&party))).await?;
    let state = chain.job(id).await?.state;
    let mut awaits_court = false;
    if exit == Exit::Finalize {
        let Dispute { case, bond, .. } = Dispute::on_chain(&chain, id).await?;
        awaits_court = case.is_some_and(|case| case.is_open()) || bond != Amount::ZERO;
    }
    if exit.is_taken(state, awaits_court) {
        return access
            .report(&json!({ "id": id, "state": state }), &format!("Job {} is {state} already", short(id)));
    }
    let terms = terms_on(&chain, id).await?;
    terminal::progress("Sending the transaction");
    let mined = match exit {
        Exit::Approve => chain.approve(&terms, &party).await,
        Exit::Cancel => chain.cancel(&terms, &party).await,
        Exit::Abandon => chain.abandon(&terms, &party).await,
        Exit::Refund => chain.refund(&terms).await,
        Exit::Finalize => chain.finalize(&terms).await,
    }?;
    let state = chain.job(id).await?.state;
    let mut text = row("Job", id) + &row("State", state) + &row("Done in", mined.tx_hash);
    text.extend(mined.payouts.map(describe::payouts));
    let job = Dispute::on_chain(&chain, id).await?;
    text += &job.rows();
    if job.bond != Amount::ZERO && matches!(state, State::Paid | State::Refunded) {
        text += "\n`holdback job finalize` returns the buyer's bond";
    } else if state == State::Funded {
        text += "\nThe job is open again. Its buyer can now cancel it";
    }
    access.report(
        &json!({ "id": id, "state": state, "transaction": mined.tx_hash, "payouts": mined.payouts, "case": job.case }),
        &text,
    )
}
