//! Moves along the flights that are not mined: sends them again, raises their price, or gives their nonce up.

use alloy::eips::BlockNumberOrTag;
use alloy::providers::Provider;
use serde::de::IgnoredAny;

use super::{Flight, Flying, GasBudget, Progress, Relayer, Tick, Trouble, UNMINED_MAX};
use crate::endpoint;

/// After this many strikes a blank takes the nonce, so that the flights behind can be mined.
const STRIKES_MAX: u32 = 4;

impl<P: Provider> Relayer<P> {
    /// `unmined` is in the order of its nonces.
    pub(super) async fn move_along(&self, tick: &mut Tick, budget: &mut GasBudget, unmined: &[Flying]) {
        if unmined.is_empty() {
            return;
        }
        let pooled = endpoint::nonce(&self.provider, self.address(), BlockNumberOrTag::Pending).await;
        let Some(first_unpooled) = tick.note(pooled) else { return };
        let mut expected = tick.nonces_used;
        for flying in unmined {
            let mut flight = flying.flight.clone();
            let pooled = flight.nonce < first_unpooled;
            if tick.now.abs_diff(flight.priced_at) >= self.policy.replace_after_seconds {
                let reviewed = self.review(tick, budget, flying, pooled);
                let Some(reviewed) = tick.note(reviewed) else { continue };
                flight = reviewed;
                tick.changes.push((flying.id.clone(), Progress::Signed(flight.clone())));
                // Only a reorganisation of finished flights leaves nonces that no flight has.
                for nonce in (expected.max(first_unpooled)..flight.nonce).take(UNMINED_MAX) {
                    let blank = tick.note(self.signer.blank(nonce, flight.price));
                    tick.transactions.extend(blank.map(|(_, raw)| raw));
                }
            }
            expected = flight.nonce + 1;
            if !pooled || (flight.was_replaced() && !self.endpoint_has(&flight).await) {
                let raw = tick.note(flight.raw(&self.signer, &flying.message));
                tick.transactions.extend(raw);
            }
        }
    }

    /// The flight at a higher price, if the cap and the budget allow one.
    fn review(
        &self,
        tick: &mut Tick,
        budget: &mut GasBudget,
        flying: &Flying,
        pooled: bool,
    ) -> Result<Flight, Trouble> {
        let mut flight = flying.flight.clone();
        flight.priced_at = tick.now;
        let is_shunned = !pooled && flight.nonce == tick.nonces_used && flight.price.fee() >= budget.base_fee;
        flight.strikes = flight.strikes.saturating_add((is_shunned && budget.spare > 0).into());
        let give_up = is_shunned && flight.strikes >= STRIKES_MAX && !flight.is_given_up();
        // A blank uses so little gas that it may pass the cap, which would otherwise hold the whole queue.
        let cap = self.policy.fee_per_gas_max;
        let fee_max = if give_up { cap.saturating_add(cap / 4) } else { cap };
        let Some(price) = flight.price.raised(budget.offer, fee_max) else { return Ok(flight) };
        let replaced = flight.replaced(&self.signer, &flying.message, price, give_up)?;
        match budget.spare.checked_sub(replaced.cost().saturating_sub(flight.cost())) {
            Some(spare) => {
                budget.spare = spare;
                Ok(replaced)
            }
            None => {
                tick.report(Trouble::NoGas(self.address()));
                Ok(flight)
            }
        }
    }

    async fn endpoint_has(&self, flight: &Flight) -> bool {
        let found = endpoint::ask(&self.provider, "eth_getTransactionByHash", (flight.hash(),)).await;
        matches!(found, Ok(Some(IgnoredAny)))
    }
}
