//! Holds a verified receipt against a chain.

use alloy::primitives::{B256, keccak256};
use alloy::providers::Provider;
use alloy::rpc::types::Filter;
use alloy::sol_types::SolStruct;
use holdback_chain::{Error, Escrow, Event, Mined, delegate_of, inspect};
use holdback_protocol::draw::Lot;
use holdback_protocol::escrow::{Abandonment, Approval, Cancellation, Deployment, State};
use holdback_protocol::receipt::{
    Accepted, AccountSignature, Attempt, Cause, Consent, Fault, FaultCode, Inclusion, Receipt, Verified,
};

use crate::{Dispute, dispute};

/// Public endpoints refuse to search much more at once.
const LOG_BLOCKS_MAX: u64 = 2_000;

/// What a chain said about a receipt.
#[derive(Debug, Default)]
pub struct Confirmation {
    /// Empty if the chain holds all that the receipt says, and no later ruling has overturned it.
    pub faults: Vec<Fault>,
    /// What a reader should know all the same.
    pub notes: Vec<String>,
    /// The job's case, if it was ever challenged or held.
    pub dispute: Option<Dispute>,
}

/// Checks the escrow's code, the transactions of acceptance, commitment, verdict and settlement, the job's record and
/// case, and smart accounts' signatures. Each transaction's event holds its message's hash, which confirms a message that
/// was sent unsigned. The endpoint is believed. An error means that it gave no answer, and says nothing about the receipt.
pub async fn confirm(provider: &impl Provider, verified: &Verified) -> Result<Confirmation, Error> {
    let receipt = &verified.receipt;
    let mut inquiry = Inquiry { provider, receipt, found: Confirmation::default() };
    if !inquiry.escrow().await? {
        return Ok(inquiry.found);
    }
    if let Some(accepted) = &receipt.acceptance {
        let message = accepted.message.eip712_hash_struct();
        inquiry.transaction("acceptance", accepted.included, Some(message), State::Accepted).await?;
    }
    if let Some(vouched) = receipt.recorded().and_then(|recorded| recorded.vouched.as_ref())
        && let Some(claimed) = vouched.committed
        && !is_logged(provider, &receipt.deployment, receipt.job_id, &vouched.lot, claimed).await?
    {
        let Inclusion { block, time, .. } = claimed;
        inquiry.fault(format!("The escrow did not log the draw's lot in block {block} at Unix time {time}"));
    }
    if let Some(Attempt { verdict, included: Some(included), .. }) = &receipt.attempt {
        let (message, state) =
            (verdict.message.eip712_hash_struct(), receipt.terms.state_after(&verdict.message));
        inquiry.transaction("verdict", *included, Some(message), state).await?;
    }
    let settlement = &receipt.settlement;
    inquiry
        .transaction("settlement", settlement.included, settling_message(receipt), settlement.state)
        .await?;
    if inquiry.found.faults.is_empty() {
        inquiry.record().await?;
        inquiry.delegate().await?;
        dispute::inquire(provider, receipt, &mut inquiry.found).await?;
    }
    for signature in &verified.account_signatures {
        if !was_accepted(provider, signature).await? {
            let AccountSignature { role, account, subject, .. } = signature;
            let message = format!("The {role} {account} is no smart account that signed {subject}");
            inquiry.found.faults.push(Fault::new(FaultCode::Signature, message));
        }
    }
    Ok(inquiry.found)
}

struct Inquiry<'a, P> {
    provider: &'a P,
    receipt: &'a Receipt,
    found: Confirmation,
}

