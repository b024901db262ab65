//! Where the upstreams are, and the secrets that open them.

use std::fmt;

use hyper::header::HeaderValue;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::Problem;
use crate::vendor::Vendor;

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Access {
    pub openai: Option<Upstream>,
    pub anthropic: Option<Upstream>,
    pub gemini: Option<Upstream>,
    pub rpc_url: Option<Url>,
    pub credentials: Vec<Credential>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Upstream {
    /// As the official client takes it: with `/v1` for OpenAI, and with no version for the others.
    pub url: Url,
    /// One that begins with `Bearer ` goes in `Authorization`, whatever the API.
    pub key: Option<String>,
}

/// A header that is added to an allowed host's requests, outside the sandbox.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Credential {
    /// Spelled as an allowed host is. Only after `http://`, or to a private address, does it travel without TLS.
    pub host: String,
    pub header: String,
    pub value: String,
}

pub(crate) fn secret_header(value: &str, whose: &str) -> Result<HeaderValue, Problem> {
    let mut header = HeaderValue::from_str(value).ok().filter(|_| value.is_ascii()).ok_or_else(|| {
        Problem::new(
            format!("{whose} has a character that a header cannot hold"),
            "Copy it again, with no line break or typographic quotes",
        )
    })?;
    header.set_sensitive(true);
    Ok(header)
}

impl Access {
    /// Reads the variables of the official clients. An API has an upstream if its key or its base URL is set.
    pub fn from_env() -> Result<Self, Problem> {
        Self::from_variables(|name| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned()))
    }

    /// As [`Self::from_env`], with the variables that `lookup` gives.
    pub fn from_variables(lookup: impl Fn(&str) -> Option<String>) -> Result<Self, Problem> {
        let first = |names: &[&'static str]| {
            let mut values = names.iter().filter_map(|name| Some((*name, lookup(name)?.trim().to_owned())));
            values.find(|(_, value)| !value.is_empty())
        };
        let upstream = |vendor: Vendor| {
            let key = first(vendor.key_variables())
                .map(|(name, key)| if name.ends_with("_TOKEN") { format!("Bearer {key}") } else { key });
            let official = format!("https://{}{}", vendor.host(), vendor.base_path());
            let (name, typed) = match first(vendor.url_variables()) {
                Some(set) => set,
                None if key.is_some() => ("", official.clone()),
                None => return Ok(None),
            };
            let mut url = Url::parse(&typed).ok().filter(is_http).ok_or_else(|| {
                Problem::new(format!("{name} is not an HTTP URL"), format!("Write it as in {official}"))
            })?;
            if vendor != Vendor::Openai {
                // The clients add the version themselves, though litellm's variables hold it.
                let path = url.path().trim_end_matches('/');
                let bare = ["/v1/messages", "/v1beta", "/v1"].iter().find_map(|end| path.strip_suffix(end));
                let bare = bare.unwrap_or(path).to_owned();
                url.set_path(&bare);
            }
            Ok(Some(Upstream { url, key }))
        };
        let [openai, anthropic, gemini] = Vendor::ALL.map(upstream);
        Ok(Self { openai: openai?, anthropic: anthropic?, gemini: gemini?, ..Self::default() })
    }

    pub(crate) fn upstream(&self, vendor: Vendor) -> Option<&Upstream> {
        [&self.openai, &self.anthropic, &self.gemini][vendor as usize].as_ref()
    }
}

pub(crate) fn is_http(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https") && url.has_host()
}

/// A URL's path and query can hold a key.
fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

impl fmt::Debug for Access {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Access")
            .field("openai", &self.openai)
            .field("anthropic", &self.anthropic)
            .field("gemini", &self.gemini)
            .field("rpc_url", &self.rpc_url.as_ref().map(origin))
            .field("credentials", &self.credentials)
            .finish()
    }
}

impl fmt::Debug for Upstream {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Upstream").field("url", &origin(&self.url)).finish_non_exhaustive()
    }
}

impl fmt::Debug for Credential {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = formatter.debug_struct("Credential");
        shown.field("host", &self.host).field("header", &self.header).finish_non_exhaustive()
    }
}
