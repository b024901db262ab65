//! Stake and cases: which terms may name an arbiter, what a pot holds, and motions for callers who hold no gas.

use std::io::Cursor;

use alloy::primitives::{Address, B256};
use holdback_api::{Errand, Stake, Summary, Tier};
use holdback_chain::{Motion, tribunal};
use holdback_protocol::digest::Digest;
use holdback_protocol::escrow::{Panel, State, Subject, Terms};
use holdback_protocol::evidence::Isolation;
use holdback_protocol::sealed::SealingKey;

use super::{Desk, Paging};
use crate::denial::{DenialKind, Result, missing, only, wrong_state};
use crate::file::{Entry, JobFile, shelf};
use crate::stored::blob;

impl Desk {
    pub async fn panel(&self, arbiter: Address) -> Result<Panel> {
        self.find_panel(arbiter).await?.ok_or_else(|| {
            let detail = format!("No panel is registered as arbiter {arbiter}");
            DenialKind::Missing.because(
                "not_found",
                detail,
                "Check the address, or have a member register it",
            )
        })
    }

    pub(crate) async fn find_panel(&self, arbiter: Address) -> Result<Option<Panel>> {
        self.require_companions()?;
        Ok(holdback_chain::panel(&self.parts.chain, &self.parts.deployed, arbiter).await?)
    }

    /// Those of the job's panel, if it has one.
    pub(crate) async fn panel_keys(&self, terms: &Terms) -> Result<Vec<SealingKey>> {
        Ok(usable_keys(if terms.is_disputable() { self.find_panel(terms.arbiter).await? } else { None }))
    }

    /// The panel, if it could judge this node.
    pub async fn impartial_panel(&self, arbiter: Address) -> Result<Panel> {
        let invalid = |detail, hint| DenialKind::Invalid.because("terms_invalid", detail, hint);
        match self.find_panel(arbiter).await? {
            None => Err(invalid(
                format!("No panel is registered as arbiter {arbiter}"),
                "Check the address, or have a member register it",
            )),
            Some(panel) if panel.seat_of(self.verifier()).is_some() => Err(invalid(
                format!("This node's verifier sits on arbiter {arbiter}"),
                "Name another arbiter",
            )),
            Some(panel) => Ok(panel),
        }
    }

    pub(super) async fn admit_arbiter(&self, terms: &Terms, task: &Summary) -> Result<()> {
        if !terms.is_disputable() {
            return Ok(());
        }
        self.require_companions()?;
        let (court, window) =
            (self.parts.deployed.court, self.parts.policy.windows.of(task.category.as_deref()));
        let (detail, hint) = if terms.disputes != court {
            (format!("The terms name another court than {court}"), "Name this node's as `disputes`")
        } else if Some(terms.arbiter) == self.parts.deployed.tribunal && !task.is_judged() {
            (
                "The tribunal's models may decide only a task with a [judge]".into(),
                "Name another arbiter, or none",
            )
        } else if Some(terms.arbiter) == self.parts.deployed.tribunal && !self.can_draw_a_panel().await? {
            (
                "Fewer than three vendors have a staked judge in the tribunal".into(),
                "Name another arbiter, or none",
            )
        } else if terms.window < window {
            (format!("With an arbiter, this task needs a window of {window} s"), "Raise the window")
        } else {
            return self.impartial_panel(terms.arbiter).await.map(drop);
        };
        Err(DenialKind::Invalid.because("terms_invalid", detail, hint))
    }

    async fn can_draw_a_panel(&self) -> Result<bool> {
        let (chain, deployment) = (&self.parts.chain, self.deployment());
        let (judges, _) = tribunal::roster(chain, deployment).await?;
        Ok(tribunal::panels_among(&judges, tribunal::Charter::read(chain, deployment).await?) > 0)
    }

    /// Code that shares a sandbox with its tests can forge their result, and anybody may take an open job.
    pub(super) fn require_stake(&self, terms: &Terms, task: &Summary) -> Result<()> {
        let is_exposed = terms.is_open() && task.isolation == Isolation::Shared && terms.stake == 0;
        if !is_exposed || self.parts.policy.tier == Tier::Faucet {
            return Ok(());
        }
        Err(DenialKind::Invalid.because(
            "stake_required",
            "An open job under shared isolation needs stake: whoever takes it could forge a pass",
            "Give an arbiter and a stake, name a provider, or split the tests",
        ))
    }

