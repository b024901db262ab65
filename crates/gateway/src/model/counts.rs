//! The token counts in a reply, and what each API means by them.

use std::collections::BTreeMap;

use holdback_protocol::trajectory::{Api, Usage};
use serde_json::Value;

use super::bound::TOKENS_MAX;
use crate::json;

/// Far more than any API has. The upstream may be a stranger's.
const COUNTS_MAX: usize = 256;
const COUNT_PATH_BYTES_MAX: usize = 100;

/// The greatest value of each count, by its path. All the APIs give running totals.
#[derive(Default)]
pub(super) struct Counts(BTreeMap<String, u64>);

impl Counts {
    pub fn add(&mut self, usage: &Value) {
        self.count("", usage);
        self.count_rounds(&usage["iterations"]);
    }

    pub fn has(&self, path: &str) -> bool {
        self.0.contains_key(path)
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
            one.0.into_iter().for_each(|(path, count)| *sums.entry(path).or_default() += count);
        }
        sums.into_iter().for_each(|(path, sum)| self.raise(&path, sum.min(TOKENS_MAX)));
    }

    fn raise(&mut self, path: &str, count: u64) {
        if self.0.len() < COUNTS_MAX || self.0.contains_key(path) {
            self.0.insert(path.to_owned(), count.max(self.get(path)));
        }
    }

    fn get(&self, path: &str) -> u64 {
        self.0.get(path).copied().unwrap_or(0)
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

/// Takes `part` out of `whole`, as far as it goes.
fn take(whole: &mut u64, part: u64) -> u64 {
    let taken = part.min(*whole);
    *whole -= taken;
    taken
}
