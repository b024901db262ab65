//! What a request to a model says of its cost, and how its output is capped.

use holdback_protocol::trajectory::{Api, PriceTable};
use serde_json::Value;

use super::screen::{self, Contents};
use crate::refusal::{Refusal, quoted};
use crate::vendor::Vendor;
use crate::{json, prices};

const MODEL_BYTES_MAX: usize = 200;
/// Tiers that cost no more than the listed price.
const PLAIN_TIERS: [&str; 9] =
    ["auto", "default", "flex", "global", "on_demand", "scale", "standard", "standard_only", "unspecified"];
/// The least that Anthropic takes as a budget for thinking, which must also be below the cap.
pub(super) const THINKING_TOKENS_MIN: u64 = 1024;

pub(super) struct Request {
    pub api: Api,
    pub model: String,
    /// Those that cost more.
    pub tiers: Vec<String>,
    pub streams: bool,
    /// It streams and does not ask for usage, so the gateway does.
    pub hides_usage: bool,
    /// The most tokens in one answer.
    pub cap: Option<u64>,
    /// Where in the body a cap goes. Empty if the endpoint takes none.
    pub cap_paths: Vec<&'static [&'static str]>,
    pub answers: u64,
    pub thinking: Option<u64>,
    pub bytes: usize,
    pub contents: Contents,
}

/// None for a tier that costs no more than the listed price.
fn dear_tier(tier: &str) -> Option<String> {
    let tier = tier.to_ascii_lowercase();
    let tier = tier.strip_prefix("service_tier_").unwrap_or(&tier);
    (!PLAIN_TIERS.contains(&tier)).then(|| tier.to_owned())
}

fn field<'a>(object: &'a Value, spellings: &[&str]) -> Result<&'a Value, Refusal> {
    json::field(object, spellings).map_err(Refusal::misspelled)
}

fn count(object: &Value, spellings: &[&str]) -> Result<Option<u64>, Refusal> {
    match field(object, spellings)? {
        Value::Null => Ok(None),
        value => {
            value.as_f64().filter(|it| it.fract() == 0.0 && *it >= 0.0).map(|it| Some(it as u64)).ok_or_else(
                || Refusal::malformed(format!("`{}` must be a whole number, and not negative", spellings[0])),
            )
        }
    }
}

impl Request {
    /// `url` has no query.
    pub fn screened(api: Api, url: &str, bytes: &[u8]) -> Result<Self, Refusal> {
        let body = &json::strict(bytes).map_err(Refusal::unreadable)?;
        let vendor = match api {
            Api::Anthropic => Vendor::Anthropic,
            Api::Gemini => Vendor::Gemini,
            _ => Vendor::Openai,
        };
        let contents = screen::screen(vendor, body)?;
        let last = url.rsplit('/').next().unwrap_or_default();
        let (model, streams) = match (api, field(body, &["stream"])?) {
            (Api::Gemini, _) => (last.split(':').next(), last.ends_with(":streamGenerateContent")),
            (_, stream @ (Value::Null | Value::Bool(_))) => {
                (field(body, &["model"])?.as_str(), stream == true)
            }
            _ => return Err(Refusal::malformed("`stream` must be true or false")),
        };
        let is_a_name = |it: &&str| {
            (1..=MODEL_BYTES_MAX).contains(&it.len()) && it.bytes().all(|it| it.is_ascii_graphic())
        };
        let model =
            model.filter(is_a_name).ok_or_else(|| Refusal::malformed("The request must name its model"))?;
        screen::check_model(model)?;
        let mut tiers = Vec::new();
        for spellings in [&["service_tier", "serviceTier"][..], &["speed"], &["inference_geo"]] {
            match field(body, spellings)? {
                Value::Null => {}
                Value::String(tier) if tier.len() <= MODEL_BYTES_MAX => tiers.extend(dear_tier(tier)),
                _ => return Err(Refusal::malformed(format!("`{}` must be a name", spellings[0]))),
            }
        }
        let mut request = Self {
            api,
            model: model.to_owned(),
            tiers,
            streams,
            hides_usage: false,
            cap: None,
            cap_paths: Vec::new(),
            answers: 1,
            thinking: None,
            bytes: bytes.len(),
            contents,
        };
        request.read_output(body, last)?;
        // Some servers read a cap of 0 as none.
        request.cap = request.cap.filter(|cap| *cap > 0 || api == Api::Anthropic);
        Ok(request)
    }

