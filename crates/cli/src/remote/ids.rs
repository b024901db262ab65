//! Ids, shown short and typed by any beginning that only one has.

use std::collections::BTreeSet;
use std::str::FromStr;

use alloy::primitives::{B256, hex};

use crate::terminal::hinted;

const DIGITS_MIN: usize = 4;
const DIGITS_SHOWN: usize = 10;

pub fn short(id: B256) -> String {
    hex::encode(id)[..DIGITS_SHOWN].to_owned()
}

/// The first hex digits of an id, in lower case.
#[derive(Clone)]
pub struct Prefix(String);

impl FromStr for Prefix {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let lower = typed.trim().to_lowercase();
        let digits = lower.strip_prefix("0x").unwrap_or(&lower);
        if (DIGITS_MIN..=64).contains(&digits.len()) && digits.bytes().all(|digit| digit.is_ascii_hexdigit())
        {
            Ok(Self(digits.into()))
        } else {
            Err(format!("give an id, or at least its first {DIGITS_MIN} hex digits"))
        }
    }
}

impl Prefix {
    pub fn digits(&self) -> &str {
        &self.0
    }

    pub fn whole(&self) -> Option<B256> {
        self.0.parse().ok()
    }

    /// Whether it is as long as ids are shown, so that a match by chance is out of the question.
    pub fn is_long(&self) -> bool {
        self.0.len() >= DIGITS_SHOWN
    }

    pub fn begins(&self, id: B256) -> bool {
        hex::encode(id).starts_with(&self.0)
    }

    /// The one id that it begins. `what` completes "No ... has an id".
    pub fn among(&self, ids: impl IntoIterator<Item = B256>, what: &str, hint: &str) -> anyhow::Result<B256> {
        let found: BTreeSet<B256> = ids.into_iter().filter(|id| self.begins(*id)).collect();
        let mut found = found.into_iter();
        match (found.next(), found.next()) {
            (Some(id), None) => Ok(id),
            (None, _) => {
                Err(hinted("not_found", format!("No {what} has an id that begins with {}", self.0), hint))
            }
            (Some(one), Some(other)) => Err(hinted(
                "id_ambiguous",
                format!("{} begins both {one} and {other}", self.0),
                "Give more digits",
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_names_one_id_or_none() {
        let [one, other] =
            [[0xab, 0xcd, 0x01], [0xab, 0xcd, 0x02]].map(|start| B256::right_padding_from(&start));
        let find = |typed: &str| typed.parse::<Prefix>().unwrap().among([one, other, one], "job", "");
        assert_eq!(find("0xABCD01").unwrap(), one);
        assert!(find("abcd").unwrap_err().to_string().contains("begins both"));
        assert!(find("abce").unwrap_err().to_string().starts_with("No job"));
        assert!("abc".parse::<Prefix>().is_err());
    }
}
