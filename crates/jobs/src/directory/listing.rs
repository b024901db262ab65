//! A provider's listing: its signed manifest, and what was last found of it.

use std::collections::BTreeSet;
use std::net::IpAddr;

use alloy::primitives::{Address, B256, Bytes};
use holdback_api::{Finding, Provider, SignedManifest};
use holdback_discovery::Embedding;
use holdback_market::{Listed, PRESENT_SECONDS};
use holdback_protocol::money::Amount;
use serde::{Deserialize, Serialize};

use super::conditions::ENROL;
use super::domain::Domain;
use super::{LISTING, MARKET};
use crate::denial::{DenialKind, Result, missing, only};
use crate::desk::{Desk, Writing};
use crate::stored::row;

/// A manifest from further ahead could never be replaced.
const CLOCK_LEAD_SECONDS_MAX: u64 = 3600;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ListingFile {
    pub signed: SignedManifest,
    /// It stays when it is withdrawn, so that its manifest cannot be sent again and its trial need not be.
    pub is_withdrawn: bool,
    /// The rolls on which it has a place: its owner's, its network address's, and its verified domain's.
    pub rolls: BTreeSet<String>,
    pub checked_at: u64,
    pub stake: Amount,
    pub stake_needed: Amount,
    pub domain_verified_at: Option<u64>,
    /// The last that the registry has said to be the provider's. It stays, or a provider could leave it off for a fail.
    pub agent: Option<u64>,
    pub trial: Option<B256>,
    pub has_passed_trial: bool,
    pub problems: Vec<Finding>,
    /// The model's fingerprint, and an embedding for each capability.
    pub embeddings: Option<(u64, Vec<Bytes>)>,
}

impl ListingFile {
    pub fn is_staked(&self) -> bool {
        !self.is_withdrawn
            && !self.problems.iter().any(|it| ["stake_short", "not_enrolled"].contains(&&*it.code))
    }

    pub fn is_active(&self) -> bool {
        self.is_staked() && self.has_passed_trial
    }

    pub fn listed(self, model: Option<u64>) -> Option<Listed> {
        let is_active = self.is_active();
        let embeddings =
            self.embeddings.filter(|(of, _)| Some(*of) == model).into_iter().flat_map(|(_, all)| all);
        is_active.then(|| Listed {
            manifest: self.signed.manifest,
            embeddings: embeddings.map(|bytes| Embedding::from_bytes(&bytes)).collect(),
            checked_at: self.checked_at,
            is_domain_verified: self.domain_verified_at.is_some(),
        })
    }

    pub fn write(&self, writing: &mut Writing, version: u64) {
        let provider = self.signed.manifest.provider;
        writing.batch.put(row(LISTING, provider, version, self));
        writing.batch.feed(MARKET, LISTING, provider.to_string());
    }

    pub fn view(self, caller: Address, now: u64) -> Provider {
        let (is_own, is_active) = (caller == self.signed.manifest.provider, self.is_active());
        Provider {
            active: is_active && Listed::is_fresh(self.checked_at, now),
            present: is_active && now <= self.checked_at + PRESENT_SECONDS,
            listing: self.signed,
            checked_at: self.checked_at,
            stake: self.stake,
            stake_needed: self.stake_needed,
            domain_verified: self.domain_verified_at.is_some(),
            agent: self.agent,
            trial_passed: self.has_passed_trial,
            trial: self.trial.filter(|_| is_own),
            problems: if is_own { self.problems } else { Vec::new() },
        }
    }

    pub fn complain(&mut self, code: &str, message: impl Into<String>, mend: impl Into<String>) {
        self.problems.push(Finding { code: code.into(), message: message.into(), mend: mend.into() });
    }
}

