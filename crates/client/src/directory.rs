//! A node's directory: listing oneself, finding others, and what their jobs say of them.

use alloy::primitives::{Address, B256};
use futures_util::Stream;
use holdback_api::{
    Errand, Job, Manifest, Provider, Ranking, Reputation, Route, RouteRequest, Scored, Search,
    SignedManifest, Task, Testimony, ValidationRequest,
};
use holdback_protocol::escrow::{Rating, Terms};
use holdback_protocol::receipt::{RECEIPT_BYTES_MAX, Signature, Signed};
use reqwest::Method;

use crate::error::trust;
use crate::request::Request;
use crate::{Client, Error, Offer};

impl Client {
    /// Signs a manifest that has passed [`Manifest::check`], and lists it in place of an earlier one.
    pub async fn list(&self, manifest: Manifest) -> Result<Provider, Error> {
        let signature = self.sign_hash(manifest.signing_hash(self.deployment())).await?;
        self.call(Request::json("/v1/listing", &SignedManifest { manifest, signature }).put()).await
    }

    /// Takes this account out of the directory. Its reputation stays.
    pub async fn withdraw_listing(&self) -> Result<(), Error> {
        self.send(Request::new(Method::DELETE, "/v1/listing")).await
    }

    /// Do this at least every hour to be chosen by the router, and every day to be found.
    pub async fn check_in(&self) -> Result<Provider, Error> {
        self.call(Request::new(Method::POST, "/v1/listing/check-in")).await
    }

    /// It is done like any other job. Check in once it is paid.
    pub async fn trial(&self) -> Result<Job, Error> {
        let job: Job = self.call(Request::new(Method::POST, "/v1/listing/trial")).await?;
        self.check_terms(&job).map(|()| job)
    }

    /// The manifest is the provider's own, unless a smart account signed it: that is left to the node.
    pub async fn provider(&self, address: Address) -> Result<Provider, Error> {
        let provider: Provider = self.call(Request::get(format!("/v1/providers/{address}"))).await?;
        let SignedManifest { manifest, signature } = &provider.listing;
        let is_signed = || {
            Signature::by(address, manifest.signing_hash(self.deployment()), signature.bytes().clone())
                == *signature
        };
        let is_its_own = manifest.provider == address && *signature != Signature::Sent && is_signed();
        trust(is_its_own, "the provider did not sign that manifest").map(|()| provider)
    }

    /// The node's word. [`Client::testimony`] gives what it rests on.
    pub async fn reputation(&self, account: Address) -> Result<Reputation, Error> {
        self.call(Request::get(format!("/v1/accounts/{account}/reputation"))).await
    }

    /// The jobs that this account's reputation rests on, or for the node's own wallet everybody's.
    pub fn scored(&self) -> impl Stream<Item = Result<Scored, Error>> + Send {
        self.paged("/v1/scored".into())
    }

    /// Not verified.
    pub async fn testimony(&self, job: B256) -> Result<Testimony, Error> {
        let request = Request::get(format!("/v1/jobs/{job}/testimony"));
        let json = self.fetch(request, 4 * RECEIPT_BYTES_MAX).await?;
        serde_json::from_slice(&json)
            .map_err(|error| Error::Untrusted(format!("its testimony cannot be read: {error}")))
    }

    /// Gives the other party of a job from 1 to 5 stars. The first rating stays.
    pub async fn rate(&self, job: B256, subject: Address, stars: u8) -> Result<Signed<Rating>, Error> {
        let message = Rating { jobId: job, rater: self.address(), subject, stars };
        let signed = Signed { signature: self.sign(&message).await?, message };
        self.call(Request::json(format!("/v1/jobs/{job}/ratings"), &signed)).await
    }

    /// Has the node answer the validation that this provider's agent has requested, and waits for the chain.
    pub async fn validate(&self, job: B256) -> Result<Errand, Error> {
        self.finish(self.call(Request::new(Method::POST, format!("/v1/jobs/{job}/validation"))).await?).await
    }

    /// What this provider's agent must request on the chain before [`Client::validate`].
    pub async fn validation_request(&self, job: B256) -> Result<ValidationRequest, Error> {
        self.call(Request::new(Method::GET, format!("/v1/jobs/{job}/validation"))).await
    }

    /// The active providers that fit, the best first.
    pub async fn search(&self, search: &Search) -> Result<Ranking, Error> {
        self.call(Request::json("/v1/search", search)).await
    }

    /// The choice is within the budget, not excluded, and at the price that its provider has signed.
    pub async fn route(&self, request: &RouteRequest) -> Result<Route, Error> {
        let route: Route = self.call(Request::json("/v1/routes", request)).await?;
        let (chosen, fees) = (&route.chosen, route.fee.units().saturating_mul(request.attempts.into()));
        trust(
            chosen.price.units().saturating_add(fees) <= request.budget.units(),
            "its choice is over the budget",
        )?;
        trust(
            route.fee <= self.node().fee && !request.exclude.contains(&chosen.provider),
            "its choice is not as asked",
        )?;
        let manifest = self.provider(chosen.provider).await?.listing.manifest;
        let asked = manifest.capability(&chosen.category).map(|capability| capability.price);
        trust(asked == Some(chosen.price), "its choice has another price in its manifest").map(|()| route)
    }

    /// A choice that [`Client::route`] made for this account.
    pub async fn recorded_route(&self, id: B256) -> Result<Route, Error> {
        self.call(Request::get(format!("/v1/routes/{id}"))).await
    }

    /// [`Client::terms`], with the route's provider, price and fee in place of the offer's.
    pub fn routed_terms(&self, task: &Task, offer: &Offer, route: &Route) -> Result<Terms, Error> {
        let offer = Offer { provider: Some(route.chosen.provider), price: route.chosen.price, ..*offer };
        Ok(Terms { salt: route.id, verifierFee: route.fee.units(), ..self.terms(task, &offer)? })
    }
}
