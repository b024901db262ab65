//! Kills real node processes with SIGKILL, and checks that every job ends exactly once and that store, chain and receipts
//! agree to the unit. `SEED=N` changes the storms.
//!
//! It has its own `main`, because each node is a copy of this program.

mod every_point;
mod lives;
#[path = "../../../store/tests/services/mod.rs"]
mod services;
mod storms;
#[path = "../support/mod.rs"]
mod support;

use futures_util::{StreamExt, stream};

const EVERY_POINT: &str = "crashes_at_every_point";
const STORM: &str = "crashes_in_a_storm";
/// Ignored, as are all tests that need a server.
const SHARED_STORM: &str = "two_nodes_crash_in_a_storm_with_postgres";

fn main() {
    support::process::serve_if_node();
    let (flags, filters): (Vec<String>, Vec<String>) =
        std::env::args().skip(1).partition(|it| it.starts_with('-'));
    let is_chosen = |name: &&str| filters.is_empty() || filters.iter().any(|filter| name.contains(filter));
    let offered: &[&str] =
        if flags.iter().any(|flag| flag == "--ignored") { &[SHARED_STORM] } else { &[EVERY_POINT, STORM] };
    let chosen: Vec<&str> = offered.iter().copied().filter(is_chosen).collect();
    if chosen.is_empty() {
        return;
    } else if flags.iter().any(|flag| flag == "--list") {
        return chosen.iter().for_each(|name| println!("{name}: test"));
    }
    let all = async {
        if chosen.contains(&EVERY_POINT) {
            let lives = stream::iter(lives::ALL).map(every_point::kill_at_each).buffer_unordered(4);
            let killed: usize = lives.collect::<Vec<_>>().await.iter().sum();
            println!("{killed} jobs, each killed at another point");
            assert!(killed >= 200);
        }
        let seed = std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap());
        println!("seed {seed}");
        if chosen.contains(&STORM) {
            storms::on_the_embedded_chain(seed).await;
        } else if chosen.contains(&SHARED_STORM) {
            storms::with_two_nodes_on_postgres(seed).await;
        }
    };
    let limited = async { tokio::time::timeout(std::time::Duration::from_secs(1200), all).await };
    tokio::runtime::Runtime::new().unwrap().block_on(limited).expect("every job ends");
}
