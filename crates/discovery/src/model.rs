//! A model's files, and what can be wrong with them.

use std::fmt::Display;

pub(crate) const CONFIG: &str = "config.json";
pub(crate) const TOKENIZER: &str = "tokenizer.json";
pub(crate) const WEIGHTS: &str = "model.safetensors";
/// A model without it has its tokens averaged.
pub(crate) const POOLING: &str = "1_Pooling/config.json";

#[derive(Debug, thiserror::Error)]
#[error("{subject}: {problem}")]
pub struct ModelError {
    subject: String,
    problem: String,
}

pub(crate) fn about<E: Display>(subject: impl Display) -> impl Fn(E) -> ModelError {
    move |problem| ModelError { subject: subject.to_string(), problem: problem.to_string() }
}
