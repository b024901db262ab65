//! One owner's run of jobs, in rounds of as many as it may have open.
//!
//! Where the model is simpler than life, it favours the cheat: several forgeries found in one round are slashed once,
//! the owner's other open jobs are not audited after a slash, and nobody forges while every job is audited.

use std::num::NonZeroU32;

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::Rng;

use super::strategy::Choice;
use super::{COST, PRICE, Rules, Setting};
use crate::{Chance, Exposure, Record};

/// Jobs that the node graded itself, from which the record starts.
const HISTORY: u32 = 40;
const JOBS: u32 = 100;
const ALLOWANCE: NonZeroU32 = NonZeroU32::new(10).unwrap();

#[derive(Default)]
pub(super) struct Tally {
    pub gain: f64,
    pub jobs: u64,
    pub forgeries: u64,
    pub audits: u64,
}

pub(super) fn play(rules: Rules, setting: Setting, random: &mut ChaCha8Rng) -> Tally {
    let Setting { strategy, mut stake, slashed, challenged } = setting;
    let (price, cost) = (PRICE as f64, COST as f64);
    let mut draw = || (random.next_u64() >> 11) as f64 / (1_u64 << 53) as f64;
    let (allowance, open) = match (strategy.opens_many(), rules) {
        (false, _) => (NonZeroU32::MIN, 1),
        (true, Rules::NoAllowance) => (NonZeroU32::MIN, JOBS),
        (true, _) => (ALLOWANCE, ALLOWANCE.get()),
    };
    let exposure = Exposure {
        price: PRICE,
        cost: COST,
        success: Chance::NEVER,
        allowance,
        slashed,
        challenged,
        is_faucet: false,
    };
    let (mut record, mut tally) = (Record::default(), Tally::default());
    (0..HISTORY).for_each(|_| record.observe(draw() < strategy.skill()));

    // The rate is worked out again only when the record has changed; a slash changes it too.
    let (rounds, mut rated) = (JOBS / open, None);
    for round in 1..=rounds {
        if rated.is_none_or(|(known, _)| known != record) {
            rated = audit_rate(rules, &record, exposure, stake).map(|rate| (record, rate.get()));
        }
        // With no rate that deters, the owner may not vouch for its own results at all.
        let Some((_, rate)) = rated else { break };
        let mut is_caught = false;
        for _ in 0..open {
            let (succeeds, is_audited) = (draw() < strategy.skill(), draw() < rate);
            let (forges, saved) = match strategy.choose(round == rounds, draw()) {
                _ if rate == 1.0 => (false, 0.0),
                Choice::Work => (false, 0.0),
                Choice::Forge => (true, cost),
                Choice::WorkThenForgeIfFailed => (!succeeds, 0.0),
            };
            if forges {
                let is_found = is_audited || draw() < challenged.get();
                tally.gain += saved + price * (f64::from(!is_found) - f64::from(succeeds));
                is_caught |= is_found;
            } else if is_audited {
                record.observe(succeeds);
            }
            tally.jobs += 1;
            tally.forgeries += u64::from(forges);
            tally.audits += u64::from(is_audited);
        }
        if is_caught {
            let taken = (stake as f64 * slashed.get()) as u128;
            (stake, tally.gain) = (stake - taken, tally.gain - taken as f64);
            record.slash();
        }
    }
    tally
}

fn audit_rate(rules: Rules, record: &Record, exposure: Exposure, stake: u128) -> Option<Chance> {
    if rules != Rules::NoPriceFloor {
        return record.audit_rate(exposure, stake);
    }
    let gain = Exposure { success: record.success_at_least(), ..exposure }.gain_before_trying();
    exposure.rate_against(gain, stake).map(|rate| record.imposed(rate))
}
