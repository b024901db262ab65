//! What a reply says of itself: its model, its tier, its usage, and whether that covers all of it.

use std::collections::BTreeSet;

use holdback_protocol::trajectory::{Api, Usage};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use super::counts::Counts;
use super::events;
use crate::json;

const DONE: &[u8] = b"[DONE]";
/// An account's settings can choose these with no word in the request.
const DEAR_TIERS: [&str; 3] = ["fast", "priority", "ultrafast"];
/// Far more than any API gives. The upstream may be a stranger's.
const ANSWERS_MAX: u64 = 256;
const LAST_EVENTS: [&str; 4] =
    ["message_stop", "response.completed", "response.failed", "response.incomplete"];

/// Words in the names of events that carry or announce output.
const OUTPUT_EVENTS: [&str; 3] = ["delta", "content_block", "output_item"];

/// A reply or an event of any of the APIs.
#[derive(Deserialize)]
struct Message<'a> {
    #[serde(rename = "type")]
    kind: Option<String>,
    #[serde(alias = "modelVersion")]
    model: Option<String>,
    service_tier: Option<String>,
    #[serde(borrow, alias = "usageMetadata")]
    usage: Option<&'a RawValue>,
    /// What an event wraps. In an error it is text.
    #[serde(borrow, alias = "response")]
    message: Option<&'a RawValue>,
    #[serde(alias = "candidates")]
    choices: Option<Vec<Choice>>,
    #[serde(rename = "promptFeedback")]
    feedback: Option<Choice>,
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Choice {
    #[serde(alias = "finishReason", alias = "blockReason")]
    finish_reason: Option<Value>,
    #[serde(default)]
    index: Value,
}

pub(super) fn is_last(data: &[u8]) -> bool {
    let may_be = [b"_stop\"".as_slice(), b"\"usage\":{", b"\"usage\": {"];
    data == DONE
        || (may_be.iter().any(|sign| memchr::memmem::find(data, sign).is_some())
            && serde_json::from_slice(data).is_ok_and(|message: Message| message.is_last()))
}

/// Is it the chunk that `include_usage` adds?
pub(super) fn is_usage_alone(data: &[u8]) -> bool {
    serde_json::from_slice(data).is_ok_and(|message: Message| message.is_usage_alone())
}

impl Message<'_> {
    fn is_last(&self) -> bool {
        self.kind.as_deref().is_some_and(|kind| LAST_EVENTS.contains(&kind))
    }

    fn is_usage_alone(&self) -> bool {
        self.usage.is_some() && self.kind.is_none() && self.choices.as_ref().is_none_or(Vec::is_empty)
    }
}

#[derive(Default)]
pub(super) struct Report {
    counts: Counts,
    pub model: Option<String>,
    pub tier: Option<&'static str>,
    /// The reply has said that it is over.
    is_final: bool,
    /// The answers that have ended, and how many had when the last counts came.
    finished: BTreeSet<u64>,
    finished_when_counted: u64,
    /// An answer had begun, and one went on after the last counts.
    has_begun: bool,
    has_uncounted: bool,
    has_failed: bool,
    is_flawed: bool,
}

impl Report {
    pub fn of(api: Api, reply: &[u8]) -> Self {
        let mut report = Self::default();
        match reply.trim_ascii_start().first() {
            Some(b'{') => {
                report.read(api, reply);
                report.is_final = true;
            }
            Some(b'[') => list_items(reply).for_each(|item| report.read(api, item)),
            _ => events::all_data(reply).for_each(|data| report.read(api, &data)),
        }
        report
    }

    fn read(&mut self, api: Api, data: &[u8]) {
        let Ok(message) = serde_json::from_slice::<Message>(data) else {
            self.is_final |= data == DONE;
            self.is_flawed |= data.starts_with(b"{") && memchr::memmem::find(data, b"\"usage").is_some();
            return;
        };
        let (kind, choices) = (message.kind.as_deref().unwrap_or_default(), message.choices.iter().flatten());
        let has_ended = |choice: &&Choice| choice.finish_reason.as_ref().is_some_and(|reason| reason != "");
        let ended = choices.clone().filter(has_ended).map(|choice| choice.index.as_u64().unwrap_or(0));
        self.finished.extend(ended.filter(|index| *index < ANSWERS_MAX));
        self.has_begun |=
            choices.clone().next().is_some() || OUTPUT_EVENTS.iter().any(|word| kind.contains(word));
        self.has_failed |= message.error.is_some() || ["error", "response.failed"].contains(&kind);
        if message.usage.is_some() {
            (self.finished_when_counted, self.has_uncounted) = (self.finished.len() as u64, false);
        } else {
            self.has_uncounted |= choices.clone().any(|choice| !has_ended(&choice));
        }
        self.is_final |= match api {
            Api::Anthropic => kind == "message_delta" && message.usage.is_some(),
            Api::OpenaiResponses => message.is_last(),
            _ => message.feedback.iter().any(|it| has_ended(&it)) && message.usage.is_some(),
        };
        let inner = message.message.and_then(|inner| serde_json::from_str(inner.get()).ok());
        for Message { model, service_tier, usage, .. } in [Some(message), inner].into_iter().flatten() {
            self.model = model.or(self.model.take());
            self.see_tier(service_tier.as_deref());
            match usage.map(|usage| json::strict(usage.get().as_bytes())) {
                Some(Ok(usage)) => {
                    // Anthropic's `service_tier` is capacity that was paid for ahead, at no higher price.
                    self.see_tier(usage["speed"].as_str().or(usage["serviceTier"].as_str()));
                    self.counts.add(&usage);
                }
                Some(Err(_)) => self.is_flawed = true,
                None => {}
            }
        }
    }

    fn see_tier(&mut self, tier: Option<&str>) {
        let dear =
            DEAR_TIERS.into_iter().find(|dear| tier.is_some_and(|tier| tier.eq_ignore_ascii_case(dear)));
        self.tier = dear.or(self.tier);
    }

    /// Does [`Self::usage`] hold all that was used?
    pub fn is_whole(&self, api: Api, answers: u64) -> bool {
        let usage = self.usage(api);
        let has_output = match api {
            // Gemini leaves out a count of zero.
            Api::Gemini | Api::OpenaiEmbeddings => true,
            // Even an empty answer has the token that ends it.
            Api::OpenaiChat | Api::OpenaiCompletions => usage.completion() > 0,
            _ => self.counts.has("/output_tokens"),
        };
        let is_over = self.is_final || self.finished_when_counted >= answers.max(1);
        is_over && !self.has_uncounted && !self.is_flawed && has_output && usage.prompt() > 0
    }

    /// Is it the API's own error, with no output before it?
    pub fn failed_at_once(&self) -> bool {
        self.has_failed && !self.has_begun
    }

    pub fn usage(&self, api: Api) -> Usage {
        self.counts.usage(api)
    }
}

/// Of a JSON list that may be cut off.
fn list_items(mut rest: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        rest = rest.trim_ascii_start().split_first().filter(|(mark, _)| b"[,".contains(mark))?.1;
        let mut items = serde_json::Deserializer::from_slice(rest).into_iter::<&RawValue>();
        let item = items.next()?.ok()?;
        rest = &rest[items.byte_offset()..];
        Some(item.get().as_bytes())
    })
}
