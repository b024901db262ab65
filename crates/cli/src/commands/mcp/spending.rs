//! A model may spend only what the chain's caps bound.

use std::time::{Duration, Instant};

use alloy::primitives::Address;
use serde_json::Value;

use super::program::{Line, Program};
use super::refusal::Refusal;
use crate::remote::Access;
use crate::terminal::hinted;

const PATIENCE: Duration = Duration::from_secs(60);
const HINT: &str = "Make a key with `holdback wallet new agent`. As the owner, run `holdback wallet deposit AMOUNT` and \
`holdback wallet delegate agent --daily AMOUNT --monthly AMOUNT`. Then give --wallet agent --for OWNER";

/// With --for, a job is funded from the owner's prepaid balance, whatever the key itself holds.
pub fn require_capped_delegate(access: &Access, program: &Program) -> anyhow::Result<()> {
    let refuse = |problem: String| Err(hinted("not_a_delegate", problem, HINT));
    let Some(owner) = access.owner else {
        return refuse("--allow-spending needs --for: no cap bounds a key that spends its own tokens".into());
    };
    if access.account.is_some() {
        return refuse("A delegate is a plain key, so --allow-spending does not go with --account".into());
    }
    let end = Instant::now() + PATIENCE;
    let balance = program.run(Line::new("wallet balance"), &|| Instant::now() >= end);
    let balance =
        balance.and_then(|it| it.ok_or_else(|| Refusal::new("timeout", "The node did not answer", "")));
    let caps = &balance.map_err(unchecked)?["delegate"];
    let own: Address = serde_json::from_value(caps["address"].clone())?;
    if own == owner {
        return refuse("The wallet is the owner's own, and no cap bounds an owner".into());
    }
    let is_set = |cap: &Value| cap.as_str().is_some_and(|units| units != "0");
    if !is_set(&caps["daily_cap"]) || !is_set(&caps["monthly_cap"]) {
        return refuse(format!("{own} has no caps as a delegate of {owner}"));
    }
    Ok(())
}

fn unchecked(refusal: Refusal) -> anyhow::Error {
    let error = match refusal {
        Refusal::Relayed(mut printed) => printed["error"].take(),
        own => own.into_json()["error"].take(),
    };
    let problem =
        format!("The delegate's caps could not be read. {}", error["message"].as_str().unwrap_or_default());
    hinted("caps_unknown", problem, error["hint"].as_str().unwrap_or("Check --node, and start this again"))
}
