//! JSON-RPC: requests as bytes or from alloy, sent on to their methods.

mod cheats;
mod eth;
mod params;
pub(crate) mod wire;

use serde::Serialize;
use serde_json::value::RawValue;

use crate::budget::{Access, Budget};
use crate::error::Error;
use crate::ledger::Ledger;
use params::Params;

pub(crate) type Answer = Result<Box<RawValue>, Error>;

pub(crate) fn answer(
    ledger: &mut Ledger,
    method: &str,
    params: Option<&RawValue>,
    budget: &mut Budget,
) -> Answer {
    let is_cheat = method.starts_with("anvil_") || method.starts_with("evm_");
    if is_cheat && budget.access == Access::Public {
        return Err(unknown(method));
    }
    budget.spend_bytes(0)?;
    let params = Params::parse(params)?;
    let answer = match method {
        _ if is_cheat => cheats::answer(ledger, method, &params, budget),
        // Once it is mined, no limit may turn its answer into an error.
        "eth_sendRawTransaction" => {
            return json(ledger.send(&params.get::<alloy::primitives::Bytes>(0)?, budget)?);
        }
        _ => eth::answer(ledger, method, &params, budget),
    };
    budget.spend_bytes(match &answer {
        Ok(value) => value.get().len(),
        Err(Error::Reverted(data)) => 2 * data.len(),
        Err(_) => 0,
    })?;
    answer
}

fn unknown(method: &str) -> Error {
    Error::UnknownMethod(method.chars().take(64).collect())
}

fn json(value: impl Serialize) -> Answer {
    serde_json::value::to_raw_value(&value).map_err(|error| Error::Halted(error.to_string()))
}
