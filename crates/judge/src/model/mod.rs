//! One model: sending it a prompt, and trying again.

mod api;
mod failure;
mod prompt;
mod reading;

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use reqwest::{Client, redirect, retry};
use url::{Host, Url};

pub(crate) use self::api::Api;
pub(crate) use self::failure::Failure;
pub(crate) use self::prompt::Prompt;
pub(crate) use self::reading::{Objects, objects_in, shortened};

pub(crate) const TRIES: u32 = 3;
const BODY_BYTES_MAX: usize = 1 << 20;
const TEXT_BYTES_MAX: usize = 128 << 10;
const PAUSE_MAX: Duration = Duration::from_secs(60);
/// Local servers take any key, and one like `x` must not be cut out of every answer.
const SECRET_BYTES_MIN: usize = 12;

/// Cheap to clone.
#[derive(Clone)]
pub struct Model {
    settings: Arc<Settings>,
    client: Arc<OnceLock<Option<Client>>>,
}

pub(crate) struct Settings {
    pub api: Api,
    pub url: Url,
    pub id: String,
    pub key: Option<String>,
    pub timeout: Duration,
    pub tokens_max: u32,
}

/// A URL's query may hold a key too.
impl fmt::Debug for Model {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Settings { api, id, .. } = &*self.settings;
        formatter.debug_struct("Model").field("api", api).field("id", id).finish_non_exhaustive()
    }
}

impl Model {
    pub(crate) fn new(settings: Settings) -> Self {
        Self { settings: Arc::new(settings), client: Arc::default() }
    }

    /// As its vendor names it.
    pub fn id(&self) -> &str {
        &self.settings.id
    }

    /// Asks until `read` makes sense of an answer, a failure is one that would only recur, or the tries run out.
    pub(crate) async fn ask<T>(
        &self,
        prompt: &Prompt,
        tries: u32,
        read: impl Fn(&str) -> Option<T>,
    ) -> Result<T, Failure> {
        let mut tried = 0;
        loop {
            tried += 1;
            let said = self.send(prompt).await;
            match said.and_then(|text| read(reading::answer_in(&text, &prompt.user)).ok_or(Failure::Garbage))
            {
                Err(failure) if tried < tries && failure.may_pass() => self.pause(&failure, tried).await,
                outcome => return outcome,
            }
        }
    }

    /// Waits as long as the server asked, within bounds, or else a little longer after each try.
    pub(crate) async fn pause(&self, failure: &Failure, tried: u32) {
        let timeout = self.settings.timeout;
        let asked = if let Failure::Busy { wait, .. } = failure { *wait } else { None };
        if failure.may_pass() {
            tokio::time::sleep(asked.unwrap_or(timeout / 60 * tried).min(timeout).min(PAUSE_MAX)).await;
        }
    }

    async fn send(&self, prompt: &Prompt) -> Result<String, Failure> {
        let Settings { api, key, timeout, .. } = &*self.settings;
        let request = api.request(self.client().ok_or(Failure::NoClient)?, &self.settings, prompt);
        let exchange = async {
            let mut response = request.send().await.map_err(|_| Failure::Unreachable)?;
            let mut body = Vec::new();
            while let Some(chunk) = response.chunk().await.map_err(|_| Failure::Unreachable)? {
                body.extend(chunk);
                if body.len() > BODY_BYTES_MAX {
                    return Err(Failure::Overflowed);
                }
            }
            match response.status().as_u16() {
                200..300 => api.text_of(&body),
                status => Err(Failure::of_error(status, response.headers(), &body)),
            }
        };
        let text = tokio::time::timeout(*timeout, exchange).await.map_err(|_| Failure::Silent)??;
        match key {
            _ if text.len() > TEXT_BYTES_MAX => Err(Failure::Overflowed),
            Some(key) if key.len() >= SECRET_BYTES_MIN => Ok(text.replace(key, "[key]")),
            _ => Ok(text),
        }
    }

    fn client(&self) -> Option<&Client> {
        let build = || {
            let url = &self.settings.url;
            // An idle connection would tie the model to the runtime that opened it.
            let mut builder = Client::builder()
                .redirect(redirect::Policy::none())
                .retry(retry::never())
                .pool_max_idle_per_host(0);
            if is_loopback(url) {
                builder = builder.no_proxy();
            }
            if url.scheme() == "http" {
                builder = builder.tls_certs_only([]);
            }
            builder.build().ok()
        };
        self.client.get_or_init(build).as_ref()
    }
}

fn is_loopback(url: &Url) -> bool {
    url.host().is_some_and(|host| match host {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    })
}
