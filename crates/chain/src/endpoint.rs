//! Single questions to an RPC endpoint, each with a time limit.
//!
//! Answers are read into the few fields that are needed. That is quick, and a rollup's own transaction
//! types do not break it.

use std::time::Duration;

use alloy::eips::BlockNumberOrTag;
use alloy::primitives::{Address, B256, Bloom, U64, U128};
use alloy::providers::Provider;
use alloy::rpc::json_rpc::{RpcRecv, RpcSend};
use alloy::rpc::types::Log;
use alloy::transports::{RpcError, TransportError, TransportErrorKind, TransportResult};
use futures_util::future::join_all;
use serde::Deserialize;

use crate::Error;

const ANSWER_WAIT_MAX: Duration = Duration::from_secs(30);
const CALLS_AT_ONCE_MAX: usize = 8;

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Header {
    number: U64,
    timestamp: U64,
    pub hash: B256,
    pub parent_hash: B256,
    pub logs_bloom: Bloom,
    pub base_fee_per_gas: Option<U128>,
}

impl Header {
    pub fn number(&self) -> u64 {
        self.number.to()
    }

    pub fn time(&self) -> u64 {
        self.timestamp.to()
    }
}

/// An error for an answer that a later one should put right.
pub(crate) fn unsettled(what: &str) -> Error {
    Error::Rpc(TransportErrorKind::custom_str(&format!("{what}; it lags, or the chain is reorganising")))
}

pub(crate) async fn in_time<T>(call: impl IntoFuture<Output = T>) -> TransportResult<T> {
    tokio::time::timeout(ANSWER_WAIT_MAX, call).await.map_err(|_| {
        TransportErrorKind::custom_str(&format!("no answer in {} seconds", ANSWER_WAIT_MAX.as_secs()))
    })
}

pub(crate) async fn ask<T: RpcRecv>(
    provider: &impl Provider,
    method: &'static str,
    params: impl RpcSend,
) -> Result<T, Error> {
    in_time(provider.client().request(method, params)).await.flatten().map_err(Error::Rpc)
}

pub(crate) async fn header(
    provider: &impl Provider,
    block: impl Into<BlockNumberOrTag>,
) -> Result<Header, Error> {
    let block = block.into();
    let header: Option<Header> = ask(provider, "eth_getBlockByNumber", (block, false)).await?;
    header
        .filter(|header| block.as_number().is_none_or(|number| number == header.number()))
        .ok_or_else(|| unsettled(&format!("it lacks block {block}")))
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Receipt {
    pub block_number: U64,
    /// Empty if the transaction reverted.
    pub logs: Vec<Log>,
}

pub(crate) async fn receipt(provider: &impl Provider, transaction: B256) -> Result<Option<Receipt>, Error> {
    ask(provider, "eth_getTransactionReceipt", (transaction,)).await
}

/// How many nonces `account` had used by `block`.
pub(crate) async fn nonce(
    provider: &impl Provider,
    account: Address,
    block: impl Into<BlockNumberOrTag>,
) -> Result<u64, Error> {
    ask::<U64>(provider, "eth_getTransactionCount", (account, block.into())).await.map(|count| count.to())
}

/// Whether the endpoint is up and will not answer this.
pub(crate) fn is_refusal(error: &TransportError) -> bool {
    match error {
        RpcError::Transport(TransportErrorKind::HttpError(http)) => http.status < 500,
        RpcError::Transport(kind) => matches!(kind, TransportErrorKind::MissingBatchResponse(_)),
        _ => true,
    }
}

pub(crate) fn is_rate_limit(error: &TransportError) -> bool {
    match error {
        RpcError::Transport(TransportErrorKind::HttpError(http)) => http.status == 429,
        RpcError::ErrorResp(response) => response.code == 429 || response.message.contains("rate limit"),
        _ => false,
    }
}

/// Whether the endpoint failed, and not the one call.
fn is_outage(error: &Error) -> bool {
    matches!(error, Error::Rpc(error) if error.as_error_resp().is_none_or(|response| response.is_retry_err()))
}

/// Runs `calls` a few at a time, in order. An outage ends it, so the answers may be fewer.
pub(crate) async fn gather<T>(calls: Vec<impl Future<Output = Result<T, Error>>>) -> Vec<Result<T, Error>> {
    let mut answers = Vec::with_capacity(calls.len());
    let mut calls = calls.into_iter();
    loop {
        let group = join_all(calls.by_ref().take(CALLS_AT_ONCE_MAX)).await;
        let endpoint_is_down = group.iter().all(|answer| answer.as_ref().is_err_and(is_outage));
        answers.extend(group);
        if endpoint_is_down || calls.len() == 0 {
            return answers;
        }
    }
}
