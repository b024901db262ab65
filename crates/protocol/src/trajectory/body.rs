//! The whole of a run, encrypted record by record, so that whatever a crash leaves of it can be read and checked.

use std::fmt;

use alloy_primitives::{B256, hex};
use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use aws_lc_rs::hmac;
use serde::{Deserialize, Serialize};

use super::{
    Chain, Condition, Deed, Extract, Flaw, PRICES_VERSION, Part, Parts, PriceTable, Seal, Step,
    TRAJECTORY_VERSION, Totals,
};
use crate::digest::Digest;

/// A body begins with this. Each record follows as a big-endian 32-bit length and that many bytes.
pub const BODY_HEADER: &[u8] = b"holdback-trajectory\x01";
/// Whoever records cuts a longer part short.
pub const PART_BYTES_MAX: usize = 64 << 20;
pub const RECORD_BYTES_MAX: usize = 3 * PART_BYTES_MAX;

const KEY_FILE_LABEL: &str = "holdback-trajectory-key/v1 ";

/// The secret of one run. The body's cipher key and every salt follow from it.
#[derive(Clone)]
pub struct TrajectoryKey([u8; 32]);

impl TrajectoryKey {
    pub fn from_bytes(random: [u8; 32]) -> Self {
        Self(random)
    }

    pub fn to_bytes(&self) -> [u8; 32] {
        self.0
    }

    /// The text of a run's `key` file.
    pub fn to_file(&self) -> String {
        format!("{KEY_FILE_LABEL}{}\n", hex::encode(self.0))
    }

    /// The digits alone will do, as when somebody pastes them.
    pub fn from_file(bytes: &[u8]) -> Option<Self> {
        let text = crate::text::decode(bytes).ok()?;
        hex::decode_to_array(text.trim().trim_start_matches(KEY_FILE_LABEL)).ok().map(Self)
    }

    pub fn commitment(&self) -> Digest {
        Digest(self.derive("commitment").0)
    }

    pub(super) fn salt(&self, number: u64, part: Option<Part>) -> B256 {
        self.derive(&format!("salt {}", serde_json::json!([number, part])))
    }

    fn derive(&self, label: &str) -> B256 {
        B256::from_slice(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &self.0), label.as_bytes()).as_ref())
    }

    /// The nonce is the record's place, so a record opens nowhere else.
    fn cipher(&self, place: u64) -> (LessSafeKey, Nonce) {
        let key = UnboundKey::new(&AES_256_GCM, &self.derive("body").0).expect("the key has 32 bytes");
        let mut nonce = [0; 12];
        nonce[4..].copy_from_slice(&place.to_be_bytes());
        (LessSafeKey::new(key), Nonce::assume_unique_for_key(nonce))
    }
}

impl fmt::Debug for TrajectoryKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("TrajectoryKey(..)")
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Record {
    Step {
        step: Box<Step>,
        parts: Parts,
    },
    /// The last record of a run that was finished.
    Seal(Box<Seal>),
}

/// A record's first line. The parts' bytes follow it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Heading<S, Z> {
    Step { step: S, lengths: Vec<(Part, usize)> },
    Seal(Z),
}

impl Record {
    /// As it is appended to a body, its length first. No two records of one key may be given the same place.
    pub fn encrypt(&self, key: &TrajectoryKey, place: u64) -> Vec<u8> {
        let (heading, parts) = match self {
            Self::Step { step, parts } => {
                let lengths = parts.iter().map(|(part, bytes)| (*part, bytes.len())).collect();
                (Heading::Step { step, lengths }, Some(parts))
            }
            Self::Seal(seal) => (Heading::Seal(seal), None),
        };
        let mut frame = vec![0; 4];
        serde_json::to_writer(&mut frame, &heading).expect("a heading has only text for keys");
        frame.push(b'\n');
        parts.into_iter().flat_map(Parts::values).for_each(|bytes| frame.extend(bytes));
        let (cipher, nonce) = key.cipher(place);
        let tag = cipher.seal_in_place_separate_tag(nonce, Aad::from(BODY_HEADER), &mut frame[4..]);
        frame.extend(tag.expect("a record is far below the cipher's limit").as_ref());
        let length = u32::try_from(frame.len() - 4).unwrap_or(u32::MAX);
        frame[..4].copy_from_slice(&length.to_be_bytes());
        frame
    }

