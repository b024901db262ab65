//! Asking for quotes under a budget. No money moves until the buyer takes one.

use alloy_primitives::{Address, B256};
use holdback_protocol::escrow::{Acceptance, Terms};
use holdback_protocol::money::Amount;
use holdback_protocol::receipt::Signed;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Summary, schema};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTender {
    #[schema(value_type = schema::Hash)]
    pub task: B256,
    /// With no provider, and the budget as the price.
    #[schema(value_type = schema::Terms)]
    pub terms: Terms,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Tender {
    #[schema(value_type = schema::Hash)]
    pub id: B256,
    /// The price is the budget.
    #[schema(value_type = schema::Terms)]
    pub terms: Terms,
    /// Its id, for the posting. Null but for the buyer.
    #[schema(value_type = Option<schema::Hash>)]
    pub task_id: Option<B256>,
    pub task: Summary,
    /// It takes quotes until it is awarded or withdrawn, or its deadline passes.
    pub open: bool,
    /// Cheapest first. The buyer sees all, a provider its own.
    pub quotes: Vec<Quote>,
    /// The job that it became, for that job's parties.
    #[schema(value_type = Option<schema::Hash>)]
    pub job: Option<B256>,
}

/// A binding offer: the buyer can fund it until the acceptance expires.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Quote {
    #[schema(value_type = schema::Amount)]
    pub price: Amount,
    /// Of the tender's terms, with this provider and this price.
    #[schema(value_type = schema::SignedAcceptance)]
    pub acceptance: Signed<Acceptance>,
}

impl Quote {
    /// The terms of the job that a quote offers to do.
    pub fn terms(tender: &Terms, provider: Address, price: Amount) -> Terms {
        Terms { provider, price: price.units(), ..tender.clone() }
    }
}
