//! The most that a call can use, and the cap that fits it into what is left.

use holdback_protocol::trajectory::{Api, ModelLimits, Rates, Usage, Usd};

use super::request::{Request, THINKING_TOKENS_MIN};

/// For what a provider adds to a prompt, without tools and with them.
const ADDED_TOKENS_MAX: [u64; 2] = [256, 8192];
/// The APIs scale an image down. The dearest known count for one is gpt-4o-mini's 48,169.
const IMAGE_TOKENS_MAX: u64 = 50_000;
const LIKELY_BYTES_PER_TOKEN: usize = 4;
/// An answer with a lower cap would be of no use.
const USEFUL_TOKENS_MIN: u64 = 256;
/// Assumed of a model that the built-in table does not know.
const UNKNOWN_LIMITS: ModelLimits = ModelLimits { context: 1 << 20, output: 128_000 };
/// Servers refuse a cap above the model's own, so one that is added for such a model is no higher than this.
const UNKNOWN_CAP_MAX: u64 = 8192;
/// Far above any call, and exact in JSON even when many are added.
pub(super) const TOKENS_MAX: u64 = 1 << 40;

pub(super) struct Bound<'a> {
    request: &'a Request,
    rates: &'a Rates,
    is_known: bool,
    prompt: u64,
    /// Of one answer.
    output: u64,
}

impl<'a> Bound<'a> {
    pub fn new(request: &'a Request, rates: &'a Rates, limits: Option<ModelLimits>) -> Self {
        let assumed = limits.unwrap_or(UNKNOWN_LIMITS);
        // No token is shorter than a byte.
        let text = request.bytes as u64 + ADDED_TOKENS_MAX[usize::from(request.contents.has_tools)];
        let prompt = match request.api {
            // These take many prompts at once.
            Api::OpenaiEmbeddings | Api::OpenaiCompletions => text,
            _ if request.contents.is_opaque => assumed.context,
            _ => (text + IMAGE_TOKENS_MAX * request.contents.images).min(assumed.context),
        };
        let output = request.cap.map_or(assumed.output, |cap| limits.map_or(cap, |it| cap.min(it.output)));
        Self { request, rates, is_known: limits.is_some(), prompt: prompt.min(TOKENS_MAX), output }
    }

    /// Every token is of the dearest kind that it could be.
    pub fn usage(&self) -> Usage {
        let (rates, contents) = (self.dearest_rates(), &self.request.contents);
        let may_write = match self.request.api {
            Api::OpenaiChat | Api::OpenaiResponses => true,
            _ => contents.asks_to_cache,
        };
        let mut usage = Usage::default();
        let kind = if may_write
            && contents.names_a_lifetime
            && rates.cache_write_long > rates.cache_write.max(rates.input)
        {
            &mut usage.cache_write_long
        } else if may_write && rates.cache_write > rates.input {
            &mut usage.cache_write
        } else {
            &mut usage.input
        };
        *kind = self.prompt;
        let kind = if rates.reasoning > rates.output { &mut usage.reasoning } else { &mut usage.output };
        *kind = self.output.saturating_mul(self.request.answers).min(TOKENS_MAX);
        usage
    }

    pub fn cost(&self) -> Usd {
        self.rates.cost(&self.usage())
    }

    fn dearest_rates(&self) -> &Rates {
        let long = self.rates.long_context.as_ref().filter(|long| self.prompt > long.above.into());
        long.map_or(self.rates, |long| &long.rates)
    }

    /// The cap under which the output and the likely prompt cost at most `left`. None if the request's own will do.
    /// `Err` is the least that a useful call needs.
    pub fn cap_within(&self, left: Usd) -> Result<Option<u64>, Usd> {
        let Self { request, output, .. } = *self;
        let likely =
            request.bytes.saturating_sub(request.contents.data_bytes).div_ceil(LIKELY_BYTES_PER_TOKEN);
        let prompt = self.rates.cost(&Usage { input: likely as u64, ..Usage::default() });
        let rates = self.dearest_rates();
        let per_token = rates.output.max(rates.reasoning).times_rounded_up(request.answers.into(), 1_000_000);
        let cost = |cap: u64| prompt + per_token.times_rounded_up(cap.into(), 1);
        let useful = match request.thinking {
            _ if request.cap_paths.is_empty() => output,
            Some(_) => THINKING_TOKENS_MIN + USEFUL_TOKENS_MIN,
            None => USEFUL_TOKENS_MIN,
        };
        if cost(output) <= left {
            Ok(None)
        } else if cost(useful.min(output)) > left {
            Err(cost(useful.min(output)))
        } else {
            let cap = (left.saturating_sub(prompt).picos() / per_token.picos()) as u64;
            Ok(Some(if self.is_known || request.cap.is_some() { cap } else { cap.min(UNKNOWN_CAP_MAX) }))
        }
    }
}
