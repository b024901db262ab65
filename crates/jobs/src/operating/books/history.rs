//! The chain's side of the books.

use std::collections::HashMap;

use alloy::primitives::B256;
use holdback_chain::Event;
use holdback_chain::index::{Cursor, Indexer, Logged, Reading};
use holdback_protocol::receipt::Inclusion;

use super::{Books, chained};
use crate::Desk;
use crate::denial::{DenialKind, Result};
use crate::duties::Sighting;
use crate::stored::JOB;

/// The escrow's events up to the audit's block.
#[derive(Default)]
pub(super) struct History {
    /// For each job of the store's: how many steps the chain has, and their digest.
    pub steps: HashMap<B256, (usize, B256)>,
    pub collected: u128,
}

impl Desk {
    pub(super) async fn history(&self, books: &mut Books) -> Result<History> {
        let deployed = &self.parts.deployed;
        let indexer =
            Indexer::new(self.parts.chain.clone(), vec![self.deployment().escrow], deployed.confirmations);
        let (mut cursor, mut history, mut strangers) =
            (Cursor::before(deployed.block), History::default(), HashMap::new());
        while cursor.block() < books.block {
            let Reading::Advanced { cursor: next, events } = indexer.read(&cursor).await?.1 else {
                return Err(DenialKind::Busy.because(
                    "chain_moved",
                    "The chain undid blocks during the audit",
                    "Run it again",
                ));
            };
            cursor = next;
            for Logged { block, time, transaction, log_index, event } in events {
                match event {
                    _ if block > books.block => {}
                    Event::Collected { verifier, fees } if verifier == self.verifier() => {
                        history.collected += fees.verifier.units()
                    }
                    Event::Moved { job_id, state, message } if !strangers.contains_key(&job_id) => {
                        let included = Inclusion { transaction, block, time };
                        if !history.steps.contains_key(&job_id)
                            && self.parts.store.record(JOB, &job_id.to_string()).await?.is_none()
                        {
                            let sighting = Sighting {
                                desk: self,
                                indexer: &indexer,
                                job_id,
                                state,
                                message,
                                included,
                                log_index,
                            };
                            strangers.insert(job_id, sighting.rebuild().await?.is_some());
                            continue;
                        }
                        let (count, digest) = history.steps.entry(job_id).or_default();
                        (*count, *digest) =
                            (*count + 1, chained(*digest, &(included, log_index, state, message)));
                    }
                    _ => {}
                }
            }
        }
        for (id, _) in strangers.into_iter().filter(|(_, is_ours)| *is_ours) {
            books.fault(format!("Job {id}: the chain has it, and the store does not"));
        }
        Ok(history)
    }
}
