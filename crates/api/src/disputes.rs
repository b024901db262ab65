//! Stake, and the case that a challenge or a hold opens. Times are Unix seconds.

use std::collections::BTreeMap;

use alloy_primitives::{Address, B256};
use holdback_chain::{Pot, Rules};
use holdback_protocol::escrow::{Awards, Party, Stage, Subject};
use holdback_protocol::money::Amount;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::schema;

/// The least window, in seconds, of a job that has an arbiter.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Windows {
    pub default: u32,
    /// By the task's category, in place of the default.
    pub categories: BTreeMap<String, u32>,
}

impl Default for Windows {
    fn default() -> Self {
        Self { default: 24 * 3600, categories: BTreeMap::new() }
    }
}

impl Windows {
    pub fn of(&self, category: Option<&str>) -> u32 {
        category.and_then(|category| self.categories.get(category)).copied().unwrap_or(self.default)
    }
}

/// One owner's stake under one arbiter.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Stake {
    #[schema(value_type = schema::Pot)]
    pub pot: Pot,
    /// Jobs whose windows are over and whose locks still hold. The `release` errand ends those locks.
    #[schema(value_type = Vec<schema::Hash>)]
    pub releasable: Vec<B256>,
    #[schema(value_type = schema::Rules)]
    pub rules: Rules,
}

/// A challenge or a hold. A job has at most one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Case {
    #[schema(value_type = schema::Stage)]
    pub stage: Stage,
    #[schema(value_type = schema::Subject)]
    pub subject: Subject,
    /// Of a hold, the provider.
    #[schema(value_type = schema::Address)]
    pub challenger: Address,
    #[schema(value_type = schema::Amount)]
    pub bond: Amount,
    /// The digest of a challenge's reasons, or of the held work.
    #[schema(value_type = schema::Hash)]
    pub grounds: B256,
    /// The last second for a ruling.
    pub until: u64,
    /// What is not disclosed by then counts against whoever owed it.
    pub evidence_due: u64,
    /// Once it has ended: whether the provider has the price.
    pub pays: bool,
    #[schema(value_type = schema::Party)]
    pub fault: Party,
    #[schema(value_type = schema::Awards)]
    pub awards: Awards,
}

impl Case {
    /// A case as it is opened, before a panel that has `ruling_time` for it.
    pub fn opened(
        subject: Subject,
        challenger: Address,
        bond: Amount,
        grounds: B256,
        until: u64,
        ruling_time: u32,
    ) -> Self {
        Self {
            stage: Stage::Open,
            subject,
            challenger,
            bond,
            grounds,
            until,
            evidence_due: until.saturating_sub((ruling_time / 2).into()),
            pays: false,
            fault: Party::Nobody,
            awards: Awards::default(),
        }
    }

    pub fn is_open(&self) -> bool {
        self.stage == Stage::Open
    }

    /// Whether it has ended with the price taken from, or kept from, the provider.
    pub fn denies_payment(&self) -> bool {
        !self.is_open() && !self.pays
    }
}

/// A dossier that a party or the challenger has sealed to the panel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Disclosure {
    /// Counts the job's disclosures from 1.
    pub number: u32,
    #[schema(value_type = schema::Address)]
    pub by: Address,
    pub at: u64,
    pub bytes: u64,
    /// SHA-256 of the sealed bytes.
    #[schema(value_type = schema::Hash)]
    pub digest: B256,
}
