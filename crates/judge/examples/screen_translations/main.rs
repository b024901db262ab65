//! Measures the screen on translations that professionals rated. `docs/screen.md` has the method and the figures.
//!
//! The ratings are those of `google/wmt-mqm-human-evaluation` (Apache-2.0).

mod cache;
mod passages;

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::path::Path;

use holdback_judge::calibration::Score;
use holdback_judge::defects::{Defect, plant};
use holdback_judge::screen::{Measures, Screen, Thresholds};
use holdback_protocol::document::{Format, Pair};
use holdback_protocol::judging::{JudgeTerms, Kind, Matter};

use crate::passages::Passage;

const USAGE: &str =
    "usage: screen_translations RATINGS.tsv [MODEL_FOLDER] [--seed=N] [--planted-only] [--mistakes]";
const CLEAN: &str = "Clean";
const SAME_TALK: &str = "Substituted from the same talk";
const LAST_SENTENCE: &str = "Only the last sentence dropped";
/// In percent. Under half, a length or a cosine is wrong whatever a few talks show.
const STEPS: std::ops::RangeInclusive<u8> = 50..=100;

struct Case<'a> {
    passage: &'a Passage,
    result: String,
    /// The rows of the report that it counts in.
    rows: BTreeSet<String>,
    measures: Measures,
}

fn main() -> Result<(), Box<dyn Error>> {
    let (options, paths): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|it| it.starts_with("--"));
    let has = |option| options.iter().any(|it| it == option);
    let seed = options.iter().find_map(|it| it.strip_prefix("--seed=")).map_or(Ok(0), str::parse)?;
    let (clean, marked) = passages::read(&std::fs::read_to_string(paths.first().ok_or(USAGE)?)?)?;
    let screen = paths.get(1).map_or(Ok(Screen::new(None)), |model| cache::screen(Path::new(model)))?;
    let terms = JudgeTerms { kind: Kind::Translation, language: Some("de".into()), review_seconds: 0 };
    let mut cases = cases(&terms, &clean, if has("--planted-only") { &[] } else { &marked }, seed);
    for case in &mut cases {
        case.measures = screen.measure(matter(&terms, case.passage, &case.result))?;
    }

    let mut counts = BTreeMap::<&str, Score>::new();
    for talk in clean.iter().map(|it| &it.talk).collect::<BTreeSet<_>>() {
        let (held_out, rest): (Vec<_>, Vec<_>) = cases.iter().partition(|it| it.passage.talk == *talk);
        let thresholds = fit(&rest);
        println!("without {talk}: {thresholds:?}");
        for Case { passage, result, rows, measures } in held_out {
            let flags = measures.flags(thresholds);
            for row in rows {
                counts.entry(row).or_default().count(!flags.is_empty());
            }
            if has("--mistakes") && passage.errors.is_empty() && flags.is_empty() != rows.contains(CLEAN) {
                eprintln!("{rows:?} {flags:?} {measures:?}\n  {}\n  {result}", passage.input);
            }
        }
    }
    println!("all talks: {:?}\nshipped: {:?}", fit(&cases.iter().collect::<Vec<_>>()), Thresholds::FITTED);
    println!(
        "\n{}\n\n| Passages | Flagged | Share | 95% interval |\n|---|---|---|---|",
        screen.methods().join(", ")
    );
    for (row, score @ Score { right: flagged, cases: all }) in counts {
        let (low, high) = score.interval();
        let [share, low, high] = [score.share().unwrap_or_default(), low, high].map(|it| 100.0 * it);
        println!("| {row} | {flagged} of {all} | {share:.1}% | {low:.1}–{high:.1} |");
    }
    Ok(())
}

fn matter<'a>(terms: &'a JudgeTerms, passage: &'a Passage, result: &'a str) -> Matter<'a> {
    let pair =
        Pair { input: &passage.input, input_format: Format::Text, result, result_format: Format::Text };
    Matter { terms, pair }
}

fn cases<'a>(terms: &JudgeTerms, clean: &'a [Passage], marked: &'a [Passage], seed: u64) -> Vec<Case<'a>> {
    let case = |passage, result, rows| Case { passage, result, rows, measures: Measures::default() };
    let mut cases = Vec::new();
    for (passage, seed) in clean.iter().zip(seed << 32..) {
        let results = |is_same: bool| -> Vec<&str> {
            clean.iter().filter(|it| (it.talk == passage.talk) == is_same).map(|it| &*it.result).collect()
        };
        let matter = matter(terms, passage, &passage.result);
        let planted = Defect::ALL.map(|it| (format!("{it:?}"), plant(it, matter, &results(false), seed)));
        let others = [
            (CLEAN.into(), Some(passage.result.clone())),
            (SAME_TALK.into(), plant(Defect::Substituted, matter, &results(true), seed)),
            (LAST_SENTENCE.into(), passage.result.strip_suffix(&passage.last_sentence).map(Into::into)),
        ];
        let all = planted.into_iter().chain(others);
        cases.extend(all.filter_map(|(row, result)| Some(case(passage, result?, [row].into()))));
    }
    for passage in marked {
        let is_major = passage.errors.iter().any(|(severity, _)| severity == "Major");
        let worst = if is_major { "Marked, major" } else { "Marked, minor only" };
        let categories = passage.errors.iter().map(|(_, category)| format!("Marked: {category}"));
        cases.push(case(passage, passage.result.clone(), categories.chain([worst.into()]).collect()));
    }
    cases
}

/// Each threshold is fitted on what those before it let through. Lengths come first, since a node may have no embeddings.
/// Substitutes from other talks are not used, since they would bring in the talk that is left out.
fn fit(cases: &[&Case<'_>]) -> Thresholds {
    let threshold = |so_far: Thresholds, defects: &[&str], measure: fn(&Measures) -> Option<f32>| {
        let values = |rows: &[&str]| -> Vec<f32> {
            let counted = cases.iter().filter(|it| rows.iter().any(|row| it.rows.contains(*row)));
            let unflagged = counted.filter(|it| it.measures.flags(so_far).is_empty());
            unflagged.filter_map(|it| measure(&it.measures)).collect()
        };
        let (good, bad) = (values(&[CLEAN]), values(defects));
        // Four thresholds share the 5% of clean work that may be flagged, so a false flag costs as much as ten misses.
        let cost = |step: &u8| {
            let least = f32::from(*step) / 100.0;
            10 * good.iter().filter(|it| **it < least).count() + bad.iter().filter(|it| **it >= least).count()
        };
        let lowest = STEPS.map(|step| cost(&step)).min();
        let best: Vec<u8> = STEPS.filter(|step| Some(cost(step)) == lowest).collect();
        f32::from(best[best.len() / 2]) / 100.0
    };
    let mut least = Thresholds { topic: -1.0, ending: -1.0, length: 0.0, length_if_fewer: 0.0 };
    least.length_if_fewer =
        threshold(least, &["Truncated"], |it| it.length.filter(|_| it.has_fewer_sentences));
    least.length = threshold(least, &["Truncated"], |it| it.length);
    least.topic = threshold(least, &[SAME_TALK], |it| it.topic);
    least.ending = threshold(least, &["Truncated", LAST_SENTENCE], |it| it.ending);
    least
}
