//! What each of the SDK's errors means, and the next step after it.

use std::fmt;

use holdback_chain::Refusal;
use holdback_client::{Error, ProblemKind};
use holdback_protocol::escrow::TermsError;

use crate::terminal::hinted;
use crate::typed::utc;

/// An error's code for programs, where it is not one of ours but the node's.
#[derive(Debug)]
pub struct Code(pub String);

impl fmt::Display for Code {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

pub fn explain(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref::<Error>() {
        Some(known) => hinted("failed", problem(known), hint(known)).context(Code(known.code().into())),
        None => error,
    }
}

/// In words, for a command that carries on.
pub fn problem_of(error: anyhow::Error) -> String {
    error.downcast_ref::<Error>().map_or_else(|| error.to_string(), problem)
}

fn problem(error: &Error) -> String {
    match error {
        Error::Chain(holdback_chain::Error::Refused(Refusal::TooEarly(time))) => {
            format!("The chain allows this only after {}", utc(*time))
        }
        Error::Chain(holdback_chain::Error::Refused(refusal)) => format!("The chain refused: {refusal}"),
        // The causes between repeat the URL, which may hold an API key.
        Error::Chain(holdback_chain::Error::Rpc(cause)) => {
            let innermost = anyhow::Chain::new(cause).last().map(ToString::to_string).unwrap_or_default();
            format!("The chain's endpoint failed: {innermost}")
        }
        other => other.to_string(),
    }
}

fn hint(error: &Error) -> String {
    match error {
        Error::StakeShort { owner, arbiter, missing, .. } => {
            format!("With the wallet of {owner}: holdback stake add '{missing}' --arbiter {arbiter}")
        }
        Error::AllowanceUsed { arbiter, .. } => {
            format!(
                "Wait for a window to end, or raise it: holdback stake set --allowance COUNT --arbiter {arbiter}"
            )
        }
        _ => usual_hint(error).into(),
    }
}

fn usual_hint(error: &Error) -> &str {
    match error {
        Error::NoAuthorizations => "Order it at the node's /v1/orders, and pay by MPP or by a transfer",
        Error::NoArbiter => "A job gets one when it is posted, with --arbiter",
        Error::UnfitArbiter { .. } => "Nothing was signed. A buyer can name another with --arbiter",
        Error::Terms(TermsError::TooLong) => "Shorten --deadline or --window, or give --arbiter none",
        Error::Node { problem, .. } => &problem.hint,
        Error::Stencil(error) => &error.hint,
        Error::Parts(_) => "Give --part a receipt.json or a composite.json that `collect` saved",
        Error::Url(_) => "Give --node as https://HOST, with no query or password",
        Error::Unreachable { .. } => {
            "Start one with `holdback serve`, or name one with --node. If it is gone for good, \
             --rpc-url gets money and paid work out, and takes a dispute to the arbiter"
        }
        Error::Untrusted(_) => "Check --node, and that this program is as new as the node. Tell its operator",
        Error::FeeTooHigh { .. } => "Allow it with --fee, or with `fee` under [pay] in the task",
        Error::Terms(_) => "Change the task's [pay], or the options",
        Error::Seal(_) => "Paid work opens only with the wallet that posted the job",
        Error::File(_) => "Check permissions and free space",
        Error::WrongChain { .. } => "Give the --rpc-url of the deployment's chain, or the right --deployment",
        Error::NotOnChain { .. } => {
            "Check the job's id, and that the endpoint keeps old logs and transactions"
        }
        Error::Chain(holdback_chain::Error::Refused(Refusal::TooEarly(_))) => "Run this again then",
        Error::Chain(holdback_chain::Error::Refused(Refusal::NotSignedBy(_))) => "Use that party's --wallet",
        Error::Chain(holdback_chain::Error::Rpc(_)) => {
            "Check --rpc-url, and that the wallet holds ether for gas. --gas-wallet lets another pay"
        }
        _ => "See where things stand with `holdback job show` or `holdback wallet balance`",
    }
}

pub fn if_found<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.kind() == Some(ProblemKind::NotFound) => Ok(None),
        other => other.map(Some),
    }
}

/// Whether the node itself said no. Any other failure may be on the way to it, or on this machine.
pub fn is_refusal(error: &Error) -> bool {
    matches!(error.kind(), Some(ProblemKind::NotFound | ProblemKind::Forbidden | ProblemKind::Conflict))
}

/// Whether the node has refused a ticket for good, so that it holds no money and another may be signed.
pub fn is_order_refused(error: &Error) -> bool {
    matches!(error, Error::Node { problem, .. } if matches!(problem.status, 404 | 409 | 422))
}
