//! The faucet tier's limits are exact under concurrent requests, and outlive the node.

use std::sync::atomic::Ordering::SeqCst;

use futures_util::future::join_all;
use holdback_api::{FaucetLimits, Tier};
use holdback_client::{Client, Error, Offer, Wallet};
use holdback_node::Settings;
use holdback_protocol::money::Amount;

use crate::support::{self, PRICE};
use crate::world::World;

/// 2100-01-01 12:00 UTC.
const NOON: u64 = 4_102_488_000;
const DAY: u64 = 86_400;

fn limits(settings: &mut Settings) {
    let [grant, account_daily, account_total, address_daily, node_daily] =
        [10, 20, 30, 50, 70].map(Amount::from_units);
    settings.policy.faucet = FaucetLimits {
        grant,
        account_daily,
        account_total,
        address_daily,
        node_daily,
        price_max: PRICE,
        open_jobs_max: 3,
    };
}

/// How many were not refused. Each refusal must have this code and these words.
fn granted<T>(answers: Vec<Result<T, Error>>, code: &str, words: &str) -> usize {
    let refusals: Vec<&Error> = answers.iter().filter_map(|answer| answer.as_ref().err()).collect();
    for refusal in &refusals {
        assert!(refusal.code() == code && format!("{refusal:?}").contains(words), "{refusal:?}");
    }
    answers.len() - refusals.len()
}

async fn ask(callers: impl IntoIterator<Item = Client>) -> Vec<Result<holdback_api::Errand, Error>> {
    join_all(callers.into_iter().map(async |caller| caller.faucet().await)).await
}

#[tokio::test]
async fn credits_stop_at_each_limit_and_come_back_the_next_day() {
    let mut world = World::new(1).await;
    assert_eq!(
        (world.buyer.node().tier, world.buyer.node().faucet.unwrap().grant),
        (Tier::Faucet, Amount::ZERO)
    );
    assert_eq!(world.buyer.faucet().await.unwrap_err().code(), "no_faucet");

    // A node whose key deployed the token.
    world.stage.stop();
    (world.stage.data, world.stage.adjust) = (tempfile::tempdir().unwrap(), limits);
    world.stage.ground.verifier = world.deployer.clone();
    world.stage.frozen_at.store(NOON, SeqCst);
    world.stage.start(false);
    let one = Client::connect(world.buyer.url(), Wallet::random()).await.unwrap();
    let strangers = || (0..6).map(|_| one.with_signer(Wallet::random())).collect::<Vec<_>>();
    assert_eq!(
        granted(ask(vec![one.clone(); 6]).await, "faucet_limit", "Come back at 2100-01-02T00:00:00Z"),
        2
    );
    world.stage.restart();
    world.travel_to(NOON + 2 * DAY);
    world.let_the_node_look().await;
    assert_eq!(granted(ask([one.clone()]).await, "faucet_limit", "one account"), 0);
    assert_eq!(granted(ask(strangers()).await, "faucet_limit", "one network address"), 3);

    world.stage.adjust = |settings| {
        limits(settings);
        settings.policy.faucet.address_daily = Amount::from_units(1000);
    };
    world.stage.restart();
    assert_eq!(granted(ask(strangers()).await, "faucet_limit", "all callers"), 2);

    world.stage.frozen_at.store(NOON + DAY, SeqCst);
    assert_eq!(granted(ask(vec![one.clone(); 4]).await, "faucet_spent", "in all"), 1);
    assert_eq!(world.balance(one.address()).await, 30);
}

#[tokio::test]
async fn price_and_open_jobs_are_capped_in_the_faucet_tier_alone() {
    let mut world = World::adjusted(1, limits).await;
    let dear = Offer { price: Amount::from_units(PRICE.units() + 1), ..support::offer() };
    let dear = support::hiring(&world.buyer, &world.provider, &world.task, dear).await;
    assert_eq!(world.buyer.post(&dear).await.unwrap_err().code(), "faucet_price");

    let postings = join_all((0..8).map(|_| world.open_posting())).await;
    let posted = join_all(postings.iter().map(|posting| world.buyer.post(posting))).await;
    let (first, job) =
        posted.iter().enumerate().find_map(|(at, job)| Some((at, job.as_ref().ok()?.clone()))).unwrap();
    assert_eq!(granted(posted, "faucet_jobs", "3 jobs open"), 3);
    world.stage.restart();
    assert_eq!(world.buyer.post(&postings[first]).await.unwrap().id, job.id);
    world.buyer.cancel(&job).await.unwrap();
    let postings = join_all((0..3).map(|_| world.open_posting())).await;
    let posted = join_all(postings.iter().map(|posting| world.buyer.post(posting))).await;
    assert_eq!(granted(posted, "faucet_jobs", "The first is due at"), 1);

    world.stage.adjust = |settings| {
        limits(settings);
        settings.tier = Some(Tier::Money);
    };
    world.stage.restart();
    world.buyer.post(&dear).await.unwrap();
}
