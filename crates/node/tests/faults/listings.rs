//! Who gets listed, and whom the router chooses at whose expense.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use holdback_api::{Manifest, RouteRequest};
use holdback_client::{Instruction, Offer};
use holdback_protocol::escrow::{State, Terms};
use holdback_protocol::money::Amount;
use serde_json::json;

use crate::bazaar::{Bazaar, problems};
use crate::court::STAKE;
use crate::support::{self, FEE, PRICE, attempt};

#[tokio::test]
async fn a_provider_is_found_only_with_stake_and_a_passed_trial() {
    let mut bazaar = Bazaar::new().await;
    let newcomer = bazaar.newcomer();
    let manifest = bazaar.manifest(&newcomer, PRICE);
    assert_eq!(bazaar.stranger.list(manifest.clone()).await.unwrap_err().code(), "wrong_party");
    assert_eq!(problems(&newcomer.list(manifest.clone()).await.unwrap()), ["stake_short", "trial_missing"]);
    assert_eq!(newcomer.trial().await.unwrap_err().code(), "stake_short");
    bazaar.stake(&newcomer, STAKE).await;
    assert_eq!(newcomer.trial().await.unwrap_err().code(), "no_trial", "the node has no money");
    bazaar.enrich(bazaar.verifier.address()).await;

    let mut trial = newcomer.accept(&newcomer.trial().await.unwrap(), None).await.unwrap();
    assert_eq!((newcomer.trial().await.unwrap().id, trial.terms.deposit().units()), (trial.id, 1));
    for work in ["fail 1", "fail 2", "fail 3"] {
        trial = attempt(&newcomer, &trial, work).await.0;
    }
    assert_eq!(
        (trial.state, problems(&newcomer.check_in().await.unwrap())),
        (State::Refunded, vec!["trial_missing"])
    );
    assert!(bazaar.found().await.is_empty());
    bazaar.activate(&newcomer, manifest.clone()).await;
    bazaar.stage.restart();
    assert_eq!(bazaar.found().await, [newcomer.address()]);

    newcomer.withdraw_listing().await.unwrap();
    assert!(bazaar.found().await.is_empty());
    assert_eq!(newcomer.list(manifest.clone()).await.unwrap_err().code(), "manifest_stale");
    assert!(newcomer.list(Manifest { issued_at: manifest.issued_at + 1, ..manifest }).await.unwrap().active);

    newcomer
        .instruct(Instruction::Unstake { arbiter: bazaar.panel.address(), amount: Amount::from_units(1) })
        .await
        .unwrap();
    assert_eq!(bazaar.buyer.route(&request(&bazaar)).await.unwrap_err().code(), "no_provider");
    assert_eq!(problems(&newcomer.check_in().await.unwrap()), ["stake_short"]);
    assert!(bazaar.found().await.is_empty());
}

#[tokio::test]
async fn owners_and_addresses_have_caps_and_each_listing_needs_stake_of_its_own() {
    let bazaar = Bazaar::new().await;
    let (owner, keys) = (&bazaar.provider, [(); 3].map(|()| bazaar.newcomer()));
    let owned = |key| Manifest { owner: owner.address(), ..bazaar.manifest(key, PRICE) };
    assert_eq!(keys[0].list(owned(&keys[0])).await.unwrap_err().code(), "manifest_invalid");
    for key in &keys {
        owner.instruct(Instruction::Enrol { provider: key.address(), enrolled: true }).await.unwrap();
    }
    assert_eq!(problems(&keys[0].list(owned(&keys[0])).await.unwrap()), ["trial_missing"]);
    let (second, third) = tokio::join!(keys[1].list(owned(&keys[1])), keys[2].list(owned(&keys[2])));
    let (listed, refused) = if second.is_ok() { (second, third) } else { (third, second) };
    assert_eq!(listed.unwrap().stake_needed.units(), 2 * STAKE.units());
    assert!(refused.unwrap_err().to_string().starts_with("One owner may list 2"));

    bazaar.stranger.list(bazaar.manifest(&bazaar.stranger, PRICE)).await.unwrap();
    let fourth = async || bazaar.buyer.list(bazaar.manifest(&bazaar.buyer, PRICE)).await;
    assert!(fourth().await.unwrap_err().to_string().starts_with("One network address may list 3"));
    keys[0].withdraw_listing().await.unwrap();
    fourth().await.unwrap();

    // The place of a key that its owner has dismissed is free again, and needs no stake.
    for key in &keys[1..] {
        owner.instruct(Instruction::Enrol { provider: key.address(), enrolled: false }).await.unwrap();
    }
    assert_eq!(owner.list(bazaar.manifest(owner, PRICE)).await.unwrap().stake_needed, STAKE);
}

