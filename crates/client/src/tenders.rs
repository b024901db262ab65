//! Tenders: a buyer asks for quotes under a budget, providers give them, and the buyer takes one.

use alloy::primitives::{Address, B256};
use futures_util::Stream;
use holdback_api::{NewTender, Posting, Quote, Tender};
use holdback_protocol::escrow::Terms;
use holdback_protocol::money::Amount;
use reqwest::Method;

use crate::error::trust;
use crate::request::Request;
use crate::{Client, Error};

/// Which tenders to list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TenderView {
    Mine,
    Open,
}

impl Client {
    /// Asks for quotes. No money moves until one is [awarded](Client::award).
    pub async fn post_tender(&self, tender: &NewTender) -> Result<Tender, Error> {
        let posted: Tender = self.call(Request::json("/v1/tenders", tender)).await?;
        trust(posted.terms == tender.terms, "the tender has other terms than those posted").map(|()| posted)
    }

    /// Newest first.
    pub fn tenders(&self, view: TenderView) -> impl Stream<Item = Result<Tender, Error>> + Send {
        self.paged(format!("/v1/tenders?view={view:?}").to_lowercase())
    }

    /// With all quotes for its buyer, and for a provider its own.
    pub async fn tender(&self, id: B256) -> Result<Tender, Error> {
        self.call(Request::get(format!("/v1/tenders/{id}"))).await
    }

    /// As its buyer: closes it to further quotes.
    pub async fn delete_tender(&self, id: B256) -> Result<(), Error> {
        self.send(Request::new(Method::DELETE, format!("/v1/tenders/{id}"))).await
    }

    /// Offers to do a tender's job. The buyer can fund it at this price for so many `seconds`.
    pub async fn quote(
        &self,
        tender: &Tender,
        price: Amount,
        payee: Option<Address>,
        seconds: u32,
    ) -> Result<Tender, Error> {
        let terms = Quote::terms(&tender.terms, self.address(), price);
        terms.validate()?;
        let expiry = terms.deadline.min(self.now().saturating_add(seconds.into()));
        let acceptance = self.acceptance(&terms, 0, Some(payee.unwrap_or(self.address())), expiry).await?;
        self.make_room(&terms, acceptance.message.payee).await?;
        self.call(Request::json(format!("/v1/tenders/{}/quotes", tender.id), &Quote { price, acceptance }))
            .await
    }

    /// The posting that takes a quote. `posted` are the tender's terms as you made them, not as the node repeats them.
    pub async fn award(
        &self,
        task: B256,
        tender: B256,
        posted: &Terms,
        quote: &Quote,
    ) -> Result<Posting, Error> {
        let accepted = &quote.acceptance.message;
        let terms = Quote::terms(posted, accepted.provider, quote.price);
        trust(terms.price <= posted.price, "the quote is over the budget")?;
        trust(accepted.jobId == self.deployment().job_id(&terms), "the quote is for other terms")?;
        terms.validate()?;
        let acceptance = Some(quote.acceptance.clone());
        Ok(Posting { acceptance, tender: Some(tender), ..self.posting(task, terms).await? })
    }
}
