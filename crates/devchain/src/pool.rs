//! Transactions that wait: for earlier nonces, for a lower base fee, or for mining to be turned on.

use std::collections::BTreeMap;

use alloy::consensus::transaction::Recovered;
use alloy::consensus::{Transaction, TxEnvelope};
use alloy::eips::Encodable2718;
use alloy::primitives::{Address, B256};

use crate::budget::{Access, PUBLIC_GAS_MAX};
use crate::error::Error;

const TRANSACTIONS_MAX: usize = 4096;
const PUBLIC_TRANSACTIONS_MAX: usize = 256;
const PUBLIC_BYTES_MAX: usize = 2 << 20;

pub(crate) type Signed = Recovered<TxEnvelope>;

struct Waiting {
    signed: Signed,
    access: Access,
    arrival: u64,
}

#[derive(Default)]
pub(crate) struct Pool {
    waiting: BTreeMap<(Address, u64), Waiting>,
    arrivals: u64,
}

impl Pool {
    /// A transaction takes the place of one with its nonce only for a tenth more on both fee and tip, as in geth.
    pub fn check_replacement(&self, new: &Signed) -> Result<(), Error> {
        let Some(old) = self.get(new.signer(), new.nonce()) else { return Ok(()) };
        let outbids = |new: u128, old: u128| new > old && new >= old.saturating_add(old / 10);
        if old.tx_hash() == new.tx_hash() {
            Err(Error::Rejected("already known".into()))
        } else if outbids(new.max_fee_per_gas(), old.max_fee_per_gas())
            && outbids(new.priority_fee_or_price(), old.priority_fee_or_price())
        {
            Ok(())
        } else {
            Err(Error::Rejected("replacement transaction underpriced".into()))
        }
    }

    pub fn add(&mut self, signed: Signed, access: Access) -> Result<(), Error> {
        let sender = signed.signer();
        if access == Access::Public {
            // One request can set all of a sender's transactions going.
            let others = self.of(sender).filter(|other| other.nonce() != signed.nonce());
            if others.chain([&signed]).map(|waiting| waiting.gas_limit()).sum::<u64>() > PUBLIC_GAS_MAX {
                return Err(Error::Limit(format!(
                    "a sender's waiting transactions may ask for {PUBLIC_GAS_MAX} gas; send the earlier nonces first"
                )));
            }
        } else if self.waiting.len() >= TRANSACTIONS_MAX {
            return Err(Error::Limit(format!("{TRANSACTIONS_MAX} transactions already wait")));
        }
        self.arrivals += 1;
        self.waiting.insert((sender, signed.nonce()), Waiting { signed, access, arrival: self.arrivals });
        if access == Access::Public {
            self.drop_oldest_public();
        }
        Ok(())
    }

    /// Refusing the newest instead would let one stranger shut the others out for good.
    fn drop_oldest_public(&mut self) {
        let mut public: Vec<_> =
            self.waiting.values().filter(|waiting| waiting.access == Access::Public).collect();
        public.sort_by_key(|waiting| std::cmp::Reverse(waiting.arrival));
        let mut bytes = 0;
        let first_too_many = public.into_iter().enumerate().find(|(index, waiting)| {
            bytes += waiting.signed.encode_2718_len();
            *index >= PUBLIC_TRANSACTIONS_MAX || bytes > PUBLIC_BYTES_MAX
        });
        if let Some(arrival) = first_too_many.map(|(_, waiting)| waiting.arrival) {
            self.waiting.retain(|_, waiting| waiting.access == Access::Full || waiting.arrival > arrival);
        }
    }

    fn of(&self, sender: Address) -> impl Iterator<Item = &Signed> {
        self.waiting.range((sender, 0)..=(sender, u64::MAX)).map(|(_, waiting)| &waiting.signed)
    }

    pub fn get(&self, sender: Address, nonce: u64) -> Option<&Signed> {
        self.waiting.get(&(sender, nonce)).map(|waiting| &waiting.signed)
    }

    pub fn with_hash(&self, hash: B256) -> Option<&Signed> {
        self.waiting.values().map(|waiting| &waiting.signed).find(|signed| *signed.tx_hash() == hash)
    }

    pub fn take(&mut self, sender: Address, nonce: u64) -> Option<Signed> {
        self.waiting.remove(&(sender, nonce)).map(|waiting| waiting.signed)
    }

    pub fn senders(&self) -> Vec<Address> {
        let mut senders: Vec<_> = self.waiting.keys().map(|key| key.0).collect();
        senders.dedup();
        senders
    }

    /// The first nonce from `nonce` on that no waiting transaction of `sender` has.
    pub fn next_nonce(&self, sender: Address, nonce: u64) -> u64 {
        (nonce..u64::MAX).find(|nonce| self.get(sender, *nonce).is_none()).unwrap_or(u64::MAX)
    }
}
