//! Runs one life undisturbed to learn its writes and sends, then once more for each side of each, killing the node there.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use holdback_api::EventKind;
use holdback_client::{Client, Wallet};

use crate::lives::{Cast, Life};
use crate::support::audit::{Books, ended_once, events};
use crate::support::ground::{Ground, PURSE};
use crate::support::pin;
use crate::support::process::{Fate, Plan, Supervisor, listen};
use crate::support::proxy::{Fault, SEND};

/// Writes that every request or every second brings. The storms kill at these.
const ROUTINE: [&str; 7] = ["nonce", "reserve", "reply", "lease", "release", "log", "score"];
/// Writes that the clock brings, or that may be left over from the job before.
const OCCASIONAL: [&str; 3] = ["tend", "claim", "hold"];

/// A kind of point, such as `Before relay`, and which one of that kind in the job's life.
type Point = (String, usize);

#[derive(Default)]
struct Fuse {
    passed: BTreeMap<String, usize>,
    /// None once it has blown.
    set_for: Option<Point>,
}

impl Fuse {
    fn blows(&mut self, kind: &str) -> bool {
        let count = self.passed.entry(kind.to_owned()).or_default();
        *count += 1;
        self.set_for.take_if(|point| *point == (kind.to_owned(), *count)).is_some()
    }

    fn points(&self) -> Vec<Point> {
        let of_the_job = self.passed.iter().filter(|(kind, _)| !is_among(kind, &ROUTINE));
        of_the_job.flat_map(|(kind, count)| (1..=*count).map(|number| (kind.clone(), number))).collect()
    }
}

fn is_among(kind: &str, writes: &[&str]) -> bool {
    kind.split_once(' ').is_some_and(|(_, write)| writes.iter().any(|start| write.starts_with(start)))
}

/// Returns the number of jobs during which the node was killed.
pub async fn kill_at_each(life: Life) -> usize {
    let (ground, data, (listener, url)) = (Ground::new(1).await, tempfile::tempdir().unwrap(), listen());
    let (fuse, remote) =
        (Arc::new(Mutex::new(Fuse::default())), Some((ground.proxy.url(), ground.deployed.clone())));
    let plan = Plan {
        data: data.path().into(),
        key: ground.verifier.to_bytes(),
        remote,
        is_tapped: true,
        database: None,
    };
    let (at_writes, at_sends) = (fuse.clone(), fuse.clone());
    let judge =
        move |point: &str| if at_writes.lock().unwrap().blows(point) { Fate::Die } else { Fate::Live };
    let node = Supervisor::start(plan, &listener, judge);
    let switch = node.switch.clone();
    ground.proxy.script(move |method, _| {
        let blows = |point| method == SEND && at_sends.lock().unwrap().blows(point);
        let fault = if blows("Before send") {
            Fault::Down
        } else {
            blows("After send").then_some(Fault::DropAnswer)?
        };
        switch.kill();
        Some(fault)
    });

    let (wallets, mut books) = ([Wallet::random(), Wallet::random()], Books::default());
    ground.enrich(wallets[0].address()).await;
    let (mut points, mut reached) = (vec![None], Vec::new());
    while let Some(point) = points.pop() {
        // Connecting again reads the clock, which some lives move.
        let buyer = Client::connect(&url, wallets[0].clone()).await.unwrap();
        let cast = Cast { provider: buyer.with_signer(wallets[1].clone()), task: pin(&buyer).await, buyer };
        *fuse.lock().unwrap() = Fuse { passed: BTreeMap::new(), set_for: point.clone() };
        let id = life.run(&cast, Some(&ground)).await;
        let spent = std::mem::take(&mut *fuse.lock().unwrap());
        match &point {
            None => points.extend(spent.points().into_iter().map(Some)),
            // How many rounds each duty takes varies, so a later one may not come. The first must.
            Some((kind, number)) if spent.set_for.is_some() => {
                assert!(*number > 1 || is_among(kind, &OCCASIONAL), "{life:?} missed {point:?}");
            }
            Some(point) => reached.push(point.0.clone()),
        }

        books.add(ended_once(&ground.direct, &cast.buyer, id, life.end()).await);
        let mut heard = events(&cast.buyer, id).await;
        heard.retain(|kind| !matches!(kind, EventKind::Posted | EventKind::Submitted));
        assert_eq!(heard, life.steps(), "{life:?} at {point:?}");
        assert_eq!(
            ground.balance(cast.buyer.address()).await,
            PURSE - books.spent(),
            "{life:?} at {point:?}"
        );
        assert_eq!(ground.balance(cast.provider.address()).await, books.provider, "{life:?} at {point:?}");
    }
    books.close(&ground.direct, &ground.deployed.deployment, ground.verifier.address()).await;

    let kinds: BTreeSet<&str> = reached.iter().filter_map(|kind| kind.split(' ').nth(1)).collect();
    println!("{life:?}: killed at {} points, of the kinds {kinds:?}", reached.len());
    assert!(kinds.is_superset(&["posting", "post", "relay", "send", "index"].into()));
    reached.len()
}
