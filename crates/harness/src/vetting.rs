//! Reads a whole body, and holds what its steps say against what they contain.

use std::collections::BTreeSet;
use std::path::Path;

use holdback_protocol::digest::Digest;
use holdback_protocol::trajectory::{Condition, Deed, Part, Parts, PriceTable, Step, TrajectoryKey};

use crate::{Body, ReadError, read_body};

/// A body whose chain and signature hold, with two findings that even its signer cannot hide.
pub struct Vetted {
    pub body: Body,
    /// A step made the patch that the summary names.
    pub has_the_patch: bool,
    /// The first step whose usage or gas is not what its own request and response give.
    pub mispriced: Option<u64>,
}

pub fn vet_body(path: &Path, key: &TrajectoryKey, conditions: &[Condition]) -> Result<Vetted, ReadError> {
    let (mut prices, mut patches, mut mispriced) = (None::<PriceTable>, BTreeSet::new(), None);
    let visit = |step: &Step, parts: &Parts| {
        let part = |part| parts.get(&part).map_or(&[][..], Vec::as_slice);
        match step.deed {
            Deed::Started { .. } => prices = serde_json::from_slice(part(Part::Prices)).ok(),
            Deed::Stopped { .. } | Deed::Mended => _ = patches.insert(Digest::of(part(Part::Patch))),
            _ if prices.as_ref().is_some_and(|it| holdback_gateway::remeter(&step.deed, parts, it)) => {}
            _ => mispriced = mispriced.or(Some(step.number)),
        }
        false
    };
    let body = read_body(path, key, conditions, visit)?;
    let has_the_patch = body.extract.as_ref().is_some_and(|it| patches.contains(&it.seal.summary.submission));
    Ok(Vetted { body, has_the_patch, mispriced })
}
