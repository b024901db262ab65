//! `SendMessage` and its streaming twin: a message orders a job, or has the node look at a task again.

use std::time::Duration;

use axum::response::Response;
use holdback_api::NewJobOrder;
use holdback_jobs::OrderDraft;
use serde::Deserialize;
use serde_json::{Value, json};

use super::following::{self, Until};
use super::rpc::{Failure, Kind, Outcome, Replier};
use super::task::{Reader, Task};
use crate::gate::json_of;
use crate::till::from_base64;

/// How long a call waits for the node's runs of a new task's tests.
const PINNING: Duration = Duration::from_secs(600);
const PINNING_IN_HASTE: Duration = Duration::from_secs(20);
const ORDER_HINT: &str = "Send one data part with `secret`, `buyer` and `price`, and one file part whose `raw` is the file that \
`holdback pack` writes";

#[derive(Deserialize)]
pub struct Sending {
    message: Message,
    configuration: Option<Configuration>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Configuration {
    return_immediately: bool,
    task_push_notification_config: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Message {
    message_id: String,
    context_id: Option<String>,
    task_id: Option<String>,
    role: String,
    parts: Vec<Part>,
}

#[derive(Deserialize)]
struct Part {
    raw: Option<String>,
    url: Option<String>,
    data: Option<Value>,
}

pub struct Intent {
    about: About,
    is_in_haste: bool,
}

enum About {
    Order(Box<OrderDraft>),
    Task(Task),
}

/// An order's package is stored by the time that this returns.
pub async fn read(reader: &Reader, Sending { message, configuration }: Sending) -> Outcome<Intent> {
    let configuration = configuration.unwrap_or_default();
    if configuration.task_push_notification_config.is_some() {
        return Err(Failure::no_push());
    } else if message.message_id.is_empty() || message.role != "ROLE_USER" || message.parts.is_empty() {
        let problem = "A message needs a `messageId`, the role ROLE_USER, and a part";
        return Err(Kind::InvalidParams.because(problem, "Mend it"));
    }
    let task = match message.task_id.filter(|id| !id.is_empty()) {
        Some(id) => Some(reader.find(&id).await?.unless_ended()?),
        None => None,
    };
    let is_its_own = |context: &str| task.as_ref().is_some_and(|task| context.parse() == Ok(task.job_id));
    if message.context_id.is_some_and(|context| !context.is_empty() && !is_its_own(&context)) {
        let problem = "Each task has a context of its own, which is its job's id";
        return Err(Kind::InvalidParams.because(problem, "Leave out `contextId`"));
    }
    let about = match task {
        Some(task) => About::Task(task),
        None => {
            let (order, package) = order_in(message.parts)?;
            About::Order(reader.app.desk.draft_order(order, &package).await?.into())
        }
    };
    Ok(Intent { about, is_in_haste: configuration.return_immediately })
}

/// Text beside an order is ignored.
fn order_in(parts: Vec<Part>) -> Outcome<(NewJobOrder, Vec<u8>)> {
    if parts.iter().any(|part| part.url.is_some()) {
        return Err(Kind::ContentTypeNotSupported.because("This node fetches no file from a URL", ORDER_HINT));
    }
    let (data, files): (Vec<_>, Vec<_>) = parts.into_iter().map(|part| (part.data, part.raw)).unzip();
    let (mut data, mut files) = (data.into_iter().flatten(), files.into_iter().flatten());
    let invalid = |problem: &str| Kind::InvalidParams.because(problem, ORDER_HINT);
    let mut fields = match (data.next(), data.next()) {
        (Some(Value::Object(fields)), None) => fields,
        (None, _) => {
            return Err(Kind::ContentTypeNotSupported.because("This node reads no prose", ORDER_HINT));
        }
        _ => return Err(invalid("An order is one JSON object")),
    };
    let package = match (fields.insert("package".into(), "".into()), files.next(), files.next()) {
        (Some(Value::String(package)), None, _) | (None, Some(package), None) => package,
        _ => return Err(invalid("An order has one package")),
    };
    let order =
        json_of(Value::Object(fields).to_string().as_bytes()).map_err(|it| Kind::InvalidParams.of(it))?;
    Ok((order, from_base64(&package).ok_or_else(|| invalid("The package is not base64"))?))
}

pub async fn answer(
    reader: Reader,
    intent: Intent,
    is_streaming: bool,
    replier: Replier,
) -> Outcome<Response> {
    let task = match intent.about {
        About::Task(task) => task,
        About::Order(draft) => {
            let (app, patience) = (&reader.app, if intent.is_in_haste { PINNING_IN_HASTE } else { PINNING });
            let placed = app.stopping.run_until_cancelled(app.desk.place_order(&draft, patience)).await;
            let stopping =
                || Kind::Internal.because("The node is stopping", "Send the same message again later");
            reader.order(placed.ok_or_else(stopping)??).await?
        }
    };
    let task = if is_streaming {
        return following::stream(reader, task, Until::Interrupted, replier).await;
    } else if intent.is_in_haste {
        task.whole(&reader).await?
    } else {
        following::outcome(reader, task).await?
    };
    Ok(replier.respond(Ok(json!({ "task": task }))))
}
