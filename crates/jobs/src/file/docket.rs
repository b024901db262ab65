//! What the court's confirmed events say of a job: the buyer's bond, and its case.
//!
//! They are kept apart from the escrow's, since a job that was paid at once goes through a whole case without the
//! escrow hearing of it.

use alloy::primitives::Address;
use holdback_api::{Case, EventKind};
use holdback_chain::{CourtEvent, Motion};
use holdback_protocol::escrow::{Deployment, Stage, State, Subject};
use holdback_protocol::money::Amount;
use holdback_protocol::receipt::{self, Inclusion};
use serde::{Deserialize, Serialize};

use super::{JobFile, Standing};

/// One event of the court, with the motion that caused it if the transaction shows that.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Filing {
    pub included: Inclusion,
    pub log_index: u64,
    pub event: CourtEvent,
    pub motion: Option<Motion>,
}

impl Filing {
    pub fn position(&self) -> (u64, u64) {
        (self.included.block, self.log_index)
    }

    pub fn kind(&self) -> Option<EventKind> {
        match self.event {
            CourtEvent::Bonded { .. } => Some(EventKind::Bonded),
            CourtEvent::Unbonded => None,
            CourtEvent::Opened { .. } => Some(EventKind::Challenged),
            CourtEvent::Ruled { .. } => Some(EventKind::Ruled),
            CourtEvent::Expired => Some(EventKind::CaseExpired),
        }
    }
}

impl JobFile {
    pub fn case(&self) -> Option<Case> {
        let ruling_time = self.panel.as_ref().map_or(0, |panel| panel.ruling_time);
        self.docket.iter().fold(None, |case, filing| match filing.event {
            CourtEvent::Opened { subject, challenger, bond, grounds, until, .. } => {
                Some(Case::opened(subject, challenger, bond, grounds, until, ruling_time))
            }
            CourtEvent::Ruled { ref ruling, awards, .. } => {
                let fault = ruling.party().unwrap_or(case.as_ref()?.fault);
                Some(Case { stage: Stage::Ruled, pays: ruling.pays, fault, awards, ..case? })
            }
            CourtEvent::Expired => {
                case.map(|case| Case { stage: Stage::Expired, pays: case.subject == Subject::Pass, ..case })
            }
            CourtEvent::Bonded { .. } | CourtEvent::Unbonded => case,
        })
    }

    /// The ruling on its case, as a receipt gives it.
    pub fn ruling(&self, deployment: &Deployment) -> Option<receipt::Cause> {
        self.docket.iter().find_map(|filing| {
            let CourtEvent::Ruled { ruling, signatures, .. } = filing.event.clone() else { return None };
            Some(receipt::Cause::ruling(deployment, &self.terms, ruling, self.panel.clone()?, &signatures))
        })
    }

    /// The buyer's, while the court holds it. The end of a case returns or slashes it.
    pub fn bond(&self) -> Amount {
        self.docket.iter().fold(Amount::ZERO, |held, filing| match filing.event {
            CourtEvent::Bonded { amount, .. } => amount,
            CourtEvent::Opened { .. } => held,
            _ => Amount::ZERO,
        })
    }

    pub fn challengeable_until(&self, standing: &Standing) -> Option<u64> {
        standing.window_end.filter(|_| self.terms.is_disputable() && self.case().is_none())
    }

    /// The panel's members, once there is a case. The court counts no vote of the verifier's.
    pub fn arbiters(&self) -> Vec<Address> {
        let members = self.case().and(self.panel.as_ref()).into_iter().flat_map(|panel| &panel.members);
        members.map(|member| member.address).filter(|member| *member != self.terms.verifier).collect()
    }

    pub fn challengers(&self) -> Vec<Address> {
        self.case().map(|case| case.challenger).into_iter().collect()
    }

    /// Adds a confirmed event. Any later ones are dropped: they are about to be read again.
    pub fn record_filing(&mut self, filing: Filing) {
        self.docket.retain(|earlier| earlier.position() < filing.position());
        self.undone.retain(|motion| !is_settled_by(motion, &filing.event));
        self.docket.push(filing);
        self.is_swept = false;
        self.sending = None;
        self.start_afresh();
    }

    /// Forgets the court's events above `block`, and keeps their motions to be sent again.
    pub(super) fn rewind_docket(&mut self, block: u64) {
        let kept = self.docket.partition_point(|filing| filing.included.block <= block);
        let motions: Vec<Motion> = self.docket.drain(kept..).filter_map(|filing| filing.motion).collect();
        self.undone.splice(..0, motions);
    }

    /// The undone motion that the job has come back to.
    pub(super) fn to_refile(&self, standing: &Standing, now: u64) -> Option<&Motion> {
        self.undone.iter().find(|motion| match motion {
            Motion::Bond { .. } => matches!(standing.state, State::Funded | State::Accepted),
            Motion::Challenge { .. } => self.challengeable_until(standing).is_some_and(|end| now <= end),
            Motion::Hold { round, .. } => (standing.state, standing.round) == (State::Accepted, *round),
            Motion::Rule { .. } => self.case().is_some_and(|case| case.is_open()),
            Motion::Unbond | Motion::Expire => false,
        })
    }
}

/// Whether `event` does what `motion` asked for, or leaves no room for it.
fn is_settled_by(motion: &Motion, event: &CourtEvent) -> bool {
    match event {
        CourtEvent::Bonded { .. } | CourtEvent::Unbonded => matches!(motion, Motion::Bond { .. }),
        CourtEvent::Opened { .. } => !matches!(motion, Motion::Rule { .. }),
        CourtEvent::Ruled { .. } | CourtEvent::Expired => true,
    }
}
