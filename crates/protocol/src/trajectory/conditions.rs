//! What a task says of the run itself: where it may call, which calls it must make, and who may vouch for it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Assurance, Deed, Part, Shown};

pub(crate) const CONDITIONS_MAX: usize = 16;
pub(crate) const HOSTS_MAX: usize = 64;
/// A part that a condition reads goes into the receipt, so a larger one meets none.
pub const WITNESS_BYTES_MAX: usize = 256 << 10;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RunTerms {
    /// A staked provider may run and grade the work itself, under an attestation of at least this.
    pub attested: Option<Assurance>,
    /// Each is as [`host_named`] gives it.
    pub hosts: BTreeSet<String>,
    /// Each of these must be in the trajectory.
    pub calls: Vec<Condition>,
}

impl RunTerms {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The first condition that none of `shown` meets.
    pub fn unmet(&self, shown: &[Shown]) -> Option<&Condition> {
        let meets = |condition: &Condition, shown: &Shown| {
            condition.is_met(&shown.step.deed, |part| shown.opened.get(&part).map(|opened| &opened.bytes[..]))
        };
        self.calls.iter().find(|condition| !shown.iter().any(|shown| meets(condition, shown)))
    }
}

/// The one spelling of an allowed host: a name or an address, perhaps after `*.`, perhaps with `:PORT`. Without a
/// port it allows 80 and 443.
pub fn host_named(typed: &str) -> Result<String, &'static str> {
    let lower = typed.trim().to_ascii_lowercase();
    let bare = ["https://", "http://"].iter().find_map(|scheme| lower.strip_prefix(scheme)).unwrap_or(&lower);
    let host = bare.strip_suffix('/').unwrap_or(bare);
    let (name, port) = host.split_once(':').map_or((host, None), |(name, port)| (name, Some(port)));
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && label.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
    };
    let is_port =
        |port: &str| port.parse::<u16>().is_ok_and(|number| number > 0 && number.to_string() == port);
    (name.len() <= 253
        && name.strip_prefix("*.").unwrap_or(name).split('.').all(is_label)
        && port.is_none_or(is_port))
    .then(|| host.to_owned())
    .ok_or("Name a host with no path, as in \"api.example.com\", \"*.example.com\" or \"example.com:8443\"")
}

/// This call was made, and answered so.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Condition {
    pub method: String,
    /// Whole, or its beginning followed by `*`.
    pub url: String,
    pub request_contains: Vec<String>,
    /// JSON pointers, and the value at each, as text.
    pub request_json: BTreeMap<String, String>,
    /// None stands for 200 to 299.
    pub status: Option<u16>,
    pub response_contains: Vec<String>,
    pub response_json: BTreeMap<String, String>,
}

impl Condition {
    /// The parts that show it met.
    pub(super) fn reads(&self) -> impl Iterator<Item = Part> {
        let bodies = self.bodies().filter(|(_, texts, values)| !texts.is_empty() || !values.is_empty());
        std::iter::once(Part::Url).chain(bodies.map(|(part, ..)| part))
    }

    fn bodies(&self) -> impl Iterator<Item = (Part, &[String], &BTreeMap<String, String>)> {
        [
            (Part::Request, &self.request_contains[..], &self.request_json),
            (Part::Response, &self.response_contains[..], &self.response_json),
        ]
        .into_iter()
    }

    pub(super) fn is_met<'a>(&self, deed: &Deed, part: impl Fn(Part) -> Option<&'a [u8]>) -> bool {
        let Deed::Call { method, status, complete, .. } = deed else { return false };
        let text = |name| {
            let bytes = part(name).filter(|bytes| bytes.len() <= WITNESS_BYTES_MAX)?;
            Some(String::from_utf8_lossy(bytes))
        };
        let is_the_url =
            |url: &str| self.url.strip_suffix('*').map_or(url == self.url, |start| url.starts_with(start));
        *method == self.method
            && self.status.map_or((200..300).contains(status), |agreed| agreed == *status)
            && text(Part::Url).is_some_and(|url| is_the_url(&url))
            && self.bodies().all(|(name, texts, values)| {
                (texts.is_empty() && values.is_empty())
                    || (*complete && text(name).is_some_and(|body| holds(&body, texts, values)))
            })
    }
}

fn holds(body: &str, texts: &[String], values: &BTreeMap<String, String>) -> bool {
    let is_there = |json: &Value, (pointer, agreed): (&String, &String)| match json.pointer(pointer) {
        Some(Value::String(text)) => text == agreed,
        Some(other) => serde_json::from_str(agreed).is_ok_and(|agreed: Value| agreed == *other),
        None => false,
    };
    texts.iter().all(|text| body.contains(text))
        && (values.is_empty()
            || serde_json::from_str(body).is_ok_and(|json| values.iter().all(|value| is_there(&json, value))))
}
