//! The draw that decides whether a run's summary is audited.

use alloy_primitives::{FixedBytes, fixed_bytes};
use holdback_protocol::digest::Digest;
use holdback_protocol::draw::*;

fn lot(beacon: Beacon, rate_per_million: u32) -> Lot {
    Lot { version: LOT_VERSION, summary: Digest::of(b"summary"), rate_per_million, beacon, delay_seconds: 30 }
}

#[test]
fn a_published_round_of_quicknet_verifies_offline() {
    let signature = fixed_bytes!(
        "b75c69d0b72a5d906e854e808ba7e2accb1542ac355ae486d591aa9d43765482e26cd02df835d3546d23c4b13e0dfc92"
    );
    assert!(Beacon::QUICKNET.signed(&Round { number: 123, signature }));
    assert!(!Beacon::QUICKNET.signed(&Round { number: 124, signature }));
}

#[test]
fn the_deciding_round_is_the_first_after_the_commitment_and_its_delay() {
    let (beacon, lot) = (Beacon::QUICKNET, lot(Beacon::QUICKNET, 0));
    for committed_at in 1_800_000_000..1_800_000_007 {
        let round = lot.round(committed_at);
        assert!(beacon.time_of(round) > committed_at + 30 && beacon.time_of(round - 1) <= committed_at + 30);
    }
}

#[test]
fn only_the_deciding_round_of_the_agreed_beacon_draws() {
    let (local, stranger) = (LocalBeacon::from_seed([1; 32]), LocalBeacon::from_seed([2; 32]));
    let (always, never) = (lot(local.beacon(), MILLION), lot(local.beacon(), 0));
    assert_eq!((always.round(1000), local.round(1031, 1030)), (1031, None));
    let round = local.round(1031, 1031).unwrap();
    assert_eq!((always.is_drawn(1000, &round), never.is_drawn(1000, &round)), (Some(true), Some(false)));
    assert_eq!(never.is_drawn(1001, &round), None);
    assert_eq!(never.is_drawn(1000, &stranger.round(1031, 1031).unwrap()), None);

    let (mut public_key, mut signature) = (FixedBytes::ZERO, FixedBytes::ZERO);
    (public_key[0], signature[0]) = (0xc0, 0xc0);
    assert!(!Beacon { public_key, ..local.beacon() }.signed(&Round { number: 1, signature }));
}

#[test]
fn results_are_drawn_at_the_rate() {
    let local = LocalBeacon::from_seed([1; 32]);
    let (round, lot) = (local.round(5, 5).unwrap(), lot(local.beacon(), 62_500));
    let ticket = |number: u32| Lot { summary: Digest::of(&number.to_be_bytes()), ..lot }.ticket(&round);
    let drawn = (0..8000).filter(|number| ticket(*number) < lot.rate_per_million).count();
    // 500 are expected, with a standard deviation of 22.
    assert!((434..=566).contains(&drawn), "{drawn}");
}
