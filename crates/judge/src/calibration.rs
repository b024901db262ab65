//! Measures judges on work whose right answer is known, and turns that into a chance of being drawn.

use std::collections::BTreeMap;

use holdback_protocol::document::DocumentTerms;
use holdback_protocol::judging::{Answer, Matter, Method};
use serde::Serialize;

use crate::defects::{Defect, plant};
use crate::{Bench, Seat};

/// A judge that is right this often has the usual weight.
const ACCURACY_USUAL: f64 = 0.75;
/// With this many cases of its rarer kind, a judge's weight has moved half of the way.
const CASES_FOR_HALF: f64 = 5.0;
const WEIGHT_USUAL: f64 = 100.0;
/// The tribunal takes 50 to 150.
const WEIGHT_SWING: f64 = 50.0;

/// A result that is known to be good.
#[derive(Clone, Debug)]
pub struct Example {
    pub terms: DocumentTerms,
    pub input: String,
    pub result: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Score {
    pub right: u32,
    pub cases: u32,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Card {
    pub clean: Score,
    pub defects: BTreeMap<Defect, Score>,
    /// Cases for which it was down. They count neither way.
    pub missed: u32,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Calibration {
    pub screen: Card,
    /// The screen and the source judge together. None without that judge.
    pub verdicts: Option<Card>,
    /// Each model as a panel's seat, with the methods in turn.
    pub seats: BTreeMap<String, Card>,
}

impl Score {
    pub fn count(&mut self, is_right: bool) {
        (self.right, self.cases) = (self.right + u32::from(is_right), self.cases + 1);
    }

    pub fn share(self) -> Option<f64> {
        (self.cases > 0).then(|| f64::from(self.right) / f64::from(self.cases))
    }

    /// Wilson's, at 95%.
    pub fn interval(self) -> (f64, f64) {
        let (right, all, z) = (f64::from(self.right), f64::from(self.cases), 1.959_964_f64);
        let spread = z * (right * (all - right) / all.max(1.0) + z * z / 4.0).sqrt();
        let bound = |spread: f64| ((right + z * z / 2.0 + spread) / (all + z * z)).clamp(0.0, 1.0);
        (bound(-spread), bound(spread))
    }
}

impl Card {
    fn planted(&self) -> Score {
        let add = |sum: Score, it: &Score| Score { right: sum.right + it.right, cases: sum.cases + it.cases };
        self.defects.values().fold(Score::default(), add)
    }

    /// Clean and planted cases count half each, so that one answer to everything scores a half.
    pub fn accuracy(&self) -> Option<f64> {
        Some((self.clean.share()? + self.planted().share()?) / 2.0)
    }

    pub fn weight(&self) -> Option<u8> {
        let cases = f64::from(self.clean.cases.min(self.planted().cases));
        let merit = ((self.accuracy()? - ACCURACY_USUAL) / (1.0 - ACCURACY_USUAL)).max(-1.0);
        Some((WEIGHT_USUAL + WEIGHT_SWING * merit * cases / (cases + CASES_FOR_HALF)).round() as u8)
    }

    /// An answer that is no verdict is wrong either way.
    fn count(&mut self, defect: Option<Defect>, answer: Answer) {
        match defect {
            _ if answer == Answer::Down => self.missed += 1,
            None => self.clean.count(answer == Answer::Valid),
            Some(defect) => self.defects.entry(defect).or_default().count(answer == Answer::Invalid),
        }
    }
}

impl Bench {
    /// Each example is judged as it is, and once with each defect that it can have. No request shows that it is a drill.
    pub async fn calibrate(
        &self,
        examples: &[Example],
        seed: u64,
        progress: impl Fn(usize),
    ) -> Result<Calibration, String> {
        let mut all = Calibration::default();
        for (index, Example { terms, input, result }) in examples.iter().enumerate() {
            progress(index);
            let judge = terms.judge.as_ref().ok_or("an example has no kind")?;
            // Another result for the same input would be no defect.
            let unrelated =
                examples.iter().filter(|it| it.input != *input && it.terms.result == terms.result);
            let unrelated: Vec<&str> = unrelated.map(|it| it.result.as_str()).collect();
            let good = Matter { terms: judge, pair: terms.pair(input, result) };
            let seed = seed.rotate_left(32).wrapping_add(index as u64);
            let planted = Defect::ALL.map(|it| Some((Some(it), plant(it, good, &unrelated, seed)?)));
            for (turn, (defect, result)) in
                [(None, result.clone())].into_iter().chain(planted.into_iter().flatten()).enumerate()
            {
                let found = self.examine(terms, input, &result).await?;
                let screened = if found.flags.is_empty() { Answer::Valid } else { Answer::Invalid };
                all.screen.count(defect, screened);
                if self.models.role(crate::Role::Source).is_some() {
                    // Live work is paid while the judge is down.
                    let is_paid =
                        matches!(found.source.map_or(screened, |it| it.answer), Answer::Valid | Answer::Down);
                    all.verdicts
                        .get_or_insert_default()
                        .count(defect, if is_paid { Answer::Valid } else { Answer::Invalid });
                }
                let matter = Matter { terms: judge, pair: terms.pair(input, &result) };
                let seat = Seat::Panel(Method::ALL[(index + turn) % Method::ALL.len()]);
                for (name, model) in self.models.all() {
                    let answer = model.opinion(seat, matter).await.answer;
                    all.seats.entry(name.into()).or_default().count(defect, answer);
                }
            }
        }
        Ok(all)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn card(clean: (u32, u32), planted: (u32, u32)) -> Card {
        let [clean, planted] = [clean, planted].map(|(right, cases)| Score { right, cases });
        Card { clean, defects: [(Defect::Echoed, planted)].into(), missed: 0 }
    }

    #[test]
    fn a_weight_follows_accuracy_and_evidence_within_its_bounds() {
        let weights = [
            ((1000, 1000), (5000, 5000)),
            ((1, 1), (5, 5)),
            ((75, 100), (375, 500)),
            ((0, 1000), (5000, 5000)),
            ((0, 1000), (0, 5000)),
        ];
        assert_eq!(
            weights.map(|(clean, planted)| card(clean, planted).weight().unwrap()),
            [150, 108, 100, 50, 50]
        );
        assert_eq!(card((0, 0), (5, 5)).weight(), None);
    }

    #[test]
    fn the_interval_is_wilsons() {
        let (low, high) = Score { right: 8, cases: 10 }.interval();
        assert!((low - 0.4902).abs() < 1e-4 && (high - 0.9433).abs() < 1e-4);
    }
}
