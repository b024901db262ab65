//! The escrow contract's calls, typed.

use alloy::primitives::{Address, B256, Bytes};
use alloy::providers::Provider;
use alloy::sol_types::SolCall;
use holdback_protocol::escrow::{Deployment, Payouts, State, Terms, Verdict};
use holdback_protocol::money::Amount;

use crate::bindings::{escrow as abi, token as token_abi};
use crate::send::{Contract, amount};
use crate::{Blueprint, Call, Error, Fees, Message, Mined, Refusal, message, token};

/// Who gets the 2.5% and the 0.3% of each price paid. They cannot be changed after deployment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FeeRecipients {
    pub treasury: Address,
    pub judges: Address,
}

/// What the contract stores about a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Job {
    pub state: State,
    pub attempts_used: u8,
    /// How often the job has been reopened.
    pub round: u32,
    pub provider: Option<Address>,
    /// Unix seconds. `Accepted`: when the work is due. `Passed`, `Failed`: when the window ends.
    /// `Challenged`: when the time for a ruling ends.
    pub until: u64,
}

/// A deployed escrow.
///
/// A `signature` is 65 bytes (`r`, `s`, and `v` as 27 or 28) over [`Deployment::signing_hash`], or whatever
/// the signer's ERC-1271 account takes. It may be empty when the sending wallet is the signer.
#[derive(Clone, Debug)]
pub struct Escrow<P> {
    provider: P,
    deployment: Deployment,
}

pub(crate) fn contract(address: Address) -> Contract {
    Contract { address, expected: "a Holdback escrow of this version and chain" }
}

impl<P: Provider> Escrow<P> {
    /// Deploys an escrow with no administrator and no court, so its jobs can have no stake or arbiter.
    pub async fn deploy(provider: P, token: Address, fees: FeeRecipients) -> Result<Self, Error> {
        let (deployment, _) =
            Blueprint::new(token, fees, Address::ZERO).deploy_escrow(&provider, |_| {}).await?;
        Ok(Self { provider, deployment })
    }

    /// Reads the deployment at `address`, and checks that it expects the signatures that we make.
    /// This catches a wrong address or chain; it does not prove that the code there is ours.
    pub async fn connect(provider: P, address: Address) -> Result<Self, Error> {
        let escrow = contract(address);
        let token = escrow.read(&provider, abi::TOKENCall).await?;
        let fees = FeeRecipients {
            treasury: escrow.read(&provider, abi::TREASURYCall).await?,
            judges: escrow.read(&provider, abi::JUDGESCall).await?,
        };
        let reserve = escrow.read(&provider, abi::RESERVECall).await?;
        let deployment = describe(&provider, address, token, fees, reserve).await?;
        if escrow.read(&provider, abi::DOMAIN_SEPARATORCall).await? != deployment.domain().separator() {
            return Err(escrow.is_wrong());
        }
        Ok(Self { provider, deployment })
    }

    pub fn deployment(&self) -> &Deployment {
        &self.deployment
    }

    /// Sends any call about a job.
    pub async fn relay(&self, terms: &Terms, call: &Call) -> Result<Mined, Error> {
        terms.validate()?;
        match call {
            Call::Fund { acceptance: Some(signed), .. } | Call::Accept(signed) => {
                self.check_job(terms, signed.message.jobId)?;
            }
            Call::Settle(signed) => self.check_job(terms, signed.message.jobId)?,
            Call::Commit(signed) => self.check_job(terms, signed.message.jobId)?,
            _ => {}
        }
        message::send(&self.provider, &call.message(&self.deployment, terms)).await
    }

    /// The buyer ends a job that nobody holds, by signing a `Cancellation`.
    pub async fn cancel(&self, terms: &Terms, signature: &[u8]) -> Result<Mined, Error> {
        self.send(abi::cancelCall { terms: terms.into(), signature: bytes(signature) }).await
    }

    /// The provider gives up, by signing an `Abandonment`. An open job reopens; any other is refunded.
    pub async fn abandon(&self, terms: &Terms, signature: &[u8]) -> Result<Mined, Error> {
        self.send(abi::abandonCall { terms: terms.into(), signature: bytes(signature) }).await
    }

    /// As [`Self::abandon`], by anyone, once the work time and the grading time are over.
    pub async fn lapse(&self, terms: &Terms) -> Result<Mined, Error> {
        self.send(abi::lapseCall { terms: terms.into() }).await
    }

    /// The buyer pays without a verdict, by signing an `Approval`.
    pub async fn approve(&self, terms: &Terms, signature: &[u8]) -> Result<Mined, Error> {
        self.send(abi::approveCall { terms: terms.into(), signature: bytes(signature) }).await
    }

