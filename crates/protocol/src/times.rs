//! Times and spans, for people.

use std::time::{Duration, UNIX_EPOCH};

const YEAR_10000: u64 = 253_402_300_800;

/// `90s`, `2m` or `1d 2h`, in any case.
pub fn duration(typed: &str) -> Option<Duration> {
    // `humantime` panics where a sum comes to 2^64 seconds, which this many digits of years cannot.
    const DIGITS_MAX: usize = 11;
    let is_short = typed.bytes().filter(u8::is_ascii_digit).count() <= DIGITS_MAX;
    is_short.then(|| humantime::parse_duration(&typed.trim().to_lowercase()).ok())?
}

/// `2027-01-31 14:00:00 UTC`.
pub fn utc(seconds: u64) -> String {
    rfc3339(seconds).replace('T', " ").replace('Z', " UTC")
}

/// `2027-01-31T14:00:00Z`.
pub(crate) fn rfc3339(seconds: u64) -> String {
    if seconds >= YEAR_10000 {
        return format!("Unix time {seconds}");
    }
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(seconds)).to_string()
}

/// `90d` or `1d 2h`, as options take it. humantime alone would count in months of 30.44 days.
pub fn span(seconds: u32) -> String {
    const DAY: u32 = 24 * 3600;
    let rest = humantime::format_duration(Duration::from_secs((seconds % DAY).into()));
    match (seconds / DAY, seconds % DAY) {
        (0, _) => rest.to_string(),
        (days, 0) => format!("{days}d"),
        (days, _) => format!("{days}d {rest}"),
    }
}
