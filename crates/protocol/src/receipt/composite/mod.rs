//! Work that was subcontracted: a provider signs for the receipts of its parts, under a Merkle root.
//!
//! A [`Composition`] travels with the work. Joined to that work's receipt it is a *composite*, which can be a part in
//! turn. No verdict and no payment depends on either. `docs/subcontracting.md` describes the format.

mod link;
mod walk;

use alloy_primitives::{Address, B256};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::link::{Composed, Link, Proven};
use self::walk::Walk;
use super::{Refusal, Signature, malformed, read_json};
use crate::digest::{Digest, canonical_json};
use crate::escrow::Deployment;
use crate::log::Subtrees;

/// Of a composition in RFC 8785 form, with all that is below it.
pub const COMPOSITION_BYTES_MAX: usize = 16 << 20;
/// In a whole tree.
pub const PARTS_MAX: usize = 256;
/// Of compositions within each other.
pub const LEVELS_MAX: usize = 5;

const VERSION: u32 = 1;
const TYPE_PREFIX: &str = "urn:holdback:composite:v";

mod signed {
    alloy_sol_types::sol! {
        struct Composition {
            bytes32 jobId;
            bytes32 submission;
            bytes32 root;
        }
    }
}

/// A provider's word that one submission was made with these parts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Composition {
    pub version: u32,
    /// Of a job or a ticket.
    pub job_id: B256,
    pub submission: Digest,
    /// Of the RFC 6962 tree whose leaves are the parts in RFC 8785 form.
    pub root: B256,
    /// The provider's, on [`Self::signing_hash`].
    pub signature: Signature,
    /// Each is a receipt, a signed verdict or a composite.
    pub parts: Vec<Value>,
}

/// Who may have bought a composition's parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Composer {
    pub provider: Address,
    pub payee: Address,
}

impl Composition {
    /// From files as `holdback verify` takes them. It is not signed yet, nor checked.
    pub fn new(job_id: B256, submission: Digest, files: &[impl AsRef<[u8]>]) -> Result<Self, Refusal> {
        if files.len() > PARTS_MAX {
            return Err(walk::too_many_parts());
        }
        let parts = files.iter().enumerate().map(|(index, file)| {
            read_json(file.as_ref()).map_err(|refusal| walk::at(&(index + 1).to_string(), refusal))
        });
        let parts: Vec<_> = parts.collect::<Result<_, _>>()?;
        let root = root_of(parts.iter().map(canonical_json));
        Ok(Self { version: VERSION, job_id, submission, root, signature: Signature::Sent, parts })
    }

    /// Reads one that travels alone.
    pub fn read(file: &[u8]) -> Result<Self, Refusal> {
        Self::from_value(read_json(file)?)
    }

    fn from_value(value: Value) -> Result<Self, Refusal> {
        if value["version"].as_u64().is_some_and(|version| version != u64::from(VERSION)) {
            return Err(Refusal::Unsupported(
                "The composition is in a format that this program does not read".into(),
            ));
        } else if !value.is_object() {
            return Err(malformed("The composition is not a JSON object"));
        }
        serde_json::from_value(value)
            .map_err(|error| malformed(format!("That is not a composition: {error}")))
    }

    pub fn signing_hash(&self, deployment: &Deployment) -> B256 {
        let (submission, root) = (self.submission.0.into(), self.root);
        deployment.signing_hash(&signed::Composition { jobId: self.job_id, submission, root })
    }

    /// Checks the root and every part, but not its own signature.
    pub fn verify_parts(&self, composer: Composer) -> Result<Vec<Link>, Refusal> {
        Walk::below(self.job_id).parts(self, composer, "", 1)
    }

    /// The composite: one file that holds the work's own receipt too.
    pub fn joined_to(&self, receipt: &[u8]) -> Result<Vec<u8>, Refusal> {
        let file = json!({"_type": format!("{TYPE_PREFIX}{VERSION}"), "receipt": read_json(receipt)?, "composition": self});
        Ok(format!("{file:#}\n").into_bytes())
    }
}

/// Checks a whole tree, as far as that goes with no chain. None if the file is no composite.
pub fn verify(file: &[u8]) -> Option<Result<Link, Refusal>> {
    let value = read_json(file).ok().filter(is_composite)?;
    Some(Walk::default().link(&value, "", 0))
}

fn is_composite(value: &Value) -> bool {
    value["_type"].as_str().is_some_and(|name| name.starts_with(TYPE_PREFIX))
}

/// The receipt and the composition.
fn divide(composite: &Value) -> Result<(&Value, Composition), Refusal> {
    if composite["_type"] != format!("{TYPE_PREFIX}{VERSION}") {
        return Err(Refusal::Unsupported(
            "The composite is in a format that this program does not read".into(),
        ));
    }
    // Any other field would be unsigned text inside a file that verifies.
    match (composite.get("receipt"), composite.get("composition"), composite.as_object().map(|it| it.len())) {
        (Some(receipt), Some(composition), Some(3)) => {
            Ok((receipt, Composition::from_value(composition.clone())?))
        }
        _ => Err(malformed("A composite has exactly the fields `_type`, `receipt` and `composition`")),
    }
}

fn root_of(leaves: impl IntoIterator<Item = impl AsRef<[u8]>>) -> B256 {
    let (mut tree, mut size) = (Subtrees::default(), 0);
    for leaf in leaves {
        tree.push(size, leaf.as_ref());
        size += 1;
    }
    tree.head(size).expect("every row is there").root
}
