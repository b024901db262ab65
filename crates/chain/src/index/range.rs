//! Fetches the logs of a range of blocks, and checks that they are all there and all of one chain.

use std::collections::{BTreeMap, BTreeSet};

use alloy::eips::BlockNumberOrTag;
use alloy::primitives::{B256, BloomInput};
use alloy::providers::Provider;
use alloy::rpc::client::BatchRequest;
use alloy::rpc::types::{Filter, Log};
use alloy::transports::TransportResult;

use super::{Indexer, Logged, Mark};
use crate::endpoint::{self, Header, is_rate_limit, is_refusal, unsettled};
use crate::logs::LOGS_TRUSTED_MAX;
use crate::{Error, Event};

const EVENTS_MAX: usize = 2_000;
/// Nodes behind one address differ near the head, so blocks this new are checked one by one.
const RECENT_BLOCKS: u64 = 128;

/// A log with every field that a mined one has.
struct Placed {
    block: u64,
    block_hash: B256,
    transaction: B256,
    index: u64,
    log: Log,
}

impl<P: Provider> Indexer<P> {
    /// The events from block `first` to the returned mark, which is at most block `last`.
    pub(super) async fn read_range(
        &self,
        first: u64,
        last: u64,
        head: &Header,
    ) -> Result<(Mark, Vec<Logged>), Error> {
        let (mut end, logs) = self.fetch_what_is_allowed(first, last).await?;
        let mut logs = self.place(logs, first, end.number())?;
        if logs.len() >= LOGS_TRUSTED_MAX {
            let cut = logs[EVENTS_MAX.min(logs.len() - 1)].block.saturating_sub(1).max(logs[0].block);
            logs.retain(|log| log.block <= cut);
            self.span().shrink_to(2 * (cut - first + 1).min(end.number() - first + 1).min(5_000));
            end = endpoint::header(&self.provider, cut).await?;
        }
        let mark = Mark { block: end.number(), hash: end.hash };
        let headers = self.check(&logs, first, end, head.number()).await?;

        let mut events = Vec::with_capacity(logs.len());
        for Placed { block, transaction, index, log, .. } in logs {
            let time = headers.get(&block).map(Header::time).or(log.block_timestamp);
            let time = time.ok_or_else(|| unsettled(&format!("it lacks block {block}")))?;
            events.extend(Event::decode(&log)?.map(|event| Logged {
                block,
                time,
                transaction,
                log_index: index,
                event,
            }));
        }
        Ok((mark, events))
    }

    /// Endpoints word their caps in many ways, so whatever may be one halves the range.
    async fn fetch_what_is_allowed(&self, first: u64, last: u64) -> Result<(Header, Vec<Log>), Error> {
        loop {
            let blocks = self.span().blocks().min(last - first + 1);
            let end = first + (blocks - 1);
            match self.fetch(first, end).await {
                Ok((Some(header), logs)) if header.number() == end => {
                    self.span().succeeded_with(blocks);
                    return Ok((header, logs));
                }
                Ok(_) => return Err(unsettled(&format!("it lacks block {end}"))),
                Err(error) if is_rate_limit(&error) => return Err(Error::Rpc(error)),
                Err(error) => {
                    self.span().shrink_to(blocks / 2);
                    if blocks == 1 || !is_refusal(&error) {
                        return Err(Error::Rpc(error));
                    }
                }
            }
        }
    }

    /// A node that lacks a range's last blocks may answer as if they were empty. A batch goes to one
    /// node, so the header that comes with the logs shows that it had them.
    async fn fetch(&self, first: u64, last: u64) -> TransportResult<(Option<Header>, Vec<Log>)> {
        let client = self.provider.client();
        let block = (BlockNumberOrTag::Number(last), false);
        let filter = (Filter::new().address(self.addresses.clone()).select(first..=last),);
        let mut batch = BatchRequest::new(client);
        let header = batch.add_call("eth_getBlockByNumber", &block)?;
        let logs = batch.add_call("eth_getLogs", &filter)?;
        let answers = match endpoint::in_time(batch.send()).await? {
            Ok(()) => header.await,
            Err(error) => Err(error),
        };
        match answers {
            Ok(None) => Ok((None, Vec::new())),
            Ok(header) => Ok((header, logs.await?)),
            Err(error) if is_refusal(&error) && !is_rate_limit(&error) => {
                // Some endpoints take no batches.
                let header = endpoint::in_time(client.request("eth_getBlockByNumber", block)).await??;
                Ok((header, endpoint::in_time(client.request("eth_getLogs", filter)).await??))
            }
            Err(error) => Err(error),
        }
    }

