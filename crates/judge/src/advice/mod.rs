//! Advice for people and agents. No verdict and no payment depends on any of it.
//!
//! [`Assessment::derive`] and [`RetryPlan::derive`] need no model. A model's words are untrusted text.

mod assess;
mod draft;
mod price;
mod retry;
mod review;

use serde::de::DeserializeOwned;

pub use self::assess::{Assessment, Caution, Offer, Recommendation, View};
pub use self::draft::{Drafted, Wish, draft};
pub use self::retry::{Attempt, Author, Removed, RetryPlan, Step};
pub use self::review::{Concern, Review, Risk, review};
use crate::model::{Model, Prompt, TRIES, objects_in, shortened};

/// Of each text that a model is shown in part.
const EXCERPT_BYTES_MAX: usize = 96 << 10;
const SENTENCES_CHARACTERS_MAX: usize = 1000;
const ITEMS_MAX: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}")]
pub struct AdviceError {
    pub problem: String,
    pub hint: String,
}

/// The one object of the wanted form that the model gives and `is_usable` accepts.
async fn consult<T: DeserializeOwned>(
    model: &Model,
    prompt: &Prompt,
    is_usable: impl Fn(&T) -> bool,
) -> Result<T, AdviceError> {
    let read = |text: &str| {
        let usable: Vec<T> = objects_in(text).objects.into_iter().filter(&is_usable).collect();
        <[T; 1]>::try_from(usable).ok().map(|[only]| only)
    };
    model.ask(prompt, TRIES, read).await.map_err(|failure| AdviceError {
        problem: format!("The model `{}` gave no advice: {failure}", model.id()),
        hint: "Try again, or give the role `advice` to another model".into(),
    })
}

fn excerpt(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(EXCERPT_BYTES_MAX)];
    if kept.len() < text.len() { format!("{kept}\n[the rest is left out]") } else { kept.to_owned() }
}

fn sentences(text: &str) -> String {
    shortened(text, SENTENCES_CHARACTERS_MAX)
}

fn list(items: &[String]) -> Vec<String> {
    items.iter().take(ITEMS_MAX).map(|item| sentences(item)).collect()
}
