//! A run that a provider vouches for, and the beacon that decides whether it is audited.

use alloy_primitives::{Bytes, hex};
use holdback_protocol::digest::Digest;
use holdback_protocol::draw::{Beacon, Round};
use holdback_protocol::evidence::Evidence;
use holdback_protocol::trajectory::{EXTRACT_BYTES_MAX, Extract, KeyBox, Level, Seal, Totals};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::schema;

/// Of a [`Claim`] as JSON.
pub const CLAIM_BYTES_MAX: u64 = EXTRACT_BYTES_MAX as u64;
/// Of a trajectory's encrypted body that a node takes.
pub const TRAJECTORY_BYTES_MAX: u64 = 512 << 20;
const SCHEME: &str = "bls-unchained-g1-rfc9380";

/// A provider's word that its work passes. It counts once the same work is submitted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Claim {
    #[schema(maximum = 255)]
    pub attempt: u8,
    /// As it left the grader.
    #[schema(value_type = Object)]
    pub evidence: Evidence,
    /// The run's seal, with the steps that its outcome rests on.
    #[schema(value_type = Object)]
    pub extract: Extract,
    /// The body's key, sealed to the buyer and to the panel.
    #[schema(value_type = Object)]
    pub keys: KeyBox,
    /// The provider's, on `Vouching(bytes32 jobId,bytes32 summary)`.
    #[schema(value_type = schema::Hex)]
    pub signature: Bytes,
}

/// What opens a trajectory's body, and what it must then match.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Disclosed {
    #[schema(value_type = Object)]
    pub seal: Seal,
    #[schema(value_type = Object)]
    pub keys: KeyBox,
}

/// The recorded run behind the newest submission that has one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct RunView {
    #[schema(value_type = String)]
    pub level: Level,
    /// Null for a caller who may not see the work.
    #[schema(value_type = Option<Object>)]
    pub totals: Option<Totals>,
    /// Whether the verdict rests on the node's own grading. Null until it is settled.
    pub audited: Option<bool>,
    /// The chance of an audit. Null until the lot is on the chain, and for a run that the node made.
    pub rate_per_million: Option<u32>,
    /// The node's replays, or a ruling, have shown the provider's claim to be false.
    pub forged: bool,
    /// Why the node has not challenged a claim that failed. Anyone else still may.
    pub note: Option<String>,
}

/// A beacon, as drand's `/info` describes one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct BeaconInfo {
    /// In hex with no `0x`, as the hashes are.
    pub public_key: String,
    pub period: u32,
    pub genesis_time: u64,
    /// What drand's servers know the chain by.
    pub hash: String,
    #[serde(rename = "groupHash", default)]
    pub group_hash: String,
    #[serde(rename = "schemeID")]
    pub scheme: String,
}

impl BeaconInfo {
    /// None unless it is of the one scheme that a receipt can hold.
    pub fn beacon(&self) -> Option<Beacon> {
        let (public_key, genesis, period) = (self.public_key.parse().ok()?, self.genesis_time, self.period);
        (self.scheme == SCHEME && period > 0).then_some(Beacon { public_key, genesis, period })
    }
}

/// For a beacon whose group is its one key.
impl From<Beacon> for BeaconInfo {
    fn from(Beacon { public_key, genesis, period }: Beacon) -> Self {
        let group = Digest::of(&public_key[..]).0;
        let parts = [&period.to_be_bytes()[..], &genesis.to_be_bytes(), &public_key[..], &group];
        Self {
            public_key: hex::encode(public_key),
            period,
            genesis_time: genesis,
            hash: hex::encode(Digest::of(&parts.concat()).0),
            group_hash: hex::encode(group),
            scheme: SCHEME.into(),
        }
    }
}

/// A round, as drand's `/public/{round}` gives one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct BeaconRound {
    pub round: u64,
    /// The signature's SHA-256. Both are in hex with no `0x`.
    #[serde(default)]
    pub randomness: String,
    pub signature: String,
}

impl BeaconRound {
    /// Nothing is verified.
    pub fn read(&self) -> Option<Round> {
        Some(Round { number: self.round, signature: self.signature.parse().ok()? })
    }
}

impl From<Round> for BeaconRound {
    fn from(round: Round) -> Self {
        Self {
            round: round.number,
            randomness: hex::encode(round.randomness()),
            signature: hex::encode(round.signature),
        }
    }
}
