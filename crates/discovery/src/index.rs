//! Texts in numbered slots, ranked twice and fused.

use std::collections::BTreeMap;

use crate::embedding::Shelf;
use crate::lexical::{Lexical, stems};
use crate::{Embedding, IndexError};

/// The constant of reciprocal rank fusion, as Cormack, Clarke and Büttcher chose it.
const RANK_OFFSET: f64 = 60.0;
/// How far down each ranking is read.
const DEPTH: usize = 200;
/// Below this, two texts have nothing to do with each other. Without it, any query would find something.
const COSINE_MIN: f32 = 0.2;

#[derive(Default)]
pub struct Index {
    /// Made at first use, since it has threads and buffers.
    lexical: Option<Lexical>,
    embeddings: Shelf,
    is_changed: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Hit {
    pub slot: usize,
    /// The sum of `1 / (60 + rank)` over the two rankings.
    pub fused: f64,
    /// By BM25.
    pub lexical: Option<Placed>,
    /// By cosine.
    pub semantic: Option<Placed>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Placed {
    /// From 1. Equal scores have equal ranks.
    pub rank: usize,
    pub score: f32,
}

impl Index {
    /// The slot must be empty. Keep slots small: memory grows with the largest.
    pub fn add(&mut self, slot: usize, text: &str, embedding: Option<Embedding>) -> Result<(), IndexError> {
        let lexical = match &mut self.lexical {
            Some(lexical) => lexical,
            none => none.insert(Lexical::new()?),
        };
        lexical.add(slot, text)?;
        self.embeddings.set(slot, embedding);
        self.is_changed = true;
        Ok(())
    }

    pub fn remove(&mut self, slot: usize) {
        if let Some(lexical) = &mut self.lexical {
            lexical.remove(slot);
            self.embeddings.set(slot, None);
            self.is_changed = true;
        }
    }

    /// Call it after changes, before the next search.
    pub fn commit(&mut self) -> Result<(), IndexError> {
        self.lexical.iter_mut().filter(|_| self.is_changed).try_for_each(Lexical::commit)?;
        self.is_changed = false;
        Ok(())
    }

    /// The best first, among the slots that `is_wanted`.
    pub fn search(
        &self,
        query: &str,
        embedding: Option<&Embedding>,
        is_wanted: impl Fn(usize) -> bool,
    ) -> Result<Vec<Hit>, IndexError> {
        let mut by_words = self.lexical.as_ref().map_or(Ok(Vec::new()), |lexical| lexical.scores(query))?;
        by_words.retain(|(slot, _)| is_wanted(*slot));
        let cosines = embedding.into_iter().flat_map(|query| self.embeddings.cosines(query, &is_wanted));
        let by_meaning = cosines.filter(|(_, cosine)| *cosine >= COSINE_MIN).collect();

        let mut hits = BTreeMap::<usize, Hit>::new();
        for (slot, placed) in ranked(by_words) {
            hits.entry(slot).or_default().lexical = Some(placed);
        }
        for (slot, placed) in ranked(by_meaning) {
            hits.entry(slot).or_default().semantic = Some(placed);
        }
        let fuse = |(slot, hit): (usize, Hit)| {
            let places = [hit.lexical, hit.semantic].into_iter().flatten();
            Hit { slot, fused: places.map(|placed| 1.0 / (RANK_OFFSET + placed.rank as f64)).sum(), ..hit }
        };
        let mut hits: Vec<Hit> = hits.into_iter().map(fuse).collect();
        hits.sort_by(|one, other| other.fused.total_cmp(&one.fused));
        Ok(hits)
    }

    /// The words of `query` that `text` has in some form.
    pub fn shared_words(query: &str, text: &str) -> Vec<String> {
        let known = stems(text);
        let shared =
            stems(query).into_iter().filter(|(stem, _)| known.iter().any(|(other, _)| other == stem));
        shared.map(|(_, word)| word.to_owned()).collect()
    }
}

fn ranked(mut scores: Vec<(usize, f32)>) -> impl Iterator<Item = (usize, Placed)> {
    let order =
        |one: &(usize, f32), other: &(usize, f32)| other.1.total_cmp(&one.1).then(one.0.cmp(&other.0));
    if scores.len() > DEPTH {
        scores.select_nth_unstable_by(DEPTH, order);
        scores.truncate(DEPTH);
    }
    scores.sort_by(order);
    (1..).zip(scores).scan(Placed { rank: 0, score: f32::NAN }, |last, (rank, (slot, score))| {
        if score != last.score {
            *last = Placed { rank, score };
        }
        Some((slot, *last))
    })
}
