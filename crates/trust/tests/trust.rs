//! Audit rates and stakes, and the record that they rest on.

use holdback_trust::{Chance, Exposure, Record};
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

const USDC: u128 = 1_000_000;

fn chance(value: f64) -> Chance {
    Chance::new(value).unwrap()
}

fn exposure(allowance: u32) -> Exposure {
    Exposure {
        price: 2 * USDC,
        cost: USDC,
        success: chance(0.95),
        allowance: allowance.try_into().unwrap(),
        slashed: Chance::CERTAIN,
        challenged: Chance::NEVER,
        is_faucet: false,
    }
}

#[test]
fn no_stake_or_record_in_faucet_credits_lowers_the_rate() {
    let (free, mut record) =
        (Exposure { is_faucet: true, challenged: chance(0.9), ..exposure(1) }, Record::default());
    (0..100).for_each(|_| record.observe(true));
    for stake in [0, 30 * USDC, u128::MAX] {
        assert_eq!([free.audit_rate(stake), record.audit_rate(free, stake)], [Some(Chance::CERTAIN); 2]);
    }
    assert_eq!([free.stake_needed(chance(0.99)), free.stake_needed(Chance::CERTAIN)], [None, Some(0)]);
}

#[test]
fn one_job_at_a_time_has_the_closed_form() {
    for stake in [1, 5, 30, 300, 1_000_000_000] {
        let rate = exposure(1).audit_rate(stake * USDC).unwrap().get();
        assert!((rate * (2 + stake) as f64 / 2.0 - 1.0).abs() < 1e-8, "{stake}: {rate}");
    }
}

#[test]
fn no_rate_deters_when_honest_work_loses_more_than_a_caught_forgery() {
    let weak = Exposure { success: chance(0.25), ..exposure(10) };
    assert_eq!(weak.audit_rate(5 * USDC - 1), None);
    assert!(weak.audit_rate(5 * USDC).unwrap().get() > 0.999_999);
    assert_eq!(weak.stake_needed(Chance::CERTAIN), Some(5 * USDC));
    assert_eq!(exposure(1).stake_needed(Chance::NEVER), None);
    assert_eq!(Exposure { slashed: Chance::NEVER, ..exposure(1) }.stake_needed(chance(0.5)), None);
}

#[test]
fn challenges_alone_can_be_enough() {
    assert_eq!(
        Exposure { challenged: chance(0.1), ..exposure(1) }.audit_rate(30 * USDC),
        Some(Chance::NEVER)
    );
}

#[test]
fn at_the_rate_no_number_of_forgeries_pays_and_just_below_it_one_does() {
    let mut random = ChaCha8Rng::seed_from_u64(5);
    let mut below = |bound: u32| random.next_u32() % bound;
    let mut between = 0;
    for _ in 0..2000 {
        let [success, slashed, challenged] =
            [1000, 1000, 100].map(|most| chance(f64::from(below(most + 1)) / 1000.0));
        let [price, cost, stake] = [10, 5, 500].map(|most| u128::from(below(most * 1_000_000) + 1));
        let case = Exposure { price, cost, success, slashed, challenged, ..exposure(below(40) + 1) };
        let best_profit = |rate: f64| {
            let found = rate + (1.0 - rate) * challenged.get();
            let slash = |jobs: i32| slashed.get() * stake as f64 * (1.0 - (1.0 - found).powi(jobs));
            let profit = |jobs| f64::from(jobs) * (case.gain() - found * price as f64) - slash(jobs);
            (1..=case.allowance.get() as i32).map(profit).fold(f64::MIN, f64::max)
        };
        let Some(rate) = case.audit_rate(stake) else {
            assert!(best_profit(1.0) > 0.0, "{case:?}");
            continue;
        };
        assert!(best_profit(rate.get()) < 1e-3, "{case:?}");
        if rate.get() > 0.0 && slashed.get() > 0.0 {
            assert!(best_profit(rate.get() * 0.999) > 0.0, "{case:?}");
            assert!(case.stake_needed(rate).unwrap().abs_diff(stake) <= 1, "{case:?}");
            between += 1;
        }
    }
    assert!(between > 1000, "{between}");
}

#[test]
fn a_record_starts_from_nothing_and_never_becomes_certain() {
    let mut record = Record::default();
    assert!((record.success_at_least().get() - 0.01).abs() < 1e-9);
    (0..1000).for_each(|_| record.observe(true));
    // The posterior is then Beta(21, 1), whose distribution function is x^21.
    assert!((record.success_at_least().get() - 0.01_f64.powf(1.0 / 21.0)).abs() < 1e-9);
    (0..5).for_each(|_| record.observe(false));
    assert!(record.success_at_least().get() < 0.55 && !record.is_on_probation());
}

#[test]
fn after_a_slash_every_job_is_audited_until_twenty_have_passed() {
    let mut record = Record::default();
    record.slash();
    for _ in 0..20 {
        record.observe(false);
        assert_eq!(record.audit_rate(exposure(1), 30 * USDC), Some(Chance::CERTAIN));
        record.observe(true);
    }
    assert!(record.audit_rate(exposure(1), 30 * USDC).unwrap().get() < 0.1);
}
