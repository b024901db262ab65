//! Sends an outbox of messages from one key, so that each is mined at most once and no nonce is skipped.
//!
//! A transaction is recorded before it is broadcast, and its message keeps that nonce until a confirmed
//! block shows who used it. So a crash or an unclear answer at any point loses and doubles nothing.

mod broadcast;
mod flight;
mod landing;
mod launch;
mod memory;
mod stuck;

use std::sync::{Mutex, MutexGuard, PoisonError};

use alloy::eips::BlockNumberOrTag;
use alloy::primitives::{Address, B256, Bytes, U128, U256};
use alloy::providers::Provider;
use alloy::signers::local::PrivateKeySigner;

pub use flight::Flight;
use flight::{Price, Signer};
use memory::Memory;

use crate::endpoint::{self, Header};
use crate::{Error, Message, Refusal};

/// Transactions that are signed and not mined. Pools promise a sender little more room than this.
const UNMINED_MAX: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub struct Outgoing {
    pub id: String,
    /// Must not change while it has a flight.
    pub message: Message,
    pub flight: Option<Flight>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    /// Store this in place of any earlier flight. The message is unfinished.
    Signed(Flight),
    /// It succeeded, at the policy's depth.
    Mined { hash: B256, block: u64 },
    /// It was mined and changed nothing, because the chain changed after it was simulated.
    Reverted { hash: B256 },
    /// The contract refused it in simulation. No transaction of it can be mined.
    Refused(Refusal),
    /// Its nonce went to another transaction. It goes back in the queue, with no flight.
    Displaced,
}

/// The durable queue that a [`Relayer`] sends.
pub trait Outbox {
    type Error;

    /// Every message in flight, then up to `limit` that wait, oldest first.
    fn unfinished(&self, limit: usize) -> impl Future<Output = Result<Vec<Outgoing>, Self::Error>> + Send;

    /// Stores all of `changes` or none. `Ok` means that they survive power loss. After `Err` they may
    /// still be stored, but not later than the next call of [`Self::unfinished`] reads.
    fn record(
        &self,
        changes: Vec<(String, Progress)>,
    ) -> impl Future<Output = Result<(), Self::Error>> + Send;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RelayPolicy {
    /// The depth at which a transaction is finished. 1 means in the newest block.
    pub confirmations: u64,
    /// How long a transaction may wait before it is replaced by a dearer one.
    pub replace_after_seconds: u64,
    /// In wei.
    pub fee_per_gas_max: u128,
    /// A message that needs more gas is not sent.
    pub gas_max: u64,
}

impl Default for RelayPolicy {
    fn default() -> Self {
        Self {
            confirmations: 1,
            replace_after_seconds: 30,
            fee_per_gas_max: 100_000_000_000,
            gas_max: 6_000_000,
        }
    }
}

/// Why a tick did not do all its work. Nothing is lost, and the rest of the work may have been done: tick again.
#[derive(Debug, thiserror::Error)]
pub enum RelayError<E> {
    #[error("the outbox failed")]
    Outbox(#[source] E),
    #[error(transparent)]
    Chain(#[from] Trouble),
}

#[derive(Debug, thiserror::Error)]
pub enum Trouble {
    #[error(transparent)]
    Endpoint(#[from] Error),
    #[error("the relayer's account {0} cannot pay for gas; send it ether, and what waits will be sent")]
    NoGas(Address),
    #[error(
        "gas costs {base_fee} wei, above the relayer's cap of {cap}; messages wait until it falls or the cap is raised"
    )]
    GasTooDear { base_fee: u128, cap: u128 },
    #[error(
        "message {id} needs {gas} gas, above the relayer's limit of {limit}; it waits while others are sent"
    )]
    TooMuchGas { id: String, gas: u64, limit: u64 },
    #[error("message {id} could not be simulated; it waits while others are sent")]
    NotSimulated { id: String, source: Error },
    #[error(
        "transaction {hash} was sent by {sender} and is not mined; run the relayer with that key until it is"
    )]
    OtherKey { hash: B256, sender: Address },
    #[error("transaction {hash} was signed for another chain or message than the outbox now gives")]
    Altered { hash: B256 },
    #[error("the relayer's key cannot sign")]
    Signing(#[source] alloy::signers::Error),
}

/// Only one may run at a time for a key.
pub struct Relayer<P> {
    provider: P,
    signer: Signer,
    policy: RelayPolicy,
    memory: Mutex<Memory>,
}

/// One tick's view of the chain, and what it has decided so far.
struct Tick {
    now: u64,
    head: Header,
    /// The newest block that has the policy's depth.
    confirmed: u64,
    /// Nonces that the key had used by `head`.
    nonces_used: u64,
    changes: Vec<(String, Progress)>,
    /// Broadcast once `changes` are recorded.
    transactions: Vec<Bytes>,
    trouble: Option<Trouble>,
}

/// What gas costs, and what the key has left for it beside its unmined transactions, in wei.
struct GasBudget {
    base_fee: u128,
    offer: Price,
    spare: u128,
}

/// A message with its flight.
struct Flying {
    id: String,
    message: Message,
    flight: Flight,
}

