//! Publishes validated outcomes in ERC-8004's registries, once nothing can overturn them.
//!
//! Each is a transaction of its own, made after the job has settled and only while no other call waits. A registry that
//! refuses it, as it does for an agent that has made the node its operator, loses that feedback and holds up nothing.

use std::time::Duration;

use alloy::primitives::{Address, B256, U256, keccak256};
use holdback_api::{Errand, ValidationRequest};
use holdback_chain::registry::Validation;
use holdback_market::Merit;
use holdback_market::erc8004::{Registrar, validation_request};
use holdback_store::Stage;

use super::listing::ListingFile;
use super::scoring::{ScoreFile, final_at};
use super::{LISTING, SCORE};
use crate::denial::{DenialKind, Result};
use crate::desk::{Desk, Writing, outbox_id};
use crate::stored::{self, blob};

impl Desk {
    pub(super) fn registrar(&self) -> Option<Registrar> {
        let (chain_id, verifier) = (self.deployment().chain_id, self.verifier());
        self.parts.deployed.registries.map(|registries| Registrar { registries, chain_id, verifier })
    }

    /// The listing and agent that a merit is published for, if it is worth the gas.
    pub(super) async fn agent_to_rate(&self, merit: &Merit) -> Result<Option<(ListingFile, u64)>> {
        if self.registrar().is_none()
            || merit.passed.is_none()
            || merit.price < self.parts.policy.feedback_price_min
        {
            return Ok(None);
        }
        let listing = self.document::<ListingFile>(LISTING, merit.provider).await;
        let listing =
            self.unless_damaged(merit.provider, listing)?.flatten().filter(|(_, file)| file.has_passed_trial);
        Ok(listing.and_then(|(_, file)| file.agent.map(|agent| (file, agent))))
    }

    /// Returns whether there was one to decide on.
    pub(super) async fn publish_outcome(&self) -> Result<bool> {
        let store = &self.parts.store;
        let Some(id) = store.due(SCORE, self.now(), 1).await?.pop() else { return Ok(false) };
        let Some((version, mut score)) = self.document::<ScoreFile>(SCORE, id).await? else {
            return Ok(false);
        };
        if !store.outbox(Stage::Waiting, 1).await?.is_empty()
            || !store.outbox(Stage::Flying, 1).await?.is_empty()
        {
            return Ok(false);
        }
        // The score may be behind the job's file.
        let (file, mut writing) = (self.file(score.job).await?, Writing::default());
        if let Some(file) = file {
            score.final_at = final_at(&file);
            if score.final_at.is_some_and(|time| time <= self.now()) {
                for merit in
                    self.merits_of(&file).await?.iter().filter(|it| score.unpublished.contains(&it.provider))
                {
                    self.give_feedback(&mut writing, merit, score.ticket).await?;
                }
                score.published.append(&mut score.unpublished);
            }
        } else {
            score.unpublished.clear();
        }
        writing.batch.put(score.row(version));
        self.commit("score", writing).await.map(|_| true)
    }

    async fn give_feedback(&self, writing: &mut Writing, merit: &Merit, ticket: B256) -> Result<()> {
        let Some(((listing, agent), registrar)) = self.agent_to_rate(merit).await?.zip(self.registrar())
        else {
            return Ok(());
        };
        // The first write stays, so a database that was lost does not give it again.
        let claim = blob::feedback(merit.job, merit.provider);
        self.keep(claim.clone(), &ticket).await?;
        if self.require::<B256>(claim).await? == ticket
            && self.is_own_agent(&listing.signed.manifest, agent).await?
            && let Some(opinion) = registrar.opinion(merit, agent)
        {
            let id = keccak256([b"feedback", &merit.job[..], &merit.provider[..]].concat());
            writing.batch.enqueue(
                outbox_id(self.verifier(), id),
                stored::encode(&registrar.registries.feedback(agent, opinion)),
            );
        }
        Ok(())
    }

    /// A hash can be requested once, by anyone, so only the provider may know this one beforehand.
    pub fn validation_request(&self, caller: Address, id: B256) -> ValidationRequest {
        let salt = keccak256([&self.parts.keys.secret("validations")[..], &id[..], &caller[..]].concat());
        let (uri, hash) = validation_request(id, caller, salt);
        ValidationRequest { uri, hash }
    }

    /// Answers the validation that the caller's agent has asked for on the chain, about the caller's part in a job.
    pub async fn validate(&self, caller: Address, id: B256) -> Result<Errand> {
        let file = self.file_for(caller, id).await?;
        let not_yet = |detail: &str, hint: &str| DenialKind::Conflict.because("not_validated", detail, hint);
        let registry =
            self.registrar().and_then(|registrar| Some((registrar, registrar.registries.validation?)));
        let (registrar, registry) = registry
            .ok_or_else(|| not_yet("This chain has no validation registry", "Use the job's receipt"))?;
        let merit = self.merits_of(&file).await?.into_iter().find(|merit| merit.provider == caller);
        let merit = merit.filter(|_| final_at(&file).is_some_and(|time| time <= self.now()));
        let merit = merit.ok_or_else(|| {
            not_yet("The job has no final outcome for you", "Ask again when its window or case is over")
        })?;
        let opinion = self
            .agent_to_rate(&merit)
            .await?
            .and_then(|(_, agent)| Some((agent, registrar.opinion(&merit, agent)?)));
        let (agent, opinion) = opinion.ok_or_else(|| {
            let detail = format!(
                "Only graded jobs from {} are validated, for listed providers with an agent",
                self.parts.policy.feedback_price_min
            );
            not_yet(&detail, "See `holdback provider show`")
        })?;
        let request = self.validation_request(caller, id).hash;
        let asked = Validation::read(&self.parts.chain, registry, request).await?;
        if asked.is_none_or(|it| (it.validator, it.agent) != (self.verifier(), U256::from(agent))) {
            let hint = format!(
                "Call validationRequest({}, {agent}, URI, {request}) at {registry}, with the URI from a GET here",
                self.verifier()
            );
            return Err(DenialKind::Conflict.because(
                "not_requested",
                "Your agent has not asked this node to validate the job",
                hint,
            ));
        }
        let errand = self.send_for(caller, request, Validation::response(registry, request, opinion)).await?;
        self.errand(caller, errand.id, Duration::ZERO).await
    }
}
