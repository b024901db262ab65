//! A nonce that was given to a message, and every transaction that was signed with it.

use alloy::consensus::{SignableTransaction, TxEip1559, TxEnvelope};
use alloy::eips::Encodable2718;
use alloy::primitives::{Address, B256, Bytes, U128};
use alloy::signers::SignerSync;
use alloy::signers::local::PrivateKeySigner;
use serde::{Deserialize, Serialize};

use super::Trouble;
use crate::Message;

/// Enough for a transfer to oneself, also on rollups that charge for data in gas.
const BLANK_GAS: u64 = 50_000;

/// What the relayer must find again after a crash. The outbox stores it as it is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flight {
    version: Version,
    pub(super) sender: Address,
    pub(super) nonce: u64,
    /// A confirmed block by which the nonce was not yet used.
    pub(super) unused_in: u64,
    pub(super) gas: u64,
    pub(super) price: Price,
    /// When the price was last set or reviewed, in Unix seconds.
    pub(super) priced_at: u64,
    /// How often it was found stuck while first in line, well priced and unknown to the endpoint.
    pub(super) strikes: u32,
    newest: B256,
    earlier: Vec<B256>,
    /// How many of the newest transactions are blanks, which give the nonce up and carry no message.
    blanks: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Version {
    #[serde(rename = "1")]
    First,
}

/// Wei for each unit of gas.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Price {
    fee: U128,
    tip: U128,
}

impl Price {
    /// Leaves room for the base fee to double.
    pub fn offer(base_fee: u128, tip: u128, fee_max: u128) -> Self {
        Self::new(base_fee.saturating_mul(2).saturating_add(tip).min(fee_max), tip)
    }

    fn new(fee: u128, tip: u128) -> Self {
        Self { fee: U128::from(fee), tip: U128::from(tip.min(fee)) }
    }

    pub fn fee(self) -> u128 {
        self.fee.to()
    }

    /// A quarter more, or `market` if that is higher. Pools replace a transaction only for a tenth more
    /// on both fee and tip, so there is none if `fee_max` leaves less room than that.
    pub fn raised(self, market: Self, fee_max: u128) -> Option<Self> {
        let plus = |wei: U128, part: u128| wei.to::<u128>().saturating_add(wei.to::<u128>() / part + 1);
        let fee = plus(self.fee, 4).max(market.fee()).min(fee_max);
        (fee >= plus(self.fee, 10)).then(|| Self::new(fee, plus(self.tip, 4).max(market.tip.to())))
    }
}

pub(super) struct Signer {
    pub key: PrivateKeySigner,
    pub chain_id: u64,
}

impl Signer {
    /// Signatures are deterministic, so the same arguments give the same bytes and the same hash.
    fn sign(&self, message: &Message, nonce: u64, gas: u64, price: Price) -> Result<(B256, Bytes), Trouble> {
        let transaction = TxEip1559 {
            chain_id: self.chain_id,
            nonce,
            gas_limit: gas,
            max_fee_per_gas: price.fee(),
            max_priority_fee_per_gas: price.tip.to(),
            to: message.to.into(),
            input: message.data.clone(),
            ..TxEip1559::default()
        };
        let signature = self.key.sign_hash_sync(&transaction.signature_hash()).map_err(Trouble::Signing)?;
        let signed = TxEnvelope::from(transaction.into_signed(signature));
        Ok((*signed.tx_hash(), signed.encoded_2718().into()))
    }

    /// A transaction that does nothing but use `nonce`.
    pub fn blank(&self, nonce: u64, price: Price) -> Result<(B256, Bytes), Trouble> {
        self.sign(&Message { to: self.key.address(), data: Bytes::new() }, nonce, BLANK_GAS, price)
    }
}

/// What a new flight is signed with.
pub(super) struct FlightPlan {
    pub nonce: u64,
    pub unused_in: u64,
    pub gas: u64,
    pub price: Price,
    pub now: u64,
}

impl Flight {
    /// The newest transaction's hash. An earlier one may be mined in its place.
    pub fn hash(&self) -> B256 {
        self.newest
    }

    pub(super) fn start(
        signer: &Signer,
        message: &Message,
        plan: FlightPlan,
    ) -> Result<(Self, Bytes), Trouble> {
        let FlightPlan { nonce, unused_in, gas, price, now } = plan;
        let (newest, raw) = signer.sign(message, nonce, gas, price)?;
        let flight = Self {
            version: Version::First,
            sender: signer.key.address(),
            nonce,
            unused_in,
            gas,
            price,
            priced_at: now,
            strikes: 0,
            newest,
            earlier: Vec::new(),
            blanks: 0,
        };
        Ok((flight, raw))
    }

    /// Every transaction's hash, newest first.
    pub(super) fn hashes(&self) -> Vec<B256> {
        std::iter::once(self.newest).chain(self.earlier.iter().rev().copied()).collect()
    }

    pub(super) fn is_blank(&self, hash: B256) -> bool {
        self.hashes().iter().take(self.blanks).any(|blank| *blank == hash)
    }

    pub(super) fn is_given_up(&self) -> bool {
        self.blanks > 0
    }

    pub(super) fn was_replaced(&self) -> bool {
        !self.earlier.is_empty()
    }

    /// The most that the newest transaction can cost, in wei.
    pub(super) fn cost(&self) -> u128 {
        self.price.fee().saturating_mul(if self.is_given_up() { BLANK_GAS } else { self.gas }.into())
    }

    /// The newest transaction again.
    pub(super) fn raw(&self, signer: &Signer, message: &Message) -> Result<Bytes, Trouble> {
        let (hash, raw) = self.sign(signer, message)?;
        if hash == self.newest { Ok(raw) } else { Err(Trouble::Altered { hash: self.newest }) }
    }

    /// The flight with one more transaction: a blank if it is given up, now or before.
    pub(super) fn replaced(
        &self,
        signer: &Signer,
        message: &Message,
        price: Price,
        give_up: bool,
    ) -> Result<Self, Trouble> {
        self.raw(signer, message)?;
        let blanks = self.blanks + usize::from(give_up || self.is_given_up());
        let mut next = Self { price, blanks, ..self.clone() };
        next.earlier.push(self.newest);
        next.newest = next.sign(signer, message)?.0;
        Ok(next)
    }

    fn sign(&self, signer: &Signer, message: &Message) -> Result<(B256, Bytes), Trouble> {
        if self.is_given_up() {
            signer.blank(self.nonce, self.price)
        } else {
            signer.sign(message, self.nonce, self.gas, self.price)
        }
    }
}
