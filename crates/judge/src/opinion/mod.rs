//! Asks a judge, and tells a judge that is down from one that this work has put out.

mod briefs;
mod verdict;

use holdback_protocol::document::{Format, Pair};
use holdback_protocol::judging::{Answer, JudgeTerms, Kind, Matter, Method, Opinion};

use self::verdict::{Verdict, Work};
use crate::model::{Failure, Model, TRIES, shortened};

const CONTROL_TRIES: u32 = 2;
const REASON_CHARACTERS_MAX: usize = 1000;

/// Plainly valid, by any method.
const CONTROL: Matter<'static> = Matter {
    terms: &JudgeTerms { kind: Kind::Translation, language: None, review_seconds: 0 },
    pair: Pair {
        input: "Der Leuchtturm von Holdback hat 12 Fenster.",
        input_format: Format::Text,
        result: "The lighthouse of Holdback has 12 windows.",
        result_format: Format::Text,
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seat {
    Screen,
    Source,
    Panel(Method),
}

impl Model {
    /// Ends after at most six requests and five pauses, none longer than the model's timeout.
    pub async fn opinion(&self, seat: Seat, matter: Matter<'_>) -> Opinion {
        let (prompt, work) = (briefs::prompt(seat, matter), Work::of(matter.pair));
        let read = |text: &str| Verdict::read(text, &work);
        let mut outcome = self.ask(&prompt, TRIES, read).await;
        if let Err(failure) = &outcome {
            self.pause(failure, TRIES).await;
            if let Err(why) = self.control(seat).await {
                return self.without_verdict(Answer::Down, format!("A control request failed too: {why}"));
            }
            outcome = self.ask(&prompt, 1, read).await;
        }
        match outcome {
            Ok(Verdict { valid, confidence, reason }) => Opinion {
                model: self.id().to_owned(),
                answer: if valid { Answer::Valid } else { Answer::Invalid },
                confidence: confidence.round() as u8,
                reason: shortened(&reason, REASON_CHARACTERS_MAX),
            },
            Err(failure) => {
                let answer = match failure {
                    Failure::Refused => Answer::Refused,
                    Failure::Overflowed => Answer::Overflowed,
                    _ => Answer::Garbled,
                };
                self.without_verdict(answer, format!("A control request worked, but on this work {failure}"))
            }
        }
    }

    /// Whether it was the result, and not the buyer's input, that kept this seat from a verdict.
    pub async fn blames_result(&self, seat: Seat, matter: Matter<'_>, answer: Answer) -> bool {
        if answer == Answer::Overflowed {
            return matter.pair.result.len() > 4 * matter.pair.input.len();
        }
        let pair = Pair { result: "(nothing)", result_format: Format::Text, ..matter.pair };
        matches!(self.opinion(seat, Matter { pair, ..matter }).await.answer, Answer::Valid | Answer::Invalid)
    }

    async fn control(&self, seat: Seat) -> Result<(), String> {
        let (prompt, work) = (briefs::prompt(seat, CONTROL), Work::of(CONTROL.pair));
        let verdict = self.ask(&prompt, CONTROL_TRIES, |text| Verdict::read(text, &work)).await;
        let is_right = verdict.map_err(|failure| failure.to_string())?.valid;
        is_right.then_some(()).ok_or_else(|| "it gave the wrong answer".into())
    }

    fn without_verdict(&self, answer: Answer, reason: String) -> Opinion {
        Opinion { model: self.id().to_owned(), answer, confidence: 0, reason }
    }
}
