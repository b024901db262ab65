//! The recorded run behind a submission, and the way of a provider's claim from its lot to its audit and after.

use alloy::primitives::{Address, B256};
use holdback_api::{Role, RunView, SubmittedState};
use holdback_chain::{Call, Motion};
use holdback_protocol::digest::Digest;
use holdback_protocol::draw::{Lot, Round};
use holdback_protocol::escrow::{Commitment, Party, Stage};
use holdback_protocol::evidence::{Evidence, Recorded, Vouched};
use holdback_protocol::receipt::{Inclusion, Signature, Signed};
use holdback_protocol::trajectory::{Extract, KeyBox, Level, Totals};
use serde::{Deserialize, Serialize};

use super::{Deed, Entry, JobFile, Standing};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Traced {
    /// These name its [`RunBlob`] and its body. They are random, so one that is removed is never named again.
    pub record: B256,
    pub body: B256,
    pub level: Level,
    pub totals: Totals,
    /// None if the node made the run.
    pub draw: Option<Draw>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct RunBlob {
    pub extract: Extract,
    pub keys: KeyBox,
    /// The provider's evidence, and its signature on the `Vouching`.
    pub vouched: Option<(Evidence, Signature)>,
}

/// What the job's holder has uploaded ahead of its submission.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Upload {
    pub provider: Address,
    pub round: u32,
    pub body: B256,
    /// The body's SHA-256.
    pub digest: B256,
    pub claim: Option<Lodged>,
}

/// A claim that has been checked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Lodged {
    pub digest: Digest,
    /// The work that it is for.
    pub content: B256,
    pub run: Traced,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Draw {
    pub cast: Option<Cast>,
    pub committed: Option<Inclusion>,
    pub round: Option<Round>,
    /// It is false only together with a verdict.
    pub audited: Option<bool>,
    /// Its owner was discredited while it was open.
    pub is_suspect: bool,
    pub found: Option<Found>,
    /// The node's own.
    pub challenge: Option<Motion>,
    /// Why there is none.
    pub obstacle: Option<String>,
    /// The window ended before the node was done with it.
    pub is_late: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cast {
    pub lot: Lot,
    pub commitment: Signed<Commitment>,
    /// By the node's clock.
    pub at: u64,
}

/// What the node made of a claim after its verdict.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Found {
    /// A pass that had been believed passed here too.
    Sound,
    /// It failed here, and an honest provider may have seen it pass.
    Doubtful,
    False,
}

impl RunBlob {
    /// What the evidence says of the run.
    pub fn recorded(self, draw: Option<&Draw>) -> Recorded {
        let vouched = self.vouched.zip(draw).and_then(|((_, signature), draw)| {
            let (lot, audited) = (draw.cast.as_ref()?.lot, draw.audited?);
            Some(Vouched { signature, lot, committed: draw.committed, round: draw.round, audited })
        });
        Recorded { extract: self.extract, vouched }
    }
}

impl Draw {
    /// The lot, while a draw waits for the chain to log it.
    pub fn uncommitted(&self) -> Option<&Cast> {
        self.cast.as_ref().filter(|_| self.committed.is_none() && self.audited.is_none())
    }
}

impl Entry {
    pub fn draw(&self) -> Option<&Draw> {
        self.run.as_ref()?.draw.as_ref()
    }

    pub fn draw_mut(&mut self) -> Option<&mut Draw> {
        self.run.as_mut()?.draw.as_mut()
    }

    /// A claim that no audit has been ordered for.
    pub fn is_unaudited(&self) -> bool {
        self.draw().is_some_and(|draw| draw.audited != Some(true))
    }
}

impl JobFile {
    pub fn is_attested(&self) -> bool {
        self.posted.as_ref().is_some_and(|posted| posted.summary.run.attested.is_some())
    }

    pub fn upload_of(&self, provider: Address) -> Option<&Upload> {
        self.upload.as_ref().filter(|it| (it.provider, it.round) == (provider, self.standing().round))
    }

    /// The run that a claim was made for, if that is of this entry's work.
    pub fn claimed_for(&self, entry: &Entry) -> Option<Traced> {
        let claim = self.upload_of(entry.provider)?.claim.as_ref()?;
        (Some(claim.content) == entry.content).then(|| claim.run.clone())
    }

    pub fn uncommitted(&self, standing: &Standing) -> Option<&Cast> {
        self.entries[self.to_grade(standing)?].draw()?.uncommitted()
    }

    /// Adds the escrow's confirmed word of a lot.
    pub fn record_lot(&mut self, lot: B256, included: Inclusion) {
        let is_its = |draw: &&mut Draw| {
            draw.committed.is_none() && draw.cast.as_ref().is_some_and(|it| it.commitment.message.lot == lot)
        };
        for entry in self.entries.iter_mut().filter(|entry| entry.verdict.is_none()) {
            if let Some(draw) = entry.draw_mut().filter(is_its) {
                (draw.committed, entry.retry_at) = (Some(included), 0);
            }
        }
    }

