//! Takes the signed calls by which parties move a job: accept, cancel, give up, approve.

use alloy::primitives::{Address, B256, Bytes};
use holdback_api::Job;
use holdback_chain::Call;
use holdback_protocol::escrow::{Acceptance, State};
use holdback_protocol::receipt::{Signature, Signed};

use super::Desk;
use crate::denial::{DenialKind, Result, only, wrong_state};
use crate::file::{Cause, JobFile, Refusal, Request, Standing};

/// An acceptance that is not confirmed by then gives way to another provider's.
const ACCEPTANCE_PRIORITY_SECONDS: u64 = 300;

/// What a party can decide alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    Cancel,
    Abandon,
    Approve,
}

impl Desk {
    pub async fn accept(&self, caller: Address, id: B256, acceptance: Signed<Acceptance>) -> Result<Job> {
        let file = self.file_for(caller, id).await?;
        let acceptance = self.checked_acceptance(id, acceptance)?;
        if acceptance.message.provider != caller {
            return Err(only("the acceptance's provider", "send it"));
        }
        let now = self.now();
        let check = |file: &mut JobFile, standing: &Standing| {
            if (standing.provider(), standing.round) == (Some(caller), acceptance.message.round) {
                file.reveal(&acceptance);
                return Ok(false);
            } else if standing.state != State::Funded {
                return Err(wrong_state(standing.state, "only a funded one can be accepted"));
            } else if file.posted.is_none() {
                return Err(wrong_state(standing.state, "its buyer has not posted its task here"));
            }
            match file.requests.first() {
                None => Ok(true),
                Some(first) if first.by == caller && matches!(first.call, Call::Accept(_)) => Ok(false),
                Some(first)
                    if matches!(first.call, Call::Accept(_))
                        && now > first.at + ACCEPTANCE_PRIORITY_SECONDS =>
                {
                    let reason = "the acceptance was not confirmed in time".into();
                    file.refusal = Some(Refusal { of: file.requests.remove(0).by, reason });
                    Ok(true)
                }
                Some(_) => Err(wrong_state(standing.state, "somebody else is taking or cancelling it")),
            }
        };
        self.request(caller, file, Call::Accept(acceptance.clone()), check).await
    }

    /// `signature` is on the decision's message for the job's present round.
    pub async fn decide(
        &self,
        caller: Address,
        id: B256,
        decision: Decision,
        signature: Bytes,
    ) -> Result<Job> {
        let file = self.file_for(caller, id).await?;
        let call = match decision {
            Decision::Cancel => Call::Cancel(signature),
            Decision::Abandon => Call::Abandon(signature),
            Decision::Approve => Call::Approve(signature),
        };
        let check = |file: &mut JobFile, standing: &Standing| {
            let (is_party, party) = match decision {
                Decision::Abandon => (file.providers().contains(&caller), "the provider"),
                _ => (file.buyers().contains(&caller), "the buyer"),
            };
            if !is_party {
                return Err(only(party, "decide that"));
            }
            let is_same_kind =
                |request: &Request| std::mem::discriminant(&request.call) == std::mem::discriminant(&call);
            if was_decided(file, decision, caller) || file.requests.iter().any(is_same_kind) {
                return Ok(false);
            }
            let rule = match decision {
                Decision::Cancel if standing.state != State::Funded => {
                    "only a funded one that nobody holds can be cancelled"
                }
                Decision::Approve if standing.state != State::Accepted => {
                    "only an accepted one can be approved"
                }
                Decision::Abandon
                    if standing.state != State::Accepted || standing.provider() != Some(caller) =>
                {
                    "only the provider who holds it can give it up"
                }
                Decision::Approve
                    if file
                        .entries
                        .iter()
                        .any(|entry| entry.is_live(standing) && entry.content.is_none()) =>
                {
                    "a pushed commit is being graded, which you would pay for and not get"
                }
                Decision::Abandon if file.entries.iter().any(|entry| entry.is_live(standing)) => {
                    "a submission waits for its verdict"
                }
                _ => return Ok(true),
            };
            Err(wrong_state(standing.state, rule))
        };
        self.request(caller, file, call.clone(), check).await
    }

