//! Asks the chain's node, and follows a transaction to its receipt.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use alloy::primitives::B256;
use bytes::Bytes;
use holdback_protocol::trajectory::Part;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{HeaderMap, Method, StatusCode};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::gas::Transaction;
use crate::gateway::{Call, Shared, exchange};
use crate::json;
use crate::limits::{RECEIPT_WAIT_MAX, REPLY_BYTES_MAX};
use crate::outbound::{Failure, Outgoing};
use crate::refusal::Refusal;
use crate::route::Destination;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const LOOKUP_WAIT_MAX: Duration = Duration::from_secs(10);

/// The transactions that are charged, or will be. It is locked while one is sent, so that of two copies that come at
/// once the one that the node takes is the one that is charged.
#[derive(Default)]
pub(crate) struct Sent(Mutex<HashSet<B256>>);

pub(super) fn json_headers() -> HeaderMap {
    HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))])
}

pub(super) struct Node<'a> {
    shared: &'a Arc<Shared>,
    upstream: &'a Destination,
}

pub(super) type Passed = Result<(StatusCode, Bytes), Failure>;

impl<'a> Node<'a> {
    pub fn of(shared: &'a Arc<Shared>) -> Result<Self, Refusal> {
        let upstream = shared.routes.rpc.as_ref();
        Ok(Self {
            shared,
            upstream: upstream.ok_or(Refusal::forbidden("no_upstream", "This run has no chain"))?,
        })
    }

    /// The path of a node's URL is often its key.
    pub fn shown(&self) -> String {
        self.upstream.url.origin().ascii_serialization() + "/"
    }

    async fn ask(&self, body: Bytes, cut: &CancellationToken) -> Passed {
        let (url, secrets) = (self.upstream.url.clone(), &self.upstream.secrets);
        let outgoing =
            Outgoing { method: Method::POST, url, headers: json_headers(), body, secrets, is_read: true };
        let mut reply = self.shared.routes.to_upstreams.send(outgoing, cut).await?;
        let mut response = self.shared.memory.hold(REPLY_BYTES_MAX);
        reply.read_into(&mut response).await.map_err(Failure::Broken)?;
        Ok((reply.status, response.into_bytes()))
    }

    pub async fn pass(&self, call: &mut Call, request: Bytes) -> Passed {
        let passed = self.ask(request.clone(), &call.cut).await;
        self.record(call, &request, &passed);
        passed
    }

    fn record(&self, call: &Call, request: &[u8], passed: &Passed) {
        let (status, response) = match passed {
            Ok((status, response)) => (Some(*status), &response[..]),
            Err(Failure::Broken(_)) => (None, &[][..]),
            Err(Failure::Unsent(_)) => return,
        };
        call.record(
            &self.upstream.place,
            status,
            status.is_some(),
            exchange(&self.shown(), request, response),
        );
    }

    async fn look_up(&self, method: &str, hash: B256, cut: &CancellationToken) -> Option<Bytes> {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": [hash]}).to_string();
        Some(timeout(LOOKUP_WAIT_MAX, self.ask(request.into(), cut)).await.ok()?.ok()?.1)
    }

    async fn receipt(&self, transaction: &Transaction, cut: &CancellationToken) -> Option<Bytes> {
        let response = self.look_up("eth_getTransactionReceipt", transaction.hash, cut).await;
        response.filter(|response| transaction.paid(response).is_some())
    }

    /// An error alone does not show it: a node also answers so when it has the transaction already.
    async fn has_refused(&self, passed: &Passed, hash: B256, cut: &CancellationToken) -> bool {
        let is_unknown =
            |response: Bytes| json::strict(&response).is_ok_and(|it| it.get("result") == Some(&Value::Null));
        match passed {
            Err(failure) => matches!(failure, Failure::Unsent(_)),
            Ok((status, _)) if status.is_client_error() || status.is_redirection() => true,
            Ok((_, response)) => {
                json::strict(response).is_ok_and(|response| response["error"].is_object())
                    && self.look_up("eth_getTransactionByHash", hash, cut).await.is_some_and(is_unknown)
            }
        }
    }

    pub async fn send(&self, call: &mut Call, request: Bytes, transaction: Transaction) -> Passed {
        let mut sent = self.shared.sent.0.lock().await;
        if sent.contains(&transaction.hash) {
            drop(sent);
            return self.pass(call, request).await;
        }
        let most = self.shared.prices.gas_cost(transaction.wei_max);
        let reservation = call.reserve(most).await.map_err(Failure::Unsent)?;
        if let Some(left) = reservation.alone_with {
            return Err(Failure::Unsent(self.shared.over_budget(&self.shown(), most, left)));
        }
        let passed = self.ask(request.clone(), &call.cut).await;
        if self.has_refused(&passed, transaction.hash, &call.cut).await {
            self.record(call, &request, &passed);
            return passed;
        }
        sent.insert(transaction.hash);
        drop(sent);

        let first = self.receipt(&transaction, &call.cut).await;
        if first.is_none() {
            // The agent need not wait for a block, and a crash before it must not hide what was sent.
            self.record(call, &request, &passed);
        }
        let (shared, cut, slot) = (self.shared.clone(), call.cut.clone(), call.slot.clone());
        let is_mined = first.is_some();
        let settle = async move {
            let receipt = match (first, Node::of(&shared)) {
                (None, Ok(node)) => node.await_receipt(&transaction, &cut).await,
                (first, _) => first,
            };
            let response = receipt.unwrap_or_default();
            let parts = [(Part::Request, request.to_vec()), (Part::Response, response.to_vec())];
            shared.charge(reservation, transaction.deed(&response), parts.into());
            drop(slot);
        };
        if is_mined {
            settle.await;
        } else {
            self.shared.calls.spawn(settle);
        }
        passed
    }

    async fn await_receipt(&self, transaction: &Transaction, cut: &CancellationToken) -> Option<Bytes> {
        let poll = async {
            let mut pause = FIRST_PAUSE;
            loop {
                sleep(pause).await;
                pause = (pause * 2).min(LONGEST_PAUSE);
                if let Some(receipt) = self.receipt(transaction, cut).await {
                    return receipt;
                }
            }
        };
        cut.run_until_cancelled(timeout(RECEIPT_WAIT_MAX, poll)).await?.ok()
    }
}
