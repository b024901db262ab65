//! Ledgers, rankings and routes, from made-up providers and merits.

mod made;

use std::collections::{BTreeMap, BTreeSet};

use holdback_api::{Order, Proof};
use holdback_market::{Inquiry, Ledger, Market, Merit, PRESENT_SECONDS, Routing};
use holdback_trust::routing::{Aim, Exploration};
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};

use self::made::*;

fn routed(market: &Market, inquiry: &Inquiry<'_>, exclude: &[u64], seed: u64) -> Option<String> {
    let exclude: BTreeSet<_> = exclude.iter().map(|number| account(*number)).collect();
    let routing = Routing { exclude: &exclude, aim: Aim::PerDollar, exploration: Exploration::Hopeful, seed };
    market.route(inquiry, &routing).unwrap().map(|chosen| chosen.chosen.name)
}

fn names(market: &Market, inquiry: &Inquiry<'_>, order: Order) -> Vec<String> {
    market.search(inquiry, order, 10).unwrap().into_iter().map(|ranked| ranked.name).collect()
}

#[test]
fn a_ledger_is_the_same_whatever_the_order_of_its_merits_and_their_corrections() {
    let truth: Vec<_> = (0..30).map(|number| scored(number, 1, number % 3 > 0)).collect();
    let mut straight = Ledger::default();
    straight.score(truth.clone());
    for seed in 0..20 {
        let (mut ledger, mut shuffled) = (Ledger::default(), truth.clone());
        ledger.score((0..31).map(|number| scored(number, 1 + number % 2, true)));
        assert_ne!(ledger.reputation(account(1), 0), straight.reputation(account(1), 0));
        shuffled.push((job(30), Vec::new()));
        shuffled.shuffle(&mut StdRng::seed_from_u64(seed));
        shuffled.chunks(1 + seed as usize).for_each(|jobs| drop(ledger.score(jobs.to_vec())));
        assert_eq!(ledger.reputation(account(1), 0), straight.reputation(account(1), 0), "seed {seed}");
        assert_eq!(ledger.accounts(), straight.accounts());
    }
}

#[test]
fn a_ledger_that_lets_go_of_old_merits_agrees_with_one_that_keeps_all() {
    for seed in 0..20 {
        let (mut random, mut refolds) = (StdRng::seed_from_u64(seed), 0);
        let (mut whole, mut bounded, mut store) = (Ledger::default(), Ledger::default(), BTreeMap::new());
        for step in 0..200u64 {
            let number = if random.gen_bool(0.8) { step } else { random.gen_range(0..=step) };
            let mut merits = Vec::new();
            for provider in (1..=3).filter(|_| random.gen_bool(0.4)).collect::<Vec<_>>() {
                let merit = scored(number, provider, random.gen_bool(0.6)).1.remove(0);
                let (block, stars_for_buyer) =
                    (number / 2 + random.gen_range(0..9), Some(random.gen_range(1..=5)));
                merits.push(Merit { block, stars_for_buyer, buyer: account(4 + number % 2), ..merit });
            }
            let earlier = store.insert(number, merits.clone()).unwrap_or_default();
            whole.score([(job(number), merits.clone())]);
            bounded.score([(job(number), merits)]);
            bounded.note_changes(&earlier);
            bounded.keep_recent(25);
            while let Some(mut refold) = bounded.next_refold() {
                let first = |job: &Vec<Merit>| {
                    job.iter().filter(|it| it.parties().contains(&refold.party)).map(|it| it.block).min()
                };
                let mut jobs: Vec<_> = store.values().cloned().collect();
                jobs.sort_by_key(first);
                let _ = jobs.into_iter().all(|job| refold.take(job));
                bounded.refolded(refold);
                refolds += 1;
            }
            for number in 1..=5 {
                assert_eq!(
                    bounded.reputation(account(number), 0),
                    whole.reputation(account(number), 0),
                    "seed {seed}"
                );
            }
        }
        assert!(refolds > 10);
    }
}

#[test]
fn a_ranking_goes_by_match_or_value_and_the_router_by_who_is_there_and_qualified() {
    let mut market = Market::default();
    for (number, text, price) in
        [(1, "Mends parsers", 200), (2, "Mends leaks", 100), (3, "Mends parsers and lexers", 900)]
    {
        market.list(listed(number, text, cents(price))).unwrap();
    }
    market.score((0..40).map(|number| scored(number, 1 + number % 2, number % 2 == 0)));
    market.commit().unwrap();
    assert_eq!(names(&market, &inquiry("parser lexer"), Order::Match), ["Agent 3", "Agent 1"]);
    assert_eq!(names(&market, &inquiry("lexer"), Order::Value), ["Agent 1", "Agent 2", "Agent 3"]);
    assert!(
        names(&market, &Inquiry { proof: Some(Proof::Software), ..inquiry("") }, Order::Value).is_empty()
    );
    assert!(names(&market, &Inquiry { category: Some("other"), ..inquiry("") }, Order::Value).is_empty());

    assert_eq!(routed(&market, &inquiry(""), &[], 0).unwrap(), "Agent 1");
    assert_eq!(
        routed(&market, &Inquiry { price_max: Some(cents(199)), ..inquiry("") }, &[], 0).unwrap(),
        "Agent 2"
    );
    assert_eq!(routed(&market, &inquiry(""), &[1, 2], 0), None, "the third has no record for $9");
    let later = |now| Inquiry { now, ..inquiry("") };
    assert_eq!(routed(&market, &later(PRESENT_SECONDS + 1), &[], 0), None);
    assert_eq!(
        [PRESENT_SECONDS + 1, 86_401].map(|now| names(&market, &later(now), Order::Value).len()),
        [3, 0]
    );

    market.delist(account(3));
    market.list(listed(1, "Draws charts", cents(200))).unwrap();
    market.commit().unwrap();
    assert!(names(&market, &inquiry("parser"), Order::Match).is_empty());
    assert!(market.search(&inquiry("charts"), Order::Match, 1).unwrap()[0].forecast.success > 0.8);
}

#[test]
fn in_a_crowd_the_best_record_is_found_and_a_seed_repeats_its_choice() {
    let market = |numbers: &mut dyn Iterator<Item = u64>| {
        let mut market = Market::default();
        numbers.for_each(|number| market.list(listed(number, "Mends", cents(200 + number / 10))).unwrap());
        market.commit().unwrap();
        market
    };
    let (mut forward, backward) = (market(&mut (0..300)), market(&mut (0..300).rev()));
    let choices =
        |market: &Market| (0..10).map(|seed| routed(market, &inquiry(""), &[], seed)).collect::<Vec<_>>();
    assert_eq!(choices(&forward), choices(&backward));
    assert!(choices(&forward).into_iter().collect::<BTreeSet<_>>().len() > 1);
    forward.score((0..30).map(|number| scored(number, 250, true)));
    assert_eq!(names(&forward, &inquiry("mend"), Order::Value)[0], "Agent 250");
}
