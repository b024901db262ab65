//! Tenders: a buyer names a budget, providers quote, and the buyer funds one quote.

use alloy::primitives::{Address, B256};
use holdback_api::{EventKind, NewTender, Page, Quote, Summary, Tender};
use holdback_protocol::escrow::Terms;
use holdback_protocol::money::Amount;
use serde::{Deserialize, Serialize};

use super::{Desk, Paging, Writing};
use crate::denial::{DenialKind, DeskError, Result, missing, only};
use crate::file::JobFile;
use crate::stored::{self, TENDER, row};

/// Beyond it the dearest quote gives way, so that junk cannot keep a good offer out.
const QUOTES_MAX: usize = 200;
const OPEN: &str = "tenders/open";

#[derive(Serialize, Deserialize)]
struct TenderFile {
    id: B256,
    place: String,
    author: Address,
    task: B256,
    summary: Summary,
    terms: Terms,
    /// Cheapest first, one for each provider.
    quotes: Vec<Quote>,
    is_closed: bool,
    /// The job that it became, and its provider.
    award: Option<(B256, Address)>,
}

impl TenderFile {
    fn is_open(&self, now: u64) -> bool {
        !self.is_closed && now < self.terms.deadline
    }

    fn view(self, caller: Address, now: u64) -> Option<Tender> {
        let (open, is_author) = (self.is_open(now), caller == self.author);
        let mut quotes = self.quotes;
        quotes.retain(|quote| is_author || quote.acceptance.message.provider == caller);
        (open || is_author || !quotes.is_empty()).then(|| Tender {
            id: self.id,
            terms: self.terms,
            task_id: is_author.then_some(self.task),
            task: self.summary,
            open,
            quotes,
            job: self.award.filter(|(_, provider)| is_author || *provider == caller).map(|(job, _)| job),
        })
    }

    fn write(&self, writing: &mut Writing, version: u64) {
        let due_at = (!self.is_closed).then_some(self.terms.deadline);
        writing.batch.put(holdback_store::Row { due_at, ..row(TENDER, self.id, version, self) });
        if self.is_closed {
            writing.batch.unshelve(OPEN.into(), self.id.to_string());
        }
    }

    fn shelve(&self, writing: &mut Writing, shelf: String) {
        writing.batch.shelve(shelf, self.place.clone(), TENDER, self.id.to_string());
    }
}

impl Desk {
    pub async fn invite(&self, caller: Address, NewTender { task, terms }: NewTender) -> Result<Tender> {
        let summary = self.admit(caller, task, &terms).await?.2;
        if !terms.is_open() {
            let detail = "A tender names no provider";
            return Err(DenialKind::Invalid.because("terms_invalid", detail, "Leave `provider` zero"));
        }
        let id = alloy::primitives::keccak256([&caller[..], &self.deployment().job_id(&terms)[..]].concat());
        let (place, quotes) = (stored::place(id), Vec::new());
        let file = TenderFile {
            id,
            place,
            author: caller,
            task,
            summary,
            terms,
            quotes,
            is_closed: false,
            award: None,
        };
        let mut writing = Writing::default();
        file.write(&mut writing, 0);
        file.shelve(&mut writing, OPEN.into());
        file.shelve(&mut writing, own_shelf(caller));
        // If it exists, this is a repeat.
        self.commit("tender", writing).await?;
        self.tender(caller, id).await
    }

    pub async fn tender(&self, caller: Address, id: B256) -> Result<Tender> {
        self.tender_file(id).await?.1.view(caller, self.now()).ok_or_else(|| missing("tender", id))
    }

    /// The open ones, or those that the caller made or quoted for.
    pub async fn tenders(&self, caller: Address, own: bool, paging: Paging) -> Result<Page<Tender>> {
        let (shelf, now) = (if own { own_shelf(caller) } else { OPEN.into() }, self.now());
        let show = |file: TenderFile| file.view(caller, now).filter(|tender| own || tender.open);
        self.page(&shelf, None, paging, show).await
    }

