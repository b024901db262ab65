//! The router and the reputations that it reads, in seeded markets.

use holdback_trust::reputation::{Hire, Niche, Outcome, Reputation};
use holdback_trust::routing::backtest::{Policy, Task, Try, play};
use holdback_trust::routing::{Aim, Candidate, Estimate, Exploration, Request, choose, estimate};
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

const SEEDS: u64 = 40;
const DAY: u64 = 86_400;

fn niche() -> Niche {
    Niche::new("fix", None, None)
}

fn uniform(random: &mut ChaCha8Rng) -> f64 {
    f64::from(random.next_u32()) / f64::from(u32::MAX)
}

/// Agents are their chance of success and their price. They are hired, or else metered at a cost that scatters.
struct Market {
    agents: Vec<(f64, f64)>,
    reputations: Vec<Reputation>,
    is_hired: bool,
    buyers: u32,
    random: ChaCha8Rng,
}

impl Market {
    /// After 300 jobs.
    fn settled(seed: u64, is_hired: bool, buyers: u32) -> Self {
        let (agents, random) = (vec![(0.8, 1.0), (0.6, 1.5), (0.9, 3.0)], ChaCha8Rng::seed_from_u64(seed));
        let mut market =
            Self { agents, reputations: vec![Reputation::default(); 3], is_hired, buyers, random };
        market.share_of(0, 300);
        market
    }

    fn share_of(&mut self, agent: usize, jobs: u32) -> f64 {
        (0..jobs).filter(|_| self.job() == agent).count() as f64 / f64::from(jobs)
    }

    fn job(&mut self) -> usize {
        let candidates = self.reputations.iter().zip(&self.agents);
        let candidates: Vec<_> = candidates
            .map(|(reputation, (_, price))| Candidate {
                reputation,
                price_usd: self.is_hired.then_some(*price),
            })
            .collect();
        let chosen = choose(&candidates, |_| true, &request(), self.random.next_u64()).unwrap().chosen;
        let (success, price) = self.agents[chosen];
        let (passed, buyer) = (uniform(&mut self.random) < success, self.random.next_u32() % self.buyers);
        let cost_usd = Some(price * (2.0 * uniform(&mut self.random) - 1.0).exp());
        let outcome = hire(buyer, price, Some(passed), None);
        let hire = outcome.hire.filter(|_| self.is_hired);
        self.reputations[chosen].observe(&Outcome { niche: niche(), cost_usd, hire, ..outcome });
        chosen
    }
}

fn request() -> Request {
    Request {
        niche: niche(),
        now: 0,
        budget_usd: None,
        aim: Aim::PerDollar,
        exploration: Exploration::Hopeful,
    }
}

fn hire(buyer: u32, price_usd: f64, passed: Option<bool>, stars: Option<u8>) -> Outcome {
    let mut counterparty = [0; 20];
    counterparty[..4].copy_from_slice(&buyer.to_be_bytes());
    let hire = Some(Hire { price_usd, fees_usd: 0.03 * price_usd, counterparty, stars });
    Outcome {
        time: 0,
        niche: Niche::new("fix", Some(price_usd), None),
        passed,
        cost_usd: None,
        seconds: None,
        hire,
    }
}

fn record(outcomes: impl IntoIterator<Item = Outcome>) -> Reputation {
    outcomes.into_iter().collect::<Vec<_>>().iter().collect()
}

fn judged(reputation: &Reputation, now: u64) -> Estimate {
    estimate(&[Candidate { reputation, price_usd: None }], &Niche::new("fix", Some(2.0), None), now)[0]
}

/// Prints the mean of a share over the seeds, and returns how many seeds gave over a half.
fn majorities(what: &str, share: impl Fn(u64) -> f64) -> u64 {
    let shares: Vec<f64> = (0..SEEDS).map(share).collect();
    let count = shares.iter().filter(|share| **share > 0.5).count() as u64;
    println!(
        "{what}: {:.2} on average, over a half in {count} of {SEEDS}",
        shares.iter().sum::<f64>() / SEEDS as f64
    );
    count
}