impl Desk {
    /// Lists a manifest in place of the provider's earlier one. `address` is where the request came from.
    pub async fn list(&self, caller: Address, address: IpAddr, signed: SignedManifest) -> Result<Provider> {
        self.require_companions()?;
        let signed = self.checked_manifest(caller, signed).await?;
        let address = self.parts.keys.pseudonym(address);
        let (caps, owner) = (self.parts.policy.directory, signed.manifest.owner);
        let rolls = [
            (owner_roll(owner), caps.owner_cap, "One owner"),
            (format!("address/{address:x}"), caps.address_cap, "One network address"),
        ];
        loop {
            let (version, earlier) = self.document::<ListingFile>(LISTING, caller).await?.unzip();
            match &earlier {
                Some(file) if file.signed.manifest == signed.manifest && !file.is_withdrawn => break,
                Some(file) if file.signed.manifest.issued_at >= signed.manifest.issued_at => {
                    let detail = format!(
                        "The node has a manifest that was issued at {}",
                        file.signed.manifest.issued_at
                    );
                    return Err(DenialKind::Conflict.because(
                        "manifest_stale",
                        detail,
                        "Sign one with a later `issued_at`",
                    ));
                }
                _ => {}
            }
            let file = ListingFile {
                signed: signed.clone(),
                is_withdrawn: false,
                rolls: rolls.iter().map(|(roll, ..)| roll.clone()).collect(),
                checked_at: 0,
                stake: Amount::ZERO,
                stake_needed: caps.stake_min,
                domain_verified_at: None,
                agent: earlier.as_ref().and_then(|file| file.agent),
                trial: earlier.as_ref().and_then(|file| file.trial),
                has_passed_trial: earlier.as_ref().is_some_and(|file| file.has_passed_trial),
                problems: Vec::new(),
                embeddings: None,
            };
            let mut writing = Writing::default();
            for (roll, cap, whom) in &rolls {
                if !self.join_roll(&mut writing, roll, caller, *cap).await? {
                    let detail = format!("{whom} may list {cap} providers here");
                    return Err(DenialKind::Conflict.because(
                        "listings_capped",
                        detail,
                        "Withdraw one of the others",
                    ));
                }
            }
            let left = earlier.map(|file| file.rolls).unwrap_or_default();
            if self.assess(writing, file, version.unwrap_or(0), left).await? {
                break;
            }
        }
        self.provider(caller, caller).await
    }

    pub async fn provider(&self, caller: Address, provider: Address) -> Result<Provider> {
        Ok(self.listing(provider).await?.1.view(caller, self.now()))
    }

    /// Says that the provider is there, and looks at its stake, domain, agent and trial again.
    pub async fn check_in(&self, caller: Address) -> Result<Provider> {
        loop {
            let (version, file) = self.listing(caller).await?;
            let rolls = file.rolls.clone();
            if self.assess(Writing::default(), file, version, rolls).await? {
                return self.provider(caller, caller).await;
            }
        }
    }

    /// Withdrawing it again changes nothing.
    pub async fn withdraw_listing(&self, caller: Address) -> Result<()> {
        while let Some((version, mut file)) = self.document::<ListingFile>(LISTING, caller).await? {
            let mut writing = Writing::default();
            for roll in std::mem::take(&mut file.rolls) {
                self.leave_roll(&mut writing, &roll, caller).await?;
            }
            ListingFile { is_withdrawn: true, embeddings: None, ..file }.write(&mut writing, version);
            if self.commit("listing", writing).await? {
                break;
            }
        }
        Ok(())
    }

    pub(super) async fn listing(&self, provider: Address) -> Result<(u64, ListingFile)> {
        let found = self.document::<ListingFile>(LISTING, provider).await?;
        found.filter(|(_, file)| !file.is_withdrawn).ok_or_else(|| missing("provider", provider))
    }

    /// Whether the stake that its last check-in asked for is there still.
    pub(super) async fn is_still_staked(&self, provider: Address) -> Result<bool> {
        let found =
            self.document::<ListingFile>(LISTING, provider).await?.filter(|(_, file)| file.is_active());
        let Some((_, ListingFile { signed, stake_needed, .. })) = found else { return Ok(false) };
        Ok(self.is_enrolled(&signed.manifest).await?
            && self.stake_of(&signed.manifest).await? >= stake_needed)
    }

    async fn checked_manifest(
        &self,
        caller: Address,
        SignedManifest { manifest, signature }: SignedManifest,
    ) -> Result<SignedManifest> {
        let invalid = |problem: String, hint: &str| {
            DenialKind::Invalid.because(
                "manifest_invalid",
                format!("The manifest cannot be listed: {problem}"),
                hint,
            )
        };
        let domain = manifest.domain.as_deref().map(Domain::parse).transpose();
        manifest
            .check()
            .and(domain.map(drop))
            .map_err(|problem| invalid(problem, "Mend it and sign again"))?;
        if manifest.provider != caller {
            return Err(only("its provider", "list a manifest"));
        } else if manifest.issued_at > self.now() + CLOCK_LEAD_SECONDS_MAX {
            return Err(invalid(
                "`issued_at` lies in the future".into(),
                "Give Unix seconds, by the clock of /v1/node",
            ));
        }
        let hash = manifest.signing_hash(self.deployment());
        let signature = self.signed_by(caller, hash, signature.bytes().clone(), "manifest").await?;
        // Or anyone could use up an owner's places.
        if !self.is_enrolled(&manifest).await? {
            return Err(invalid(format!("{} has not enrolled {caller}", manifest.owner), ENROL));
        }
        Ok(SignedManifest { manifest, signature })
    }
}

pub(super) fn owner_roll(owner: Address) -> String {
    format!("owner/{owner:x}")
}
