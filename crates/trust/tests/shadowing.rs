//! Measures the test for decline. `--nocapture` prints the figures of docs/tickets.md.

use holdback_trust::shadow::Standing;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

const RUNS: u64 = 2000;

/// The pairs until an alarm, if there is one within `pairs`. Rates are passes in a hundred, each drawn by itself.
fn alarm(standing: &mut Standing, random: &mut ChaCha8Rng, rates: [u32; 2], pairs: u32) -> Option<u32> {
    (1..=pairs).find(|_| {
        let [first, second] = rates.map(|rate| random.next_u32() % 100 < rate);
        standing.observe(first, second);
        standing.has_declined
    })
}

#[test]
fn equals_are_seldom_flagged() {
    for (rates, percent_max) in
        [([99, 100], 0.1), ([95, 95], 0.5), ([90, 90], 3.0), ([70, 70], 25.0), ([50, 50], 35.0)]
    {
        let is_flagged = |seed: &u64| {
            alarm(&mut Standing::default(), &mut ChaCha8Rng::seed_from_u64(*seed), rates, 200).is_some()
        };
        let percent = 100.0 * (0..RUNS).filter(is_flagged).count() as f64 / RUNS as f64;
        println!("{rates:?}: {percent:.2}% are flagged within 200 pairs");
        assert!(percent <= percent_max, "{rates:?}: {percent}");
    }
}

#[test]
fn a_decline_after_a_good_record_is_flagged_soon() {
    for (rate, median_max) in [(0, 10), (50, 30), (70, 80), (80, 250)] {
        let delay = |seed| {
            let (mut standing, mut random) = (Standing::default(), ChaCha8Rng::seed_from_u64(seed));
            let is_clean = alarm(&mut standing, &mut random, [90, 90], 100).is_none();
            is_clean.then(|| alarm(&mut standing, &mut random, [rate, 90], 100_000).unwrap())
        };
        let mut delays: Vec<u32> = (0..RUNS).filter_map(delay).collect();
        delays.sort_unstable();
        let (median, late) = (delays[delays.len() / 2], delays[delays.len() * 95 / 100]);
        println!("from 90 to {rate}: a median of {median} pairs, and 95% within {late}");
        assert!(median <= median_max, "{rate}: {median}");
    }
}

#[test]
fn tasks_that_both_fail_raise_no_alarm_and_a_flag_lifts_once_the_score_is_spent() {
    let mut standing = Standing::default();
    let mut after = |pairs: usize, first, second| {
        (0..pairs).for_each(|_| standing.observe(first, second));
        standing.has_declined
    };
    assert!(!after(1000, false, false) && !after(7, false, true));
    assert!(after(1, false, true) && after(50, false, true) && after(159, true, true));
    assert!(!after(1, true, true));
}
