//! `holdback admin rules`: which dispute contract the vault obeys, and its succession.

use alloy::primitives::Address;
use alloy::providers::Provider;
use holdback_chain::{AdminCall, Error, Rules, inspect, rules};
use holdback_protocol::escrow::Deployment;
use serde_json::{Value, json};

use crate::typed::{address_or_none, utc};

#[derive(Clone, Copy, clap::Subcommand)]
pub enum Action {
    /// Show the rules in force and any that are proposed
    Show,
    /// Name the next rules. They wait 100 days, in which all stake can leave
    Propose {
        /// A dispute contract. `none` withdraws the proposal
        #[arg(value_parser = address_or_none)]
        address: Address,
    },
    /// Put the proposed rules in force, once they have waited. Anyone may
    Adopt,
}

impl Action {
    /// The call, and what to say once it is mined.
    pub fn call(self) -> Option<(AdminCall, String)> {
        Some(match self {
            Self::Show => return None,
            Self::Propose { address: Address::ZERO } => {
                (AdminCall::ProposeRules(Address::ZERO), "No rules are proposed".into())
            }
            Self::Propose { address } => {
                (AdminCall::ProposeRules(address), format!("{address} can be adopted in 100 days"))
            }
            Self::Adopt => {
                let done = "The proposed rules are in force. Name them as `court` in the deployment's file";
                (AdminCall::AdoptRules, done.into())
            }
        })
    }
}

pub async fn show(provider: &impl Provider, deployment: &Deployment) -> Result<(Value, String), Error> {
    let Rules { in_force, proposed } = rules(provider, deployment).await?;
    let describe = async |address| {
        let is_ours = inspect::runs_our_court(provider, deployment, address).await?;
        let text = format!("{address} ({}this version's court)", if is_ours { "" } else { "NOT " });
        Ok::<_, Error>((json!({ "address": address, "code_matches": is_ours }), text))
    };
    let (current, text) = describe(in_force).await?;
    let (mut next, mut next_text) = (Value::Null, "none".to_owned());
    if let Some((address, from)) = proposed {
        (next, next_text) = describe(address).await?;
        next["from"] = from.into();
        next_text += &format!("\nadoptable from {}", utc(from));
    }
    Ok((
        json!({ "in_force": current, "proposed": next }),
        format!("in force       {text}\nproposed       {next_text}"),
    ))
}