impl<P: Provider> Inquiry<'_, P> {
    /// Whether this is the receipt's chain, with our escrow at the receipt's address.
    async fn escrow(&mut self) -> Result<bool, Error> {
        let deployment = &self.receipt.deployment;
        let (served, claimed) = (self.provider.get_chain_id().await?, deployment.chain_id);
        if served != claimed {
            self.fault(format!("The receipt is for chain {claimed}, but the endpoint serves chain {served}"));
        } else if self.provider.get_code_at(deployment.escrow).await?.is_empty() {
            self.fault(format!(
                "This chain has no contract at {}. A demo's chain is gone when the demo ends",
                deployment.escrow
            ));
        } else if !inspect::runs_our_escrow(self.provider, deployment).await? {
            self.fault(format!(
                "On this chain, {} is not this version's escrow with the receipt's token and fee recipients",
                deployment.escrow
            ));
        }
        Ok(self.found.faults.is_empty())
    }

    async fn transaction(
        &mut self,
        what: &str,
        claimed: Inclusion,
        message: Option<B256>,
        state: State,
    ) -> Result<(), Error> {
        let (escrow, hash) = (self.receipt.deployment.escrow, claimed.transaction);
        let Some(mined) = inspect::transaction(self.provider, escrow, hash).await? else {
            self.fault(format!("The {what}'s transaction {hash} is not on this chain, or reverted"));
            return Ok(());
        };
        if !mined.events.contains(&Event::Moved { job_id: self.receipt.job_id, state, message }) {
            self.fault(format!("Transaction {hash} did not make the {what} that the receipt describes"));
        } else if inclusion(&mined) != claimed {
            self.fault(format!(
                "The {what} is in block {} at Unix time {}, not in block {} at {}",
                mined.block_number, mined.block_time, claimed.block, claimed.time
            ));
        }
        for event in &mined.events {
            if let Event::Credited { account, amount } = event {
                let note =
                    format!("The token refused to send {amount} to {account}, so the escrow credited it");
                self.found.notes.push(note);
            }
        }
        Ok(())
    }

    /// The record of an ended job never changes, and fixes every payout.
    async fn record(&mut self) -> Result<(), Error> {
        let Receipt { deployment, settlement, acceptance, job_id, .. } = self.receipt;
        let escrow = Escrow::connect(self.provider, deployment.escrow).await?;
        let job = escrow.job(*job_id).await?;
        let held = acceptance.as_ref().map(|accepted| (accepted.message.provider, accepted.message.round));
        // A lapse's event names no round, so a later provider's could pass for this one's.
        if let (Cause::Lapse, State::Funded, Some(accepted)) =
            (&settlement.cause, settlement.state, acceptance)
            && job.round != accepted.message.round.saturating_add(1)
            && !self.lapsed_next(accepted).await?
        {
            self.fault("The job had left this provider before the lapse that the receipt gives".into());
        }
        if settlement.payouts.is_none() {
            if (job.state, job.attempts_used) != (settlement.state, settlement.attempts_used) {
                self.found
                    .notes
                    .push(format!("The job has moved on since this receipt, and is {}", job.state));
            }
        } else if (job.state, job.attempts_used, job.provider.map(|provider| (provider, job.round)))
            != (settlement.state, settlement.attempts_used, held)
        {
            self.fault(
                "The escrow's record of the job has another state, provider, round or count of fees".into(),
            );
        }
        Ok(())
    }

    /// Whether the first reopening of the job after `accepted` is the receipt's settlement.
    async fn lapsed_next(&self, accepted: &Accepted) -> Result<bool, Error> {
        let Receipt { deployment, settlement, job_id, .. } = self.receipt;
        let (took, reopened) =
            (keccak256("Accepted(bytes32,bytes32)"), keccak256("Reopened(bytes32,bytes32)"));
        let filter =
            Filter::new().address(deployment.escrow).event_signature(vec![took, reopened]).topic1(*job_id);
        let (message, last) = (accepted.message.eip712_hash_struct(), settlement.included.block);
        let mut is_held = false;
        for from in (accepted.included.block..=last).step_by(LOG_BLOCKS_MAX as usize) {
            let blocks = from..=last.min(from.saturating_add(LOG_BLOCKS_MAX - 1));
            for log in self.provider.get_logs(&filter.clone().select(blocks)).await? {
                if is_held {
                    return Ok(log.transaction_hash == Some(settlement.included.transaction));
                }
                is_held = log.data().data[..] == message[..];
            }
        }
        Ok(false)
    }

    /// The prepaid contract records a delegate only for a job that kept within its grant.
    async fn delegate(&mut self) -> Result<(), Error> {
        let Receipt { deployment, consent, job_id, .. } = self.receipt;
        if let Consent::Delegate { delegate, .. } = *consent
            && delegate_of(self.provider, deployment, *job_id).await? != Some(delegate)
        {
            self.fault(format!("The delegate {delegate} did not fund this job"));
        }
        Ok(())
    }

    fn fault(&mut self, message: String) {
        self.found.faults.push(Fault::new(FaultCode::Chain, message));
    }
}

/// Whether the escrow logged `lot` for the job where, and so when, a draw says.
pub(crate) async fn is_logged(
    provider: &impl Provider,
    deployment: &Deployment,
    job_id: B256,
    lot: &Lot,
    claimed: Inclusion,
) -> Result<bool, Error> {
    let mined = inspect::transaction(provider, deployment.escrow, claimed.transaction).await?;
    let committed = Event::Committed { job_id, lot: lot.digest().0.into() };
    Ok(mined.is_some_and(|mined| mined.events.contains(&committed) && inclusion(&mined) == claimed))
}

pub(crate) fn inclusion(mined: &Mined) -> Inclusion {
    Inclusion { transaction: mined.tx_hash, block: mined.block_number, time: mined.block_time }
}

/// The hash of what was signed to cause the settlement, as the escrow logs it. Nobody signs for time.
fn settling_message(receipt: &Receipt) -> Option<B256> {
    let job_id = receipt.job_id;
    let held = receipt.acceptance.as_ref().map(|accepted| &accepted.message);
    Some(match receipt.settlement.cause {
        Cause::WindowEnded | Cause::Expiry | Cause::Lapse | Cause::CaseExpired { .. } => return None,
        Cause::Ruling { ref ruling, .. } => ruling.eip712_hash_struct(),
        Cause::Verdict => receipt.attempt.as_ref()?.verdict.message.eip712_hash_struct(),
        Cause::Approval(_) => {
            Approval { jobId: job_id, provider: held?.provider, round: held?.round }.eip712_hash_struct()
        }
        Cause::Abandonment(_) => Abandonment { jobId: job_id, round: held?.round }.eip712_hash_struct(),
        Cause::Cancellation { round, .. } => Cancellation { jobId: job_id, round }.eip712_hash_struct(),
    })
}

/// Most endpoints keep no old state. The newest then serves for a yes, and for a no only if the address holds no
/// account at all: one that refuses today may have changed its keys since.
async fn was_accepted(provider: &impl Provider, signed: &AccountSignature) -> Result<bool, Error> {
    let ask =
        |block| inspect::account_accepts(provider, signed.account, signed.hash, &signed.signature, block);
    match ask(Some(signed.block)).await {
        Err(_) if ask(None).await? => Ok(true),
        Err(_) if provider.get_code_at(signed.account).await?.is_empty() => Ok(false),
        answer => answer,
    }
}
