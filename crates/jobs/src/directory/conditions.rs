//! The conditions under which a listing is active. They are looked at anew at each check-in.

use std::collections::BTreeSet;

use alloy::primitives::Address;
use holdback_api::Manifest;
use holdback_market::Listed;
use holdback_protocol::escrow::State;
use holdback_protocol::money::Amount;

use super::LISTING;
use super::domain::Domain;
use super::listing::{ListingFile, owner_roll};
use crate::clock::DAY_SECONDS;
use crate::denial::Result;
use crate::desk::{Desk, Writing};

const DOMAIN_TRUSTED_SECONDS: u64 = DAY_SECONDS;

impl Desk {
    /// Stores `file` with what holds of it now, and takes it off those of its `earlier` rolls that it has left.
    pub(super) async fn assess(
        &self,
        mut writing: Writing,
        mut file: ListingFile,
        version: u64,
        earlier: BTreeSet<String>,
    ) -> Result<bool> {
        let manifest = file.signed.manifest.clone();
        file.problems.clear();
        self.assess_agent(&mut file, &manifest).await?;
        self.assess_domain(&mut writing, &mut file, &manifest).await?;
        self.assess_stake(&mut file, &manifest).await?;
        if let Some(trial) = file.trial.filter(|_| !file.has_passed_trial) {
            file.has_passed_trial =
                self.file(trial).await?.is_some_and(|job| job.standing().state == State::Paid);
        }
        if !file.has_passed_trial {
            file.complain("trial_missing", "It has passed no trial", "Run `holdback provider trial`");
        }
        if let Some(model) = self.model().filter(|_| file.is_active())
            && file.embeddings.as_ref().is_none_or(|(of, _)| *of != model)
        {
            let embeddings =
                self.embed(manifest.capabilities.iter().map(|it| manifest.text_of(it)).collect()).await?;
            file.embeddings = Some((model, embeddings.iter().map(|it| it.to_bytes().into()).collect()));
        }
        for roll in earlier.difference(&file.rolls) {
            self.leave_roll(&mut writing, roll, manifest.provider).await?;
        }
        file.checked_at = self.now();
        file.write(&mut writing, version);
        self.commit("listing", writing).await
    }

    async fn assess_agent(&self, file: &mut ListingFile, manifest: &Manifest) -> Result<()> {
        let Some(agent) = manifest.agent_id else { return Ok(()) };
        if self.is_own_agent(manifest, agent).await? {
            file.agent = Some(agent);
        } else {
            file.agent = file.agent.filter(|earlier| *earlier != agent);
            let problem =
                format!("Agent {agent} is neither the provider's nor its owner's, so it gets no feedback");
            file.complain(
                "agent_foreign",
                problem,
                "Correct `agent_id`, or leave it out and run `holdback provider register`",
            );
        }
        Ok(())
    }

    pub(super) async fn is_own_agent(&self, manifest: &Manifest, agent: u64) -> Result<bool> {
        let Some(registries) = self.parts.deployed.registries else { return Ok(false) };
        let holders = registries.holders(&self.parts.chain, agent).await?;
        Ok(holders.contains(&manifest.provider) || holders.contains(&manifest.owner))
    }

    async fn assess_domain(
        &self,
        writing: &mut Writing,
        file: &mut ListingFile,
        manifest: &Manifest,
    ) -> Result<()> {
        let Some(Ok(domain)) = manifest.domain.as_deref().map(Domain::parse) else { return Ok(()) };
        if file.domain_verified_at.is_some_and(|at| self.now() < at + DOMAIN_TRUSTED_SECONDS) {
            return Ok(());
        }
        let (roll, cap) = (format!("domain/{}", domain.host()), self.parts.policy.directory.owner_cap);
        let refusal = match self
            .verify_domain(&domain, manifest, file.agent.filter(|it| manifest.agent_id == Some(*it)))
            .await
        {
            Ok(()) if self.join_roll(writing, &roll, manifest.provider, cap).await? => None,
            Ok(()) => {
                Some((format!("it vouches for {cap} providers already"), "Withdraw one of the others".into()))
            }
            Err(refusal) => Some(refusal),
        };
        file.domain_verified_at = refusal.is_none().then_some(self.now());
        if let Some((problem, mend)) = refusal {
            file.rolls.remove(&roll);
            file.complain("domain_unverified", format!("The domain is not verified: {problem}"), mend);
        } else {
            file.rolls.insert(roll);
        }
        Ok(())
    }

    /// An owner's first provider needs the least stake, its second twice that, and so on.
    async fn assess_stake(&self, file: &mut ListingFile, manifest: &Manifest) -> Result<()> {
        let (rules, owner) = (self.parts.policy.directory, manifest.owner);
        let least = if file.domain_verified_at.is_some() {
            rules.stake_min_verified.min(rules.stake_min)
        } else {
            rules.stake_min
        };
        let before = self.live_ahead(&owner_roll(owner), manifest.provider).await?;
        file.stake_needed = Amount::from_units(least.units().saturating_mul(before + 1));
        file.stake = self.stake_of(manifest).await?;
        if !self.is_enrolled(manifest).await? {
            file.complain("not_enrolled", format!("{owner} has not enrolled it"), ENROL);
        } else if file.stake < file.stake_needed {
            let short = Amount::from_units(file.stake_needed.units() - file.stake.units());
            let mend = match self.parts.policy.arbiter.or(manifest.arbiter) {
                Some(arbiter) => {
                    format!("Have its owner run `holdback stake add '{short}' --arbiter {arbiter}`")
                }
                None => {
                    "This node suggests no arbiter. Stake under one, and name it as `arbiter` in the manifest"
                        .into()
                }
            };
            file.complain(
                "stake_short",
                format!("It needs {} of stake, and has {}", file.stake_needed, file.stake),
                mend,
            );
        }
        Ok(())
    }

    pub(super) async fn stake_of(&self, manifest: &Manifest) -> Result<Amount> {
        let Some(arbiter) = self.parts.policy.arbiter.or(manifest.arbiter) else { return Ok(Amount::ZERO) };
        let pot = holdback_chain::pot(&self.parts.chain, self.deployment(), manifest.owner, arbiter).await?;
        Ok(Amount::from_units(pot.balance.units().saturating_sub(pot.leaving.units())))
    }

    /// Only its own key can withdraw a listing, and that may be lost or dismissed.
    pub(super) async fn has_lapsed(&self, provider: Address) -> Result<bool> {
        let Some((_, file)) = self.document::<ListingFile>(LISTING, provider).await? else {
            return Ok(false);
        };
        Ok(!Listed::is_fresh(file.checked_at, self.now()) || !self.is_enrolled(&file.signed.manifest).await?)
    }

    pub(super) async fn is_enrolled(&self, manifest: &Manifest) -> Result<bool> {
        Ok(holdback_chain::is_enrolled(
            &self.parts.chain,
            self.deployment(),
            manifest.owner,
            manifest.provider,
        )
        .await?)
    }
}

pub(super) const ENROL: &str = "Have the owner run `holdback stake enrol`";