    pub async fn stake(&self, owner: Address, arbiter: Address) -> Result<Stake> {
        self.require_companions()?;
        let (chain, now, mut releasable) = (&self.parts.chain, self.now(), Vec::new());
        let pot = holdback_chain::pot(chain, self.deployment(), owner, arbiter).await?;
        let if_over =
            |file: JobFile| file.standing().window_end.is_some_and(|end| now > end).then_some(file.id);
        for lock in pot.locks.iter().filter(|lock| !lock.challenged) {
            let (shelf, one) = (shelf::of_lock(&lock.job[..]), Paging { after: None, limit: 1 });
            releasable.extend(self.page(&shelf, None, one, if_over).await?.items);
        }
        Ok(Stake { pot, releasable, rules: holdback_chain::rules(chain, self.deployment()).await? })
    }

    /// For any caller, since anyone may challenge. The court checks the signatures, and its refusals are public.
    pub async fn motion(&self, caller: Address, request: B256, id: B256, motion: &Motion) -> Result<Errand> {
        let is_known = |file: &JobFile| {
            file.is_visible_to(caller)
                || (file.terms.is_disputable() && file.standing().state != State::Unfunded)
        };
        let file = self.file(id).await?.filter(is_known).ok_or_else(|| missing("job", id))?;
        // The node's key sends it, so it must go to no contract of a stranger's choosing.
        if file.terms.disputes != self.parts.deployed.court {
            let hint = "A job gets its arbiter when it is posted";
            return Err(DenialKind::Conflict.because(
                "no_arbiter",
                "The job has no arbiter in this node's court",
                hint,
            ));
        }
        self.send_for(caller, request, motion.message(&file.terms)).await
    }

    /// Refuses a stranger's upload before it takes up the disk.
    pub async fn expects_held_work(&self, caller: Address, id: B256) -> Result<()> {
        self.held_file(caller, id).await.map(drop)
    }

    /// Takes held work that no submission brought, so that the buyer gets it if a ruling pays for it.
    pub async fn hand_in(&self, caller: Address, id: B256, envelope: Vec<u8>) -> Result<()> {
        let (file, content) = self.held_file(caller, id).await?;
        let opened = self.unseal(id, &envelope).ok().filter(|(_, work)| Digest::of(work).0 == content);
        if opened.is_none() {
            let (detail, hint) = (
                format!("The envelope does not open as the held work, {content}"),
                "Seal that work for this job, to the node's `sealing_key`",
            );
            return Err(DenialKind::Invalid.because("envelope_invalid", detail, hint));
        }
        let standing = file.standing();
        let entry = Entry::held(&standing, content, self.now());
        let (submission, entry) = entry
            .and_then(|entry| Some((entry.submission(id)?, entry)))
            .ok_or_else(|| wrong_state(standing.state, "its provider has never sent its acceptance here"))?;
        self.parts.blobs.put(blob::envelope(&submission), Cursor::new(envelope)).await?;
        let add = |file: &mut JobFile| {
            if file.at_issue(&file.standing()).is_none() {
                file.entries.push(entry.clone());
            }
            Ok(())
        };
        self.change("held work", file, add).await.map(drop)
    }

    /// The job's file, and the digest that its hold names.
    async fn held_file(&self, caller: Address, id: B256) -> Result<(JobFile, B256)> {
        let file = self.file_for(caller, id).await?;
        let Some(case) = file.case().filter(|case| case.subject == Subject::Hold) else {
            return Err(wrong_state(file.standing().state, "its provider has not held it"));
        };
        if caller != case.challenger && !file.arbiters().contains(&caller) {
            return Err(only("its provider, and the panel's members,", "hand in held work"));
        }
        Ok((file, case.grounds))
    }
}

/// Anyone can register a panel. One member's bad key must not keep anything from being sealed to the others.
pub(super) fn usable_keys(panel: Option<Panel>) -> Vec<SealingKey> {
    let members = panel.into_iter().flat_map(|panel| panel.members);
    members.map(|member| member.sealing_key).filter(SealingKey::is_usable).collect()
}
