//! Holds a ticket's receipt against the chain.

use alloy::providers::Provider;
use holdback_chain::tickets::{self, Cleared};
use holdback_chain::{Error, case, inspect};
use holdback_protocol::escrow::Stage;
use holdback_protocol::receipt::ticket::{Claimed, Clearing, Maker, VerifiedTicket};
use holdback_protocol::receipt::{Fault, FaultCode};

/// What the chain contradicts.
pub async fn confirm_ticket(
    provider: &impl Provider,
    verified: &VerifiedTicket,
) -> Result<Vec<Fault>, Error> {
    let (VerifiedTicket { id, receipt, unchecked, .. }, mut faults) = (verified, Vec::new());
    let (deployment, contract) = (&receipt.deployment, receipt.contract);
    if provider.get_chain_id().await? != deployment.chain_id
        || !inspect::runs_our_escrow(provider, deployment).await?
        || !tickets::is_ours(provider, contract, deployment.escrow).await?
    {
        return Ok(vec![Fault::new(
            FaultCode::Chain,
            "This chain does not hold our contracts where the receipt says",
        )]);
    }
    let is_paid = match &receipt.clearing {
        Clearing::Batch { transaction } => {
            let claimed = Cleared::Settled { passed: receipt.passed, transaction: *transaction };
            tickets::cleared_in(provider, contract, *id, *transaction).await? == Some(claimed)
        }
        Clearing::Channel { bill, .. } => {
            let account = tickets::account(provider, contract, receipt.ticket.channel, 1).await?;
            account.deposit.units() >= bill.total() && (!account.closed || account.earned >= bill.earned)
        }
    };
    if !is_paid {
        faults
            .push(Fault::new(FaultCode::Chain, "The chain has not paid for this ticket as the receipt says"));
    }
    for Claimed { role, account, hash, signature } in unchecked {
        if !inspect::account_accepts(provider, *account, *hash, signature, None).await? {
            faults.push(Fault::new(
                FaultCode::Signature,
                format!("The {role} {account} does not accept its signature"),
            ));
        }
    }
    if let Maker::Origin { terms, .. } = &receipt.maker
        && case(provider, deployment, terms)
            .await?
            .is_some_and(|case| case.stage != Stage::Open && !case.pays)
    {
        faults.push(Fault::new(
            FaultCode::Overturned,
            "A ruling has overturned the job that this work came from",
        ));
    }
    Ok(faults)
}