    /// Puts logs in the chain's order, each once.
    fn place(&self, logs: Vec<Log>, first: u64, last: u64) -> Result<Vec<Placed>, Error> {
        let place = |log: Log| {
            Some(Placed {
                block: log.block_number.filter(|block| (first..=last).contains(block))?,
                block_hash: log.block_hash?,
                transaction: log.transaction_hash?,
                index: log.log_index?,
                log: (self.addresses.contains(&log.address()) && !log.removed).then_some(log)?,
            })
        };
        let placed: Option<Vec<_>> = logs.into_iter().map(place).collect();
        let mut placed =
            placed.ok_or_else(|| unsettled("it gave a log that is not of the blocks asked for"))?;
        placed.sort_by_key(|log| (log.block, log.index));
        if placed
            .windows(2)
            .any(|pair| pair[0].block == pair[1].block && pair[0].block_hash != pair[1].block_hash)
        {
            return Err(unsettled("it gave logs of two blocks with one number"));
        }
        placed.dedup_by_key(|log| (log.block, log.index, log.transaction));
        Ok(placed)
    }

    /// Checks `logs` against the chain that ends in `end`, and returns the headers that this took.
    ///
    /// If the last log's block is in the chain, the node that answered had that block and all before it.
    /// Its silence about later blocks is checked by their blooms, and by asking for them by hash.
    async fn check(
        &self,
        logs: &[Placed],
        first: u64,
        end: Header,
        head: u64,
    ) -> Result<BTreeMap<u64, Header>, Error> {
        let last_logged = logs.last().map(|log| log.block);
        // One confirmation is for chains that do not fork, where a header for each event would be waste.
        let doubted = last_logged.filter(|_| self.confirmations == 1).unwrap_or(first);
        let walked =
            doubted.max(head.saturating_sub(self.confirmations).saturating_sub(RECENT_BLOCKS))..=end.number();
        let untimed = logs.iter().filter(|log| log.log.block_timestamp.is_none()).map(|log| log.block);
        let mut wanted: BTreeSet<u64> = walked.clone().chain(untimed).chain(last_logged).collect();
        wanted.remove(&end.number());

        let calls = wanted.into_iter().map(|block| endpoint::header(&self.provider, block)).collect();
        let mut headers = BTreeMap::from([(end.number(), end)]);
        for header in endpoint::gather(calls).await {
            let header = header?;
            headers.insert(header.number(), header);
        }
        let differs = |block: u64, hash: B256| headers.get(&block).is_some_and(|header| header.hash != hash);
        if logs.iter().any(|log| differs(log.block, log.block_hash))
            || headers.values().any(|header| differs(header.number() - 1, header.parent_hash))
        {
            return Err(unsettled("its logs and its blocks are of different chains"));
        }

        let silent = walked
            .filter(|block| logs.binary_search_by_key(block, |log| log.block).is_err())
            .filter_map(|block| headers.get(&block))
            .filter(|header| {
                self.addresses
                    .iter()
                    .any(|it| header.logs_bloom.contains_input(BloomInput::Raw(it.as_slice())))
            });
        let calls = silent.map(|header| self.check_is_empty(header.number(), header.hash)).collect();
        endpoint::gather(calls).await.into_iter().collect::<Result<(), _>>()?;
        Ok(headers)
    }

    async fn check_is_empty(&self, block: u64, hash: B256) -> Result<(), Error> {
        let filter = Filter::new().address(self.addresses.clone()).at_block_hash(hash);
        let logs: Vec<Log> = endpoint::ask(&self.provider, "eth_getLogs", (filter,)).await?;
        if logs.is_empty() {
            Ok(())
        } else {
            Err(unsettled(&format!("it left out the logs of block {block}")))
        }
    }
}