impl Tick {
    /// Keeps the first trouble for the caller, and lets the tick go on with other messages.
    fn note<T>(&mut self, result: Result<T, impl Into<Trouble>>) -> Option<T> {
        result.map_err(|trouble| self.report(trouble.into())).ok()
    }

    fn report(&mut self, trouble: Trouble) {
        self.trouble.get_or_insert(trouble);
    }
}

impl<P: Provider> Relayer<P> {
    pub fn new(provider: P, key: PrivateKeySigner, chain_id: u64, policy: RelayPolicy) -> Self {
        let policy = RelayPolicy { confirmations: policy.confirmations.max(1), ..policy };
        Self { provider, signer: Signer { key, chain_id }, policy, memory: Mutex::default() }
    }

    /// Finishes what is deep enough, replaces what is stuck, and sends what waits. `now` is Unix seconds.
    ///
    /// Returns whether it recorded anything; if so, tick again at once. It may be dropped at any point.
    pub async fn tick<O: Outbox>(&self, outbox: &O, now: u64) -> Result<bool, RelayError<O::Error>> {
        let limit = UNMINED_MAX + self.memory().held.len();
        let unfinished = outbox.unfinished(limit).await.map_err(RelayError::Outbox)?;
        self.memory().keep_only(&unfinished.iter().map(|outgoing| outgoing.id.as_str()).collect());
        if unfinished.is_empty() {
            return Ok(false);
        }
        let Some(mut tick) = self.look(now).await.map_err(Trouble::from)? else { return Ok(false) };
        self.decide(&mut tick, unfinished).await;

        let changed = !tick.changes.is_empty();
        if changed {
            outbox.record(std::mem::take(&mut tick.changes)).await.map_err(RelayError::Outbox)?;
        }
        self.broadcast(&mut tick).await;
        tick.trouble.map_or(Ok(changed), |trouble| Err(trouble.into()))
    }

    /// Nothing while the endpoint is behind a flight that has ended, whose nonce it would offer again.
    async fn look(&self, now: u64) -> Result<Option<Tick>, Error> {
        let head = endpoint::header(&self.provider, BlockNumberOrTag::Latest).await?;
        // A chain that stays shorter was reorganised.
        let lags = |(block, seen_at): (u64, u64)| {
            head.number() < block && now.abs_diff(seen_at) < self.policy.replace_after_seconds
        };
        if self.memory().finished.is_some_and(lags) {
            return Ok(None);
        }
        // Asked by number, a node that lacks the block fails instead of giving an old count.
        let nonces_used = endpoint::nonce(&self.provider, self.address(), head.number()).await?;
        let confirmed = head.number().saturating_sub(self.policy.confirmations - 1);
        let (changes, transactions) = (Vec::new(), Vec::new());
        Ok(Some(Tick { now, head, confirmed, nonces_used, changes, transactions, trouble: None }))
    }

    async fn decide(&self, tick: &mut Tick, unfinished: Vec<Outgoing>) {
        let (mut mined, mut unmined, mut waiting) = (Vec::new(), Vec::new(), Vec::new());
        for Outgoing { id, message, flight } in unfinished {
            match flight {
                Some(flight) if flight.sender == self.address() && flight.nonce >= tick.nonces_used => {
                    unmined.push(Flying { id, message, flight });
                }
                Some(flight) => mined.push(Flying { id, message, flight }),
                None => waiting.push((id, message)),
            }
        }
        unmined.sort_by_key(|flying| flying.flight.nonce);
        let next_nonce = unmined.last().map_or(tick.nonces_used, |last| last.flight.nonce + 1);
        waiting.retain(|(id, _)| self.memory().is_due(id, tick.now, tick.nonces_used..next_nonce));
        waiting.sort_by_cached_key(|(id, _)| self.memory().keeps_failing(id));
        waiting.truncate(UNMINED_MAX.saturating_sub(unmined.len()));

        self.land(tick, &mined).await;
        if unmined.is_empty() && waiting.is_empty() {
            return;
        }
        let budget = self.gas_budget(&tick.head, &unmined).await;
        let Some(mut budget) = tick.note(budget) else { return };
        self.move_along(tick, &mut budget, &unmined).await;

        self.launch(tick, &mut budget, next_nonce, &waiting).await;
    }

    async fn gas_budget(&self, head: &Header, unmined: &[Flying]) -> Result<GasBudget, Error> {
        let no_base_fee =
            || Error::Nonsense("its blocks have no base fee, and the relayer needs EIP-1559".into());
        let base_fee = head.base_fee_per_gas.ok_or_else(no_base_fee)?.to();
        let tip: U128 = endpoint::ask(&self.provider, "eth_maxPriorityFeePerGas", [(); 0]).await?;
        let balance: U256 =
            endpoint::ask(&self.provider, "eth_getBalance", (self.address(), "latest")).await?;
        let spare = unmined
            .iter()
            .map(|flying| flying.flight.cost())
            .fold(balance.saturating_to(), u128::saturating_sub);
        Ok(GasBudget {
            base_fee,
            offer: Price::offer(base_fee, tip.to(), self.policy.fee_per_gas_max),
            spare,
        })
    }

    fn address(&self) -> Address {
        self.signer.key.address()
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