    /// A provider's new quote takes the place of its old one here. The old one's signature binds until it expires.
    pub async fn quote(&self, caller: Address, id: B256, quote: Quote) -> Result<Tender> {
        let tender = self.tender(caller, id).await?;
        let (terms, offer) = (Quote::terms(&tender.terms, caller, quote.price), &quote.acceptance.message);
        let invalid =
            |detail: String| DenialKind::Invalid.because("quote_invalid", detail, "Sign another quote");
        if offer.provider != caller {
            return Err(only("the acceptance's provider", "send its quote"));
        } else if !(1..=tender.terms.price).contains(&terms.price) {
            return Err(invalid(format!("The budget is {}", Amount::from_units(tender.terms.price))));
        } else if offer.round != 0 || offer.payee.is_zero() || offer.expiry <= self.now() {
            return Err(invalid(
                "The acceptance must be for round 0, name a payee, and not have expired".into(),
            ));
        }
        let acceptance = self.checked_acceptance(self.deployment().job_id(&terms), quote.acceptance)?;
        let hash = self.deployment().signing_hash(&acceptance.message);
        self.signed_by(caller, hash, acceptance.signature.bytes().clone(), "acceptance").await?;
        // The cheapest quote is taken by default, so one that could never be funded must not stand.
        if terms.stake != 0 {
            let (owner, stake) = (acceptance.message.payee, Amount::from_units(terms.stake));
            if !holdback_chain::is_enrolled(&self.parts.chain, self.deployment(), owner, caller).await? {
                let detail =
                    format!("The job locks the stake of its payee, and {owner} has not enrolled {caller}");
                let hint = "Have the payee run `holdback stake enrol`";
                return Err(DenialKind::Invalid.because("quote_invalid", detail, hint));
            } else if self.stake(owner, terms.arbiter).await?.pot.free() < stake {
                return Err(invalid(format!(
                    "The job locks {stake}, and {owner} has less free under its arbiter"
                )));
            }
        }
        let quote = Quote { price: quote.price, acceptance };
        loop {
            let ((version, mut file), now) = (self.tender_file(id).await?, self.now());
            if file.quotes.contains(&quote) {
                return self.tender(caller, id).await;
            } else if !file.is_open(now) {
                return Err(closed());
            }
            file.quotes.retain(|other| other.acceptance.message.provider != caller);
            let rank = file.quotes.partition_point(|other| other.price <= quote.price);
            if rank >= QUOTES_MAX {
                return Err(invalid(format!("The tender has {QUOTES_MAX} quotes that are no dearer")));
            }
            file.quotes.insert(rank, quote.clone());
            file.quotes.truncate(QUOTES_MAX);
            let mut writing = Writing::default();
            file.write(&mut writing, version);
            file.shelve(&mut writing, own_shelf(caller));
            writing.announce(id, EventKind::Quoted, vec![file.author], now);
            self.commit("quote", writing).await?;
        }
    }

    pub async fn withdraw_tender(&self, caller: Address, id: B256) -> Result<Tender> {
        if self.tender(caller, id).await?.task_id.is_none() {
            return Err(only("its buyer", "withdraw a tender"));
        }
        self.close_tender(id).await?;
        self.tender(caller, id).await
    }

    pub(crate) async fn close_tender(&self, id: B256) -> Result<()> {
        loop {
            let ((version, file), mut writing) = (self.tender_file(id).await?, Writing::default());
            TenderFile { is_closed: true, ..file }.write(&mut writing, version);
            if self.commit("tender", writing).await? {
                return Ok(());
            }
        }
    }

    /// Closes a tender in the transaction that posts its job, so that it is awarded once.
    pub(super) async fn award(
        &self,
        writing: &mut Writing,
        caller: Address,
        id: B256,
        job: &JobFile,
    ) -> Result<()> {
        let (version, file) = self.tender_file(id).await?;
        let (award, price) = (Some((job.id, job.terms.provider)), Amount::from_units(job.terms.price));
        if file.author != caller {
            return Err(missing("tender", id));
        } else if file.is_closed && file.award != award {
            return Err(closed());
        } else if job.terms.is_open() || job.terms != Quote::terms(&file.terms, job.terms.provider, price) {
            let detail = "These are not the tender's terms with a quote's provider and price";
            return Err(DenialKind::Invalid.because("terms_invalid", detail, "Build them from the tender"));
        }
        TenderFile { is_closed: true, award, ..file }.write(writing, version);
        Ok(())
    }

    async fn tender_file(&self, id: B256) -> Result<(u64, TenderFile)> {
        self.document(TENDER, id).await?.ok_or_else(|| missing("tender", id))
    }
}

fn own_shelf(account: Address) -> String {
    format!("tenders/{account:x}")
}

fn closed() -> DeskError {
    let detail = "The tender has been awarded or withdrawn, or its deadline has passed";
    DenialKind::Conflict.because("tender_closed", detail, "List the open ones")
}
