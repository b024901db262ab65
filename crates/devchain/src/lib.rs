//! An EVM chain inside the process, reached as a real one is.
//!
//! [`DevChain`] is a JSON-RPC transport for alloy, so code written against a `Provider` runs
//! unchanged on it, on anvil and on a public chain. Each transaction is mined at once, in a block
//! of its own. The chain lives in memory and keeps the newest state only.

mod clock;
mod error;
mod ledger;
mod machine;
mod rpc;

use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll};
use std::time::Duration;

use alloy::primitives::{U256, utils::Unit};
use alloy::providers::RootProvider;
use alloy::rpc::client::RpcClient;
use alloy::rpc::json_rpc::{RequestPacket, ResponsePacket};
use alloy::signers::local::PrivateKeySigner;
use alloy::transports::{TransportError, TransportFut};

use crate::ledger::Ledger;

/// The chain id, which is also anvil's.
pub const CHAIN_ID: u64 = 31337;

const FUNDED_ETHER: u64 = 10_000;
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// A chain in memory. Clones share it.
#[derive(Clone, Default)]
pub struct DevChain {
    ledger: Arc<Mutex<Ledger>>,
}

impl DevChain {
    /// A chain with only its genesis block, stamped with the system's time.
    pub fn new() -> Self {
        Self::default()
    }

    /// A client for `ProviderBuilder::connect_client`.
    pub fn client(&self) -> RpcClient {
        RpcClient::new(self.clone(), true).with_poll_interval(POLL_INTERVAL)
    }

    /// A provider with no wallet.
    pub fn provider(&self) -> RootProvider {
        RootProvider::new(self.client())
    }

    /// A fresh key that holds 10,000 ether for gas. `anvil_setBalance` funds any other address.
    pub fn funded_account(&self) -> PrivateKeySigner {
        let signer = PrivateKeySigner::random();
        self.ledger().machine.set_balance(signer.address(), U256::from(FUNDED_ETHER) * Unit::ETHER.wei());
        signer
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().expect("a panic while mining leaves the chain in an unknown state")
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
            let mut ledger = chain.ledger();
            Ok(match packet {
                RequestPacket::Single(request) => ResponsePacket::Single(rpc::respond(&mut ledger, &request)),
                RequestPacket::Batch(requests) => ResponsePacket::Batch(
                    requests.iter().map(|request| rpc::respond(&mut ledger, request)).collect(),
                ),
            })
        })
    }
}