    /// A provider whose commitment was undone may have seen its round, so it gets no second draw. A verdict whose
    /// evidence names that commitment would give a receipt that the chain contradicts, so it is made again.
    pub(super) fn rewind_draws(&mut self, block: u64) {
        let standing = self.standing();
        for index in 0..self.entries.len() {
            let is_settled = self.state_of(&self.entries[index], &standing) == SubmittedState::Settled;
            let entry = &mut self.entries[index];
            let is_undone =
                |draw: &&mut Draw| !is_settled && draw.committed.is_some_and(|it| it.block > block);
            if let Some(draw) = entry.draw_mut().filter(is_undone) {
                *draw = Draw { cast: draw.cast.take(), audited: Some(true), ..Draw::default() };
                (entry.verdict, entry.outcome, entry.retry_at) = (None, None, 0);
            }
        }
    }

    /// The claim whose verdict can be challenged.
    fn challengeable(&self, standing: &Standing) -> Option<(usize, &Draw)> {
        let index = self.challengeable_until(standing).and_then(|_| self.at_issue(standing))?;
        Some((index, self.entries[index].draw()?))
    }

    /// The index of a settled claim that may be false, while the node has something to do about it.
    pub fn to_pursue(&self, standing: &Standing) -> Option<usize> {
        let (index, draw) = self.challengeable(standing)?;
        let has_failed = standing.verdict.as_ref().is_some_and(|verdict| !verdict.message.passed);
        let is_due = match draw.found {
            None => has_failed || (draw.is_suspect && draw.audited == Some(false)),
            Some(found) => found == Found::False && draw.challenge.is_none(),
        };
        (is_due && !draw.is_late).then_some(index)
    }

    /// The call that a claim needs next, other than its verdict.
    pub(super) fn wanted_for_claim(&self, standing: &Standing, now: u64) -> Option<Deed> {
        let commit = self.uncommitted(standing).map(|cast| Call::Commit(cast.commitment.clone()).into());
        commit.or_else(|| self.own_challenge(standing, now).cloned().map(Deed::Motion))
    }

    pub(super) fn own_challenge(&self, standing: &Standing, now: u64) -> Option<&Motion> {
        self.challengeable(standing)?.1.challenge.as_ref().filter(|_| standing.window_end >= Some(now))
    }

    /// A lot that the chain will not take leaves only an audit. A challenge is thought over again.
    pub(super) fn suffer_for_claim(&mut self, deed: &Deed, is_hopeless: bool) {
        for entry in &mut self.entries {
            let Some(draw) = entry.draw_mut() else { continue };
            let commit = draw.uncommitted().map(|cast| Deed::from(Call::Commit(cast.commitment.clone())));
            if is_hopeless && commit.as_ref() == Some(deed) {
                (draw.audited, entry.retry_at) = (Some(true), 0);
            } else if let Deed::Motion(motion) = deed {
                draw.challenge.take_if(|own| own == motion);
            }
        }
    }

    /// When a grader is needed next, by the system's clock, which the chain's may be far ahead of.
    pub fn work_at(&self, standing: &Standing) -> Option<u64> {
        let entry = self.to_grade(standing).or_else(|| self.to_pursue(standing));
        let entry = entry.filter(|index| !self.entries[*index].is_parked);
        self.to_sweep().map(|_| 0).or(entry.map(|index| self.entries[index].retry_at))
    }

    /// The owner that this job has discredited, until its other jobs are marked.
    pub fn to_sweep(&self) -> Option<Address> {
        self.discredited().filter(|_| !self.is_swept)
    }

    pub(super) fn run_view(&self, index: usize, caller: Address, standing: &Standing) -> Option<RunView> {
        let (entry, case) = (&self.entries[index], self.case());
        let Traced { level, totals, draw, .. } = entry.run.as_ref()?;
        let (draw, is_settled) = (draw.as_ref(), self.state_of(entry, standing) == SubmittedState::Settled);
        // The buyer's tests run beside the agent, and could spell its work in the totals.
        let sees_totals = self.shows_work(index, caller) || self.roles(caller).contains(&Role::Arbiter);
        let is_bound = |draw: &&Draw| is_settled || draw.committed.is_some();
        let is_forged = |draw: &Draw| match case.as_ref().filter(|case| case.stage == Stage::Ruled) {
            Some(ruled) => ruled.fault == Party::Provider && self.at_issue(standing) == Some(index),
            None => draw.found == Some(Found::False),
        };
        Some(RunView {
            level: *level,
            totals: sees_totals.then_some(*totals),
            audited: is_settled.then(|| !entry.is_unaudited()),
            rate_per_million: draw
                .filter(is_bound)
                .and_then(|it| Some(it.cast.as_ref()?.lot.rate_per_million)),
            forged: draw.is_some_and(is_forged),
            note: draw.filter(|_| case.is_none()).and_then(|draw| draw.obstacle.clone()),
        })
    }
}
