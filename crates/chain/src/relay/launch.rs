//! Simulates the messages that wait, and gives nonces to those that would succeed.

use alloy::eips::BlockNumberOrTag;
use alloy::network::TransactionBuilder;
use alloy::primitives::Bytes;
use alloy::providers::Provider;

use super::flight::FlightPlan;
use super::memory::Doubt;
use super::{Flight, GasBudget, Progress, Relayer, Tick, Trouble};
use crate::send::GAS_MARGIN;
use crate::{Error, Message, Refusal, endpoint, simulate};

/// A refusal that the newest block does not bear out is believed once it has lasted this long.
const DOUBT_SECONDS: u64 = 10;

impl<P: Provider> Relayer<P> {
    pub(super) async fn launch(
        &self,
        tick: &mut Tick,
        budget: &mut GasBudget,
        mut nonce: u64,
        waiting: &[(String, Message)],
    ) {
        let (base_fee, cap) = (budget.base_fee, self.policy.fee_per_gas_max);
        if base_fee > cap {
            return tick.report(Trouble::GasTooDear { base_fee, cap });
        }
        let calls = waiting.iter().map(|(_, message)| self.gas_for(message)).collect();
        for ((id, message), gas) in waiting.iter().zip(endpoint::gather(calls).await) {
            let limit = self.policy.gas_max;
            let trouble = match gas {
                Ok(gas) if gas <= limit => {
                    let gas = gas.saturating_add(GAS_MARGIN).min(limit);
                    let (unused_in, price, now) = (tick.confirmed, budget.offer, tick.now);
                    let started =
                        self.start(budget, message, FlightPlan { nonce, unused_in, gas, price, now });
                    if let Some((flight, raw)) = tick.note(started) {
                        tick.changes.push((id.clone(), Progress::Signed(flight)));
                        tick.transactions.push(raw);
                        nonce += 1;
                    }
                    continue;
                }
                Err(Error::Refused(refusal)) => {
                    self.weigh_refusal(tick, nonce, id, message, refusal).await;
                    continue;
                }
                Ok(gas) => Trouble::TooMuchGas { id: id.clone(), gas, limit },
                Err(_) if budget.spare == 0 => Trouble::NoGas(self.address()),
                Err(source) => Trouble::NotSimulated { id: id.clone(), source },
            };
            self.memory().failed(id, tick.now);
            tick.report(trouble);
        }
    }

    async fn gas_for(&self, message: &Message) -> Result<u64, Error> {
        endpoint::in_time(simulate(&self.provider, self.address(), message)).await.map_err(Error::Rpc)?
    }

    fn start(
        &self,
        budget: &mut GasBudget,
        message: &Message,
        plan: FlightPlan,
    ) -> Result<(Flight, Bytes), Trouble> {
        let (flight, raw) = Flight::start(&self.signer, message, plan)?;
        budget.spare = budget.spare.checked_sub(flight.cost()).ok_or(Trouble::NoGas(self.address()))?;
        Ok((flight, raw))
    }

    /// A refusal is final, so it counts only after the messages ahead are mined, and not on a lagging node's word.
    async fn weigh_refusal(
        &self,
        tick: &mut Tick,
        next_nonce: u64,
        id: &str,
        message: &Message,
        refusal: Refusal,
    ) {
        let fresh = Doubt { since: tick.now, until_nonce: next_nonce };
        let doubt = *self.memory().held.entry(id.to_owned()).or_default().doubt.get_or_insert(fresh);
        if doubt.waits_for(tick.nonces_used..next_nonce) {
            return;
        }
        if tick.now.abs_diff(doubt.since) >= DOUBT_SECONDS
            || self.reverts_in(tick.head.number(), message).await
        {
            tick.changes.push((id.to_owned(), Progress::Refused(refusal)));
        } else {
            self.memory().failed(id, tick.now);
        }
    }

    async fn reverts_in(&self, block: u64, message: &Message) -> bool {
        let call = self.provider.call(message.request().with_from(self.address()));
        let answer = endpoint::in_time(call.block(BlockNumberOrTag::Number(block).into())).await.flatten();
        matches!(answer.map_err(Error::from), Err(Error::Refused(_)))
    }
}
