//! Checks a tree from its top. A part's place is written as in `2.1`: the first part of the second.

use std::collections::BTreeSet;

use alloy_primitives::B256;
use serde_json::Value;

use super::{
    COMPOSITION_BYTES_MAX, Composed, Composer, Composition, LEVELS_MAX, Link, PARTS_MAX, Proven, divide,
    is_composite, root_of,
};
use crate::digest::canonical_json;
use crate::receipt::standalone::require_all;
use crate::receipt::{FaultCode, Refusal, Signature, malformed};

#[derive(Default)]
pub(super) struct Walk {
    seen: BTreeSet<B256>,
    parts: usize,
}

impl Walk {
    pub fn below(job_id: B256) -> Self {
        Self { seen: [job_id].into(), parts: 0 }
    }

    /// `level` counts the compositions above it.
    pub fn link(&mut self, value: &Value, place: &str, level: usize) -> Result<Link, Refusal> {
        let here = |refusal| at(place, refusal);
        let (receipt, composition) = match is_composite(value) {
            true => divide(value).map(|(receipt, composition)| (receipt, Some(composition))).map_err(here)?,
            false => (value, None),
        };
        let proven = Proven::verify(receipt.to_string().as_bytes()).map_err(here)?;
        let is_new = self.seen.insert(proven.id());
        require_all([(is_new, FaultCode::Binding, "It is in the tree twice")]).map_err(here)?;
        let Some(composition) = composition else { return Ok(Link { proven, composed: None }) };

        let unmade =
            || here(malformed("The receipt holds no provider's submission, so it can have no parts"));
        let (made, hash) = (proven.made().ok_or_else(unmade)?, composition.signing_hash(proven.deployment()));
        let (composer, signature) = (made.composer, composition.signature.clone());
        let is_signed = Signature::by(composer.provider, hash, signature.bytes().clone()) == signature
            && match signature {
                Signature::Key(_) => true,
                // Otherwise a forger could turn a failure into a question for the chain.
                Signature::SmartAccount(_) => !made.is_signed_by_key,
                Signature::Sent => false,
            };
        require_all([
            (composition.job_id == proven.id(), FaultCode::Binding, "The parts are those of another job"),
            (
                composition.submission == made.submission,
                FaultCode::Binding,
                "The parts are those of other work",
            ),
            (is_signed, FaultCode::Signature, "The provider did not sign for these parts"),
        ])
        .map_err(here)?;
        let parts = self.parts(&composition, composer, place, level + 1)?;
        Ok(Link {
            proven,
            composed: Some(Composed { composer, root: composition.root, hash, signature, parts }),
        })
    }

    pub fn parts(
        &mut self,
        composition: &Composition,
        composer: Composer,
        place: &str,
        level: usize,
    ) -> Result<Vec<Link>, Refusal> {
        self.parts += composition.parts.len();
        if self.parts > PARTS_MAX {
            return Err(too_many_parts());
        } else if level > LEVELS_MAX {
            return Err(Refusal::Unsupported(format!("The parts are nested more than {LEVELS_MAX} deep")));
        } else if level == 1 && canonical_json(composition).len() > COMPOSITION_BYTES_MAX {
            return Err(Refusal::Unsupported(format!(
                "The parts come to over {} MiB",
                COMPOSITION_BYTES_MAX >> 20
            )));
        }
        let holds = root_of(composition.parts.iter().map(canonical_json)) == composition.root;
        require_all([
            (
                holds,
                FaultCode::Binding,
                "The parts do not hash to their root: one was dropped, added, moved or altered",
            ),
            (!composition.parts.is_empty(), FaultCode::Malformed, "A composition has at least one part"),
        ])
        .map_err(|refusal| at(place, refusal))?;

        let part = |(index, value): (usize, &Value)| {
            let place = format!("{place}{}{}", if place.is_empty() { "" } else { "." }, index + 1);
            let link = self.link(value, &place, level)?;
            let is_bought =
                |buyers: Vec<_>| buyers.contains(&composer.provider) || buyers.contains(&composer.payee);
            require_all([
                (link.proven.has_passed(), FaultCode::Verdict, "Its receipt shows no graded pass"),
                (
                    link.proven.buyers().is_none_or(is_bought),
                    FaultCode::Binding,
                    "Neither the provider above it nor that one's payee bought it",
                ),
            ])
            .map_err(|refusal| at(&place, refusal))?;
            Ok(link)
        };
        composition.parts.iter().enumerate().map(part).collect()
    }
}

pub(super) fn too_many_parts() -> Refusal {
    Refusal::Unsupported(format!("There are more than {PARTS_MAX} parts"))
}

/// Says which part is at fault. The top has no place.
pub(super) fn at(place: &str, mut refusal: Refusal) -> Refusal {
    let prefix = if place.is_empty() { String::new() } else { format!("Part {place}: ") };
    match &mut refusal {
        Refusal::Failed(faults) => faults.iter_mut().for_each(|fault| fault.message.insert_str(0, &prefix)),
        Refusal::Unsupported(why) => why.insert_str(0, &prefix),
    }
    refusal
}
