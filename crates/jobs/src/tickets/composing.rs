//! The parts that a ticket's work was made with.

use alloy::primitives::{Address, B256};
use holdback_api::tickets::TicketState;
use holdback_protocol::receipt::composite::{Composer, Composition};

use super::file::Work;
use crate::denial::{Result, only};
use crate::desk::{Desk, check_parts};

impl Desk {
    pub async fn name_ticket_parts(&self, caller: Address, id: B256, body: Vec<u8>) -> Result<()> {
        if !self.ticket_with_task(caller, id).await?.is_maker(caller) {
            return Err(only("its provider", "name a ticket's parts"));
        }
        let composition = check_parts(move || Composition::read(&body)).await?;
        self.keep_composition(id, Composer { provider: caller, payee: caller }, 1, composition).await
    }

    /// None until the work is paid for.
    pub async fn ticket_parts(&self, caller: Address, id: B256) -> Result<Option<Composition>> {
        let file = self.ticket_with_task(caller, id).await?;
        match (file.state, file.work) {
            (TicketState::Paid, Some(Work::Delivered { content, .. })) => {
                self.composition(id, file.terms.provider, content).await
            }
            _ => Ok(None),
        }
    }
}
