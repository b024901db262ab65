//! Calls to models, against a scripted one on loopback.

mod drafts;
mod failures;
mod file;
mod prompts;
#[path = "../support/scripted.rs"]
mod scripted;
#[path = "../../../gateway/tests/support/server.rs"]
mod server;

use holdback_judge::{Model, Models, Seat};
use holdback_protocol::document::{Format, Pair};
use holdback_protocol::judging::{JudgeTerms, Kind, Matter, Opinion};

const KEY: &str = "sk-the-real-key-0123456789";
const INPUT: &str = "Sales rose by 4% in May. Costs were flat.";
const RESULT: &str = "Sales rose 4%.";
const SUMMARY: &JudgeTerms = &JudgeTerms { kind: Kind::Summary, language: None, review_seconds: 60 };

fn model_in(entry: &str) -> Model {
    let file = format!("{entry}key_env = \"THE_KEY\"\n");
    Models::parse(file.as_bytes(), |_| Some(KEY.into())).unwrap().named("it").unwrap().clone()
}

fn matter<'a>(terms: &'a JudgeTerms, result: &'a str) -> Matter<'a> {
    let pair = Pair { input: INPUT, input_format: Format::Text, result, result_format: Format::Text };
    Matter { terms, pair }
}

/// In a task of its own, which holds the future to being `Send`.
async fn ask(judge: &scripted::ScriptedJudge, api: &str, result: &str) -> Opinion {
    let (model, result) = (model_in(&judge.entry("it", api, "10s")), result.to_owned());
    tokio::spawn(async move { model.opinion(Seat::Source, matter(SUMMARY, &result)).await }).await.unwrap()
}
