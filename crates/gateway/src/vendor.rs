//! The three model APIs: their hosts, their clients' variables, and how each takes a key.

use hyper::header::{AUTHORIZATION, HeaderName, HeaderValue};

use crate::Problem;
use crate::access::secret_header;

/// Whose API an upstream speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Vendor {
    Openai,
    Anthropic,
    Gemini,
}

impl Vendor {
    pub const ALL: [Self; 3] = [Self::Openai, Self::Anthropic, Self::Gemini];

    pub fn name(self) -> &'static str {
        ["OpenAI", "Anthropic", "Gemini"][self as usize]
    }

    /// Where the listener serves it.
    pub fn prefix(self) -> &'static str {
        ["/openai", "/anthropic", "/gemini"][self as usize]
    }

    pub fn host(self) -> &'static str {
        ["api.openai.com", "api.anthropic.com", "generativelanguage.googleapis.com"][self as usize]
    }

    /// The path of the official base URL.
    pub fn base_path(self) -> &'static str {
        if self == Self::Openai { "/v1" } else { "" }
    }

    /// The first that is set counts, as in the official client.
    pub fn key_variables(self) -> &'static [&'static str] {
        match self {
            Self::Openai => &["OPENAI_API_KEY"],
            Self::Anthropic => &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
            Self::Gemini => &["GOOGLE_API_KEY", "GEMINI_API_KEY"],
        }
    }

    pub fn url_variables(self) -> &'static [&'static str] {
        match self {
            Self::Openai => &["OPENAI_BASE_URL", "OPENAI_API_BASE"],
            Self::Anthropic => &["ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"],
            Self::Gemini => &["GOOGLE_GEMINI_BASE_URL", "GEMINI_API_BASE"],
        }
    }

    pub fn key_header(self, key: &str) -> Result<(HeaderName, HeaderValue), Problem> {
        let (name, value) = match self {
            _ if key.starts_with("Bearer ") => (AUTHORIZATION, key.to_owned()),
            Self::Openai => (AUTHORIZATION, format!("Bearer {key}")),
            Self::Anthropic => (HeaderName::from_static("x-api-key"), key.to_owned()),
            Self::Gemini => (HeaderName::from_static("x-goog-api-key"), key.to_owned()),
        };
        Ok((name, secret_header(&value, &format!("The {} key", self.name()))?))
    }
}
