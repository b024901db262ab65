//! The JSON-RPC methods: Ethereum's own, and anvil's for moving time and setting up accounts.

use alloy::eips::{BlockId, BlockNumberOrTag};
use alloy::primitives::{Address, Bytes, U64, U256};
use alloy::rpc::json_rpc::{Response, ResponsePayload, SerializedRequest};
use alloy::rpc::types::FeeHistory;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::CHAIN_ID;
use crate::error::Error;
use crate::ledger::{BASE_FEE_WEI, Ledger};

const PRIORITY_FEE_WEI: u64 = 1_000_000;
const FEE_HISTORY_BLOCKS_MAX: u64 = 1024;
const BLOCKS_MINED_AT_ONCE_MAX: u64 = 100_000;

type Answer = Result<Box<RawValue>, Error>;

pub(crate) fn respond(ledger: &mut Ledger, request: &SerializedRequest) -> Response {
    let answer = Params::of(request).and_then(|params| answer(ledger, request.method(), &params));
    let payload = match answer {
        Ok(value) => ResponsePayload::Success(value),
        Err(error) => ResponsePayload::Failure(error.into()),
    };
    Response { id: request.id().clone(), payload }
}

fn answer(ledger: &mut Ledger, method: &str, params: &Params) -> Answer {
    let readable =
        |index, default: BlockId| ledger.readable(params.get::<Option<_>>(index)?.unwrap_or(default));
    let latest = BlockId::latest();
    match method {
        "web3_clientVersion" => json(concat!("holdback-devchain/v", env!("CARGO_PKG_VERSION"))),
        "net_version" => json(CHAIN_ID.to_string()),
        "eth_chainId" => json(U64::from(CHAIN_ID)),
        "eth_blockNumber" => json(U64::from(ledger.head().number)),
        "eth_gasPrice" => json(U64::from(BASE_FEE_WEI + PRIORITY_FEE_WEI)),
        "eth_maxPriorityFeePerGas" => json(U64::from(PRIORITY_FEE_WEI)),
        "eth_feeHistory" => json(fee_history(ledger, params)?),

        "eth_getBalance" => readable(1, latest).and(json(ledger.machine.account(params.get(0)?).balance)),
        "eth_getTransactionCount" => {
            readable(1, latest).and(json(U64::from(ledger.machine.account(params.get(0)?).nonce)))
        }
        "eth_getCode" => readable(1, latest).and(json(ledger.machine.code(params.get(0)?))),
        "eth_getStorageAt" => {
            readable(2, latest).and(json(ledger.machine.storage(params.get(0)?, params.get(1)?)))
        }
        "eth_call" => json(ledger.machine.call(&readable(1, latest)?, &params.get(0)?)?),
        "eth_estimateGas" => {
            json(U64::from(ledger.machine.estimate_gas(&readable(1, BlockId::pending())?, &params.get(0)?)?))
        }

        "eth_sendRawTransaction" => json(ledger.send(&params.get::<Bytes>(0)?)?),
        "eth_getTransactionByHash" => json(ledger.transaction(params.get(0)?).map(|mined| &mined.0)),
        "eth_getTransactionReceipt" => json(ledger.transaction(params.get(0)?).map(|mined| &mined.1)),
        "eth_getBlockByNumber" | "eth_getBlockByHash" => {
            json(ledger.block(params.get(0)?, params.get::<Option<bool>>(1)?.unwrap_or(false)))
        }
        "eth_getLogs" => json(ledger.logs(&params.get(0)?)?),

        "evm_increaseTime" | "anvil_increaseTime" => json(ledger.clock.advance(params.number(0)?)),
        "evm_setNextBlockTimestamp" | "anvil_setNextBlockTimestamp" => {
            pin_next_block(ledger, params.number(0)?).and(json(()))
        }
        "evm_mine" => {
            if let Some(timestamp) = params.get::<Option<U64>>(0)? {
                pin_next_block(ledger, timestamp.to())?;
            }
            ledger.mine_empty();
            json("0x0")
        }
        "anvil_mine" => mine_many(ledger, params).and(json(())),
        "anvil_setBalance" => {
            ledger.machine.set_balance(params.get::<Address>(0)?, params.get::<U256>(1)?);
            json(())
        }
        "anvil_setCode" => json(ledger.machine.set_code(params.get(0)?, params.get(1)?)?),
        _ => Err(Error::UnknownMethod(method.into())),
    }
}

fn pin_next_block(ledger: &mut Ledger, timestamp: u64) -> Result<(), Error> {
    let head = ledger.head().timestamp;
    if timestamp < head {
        return Err(Error::Params(format!("timestamp {timestamp} is before the newest block's, {head}")));
    }
    ledger.clock.pin_next_block(timestamp);
    Ok(())
}

fn mine_many(ledger: &mut Ledger, params: &Params) -> Result<(), Error> {
    let count = params.get::<Option<U64>>(0)?.map_or(1, |count| count.to());
    let interval_seconds = params.get::<Option<U64>>(1)?.map_or(0, |interval| interval.to());
    if count > BLOCKS_MINED_AT_ONCE_MAX {
        return Err(Error::Params(format!("at most {BLOCKS_MINED_AT_ONCE_MAX} blocks are mined at once")));
    }
    for _ in 0..count {
        ledger.clock.advance(interval_seconds);
        ledger.mine_empty();
    }
    Ok(())
}

fn fee_history(ledger: &Ledger, params: &Params) -> Result<FeeHistory, Error> {
    let newest = ledger.number(params.get::<BlockNumberOrTag>(1)?).min(ledger.head().number);
    let count = params.number(0)?.min(FEE_HISTORY_BLOCKS_MAX).min(newest + 1);
    let percentiles = params.get::<Option<Vec<f64>>>(2)?.unwrap_or_default();
    let oldest_block = newest + 1 - count;
    let blocks = (oldest_block..=newest).filter_map(|number| ledger.block(number.into(), false));
    Ok(FeeHistory {
        oldest_block,
        base_fee_per_gas: vec![BASE_FEE_WEI.into(); count as usize + 1],
        gas_used_ratio: blocks
            .map(|block| block.header.gas_used as f64 / block.header.gas_limit as f64)
            .collect(),
        reward: Some(vec![vec![PRIORITY_FEE_WEI.into(); percentiles.len()]; count as usize]),
        ..FeeHistory::default()
    })
}

fn json(value: impl Serialize) -> Answer {
    serde_json::value::to_raw_value(&value).map_err(|error| Error::Halted(error.to_string()))
}

/// A request's parameters by position. One that is left out reads as `null`.
struct Params(Vec<Value>);

impl Params {
    fn of(request: &SerializedRequest) -> Result<Self, Error> {
        let list: Option<_> = serde_json::from_str(request.params().map_or("null", RawValue::get))
            .map_err(|error| Error::Params(error.to_string()))?;
        Ok(Self(list.unwrap_or_default()))
    }

    fn get<T: DeserializeOwned>(&self, index: usize) -> Result<T, Error> {
        T::deserialize(self.0.get(index).unwrap_or(&Value::Null))
            .map_err(|error| Error::Params(format!("parameter {index}: {error}")))
    }

    /// Clients send these as JSON numbers or as hex strings.
    fn number(&self, index: usize) -> Result<u64, Error> {
        self.get::<U64>(index).map(|number| number.to())
    }
}
