//! Changed bodies are caught. The tamperer holds the body's key, so encryption is no help.

use std::fs;

use holdback_harness::{Body, ReadError, files, read_body};
use holdback_protocol::log::{Subtrees, leaf_hash};
use holdback_protocol::trajectory::*;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tempfile::TempDir;

use crate::runs::{any_deed, closing, opening, record, recorder};

type Steps = Vec<(Step, Parts)>;

const SEEDS: u64 = 30;

#[derive(Clone)]
struct Run {
    key: TrajectoryKey,
    steps: Steps,
    seal: Seal,
}

impl Run {
    fn of(key: TrajectoryKey, deeds: Vec<(Deed, Parts)>) -> Self {
        let (mut chain, first) = Chain::start(key.clone(), opening(), &[]);
        let mut records = vec![first];
        records.extend(deeds.into_iter().map(|(deed, parts)| chain.add(0, deed, parts).unwrap()));
        let (last, summary) = chain.end(0, closing()).unwrap();
        let steps = records.into_iter().chain([last]).map(|record| match record {
            Record::Step { step, parts } => (*step, parts),
            Record::Seal(_) => unreachable!(),
        });
        Self { key, steps: steps.collect(), seal: summary.seal(&recorder(), Attestation::Software) }
    }

    fn seeded(random: &mut StdRng) -> Self {
        let deeds = (0..random.gen_range(2..24)).map(|_| any_deed(random)).collect();
        Self::of(TrajectoryKey::from_bytes(random.r#gen()), deeds)
    }

    fn read(&self) -> Result<Body, ReadError> {
        let steps =
            self.steps.iter().cloned().map(|(step, parts)| Record::Step { step: Box::new(step), parts });
        let records = steps.chain([Record::Seal(Box::new(self.seal.clone()))]).zip(0..);
        let frames = records.flat_map(|(record, place)| record.encrypt(&self.key, place));
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, BODY_HEADER.iter().copied().chain(frames).collect::<Vec<_>>()).unwrap();
        read_body(file.path(), &self.key, &[], |_, _| false)
    }

    fn is_caught(&self) -> bool {
        matches!(self.read(), Err(ReadError::Flaw(_) | ReadError::OtherFile))
    }

    /// Mends the totals, the chain and the root around the steps as they now are, and signs again.
    fn signed_anew(mut self) -> Self {
        let (mut tree, mut previous, mut spent) = (Subtrees::default(), Default::default(), Usd::ZERO);
        for ((step, _), index) in self.steps.iter_mut().zip(0..) {
            spent = spent + step.cost;
            (step.previous, step.totals.usd) = (previous, spent);
            previous = leaf_hash(&step.entry());
            tree.push(index, &step.entry());
        }
        let (steps, totals) = (self.steps.len() as u64, self.steps.last().unwrap().0.totals);
        let summary = Summary { steps, root: tree.head(steps).unwrap().root, totals, ..self.seal.summary };
        Self { seal: summary.seal(&recorder(), Attestation::Software), ..self }
    }
}

/// Each way to change the step at `at`.
fn tampered(run: &Run, at: usize, random: &mut StdRng) -> Vec<(&'static str, Run)> {
    let other = (at + random.gen_range(1..run.steps.len())) % run.steps.len();
    let stranger = Run::seeded(random).steps;
    let changed = |name, change: &dyn Fn(&mut Steps)| {
        let mut run = run.clone();
        change(&mut run.steps);
        (name, run)
    };
    let repriced = match run.steps[at].0.cost.picos() {
        0 => Usd::from_picos(1),
        picos => Usd::from_picos(random.gen_range(0..picos)),
    };
    vec![
        changed("dropped", &|steps| drop(steps.remove(at))),
        changed("repeated", &|steps| steps.insert(at, steps[at].clone())),
        changed("swapped with another", &|steps| steps.swap(at, other)),
        changed("moved", &|steps| {
            let step = steps.remove(at);
            steps.insert(other, step);
        }),
        changed("swapped for another run's", &|steps| {
            steps[at] = stranger[at.min(stranger.len() - 1)].clone()
        }),
        changed("re-priced", &|steps| steps[at].0.cost = repriced),
        changed("given other parts", &|steps| steps[at].1.entry(Part::Response).or_default().push(b'!')),
    ]
}

#[test]
fn dropping_swapping_reordering_or_repricing_any_step_is_caught_even_if_signed_anew() {
    for seed in 0..SEEDS {
        let random = &mut StdRng::seed_from_u64(seed);
        let run = Run::seeded(random);
        assert!(run.clone().signed_anew().read().unwrap().extract.is_some(), "seed {seed}");
        let last = run.steps.len() - 1;
        for at in [0, random.gen_range(1..last), last] {
            for (how, changed) in tampered(&run, at, random) {
                assert!(changed.is_caught(), "seed {seed}: step {at} {how}");
                assert!(changed.signed_anew().is_caught(), "seed {seed}: step {at} {how}, and signed anew");
            }
        }
    }
}

/// Such a body is sound in itself, so only the seal that was committed to can tell.
#[test]
fn a_body_that_was_recorded_again_with_other_deeds_does_not_match_its_seal() {
    for seed in 0..SEEDS {
        let random = &mut StdRng::seed_from_u64(seed);
        let run = Run::seeded(random);
        let deeds: Vec<_> = run.steps[1..run.steps.len() - 1]
            .iter()
            .map(|(step, parts)| (step.deed.clone(), parts.clone()))
            .collect();
        let (mut dropped, mut reversed, mut cheaper) = (deeds.clone(), deeds.clone(), deeds.clone());
        dropped.remove(random.gen_range(0..deeds.len()));
        reversed.reverse();
        for (deed, _) in &mut cheaper {
            if let Deed::Model { usage, .. } = deed {
                usage.output -= 1;
            }
        }
        for other in [dropped, reversed, cheaper].into_iter().filter(|other| *other != deeds) {
            let again = Run::of(run.key.clone(), other);
            assert!(again.read().is_ok(), "seed {seed}");
            assert!(Run { seal: run.seal.clone(), ..again }.is_caught(), "seed {seed}");
        }
    }
}

#[test]
fn wherever_a_body_is_cut_what_is_left_is_a_valid_prefix_and_never_a_whole_run() {
    let (folder, random) = (TempDir::new().unwrap(), &mut StdRng::seed_from_u64(1));
    let (key, extract) = record(folder.path(), &[], (0..6).map(|_| any_deed(random)));
    let (whole, cut) = (fs::read(folder.path().join(files::BODY)).unwrap(), folder.path().join("cut"));
    let mut prefixes = Vec::new();
    for length in (0..whole.len()).step_by(23).chain([whole.len() - 1]) {
        fs::write(&cut, &whole[..length]).unwrap();
        match read_body(&cut, &key, &[], |_, _| false) {
            Ok(Body { steps, extract: None, .. }) => prefixes.push(steps),
            Err(ReadError::OtherFile) if prefixes.is_empty() => {}
            other => panic!("cut at {length}: {:?}", other.map(|body| body.steps)),
        }
    }
    prefixes.dedup();
    assert_eq!(prefixes, (1..=extract.seal.summary.steps).collect::<Vec<_>>());
}

#[test]
fn no_changed_byte_and_no_added_one_leaves_a_whole_run() {
    let (folder, random) = (TempDir::new().unwrap(), &mut StdRng::seed_from_u64(2));
    let (key, _) = record(folder.path(), &[], (0..4).map(|_| any_deed(random)));
    let path = folder.path().join(files::BODY);
    let is_whole = |bytes: &[u8]| {
        fs::write(&path, bytes).unwrap();
        read_body(&path, &key, &[], |_, _| false).is_ok_and(|body| body.extract.is_some())
    };
    let whole = fs::read(&path).unwrap();
    assert!(is_whole(&whole) && !is_whole(&[&whole[..], &[0]].concat()));
    for at in (0..32).chain((0..200).map(|_| random.gen_range(0..whole.len()))) {
        let mut bytes = whole.clone();
        bytes[at] ^= 1 << (at % 8);
        assert!(!is_whole(&bytes), "byte {at}");
    }
}
