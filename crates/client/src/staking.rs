//! An owner's stake, through a node.

use alloy::primitives::Address;
use holdback_api::Stake;
use holdback_chain::{Errand, Pot};
use holdback_protocol::escrow::Terms;
use holdback_protocol::money::Amount;

use crate::request::Request;
use crate::{Client, Error};

impl Client {
    /// The node's word. [`Chain::stake_of`](crate::Chain::stake_of) asks the chain.
    pub async fn stake_of(&self, owner: Address, arbiter: Address) -> Result<Stake, Error> {
        self.call(Request::get(format!("/v1/stakes/{owner}/{arbiter}"))).await
    }

    /// Fails if [`Client::make_room`] certainly would. It sends nothing.
    pub async fn check_room(&self, terms: &Terms, owner: Address) -> Result<(), Error> {
        if terms.stake == 0 {
            return Ok(());
        }
        let Stake { pot, releasable, .. } = self.stake_of(owner, terms.arbiter).await?;
        if releasable.is_empty() { check_room(&pot, terms, owner) } else { Ok(()) }
    }

    /// Sees to it that `owner`'s pot can back a job on these terms, by ending overdue locks if need be.
    pub async fn make_room(&self, terms: &Terms, owner: Address) -> Result<(), Error> {
        if terms.stake == 0 {
            return Ok(());
        }
        let arbiter = terms.arbiter;
        let Stake { pot, releasable: jobs, .. } = self.stake_of(owner, arbiter).await?;
        match check_room(&pot, terms, owner) {
            Err(_) if !jobs.is_empty() => {
                let released = self.run_errand(&Errand::Release { owner, arbiter, jobs }).await;
                // Somebody else may have released them first.
                check_room(&self.stake_of(owner, arbiter).await?.pot, terms, owner)
                    .or_else(|short| released.and(Err(short)))
            }
            room => room,
        }
    }
}

fn check_room(pot: &Pot, terms: &Terms, owner: Address) -> Result<(), Error> {
    let (arbiter, stake) = (terms.arbiter, Amount::from_units(terms.stake));
    let needed = [stake, pot.locked, pot.floor, pot.leaving].map(Amount::units);
    let missing = needed.into_iter().fold(0, u128::saturating_add).saturating_sub(pot.balance.units());
    if missing > 0 {
        Err(Error::StakeShort { owner, arbiter, stake, missing: Amount::from_units(missing) })
    } else if pot.open >= pot.allowance {
        Err(Error::AllowanceUsed { owner, arbiter, allowance: pot.allowance })
    } else {
        Ok(())
    }
}