#[test]
fn a_better_newcomer_takes_most_of_the_work_within_200_jobs() {
    for (is_hired, newcomer) in [(true, (0.8, 0.7)), (false, (0.8, 0.6)), (true, (0.95, 0.9))] {
        let took = majorities(&format!("Jobs 151 to 200 of {newcomer:?}, hired {is_hired}"), |seed| {
            let mut market = Market::settled(seed, is_hired, u32::MAX);
            market.agents.push(newcomer);
            market.reputations.push(Reputation::default());
            market.share_of(3, 150);
            market.share_of(3, 50)
        });
        assert!(took >= SEEDS * 9 / 10, "{took}");
    }
}

#[test]
fn an_agent_that_degrades_loses_the_work_within_50_jobs() {
    for (is_hired, buyers) in [(true, u32::MAX), (true, 1), (false, 1)] {
        let share = |success| {
            move |seed| {
                let mut market = Market::settled(seed, is_hired, buyers);
                market.agents[0].0 = success;
                market.share_of(0, 40);
                market.share_of(0, 10)
            }
        };
        assert!(majorities("Jobs 41 to 50 of a steady agent", share(0.8)) >= SEEDS * 9 / 10);
        assert!(
            majorities(&format!("Of one that fell to 10%, hired {is_hired} by {buyers}"), share(0.1))
                <= SEEDS / 10
        );
    }
}

#[test]
fn ratings_move_the_stars_no_further_than_their_fees_pay_for() {
    let honest = || (0..10).map(|buyer| hire(buyer, 2.0, Some(true), Some(2)));
    let before = record(honest()).rating().unwrap();
    let puffed = |price, fees_usd| {
        let puff = move |buyer| {
            let outcome = hire(buyer, price, None, Some(5));
            Outcome { hire: outcome.hire.map(|hire| Hire { fees_usd, ..hire }), ..outcome }
        };
        record(honest().chain((100..200).map(puff))).rating().unwrap()
    };
    assert_eq!(puffed(1000.0, 0.0), before);
    for (price, fees) in [(0.000_001, 0.01), (0.001, 0.000_03), (1000.0, 0.000_03)] {
        let after = puffed(price, fees);
        assert!(after.weight - before.weight <= 100.0 * fees / 0.03 + 1e-9, "{after:?}");
        assert!(after.stars > before.stars && after.stars < before.stars + 0.02, "{after:?}");
    }
}

#[test]
fn dust_neither_builds_a_record_nor_washes_one_away() {
    let failures = || (0..10).map(|buyer| hire(buyer, 2.0, Some(false), None));
    let dust = || (100..1100).map(|buyer| hire(buyer, 0.000_1, Some(true), None));
    let (before, after) = (judged(&record(failures()), 0), judged(&record(failures().chain(dust())), 0));
    assert!(before.success < 0.2 && after.success < before.success + 0.02, "{before:?} {after:?}");
    assert!(judged(&record(dust()), 0).evidence < 0.11);
}

#[test]
fn one_counterparty_counts_for_less_than_many_and_evidence_fades() {
    let [one, many] = [0, 1].map(|step| record((0..20).map(|job| hire(job * step, 2.0, Some(true), None))));
    assert!(judged(&one, 0).evidence < judged(&many, 0).evidence * 0.7);
    let faded = judged(&many, 90 * DAY).evidence / judged(&many, 0).evidence;
    assert!((faded - 0.5).abs() < 1e-9, "{faded}");
}

#[test]
fn a_record_on_cheap_jobs_does_not_qualify_for_dear_ones() {
    let ceiling = |price, jobs| {
        record((0..jobs).map(|buyer| hire(buyer, price, Some(true), None))).ceiling_usd("fix", 0)
    };
    assert_eq!(
        [ceiling(0.5, 1000), ceiling(2.0, 10), ceiling(5.0, 1), ceiling(5.0, 3)],
        [5.0, 16.0, 5.0, 64.0]
    );
    let unpaid = (0..10).map(|buyer| hire(buyer, 40.0, Some(true), None));
    let unpaid = unpaid.map(|it| Outcome { hire: it.hire.map(|hire| Hire { fees_usd: 0.01, ..hire }), ..it });
    assert_eq!(record(unpaid).ceiling_usd("fix", 0), 5.0);
    let proven = record((0..10).map(|buyer| hire(buyer, 5.0, Some(true), None)));
    assert_eq!([proven.ceiling_usd("other", 0), proven.ceiling_usd("fix", 365 * DAY)], [5.0, 5.0]);
}

