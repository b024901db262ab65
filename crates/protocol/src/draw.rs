//! Which attested results are audited. The randomness is a drand round that comes after the chain has the result.

use alloy_primitives::{B256, FixedBytes, fixed_bytes};
use bls12_381::hash_to_curve::{ExpandMsgXmd, HashToCurve};
use bls12_381::{G1Affine, G1Projective, G2Affine, Scalar};
use drand_verify::{G2PubkeyRfc, Pubkey};
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256, Sha512};

use crate::digest::Digest;

pub const LOT_VERSION: u32 = 1;
/// The rate at which everything is audited.
pub const MILLION: u32 = 1_000_000;
/// RFC 9380's suite for signatures on G1, which drand calls `bls-unchained-g1-rfc9380`.
const SUITE: &[u8] = b"BLS_SIG_BLS12381G1_XMD:SHA-256_SSWU_RO_NUL_";

/// A source of one unpredictable signature each `period` seconds, the first at `genesis`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Beacon {
    pub public_key: FixedBytes<96>,
    pub genesis: u64,
    pub period: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Round {
    pub number: u64,
    pub signature: FixedBytes<48>,
}

impl Beacon {
    /// drand's public chain of 3-second rounds.
    pub const QUICKNET: Self = Self {
        public_key: fixed_bytes!(
            "83cf0f2896adee7eb8b5f01fcad3912212c437e0073e911fb90022d3e760183c8c4b450b6a0a6c3ac6a5776a2d106451\
             0d1fec758c921cc22b0e17e63aaf4bcb5ed66304de9cf809bd274ca73bab4af5a6e9c76a4bc09e76eae8991ef5ece45a"
        ),
        genesis: 1_692_803_367,
        period: 3,
    };

    /// The first round that appears later than `time`.
    pub fn round_after(&self, time: u64) -> u64 {
        time.checked_sub(self.genesis)
            .map_or(1, |age| (age / u64::from(self.period.max(1))).saturating_add(2))
    }

    pub fn time_of(&self, round: u64) -> u64 {
        self.genesis.saturating_add(round.saturating_sub(1).saturating_mul(self.period.into()))
    }

    pub fn signed(&self, round: &Round) -> bool {
        // Under the identity as a key, the identity would be every round's signature.
        let is_identity = self.public_key[0] & 0x40 != 0;
        let key = G2PubkeyRfc::from_fixed(self.public_key.0).ok().filter(|_| !is_identity);
        key.is_some_and(|key| key.verify(round.number, &[], &round.signature[..]).unwrap_or(false))
    }
}

impl Round {
    pub fn randomness(&self) -> B256 {
        B256::new(Sha256::digest(self.signature).into())
    }
}

/// A beacon of one key. Whoever holds that knows every round in advance.
pub struct LocalBeacon {
    secret: Scalar,
    beacon: Beacon,
}

impl LocalBeacon {
    /// Round `n` appears at Unix second `n`.
    pub fn from_seed(seed: [u8; 32]) -> Self {
        let secret =
            Scalar::from_bytes_wide(&Sha512::new_with_prefix(SUITE).chain_update(seed).finalize().into());
        let public_key = G2Affine::from(G2Affine::generator() * secret).to_compressed().into();
        Self { secret, beacon: Beacon { public_key, genesis: 1, period: 1 } }
    }

    pub fn beacon(&self) -> Beacon {
        self.beacon
    }

    /// None while the round lies ahead.
    pub fn round(&self, number: u64, now: u64) -> Option<Round> {
        (number > 0 && self.beacon.time_of(number) <= now).then(|| {
            let message = Sha256::digest(number.to_be_bytes());
            let point: G1Projective =
                HashToCurve::<ExpandMsgXmd<sha2_for_bls::Sha256>>::hash_to_curve(message, SUITE);
            Round { number, signature: G1Affine::from(point * self.secret).to_compressed().into() }
        })
    }
}

/// All that decides a draw but its randomness. The escrow logs its digest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lot {
    pub version: u32,
    /// The binding of the trajectory's summary, which names the job, the work and the result.
    pub summary: Digest,
    pub rate_per_million: u32,
    pub beacon: Beacon,
    /// How far a block's time may lag behind the beacon's clock.
    pub delay_seconds: u32,
}

impl Lot {
    pub fn digest(&self) -> Digest {
        Digest::of_json(self)
    }

    /// The round that decides, for a lot that the chain logged at this time.
    pub fn round(&self, committed_at: u64) -> u64 {
        self.beacon.round_after(committed_at.saturating_add(self.delay_seconds.into()))
    }

    /// Whether the result is drawn for audit. None if `round` is not the one that decides.
    pub fn is_drawn(&self, committed_at: u64, round: &Round) -> Option<bool> {
        (round.number == self.round(committed_at) && self.beacon.signed(round))
            .then(|| self.ticket(round) < self.rate_per_million)
    }

    /// Evenly spread below a million.
    pub fn ticket(&self, round: &Round) -> u32 {
        let hash = Sha256::new_with_prefix(round.randomness()).chain_update(self.digest().0).finalize();
        hash.iter().fold(0, |rest, byte| (rest * 256 + u32::from(*byte)) % MILLION)
    }
}