    /// `sealed` is what follows the length.
    pub fn decrypt(sealed: &mut [u8], key: &TrajectoryKey, place: u64) -> Result<Self, Flaw> {
        let (cipher, nonce) = key.cipher(place);
        let plain = cipher.open_in_place(nonce, Aad::from(BODY_HEADER), sealed).ok();
        plain.and_then(|plain| Self::parse(plain)).ok_or(Flaw::Unreadable(place))
    }

    fn parse(plain: &[u8]) -> Option<Self> {
        let line_end = plain.iter().position(|byte| *byte == b'\n')?;
        let mut rest = &plain[line_end + 1..];
        let record = match serde_json::from_slice(&plain[..line_end]).ok()? {
            Heading::Seal(seal) => Self::Seal(seal),
            Heading::Step { step, lengths } => {
                let take = |(part, length)| Some((part, rest.split_off(..length)?.to_vec()));
                Self::Step { step, parts: lengths.into_iter().map(take).collect::<Option<_>>()? }
            }
        };
        rest.is_empty().then_some(record)
    }
}

/// Checks a body's steps in order, by making each again from its deed and its parts.
pub struct Replay(Chain);

impl Replay {
    /// Begins with the first step.
    pub fn new(
        key: TrajectoryKey,
        step: &Step,
        parts: Parts,
        conditions: &[Condition],
    ) -> Result<Self, Flaw> {
        let flaw = |problem| Flaw::Step { number: 0, problem };
        let Deed::Started { version, prices, .. } = step.deed else {
            return Err(flaw("does not begin a run"));
        };
        if version != TRAJECTORY_VERSION {
            return Err(Flaw::Version(version));
        }
        let table = parts.get(&Part::Prices).filter(|table| Digest::of(table) == prices);
        let table = table.and_then(|table| serde_json::from_slice::<PriceTable>(table).ok());
        let table = table.filter(|table| table.version == PRICES_VERSION);
        let table = table.ok_or(flaw("lacks the price table that it pins"))?;
        let mut replay = Self(Chain::empty(key, table, conditions));
        replay.next(step, parts).map(|_| replay)
    }

    /// Gives the parts back if the step is the one that must come next.
    pub fn next(&mut self, step: &Step, parts: Parts) -> Result<Parts, Flaw> {
        let number = self.0.len();
        let Record::Step { step: due, parts } = self.0.follow(step.at_ms, step.deed.clone(), parts)? else {
            return Err(Flaw::Unreadable(number));
        };
        let problem = match *due {
            ref due if due == step => return Ok(parts),
            Step { number, .. } if number != step.number => "is missing or out of order",
            Step { previous, .. } if previous != step.previous => "does not follow the step before it",
            Step { cost, .. } if cost != step.cost => "has another cost than the price table gives",
            Step { totals, .. } if totals != step.totals => "has totals that do not add up",
            Step { at_ms, .. } if at_ms != step.at_ms => "is earlier than the step before it",
            _ => "has other parts than its digests are of",
        };
        Err(Flaw::Step { number, problem })
    }

    /// Puts the newest step, whose parts these are, into the extract with all of them in the clear.
    pub fn disclose_last(&mut self, parts: &Parts) {
        self.0.show_last(parts, parts.keys().copied());
    }

    pub fn steps(&self) -> u64 {
        self.0.len()
    }

    pub fn totals(&self) -> Totals {
        self.0.totals()
    }

    pub fn prices(&self) -> &PriceTable {
        self.0.prices()
    }

    /// Fails unless `seal` is of exactly the steps that were read.
    pub fn extract(&self, seal: Seal) -> Result<Extract, Flaw> {
        self.0.extract(seal)
    }
}
