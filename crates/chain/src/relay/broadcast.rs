//! Hands recorded transactions to the endpoint. No answer here decides anything: the next tick looks them up.

use alloy::primitives::Bytes;
use alloy::providers::Provider;
use alloy::rpc::client::BatchRequest;
use alloy::transports::{TransportError, TransportResult};
use serde::de::IgnoredAny;

use super::{Relayer, Tick, Trouble};
use crate::{Error, endpoint};

const METHOD: &str = "eth_sendRawTransaction";
/// The most that public endpoints commonly take. The embedded chain writes a batch to disk at once.
const BATCH_MAX: usize = 10;
/// How clients say that they have the transaction already, or one with its nonce.
const HARMLESS: [&str; 5] = [
    "already known",
    "already imported",
    "known transaction",
    "nonce too low",
    "replacement transaction underpriced",
];

impl<P: Provider> Relayer<P> {
    pub(super) async fn broadcast(&self, tick: &mut Tick) {
        let transactions = std::mem::take(&mut tick.transactions);
        let size = if self.memory().batches_fail { 1 } else { BATCH_MAX };
        for group in transactions.chunks(size) {
            let errors = self.send_group(group).await.unwrap_or_else(|error| vec![error]);
            let unanswered = errors.iter().any(|error| !error.is_error_resp());
            for trouble in errors.into_iter().filter_map(|error| self.trouble_in(error)) {
                tick.report(trouble);
            }
            if unanswered {
                // Either way of sending may be the one that this endpoint does not take.
                self.memory().batches_fail = group.len() > 1;
                return;
            }
        }
    }

    async fn send_group(&self, group: &[Bytes]) -> TransportResult<Vec<TransportError>> {
        let client = self.provider.client();
        if let [raw] = group {
            let answer = endpoint::in_time(client.request::<_, IgnoredAny>(METHOD, (raw.clone(),))).await?;
            return Ok(answer.err().into_iter().collect());
        }
        let mut batch = BatchRequest::new(client);
        let mut answers = Vec::new();
        for raw in group {
            answers.push(batch.add_call::<_, IgnoredAny>(METHOD, &(raw.clone(),))?);
        }
        endpoint::in_time(batch.send()).await??;
        let mut errors = Vec::new();
        for answer in answers {
            errors.extend(answer.await.err());
        }
        Ok(errors)
    }

    fn trouble_in(&self, error: TransportError) -> Option<Trouble> {
        let words = error.as_error_resp().map(|response| response.message.to_lowercase()).unwrap_or_default();
        if words.contains("insufficient funds") {
            return Some(Trouble::NoGas(self.address()));
        }
        (!HARMLESS.iter().any(|harmless| words.contains(harmless))).then(|| Error::Rpc(error).into())
    }
}
