//! Keeps each job's score equal to what its testimony says. A score is only ever derived, so it can be made again.

use std::collections::BTreeSet;

use alloy::primitives::{Address, B256};
use holdback_market::{Merit, Side};
use holdback_store::{Fed, Row};
use serde::{Deserialize, Serialize};

use super::{MARKET, SCORE, TESTIFIED};
use crate::denial::Result;
use crate::desk::{Desk, Writing};
use crate::file::JobFile;
use crate::stored::{self, NODE, row};

const CURSOR: &str = "scored";
const AT_ONCE: u32 = 200;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct ScoreFile {
    pub job: B256,
    pub merits: Vec<Merit>,
    /// Earlier merits whose place none of today's has, for a process that has folded them.
    pub withdrawn: Vec<Merit>,
    /// From when no challenge can change it. None while one is heard.
    pub final_at: Option<u64>,
    /// Providers whose merit is still to be published as feedback, and those for whom that is decided.
    pub unpublished: BTreeSet<Address>,
    pub published: BTreeSet<Address>,
    /// Tells this row from one that was made again after a loss.
    pub ticket: B256,
}

impl ScoreFile {
    pub fn row(&self, version: u64) -> Row {
        let due_at = self.final_at.filter(|_| !self.unpublished.is_empty());
        Row { due_at, ..row(SCORE, self.job, version, self) }
    }
}

pub(super) fn scored_shelf(account: Address) -> String {
    format!("scored/{account:x}")
}

/// A party's scored jobs, from the oldest merit on.
pub(super) fn merited_shelf((account, side): (Address, Side)) -> String {
    format!("merited/{}/{account:x}", if side == Side::Provider { "provider" } else { "buyer" })
}

impl Desk {
    /// Has every job scored again from its receipts.
    pub(crate) async fn forget_scoring(&self, writing: &mut Writing) -> Result<()> {
        writing.batch.put(row(NODE, CURSOR, self.scored_up_to().await?.0, &0));
        Ok(())
    }

    async fn scored_up_to(&self) -> Result<(u64, u64)> {
        Ok(self.document(NODE, CURSOR).await?.unwrap_or_default())
    }

    /// Returns whether more may be waiting.
    pub(super) async fn score_jobs(&self) -> Result<bool> {
        let (version, place) = self.scored_up_to().await?;
        let (jobs, mut writing) =
            (self.parts.store.feed(TESTIFIED, place, AT_ONCE).await?, Writing::default());
        let Some(last) = jobs.last() else { return Ok(false) };
        writing.batch.put(row(NODE, CURSOR, version, &last.sequence));
        for Fed { sequence, body, .. } in &jobs {
            let scored = async { self.score(&mut writing, &stored::decode(body)?).await }.await;
            self.unless_damaged(sequence, scored)?;
        }
        self.commit("score", writing).await?;
        Ok(jobs.len() == AT_ONCE as usize)
    }

    async fn score(&self, writing: &mut Writing, file: &JobFile) -> Result<()> {
        self.return_subsidy(file).await?;
        let (merits, stored) =
            (self.merits_of(file).await?, self.parts.store.record(SCORE, &file.id.to_string()).await?);
        let (version, earlier) =
            stored.map_or((0, None), |record| (record.version, stored::decode(record.body).ok()));
        let is_damaged = earlier.is_none();
        let earlier =
            earlier.unwrap_or(ScoreFile { ticket: crate::random_bytes().into(), ..ScoreFile::default() });
        let mut unpublished = BTreeSet::new();
        for merit in merits.iter().filter(|merit| !earlier.published.contains(&merit.provider)) {
            unpublished.extend(self.agent_to_rate(merit).await?.map(|_| merit.provider));
        }
        for account in merits.iter().flat_map(|merit| [merit.provider, merit.buyer, self.verifier()]) {
            writing.batch.shelve(scored_shelf(account), file.place.clone(), SCORE, file.id.to_string());
        }
        let mut withdrawn = earlier.withdrawn.clone();
        if merits != earlier.merits || (version > 0 && is_damaged) {
            let is_kept = |old: &Merit| {
                merits.iter().any(|new| (new.block, new.parties()) == (old.block, old.parties()))
            };
            withdrawn.extend(earlier.merits.iter().filter(|old| !is_kept(old)).cloned());
            for party in earlier.merits.iter().flat_map(Merit::parties) {
                writing.batch.unshelve(merited_shelf(party), file.id.to_string());
            }
            let mut oldest_first: Vec<&Merit> = merits.iter().collect();
            oldest_first.sort_by_key(|merit| merit.block);
            for (merit, party) in
                oldest_first.into_iter().flat_map(|it| it.parties().map(|party| (it, party)))
            {
                let place = format!("{:016x}{}", u64::MAX - merit.block, alloy::hex::encode(&file.id[..8]));
                writing.batch.shelve(merited_shelf(party), place, SCORE, file.id.to_string());
            }
            writing.batch.feed(MARKET, SCORE, file.id.to_string());
        }
        if version > 0 || !merits.is_empty() {
            let final_at = final_at(file);
            writing.batch.put(
                ScoreFile { job: file.id, merits, withdrawn, final_at, unpublished, ..earlier }.row(version),
            );
        }
        Ok(())
    }

    pub(super) async fn merits_of(&self, file: &JobFile) -> Result<Vec<Merit>> {
        let ratings: Vec<_> = self.ratings_of(file).await?.into_iter().map(|signed| signed.message).collect();
        let ruling = self.ruling_of(file).map(|signed| signed.ruling);
        Ok(holdback_market::merits(
            &self.receipts_of(file, self.verifier()).await?,
            ruling.as_ref(),
            &ratings,
        ))
    }
}

/// A challenge in a window's last second takes some blocks to be confirmed.
pub(super) fn final_at(file: &JobFile) -> Option<u64> {
    const CONFIRMING_SECONDS: u64 = 600;
    let window_end = file.challengeable_until(&file.standing()).map(|end| end + CONFIRMING_SECONDS);
    (!file.case().is_some_and(|case| case.is_open())).then_some(window_end.unwrap_or(0))
}
