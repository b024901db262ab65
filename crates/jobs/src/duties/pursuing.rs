//! Follows up claims that may be false: replays one that failed its audit, looks again at those of an owner who was
//! caught, and challenges what is proven.

use std::sync::atomic::Ordering::Relaxed;

use alloy::primitives::{Address, B256, Bytes};
use holdback_api::Tier;
use holdback_chain::Motion;
use holdback_protocol::money::Amount;
use holdback_protocol::spec::Spec;
use holdback_protocol::verdict::{Decision, decide_run};

use super::grading::Delay;
use crate::clock::{backoff_seconds, system_time};
use crate::denial::Result;
use crate::desk::Desk;
use crate::examination::{Effort, Rehearsal};
use crate::examiner::{Answer, Question};
use crate::file::{Draw, Entry, Found, JobFile, Posted, RunBlob, shelf};
use crate::stored::blob;

/// As many as an arbiter runs.
const REPLAYS: u8 = 10;
const DOUBT: &str = "The work failed here, but the replays do not prove that its provider saw it fail";

impl Desk {
    pub(super) async fn pursue(&self, file: JobFile, index: usize) -> Result<()> {
        let (id, before) = (file.id, file.entries[index].clone());
        let (Some(posted), Some(mut draw)) = (&file.posted, before.draw().cloned()) else { return Ok(()) };
        let window_end = file.standing().window_end.unwrap_or(0);
        let mut entry = Entry { tries: 0, ..before.clone() };
        let taken = match draw.found {
            _ if self.now() > window_end => {
                (draw.is_late, draw.obstacle) = (true, Some("The window ended first".into()));
                Ok(())
            }
            None => self.investigate(&file, posted, &before, &mut draw).await,
            Some(_) => self.accuse(&file, window_end, &mut draw).await.map_err(Delay::Desk),
        };
        match taken {
            Err(delay) => entry = Entry { note: None, ..self.delayed(id, before.clone(), delay) },
            Ok(()) => {
                if let Some(why) = &draw.obstacle {
                    entry.tries = before.tries + 1;
                    entry.retry_at = system_time() + backoff_seconds(entry.tries);
                    if before.draw().is_some_and(|before| before.obstacle.is_none()) {
                        self.counters.unchallenged.fetch_add(1, Relaxed);
                        tracing::error!(subject = %id, why, window_end, "a claim that may be false is not challenged");
                    }
                }
                entry.run.iter_mut().for_each(|run| run.draw = Some(draw.clone()));
            }
        }
        let store = |file: &mut JobFile| {
            if let Some(known) = file.entries.get_mut(index).filter(|known| **known == before) {
                *known = entry.clone();
            }
            Ok(())
        };
        self.change("pursuit", file, store).await.map(drop)
    }

    /// The finding is a blob too, since an owner's record rests on it and the chain does not have it.
    async fn investigate(
        &self,
        file: &JobFile,
        posted: &Posted,
        entry: &Entry,
        draw: &mut Draw,
    ) -> Result<(), Delay> {
        let Some(run) = &entry.run else { return Ok(()) };
        let name = blob::finding(file.id, run.record);
        if self.recall::<Found>(name.clone()).await?.is_none() {
            let found = self.try_claim(file, posted, entry, self.open_run(file.id, run).await?).await?;
            self.keep(name.clone(), &found).await?;
            if found == Found::False {
                self.counters.false_claims.fetch_add(1, Relaxed);
            }
        }
        draw.found = Some(self.require(name).await?);
        draw.obstacle = (draw.found == Some(Found::Doubtful)).then(|| DOUBT.into());
        Ok(())
    }