    fn read_output(&mut self, body: &Value, last_segment: &str) -> Result<(), Refusal> {
        match self.api {
            Api::OpenaiEmbeddings => self.answers = 0,
            Api::OpenaiResponses if last_segment == "compact" => {}
            Api::OpenaiResponses => {
                self.cap = count(body, &["max_output_tokens"])?;
                self.cap_paths.push(&["max_output_tokens"]);
            }
            Api::Anthropic => {
                self.cap = count(body, &["max_tokens"])?;
                self.cap_paths.push(&["max_tokens"]);
                self.thinking = count(field(body, &["thinking"])?, &["budget_tokens"])?;
            }
            Api::Gemini => {
                let config = field(body, &["generationConfig", "generation_config"])?;
                self.cap = count(config, &["maxOutputTokens", "max_output_tokens"])?;
                self.cap_paths.push(&["generationConfig", "maxOutputTokens"]);
                self.answers = count(config, &["candidateCount", "candidate_count"])?.unwrap_or(1).max(1);
            }
            Api::OpenaiChat | Api::OpenaiCompletions => {
                let (old, new): (&[&str], &[&str]) = (&["max_tokens"], &["max_completion_tokens"]);
                for path in [old, new] {
                    if let Some(cap) = count(body, path)? {
                        self.cap = self.cap.max(Some(cap));
                        self.cap_paths.push(path);
                    }
                }
                if self.cap_paths.is_empty() {
                    // OpenAI's reasoning models refuse the old name, and other servers ignore the new one.
                    let is_new = self.api == Api::OpenaiChat && prices::is_openais(&self.model);
                    self.cap_paths.push(if is_new { new } else { old });
                }
                let prompts =
                    field(body, &["prompt"])?.as_array().filter(|it| !it.iter().all(Value::is_number));
                let each = count(body, &["n"])?.max(count(body, &["best_of"])?).unwrap_or(1).max(1);
                self.answers = each.saturating_mul(prompts.map_or(1, Vec::len) as u64);
                self.hides_usage = self.streams && field(body, &["stream_options"])?["include_usage"] != true;
            }
        }
        Ok(())
    }

    /// Its name in the table. A dearer tier is refused unless the table prices it.
    pub fn listing<'a>(&self, table: &'a PriceTable) -> Result<Option<&'a str>, Refusal> {
        let listed = prices::listed(table, &self.model, &self.tiers);
        if listed.is_none() && !self.tiers.is_empty() {
            let name = quoted(&format!("{}@{}", self.model, self.tiers.join("@")));
            let why =
                format!("That tier costs more. Leave it out, or give {name} a price in the run's price file");
            return Err(Refusal::forbidden("unpriced_tier", why));
        }
        Ok(listed)
    }

    /// Gives the body that asks for it.
    pub fn ask_for_usage(&mut self, body: &[u8]) -> Vec<u8> {
        let body = json::with(body, &["stream_options", "include_usage"], &true.into());
        self.bytes = body.len();
        body
    }

    /// Gives the body with the lower cap.
    pub fn lower_cap(&mut self, body: &[u8], cap: u64) -> Vec<u8> {
        // Of two caps, one may be lower already.
        let own = json::strict(body).ok().filter(|_| self.cap_paths.len() > 1).unwrap_or_default();
        let is_higher = |path: &&&[&str]| own[path[0]].as_u64().is_none_or(|own| own > cap || own == 0);
        let paths = self.cap_paths.iter().filter(is_higher);
        let mut body = paths.fold(body.to_vec(), |body, path| json::with(&body, path, &cap.into()));
        if self.thinking.is_some_and(|thinking| thinking >= cap) {
            body =
                json::with(&body, &["thinking", "budget_tokens"], &(cap / 2).max(THINKING_TOKENS_MIN).into());
        }
        (self.cap, self.bytes) = (Some(cap), body.len());
        body
    }
}
