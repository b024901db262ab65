//! An EVM chain inside the process, reached as a real one is.
//!
//! [`DevChain`] is a JSON-RPC transport for alloy, so code written against a `Provider` runs
//! unchanged on it, on anvil and on a public chain. Each transaction is mined at once, in a block
//! of its own. The chain lives in a folder or in memory, and keeps the newest state only.

mod budget;
mod clock;
mod disk;
mod entry;
mod error;
mod history;
mod ledger;
mod machine;
mod pool;
mod rpc;
mod state;
mod tip;
mod view;

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll};
use std::time::Duration;

use alloy::primitives::{Address, U256, utils::Unit};
use alloy::providers::RootProvider;
use alloy::rpc::client::RpcClient;
use alloy::rpc::json_rpc::{RequestPacket, Response, ResponsePacket, ResponsePayload, SerializedRequest};
use alloy::signers::local::PrivateKeySigner;
use alloy::transports::{TransportError, TransportErrorKind, TransportFut};

pub use crate::budget::Access;
use crate::budget::Budget;
use crate::disk::Journal;
use crate::error::Error;
pub use crate::error::OpenError;
use crate::ledger::Ledger;
use crate::rpc::wire::{self, Body};

/// The chain id, which is also anvil's.
pub const CHAIN_ID: u64 = 31337;

const FUNDED_ETHER: u64 = 10_000;
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// A chain. Clones share it.
#[derive(Clone)]
pub struct DevChain {
    ledger: Arc<Mutex<Ledger>>,
    on_disk: bool,
}

impl Default for DevChain {
    fn default() -> Self {
        let ledger = Ledger::load(Journal::in_memory()).expect("an empty journal in memory cannot fail");
        Self { ledger: Arc::new(Mutex::new(ledger)), on_disk: false }
    }
}

impl DevChain {
    /// A chain in memory with only its genesis block, stamped with the system's time.
    pub fn new() -> Self {
        Self::default()
    }

    /// The chain in `folder`, which is made if need be. Whatever it answers is on disk first.
    ///
    /// The folder is locked until the last clone, client and provider is dropped.
    pub fn open(folder: &Path) -> Result<Self, OpenError> {
        Ok(Self { ledger: Arc::new(Mutex::new(Ledger::load(Journal::open(folder)?)?)), on_disk: true })
    }

    /// A client for `ProviderBuilder::connect_client`, with [`Access::Full`].
    pub fn client(&self) -> RpcClient {
        RpcClient::new(self.clone(), true).with_poll_interval(POLL_INTERVAL)
    }

    /// A provider with no wallet.
    pub fn provider(&self) -> RootProvider {
        RootProvider::new(self.client())
    }

    /// A fresh key that holds 10,000 ether for gas.
    pub fn funded_account(&self) -> PrivateKeySigner {
        let signer = PrivateKeySigner::random();
        self.fund_gas(signer.address());
        signer
    }

    /// Tops `account` up to 10,000 ether. If the disk fails, the account's next transaction says so.
    pub fn fund_gas(&self, account: Address) {
        let funded = U256::from(FUNDED_ETHER) * Unit::ETHER.wei();
        let _ = self.durably(|ledger| {
            if ledger.state().balance(account) < funded {
                ledger.set_balance(account, funded)
            } else {
                Ok(())
            }
        });
    }

    /// Answers one JSON-RPC request or batch. It blocks, so a server calls it off its async threads.
    pub fn answer(&self, json: &[u8], access: Access) -> Vec<u8> {
        let answer =
            Body::parse(json, access).and_then(|body| self.durably(|ledger| body.answer(ledger, access)));
        answer.unwrap_or_else(wire::refusal)
    }

    /// The lock is held until the disk has the changes, so nobody sees a block that a crash could undo.
    fn durably<T>(&self, work: impl FnOnce(&mut Ledger) -> T) -> Result<T, Error> {
        // The EVM runs before anything changes, so a panic inside it leaves the chain whole.
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner).durably(work)
    }

    fn respond(&self, packet: &RequestPacket) -> Result<ResponsePacket, TransportError> {
        let respond = |ledger: &mut Ledger, request: &SerializedRequest| {
            let payload =
                match rpc::answer(ledger, request.method(), request.params(), &mut Budget::new(Access::Full))
                {
                    Ok(value) => ResponsePayload::Success(value),
                    Err(error) => ResponsePayload::Failure(error.into()),
                };
            Response { id: request.id().clone(), payload }
        };
        let responses = self.durably(|ledger| match packet {
            RequestPacket::Single(request) => ResponsePacket::Single(respond(ledger, request)),
            RequestPacket::Batch(requests) => {
                ResponsePacket::Batch(requests.iter().map(|request| respond(ledger, request)).collect())
            }
        });
        responses.map_err(TransportErrorKind::custom)
    }
}

impl tower::Service<RequestPacket> for DevChain {
    type Response = ResponsePacket;
    type Error = TransportError;
    type Future = TransportFut<'static>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, packet: RequestPacket) -> Self::Future {
        let chain = self.clone();
        Box::pin(async move {
            if !chain.on_disk {
                return chain.respond(&packet);
            }
            // A wait for the disk, ours or the lock holder's, must not stall other tasks.
            tokio::task::spawn_blocking(move || chain.respond(&packet))
                .await
                .map_err(TransportErrorKind::custom)?
        })
    }
}
