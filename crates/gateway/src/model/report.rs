//! What a reply says of its own usage, read as each API means it.

use std::collections::{BTreeMap, BTreeSet};

use holdback_protocol::trajectory::{Api, Usage};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use super::bound::TOKENS_MAX;
use super::events;
use crate::json;

const DONE: &[u8] = b"[DONE]";
/// An account's settings can choose these with no word in the request.
const DEAR_TIERS: [&str; 3] = ["fast", "priority", "ultrafast"];
/// Far more than any API has. The upstream may be a stranger's.
const COUNTS_MAX: usize = 256;
const COUNT_PATH_BYTES_MAX: usize = 100;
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

pub fn is_last(data: &[u8]) -> bool {
    let may_be = [b"_stop\"".as_slice(), b"\"usage\":{", b"\"usage\": {"];
    data == DONE
        || (may_be.iter().any(|sign| memchr::memmem::find(data, sign).is_some())
            && serde_json::from_slice(data).is_ok_and(|message: Message| message.is_last()))
}

/// Is it the chunk that `include_usage` adds?
pub fn is_usage_alone(data: &[u8]) -> bool {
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
pub struct Report {
    /// The greatest value of each count, by its path. All the APIs give running totals.
    counts: BTreeMap<String, u64>,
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
        self.finished.extend(ended.filter(|index| *index < COUNTS_MAX as u64));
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
                    self.count("", &usage);
                    self.count_rounds(&usage["iterations"]);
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

    fn count(&mut self, path: &str, value: &Value) {
        match value {
            _ if path.len() > COUNT_PATH_BYTES_MAX => {}
            Value::Object(entries) => {
                entries.iter().for_each(|(key, it)| self.count(&format!("{path}/{key}"), it))
            }
            Value::Number(number) => {
                if let Some(number) = number.as_f64().filter(|number| *number >= 0.0) {
                    self.raise(path, (number.ceil() as u64).min(TOKENS_MAX));
                }
            }
            _ => {}
        }
    }

    /// Anthropic's totals leave out the rounds in which it compacts the context.
    fn count_rounds(&mut self, rounds: &Value) {
        let mut sums = BTreeMap::<String, u64>::new();
        for round in json::items(rounds) {
            let mut one = Self::default();
            one.count("", round);
            one.counts.into_iter().for_each(|(path, count)| *sums.entry(path).or_default() += count);
        }
        sums.into_iter().for_each(|(path, sum)| self.raise(&path, sum.min(TOKENS_MAX)));
    }

    fn raise(&mut self, path: &str, count: u64) {
        if self.counts.len() < COUNTS_MAX || self.counts.contains_key(path) {
            self.counts.insert(path.to_owned(), count.max(self.get(path)));
        }
    }

    fn get(&self, path: &str) -> u64 {
        self.counts.get(path).copied().unwrap_or(0)
    }

    /// Does [`Self::usage`] hold all that was used?
    pub fn is_whole(&self, api: Api, answers: u64) -> bool {
        let usage = self.usage(api);
        let has_output = match api {
            // Gemini leaves out a count of zero.
            Api::Gemini | Api::OpenaiEmbeddings => true,
            // Even an empty answer has the token that ends it.
            Api::OpenaiChat | Api::OpenaiCompletions => usage.completion() > 0,
            _ => self.counts.contains_key("/output_tokens"),
        };
        let is_over = self.is_final || self.finished_when_counted >= answers.max(1);
        is_over && !self.has_uncounted && !self.is_flawed && has_output && usage.prompt() > 0
    }

    /// Is it the API's own error, with no output before it?
    pub fn failed_at_once(&self) -> bool {
        self.has_failed && !self.has_begun
    }

    pub fn usage(&self, api: Api) -> Usage {
        match api {
            Api::Anthropic => self.anthropic(),
            Api::Gemini => self.gemini(),
            Api::OpenaiResponses => self.openai("/input_tokens", "/output_tokens"),
            _ => self.openai("/prompt_tokens", "/completion_tokens"),
        }
    }

    /// The details are parts of the two totals.
    fn openai(&self, read: &str, written: &str) -> Usage {
        let (mut input, completion) = (self.get(read), self.get(written));
        // Some servers count reasoning only in the total.
        let mut output = completion.max(self.get("/total_tokens").saturating_sub(input));
        let detail = |name: &str| self.get(&format!("{read}_details/{name}"));
        let mut writes = take(&mut input, detail("cache_write_tokens"));
        let cache_write_long = take(&mut writes, detail("cache_write_tokens_details/ttl_12h_tokens"));
        let cached_input =
            take(&mut input, detail("cached_tokens").max(self.get("/prompt_cache_hit_tokens")));
        let reasoning = self.get(&format!("{written}_details/reasoning_tokens")).max(output - completion);
        let reasoning = take(&mut output, reasoning);
        Usage { input, cached_input, cache_write: writes, cache_write_long, output, reasoning }
    }

    /// The input leaves out what was read from the cache or written to it. The output holds the thinking.
    fn anthropic(&self) -> Usage {
        let cache_write_long = self.get("/cache_creation/ephemeral_1h_input_tokens");
        let rest = self.get("/cache_creation_input_tokens").saturating_sub(cache_write_long);
        let mut output = self.get("/output_tokens");
        let reasoning = take(&mut output, self.get("/output_tokens_details/thinking_tokens"));
        Usage {
            input: self.get("/input_tokens"),
            cached_input: self.get("/cache_read_input_tokens"),
            cache_write: rest.max(self.get("/cache_creation/ephemeral_5m_input_tokens")),
            cache_write_long,
            output,
            reasoning,
        }
    }

    /// The prompt holds the cached tokens. Thoughts and the prompts of tools are counted apart.
    fn gemini(&self) -> Usage {
        let mut input = self.get("/promptTokenCount");
        let cached_input = take(&mut input, self.get("/cachedContentTokenCount"));
        input += self.get("/toolUsePromptTokenCount");
        let output = self.get("/candidatesTokenCount");
        let unexplained = self.get("/totalTokenCount").saturating_sub(input + cached_input + output);
        let reasoning = self.get("/thoughtsTokenCount").max(unexplained);
        Usage { input, cached_input, output, reasoning, ..Usage::default() }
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

/// Takes `part` out of `whole`, as far as it goes.
fn take(whole: &mut u64, part: u64) -> u64 {
    let taken = part.min(*whole);
    *whole -= taken;
    taken
}
