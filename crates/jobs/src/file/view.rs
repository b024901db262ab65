//! A job as one caller may see it.

use alloy::primitives::Address;
use holdback_api::{Job, Pending, Role, Step, Submitted, SubmittedState};
use holdback_chain::{Call, Motion};
use holdback_protocol::escrow::State;

use super::{Deed, JobFile, Move, Standing};

impl JobFile {
    pub fn is_visible_to(&self, caller: Address) -> bool {
        let has_asked = self.requests.iter().any(|request| request.by == caller)
            || self.refusal.as_ref().is_some_and(|refusal| refusal.of == caller);
        has_asked || self.is_public() || !self.roles(caller).is_empty() || self.is_on_offer(&self.standing())
    }

    pub fn roles(&self, caller: Address) -> Vec<Role> {
        let parties = [
            (Role::Buyer, self.buyers()),
            (Role::Provider, self.providers()),
            (Role::Arbiter, self.arbiters()),
            (Role::Challenger, self.challengers()),
        ];
        parties.into_iter().filter(|(_, accounts)| accounts.contains(&caller)).map(|(role, _)| role).collect()
    }

    pub fn view(&self, caller: Address, now: u64) -> Job {
        let (standing, roles) = (self.standing(), self.roles(caller));
        let sees_all = roles.contains(&Role::Buyer) || roles.contains(&Role::Arbiter) || self.is_public();
        let is_party = roles.contains(&Role::Buyer) || roles.contains(&Role::Provider);
        let case = self.case();
        let visible =
            (0..self.entries.len()).filter(|index| sees_all || self.entries[*index].provider == caller);
        let run = visible.clone().rev().find_map(|index| self.run_view(index, caller, &standing));
        let step = |step: &Move| Step {
            kind: step.kind(),
            transaction: step.included.transaction,
            block: step.included.block,
            time: step.included.time,
        };
        Job {
            id: self.id,
            state: standing.state,
            pending: self.pending(&standing, now),
            transaction: None,
            refusal: self.refusal.as_ref().filter(|refusal| refusal.of == caller).map(|it| it.reason.clone()),
            roles,
            terms: self.terms.clone(),
            task: self.posted.as_ref().map(|posted| posted.summary.clone()),
            public: self.is_public(),
            shareable: self.is_shareable(),
            delivery_key: self.posted.as_ref().filter(|_| is_party).map(|posted| posted.delivery_key),
            provider: standing.provider(),
            payee: standing.acceptance().map(|acceptance| acceptance.payee),
            round: standing.round,
            attempts_used: standing.attempts_used,
            until: standing
                .until
                .or(case.as_ref().filter(|_| standing.state == State::Challenged).map(|it| it.until)),
            challengeable_until: self.challengeable_until(&standing),
            bond: self.bond(),
            case,
            submissions: visible.map(|index| self.submitted(index, &standing)).collect(),
            agent_runs: Vec::new(),
            run,
            steps: self.moves.iter().map(step).collect(),
            payouts: standing.payouts(&self.terms),
        }
    }

    pub fn submitted(&self, index: usize, standing: &Standing) -> Submitted {
        let entry = &self.entries[index];
        let state = self.state_of(entry, standing);
        Submitted {
            number: index as u32 + 1,
            state,
            provider: entry.provider,
            submitted_at: entry.submitted_at,
            commit: entry.push().map(|push| push.commit.clone()),
            acknowledgement: entry.signed_acknowledgement(self.id),
            // A provider who learnt of a fail sooner could give the job up before the attempt was counted.
            outcome: entry.outcome.clone().filter(|_| state == SubmittedState::Settled),
            note: entry.note.clone(),
        }
    }

    pub fn pending(&self, standing: &Standing, now: u64) -> Option<Pending> {
        let call = match self.wanted(standing, now) {
            None if self.under_review(standing).is_some() => return Some(Pending::Reviewing),
            None => {
                let draw = self.entries[self.to_grade(standing)?].draw();
                let is_drawing = draw.is_some_and(|draw| draw.committed.is_some() && draw.audited.is_none());
                return Some(if is_drawing { Pending::Drawing } else { Pending::Grading });
            }
            Some(Deed::Motion(motion)) if self.own_challenge(standing, now) == Some(&motion) => {
                return Some(Pending::Challenging);
            }
            Some(Deed::Motion(Motion::Expire | Motion::Unbond)) => return Some(Pending::Closing),
            Some(Deed::Motion(_)) => return Some(Pending::Refiling),
            Some(Deed::Call(call)) => *call,
        };
        Some(match call {
            Call::Fund { .. } => Pending::Funding,
            Call::Accept(_) => Pending::Accepting,
            Call::Commit(_) => Pending::Committing,
            Call::Settle(_) => Pending::Settling,
            Call::Cancel(_) => Pending::Cancelling,
            Call::Abandon(_) => Pending::Abandoning,
            Call::Approve(_) => Pending::Approving,
            Call::Lapse | Call::Finalize | Call::Refund => Pending::Closing,
        })
    }
}