    /// Takes the exit that time allows now, without waiting for the node to come to it.
    pub async fn close(&self, caller: Address, id: B256) -> Result<Job> {
        let (file, now) = (self.file_for(caller, id).await?, self.now());
        let standing = file.standing();
        // The buyer's bond may wait for the window of a job that has ended.
        let is_over = standing.has_ended() && !file.case().is_some_and(|case| case.is_open());
        match file.exit(&standing) {
            Some((after, _)) if now <= after && !is_over => {
                let (hours, minutes) = ((after - now + 60) / 3600, (after - now + 60) / 60 % 60);
                let detail = format!("The job can be closed in {hours}h {minutes}m, after Unix time {after}");
                let hint = match standing.state {
                    State::Funded => {
                        "Wait: the node closes it then. A job that nobody holds can be cancelled now"
                    }
                    _ => "Wait: the node closes it then",
                };
                Err(DenialKind::Conflict.because("too_early", detail, hint))
            }
            None if !standing.has_ended() => Err(wrong_state(standing.state, "holds no money to return")),
            _ => Ok(self.view(&self.tend(file).await?, caller)),
        }
    }

    /// With its true kind of signature. The chain checks the signature itself.
    pub(super) fn checked_acceptance(
        &self,
        id: B256,
        signed: Signed<Acceptance>,
    ) -> Result<Signed<Acceptance>> {
        let Signed { message, signature } = signed;
        if message.jobId != id {
            let detail = format!("The acceptance is for job {}, not for {id}", message.jobId);
            return Err(DenialKind::Invalid.because("wrong_job", detail, "Sign one for this job"));
        }
        let hash = self.deployment().signing_hash(&message);
        Ok(Signed { signature: Signature::by(message.provider, hash, signature.bytes().clone()), message })
    }

    /// Stores a call for the relayer, if `is_needed` says that it is neither done nor asked for already.
    async fn request(
        &self,
        caller: Address,
        file: JobFile,
        call: Call,
        is_needed: impl Fn(&mut JobFile, &Standing) -> Result<bool>,
    ) -> Result<Job> {
        let (now, standing) = (self.now(), file.standing());
        let (file, mut rehearsal) = match is_needed(&mut file.clone(), &standing)? {
            false => (file, None),
            true => match self.rehearse(&call.message(self.deployment(), &file.terms)).await {
                Ok(()) => (file, None),
                // A twin of this request may have got there first, and then this one has succeeded.
                Err(error) => (self.file(file.id).await?.unwrap_or(file), Some(error)),
            },
        };
        let edit = |file: &mut JobFile| {
            if is_needed(file, &file.standing())? {
                rehearsal.take().map_or(Ok(()), Err)?;
                file.refusal.take_if(|refusal| refusal.of == caller);
                file.requests.push(Request {
                    call: call.clone(),
                    by: caller,
                    round: standing.round,
                    at: now,
                });
            }
            Ok(())
        };
        Ok(self.view(&self.change("request", file, edit).await?.0, caller))
    }
}

fn was_decided(file: &JobFile, decision: Decision, caller: Address) -> bool {
    let Some((last, earlier)) = file.moves.split_last() else { return false };
    match (decision, &last.cause) {
        (Decision::Cancel, Cause::Cancellation(_)) | (Decision::Approve, Cause::Approval(_)) => true,
        (Decision::Abandon, Cause::Abandonment(_)) => {
            Standing::after(&file.terms, earlier).provider() == Some(caller)
        }
        _ => false,
    }
}

impl JobFile {
    /// Fills in an acceptance that its provider sent to the chain by a way that hid it from us.
    fn reveal(&mut self, acceptance: &Signed<Acceptance>) {
        let hash = alloy::sol_types::SolStruct::eip712_hash_struct(&acceptance.message);
        for step in self.moves.iter_mut().filter(|step| step.message == Some(hash)) {
            if let Cause::Acceptance { signed: signed @ None, .. } = &mut step.cause {
                *signed = Some(Signed { message: acceptance.message.clone(), signature: Signature::Sent });
            }
        }
    }
}
