//! Stake and disputes with no node, which may be the accused.

use alloy::primitives::{Address, B256};
use holdback_api::{Case, Stake};
use holdback_chain::{Mined, Motion, Pot};
use holdback_protocol::escrow::{Panel, Ruling, State, Terms};
use holdback_protocol::money::Amount;

use crate::disputes::Plea;
use crate::{Chain, Error, Signer};

impl Chain {
    /// Nothing is `releasable` in it, since the vault keeps only the beginnings of ids: see [`Chain::releasable`].
    pub async fn stake_of(&self, owner: Address, arbiter: Address) -> Result<Stake, Error> {
        let pot = holdback_chain::pot(self.provider(), self.deployment(), owner, arbiter).await?;
        let rules = holdback_chain::rules(self.provider(), self.deployment()).await?;
        Ok(Stake { pot, releasable: Vec::new(), rules })
    }

    /// Those of the `known` jobs that hold a lock in `pot` although their windows are over.
    pub async fn releasable(&self, pot: &Pot, known: &[B256]) -> Result<Vec<B256>, Error> {
        let (now, mut over) = (self.now().await?, Vec::new());
        for &id in known.iter().filter(|id| pot.locks.iter().any(|it| it.is_for(**id) && !it.challenged)) {
            let end = holdback_chain::revocable_until(self.provider(), self.deployment(), id).await?;
            over.extend(end.filter(|end| now > *end).map(|_| id));
        }
        Ok(over)
    }

    /// The panel behind an arbiter's address. It hashes to that address.
    pub async fn panel(&self, arbiter: Address) -> Result<Panel, Error> {
        let found = holdback_chain::panel(self.provider(), self.deployed(), arbiter).await?;
        found.ok_or(holdback_chain::Error::from(holdback_chain::Refusal::UnknownArbiter(arbiter)).into())
    }

    /// The job's challenge or hold, open or ended.
    pub async fn case(&self, terms: &Terms) -> Result<Option<Case>, Error> {
        let Some(found) = holdback_chain::case(self.provider(), self.deployment(), terms).await? else {
            return Ok(None);
        };
        let holdback_chain::Case {
            stage,
            subject,
            pays,
            fault,
            until,
            challenger,
            bond,
            grounds,
            awards,
            ..
        } = found;
        let ruling_time = self.panel(terms.arbiter).await?.ruling_time;
        let opened = Case::opened(subject, challenger, bond, grounds, until, ruling_time);
        Ok(Some(Case { stage, pays, fault, awards, ..opened }))
    }

    /// What the panel decided in the job's case, if it has.
    pub async fn ruling(&self, terms: &Terms) -> Result<Option<Ruling>, Error> {
        Ok(holdback_chain::ruling(self.provider(), self.deployment(), terms).await?)
    }

    /// The cases that an arbiter can still rule on, oldest first.
    pub async fn open_cases(&self, arbiter: Address) -> Result<Vec<(Terms, holdback_chain::Case)>, Error> {
        Ok(holdback_chain::open_cases(self.provider(), self.deployed(), arbiter).await?)
    }

    /// The last second for a challenge. None with no arbiter, no deciding verdict, or a case.
    pub async fn challengeable_until(&self, terms: &Terms) -> Result<Option<u64>, Error> {
        if !terms.is_disputable() || self.case(terms).await?.is_some() {
            return Ok(None);
        }
        Ok(match self.job_of(terms).await? {
            (_, job) if matches!(job.state, State::Passed | State::Failed) => Some(job.until),
            (id, _) => holdback_chain::revocable_until(self.provider(), self.deployment(), id).await?,
        })
    }

    /// The buyer's bond that the court holds now.
    pub async fn buyers_bond(&self, terms: &Terms) -> Result<Amount, Error> {
        Ok(holdback_chain::buyers_bond(self.provider(), self.deployment(), terms).await?)
    }

    /// Sends a motion that is signed already, or needs no signature, to the job's court.
    pub async fn motion(&self, terms: &Terms, motion: &Motion) -> Result<Mined, Error> {
        self.check_court(terms).await?;
        Ok(holdback_chain::send(self.provider(), &motion.message(terms)).await?)
    }

    /// As [`Client::bond`](crate::Client::bond).
    pub async fn bond(&self, terms: &Terms, amount: Amount, buyer: &dyn Signer) -> Result<Mined, Error> {
        self.plead(terms, Plea::Bond(amount), buyer).await
    }

    /// As [`Client::challenge`](crate::Client::challenge).
    pub async fn challenge(
        &self,
        terms: &Terms,
        grounds: B256,
        challenger: &dyn Signer,
    ) -> Result<Mined, Error> {
        self.plead(terms, Plea::Challenge { grounds }, challenger).await
    }

    /// As [`Client::hold`](crate::Client::hold).
    pub async fn hold(
        &self,
        terms: &Terms,
        round: u32,
        content: B256,
        provider: &dyn Signer,
    ) -> Result<Mined, Error> {
        self.plead(terms, Plea::Hold { round, content }, provider).await
    }

    async fn plead(&self, terms: &Terms, plea: Plea, payer: &dyn Signer) -> Result<Mined, Error> {
        self.check_court(terms).await?;
        let (panel, now) = (self.panel(terms.arbiter).await?, self.now().await?);
        self.motion(terms, &plea.signed(payer, self.deployment(), terms, &panel, now).await?).await
    }

    /// Bonds are paid to the terms' court. That the escrow took the terms shows that it is a real one.
    async fn check_court(&self, terms: &Terms) -> Result<(), Error> {
        match self.job_of(terms).await? {
            (job_id, job) if job.state == State::Unfunded => {
                Err(Error::NotOnChain { job_id, what: "deposit" })
            }
            _ if !terms.is_disputable() => Err(Error::NoArbiter),
            _ => Ok(()),
        }
    }
}
