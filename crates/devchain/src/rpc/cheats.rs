//! anvil's methods for moving time, setting up accounts, holding transactions back and undoing blocks.

use alloy::primitives::U64;
use revm::state::Bytecode;

use super::{Answer, Params, json, unknown};
use crate::budget::Budget;
use crate::clock::Clock;
use crate::entry::Settings;
use crate::error::Error;
use crate::ledger::Ledger;
use crate::pool::Pool;

const BLOCKS_MINED_AT_ONCE_MAX: u64 = 100_000;

pub(super) fn answer(ledger: &mut Ledger, method: &str, params: &Params, budget: &mut Budget) -> Answer {
    match method {
        "evm_increaseTime" | "anvil_increaseTime" => {
            set_clock(ledger, ledger.settings().clock.advanced(params.number(0)?))?;
            json(ledger.settings().clock.offset_seconds())
        }
        "evm_setNextBlockTimestamp" | "anvil_setNextBlockTimestamp" => {
            json(pin_next_block(ledger, params.number(0)?)?)
        }
        "evm_mine" => {
            if let Some(timestamp) = params.optional_number(0)? {
                pin_next_block(ledger, timestamp)?;
            }
            mine(ledger, budget).and(json("0x0"))
        }
        "anvil_mine" => json(mine_many(ledger, params, budget)?),
        "evm_setAutomine" | "anvil_setAutomine" => {
            ledger.automine = params.get(0)?;
            resume(ledger, budget)
        }
        "anvil_setNextBlockBaseFeePerGas" => {
            ledger.set_settings(Settings { base_fee_wei: params.number(0)?, ..ledger.settings() })?;
            resume(ledger, budget)
        }
        "anvil_dropAllTransactions" => {
            ledger.pool = Pool::default();
            json(())
        }
        "evm_snapshot" | "anvil_snapshot" => {
            let id = ledger.snapshots_taken;
            ledger.snapshots_taken += 1;
            ledger.snapshots.push((id, ledger.history.length()));
            json(U64::from(id))
        }
        "evm_revert" | "anvil_revert" => json(revert(ledger, params.number(0)?)),
        "anvil_setBalance" => json(ledger.set_balance(params.get(0)?, params.get(1)?)?),
        "anvil_setCode" => {
            let code = Bytecode::new_raw_checked(params.get(1)?)
                .map_err(|error| Error::Params(error.to_string()))?;
            json(ledger.set_account(ledger.state().unchanged(params.get(0)?).with_code(&code))?)
        }
        _ => Err(unknown(method)),
    }
}

fn set_clock(ledger: &mut Ledger, clock: Clock) -> Result<(), Error> {
    ledger.set_settings(Settings { clock, ..ledger.settings() })
}

fn pin_next_block(ledger: &mut Ledger, timestamp: u64) -> Result<(), Error> {
    let head = ledger.head().timestamp;
    if timestamp < head {
        return Err(Error::Params(format!("timestamp {timestamp} is before the newest block's, {head}")));
    }
    set_clock(ledger, ledger.settings().clock.pinned(timestamp))
}

fn resume(ledger: &mut Ledger, budget: &mut Budget) -> Answer {
    if ledger.automine {
        ledger.mine_waiting(budget);
    }
    json(())
}

/// Mines what waits, or else an empty block.
fn mine(ledger: &mut Ledger, budget: &mut Budget) -> Result<(), Error> {
    let before = ledger.head().number;
    ledger.mine_waiting(budget);
    if ledger.head().number == before {
        ledger.mine_empty()?;
    }
    Ok(())
}

fn mine_many(ledger: &mut Ledger, params: &Params, budget: &mut Budget) -> Result<(), Error> {
    let count = params.optional_number(0)?.unwrap_or(1);
    let interval_seconds = params.optional_number(1)?.unwrap_or(0);
    if count > BLOCKS_MINED_AT_ONCE_MAX {
        return Err(Error::Params(format!("at most {BLOCKS_MINED_AT_ONCE_MAX} blocks are mined at once")));
    }
    for _ in 0..count {
        if interval_seconds > 0 {
            set_clock(ledger, ledger.settings().clock.advanced(interval_seconds))?;
        }
        mine(ledger, budget)?;
    }
    Ok(())
}

/// Goes back to a snapshot, which is used up with all later ones. Waiting transactions are dropped.
fn revert(ledger: &mut Ledger, id: u64) -> bool {
    let Some(index) = ledger.snapshots.iter().position(|snapshot| snapshot.0 == id) else { return false };
    let (_, length) = ledger.snapshots[index];
    ledger.snapshots.truncate(index);
    ledger.pool = Pool::default();
    ledger.history.cut_back(length).map_err(|error| ledger.fail(error)).is_ok()
}
