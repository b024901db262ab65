//! Drafts a task from plain words. The model fills in a few fields, and our code writes the file.

use holdback_protocol::money::Amount;
use serde::Deserialize;
use serde_json::{Map, Value};
use toml::Table;

use super::price::{self, Price};
use super::{AdviceError, consult, excerpt, list, sentences};
use crate::model::{Model, Prompt};

const REPAIRS_MAX: u8 = 2;
const WORDS_BYTES_MAX: usize = 64 << 10;

const INSTRUCTIONS: &str = "You draft the terms of a programming task from a buyer's WISH, which describes the work to \
    be bought. A provider will be paid if its patch changes only `writable` paths and makes the tests pass. START is a \
    plain task for this repository, and FILES lists the repository. Make `writable` as narrow as the work allows. Globs \
    start at the root; `*` stays in one folder and `**` crosses folders. Keep START's test command unless it is wrong \
    or the wish asks for another. Invent no requirement, price or deadline. If there is a REFUSED block, it holds your \
    last draft and why it was refused: mend that.";
const ANSWER_FORM: &str = "{\"title\": <one line>, \"description\": <all that a provider must know>, \
    \"category\": <a word such as \"bug-fix\">, \"writable\": [<globs>], \"protected\": [<globs>], \
    \"command\": <null, or a list of words>, \"runner\": <null, or for a command that is not plainly pytest, \
    `node --test` or `cargo test`: \"exit-code\">, \"price\": <null, or what the buyer offers, as \"5 USDC\">, \
    \"deadline\": <null, or a time such as \"48h\">, \"questions\": [<what the buyer should settle before funding>]}";

#[derive(Clone, Copy, Debug)]
pub struct Wish<'a> {
    pub words: &'a str,
    /// Stands in place of any price in the words.
    pub price: Option<Amount>,
    /// A task for the repository. The draft keeps its source and its protected paths, and all that no model may set.
    pub start: &'a Table,
    pub files: &'a [String],
}

#[derive(Clone, Debug)]
pub struct Drafted {
    pub text: String,
    pub repairs: u8,
    /// Where the draft departs from the model's answer or from the start, in our words.
    pub notes: Vec<String>,
    /// The model's, for the buyer.
    pub questions: Vec<String>,
}

/// Values are left for the task's own reader to judge, whose complaints the model can then mend.
#[derive(Deserialize)]
struct Said {
    title: Value,
    questions: Option<Vec<String>>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

/// `validate` says why the text of a task is unusable, if it is.
pub async fn draft(
    model: &Model,
    wish: Wish<'_>,
    validate: impl Fn(&str) -> Result<(), String>,
) -> Result<Drafted, AdviceError> {
    if wish.words.trim().is_empty() || wish.words.len() > WORDS_BYTES_MAX {
        let hint = "Say what should change and what you pay, as in \"Make split() lose no cent, for 5 USDC\"";
        return Err(AdviceError { problem: "The words are empty or over 64 KiB".into(), hint: hint.into() });
    }
    let mut shown = wish.start.clone();
    shown.retain(|key, _| key == "paths" || key == "tests");
    let (start, files) = (shown.to_string(), excerpt(&wish.files.join("\n")));
    let (mut refused, mut problem) = (String::new(), String::new());
    for repairs in 0..=REPAIRS_MAX {
        let texts = [("WISH", wish.words), ("START", &start), ("FILES", &files), ("REFUSED", &refused)];
        let prompt = Prompt::new(INSTRUCTIONS, &texts[..if repairs == 0 { 3 } else { 4 }], ANSWER_FORM);
        let mut said: Said = consult(model, &prompt, |_| true).await?;
        let questions = list(&said.questions.take().unwrap_or_default());
        let (text, notes) = compose(wish, said);
        match validate(&text) {
            Ok(()) => return Ok(Drafted { text, repairs, notes, questions }),
            Err(why) => (refused, problem) = (format!("{text}\n{why}"), sentences(&why)),
        }
    }
    Err(AdviceError {
        problem: format!("The model's draft is still invalid after {REPAIRS_MAX} repairs: {problem}"),
        hint: "Say it in other words, or start from `holdback init`".into(),
    })
}

fn compose(wish: Wish<'_>, Said { title, mut rest, .. }: Said) -> (String, Vec<String>) {
    rest.insert("title".into(), title);
    rest.retain(|_, value| !value.is_null());
    let mut take = |key: &str| toml::Value::try_from(rest.remove(key)?).ok();
    let section = |name: &str| wish.start.get(name).and_then(|it| it.as_table()).cloned().unwrap_or_default();
    let (mut task, mut paths, mut tests, mut notes) =
        (wish.start.clone(), section("paths"), section("tests"), Vec::new());

    task.insert("description".into(), wish.words.trim().into());
    for key in ["title", "description", "category"] {
        task.extend(take(key).map(|value| (key.to_owned(), value)));
    }

    paths.extend(take("writable").map(|value| ("writable".to_owned(), value)));
    let mut protected = Vec::new();
    for globs in [paths.remove("protected"), take("protected")].into_iter().flatten() {
        let globs = globs.as_array().cloned().unwrap_or_else(|| vec![globs.clone()]);
        let new: Vec<_> = globs.into_iter().filter(|glob| !protected.contains(glob)).collect();
        protected.extend(new);
    }
    paths.insert("protected".into(), protected.into());

    let runner = take("runner");
    if let Some(command) = take("command").filter(|command| tests.get("command") != Some(command)) {
        notes.push(sentences(&format!("The model chose the command that decides payment: {command}")));
        tests.insert("command".into(), command);
        tests.remove("runner");
        tests.extend(runner.map(|runner| ("runner".to_owned(), runner)));
    }

    let (offered, deadline) = (take("price"), take("deadline"));
    task.remove("pay");
    if let Some(price) = settle_price(wish, offered, &mut notes) {
        let pay = [("price", price.to_string().into()), ("deadline", deadline.unwrap_or("24h".into()))];
        task.insert("pay".into(), Table::from_iter(pay.map(|(key, value)| (key.to_owned(), value))).into());
    }
    task.extend([("paths".to_owned(), paths.into()), ("tests".to_owned(), tests.into())]);

    if !rest.is_empty() {
        let keys: Vec<&str> = rest.keys().map(String::as_str).collect();
        notes.push(sentences(&format!("Left out, since a model may not set them: `{}`", keys.join("`, `"))));
    }
    (task.to_string(), notes)
}

fn settle_price(wish: Wish<'_>, offered: Option<toml::Value>, notes: &mut Vec<String>) -> Option<Amount> {
    let typed = offered.map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    let offered = typed.and_then(|typed| Amount::parse(&typed).ok());
    let unpriced =
        |why: &str| (None, format!("{why}, so there is no [pay]. Add it before you fund the task"));
    let (price, note) = match (wish.price, price::in_words(wish.words), offered) {
        (Some(given), ..) => (Some(given), format!("The price is {given}, as you set it")),
        (_, Price::Absent, _) => unpriced("No price was found in your words"),
        (_, Price::Unclear, _) => unpriced("Your words do not give one plain price in digits"),
        (_, Price::Clear(said), Some(offered)) if offered == said => {
            (Some(said), format!("The price is {said}, from your words"))
        }
        (_, Price::Clear(said), Some(offered)) if offered > said => {
            (Some(said), format!("The model asked for {offered}. The price is {said}, from your words"))
        }
        (_, Price::Clear(said), _) => {
            unpriced(&format!("Your words name {said}, but the model did not take that for the price"))
        }
    };
    notes.push(note);
    price
}