#[tokio::test]
async fn a_domain_that_names_the_provider_lowers_its_stake() {
    let bazaar = Bazaar::new().await;
    let (provider, listener) = (&bazaar.provider, TcpListener::bind("127.0.0.1:0").unwrap());
    let host = format!("localhost:{}", listener.local_addr().unwrap().port());
    let did = format!("did:web:{}", host.replace(':', "%3A"));
    let document = |path: &str, account| {
        let method = json!({"blockchainAccountId": format!("eip155:31337:{account:#x}")});
        json!({"id": format!("{did}{path}"), "verificationMethod": [method]}).to_string()
    };
    let pages = [
        ("/.well-known/did.json", document("", provider.address())),
        ("/team/did.json", document(":team", provider.address())),
        ("/copied/did.json", document(":team", provider.address())),
        ("/other/did.json", document(":other", bazaar.stranger.address())),
        ("/huge/did.json", document(":huge", provider.address()) + &" ".repeat(300_000)),
    ];
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<_> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|it| !it.is_empty())
                .collect();
            let _ = match pages.iter().find(|(path, _)| head[0].split(' ').nth(1) == Some(path)) {
                Some((_, body)) => {
                    write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len())
                }
                None => write!(
                    stream,
                    "HTTP/1.1 302 Found\r\nLocation: /team/did.json\r\nContent-Length: 0\r\n\r\n"
                ),
            };
        }
    });
    let start = provider.now();
    let cases = [
        (":copied", "another `id`"),
        (":team", ""),
        (":other", "names neither"),
        (":huge", "larger"),
        (":moved", "fetched"),
    ];
    let cases =
        cases.map(|(path, problem)| (format!("{did}{path}"), problem)).into_iter().chain([(host, "")]);
    for (issued_at, (domain, problem)) in (start..).zip(cases) {
        let listed = provider
            .list(Manifest { issued_at, domain: Some(domain), ..bazaar.manifest(provider, PRICE) })
            .await
            .unwrap();
        let needed = if problem.is_empty() { 2_000_000 } else { STAKE.units() };
        assert_eq!(
            (listed.domain_verified, listed.stake_needed.units()),
            (problem.is_empty(), needed),
            "{listed:?}"
        );
        assert!(listed.problems[0].message.contains(problem), "{listed:?}");
    }
}

fn request(bazaar: &Bazaar) -> RouteRequest {
    let (task, budget) = (bazaar.task.id, Amount::from_units(5_000_000));
    RouteRequest { task, budget, attempts: 1, explore: true, one_chance: false, exclude: Vec::new() }
}

#[tokio::test]
async fn a_hire_that_explores_pays_no_fee_until_the_subsidy_is_spent() {
    let bazaar = Bazaar::new().await;
    bazaar.activate(&bazaar.provider, bazaar.manifest(&bazaar.provider, PRICE)).await;
    for job in 0..12 {
        bazaar.done(if job % 2 == 0 { "pass" } else { "fail" }).await;
    }
    bazaar.record_is(7, 6).await;
    let rival = bazaar.rival(Amount::from_units(PRICE.units() * 21 / 20)).await;
    let (buyer, offer) = (&bazaar.buyer, Offer { attempts: 1, ..support::offer() });
    let calm = buyer.route(&RouteRequest { explore: false, ..request(&bazaar) }).await.unwrap();
    assert_eq!(
        (calm.drawn, calm.chosen.provider, calm.fee.units(), calm.considered),
        (false, calm.leader, FEE, 2)
    );
    let poor = RouteRequest { budget: Amount::from_units(PRICE.units() + FEE - 1), ..request(&bazaar) };
    assert_eq!(buyer.route(&poor).await.unwrap_err().code(), "no_provider");

    let mut exploring = Vec::new();
    for _ in 0..200 {
        exploring.extend(
            Some(buyer.route(&request(&bazaar)).await.unwrap()).filter(|it| it.chosen.provider != it.leader),
        );
        if exploring.len() == 3 {
            break;
        }
    }
    let terms: Vec<_> =
        exploring.iter().map(|route| buyer.routed_terms(&bazaar.task, &offer, route).unwrap()).collect();
    assert_eq!(buyer.recorded_route(exploring[0].id).await.unwrap().seed, exploring[0].seed);
    assert_eq!(rival.recorded_route(exploring[0].id).await.unwrap_err().code(), "not_found");
    let post = async |terms: Terms| buyer.post(&buyer.posting(bazaar.task.id, terms).await.unwrap()).await;
    let refusal = async |terms| post(terms).await.unwrap_err().code().to_owned();
    let first = || terms[0].clone();
    for changed in [
        Terms { salt: calm.id, ..first() },
        Terms { provider: bazaar.stranger.address(), ..first() },
        Terms { attempts: 2, ..first() },
    ] {
        assert_eq!(refusal(changed).await, "terms_invalid");
    }
    let before = bazaar.debited().await;
    let job = post(first()).await.unwrap();
    assert_eq!((post(first()).await.unwrap().id, bazaar.debited().await - before), (job.id, job.terms.price));
    assert_eq!(refusal(Terms { deadline: job.terms.deadline + 1, ..first() }).await, "terms_invalid");

    // One buyer's share of the subsidy is two fees.
    post(terms[1].clone()).await.unwrap();
    assert_eq!(refusal(terms[2].clone()).await, "subsidy_spent");
    assert!(!buyer.route(&request(&bazaar)).await.unwrap().drawn);
    buyer.cancel(&job).await.unwrap();
    let drawn = async || buyer.route(&request(&bazaar)).await.unwrap().drawn.then_some(());
    support::until("the unused fee to come back", drawn).await;
}
