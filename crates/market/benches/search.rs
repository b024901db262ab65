//! Search plus routing among 100,000 providers of one category, against reading each one's embedding once.

#[path = "../tests/market/made.rs"]
mod made;

use std::collections::BTreeSet;
use std::hint::black_box;
use std::time::Instant;

use holdback_api::Order;
use holdback_discovery::Embedding;
use holdback_market::{Inquiry, Listed, Market, Routing};
use holdback_trust::routing::{Aim, Exploration};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

const PROVIDERS: u64 = 100_000;
const JOBS: u64 = 500_000;
const QUERIES: u64 = 1000;
const DIMENSIONS: usize = 384;

/// Of 20,000 words, with Zipf's frequencies, so that a query's common ones are in most texts.
fn text(random: &mut StdRng, words: usize) -> String {
    (0..words).map(|_| format!("w{} ", 20_000_f64.powf(random.r#gen()) as u32)).collect()
}

/// All lean one way, as texts on one subject do, so that most are above the least cosine.
fn embedding(random: &mut StdRng) -> Embedding {
    Embedding::of(&(0..DIMENSIONS).map(|_| random.gen_range(-0.6..1.4)).collect::<Vec<_>>())
}

fn milliseconds<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    black_box(work());
    start.elapsed().as_secs_f64() * 1000.0
}

fn main() {
    let (mut random, mut market, mut all) = (StdRng::seed_from_u64(1), Market::default(), Vec::new());
    all.extend((0..PROVIDERS).map(|_| embedding(&mut random)));
    for (number, own) in (0..).zip(&all) {
        let listed = made::listed(number, &text(&mut random, 40), made::cents(random.gen_range(50..500)));
        market.list(Listed { embeddings: vec![own.clone()], ..listed }).unwrap();
    }
    market.commit().unwrap();
    market
        .score((0..JOBS).map(|job| made::scored(job, random.gen_range(0..PROVIDERS), random.gen_bool(0.7))));

    let mut times = [const { Vec::new() }; 4];
    for seed in 0..QUERIES {
        let (query, embedding, exclude) = (text(&mut random, 12), embedding(&mut random), BTreeSet::new());
        let inquiry = Inquiry { embedding: Some(&embedding), ..made::inquiry(&query) };
        let routing =
            Routing { exclude: &exclude, aim: Aim::PerDollar, exploration: Exploration::Hopeful, seed };
        let scan = milliseconds(|| all.iter().map(|other| embedding.cosine(other)).sum::<f32>());
        let search = milliseconds(|| market.search(&inquiry, Order::Match, 10).unwrap());
        let route = milliseconds(|| market.route(&inquiry, &routing).unwrap().unwrap());
        times
            .iter_mut()
            .zip([scan, search, route, search + route])
            .for_each(|(times, time)| times.push(time));
    }
    times.iter_mut().for_each(|times| times.sort_by(f64::total_cmp));
    let names = ["Baseline: every cosine", "Search", "Routing, with its own search", "One of each"];
    println!("{:30} {:>10} {:>8} {:>18}", "", "Median ms", "p99 ms", "p99 over baseline");
    for (name, own) in names.into_iter().zip(&times) {
        let p99 = |times: &[f64]| times[times.len() * 99 / 100];
        println!(
            "{name:30} {:>10.1} {:>8.1} {:>18.1}",
            own[own.len() / 2],
            p99(own),
            p99(own) / p99(&times[0])
        );
    }
}
