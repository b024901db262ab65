//! Signing in to a node's dashboard, and what a command line does with it.

use holdback_api::browser::{Choice, KeptOutline, NewChoice, Outline, Pick, SignIn};
use reqwest::Method;

use crate::following::{LONG_POLL_SECONDS, PAUSE};
use crate::request::Request;
use crate::{Client, Error};

impl Client {
    /// A URL that signs one browser in, within minutes, and leads to `page`, such as `/wallet`.
    pub async fn sign_in(&self, page: &str) -> Result<String, Error> {
        let SignIn { link, .. } = self.call(Request::new(Method::POST, "/v1/sign-ins").unkeyed()).await?;
        let page: String = url::form_urlencoded::byte_serialize(page.as_bytes()).collect();
        Ok(format!("{}/sign-in?link={link}&next={page}", self.url()))
    }

    /// It takes the place of this account's earlier one.
    pub async fn offer_choice(&self, new: &NewChoice) -> Result<Choice, Error> {
        self.call(Request::json("/v1/choices", new)).await
    }

    /// None if its time runs out. The pick is the node's word, so hold it against a budget.
    pub async fn pick(&self, mut choice: Choice) -> Result<Option<Pick>, Error> {
        while choice.pick.is_none() && self.now() <= choice.expires {
            tokio::time::sleep(PAUSE).await;
            choice = self
                .call(Request::get(format!("/v1/choices/{}?wait={LONG_POLL_SECONDS}", choice.id)))
                .await?;
        }
        Ok(choice.pick)
    }

    /// Has the node keep a run's outline, for this account's dashboard alone.
    pub async fn show_outline(&self, outline: &Outline) -> Result<KeptOutline, Error> {
        self.call(Request::json("/v1/outlines", outline).unkeyed()).await
    }
}
