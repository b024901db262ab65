//! Decides whether a claim is believed or audited: casts its lot, waits for the chain to log that, and then for the
//! round. Whatever keeps a draw from being fair leaves an audit.

use std::sync::atomic::Ordering::Relaxed;

use holdback_protocol::draw::{LOT_VERSION, Lot, MILLION, Round};
use holdback_protocol::escrow::Commitment;
use holdback_protocol::evidence::Evidence;

use super::grading::Delay;
use crate::clock::system_time;
use crate::denial::{DeskError, Result};
use crate::desk::Desk;
use crate::examiner::{Answer, Question};
use crate::file::{Cast, Draw, Entry, JobFile, Posted, RunBlob};
use crate::policy::{DRAW_PATIENCE_SECONDS, DRAW_SECONDS};
use crate::stored::blob;

/// Between looks at a draw that waits. The chain's word of a lot ends the wait at once.
const PAUSE_SECONDS_MAX: u64 = 5;

enum Step {
    Wait { until: u64 },
    Audit { why: &'static str },
    Believe,
}

impl Desk {
    /// Takes an undecided claim one step on. Returns the provider's evidence if that is to be believed.
    pub(super) async fn draw(
        &self,
        file: &JobFile,
        posted: &Posted,
        entry: &mut Entry,
    ) -> Result<Option<Evidence>, Delay> {
        let Some((run, mut draw)) = entry.run.clone().zip(entry.draw().cloned()) else { return Ok(None) };
        let claimed = async || match self.open_run(file.id, &run).await? {
            RunBlob { extract, vouched: Some((evidence, _)), .. } => {
                Ok((extract.seal.summary.binding(), evidence))
            }
            _ => Err(DeskError::Damaged(format!("the claim of job {}", file.id))),
        };
        let step = match draw.cast.clone() {
            Some(cast) => self.next_in_draw(file, entry, &cast, &mut draw).await?,
            None => {
                let (summary, evidence) = claimed().await?;
                // In a case the node would owe the body, so it answers for no claim whose body it cannot read.
                self.decrypted(blob::trajectory(file.id, run.body)).await?;
                // Applying a patch runs none of it. So its paths are never taken on trust, and it can be delivered.
                let question = Question::Inspect(self.permissions(posted.author));
                let changes = match self.ask_about(file.id, posted, entry, question).await? {
                    Answer::Inspected(changes) => changes,
                    other => return Err(other.into()),
                };
                let rate_per_million = match changes == Some(evidence.changes) {
                    true => self.audit_rate(entry.payee, &file.terms).await?,
                    false => {
                        tracing::warn!(subject = %file.id, "a claim misstates what its work changes");
                        MILLION
                    }
                };
                let (beacon, delay_seconds) = (self.beacon(), self.parts.policy.auditing.delay_seconds);
                let lot = Lot { version: LOT_VERSION, summary, rate_per_million, beacon, delay_seconds };
                let Entry { round, attempt, .. } = *entry;
                let message = Commitment { jobId: file.id, round, attempt, lot: lot.digest().0.into() };
                let commitment = self.parts.keys.sign(self.deployment(), message);
                draw.cast = Some(Cast { lot, commitment, at: self.now() });
                self.counters.claims.fetch_add(1, Relaxed);
                Step::Wait { until: u64::MAX }
            }
        };
        let (mut believed, mut pause) = (None, 0);
        match step {
            Step::Wait { until } => pause = until.saturating_sub(self.now()).clamp(1, PAUSE_SECONDS_MAX),
            Step::Audit { why } => {
                tracing::info!(subject = %file.id, why, "a claim will be audited");
                draw.audited = Some(true);
            }
            Step::Believe => (believed, draw.audited) = (Some(claimed().await?.1), Some(false)),
        }
        entry.run.iter_mut().for_each(|run| run.draw = Some(draw.clone()));
        (entry.note, entry.tries, entry.retry_at) = (None, 0, system_time() + pause);
        Ok(believed)
    }

    async fn next_in_draw(
        &self,
        file: &JobFile,
        entry: &Entry,
        cast: &Cast,
        draw: &mut Draw,
    ) -> Result<Step> {
        let (Cast { lot, .. }, now) = (cast, self.now());
        // After an outage, the rest of the grading time is the audit's.
        let end = file.standing().until.unwrap_or(0).saturating_add(DRAW_SECONDS.into());
        let wait = |until, due: u64, why| match now > end.min(due + u64::from(DRAW_PATIENCE_SECONDS)) {
            true => Step::Audit { why },
            false => Step::Wait { until },
        };
        let Some(committed) = draw.committed else {
            return Ok(wait(u64::MAX, cast.at, "the chain did not log its lot in time"));
        };
        let number = lot.round(committed.time);
        let due = lot.beacon.time_of(number);
        if lot.rate_per_million >= MILLION {
            return Ok(Step::Audit { why: "its rate is 1" });
        } else if draw.is_suspect {
            return Ok(Step::Audit { why: "its owner has been slashed" });
        } else if due <= cast.at {
            return Ok(Step::Audit { why: "the chain's clock lags, so its round was known beforehand" });
        }
        draw.round = if now >= due { self.beacon_round(lot, number).await } else { None };
        Ok(match draw.round.and_then(|round| lot.is_drawn(committed.time, &round)) {
            None => {
                let latest = committed.time + u64::from(lot.delay_seconds) + u64::from(lot.beacon.period);
                wait(due, latest, "the beacon is silent")
            }
            Some(true) => Step::Audit { why: "it was drawn" },
            Some(false) if self.record_of(entry.payee).await?.is_on_probation() => {
                Step::Audit { why: "its owner is on probation" }
            }
            Some(false) => Step::Believe,
        })
    }

    /// The lot may be of a beacon that this process no longer follows.
    async fn beacon_round(&self, lot: &Lot, number: u64) -> Option<Round> {
        if lot.beacon == self.own_beacon.beacon() {
            return self.own_beacon.round(number, self.now());
        }
        let drand = self.parts.policy.auditing.drand.as_ref().filter(|drand| drand.beacon == lot.beacon)?;
        let failed = |error: &String| {
            self.counters.beacon_errors.fetch_add(1, Relaxed);
            tracing::warn!(round = number, error, "the beacon did not give a round");
        };
        drand.round(number).await.inspect_err(failed).ok()
    }
}