    /// Applies the verifier's verdict on the next attempt.
    pub async fn settle(&self, terms: &Terms, verdict: &Verdict, signature: &[u8]) -> Result<Mined, Error> {
        self.check_job(terms, verdict.jobId)?;
        let call = abi::settleCall {
            terms: terms.into(),
            verdict: verdict.into(),
            wrappedKey: verdict.wrappedKey.clone(),
            signature: bytes(signature),
        };
        self.send(call).await
    }

    /// Pays what waited, once the window is over.
    pub async fn finalize(&self, terms: &Terms) -> Result<Mined, Error> {
        self.send(abi::finalizeCall { terms: terms.into() }).await
    }

    /// Returns what is left of an undecided job, after [`Terms::grading_end`].
    pub async fn refund(&self, terms: &Terms) -> Result<Mined, Error> {
        self.send(abi::refundCall { terms: terms.into() }).await
    }

    /// Pays `verifier` its fees, and treasury, judges and reserve their shares of its jobs.
    pub async fn collect(&self, verifier: Address) -> Result<Mined, Error> {
        self.send(abi::collectCall { verifier }).await
    }

    /// The escrow's balance of the token, and what [`Self::collect`] would pay, at the end of `block`.
    pub async fn holdings(&self, verifier: Address, block: u64) -> Result<(Amount, Fees), Error> {
        let (Deployment { escrow, token, .. }, provider) = (&self.deployment, &self.provider);
        let balance = token_abi::balanceOfCall { account: *escrow };
        let balance = token::contract(*token).read_at(provider, balance, block.into()).await?;
        let fees = contract(*escrow).read_at(provider, abi::feesCall { verifier }, block.into()).await?;
        Ok((amount(balance)?, Fees::decode(fees)?))
    }

    /// Who got what from a job that has ended, by the contract's own reckoning.
    pub async fn payouts(&self, terms: &Terms) -> Result<Payouts, Error> {
        payouts(&self.provider, self.deployment.escrow, terms).await
    }

    pub async fn job(&self, id: B256) -> Result<Job, Error> {
        let job = contract(self.deployment.escrow).read(&self.provider, abi::jobCall { id }).await?;
        Ok(Job {
            state: State::from_code(job.state)
                .ok_or_else(|| Error::Nonsense(format!("job state {}", job.state)))?,
            attempts_used: job.attemptsUsed,
            round: job.round,
            provider: Some(job.provider).filter(|provider| !provider.is_zero()),
            until: job.until.to(),
        })
    }

    /// The time of the newest block, in Unix seconds.
    pub async fn block_time(&self) -> Result<u64, Error> {
        let block = self.provider.get_block_by_number(Default::default()).await?;
        block.map(|block| block.header.timestamp).ok_or_else(|| Error::Nonsense("there is no block".into()))
    }

    /// The contract supplies the job's id itself, and could only answer that the signature is wrong.
    fn check_job(&self, terms: &Terms, given: B256) -> Result<(), Refusal> {
        let expected = self.deployment.job_id(terms);
        if given == expected { Ok(()) } else { Err(Refusal::WrongJob { expected, given }) }
    }

    async fn send(&self, call: impl SolCall) -> Result<Mined, Error> {
        message::send(&self.provider, &Message::new(self.deployment.escrow, call)).await
    }
}

pub(crate) async fn payouts(
    provider: &impl Provider,
    escrow: Address,
    terms: &Terms,
) -> Result<Payouts, Error> {
    let payouts = contract(escrow).read(provider, abi::payoutsCall { terms: terms.into() }).await?;
    Ok(Payouts {
        provider: amount(payouts.provider)?,
        treasury: amount(payouts.treasury)?,
        judges: amount(payouts.judges)?,
        reserve: amount(payouts.reserve)?,
        verifier: amount(payouts.verifier)?,
        buyer: amount(payouts.buyer)?,
    })
}

/// Asks the chain and the token for the rest of a deployment, and checks the token's signing domain.
pub(crate) async fn describe(
    provider: &impl Provider,
    escrow: Address,
    token: Address,
    FeeRecipients { treasury, judges }: FeeRecipients,
    reserve: Address,
) -> Result<Deployment, Error> {
    let contract = token::contract(token);
    let is_tip_20 = token::is_tip_20(provider, token).await?;
    let deployment = Deployment {
        chain_id: provider.get_chain_id().await?,
        escrow,
        token,
        token_name: contract.read(provider, token_abi::nameCall).await?,
        token_version: if is_tip_20 {
            String::new()
        } else {
            contract.read(provider, token_abi::versionCall).await?
        },
        treasury,
        judges,
        reserve,
    };
    if !is_tip_20
        && contract.read(provider, token_abi::DOMAIN_SEPARATORCall).await?
            != deployment.token_domain().separator()
    {
        return Err(contract.is_wrong());
    }
    Ok(deployment)
}

fn bytes(signature: &[u8]) -> Bytes {
    Bytes::copy_from_slice(signature)
}
