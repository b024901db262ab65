//! Times of day, on either clock.

use super::tokens::Line;
use super::{Figure, ONE, Reading, Sense, units};

const MORNING: &str = "am a_._m in_the_morning morgens vormittags früh du_matin de_la_mañana";
const EVENING: &str =
    "pm p_._m in_the_afternoon in_the_evening nachmittags abends du_soir de_la_tarde de_la_noche";
const MARKS: &str = "uhr o_'_clock o_’_clock h heures horas 時 时 点";
const HALF_DAY: i128 = 12 * 60;

/// The time that starts at `at`, and its end. `hour` is the token's number, if it is a word.
pub fn time(line: &Line<'_>, at: usize, hour: Option<i128>) -> Option<(Figure, usize)> {
    let sixtieths = |at: usize| line.integer(at).filter(|it| *it < 60 && line.word(at).len() == 2);
    let follows_colon = |at: usize| line.word(at) == ":" && line.is_attached(at) && line.is_attached(at + 1);
    let dotted = line.word(at).split_once('.').filter(|(_, minutes)| minutes.len() == 2);
    let (hour, mut minutes, mut end): (i128, Option<i128>, usize) = match dotted {
        Some((hour, minutes)) => (hour.parse().ok()?, Some(minutes.parse().ok()?), at + 1),
        None => (hour.or(line.integer(at))?, None, at + 1),
    };
    let has_colon = dotted.is_none() && follows_colon(end) && sixtieths(end + 1).is_some();
    let mut seconds = None;
    if has_colon {
        (minutes, end) = (sixtieths(end + 1), end + 2);
        if follows_colon(end) && sixtieths(end + 1).is_some() {
            (seconds, end) = (sixtieths(end + 1), end + 2);
        }
    }
    let mark = line.phrase(end, MARKS);
    let is_duration = mark.is_some() && units::named(line, end).is_some();
    end = mark.unwrap_or(end);
    if mark.is_some() && minutes.is_none() && sixtieths(end).is_some() {
        (minutes, end) = (sixtieths(end), end + 1);
    }
    // After `Uhr`, `am` is a German preposition.
    let morning =
        line.phrase(end, MORNING).filter(|_| hour <= 12 && (mark.is_none() || line.word(end) != "am"));
    let evening = line.phrase(end, EVENING).filter(|_| hour <= 12);
    let half = morning.or(evening);
    if dotted.is_some() && is_duration {
        return None;
    }
    if hour > 24 || minutes >= Some(60) || !(has_colon || mark.is_some() || half.is_some()) {
        return None;
    }
    let written = hour * 60 + minutes.unwrap_or(0);
    let times = match (morning, evening) {
        (Some(_), _) => vec![written % HALF_DAY],
        (_, Some(_)) => vec![written % HALF_DAY + HALF_DAY],
        _ if hour > 12 || line.word(at).starts_with('0') => vec![written % (2 * HALF_DAY)],
        _ => vec![written % HALF_DAY, written % HALF_DAY + HALF_DAY],
    };
    let mut readings: Vec<_> = times.iter().map(|time| Reading::exact(Sense::Clock, *time)).collect();
    if minutes.unwrap_or(0) == 0 {
        readings.extend(times.iter().map(|time| Reading::exact(Sense::Measured, time / 60 * ONE)));
    }
    if half.is_none() && (has_colon || is_duration) {
        let unit = |name| units::called(name).into_iter();
        let lengths = unit("minutes").chain(unit("seconds").filter(|_| has_colon));
        readings.extend(lengths.map(|unit| Reading::exact(Sense::In(unit), written * ONE)));
        readings.extend(unit("hours").map(|unit| Reading::exact(Sense::In(unit), written * ONE / 60)));
    }
    let part = |(number, is_certain)| Figure {
        readings: vec![Reading::exact(Sense::Measured, number * ONE)],
        is_certain,
        ..Figure::default()
    };
    let later = minutes.into_iter().chain(seconds).map(|number| (number, number != 0));
    let parts = [(hour, true)].into_iter().chain(later).map(part).collect();
    let end = half.unwrap_or(end);
    Some((Figure { written: line.written(at..end).into(), readings, is_certain: true, parts }, end))
}

pub fn named_time(word: &str) -> Option<Reading> {
    match word {
        "noon" | "midday" | "mittag" | "mittags" | "midi" | "mediodía" => {
            Some(Reading::exact(Sense::Clock, HALF_DAY))
        }
        "midnight" | "mitternacht" | "minuit" | "medianoche" => Some(Reading::exact(Sense::Clock, 0)),
        _ => None,
    }
}
