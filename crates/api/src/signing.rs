//! How a request says who sent it.

use std::fmt;
use std::str::FromStr;

use alloy_primitives::{Address, B256, Bytes};
use alloy_sol_types::sol;

/// How far ahead a signature may expire. A node remembers each nonce until then.
pub const SIGNATURE_SECONDS_MAX: u64 = 600;

sol! {
    /// What a caller signs, by EIP-712 in the escrow's domain.
    #[derive(Debug)]
    struct Request {
        /// The node's verifier, so that no other node accepts the signature.
        address node;
        /// The caller, so that a signature by a smart account's owner serves for that account alone.
        address account;
        string method;
        /// The path from `/v1` on, and the query, as they are sent.
        string target;
        /// SHA-256 of the body, also of an empty one.
        bytes32 body;
        /// The `Idempotency-Key` header, or empty.
        string idempotencyKey;
        bytes32 nonce;
        uint64 expires;
    }
}

/// The `Authorization` header. It carries the body's digest, so a node can check it before it reads an upload.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Credentials {
    pub account: Address,
    pub body: B256,
    /// Random. It is accepted once, so a retry is signed anew.
    pub nonce: B256,
    /// Unix seconds.
    pub expires: u64,
    /// By the account's key, or whatever its ERC-1271 code accepts.
    pub signature: Bytes,
}

impl Credentials {
    /// The message that `signature` must sign.
    pub fn request(&self, node: Address, method: &str, target: &str, idempotency_key: &str) -> Request {
        Request {
            node,
            account: self.account,
            method: method.to_owned(),
            target: target.to_owned(),
            body: self.body,
            idempotencyKey: idempotency_key.to_owned(),
            nonce: self.nonce,
            expires: self.expires,
        }
    }
}

impl fmt::Display for Credentials {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { account, body, nonce, expires, signature } = self;
        write!(
            formatter,
            "Holdback account={account}, body={body}, nonce={nonce}, expires={expires}, signature={signature}"
        )
    }
}

impl FromStr for Credentials {
    type Err = String;

    fn from_str(header: &str) -> Result<Self, String> {
        let (scheme, list) = header.trim().split_once(' ').unwrap_or_default();
        if !scheme.eq_ignore_ascii_case("Holdback") {
            return Err("its scheme is not `Holdback`".into());
        }
        Ok(Self {
            account: parameter(list, "account")?,
            body: parameter(list, "body")?,
            nonce: parameter(list, "nonce")?,
            expires: parameter(list, "expires")?,
            signature: parameter(list, "signature")?,
        })
    }
}

fn parameter<T: FromStr>(list: &str, name: &str) -> Result<T, String> {
    let pairs = list.split(',').filter_map(|pair| pair.split_once('='));
    let mut values = pairs.filter(|(key, _)| key.trim().eq_ignore_ascii_case(name));
    match (values.next(), values.next()) {
        (Some((_, value)), None) => {
            value.trim().trim_matches('"').parse().map_err(|_| format!("its `{name}` is malformed"))
        }
        _ => Err(format!("it must have `{name}` once")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_reads_back_with_or_without_quotes_and_never_with_a_repeat() {
        let credentials = Credentials {
            account: Address::repeat_byte(0xab),
            body: B256::repeat_byte(1),
            nonce: B256::repeat_byte(2),
            expires: 7,
            signature: vec![3; 65].into(),
        };
        let header = credentials.to_string();
        assert_eq!(header.parse(), Ok(credentials.clone()));
        assert_eq!(header.replace("expires=7", "Expires=\"7\"").parse(), Ok(credentials));
        assert_eq!(
            format!("{header}, expires=8").parse::<Credentials>(),
            Err("it must have `expires` once".into())
        );
        assert!("Bearer x".parse::<Credentials>().is_err());
    }
}