    async fn try_claim(
        &self,
        file: &JobFile,
        posted: &Posted,
        entry: &Entry,
        run: RunBlob,
    ) -> Result<Found, Delay> {
        let (spec, permissions): (Spec, _) =
            (self.require(blob::spec(file.terms.work)).await?, self.permissions(posted.author));
        let ask = |question| self.ask_about(file.id, posted, entry, question);
        if entry.is_unaudited() {
            let evidence = match ask(Question::Grade(permissions)).await? {
                Answer::Graded { evidence, .. } => evidence,
                other => return Err(other.into()),
            };
            self.counters.audits.fetch_add(1, Relaxed);
            super::grading::require_same_task(file, entry, &evidence)?;
            if decide_run(&spec, &evidence, &run.extract.shown).verdict == Decision::Pass {
                return Ok(Found::Sound);
            }
        }
        let effort = Effort { permissions, replays: REPLAYS, stops_at_agreement: true, sets_clock: true };
        let settled_at = file.standing().window_end.unwrap_or(0).saturating_sub(file.terms.window.into());
        let between = (entry.submitted_at.min(settled_at), settled_at);
        let rehearsal = Rehearsal::of_claim(spec, &run.extract, effort, between);
        match ask(Question::Replay(rehearsal.into())).await? {
            Answer::Replayed(trial) if trial.refutes_claim() => Ok(Found::False),
            Answer::Replayed(trial) => {
                let passes = trial.replays.iter().filter(|replay| replay.passed).count();
                tracing::warn!(subject = %file.id, passes, doubts = ?trial.doubts, "a claim is not proven false");
                Ok(Found::Doubtful)
            }
            other => Err(other.into()),
        }
    }

    /// Signs the node's challenge, or says why not.
    async fn accuse(&self, file: &JobFile, expiry: u64, draw: &mut Draw) -> Result<()> {
        let (terms, own, deployment) = (&file.terms, self.verifier(), self.deployment());
        let bond = self.panel(terms.arbiter).await?.bond_for(terms);
        let motion =
            Motion::Challenge { challenger: own, grounds: B256::ZERO, expiry, signature: Bytes::new() };
        (draw.challenge, draw.obstacle) = if !self.trusts(terms.arbiter).await? {
            (None, Some("The node risks no bond under this arbiter. Anyone else may challenge".into()))
        } else if holdback_chain::balance_of(&self.parts.chain, deployment.token, own).await? < bond {
            (None, Some(format!("The node lacks the bond of {bond}. Anyone else may challenge")))
        } else {
            let hash = motion.signing_hash(deployment, terms, own, bond);
            (hash.map(|hash| motion.signed(self.parts.keys.sign_hash(hash))), None)
        };
        Ok(())
    }

    /// Anyone can register a panel with any bond, stage a false claim under it, and rule the node's bond away.
    async fn trusts(&self, arbiter: Address) -> Result<bool> {
        let (policy, chain) = (&self.parts.policy, &self.parts.chain);
        Ok(policy.tier == Tier::Faucet
            || policy.arbiter == Some(arbiter)
            || holdback_chain::pot(chain, self.deployment(), self.verifier(), arbiter).await?.balance
                != Amount::ZERO)
    }

    /// Marks the open claims of an owner that this job has discredited. Later ones find it on probation.
    pub(super) async fn sweep(&self, file: JobFile, owner: Address) -> Result<()> {
        let now = self.now();
        let if_open = |other: JobFile| {
            let standing = other.standing();
            (standing.is_undecided() || standing.window_end >= Some(now)).then_some(other.id)
        };
        let suspect = |other: &mut JobFile| {
            let own = other.entries.iter_mut().filter(|entry| entry.payee == owner && entry.is_unaudited());
            own.filter_map(Entry::draw_mut).for_each(|draw| draw.is_suspect = true);
            Ok(())
        };
        for id in self.gather(&shelf::of("unaudited", owner), usize::MAX, if_open).await? {
            if let Some(other) = self.file(id).await? {
                self.change("suspicion", other, suspect).await?;
            }
        }
        let done = |file: &mut JobFile| {
            file.is_swept = file.discredited() == Some(owner);
            Ok(())
        };
        self.change("sweep", file, done).await.map(drop)
    }
}
