//! Phrases that mean another figure than they say.

use super::tokens::Line;
use super::{ONE, Reading, Sense, units};

const IDIOMS: [(&str, i128, &str); 4] = [
    ("quinze_jours quince_días quinzaine quincena fortnight", 2, "weeks"),
    ("huit_jours ocho_días acht_tage acht_tagen huitaine", 1, "week"),
    (ALWAYS, 24, "hours"),
    (ALWAYS, 7, "days"),
];
const ALWAYS: &str =
    "around_the_clock round_the_clock round_-_the_-_clock around_-_the_-_clock rund_um_die_uhr";

/// Of the idiom that starts at `at`, if one does.
pub fn readings(line: &Line<'_>, at: usize) -> Vec<Reading> {
    let mut readings = Vec::new();
    for (_, number, unit) in IDIOMS.into_iter().filter(|it| line.phrase(at, it.0).is_some()) {
        let units = units::called(unit).into_iter().map(Sense::In);
        readings.extend(units.chain([Sense::Measured]).map(|sense| Reading::exact(sense, number * ONE)));
    }
    readings
}
