//! Work that has passed once, and that its buyer lets others buy.

use alloy::primitives::{Address, B256};
use holdback_api::tickets::SharedResult;
use holdback_api::{Feedback, Tier};
use holdback_protocol::digest::Digest;
use holdback_protocol::evidence::{Evidence, Isolation};
use holdback_protocol::money::Amount;
use holdback_protocol::ticket::Ticket;

use super::file::{Marking, TicketFile, Work};
use super::invalid;
use crate::denial::{DenialKind, DeskError, Result};
use crate::desk::{Desk, Fit};
use crate::file::{Grading, JobFile, shelf};
use crate::stored::blob;

/// Of exact matches, and of near ones.
const OFFERED_MAX: usize = 10;
/// The royalty is this part of the first price.
const ROYALTY_DIVISOR: u128 = 10;

impl Desk {
    /// Only whoever holds a base learns of work on it.
    pub async fn shared_results(&self, caller: Address, task: B256) -> Result<Vec<SharedResult>> {
        let (.., fit) = self.fit_task(caller, task).await?;
        if !fit.summary.is_repeatable() || self.parts.deployed.tickets.is_zero() {
            return Ok(Vec::new());
        }
        let offer = |file: JobFile| Some(self.offer(&file, &fit)?.0);
        let exact = self.gather(&shelf::of_shared(fit.work), OFFERED_MAX, offer).await?;
        let near = |file: JobFile| offer(file).filter(|it| !it.is_exact);
        Ok([exact, self.gather(&shelf::of_shared(&fit.summary.commit), OFFERED_MAX, near).await?].concat())
    }

    /// With whether it is an exact match.
    pub(super) async fn admit_shared(&self, terms: &Ticket, fit: &Fit) -> Result<(Work, bool)> {
        let found = self.file(terms.origin).await?.and_then(|file| self.offer(&file, fit));
        let Some((SharedResult { provider, royalty, is_exact, .. }, work)) = found else {
            let detail =
                format!("No work of job {} is on offer for this base, or it was withdrawn", terms.origin);
            return Err(DenialKind::Conflict.because(
                "not_shared",
                detail,
                "Ask for the task's shared results again",
            ));
        };
        if (terms.provider, terms.price) != (provider, royalty.units()) {
            return Err(invalid(
                format!("This work costs a royalty of {royalty} to {provider}"),
                "Sign for that",
            ));
        }
        Ok((work, is_exact))
    }

    /// Whether the ticket buys work that is no longer on offer.
    pub(super) async fn is_withdrawn(&self, file: &TicketFile) -> Result<bool> {
        if file.terms.origin.is_zero() {
            return Ok(false);
        }
        Ok(self
            .file(file.terms.origin)
            .await?
            .is_none_or(|origin| origin.shared_entry(&origin.standing()).is_none()))
    }

    /// For an exact match, which needs no second grading.
    pub(super) async fn marking_of_origin(&self, file: &TicketFile) -> Result<Option<Marking>> {
        let Some(Work::Shared { entry, .. }) = file.work else { return Ok(None) };
        let origin = self.origin(file.terms.origin).await?;
        let verdict = origin.entries.get(entry).and_then(|entry| entry.verdict.as_ref());
        let Some(verdict) = verdict.filter(|_| origin.terms.work == file.terms.work) else { return Ok(None) };
        let Grading { evidence, feedback, .. } =
            self.require(blob::grading(verdict.message.evidence)).await?;
        // How the work was made is not for sale.
        let evidence = Evidence { trajectory: None, ..evidence };
        Ok(Some(Marking {
            evidence,
            feedback: Feedback { left_out: feedback.left_out, ..Feedback::default() },
        }))
    }

    pub(super) async fn origin(&self, id: B256) -> Result<JobFile> {
        self.file(id).await?.ok_or_else(|| DeskError::Damaged(format!("job {id}, whose work was shared")))
    }

    fn offer(&self, file: &JobFile, fit: &Fit) -> Option<(SharedResult, Work)> {
        let (entry, terms) = (file.shared_entry(&file.standing())?, &file.terms);
        let summary =
            &file.posted.as_ref().filter(|posted| posted.summary.commit == fit.summary.commit)?.summary;
        let result = SharedResult {
            origin: file.id,
            is_exact: terms.work == fit.work,
            title: summary.title.clone(),
            maker: entry.provider,
            provider: entry.payee,
            royalty: Amount::from_units(terms.price.div_ceil(ROYALTY_DIVISOR)),
            is_backed: summary.isolation == Isolation::Split || self.parts.policy.tier == Tier::Faucet,
            // A maker that is its own buyer can also be its own arbiter.
            stake: Amount::from_units(if Some(terms.arbiter) == self.parts.policy.arbiter {
                terms.stake
            } else {
                0
            }),
        };
        let index = file.entries.iter().position(|other| other == entry)?;
        Some((result, Work::Shared { entry: index, content: Digest(entry.content?.0) }))
    }
}
