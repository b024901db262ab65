//! Sends transactions that belong to no job, for callers who hold no gas.

use std::time::Duration;

use alloy::primitives::{Address, B256, keccak256};
use holdback_api::{Errand, ErrandState};
use holdback_chain::Message;
use tokio::time::Instant;

use super::{Desk, Writing};
use crate::denial::{Result, missing, only};
use crate::duties::Fate;
use crate::stored;

impl Desk {
    /// `request` tells one request from another; a retry has the same.
    pub async fn run_errand(
        &self,
        caller: Address,
        request: B256,
        errand: &holdback_chain::Errand,
    ) -> Result<Errand> {
        let is_for_another = match *errand {
            // A provider who locks its owner's stake may have to make room in it first.
            holdback_chain::Errand::Release { .. } => false,
            holdback_chain::Errand::WithdrawAward { account, .. } => {
                ![caller, self.deployment().prepaid_buyer(caller)].contains(&account)
            }
            _ => errand.account() != caller,
        };
        if is_for_another {
            return Err(only("the account that it is for", "ask for this"));
        } else if let holdback_chain::Errand::Delegate { delegate, .. } = *errand {
            self.remember_delegate(caller, delegate).await?;
        }
        self.send_for(caller, request, errand.message(&self.parts.deployed)).await
    }

    /// Sends any message from the node's own key, once for each `request`.
    pub(crate) async fn send_for(&self, caller: Address, request: B256, message: Message) -> Result<Errand> {
        let id = errand_id(request, &message);
        if self.fate(&outbox_id(caller, id)).await?.is_none() {
            let rehearsal = self.rehearse(&message).await;
            // A twin of this request may have been mined meanwhile.
            if self.fate(&outbox_id(caller, id)).await?.is_none() {
                rehearsal?;
                let mut writing = Writing::default();
                writing.batch.enqueue(outbox_id(caller, id), stored::encode(&message));
                self.commit("errand", writing).await?;
            }
        }
        self.errand(caller, id, Duration::ZERO).await
    }

    /// Waits up to `patience` for it to end.
    pub async fn errand(&self, caller: Address, id: B256, patience: Duration) -> Result<Errand> {
        let (mut changes, end) = (self.changes(), Instant::now() + patience);
        loop {
            let fate = self.fate(&outbox_id(caller, id)).await?.ok_or_else(|| missing("errand", id))?;
            let (state, refusal) = match &fate {
                Fate::Waiting | Fate::Flying(_) => (ErrandState::Pending, None),
                Fate::Mined { .. } => (ErrandState::Done, None),
                Fate::Failed { setback, .. } => (ErrandState::Refused, Some(setback.reason.clone())),
            };
            if state != ErrandState::Pending || Instant::now() >= end {
                return Ok(Errand { id, state, transaction: fate.transaction(), refusal });
            }
            self.wait_for(&mut changes, end, |changed| changed.subject == id).await;
        }
    }
}

pub(super) fn errand_id(request: B256, message: &Message) -> B256 {
    keccak256([&request[..], &message.to[..], &message.data[..]].concat())
}

/// As a job's calls do, it starts with what it is about.
pub(crate) fn outbox_id(caller: Address, id: B256) -> String {
    format!("{id}/{caller:x}")
}
