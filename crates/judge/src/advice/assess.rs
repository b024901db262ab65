//! Whether a task is worth accepting.

use holdback_protocol::money::Amount;
use holdback_protocol::paths::PathTerms;
use holdback_protocol::task::Task;
use holdback_protocol::text::counted;
use serde::{Deserialize, Serialize};

use super::{AdviceError, consult, excerpt, list, sentences};
use crate::model::{Model, Prompt};

/// Confidence about tests that nobody has read is a guess.
const BLIND_CONFIDENCE_MAX: u8 = 50;
const SHORT_SECONDS: u64 = 15 * 60;

const INSTRUCTIONS: &str = "You advise a provider on whether to accept a programming task. It is paid only if its \
    patch changes none but writable paths and makes the buyer's tests pass in a sandbox with no network. Weigh whether \
    the task is clear, whether the tests ask for what the description says and can pass at all, whether the files that \
    must change are writable, and whether price and time suit the work. Prices are in millionths of a US dollar.";
const ANSWER_FORM: &str = "{\"reason\": <at most 120 words>, \"questions\": [<what to ask the buyer first>], \
    \"recommendation\": <\"accept\", \"clarify\" or \"decline\">, \"confidence\": <a whole number from 0 to 100>}";

/// What a provider can know of a task or a job before accepting it.
#[derive(Clone, Debug, Serialize)]
pub struct Offer {
    pub title: String,
    pub description: Option<String>,
    pub paths: PathTerms,
    pub command: Vec<String>,
    pub has_hidden_tests: bool,
    pub has_setup: bool,
    /// Calls that the run must make.
    pub calls: usize,
    pub price: Option<Amount>,
    pub stake: Amount,
    pub attempts: Option<u8>,
    pub seconds_to_work: Option<u64>,
    /// False for a job that is taken or over.
    pub is_available: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Assessment {
    /// `None` if the terms show no obstacle and no model has a view.
    pub recommendation: Option<Recommendation>,
    /// What follows from the terms alone.
    pub cautions: Vec<Caution>,
    /// The most confidence that the known tests allow.
    pub confidence_max: u8,
    pub view: Option<View>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Recommendation {
    Accept,
    Clarify,
    Decline,
}

#[derive(Clone, Debug, Serialize)]
pub struct Caution {
    pub code: &'static str,
    pub message: String,
}

/// What a model thinks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct View {
    #[serde(skip_deserializing)]
    pub model: String,
    pub recommendation: Recommendation,
    pub confidence: u8,
    pub reason: String,
    #[serde(default)]
    pub questions: Vec<String>,
}

impl From<&Task> for Offer {
    fn from(task: &Task) -> Self {
        Self {
            title: task.title.clone(),
            description: task.description.clone(),
            paths: task.paths.clone(),
            command: task.tests.command.clone(),
            has_hidden_tests: task.tests.hidden,
            has_setup: task.setup.is_some(),
            calls: task.run.calls.len(),
            price: task.pay.map(|pay| pay.price),
            stake: Amount::ZERO,
            attempts: task.pay.map(|pay| pay.attempts),
            seconds_to_work: task.pay.map(|pay| pay.deadline_seconds.into()),
            is_available: true,
        }
    }
}

impl Assessment {
    pub fn derive(offer: &Offer) -> Self {
        let is_over = !offer.is_available || offer.seconds_to_work == Some(0);
        let is_undescribed = offer.description.as_ref().is_none_or(|text| text.trim().is_empty());
        let (is_hidden, seconds) = (offer.has_hidden_tests, offer.seconds_to_work.unwrap_or(u64::MAX));
        let cautions = [
            (is_over, "unavailable", "It cannot be accepted now: it is unfunded, taken or over".into()),
            (
                is_hidden,
                "hidden_tests",
                "The tests are hidden: you cannot run them, and will see only counts".into(),
            ),
            (is_undescribed, "no_description", "It has no description, only a title".into()),
            (
                offer.attempts == Some(1),
                "one_attempt",
                "There is one attempt, so a failed submission ends it".into(),
            ),
            (
                !is_over && seconds < SHORT_SECONDS,
                "little_time",
                format!("The work is due within {}", counted(seconds.div_ceil(60) as usize, "minute")),
            ),
            (offer.price.is_none(), "no_price", "It names no price".into()),
            (offer.stake > Amount::ZERO, "stake", format!("Accepting locks {} of your stake", offer.stake)),
            (offer.has_setup, "setup", "Checking it runs the buyer's set-up command, with a network".into()),
            (
                offer.calls > 0,
                "calls",
                format!("The run must make {} through the gateway", counted(offer.calls, "call")),
            ),
        ];
        let cautions = cautions.into_iter().filter(|(applies, ..)| *applies);
        let unclear = (is_hidden && is_undescribed).then_some(Recommendation::Clarify);
        Self {
            recommendation: is_over.then_some(Recommendation::Decline).or(unclear),
            cautions: cautions.map(|(_, code, message)| Caution { code, message }).collect(),
            confidence_max: if is_hidden { BLIND_CONFIDENCE_MAX } else { 100 },
            view: None,
        }
    }

    /// Adds a model's view, which can make the recommendation more careful but never less. `files` lists the base,
    /// and `tests` is the text of the tests that a provider may read. An error leaves the assessment as it was.
    pub async fn consult(
        &mut self,
        model: &Model,
        offer: &Offer,
        files: &[String],
        tests: &str,
    ) -> Result<(), AdviceError> {
        let terms = serde_json::to_string_pretty(offer).unwrap_or_default();
        let (files, shown) = (excerpt(&files.join("\n")), excerpt(tests));
        let prompt = Prompt::new(
            INSTRUCTIONS,
            &[("TERMS", &terms), ("FILES", &files), ("TESTS", &shown)],
            ANSWER_FORM,
        );
        let view: View = consult(model, &prompt, |view: &View| view.confidence <= 100).await?;
        if tests.is_empty() {
            self.confidence_max = BLIND_CONFIDENCE_MAX;
        }
        self.recommendation = self.recommendation.max(Some(view.recommendation));
        self.view = Some(View {
            model: model.id().to_owned(),
            confidence: view.confidence.min(self.confidence_max),
            reason: sentences(&view.reason),
            questions: list(&view.questions),
            ..view
        });
        Ok(())
    }
}
