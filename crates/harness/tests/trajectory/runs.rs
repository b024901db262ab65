//! Seeded runs.

use std::path::Path;

use alloy_primitives::B256;
use holdback_harness::Trail;
use holdback_protocol::digest::Digest;
use holdback_protocol::evidence::{Ending, EntryKind};
use holdback_protocol::money::Amount;
use holdback_protocol::receipt::{IssuerKey, SigningKey};
use holdback_protocol::trajectory::*;
use holdback_protocol::verdict::{Decision, ReasonCode};
use rand::Rng;
use rand::rngs::StdRng;

pub fn recorder() -> SigningKey {
    SigningKey::from_bytes(&[7; 32])
}

pub fn opening() -> Opening {
    let rates = |input: &str, output: &str| {
        let (input, output) = (input.parse().unwrap(), output.parse().unwrap());
        let (cached_input, cache_write, cache_write_long) = (input, input, input);
        Rates {
            input,
            cached_input,
            cache_write,
            cache_write_long,
            output,
            reasoning: output,
            long_context: None,
        }
    };
    let prices = PriceTable {
        version: PRICES_VERSION,
        models: [("small".into(), rates("0.25", "2"))].into(),
        unknown: rates("30", "180"),
        ether: "3000".parse().unwrap(),
        limits: [].into(),
    };
    Opening { task: Digest::of(b"task"), job: None, prices, budget: None, time: 1_800_000_000 }
}

pub fn closing() -> Closing {
    Closing {
        stop: Stop::Ended(Ending::Exited(0)),
        submission: Digest::of(b"patch"),
        evidence: Some(Digest::of(b"evidence")),
        verdict: Some((Decision::Pass, ReasonCode::TestsPassed)),
        runtime: Digest::of(b"runtime"),
        recorder: IssuerKey::of(&recorder()),
    }
}

/// Every part has `private` in it.
pub fn any_deed(random: &mut StdRng) -> (Deed, Parts) {
    let usage =
        Usage { input: random.gen_range(1..9000), output: random.gen_range(1..900), ..Usage::default() };
    let (deed, parts): (_, &[Part]) = match random.gen_range(0..5) {
        0 | 1 => {
            let (model, priced_as) = ("small".into(), random.gen_bool(0.9).then(|| "small".into()));
            let deed =
                Deed::Model { api: Api::OpenaiChat, model, priced_as, status: 200, usage, estimated: false };
            (deed, &[Part::Request, Part::Response])
        }
        2 => {
            let wei = Amount::from_units(random.gen_range(1..1 << 50));
            (Deed::Gas { transaction: B256::new(random.r#gen()), wei, estimated: false }, &[Part::Request])
        }
        3 => (
            Deed::Command { id: 0, parent: None, started_ms: 0, ending: Some(Ending::Exited(1)) },
            &[Part::Command],
        ),
        _ => (Deed::File { now: Some(EntryKind::File) }, &[Part::Path]),
    };
    (
        deed,
        parts
            .iter()
            .map(|part| (*part, format!("private {}", random.gen_range(0..3)).into_bytes()))
            .collect(),
    )
}

pub fn record(
    folder: &Path,
    conditions: &[Condition],
    deeds: impl IntoIterator<Item = (Deed, Parts)>,
) -> (TrajectoryKey, Extract) {
    let trail = Trail::create(folder, opening(), conditions).unwrap();
    for (deed, parts) in deeds {
        trail.record(deed, parts).unwrap();
    }
    let summary = trail.end(closing()).unwrap();
    (trail.key().clone(), trail.seal(summary, &recorder(), Attestation::Software).unwrap())
}
