//! Finds out beforehand whether the chain would take a call.

use holdback_chain::{Error, Message, Refusal, simulate};

use super::Desk;
use crate::denial::{DenialKind, DeskError, Result};

/// The relayer's limit is for a whole batch. A party's call gets this part of it.
const CALLS_IN_GAS_MAX: u64 = 6;

impl Desk {
    /// For whatever needs another of our contracts than the escrow.
    pub fn require_companions(&self) -> Result<()> {
        if self.deployment().takes_authorizations() {
            return Ok(());
        }
        let detail =
            "This node's token has no EIP-3009, so there are no prepaid balances, tickets, stake or arbiters";
        Err(DenialKind::Conflict.because(
            "not_on_this_chain",
            detail,
            "Do without, or use a node on another chain",
        ))
    }

    /// Tries a call before it is stored, so that the caller hears at once why the chain would refuse it.
    pub(crate) async fn rehearse(&self, message: &Message) -> Result<()> {
        // A call to a contract that is not there would succeed.
        if ![self.deployment().escrow, self.deployment().token].contains(&message.to)
            && !self.parts.policy.evaluates.contains(&message.to)
        {
            self.require_companions()?;
        }
        match simulate(&self.parts.chain, self.verifier(), message).await {
            Ok(gas) if gas <= self.parts.policy.relay.gas_max / CALLS_IN_GAS_MAX => Ok(()),
            Ok(gas) => {
                let hint = "Send it to the chain yourself, as --rpc-url does";
                Err(DenialKind::Invalid.because("too_much_gas", format!("The call needs {gas} gas"), hint))
            }
            Err(Error::Refused(refusal)) => {
                let code = if matches!(refusal, Refusal::WrongState { .. }) {
                    "wrong_state"
                } else {
                    "chain_refused"
                };
                let hint = match refusal {
                    Refusal::NotSignedBy(_) => {
                        "Use that party's wallet. For a prepaid balance that is its owner's, or a delegate's until it is revoked"
                    }
                    Refusal::NothingOwed(_) => "Nothing needs doing: payouts arrive by themselves",
                    _ => "Nothing was sent. Send it again once that has changed",
                };
                Err(DenialKind::Conflict.because(code, format!("The chain refuses: {refusal}"), hint))
            }
            Err(error) => Err(DeskError::Chain(error)),
        }
    }
}
