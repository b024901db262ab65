//! Many jobs at once, while nodes die and writes fail at seeded points.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use alloy::providers::{Provider, ProviderBuilder};
use alloy::signers::local::PrivateKeySigner;
use futures_util::future::join_all;
use holdback_client::{Client, Wallet};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::lives::{self, Cast};
use crate::services::Postgres;
use crate::support::audit::{Books, ended_once, logged_once};
use crate::support::ground::{Ground, PURSE};
use crate::support::pin;
use crate::support::process::{Fate, Plan, Supervisor, listen};

const BUYERS: usize = 6;
const FAUCET: u128 = 100_000_000;
/// The node leaves a claim to expire after these fail, which would only make the test wait.
const SLOW_TO_RECOVER: [&str; 5] = ["claim", "hold", "verdict", "task", "spec"];

struct Weather {
    random: StdRng,
    is_calm: bool,
    deaths: Vec<String>,
    failures: usize,
}

impl Weather {
    fn new(seed: u64) -> Arc<Mutex<Self>> {
        Arc::new(Mutex::new(Self {
            random: StdRng::seed_from_u64(seed),
            is_calm: true,
            deaths: Vec::new(),
            failures: 0,
        }))
    }

    fn judge(weather: &Arc<Mutex<Self>>) -> impl FnMut(&str) -> Fate + Send + use<> {
        let weather = weather.clone();
        move |point| {
            let mut weather = weather.lock().unwrap();
            let may_fail = !["release", "identity", "base"]
                .iter()
                .chain(&SLOW_TO_RECOVER)
                .any(|kind| point.ends_with(kind));
            match weather.random.gen_range(0..100) {
                _ if weather.is_calm => Fate::Live,
                0 => {
                    weather.deaths.push(point.to_owned());
                    Fate::Die
                }
                1 if may_fail => {
                    weather.failures += 1;
                    Fate::Fail
                }
                _ => Fate::Live,
            }
        }
    }
}

/// Each buyer starts with `purse`, and runs through every life that needs no clock.
async fn weather_it(
    name: &str,
    url: &str,
    weather: &Mutex<Weather>,
    chain: &(impl Provider + Clone),
    purse: u128,
    enrich: impl AsyncFn(&Client),
) -> Books {
    let first = Client::connect(url, Wallet::random()).await.unwrap();
    weather.lock().unwrap().is_calm = false;
    let buyers = (0..BUYERS).map(async |number| {
        let (buyer, provider) = (first.with_signer(Wallet::random()), first.with_signer(Wallet::random()));
        enrich(&buyer).await;
        let (cast, mut jobs) = (Cast { task: pin(&buyer).await, buyer, provider }, Vec::new());
        for life in lives::ALL[..6].iter().cycle().skip(number).take(6) {
            jobs.push((*life, life.run(&cast, None).await));
        }
        (cast, jobs)
    });
    let buyers = join_all(buyers).await;
    weather.lock().unwrap().is_calm = true;

    let jobs = buyers.iter().flat_map(|(cast, jobs)| jobs.iter().map(|(_, id)| (&cast.buyer, *id)));
    logged_once(&first, jobs).await;
    let mut all = Books::default();
    for (Cast { buyer, provider, .. }, jobs) in buyers {
        let mut own = Books::default();
        for (life, id) in jobs {
            let payouts = ended_once(chain, &buyer, id, life.end()).await;
            let steps: Vec<_> = buyer.job(id).await.unwrap().steps.iter().map(|step| step.kind).collect();
            assert_eq!(steps, life.steps());
            own.add(payouts);
            all.add(payouts);
        }
        assert_eq!(buyer.account(buyer.address()).await.unwrap().wallet.units(), purse - own.spent());
        assert_eq!(buyer.account(provider.address()).await.unwrap().wallet.units(), own.provider);
    }
    let Weather { deaths, failures, .. } = &*weather.lock().unwrap();
    let points = deaths.iter().collect::<BTreeSet<_>>().len();
    println!(
        "{name}: {} jobs, {} deaths at {points} kinds of point, {failures} failed writes",
        BUYERS * 6,
        deaths.len()
    );
    assert!(deaths.len() >= 10 && *failures >= 10);
    all
}

/// The chain dies with the node here, and a faucet's mint would count twice if it were sent twice.
pub async fn on_the_embedded_chain(seed: u64) {
    let (data, (listener, url), weather) = (tempfile::tempdir().unwrap(), listen(), Weather::new(seed));
    let plan = Plan {
        data: data.path().into(),
        key: PrivateKeySigner::random().to_bytes(),
        is_tapped: true,
        ..Plan::default()
    };
    let _node = Supervisor::start(plan, &listener, Weather::judge(&weather));
    let chain = ProviderBuilder::new().connect_http(format!("{url}/rpc").parse().unwrap());
    let faucet = async |buyer: &Client| drop(buyer.faucet().await.unwrap());
    let books = weather_it("embedded chain", &url, &weather, &chain, FAUCET, faucet).await;

    let client = Client::connect(&url, Wallet::random()).await.unwrap();
    let held = client.account(client.deployment().escrow).await.unwrap().wallet.units();
    assert_eq!(held, books.spent() - books.provider, "the escrow holds the fees and nothing else");
}

/// Both accept from one socket, so each step of a job may fall to either.
pub async fn with_two_nodes_on_postgres(seed: u64) {
    let (ground, postgres, (listener, url)) = (Ground::new(1).await, Postgres::start(), listen());
    let (data, weather) = (tempfile::tempdir().unwrap(), Weather::new(seed + 1));
    std::fs::create_dir(data.path().join("blobs")).unwrap();
    let _nodes = ["one", "other"].map(|name| {
        let folder = data.path().join(name);
        std::fs::create_dir(&folder).unwrap();
        std::os::unix::fs::symlink("../blobs", folder.join("blobs")).unwrap();
        let (key, remote) = (ground.verifier.to_bytes(), Some((ground.proxy.url(), ground.deployed.clone())));
        let plan = Plan { data: folder, key, remote, database: Some(postgres.url()), is_tapped: true };
        Supervisor::start(plan, &listener, Weather::judge(&weather))
    });
    let minting = tokio::sync::Mutex::new(());
    let mint = async |buyer: &Client| {
        let _alone = minting.lock().await;
        ground.enrich(buyer.address()).await;
    };
    let books = weather_it("two nodes on PostgreSQL", &url, &weather, &ground.direct, PURSE, mint).await;
    books.close(&ground.direct, &ground.deployed.deployment, ground.verifier.address()).await;
}
