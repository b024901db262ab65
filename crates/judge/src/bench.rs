//! The path that all judged work takes: the screen, and for flagged work the source judge.

use holdback_protocol::digest::Digest;
use holdback_protocol::document::DocumentTerms;
use holdback_protocol::judging::{Answer, Findings, Flag, Matter, Opinion};

use crate::screen::Screen;
use crate::{Models, Role, Seat};

#[derive(Clone, Debug)]
pub struct Bench {
    pub screen: Screen,
    pub models: Models,
}

/// Findings that name no job yet.
#[derive(Clone, Debug)]
pub struct Found {
    pub screened_by: Vec<String>,
    pub flags: Vec<Flag>,
    pub source: Option<Opinion>,
}

impl Default for Bench {
    fn default() -> Self {
        Self { screen: Screen::new(None), models: Models::default() }
    }
}

impl Bench {
    /// `Err` is never the result's fault.
    pub async fn examine(&self, terms: &DocumentTerms, input: &str, result: &str) -> Result<Found, String> {
        let judge = terms.judge.clone().ok_or("the task has no [judge]")?;
        let matter = Matter { terms: &judge, pair: terms.pair(input, result) };
        let owned = (self.screen.clone(), judge.clone(), terms.clone(), input.to_owned(), result.to_owned());
        let screening = tokio::task::spawn_blocking(move || {
            let (screen, judge, terms, input, result) = owned;
            screen.flags(Matter { terms: &judge, pair: terms.pair(&input, &result) })
        });
        let mut flags = screening.await.map_err(|error| error.to_string())??;
        let mut screened_by = self.screen.methods();
        if let Some(model) = self.models.role(Role::Screen).filter(|_| flags.is_empty()) {
            let Opinion { model, answer, .. } = model.opinion(Seat::Screen, matter).await;
            screened_by.extend((answer != Answer::Down).then(|| format!("model {model}")));
            flags.extend((!matches!(answer, Answer::Valid | Answer::Down)).then_some(Flag::Model));
        }
        let source = match self.models.role(Role::Source).filter(|_| !flags.is_empty()) {
            Some(model) => Some(model.opinion(Seat::Source, matter).await),
            None => None,
        };
        Ok(Found { screened_by, flags, source })
    }
}

impl Found {
    pub fn about(self, spec: Digest, submission: Digest, salt: Digest) -> Findings {
        let Self { screened_by, flags, source } = self;
        Findings { spec, submission, salt, screened_by, flags, source }
    }
}
