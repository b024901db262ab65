//! The kinds of job that a record is kept for.

/// Each band of budgets, and each of sizes, begins at this many times the one before.
const BAND_RATIO: f64 = 4.0;
const SIZE_RATIO: f64 = 16.0;
/// So that the bands begin at $0.25, $1, $4 and $16.
const CHEAPEST_BAND_USD: f64 = 1.0 / 256.0;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Niche {
    pub(crate) category: String,
    /// Zero if no budget is known, as for `size`.
    band: u8,
    size: u8,
}

impl Niche {
    pub fn new(category: &str, budget_usd: Option<f64>, input_bytes: Option<u64>) -> Self {
        let class = |multiple: f64, ratio: f64| ((multiple.log2() / ratio.log2()) as u8).saturating_add(1);
        Self {
            category: category.into(),
            band: budget_usd.map_or(0, |usd| class(usd / CHEAPEST_BAND_USD, BAND_RATIO)),
            size: input_bytes.map_or(0, |bytes| class(bytes as f64, SIZE_RATIO)),
        }
    }

    pub(super) fn next_band_end_usd(&self) -> f64 {
        CHEAPEST_BAND_USD * BAND_RATIO.powi(i32::from(self.band) + 1)
    }
}
