//! The candidates' evidence as a sparse table: a row for each, and a column for each niche.

use std::collections::BTreeMap;

use super::Candidate;
use crate::reputation::{Cell, Niche};

/// The column of the niche that is asked about.
pub(super) const ASKED: usize = 0;

pub(super) struct Field {
    pub rows: Vec<Vec<(usize, Cell)>>,
    /// For each column: is it of the category that is asked about?
    pub is_in_category: Vec<bool>,
}

impl Field {
    pub fn of(candidates: &[Candidate<'_>], asked: &Niche, now: u64) -> Self {
        let (mut columns, mut is_in_category) = (BTreeMap::from([(asked, ASKED)]), vec![true]);
        let mut rows = Vec::with_capacity(candidates.len());
        for candidate in candidates {
            let row = candidate.reputation.cells(now).map(|(niche, cell)| {
                let column = columns.entry(niche).or_insert_with(|| {
                    is_in_category.push(niche.category == asked.category);
                    is_in_category.len() - 1
                });
                (*column, cell)
            });
            rows.push(row.collect());
        }
        Self { rows, is_in_category }
    }

    /// For each column, a weighted mean that begins from `prior`. Each item is a sum and its weight.
    pub fn column_means(
        &self,
        prior: (f64, f64),
        item: impl Fn(usize, usize, &Cell) -> (f64, f64),
    ) -> Vec<f64> {
        let mut sums = vec![prior; self.is_in_category.len()];
        for (agent, row) in self.rows.iter().enumerate() {
            for (column, cell) in row {
                let (sum, weight) = item(agent, *column, cell);
                sums[*column] = (sums[*column].0 + sum, sums[*column].1 + weight);
            }
        }
        sums.into_iter().map(|(sum, weight)| sum / weight).collect()
    }
}
