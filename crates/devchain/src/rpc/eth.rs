//! Ethereum's own methods for reading the chain.

use alloy::consensus::Header;
use alloy::eips::{BlockId, BlockNumberOrTag};
use alloy::primitives::{Address, B256, U64, U128};
use alloy::rpc::types::{self, FeeHistory, Filter, FilterBlockOption, Log};

use super::{Answer, Params, json, unknown};
use crate::budget::{Access, Budget};
use crate::entry::Block;
use crate::error::Error;
use crate::ledger::Ledger;
use crate::machine::Machine;
use crate::{CHAIN_ID, view};

const PRIORITY_FEE_WEI: u128 = 1_000_000;
const FEE_HISTORY_BLOCKS_MAX: u64 = 1024;
const PERCENTILES_MAX: usize = 100;
const PUBLIC_LOG_BLOCKS_MAX: u64 = 10_000;
/// One block's logs are always given.
const LOGS_MAX: usize = 10_000;

pub(super) fn answer(ledger: &Ledger, method: &str, params: &Params, budget: &mut Budget) -> Answer {
    let (state, history) = (ledger.state(), &ledger.history);
    let at = |index, default: BlockId| Ok::<_, Error>(params.get::<Option<_>>(index)?.unwrap_or(default));
    let machine =
        |index, default| Ok::<_, Error>(Machine { state, block: readable(ledger, at(index, default)?)? });
    let latest = BlockId::latest();
    match method {
        "web3_clientVersion" => json(concat!("holdback-devchain/v", env!("CARGO_PKG_VERSION"))),
        "net_version" => json(CHAIN_ID.to_string()),
        "eth_chainId" => json(U64::from(CHAIN_ID)),
        "eth_blockNumber" => json(U64::from(ledger.head().number)),
        "eth_gasPrice" => json(U128::from(u128::from(ledger.settings().base_fee_wei) + PRIORITY_FEE_WEI)),
        "eth_maxPriorityFeePerGas" => json(U128::from(PRIORITY_FEE_WEI)),
        "eth_feeHistory" => json(fee_history(ledger, params, budget)?),

        "eth_getBalance" => json(machine(1, latest)?.state.balance(params.get(0)?)),
        "eth_getCode" => json(machine(1, latest)?.state.code(params.get(0)?)),
        "eth_getStorageAt" => {
            json(B256::from(machine(2, latest)?.state.slot(params.get(0)?, params.get(1)?)))
        }
        "eth_getTransactionCount" => json(U64::from(nonce(ledger, params.get(0)?, at(1, latest)?, budget)?)),
        "eth_call" => json(machine(1, latest)?.call(&params.get(0)?, budget)?),
        "eth_estimateGas" => {
            json(U64::from(machine(1, BlockId::pending())?.estimate_gas(&params.get(0)?, budget)?))
        }

        "eth_getTransactionByHash" => {
            let hash = params.get(0)?;
            let mined =
                history.block_with_transaction(hash, budget)?.and_then(|block| block.rpc_transaction());
            json(mined.or_else(|| ledger.pool.with_hash(hash).map(view::waiting)))
        }
        "eth_getTransactionReceipt" => json(
            history.block_with_transaction(params.get(0)?, budget)?.and_then(|block| block.rpc_receipt()),
        ),
        "eth_getBlockByNumber" | "eth_getBlockByHash" => match params.get::<BlockId>(0)? {
            id if id.is_pending() => json(<types::Block>::empty(types::Header::new(ledger.pending()))),
            id => {
                let full = params.get::<Option<bool>>(1)?.unwrap_or(false);
                json(block(ledger, id, budget)?.map(|block| block.into_rpc(full)))
            }
        },
        "eth_getLogs" => json(logs(ledger, &params.get(0)?, budget)?),
        _ => Err(unknown(method)),
    }
}

/// The number that a tag stands for. Only the chain's owner can undo a block, so the head counts as final.
fn number(ledger: &Ledger, tag: BlockNumberOrTag) -> u64 {
    match tag {
        BlockNumberOrTag::Number(number) => number,
        BlockNumberOrTag::Earliest => 0,
        _ => ledger.head().number,
    }
}

