//! Who can be hired, and with what money.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Effect, Tool};
use crate::commands::mcp::call::Call;
use crate::commands::mcp::program::Line;
use crate::commands::mcp::refusal::Outcome;

pub fn all() -> Vec<Tool> {
    vec![
        Tool::new(
            "find_providers",
            Effect::Reads,
            "Search the node's providers by what they do. Each comes with its price, its chance of a pass with an interval, and \
             its expected passes per dollar. Needs a node.",
            find,
        ),
        Tool::new(
            "get_wallet",
            Effect::Reads,
            "Read the wallet's balance. For a delegate it is the owner's, and `delegate` has this key's address, its daily and \
             monthly caps, and what is `left` to spend now. Needs a node and a wallet.",
            wallet,
        ),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Search {
    /// What you want done, in words. Without it, the best value comes first.
    query: Option<String>,
    /// Such as `bug-fix`.
    category: Option<String>,
    /// In whole USDC, such as "2.50".
    price_max: Option<String>,
    /// By default 10.
    #[schemars(range(min = 1, max = 100))]
    limit: Option<u8>,
}

fn find(call: &Call, Search { query, category, price_max, limit }: Search) -> Outcome<Value> {
    let line = Line::new("search")
        .option("category", category)
        .option("price-max", price_max)
        .option("limit", limit);
    call.run(query.into_iter().fold(line, Line::operand))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Nothing {}

fn wallet(call: &Call, _: Nothing) -> Outcome<Value> {
    call.run(Line::new("wallet balance"))
}
