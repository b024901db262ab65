//! What a job says of the owners whose work it was. Only what somebody else has checked counts.

use alloy::primitives::Address;
use holdback_chain::CourtEvent;
use holdback_protocol::escrow::{Party, Stage, State, Subject, Verdict};

use super::{Cause, Draw, Found, JobFile, Standing};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Validated {
    Pass,
    Fail,
    /// A failure that begins a probation.
    Slash,
}

/// An outcome, at the place on the chain that gave it.
pub(crate) struct Mark {
    pub owner: Address,
    pub position: (u64, u64),
    pub outcome: Validated,
}

impl JobFile {
    pub fn marks(&self) -> Vec<Mark> {
        let (mut standing, mut marks) = (Standing::after(&self.terms, &[]), Vec::new());
        for step in &self.moves {
            let was_held = standing.state == State::Accepted && self.is_attested();
            let outcome = match &step.cause {
                Cause::Verdict(Some(verdict)) => self.checked(&verdict.message),
                Cause::Time if was_held => self.overdue(standing.round),
                Cause::Abandonment(_) if was_held => Some(Validated::Fail),
                _ => None,
            };
            marks.extend(self.mark(&standing, step.position(), outcome));
            standing.take(&self.terms, step);
        }
        marks.extend(self.ruled());
        marks
    }

    /// The owner whom a ruling has slashed, or whose claim has been found false or was held past its draw.
    pub fn discredited(&self) -> Option<Address> {
        if self.case().is_some_and(|case| case.stage == Stage::Ruled) {
            return self.ruled().filter(|mark| mark.outcome == Validated::Slash).map(|mark| mark.owner);
        }
        let is_held = self.case().is_some_and(|case| case.subject == Subject::Hold);
        let is_suspect =
            |draw: &Draw| draw.found == Some(Found::False) || (is_held && draw.committed.is_some());
        self.entries.last().filter(|entry| entry.draw().is_some_and(is_suspect)).map(|entry| entry.payee)
    }

    /// Work that came in time and got no verdict is the node's failure. But a claim that no audit could finish may
    /// have been made so, to be paid if spared and lose nothing if drawn, so its owner's next ones are all audited.
    fn overdue(&self, round: u32) -> Option<Validated> {
        match self.entries.iter().rfind(|entry| entry.round == round) {
            None => Some(Validated::Fail),
            Some(entry) => {
                let is_audited = entry.draw().is_some_and(|draw| draw.audited == Some(true));
                (is_audited && entry.verdict.is_none() && entry.tries > 0).then_some(Validated::Slash)
            }
        }
    }

    fn ruled(&self) -> Option<Mark> {
        let (position, ruling) = self.docket.iter().find_map(|filing| match &filing.event {
            CourtEvent::Ruled { ruling, .. } => Some((filing.position(), ruling)),
            _ => None,
        })?;
        let outcome = match ruling.party() {
            _ if ruling.pays => Some(Validated::Pass),
            Some(Party::Provider) if self.terms.stake > 0 => Some(Validated::Slash),
            Some(Party::Buyer) => None,
            _ => Some(Validated::Fail),
        };
        self.mark(&self.standing(), position, outcome)
    }

    /// Nothing for a verdict that a ruling stands in for, or that rests on the provider's word.
    fn checked(&self, verdict: &Verdict) -> Option<Validated> {
        let is_ruled_on = self.case().is_some_and(|case| {
            case.stage == Stage::Ruled
                && match case.subject {
                    Subject::Hold => case.grounds == verdict.submission,
                    _ => verdict.attempt == self.standing().attempts_used,
                }
        });
        let entry =
            self.entries.iter().find(|it| it.verdict.as_ref().is_some_and(|it| it.message == *verdict));
        let passed = match entry.filter(|entry| entry.is_unaudited()).and_then(|entry| entry.draw()) {
            Some(draw) => draw.found? == Found::Sound,
            None => entry.map(|_| verdict.passed)?,
        };
        // Probation cannot wait for the ruling: until then, more forgeries would cost a caught owner nothing.
        let may_be_forged =
            entry.and_then(|entry| entry.draw()).is_some_and(|draw| draw.found != Some(Found::Doubtful));
        (!is_ruled_on).then_some(match passed {
            true => Validated::Pass,
            false if may_be_forged => Validated::Slash,
            false => Validated::Fail,
        })
    }

    /// Anyone can name a payee. Only a lock shows that the payee answers for this provider.
    fn mark(&self, standing: &Standing, position: (u64, u64), outcome: Option<Validated>) -> Option<Mark> {
        let acceptance =
            standing.acceptance().filter(|it| self.terms.stake > 0 || it.payee == it.provider)?;
        Some(Mark { owner: acceptance.payee, position, outcome: outcome? })
    }
}