#[test]
fn a_choice_keeps_to_its_budget_its_aim_and_its_seed() {
    let reputations =
        [5, 10].map(|passes| record((0..10).map(|job| hire(job, 2.0, Some(job < passes), None))));
    let fresh = Reputation::default();
    let candidates = [(&reputations[0], 1.0), (&reputations[1], 4.0), (&fresh, 1.4)]
        .map(|(reputation, price)| Candidate { reputation, price_usd: Some(price) });
    let pick =
        |request: Request, seed| choose(&candidates, |_| true, &request, seed).map(|choice| choice.chosen);
    let calm = Request { exploration: Exploration::Off, ..request() };
    assert_eq!(pick(calm.clone(), 0), Some(0));
    assert_eq!(pick(Request { aim: Aim::Success, ..calm.clone() }, 0), Some(1));
    assert_ne!(pick(Request { aim: Aim::Success, budget_usd: Some(3.9), ..calm.clone() }, 0), Some(1));
    assert_eq!(pick(Request { budget_usd: Some(0.9), ..calm }, 0), None);
    let wide = || {
        (0..50)
            .map(|seed| pick(Request { exploration: Exploration::Plain, ..request() }, seed))
            .collect::<Vec<_>>()
    };
    assert!(wide() == wide() && wide().contains(&Some(0)) && wide().contains(&Some(2)));
}

#[test]
fn the_scale_of_prices_changes_no_choice_and_learning_beats_chance() {
    let tasks = |scale: f64| -> Vec<Task> {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        let mut tried = |agent: usize| {
            let (success, cost) = [(0.7, 4.0), (0.5, 0.5), (0.1, 0.4), (0.75, 9.0)][agent];
            Try {
                agent,
                passed: uniform(&mut random) < success,
                cost_usd: scale * cost * (0.5 + uniform(&mut random)),
            }
        };
        (0..400)
            .map(|task| Task { category: format!("{}", task % 2), tries: (0..4).map(&mut tried).collect() })
            .collect()
    };
    let agents =
        |scale| play(&tasks(scale), Policy::Default, 3).iter().map(|it| it.agent).collect::<Vec<_>>();
    assert!(agents(1.0) == agents(1e-6) && agents(1.0) == agents(1e6));
    let [ours, random, hindsight] = [Policy::Default, Policy::Random, Policy::Hindsight].map(|policy| {
        let tries = play(&tasks(1.0), policy, 3);
        tries.iter().filter(|it| it.passed).count() as f64 / tries.iter().map(|it| it.cost_usd).sum::<f64>()
    });
    assert!(ours > 4.0 * random && ours > 0.8 * hindsight && ours < hindsight, "{ours} {random} {hindsight}");
}

#[test]
fn an_agent_that_costs_next_to_nothing_wins_only_if_it_passes() {
    for agents in [
        [(0.0, 0.002), (0.7, 0.2), (0.75, 2.0)],
        [(0.0, 0.0), (0.7, 0.2), (0.75, 2.0)],
        [(0.1, 0.0), (0.7, 0.0), (0.3, 0.0)],
    ] {
        for seed in 0..5 {
            let mut random = ChaCha8Rng::seed_from_u64(seed);
            let mut tried = |agent: usize| Try {
                agent,
                passed: uniform(&mut random) < agents[agent].0,
                cost_usd: agents[agent].1,
            };
            let tasks: Vec<_> = (0..300)
                .map(|_| Task { category: "fix".into(), tries: (0..3).map(&mut tried).collect() })
                .collect();
            let best = play(&tasks, Policy::Default, seed).iter().filter(|it| it.agent == 1).count();
            assert!(best > 220, "{agents:?} {seed}: {best}");
        }
    }
}