fn block(ledger: &Ledger, id: BlockId, budget: &mut Budget) -> Result<Option<Block>, Error> {
    match id {
        BlockId::Hash(hash) => ledger.history.block_with_hash(hash.block_hash, budget),
        BlockId::Number(tag) => ledger.history.block(number(ledger, tag), budget),
    }
}

fn not_found(id: BlockId) -> Error {
    Error::Params(format!("block {id} was not found"))
}

/// The block in which a read at `id` runs. Only the newest state is kept.
fn readable(ledger: &Ledger, id: BlockId) -> Result<Header, Error> {
    let head = &ledger.history.tip().head;
    match id {
        _ if id.is_pending() => Ok(ledger.pending()),
        BlockId::Hash(hash) if hash.block_hash == head.hash() => Ok(head.inner().clone()),
        BlockId::Number(tag) if number(ledger, tag) == head.number => Ok(head.inner().clone()),
        BlockId::Number(tag) if number(ledger, tag) > head.number => Err(not_found(id)),
        _ => {
            Err(Error::Params(format!("the embedded chain keeps no state for block {id}; ask for `latest`")))
        }
    }
}

fn nonce(ledger: &Ledger, account: Address, id: BlockId, budget: &mut Budget) -> Result<u64, Error> {
    let number = match id {
        _ if id.is_pending() => return Ok(ledger.pool.next_nonce(account, ledger.state().nonce(account))),
        BlockId::Number(tag) => Some(number(ledger, tag)).filter(|number| *number <= ledger.head().number),
        BlockId::Hash(_) => block(ledger, id, budget)?.map(|block| block.header.number),
    };
    ledger.history.nonce_after(number.ok_or_else(|| not_found(id))?, account, budget)
}

fn logs(ledger: &Ledger, filter: &Filter, budget: &mut Budget) -> Result<Vec<Log>, Error> {
    let (first, last) = match filter.block_option {
        FilterBlockOption::AtBlockHash(hash) => {
            let number =
                block(ledger, hash.into(), budget)?.ok_or_else(|| not_found(hash.into()))?.header.number;
            (number, number)
        }
        FilterBlockOption::Range { from_block, to_block } => (
            number(ledger, from_block.unwrap_or_default()),
            number(ledger, to_block.unwrap_or_default()).min(ledger.head().number),
        ),
    };
    if budget.access == Access::Public && last.saturating_sub(first) >= PUBLIC_LOG_BLOCKS_MAX {
        return Err(Error::Limit(format!(
            "logs are read from at most {PUBLIC_LOG_BLOCKS_MAX} blocks at once"
        )));
    }
    let mut logs = Vec::new();
    for number in first..=last {
        let Some(block) = ledger.history.block(number, budget)? else { break };
        logs.extend(block.rpc_logs().filter(|log| filter.matches(&log.inner)));
        if logs.len() > LOGS_MAX && first < last {
            return Err(Error::Limit(format!(
                "query returned more than {LOGS_MAX} results; ask for fewer blocks"
            )));
        }
    }
    // Their JSON is twice the size of their data, and is built before it can be counted.
    budget.spend_bytes(logs.iter().map(|log| log.data().data.len()).sum::<usize>() * 4)?;
    Ok(logs)
}

fn fee_history(ledger: &Ledger, params: &Params, budget: &mut Budget) -> Result<FeeHistory, Error> {
    let newest = number(ledger, params.get(1)?).min(ledger.head().number);
    let count = params.number(0)?.min(FEE_HISTORY_BLOCKS_MAX).min(newest + 1);
    let percentiles = params.get::<Option<Vec<f64>>>(2)?.unwrap_or_default().len();
    if percentiles > PERCENTILES_MAX {
        return Err(Error::Params(format!("at most {PERCENTILES_MAX} percentiles are given")));
    }
    let mut history = FeeHistory { oldest_block: newest + 1 - count, ..FeeHistory::default() };
    for number in history.oldest_block..=newest {
        let Some(Block { header, .. }) = ledger.history.block(number, budget)? else { break };
        history.base_fee_per_gas.push(header.base_fee_per_gas.unwrap_or_default().into());
        history.gas_used_ratio.push(header.gas_used as f64 / header.gas_limit as f64);
    }
    history.base_fee_per_gas.push(ledger.settings().base_fee_wei.into());
    history.reward = Some(vec![vec![PRIORITY_FEE_WEI; percentiles]; count as usize]);
    Ok(history)
}
